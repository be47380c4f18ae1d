package lock_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/lock"
)

func stockOf(c *runtime.Client) collection.Counter {
	return collection.NewCounter(c, runtime.Name{Object: "Stock"}, collection.CounterConfig{})
}

// addAndUnlock commits a change of the stock with the lease's Unlock.
func addAndUnlock(ctx context.Context, c *runtime.Client, l *lock.Lease, n int64) error {
	return c.Atomic(ctx, func(tx *runtime.Tx) {
		l.In(tx).Unlock()
		stockOf(c).In(tx).Add(n, collection.Min(0))
	})
}

func TestUnlockAsAStepHandsOnInOneRoundTrip(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		ctx, c := t.Context(), newClient(t, own)
		for i, config := range []lock.Config{{}, {CounterTokens: true}} {
			m, rival := lock.NewMutex(c, named(i), config), lock.NewMutex(newClient(t, rdb), named(i), config)
			wantErr(t, addAndUnlock(ctx, c, must(m.Lock(ctx)), 1), nil)
			want(t, must(m.Info(ctx)).Holds, 0)

			l := must(m.Lock(ctx))
			waiter := queue(t, rival.Lock)
			awaitWaiters(t, rival.Info, 1)
			sent := proxy.Count(redistest.Work)
			wantErr(t, addAndUnlock(l.Context(), c, l, 1), nil)
			want(t, waiter.result(t).Token() > l.Token(), true)
			want(t, context.Cause(l.Context()), context.Canceled)
			wantErr(t, l.Unlock(ctx), lock.ErrNotHeld)
			wantErr(t, addAndUnlock(ctx, c, l, 1), lock.ErrLost)
			want(t, sent(), 1)
		}
		want(t, must(stockOf(c).Get(ctx)), 4)
	})
}

func TestARefusedCommitKeepsTheLockAndALostLockRefusesTheCommit(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c := t.Context(), newClient(t, rdb)
		m := lock.NewMutex(c, orders, lock.Config{})
		l := must(m.Lock(ctx))
		waiter := queue(t, m.Lock)
		awaitWaiters(t, m.Info, 1)
		wantErr(t, addAndUnlock(ctx, c, l, -1), collection.ErrBelowMin)
		wantErr(t, l.Context().Err(), nil)
		want(t, must(m.Info(ctx)).Holders[0].Token, l.Token())

		must(rdb.ZAdd(ctx, "rgen:v1:lock:{Orders}/holders", redis.Z{
			Score: 1, Member: must(rdb.ZRange(ctx, "rgen:v1:lock:{Orders}/holders", 0, 0).Result())[0],
		}).Result()) // its lease runs out in Redis
		err := addAndUnlock(ctx, c, l, 1)
		wantErr(t, err, lock.ErrLost)
		step, _ := errors.AsType[*runtime.StepError](err)
		want(t, step.Call, "Unlock")
		wantLost(t, l.Context())
		waiter.result(t)
		wantErr(t, addAndUnlock(ctx, c, nil, 1), lock.ErrLost)
		want(t, must(stockOf(c).Get(ctx)), 0)
	})
}

func TestDoWithUnlockAsAStepLosesNoUpdate(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		const clients, goroutines, rounds = 2, 20, 3
		var wg sync.WaitGroup
		for range clients {
			c := newClient(t, rdb)
			m := lock.NewMutex(c, orders, lock.Config{})
			count := collection.NewBucket(c, orders, collection.Config[int]{})
			increment := func(ctx context.Context) error {
				n, _, err := count.Get(ctx)
				return errors.Join(err, c.Atomic(ctx, func(tx *runtime.Tx) {
					lock.Held(ctx).In(tx).Unlock()
					count.In(tx).Set(n + 1)
				}))
			}
			for range goroutines {
				wg.Go(func() {
					for range rounds {
						if err := m.Do(t.Context(), increment); err != nil {
							t.Error(err)
						}
					}
				})
			}
		}
		wg.Wait()
		n, _, _ := collection.NewBucket(newClient(t, rdb), orders, collection.Config[int]{}).Get(t.Context())
		want(t, n, clients*goroutines*rounds)
		awaitNoKeys(t, rdb, "*:lock:*")
	})
}

