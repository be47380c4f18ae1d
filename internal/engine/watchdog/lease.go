package watchdog

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
)

// The reasons for a loss.
var (
	// ErrGone is what a Holder reports when Redis says that the lease is no longer its own.
	ErrGone = errors.New("redis no longer knows this holder")

	errRanOut = errors.New("its time ran out")
)

// Holder is the holder's side of a lease. Its methods must not block.
type Holder interface {
	// Renew adds to b the calls that make the lease last for term from now, and reports their
	// outcome to done: nil, ErrGone, or an error that is worth another try.
	Renew(b *Batch, term time.Duration, done func(error))

	// Loss returns the cause that the lease's context ends with when it is lost for a reason.
	Loss(reason error) error

	// Drop is called once, after the lease was lost. It adds to b the calls that give back what
	// Redis may still hold.
	Drop(b *Batch, cause error)
}

// Terms describe a lease that Redis has granted.
type Terms struct {
	Sent    time.Time     // when the request that Redis confirmed was sent
	Granted time.Duration // what that request asked for
	Renewal time.Duration // what each renewal asks for; zero for a lease that is not renewed
	IsLock  bool          // see HoldsLock

	// The lease's context also ends when one of Within ends, or one of Enclosing is lost.
	Within, Enclosing []*Lease
}

// Lease is the local view of something that Redis holds for a limited time. Its zero value is
// ready for Renewer.Start, and it must not be copied afterwards.
type Lease struct {
	renewer           *Renewer
	holder            Holder
	ctx               Context
	self              [1]*Lease // the leases of ctx
	within, enclosing []*Lease
	isLock            bool
	term              time.Duration
	deadline          atomic.Int64 // on the renewer's clock
	ended             atomic.Pointer[error]
	user              atomic.Int32 // a User
	letGo             atomic.Bool
	commits           atomic.Int32 // in flight, that end it

	// Guarded by renewer.mu:
	wake     time.Duration         // when it next needs attention
	early    time.Duration         // how much sooner than that it may be renewed
	index    int                   // in the renewer's heap, or -1
	watchers map[*Context]struct{} // other than ctx, that may be waited on
}

// stopped is the end of a lease that its holder let go.
var stopped error

// Context ends when the lease does, or one of those that it is within.
func (l *Lease) Context() context.Context { return &l.ctx }

// UntilLost returns a context like the lease's own, but which outlives Stop, and also ends with the
// loss of any of the others. The caller must cancel it.
func (l *Lease) UntilLost(others ...*Lease) *Context {
	return &Context{parent: l.ctx.parent, leases: append(l.self[:], others...), detached: true, untilLost: true}
}

// Holder returns what the lease was started with.
func (l *Lease) Holder() Holder { return l.holder }

// Live reports whether the lease is neither stopped nor lost.
func (l *Lease) Live() bool {
	if l.ended.Load() == nil && l.ranOut() {
		l.Lose(errRanOut)
	}
	return l.ended.Load() == nil
}

func (l *Lease) ranOut() bool { return l.renewer.now() >= time.Duration(l.deadline.Load()) }

// Lost returns the cause of the lease's loss, or nil.
func (l *Lease) Lost() error {
	if l.Live() {
		return nil
	}
	return *l.ended.Load()
}

// Stop says that the holder has let go. It ends a live lease, and reports whether it was live. A lease
// that Close has kept for its user is dropped now.
func (l *Lease) Stop() bool {
	if l.Live() {
		if ended, _ := l.end(&stopped); ended {
			l.letGo.Store(true)
			return true
		}
	}
	l.letGo.Store(true)
	l.leave()
	return false
}

// LetGo reports whether Stop has been called. The lease's contexts have ended by then.
func (l *Lease) LetGo() bool { return l.letGo.Load() }

