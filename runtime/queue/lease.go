package queue

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/internal/format/envelope"
	"github.com/rgen/rgen/runtime"
)

const maxReasonSize = 4 << 10

// errCommitting puts off the verdict on a renewal that may have come just after a commit's Ack or Nack.
var errCommitting = errors.New("the reply to a commit will tell whether the message was lost")

// lease is a delivery without its value.
type lease struct {
	*claim
	claimed
	interruption
	head      string       // of the envelope, as it was delivered
	customAck *script.Call // see ackWith
	watch     watchdog.Lease
	state     atomic.Int32

	seen       atomic.Bool // the application has it
	committing atomic.Bool // a commit may have settled it
	inCommit   atomic.Bool // that commit is in flight
	ahead      bool        // it was claimed before a handler was free for it
}

// The states of a lease.
const (
	unsettled int32 = iota
	acked
	returned
)

// nackOutcome is what becomes of a message that is not acknowledged.
type nackOutcome struct {
	delay   time.Duration
	dead    bool
	snoozed bool // the attempt does not count
	reason  string
}

// ackWith sets the call that Consume sends in place of the plain ack, if the handler returns nil.
func (l *lease) ackWith(call *script.Call) { l.customAck = call }

// check returns why the message is no longer this consumer's, or nil.
func (l *lease) check() error {
	switch {
	case l.claim == nil:
		return errHandmade
	case l.state.Load() != unsettled:
		return ErrSettled
	}
	return l.watch.Lost()
}

// stop ends the lease in this process. Unless it fails, Redis must be told next.
func (l *lease) stop(state int32) error {
	if !l.state.CompareAndSwap(unsettled, state) {
		return ErrSettled
	}
	if !l.watch.Stop() {
		return l.watch.Lost()
	}
	l.stopListening()
	l.countSettled(state)
	return nil
}

// settle makes a whole call of the public API that ends the lease.
func (l *lease) settle(ctx context.Context, verb string, state int32, call func() *script.Call) error {
	if l.claim == nil {
		return fmt.Errorf("rgen: %s: %w", verb, errHandmade)
	}
	o := &l.engine.obj
	if err := o.Client.Enter(); err != nil {
		l.watch.Lose(err)
	} else {
		defer o.Client.Exit()
	}
	ctx, end := o.Observe(ctx, verb, nil)
	err := l.stop(state)
	if err == nil {
		var reply string
		if reply, err = l.sendSettling(ctx, call()); err == nil && state == acked {
			err = unacked(reply)[l.id]
		}
	}
	err = o.Fail(verb, explained(err))
	end(err)
	return err
}

// classify decides what a nack with this cause does.
func (l *lease) classify(cause error) nackOutcome {
	marked := markOf(cause)
	if marked != nil && marked.snooze {
		if cause = l.timedOut(); cause == nil {
			return nackOutcome{delay: marked.delay, snoozed: true}
		}
		marked = nil
	}
	n := nackOutcome{delay: l.engine.delay(l.attempt), dead: l.engine.exhausted(l.attempt), reason: reasonOf(cause)}
	if len(n.reason) > maxReasonSize {
		n.reason = strings.ToValidUTF8(n.reason[:maxReasonSize], "")
	}
	if marked != nil {
		n.delay, n.dead = marked.delay, n.dead || marked.dead
	}
	return n
}

// changedHead returns the envelope's head for the headers, or nil unless they have changed and fit.
func (l *lease) changedHead(headers map[string]string) []byte {
	if head := envelope.Seal(headers, nil); l.head != "" && string(head) != l.head && l.engine.obj.Fits(len(head)) == nil {
		return head
	}
	return nil
}

// reportDeath tells the observer if a nack, which ended with err, made a dead letter.
func (l *lease) reportDeath(n nackOutcome, err error) {
	if n.dead && err == nil {
		l.engine.obj.Emit(core.DeadLettered, 0, fmt.Errorf("message %s: %s", l.id, n.reason))
	}
}

// reportUnsettled logs the error of an ack or nack that no caller waits for.
func (e *engine) reportUnsettled(err error) {
	if err = explained(err); err != nil && !errors.Is(err, ErrAborted) {
		e.obj.Warn("a message was not settled, and will be delivered again", err)
	}
}

// reportUnacked does that for each message that the reply to an ack names.
func (e *engine) reportUnacked(reply string, _ error) {
	for _, reason := range unacked(reply) {
		e.reportUnsettled(reason)
	}
}

// Renew, Loss and Drop make a lease a watchdog.Holder.
func (l *lease) Renew(b *watchdog.Batch, term time.Duration, done func(error)) {
	if l.overdue() {
		done(errOverdue)
		return
	}
	o := &l.engine.obj
	observed := o.Renewing(done)
	b.Add(o.Client.Sender(), script.Run(l.renewStep(term)).Urgent().NoRetry().Then(func(reply string, err error) {
		switch _, refused := core.Refused(err); {
		case refused && l.inCommit.Load():
			done(errCommitting)
			return
		case refused:
			err = watchdog.ErrGone
		case reply == "aborted":
			l.abort()
		}
		observed(err)
	}))
}

func (l *lease) Loss(reason error) error { return fmt.Errorf("%w: %w", ErrLost, reason) }

func (l *lease) Drop(b *watchdog.Batch, cause error) {
	l.stopListening()
	o, closed := &l.engine.obj, errors.Is(cause, runtime.ErrClosed)
	if errors.Is(cause, watchdog.ErrGone) && l.committing.Load() {
		return // the renewal came just after the commit
	}
	if !closed {
		b.After(func() { o.Emit(core.Lost, time.Since(l.sent), o.Fail("hold message "+l.id+" of", cause)) })
	}
	// A message that was being worked on when its lease ran out is left to the next claim.
	switch {
	case errors.Is(cause, watchdog.ErrGone):
	case !l.seen.Load():
		b.Add(o.Client.Sender(), l.releaseCall(l.id))
	case closed:
		b.Add(o.Client.Sender(), l.nackCall(nackOutcome{}, nil))
	}
}
