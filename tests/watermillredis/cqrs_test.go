package watermillredis_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/components/cqrs"
	"github.com/ThreeDotsLabs/watermill/components/requeuer"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
	"github.com/rgen/rgen/watermillredis/cqrsredis"
)

type (
	lendBook     struct{ Book, Step int }
	returnBook   struct{ Book, Step int }
	bookLent     struct{ Book, Step int }
	bookReturned struct{ Book, Step int }
)

// transport is what an application needs of a Pub/Sub.
type transport struct {
	pub      message.Publisher
	commands cqrs.CommandProcessorSubscriberConstructorFn
	events   cqrs.EventProcessorSubscriberConstructorFn
	groups   cqrs.EventGroupProcessorSubscriberConstructorFn
}

func always[P any](sub message.Subscriber) func(P) (message.Subscriber, error) {
	return func(P) (message.Subscriber, error) { return sub, nil }
}

func onGoChannel(t *testing.T, config gochannel.Config) transport {
	ch := closing(t, gochannel.NewGoChannel(config, nil), nil)
	return transport{
		ch, always[cqrs.CommandProcessorSubscriberConstructorParams](ch), always[cqrs.EventProcessorSubscriberConstructorParams](ch),
		always[cqrs.EventGroupProcessorSubscriberConstructorParams](ch),
	}
}

func onRedis(t *testing.T, c config, logger watermill.LoggerAdapter) transport {
	return transport{newPublisher(t, c.Client), cqrsredis.Commands(c, logger), cqrsredis.Events(c, logger), cqrsredis.EventGroups(c, logger)}
}

// sightings are what handlers have seen, in order for each name.
type sightings struct {
	mu   sync.Mutex
	all  map[string][]string
	each chan bool
}

func newSightings() *sightings {
	return &sightings{all: map[string][]string{}, each: make(chan bool, 1000)}
}

func (s *sightings) note(name string, what any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all[name] = append(s.all[name], fmt.Sprintf("%T%v", what, what))
	s.each <- true
	return nil
}

func (s *sightings) after(t *testing.T, n int) map[string][]string {
	for range n {
		next(t, s.each)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.all)
}

func sameSightings(t *testing.T, got, want map[string][]string) {
	if !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("\nrgen:      %v\nGoChannel: %v", got, want)
	}
}

func commandBus(on transport) *cqrs.CommandBus {
	bus, err := cqrs.NewCommandBusWithConfig(on.pub, cqrs.CommandBusConfig{
		GeneratePublishTopic: func(cqrs.CommandBusGeneratePublishTopicParams) (string, error) { return "commands", nil },
		Marshaler:            cqrs.JSONMarshaler{},
	})
	must.Do(err)
	return bus
}

func handleCommands(router *message.Router, on transport, handlers ...cqrs.CommandHandler) {
	processor, err := cqrs.NewCommandProcessorWithConfig(router, cqrs.CommandProcessorConfig{
		GenerateSubscribeTopic: func(cqrs.CommandProcessorGenerateSubscribeTopicParams) (string, error) { return "commands", nil },
		SubscriberConstructor:  on.commands, Marshaler: cqrs.JSONMarshaler{},
	})
	must.Do(err)
	must.Do(processor.AddHandlers(handlers...))
}

