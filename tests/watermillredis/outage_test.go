package watermillredis_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func TestRouterOutlastsRefusals(t *testing.T) {
	t.Parallel()
	for _, refusal := range []string{"MISCONF unable to persist to disk", "WRONGPASS invalid username-password pair", "NOPERM no permissions"} {
		t.Run(refusal, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			rdb, proxy := redistest.Connect(t, server)
			q := newQueue(newClient(t, server.Client(t)), "Jobs", queue.Config[int]{})
			c, handled, router := newClient(t, rdb, runtime.RetryFor(0)), make(chan bool, 2), newRouter()
			newQueue(c, "Jobs", queue.Config[int]{})
			router.AddConsumerHandler("work", q.Topic(), newSubscriber(t, config{Client: c}), func(*message.Message) error {
				handled <- true
				return nil
			})
			start(t, router)
			offer(t, q, 1)
			next(t, handled)
			awaitCounts(t, q, queue.Stats{})

			for range 2 {
				proxy.Fail(redistest.Scripts, refusal).Wait()
			}
			proxy.Heal()
			offer(t, q, 1)
			next(t, handled)
		})
	}
}

func TestTimedOutMessageStaysLeasedUntilItsHandlerEnds(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "Jobs", queue.Config[int]{Timeout: time.Second, Backoff: never})
		offer(t, q, 1)
		msg := next(t, subscribe(t, config{Client: c}, q.Topic()))
		if next(t, msg.Context().Done()); !errors.Is(context.Cause(msg.Context()), context.DeadlineExceeded) {
			t.Errorf("the cause is %v", context.Cause(msg.Context()))
		}
		poison, err := middleware.PoisonQueue(newPublisher(t, c), "poison")
		must.Do(err)
		if _, err := poison(func(*message.Message) ([]*message.Message, error) { return nil, errFailed })(msg); err == nil {
			t.Error("a message that will be retried was also poisoned")
		}
		time.Sleep(100 * time.Millisecond) // for a Nack that must not come
		must.Do(hasCounts(t.Context(), q, queue.Stats{Leased: 1}))
		msg.Ack() // too late
		awaitCounts(t, q, queue.Stats{Delayed: 1})
	})
}
