package sale

import (
	"context"

	"github.com/rgen/rgen/generated_example/store"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// Expire returns the units of unpaid orders to stock, until ctx ends.
func (s Sale) Expire(ctx context.Context) error {
	return s.Store.Unpaid.Consume(ctx, s.expire, queue.Concurrency(8))
}

// expire acknowledges the message in the commit, so the unit returns exactly once however often the
// message is delivered.
func (s Sale) expire(ctx context.Context, d *queue.Delivery[store.Order]) error {
	order := d.Value
	return s.Store.Atomic(ctx, func(tx *runtime.Tx) {
		d.In(tx).Ack()
		s.Store.Stock.In(tx).Add(order.SKU, 1)
		s.Store.Buyers.Of(order.SKU).In(tx).Remove(order.Buyer)
		s.Store.Orders.In(tx).Put(order.ID, order.With(store.Expired))
	})
}
