package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/tests/bench/store"
)

func workerRows() []row {
	one := []peer{{"rgen's Consume", backlog(rgenWorkers)}}
	return []row{
		{"A worker over 10 busy queues", backlog(workerOverTen), one},
		{"ConsumeMany of 64", backlog(consumeMany), one},
	}
}

func queuesOf(s *store.Store, n int) (queues []queue.Queue[[]byte]) {
	for i := range n {
		queues = append(queues, queue.New(s.Client(), runtime.Name{Object: fmt.Sprint("Jobs", i)}, queue.Config[[]byte]{Codec: s.Jobs.Codec()}))
	}
	return queues
}

// runWorker runs 16 slots until the handlers that add gives them have reported n messages.
func runWorker(n int, add func(w *worker.Worker, handled func(int))) result {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var total atomic.Int64
	w := worker.New(worker.Concurrency(16))
	add(w, func(count int) {
		if total.Add(int64(count)) == int64(n) {
			stop()
		}
	})
	return timed(n, func() { check(w.Run(running)) })
}

func workerOverTen(r *run, n int) result {
	return runWorker(n/10*10, func(w *worker.Worker, handled func(int)) {
		for _, q := range queuesOf(r.store(), 10) {
			fill(q, n/10)
			worker.Consume(w, q, func(context.Context, *queue.Delivery[[]byte]) error {
				handled(1)
				return nil
			})
		}
	})
}

func consumeMany(r *run, n int) result {
	q := r.store().Jobs
	fill(q, n)
	return runWorker(n, func(w *worker.Worker, handled func(int)) {
		worker.ConsumeMany(w, q, func(_ context.Context, ds []*queue.Delivery[[]byte]) error {
			handled(len(ds))
			return nil
		}, worker.Size(64))
	})
}

// idleWorker counts the round trips of a worker over n empty queues, and its subscriber's pings.
func idleWorker(r *run, n int) []string {
	const watch = 6 * time.Second
	w, rdb, sent := worker.New(), r.client(1), new(trips)
	rdb.AddHook(sent)
	for _, q := range queuesOf(closing(r, must(store.New(rdb))), n) {
		worker.Consume(w, q, func(context.Context, *queue.Delivery[[]byte]) error { return nil })
	}
	running, stop := context.WithCancel(ctx)
	done := make(chan error)
	go func() { done <- w.Run(running) }()
	time.Sleep(1500 * time.Millisecond)
	count := func() float64 { return float64(sent.all.Load()) + r.calls("ping") }
	before := count()
	time.Sleep(watch)
	each := (count() - before) / watch.Seconds()
	stop()
	check(<-done)
	return []string{fmt.Sprintf("%.1f", each)}
}
