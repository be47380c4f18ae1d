package main

import (
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/watermillredis"
)

// retain publishes n messages to a topic with a history, and leaves them in no group. Each is an entry of its
// own if they are published one by one, which is the slowest to catch up on.
func retain(r *run, n int, oneByOne bool) (topic string) {
	s := r.store()
	pub := closing(r, rgenBroker.publisher(r))
	publish := func(int) { check(pub.Publish(s.Retained.Topic(), newMessage())) }
	if oneByOne {
		for i := range n {
			publish(i)
		}
	} else {
		fanOut(n, publish)
	}
	// So that the new group is not the first.
	check(s.Retained.AddGroup(ctx, "idle"))
	must(s.Retained.DeleteGroup(ctx, "billing"))
	return s.Retained.Topic()
}

// catchUp reads the whole history of a topic through one subscription of a new group.
func catchUp(r *run, topic string, n int) result {
	config := watermillredis.SubscriberConfig{Client: r.store().Client(), ConsumerGroup: "new", FromStart: true}
	sub := closing[message.Subscriber](r, must(watermillredis.NewSubscriber(config, nil)))
	return timed(n, func() {
		messages := must(sub.Subscribe(ctx, topic))
		for range n {
			(<-messages).Ack()
		}
		check(sub.Close())
	})
}

func historyRows() []row {
	retained := func(r *run) result {
		s := r.store()
		return hammer(64, func(int, int64) { check(s.Retained.Publish(ctx, payload)) })
	}
	plain := func(r *run) result {
		s := r.store()
		return hammer(64, func(int, int64) { check(s.Events.Publish(ctx, payload)) })
	}
	fromStart := func(r *run, n int) result { return catchUp(r, retain(r, n, false), n) }
	return []row{
		{"Publish with `retain`, 64 goroutines", retained, []peer{{"rgen without", plain}}},
		{"A new Watermill group catches up", backlog(fromStart), []peer{{"redisstream", backlog(streamBroker.drain)}}},
	}
}

func historyProbes() []probe {
	million := func(r *run, n int) []string {
		before := r.memory()
		topic := retain(r, n, false)
		each := (r.memory()-before)/float64(n) - float64(len(payload))
		ours := catchUp(r, topic, n)
		theirs := turn(r.site, func(r *run) result { return streamBroker.drain(r, n) })
		return []string{fmt.Sprintf("%.0f B", each), rate(ours.rate), fmt.Sprintf("%.1f×", ours.rate/theirs.rate), scriptTime(ours.longest)}
	}
	singly := func(r *run, n int) []string {
		got := catchUp(r, retain(r, n, true), n)
		return []string{rate(got.rate), scriptTime(got.longest)}
	}
	return []probe{
		grows("A history of 1,000,000", 1_000_000, million,
			"Redis memory per message, beyond its payload and with its header", "a new group catches up", "that against redisstream", "longest script"),
		grows("A history of 100,000 that were published one by one", 100_000, singly, "a new group catches up", "longest script"),
	}
}
