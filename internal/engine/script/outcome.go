package script

import (
	"context"
	"fmt"
	"sync"
)

// The states of a call.
const (
	unsent    int32 = iota // Redis has certainly not run it
	sent                   // Redis may have
	withdrawn              // the caller left while it was unsent
	abandoned              // the caller left after it was sent
	finished
)

// wakers holds empty channels, on which a call that has finished sends once.
var wakers = sync.Pool{New: func() any { return make(chan struct{}, 1) }}

// Wait returns the outcome of a started call, unless ctx ends first.
func (c *Call) Wait(ctx context.Context) (string, error) {
	if done := ctx.Done(); done == nil {
		<-c.wake
	} else {
		select {
		case <-c.wake:
		case <-done:
			if err := c.leave(c.Cancelled(ctx)); err != nil {
				return "", err
			}
			<-c.wake
		}
	}
	wakers.Put(c.wake)
	return c.reply, c.err
}

// Await reports whether a started call has its outcome before ctx ends. Either way the call stays as it
// is, and one goroutine must still Wait for it or Abandon it.
func (c *Call) Await(ctx context.Context) bool {
	select {
	case <-c.wake:
		c.wake <- struct{}{}
		return true
	case <-ctx.Done():
		return false
	}
}

// Abandon leaves the outcome of a started call to its Undo, in place of Wait.
func (c *Call) Abandon() {
	if c.leave(context.Canceled) == nil {
		c.undo(c.Wait(context.Background()))
	}
}

// Cancelled returns the error for one whose context ended while it waited for the call. That is also
// ErrUnavailable if an attempt has failed.
func (c *Call) Cancelled(ctx context.Context) error {
	if trouble := c.trouble.Load(); trouble != nil {
		return fmt.Errorf("%w: %w: %w", Cancelled(ctx), ErrUnavailable, *trouble)
	}
	return Cancelled(ctx)
}

// leave detaches the caller and returns its error, or nil if the call has finished meanwhile.
func (c *Call) leave(cause error) error {
	for c.state.Load() != finished {
		if c.state.CompareAndSwap(unsent, withdrawn) {
			return cause
		}
		if c.state.CompareAndSwap(sent, abandoned) {
			if c.writes() && c.undo == nil {
				return joined(ErrOutcomeUnknown, cause)
			}
			return cause
		}
	}
	return nil
}

// unsend notes that a call has certainly not run after all, so that cancelling it is clean.
func (c *Call) unsend() {
	_ = c.state.CompareAndSwap(sent, unsent) || c.state.CompareAndSwap(abandoned, withdrawn)
}

// wanted reports whether anyone still cares for the outcome.
func (c *Call) wanted() bool {
	state := c.state.Load()
	return state == unsent || state == sent || state == abandoned && c.undo != nil
}

// finish hands a call its outcome, unless it has had one. It reports whether it did.
func (s *Sender) finish(c *Call, reply string, err error) bool {
	was := c.state.Swap(finished)
	if was != finished {
		s.report(c, was, reply, err)
	}
	return was != finished
}

// report passes on the outcome of a call that has just left the state was.
func (s *Sender) report(c *Call, was int32, reply string, err error) {
	c.reply, c.err = reply, err
	switch {
	case c.then != nil:
		c.then(reply, err)
	case c.undo != nil && was == abandoned:
		c.undo(reply, err)
	default:
		c.wake <- struct{}{}
	}
	s.pending.remove(c) // last, so that the sender never looks idle before a callback has sent its calls
}
