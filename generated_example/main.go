// Command generated_example runs a flash sale, audits it, and exits with 1 if it does not add up.
//
// It uses the server that REDIS_URL names, under a prefix of its own that it removes afterwards, or
// else an embedded one. The code to copy from is in store/ and sale/.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/ThreeDotsLabs/watermill"

	"github.com/rgen/rgen/generated_example/sale"
	"github.com/rgen/rgen/generated_example/site"
	"github.com/rgen/rgen/generated_example/store"
)

const (
	attempts  = 5000
	atOnce    = 100
	clients   = 4
	payWithin = time.Second
)

var products = []sale.Product{
	{SKU: "console", Units: 50, Cents: 39900},
	{SKU: "headphones", Units: 100, Cents: 9900},
	{SKU: "keyboard", Units: 150, Cents: 5900},
	{SKU: "sneakers", Units: 200, Cents: 7900},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, os.Getenv("REDIS_URL"), attempts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The sale failed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, redisURL string, attempts int64) (err error) {
	site, err := site.Connect(ctx, redisURL, clients, store.New)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, site.Close(ctx)) }()
	fmt.Fprintf(out, "%d purchase attempts, %d at a time, through %d clients on %s\n", attempts, atOnce, clients, site)

	var shops []sale.Sale
	for _, s := range site.Stores {
		shops = append(shops, sale.Sale{Store: s, PayWithin: payWithin})
	}
	if err := shops[0].Open(ctx, products); err != nil {
		return err
	}
	crowd := &crowd{attempts: attempts}
	if err := sell(ctx, out, shops, crowd); err != nil {
		return err
	}

	totals, err := shops[0].Audit(ctx, products)
	if err != nil {
		return err
	}
	paid := crowd.paid.Load()
	if told := (sale.Totals{Shipped: paid, Expired: crowd.placed.Load() - paid}); totals != told {
		return fmt.Errorf("the orders are %+v, but buyers were told %+v", totals, told)
	}
	fmt.Fprintf(out, "Audit passed: %d orders shipped, %d expired; nothing oversold, lost or doubled.\n", totals.Shipped, totals.Expired)
	return nil
}

// sell runs the crowd and each shop's workers, and shows progress until the sale is finished.
func sell(ctx context.Context, out io.Writer, shops []sale.Sale, crowd *crowd) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	logger := watermill.NewSlogLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	for _, shop := range shops {
		running.Go(func() { stop(shop.Worker().Run(ctx)) })
		running.Go(func() { stop(shop.Fulfil(ctx, logger)) })
	}
	for i := range atOnce {
		running.Go(func() {
			if err := crowd.shop(ctx, shops[i%len(shops)]); err != nil {
				stop(err)
			}
		})
	}

	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick:
		}
		gone := crowd.gone()
		pending, err := shops[0].Pending(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s  %4d to expire or ship\n", crowd, pending)
		if gone && pending == 0 {
			return nil
		}
	}
}
