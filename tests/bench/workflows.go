package main

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cschleiden/go-workflows/backend"
	gwredis "github.com/cschleiden/go-workflows/backend/redis"
	gwclient "github.com/cschleiden/go-workflows/client"
	gwworker "github.com/cschleiden/go-workflows/worker"
	gw "github.com/cschleiden/go-workflows/workflow"

	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/tests/bench/store"
)

const stepsOfARun = 5

func increment(_ context.Context, n int) (int, error) { return n + 1, nil }

// serving runs a worker until stop is called.
func serving(w *worker.Worker) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- w.Run(running) }()
	return func() {
		cancel()
		check(<-stopped)
	}
}

// finisher returns a function for each of n runs to call at its end, and a channel that the last closes.
func finisher(n int) (finish func(), done <-chan struct{}) {
	var ended atomic.Int64
	all := make(chan struct{})
	return func() {
		if ended.Add(1) == int64(n) {
			close(all)
		}
	}, all
}

func rgenSteps(r *run, steps int) result {
	s, runs := r.store(), max(steps/stepsOfARun, 100)
	fanOut(runs, func(i int) { must(s.Chain.Start(ctx, i)) })
	w := worker.New(worker.Concurrency(256))
	finish, done := finisher(runs)
	s.Chain.Handle(w, func(ctx context.Context, run store.ChainRun) (n int, err error) {
		n = run.Input
		for i := 0; i < stepsOfARun && err == nil; i++ {
			n, err = run.Add.For(strconv.Itoa(i)).Do(ctx, func(ctx context.Context) (int, error) { return increment(ctx, n) })
		}
		finish()
		return n, err
	})
	return timed(runs*stepsOfARun, func() {
		defer serving(w)()
		<-done
	})
}

// goWorkflowsSteps gives the peer as many pollers as rgen has slots, no pause between polls, and a cache for all runs.
func goWorkflowsSteps(r *run, steps int) result {
	runs := max(steps/stepsOfARun, 100)
	b := must(gwredis.NewRedisBackend(r.client(64), gwredis.WithBlockTimeout(100*time.Millisecond),
		gwredis.WithBackendOptions(backend.WithLogger(slog.New(slog.DiscardHandler)))))
	finish, done := finisher(runs)
	chain := func(ctx gw.Context, n int) (_ int, err error) {
		for i := 0; i < stepsOfARun && err == nil; i++ {
			n, err = gw.ExecuteActivity[int](ctx, gw.DefaultActivityOptions, increment, n).Get(ctx)
		}
		finish()
		return n, err
	}
	options := gwworker.DefaultOptions
	options.WorkflowPollers, options.ActivityPollers, options.WorkflowExecutorCacheSize = 16, 16, runs
	options.WorkflowPollingInterval, options.ActivityPollingInterval = 0, 0
	w, client := gwworker.New(b, &options), gwclient.New(b)
	check(w.RegisterWorkflow(chain))
	check(w.RegisterActivity(increment))
	fanOut(runs, func(i int) {
		must(client.CreateWorkflowInstance(ctx, gwclient.WorkflowInstanceOptions{InstanceID: strconv.Itoa(i)}, chain, i))
	})
	running, stop := context.WithCancel(ctx)
	r.Cleanup(func() {
		stop()
		check(w.WaitForCompletion())
	})
	return timed(runs*stepsOfARun, func() {
		check(w.Start(running))
		<-done
	})
}

func workflowRows() []row {
	return []row{{"Workflow steps, in runs of five", backlog(rgenSteps), []peer{{"go-workflows", backlog(goWorkflowsSteps)}}}}
}

func workflowProbes() []probe {
	return []probe{
		grows("A workflow's fan-out of 5,000 jobs", 5000, fanOutOfARun, "from start to result", "Redis commands per job", "passes of the run"),
		grows("100,000 sleeping runs", 100_000, sleepingRuns, "goroutines added", "Redis memory per run, beyond its values"),
	}
}

func fanOutOfARun(r *run, n int) []string {
	s, w := r.store(), worker.New()
	var passes atomic.Int64
	worker.Work(w, s.Bills, func(context.Context, *queue.Delivery[[]byte]) (string, error) { return receipt, nil })
	s.Chain.Handle(w, func(ctx context.Context, run store.ChainRun) (int, error) {
		passes.Add(1)
		receipts, err := run.Bill.All(ctx, slices.Repeat([][]byte{payload}, run.Input))
		return len(receipts), err
	})
	defer serving(w)()
	commands := func() float64 { return r.stat("stats", "total_commands_processed:") }
	before, began := commands(), time.Now()
	if got := must(s.Chain.Result(ctx, must(s.Chain.Start(ctx, n)))); got != n {
		panic(got)
	}
	return []string{millis(time.Since(began)), fmt.Sprintf("%.1f", (commands()-before)/float64(n)), fmt.Sprint(passes.Load())}
}

// sleepingRuns has each run make one step and then sleep. The values are two numbers.
func sleepingRuns(r *run, n int) []string {
	s, w := r.store(), worker.New()
	s.Chain.Handle(w, func(ctx context.Context, run store.ChainRun) (int, error) {
		if _, err := run.Add.Do(ctx, func(ctx context.Context) (int, error) { return increment(ctx, run.Input) }); err != nil {
			return 0, err
		}
		return 0, run.Sleep(ctx, "a day", 24*time.Hour)
	})
	defer serving(w)()
	sleep := func(more, all int) (goroutines int, memory float64) {
		fanOut(more, func(int) { must(s.Chain.Start(ctx, 1)) })
		for must(s.Chain.Stats(ctx)).Delayed < all {
			time.Sleep(10 * time.Millisecond)
		}
		return runtime.NumGoroutine(), r.memory()
	}
	const warmUp = 500 // for the scripts, the connections and the worker's own goroutines
	goroutines, memory := sleep(warmUp, warmUp)
	moreGoroutines, moreMemory := sleep(n, warmUp+n)
	return []string{strconv.Itoa(max(moreGoroutines-goroutines, 0)), fmt.Sprintf("%.0f B", (moreMemory-memory)/float64(n)-2)}
}
