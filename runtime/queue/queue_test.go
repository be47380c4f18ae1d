package queue_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func newClient(t *testing.T, rdb redis.UniversalClient, opts ...runtime.Option) *runtime.Client {
	t.Helper()
	c, err := runtime.New(rdb, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

var jobs = runtime.Name{Object: "Jobs"}

func TestConsumeKeepsOrderThroughFailures(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		q := queue.New(newClient(t, rdb), jobs, queue.Config[int]{Backoff: queue.NoBackoff})
		var want, got []int
		for i := range 500 {
			want = append(want, i)
		}
		must(q.OfferAll(t.Context(), want))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		wantErr(t, q.Consume(ctx, func(_ context.Context, d *queue.Delivery[int]) error {
			if d.Value%50 == 49 && d.Attempt == 1 {
				return errors.New("not yet")
			}
			if d.Value%50 != 49 && d.Attempt != 1 {
				t.Errorf("message %d was charged for its neighbour: attempt %d", d.Value, d.Attempt)
			}
			if got = append(got, d.Value); len(got) == len(want) {
				cancel()
			}
			return nil
		}), nil)
		if !slices.Equal(got, want) {
			t.Fatalf("got %v", got)
		}
		if keys := must(rdb.Keys(t.Context(), "*:queue:*").Result()); len(keys) > 0 {
			t.Fatalf("an empty queue keeps %q", keys)
		}
	})
}

func TestDelayedMessageCanBeMovedAndDies(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx := t.Context()
		q := queue.NewDelayed(newClient(t, rdb), jobs, queue.Config[string]{MaxAttempts: 2, Backoff: time.Millisecond})
		must(q.Schedule(ctx, "a", time.Hour, queue.ID("x"), queue.Header("k", "v")))
		_, err := q.Schedule(ctx, "b", time.Hour, queue.ID("x"))
		wantErr(t, err, queue.ErrDuplicate)
		if !must(q.Reschedule(ctx, "x", 10*time.Millisecond)) {
			t.Fatal("not rescheduled")
		}
		for range 2 {
			d := must(q.Take(ctx))
			if must(q.Cancel(ctx, "x")) {
				t.Fatal("cancelled a leased message")
			}
			d.Headers["k"] += "!"
			wantErr(t, d.Nack(ctx, errors.New("boom")), nil)
		}
		if s := must(q.Stats(ctx)); s != (queue.Stats{Dead: 1}) {
			t.Fatalf("stats are %+v", s)
		}
		for letter, err := range q.DeadLetters(ctx) {
			if err != nil || letter.Value != "a" || letter.Reason != "boom" || letter.Headers["k"] != "v!!" {
				t.Fatalf("got %+v, %v", letter, err)
			}
			must(q.RequeueDead(ctx, letter))
		}
		if !must(q.Cancel(ctx, "x")) {
			t.Fatal("the letter was not requeued")
		}
	})
}

func TestCommitAcksAndPublishesToEveryGroup(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, c := t.Context(), newClient(t, rdb)
		q := queue.New(c, jobs, queue.Config[int]{})
		paid := queue.NewTopic(c, runtime.Name{Object: "Paid"}, queue.Config[int]{}, "billing", "email")
		must(q.Offer(ctx, 7))
		d := must(q.Take(ctx))
		commit := func(tx *runtime.Tx) {
			paid.In(tx).Publish(d.Value)
			d.In(tx).Ack()
		}
		wantErr(t, c.Atomic(ctx, commit), nil)
		wantErr(t, c.Atomic(ctx, commit), queue.ErrSettled)
		for _, group := range []string{"billing", "email"} {
			if ds := must(paid.Group(group).PollN(ctx, 10)); len(ds) != 1 || ds[0].Value != 7 {
				t.Fatalf("%s got %v", group, ds)
			}
		}
		_, _, err := paid.Group("biling").Poll(ctx)
		wantErr(t, err, queue.ErrNoGroup)
	})
}
