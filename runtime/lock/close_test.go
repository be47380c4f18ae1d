package lock_test

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
)

func TestCloseLeavesALockWhoseFunctionDoesNotReturnToItsLease(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		p := w.process()
		wantErr(t, p.orders(time.Hour).Do(t.Context(), func(ctx context.Context) error {
			wantErr(t, p.Close(), nil)
			wantErr(t, context.Cause(ctx), runtime.ErrClosed)
			wantErr(t, errOf(w.process().orders(0).try(t.Context())), lock.ErrBusy)
			return nil
		}), lock.ErrLost)
	})
}

func TestCloseKeepsReadAndNestedHoldsUntilEachIsLetGo(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c, rival := t.Context(), newClient(t, rdb), newClient(t, rdb)
		config := lock.Config{Lease: time.Hour}
		catalog, first := lock.NewRWMutex(rival, orders, config), lock.NewMutex(rival, named(1), config)
		wantErr(t, must(first.Lock(ctx)).Unlock(ctx), nil)
		var closing *call[any]
		wantErr(t, lock.NewRWMutex(c, orders, config).RDo(ctx, func(inner context.Context) error {
			both := must(lock.All(inner, lock.NewMutex(c, named(1), config), lock.NewMutex(c, named(2), config)))
			closing = begin(func() (any, error) { return nil, c.Close() })
			await(t, both.Context().Done())
			wantErr(t, errOf(first.TryLock(ctx)), lock.ErrBusy)
			wantErr(t, both.Unlock(ctx), runtime.ErrClosed)
			awaitNoKeys(t, rdb, "*Orders*id=*")
			wantErr(t, errOf(catalog.TryLock(ctx)), lock.ErrBusy)
			return nil
		}), runtime.ErrClosed)
		closing.result(t)
		awaitNoKeys(t, rdb, "*Orders*")
	})
}