func TestOneCommitUnlocksSeveralHolds(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c := t.Context(), newClient(t, rdb)
		rw, s := lock.NewRWMutex(c, orders, lock.Config{}), lock.NewSemaphore(c, orders, 2, lock.Config{})
		first, second := must(rw.RLock(ctx)), must(rw.RLock(ctx))
		all := must(lock.All[lock.Member](ctx, s, lock.NewMutex(c, orders, lock.Config{})))
		writer, heavy := queue(t, rw.Lock), queue(t, s.Acquire, lock.Permits(2))
		awaitWaiters(t, rw.Info, 1)
		awaitWaiters(t, s.Info, 1)
		wantErr(t, c.Atomic(ctx, func(tx *runtime.Tx) {
			first.In(tx).Unlock()
			all.In(tx).Unlock()
			second.In(tx).Unlock()
			second.In(tx).Unlock()
		}), nil)
		await(t, all.Context().Done())
		wantErr(t, errors.Join(writer.result(t).Unlock(ctx), heavy.result(t).Unlock(ctx)), nil)
		awaitNoKeys(t, rdb, "*Orders*")
	})
}

func TestARepeatedUnlockStepHandsOnOnce(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c := t.Context(), newClient(t, rdb)
		m := lock.NewMutex(c, orders, lock.Config{Reentrant: true})
		for _, reenter := range []bool{false, true} {
			l := must(m.Lock(ctx))
			again := l
			if reenter {
				again = must(m.Lock(l.Context()))
			}
			first := queue(t, m.Lock)
			awaitWaiters(t, m.Info, 1)
			second := queue(t, m.Lock)
			awaitWaiters(t, m.Info, 2)
			wantErr(t, c.Atomic(ctx, func(tx *runtime.Tx) {
				again.In(tx).Unlock()
				l.In(tx).Unlock()
			}), nil)
			info := must(m.Info(ctx))
			want(t, [2]int{info.Holds, info.Waiters}, [2]int{1, 1})
			wantErr(t, first.result(t).Unlock(ctx), nil)
			wantErr(t, second.result(t).Unlock(ctx), nil)
		}
	})
}

func TestARenewalThatFollowsTheCommitIsNoLoss(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		c := newClient(t, own)
		l := must(lock.NewMutex(c, orders, lock.Config{Lease: 2 * short}).Lock(t.Context()))
		trap := proxy.StallReply(redistest.Containing("Stock"))
		commit := begin(func() (bool, error) { return true, addAndUnlock(l.Context(), c, l, 1) })
		trap.Wait()
		awaitNoKeys(t, rdb, "*:lock:*")
		// The first may only load the script. A third shows that the refusal of the second was not believed.
		renewals := proxy.Count(redistest.Scripts)
		until(t, "renewals go on", func() bool { return renewals() >= 3 || l.Context().Err() != nil })
		trap.Release()
		commit.result(t)
		want(t, context.Cause(l.Context()), context.Canceled)
	})
}

func TestACommitWithAnUnknownOutcomeEndsTheLease(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		c := newClient(t, own)
		m := lock.NewMutex(c, orders, lock.Config{Lease: time.Hour})
		l := must(m.Lock(t.Context()))
		trap := proxy.StallRequest(redistest.Containing("Stock"))
		ctx, cancel := context.WithCancel(t.Context())
		commit := begin(func() (bool, error) { return true, addAndUnlock(ctx, c, l, 1) })
		trap.Wait()
		cancel()
		wantErr(t, commit.error(t), runtime.ErrOutcomeUnknown)
		wantErr(t, l.Context().Err(), context.Canceled)

		// The release overtakes the commit, whose guard then refuses it.
		queue(t, lock.NewMutex(newClient(t, rdb), orders, lock.Config{}).Lock).result(t)
		trap.Release()
		wantErr(t, c.Close(), nil)
		want(t, must(stockOf(newClient(t, rdb)).Get(t.Context())), 0)
	})
}

func TestCountDownAsAStep(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c := t.Context(), newClient(t, rdb)
		latch := lock.NewLatch(c, orders, lock.LatchConfig{TTL: time.Hour})
		commit := func(countDowns int, add int64) error {
			return c.Atomic(ctx, func(tx *runtime.Tx) {
				for range countDowns {
					latch.In(tx).CountDown()
				}
				stockOf(c).In(tx).Add(add, collection.Min(0))
			})
		}
		must(latch.TrySet(ctx, 4))
		waiter := begin(func() (bool, error) { return true, latch.Wait(ctx) })
		awaitSubscriber(t, rdb, "rgen:v1:latch:{Orders}")
		wantErr(t, commit(4, -1), collection.ErrBelowMin)
		wantErr(t, commit(2, 1), nil)
		want(t, must(latch.Count(ctx)), 2)
		waiter.wantPending(t)
		wantErr(t, commit(3, 1), nil) // one more than is left
		waiter.result(t)
		want(t, must(latch.TrySet(ctx, 1)), true)

		must(rdb.HSet(ctx, "rgen:v1:latch:{Orders}", "deadline", 1).Result())
		wantErr(t, commit(1, 1), lock.ErrExpired)
		want(t, must(stockOf(c).Get(ctx)), 2)
	})
}
