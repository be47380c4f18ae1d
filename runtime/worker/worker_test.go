package worker_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/format/throughput"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
)

func ack(context.Context, *delivery) error { return nil }

func TestBusyQueuesTakeTurnsByWeight(t *testing.T) {
	each(t, func(t *rig) {
		w, turns := worker.New(worker.Concurrency(1)), make(chan int, 600)
		for _, weight := range []int{6, 3, 1} {
			// With priorities nothing is claimed ahead, so the turns do not depend on how fast replies come.
			q := t.filled(fmt.Sprint("Q", weight), config{PriorityBy: func(int) int64 { return 0 }}, 100)
			worker.Consume(w, q, func(context.Context, *delivery) error {
				turns <- weight
				return nil
			}, worker.Weight(weight))
		}
		worker.Consume(w, t.filled("Idle", config{}, 0), ack, worker.Weight(100))
		stop, counts := t.run(w), map[int]int{}
		for range 100 {
			counts[await(t, turns)]++
		}
		t.equal(stop(), nil)
		for _, weight := range []int{6, 3, 1} {
			if off := counts[weight] - 10*weight; off < -6 || off > 6 {
				t.Errorf("the turns by weight were %v", counts)
			}
		}
	})
}

func TestSlotsGoToWhoeverHasWorkUpToItsLimit(t *testing.T) {
	each(t, func(t *rig) {
		w, started, finish := worker.New(worker.Concurrency(6)), make(chan string, 99), make(chan struct{})
		block := func(name string) func(context.Context, *delivery) error {
			return func(context.Context, *delivery) error {
				started <- name
				<-finish
				return nil
			}
		}
		limited, greedy, late := t.filled("Limited", config{}, 9), t.filled("Greedy", config{}, 9), t.filled("Late", config{}, 0)
		worker.Consume(w, limited, block("limited"), worker.Weight(9), worker.Limit(2))
		worker.Consume(w, greedy, block("greedy"))
		worker.Consume(w, late, block("late"), worker.Weight(9))
		stop, counts := t.run(w), map[string]int{}
		for range 6 {
			counts[await(t, started)]++
		}
		t.equal(counts, map[string]int{"limited": 2, "greedy": 4})

		// A worker without a free slot leaves a new message to another.
		other := worker.New()
		worker.Consume(other, queue.New(t.client, runtime.Name{Object: "Late"}, config{}), ack)
		stopOther := t.run(other)
		must.Get(late.Offer(t.ctx, 1))
		t.awaitCounts(late, queue.Stats{})
		close(finish)
		t.equal(errors.Join(stop(), stopOther()), nil)
	})
}

func TestAStopLetsHandlersFinishAndThenEndsThem(t *testing.T) {
	each(t, func(t *rig) {
		q, started := t.filled("Jobs", config{MaxAttempts: 1}, 3), make(chan struct{}, 3)
		stopping, causes := make(chan struct{}), make(chan error, 3)
		handler := func(ctx context.Context, d *delivery) error {
			if started <- struct{}{}; d.Value == 0 {
				<-stopping
				return nil
			}
			<-d.Context().Done()
			causes <- context.Cause(ctx)
			return queue.RetryAfter(ctx.Err(), 0)
		}
		w := worker.New(worker.Concurrency(2), worker.Grace(10*time.Millisecond))
		worker.Consume(w, q, handler)
		ctx, cancel := context.WithCancel(t.ctx)
		done := make(chan error)
		go func() { done <- w.Run(ctx) }()
		await(t, started)
		await(t, started)
		cancel()
		t.equal(await(t, causes), worker.ErrStopped)
		select {
		case err := <-done:
			t.Fatalf("Run returned %v before its handlers", err)
		default:
		}
		close(stopping)
		t.equal(await(t, done), nil)
		t.awaitCounts(q, queue.Stats{Ready: 2})

		stop := t.run(w) // it can run again
		await(t, started)
		t.equal(stop(), nil)
	})
}

