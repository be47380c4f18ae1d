package lock_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
)

func mutexes(c *runtime.Client, ids ...int) (locks []lock.Mutex) {
	for _, id := range ids {
		locks = append(locks, lock.NewMutex(c, named(id), lock.Config{}))
	}
	return locks
}

func TestAllCannotDeadlock(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		rounds := 1000
		if strings.HasSuffix(t.Name(), "embedded") {
			rounds = 30
		}
		var (
			wg     sync.WaitGroup
			inside atomic.Bool
		)
		for _, locks := range [][]lock.Mutex{mutexes(newClient(t, rdb), 1, 2), mutexes(newClient(t, rdb), 2, 1)} {
			wg.Go(func() {
				for range rounds {
					m := must(lock.AllWith(t.Context(), locks, lock.Wait(time.Minute)))
					shared := inside.Swap(true)
					inside.Store(false)
					if err := m.Unlock(t.Context()); err != nil || shared {
						t.Errorf("unlock: %v; two inside: %t", err, shared)
					}
				}
			})
		}
		wg.Wait()
		awaitNoKeys(t, rdb, "*Orders*")
	})
}

func TestAllTakesNoneIfOneIsBusy(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, locks := t.Context(), mutexes(newClient(t, rdb), 1, 2, 3)
		must(locks[1].Lock(ctx))
		for _, wait := range []time.Duration{0, 500 * time.Millisecond} {
			wantErr(t, errOf(lock.AllWith(ctx, locks, lock.Wait(wait))), lock.ErrBusy)
			awaitNoKeys(t, rdb, "*id=[13]*")
			awaitWaiters(t, locks[1].Info, 0)
		}
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		wantErr(t, errOf(lock.All(cancelled, locks[0])), context.Canceled)
		wantNot(t, errOf(lock.All(ctx, locks[0], mutexes(newClient(t, rdb), 3)[0])), lock.ErrBusy)
	})
}

func TestAllEndsWithAnyMember(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c := t.Context(), newClient(t, rdb)
		a, b := mutexes(c, 1)[0], lock.NewRWMutex(c, orders, lock.Config{Lease: short})
		s := lock.NewSemaphore(c, orders, 2, lock.Config{})
		m := must(lock.All[lock.Member](ctx, s, a, b, a))
		leases := m.Leases()
		want(t, leases[0].Token(), must(s.Info(ctx)).Holders[0].Token)
		want(t, leases[1], leases[3])
		wantErr(t, errOf(a.Lock(m.Context())), lock.ErrAlreadyHeld)
		wantErr(t, c.Atomic(ctx, m.Guard), nil)

		must(b.ForceUnlock(ctx))
		wantLost(t, m.Context())
		wantErr(t, c.Atomic(ctx, m.Guard), lock.ErrLost)
		wantErr(t, m.Unlock(ctx), lock.ErrLost)
		awaitNoKeys(t, rdb, "*Orders*")
		wantErr(t, m.Unlock(ctx), lock.ErrNotHeld)
	})
}

func TestAllAndReadersCostTwoRoundTrips(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		ctx, c := t.Context(), newClient(t, own)
		m := lock.NewRWMutex(c, orders, lock.Config{Lease: time.Hour})
		wantErr(t, must(m.RLock(ctx)).Unlock(ctx), nil) // loads the scripts
		must(m.RLock(ctx))
		sent := proxy.Count(redistest.Work)
		wantErr(t, must(m.RLock(ctx)).Unlock(ctx), nil)
		want(t, sent(), 2)
		wantErr(t, must(lock.All(ctx, mutexes(c, 1, 2, 3)...)).Unlock(ctx), nil)
		want(t, sent(), 4)
	})
}
