package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBoom = errors.New("boom")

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
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	c := must.Get(runtime.New(rdb, runtime.Logger(slog.New(slog.DiscardHandler))))
	t.Cleanup(func() { _ = c.Close() })
	return &rig{t, ctx, rdb, c}
}

// each runs test on the embedded server and on a real one.
func each(t *testing.T, test func(t *rig)) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) { test(newRig(t, rdb)) })
}

// filled returns a queue that holds the numbers below n.
func (t *rig) filled(name string, c config, n int) queue.Queue[int] {
	q, values := queue.New(t.client, runtime.Name{Object: name}, c), make([]int, n)
	for i := range values {
		values[i] = i
	}
	must.Get(q.OfferAll(t.ctx, values))
	return q
}

// run starts a worker. Stop cancels it and returns its error.
func (t *rig) run(w *worker.Worker) (stop func() error) {
	ctx, cancel := context.WithCancel(t.ctx)
	done := make(chan error, 1)
	go func() { done <- w.Run(ctx) }()
	return func() error {
		cancel()
		return await(t, done)
	}
}

func (t *rig) equal(got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func (t *rig) awaitCounts(q queue.Queue[int], want queue.Stats) {
	t.Helper()
	redistest.Eventually(t, func(ctx context.Context) error {
		got := must.Get(q.Stats(ctx))
		if got.Age = 0; got != want {
			return fmt.Errorf("got %+v, want %+v", got, want)
		}
		return nil
	})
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
