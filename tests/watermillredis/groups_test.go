package watermillredis_test

import (
	"context"
	"testing"

	"github.com/ThreeDotsLabs/watermill/components/cqrs"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

func TestCQRSWithTwoGroups(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		bus, err := cqrs.NewEventBusWithConfig(newPublisher(t, c), cqrs.EventBusConfig{
			GeneratePublishTopic: func(p cqrs.GenerateEventPublishTopicParams) (string, error) { return p.EventName, nil },
			Marshaler:            cqrs.JSONMarshaler{},
		})
		must(t, err)
		router := newRouter(t)
		processor, err := cqrs.NewEventProcessorWithConfig(router, cqrs.EventProcessorConfig{
			GenerateSubscribeTopic: func(p cqrs.EventProcessorGenerateSubscribeTopicParams) (string, error) { return p.EventName, nil },
			SubscriberConstructor: func(p cqrs.EventProcessorSubscriberConstructorParams) (message.Subscriber, error) {
				return newSubscriber(t, config{Client: c, ConsumerGroup: p.HandlerName}), nil
			},
			Marshaler: cqrs.JSONMarshaler{},
		})
		must(t, err)
		seen := map[string]chan int64{"billing": make(chan int64, 20), "email": make(chan int64, 20)}
		for group, ids := range seen {
			must(t, processor.AddHandlers(cqrs.NewEventHandler(group, func(_ context.Context, o *order) error {
				ids <- o.ID
				return nil
			})))
		}
		start(t, router)

		for id := range int64(10) {
			must(t, bus.Publish(t.Context(), order{ID: id}))
		}
		for group, ids := range seen {
			for want := range int64(10) {
				if got := next(t, ids); got != want {
					t.Fatalf("%s got %d, want %d", group, got, want)
				}
			}
		}
	})
}

func TestTypedTopicSharesItsGroupsWithWatermill(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		paid := queue.NewTopic(c, runtime.Name{Object: "Paid"}, queue.Config[order]{Groups: []string{"billing", "email"}})
		must(t, paid.Publish(t.Context(), order{ID: 1}))
		must(t, newPublisher(t, c).Publish(paid.Topic(), encoded(t, paid, "", order{ID: 2})))

		billed, router := make(chan order, 2), newRouter(t)
		sub := newSubscriber(t, config{Client: c, ConsumerGroup: "billing", Strict: true})
		router.AddConsumerHandler("bill", paid.Topic(), sub, watermillredis.Handler(paid, func(_ context.Context, o order) error {
			billed <- o
			return nil
		}))
		start(t, router)
		for _, want := range []int64{1, 2} {
			if a, b := next(t, billed), take(t, paid.Group("email")).Value; a.ID != want || b.ID != want {
				t.Errorf("got %v and %v, want order %d", a, b, want)
			}
		}
	})
}
