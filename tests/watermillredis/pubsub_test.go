package watermillredis_test

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

type config = watermillredis.SubscriberConfig

func TestTypedOfferToWatermillAndBack(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		in, out := newQueue(c, "In", queue.Config[order]{}), newQueue(c, "Out", queue.Config[order]{})
		id, err := in.Offer(t.Context(), order{7, "hat"}, queue.Header("tenant", "a"))
		must.Do(err)

		msg := next(t, subscribe(t, config{Client: c}, in.Topic()))
		if want := (message.Metadata{"tenant": "a"}); msg.UUID != id || !maps.Equal(msg.Metadata, want) {
			t.Errorf("got %q with %v, want %q with %v", msg.UUID, msg.Metadata, id, want)
		}
		must.Do(newPublisher(t, c).Publish(out.Topic(), msg))
		msg.Ack()

		d := take(t, out)
		if want := map[string]string{"tenant": "a", watermillredis.UUIDHeader: id}; d.Value != (order{7, "hat"}) || !maps.Equal(d.Headers, want) {
			t.Errorf("got %v with %v", d.Value, d.Headers)
		}
		awaitCounts(t, in, queue.Stats{})
	})
}

func TestMessagesArriveAsTheyWereSent(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		binary := message.NewMessage("same", []byte{0, 0xff})
		binary.Metadata = message.Metadata{"": "", "\xff\x00": "é\n"}
		sent := []*message.Message{binary, message.NewMessage("same", nil), {}}
		must.Do(newPublisher(t, c).Publish("any {name}: é", sent...))

		messages := subscribe(t, config{Client: c, ConsumerGroup: "g"}, "any {name}: é")
		for _, want := range sent {
			got := next(t, messages)
			if !got.Equals(want) {
				t.Errorf("got %q %q %q, want %q %q %q", got.UUID, got.Payload, got.Metadata, want.UUID, want.Payload, want.Metadata)
			}
			got.Metadata.Set("writable", "yes")
			got.Ack()
		}
	})
}

func TestConcurrencyBoundsTheMessagesThatAreOut(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "Jobs", queue.Config[int]{})
		offer(t, q, 9)
		messages := subscribe(t, config{Client: c, Concurrency: 8, CloseTimeout: time.Millisecond}, q.Topic())
		var last *message.Message
		for range 8 {
			last = next(t, messages)
		}
		select {
		case <-messages:
			t.Fatal("a ninth message is out")
		case <-time.After(200 * time.Millisecond):
		}
		last.Ack()
		next(t, messages)
	})
}

func TestOrderIsKeptAcrossNacks(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "Jobs", queue.Config[int]{})
		offer(t, q, 60)
		messages := subscribe(t, config{Client: c, Backoff: queue.NoBackoff}, q.Topic())
		for want, nacked := 0, -1; want < 60; {
			msg := next(t, messages)
			if string(msg.Payload) != strconv.Itoa(want) {
				t.Fatalf("got %s, want %d", msg.Payload, want)
			}
			if want%20 == 19 && nacked != want {
				nacked = want
				msg.Nack()
				continue
			}
			want++
			msg.Ack()
		}
	})
}

func TestMessageContextHasTheValuesOfTheSubscriptionAndTheObserver(t *testing.T) {
	t.Parallel()
	type key string
	c := newClient(t, redistest.Start(t).Client(t), runtime.Observe(runtime.Hooks{
		Inject: func(ctx context.Context, headers map[string]string) {
			headers["trace"], _ = ctx.Value(key("trace")).(string)
		},
		Start: func(ctx context.Context, op runtime.Operation) (context.Context, func(error)) {
			if op.Name == "Handle" {
				ctx = context.WithValue(ctx, key("trace"), op.Headers["trace"])
			}
			return ctx, func(error) {}
		},
	}))
	var sent []*message.Message
	for _, trace := range []string{"a", "b"} {
		sent = append(sent, message.NewMessageWithContext(context.WithValue(t.Context(), key("trace"), trace), trace, nil))
	}
	must.Do(newPublisher(t, c).Publish("traced", sent...))

	messages, err := newSubscriber(t, config{Client: c, ConsumerGroup: "g"}).Subscribe(context.WithValue(t.Context(), key("own"), 1), "traced")
	must.Do(err)
	for range sent {
		msg := next(t, messages)
		if ctx := msg.Context(); ctx.Value(key("trace")) != msg.UUID || ctx.Value(key("own")) != 1 {
			t.Errorf("message %s has the values %v and %v", msg.UUID, ctx.Value(key("trace")), ctx.Value(key("own")))
		}
		msg.Ack()
	}
}

