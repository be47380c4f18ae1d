package lock_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
)

// handOffsNeedNoRequest fails unless the waiter's client comes to be told of hand-offs. One that has to
// ask makes a request in every round.
func handOffsNeedNoRequest(t *testing.T, holder, waiter lock.Mutex, waitersProxy *redistest.Proxy) {
	t.Helper()
	streak := 0
	until(t, "three hand-offs in a row need no request", func() bool {
		l := must(holder.Lock(t.Context()))
		turn := queue(t, waiter.Lock)
		awaitWaiters(t, holder.Info, 1)
		sent := waitersProxy.Count(redistest.Work)
		wantErr(t, l.Unlock(t.Context()), nil)
		next := turn.result(t)
		if streak++; sent() > 0 {
			streak = 0
		}
		wantErr(t, next.Unlock(t.Context()), nil)
		return streak == 3
	})
}

func asUser(name string) func(*redis.UniversalOptions) {
	return func(o *redis.UniversalOptions) { o.Username, o.Password = name, "secret" }
}

func TestHandOffsAreToldWhereOnlyChannelsInTheLocksSlotWork(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.User("slot", "secret", "~* &*{Orders}* +@all"), redistest.User("any", "secret", "~* &* +@all"))
	holder := lock.NewMutex(newClient(t, redistest.Direct(t, server, asUser("slot"))), orders, lock.Config{})
	// The second can subscribe to its inbox, and has no way to know that the holder cannot publish there.
	for _, user := range []string{"slot", "any"} {
		rdb, proxy := redistest.Connect(t, server, asUser(user))
		handOffsNeedNoRequest(t, holder, lock.NewMutex(newClient(t, rdb), orders, lock.Config{}), proxy)
	}
}

func TestWakeUpsOnACluster(t *testing.T) {
	t.Parallel()
	const key = "rgen:v1:lock:{Orders}"
	cluster := redistest.StartCluster(t, redistest.User("plain", "secret", "~* &* +@all"))
	ctx, rdb := t.Context(), redistest.Direct(t, cluster)
	holder := lock.NewMutex(newClient(t, rdb), orders, lock.Config{})
	own, proxy := redistest.Connect(t, cluster)
	unconfirmed := runtime.WaitReplicas(0, 0) // or each hand-off takes a request, to wait for the replica
	c := newClient(t, own, unconfirmed)
	waiter := lock.NewMutex(c, orders, lock.Config{})
	handOffsNeedNoRequest(t, holder, waiter, proxy)
	if rdb.SPublish(ctx, "probe", "").Err() != nil {
		return // this server has no sharded pub/sub
	}
	listeners := func(key, pattern string) int {
		return len(must(cluster.PrimaryFor(key).Client(t).PubSubShardChannels(ctx, pattern).Result()))
	}
	staysInItsShard := func(t *testing.T) {
		primary := cluster.PrimaryFor(key).Client(t)
		until(t, "hand-offs are not sent to other shards", func() bool {
			must(primary.ConfigResetStat(ctx).Result())
			handOffsNeedNoRequest(t, holder, waiter, proxy)
			return !strings.Contains(must(primary.Info(ctx, "commandstats").Result()), "cmdstat_publish:")
		})
	}
	t.Run("a hand-off stays in its shard", staysInItsShard)
	cluster.MoveSlot(key)
	t.Run("also after its slot has moved", staysInItsShard)

	t.Run("a user without sharded pub/sub is told on the inbox", func(t *testing.T) {
		for _, server := range cluster.Servers() {
			must(server.Client(t).ACLSetUser(ctx, "plain", "-ssubscribe").Result())
		}
		own, proxy := redistest.Connect(t, cluster, asUser("plain"))
		handOffsNeedNoRequest(t, holder, lock.NewMutex(newClient(t, own, unconfirmed), orders, lock.Config{}), proxy)
	})
	t.Run("Redisson's sharded message wakes a waiter", func(t *testing.T) {
		java := javaThread{rdb, "goods", "redisson_lock__channel:{goods}", true}
		want(t, java.tryLock(ctx), true)
		turn := queue(t, lock.NewRedissonMutex(c, orders, "goods", shareable).Lock)
		// Left to itself, the waiter would take 100 seconds to ask this often.
		sent := proxy.Count(redistest.Work)
		until(t, "messages make the waiter ask", func() bool {
			must(rdb.SPublish(ctx, java.channel, "0").Result())
			return sent() > 100
		})
		java.unlock(ctx)
		turn.result(t)
	})
	until(t, "idle channels are given up", func() bool { return listeners(key, "*")+listeners("goods", "*") == 0 })
}

