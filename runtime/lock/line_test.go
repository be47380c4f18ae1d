package lock_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
)

// crowd is a client with many waiters for a lock that another holds. Its requests gather without a time
// limit, so that the fourth sends them all.
type crowd struct {
	t      *testing.T
	client *runtime.Client
	mutex  lock.Mutex
	rival  lock.Mutex
	held   *lock.Lease
	calls  []*call[*lock.Lease]
	cancel []context.CancelFunc
}

const crowdSize = 8

func newCrowd(t *testing.T, own, rivals redis.UniversalClient, config lock.Config) *crowd {
	c := &crowd{t: t, client: newClient(t, own), rival: lock.NewMutex(newClient(t, rivals), orders, config)}
	lock.GatherFor(c.client, time.Hour)
	c.mutex, c.held = lock.NewMutex(c.client, orders, config), must(c.rival.Lock(t.Context()))
	for _, line := range [][2]int{{1, 0}, {2, 0}, {3, 0}, {3, 1}, {5, 0}, {5, 1}, {5, 2}, {crowdSize, 0}} {
		c.add()
		c.awaitLine(line[0], line[1])
	}
	return c
}

func (c *crowd) add() {
	ctx, cancel := context.WithCancel(c.t.Context())
	c.calls = append(c.calls, begin(func() (*lock.Lease, error) { return c.mutex.Lock(ctx) }))
	c.cancel = append(c.cancel, cancel)
}

// gather adds requests that stay in the client.
func (c *crowd) gather(n int) {
	for i := range n {
		c.add()
		c.awaitLine(crowdSize, i+1)
	}
}

func (c *crowd) awaitLine(waiters, gathered int) {
	c.t.Helper()
	until(c.t, fmt.Sprint(waiters, " have a place and ", gathered, " gather"), func() bool {
		w, g, _ := lock.Lines(c.client)
		return w == waiters && g == gathered
	})
}

// takeTurns fails unless the calls get the lock one at a time, in order, and leave nothing behind.
func (c *crowd) takeTurns(rdb redis.UniversalClient) {
	c.t.Helper()
	l := c.held
	for i, next := range c.calls {
		for _, later := range c.calls[i:] {
			later.wantPending(c.t)
		}
		wantErr(c.t, l.Unlock(c.t.Context()), nil)
		last := l.Token()
		l = next.result(c.t)
		want(c.t, l.Token() > last, true)
	}
	wantErr(c.t, l.Unlock(c.t.Context()), nil)
	want(c.t, must(rdb.Exists(c.t.Context(), ordersKey, ordersKey+"/holders", ordersKey+"/waiters").Result()), 0)
	_, _, locks := lock.Lines(c.client)
	want(c.t, locks, 0)
}

func asksForPlaces() redistest.Match {
	return redistest.Containing(redis.NewScript(lock.QueueSource()).Hash())
}

func TestGatheredRequestsTakeTheirPlacesInOneStepAndInOrder(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		c := newCrowd(t, own, rdb, lock.Config{})
		sent := proxy.Count(asksForPlaces())
		c.gather(3)
		wantErr(t, errOf(c.mutex.TryLock(t.Context())), lock.ErrBusy)
		c.add()
		c.awaitLine(crowdSize+4, 0)
		want(t, sent(), 1)
		c.takeTurns(rdb)
	})
}

func TestAGatheredRequestLeavesBeforeItsTurn(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		c := newCrowd(t, rdb, rdb, lock.Config{CounterTokens: true})
		c.gather(1)
		for _, cancel := range c.cancel[:crowdSize-2] {
			cancel()
		}
		awaitWaiters(t, c.rival.Info, 3)
		c.awaitLine(3, 0)
		c.calls = c.calls[crowdSize-2:]
		c.takeTurns(rdb)
	})
}

func TestARequestGathersOnlyForAMoment(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		m := lock.NewMutex(newClient(t, rdb), orders, lock.Config{})
		must(m.Lock(t.Context()))
		for n := range crowdSize {
			queue(t, m.Lock)
			awaitWaiters(t, m.Info, n+1)
		}
	})
}

