package faults

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	pool "github.com/rgen/rgen/runtime/worker"
)

// These two values kill the process, and fail the whole group.
const (
	poison = -1
	bad    = -2
)

func (c *client) fewAttempts(name string) queue.Queue[int64] {
	return queue.New(c.Client, c.name(name), queue.Config[int64]{Lease: stormLease, MaxAttempts: 3, Backoff: queue.NoBackoff})
}

// crashingWorkerRole counts the messages of two queues, until both are empty.
var crashingWorkerRole = redistest.NewRole("crashing worker", func(p *redistest.Parent) error {
	c, _ := childOf(p)
	single, grouped := c.fewAttempts("Single"), c.fewAttempts("Grouped")
	count := func(ctx context.Context, ds []*queue.Delivery[int64]) error {
		time.Sleep(30 * time.Millisecond)
		for _, d := range ds {
			switch d.Value {
			case poison:
				os.Exit(1)
			case bad:
				return queue.Permanent(errors.New("bad"))
			}
		}
		time.Sleep(30 * time.Millisecond) // so it is still running beside the poison
		return c.Atomic(ctx, func(tx *runtime.Tx) {
			for _, d := range ds {
				d.In(tx).Ack()
				c.Counter.In(tx).Add(d.Value)
			}
		})
	}
	w := pool.New()
	pool.ConsumeMany(w, grouped, count, pool.Size(8))
	pool.Consume(w, single, func(ctx context.Context, d *queue.Delivery[int64]) error {
		return count(ctx, []*queue.Delivery[int64]{d})
	})
	running, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		for must(single.Len(ctx))+must(grouped.Len(ctx)) > 0 {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	p.Say("up")
	p.Next()
	return w.Run(running)
})

func TestSoakNoHealthyMessageDiesOfANeighbour(t *testing.T) {
	parallel(t)
	defer report(t)
	soak(t, func(t *testing.T, seed uint64, _ func()) {
		const each = 12
		s, random := newSite(t, standalone(t), stormLease), rand.New(rand.NewPCG(seed, 0))
		c := s.steady()
		queues := map[int64]queue.Queue[int64]{poison: c.fewAttempts("Single"), bad: c.fewAttempts("Grouped")}
		for culprit, q := range queues {
			at := random.IntN(each)
			for i := range each {
				if must(q.Offer(ctx, 1)); i == at {
					must(q.Offer(ctx, culprit))
				}
			}
		}
		for life := 0; ; life++ {
			child := s.spawn(crashingWorkerRole)
			child.Expect("up")
			child.Send("go")
			if child.Wait() == nil {
				break
			}
			if life == 30 {
				t.Fatal("the poison is still alive")
			}
		}
		equal(t, "the healthy messages that were counted", must(c.Counter.Get(ctx)), 2*each)
		for culprit, q := range queues {
			dead := all(q.DeadLetters(ctx))
			equal(t, "the dead letters", len(dead), 1)
			equal(t, "the dead value", dead[0].Value, culprit)
		}
	})
}
