package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/docs/recipes/internal/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

const shards = 16

func shardOf(item string) int { return int(crc32.ChecksumIEEE([]byte(item)) % shards) }

func sell(ctx context.Context, s *store.Store, item string) error {
	shard := shardOf(item)
	return s.Atomic(ctx, func(tx *runtime.Tx) {
		s.Stock.Of(shard).In(tx).Add(item, -1, collection.Min(0))
		s.Orders.Of(shard).In(tx).Offer(item)
	})
}

// shipAll consumes every shard, until ctx ends or one of them fails.
func shipAll(ctx context.Context, s *store.Store, ship func(context.Context, *queue.Delivery[string]) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	errs := make([]error, shards)
	var consumers sync.WaitGroup
	for shard := range shards {
		consumers.Go(func() {
			defer stop()
			errs[shard] = s.Orders.Of(shard).Consume(ctx, ship)
		})
	}
	consumers.Wait()
	return errors.Join(errs...)
}

func TestShardsSpreadOverACluster(t *testing.T) {
	const items = 50
	cluster := redistest.StartCluster(t)
	s := must.Get(store.New(redistest.Direct(t, cluster)))
	defer func() { must.Do(s.Close()) }()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()

	for i := range items {
		item := fmt.Sprint("item-", i)
		must.Do(s.Stock.Of(shardOf(item)).Put(ctx, item, 1))
		must.Do(sell(ctx, s, item))
	}
	for _, primary := range cluster.Primaries() {
		if len(must.Get(primary.Client(t).Keys(ctx, "*:Orders:*").Result())) == 0 {
			t.Error("a primary has no orders")
		}
	}
	shipped := make(chan string, items)
	must.Do(shipAll(ctx, s, func(_ context.Context, d *queue.Delivery[string]) error {
		if shipped <- d.Value; len(shipped) == items {
			stop()
		}
		return nil
	}))
	if len(shipped) != items {
		t.Errorf("%d of %d were shipped", len(shipped), items)
	}
}
