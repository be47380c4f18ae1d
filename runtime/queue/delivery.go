package queue

import (
	"context"
	"fmt"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
)

// Delivery is a message that is leased to this consumer. The lease is renewed until one of Ack,
// Nack and Release settles it. Those work even if their context has ended.
type Delivery[V any] struct {
	Value   V
	ID      string
	Attempt int // 1 for the first delivery

	// Headers is nil if the message has none. Changes to it are stored by a Nack.
	Headers map[string]string

	lease *consume.Lease // nil if a test made the delivery, to call a handler with
}

// Context ends when the delivery is settled, is lost (with a cause that matches ErrLost), is aborted
// (ErrAborted) or times out. It has the values of the context that claimed the message, but not its
// deadline or cancellation. If that came from a lock, it also ends when the lock is lost.
func (d *Delivery[V]) Context() context.Context {
	if d.lease == nil {
		return context.Background()
	}
	return d.lease.Context()
}

// Done returns a channel that is closed once the delivery is settled or lost. Unlike Context, it
// outlasts a timeout or an abort, as the lease does.
func (d *Delivery[V]) Done() <-chan struct{} {
	if d.lease == nil {
		return nil
	}
	return d.lease.Done()
}

// Last reports whether the message goes to the dead letters if this attempt fails.
func (d *Delivery[V]) Last() bool { return d.lease != nil && d.lease.Last() }

// Ack removes the message for good. It returns ErrLost if the lease has ended, and then leaves any
// redelivery alone. After the timeout it nacks, and returns context.DeadlineExceeded.
func (d *Delivery[V]) Ack(ctx context.Context) error {
	if d.lease == nil {
		return handmade("Ack")
	}
	return d.lease.Ack(ctx, "Ack", nil)
}

// Nack returns the message for another attempt after the backoff, or moves it to the dead letters
// with cause as the reason if that was the last. See also Permanent, RetryAfter and Snooze.
func (d *Delivery[V]) Nack(ctx context.Context, cause error) error {
	if d.lease == nil {
		return handmade("Nack")
	}
	return d.lease.Nack(ctx, cause)
}

// Release returns the message to its place in the queue, and does not count the attempt. It is for
// a message that was not worked on. After the timeout it nacks.
func (d *Delivery[V]) Release(ctx context.Context) error {
	if d.lease == nil {
		return handmade("Release")
	}
	return d.lease.Release(ctx)
}

// Progress stores how far this attempt is, for Queue.Job to show. It returns ErrLost if the lease has
// ended, and ErrAborted if the job was aborted.
func (d *Delivery[V]) Progress(ctx context.Context, done, total int) error {
	if d.lease == nil {
		return handmade("Progress")
	}
	return d.lease.Progress(ctx, queuestore.Progress{Done: done, Total: total})
}

func handmade(verb string) error { return fmt.Errorf("rgen: %s: %w", verb, errHandmade) }

// In returns the delivery's Ack and Nack as steps of an atomic commit.
func (d *Delivery[V]) In(tx *runtime.Tx) DeliveryTx { return DeliveryTx{d.lease, (*core.Tx)(tx)} }

// DeliveryTx settles a delivery in an atomic commit. The commit fails with ErrLost if the lease has
// ended, and with ErrAborted, which settles the delivery, after an abort. After a commit that fails for
// another reason, the delivery is still to be settled.
type DeliveryTx struct {
	lease *consume.Lease
	tx    *core.Tx
}

// Ack removes the message together with the other steps, which therefore happen exactly once for
// it. The commit fails if the message has timed out or been aborted.
func (t DeliveryTx) Ack() {
	if t.lease == nil {
		t.tx.Add(core.TxStep{Verb: "Ack"}, errHandmade)
		return
	}
	t.lease.AckIn(t.tx, "Ack", nil)
}

// Nack is Delivery.Nack together with the other steps, which therefore happen once for the attempt.
func (t DeliveryTx) Nack(cause error) {
	if t.lease == nil {
		t.tx.Add(core.TxStep{Verb: "Nack"}, errHandmade)
		return
	}
	t.lease.NackIn(t.tx, cause)
}
