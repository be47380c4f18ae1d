package runtime_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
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
		"it has 0":                     runtime.Quorum(),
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

func TestObserversAddUpAndCannotBreakACall(t *testing.T) {
	var (
		seen []string
		log  strings.Builder
	)
	noting := func(name string) runtime.Option {
		return runtime.Observe(runtime.Hooks{Start: func(ctx context.Context, _ runtime.Operation) (context.Context, func(error)) {
			seen = append(seen, "start "+name)
			return ctx, func(error) { seen = append(seen, "end "+name) }
		}})
	}
	careless := runtime.Observe(runtime.Hooks{
		Start: func(context.Context, runtime.Operation) (context.Context, func(error)) { return nil, nil },
		Event: func(runtime.Event) { panic("in Event") },
	})
	panicking := runtime.Observe(runtime.Hooks{Start: func(ctx context.Context, _ runtime.Operation) (context.Context, func(error)) {
		return ctx, func(error) { panic("in end") }
	}})
	c, _ := runtime.New(embedded.ForTest(t).Client(), noting("a"), careless, panicking, noting("b"),
		runtime.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	defer func() { _ = c.Close() }()

	held, err := lock.NewMutex(c, runtime.Name{Object: "A"}, lock.Config{}).Lock(t.Context())
	if want := []string{"start a", "start b", "end b", "end a"}; err != nil || !slices.Equal(seen, want) {
		t.Fatalf("saw %q, %v", seen, err)
	}
	if err := held.Unlock(t.Context()); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(log.String(), "in Event") || !strings.Contains(log.String(), "in end") {
		t.Fatalf("the log is %s", &log)
	}
}

func TestCommitNamesItsObjectsAndTheStepThatRefused(t *testing.T) {
	var commit string
	c, _ := runtime.New(embedded.ForTest(t).Client(), runtime.Observe(runtime.Hooks{
		Start: func(ctx context.Context, op runtime.Operation) (context.Context, func(error)) {
			commit = op.Object
			return ctx, nil
		},
	}))
	defer func() { _ = c.Close() }()
	tags := collection.NewSet[string](c, runtime.Name{Object: "Tags"}, collection.SetConfig{})
	owners := collection.NewMap[string, string](c, runtime.Name{Object: "Owners"}, collection.Config[string]{})

	err := c.Atomic(t.Context(), func(tx *runtime.Tx) {
		tags.In(tx).Add("new")
		owners.In(tx).PutIfAbsent("a", "first")
		owners.In(tx).PutIfAbsent("a", "second")
	})
	step, ok := errors.AsType[*runtime.StepError](err)
	if !ok || step.Index != 2 || step.Object != "Owners" || step.Call != "PutIfAbsent" || !errors.Is(err, collection.ErrExists) {
		t.Fatalf("got %#v: %v", step, err)
	}
	if commit != "Owners+Tags" {
		t.Errorf("the commit was observed as %q", commit)
	}

	err = c.Atomic(t.Context(), func(tx *runtime.Tx) {
		tags.In(tx).Add("new")
		owners.In(tx).Put("a", strings.Repeat("x", 17<<20))
	})
	if step, ok = errors.AsType[*runtime.StepError](err); !ok || step.Index != 1 || !errors.Is(err, runtime.ErrTooLarge) {
		t.Fatalf("got %#v: %v", step, err)
	}
}

// wrapper hides all but the interface of a go-redis client.
type wrapper struct{ redis.UniversalClient }

// hiding keeps its client in a closure.
type hiding struct {
	redis.UniversalClient
	watch func(context.Context, func(*redis.Tx) error, ...string) error
}

func (h hiding) Watch(ctx context.Context, fn func(*redis.Tx) error, keys ...string) error {
	return h.watch(ctx, fn, keys...)
}

func TestNewSeesThroughWrappers(t *testing.T) {
	addr := embedded.ForTest(t).Addr()
	single := redis.NewClient(&redis.Options{Addr: addr})
	cluster := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}})
	ring := redis.NewRing(&redis.RingOptions{Addrs: map[string]string{"a": addr}})
	defer func() { _ = errors.Join(single.Close(), cluster.Close(), ring.Close()) }()
	pipelined, err := cluster.AutoPipeline()
	if err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		rdb  redis.UniversalClient
		want string
	}{
		"one server":             {wrapper{single}, ""},
		"cluster":                {cluster, ""},
		"embedded cluster":       {struct{ *redis.ClusterClient }{cluster}, ""},
		"wrapped cluster":        {&wrapper{wrapper{cluster}}, ""},
		"auto-pipeliner":         {pipelined, ""},
		"hidden cluster":         {hiding{watch: cluster.Watch}, "hides its *redis.ClusterClient"},
		"ring":                   {ring, "Ring is not supported"},
		"wrapped ring":           {wrapper{ring}, "Ring is not supported"},
		"multi-database":         {new(redis.MultiDBClient), "separate databases"},
		"wrapped multi-database": {&wrapper{wrapper{new(redis.MultiDBClient)}}, "separate databases"},
	} {
		c, err := runtime.New(test.rdb)
		if err == nil {
			_ = c.Close()
		}
		if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}
