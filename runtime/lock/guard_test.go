package lock_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/lock"
)

// writes are the two ways to add one to the stock.
var writes = map[string]func(context.Context, *runtime.Client) error{
	"call": func(ctx context.Context, c *runtime.Client) error { return errOf(stockOf(c).Add(ctx, 1)) },
	"commit": func(ctx context.Context, c *runtime.Client) error {
		return c.Atomic(ctx, func(tx *runtime.Tx) { stockOf(c).In(tx).Add(1) })
	},
}

// remove takes a lock out of Redis, and tells nobody.
func remove(t *testing.T, rdb redis.UniversalClient, pattern string) {
	t.Helper()
	wantErr(t, rdb.Del(t.Context(), must(rdb.Keys(t.Context(), pattern).Result())...).Err(), nil)
}

func TestAWriteThatIsDelayedPastItsHoldDoesNothing(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		if w.kind == "quorum" {
			return // no one server knows its holder
		}
		p, rival := w.process(), w.process().orders(0)
		for _, write := range writes {
			h := must(p.orders(time.Hour).lock(t.Context()))
			wantErr(t, write(h.Context(), p.Client), nil)
			trap := p.proxies[0].StallRequest(redistest.Containing("Stock"))
			late := begin(func() (any, error) { return nil, write(h.Context(), p.Client) })
			trap.Wait()
			remove(t, w.servers[0], "*Orders*")
			next := must(rival.lock(t.Context()))
			trap.Release()
			wantErr(t, late.error(t), lock.ErrLost)
			wantLost(t, h.Context())
			wantErr(t, next.Unlock(t.Context()), nil)
		}
		want(t, must(stockOf(p.Client).Get(t.Context())), int64(len(writes)))
	})
}

func TestALostHoldGuardsUntilItsOwnerUnlocks(t *testing.T) {
	eachKind(t, func(t *testing.T, w world) {
		ctx, p := t.Context(), w.process()
		h := must(p.orders(0).lock(ctx, lock.Fixed(short)))
		wantLost(t, h.Context())
		detached := context.WithoutCancel(h.Context())
		for _, write := range writes {
			wantErr(t, write(detached, p.Client), lock.ErrLost)
		}
		want(t, must(stockOf(p.Client).Get(detached)), 0)

		wantErr(t, h.Unlock(detached), lock.ErrLost)
		for _, write := range writes {
			wantErr(t, write(detached, p.Client), nil)
		}
	})
}

func TestEveryLockInTheContextGuardsButStopsNoUnlock(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c, otherStore := t.Context(), newClient(t, rdb), newClient(t, rdb, runtime.Prefix("other"))
		mutex := func(id int) lock.Mutex { return lock.NewMutex(c, named(id), lock.Config{Lease: time.Hour}) }
		for _, gone := range []string{"*id=1*", "*id=2*", "*id=3*"} {
			outer := must(lock.All(ctx, mutex(1), mutex(2)))
			inner, plain := must(mutex(3).Lock(outer.Context())), must(mutex(4).Lock(ctx))
			detached := context.WithoutCancel(inner.Context())
			remove(t, rdb, gone)
			wantErr(t, writes["call"](detached, otherStore), lock.ErrLost)
			wantErr(t, addAndUnlock(detached, c, plain, 1), lock.ErrLost)

			wantErr(t, c.Atomic(detached, func(tx *runtime.Tx) { plain.In(tx).Unlock() }), nil)
			wantErr(t, errors.Join(inner.Unlock(detached), outer.Unlock(detached)), lock.ErrLost)
			awaitNoKeys(t, rdb, "*Orders*")
		}
		awaitNoKeys(t, rdb, "*Stock*")
	})
}

