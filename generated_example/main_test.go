package main

import (
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/redistest"
)

func TestDemoOnTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	demo(t, "", 10)
}

func TestDemoLeavesAServerAsItFoundIt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	server.AddReplicas(1)
	rdb := server.Client(t)
	if err := rdb.MSet(t.Context(), "shop:v1:other", 1, "rgen-demo-other:key", 1).Err(); err != nil {
		t.Fatal(err)
	}
	if out := demo(t, "redis://"+server.Addr(), attempts); !strings.Contains(out, server.Addr()) {
		t.Errorf("the sale ran elsewhere:\n%s", out)
	}
	if keys, err := rdb.Keys(t.Context(), "*").Result(); err != nil || len(keys) != 2 {
		t.Errorf("the keys are %q (%v), want the two from before", keys, err)
	}
}

func TestBadURLKeepsItsPassword(t *testing.T) {
	err := run(t.Context(), t.Output(), "redis://user:secret@127.0.0.1:port", 1)
	if err == nil || !strings.Contains(err.Error(), "REDIS_URL") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func demo(t *testing.T, redisURL string, attempts int64) string {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), &out, redisURL, attempts); err != nil || !strings.Contains(out.String(), "Audit passed") {
		t.Fatalf("%v\n%s", err, &out)
	}
	return out.String()
}
