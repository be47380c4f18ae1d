package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/rgen/rgen/docs/recipes/internal/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
)

// serve works until a signal comes, and then gives running handlers some time to finish.
func serve(ctx context.Context, s *store.Store, grace time.Duration, handle func(context.Context, *queue.Delivery[string]) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	w := worker.New(worker.Grace(grace))
	worker.Consume(w, s.Exports, handle)
	return errors.Join(w.Run(ctx), s.Close())
}

func Example_gracefulShutdown() {
	s, server, closeAll := open()
	defer closeAll()
	ctx, terminate := context.WithCancel(context.Background())
	defer terminate()
	must.Get(s.Exports.OfferAll(ctx, []string{"quick", "endless"}))

	var started sync.WaitGroup
	started.Add(2)
	go func() {
		started.Wait()
		terminate()
	}()
	must.Do(serve(ctx, must.Get(store.New(server.Client())), 100*time.Millisecond, func(handling context.Context, d *queue.Delivery[string]) error {
		started.Done()
		if <-ctx.Done(); d.Value == "endless" {
			<-handling.Done()
		}
		return handling.Err()
	}))

	later := context.Background()
	d := must.Get(s.Exports.Take(later))
	fmt.Println(must.Get(s.Exports.Len(later)), "left:", d.Value, "on attempt", d.Attempt)
	// Output: 1 left: endless on attempt 2
}
