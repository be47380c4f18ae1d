package watchdog

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// Context is a context that ends with leases. It looks at the clock whenever it is asked, so after a
// pause of the process no timer has to fire before the holder finds that a lease is over. Most are
// never waited on, so the standard context behind it is made on first need.
type Context struct {
	parent    context.Context
	leases    []*Lease
	detached  bool // it has only the values of its parent
	untilLost bool // it outlives a lease that is stopped

	cancelled atomic.Pointer[error]
	made      atomic.Pointer[standardContext]
}

type standardContext struct {
	context.Context
	cancel context.CancelCauseFunc
}

// Bind returns a child of parent that also ends with the context of any of the leases.
func Bind(parent context.Context, leases ...*Lease) *Context {
	return &Context{parent: parent, leases: leases}
}

// Join returns a child of parent that also ends when other does, with its cause.
func Join(parent, other context.Context) (context.Context, context.CancelCauseFunc) {
	c := Bind(parent)
	stop := context.AfterFunc(other, func() { c.Cancel(context.Cause(other)) })
	return c, func(cause error) {
		stop()
		c.Cancel(cause)
	}
}

// Cancel ends the context, unless a lease has ended it already.
func (c *Context) Cancel(cause error) {
	if earlier := c.cause(); earlier != nil {
		cause = earlier
	}
	if cause == nil {
		c.cancelled.CompareAndSwap(nil, &context.Canceled)
	} else {
		kept := cause // on the heap only in this branch
		c.cancelled.CompareAndSwap(nil, &kept)
	}
	c.refresh()
}

// Deadline is the parent's, unless the context has only its values.
func (c *Context) Deadline() (time.Time, bool) {
	if c.detached {
		return time.Time{}, false
	}
	return c.parent.Deadline()
}

// Done is context.Context's.
func (c *Context) Done() <-chan struct{} { return c.standard().Done() }

// Err is context.Context's.
func (c *Context) Err() error {
	if c.made.Load() == nil && c.cause() == nil && (c.detached || c.parent.Err() == nil) {
		return nil
	}
	return c.standard().Err()
}

type contextKey struct{}

// Value is context.Context's. Package context asks for its own values only after Done, or after Err
// has failed, and so finds those of the standard context.
func (c *Context) Value(key any) any {
	if key == (contextKey{}) {
		return c
	}
	if made := c.made.Load(); made != nil {
		return made.Value(key)
	}
	return c.parent.Value(key)
}

// cause returns why the context has ended, unless that is for its parent.
func (c *Context) cause() error {
	if cause := c.cancelled.Load(); cause != nil {
		return *cause
	}
	for _, l := range c.leases {
		if cause := cmp.Or(endOf(c.untilLost, l), endOf(c.untilLost, l.within...), endOf(true, l.enclosing...)); cause != nil {
			return cause
		}
	}
	return nil
}

// endOf returns the cause that the first of the leases to have ended gives a context, or nil. The end
// of one lease brings the scheduler and the hub here for others, so it must not wait for observers.
func endOf(untilLost bool, leases ...*Lease) error {
	for _, l := range leases {
		if l.ended.Load() == nil && l.ranOut() {
			l.LoseInBackground(errRanOut)
		}
		switch end := l.ended.Load(); {
		case end == nil:
		case *end != nil:
			return *end
		case !untilLost:
			return context.Canceled
		}
	}
	return nil
}

// eachSource calls f with each lease that can end the context, and with the context.
func (c *Context) eachSource(f func(*Lease, *Context)) {
	for _, l := range c.leases {
		f(l, c)
		for _, outer := range slices.Concat(l.within, l.enclosing) {
			f(outer, c)
		}
	}
}

// standard returns the standard context, brought up to date.
func (c *Context) standard() *standardContext {
	if c.made.Load() == nil {
		parent, made := c.parent, new(standardContext)
		if c.detached || c.cause() != nil {
			parent = context.WithoutCancel(parent)
		}
		if made.Context, made.cancel = context.WithCancelCause(parent); c.made.CompareAndSwap(nil, made) {
			c.eachSource((*Lease).addWatcher)
		} else {
			made.cancel(nil)
		}
	}
	c.refresh()
	if !c.detached {
		_ = c.parent.Err() // if that ends it, it ends its children
	}
	return c.made.Load()
}

// refresh ends the standard context, if there is one and it is time.
func (c *Context) refresh() {
	if made := c.made.Load(); made != nil {
		if cause := c.cause(); cause != nil {
			made.cancel(cause)
			c.eachSource((*Lease).removeWatcher)
		}
	}
}

// Leases returns the leases that ctx comes from, live or not, the innermost first. The caller must not
// change the slice.
func Leases(ctx context.Context) (all []*Lease) {
	for c, ok := ctx.Value(contextKey{}).(*Context); ok; c, ok = c.parent.Value(contextKey{}).(*Context) {
		if all == nil && len(c.leases) == 1 {
			all = slices.Clip(c.leases) // the usual case costs no allocation
			continue
		}
		all = append(all, c.leases...)
		slices.Reverse(all[len(all)-len(c.leases):])
	}
	return all
}

// Enclosing returns the live leases that ctx comes from, for Terms.Enclosing.
func Enclosing(ctx context.Context) []*Lease {
	return slices.DeleteFunc(slices.Clone(Leases(ctx)), func(l *Lease) bool { return !l.Live() })
}

// HoldsLock reports whether ctx comes from a live hold of a lock of any kind.
func HoldsLock(ctx context.Context) bool {
	return slices.ContainsFunc(Leases(ctx), func(l *Lease) bool { return l.isLock && l.Live() })
}
