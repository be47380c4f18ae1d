package consume

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/internal/format/envelope"
)

// Lease is a message that Redis has leased to this client: a delivery without its value.
type Lease struct {
	queuestore.Claimed
	*claim
	interruption

	// Delivery is the typed one, once the message has been opened.
	Delivery any

	own     queuestore.Limits  // of the message
	headers *map[string]string // the delivery's, which a nack stores
	head    string             // of the envelope, as it was delivered
	batch   string             // of which it is a member
	due     int64              // on Redis's clock
	result  []byte             // see SetResult
	watch   watchdog.Lease

	settled    atomic.Pointer[settlement]
	seen       atomic.Bool // the application has it
	committing atomic.Bool // a commit may have settled it
	admission  *admission  // unless a worker has it
}

// newLease begins to renew the lease of a message, which has yet to be opened. Its context has the
// values of ctx, and ends if one of the enclosing leases is lost.
func newLease(ctx context.Context, c *claim, m queuestore.Claimed, enclosing []*watchdog.Lease) *Lease {
	q := c.queue
	l := &Lease{Claimed: m, claim: c, own: m.Record.Limits()}
	terms := watchdog.Terms{Sent: c.sent, Granted: q.Lease, Renewal: q.Lease, Enclosing: enclosing}
	holder := watchdog.Holder(l)
	if q.Mask&queuestore.ByKey != 0 {
		holder, terms.IsLock = keyHolder{l}, true
	}
	q.Object.Client.Renewer().Start(ctx, &l.watch, holder, terms)
	return l
}

// keyHolder is the lease of a message that holds its key. Like a lock, it guards the writes of its handler.
type keyHolder struct{ *Lease }

func (h keyHolder) Guard() (script.Step, *script.Sender) {
	return h.queue.Held(h.ticket, h.ID), h.queue.Object.Client.Sender()
}

// Queue returns the queue that has the message.
func (l *Lease) Queue() *queuestore.Queue { return l.queue }

// Ticket returns the name of the claim, by which scripts check that it still has the message.
func (l *Lease) Ticket() string { return l.ticket }

// Membership makes a lease a queuestore.Member.
func (l *Lease) Membership() (q *queuestore.Queue, batch, ticket, id string) {
	return l.queue, l.batch, l.ticket, l.ID
}

// Attach gives the lease its typed delivery, and that one's headers.
func (l *Lease) Attach(delivery any, headers *map[string]string) {
	l.Delivery, l.headers = delivery, headers
}

// Headers returns those of the delivery.
func (l *Lease) Headers() map[string]string { return *l.headers }

// Last reports whether a failure of this attempt kills the message.
func (l *Lease) Last() bool {
	most := l.own.Or(l.queue).MaxAttempts
	return most != queuestore.Unlimited && l.Attempt >= most
}

// open reads and decodes the message. If it cannot be handed to the application, open returns what is to become of it.
func (l *Lease) open(ctx context.Context, f *Feed) (*settlement, error) {
	record := l.Record
	if l.Record = ""; record == "" {
		var err error
		if record, err = l.queue.ReadRecord(ctx, l.ID); err != nil {
			return released, fmt.Errorf("read message %s: %w", l.ID, err)
		}
		l.own = record.Limits()
	}
	headers, head, payload, undecodable := envelope.Open(record.Envelope())
	if l.head, l.due, l.batch = head, record.Due(), record.Batch(); undecodable == nil {
		undecodable = f.Decode(l, l.own.TakeFrom(headers), payload)
	}
	switch {
	case l.Crashed && l.own.Or(l.queue).MaxAttempts == 1 && l.queue.MaxAttempts == 1:
		return &settlement{Return: queuestore.Return{Dead: true, Reason: queuestore.CrashReason}}, nil
	case undecodable != nil:
		return l.failure(&Mark{Cause: undecodable, Dead: true}), nil
	case l.own.MaxAttempts == 1 && l.queue.MaxAttempts != 1: // it may have been claimed ahead, so a crash alone shows no start
		if err := l.noteFinal(ctx, true); err != nil {
			return released, err
		}
	}
	return nil, nil
}

