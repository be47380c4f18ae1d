package queue_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	engine "github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	jobsKey  = "rgen:v1:queue:{Jobs}"
	patience = time.Minute
)

var (
	jobs    = runtime.Name{Object: "Jobs"}
	errBoom = errors.New("boom")
)

type (
	config   = queue.Config[int]
	delivery = queue.Delivery[int]
)

// rig is a test with a server of its own.
type rig struct {
	*testing.T
	ctx    context.Context // ends if the test hangs
	rdb    redis.UniversalClient
	client *runtime.Client
}

func newRig(t *testing.T, rdb redis.UniversalClient) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx, rdb: rdb}
	r.client = r.newClient(rdb)
	return r
}

// each runs test on the embedded server and on a real one.
func each(t *testing.T, test func(t *rig)) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) { test(newRig(t, rdb)) })
}

// proxied returns a rig on a real server, and a second client that reaches it through a proxy.
func proxied(t *testing.T, opts ...runtime.Option) (*rig, *runtime.Client, *redistest.Proxy) {
	t.Parallel()
	server := redistest.Start(t)
	rdb, proxy := redistest.Connect(t, server)
	r := newRig(t, server.Client(t))
	return r, r.newClient(rdb, opts...), proxy
}

func (t *rig) newClient(rdb redis.UniversalClient, opts ...runtime.Option) *runtime.Client {
	c := must.Get(runtime.New(rdb, opts...))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// jobs returns the queue that most tests use. Unless the lease is set, no renewal falls in a test.
func (t *rig) jobs(c config) queue.Delayed[int] {
	if c.Lease == 0 {
		c.Lease = time.Hour
	}
	return queue.NewDelayed(t.client, jobs, c)
}

// storeOf returns a queue as the tools see it.
func storeOf(q engine.Source) *queuestore.Queue { return engine.FeedOf(q).Queue }

// resolve returns a queue as Watermill finds it.
func (t *rig) resolve(label string) *queuestore.Queue {
	q, _ := queuestore.Resolve((*core.Client)(t.client), label)
	return q
}

// expire ends leases in Redis, as the death of their holder would.
func (t *rig) expire(ids ...string) {
	for _, id := range ids {
		t.ok(t.rdb.ZAddXX(t.ctx, jobsKey+"/leased", redis.Z{Score: 1, Member: id}).Err())
	}
}

func (t *rig) ok(err error) {
	t.Helper()
	t.fails(err, nil)
}

func (t *rig) fails(got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func (t *rig) equal(got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

type counted interface {
	Stats(context.Context) (queue.Stats, error)
}

func (t *rig) counts(q counted) queue.Stats {
	s := must.Get(q.Stats(t.ctx))
	s.Age = 0
	return s
}

func (t *rig) awaitCounts(q counted, want queue.Stats) {
	t.Helper()
	redistest.Eventually(t, func(context.Context) error {
		if got := t.counts(q); got != want {
			return fmt.Errorf("got %+v, want %+v", got, want)
		}
		return nil
	})
}

// awaitListener returns once a client has subscribed to the channel.
func (t *rig) awaitListener(channel string) {
	t.Helper()
	redistest.Eventually(t, func(ctx context.Context) error {
		if must.Get(t.rdb.PubSubNumSub(ctx, channel).Result())[channel] == 0 {
			return errors.New("nobody listens to " + channel)
		}
		return nil
	})
}

func (t *rig) keys() []string { return must.Get(t.rdb.Keys(t.ctx, "*:queue:*").Result()) }

// drain acknowledges all that is ready, and returns the values.
func drain[V any](t *rig, q queue.Queue[V]) (values []V) {
	t.Helper()
	for ds := must.Get(q.PollN(t.ctx, 100)); len(ds) > 0; ds = must.Get(q.PollN(t.ctx, 100)) {
		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
			for _, d := range ds {
				values = append(values, d.Value)
				d.In(tx).Ack()
			}
		}))
	}
	return values
}

func letters[V any](t *rig, q queue.Queue[V]) (all []queue.DeadLetter[V]) {
	for letter, err := range q.DeadLetters(t.ctx) {
		all = append(all, must.Get(letter, err))
	}
	return all
}

// consume starts a consumer. Stop cancels it and returns its error.
func consume[V any](t *rig, q queue.Queue[V], handler func(context.Context, *queue.Delivery[V]) error, opts ...queue.ConsumeOption) (stop func() error) {
	ctx, cancel := context.WithCancel(t.ctx)
	done := start(func() error { return q.Consume(ctx, handler, opts...) })
	return func() error {
		cancel()
		return await(t, done)
	}
}

func start[T any](call func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- call() }()
	return result
}

func await[T any](t *rig, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-t.ctx.Done():
		t.Fatal("waited in vain")
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func upTo(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}
