package dashboard

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

func TestEachPrimaryShowsItsShareOfThePartitions(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	r, ctx := newRig(t, redistest.Direct(t, cluster), Config{}), t.Context()
	const partitions, total = 4, 100
	spread := func(object string) runtime.Name { return runtime.Name{Object: object, Partitions: partitions} }
	jobs := queue.New(r.client, spread("Jobs"), queue.Config[string]{})
	news := queue.NewTopic(r.client, spread("News"), queue.Config[string]{Groups: []string{"web", "print"}})
	prices := collection.NewMap[string](r.client, spread("Prices"), collection.Config[int64]{})
	tags := collection.NewSet[string](r.client, spread("Tags"), collection.SetConfig{})
	var held [partitions]int
	for n := range total {
		id := strconv.Itoa(n * n * n)
		held[keyspace.PartitionOf(id, partitions)]++
		must(jobs.Offer(ctx, "job", queue.ID(id)))
		must(0, news.Publish(ctx, "news", queue.ID(id)))
		must(0, prices.Put(ctx, id, 1))
		must(tags.Add(ctx, id))
	}
	must(0, prices.Put(ctx, "expired", 1, collection.TTL(time.Millisecond)))

	// The Cluster itself says where each partition is. With 100 in all, a count is also a percentage.
	expect := func(query, key, unit string) {
		t.Helper()
		texts := []string{"100 " + unit + " in 4 partitions"}
		counts, owned := map[string]int{}, map[string]int{}
		for i, n := range held {
			own := keyspace.PartitionKey(key, i, partitions)
			addr := cluster.PrimaryFor(own).Addr()
			counts[addr], owned[addr] = counts[addr]+n, owned[addr]+1
			texts = append(texts, fmt.Sprintf("No. %d %d · %[2]d%% %s %d", i, n, addr, keyspace.Slot(own)))
		}
		for _, p := range cluster.Primaries() {
			texts = append(texts, fmt.Sprintf("%s %d · %[2]d%% %d", p.Addr(), counts[p.Addr()], owned[p.Addr()]))
		}
		r.see(query, texts...)
	}
	const jobsKey = "shop:v1:queue:{Jobs}"
	expect("object=Jobs", jobsKey, "messages")
	expect("object=News&group=print", "shop:v1:queue:{News}", "messages")
	expect("object=Prices", "shop:v1:map:{Prices}", "entries")
	expect("object=Tags", "shop:v1:set:{Tags}", "members")

	cluster.MoveSlot(keyspace.PartitionKey(jobsKey, 0, partitions))
	expect("object=Jobs", jobsKey, "messages")

	consuming, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_ = news.Group("web").Consume(consuming, func(context.Context, *queue.Delivery[string]) error { return nil })
	}()
	r.see("object=News&group=web", "0 messages in 4 partitions")
	r.see("object=News&group=print", "100 messages in 4 partitions")
}
