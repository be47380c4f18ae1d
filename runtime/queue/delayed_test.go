package queue_test

import (
	"context"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/queue"
)

func TestDelayedMessageOutlivesItsProducerAndIsNeverEarly(t *testing.T) {
	each(t, func(t *rig) {
		const delay = 300 * time.Millisecond
		producer, began := t.newClient(t.rdb), must.Get(t.rdb.Time(t.ctx).Result())
		must.Get(queue.NewDelayed(producer, jobs, config{}).Schedule(t.ctx, 1, delay))
		must.Get(queue.NewDelayed(producer, jobs, config{}).ScheduleAt(t.ctx, 2, began.Add(2*delay)))
		t.ok(producer.Close())
		for range 2 {
			d := must.Get(t.jobs(config{}).Take(t.ctx))
			if took := must.Get(t.rdb.Time(t.ctx).Result()).Sub(began); took < time.Duration(d.Value)*delay {
				t.Fatalf("message %d came after %v", d.Value, took)
			}
		}
	})
}

func TestShortDelayOvertakesLongOneWithoutPubSub(t *testing.T) {
	r, deaf, proxy := proxied(t)
	proxy.DropMessages()
	q := r.jobs(config{})
	must.Get(q.Schedule(r.ctx, 1, time.Hour))
	got := make(chan int, 1)
	stop := consume(r, queue.New(deaf, jobs, config{}), func(_ context.Context, d *delivery) error {
		got <- d.Value
		return nil
	})
	r.awaitListener(jobsKey + "/wake")
	must.Get(q.Schedule(r.ctx, 2, 200*time.Millisecond))
	r.equal(await(r, got), 2)
	r.ok(stop())

	must.Get(q.Schedule(r.ctx, 3, 200*time.Millisecond))
	r.equal(must.Get(queue.New(deaf, jobs, config{}).Take(r.ctx)).Value, 3)
}

// Consumers find every message within a second anyway, so this looks at the channel itself.
func TestConsumersAreWokenForANewFirstMessageOnly(t *testing.T) {
	each(t, func(t *rig) {
		q, channel := t.jobs(config{Backoff: queue.NoBackoff}), jobsKey+"/wake"
		sub := t.rdb.Subscribe(t.ctx, channel)
		defer func() { _ = sub.Close() }()
		must.Get(sub.Receive(t.ctx))
		wakes := func(err error) (n int) {
			t.ok(err)
			t.ok(t.rdb.Publish(t.ctx, channel, "end").Err())
			for must.Get(sub.ReceiveMessage(t.ctx)).Payload != "end" {
				n++
			}
			return n
		}
		t.equal(wakes(errOf(q.Schedule(t.ctx, 1, time.Hour))), 1)
		t.equal(wakes(errOf(q.Schedule(t.ctx, 2, 2*time.Hour, queue.ID("x")))), 0)
		t.equal(wakes(errOf(q.Reschedule(t.ctx, "x", 30*time.Minute))), 1)
		t.equal(wakes(errOf(q.Offer(t.ctx, 3))), 1)
		t.equal(wakes(must.Get(q.Take(t.ctx)).Nack(t.ctx, errBoom)), 1)
		t.equal(wakes(must.Get(q.Take(t.ctx)).Release(t.ctx)), 1)
		t.equal(wakes(must.Get(q.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom))), 0)
		t.equal(wakes(errOf(q.RequeueDead(t.ctx, letters(t, q.Queue)[0]))), 1)
		t.equal(wakes(errOf(q.Offer(t.ctx, 4))), 0)
	})
}

func TestEqualDueTimesKeepTheirOrder(t *testing.T) {
	each(t, func(t *rig) {
		q, due := t.jobs(config{}), must.Get(t.rdb.Time(t.ctx).Result()).Add(time.Second)
		for i := range 40 {
			must.Get(q.ScheduleAt(t.ctx, i, due))
		}
		t.awaitCounts(q, queue.Stats{Ready: 40})
		t.equal(drain(t, q.Queue), upTo(40))
	})
}

func TestExtremeTimes(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		must.Get(q.Offer(t.ctx, 0))
		must.Get(q.ScheduleAt(t.ctx, 1, time.Time{}))
		must.Get(q.Schedule(t.ctx, 2, -time.Hour))
		must.Get(q.Schedule(t.ctx, 4, 1<<63-1))
		must.Get(q.ScheduleAt(t.ctx, 3, time.Unix(1<<50, 0), queue.ID("x")))
		t.equal(t.counts(q), queue.Stats{Ready: 3, Delayed: 2})
		t.equal(drain(t, q.Queue), upTo(3))
		t.equal(must.Get(q.RescheduleAt(t.ctx, "x", time.Unix(0, 0))), true)
		t.equal(drain(t, q.Queue), []int{3})
		for _, id := range []string{"x", ""} {
			t.equal(must.Get(q.Cancel(t.ctx, id)), false)
			t.equal(must.Get(q.Reschedule(t.ctx, id, 0)), false)
		}
	})
}

func TestCancelAndRescheduleTellTheTruthInARaceWithTheDueTime(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		for i := range 40 {
			id := must.Get(q.Schedule(t.ctx, i, time.Millisecond))
			polled := start(func() []*delivery {
				time.Sleep(2 * time.Millisecond)
				return must.Get(q.PollN(t.ctx, 2))
			})
			time.Sleep(time.Duration(i/2%5) * time.Millisecond)
			var stopped bool
			if i%2 == 0 {
				stopped = must.Get(q.Cancel(t.ctx, id))
			} else {
				stopped = must.Get(q.Reschedule(t.ctx, id, time.Hour))
			}
			ds := await(t, polled)
			switch {
			case !stopped:
				t.equal(len(ds), 1)
				t.ok(ds[0].Ack(t.ctx))
			case len(ds) > 0:
				t.Fatalf("message %d was both stopped and delivered", i)
			case i%2 == 1:
				t.equal(must.Get(q.Reschedule(t.ctx, id, 0)), true)
				t.equal(drain(t, q.Queue), []int{i})
			}
			t.equal(t.keys(), []string{})
		}
	})
}

func TestAgeIsThatOfTheFirstReadyMessage(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		must.Get(q.Schedule(t.ctx, 1, time.Hour))
		t.equal(must.Get(q.Stats(t.ctx)), queue.Stats{Delayed: 1})
		must.Get(q.Offer(t.ctx, 2))
		time.Sleep(20 * time.Millisecond)
		if age := must.Get(q.Stats(t.ctx)).Age; age < 19*time.Millisecond || age > patience {
			t.Fatalf("the age is %v", age)
		}
	})
}
