package lock_test

import (
	"context"
	"errors"
	"math"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/lock"
)

func TestOneHolderAtATime(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		a, b := w.process().orders(0), w.process().orders(0)
		compete(t, 1, 3, a, a, b, b)
		w.awaitIdle()
	})
}

func TestTheHoldIsTheOwnerNotTheGoroutine(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		ctx, m := t.Context(), w.process().orders(0)
		h := queue(t, m.lock).result(t)
		wantErr(t, errOf(m.try(ctx)), lock.ErrBusy)
		if w.kind != "semaphore" {
			wantErr(t, errOf(m.lock(h.Context())), lock.ErrAlreadyHeld)
		}
		wantErr(t, h.Unlock(ctx), nil)
		want(t, context.Cause(h.Context()), context.Canceled)

		next := must(m.lock(context.WithoutCancel(h.Context())))
		wantErr(t, h.Unlock(ctx), lock.ErrNotHeld)
		wantErr(t, next.Context().Err(), nil)
		want(t, must(m.info(ctx)).Holds, 1)
	})
}

func TestTheContextBoundsTheWaitNotTheHold(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		type key struct{}
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "kept"))
		h := must(w.process().orders(0).lock(ctx))
		cancel()
		wantErr(t, h.Context().Err(), nil)
		want[any](t, h.Context().Value(key{}), "kept")
		if err := h.Unlock(ctx); !errors.Is(err, runtime.ErrOutcomeUnknown) { // it waits only a moment
			wantErr(t, err, nil)
		}
		w.awaitIdle()
	})
}

func TestRenewalOutlastsACutAndAWaiterOutlastsTheLease(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		const lease = 3 * time.Second
		ctx, holder := t.Context(), w.process()
		h := must(holder.orders(lease).lock(ctx))
		rival := queue(t, w.process().orders(short).lock)
		time.Sleep(lease / 4)
		holder.links((*redistest.Proxy).Refuse)
		time.Sleep(lease / 6)
		holder.links((*redistest.Proxy).Heal)
		time.Sleep(lease)
		rival.wantPending(t)
		wantErr(t, h.Unlock(ctx), nil)

		next := rival.result(t)
		time.Sleep(short)
		wantErr(t, next.Unlock(ctx), nil)
	})
}

func TestALossIsNoticedAndTheNextHoldIsRenewed(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		ctx, m := t.Context(), w.process().orders(short)
		old := must(m.lock(ctx))
		until(t, "the loss is noticed", func() bool {
			w.wipe() // more than once, since a quorum's servers are not wiped at one moment
			return old.Context().Err() != nil
		})
		wantLost(t, old.Context())
		next := must(m.lock(ctx))
		wantErr(t, old.Unlock(ctx), lock.ErrLost)
		time.Sleep(short)
		wantErr(t, next.Unlock(ctx), nil)
	})
}

func TestAWaiterTakesOverFromADeadHolder(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		holder := w.process()
		old := must(holder.orders(short).lock(t.Context()))
		holder.die()
		queue(t, w.process().orders(0).lock).result(t)
		wantErr(t, context.Cause(old.Context()), lock.ErrLost)
	})
}

func TestAFixedHoldIsNotRenewed(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		ctx, m := t.Context(), w.process().orders(time.Hour)
		first := must(m.lock(ctx, lock.Fixed(short)))
		second := queue(t, m.lock, lock.Fixed(short)).result(t)
		wantErr(t, context.Cause(first.Context()), lock.ErrLost)
		wantErr(t, first.Unlock(ctx), lock.ErrLost)
		if info := must(m.info(ctx)); info.Holds > 0 && info.Holders[0].LeaseLeft > 2*short {
			t.Fatalf("info is %+v", info)
		}
		wantLost(t, second.Context())
	})
}

