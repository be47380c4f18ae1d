package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/exec"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/generated_example/documents/service"
	"github.com/rgen/rgen/generated_example/documents/store"
	"github.com/rgen/rgen/runtime"
)

// The environment that makes this program a worker.
const (
	bankVariable   = "DEMO_WORKER_BANK"
	redisVariable  = "DEMO_WORKER_REDIS"
	prefixVariable = "DEMO_WORKER_PREFIX"
)

// startWorker starts a copy of this program as a worker. It ends with this process at the latest.
func startWorker(redisURL, prefix, bankURL string) (kill func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), bankVariable+"="+bankURL, redisVariable+"="+redisURL, prefixVariable+"="+prefix)
	cmd.Stderr = os.Stderr
	if _, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	return func() { _, _ = cmd.Process.Kill(), cmd.Wait() }, err // both only tell that it has ended
}

func isWorker() bool { return os.Getenv(bankVariable) != "" }

// work runs the service until its input is closed.
func work() error {
	options, err := redis.ParseURL(os.Getenv(redisVariable))
	if err != nil {
		return err
	}
	quiet := runtime.Logger(slog.New(slog.DiscardHandler)) // the demo's failures are meant
	s, err := store.New(redis.NewClient(options), runtime.Prefix(os.Getenv(prefixVariable)), quiet)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	return service.Service{Store: s, Bank: bankClient(os.Getenv(bankVariable))}.Worker().Run(ctx)
}