// start notes that the application has the message from now on. It fails if the lease has ended, as
// another consumer may have the message by now.
func (l *Lease) start(user watchdog.User) error {
	// A caller may never settle, so Close waits for one only where a key or a limit is at stake.
	if user == watchdog.Function || l.queue.AckMayUnblock() {
		l.watch.Enter(user)
	}
	if lost := l.watch.Lost(); lost != nil {
		return lost
	}
	l.queue.Object.Emit(core.Delivered, time.Duration(l.now-l.due)*time.Millisecond, nil)
	if timeout := l.own.Or(l.queue).Timeout; timeout > 0 {
		l.timed = withDeadline(l.watch.Context(), time.Now().Add(timeout), timeout)
	}
	l.seen.Store(true)
	return nil
}

// Context is queue.Delivery.Context.
func (l *Lease) Context() context.Context {
	l.listenForAbort()
	if l.timed != nil {
		return l.timed
	}
	return l.watch.Context()
}

// Done is queue.Delivery.Done.
func (l *Lease) Done() <-chan struct{} { return watchdog.Bind(context.Background(), &l.watch).Done() }

// check returns why the message is no longer this consumer's, or nil.
func (l *Lease) check() error {
	if l.settled.Load() != nil {
		return ErrSettled
	}
	return l.watch.Lost()
}

// Progress is queue.Delivery.Progress.
func (l *Lease) Progress(ctx context.Context, p queuestore.Progress) error {
	return l.queue.Object.Do(ctx, "Progress", func(ctx context.Context) error {
		if p.Done < 0 || p.Total < 0 {
			return fmt.Errorf("progress is not negative, but is %d of %d", p.Done, p.Total)
		}
		return l.note(ctx, l.queue.NoteProgress(l.ticket, l.ID, p))
	})
}

func (l *Lease) note(ctx context.Context, call *script.Call) error {
	if err := l.check(); err != nil {
		return err
	}
	_, err := l.queue.Object.Send(ctx, call)
	if err = queuestore.Explained(err); errors.Is(err, queuestore.ErrAborted) {
		l.abort()
	}
	return err
}

// Renew, Loss and Drop make a lease a watchdog.Holder.
func (l *Lease) Renew(b *watchdog.Batch, term time.Duration, done func(error)) {
	if l.overdue() {
		done(errOverdue)
		return
	}
	o := &l.queue.Object
	observed := o.Renewing(done)
	b.Add(o.Client.Sender(), script.Run(l.queue.Renew(l.ticket, l.ID, term)).Urgent().NoRetry().Then(func(reply string, err error) {
		if _, refused := core.Refused(err); refused {
			err = watchdog.ErrGone
		} else if queuestore.WasAborted(reply) {
			l.abort()
		}
		observed(err)
	}))
}

// Loss is described at Renew.
func (l *Lease) Loss(reason error) error { return fmt.Errorf("%w: %w", queuestore.ErrLost, reason) }

// Drop is described at Renew.
func (l *Lease) Drop(b *watchdog.Batch, cause error) {
	l.letGo()
	o, closed := &l.queue.Object, errors.Is(cause, script.ErrClosed)
	if errors.Is(cause, watchdog.ErrGone) && l.committing.Load() {
		return // the commit's outcome was unknown, and it has settled the message
	}
	if !closed {
		b.After(func() { o.Emit(core.Lost, time.Since(l.sent), o.Fail("hold message "+l.ID+" of", cause)) })
	}
	// A message that was being worked on when its lease ran out is left to the next claim.
	switch {
	case errors.Is(cause, watchdog.ErrGone):
	case !l.seen.Load():
		b.Add(o.Client.Sender(), l.call(released))
	case closed:
		b.Add(o.Client.Sender(), l.call(interrupted))
	}
}

// letGo frees what a lease that has ended has in this process.
func (l *Lease) letGo() {
	if timer := l.listener.Load(); timer != nil {
		timer.Stop()
	}
	if l.seen.Load() {
		l.admission.leave()
	}
}
