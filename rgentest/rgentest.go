// Package rgentest tests a service's handlers on the embedded server, without waiting for real time to pass.
package rgentest

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
)

// Drain runs w until nothing is left for it that falls due within span. Whenever the handlers are idle, it
// moves the server's clock to the next due time: of a delay, a backoff, a rate, a debounce, a sleep or a tick.
// Afterwards w can be drained or run again.
//
// The test fails if the worker does. It also fails, with the name of the queue, once a handler has had 5,000
// messages more than the queue's backlog explains, as that looks like a loop without end.
func Drain(tb testing.TB, server *embedded.Server, w *worker.Worker, span time.Duration) {
	tb.Helper()
	if err := consume.PlanOf(w).Drain(tb.Context(), server, span); err != nil {
		tb.Fatalf("rgentest.Drain: %v", err)
	}
}

// Offered returns the values that wait in a queue, ready or delayed, in the order in which they fall due.
func Offered[V any](tb testing.TB, q worker.Source[V]) []V {
	tb.Helper()
	var jobs []queuestore.Job
	for _, state := range []string{queuestore.Ready, queuestore.Delayed} {
		for job, err := range consume.FeedOf(q).Queue.Peek(tb.Context(), state) {
			if err = cmp.Or(err, job.Err); err != nil {
				tb.Fatalf("rgentest.Offered: %v", err)
			}
			jobs = append(jobs, job)
		}
	}
	slices.SortStableFunc(jobs, func(a, b queuestore.Job) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Sequence, b.Sequence))
	})
	var values []V
	for _, job := range jobs {
		value, err := q.Codec().Unmarshal(job.Payload)
		if err != nil {
			tb.Fatalf("rgentest.Offered: message %s: %v", job.ID, err)
		}
		values = append(values, value)
	}
	return values
}

// Queue is a queue, a delayed queue, a topic's group or a schedule.
type Queue[V any] interface {
	worker.Source[V]
	Offer(ctx context.Context, value V, opts ...queue.Option) (id string, err error)
	PollN(ctx context.Context, n int) ([]*queue.Delivery[V], error)
}

// Deliver offers a value and returns its delivery, to call one handler with. The delivery is real, so it can be
// settled, also in a commit. Other messages stay in their places.
func Deliver[V any](tb testing.TB, q Queue[V], value V, opts ...queue.Option) *queue.Delivery[V] {
	tb.Helper()
	ctx, stored := tb.Context(), consume.FeedOf(q).Queue
	check := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatalf("rgentest.Deliver: %v", err)
		}
	}
	id, err := q.Offer(ctx, value, opts...)
	check(err)
	_, err = stored.Found(ctx, "Deliver", stored.Reschedule(id, "")) // a debounce has delayed it
	check(err)
	for {
		ds, err := q.PollN(ctx, 1)
		if check(err); len(ds) == 0 {
			tb.Fatalf("rgentest.Deliver: a pause, a key or a limit of %s holds the message back", stored.Object.Name)
		}
		if ds[0].ID == id {
			return ds[0]
		}
		defer func() { check(ds[0].Release(ctx)) }()
	}
}

// ClusterSlots is the option that gives a store the slot rules of a Redis Cluster, on any server. A commit
// across slots then fails with runtime.ErrCrossSlot.
func ClusterSlots() runtime.Option { return runtime.OneSlotPerScript() }
