package sale

import (
	"context"

	"github.com/rgen/rgen/generated_example/store"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
)

// Worker returns the worker that puts the units of unpaid orders back in stock.
func (s Sale) Worker() *worker.Worker {
	w := worker.New(worker.Concurrency(8))
	worker.Consume(w, s.Store.Unpaid, s.expire)
	return w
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
