package lock

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

var (
	acquireOp    = script.Load(lua, "lock_acquire", script.Writes).Granting().Unguarded()
	queueOp      = script.Load(lua, "lock_queue", script.Writes).Granting().Unguarded()
	renewPlaceOp = script.Load(lua, "lock_renew_place", script.Idempotent)
	renewOp      = script.Load(lua, "lock_renew", script.Idempotent)
	releaseOp    = script.Load(lua, "lock_release", script.WritesWhenFull).Unguarded()
	forceOp      = script.Load(lua, "lock_force", script.WritesWhenFull).Unguarded()
	infoOp       = script.Load(lua, "lock_info", script.ReadOnly)
)

const (
	// maxWindow is how long the place of a waiter that has died stays in the queue.
	maxWindow = 3 * time.Second

	// writerWeight leaves no room for any reader.
	writerWeight = 1 << 30

	// leaveWait is how long a waiter that gives up waits to hear that its place is gone.
	leaveWait = 100 * time.Millisecond
)

// fairLock is the one mechanism behind Mutex, RWMutex and Semaphore: holds have weights, and waiters
// enter in order while they fit.
type fairLock struct {
	obj      core.Object
	config   Config
	capacity int
	weight   int  // of one permit
	shared   bool // it is the read side of a RWMutex
}

func newFairLock(c *runtime.Client, kind string, name runtime.Name, config Config, capacity, weight int) fairLock {
	f := fairLock{obj: core.NewObject((*core.Client)(c), kind, core.Name(name)), config: config, capacity: capacity, weight: weight}
	var err error
	if f.config.Lease, err = config.lease(); err != nil {
		f.obj.Err = err
	}
	return f
}

func (f *fairLock) keys() []string {
	// One string holds them all, since a hold keeps its keys for as long as it lasts.
	key := f.obj.Key
	both := key + "/holders" + key + "/waiters"
	keys := []string{key, both[:len(both)/2], both[len(both)/2:]}
	if f.config.CounterTokens {
		keys = append(keys, key+"/token")
	}
	return keys
}

func (f *fairLock) window() time.Duration { return min(maxWindow, f.config.Lease) }

func (f *fairLock) lock(ctx context.Context, verb string, try bool, opts []Option) (*Lease, error) {
	return take(ctx, &f.obj, verb, try, opts, f.acquire)
}

func (f *fairLock) do(ctx context.Context, verb string, fn func(context.Context) error, opts []Option) error {
	l, err := f.lock(ctx, verb, false, opts)
	if err != nil {
		return err
	}
	return l.hold.run(ctx, fn)
}

// acquire takes the lock. Each place in the queue has a fresh ticket, so that a grant for an old
// one cannot be mistaken.
func (f *fairLock) acquire(ctx, values context.Context, r *request) (*Lease, error) {
	for seenBusy := false; ; seenBusy = true {
		t, call, err := f.newAttempt(values, r, !r.try)
		if err != nil {
			return nil, err
		}
		t.sent = time.Now()
		reply, err := t.inbox.request(ctx, t, call)
		if err == nil {
			err = f.await(ctx, r, t, reply)
		} else if seenBusy {
			err = interrupted(err, time.Since(t.sent))
		}
		if err == nil && stale(t.sent, t.granted) {
			err = t.confirm(ctx)
		}
		if err == nil {
			var l *Lease
			if l, err = t.begin(values, r, f.config.Lease); err == nil {
				return l, nil
			}
		} else {
			t.withdraw(err)
		}
		switch reason, _ := core.Refused(err); {
		case reason == "gone" || reason == "again" || r.triesAgainAfter(err):
		case reason == "busy":
			return nil, r.busy()
		case reason == "lost": // the hold to re-enter
			return nil, lost(watchdog.ErrGone)
		default:
			return nil, err
		}
	}
}

// newAttempt returns a new ticket, and the call that asks for the lock in its name.
func (f *fairLock) newAttempt(ctx context.Context, r *request, queue bool) (*ticket, *script.Call, error) {
	if r.permits > 1 && f.obj.Kind != keyspace.Semaphore {
		return nil, nil, errPermits
	}
	if r.permits > f.capacity {
		return nil, nil, fmt.Errorf("%d permits can never be had: there are %d", r.permits, f.capacity)
	}
	var outer *hold
	if f.obj.Kind != keyspace.Semaphore {
		var err error
		if outer, err = reentry(ctx, &f.obj, f.config.Reentrant, f.shared); err != nil {
			return nil, nil, err
		}
	}

	t := newTicket(f)
	t.granted, _ = r.term(f.config.Lease)
	weight := r.permits * f.weight
	window := time.Duration(0)
	if t.mayWait = queue && outer == nil; t.mayWait {
		window = f.window()
	}
	args := []any{millisArg(t.granted), t.inbox.terms(weight, f.capacity-weight), millisArg(window), t.idArg[0]}
	if outer != nil {
		args = append(args, outer.proto.(*ticket).id)
	}
	return t, script.Run(script.Step{Op: acquireOp, Keys: t.keys, Args: args}).Undo(t.undo), nil
}

// millisArg returns d as a script's argument. The defaults are constants, which cost no allocation.
func millisArg(d time.Duration) any {
	switch d {
	case defaultLease:
		return int64(defaultLease / time.Millisecond)
	case maxWindow:
		return int64(maxWindow / time.Millisecond)
	}
	return script.Millis(d)
}

// await keeps the ticket's place until it is admitted, starting from Redis's first reply.
func (f *fairLock) await(ctx context.Context, r *request, t *ticket, reply string) error {
	if t.token = max(script.Int(reply), 0); t.token > 0 {
		return nil
	}
	t.waited = true
	var failure error
	window, wakeup := f.window(), t.inbox.joinLine(t)
	err := f.obj.Client.Await(ctx, core.Wait{Signal: wakeup}, func() (bool, time.Duration, error) {
		if t.queued {
			if reply, failure = f.lookAgain(ctx, r, t); failure != nil || t.token > 0 {
				return true, 0, nil
			}
		}
		t.queued = true
		sleep := window/3 - time.Since(t.sent)
		if reply != "" {
			sleep = min(sleep, time.Duration(1-script.Int(reply))*time.Millisecond)
		}
		sleep, left := r.capSleep(sleep)
		if !left {
			failure = errTimedOut
		} else if t.inbox.needsSlot(t) {
			t.inbox.listenInSlot(t, wakeup)
		}
		return !left, sleep, nil
	})
	return cmp.Or(failure, interrupted(err, 0))
}

// lookAgain gives a waiting ticket its token if it has been admitted, and else renews its place.
func (f *fairLock) lookAgain(ctx context.Context, r *request, t *ticket) (reply string, err error) {
	// A place that was handed the lock is a hold as it stands, unless that needs confirming.
	token, window := t.inbox.grant(t), f.window()
	if token > 0 && r.fixed == 0 && !t.replicated() && time.Since(t.sent) < window/2 {
		t.token, t.granted = token, window
		return "", nil
	}
	if _, left := r.capSleep(0); !left && token == 0 {
		return "", errTimedOut
	}
	reply, err = t.renewPlace(ctx, window)
	t.token = max(script.Int(reply), 0)
	return reply, err
}
