package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

func TestRandomCancellationsOrphanNothing(t *testing.T) {
	inTurn(t, func(t *testing.T, top redistest.Topology) {
		const workers, calls = 32, 10_000 / 3 // on each topology
		s := newSite(t, top, 2*shortLease)
		c := s.connect()
		var (
			wg             sync.WaitGroup
			won, cancelled atomic.Int64
		)
		for w := range workers {
			wg.Go(func() {
				// The moments follow the machine's speed, so that both outcomes stay common.
				random, span := rand.New(rand.NewPCG(1, uint64(w))), time.Millisecond
				for range calls / workers {
					brief, cancel := context.WithTimeout(ctx, time.Duration(random.Int64N(int64(span))))
					l, err := c.mutex(random.IntN(2 * workers)).Lock(brief)
					cancel()
					if err != nil {
						cancelled.Add(1)
						span = min(span*3/2, patience)
						continue
					}
					if won.Add(1)%50 == 0 {
						c.proxy.DropRequest(redistest.Scripts)
					}
					span = span/2 + time.Millisecond
					_ = l.Unlock(brief) // it carries on in the background
				}
			})
		}
		wg.Wait()
		if won.Load() == 0 || cancelled.Load() == 0 {
			t.Fatalf("%d calls won and %d were cancelled", won.Load(), cancelled.Load())
		}
		freed := deadline(t, s.lease+prompt, "freeing every lock")
		eventually(t, "keys", 0, s.keys)
		freed()
	})
}

func TestThousandsOfWaitersShareOneConnection(t *testing.T) {
	inTurn(t, func(t *testing.T, top redistest.Topology) {
		n := 1000
		if _, single := top.(*redistest.Server); single {
			n = 5000
		}
		s := newSite(t, top, longLease)
		holder := s.direct()
		s.tweaks = append(s.tweaks, func(o *redis.UniversalOptions) { o.ClientName = s.prefix })
		c := s.direct()
		held := make([]*lock.Lease, n)
		each(t, n, func(i int) (err error) {
			held[i], err = holder.mutex(i).Lock(ctx)
			return err
		})

		quitter, quit := context.WithCancel(ctx)
		defer quit()
		var stayers, quitters sync.WaitGroup
		for i := range n {
			waiting, group, want := ctx, &stayers, error(nil)
			if i%2 == 1 {
				waiting, group, want = quitter, &quitters, context.Canceled
			}
			group.Go(func() {
				l, err := c.mutex(i).Lock(waiting)
				if err == nil {
					err = l.Unlock(ctx)
				}
				if !errors.Is(err, want) {
					t.Errorf("waiter %d: got %v, want %v", i, err, want)
				}
			})
		}
		eventually(t, "the last has queued", 1, func() int { return must(holder.mutex(n - 1).Info(ctx)).Waiters })
		eventually(t, "channels, one for each client", 2, s.channels)
		subscribers := 0
		s.visit(top.Servers(), func(rdb *redis.Client) {
			subscribers += strings.Count(must(rdb.Do(ctx, "client", "list", "type", "pubsub").Text()), "name="+s.prefix)
		})
		equal(t, "subscriber connections", subscribers, 1)
		quit()
		quitters.Wait()
		each(t, n, func(i int) error { return held[i].Unlock(ctx) })
		stayers.Wait()
		eventually(t, "channels afterwards", 2, s.channels)
		eventually(t, "keys", 0, s.keys)
	})
}

// each makes n calls, many at a time.
func each(t *testing.T, n int, call func(i int) error) {
	t.Helper()
	const workers = 250
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for i := w; i < n && !t.Failed(); i += workers {
				if err := call(i); err != nil {
					t.Errorf("call %d: %v", i, err)
				}
			}
		})
	}
	if wg.Wait(); t.Failed() {
		t.FailNow()
	}
}

func TestIdleWaitersNeverStarveRenewals(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, keptLease)
		s.tweaks = append(s.tweaks, func(o *redis.UniversalOptions) { o.PoolSize = 1 })
		c := s.direct()
		l := must(c.Mutex.Lock(ctx))
		must(c.Latch.TrySet(ctx, 1))
		must(c.Queue.Offer(ctx, 1))
		d := must(c.Queue.Take(patient(t)))

		idling, stop := context.WithCancel(ctx)
		var idle sync.WaitGroup
		for range 20 {
			idle.Go(func() { is(t, "Lock", done(c.Mutex.Lock(idling)).err, context.Canceled) })
			idle.Go(func() { is(t, "Take", done(c.Queue.Take(idling)).err, context.Canceled) })
			idle.Go(func() { is(t, "Wait", c.Latch.Wait(idling), context.Canceled) })
			idle.Go(func() { is(t, "Consume", c.Topic.Group("a").Consume(idling, ignore), nil) })
		}
		time.Sleep(2 * s.lease)
		stop()
		idle.Wait()
		check(errors.Join(l.Unlock(ctx), d.Ack(ctx)))
	})
}

func ignore(context.Context, *queue.Delivery[int64]) error { return nil }