func TestAGuardedWriteKeepsItsResultAndItsOneRoundTrip(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		c := newClient(t, own)
		ctx, stock := must(lock.NewMutex(c, orders, lock.Config{Lease: time.Hour}).Lock(t.Context())).Context(), stockOf(c)
		want(t, must(stock.Add(ctx, 5)), 5)
		sent := proxy.Count(redistest.Scripts)
		wantErr(t, errOf(stock.Add(ctx, -6, collection.Min(0))), collection.ErrBelowMin)
		want(t, sent(), 1)

		proxy.DropReply(redistest.Containing("Stock"))
		want(t, must(stock.Add(ctx, 1)), 6)
		step, _ := errors.AsType[*runtime.StepError](c.Atomic(ctx, func(tx *runtime.Tx) {
			stock.In(tx).Add(-6, collection.Min(0))
			stock.In(tx).Add(-1, collection.Min(0))
		}))
		want(t, step.Index, 1)
		wantErr(t, ctx.Err(), nil)
	})
}

func TestGuardedWritesThatTravelTogetherKeepTheirOwnGuards(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		c := newClient(t, rdb)
		sold := collection.NewMap[int, int](c, runtime.Name{Object: "Sold"}, collection.Config[int]{})
		kept := must(lock.NewMutex(c, named(1), lock.Config{Lease: time.Hour}).Lock(t.Context()))
		gone := must(lock.NewMutex(c, named(2), lock.Config{Lease: time.Hour}).Lock(t.Context()))
		remove(t, rdb, "*id=2*")
		var puts []*call[any]
		for i := range 200 {
			l := []*lock.Lease{kept, gone}[i/10%2]
			puts = append(puts, begin(func() (any, error) { return nil, sold.Put(context.WithoutCancel(l.Context()), i, i) }))
		}
		for i, put := range puts {
			wantErr(t, put.error(t), []error{nil, lock.ErrLost}[i/10%2])
		}
		want(t, must(sold.Len(t.Context())), 100)
	})
}

func TestAGuardedGrantIsRefusedOnAServerThatEvicts(t *testing.T) {
	t.Parallel()
	rdb := redistest.Start(t, redistest.Config("maxmemory 64mb", "maxmemory-policy allkeys-lru")).Client(t)
	l := must(lock.NewMutex(newClient(t, rdb, runtime.AllowEviction()), orders, lock.Config{}).Lock(t.Context()))
	wantErr(t, errOf(lock.NewLatch(newClient(t, rdb), orders, lock.LatchConfig{}).TrySet(l.Context(), 1)), runtime.ErrEviction)
}

func TestADetachedWriteThatAnUnlockOvertakesStillApplies(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		c := newClient(t, own)
		l := must(lock.NewMutex(c, orders, lock.Config{}).Lock(t.Context()))
		trap := proxy.StallRequest(redistest.Containing("Stock"))
		write := begin(func() (int64, error) { return stockOf(c).Add(context.WithoutCancel(l.Context()), 1) })
		trap.Wait()
		wantErr(t, l.Unlock(t.Context()), nil)
		trap.Release()
		want(t, write.result(t), 1)
	})
}

func TestALockThatTheScriptCannotReachStopsNoWrite(t *testing.T) {
	t.Parallel()
	ctx, rdb := t.Context(), redistest.Start(t).Client(t)
	sharded := newClient(t, rdb, runtime.OneSlotPerScript())
	inSlot := collection.NewCounter(sharded, runtime.Name{Object: "Sold", Slot: "sale"}, collection.CounterConfig{})
	l := must(lock.NewMutex(sharded, runtime.Name{Object: "Orders", Slot: "sale"}, lock.Config{Lease: time.Hour}).Lock(ctx))
	for _, write := range writes {
		wantErr(t, write(l.Context(), sharded), nil)
		wantErr(t, write(l.Context(), newClient(t, embedded.ForTest(t).Client())), nil)
	}
	remove(t, rdb, "*Orders*")
	wantErr(t, errOf(inSlot.Add(l.Context(), 1)), lock.ErrLost)
}
