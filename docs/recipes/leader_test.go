package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/rgen/rgen/docs/recipes/internal/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
)

// campaign runs lead in one process at a time, until ctx ends.
func campaign(ctx context.Context, s *store.Store, lead func(ctx context.Context) error) {
	for ctx.Err() == nil {
		err := s.Leader.Do(ctx, lead) // lead's context ends if the lock is lost
		if errors.Is(err, runtime.ErrClosed) {
			return
		}
		if err != nil && ctx.Err() == nil {
			log.Print(err)
			time.Sleep(time.Second)
		}
	}
}

func Example_leader() {
	_, server, closeAll := open()
	defer closeAll()

	var processes sync.WaitGroup
	leading := make(chan string)
	start := func(name string) (stop func()) {
		ctx, stop := context.WithCancel(context.Background())
		processes.Go(func() {
			s := must.Get(store.New(server.Client()))
			campaign(ctx, s, func(ctx context.Context) error {
				leading <- name
				<-ctx.Done()
				fmt.Println(name, "steps down")
				return nil
			})
			must.Do(s.Close())
		})
		return stop
	}
	stopFirst := start("first")
	fmt.Println(<-leading, "leads")
	stopSecond := start("second")
	stopFirst()
	fmt.Println(<-leading, "leads")
	stopSecond()
	processes.Wait()
	// Output:
	// first leads
	// first steps down
	// second leads
	// second steps down
}
