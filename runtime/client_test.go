package runtime_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/lock"
)

func TestNewNamesWhatIsWrong(t *testing.T) {
	a, b := embedded.ForTest(t), embedded.ForTest(t)
	rdb := a.Client()
	for want, opt := range map[string]runtime.Option{
		`"a{b" has '{'`:                runtime.Prefix("a{b"),
		"1 to 128 bytes":               runtime.Prefix(""),
		"RetryFor(1h0m0s)":             runtime.RetryFor(time.Hour),
		"MaxValueSize(0)":              runtime.MaxValueSize(0),
		"WaitReplicas(1, 0s)":          runtime.WaitReplicas(1, 0),
		"ReadTimeout of 5s":            runtime.WaitReplicas(1, time.Minute),
		"it has 0":                     runtime.NeedQuorum(),
		"servers 1 and 3 are the same": runtime.Quorum(rdb, b.Client(), a.Client()),
		"server 2: the Redis client":   runtime.Quorum(rdb, nil, b.Client()),
	} {
		if _, err := runtime.New(rdb, opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for _, rdb := range []redis.UniversalClient{nil, (*redis.Client)(nil)} {
		if _, err := runtime.New(rdb); err == nil {
			t.Error("a nil client was accepted")
		}
	}
}

func TestBadNamesFailTheCall(t *testing.T) {
	c, _ := runtime.New(embedded.ForTest(t).Client())
	defer func() { _ = c.Close() }()
	for want, name := range map[string]runtime.Name{
		"has no name":      {},
		"param f":          {Object: "A", Params: []runtime.Param{runtime.ParamOf("f", func() {})}},
		"too large":        {Object: "A", Params: []runtime.Param{runtime.ParamOf("id", strings.Repeat("x", 1<<20))}},
		"which is missing": {Object: "A", SlotBy: "id"},
	} {
		if _, err := lock.NewMutex(c, name, lock.Config{}).Lock(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := (lock.Mutex{}).Lock(t.Context()); err == nil {
		t.Error("a zero handle took a lock")
	}
}

func TestCloseBorrowsAndEitherOrderIsSafe(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		first, _ := runtime.New(rdb)
		second, _ := runtime.New(rdb)
		if err := errors.Join(first.Close(), first.Close(), rdb.Ping(t.Context()).Err(), rdb.Close()); err != nil {
			t.Fatal(err)
		}
		for _, c := range []*runtime.Client{first, second} {
			if _, err := lock.NewMutex(c, runtime.Name{Object: "A"}, lock.Config{}).Lock(t.Context()); !errors.Is(err, runtime.ErrClosed) {
				t.Errorf("got %v", err)
			}
		}
		if err := second.Close(); err != nil {
			t.Error(err)
		}
	})
}

func TestHooksSeeCallsAndEvents(t *testing.T) {
	var seen []string
	c, _ := runtime.New(embedded.ForTest(t).Client(), runtime.Observe(runtime.Hooks{
		Start: func(ctx context.Context, op runtime.Operation) (context.Context, func(error)) {
			return ctx, func(error) { seen = append(seen, op.Kind+" "+op.Object+" "+op.Name) }
		},
		Event: func(e runtime.Event) { seen = append(seen, string(e.Type)) },
	}))
	defer func() { _ = c.Close() }()
	m := lock.NewMutex(c, runtime.Name{Object: "A", Params: []runtime.Param{runtime.ParamOf("id", 7)}}, lock.Config{})
	err := m.Do(t.Context(), func(context.Context) error { return nil })
	if want := []string{"acquired", "lock A Lock", "released", "lock A Unlock"}; err != nil || !slices.Equal(seen, want) {
		t.Fatalf("saw %q, %v", seen, err)
	}
}
