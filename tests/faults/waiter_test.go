package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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
		for range 5 {
			tokens, took := queueThroughCuts(t, top)
			if slices.IsSorted(tokens) {
				return
			}
			if took < window {
				t.Fatalf("the tokens, in order of arrival, are %v", tokens)
			}
			t.Logf("reconnecting was so slow that a place may have expired: the round took %v", took)
		}
		t.Fatal("no round kept the order")
	})
}

// queueThroughCuts has six waiters arrive between cuts, of which every other one gives up. It returns
// the tokens of the first holder and of those that stayed.
func queueThroughCuts(t *testing.T, top redistest.Topology) (tokens []int64, took time.Duration) {
	s := newSite(t, top, longLease)
	holder, c := s.direct(), s.connect()
	h := must(holder.Mutex.Lock(ctx))
	quitter, quit := context.WithCancel(ctx)
	defer quit()
	var turns []func() (int64, error)
	began := time.Now()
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
		if i < 4 { // the last two find it reconnected, so leaving need not wait for that
			c.proxy.Cut()
		}
	}
	quit()
	left := deadline(t, prompt, "leaving the queue")
	eventually(t, "waiters", 3, func() int { return waiters(holder) })
	left()
	check(h.Unlock(ctx))
	tokens = []int64{h.Token()}
	for i := 0; i < len(turns); i += 2 {
		tokens = append(tokens, must(turns[i]()))
	}
	return tokens, time.Since(began)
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
		// Where there is a replica, a WAIT shares the round trip of each look.
		looks := func(c redistest.Command) bool { return redistest.Work(c) && c.Name() != "wait" }
		began, sent := time.Now(), c.proxy.Count(looks)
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