// library has two commands on one topic, which are sent before it starts, and two handlers of one event.
func library(t *testing.T, on transport) map[string][]string {
	commands, router, seen := commandBus(on), newRouter(), newSightings()
	for book := range 10 {
		must.Do(errors.Join(commands.Send(t.Context(), lendBook{Book: book}), commands.Send(t.Context(), returnBook{Book: book})))
	}
	events, err := cqrs.NewEventBusWithConfig(on.pub, cqrs.EventBusConfig{
		GeneratePublishTopic: func(p cqrs.GenerateEventPublishTopicParams) (string, error) { return p.EventName, nil },
		Marshaler:            cqrs.JSONMarshaler{},
	})
	must.Do(err)
	handleCommands(router, on,
		cqrs.NewCommandHandler("lend", func(ctx context.Context, c *lendBook) error { return events.Publish(ctx, bookLent(*c)) }),
		cqrs.NewCommandHandler("return", func(_ context.Context, c *returnBook) error { return seen.note("return", *c) }),
	)
	processor, err := cqrs.NewEventProcessorWithConfig(router, cqrs.EventProcessorConfig{
		GenerateSubscribeTopic: func(p cqrs.EventProcessorGenerateSubscribeTopicParams) (string, error) { return p.EventName, nil },
		SubscriberConstructor:  on.events, Marshaler: cqrs.JSONMarshaler{},
	})
	must.Do(err)
	for _, name := range []string{"remind", "count"} {
		must.Do(processor.AddHandlers(cqrs.NewEventHandler(name, func(_ context.Context, e *bookLent) error { return seen.note(name, *e) })))
	}
	start(t, router)
	all := seen.after(t, 30)
	for _, list := range all {
		slices.Sort(list) // GoChannel keeps no order here
	}
	return all
}

func TestCQRSBehavesAsOnGoChannel(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		sameSightings(t, library(t, onRedis(t, config{Client: c}, nil)), library(t, onGoChannel(t, gochannel.Config{Persistent: true})))
	})
}

// ledgers has two groups of handlers, which get events of two types from one topic. Each event fails once.
func ledgers(t *testing.T, on transport) map[string][]string {
	const books, steps = 4, 6
	router, seen := newRouter(), newSightings()
	processor, err := cqrs.NewEventGroupProcessorWithConfig(router, cqrs.EventGroupProcessorConfig{
		GenerateSubscribeTopic: func(cqrs.EventGroupProcessorGenerateSubscribeTopicParams) (string, error) { return "Events", nil },
		SubscriberConstructor:  on.groups, Marshaler: cqrs.JSONMarshaler{},
	})
	must.Do(err)
	for _, name := range []string{"shelf", "fees"} {
		var failed sync.Map
		handle := func(book int, event any) error {
			if _, again := failed.LoadOrStore(event, true); !again {
				return errFailed
			}
			return seen.note(name+strconv.Itoa(book), event)
		}
		must.Do(processor.AddHandlersGroup(name,
			cqrs.NewGroupEventHandler(func(_ context.Context, e *bookLent) error { return handle(e.Book, *e) }),
			cqrs.NewGroupEventHandler(func(_ context.Context, e *bookReturned) error { return handle(e.Book, *e) }),
		))
	}
	start(t, router)
	for n := range books * steps {
		event := bookLent{Book: n / steps, Step: n % steps}
		msg, err := cqrs.JSONMarshaler{}.Marshal([]any{event, bookReturned(event)}[n%2])
		must.Do(err)
		msg.Metadata.Set("partition_key", strconv.Itoa(event.Book))
		must.Do(on.pub.Publish("Events", msg))
	}
	return seen.after(t, 2*books*steps)
}

func TestOrderedEventsBehaveAsOnGoChannel(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		queue.NewTopic(c, runtime.Name{Object: "Events"}, queue.Config[[]byte]{Codec: codec.Raw[[]byte](), OrderByHeader: "partition_key"})
		on := onRedis(t, config{Client: c, Concurrency: 8, Backoff: time.Millisecond}, nil)
		sameSightings(t, ledgers(t, on), ledgers(t, onGoChannel(t, gochannel.Config{BlockPublishUntilSubscriberAck: true})))
		if err := on.pub.Publish("Events", message.NewMessage("", nil)); !errors.Is(err, queue.ErrNoHeader) {
			t.Errorf("without a key: %v", err)
		}
	})
}

const requeueDelay = 30 * time.Millisecond

