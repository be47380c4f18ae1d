package schedule_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/schedule"
)

func Example() {
	server := must.Get(embedded.Start())
	defer server.Close()
	client := must.Get(runtime.New(server.Client()))
	defer func() { _ = client.Close() }()

	// Generated code makes this handle from the schema.
	nightly := schedule.New(client, runtime.Name{Object: "Nightly"}, schedule.Config{Cron: "0 4 * * *", Zone: "Europe/Berlin"})

	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
			server.Advance(6 * time.Hour)
		}
	}()
	err := nightly.Consume(ctx, func(_ context.Context, d *queue.Delivery[time.Time]) error {
		if ctx.Err() == nil {
			fmt.Println("the run of", d.Value.Format("15:04"), "in", d.Value.Location())
		}
		stop()
		return nil
	})
	if err != nil {
		log.Print(err)
	}
	// Output: the run of 04:00 in Europe/Berlin
}
