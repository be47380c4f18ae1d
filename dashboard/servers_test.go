package dashboard

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/queue"
)

// useLimiters calls a limiter as five customers would.
func (r *rig) useLimiters() {
	ctx := r.t.Context()
	of := func(name string) limit.Limiter {
		return limit.NewLimiter(r.client, named("Plans", "customer", name), limit.Config{Limits: []limit.Rate{limit.Per(10, time.Hour)}})
	}
	must(of("modest").Allow(ctx, limit.Cost(3)))
	for range 11 {
		must(of("greedy").Allow(ctx))
	}
	must(0, of("patient").Wait(ctx, limit.Cost(9)))
	must(of("premium").With(limit.Per(100, time.Hour)).Allow(ctx, limit.Cost(40)))
	must(of("daily").With(limit.Per(50, 24*time.Hour)).Allow(ctx, limit.Cost(20)))
}

func (r *rig) seeLimiters() {
	r.t.Helper()
	page := r.see("object=Plans", "5 instances",
		"Usage Plans customer= greedy 10/h 10 of 10 used, 0 left; next in",
		"patient 10/h 9 of 10 used, 1 left Plans customer= modest 10/h 3 of 10 used, 7 left",
		"premium ?/1h0m A limit that its callers set 40 used",
		"?/24h0m A limit that its callers set 20 used")
	if blocked := strings.Count(page, "next in"); blocked != 1 {
		r.t.Errorf("%d customers are shown as blocked", blocked)
	}
}

func TestPagesAndChangesGoOnThroughAFailover(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, top redistest.Topology, failover func()) {
		r := newRig(t, redistest.Direct(t, top), Config{AllowChanges: true})
		r.fill()
		r.useLimiters()
		r.seeLimiters()
		const dead = "object=Inbox&p.tenant=acme&state=dead"
		requeue := formIn(r.see(dead, "letter-1"), `<ul class="messages">`)
		requeue.Set("do", "requeue")

		// Meanwhile a page may be old, or say that Redis is away. It must not show an empty queue.
		watching, stop := context.WithCancel(t.Context())
		var viewer sync.WaitGroup
		viewer.Go(func() {
			for ticks := time.Tick(refresh / 10); watching.Err() == nil; <-ticks {
				text := textOf(r.send(local(dead, nil)).Body.String())
				if !strings.Contains(text, "letter-1") && !strings.Contains(text, "Waiting for Redis") && !strings.Contains(text, "Redis does not answer") {
					t.Errorf("in mid-failover the page says: %s", text)
				}
			}
		})
		redistest.AwaitReplication(t, top)
		failover()
		redistest.Eventually(t, func(ctx context.Context) error {
			return r.session.NewSearch(oncall.All(r.schema)...).Run(ctx, pageRows)
		})
		r.visitAll(func(string, string) {})
		r.seeLimiters()
		stop()
		viewer.Wait()
		r.post(dead, requeue, `Requeued the dead letter "letter-1".`)
		r.expectStats(r.queue("Inbox", "tenant", "acme"), queue.Stats{Ready: 1})
	}
	t.Run("sentinel", func(t *testing.T) {
		t.Parallel()
		top := redistest.StartSentinel(t)
		test(t, top, func() { top.Failover() })
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		top := redistest.StartCluster(t)
		test(t, top, func() { top.Failover("shop:v1:queue:{Inbox:tenant=acme}") })
	})
}

func TestAServerThatIsLoadingIsNotCalledBroken(t *testing.T) {
	t.Parallel()
	// It loads a key every 100 ms, and answers after every 2 MiB.
	server := redistest.Start(t, redistest.Config("key-load-delay 100000", "rdbcompression no"))
	r, ctx := newRig(t, server.Client(t), Config{}), t.Context()
	for _, id := range ids("filler", 30) {
		must(r.rdb.SetRange(ctx, id, 2<<20, "x").Result())
	}
	must(r.rdb.Save(ctx).Result())
	var restart sync.WaitGroup
	restart.Go(func() {
		server.Kill()
		server.Restart()
	})
	defer restart.Wait()
	redistest.Eventually(t, func(context.Context) error {
		return r.whileLoading(func() {
			d := must(r.session.Doctor(ctx))
			if text := fmt.Sprint(d.Findings); strings.Contains(text, "refused") || strings.Contains(text, "not allowed") {
				t.Errorf("got %s", text)
			}
		})
	})
	restart.Wait()
	r.see("view=server", "ok scripting:", "ok memory:")
}

func (r *rig) whileLoading(look func()) error {
	if err := r.rdb.Exists(r.t.Context(), "any").Err(); !redis.IsLoadingError(err) {
		return fmt.Errorf("it is not loading: %w", err)
	}
	look()
	return nil
}