func TestErrorsTellTheirCausesApart(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		ctx, p := t.Context(), w.process(runtime.RetryFor(50*time.Millisecond))
		m := p.orders(0)
		must(w.process().orders(0).lock(ctx))
		wantErr(t, errOf(m.try(ctx)), lock.ErrBusy)
		wantNot(t, errOf(m.try(ctx)), context.DeadlineExceeded, runtime.ErrUnavailable, lock.ErrLost)

		limited, cancel := context.WithTimeout(ctx, 900*time.Millisecond)
		defer cancel()
		for _, err := range []error{
			errOf(m.lock(limited)),
			errOf(m.lock(ctx, lock.Wait(0))),
			errOf(m.try(ctx, lock.Wait(500*time.Millisecond))),
		} {
			wantErr(t, err, lock.ErrBusy)
			wantErr(t, err, context.DeadlineExceeded)
			wantNot(t, err, runtime.ErrUnavailable)
		}

		cancelled, cancel := context.WithCancel(ctx)
		time.AfterFunc(50*time.Millisecond, cancel)
		err := errOf(m.lock(cancelled))
		wantErr(t, err, context.Canceled)
		wantNot(t, err, lock.ErrBusy, context.DeadlineExceeded)
		awaitWaiters(t, m.info, 0)

		waiter := queue(t, m.lock)
		time.Sleep(100 * time.Millisecond)
		p.links((*redistest.Proxy).Refuse)
		for _, err := range []error{waiter.error(t), errOf(m.try(ctx))} {
			wantErr(t, err, runtime.ErrUnavailable)
			wantNot(t, err, lock.ErrBusy, lock.ErrLost)
		}
	})
}

func TestBadOptionsAreRefused(t *testing.T) {
	t.Parallel()
	rdbs := []redis.UniversalClient{embedded.ForTest(t).Client(), embedded.ForTest(t).Client(), embedded.ForTest(t).Client()}
	ctx, c := t.Context(), newClient(t, rdbs[0], runtime.Quorum(rdbs...))
	for _, kind := range kinds {
		for _, opt := range []lock.Option{lock.Fixed(0), lock.Fixed(math.MaxInt64), lock.Permits(0), lock.Permits(2)} {
			wantNot(t, errOf(kind(c, orders, lock.Config{}).lock(ctx, opt)), lock.ErrBusy, lock.ErrLost)
		}
		for _, lease := range []time.Duration{-1, time.Millisecond, math.MaxInt64} {
			wantNot(t, errOf(kind(c, orders, lock.Config{Lease: lease}).lock(ctx)), lock.ErrLost)
		}
		wantNot(t, errOf(kind(nil, orders, lock.Config{}).lock(ctx)))
	}
	wantNot(t, errOf(lock.NewSemaphore(c, orders, 0, lock.Config{}).Acquire(ctx)))
	wantNot(t, errOf(lock.NewQuorumMutex(c, orders, lock.Config{Reentrant: true}).Lock(ctx)))
	wantNot(t, errOf(lock.NewQuorumMutex(newClient(t, rdbs[0]), orders, lock.Config{}).Lock(ctx)))
	wantNot(t, errOf(lock.NewRedissonMutex(c, named(1), "lock:{ID}", lock.Config{}).Lock(ctx)))
	wantNot(t, errOf(lock.NewRedissonMutex(c, orders, "", lock.Config{}).Lock(ctx)))
	wantNot(t, errOf(lock.NewLatch(c, orders, lock.LatchConfig{}).TrySet(ctx, 0)))
	wantNot(t, errOf(lock.NewLatch(c, orders, lock.LatchConfig{TTL: -1}).TrySet(ctx, 1)))
	wantNot(t, errOf(lock.All[lock.Mutex](ctx)))
	want(t, must(rdbs[0].DBSize(ctx).Result()), 0)
}

func TestDoUnlocksAndReports(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		ctx, m := t.Context(), w.process().orders(0)
		failure := errors.New("failure")
		want(t, m.Do(ctx, func(context.Context) error { return failure }), failure)
		w.awaitIdle()

		func() {
			defer func() { want[any](t, recover(), failure) }()
			_ = m.Do(ctx, func(context.Context) error { panic(failure) })
		}()
		w.awaitIdle()

		caller, cancel := context.WithCancel(ctx)
		wantErr(t, m.Do(caller, func(inner context.Context) error {
			cancel()
			wantErr(t, errOf(m.try(ctx)), lock.ErrBusy)
			return inner.Err()
		}), context.Canceled)
		w.awaitIdle()

		wantErr(t, m.Do(ctx, func(context.Context) error { return errOf(m.force(ctx)) }), lock.ErrLost)
	})
}

func TestAHoldEndsWithTheOneAroundIt(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		ctx, p := t.Context(), w.process()
		m, other := p.orders(short), kinds[w.kind](p.Client, runtime.Name{Object: "Other"}, lock.Config{})
		outer := must(m.lock(ctx))
		inner := must(other.lock(outer.Context()))
		want(t, must(m.force(ctx)), true)
		wantLost(t, inner.Context())
		wantErr(t, errOf(other.try(ctx)), lock.ErrBusy)
		wantErr(t, inner.Unlock(ctx), nil)

		err := errOf(other.lock(outer.Context()))
		wantErr(t, err, context.Canceled)
		wantErr(t, err, lock.ErrLost)
	})
}

