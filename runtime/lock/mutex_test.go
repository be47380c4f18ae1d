package lock_test

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/lock"
)

func TestMutexExcludesAndNamesItsHolder(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, m := t.Context(), lock.NewMutex(newClient(t, rdb), orders, lock.Config{})
		l := must(m.Lock(ctx))
		for range 2 { // the second time, the lock has had a rival and is indexed
			info := must(m.Info(ctx))
			if info.Holds != 1 || info.Holders[0].PID != os.Getpid() || info.Holders[0].Token != l.Token() {
				t.Fatalf("info is %+v", info)
			}
			_, err := m.TryLock(ctx)
			wantErr(t, err, lock.ErrBusy)
		}
		_, err := m.Lock(ctx, lock.Wait(20*time.Millisecond))
		wantErr(t, err, lock.ErrBusy)
		wantErr(t, err, context.DeadlineExceeded)

		wantErr(t, l.Unlock(ctx), nil)
		wantErr(t, l.Context().Err(), context.Canceled)
		wantErr(t, l.Unlock(ctx), lock.ErrNotHeld)
		next := must(m.Lock(ctx))
		if next.Token() <= l.Token() {
			t.Fatalf("token %d follows %d", next.Token(), l.Token())
		}
		wantErr(t, next.Unlock(ctx), nil)
		if keys := must(rdb.Keys(ctx, "*:lock:*").Result()); len(keys) > 0 {
			t.Fatalf("an idle lock keeps %q", keys)
		}
	})
}

func TestMutexServesWaitersInOrder(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, m := t.Context(), lock.NewMutex(newClient(t, rdb), orders, lock.Config{})
		first := must(m.Lock(ctx))
		var wg sync.WaitGroup
		served := make(chan int, 5)
		for i := range cap(served) {
			other := lock.NewMutex(newClient(t, rdb), orders, lock.Config{})
			wg.Go(func() {
				if err := other.Do(ctx, func(context.Context) error { served <- i; return nil }); err != nil {
					t.Error(err)
				}
			})
			awaitWaiters(t, m.Info, i+1)
		}
		wantErr(t, first.Unlock(ctx), nil)
		wg.Wait()
		for want := range cap(served) {
			if got := <-served; got != want {
				t.Fatalf("waiter %d was served in place %d", got, want)
			}
		}
	})
}

func TestMutexReentersOnlyWhereAllowed(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c := t.Context(), newClient(t, rdb)
		m := lock.NewMutex(c, orders, lock.Config{Reentrant: true})
		outer := must(m.Lock(ctx))
		_, err := lock.NewMutex(c, orders, lock.Config{}).Lock(outer.Context())
		wantErr(t, err, lock.ErrAlreadyHeld)

		inner := must(m.Lock(outer.Context()))
		if info := must(m.Info(ctx)); info.Holds != 2 || inner.Token() != outer.Token() {
			t.Fatalf("info is %+v", info)
		}
		wantErr(t, outer.Unlock(ctx), nil)
		wantErr(t, inner.Context().Err(), context.Canceled)
		_, err = m.TryLock(context.WithoutCancel(outer.Context()))
		wantErr(t, err, lock.ErrBusy)
		wantErr(t, inner.Unlock(ctx), nil)
		must(m.TryLock(ctx))
	})
}

func TestForceUnlockHandsOverAndTellsTheHolder(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, m := t.Context(), lock.NewMutex(newClient(t, rdb), orders, lock.Config{Lease: time.Hour})
		old := must(m.Lock(ctx))
		next := make(chan *lock.Lease)
		go func() { next <- must(m.Lock(ctx)) }()
		awaitWaiters(t, m.Info, 1)
		redistest.Eventually(t, func(ctx context.Context) error {
			if len(rdb.PubSubChannels(ctx, "*").Val()) == 0 {
				return errors.New("not subscribed")
			}
			return nil
		})
		if !must(m.ForceUnlock(ctx)) {
			t.Fatal("found no holder")
		}
		<-old.Context().Done()
		wantErr(t, context.Cause(old.Context()), lock.ErrLost)
		wantErr(t, old.Unlock(ctx), lock.ErrLost)
		wantErr(t, (<-next).Unlock(ctx), nil)
	})
}
