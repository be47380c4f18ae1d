package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

const (
	// window is how long the place of a dead waiter lasts.
	window = 3 * time.Second

	// fallback is how soon a waiter looks again when it hears nothing.
	fallback = time.Second

	// prompt is what counts as at once.
	prompt = time.Second
)

func waiters(c *client) (n int) {
	for _, info := range []func(context.Context) (lock.Info, error){c.Mutex.Info, c.mutex(0).Info, c.RW.Info, c.Semaphore.Info} {
		n += must(info(ctx)).Waiters
	}
	return n
}

func (k lockKind) fair() bool { return k.name != "redisson" && k.name != "quorum" }

const crowd = 50

var waitersRole = redistest.NewRole("waiters", func(p *redistest.Parent) error {
	c, args := childOf(p)
	for range crowd {
		go func() {
			_, err := kindNamed(args[0]).rival(ctx, c)
			panic(fmt.Sprint("a wait ended with ", err))
		}()
	}
	p.Say("waiting")
	p.Next()
	return nil
})

func TestDeadWaitersCostOneWindowInAll(t *testing.T) {
	eachLock(t, func(t *testing.T, s *site, kind lockKind) {
		s.lease = longLease
		c := s.direct()
		h := must(kind.take(patient(t), c))
		child := s.spawn(waitersRole, kind.name)
		child.Expect("waiting")
		if kind.fair() {
			eventually(t, "waiters", crowd, func() int { return waiters(c) })
		}
		child.Kill()
		entered := deadline(t, window+prompt, "getting past the dead")
		live := background(func() (hold, error) { return kind.take(patient(t), c) })
		check(h.Unlock(ctx))
		must(live())
		entered()
	})
}

func TestWaitersKeepTheirOrderThroughCuts(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		holder, c := s.direct(), s.connect()
		h := must(holder.Mutex.Lock(ctx))
		quitter, quit := context.WithCancel(ctx)
		defer quit()
		var turns []func() (int64, error)
		for i := range 6 {
			waiting := []context.Context{patient(t), quitter}[i%2]
			turns = append(turns, background(func() (int64, error) {
				l, err := c.Mutex.Lock(waiting)
				if err != nil {
					return 0, err
				}
				return l.Token(), l.Unlock(ctx)
			}))
			eventually(t, "waiters", i+1, func() int { return waiters(holder) })
			c.proxy.Cut()
		}
		quit()
		left := deadline(t, prompt, "leaving the queue")
		eventually(t, "waiters", 3, func() int { return waiters(holder) })
		left()
		check(h.Unlock(ctx))
		last := h.Token()
		for i := 0; i < len(turns); i += 2 {
			next := must(turns[i]())
			fenced(t, last, next)
			last = next
		}
	})
}

// wait is something that blocks until release is called.
type wait struct {
	name  string
	setUp func(t *testing.T, other *client) (release func())
	wait  func(ctx context.Context, c *client) error
}

func waits() []wait {
	bounded := func(c *client) queue.Queue[int64] {
		return queue.New(c.Client, c.name("Bounded"), queue.Config[int64]{Capacity: 1})
	}
	all := []wait{
		{"latch", func(_ *testing.T, other *client) func() {
			must(other.Latch.TrySet(ctx, 1))
			return func() { must(other.Latch.CountDown(ctx)) }
		}, func(ctx context.Context, c *client) error { return c.Latch.Wait(ctx) }},
		{"take", func(_ *testing.T, other *client) func() {
			must(other.Queue.Schedule(ctx, 1, time.Hour))
			return func() { must(other.Queue.Schedule(ctx, 2, 50*time.Millisecond)) }
		}, func(ctx context.Context, c *client) error { return done(c.Queue.Take(ctx)).err }},
		{"consume", func(_ *testing.T, other *client) func() {
			return func() { check(other.Topic.Publish(ctx, 1)) }
		}, func(ctx context.Context, c *client) error {
			consuming, stop := context.WithCancel(ctx)
			defer stop()
			return errors.Join(c.Topic.Group("a").Consume(consuming, func(context.Context, *queue.Delivery[int64]) error {
				stop()
				return nil
			}, queue.Concurrency(8)), ctx.Err())
		}},
		{"offer", func(t *testing.T, other *client) func() {
			must(bounded(other).Offer(ctx, 1))
			return func() { check(must(bounded(other).Take(patient(t))).Ack(ctx)) }
		}, func(ctx context.Context, c *client) error { return done(bounded(c).Offer(ctx, 2)).err }},
	}
	for _, kind := range lockKinds {
		all = append(all, wait{kind.name, func(t *testing.T, other *client) func() {
			h := must(kind.take(patient(t), other))
			return func() { check(h.Unlock(ctx)) }
		}, func(ctx context.Context, c *client) error { return done(kind.rival(ctx, c)).err }})
	}
	return all
}

// eachWait runs test for everything that waits. Its client has made the first request of the wait.
func eachWait(t *testing.T, before func(*redistest.Proxy), test func(t *testing.T, c *client, release func(), cancel context.CancelFunc, ended func() error)) {
	t.Parallel()
	inTurn(t, func(t *testing.T, top redistest.Topology) {
		t.Parallel()
		for _, w := range waits() {
			if _, single := top.(*redistest.Server); w.name == "quorum" && !single {
				continue // it has servers of its own
			}
			run(t, w.name, func(t *testing.T) {
				parallel(t)
				s := newSite(t, top, longLease)
				if w.name == "quorum" {
					s.quorum = quorumServers(t)
				}
				release, c := w.setUp(t, s.direct()), s.connect()
				before(c.proxy)
				trap := c.proxy.StallReply(redistest.Scripts)
				waiting, cancel := context.WithCancel(patient(t))
				defer cancel()
				ended := background(func() (bool, error) { return true, w.wait(waiting, c) })
				trap.Wait()
				trap.Release()
				test(t, c, release, cancel, func() error { return done(ended()).err })
			})
		}
	})
}

