package queue_test

import (
	"context"
	"errors"
	"iter"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

const newsChannel = "rgen:v1:broadcast:{News}"

func news(c *runtime.Client) queue.Broadcast[int] {
	return queue.NewBroadcast(c, runtime.Name{Object: "News"}, queue.BroadcastConfig[int]{})
}

// subscribe returns a function that waits for the next item. At the end it gives errBoom.
func subscribe(ctx context.Context, t *rig, b queue.Broadcast[int]) func() (int, error) {
	next, stop := iter.Pull2(b.Subscribe(ctx))
	t.Cleanup(stop)
	return func() (int, error) {
		if value, err, ok := next(); ok {
			return value, err
		}
		return 0, errBoom
	}
}

func TestBroadcastReachesThePresentSubscribers(t *testing.T) {
	each(t, func(t *rig) {
		b, other := news(t.client), t.newClient(t.rdb)
		t.ok(b.Publish(t.ctx, 0))
		ctx, cancel := context.WithCancel(t.ctx)
		defer cancel()
		subscribers := []func() (int, error){subscribe(ctx, t, b), subscribe(t.ctx, t, b), subscribe(t.ctx, t, news(other))}
		t.ok(b.Publish(t.ctx, 1))
		t.ok(t.rdb.Publish(t.ctx, newsChannel, "no envelope").Err())
		t.ok(t.rdb.Publish(t.ctx, newsChannel, "\x01\x01\x02db\x010no number").Err())
		t.ok(b.Publish(t.ctx, 2))
		for _, next := range subscribers {
			t.equal(must.Get(next()), 1)
			t.fails(errOf(next()), codec.ErrDecode)
			t.fails(errOf(next()), codec.ErrDecode)
			t.equal(must.Get(next()), 2)
		}

		cancel()
		t.ok(other.Close())
		t.ok(b.Publish(t.ctx, 3))
		t.fails(errOf(subscribers[0]()), errBoom)
		t.equal(must.Get(subscribers[1]()), 3)
		t.fails(errOf(subscribers[2]()), runtime.ErrClosed)
		t.fails(errOf(subscribers[2]()), errBoom)
	})
}

func TestLeavingTheLoopUnsubscribes(t *testing.T) {
	each(t, func(t *rig) {
		messages := news(t.client).Subscribe(t.ctx)
		t.ok(news(t.client).Publish(t.ctx, 1))
		var errs []error
		for range 2 {
			for _, err := range messages {
				errs = append(errs, err)
				break
			}
		}
		if len(errs) != 2 || errs[0] != nil || errs[1] == nil {
			t.Fatalf("two uses gave %v", errs)
		}
		redistest.Eventually(t, func(ctx context.Context) error {
			if must.Get(t.rdb.PubSubNumSub(ctx, newsChannel).Result())[newsChannel] > 0 {
				return errors.New("subscribed")
			}
			return nil
		})
	})
}

func TestSlowSubscriberIsToldWhatItMissedAndDelaysNobody(t *testing.T) {
	each(t, func(t *rig) {
		b := news(t.client)
		slow, fast := subscribe(t.ctx, t, b), subscribe(t.ctx, t, b)
		for i := range 1024 + 10 {
			t.ok(t.rdb.Publish(t.ctx, newsChannel, append([]byte("\x01\x01\x02db\x010"), must.Get(codec.Msgpack[int]().Marshal(i))...)).Err())
			t.equal(must.Get(fast()), i)
		}

		mutex := lock.NewMutex(t.client, jobs, lock.Config{})
		held := must.Get(mutex.Lock(t.ctx))
		locked := start(func() error { return mutex.Do(t.ctx, func(context.Context) error { return nil }) })
		redistest.Eventually(t, func(ctx context.Context) error {
			if len(must.Get(t.rdb.PubSubChannels(ctx, "*:inbox:*").Result())) == 0 {
				return errors.New("nobody waits for the lock")
			}
			return nil
		})
		t.ok(held.Unlock(t.ctx))
		t.ok(await(t, locked))

		for i := range 1024 {
			t.equal(must.Get(slow()), i)
		}
		t.ok(b.Publish(t.ctx, -1))
		missed, _ := errors.AsType[*queue.MissedError](errOf(slow()))
		t.equal(missed, &queue.MissedError{Count: 10})
		t.equal(must.Get(slow()), -1)
	})
}

func TestBroadcastsHaveAConnectionOfTheirOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	subscribe(r.ctx, r, news(r.client))
	stop := consume(r, r.jobs(config{}).Queue, func(context.Context, *delivery) error { return nil })
	r.awaitListener(jobsKey + "/wake")
	r.equal(must.Get(r.rdb.ClientKillByFilter(r.ctx, "TYPE", "pubsub").Result()), int64(2))
	r.ok(stop())
}

func TestSubscriberIsToldOfALostConnection(t *testing.T) {
	r, far, proxy := proxied(t)
	next := subscribe(r.ctx, r, news(far))
	proxy.CutPubSub()
	missed, _ := errors.AsType[*queue.MissedError](errOf(next()))
	r.equal(missed, &queue.MissedError{Disconnected: true})
	r.ok(news(r.client).Publish(r.ctx, 1))
	r.equal(must.Get(next()), 1)
}

func TestSubscribeFailsWhileRedisIsUnreachable(t *testing.T) {
	r, far, proxy := proxied(t, runtime.RetryFor(time.Millisecond))
	proxy.Refuse()
	next := subscribe(r.ctx, r, news(far))
	r.fails(errOf(next()), runtime.ErrUnavailable)
	r.fails(errOf(next()), errBoom)
}

func TestBroadcastStaysInItsDatabase(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := newRig(t, server.Client(t))
	on := func(db int) redis.UniversalClient {
		rdb := redis.NewClient(&redis.Options{Addr: server.Addr(), DB: db})
		t.Cleanup(func() { _ = rdb.Close() })
		return rdb
	}
	type wrapper struct{ redis.UniversalClient }
	topics := []queue.Broadcast[int]{news(r.client), news(r.newClient(on(1))), news(r.newClient(wrapper{on(2)}))}
	var subscribers []func() (int, error)
	for db := range topics {
		subscribers = append(subscribers, subscribe(r.ctx, r, news(r.newClient(on(db)))))
	}
	for db, topic := range topics {
		r.ok(topic.Publish(r.ctx, db))
	}
	for _, topic := range topics {
		r.ok(topic.Publish(r.ctx, 7))
	}
	for db, next := range subscribers {
		r.equal([]int{must.Get(next()), must.Get(next())}, []int{db, 7})
	}
}
