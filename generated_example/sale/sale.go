// Package sale is a flash sale that any number of processes can run, and crash in, together.
//
// A buyer may have one unit of each product, and every order raises the product's price by a cent.
// An order that is not paid in time returns its unit. Each step is one atomic commit.
package sale

import (
	"context"
	"time"

	"github.com/rgen/rgen/generated_example/store"
	"github.com/rgen/rgen/runtime"
)

// Product is what is on offer when the sale opens.
type Product struct {
	SKU          store.SKU
	Units, Cents int64
}

// Sale is one process's access to the sale.
type Sale struct {
	Store     *store.Store
	PayWithin time.Duration
}

// Open puts the products on sale. Call it once.
func (s Sale) Open(ctx context.Context, products []Product) error {
	return s.Store.Atomic(ctx, func(tx *runtime.Tx) {
		for _, p := range products {
			s.Store.Stock.In(tx).PutIfAbsent(p.SKU, p.Units)
			s.Store.Prices.In(tx).PutIfAbsent(p.SKU, p.Cents)
		}
	})
}
