// Package redistest starts Redis servers for tests, and breaks them on purpose.
//
// [Each] runs a test on the embedded server and on a real one. [Start] gives
// one real server; [StartSentinel] and [StartCluster] give more, and every one
// of them is a [Topology]. A [Proxy] disturbs what passes between one client and
// its servers. [Spawn] starts a child process to kill or freeze.
//
// Everything listens on loopback, and ends with the test that started it.
package redistest

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/runtime/embedded"
)

// patience bounds every wait. It is generous, as machines are often overloaded.
const patience = 60 * time.Second

// Each runs test twice, as the subtests "embedded" and "redis", each with a
// client of a fresh server. If $RGEN_TEST_LUA is 5.4, it runs once, on [StartLua54].
func Each(t *testing.T, test func(t *testing.T, rdb redis.UniversalClient)) {
	t.Helper()
	if os.Getenv("RGEN_TEST_LUA") == "5.4" {
		t.Run("lua5.4", func(t *testing.T) { test(t, StartLua54(t).Client(t)) })
		return
	}
	t.Run("embedded", func(t *testing.T) { test(t, embedded.ForTest(t).Client()) })
	t.Run("redis", func(t *testing.T) { test(t, Start(t).Client(t)) })
}

// Eventually polls until probe returns nil. If that takes over a minute, it
// fails the test with the last error.
func Eventually(tb testing.TB, probe func(ctx context.Context) error) {
	tb.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 25*time.Millisecond) {
		err := probe(context.Background())
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("still after %v: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatalf("redistest: %v", err)
	}
}
