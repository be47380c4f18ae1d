package sale

import (
	"context"
	"errors"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/generated_example/store"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/watermillredis"
)

// Fulfil ships paid orders through a Watermill router, until ctx ends.
func (s Sale) Fulfil(ctx context.Context, logger watermill.LoggerAdapter) error {
	config := watermillredis.SubscriberConfig{Client: s.Store.Client(), Concurrency: 8, Strict: true}
	subscriber, err := watermillredis.NewSubscriber(config, logger)
	if err != nil {
		return err
	}
	router, err := message.NewRouter(message.RouterConfig{}, logger)
	if err != nil {
		return err
	}
	router.AddConsumerHandler("ship", s.Store.Fulfil.Topic(), subscriber, watermillredis.Handler(s.Store.Fulfil, s.ship))
	return router.Run(ctx)
}

// ship may see an order twice, since Watermill delivers at least once. Only the first time is the
// order still as the message has it.
func (s Sale) ship(ctx context.Context, order store.Order) error {
	err := s.Store.Atomic(ctx, func(tx *runtime.Tx) {
		s.Store.Orders.In(tx).CompareAndSwap(order.ID, order, order.With(store.Shipped))
		s.Store.Shipped.In(tx).Add(order.SKU, 1)
	})
	if errors.Is(err, collection.ErrChanged) {
		return nil
	}
	return err
}