func TestCloseEndsWaitsAndLeavesAHoldThatIsNotUnlockedToItsLease(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		ctx, p := t.Context(), w.process()
		m := p.orders(time.Hour)
		h := must(m.lock(ctx))
		waiter := queue(t, m.lock)
		wantErr(t, p.Close(), nil)
		wantErr(t, waiter.error(t), runtime.ErrClosed)
		wantErr(t, context.Cause(h.Context()), runtime.ErrClosed)
		wantErr(t, errOf(w.process().orders(0).try(ctx)), lock.ErrBusy)
		wantErr(t, h.Unlock(ctx), lock.ErrLost)
		wantErr(t, errOf(m.lock(ctx)), runtime.ErrClosed)
	})
}

func TestCloseGivesBackALockOnceItsFunctionHasReturned(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		p, rival := w.process(), w.process().orders(0)
		wantErr(t, must(rival.lock(t.Context())).Unlock(t.Context()), nil)
		var closing *call[any]
		err := p.orders(time.Hour).Do(t.Context(), func(ctx context.Context) error {
			closing = begin(func() (any, error) { return nil, p.Close() })
			await(t, ctx.Done())
			wantErr(t, errOf(rival.lock(t.Context(), lock.Wait(300*time.Millisecond))), lock.ErrBusy)
			return nil
		})
		wantErr(t, err, runtime.ErrClosed)
		closing.result(t)
		queue(t, rival.lock).result(t)
	})
}

func TestCancelledCallsOrphanNothing(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		m := w.process().orders(time.Hour)
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				for i := range 8 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i*i*i)*50*time.Microsecond)
					if h, err := m.lock(ctx); err == nil {
						_ = h.Unlock(ctx)
					}
					cancel()
				}
			})
		}
		wg.Wait()
		w.awaitIdle()
	})
}

func TestAGrantThatComesLateIsNotHandedOutDead(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		p := w.process()
		p.links((*redistest.Proxy).Stall)
		late := queue(t, p.orders(short).lock)
		time.Sleep(short)
		p.links((*redistest.Proxy).Heal)
		wantErr(t, late.result(t).Unlock(t.Context()), nil)

		p.links(func(proxy *redistest.Proxy) { proxy.Delay(30 * time.Millisecond) })
		wantErr(t, errOf(p.orders(0).lock(t.Context(), lock.Fixed(time.Millisecond))), runtime.ErrUnavailable)
	})
}

func TestInfoAndForceUnlock(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		ctx, m := t.Context(), w.process().orders(time.Hour)
		want(t, must(m.force(ctx)), false)
		want(t, must(m.info(ctx)).Holds, 0)
		old := must(m.lock(ctx))
		info := must(m.info(ctx))
		h := info.Holders[0]
		known := h.PID == os.Getpid() && h.Host == must(os.Hostname()) && time.Since(h.Since).Abs() < time.Minute
		if info.Holds != 1 || (time.Hour-h.LeaseLeft).Abs() > time.Minute || known == (w.kind == "redisson") {
			t.Fatalf("info is %+v", info)
		}
		waiter := queue(t, m.lock)
		want(t, must(m.force(ctx)), true)
		next := waiter.result(t)
		wantErr(t, old.Unlock(ctx), lock.ErrLost)
		wantErr(t, next.Unlock(ctx), nil)
	})
}

func TestUncontendedCostIsTwoRoundTrips(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		p := w.process()
		cycle := func() {
			h := must(p.orders(time.Hour).lock(t.Context()))
			for _, server := range w.servers { // a quorum lock does not wait for the slowest
				until(t, "the server has the lock", func() bool { return len(must(server.Keys(t.Context(), "*Orders*").Result())) > 0 })
			}
			wantErr(t, h.Unlock(t.Context()), nil)
			w.awaitIdle()
		}
		cycle() // loads the scripts
		var counts []func() int
		p.links(func(proxy *redistest.Proxy) { counts = append(counts, proxy.Count(redistest.Work)) })
		cycle()
		wantErr(t, p.Close(), nil)
		for _, count := range counts {
			want(t, count(), 2)
		}
	})
}
