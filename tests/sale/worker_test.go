package sale_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/generated_example/sale"
	"github.com/rgen/rgen/generated_example/store"
	"github.com/rgen/rgen/internal/redistest"
)

const (
	shoppers  = 8
	buyers    = 5000
	payWithin = 100 * time.Millisecond
)

// worker buys, pays, expires and ships. When told to finish, it stops buying and waits for the
// queues to be empty, so the last worker to end leaves a finished sale.
var worker = redistest.NewRole("worker", func(p *redistest.Parent) error {
	seed, err1 := strconv.ParseUint(p.Args[0], 10, 64)
	s, err2 := store.New(p.Client())
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	var (
		shop              = sale.Sale{Store: s, PayWithin: payWithin}
		ctx, stop         = context.WithCancelCause(context.Background())
		shopping, serving sync.WaitGroup
		finishing         atomic.Bool
	)
	defer stop(nil)
	go func() {
		p.Next()
		finishing.Store(true)
	}()
	serving.Go(func() {
		// This lock has the lease of all the others, so its end shows the parent that a freeze has lasted.
		for ctx.Err() == nil {
			_ = s.Product.Do(ctx, store.SKU(p.Args[0]), func(held context.Context) error {
				<-held.Done()
				return nil
			})
		}
	})
	serving.Go(func() { stop(shop.Worker().Run(ctx)) })
	serving.Go(func() { stop(shop.Fulfil(ctx, nil)) })
	for i := range uint64(shoppers) {
		shopping.Go(func() {
			for random := rand.New(rand.NewPCG(seed, i)); !finishing.Load() && ctx.Err() == nil; {
				if err := visit(ctx, p, shop, random); err != nil {
					stop(err)
				}
			}
		})
	}
	shopping.Wait()
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		pending, err := shop.Pending(ctx)
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		if pending == 0 {
			break
		}
	}
	stop(nil)
	serving.Wait()
	return s.Close()
})

// visit makes one attempt to buy, and reports what the buyer is told.
func visit(ctx context.Context, p *redistest.Parent, shop sale.Sale, random *rand.Rand) error {
	order, err := shop.Buy(ctx, products[random.IntN(len(products))].SKU, random.Int64N(buyers))
	if errors.Is(err, sale.ErrSoldOut) || errors.Is(err, sale.ErrAlreadyBought) {
		return nil
	} else if err != nil {
		return err
	}
	say := func(event string) { p.Say("%s %d %s %d %d", event, order.ID, order.SKU, order.Buyer, order.Cents) }
	say("placed")

	switch random.IntN(10) {
	case 0, 1, 2:
		say("left")
		return nil
	case 3:
		time.Sleep(payWithin) // to race with the expiry
	}
	switch err := shop.Pay(ctx, order); {
	case err == nil:
		say("paid")
	case errors.Is(err, sale.ErrTooLate):
		say("late")
	default:
		return err
	}
	return nil
}
