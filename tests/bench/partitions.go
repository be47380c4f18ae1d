package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/internal/tool/migrate"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/schema"
)

var partitionHead = []string{"Measure", "Result"}

const spreadBacklog = 96_000

func partitionProbes() []probe {
	return []probe{
		onPrimaries("3 primaries", 3, slices.Concat(shareLines, costLines)),
		onPrimaries("6 primaries", 6, shareLines),
		onPrimaries("Idle on 3 primaries", 3, idleLines),
	}
}

func migrationProbes() []probe {
	names := []string{"time", "Redis CPU for each", "longest script"}
	return []probe{
		grows("migrate 1,000,000 map entries to 16 partitions", 1_000_000, migrating(fillMap), names...),
		grows("migrate 1,000,000 messages with keys to 16 partitions", 1_000_000, migrating(func(c *runtime.Client, n int) {
			offerNumbered(spreadQueue(c, 0, true), n)
		}), names...),
	}
}

// A line is one measure on a Cluster.
type line struct {
	title   string
	measure func(at site) string
}

func onPrimaries(title string, primaries int, lines []line) probe {
	return probe{title, func(site) (cells [][]string) {
		var s scope
		defer s.close()
		at := siteOf(&s, redistest.StartCluster(&s, redistest.Unreplicated(primaries)))
		for _, l := range lines {
			cells = append(cells, []string{title + ": " + l.title, l.measure(at)})
		}
		return cells
	}}
}

func (r *run) runtime() *runtime.Client { return closing(r, must(runtime.New(r.client(1)))) }

// spreadQueue has values that begin with their key.
func spreadQueue(c *runtime.Client, partitions int, ordered bool) queue.Queue[[]byte] {
	var config queue.Config[[]byte]
	if ordered {
		config.OrderBy = func(v []byte) any { return string(v[:4]) }
	}
	return queue.New(c, runtime.Name{Object: "Spread", Partitions: partitions}, config)
}

// offerNumbered adds n messages with 10,000 keys.
func offerNumbered(q queue.Queue[[]byte], n int) {
	for first := 0; first < n; first += 4000 {
		values := make([][]byte, min(n-first, 4000))
		for i := range values {
			values[i] = append(fmt.Appendf(nil, "%04d", (first+i)%10_000), payload[4:]...)
		}
		must(q.OfferAll(ctx, values))
	}
}

// passThrough offers a backlog and consumes it. It returns the microseconds of each primary for a message.
func passThrough(at site, partitions int, ordered bool) []float64 {
	return turn(at, func(r *run) (each []float64) {
		cpu := func(i int) time.Duration { return site{admins: at.admins[i : i+1]}.cpu() }
		var before []time.Duration
		for i := range at.admins {
			before = append(before, cpu(i))
		}
		q := spreadQueue(r.runtime(), partitions, ordered)
		offerNumbered(q, spreadBacklog)
		running, stop := context.WithCancel(ctx)
		defer stop()
		var handled atomic.Int64
		check(q.Consume(running, func(context.Context, *queue.Delivery[[]byte]) error {
			if handled.Add(1) == spreadBacklog {
				stop()
			}
			return nil
		}, queue.Concurrency(16)))
		for i := range at.admins {
			each = append(each, (cpu(i)-before[i]).Seconds()*1e6/spreadBacklog)
		}
		return each
	})
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

var shareLines = []line{{"the busiest one's CPU over its even share, with 16 partitions", func(at site) string {
	each := passThrough(at, 16, false)
	return fmt.Sprintf("%.2f×", slices.Max(each)*float64(len(each))/sum(each))
}}}

func costOf(ordered bool) func(site) string {
	return func(at site) string {
		var with, without []float64
		for range 3 {
			with, without = append(with, sum(passThrough(at, 16, ordered))), append(without, sum(passThrough(at, 0, ordered)))
		}
		a, b := quantile(with, 0.5), quantile(without, 0.5)
		return fmt.Sprintf("%.1f µs and %.1f µs: %.2f×", a, b, a/b)
	}
}

var costLines = []line{
	{"Redis CPU to offer and consume a message, with 16 partitions and with none", costOf(false)},
	{"the same with `order_by`", costOf(true)},
}

func idleWith(partitions int) line {
	return line{fmt.Sprintf("a consumer of %d partitions: round trips a second to each primary, those with claims, and the CPU of all primaries", partitions), func(at site) string {
		return turn(at, func(r *run) string {
			const span = 6 * time.Second
			rdb := r.client(1)
			trips := countTrips(rdb)
			running, stop := context.WithCancel(ctx)
			q, stopped := spreadQueue(closing(r, must(runtime.New(rdb))), partitions, false), make(chan error)
			go func() {
				stopped <- q.Consume(running, func(context.Context, *queue.Delivery[[]byte]) error { return nil })
			}()
			time.Sleep(1500 * time.Millisecond)
			all, claiming, cpu := trips.all.Load(), trips.scripts.Load(), at.cpu()
			time.Sleep(span)
			all, claiming, cpu = trips.all.Load()-all, trips.scripts.Load()-claiming, at.cpu()-cpu
			stop()
			check(<-stopped)
			each := span.Seconds() * float64(len(at.admins))
			return fmt.Sprintf("%.1f, %.1f and %.0f ms a second", float64(all)/each, float64(claiming)/each, cpu.Seconds()*1000/span.Seconds())
		})
	}}
}

var idleLines = []line{idleWith(16), idleWith(256)}

func fillMap(c *runtime.Client, n int) {
	m := collection.NewMap[int](c, runtime.Name{Object: "Entries"}, collection.Config[string]{})
	for first := 0; first < n; first += 10_000 {
		entries := map[int]string{}
		for i := first; i < first+10_000; i++ {
			entries[i] = strconv.Itoa(i)
		}
		check(m.PutAll(ctx, entries))
	}
}

// migrating leaves out the seconds for which migrate watches for writes.
func migrating(fill func(c *runtime.Client, n int)) func(*run, int) []string {
	layout := func(options string) migrate.Layout {
		text := "version: 1\nmaps: {Entries: {key: int, value: string" + options + "}}\nqueues: {Spread: {value: Own, order_by: key" + options + "}}"
		return migrate.Layout{Schema: model.Of(must(schema.Parse("rgen.yaml", []byte(text)))), Prefix: "rgen"}
	}
	return func(r *run, n int) []string {
		fill(r.runtime(), n)
		m := startMeter()
		must(migrate.Run(ctx, migrate.Config{Redis: oncall.Borrow(r.client(1)), From: layout(""), To: layout(", partitions: 16")}))
		took, cost := time.Since(m.began), m.result(int64(n))
		return []string{fmt.Sprintf("%.1f s", took.Seconds()), fmt.Sprintf("%.1f µs", cost.redisCPU), scriptTime(cost.longest)}
	}
}

// trips counts the round trips of a client to its servers.
type trips struct{ all, scripts atomic.Int64 }

func (t *trips) count(cmds ...redis.Cmder) {
	if t.all.Add(1); slices.ContainsFunc(cmds, func(cmd redis.Cmder) bool { return cmd.Name() == "evalsha" }) {
		t.scripts.Add(1)
	}
}

func countTrips(rdb redis.UniversalClient) *trips {
	t := new(trips)
	rdb.(*redis.ClusterClient).OnNewNode(func(node *redis.Client) { node.AddHook(t) })
	return t
}

func (*trips) DialHook(next redis.DialHook) redis.DialHook { return next }

func (t *trips) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		t.count(cmd)
		return next(ctx, cmd)
	}
}

func (t *trips) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		t.count(cmds...)
		return next(ctx, cmds)
	}
}
