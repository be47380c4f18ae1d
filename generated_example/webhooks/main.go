// Command webhooks delivers a flood of webhooks to a flaky server, bills for them on a schedule,
// and exits with 1 if order, rate, fairness or the bills are wrong.
//
// It uses the server that REDIS_URL names, under a prefix of its own that it removes afterwards, or
// else an embedded one. The code to copy from is in store/ and service/.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/rgen/rgen/generated_example/site"
	"github.com/rgen/rgen/generated_example/webhooks/customers"
	"github.com/rgen/rgen/generated_example/webhooks/service"
	"github.com/rgen/rgen/generated_example/webhooks/store"
)

const (
	workers    = 3
	eventsEach = 60
)

func main() {
	cluster := flag.String("cluster", "", "the `address` of the Cluster that scripts/demo-cluster has started")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *cluster != "" {
		err = runOnCluster(ctx, os.Stdout, *cluster, clusterTenants)
	} else {
		err = run(ctx, os.Stdout, os.Getenv("REDIS_URL"), eventsEach)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The webhook demo failed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, redisURL string, eventsEach int) (err error) {
	site, err := site.Connect(ctx, redisURL, workers, store.New)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, site.Close(ctx)) }()
	tenants := customers.Start()
	defer tenants.Close()

	events, err := tenants.Send(ctx, site.Stores[0], eventsEach)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%d webhooks, most of them from %s, through %d workers on %s\n", events, customers.Flooder, workers, site)
	p := &progress{store: site.Stores[0], tenants: tenants, delivered: map[string]int{}}
	if err := work(ctx, site.Stores, tenants, func() (bool, error) { return p.show(ctx, out) }); err != nil {
		return err
	}

	if err := audit(out, p.requests, events); err != nil {
		return err
	}
	if want := int64(events) * service.CentsPerDelivery; p.cents != want {
		return fmt.Errorf("the billing runs charged %d cents, and %d were owed", p.cents, want)
	}
	fmt.Fprintf(out, "Billing:  the summaries add up to %d cents, so each delivery was charged once.\nAudit passed.\n", p.cents)
	return nil
}

// work runs the service on each store, until show says that all is done.
func work(ctx context.Context, stores []*store.Store, tenants *customers.Customers, show func() (done bool, err error)) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for _, s := range stores {
		running.Go(func() { stop(service.Service{Store: s, HTTP: tenants.Client()}.Worker().Run(ctx)) })
	}
	for tick := time.Tick(time.Second / 2); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick:
		}
		if done, err := show(); done || err != nil {
			return err
		}
	}
}