func healthy(*redistest.Proxy) {}

func wakes(t *testing.T, _ *client, release func(), _ context.CancelFunc, ended func() error) {
	release()
	woke := deadline(t, fallback+prompt, "waking")
	check(ended())
	woke()
}

func TestWaiterWakesWithPubSubBlackHoled(t *testing.T) {
	eachWait(t, (*redistest.Proxy).BlackHolePubSub, wakes)
}

func TestWaiterWakesAfterAMissedMessage(t *testing.T) {
	eachWait(t, (*redistest.Proxy).DropMessages, func(t *testing.T, c *client, release func(), cancel context.CancelFunc, ended func() error) {
		time.Sleep(fallback / 4) // past the look that follows subscribing
		wakes(t, c, release, cancel, ended)
	})
}

func TestCancellationIsPromptWithRedisBlackHoled(t *testing.T) {
	eachWait(t, healthy, func(t *testing.T, c *client, _ func(), cancel context.CancelFunc, ended func() error) {
		c.proxy.BlackHole()
		time.Sleep(fallback + fallback/4) // so that its next request is stuck
		cancel()
		returned := deadline(t, prompt, "returning")
		err := ended()
		returned()
		is(t, "the wait", err, context.Canceled)
		isNot(t, "the wait", err, lock.ErrBusy)
	})
}

func TestIdleWaitCostsAboutOneCommandASecond(t *testing.T) {
	eachWait(t, healthy, func(t *testing.T, c *client, release func(), _ context.CancelFunc, ended func() error) {
		time.Sleep(fallback)
		servers := 1
		if strings.HasSuffix(t.Name(), "quorum") {
			servers = 3
		}
		began, sent := time.Now(), c.proxy.Count(redistest.Work)
		time.Sleep(3 * fallback)
		// The extra three are for the looks that follow a subscription which was slow to begin.
		if n, took := sent(), time.Since(began); n > servers*(int(took.Seconds())+1+3) {
			t.Errorf("%d commands in %v", n, took)
		}
		release()
		check(ended())
	})
}

func TestReleaseBeforeTheSubscriptionIsNotMissed(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		holder, c := s.direct(), s.connect()
		h := must(holder.Mutex.Lock(ctx))
		trap := c.proxy.StallRequest(subscribesToInbox)
		next := background(func() (hold, error) { return c.Mutex.Lock(patient(t)) })
		trap.Wait()
		eventually(t, "waiters", 1, func() int { return waiters(holder) })
		check(h.Unlock(ctx))
		trap.Release()
		woke := deadline(t, fallback+prompt, "waking")
		must(next())
		woke()
	})
}

func TestSilentSubscriberConnectionIsReplaced(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		admin, c := s.direct(), s.connect()
		subscriptions := c.proxy.Count(subscribesToInbox)
		must(c.Other.Lock(ctx))
		eventually(t, "channels", 1, func() int { return s.channels() })
		first := subscriptions()
		c.proxy.SilencePubSub()
		eventually(t, "it has subscribed again", true, func() bool { return subscriptions() > first })

		// With so long a lease, only a message can tell a holder that it was evicted.
		eventually(t, "a holder was told", true, func() bool {
			l := must(c.Mutex.Lock(patient(t)))
			must(admin.Mutex.ForceUnlock(ctx))
			select {
			case <-l.Context().Done():
				return true
			case <-time.After(prompt):
				return false
			}
		})
	})
}

func subscribesToInbox(c redistest.Command) bool {
	return c.Name() == "subscribe" && strings.Contains(c[1], ":inbox:")
}

func TestOutageIsNeverBusy(t *testing.T) {
	eachLock(t, func(t *testing.T, s *site, kind lockKind) {
		c := s.connect(runtime.RetryFor(0))
		c.proxy.Refuse()
		_, err := kind.take(patient(t), c, lock.Wait(0))
		is(t, "refused", err, runtime.ErrUnavailable)
		isNot(t, "refused", err, lock.ErrBusy)

		c = s.connect()
		c.proxy.BlackHole()
		_, err = kind.take(patient(t), c, lock.Wait(100*time.Millisecond))
		is(t, "black-holed", err, context.DeadlineExceeded)
		isNot(t, "black-holed", err, lock.ErrBusy)
	})
}

// With so long a lease, only a release frees the lock.
func TestCancelledCallGivesBackWhatItWon(t *testing.T) {
	eachLock(t, func(t *testing.T, s *site, kind lockKind) {
		s.lease = longLease
		rival := s.direct()
		for _, replyIsLost := range []bool{false, true} {
			c := s.connect()
			var traps []*redistest.Trap
			for range max(len(s.quorum), 1) {
				traps = append(traps, c.proxy.StallReply(redistest.Scripts))
			}
			cancellable, cancel := context.WithCancel(ctx)
			taking := background(func() (hold, error) { return kind.take(cancellable, c) })
			traps[len(traps)-1].Wait()
			cancel()
			is(t, "the call", done(taking()).err, context.Canceled)
			if replyIsLost {
				c.proxy.Cut()
			}
			for _, trap := range traps {
				trap.Release()
			}
			check(must(kind.rival(patient(t), rival)).Unlock(ctx))
		}

		c := s.connect()
		h := must(kind.take(patient(t), c))
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		trap := c.proxy.DropRequest(redistest.Scripts)
		if err := h.Unlock(cancelled); err != nil {
			is(t, "an Unlock that did not wait", err, runtime.ErrOutcomeUnknown)
		}
		trap.Wait()
		must(kind.rival(patient(t), rival))
	})
}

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
		const n = 5000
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
