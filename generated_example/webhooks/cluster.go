package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/generated_example/webhooks/customers"
	"github.com/rgen/rgen/generated_example/webhooks/store"
)

// A tenant stays on one primary, so it takes many to fill a Cluster evenly.
const (
	clusterTenants    = 400
	clusterEventsEach = 12
)

// runOnCluster delivers the webhooks of many tenants, on an empty Cluster that scripts/demo-cluster has started.
func runOnCluster(ctx context.Context, out io.Writer, addr string, tenantCount int) (err error) {
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}})
	defer func() { err = errors.Join(err, rdb.Close()) }()
	stores := make([]*store.Store, workers)
	for i := range stores {
		if stores[i], err = store.New(rdb); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, stores[i].Close()) }()
	}
	s, tenants := stores[0], customers.Start()
	defer tenants.Close()
	for i := len(tenants.Names); i < tenantCount; i++ {
		tenants.Names = append(tenants.Names, "tenant-"+strconv.Itoa(i))
	}
	// A bill commits its tenant's count with its run's revenue, which partitions keep apart.
	if err := s.Billing.Pause(ctx); err != nil {
		return err
	}
	events, err := tenants.Send(ctx, s, clusterEventsEach)
	if err != nil {
		return err
	}
	shares, err := sharesOf(ctx, rdb)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%d webhooks of %d tenants, through %d workers on %d primaries\n", events, tenantCount, workers, len(shares))
	err = work(ctx, stores, tenants, func() (bool, error) {
		waiting, err := s.Hooks.Len(ctx)
		fmt.Fprintf(out, "delivered: %d\n", events-waiting)
		return waiting == 0, err
	})
	if err != nil {
		return err
	}

	requests := tenants.Drain()
	counted, err := s.Unbilled.GetAll(ctx, tenants.Names...)
	if err := errors.Join(err, checkOrder(out, requests, events), checkTenants(out, requests, counted)); err != nil {
		return err
	}
	for _, primary := range slices.Sorted(maps.Keys(shares)) {
		fmt.Fprintf(out, "Primary %s held %5d webhooks, %3.0f%%\n", primary, shares[primary], 100*float64(shares[primary])/float64(events))
	}
	fmt.Fprintln(out, "Audit passed.")
	return nil
}

// sharesOf returns how many webhooks wait on each primary. docs/internals/format.md describes the keys.
func sharesOf(ctx context.Context, rdb *redis.ClusterClient) (map[string]int64, error) {
	var mu sync.Mutex
	shares := map[string]int64{}
	return shares, rdb.ForEachMaster(ctx, func(ctx context.Context, primary *redis.Client) error {
		keys, err := primary.Keys(ctx, "hooks:v1:queue:*:Hooks").Result()
		mu.Lock()
		defer mu.Unlock()
		shares[primary.Options().Addr] = 0
		for _, key := range keys {
			n, failure := primary.HLen(ctx, key).Result()
			shares[primary.Options().Addr] += n
			err = errors.Join(err, failure)
		}
		return err
	})
}
