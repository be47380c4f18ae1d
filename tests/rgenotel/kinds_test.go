package rgenotel_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/localcache"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/schedule"
)

func TestLimitersAndSortedSets(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx := newRig(t, rdb), t.Context()
		api := limit.NewLimiter(r.client, named("API"), limit.Config{Limits: []limit.Rate{limit.Per(1, time.Hour)}})
		for range 2 {
			_, err := api.Allow(ctx)
			r.check(err)
		}
		if err := r.client.Atomic(ctx, func(tx *runtime.Tx) { api.In(tx).Take() }); !errors.Is(err, limit.ErrLimited) {
			t.Fatal(err)
		}
		r.await("rgen.operation.duration kind=limit,object=API,operation=Allow", is(2))
		r.await("rgen.operation.duration error.type=limited,kind=atomic,object=API,operation=Atomic", is(1))
		r.await("rgen.limiter.refusals kind=limit,object=API", is(2))

		r.check(collection.NewSortedSet[string, int64](r.client, named("Usage"), collection.SortedSetConfig{}).Set(ctx, secret, 1))
		r.await("rgen.operation.duration kind=zset,object=Usage,operation=Set", is(1))
	})
}

func TestCacheHitsAndMisses(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, reads := newRig(t, rdb), 0.0
		configs := collection.NewMap[string](r.client, named("Configs"), collection.Config[int]{LocalCache: localcache.New(0, 0)})
		redistest.Eventually(t, func(ctx context.Context) error { // the cache serves once it has subscribed
			_, _, err := configs.Get(ctx, secret)
			r.check(err)
			reads++
			all := r.metrics()
			hits, misses := all["rgen.cache.hits kind=map,object=Configs"], all["rgen.cache.misses kind=map,object=Configs"]
			if hits == 0 || misses == 0 || hits+misses != reads {
				return fmt.Errorf("%v hits and %v misses in %v reads", hits, misses, reads)
			}
			return nil
		})
	})
}

func TestPausedQueuesAndSnoozedHandlers(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx := newRig(t, rdb), t.Context()
		q := queue.New(r.client, named("Hooks"), queue.Config[int]{OrderBy: func(int) any { return secret }})
		_, err := r.telemetry.WatchQueue("Hooks", q)
		r.check(err)
		_, err = q.Offer(ctx, 1)
		r.check(err)
		r.handleOne(ctx, q, queue.Snooze(time.Hour))
		r.await("rgen.operation.duration kind=queue,object=Hooks,operation=Handle", is(1)) // without an error
		r.await("rgen.queue.paused kind=queue,object=Hooks", is(0))
		r.check(q.Pause(ctx))
		r.await("rgen.queue.paused kind=queue,object=Hooks", is(1))
	})
}

func TestJobsBatchesAndSchedules(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r := newRig(t, rdb)
		ctx, run := r.tracer.Start(t.Context(), "run")
		bills := queue.NewJobs[int, int](r.client, named("Bills"), queue.Config[int]{Batches: true})
		r.check(bills.Batch(secret).Add(ctx, 1, queue.ID(secret)))
		if seen := r.handleOne(t.Context(), bills.Queue, queue.Permanent(errors.New("no card"))); seen.TraceID() != run.SpanContext().TraceID() {
			t.Error("a member of a batch lost its trace")
		}
		if _, err := bills.Result(ctx, secret); !errors.Is(err, queue.ErrDead) {
			t.Fatal(err)
		}
		r.await("messaging.client.operation.duration destination.name=Bills,operation.name=Batch.Add,operation.type=send,system=rgen", is(1))
		r.await("rgen.operation.duration error.type=dead,kind=queue,object=Bills,operation=Result", is(1))

		sweep := schedule.New(r.client, named("Sweep"), schedule.Config{Every: 100 * time.Millisecond})
		_, err := r.telemetry.WatchQueue("Sweep", sweep)
		r.check(err)
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		r.check(sweep.Consume(ctx, func(context.Context, *queue.Delivery[time.Time]) error {
			stop()
			return nil
		}))
		r.await("rgen.operation.duration kind=queue,object=Sweep,operation=Handle", positive)
		r.await("rgen.queue.depth kind=queue,object=Sweep,state=dead", is(0))
	})
}