func TestAWaiterKeepsItsPlaceWhileOtherCallsAreStuck(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	own, proxy := redistest.Connect(t, server, func(o *redis.UniversalOptions) { o.ReadTimeout, o.PoolSize = time.Hour, 30 })
	ctx, c := t.Context(), newClient(t, own)
	defer proxy.Cut()
	holder := lock.NewMutex(newClient(t, server.Client(t)), orders, lock.Config{})
	l, waiter := must(holder.Lock(ctx)), queue(t, lock.NewMutex(c, orders, lock.Config{Lease: short}).Lock)
	awaitWaiters(t, holder.Info, 1)

	for range 16 { // more than there are lanes
		defer proxy.StallRequest(redistest.Containing("Stock")).Release()
		begin(func() (int64, error) { return stockOf(c).Add(ctx, 1) })
		time.Sleep(60 * time.Millisecond) // after which the client opens another lane
	}
	renewals := proxy.Count(redistest.Containing("{Orders}"))
	until(t, "the place is renewed", func() bool { return renewals() >= 3 })
	wantErr(t, l.Unlock(ctx), nil)
	waiter.result(t)
}

// blockingOn returns an observer that does not return from one type of event until the test has ended.
func blockingOn(t *testing.T, event runtime.EventType) (_ runtime.Option, blocked <-chan struct{}) {
	entered := make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	return runtime.Observe(runtime.Hooks{Event: func(e runtime.Event) {
		if e.Type == event {
			enter()
			<-t.Context().Done()
		}
	}}), entered
}

func TestASlowObserverOfALossDelaysNobodyElse(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		observer, blocked := blockingOn(t, runtime.Lost)
		own, proxy := redistest.Connect(t, endpoint(rdb))
		ctx, c, other := t.Context(), newClient(t, own, observer), newClient(t, rdb)
		rival, mine := lock.NewMutex(other, orders, lock.Config{}), lock.NewMutex(c, orders, lock.Config{})
		handOffsNeedNoRequest(t, rival, mine, proxy)

		forced := must(lock.NewMutex(c, named(1), lock.Config{}).Lock(ctx))
		must(lock.NewMutex(other, named(1), lock.Config{}).ForceUnlock(ctx))
		await(t, blocked)
		wantLost(t, forced.Context())
		handOffsNeedNoRequest(t, rival, mine, proxy)

		// These are all found out by one batch of renewals, or by one run of the timer.
		var ends []<-chan struct{}
		for i := range 4 {
			m := lock.NewMutex(c, named(10+i), lock.Config{Lease: 2 * short})
			opts := []lock.Option{lock.Fixed(short)}[:i%2]
			ends = append(ends, must(m.Lock(ctx, opts...)).Context().Done())
		}
		must(rdb.FlushAll(ctx).Result())
		for _, end := range ends {
			await(t, end)
		}
	})
}

func TestLockNeverReportsTheLossOfAHoldThatItDidNotHandOut(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c, other := t.Context(), newClient(t, rdb), newClient(t, rdb)
		mine, theirs := mutexes(c, 1, 2), mutexes(other, 1, 2)
		blocker := must(theirs[1].Lock(ctx))
		all := begin(func() (*lock.Multi, error) { return lock.All(ctx, mine...) })
		awaitWaiters(t, theirs[1].Info, 1)
		want(t, must(theirs[0].ForceUnlock(ctx)), true)
		wantErr(t, blocker.Unlock(ctx), nil)
		wantErr(t, c.Atomic(ctx, all.result(t).Guard), nil)

		// An observer that takes longer than the lease does not use it up.
		slow := runtime.Observe(runtime.Hooks{Event: func(e runtime.Event) {
			if e.Type == runtime.Acquired {
				time.Sleep(short + short/10)
			}
		}})
		m := lock.NewMutex(newClient(t, rdb, slow), orders, lock.Config{Lease: short})
		wantErr(t, m.Do(ctx, func(ctx context.Context) error { return ctx.Err() }), nil)
	})
}
