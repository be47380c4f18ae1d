package watermillredis_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/components/cqrs"
	"github.com/ThreeDotsLabs/watermill/components/forwarder"
	"github.com/ThreeDotsLabs/watermill/components/requestreply"
	"github.com/ThreeDotsLabs/watermill/components/requeuer"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

func newLive(tb testing.TB, c *runtime.Client) *watermillredis.Live {
	live, err := watermillredis.NewLive(c, nil)
	return closing(tb, live, err)
}

func replyBackend(t *testing.T, c *runtime.Client, topicOf func(requestreply.OperationID) string) requestreply.Backend[int64] {
	live := newLive(t, c)
	backend, err := requestreply.NewPubSubBackend(requestreply.PubSubBackendConfig{
		Publisher:              live,
		SubscriberConstructor:  func(requestreply.PubSubBackendSubscribeParams) (message.Subscriber, error) { return live, nil },
		GenerateSubscribeTopic: func(p requestreply.PubSubBackendSubscribeParams) (string, error) { return topicOf(p.OperationID), nil },
		GeneratePublishTopic:   func(p requestreply.PubSubBackendPublishParams) (string, error) { return topicOf(p.OperationID), nil },
	}, requestreply.BackendPubsubJSONMarshaler[int64]{})
	must.Do(err)
	return backend
}

// serveOrders answers each order with its id.
func serveOrders(t *testing.T, c *runtime.Client, topic string, backend requestreply.Backend[int64]) {
	router := newRouter()
	processor, err := cqrs.NewCommandProcessorWithConfig(router, cqrs.CommandProcessorConfig{
		GenerateSubscribeTopic: func(cqrs.CommandProcessorGenerateSubscribeTopicParams) (string, error) { return topic, nil },
		SubscriberConstructor: func(cqrs.CommandProcessorSubscriberConstructorParams) (message.Subscriber, error) {
			return newSubscriber(t, config{Client: c, Concurrency: 8}), nil
		},
		Marshaler: cqrs.JSONMarshaler{},
	})
	must.Do(err)
	must.Do(processor.AddHandlers(requestreply.NewCommandHandlerWithResult("answer", backend,
		func(_ context.Context, o *order) (int64, error) { return o.ID, nil })))
	start(t, router)
}

func TestRequestReplyAnswersAllAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, topicOf := range map[string]func(requestreply.OperationID) string{
		"shared topic":  func(requestreply.OperationID) string { return "replies" },
		"topic of each": func(id requestreply.OperationID) string { return string(id) },
	} {
		t.Run(name, func(t *testing.T) {
			rdb := redistest.Start(t).Client(t)
			server, caller := newClient(t, rdb), newClient(t, rdb)
			newQueue(server, "Commands", queue.Config[[]byte]{})
			commands := newQueue(caller, "Commands", queue.Config[[]byte]{})
			serveOrders(t, server, commands.Topic(), replyBackend(t, server, topicOf))

			bus, err := cqrs.NewCommandBusWithConfig(newPublisher(t, caller), cqrs.CommandBusConfig{
				GeneratePublishTopic: func(cqrs.CommandBusGeneratePublishTopicParams) (string, error) { return commands.Topic(), nil },
				Marshaler:            cqrs.JSONMarshaler{},
			})
			must.Do(err)
			backend := replyBackend(t, caller, topicOf)
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			var requests sync.WaitGroup
			for id := range int64(120) {
				requests.Go(func() {
					reply, err := requestreply.SendWithReply(ctx, bus, backend, &order{ID: id})
					if err = errors.Join(err, reply.Error); err != nil || reply.HandlerResult != id {
						t.Errorf("request %d: got %d, %v", id, reply.HandlerResult, err)
					}
				})
			}
			requests.Wait()
			redistest.Eventually(t, func(ctx context.Context) error { return leftovers(ctx, rdb) })
		})
	}
}

// leftovers fails for the channels of replies, and for keys that never expire.
func leftovers(ctx context.Context, rdb *redis.Client) error {
	keys := slices.DeleteFunc(rdb.Keys(ctx, "*").Val(), func(key string) bool { return rdb.PTTL(ctx, key).Val() > 0 })
	if left := append(keys, rdb.PubSubChannels(ctx, "*watermill*").Val()...); len(left) > 0 {
		return fmt.Errorf("left over: %s", strings.Join(left, " "))
	}
	return nil
}