func TestAGatheredRequestThatIsCancelledLeavesNoPlace(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		c := newCrowd(t, own, rdb, lock.Config{})
		c.gather(3)
		// One is cancelled while it gathers, which sends the others, and one while the reply is under way.
		reply := proxy.StallReply(asksForPlaces())
		for range 2 {
			c.cancel[crowdSize]()
			wantErr(t, c.calls[crowdSize].error(t), context.Canceled)
			c.calls, c.cancel = slices.Delete(c.calls, crowdSize, crowdSize+1), slices.Delete(c.cancel, crowdSize, crowdSize+1)
			reply.Wait()
		}
		reply.Release()
		c.awaitLine(crowdSize+1, 0)
		// A place that was left to expire would be gone only from Info, which does not count it.
		until(t, "the cancelled places are given back", func() bool {
			return must(rdb.ZCard(t.Context(), ordersKey+"/waiters").Result()) == crowdSize+1
		})
		c.takeTurns(rdb)
	})
}

func TestGatheredRequestsKeepTheirPlacesThroughALostReply(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		c := newCrowd(t, own, rdb, lock.Config{})
		c.gather(3)
		reply := proxy.StallReply(asksForPlaces())
		c.add()
		reply.Wait()
		awaitWaiters(t, c.rival.Info, crowdSize+4)
		c.calls = append(c.calls, queue(t, c.rival.Lock)) // a resend that ran again would move them behind this one
		awaitWaiters(t, c.rival.Info, crowdSize+5)
		proxy.Cut()
		reply.Release()
		c.awaitLine(crowdSize+4, 0)
		c.takeTurns(rdb)
	})
}

func TestGatheredRequestsTakeALockThatHasGoneMeanwhile(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		keys := []string{ordersKey, ordersKey + "/holders", ordersKey + "/waiters"}
		place := redis.NewScript(lock.QueueSource())
		ask := func(sequence int, reply string, tickets ...any) {
			args := append([]any{100000000000000 + sequence, "", "1 0 1 host", 60000}, tickets...)
			want(t, must(place.Run(t.Context(), rdb, append(keys[:3:3], "record"), args...).Text()), reply)
		}
		wantQueue := func(holders, waiters string) {
			t.Helper()
			for i, tickets := range []string{holders, waiters} {
				want(t, strings.Join(must(rdb.ZRange(t.Context(), keys[i+1], 0, -1).Result()), " "), tickets)
			}
			for _, key := range keys {
				want(t, must(rdb.PTTL(t.Context(), key).Result()) > 0, true)
			}
		}
		ask(1, "+-0", "c", "b", "a") // c has entered, and must learn of that even without a message
		wantQueue("c", "b a")

		// The lock may also have been taken anew, by a sole holder.
		must(rdb.Del(t.Context(), keys...).Result())
		l := must(lock.NewMutex(newClient(t, rdb), orders, lock.Config{}).Lock(t.Context()))
		holder := strings.TrimPrefix(must(rdb.HKeys(t.Context(), ordersKey).Result())[0], "owner:")
		ask(2, "", "f", "e", "d")
		wantQueue(holder, "f e d")
		wantErr(t, l.Unlock(t.Context()), nil)
		wantQueue("f", "e d")
	})
}

func TestThePlacesOfACrowdThatHasDiedExpire(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own := redistest.Direct(t, endpoint(rdb))
		c := newCrowd(t, own, rdb, lock.Config{})
		_ = own.Close()
		next := queue(t, c.rival.Lock)
		wantErr(t, c.held.Unlock(t.Context()), nil)
		next.result(t)
	})
}

func TestCloseEndsGatheredRequests(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		c := newCrowd(t, rdb, rdb, lock.Config{})
		c.gather(3)
		wantErr(t, c.client.Close(), nil)
		for _, call := range c.calls {
			wantErr(t, call.error(t), runtime.ErrClosed)
		}
		awaitWaiters(t, c.rival.Info, 0)
	})
}

