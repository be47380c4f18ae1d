// Command dashboards keeps the three examples busy on the embedded server, and
// serves a dashboard for each until it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/rgen/rgen/dashboard"
	docstore "github.com/rgen/rgen/generated_example/documents/store"
	salestore "github.com/rgen/rgen/generated_example/store"
	hookstore "github.com/rgen/rgen/generated_example/webhooks/store"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/lock"
)

func main() {
	port := flag.Int("port", 0, "the port on loopback (default: any that is free)")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *port)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "The dashboards failed:", err)
		os.Exit(1)
	}
}

func run(interrupted context.Context, out io.Writer, port int) error {
	redis, err := embedded.Start()
	if err != nil {
		return err
	}
	defer redis.Close()

	mux := http.NewServeMux()
	mux.Handle("/{$}", http.RedirectHandler("/webhooks/", http.StatusFound))
	for path, schema := range map[string][]byte{"/webhooks/": hookstore.Schema, "/sale/": salestore.Schema, "/documents/": docstore.Schema} {
		h, err := dashboard.New(dashboard.Config{
			Schema: schema, Redis: redis.Client(), AllowChanges: true, Hosts: []string{"localhost"},
			Authorize: func(*http.Request) bool { return true }, // the data is made up; an application checks its login here
		})
		if err != nil {
			return err
		}
		defer func() { _ = h.Close() }()
		mux.Handle(path, h)
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Webhooks:    http://%s/webhooks/\nFlash sale:  http://%[1]s/sale/\nDocuments:   http://%[1]s/documents/\nChanges are allowed. Ctrl-C ends it.\n", listener.Addr())

	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}
	return together(interrupted,
		func(ctx context.Context) error { return runWebhooks(ctx, redis) },
		func(ctx context.Context) error { return runSale(ctx, redis) },
		func(ctx context.Context) error { return runDocuments(ctx, redis) },
		func(ctx context.Context) error {
			context.AfterFunc(ctx, func() { _ = server.Close() })
			return server.Serve(listener)
		})
}

// together runs tasks until ctx ends, which is no error, or until one of them fails.
func together(ctx context.Context, tasks ...func(context.Context) error) error {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var wg sync.WaitGroup
	for _, task := range tasks {
		wg.Go(func() { stop(task(running)) })
	}
	wg.Wait()
	if err := context.Cause(running); ctx.Err() == nil && !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// every returns the task that repeats step, also after the machine has stalled.
func every(pause time.Duration, step func(ctx context.Context, round int) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for round := 0; ; round++ {
			if err := except(step(ctx, round), runtime.ErrUnavailable, lock.ErrLost); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(pause):
			}
		}
	}
}
