package rgenotel_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/rgen/rgen/rgenotel"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	server, err := embedded.Start()
	check(err)
	defer server.Close()

	traces := sdktrace.NewTracerProvider()
	telemetry, err := rgenotel.New(rgenotel.Config{TracerProvider: traces})
	check(err)
	client, err := runtime.New(server.Client(), runtime.Observe(telemetry.Hooks())) // or store.New
	check(err)
	fulfil := queue.New(client, runtime.Name{Object: "Fulfil"}, queue.Config[string]{}) // or s.Fulfil
	stopWatching, err := telemetry.WatchQueue("Fulfil", fulfil)
	check(err)

	ctx, checkout := traces.Tracer("shop").Start(context.Background(), "checkout")
	_, err = fulfil.Offer(ctx, "order 7")
	check(err)
	checkout.End()

	worker, stop := context.WithCancel(context.Background())
	defer stop()
	check(fulfil.Consume(worker, func(ctx context.Context, d *queue.Delivery[string]) error {
		same := trace.SpanContextFromContext(ctx).TraceID() == checkout.SpanContext().TraceID()
		fmt.Println(d.Value, "is in the checkout's trace:", same)
		stop()
		return nil
	}))
	check(stopWatching())
	check(client.Close())
	// Output: order 7 is in the checkout's trace: true
}
