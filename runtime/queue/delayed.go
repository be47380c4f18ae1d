package queue

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime"
)

// Delayed is a queue whose messages can be given a time. They are never delivered early by Redis's
// clock, and those with equal times keep their order. No scheduler has to run: a message falls due
// even if its producer is gone.
type Delayed[V any] struct{ Queue[V] }

// NewDelayed returns the handle of a delayed queue.
func NewDelayed[V any](c *runtime.Client, name runtime.Name, config Config[V]) Delayed[V] {
	return Delayed[V]{New(c, name, config)}
}

// Schedule is Offer for a message that falls due after a delay.
func (q Delayed[V]) Schedule(ctx context.Context, value V, delay time.Duration, opts ...Option) (id string, err error) {
	return q.offer(ctx, "Schedule", queuestore.After(delay), true, value, opts)
}

// ScheduleAt is Offer for a message that falls due at a time. A time in the past means now.
func (q Delayed[V]) ScheduleAt(ctx context.Context, value V, due time.Time, opts ...Option) (id string, err error) {
	return q.offer(ctx, "ScheduleAt", queuestore.At(due), true, value, opts)
}

// Cancel removes a message. It returns true only if the message will not be delivered from now on,
// and false if a consumer holds it or the queue lacks it.
func (q Delayed[V]) Cancel(ctx context.Context, id string) (bool, error) {
	return q.store().FoundByID(ctx, "Cancel", id, q.store().Cancel(id))
}

// Reschedule makes a message fall due after a delay from now. It returns false, and changes
// nothing, if a consumer holds the message or the queue lacks it.
func (q Delayed[V]) Reschedule(ctx context.Context, id string, delay time.Duration) (bool, error) {
	return q.store().FoundByID(ctx, "Reschedule", id, q.store().Reschedule(id, queuestore.After(delay)))
}

// RescheduleAt is Reschedule with a time.
func (q Delayed[V]) RescheduleAt(ctx context.Context, id string, due time.Time) (bool, error) {
	return q.store().FoundByID(ctx, "RescheduleAt", id, q.store().Reschedule(id, queuestore.At(due)))
}

func (q Delayed[V]) of(params []runtime.Param) Delayed[V] { return Delayed[V]{q.Queue.of(params)} }

// In returns the queue's writes as steps of an atomic commit.
func (q Delayed[V]) In(tx *runtime.Tx) DelayedTx[V] { return DelayedTx[V]{q.Queue.In(tx)} }

// DelayedTx adds a delayed queue's writes to an atomic commit.
type DelayedTx[V any] struct{ Tx[V] }

// Schedule is Tx.Offer with a delay.
func (t DelayedTx[V]) Schedule(value V, delay time.Duration, opts ...Option) (id string) {
	return t.stage("Schedule", queuestore.After(delay), value, opts)
}

// ScheduleAt is Tx.Offer with a time.
func (t DelayedTx[V]) ScheduleAt(value V, due time.Time, opts ...Option) (id string) {
	return t.stage("ScheduleAt", queuestore.At(due), value, opts)
}

// Cancel removes a message. Where Delayed.Cancel would return false, the commit fails with ErrNotFound.
func (t DelayedTx[V]) Cancel(id string) { t.add("Cancel", id, t.queue.store().Cancel(id)) }

// Reschedule changes a message's delay. Where Delayed.Reschedule would return false, the commit
// fails with ErrNotFound.
func (t DelayedTx[V]) Reschedule(id string, delay time.Duration) {
	t.add("Reschedule", id, t.queue.store().Reschedule(id, queuestore.After(delay)))
}

func (t DelayedTx[V]) add(verb, id string, step script.Step) {
	t.tx.Add(t.queue.store().StageByID(verb, id, step), nil)
}