// requeueing has a command that fails twice, and each time comes back by way of a poison queue.
func requeueing(t *testing.T, on transport, sub message.Subscriber) (_ map[string][]string, took time.Duration) {
	router, seen := newRouter(), newSightings()
	_, err := requeuer.NewRequeuer(requeuer.Config{
		Subscriber: sub, SubscribeTopic: "poison", Publisher: on.pub, Router: router,
		GeneratePublishTopic: func(p requeuer.GeneratePublishTopicParams) (string, error) {
			return p.Message.Metadata[middleware.PoisonedTopicKey], nil
		},
	}, watermill.NopLogger{})
	must.Do(err)
	poison, err := middleware.PoisonQueue(on.pub, "poison")
	must.Do(err)
	later := &middleware.DelayOnError{InitialInterval: requeueDelay, MaxInterval: time.Minute, Multiplier: 2}
	router.AddMiddleware(poison, later.Middleware, watermillredis.Middleware)
	handleCommands(router, on, cqrs.NewCommandHandler("lend", func(ctx context.Context, _ *lendBook) error {
		metadata := cqrs.OriginalMessageFromCtx(ctx).Metadata
		if _ = seen.note("lend", metadata[requeuer.RetriesKey]+" "+metadata["_watermill_delayed_for"]); metadata[requeuer.RetriesKey] != "2" {
			return errFailed
		}
		return nil
	}))
	start(t, router)
	began := time.Now()
	must.Do(commandBus(on).Send(t.Context(), lendBook{}))
	return seen.after(t, 3), time.Since(began)
}

func TestDelayedRequeueBehavesAsOnGoChannel(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		control := onGoChannel(t, gochannel.Config{})
		want, _ := requeueing(t, control, control.pub.(message.Subscriber))
		got, took := requeueing(t, onRedis(t, config{Client: c, Backoff: never}, nil), newSubscriber(t, config{Client: c, ConsumerGroup: "requeuer"}))
		if sameSightings(t, got, want); took < 3*requeueDelay {
			t.Errorf("the delays took %v", took)
		}
	})
}

// errorLog passes on the errors that are logged.
type errorLog struct {
	watermill.NopLogger
	lines chan string
}

func (l errorLog) With(watermill.LogFields) watermill.LoggerAdapter { return l }
func (l errorLog) Error(what string, err error, _ watermill.LogFields) {
	l.lines <- what + ": " + err.Error()
}

func TestMiddlewarePassesOnTheErrorOfACQRSHandler(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "commands", queue.Config[[]byte]{Codec: codec.Raw[[]byte](), Backoff: queue.NoBackoff, MaxAttempts: 2})
		log, router := errorLog{lines: make(chan string, 9)}, newRouter()
		on := onRedis(t, config{Client: c}, log)
		later := &middleware.DelayOnError{InitialInterval: time.Millisecond, MaxInterval: time.Millisecond, Multiplier: 1}
		router.AddMiddleware(later.Middleware, watermillredis.Middleware)
		handleCommands(router, on, cqrs.NewCommandHandler("lend", func(_ context.Context, c *lendBook) error {
			return []error{queue.Permanent(errFailed), queue.RetryAfter(errFailed, never), queue.Snooze(never)}[c.Book]
		}))
		start(t, router)
		for book := range 3 {
			must.Do(commandBus(on).Send(t.Context(), lendBook{Book: book}))
		}
		awaitCounts(t, q, queue.Stats{Dead: 1, Delayed: 2})
		if dead := deadLetters(t, q)[0]; dead.Attempts != 1 || dead.Reason != errFailed.Error() {
			t.Errorf("got %+v", dead)
		}
		if line := next(t, log.lines); !strings.Contains(line, "dead letters") || !strings.Contains(line, errFailed.Error()) {
			t.Errorf("logged %q", line)
		}

		second, err := on.commands(cqrs.CommandProcessorSubscriberConstructorParams{HandlerName: "return"})
		if _, err = closing(t, second, err).Subscribe(t.Context(), "commands"); err == nil || !strings.Contains(err.Error(), `"lend" and "return"`) {
			t.Errorf("a second handler of a queue: %v", err)
		}
	})
}
