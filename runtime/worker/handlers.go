package worker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
)

const (
	maxWeight = 1_000_000
	maxSize   = 10_000
)

// Source is a queue, a delayed queue, a topic's group or a schedule.
type Source[V any] interface {
	consume.Source
	Codec() codec.Codec[V]
}

// Jobs is a queue with a result.
type Jobs[V, R any] interface {
	Source[V]
	Result(ctx context.Context, id string) (R, error)
}

// HandlerOption says how a worker serves one queue.
type HandlerOption struct {
	apply   func(*consume.Subscription) error
	forMany bool
}

// Weight sets the queue's share of the slots while other queues have work too. The default is 1.
func Weight(n int) HandlerOption {
	return HandlerOption{apply: func(s *consume.Subscription) error { return upTo(maxWeight, "Weight", n, &s.Weight) }}
}

// Limit sets the most slots that the queue takes in this worker. The default is all of them.
func Limit(n int) HandlerOption {
	return HandlerOption{apply: func(s *consume.Subscription) error { return positive("Limit", n, &s.Limit) }}
}

// Size sets the most messages that ConsumeMany and WorkMany hand over at once. The default is 64.
func Size(n int) HandlerOption {
	return HandlerOption{func(s *consume.Subscription) error { return upTo(maxSize, "Size", n, &s.Size) }, true}
}

// Wait sets how long the first message of a group waits for more. By default it does not wait.
func Wait(d time.Duration) HandlerOption {
	return HandlerOption{func(s *consume.Subscription) error { return notNegative("Wait", d, &s.Wait) }, true}
}

func upTo(most int, name string, n int, to *int) error {
	if n > most {
		return fmt.Errorf("%s is at most %d, not %d", name, most, n)
	}
	return positive(name, n, to)
}

// Consume has the worker call handler for each message of a source. What the handler returns settles the
// message, as with queue.Queue.Consume.
func Consume[V any](w *Worker, from Source[V], handler func(ctx context.Context, d *queue.Delivery[V]) error, opts ...HandlerOption) {
	w.add(from, handler != nil, false, opts, func(*consume.Feed) consume.Handler { return consume.Single(handler) })
}

// Work is Consume with a handler that returns a result, as with queue.Jobs.Work.
func Work[V, R any](w *Worker, from Jobs[V, R], handler func(ctx context.Context, d *queue.Delivery[V]) (R, error), opts ...HandlerOption) {
	w.add(from, handler != nil, false, opts, func(f *consume.Feed) consume.Handler { return consume.WithResult(f, handler) })
}

// ConsumeMany is Consume for groups of messages. A group takes one slot. The handler may settle any of its
// deliveries itself, and the rest follow what it returns.
//
// No message dies of an error that it shared, not even one from queue.Permanent. Its next group is half as
// large, and its last attempt is its own. So the queue must allow more than one attempt.
func ConsumeMany[V any](w *Worker, from Source[V], handler func(ctx context.Context, ds []*queue.Delivery[V]) error, opts ...HandlerOption) {
	w.add(from, handler != nil, true, opts, func(*consume.Feed) consume.Handler {
		return func(ctx context.Context, group []*consume.Lease) error {
			return handler(ctx, consume.Deliveries[*queue.Delivery[V]](group))
		}
	})
}

// WorkMany is ConsumeMany with a handler that returns a result for each delivery, in their order. The
// result of one that it has settled itself is ignored.
func WorkMany[V, R any](w *Worker, from Jobs[V, R], handler func(ctx context.Context, ds []*queue.Delivery[V]) ([]R, error), opts ...HandlerOption) {
	w.add(from, handler != nil, true, opts, func(f *consume.Feed) consume.Handler {
		return func(ctx context.Context, group []*consume.Lease) error {
			results, err := handler(ctx, consume.Deliveries[*queue.Delivery[V]](group))
			if err != nil {
				return err
			}
			if len(results) != len(group) {
				return fmt.Errorf("the handler returned %d results for %d messages", len(results), len(group))
			}
			for i, l := range group {
				l.SetResult(ctx, f, &results[i])
			}
			return nil
		}
	})
}

func (w *Worker) add(from consume.Source, hasHandler, many bool, opts []HandlerOption, handler func(*consume.Feed) consume.Handler) {
	plan := consume.PlanOf(w)
	if from == nil {
		plan.Refuse(errors.New("a queue is nil"))
		return
	}
	s := consume.Subscription{Feed: consume.FeedOf(from), Weight: 1, Limit: math.MaxInt, Size: 1, Ahead: consume.DefaultAhead}
	if many {
		s.Size = 64
	}
	err := check(s.Feed.Queue, hasHandler, many)
	for _, opt := range opts {
		if opt.forMany && !many {
			err = errors.New("Size and Wait are for ConsumeMany and WorkMany")
		} else if opt.apply != nil && err == nil {
			err = opt.apply(&s)
		}
	}
	if err != nil {
		plan.Refuse(fmt.Errorf("%s: %w", s.Feed.Queue.Object.Name, err))
		return
	}
	s.Handle = wrap(handler(s.Feed), w.middleware)
	plan.Add(s)
}

func check(q *queuestore.Queue, hasHandler, many bool) error {
	switch {
	case !hasHandler:
		return errors.New("the handler is nil")
	case many && q.MaxAttempts == 1:
		return errors.New("with max_attempts: 1, one bad message would kill its whole group")
	}
	return nil
}
