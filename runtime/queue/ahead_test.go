package queue_test

import (
	"context"
	"strconv"
	"sync"
	"testing"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/queue"
)

// mostInHand consumes a backlog of some tenants, and returns the most messages that it saw claimed but not started.
func mostInHand(t *rig, c hookConfig, tenants, handlers int) (most int) {
	const total = 150
	q, backlog := t.hooks(c), make([]hook, total)
	for i := range backlog {
		backlog[i].Tenant = strconv.Itoa(i % tenants)
	}
	must.Get(q.OfferAll(t.ctx, backlog))
	var (
		mu      sync.Mutex
		started int
	)
	stop := consume(t, q.Queue, func(ctx context.Context, _ *queue.Delivery[hook]) error {
		mu.Lock()
		started++
		mu.Unlock()
		ready, err := t.rdb.ZLexCount(ctx, jobsKey+"/lines", "[r", "(s").Result()
		mu.Lock()
		defer mu.Unlock()
		most = max(most, total-int(ready)-started)
		return err
	}, queue.Concurrency(handlers))
	t.awaitCounts(q, queue.Stats{})
	t.ok(stop())
	return most
}

func TestConsumerClaimsOnlyAFewTurnsAhead(t *testing.T) {
	fair := hookConfig{FairBy: byTenant, PriorityBy: byPriority}
	limited := hookConfig{FairBy: byTenant, TenantMaxActive: 50}
	each(t, func(t *rig) {
		for name, c := range map[string]struct {
			config                   hookConfig
			tenants, handlers, ahead int
		}{
			"two tenants":    {fair, 2, 8, 4},
			"one tenant":     {fair, 1, 8, 0},
			"one handler":    {fair, 50, 1, 0},
			"a limit":        {limited, 50, 8, 0},
			"priority alone": {hookConfig{PriorityBy: byPriority}, 50, 8, 0},
		} {
			// One handler is the one that looks.
			if most, want := mostInHand(t, c.config, c.tenants, c.handlers), c.handlers-1+c.ahead; most > want {
				t.Errorf("%s: %d messages waited in the consumer, want at most %d", name, most, want)
			}
		}
		for mostInHand(t, fair, 50, 8) < 8 { // until the machine is quick enough
			t.ok(t.ctx.Err())
		}
	})
}
