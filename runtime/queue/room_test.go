package queue_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/queue"
)

func (t *rig) awaitProducers(want int64) {
	t.Helper()
	redistest.Eventually(t, func(ctx context.Context) error {
		if got := t.rdb.ZCard(ctx, jobsKey+"/producers").Val(); got != want {
			return fmt.Errorf("%d producers wait, not %d", got, want)
		}
		return nil
	})
}

func TestBlockedProducersTakeTurns(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Capacity: 6})
		must.Get(q.OfferAll(t.ctx, upTo(6)))
		var producers sync.WaitGroup
		for i, values := range [][]int{{6, 7, 8}, {9}, {10}} {
			other := queue.New(t.newClient(t.rdb), jobs, config{Capacity: 6})
			producers.Go(func() { must.Get(other.OfferAll(t.ctx, values)) })
			t.awaitProducers(int64(i + 1))
		}
		// Room for one or two is kept for the first, also from a producer that comes only now.
		for range 2 {
			t.ok(must.Get(q.Take(t.ctx)).Ack(t.ctx))
			brief, cancel := context.WithTimeout(t.ctx, 100*time.Millisecond)
			t.fails(errOf(t.jobs(config{Capacity: 6}).Offer(brief, -1)), context.DeadlineExceeded)
			cancel()
			t.awaitProducers(3)
		}
		for waiting := range int64(3) {
			t.ok(must.Get(q.Take(t.ctx)).Ack(t.ctx))
			t.awaitProducers(2 - waiting)
		}
		producers.Wait()
		t.equal(drain(t, q.Queue), upTo(11)[5:])
	})
}

func TestADeadProducerKeepsNoRoom(t *testing.T) {
	each(t, func(t *rig) {
		t.ok(t.rdb.ZAdd(t.ctx, jobsKey+"/producers", redis.Z{Score: 1, Member: "1 GONE"}).Err())
		t.ok(t.rdb.HSet(t.ctx, jobsKey+"/producers-lapse", "1 GONE", 1).Err())
		q := t.jobs(config{Capacity: 1})
		must.Get(q.Offer(t.ctx, 1))
		t.equal(drain(t, q.Queue), []int{1})
		t.equal(t.keys(), []string{})
	})
}

func TestAPayloadTravelsAboutOnceIntoAFullQueue(t *testing.T) {
	r, client, proxy := proxied(t)
	const producers, each = 30, 6
	var (
		payload = strings.Repeat("payload ", 1000)
		config  = queue.Config[string]{Capacity: 4}
		uploads int
		mu      sync.Mutex
		wg      sync.WaitGroup
	)
	proxy.Count(func(c redistest.Command) bool {
		mu.Lock()
		defer mu.Unlock()
		for _, arg := range c {
			uploads += strings.Count(arg, payload)
		}
		return false
	})
	for range producers {
		q := queue.New(client, jobs, config)
		wg.Go(func() {
			for range each {
				must.Get(q.Offer(r.ctx, payload))
			}
		})
	}
	for q, left := queue.New(r.client, jobs, config), producers*each; left > 0; left-- {
		r.ok(must.Get(q.Take(r.ctx)).Ack(r.ctx))
	}
	wg.Wait()
	mu.Lock()
	defer mu.Unlock()
	if uploads < producers*each || uploads > 2*producers*each {
		t.Errorf("%d messages were sent %d times", producers*each, uploads)
	}
}
