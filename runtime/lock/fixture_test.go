package lock_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
)

var orders = runtime.Name{Object: "Orders"}

// short is a lease that tests can outlast, and that a loaded machine still renews in time.
const short = 1500 * time.Millisecond

func named(id int) runtime.Name {
	return runtime.Name{Object: "Orders", Params: []runtime.Param{runtime.ParamOf("id", id)}}
}

func newClient(t *testing.T, rdb redis.UniversalClient, opts ...runtime.Option) *runtime.Client {
	t.Helper()
	c, err := runtime.New(rdb, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func endpoint(rdb redis.UniversalClient) redistest.Endpoint {
	return redistest.Endpoint{Addrs: []string{rdb.(interface{ Options() *redis.Options }).Options().Addr}}
}

// mortal returns a client that die cuts off for good, so that it gives nothing back.
func mortal(t *testing.T, rdb redis.UniversalClient) (c *runtime.Client, die func()) {
	own := redistest.Direct(t, endpoint(rdb))
	return newClient(t, own), func() { _ = own.Close() }
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantNot(t *testing.T, got error, others ...error) {
	t.Helper()
	if got == nil {
		t.Fatal("got no error")
	}
	for _, other := range others {
		if errors.Is(got, other) {
			t.Fatalf("error %q matches %q", got, other)
		}
	}
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// await fails the test unless the channel yields long before a lease of the default length is over.
func await[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(25 * time.Second):
		t.Fatal("waited in vain")
		panic("unreachable")
	}
}

// call is a call that runs in the background.
type call[T any] struct {
	value T
	err   error
	done  chan struct{}
}

func begin[T any](fn func() (T, error)) *call[T] {
	c := &call[T]{done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.value, c.err = fn()
	}()
	return c
}

func queue[H any](t *testing.T, take func(context.Context, ...lock.Option) (H, error), opts ...lock.Option) *call[H] {
	return begin(func() (H, error) { return take(t.Context(), opts...) })
}

func (c *call[T]) error(t *testing.T) error {
	t.Helper()
	await(t, c.done)
	return c.err
}

func (c *call[T]) result(t *testing.T) T {
	t.Helper()
	wantErr(t, c.error(t), nil)
	return c.value
}

func (c *call[T]) wantPending(t *testing.T) {
	t.Helper()
	select {
	case <-c.done:
		t.Fatalf("the call has returned, with error %v", c.err)
	default:
	}
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	redistest.Eventually(t, func(context.Context) error {
		if !holds() {
			return fmt.Errorf("still not true: %s", what)
		}
		return nil
	})
}

func awaitWaiters(t *testing.T, info func(context.Context) (lock.Info, error), n int) {
	t.Helper()
	until(t, fmt.Sprint(n, " wait"), func() bool { return must(info(t.Context())).Waiters == n })
}

func awaitSubscriber(t *testing.T, rdb redis.UniversalClient, channel string) {
	t.Helper()
	until(t, "somebody listens on "+channel, func() bool { return rdb.PubSubNumSub(t.Context(), channel).Val()[channel] > 0 })
}

func awaitNoKeys(t *testing.T, rdb redis.UniversalClient, pattern string) {
	t.Helper()
	until(t, "no key matches "+pattern, func() bool { return len(must(rdb.Keys(t.Context(), pattern).Result())) == 0 })
}

func wantLost(t *testing.T, ctx context.Context) {
	t.Helper()
	await(t, ctx.Done())
	wantErr(t, context.Cause(ctx), lock.ErrLost)
}

// doer is any kind of lock.
type doer interface {
	Do(context.Context, func(context.Context) error, ...lock.Option) error
}

// compete runs rounds under each lock at once, and fails if more than limit are ever inside.
func compete(t *testing.T, limit int32, rounds int, locks ...doer) {
	t.Helper()
	var (
		wg     sync.WaitGroup
		inside atomic.Int32
	)
	for _, l := range locks {
		wg.Go(func() {
			for range rounds {
				err := l.Do(t.Context(), func(context.Context) error {
					defer inside.Add(-1)
					if n := inside.Add(1); n > limit {
						return fmt.Errorf("%d are inside", n)
					}
					time.Sleep(time.Millisecond)
					return nil
				}, lock.Wait(time.Minute))
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
}
