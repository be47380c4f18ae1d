package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/rgen/rgen/generated_example/sale"
)

const (
	buyers    = 3000
	payChance = 0.7
)

// crowd plays the buyers, and counts what they are told.
type crowd struct {
	attempts      int64
	begun, ended  atomic.Int64
	placed, paid  atomic.Int64
	soldOut, dups atomic.Int64
}

// shop makes one attempt after another, until the crowd has made them all.
func (c *crowd) shop(ctx context.Context, shop sale.Sale) error {
	for c.begun.Add(1) <= c.attempts {
		order, err := shop.Buy(ctx, products[rand.N(len(products))].SKU, rand.Int64N(buyers))
		if err == nil {
			c.placed.Add(1)
			if rand.Float64() < payChance {
				if err = shop.Pay(ctx, order); err == nil {
					c.paid.Add(1)
				}
			}
		}
		switch {
		case errors.Is(err, sale.ErrSoldOut):
			c.soldOut.Add(1)
		case errors.Is(err, sale.ErrAlreadyBought):
			c.dups.Add(1)
		case err != nil && !errors.Is(err, sale.ErrTooLate):
			return err
		}
		c.ended.Add(1)
	}
	return nil
}

func (c *crowd) gone() bool { return c.ended.Load() == c.attempts }

func (c *crowd) String() string {
	return fmt.Sprintf("%4d attempts  %4d orders  %4d paid  %4d sold out  %4d repeat buyers",
		c.ended.Load(), c.placed.Load(), c.paid.Load(), c.soldOut.Load(), c.dups.Load())
}