func TestMessageContextEndsWithItsLease(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rdb, proxy := redistest.Connect(t, server)
	rival := newQueue(newClient(t, server.Client(t)), "Jobs", queue.Config[int]{})
	c := newClient(t, rdb)
	offer(t, newQueue(c, "Jobs", queue.Config[int]{Lease: never}), 1)
	sub := newSubscriber(t, config{Client: c, Lease: 2 * time.Second})
	messages, err := sub.Subscribe(t.Context(), rival.Topic())
	must.Do(err)
	msg := next(t, messages)

	proxy.Refuse()
	again := take(t, rival)
	if msg.Context().Err() == nil || !errors.Is(context.Cause(msg.Context()), queue.ErrLost) {
		t.Fatalf("a rival has the message, and the context's cause is %v", context.Cause(msg.Context()))
	}
	proxy.Heal()
	msg.Ack()
	must.Do(sub.Close())
	must.Do(again.Ack(t.Context()))
}

func TestBadInputIsRefusedAndSendsNothing(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "Jobs", queue.Config[int]{})
		pub, good := newPublisher(t, c), message.NewMessage("", []byte("1"))
		strict, err := watermillredis.NewPublisher(watermillredis.PublisherConfig{Client: c, Strict: true}, nil)
		must.Do(err)
		subscribing := func(config config, topic string) error {
			sub, err := watermillredis.NewSubscriber(config, nil)
			if err == nil {
				_, err = closing(t, sub, nil).Subscribe(t.Context(), topic)
			}
			return err
		}
		_, noClient := watermillredis.NewPublisher(watermillredis.PublisherConfig{}, nil)
		ended, cancel := context.WithCancel(t.Context())
		cancel()

		for name, err := range map[string]error{
			"publisher without a client":  noClient,
			"subscriber without a client": subscribing(config{}, "Jobs"),
			"negative concurrency":        subscribing(config{Client: c, Concurrency: -1}, "Jobs"),
			"negative timeout":            subscribing(config{Client: c, CloseTimeout: -1}, "Jobs"),
			"negative attempts":           subscribing(config{Client: c, MaxAttempts: -2}, "Jobs"),
			"topic without a group":       subscribing(config{Client: c}, "news"),
			"group of a queue":            subscribing(config{Client: c, ConsumerGroup: "g"}, "Jobs"),
			"empty topic":                 pub.Publish("", good),
			"nil message":                 pub.Publish("Jobs", good, nil),
			"unreadable delay":            pub.Publish("Jobs", good, &message.Message{Metadata: message.Metadata{"_watermill_delayed_for": "5"}}),
			"ended context":               pub.Publish("Jobs", message.NewMessageWithContext(ended, "", nil)),
		} {
			if err == nil {
				t.Errorf("%s: no error", name)
			}
		}
		for _, err := range []error{strict.Publish("Job", good), subscribing(config{Client: c, Strict: true}, "Job")} {
			if !errors.Is(err, watermillredis.ErrUnknownTopic) {
				t.Errorf("got %v, want ErrUnknownTopic", err)
			}
		}
		must.Do(strict.Publish("Jobs", good))
		must.Do(hasCounts(t.Context(), q, queue.Stats{Ready: 1}))
	})
}

func TestClosingSparesTheSharedClients(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		pub, sub := newPublisher(t, c), newSubscriber(t, config{Client: c, ConsumerGroup: watermillredis.DefaultGroup})
		messages, err := sub.Subscribe(t.Context(), "events")
		must.Do(err)
		must.Do(errors.Join(pub.Close(), pub.Close(), sub.Close(), sub.Close()))
		if next(t, messages) != nil {
			t.Error("the channel is open")
		}
		_, err = sub.Subscribe(t.Context(), "events")
		for _, err := range []error{err, sub.SubscribeInitialize("events"), pub.Publish("events", &message.Message{})} {
			if !errors.Is(err, watermillredis.ErrClosed) {
				t.Errorf("got %v, want ErrClosed", err)
			}
		}
		must.Do(newPublisher(t, c).Publish("events", &message.Message{}))
	})
}

func TestClosingAClientFirstEndsTheSubscription(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for _, which := range []string{"runtime", "go-redis"} {
		rdb := server.Client(t)
		c, logger := newClient(t, rdb), watermill.NewCaptureLogger()
		sub, err := watermillredis.NewSubscriber(config{Client: c, ConsumerGroup: watermillredis.DefaultGroup}, logger)
		messages, err := closing(t, sub, err).Subscribe(t.Context(), "events")
		must.Do(err)

		must.Do(map[string]func() error{"runtime": c.Close, "go-redis": rdb.Close}[which]())
		if next(t, messages) != nil {
			t.Errorf("%s: a message came", which)
		}
		if logged := logger.Captured()[watermill.ErrorLogLevel]; len(logged) != 1 || !errors.Is(logged[0].Err, runtime.ErrClosed) {
			t.Errorf("%s: logged %v", which, logged)
		}
		if err := newPublisher(t, c).Publish("events", &message.Message{}); !errors.Is(err, runtime.ErrClosed) {
			t.Errorf("%s: got %v, want ErrClosed", which, err)
		}
	}
}
