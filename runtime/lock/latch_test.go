package lock_test

import (
	"context"
	"math"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/lock"
)

const latchKey = "rgen:v1:latch:{Orders}"

// waitOn starts a Wait, and returns once that has seen the countdown.
func waitOn(t *testing.T, rdb redis.UniversalClient) (*call[struct{}], *redistest.Proxy) {
	own, proxy := redistest.Connect(t, endpoint(rdb))
	l := lock.NewLatch(newClient(t, own), orders, lock.LatchConfig{})
	waiter := begin(func() (struct{}, error) { return struct{}{}, l.Wait(t.Context()) })
	until(t, "the waiter listens", func() bool { return proxy.Connections().PubSub > 0 })
	return waiter, proxy
}

func TestLatchOpensAtZero(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, l := t.Context(), lock.NewLatch(newClient(t, rdb), orders, lock.LatchConfig{})
		wantErr(t, l.Wait(ctx), nil)
		want(t, must(l.CountDown(ctx)), 0)
		want(t, must(l.TrySet(ctx, 2)), true)
		want(t, must(l.TrySet(ctx, 5)), false)
		want(t, must(l.Count(ctx)), 2)

		waiter, _ := waitOn(t, rdb)
		want(t, must(l.CountDown(ctx)), 1)
		limited, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		wantErr(t, l.Wait(limited), context.DeadlineExceeded)
		waiter.wantPending(t)

		news := rdb.Subscribe(ctx, latchKey)
		defer func() { _ = news.Close() }()
		must(news.Receive(ctx))
		want(t, must(l.CountDown(ctx)), 0)
		await(t, news.Channel())
		waiter.result(t)
		want(t, must(l.CountDown(ctx)), 0)
		want(t, must(l.Count(ctx)), 0)

		must(l.TrySet(ctx, math.MaxInt))
		want(t, must(l.CountDown(ctx)), math.MaxInt-1)
	})
}

func TestLatchReuseStrandsNoWaiter(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, l := t.Context(), lock.NewLatch(newClient(t, rdb), orders, lock.LatchConfig{})
		must(l.TrySet(ctx, 1))
		waiter, proxy := waitOn(t, rdb)
		proxy.Stall()
		for range 3 {
			must(l.CountDown(ctx))
			want(t, must(l.TrySet(ctx, 1)), true)
		}
		proxy.Heal()
		waiter.result(t)
		want(t, must(l.Count(ctx)), 1)
	})
}

func TestLatchExpiryIsNotAnOpening(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c := t.Context(), newClient(t, rdb)
		l := lock.NewLatch(c, orders, lock.LatchConfig{TTL: 200 * time.Millisecond})
		must(l.TrySet(ctx, 2))
		wantErr(t, l.Wait(ctx), lock.ErrExpired)
		wantErr(t, l.Wait(ctx), lock.ErrExpired)
		wantErr(t, errOf(l.CountDown(ctx)), lock.ErrExpired)
		wantErr(t, errOf(l.Count(ctx)), lock.ErrExpired)

		// Nor is a deletion, even if a later countdown opens.
		l = lock.NewLatch(c, orders, lock.LatchConfig{})
		want(t, must(l.TrySet(ctx, 1)), true)
		want(t, must(rdb.TTL(ctx, latchKey).Result()), -1)
		waiter, proxy := waitOn(t, rdb)
		proxy.Stall()
		wantErr(t, rdb.Del(ctx, latchKey).Err(), nil)
		must(l.TrySet(ctx, 1))
		must(l.CountDown(ctx))
		proxy.Heal()
		wantErr(t, waiter.error(t), lock.ErrExpired)
	})
}

func TestALatchWithATTLIsOpenOnlyIfItReachedZero(t *testing.T) {
	t.Parallel()
	server := embedded.ForTest(t)
	ctx, c := t.Context(), newClient(t, server.Client())
	withTTL := func(ttl time.Duration) lock.Latch { return lock.NewLatch(c, orders, lock.LatchConfig{TTL: ttl}) }
	l := withTTL(time.Hour)
	wantAll := func(err error) {
		t.Helper()
		wantErr(t, l.Wait(ctx), err)
		wantErr(t, errOf(l.Count(ctx)), err)
		wantErr(t, errOf(l.CountDown(ctx)), err)
		wantErr(t, c.Atomic(ctx, func(tx *runtime.Tx) { l.In(tx).CountDown() }), err)
	}
	wantAll(lock.ErrExpired)
	must(l.TrySet(ctx, 3))
	server.Advance(2 * time.Hour)
	wantAll(lock.ErrExpired)

	must(l.TrySet(ctx, 1))
	must(l.CountDown(ctx))
	server.Advance(time.Hour - time.Minute/2)
	wantAll(nil)
	server.Advance(time.Hour)
	wantAll(lock.ErrExpired)

	// An opening does not stand in for a later countdown, not even a shorter one.
	must(l.TrySet(ctx, 1))
	must(l.CountDown(ctx))
	must(withTTL(time.Minute).TrySet(ctx, 1))
	server.Advance(3 * time.Minute)
	wantAll(lock.ErrExpired)
	awaitNoKeys(t, server.Client(), "*Orders*")
}

func TestLatchCallsCostOneRoundTrip(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		ctx, l := t.Context(), lock.NewLatch(newClient(t, own), orders, lock.LatchConfig{})
		var sent func() int
		for range 2 { // the first time loads the scripts
			sent = proxy.Count(redistest.Work)
			must(l.TrySet(ctx, 1))
			must(l.CountDown(ctx))
			wantErr(t, l.Wait(ctx), nil)
		}
		want(t, sent(), 3)
	})
}