// nextInClient returns a hold that has waited, and the call of its client that is next.
func nextInClient(t *testing.T, c *runtime.Client) (*lock.Lease, *call[*lock.Lease]) {
	m := lock.NewMutex(c, orders, lock.Config{})
	first := must(m.Lock(t.Context()))
	var calls [2]*call[*lock.Lease]
	for i := range calls {
		calls[i] = queue(t, m.Lock)
		until(t, "the call has a place", func() bool { waiters, _, _ := lock.Lines(c); return waiters == i+1 })
	}
	wantErr(t, first.Unlock(t.Context()), nil)
	return calls[0].result(t), calls[1]
}

func TestAHandOffWithinAClientNeedsNoMessage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	own, proxy := redistest.Connect(t, server)
	ctx, c, admin := t.Context(), newClient(t, own), server.Client(t)
	// A waiter extends its place now and then, which may fall into the moment that is measured.
	until(t, "the unlock is the only request", func() bool {
		l, waiter := nextInClient(t, c)
		must(admin.ConfigResetStat(ctx).Result())
		sent := proxy.Count(redistest.Scripts)
		wantErr(t, l.Unlock(ctx), nil)
		next, n := waiter.result(t), sent()
		published := strings.Contains(must(admin.Info(ctx, "commandstats").Result()), "cmdstat_publish:")
		want(t, next.Token() > l.Token(), true)
		wantErr(t, c.Atomic(ctx, next.Guard), nil)
		wantErr(t, next.Unlock(ctx), nil)
		return n == 1 && !published
	})
}

func TestAHandOffWithinAClientOutlastsALostReply(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		own, proxy := redistest.Connect(t, endpoint(rdb))
		ctx, c := t.Context(), newClient(t, own)
		for _, lose := range []func(redistest.Match) *redistest.Trap{proxy.DropReply, proxy.StallReply} {
			l, waiter := nextInClient(t, c)
			holder := must(rdb.ZRange(ctx, ordersKey+"/holders", 0, 0).Result())[0]
			reply := lose(func(cmd redistest.Command) bool { return cmd[len(cmd)-1] == holder[:16] })
			unlock := begin(func() (any, error) { return nil, l.Unlock(ctx) })
			reply.Wait()
			next := waiter.result(t)
			reply.Release()
			unlock.result(t)
			wantErr(t, c.Atomic(ctx, next.Guard), nil)
			wantErr(t, next.Unlock(ctx), nil)
		}
	})
}

// When a replica stops, renewals are held for longer than a waiter's place lasts.
func TestAHandOffWithReplicasStartsWithAWholeLease(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.AddReplicas(1)
	ctx, admin := t.Context(), server.Client(t)
	l, waiter := nextInClient(t, newClient(t, redistest.Direct(t, server)))
	before := must(admin.Time(ctx).Result())
	wantErr(t, l.Unlock(ctx), nil)
	next := waiter.result(t)
	holder := must(admin.ZRangeWithScores(ctx, ordersKey+"/holders", 0, 0).Result())[0]
	want(t, time.UnixMilli(int64(holder.Score)).Sub(before) > 29*time.Second, true)
	wantErr(t, next.Unlock(ctx), nil)
}

// A failover could undo such a hand-off, and then give the lock to another.
func TestAHandOffThatNoReplicaHasStartsNoWaiter(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.AddReplicas(1)
	own, proxy := redistest.Connect(t, server, func(o *redis.UniversalOptions) { o.ReadTimeout = time.Minute })
	ctx := t.Context()
	l, waiter := nextInClient(t, newClient(t, own, runtime.WaitReplicas(1, 20*time.Second)))
	holder := must(server.Client(t).ZRange(ctx, ordersKey+"/holders", 0, 0).Result())[0]
	var unlocked atomic.Bool
	for range 4 { // more than the unlock and the waiter will send
		proxy.Fail(func(cmd redistest.Command) bool {
			unlocked.CompareAndSwap(false, cmd[len(cmd)-1] == holder)
			return unlocked.Load() && cmd.Name() == "wait"
		}, "ERR no replica answers")
	}
	wantErr(t, l.Unlock(ctx), runtime.ErrNotReplicated)
	wantErr(t, waiter.error(t), runtime.ErrNotReplicated)
}
