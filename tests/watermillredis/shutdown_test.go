package watermillredis_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

// unforgiving makes a message that is not properly given back stay away, or die.
var unforgiving = queue.Config[int]{Lease: never, Backoff: never, MaxAttempts: 1}

func TestClosingARouterWithRunningHandlers(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		in, out := newQueue(c, "In", unforgiving), newQueue(c, "Out", unforgiving)
		offer(t, in, 15)
		pub, sub := newPublisher(t, c), newSubscriber(t, config{Client: c, ConsumerGroup: watermillredis.DefaultGroup, Concurrency: 10, CloseTimeout: never})
		running := make(chan bool, 15)
		held, proceed := context.WithCancel(t.Context())
		defer proceed()

		router := newRouter()
		router.AddHandler("idle", "quiet", sub, out.Topic(), pub, message.PassthroughHandler)
		router.AddHandler("busy", in.Topic(), sub, out.Topic(), pub, func(msg *message.Message) ([]*message.Message, error) {
			running <- true
			<-msg.Context().Done()
			<-held.Done()
			if n, _ := strconv.Atoi(string(msg.Payload)); n < 4 {
				return nil, msg.Context().Err()
			}
			return []*message.Message{msg.Copy()}, nil
		})
		start(t, router)
		for range 10 {
			next(t, running)
		}
		closed := make(chan error)
		go func() { closed <- router.Close() }()
		redistest.Eventually(t, func(context.Context) error {
			if errors.Is(pub.Publish("probe", &message.Message{}), watermillredis.ErrClosed) {
				return nil
			}
			return errors.New("the idle handler has not closed the shared publisher")
		})
		proceed()
		must.Do(next(t, closed))

		awaitCounts(t, in, queue.Stats{Ready: 9})
		must.Do(hasCounts(t.Context(), out, queue.Stats{Ready: 6}))
		for _, want := range []int{0, 1, 2, 3, 10} {
			if d := take(t, in); d.Value != want || d.Attempt != 1 {
				t.Errorf("got %d on attempt %d, want %d on the first", d.Value, d.Attempt, want)
			}
		}
		must.Do(errors.Join(router.Close(), sub.Close(), pub.Close()))
	})
}

func TestCancellingGivesBackWhatIsUndeliveredAtOnce(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "Jobs", unforgiving)
		offer(t, q, 3)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		messages, err := newSubscriber(t, config{Client: c, Concurrency: 3, CloseTimeout: never}).Subscribe(ctx, q.Topic())
		must.Do(err)
		msg := next(t, messages)
		awaitCounts(t, q, queue.Stats{Leased: 3})

		cancel()
		awaitCounts(t, q, queue.Stats{Ready: 2, Leased: 1})
		msg.Ack()
		if next(t, messages) != nil {
			t.Error("a message came after the cancellation")
		}
		awaitCounts(t, q, queue.Stats{Ready: 2})
	})
}

func TestCloseTimeoutLeavesTheRestToTheirLeases(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "Jobs", unforgiving)
		offer(t, q, 2)
		sub := newSubscriber(t, config{Client: c, Concurrency: 2, CloseTimeout: 50 * time.Millisecond})
		messages, err := sub.Subscribe(t.Context(), q.Topic())
		must.Do(err)
		ignored := next(t, messages)
		next(t, messages).Nack() // before the Close, so it counts

		must.Do(sub.Close())
		if cause := context.Cause(ignored.Context()); !errors.Is(cause, watermillredis.ErrClosed) {
			t.Errorf("the context's cause is %v", cause)
		}
		ignored.Ack()
		awaitCounts(t, q, queue.Stats{Leased: 1, Dead: 1})
	})
}
