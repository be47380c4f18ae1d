package consume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
)

const maxReasonSize = 4 << 10

// settlement is how a lease ends: with an ack, or else as Return says.
type settlement struct {
	ack    bool
	result []byte // nil for an ack without one
	queuestore.Return
	own *script.Call // in place of the queue's; see EndWith
}

var (
	acked       = &settlement{ack: true}
	released    = &settlement{}
	interrupted = &settlement{Return: queuestore.Return{Counted: true}} // by a stop; nothing dies of that
)

// success returns the settlement of an attempt that has succeeded.
func success(result []byte) *settlement {
	if result == nil {
		return acked
	}
	return &settlement{ack: true, result: result}
}

// failure returns the settlement of an attempt that has failed.
func (l *Lease) failure(cause error) *settlement {
	mark, r := markOf(cause), queuestore.Return{}
	if mark != nil && mark.Snooze {
		if late := l.timedOut(); late != nil {
			return l.failure(late)
		}
		r.Delay, r.Behind = mark.Delay, true
	} else {
		r = queuestore.Return{Counted: true, Delay: l.queue.Delay(l.Attempt), Dead: l.Last(), Reason: reasonOf(cause)}
		if len(r.Reason) > maxReasonSize {
			r.Reason = strings.ToValidUTF8(r.Reason[:maxReasonSize], "")
		}
		if mark != nil && !mark.Dead {
			r.Delay = mark.Delay
		}
		r.Dead = r.Dead || mark != nil && mark.Dead
	}
	if l.headers != nil {
		if head := envelope.Seal(l.own.AddTo(*l.headers), nil); string(head) != l.head && l.queue.Object.Fits(len(head)) == nil {
			r.Head, r.OldHead = head, len(l.head)
		}
	}
	return &settlement{Return: r}
}

// call returns the call that tells Redis of a settlement.
func (l *Lease) call(s *settlement) *script.Call {
	switch {
	case s.own != nil:
		return s.own
	case s.result != nil:
		return l.queue.Complete(l.ticket, l.ID, s.result)
	case s.ack && l.queue.HoldsLetter(l.ID):
		return l.queue.AckFailure(l.ticket, l.ID, len(l.head))
	case s.ack:
		return l.queue.Ack(l.ticket, l.ID)
	}
	r := s.Return
	r.Told = l.own.Or(l.queue).TellsDeath
	return l.queue.Return(l.ticket, &l.Claimed, r)
}

// stop ends the lease in this process. Unless it fails, Redis must be told next.
func (l *Lease) stop(s *settlement) error {
	if !l.settled.CompareAndSwap(nil, s) {
		return ErrSettled
	}
	if !l.watch.Stop() {
		return l.watch.Lost()
	}
	l.letGo()
	l.countSettled(s.ack)
	return nil
}

// confirmed takes in the outcome of a settlement's call, and returns its error.
func (l *Lease) confirmed(s *settlement, reply string, err error) error {
	if err = queuestore.Explained(err); err == nil && s.ack {
		err = queuestore.Unacked(reply)[l.ID]
	}
	if errors.Is(err, queuestore.ErrNoRoom) { // a run cannot go on without the result, so the attempt has failed
		failed := l.failure(err)
		l.queue.Object.Client.Sender().Start(l.call(failed).Then(func(reply string, err error) {
			reportUnsettled(l.queue, l.confirmed(failed, reply, err))
		}))
	}
	if s.Dead && err == nil {
		l.queue.ReportDeath(fmt.Errorf("message %s: %s", l.ID, s.Reason))
	}
	return err
}

// settle makes a whole call of the public API that ends the lease.
func (l *Lease) settle(ctx context.Context, verb string, s *settlement) error {
	o := &l.queue.Object
	if err := o.Client.Enter(); err != nil {
		l.watch.Lose(err)
	} else {
		defer o.Client.Exit()
	}
	ctx, end := o.Observe(ctx, verb, nil)
	err := l.stop(s)
	if err == nil {
		var reply string
		reply, err = l.settling.send(ctx, o, l.call(s))
		err = l.confirmed(s, reply, err)
	}
	err = o.Fail(verb, err)
	end(err)
	return err
}

// Ack is queue.Delivery.Ack. The result is nil if there is none.
func (l *Lease) Ack(ctx context.Context, verb string, result []byte) error {
	if late := l.timedOut(); late != nil {
		return cmp.Or(l.Nack(ctx, late), l.queue.Object.Fail(verb, late))
	}
	return l.settle(ctx, verb, success(result))
}

// Nack is queue.Delivery.Nack.
func (l *Lease) Nack(ctx context.Context, cause error) error {
	return l.settle(ctx, "Nack", l.failure(cause))
}

// Release is queue.Delivery.Release.
func (l *Lease) Release(ctx context.Context) error {
	if late := l.timedOut(); late != nil {
		return l.Nack(ctx, late)
	}
	return l.settle(ctx, "Release", released)
}

// EndWith settles the message by an operation of the caller's, which removes it or else delays it.
func (l *Lease) EndWith(ctx context.Context, verb string, call *script.Call, removes bool) error {
	return l.settle(ctx, verb, &settlement{ack: removes, Return: queuestore.Return{Behind: true}, own: call})
}

// Abandon stops renewing the lease, and leaves the message to its expiry. It is for one that may still be worked on.
func (l *Lease) Abandon() { _ = l.stop(interrupted) }

// AckIn is Ack as a step of a commit.
func (l *Lease) AckIn(tx *core.Tx, verb string, result []byte) {
	tx.Add(l.step(verb, success(result)), cmp.Or(l.check(), l.timedOut()))
}

// NackIn is Nack as a step of a commit.
func (l *Lease) NackIn(tx *core.Tx, cause error) { tx.Add(l.step("Nack", l.failure(cause)), l.check()) }

func (l *Lease) step(verb string, s *settlement) core.TxStep {
	l.committing.Store(true)
	return core.TxStep{
		Object: l.queue.Object, Verb: verb, Step: l.call(s).Step(), Ends: &l.watch,
		Explain: func(reason script.Refusal) error {
			err := queuestore.Explain(reason)
			if errors.Is(err, queuestore.ErrAborted) { // Redis has ended the message
				l.abort()
				_ = l.stop(s)
			}
			return err
		},
		Applied: func() {
			_ = l.stop(s)
			_ = l.confirmed(s, "", nil)
		},
	}
}

// SetResult gives the message the result with which it is acknowledged if its handler returns nil. A result
// that cannot be stored sends it to the dead letters, as another attempt would only repeat its effects.
func (l *Lease) SetResult(ctx context.Context, f *Feed, result any) {
	if l.settled.Load() != nil {
		return
	}
	var err error
	if l.result, err = f.EncodeResult(result); err != nil {
		reportUnsettled(l.queue, l.Nack(ctx, &Mark{Cause: err, Dead: true}))
	}
}

// reportUnsettled logs the error of a settlement that no caller waits for.
func reportUnsettled(q *queuestore.Queue, err error) {
	if errors.Is(err, queuestore.ErrNoResult) {
		q.Object.Warn("the result of a job was lost", err)
	} else if err != nil && !errors.Is(err, queuestore.ErrAborted) {
		q.Object.Warn("a message was not settled, and will be delivered again", err)
	}
}
