package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill"

	"github.com/rgen/rgen/generated_example/sale"
	salestore "github.com/rgen/rgen/generated_example/store"
	"github.com/rgen/rgen/generated_example/webhooks/customers"
	"github.com/rgen/rgen/generated_example/webhooks/service"
	hookstore "github.com/rgen/rgen/generated_example/webhooks/store"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/lock"
)

// maxBacklog keeps a queue that is left paused from filling the memory.
const maxBacklog = 2000

// runWebhooks sends events in waves, and now and then one that cannot be delivered.
func runWebhooks(ctx context.Context, redis *embedded.Server) error {
	s, err := hookstore.New(redis.Client())
	if err != nil {
		return err
	}
	defer func() { _ = s.Close() }()
	tenants := customers.Start()
	defer tenants.Close()

	return together(ctx, service.Service{Store: s, HTTP: tenants.Client()}.Worker().Run, every(time.Second, func(ctx context.Context, round int) error {
		tenants.Drain()
		if waiting, err := s.Hooks.Len(ctx); err != nil || waiting > maxBacklog {
			return err
		}
		if round%30 == 0 {
			if _, err := s.Hooks.Offer(ctx, hookstore.Event{Tenant: "garage", Endpoint: "garage/closed", Number: round}); err != nil {
				return err
			}
		}
		each := 1 + rand.N(3)
		if round%20 == 5 {
			each = 40
		}
		_, err := tenants.Send(ctx, s, each)
		return err
	}))
}

var products = []sale.Product{
	{SKU: "console", Units: 100_000, Cents: 39900},
	{SKU: "keyboard", Units: 100_000, Cents: 5900},
	{SKU: "sneakers", Units: 100_000, Cents: 7900},
}

// runSale sells at a walking pace, while somebody keeps counting the stock of one product.
func runSale(ctx context.Context, redis *embedded.Server) error {
	s, err := salestore.New(redis.Client())
	if err != nil {
		return err
	}
	defer func() { _ = s.Close() }()
	shop := sale.Sale{Store: s, PayWithin: 20 * time.Second}
	if err := shop.Open(ctx, products); err != nil {
		return err
	}
	tasks := []func(context.Context) error{
		shop.Worker().Run,
		func(ctx context.Context) error { return shop.Fulfil(ctx, watermill.NopLogger{}) },
		every(time.Second, func(ctx context.Context, _ int) error {
			return except(s.Product.Do(ctx, products[0].SKU, takeStock), lock.ErrLost) // as after a forced unlock
		}),
	}
	for _, p := range products {
		tasks = append(tasks, every(250*time.Millisecond, func(ctx context.Context, buyer int) error {
			order, err := shop.Buy(ctx, p.SKU, int64(buyer))
			if err == nil && rand.N(10) < 7 {
				err = shop.Pay(ctx, order)
			}
			return except(err, sale.ErrSoldOut, sale.ErrTooLate)
		}))
	}
	return together(ctx, tasks...)
}

func takeStock(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-time.After(12 * time.Second):
	}
	return nil
}

// except returns err, unless it is one of the expected.
func except(err error, expected ...error) error {
	if slices.ContainsFunc(expected, func(target error) bool { return errors.Is(err, target) }) {
		return nil
	}
	return err
}
