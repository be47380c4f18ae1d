package lock

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/runtime"
)

// protocol is how one kind of lock keeps and ends a hold in Redis.
type protocol interface {
	// renew is watchdog.Holder's Renew.
	renew(b *watchdog.Batch, term time.Duration, done func(error))

	// release ends the hold, even if ctx has ended. It returns a script.Refusal if the hold was gone.
	release(ctx context.Context) error

	// abandon adds to b the calls that end the hold with nobody waiting for them.
	abandon(b *watchdog.Batch)

	// guard is core.Guarantor's Guard.
	guard() (script.Step, *script.Sender)
}

// hold is the life of a hold of any kind, from its grant to its unlock or loss.
type hold struct {
	obj      core.Object
	proto    protocol
	shared   bool // it is a read hold
	lease    watchdog.Lease
	began    time.Time
	unlocked atomic.Bool
	reported atomic.Bool // set by the first of start and Drop, so that observers hear of both or neither
}

// start begins the hold. Its context has the values of ctx, and ends with the holds that the
// request was made within. It fails with errTooSlow if the hold is lost at once.
func (h *hold) start(ctx context.Context, r *request, terms watchdog.Terms) error {
	h.began = time.Now()
	for _, outer := range r.within {
		if downgrade := h.shared && !outer.shared && outer.is(&h.obj); !downgrade {
			terms.Within = append(terms.Within, &outer.lease)
		}
	}
	terms.IsLock = true
	h.obj.Client.Renewer().Start(ctx, &h.lease, h, terms)
	if !h.lease.Enter(watchdog.Caller) || h.reported.Swap(true) {
		return h.notHandedOut()
	}
	h.obj.Emit(core.Acquired, h.began.Sub(r.began), nil)
	return nil
}

// notHandedOut returns the error for a hold that was lost before its caller got it. That is never
// ErrLost, because nothing was done under it.
func (h *hold) notHandedOut() error {
	h.lease.Stop()
	if errors.Is(h.lease.Lost(), runtime.ErrClosed) {
		return runtime.ErrClosed
	}
	return errTooSlow
}

// stale reports whether a grant that was asked for at sent is half used up, as after a long retry.
// The time since then is all that is known about its age, so it has to be confirmed.
func stale(sent time.Time, granted time.Duration) bool { return time.Since(sent) > granted/2 }

// giveBack sends the call that releases what a failed request may have won, and waits a moment for it.
func (h *hold) giveBack(call *script.Call) {
	gone := make(chan struct{})
	call.Then(func(string, error) { close(gone) })
	h.obj.Client.Sender().Start(call)
	select {
	case <-gone:
	case <-time.After(leaveWait):
	}
}

func (h *hold) is(o *core.Object) bool { return h.obj.Client == o.Client && h.obj.Key == o.Key }

// Renew, Loss and Drop make a hold a watchdog.Holder.
func (h *hold) Renew(b *watchdog.Batch, term time.Duration, done func(error)) {
	h.proto.renew(b, term, h.obj.Renewing(done))
}

// Guard makes a hold a core.Guarantor.
func (h *hold) Guard() (script.Step, *script.Sender) { return h.proto.guard() }

func (h *hold) Loss(reason error) error { return h.obj.Fail("hold", lost(reason)) }

func (h *hold) Drop(b *watchdog.Batch, cause error) {
	h.proto.abandon(b)
	if !h.reported.Swap(true) {
		return
	}
	b.After(func() {
		if errors.Is(cause, runtime.ErrClosed) {
			h.obj.Emit(core.Released, time.Since(h.began), nil)
		} else {
			h.obj.Emit(core.Lost, time.Since(h.began), cause)
		}
	})
}

func lost(reason error) error { return fmt.Errorf("%w: %w", ErrLost, reason) }

// mayHaveRun reports whether a request with this outcome may have won something.
func mayHaveRun(err error) bool { return err == nil || errors.Is(err, runtime.ErrOutcomeUnknown) }

func (h *hold) unlock(ctx context.Context) error {
	if err := h.stop(); err != nil {
		return err
	}
	ctx, end := h.obj.Observe(ctx, "Unlock", nil)
	err := h.released(h.proto.release(ctx))
	end(err)
	return err
}

// stop ends the hold in this process. Unless it fails, a release and a call of released must follow.
func (h *hold) stop() error {
	if h.unlocked.Swap(true) {
		return h.obj.Fail("Unlock", ErrNotHeld)
	}
	if err := h.obj.Client.Enter(); err != nil {
		h.lease.Lose(err)
		h.lease.Stop()
		return h.lease.Lost()
	}
	if !h.lease.Stop() {
		h.obj.Client.Exit()
		return h.lease.Lost()
	}
	return nil
}

// released turns the outcome of a release into that of the unlock.
func (h *hold) released(err error) error {
	h.obj.Client.Exit()
	if _, refused := core.Refused(err); refused {
		err = h.obj.Fail("Unlock", lost(watchdog.ErrGone))
		h.obj.Emit(core.Lost, time.Since(h.began), err)
		return err
	}
	h.obj.Emit(core.Released, time.Since(h.began), nil)
	return h.obj.Fail("Unlock", err)
}

// run calls fn under the hold, and unlocks when it returns or panics. Of the errors of the unlock
// it reports only a loss: after any other the work was still done under the lock, which expires.
func (h *hold) run(ctx context.Context, fn func(context.Context) error) (err error) {
	if !h.lease.Enter(watchdog.Function) {
		return h.obj.Fail("Do", h.notHandedOut())
	}
	defer func() {
		if unlockErr := h.unlock(ctx); errors.Is(unlockErr, ErrLost) {
			err = errors.Join(unlockErr, err)
		} else if unlockErr != nil && !errors.Is(unlockErr, ErrNotHeld) {
			h.obj.Warn("unlock failed", unlockErr)
		}
	}()
	return fn(watchdog.Bind(ctx, &h.lease))
}

// take wraps one call that takes a lock: it checks the object and the options, keeps Close waiting
// until the call has given back what it won, and tells the observer.
func take[H any](ctx context.Context, o *core.Object, verb string, try bool, opts []Option,
	acquire func(ctx, values context.Context, r *request) (H, error),
) (held H, err error) {
	err = o.Do(ctx, verb, func(observed context.Context) error {
		r, err := newRequest(try, opts)
		if err != nil {
			return err
		}
		for _, outer := range holdsOf(ctx) {
			if outer.lease.Context().Err() == nil {
				r.within = append(r.within, outer)
			}
		}
		if err := o.Client.Enter(); err != nil {
			return err
		}
		defer o.Client.Exit()
		observed, cancel := r.bound(observed)
		defer cancel()
		held, err = acquire(observed, ctx, r)
		return err
	})
	return held, err
}
