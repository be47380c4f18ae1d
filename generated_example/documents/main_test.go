package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
)

func TestMain(m *testing.M) {
	if isWorker() {
		main()
		return
	}
	m.Run()
}

func TestDemoOnTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	demo(t, "")
}

func TestDemoLeavesNoKeyOnAServer(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	demo(t, "redis://"+server.Addr())
	if keys, err := server.Client(t).Keys(t.Context(), "*").Result(); err != nil || len(keys) > 0 {
		t.Errorf("the keys are %q (%v)", keys, err)
	}
}

func demo(t *testing.T, redisURL string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var out strings.Builder
	if err := run(ctx, &out, redisURL); err != nil || !strings.Contains(out.String(), "Audit passed") {
		t.Fatalf("%v\n%s", err, &out)
	}
	t.Log(&out)
}
