package consume

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// listenAfter is how long a delivery from Take or Poll is held before it listens for an abort. Most
// are settled by then, and never pay for that.
const listenAfter = 100 * time.Millisecond

var errOverdue = errors.New("its handler ignored a timeout or an abort for a whole lease")

// interruption is the part of a lease that deals with timeouts and aborts. Either ends the handler's
// context. Go cannot stop the handler, so the lease goes on for a while.
type interruption struct {
	timed     *timedContext // nil unless there is a timeout
	abortedAt atomic.Pointer[time.Time]
	handler   atomic.Pointer[watchdog.Context] // of a handler that has no other message
	listener  atomic.Pointer[time.Timer]       // begins to listen for an abort
	consumed  bool                             // its source listens in its place
}

// handlerContext returns a context like the deliveries', except that it outlives their settling. The
// abort of one message in a group does not end it. The caller cancels own.
func handlerContext(group []*Lease) (ctx context.Context, own *watchdog.Context) {
	var others []*watchdog.Lease
	first, soonest := group[0], group[0].timed
	for _, l := range group[1:] {
		if others = append(others, &l.watch); l.timed != nil && (soonest == nil || l.timed.deadline.Before(soonest.deadline)) {
			soonest = l.timed
		}
	}
	if own = first.watch.UntilLost(others...); others == nil {
		if first.handler.Store(own); first.abortedAt.Load() != nil {
			own.Cancel(queuestore.ErrAborted)
		}
	}
	if soonest != nil {
		return withDeadline(own, soonest.deadline, soonest.timeout), own
	}
	return own, own
}

// timedOut returns an error if the message's timeout has passed.
func (l *Lease) timedOut() error {
	if l.timed == nil || time.Now().Before(l.timed.deadline) {
		return nil
	}
	return timeoutError(l.timed.timeout)
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("the attempt timed out after %v", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// overdue reports whether the handler was interrupted a whole lease ago, so that renewal is to stop.
func (l *Lease) overdue() bool {
	if at := l.abortedAt.Load(); at != nil && time.Since(*at) >= l.queue.Lease {
		return true
	}
	return l.seen.Load() && l.timed != nil && time.Since(l.timed.deadline) >= l.queue.Lease
}

// abort acts on Redis's word that the message has been aborted.
func (l *Lease) abort() {
	if l.abortedAt.CompareAndSwap(nil, new(time.Now())) {
		l.cancel(queuestore.ErrAborted)
		if handler := l.handler.Load(); handler != nil {
			handler.Cancel(queuestore.ErrAborted)
		}
	}
}

// cancel ends the delivery's context, but not its lease.
func (l *Lease) cancel(cause error) { l.watch.Context().(*watchdog.Context).Cancel(cause) }

// askIfAborted renews the lease out of turn, for the reply.
func (l *Lease) askIfAborted() {
	var b watchdog.Batch
	l.Renew(&b, l.queue.Lease, func(error) {}) // the next regular renewal meets any error too
	b.Send()
}

// listenForAbort has the lease hear of an abort before its next renewal.
func (l *Lease) listenForAbort() {
	if l.consumed || l.listener.Load() != nil {
		return
	}
	timer := time.AfterFunc(listenAfter, func() {
		if hub, channel := l.queue.Object.Client.Hub(), l.queue.AbortChannel(); l.watch.Live() {
			hub.Listen(channel, l)
			context.AfterFunc(l.watch.Context(), func() { hub.Forget(channel, l) })
		}
	})
	if !l.listener.CompareAndSwap(nil, timer) {
		timer.Stop()
	}
}

// Message and Subscribed make a lease a notify.Listener, for the ids of aborted messages.
func (l *Lease) Message(id string) {
	if id == l.ID {
		l.askIfAborted()
	}
}

// Subscribed is described at Message.
func (l *Lease) Subscribed() { l.askIfAborted() }

// aborts hears of the aborted messages of a source. Such news can overtake the reply to the claim of its
// message, so it is kept during a claim.
type aborts struct {
	source *source

	// Guarded by the pool's mu:
	kept         []string
	resubscribed bool
}

func (a *aborts) Message(id string) {
	for _, l := range a.inHand(func() { a.kept = append(a.kept, id) }) {
		l.Message(id)
	}
}

func (a *aborts) Subscribed() {
	for _, l := range a.inHand(func() { a.resubscribed = true }) {
		l.Subscribed()
	}
}

// inHand returns the source's messages that are being handled, or are about to be.
func (a *aborts) inHand(keepNews func()) (leases []*Lease) {
	s := a.source.sub
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if a.source.claiming != nil {
		keepNews()
	}
	add := func(some []*Lease) {
		for _, l := range some {
			if l.queue == a.source.queue {
				leases = append(leases, l)
			}
		}
	}
	add(s.ready)
	for t := range s.pool.tasks() {
		add(t.group)
	}
	return leases
}

// passOn gives the news that was kept to the messages of a claim. The caller holds mu.
func (a *aborts) passOn(leases []*Lease) {
	for _, l := range leases {
		if a.resubscribed {
			l.Subscribed()
		}
		for _, id := range a.kept {
			l.Message(id)
		}
	}
	a.kept, a.resubscribed = nil, false
}

// timedContext is the context of a lease, with a deadline.
type timedContext struct {
	context.Context
	lease    context.Context
	deadline time.Time
	timeout  time.Duration
	cancel   context.CancelFunc // not needed: the end of the lease's context frees the timer
}

func withDeadline(lease context.Context, deadline time.Time, timeout time.Duration) *timedContext {
	c := &timedContext{lease: lease, deadline: deadline, timeout: timeout}
	c.Context, c.cancel = context.WithDeadlineCause(lease, deadline, timeoutError(timeout))
	return c
}

// Err first has the lease look at the clock, which a standard context would not.
func (c *timedContext) Err() error {
	_ = c.lease.Err()
	return c.Context.Err()
}
