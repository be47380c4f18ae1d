package queue

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/watchdog"
)

// listenAfter is how long a delivery from Take or Poll is held before it listens for an abort. Most
// are settled by then, and never pay for that.
const listenAfter = 100 * time.Millisecond

var errOverdue = errors.New("its handler ignored a timeout or an abort for a whole lease")

// interruption is the part of a lease that deals with timeouts and aborts. Either ends the handler's
// context. Go cannot stop the handler, so the lease goes on for a while.
type interruption struct {
	timed     *timedContext // nil unless the queue has a timeout
	abortedAt atomic.Pointer[time.Time]
	handler   atomic.Pointer[watchdog.Context]
	listener  atomic.Pointer[time.Timer] // begins to listen for an abort
	consumed  bool                       // a consumer listens in its place
}

// start notes that the application has the message from now on.
func (l *lease) start() {
	if timeout := l.engine.timeout; timeout > 0 {
		l.timed = l.withDeadline(l.watch.Context(), time.Now().Add(timeout))
	}
	l.seen.Store(true)
}

// handlerContext returns a context like the delivery's, except that it outlives the settling. The
// caller ends it with cancelHandler.
func (l *lease) handlerContext() context.Context {
	ctx := l.watch.UntilLost()
	if l.handler.Store(ctx); l.abortedAt.Load() != nil {
		ctx.Cancel(ErrAborted)
	}
	if l.timed != nil {
		return l.withDeadline(ctx, l.timed.deadline)
	}
	return ctx
}

func (l *lease) cancelHandler(cause error) {
	if ctx := l.handler.Load(); ctx != nil {
		ctx.Cancel(cause)
	}
}

// timedOut returns an error if the queue's timeout has passed.
func (l *lease) timedOut() error {
	if l.timed == nil || time.Now().Before(l.timed.deadline) {
		return nil
	}
	return timeoutError(l.engine.timeout)
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("the attempt timed out after %v", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// overdue reports whether the handler was interrupted a whole lease ago, so that renewal is to stop.
func (l *lease) overdue() bool {
	if at := l.abortedAt.Load(); at != nil && time.Since(*at) >= l.engine.lease {
		return true
	}
	return l.seen.Load() && l.timed != nil && time.Since(l.timed.deadline) >= l.engine.lease
}

// abort acts on Redis's word that the message has been aborted.
func (l *lease) abort() {
	if l.abortedAt.CompareAndSwap(nil, new(time.Now())) {
		l.watch.Context().(*watchdog.Context).Cancel(ErrAborted)
		l.cancelHandler(ErrAborted)
	}
}

// askIfAborted renews the lease out of turn, for the reply.
func (l *lease) askIfAborted() {
	var b watchdog.Batch
	l.Renew(&b, l.engine.lease, func(error) {}) // the next regular renewal meets any error too
	b.Send()
}

func (e *engine) abortChannel() string { return e.obj.Key + "/abort" }

// listenForAbort has the lease hear of an abort before its next renewal.
func (l *lease) listenForAbort() {
	if l.consumed || l.listener.Load() != nil {
		return
	}
	timer := time.AfterFunc(listenAfter, func() {
		if hub := l.engine.obj.Client.Hub(); l.watch.Live() {
			hub.Listen(l.engine.abortChannel(), l)
			context.AfterFunc(l.watch.Context(), func() { hub.Forget(l.engine.abortChannel(), l) })
		}
	})
	if !l.listener.CompareAndSwap(nil, timer) {
		timer.Stop()
	}
}

// stopListening frees the timer of a lease that has ended early.
func (l *lease) stopListening() {
	if timer := l.listener.Load(); timer != nil {
		timer.Stop()
	}
}

// Message and Subscribed make a lease a notify.Listener, for the ids of aborted messages.
func (l *lease) Message(id string) {
	if id == l.id {
		l.askIfAborted()
	}
}

func (l *lease) Subscribed() { l.askIfAborted() }

// timedContext is the context of a lease, with a deadline.
type timedContext struct {
	context.Context
	lease    context.Context
	deadline time.Time
	cancel   context.CancelFunc // not needed: the end of the lease's context frees the timer
}

func (l *lease) withDeadline(lease context.Context, deadline time.Time) *timedContext {
	c := &timedContext{lease: lease, deadline: deadline}
	c.Context, c.cancel = context.WithDeadlineCause(lease, deadline, timeoutError(l.engine.timeout))
	return c
}

// Err first has the lease look at the clock, which a standard context would not.
func (c *timedContext) Err() error {
	_ = c.lease.Err()
	return c.Context.Err()
}
