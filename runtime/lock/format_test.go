package lock_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/lock"
)

// varying names what differs from run to run.
var varying = []struct {
	pattern *regexp.Regexp
	name    string
}{
	{regexp.MustCompile(`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`), "UUID"},
	{regexp.MustCompile(`\b\d{16}\b`), "TOKEN"},
	{regexp.MustCompile(`\b\d{13}\b`), "TIME"},
	{regexp.MustCompile(`\b[A-Z2-7]{16}`), "CLIENT"},
}

// wantStored compares all that a server has, but for resend records, with the promised format.
func wantStored(t *testing.T, rdb redis.UniversalClient, golden string) {
	t.Helper()
	ctx := t.Context()
	var b strings.Builder
	for _, key := range slices.Sorted(slices.Values(must(rdb.Keys(ctx, "*").Result()))) {
		if strings.Contains(key, ":resend:") {
			continue
		}
		kind := must(rdb.Type(ctx, key).Result())
		fmt.Fprintf(&b, "\n%s %s expires=%t", key, kind, must(rdb.PTTL(ctx, key).Result()) > 0)
		switch kind {
		case "string":
			fmt.Fprintf(&b, "\n  %s", rdb.Get(ctx, key).Val())
		case "zset":
			for _, z := range rdb.ZRangeWithScores(ctx, key, 0, -1).Val() {
				fmt.Fprintf(&b, "\n  %s: %.0f", z.Member, z.Score)
			}
		case "hash":
			fields := rdb.HGetAll(ctx, key).Val()
			for _, field := range slices.Sorted(maps.Keys(fields)) {
				fmt.Fprintf(&b, "\n  %s: %s", field, fields[field])
			}
		}
	}
	got := strings.ReplaceAll(b.String(), fmt.Sprint(os.Getpid(), " ", must(os.Hostname())), "PID HOST")
	for _, v := range varying {
		got = v.pattern.ReplaceAllString(got, v.name)
	}
	want(t, got, golden)
}

func TestFormatOfAMutex(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		m := lock.NewMutex(newClient(t, rdb), named(7), lock.Config{CounterTokens: true})
		l := must(m.Lock(t.Context()))
		wantStored(t, rdb, `
rgen:v1:lock:{Orders:id=7} hash expires=true
  owner:CLIENT1: TOKEN 1 0 PID HOST
rgen:v1:lock:{Orders:id=7}/token string expires=false
  TOKEN`)

		waiter := queue(t, m.Lock)
		awaitWaiters(t, m.Info, 1)
		wantStored(t, rdb, `
rgen:v1:lock:{Orders:id=7} hash expires=true
  CLIENT1: TOKEN TIME 1 0 PID HOST
  CLIENT2: 0 TIME 1 0 PID HOST
  state: TOKEN 1 1 TIME
rgen:v1:lock:{Orders:id=7}/holders zset expires=true
  CLIENT1: TIME
rgen:v1:lock:{Orders:id=7}/token string expires=false
  TOKEN
rgen:v1:lock:{Orders:id=7}/waiters zset expires=true
  CLIENT2: 1`)

		ticket := must(rdb.ZRange(t.Context(), "rgen:v1:lock:{Orders:id=7}/waiters", 0, 0).Result())[0]
		inbox := rdb.Subscribe(t.Context(), "rgen:v1:inbox:"+ticket[:16])
		defer func() { _ = inbox.Close() }()
		must(inbox.Receive(t.Context()))
		wantErr(t, l.Unlock(t.Context()), nil)
		want(t, await(t, inbox.Channel()).Payload, fmt.Sprint(ticket, " ", waiter.result(t).Token()))
	})
}

func TestFormatOfAReadWriteLock(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		m := lock.NewRWMutex(newClient(t, rdb), orders, lock.Config{Reentrant: true})
		must(m.RLock(must(m.Lock(t.Context())).Context(), lock.Fixed(time.Hour)))
		wantStored(t, rdb, `
rgen:v1:rwlock:{Orders} hash expires=true
  CLIENT1: TOKEN TIME 1073741824 0 PID HOST
  CLIENT2: TOKEN TIME 1 1073741823 PID HOST
  state: TOKEN 1073741825 0 TIME
rgen:v1:rwlock:{Orders}/holders zset expires=true
  CLIENT1: TIME
  CLIENT2: TIME`)
	})
}

func TestFormatOfASemaphore(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		must(lock.NewSemaphore(newClient(t, rdb), orders, 5, lock.Config{}).Acquire(t.Context(), lock.Permits(2)))
		wantStored(t, rdb, `
rgen:v1:semaphore:{Orders} hash expires=true
  owner:CLIENT1: TOKEN 2 3 PID HOST`)
	})
}

func TestFormatOfALatch(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		l := lock.NewLatch(newClient(t, rdb), orders, lock.LatchConfig{TTL: time.Hour})
		must(l.TrySet(t.Context(), 1))
		must(l.CountDown(t.Context()))
		must(l.TrySet(t.Context(), 3))
		wantStored(t, rdb, `
rgen:v1:latch:{Orders} hash expires=true
  count: 3
  deadline: TIME
  generation: CLIENT2
rgen:v1:latch:{Orders}/opened zset expires=true
  CLIENT1: TIME`)
	})
}

func TestFormatOfAQuorumLock(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		c := newClient(t, rdb, runtime.Quorum(rdb, embedded.ForTest(t).Client(), embedded.ForTest(t).Client()))
		must(lock.NewQuorumMutex(c, orders, lock.Config{}).Lock(t.Context()))
		world{T: t, servers: []redis.UniversalClient{rdb}}.awaitVotes(1)
		wantStored(t, rdb, `
rgen:v1:quorum:{Orders} string expires=true
  CLIENT1 TIME PID HOST`)
	})
}

func TestFormatOfARedissonLock(t *testing.T) {
	each(t, func(t *testing.T, rdb redis.UniversalClient) {
		m := lock.NewRedissonMutex(newClient(t, rdb), named(7), "lock:good:{id}", shareable)
		must(m.Lock(must(m.Lock(t.Context())).Context()))
		wantStored(t, rdb, `
lock:good:7 hash expires=true
  UUID:1: 2`)
	})
}
