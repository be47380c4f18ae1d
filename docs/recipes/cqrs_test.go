package recipes_test

import (
	"context"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill/components/cqrs"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/docs/recipes/internal/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/watermillredis"
	"github.com/rgen/rgen/watermillredis/cqrsredis"
)

type (
	Lend     struct{ Book, Reader string }
	Return   struct{ Book string }
	Lent     struct{ Book, Reader string }
	Returned struct{ Book string }
)

func (e Lent) Key() string     { return e.Book }
func (e Returned) Key() string { return e.Book }

// eventBus puts the key of each event in the header that the schema orders by.
func eventBus(s *store.Store, pub message.Publisher) (*cqrs.EventBus, error) {
	return cqrs.NewEventBusWithConfig(pub, cqrs.EventBusConfig{
		GeneratePublishTopic: func(cqrs.GenerateEventPublishTopicParams) (string, error) { return s.Events.Topic(), nil },
		OnPublish: func(p cqrs.OnEventSendParams) error {
			p.Message.Metadata.Set("book", p.Event.(interface{ Key() string }).Key())
			return nil
		},
		Marshaler: cqrs.JSONMarshaler{},
	})
}

// project keeps the read model, which says who has each book.
func project(s *store.Store, router *message.Router) error {
	processor, err := cqrs.NewEventGroupProcessorWithConfig(router, cqrs.EventGroupProcessorConfig{
		GenerateSubscribeTopic: func(cqrs.EventGroupProcessorGenerateSubscribeTopicParams) (string, error) {
			return s.Events.Topic(), nil
		},
		SubscriberConstructor: cqrsredis.EventGroups(watermillredis.SubscriberConfig{Client: s.Client(), Concurrency: 8, FromStart: true}, nil),
		AckOnUnknownEvent:     true,
		Marshaler:             cqrs.JSONMarshaler{},
	})
	if err != nil {
		return err
	}
	return processor.AddHandlersGroup("loans",
		cqrs.NewGroupEventHandler(func(ctx context.Context, e *Lent) error { return s.Loans.Put(ctx, e.Book, e.Reader) }),
		cqrs.NewGroupEventHandler(func(ctx context.Context, e *Returned) error {
			_, err := s.Loans.Delete(ctx, e.Book)
			return err
		}),
	)
}

// rebuild makes the read model again, while the application runs. After an error, call it again.
func rebuild(ctx context.Context, s *store.Store) error {
	loans := s.Events.Group("loans")
	if err := loans.Pause(ctx); err != nil {
		return err
	}
	if err := loans.Replay(ctx, time.Time{}); err != nil { // returns once no handler is running
		return err
	}
	if err := s.Loans.Clear(ctx); err != nil {
		return err
	}
	return loans.Resume(ctx)
}

// decide turns commands into events.
func decide(s *store.Store, router *message.Router, events *cqrs.EventBus) error {
	processor, err := cqrs.NewCommandProcessorWithConfig(router, cqrs.CommandProcessorConfig{
		GenerateSubscribeTopic: func(cqrs.CommandProcessorGenerateSubscribeTopicParams) (string, error) {
			return s.Commands.Topic(), nil
		},
		SubscriberConstructor: cqrsredis.Commands(watermillredis.SubscriberConfig{Client: s.Client()}, nil),
		Marshaler:             cqrs.JSONMarshaler{},
	})
	if err != nil {
		return err
	}
	return processor.AddHandlers(
		cqrs.NewCommandHandler("lend", func(ctx context.Context, c *Lend) error { return events.Publish(ctx, Lent(*c)) }),
		cqrs.NewCommandHandler("return", func(ctx context.Context, c *Return) error { return events.Publish(ctx, Returned(*c)) }),
	)
}

func Example_rebuildAReadModel() {
	s, _, closeAll := open()
	defer closeAll()
	ctx := context.Background()

	pub := must.Get(watermillredis.NewPublisher(watermillredis.PublisherConfig{Client: s.Client()}, nil))
	commands := must.Get(cqrs.NewCommandBusWithConfig(pub, cqrs.CommandBusConfig{
		GeneratePublishTopic: func(cqrs.CommandBusGeneratePublishTopicParams) (string, error) { return s.Commands.Topic(), nil },
		Marshaler:            cqrs.JSONMarshaler{},
	}))
	router := must.Get(message.NewRouter(message.RouterConfig{}, nil))
	router.AddMiddleware(watermillredis.Middleware)
	must.Do(decide(s, router, must.Get(eventBus(s, pub))))
	must.Do(project(s, router))
	go func() { must.Do(router.Run(ctx)) }()
	<-router.Running()
	defer func() { must.Do(router.Close()) }()

	// show waits until all has been handled, and prints the read model.
	show := func() {
		for must.Get(s.Commands.Group("lend").Len(ctx))+must.Get(s.Commands.Group("return").Len(ctx))+must.Get(s.Events.Group("loans").Len(ctx)) > 0 {
			time.Sleep(time.Millisecond)
		}
		fmt.Println(must.Get(s.Loans.GetAll(ctx, "Emma", "Ulysses", "Walden")))
	}
	must.Do(commands.Send(ctx, Lend{"Emma", "Ann"}))
	must.Do(commands.Send(ctx, Lend{"Walden", "Bo"}))
	show()
	must.Do(commands.Send(ctx, Return{"Emma"}))
	must.Do(s.Loans.Put(ctx, "Ulysses", "a bug"))
	show()
	must.Do(rebuild(ctx, s))
	show()
	// Output:
	// map[Emma:Ann Walden:Bo]
	// map[Ulysses:a bug Walden:Bo]
	// map[Walden:Bo]
}
