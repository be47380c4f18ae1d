package lock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/runtime"
)

var errMemberLost = fmt.Errorf("a lock was lost before the others were had: %w", errTooSlow)

// Member is a lock that All can take: a Mutex, a RWMutex for writing, or a permit of a Semaphore.
// To mix them, call All[lock.Member].
type Member interface{ member() fairLock }

// Multi is the hold of several locks.
type Multi struct {
	leases []*Lease // in the order given
	ctx    *watchdog.Context
}

// All takes all the locks or none. They may have any names and slots, but one client. It waits for
// them in one fixed order, so callers cannot deadlock however they list them. A lock that is listed
// twice is taken once.
func All[M Member](ctx context.Context, locks ...M) (*Multi, error) { return AllWith(ctx, locks) }

// AllWith is All with options. Wait bounds the whole call, and Wait(0) makes it a try.
func AllWith[M Member](ctx context.Context, locks []M, opts ...Option) (*Multi, error) {
	if len(locks) == 0 {
		return nil, errors.New("rgen: All needs at least one lock")
	}
	var members []*fairLock
	for _, l := range locks {
		f := l.member()
		err := f.obj.Check()
		if err == nil && f.obj.Client != locks[0].member().obj.Client {
			err = errors.New("it belongs to another client than the first lock")
		}
		if err != nil {
			return nil, f.obj.Fail("All", err)
		}
		members = append(members, &f)
	}
	ordered := slices.SortedFunc(slices.Values(members), func(a, b *fairLock) int { return strings.Compare(a.obj.Key, b.obj.Key) })
	ordered = slices.CompactFunc(ordered, func(a, b *fairLock) bool { return a.obj.Key == b.obj.Key })

	return take(ctx, &ordered[0].obj, "All", false, opts, func(ctx, values context.Context, r *request) (*Multi, error) {
		leases, err := acquireAll(ctx, values, r, ordered)
		for errors.Is(err, errMemberLost) && r.triesAgainAfter(err) {
			leases, err = acquireAll(ctx, values, r, ordered)
		}
		if err != nil {
			return nil, err
		}
		return newMulti(values, members, leases), nil
	})
}

// acquireAll tries every lock in one round trip, keeps those before the first that was busy, and
// waits for the others one by one.
func acquireAll(ctx, values context.Context, r *request, members []*fairLock) ([]*Lease, error) {
	if ctx.Err() != nil {
		return nil, script.Cancelled(ctx)
	}
	leases, err := tryAll(ctx, values, r, members)
	if err != nil {
		_ = unlockAll(ctx, leases) // they expire if this fails
		return nil, err
	}
	for _, f := range members[len(leases):] {
		l, err := f.acquire(ctx, values, r)
		for _, held := range leases {
			if err == nil && !held.hold.lease.Live() {
				err = errMemberLost
			}
		}
		if l != nil {
			leases = append(leases, l)
		}
		if err != nil {
			_ = unlockAll(ctx, leases) // they expire if this fails
			if f != members[0] {
				err = f.obj.Fail("at", err)
			}
			return nil, err
		}
	}
	return leases, nil
}

// tryAll returns the leases of as many of the first members as were free. It leaves errors to the
// attempts that follow, except for an unknown outcome, which those could not report.
func tryAll(ctx, values context.Context, r *request, members []*fairLock) (leases []*Lease, unknown error) {
	var (
		tickets []*ticket
		calls   []*script.Call
	)
	for _, f := range members {
		t, call, err := f.newAttempt(values, r, false)
		if err != nil {
			break
		}
		t.sent = time.Now()
		tickets, calls = append(tickets, t), append(calls, call)
	}
	members[0].obj.Client.Sender().Start(calls...)
	for i, t := range tickets {
		reply, err := calls[i].Wait(ctx)
		if err == nil && len(leases) == i && !stale(t.sent, t.granted) {
			t.token = script.Int(reply)
			if l, err := t.begin(values, r, members[i].config.Lease); err == nil {
				leases = append(leases, l)
			}
			continue
		}
		if errors.Is(err, runtime.ErrOutcomeUnknown) {
			unknown = err
		}
		t.queued = err == nil
		t.withdraw(err)
	}
	return leases, unknown
}

func newMulti(ctx context.Context, given []*fairLock, leases []*Lease) *Multi {
	m := new(Multi)
	byKey := map[string]*Lease{}
	watched := make([]*watchdog.Lease, len(leases))
	for i, l := range leases {
		byKey[l.hold.obj.Key], watched[i] = l, &l.hold.lease
	}
	for _, f := range given {
		m.leases = append(m.leases, byKey[f.obj.Key])
	}
	m.ctx = watchdog.Bind(context.WithoutCancel(ctx), watched...)
	return m
}

// Context is Lease.Context for all members: it ends as soon as one of theirs does.
func (m *Multi) Context() context.Context { return m.ctx }

// Leases returns the lease of each lock, in the order that All was given them.
func (m *Multi) Leases() []*Lease { return slices.Clone(m.leases) }

// Guard is Lease.Guard for all members.
func (m *Multi) Guard(tx *runtime.Tx) {
	for _, l := range m.distinct() {
		l.Guard(tx)
	}
}

// Unlock is Lease.Unlock for all members, in one round trip. It joins their errors.
func (m *Multi) Unlock(ctx context.Context) error {
	m.ctx.Cancel(nil)
	return unlockAll(ctx, m.distinct())
}

func (m *Multi) distinct() []*Lease {
	seen := map[*Lease]bool{}
	return slices.DeleteFunc(m.Leases(), func(l *Lease) bool {
		repeated := seen[l]
		seen[l] = true
		return repeated
	})
}

func unlockAll(ctx context.Context, leases []*Lease) error {
	var (
		b     watchdog.Batch
		calls = make([]*script.Call, len(leases))
		errs  = make([]error, len(leases))
		done  = make(chan struct{})
	)
	if len(leases) == 0 {
		return nil
	}
	for i, l := range leases {
		if errs[i] = l.hold.stop(); errs[i] == nil {
			calls[i] = (*ticket)(l).releaseCall()
			b.Add(l.hold.obj.Client.Sender(), calls[i])
		}
	}
	b.Send()
	go func() {
		defer close(done)
		for i, call := range calls {
			if call != nil {
				_, err := call.Wait(context.Background())
				errs[i] = leases[i].hold.released(err)
			}
		}
	}()
	if err := core.WaitBriefly(ctx, done); err != nil {
		return leases[0].hold.obj.Fail("Unlock", err)
	}
	return errors.Join(errs...)
}