func TestLiveReachesEverySubscriptionAndRepeatsAfterANack(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		live := newLive(t, c)
		must.Do(live.Publish("news", message.NewMessage("too early", nil)))
		first, err := live.Subscribe(t.Context(), "news")
		must.Do(err)
		second, err := live.Subscribe(t.Context(), "news")
		must.Do(err)
		sent := []*message.Message{message.NewMessage("1", []byte{0, 0xff}), message.NewMessage("2", nil)}
		sent[0].Metadata.Set("tenant", "a")
		must.Do(live.Publish("news", sent...))

		for _, messages := range []<-chan *message.Message{first, second} {
			refused := next(t, messages)
			refused.Metadata.Set("tenant", "changed")
			refused.Nack()
			for _, want := range sent {
				got := next(t, messages)
				if got.Ack(); !got.Equals(want) {
					t.Errorf("got %+v, want %+v", got, want)
				}
			}
		}
		if live.Publish("") == nil || live.Publish("news", nil) == nil {
			t.Error("bad input was accepted")
		}
		must.Do(live.Close())
		_, err = live.Subscribe(t.Context(), "news")
		if next(t, first) != nil || !errors.Is(err, watermillredis.ErrClosed) || !errors.Is(live.Publish("news", sent...), watermillredis.ErrClosed) {
			t.Errorf("it works after Close: %v", err)
		}
	})
}

func TestForwarderMovesMessagesOutOfAnOutbox(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q, outbox := newQueue(c, "Orders", queue.Config[order]{}), newQueue(c, "Outbox", queue.Config[[]byte]{})
		router := newRouter()
		_, err := forwarder.NewForwarder(newSubscriber(t, config{Client: c}), newPublisher(t, c), watermill.NopLogger{},
			forwarder.Config{ForwarderTopic: outbox.Topic(), Router: router})
		must.Do(err)
		start(t, router)

		pub := forwarder.NewPublisher(newPublisher(t, c), forwarder.PublisherConfig{ForwarderTopic: outbox.Topic()})
		must.Do(pub.Publish(q.Topic(), encoded(q, "a", order{ID: 0}), encoded(q, "b", order{ID: 1})))
		for id, uuid := range []string{"a", "b"} {
			if d := take(t, q); d.Value.ID != int64(id) || d.Headers[watermillredis.UUIDHeader] != uuid {
				t.Errorf("got %v with %v", d.Value, d.Headers)
			}
		}
		awaitCounts(t, outbox, queue.Stats{})
	})
}

func TestRequeuerReturnsPoisonedMessages(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q, poisoned := newQueue(c, "Jobs", unforgiving), newQueue(c, "Poisoned", unforgiving)
		pub, sub, router := newPublisher(t, c), newSubscriber(t, config{Client: c}), newRouter()
		poison, err := middleware.PoisonQueue(pub, poisoned.Topic())
		must.Do(err)
		retries := make(chan string, 3)
		router.AddConsumerHandler("work", q.Topic(), sub, func(msg *message.Message) error {
			if retries <- msg.Metadata[requeuer.RetriesKey]; msg.Metadata[requeuer.RetriesKey] != "2" {
				return errFailed
			}
			return nil
		}).AddMiddleware(poison, middleware.Timeout(patience))
		_, err = requeuer.NewRequeuer(requeuer.Config{
			Subscriber: sub, SubscribeTopic: poisoned.Topic(), Publisher: pub, Router: router,
			GeneratePublishTopic: func(p requeuer.GeneratePublishTopicParams) (string, error) {
				return p.Message.Metadata[middleware.PoisonedTopicKey], nil
			},
		}, watermill.NopLogger{})
		must.Do(err)
		start(t, router)

		offer(t, q, 1)
		for _, want := range []string{"", "1", "2"} {
			if got := next(t, retries); got != want {
				t.Errorf("got %q retries, want %q", got, want)
			}
		}
		awaitCounts(t, q, queue.Stats{})
		awaitCounts(t, poisoned, queue.Stats{})
	})
}