func TestAQueueThatFailsForGoodStopsTheWorker(t *testing.T) {
	each(t, func(t *rig) {
		w := worker.New()
		worker.Consume(w, t.filled("Good", config{}, 1), ack)
		worker.Consume(w, queue.NewTopic(t.client, runtime.Name{Object: "News"}, config{}).Group("typo"), ack)
		if err := w.Run(t.ctx); !errors.Is(err, queue.ErrNoGroup) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestMiddlewareWrapsEachHandlerInOrder(t *testing.T) {
	each(t, func(t *rig) {
		seen := make(chan string, 9)
		logging := func(ctx context.Context, m worker.Message, next func(context.Context) error) error {
			err := next(ctx)
			seen <- fmt.Sprint(m.Queue, " ", m.ID, " ", m.Attempt, " ", m.Headers, " ", err)
			return err
		}
		giveUp := func(ctx context.Context, _ worker.Message, next func(context.Context) error) error {
			return queue.Permanent(fmt.Errorf("wrapped: %w", next(ctx)))
		}
		w, q := worker.New(worker.Use(logging, giveUp)), t.filled("Jobs", config{}, 0)
		worker.Consume(w, q, func(context.Context, *delivery) error { return errBoom })
		must.Get(q.Offer(t.ctx, 1, queue.ID("one"), queue.Header("k", "v")))
		stop := t.run(w)
		t.equal(await(t, seen), "Jobs one 1 map[k:v] wrapped: boom")
		t.awaitCounts(q, queue.Stats{Dead: 1})
		t.equal(stop(), nil)
	})
}

func TestOneBadMessageInAGroupLeavesOneDeadLetter(t *testing.T) {
	each(t, func(t *rig) {
		for i, c := range []struct {
			attempts int
			failure  error
		}{{2, errBoom}, {10, errBoom}, {queue.Unlimited, queue.Permanent(errBoom)}} {
			w, q := worker.New(), t.filled(fmt.Sprint("Q", i), config{MaxAttempts: c.attempts, Backoff: queue.NoBackoff}, 64)
			var done, largest atomic.Int32
			worker.ConsumeMany(w, q, func(_ context.Context, ds []*delivery) error {
				largest.CompareAndSwap(0, int32(len(ds)))
				for _, d := range ds {
					if d.Value == 13 {
						return c.failure
					}
				}
				done.Add(int32(len(ds)))
				return nil
			})
			stop := t.run(w)
			t.awaitCounts(q, queue.Stats{Dead: 1})
			t.equal([]any{stop(), largest.Load(), done.Load()}, []any{nil, int32(64), int32(63)})
		}
	})
}

func TestAGroupWaitsToFillAndHasOneMessageOfAKey(t *testing.T) {
	each(t, func(t *rig) {
		w, q := worker.New(worker.Concurrency(1)), t.filled("Jobs", config{OrderBy: func(v int) any { return v % 3 }}, 2)
		groups := make(chan string, 9)
		worker.ConsumeMany(w, q, func(ctx context.Context, ds []*delivery) error {
			values := ""
			for _, d := range ds {
				values += strconv.Itoa(d.Value)
			}
			groups <- values
			return ds[0].Nack(ctx, queue.Permanent(errBoom)) // the handler's own verdict is not shared
		}, worker.Size(3), worker.Wait(time.Hour))
		stop := t.run(w)
		t.awaitCounts(q, queue.Stats{Leased: 2})
		must.Get(q.OfferAll(t.ctx, []int{3, 4, 5}))
		t.equal(await(t, groups), "015")
		t.awaitCounts(q, queue.Stats{Leased: 2, Dead: 1})
		t.equal(stop(), nil)
		t.awaitCounts(q, queue.Stats{Ready: 2, Dead: 1})
	})
}

func TestAGroupThatDoesNotFillStartsAfterItsWait(t *testing.T) {
	each(t, func(t *rig) {
		w, q := worker.New(), t.filled("Jobs", config{}, 2)
		worker.ConsumeMany(w, q, func(context.Context, []*delivery) error { return nil }, worker.Wait(250*time.Millisecond))
		stop := t.run(w)
		t.awaitCounts(q, queue.Stats{})
		t.equal(stop(), nil)
	})
}

func TestResultsGoToTheirJobs(t *testing.T) {
	each(t, func(t *rig) {
		jobs := func(name string) queue.Jobs[int, string] {
			return queue.NewJobs[int, string](t.client, runtime.Name{Object: name}, config{})
		}
		w, one, many := worker.New(), jobs("One"), jobs("Many")
		worker.Work(w, one, func(_ context.Context, d *delivery) (string, error) { return strconv.Itoa(d.Value), nil })
		worker.WorkMany(w, many, func(_ context.Context, ds []*delivery) (results []string, _ error) {
			for _, d := range ds {
				results = append(results, strconv.Itoa(-d.Value))
			}
			return results, nil
		})
		id, ids := must.Get(one.Offer(t.ctx, 7)), must.Get(many.OfferAll(t.ctx, []int{1, 2}))
		stop := t.run(w)
		t.equal([]string{must.Get(one.Result(t.ctx, id)), must.Get(many.Result(t.ctx, ids[0])), must.Get(many.Result(t.ctx, ids[1]))}, []string{"7", "-1", "-2"})
		t.equal(stop(), nil)
	})
}

func TestRunReportsMistakes(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	q, once := r.filled("Jobs", config{}, 0), r.filled("Once", config{MaxAttempts: 1}, 0)
	for want, build := range map[string]func(w *worker.Worker){
		"no handlers":        func(*worker.Worker) {},
		"handler is nil":     func(w *worker.Worker) { worker.Consume(w, q, nil) },
		"Weight is positive": func(w *worker.Worker) { worker.Consume(w, q, ack, worker.Weight(0)) },
		"for ConsumeMany":    func(w *worker.Worker) { worker.Consume(w, q, ack, worker.Size(2)) },
		"has no client":      func(w *worker.Worker) { worker.Consume(w, queue.Queue[int]{}, ack) },
		"two handlers":       func(w *worker.Worker) { worker.Consume(w, q, ack); worker.Consume(w, q, ack) },
		"Once: with max_attempts: 1": func(w *worker.Worker) {
			worker.ConsumeMany(w, once, func(context.Context, []*delivery) error { return nil })
		},
	} {
		w := worker.New()
		build(w)
		if err := w.Run(r.ctx); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAWorkerSaysThatItIsUp(t *testing.T) {
	each(t, func(t *rig) {
		reports := t.rdb.Subscribe(t.ctx, keyspace.Throughput("rgen", 0))
		defer func() { _ = reports.Close() }()
		w := worker.New(worker.Concurrency(3))
		worker.Consume(w, t.filled("Jobs", config{}, 0), ack, worker.Weight(2))
		stop := t.run(w)
		up, ok := throughput.ParseWorker(must.Get(reports.ReceiveMessage(t.ctx)).Payload)
		t.equal([]any{ok, up.Slots, up.Serves}, []any{true, 3, []throughput.Served{{Key: "rgen:v1:queue:{Jobs}", Weight: 2}}})
		t.equal(stop(), nil)
	})
}
