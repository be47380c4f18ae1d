package watermillredis_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

const (
	patience = time.Minute
	never    = time.Hour // as a lease, backoff or timeout that a test must not depend on
)

type order struct {
	ID  int64
	SKU string
}

func TestMain(m *testing.M) {
	// Watermill's suite and router leave goroutines of their own behind.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/ThreeDotsLabs/watermill/pubsub/tests.TestReconnect.func2"),
		goleak.IgnoreAnyFunction("github.com/ThreeDotsLabs/watermill/message.(*Router).watchAllHandlersStopped.func1"),
	)
}

func closing[T io.Closer](tb testing.TB, c T, err error) T {
	tb.Helper()
	must.Do(err)
	tb.Cleanup(func() { must.Do(c.Close()) })
	return c
}

func newClient(tb testing.TB, rdb redis.UniversalClient, opts ...runtime.Option) *runtime.Client {
	c, err := runtime.New(rdb, opts...)
	return closing(tb, c, err)
}

// each runs test on the embedded server and on a real one.
func each(t *testing.T, test func(t *testing.T, c *runtime.Client)) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) { test(t, newClient(t, rdb)) })
}

func newPublisher(tb testing.TB, c *runtime.Client) *watermillredis.Publisher {
	pub, err := watermillredis.NewPublisher(watermillredis.PublisherConfig{Client: c}, nil)
	return closing(tb, pub, err)
}

func newSubscriber(tb testing.TB, config watermillredis.SubscriberConfig) *watermillredis.Subscriber {
	sub, err := watermillredis.NewSubscriber(config, nil)
	return closing(tb, sub, err)
}

func subscribe(tb testing.TB, config watermillredis.SubscriberConfig, topic string) <-chan *message.Message {
	messages, err := newSubscriber(tb, config).Subscribe(tb.Context(), topic)
	must.Do(err)
	return messages
}

// newQueue declares a queue as generated code does.
func newQueue[V any](c *runtime.Client, name string, config queue.Config[V]) queue.Queue[V] {
	return queue.New(c, runtime.Name{Object: name}, config)
}

func encoded[V any](to watermillredis.Source[V], uuid string, value V) *message.Message {
	payload, err := to.Codec().Marshal(value)
	must.Do(err)
	return message.NewMessage(uuid, payload)
}

func offer(tb testing.TB, q queue.Queue[int], n int) {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	_, err := q.OfferAll(tb.Context(), values)
	must.Do(err)
}

// next returns what comes next on a channel, or the zero value once it is closed.
func next[T any](tb testing.TB, from <-chan T) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		tb.Fatal("nothing came")
	}
	return value
}

func take[V any](tb testing.TB, q queue.Queue[V]) *queue.Delivery[V] {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	d, err := q.Take(ctx)
	must.Do(err)
	return d
}

func hasCounts[V any](ctx context.Context, q queue.Queue[V], want queue.Stats) error {
	got, err := q.Stats(ctx)
	if got.Age = 0; err == nil && got != want {
		err = fmt.Errorf("%s has %+v, want %+v", q.Topic(), got, want)
	}
	return err
}

func awaitCounts[V any](tb testing.TB, q queue.Queue[V], want queue.Stats) {
	tb.Helper()
	redistest.Eventually(tb, func(ctx context.Context) error { return hasCounts(ctx, q, want) })
}

func deadLetters[V any](tb testing.TB, q queue.Queue[V]) (letters []queue.DeadLetter[V]) {
	for letter, err := range q.DeadLetters(tb.Context()) {
		must.Do(err)
		letters = append(letters, letter)
	}
	return letters
}

func newRouter() *message.Router {
	router, err := message.NewRouter(message.RouterConfig{CloseTimeout: patience}, nil)
	must.Do(err)
	return router
}

func start(tb testing.TB, router *message.Router) {
	ended := make(chan error, 1)
	go func() { ended <- router.Run(context.Background()) }()
	tb.Cleanup(func() {
		must.Do(router.Close())
		must.Do(next(tb, ended))
	})
	next(tb, router.Running())
}
