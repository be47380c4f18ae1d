package queue

import (
	"cmp"
	"context"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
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

	lease lease
}

// Context ends when the delivery is settled, is lost (with a cause that matches ErrLost), is aborted
// (ErrAborted) or times out. It has the values of the context that claimed the message, but not its
// deadline or cancellation. If that came from a lock, it also ends when the lock is lost.
func (d *Delivery[V]) Context() context.Context {
	l := &d.lease
	if l.claim == nil {
		return context.Background() // a test made it, to call a handler with
	}
	l.listenForAbort()
	if l.timed != nil {
		return l.timed
	}
	return l.watch.Context()
}

// Done returns a channel that is closed once the delivery is settled or lost. Unlike Context, it
// outlasts a timeout or an abort, as the lease does.
func (d *Delivery[V]) Done() <-chan struct{} {
	if d.lease.claim == nil {
		return nil
	}
	return watchdog.Bind(context.Background(), &d.lease.watch).Done()
}

// Ack removes the message for good. It returns ErrLost if the lease has ended, and then leaves any
// redelivery alone. After the queue's timeout it nacks, and returns context.DeadlineExceeded.
func (d *Delivery[V]) Ack(ctx context.Context) error {
	if late := d.lease.timedOut(); late != nil {
		return cmp.Or(d.Nack(ctx, late), d.lease.engine.obj.Fail("Ack", late))
	}
	return d.lease.settle(ctx, "Ack", acked, func() *script.Call { return d.lease.ackCall(d.lease.id) })
}

// Nack returns the message for another attempt after the backoff, or moves it to the dead letters
// with cause as the reason if that was the last. See also Permanent, RetryAfter and Snooze.
func (d *Delivery[V]) Nack(ctx context.Context, cause error) error {
	var outcome nackOutcome
	err := d.lease.settle(ctx, "Nack", returned, func() *script.Call {
		outcome = d.lease.classify(cause)
		return d.lease.nackCall(outcome, d.lease.changedHead(d.Headers))
	})
	d.lease.reportDeath(outcome, err)
	return err
}

// Release returns the message to its place in the queue, and does not count the attempt. It is for
// a message that was not worked on. After the queue's timeout it nacks.
func (d *Delivery[V]) Release(ctx context.Context) error {
	if late := d.lease.timedOut(); late != nil {
		return d.Nack(ctx, late)
	}
	return d.lease.settle(ctx, "Release", returned, func() *script.Call { return d.lease.releaseCall(d.lease.id) })
}

// In returns the delivery's Ack and Nack as steps of an atomic commit.
func (d *Delivery[V]) In(tx *runtime.Tx) DeliveryTx {
	return DeliveryTx{&d.lease, &d.Headers, (*core.Tx)(tx)}
}

// DeliveryTx settles a delivery in an atomic commit. The commit fails with ErrLost if the lease has
// ended, and with ErrAborted, which settles the delivery, after an abort. After a commit that fails for
// another reason, the delivery is still to be settled.
type DeliveryTx struct {
	lease   *lease
	headers *map[string]string
	tx      *core.Tx
}

// Ack removes the message together with the other steps, which therefore happen exactly once for
// it. The commit fails if the message has timed out or been aborted.
func (t DeliveryTx) Ack() {
	t.add("Ack", acked, func() *script.Call { return t.lease.ackCall(t.lease.id) }, nil)
}

// Nack is Delivery.Nack together with the other steps, which therefore happen once for the attempt.
func (t DeliveryTx) Nack(cause error) {
	var (
		l       = t.lease
		outcome nackOutcome
	)
	t.add("Nack", returned, func() *script.Call {
		outcome = l.classify(cause)
		return l.nackCall(outcome, l.changedHead(*t.headers))
	}, func() { l.reportDeath(outcome, nil) })
}

// add adds the step of a call that settles the delivery. Applied may be nil.
func (t DeliveryTx) add(verb string, state int32, call func() *script.Call, applied func()) {
	l := t.lease
	if l.claim == nil {
		t.tx.Add(core.TxStep{Verb: verb}, errHandmade)
		return
	}
	err := l.check()
	if err == nil && state == acked {
		err = l.timedOut()
	}
	l.committing.Store(true)
	settled := func() {
		l.state.Store(state)
		l.watch.Stop()
		l.stopListening()
		l.countSettled(state)
	}
	steps := []script.Step{call().Step()}
	t.tx.Add(core.TxStep{
		Object: l.engine.obj, Verb: verb,
		Build: func(context.Context) ([]script.Step, error) {
			l.inCommit.Store(true)
			return steps, nil
		},
		Ended: func(error) { l.inCommit.Store(false) },
		Explain: func(reason script.Refusal) error {
			if reason == "aborted" { // Redis has ended the message
				l.abort()
				settled()
			}
			return explain(reason)
		},
		Applied: func() {
			settled()
			if applied != nil {
				applied()
			}
		},
	}, err)
}
