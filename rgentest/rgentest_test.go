package rgentest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/rgentest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/schedule"
	"github.com/rgen/rgen/runtime/worker"
)

func connect(t *testing.T, opts ...runtime.Option) (*embedded.Server, *runtime.Client) {
	t.Parallel()
	server := embedded.ForTest(t)
	c, err := runtime.New(server.Client(), append(opts, runtime.Logger(slog.New(slog.DiscardHandler)))...)
	ok(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return server, c
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func equal[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func named(name string) runtime.Name { return runtime.Name{Object: name} }

func TestDrainGoesFromOneDueTimeToTheNext(t *testing.T) {
	server, c := connect(t)
	first := queue.NewDelayed(c, named("First"), queue.Config[string]{Backoff: 4 * time.Hour, MaxBackoff: 4 * time.Hour})
	second := queue.New(c, named("Second"), queue.Config[string]{Rate: limit.Per(1, 2*time.Hour).WithBurst(1)})
	var seen []string
	w, began := worker.New(worker.Concurrency(1)), server.Now()
	note := func(what string) {
		seen = append(seen, fmt.Sprint(what, "@", server.Now().Sub(began).Round(time.Hour).Hours()))
	}
	worker.Consume(w, first, func(ctx context.Context, d *queue.Delivery[string]) error {
		if note(d.Value); d.Attempt == 1 {
			return errors.New("not yet")
		}
		return errOf(second.OfferAll(ctx, []string{"x", "y"}))
	})
	worker.ConsumeMany(w, second, func(_ context.Context, ds []*queue.Delivery[string]) error {
		note(ds[0].Value)
		return nil
	}, worker.Wait(time.Hour))
	ok(t, errOf(first.Schedule(t.Context(), "a", time.Hour)))
	ok(t, errOf(first.Schedule(t.Context(), "b", 30*time.Hour)))

	rgentest.Drain(t, server, w, 24*time.Hour)
	equal(t, seen, "a@1", "a@5", "x@5", "y@7")
	equal(t, rgentest.Offered(t, first), "b")
	rgentest.Drain(t, server, w, 24*time.Hour)
	equal(t, seen[4:], "b@30")
}

func TestDrainRunsEachTick(t *testing.T) {
	for _, missed := range []schedule.Missed{schedule.Latest, schedule.All, schedule.Skip} {
		t.Run(fmt.Sprint(missed), func(t *testing.T) {
			server, c := connect(t)
			hourly, w, ticks := schedule.New(c, named("Hourly"), schedule.Config{Every: time.Hour, Missed: missed}), worker.New(), 0
			worker.Consume(w, hourly, func(context.Context, *queue.Delivery[time.Time]) error {
				ticks++
				return nil
			})
			server.Advance(server.Now().Truncate(time.Hour).Add(90 * time.Minute).Sub(server.Now()))
			rgentest.Drain(t, server, w, 6*time.Hour)
			ok(t, hourly.Pause(t.Context()))
			rgentest.Drain(t, server, w, 6*time.Hour)
			equal(t, []int{ticks}, 6)
		})
	}
}

// failing is a test that is expected to fail.
type failing struct {
	testing.TB
	message string
}

func (f *failing) Fatalf(format string, args ...any) {
	f.message = fmt.Sprintf(format, args...)
	goruntime.Goexit()
}

func failure(t *testing.T, test func(testing.TB)) string {
	f, done := &failing{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(f)
	}()
	<-done
	return f.message
}

func TestDrainNamesAQueueThatLoops(t *testing.T) {
	server, c := connect(t)
	q, w := queue.New(c, named("Echo"), queue.Config[int]{}), worker.New()
	worker.ConsumeMany(w, q, func(ctx context.Context, ds []*queue.Delivery[int]) error {
		return errOf(q.OfferAll(ctx, make([]int, min(2*len(ds), 200))))
	}, worker.Size(200), worker.Limit(1))
	ok(t, errOf(q.Offer(t.Context(), 0)))
	if got := failure(t, func(tb testing.TB) { rgentest.Drain(tb, server, w, time.Hour) }); !strings.Contains(got, "Echo seems to loop") {
		t.Fatalf("got %q", got)
	}
}

func TestDeliverLeavesOtherMessagesInTheirOrder(t *testing.T) {
	_, c := connect(t)
	q := queue.New(c, named("Jobs"), queue.Config[string]{OrderBy: func(v string) any { return v[:1] }})
	ok(t, errOf(q.OfferAll(t.Context(), []string{"b1", "b2", "a1"})))
	d := rgentest.Deliver(t, q, "c1")
	equal(t, []string{d.Value}, "c1")
	ok(t, c.Atomic(t.Context(), func(tx *runtime.Tx) { d.In(tx).Ack() }))
	equal(t, rgentest.Offered(t, q), "b1", "b2", "a1")
	if got := failure(t, func(tb testing.TB) { rgentest.Deliver(tb, q, "a2") }); !strings.Contains(got, "holds the message back") {
		t.Fatalf("got %q", got)
	}
}

func TestClusterSlotsRefuseACommitAcrossSlots(t *testing.T) {
	_, c := connect(t, rgentest.ClusterSlots())
	commit := func(slot string) error {
		return c.Atomic(t.Context(), func(tx *runtime.Tx) {
			for _, name := range []string{"A", "B"} {
				queue.New(c, runtime.Name{Object: name, Slot: slot}, queue.Config[int]{}).In(tx).Offer(1)
			}
		})
	}
	ok(t, commit("shared"))
	if err := commit(""); !errors.Is(err, runtime.ErrCrossSlot) {
		t.Fatalf("got %v", err)
	}
}
