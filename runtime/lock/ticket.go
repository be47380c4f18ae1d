package lock

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// Lease is one hold of a Mutex, RWMutex or Semaphore. Any goroutine may use and unlock it.
type Lease ticket

// Context ends when the lease is unlocked, when it is lost (with a cause that matches ErrLost), and
// with any lease that it was taken within. It has the values of the context that took the lock, but
// not its deadline or cancellation.
func (l *Lease) Context() context.Context { return l.hold.lease.Context() }

// Token returns the fencing token. Each grant of a lock has a greater token than those before it,
// so a store that remembers the greatest can refuse a former holder. Re-entry keeps the token.
func (l *Lease) Token() int64 { return l.token }

// Unlock ends the lease and hands the lock to the next waiter. It works even if ctx has ended. It
// returns ErrLost if the lease had been lost, and ErrNotHeld if it had been unlocked already.
func (l *Lease) Unlock(ctx context.Context) error { return l.hold.unlock(ctx) }

// Held returns the innermost lease that ctx comes from, or nil. It gives the function that Do runs
// its Token and Guard. It returns the lease even once that has ended, so that its Guard refuses.
func Held(ctx context.Context) *Lease {
	for _, h := range holdsOf(ctx) {
		if t, ok := h.proto.(*ticket); ok {
			return (*Lease)(t)
		}
	}
	return nil
}

// ticket is one place in a fair lock's queue, and then one hold.
type ticket struct {
	hold  hold
	inbox *inbox
	id    string
	idArg [1]any // the id, ready to send
	keys  []string
	token int64

	sent    time.Time     // when the last confirmed request was sent
	granted time.Duration // for how long from then Redis keeps the hold
	mayWait bool          // it asks for a place if the lock is taken
	waited  bool          // it has had a place
	queued  bool          // Redis is known to have the ticket

	// Guarded by inbox.mu:
	line    *line // while it waits
	wakeup  notify.Signal
	handed  int64 // the token of a hand-off
	started bool
	evicted bool
}

func newTicket(f *fairLock) *ticket {
	t := &ticket{inbox: inboxOf(f.obj.Client), id: f.obj.Client.Ticket(), keys: f.keys()}
	if f.obj.Client.Hub().Sharded() {
		t.id += shardedMark
	}
	t.idArg[0] = t.id
	t.hold.obj, t.hold.proto, t.hold.shared = f.obj, t, f.shared
	t.inbox.add(t)
	return t
}

// begin turns an admitted ticket into a lease. It fails as hold.start does.
func (t *ticket) begin(ctx context.Context, r *request, lease time.Duration) (*Lease, error) {
	_, renewal := r.term(lease)
	if err := t.hold.start(ctx, r, watchdog.Terms{Sent: t.sent, Granted: t.granted, Renewal: renewal}); err != nil {
		return nil, err
	}
	if t.inbox.started(t); !t.hold.lease.Live() {
		return nil, t.hold.notHandedOut()
	}
	return (*Lease)(t), nil
}

// renewPlace extends the ticket's place in the queue, or learns that it has been admitted.
func (t *ticket) renewPlace(ctx context.Context, window time.Duration) (reply string, err error) {
	t.sent = time.Now()
	step := t.step(renewPlaceOp, script.Millis(t.granted), script.Millis(window))
	if reply, err = t.hold.obj.Send(ctx, script.Run(step).Urgent().Undo(ignore)); err != nil {
		return "", interrupted(err, time.Since(t.sent))
	}
	if script.Int(reply) > 0 && t.inbox.grant(t) == 0 {
		t.inbox.doubt() // no message has told of this hand-off
	}
	return reply, nil
}

// confirm renews a grant that may be stale. It fails with errTooSlow if the grant has run out.
func (t *ticket) confirm(ctx context.Context) error {
	t.queued, t.sent = true, time.Now()
	_, err := t.hold.obj.Send(ctx, script.Run(t.step(renewOp, script.Millis(t.granted))).Urgent().Undo(ignore))
	if _, refused := core.Refused(err); refused {
		return errTooSlow
	}
	return err
}

// replicated reports whether the next holder must ask Redis after a hand-off. That has the replicas confirm
// it, and gives a whole lease, which outlasts the wait for a replica that stops.
func (t *ticket) replicated() bool { return t.hold.obj.Client.Sender().Replicated(t.hold.obj.Key) }

// ignore is the Undo of a call whose effects a later release covers.
func ignore(string, error) {}

// step puts the ticket last, so that a batch sends the arguments before it only once.
func (t *ticket) step(op *script.Op, args ...any) script.Step {
	if len(args) == 0 {
		return script.Step{Op: op, Keys: t.keys, Args: t.idArg[:]}
	}
	return script.Step{Op: op, Keys: t.keys, Args: append(args, t.idArg[0])}
}

func (t *ticket) renew(b *watchdog.Batch, term time.Duration, done func(error)) {
	b.Renewal(t.hold.obj.Client.Sender(), t.step(renewOp, script.Millis(term)), done)
}

// releaseCall returns the call that ends the ticket, of which this client then wants no more news.
func (t *ticket) releaseCall() *script.Call {
	t.inbox.remove(t)
	return script.Run(t.step(releaseOp))
}

func (t *ticket) release(ctx context.Context) error {
	t.inbox.remove(t)
	step := t.step(releaseOp)
	if t.waited && !t.replicated() { // a message is quicker than a reply that waits for replicas
		step.Args = []any{t.idArg[0], t.inbox.clientID}
	}
	handOff, err := t.hold.obj.SendDetached(ctx, script.Run(step))
	if err == nil && handOff != "" {
		t.inbox.deliver(handOff)
	}
	return err
}

func (t *ticket) abandon(b *watchdog.Batch) { b.Add(t.hold.obj.Client.Sender(), t.releaseCall()) }

func (t *ticket) guard() (script.Step, *script.Sender) {
	return script.Step{Op: guardOp, Keys: t.keys[:2], Args: t.idArg[:]}, t.hold.obj.Client.Sender()
}

// undo gives back what a request won after its caller had left.
func (t *ticket) undo(_ string, err error) {
	if mayHaveRun(err) {
		t.hold.obj.Client.Sender().Start(t.releaseCall())
	}
}

// withdraw gives up a ticket that failed with err, along with a grant that may have raced with that.
func (t *ticket) withdraw(err error) {
	call := t.releaseCall()
	if _, refused := core.Refused(err); refused || !t.queued && !mayHaveRun(err) {
		return
	}
	t.hold.giveBack(call)
}
