package faults

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
)

// consumerRole handles one message until it is told to finish it with a commit.
var consumerRole = redistest.NewRole("consumer", func(p *redistest.Parent) error {
	c, _ := childOf(p)
	consuming, stop := context.WithCancel(ctx)
	defer stop()
	return c.Queue.Consume(consuming, func(ctx context.Context, d *queue.Delivery[int64]) error {
		stop()
		p.Say("handling %d", d.Value)
		p.Next()
		p.Say("ended %t", ctx.Err() != nil)
		return c.Atomic(context.WithoutCancel(ctx), func(tx *runtime.Tx) {
			d.In(tx).Ack()
			c.Counter.In(tx).Add(1)
		})
	})
})

func TestKilledConsumersMessageIsRedelivered(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, shortLease)
		c := s.steady()
		id := must(c.Queue.Offer(ctx, 7))
		child := s.spawn(consumerRole)
		child.Expect("handling 7")
		child.Kill()
		redelivered := deadline(t, s.lease+time.Second, "the redelivery")
		d := must(c.Queue.Take(patient(t)))
		redelivered()
		equal(t, "id", d.ID, id)
		equal(t, "attempt", d.Attempt, 2)
	})
}

func TestFrozenConsumerCannotCommit(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, shortLease)
		c := s.steady()
		must(c.Queue.Offer(ctx, 7))
		child := s.spawn(consumerRole)
		child.Expect("handling 7")
		child.Pause()
		d := must(c.Queue.Take(patient(t)))
		child.Send("finish")
		child.Resume()
		child.Expect("ended true")
		check(child.Wait())
		equal(t, "commits", must(c.Counter.Get(ctx)), 0)
		check(d.Ack(ctx))
	})
}

func TestCutOffConsumerIsToldBeforeTheRedelivery(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, shortLease)
		first, second := s.connect(), s.steady()
		must(first.Queue.Offer(ctx, 7))
		old := must(first.Queue.Take(patient(t)))
		first.proxy.BlackHole()
		d := must(second.Queue.Take(patient(t)))
		is(t, "the first delivery's context", context.Cause(old.Context()), queue.ErrLost)
		first.proxy.Heal()
		is(t, "the late Ack", old.Ack(ctx), queue.ErrLost)
		check(d.Ack(ctx))
	})
}

func TestAckThatArrivesAfterTheRedeliveryIsRefused(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, shortLease)
		s.tweaks = append(s.tweaks, func(o *redis.UniversalOptions) { o.ReadTimeout = patience })
		first, second := s.connect(), s.steady()
		must(first.Queue.Offer(ctx, 7))
		old := must(first.Queue.Take(patient(t)))
		trap := first.proxy.StallRequest(redistest.Containing(":resend:"))
		ack := background(func() (bool, error) { return true, old.Ack(ctx) })
		d := must(second.Queue.Take(patient(t)))
		trap.Release()
		is(t, "the late Ack", done(ack()).err, queue.ErrLost)
		check(d.Ack(ctx))
	})
}

func TestSlowHandlerKeepsItsMessage(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, keptLease)
		slow, idle := s.connect(), s.steady()
		must(slow.Queue.Offer(ctx, 7))
		d := must(slow.Queue.Take(patient(t)))
		slow.proxy.DropReply(redistest.Scripts) // of the first renewal
		waiting, cancel := context.WithTimeout(ctx, 3*s.lease)
		defer cancel()
		is(t, "another consumer's Take", done(idle.Queue.Take(waiting)).err, context.DeadlineExceeded)
		check(d.Ack(ctx))
	})
}

func TestCancelledTakeGivesBackItsMessage(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		c := s.connect()
		must(c.Queue.Offer(ctx, 7))
		trap := c.proxy.StallReply(redistest.Scripts)
		cancellable, cancel := context.WithCancel(ctx)
		take := background(func() (*queue.Delivery[int64], error) { return c.Queue.Take(cancellable) })
		trap.Wait()
		cancel()
		is(t, "Take", done(take()).err, context.Canceled)
		c.proxy.Cut()
		equal(t, "attempt", must(s.steady().Queue.Take(patient(t))).Attempt, 1)
	})
}

func TestUndecodableMessageStopsNoOther(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		c := newSite(t, top, longLease).direct()
		raw := queue.New(c.Client, c.name("Queue"), queue.Config[string]{Codec: codec.Raw[string]()})
		must(raw.OfferAll(ctx, []string{"1", "\xc1 not a number", "2"}))
		consuming, stop := context.WithCancel(patient(t))
		defer stop()
		var sum int64
		check(c.Queue.Consume(consuming, func(_ context.Context, d *queue.Delivery[int64]) error {
			if sum += d.Value; d.Value == 2 {
				stop()
			}
			return nil
		}))
		equal(t, "the sum of the good messages", sum, 3)
		eventually(t, "counts", [4]int{3: 1}, func() [4]int { return counts(c.Queue.Queue) })
		letter := all(c.Queue.DeadLetters(ctx))[0]
		equal(t, "the letter's bytes", string(letter.Payload), "\xc1 not a number")
		equal(t, "it has a reason", strings.TrimSpace(letter.Reason) != "", true)
	})
}

func TestAckedMessagesLeaveNothing(t *testing.T) {
	inTurn(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		c := s.steady()
		must(c.Queue.OfferAll(ctx, make([]int64, 10_000)))
		consuming, stop := context.WithCancel(patient(t))
		defer stop()
		consume := background(func() (bool, error) { return true, c.Queue.Consume(consuming, ignore, queue.Concurrency(16)) })
		eventually(t, "messages", 0, func() int { return must(c.Queue.Len(ctx)) })
		stop()
		must(consume())
		var left []string
		s.visit(top.Primaries(), func(rdb *redis.Client) {
			for _, key := range keysOf(rdb, s.prefix) {
				left = append(left, fmt.Sprint(strings.TrimPrefix(key, s.prefix), " expires: ", rdb.PTTL(ctx, key).Val() > 0))
			}
		})
		equal(t, "keys", strings.Join(left, ", "), ":v1:placed:{Queue} expires: true")
	})
}

func TestConsumeOutlastsAnOutage(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		c, handled := s.connect(runtime.RetryFor(0)), make(chan int64, 2)
		consuming, stop := context.WithCancel(patient(t))
		defer stop()
		consume := background(func() (bool, error) {
			return true, c.Queue.Consume(consuming, func(_ context.Context, d *queue.Delivery[int64]) error {
				handled <- d.Value
				return nil
			})
		})
		c.proxy.Refuse()
		time.Sleep(2 * fallback)
		must(s.steady().Queue.Offer(ctx, 7))
		c.proxy.Heal()
		equal(t, "the message", receive(t, "a message", handled), 7)
		stop()
		must(consume())
	})
}
