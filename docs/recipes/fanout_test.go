package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rgen/rgen/docs/recipes/internal/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/queue"
)

// startRun offers a bill for each customer. After a crash, call it again: no bill is added twice.
func startRun(ctx context.Context, s *store.Store, run string, customers []int64) error {
	batch := s.Bills.Batch(run)
	for _, customer := range customers {
		if err := batch.Add(ctx, customer, queue.ID(fmt.Sprint(run, "/", customer))); err != nil {
			return err
		}
	}
	return batch.Seal(ctx)
}

// summarize hears of each run when its last bill is done or dead.
func summarize(ctx context.Context, s *store.Store, report func(string)) error {
	return s.Bills.Batches().Consume(ctx, func(_ context.Context, d *queue.Delivery[queue.BatchStatus]) error {
		report(fmt.Sprintf("%s: %d of %d billed, %d failed", d.Value.ID, d.Value.Done, d.Value.Total, d.Value.Dead))
		return nil
	})
}

func Example_fanOutAndFanIn() {
	s, _, closeAll := open()
	defer closeAll()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	for range 2 {
		must.Do(startRun(ctx, s, "march", []int64{1, 2, 3}))
	}
	var workers sync.WaitGroup
	workers.Go(func() {
		must.Do(s.Bills.Consume(ctx, func(_ context.Context, d *queue.Delivery[int64]) error {
			if d.Value == 2 {
				return queue.Permanent(errors.New("no card on file"))
			}
			return nil
		}, queue.Concurrency(4)))
	})
	must.Do(summarize(ctx, s, func(summary string) {
		fmt.Println(summary)
		stop()
	}))
	workers.Wait()
	// Output: march: 2 of 3 billed, 1 failed
}
