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
)

// serve consumes until a signal comes, and then gives running handlers some time to finish.
func serve(ctx context.Context, s *store.Store, grace time.Duration, handle func(context.Context, *queue.Delivery[string]) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	done := make(chan error, 1)
	go func() { done <- s.Exports.Consume(ctx, handle, queue.Concurrency(8)) }()

	select {
	case err := <-done:
		return errors.Join(err, s.Close())
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return errors.Join(err, s.Close())
	case <-time.After(grace):
		return s.Close() // ends the handlers' contexts, and gives their messages back
	}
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
	must.Do(serve(ctx, must.Get(store.New(server.Client())), 2*time.Second, func(handling context.Context, d *queue.Delivery[string]) error {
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