// Refused takes the news that Redis has refused a write because the lease is gone, and returns that
// write's error. It is nil if the holder has let go of the live lease meanwhile.
func (l *Lease) Refused() error {
	if l.commits.Load() == 0 {
		l.Lose(ErrGone)
	}
	if l.Live() { // a commit that ends it is in flight
		return l.holder.Loss(ErrGone)
	}
	return l.Lost()
}

// Committing counts the commits that end the lease if they succeed: +1 before one is sent, and -1 once
// its outcome has been acted on. A renewal that Redis refuses meanwhile may have come just after the
// commit, so it is tried again.
func (l *Lease) Committing(change int32) { l.commits.Add(change) }

// Lose ends a live lease against its holder's wish.
func (l *Lease) Lose(reason error) {
	if l.markLost(reason) {
		drop(l)
	}
}

// LoseInBackground is Lose for a goroutine that others wait on. The context has ended when it returns,
// but the holder and its observers are told on another.
func (l *Lease) LoseInBackground(reason error) {
	if l.markLost(reason) {
		go drop(l)
	}
}

// markLost ends the lease, and reports whether drop must follow.
func (l *Lease) markLost(reason error) bool {
	if l.ended.Load() != nil {
		return false
	}
	cause := l.holder.Loss(reason)
	ended, kept := l.end(&cause)
	return ended && !kept
}

func drop(lost ...*Lease) {
	var b Batch
	for _, l := range lost {
		l.holder.Drop(&b, *l.ended.Load())
	}
	b.Send()
}

// markAllLost is markLost for many. It returns those for drop, whose observers may be slow.
func markAllLost(leases []*Lease, reason error) (lost []*Lease) {
	return slices.DeleteFunc(leases, func(l *Lease) bool { return !l.markLost(reason) })
}

// end reports whether it was this call that ended the lease, and whether that is kept for its user.
func (l *Lease) end(cause *error) (ended, kept bool) {
	if !l.ended.CompareAndSwap(nil, cause) {
		return false, false
	}
	l.ctx.refresh()
	watchers, kept := l.renewer.forget(l, *cause != nil)
	for c := range watchers {
		c.refresh()
	}
	return true, kept
}

func (l *Lease) addWatcher(c *Context) {
	if c == &l.ctx {
		return
	}
	l.renewer.mu.Lock()
	defer l.renewer.mu.Unlock()
	if l.watchers == nil {
		l.watchers = map[*Context]struct{}{}
	}
	l.watchers[c] = struct{}{}
}

func (l *Lease) removeWatcher(c *Context) {
	if c == &l.ctx {
		return
	}
	l.renewer.mu.Lock()
	defer l.renewer.mu.Unlock()
	delete(l.watchers, c)
}

// Trusted returns how much of a lease a holder may rely on. The rest covers clocks that run at
// different speeds, and timers that fire late.
func Trusted(lease time.Duration) time.Duration {
	return lease - min(lease/10, 100*time.Millisecond+lease/100)
}

// Batch gathers calls, so that they leave together.
type Batch struct {
	calls map[*script.Sender][]*script.Call
	after []func()
}

// Add puts a call into the batch.
func (b *Batch) Add(to *script.Sender, call *script.Call) {
	if b.calls == nil {
		b.calls = map[*script.Sender][]*script.Call{}
	}
	b.calls[to] = append(b.calls[to], call)
}

// Renewal adds the usual renewal: one step, which refuses if the lease is gone.
func (b *Batch) Renewal(to *script.Sender, step script.Step, done func(error)) {
	b.Add(to, script.Run(step).Urgent().NoRetry().Then(func(_ string, err error) {
		if _, refused := errors.AsType[script.Refusal](err); refused {
			err = ErrGone
		}
		done(err)
	}))
}

// After has f run once the calls are on their way, so that it may be slow.
func (b *Batch) After(f func()) { b.after = append(b.after, f) }

// Send starts the calls in the background.
func (b *Batch) Send() {
	for to, calls := range b.calls {
		to.Start(calls...)
	}
	for _, f := range b.after {
		f()
	}
	*b = Batch{}
}
