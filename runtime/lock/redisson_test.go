package lock_test

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
)

// javaThread stands in for a thread that uses Redisson's RLock. It follows the description of that
// protocol with plain commands, and shares no code with the lock under test.
type javaThread struct {
	rdb          redis.UniversalClient
	key, channel string
	sharded      bool
}

const javaOwner = "5df8512c-e096-4359-bc82-07efb0bc9d8e:1"

func (j javaThread) tryLock(ctx context.Context) (won bool) {
	err := j.rdb.Watch(ctx, func(tx *redis.Tx) error {
		if won = tx.Exists(ctx, j.key).Val() == 0 || tx.HExists(ctx, j.key, javaOwner).Val(); !won {
			return nil
		}
		return errOf(tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			pipe.HIncrBy(ctx, j.key, javaOwner, 1)
			pipe.PExpire(ctx, j.key, time.Hour)
			return nil
		}))
	}, j.key)
	return won && err == nil
}

func (j javaThread) unlock(ctx context.Context) {
	if must(j.rdb.HIncrBy(ctx, j.key, javaOwner, -1).Result()) > 0 {
		return
	}
	must(j.rdb.Del(ctx, j.key).Result())
	if j.sharded {
		must(j.rdb.SPublish(ctx, j.channel, "0").Result())
	} else {
		must(j.rdb.Publish(ctx, j.channel, "0").Result())
	}
}

func (j javaThread) listen(t *testing.T) <-chan *redis.Message {
	subscribe := j.rdb.Subscribe
	if j.sharded {
		subscribe = j.rdb.SSubscribe
	}
	pubsub := subscribe(t.Context(), j.channel)
	t.Cleanup(func() { _ = pubsub.Close() })
	must(pubsub.Receive(t.Context()))
	return pubsub.Channel()
}

// takeTurns passes a lock from Go to Java and back.
func takeTurns(t *testing.T, m lock.RedissonMutex, java javaThread) {
	t.Helper()
	ctx := t.Context()
	outer := must(m.Lock(ctx))
	inner := must(m.Lock(outer.Context(), lock.Fixed(time.Minute)))
	if info := must(m.Info(ctx)); info.Holds != 2 || info.Holders[0].LeaseLeft < 50*time.Minute {
		t.Fatalf("info is %+v", info)
	}
	news := java.listen(t)
	wantErr(t, outer.Unlock(ctx), nil)
	want(t, java.tryLock(ctx), false)
	wantErr(t, inner.Unlock(ctx), nil)
	want(t, await(t, news).Payload, "0")

	for range 2 {
		want(t, java.tryLock(ctx), true)
	}
	info := must(m.Info(ctx))
	want(t, info.Holds, 2)
	want(t, info.Holders[0].Owner, javaOwner)
	waiter := queue(t, m.Lock)
	java.unlock(ctx)
	wantErr(t, errOf(m.TryLock(ctx)), lock.ErrBusy)
	java.unlock(ctx)
	wantErr(t, waiter.result(t).Unlock(ctx), nil)
}

var shareable = lock.Config{Lease: time.Hour, Reentrant: true}

func TestGoAndJavaExcludeAndWakeEachOther(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		c := newClient(t, rdb)
		name := runtime.Name{Object: "Goods", Params: []runtime.Param{runtime.ParamOf("id", 7), runtime.ParamOf("shop", "a b:é")}}
		takeTurns(t, lock.NewRedissonMutex(c, name, "lock:{shop}:{id}", shareable),
			javaThread{rdb: rdb, key: "lock:a b:é:7", channel: "redisson_lock__channel:{lock:a b:é:7}"})

		name.Params[1] = runtime.ParamOf("shop", "{id}") // stays text
		takeTurns(t, lock.NewRedissonMutex(c, name, "{{id}}:{tag}:{shop}", shareable),
			javaThread{rdb: rdb, key: "{7}:{tag}:{id}", channel: "redisson_lock__channel:{7}:{tag}:{id}"})
	})
}

func TestJavasMessageWakesAWaiter(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		ctx, java := t.Context(), javaThread{rdb: rdb, key: "goods", channel: "redisson_lock__channel:{goods}"}
		want(t, java.tryLock(ctx), true)
		waiter := queue(t, lock.NewRedissonMutex(newClient(t, own), orders, "goods", shareable).Lock)
		awaitSubscriber(t, rdb, java.channel)
		// Left to itself, the waiter would take 100 seconds to ask this often.
		sent := proxy.Count(redistest.Work)
		until(t, "messages make the waiter ask", func() bool {
			must(rdb.Publish(ctx, java.channel, "0").Result())
			return sent() > 100
		})
		java.unlock(ctx)
		waiter.result(t)
	})
}

func TestGoAndJavaTakeTurnsOnAClusterWithShardedPubSub(t *testing.T) {
	t.Parallel()
	rdb := redistest.Direct(t, redistest.StartCluster(t))
	if rdb.SPublish(t.Context(), "probe", "").Err() != nil {
		t.Skip("this server has no sharded pub/sub")
	}
	takeTurns(t, lock.NewRedissonMutex(newClient(t, rdb), named(7), "lock:good:{id}", shareable),
		javaThread{rdb, "lock:good:7", "redisson_lock__channel:{lock:good:7}", true})
}

func TestAnAbandonedReentryCannotReleaseTheOuterHold(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		ctx, m := t.Context(), lock.NewRedissonMutex(newClient(t, own), orders, "goods", shareable)
		wantErr(t, must(m.Lock(ctx)).Unlock(ctx), nil) // loads the scripts
		outer := must(m.Lock(ctx))
		// An unknown error may hide a write, so the client gives back a hold that it never had.
		proxy.Fail(redistest.Scripts, "ERR a proxy lost its server")
		wantErr(t, errOf(m.Lock(outer.Context())), runtime.ErrOutcomeUnknown)
		wantErr(t, errOf(m.TryLock(ctx)), lock.ErrBusy)
		wantErr(t, outer.Unlock(ctx), nil)
		awaitNoKeys(t, rdb, "goods")
	})
}
