package watermillredis_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/components/delay"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

// roundTrips is a go-redis hook that counts requests.
type roundTrips struct{ atomic.Int32 }

func (*roundTrips) DialHook(next redis.DialHook) redis.DialHook { return next }

func (n *roundTrips) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { n.Add(1); return next(ctx, cmd) }
}

func (n *roundTrips) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error { n.Add(1); return next(ctx, cmds) }
}

func TestMessagesWithAContextEachTakeOneRoundTrip(t *testing.T) {
	t.Parallel()
	rdb, trips := redistest.Start(t).Client(t), &roundTrips{}
	rdb.AddHook(trips)
	c := newClient(t, rdb)
	q, pub := newQueue(c, "Jobs", queue.Config[int]{}), newPublisher(t, c)
	must.Do(pub.Publish(q.Topic(), encoded(q, "", 0))) // connects, and loads the script

	var messages []*message.Message
	for i := range 100 {
		ctx, cancel := context.WithTimeout(t.Context(), never)
		defer cancel()
		messages = append(messages, message.NewMessageWithContext(ctx, "", []byte(strconv.Itoa(i))))
	}
	trips.Store(0)
	must.Do(pub.Publish(q.Topic(), messages...))
	if n := trips.Load(); n != 1 {
		t.Errorf("%d round trips", n)
	}
	must.Do(hasCounts(t.Context(), q, queue.Stats{Ready: 101}))
}

func TestWhatEndsAWaitForRoom(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		in, full := newQueue(c, "In", queue.Config[int]{}), newQueue(c, "Full", queue.Config[int]{Capacity: 1})
		offer(t, in, 1)
		offer(t, full, 1)
		pub := newPublisher(t, c)
		publish := func(contexts ...context.Context) <-chan error {
			var messages []*message.Message
			for _, ctx := range contexts {
				messages = append(messages, message.NewMessageWithContext(ctx, "", nil))
			}
			done := make(chan error, 1)
			go func() { done <- pub.Publish(full.Topic(), messages...) }()
			return done
		}
		expect := func(what string, done <-chan error, want error) {
			if err := next(t, done); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", what, err, want)
			}
		}

		second, cancel := context.WithCancel(t.Context())
		done := publish(t.Context(), second)
		cancel()
		expect("a later message's context", done, context.Canceled)

		subscription, unsubscribe := context.WithCancel(t.Context())
		messages, err := newSubscriber(t, config{Client: c}).Subscribe(subscription, in.Topic())
		must.Do(err)
		msg := next(t, messages)
		brief, cancel := context.WithTimeout(msg.Context(), time.Second)
		defer cancel()
		expect("a handler's deadline", publish(brief), context.DeadlineExceeded)

		done = publish(brief) // that deadline has passed, as one from the Timeout middleware would have
		unsubscribe()
		expect("the end of the subscription", done, context.Canceled)
		msg.Nack()
		must.Do(hasCounts(t.Context(), full, queue.Stats{Ready: 1}))
	})
}

func TestBriefDelaySetAgainIsNotEarly(t *testing.T) {
	const brief = 30 * time.Millisecond
	each(t, func(t *testing.T, c *runtime.Client) {
		pub, messages, msg := newPublisher(t, c), subscribe(t, config{Client: c, ConsumerGroup: "g"}, "poll"), message.NewMessage("", nil)
		for range 4 {
			set := time.Now()
			delay.Message(msg, delay.For(brief))
			must.Do(pub.Publish("poll", msg))
			msg.Ack()
			if msg = next(t, messages); time.Since(set) < brief {
				t.Errorf("it came after %v", time.Since(set))
			}
		}
		msg.Ack()
	})
}

func TestNamesThatNobodyReadsAreRefused(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		newQueue(c, "Jobs", queue.Config[int]{Params: []string{"tenant", "region"}})
		newQueue(c, "Fulfil", queue.Config[int]{})
		queue.NewBroadcast(c, runtime.Name{Object: "Prices"}, queue.BroadcastConfig[int]{})
		pub, sub := newPublisher(t, c), newSubscriber(t, config{Client: c, ConsumerGroup: watermillredis.DefaultGroup})

		for topic, cause := range map[string]string{
			"Jobs:region=eu:tenant=7":     "",
			"Fulfil":                      "",
			"Prices":                      "is a live topic",
			"Prices:shop=1":               "is a live topic",
			"Jobs:region=eu:tennant=7":    `Jobs has the params ["region" "tenant"], but was given ["region" "tennant"]`,
			"Jobs:tenant=7":               "Jobs has the params",
			"Jobs:region=eu:tenant=7:x=1": "Jobs has the params",
			"Jobs":                        "Jobs has the params",
			"Fulfil:x=1":                  `Fulfil has no params, but was given ["x"]`,
			"Job:tenant=7":                "",
		} {
			for _, err := range []error{pub.Publish(topic, message.NewMessage("", []byte("1"))), sub.SubscribeInitialize(topic)} {
				if cause == "" && err != nil || cause != "" && (!errors.Is(err, watermillredis.ErrUnknownTopic) || !strings.Contains(err.Error(), cause)) {
					t.Errorf("%s: got %v, want %q", topic, err, cause)
				}
			}
		}
	})
}

func TestClientWithoutTheSchemaIsToldOfASlot(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		c, bare := newClient(t, rdb), newClient(t, rdb)
		q := queue.New(c, runtime.Name{Object: "Jobs", Slot: "shop"}, queue.Config[int]{})
		subscribe(t, config{Client: c}, q.Topic())
		redistest.Eventually(t, func(context.Context) error {
			if err := newPublisher(t, bare).Publish(q.Topic(), encoded(q, "", 1)); !errors.Is(err, watermillredis.ErrUnknownTopic) {
				return errors.Join(errors.New("it was not refused"), err)
			}
			return nil
		})
		if err := newSubscriber(t, config{Client: bare, ConsumerGroup: "g"}).SubscribeInitialize(q.Topic()); !errors.Is(err, watermillredis.ErrUnknownTopic) {
			t.Errorf("subscribing: %v", err)
		}
	})
}
