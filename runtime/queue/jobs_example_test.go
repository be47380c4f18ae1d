package queue_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
)

// startSquaring returns a queue on a fresh embedded server, with a worker that squares positive numbers.
func startSquaring() (q queue.Jobs[int, int], stop func()) {
	server := must.Get(embedded.Start())
	c := must.Get(runtime.New(server.Client()))
	q = queue.NewJobs[int, int](c, runtime.Name{Object: "Squares"}, queue.Config[int]{Batches: true})
	go func() {
		_ = q.Work(context.Background(), func(_ context.Context, d *queue.Delivery[int]) (int, error) {
			if d.Value < 0 {
				return 0, queue.Permanent(errors.New("negative"))
			}
			return d.Value * d.Value, nil
		})
	}()
	return q, func() {
		_ = c.Close()
		server.Close()
	}
}

func ExampleJobs_Result() {
	squares, stop := startSquaring()
	defer stop()
	ctx := context.Background()

	fmt.Println(squares.Result(ctx, must.Get(squares.Offer(ctx, 7))))
	fmt.Println(squares.Result(ctx, must.Get(squares.Offer(ctx, -1))))
	// Output:
	// 49 <nil>
	// 0 rgen: Result rgen:v1:queue:{Squares}: the job is dead: negative
}

func ExampleQueue_Abort() {
	squares, stop := startSquaring()
	defer stop()
	ctx := context.Background()

	id := must.Get(squares.Schedule(ctx, 7, patience))
	fmt.Println(squares.Abort(ctx, id))
	job, _, _ := squares.Job(ctx, id)
	fmt.Println(job.State, job.Value)
	// Output:
	// true <nil>
	// aborted 7
}

func ExampleBatch() {
	squares, stop := startSquaring()
	defer stop()
	ctx, b := context.Background(), squares.Batch("run-7")

	for range 2 { // the second fan-out adds nothing
		fmt.Println(b.AddAll(ctx, []int{1, 2, -3}, strconv.Itoa), b.Seal(ctx))
	}
	st := must.Get(b.Wait(ctx))
	fmt.Println(st.Total, st.Done, st.Dead)
	// Output:
	// <nil> <nil>
	// <nil> <nil>
	// 3 2 1
}
