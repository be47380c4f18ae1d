package limit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
)

const apiKey = "rgen:v1:limit:{API}"

func newClient(t *testing.T, rdb redis.UniversalClient, opts ...runtime.Option) *runtime.Client {
	t.Helper()
	c := must.Get(runtime.New(rdb, opts...))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func api(c *runtime.Client, limits ...Rate) Limiter {
	return NewLimiter(c, runtime.Name{Object: "API"}, Config{Limits: limits})
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func wantErr(t *testing.T, got error, all ...error) {
	t.Helper()
	for _, want := range all {
		if !errors.Is(got, want) {
			t.Fatalf("got error %v, want %v", got, want)
		}
	}
}

// granted calls Allow until it refuses, and returns how often it did not.
func granted(t *testing.T, l Limiter) (n int) {
	t.Helper()
	for must.Get(l.Allow(t.Context())).OK {
		n++
	}
	return n
}

func clock(t *testing.T, rdb redis.UniversalClient) time.Duration {
	return time.Duration(must.Get(rdb.Time(t.Context()).Result()).UnixNano())
}

// startWait begins a Wait, and returns once n callers of this client are in line.
func startWait(ctx context.Context, t *testing.T, l Limiter, n int) <-chan error {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- l.Wait(ctx) }()
	redistest.Eventually(t, func(context.Context) error {
		if got := waiting(l); got != n {
			return fmt.Errorf("%d wait, want %d", got, n)
		}
		return nil
	})
	return done
}

func waiting(l Limiter) (n int) {
	ls := linesOf(l.obj.Client)
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if line := ls.byKey[l.obj.Key]; line != nil {
		for e := line.waiters.Front(); e != nil && at(e).seen; e = e.Next() {
			n++
		}
	}
	return n
}

// reserve charges a call at its turn, however far ahead that lies, and returns the turn on Redis's clock
// and as a delay.
func (l *Limiter) reserve(ctx context.Context, patience time.Duration, opts []Option) (turn, delay time.Duration, err error) {
	cost, within := must.Get(l.cost(opts)), patience.Microseconds()
	step := l.step(waitOp, "client", cost, within, 0, 0, fmt.Sprintf("%d 0 0 %d 1 %s;", cost, within, l.encoded))
	reply, err := l.obj.Send(ctx, script.Run(step))
	if err != nil {
		return 0, 0, err
	}
	fields := strings.Fields(reply)
	if turn = micros(fields[3]); turn <= 0 {
		return 0, 0, ErrLimited
	}
	return turn, turn - micros(fields[0]), nil
}

func await[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(time.Minute):
		t.Fatal("waited in vain")
		panic("unreachable")
	}
}
