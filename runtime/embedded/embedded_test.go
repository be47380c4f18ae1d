package embedded_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/embedded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryCommandHasALaterTimeThanTheOneBefore(t *testing.T) {
	s := embedded.ForTest(t)
	rdb := s.Client()
	script := redis.NewScript(`
		local t, again = redis.call('TIME'), redis.call('TIME')
		local now = t[1] * 1000000 + t[2]
		local last = tonumber(redis.call('GETSET', KEYS[1], string.format('%.0f', now)) or 0)
		return now > last and t[2] == again[2]`)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for i := range 50 {
				if i%10 == 0 {
					s.Advance(time.Duration(i-20) * time.Minute)
				}
				if err := script.Run(t.Context(), rdb, []string{"last"}).Err(); err != nil {
					t.Errorf("time stood still, went back or moved inside a script: %v", err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestTimeFollowsTheWallClock(t *testing.T) {
	rdb := embedded.ForTest(t).Client()
	for range 20 {
		before := time.Now().Add(-time.Millisecond)
		got := must.Get(rdb.Time(t.Context()).Result())
		if after := time.Now().Add(time.Millisecond); got.Before(before) || got.After(after) {
			t.Fatalf("TIME = %v, want between %v and %v", got, before, after)
		}
	}
}

func TestAdvanceMovesTimeAndTTLsTogether(t *testing.T) {
	s := embedded.ForTest(t)
	ctx, rdb := t.Context(), s.Client()
	must.Get(rdb.Set(ctx, "short", 1, time.Hour).Result())
	must.Get(rdb.Set(ctx, "long", 1, 3*time.Hour).Result())
	before := must.Get(rdb.Time(ctx).Result())
	s.Advance(2 * time.Hour)

	if moved := must.Get(rdb.Time(ctx).Result()).Sub(before); moved < 2*time.Hour || moved > 2*time.Hour+time.Minute {
		t.Errorf("TIME moved by %v, want 2h", moved)
	}
	if must.Get(rdb.Exists(ctx, "short").Result()) != 0 {
		t.Error("a key outlived its TTL")
	}
	if left := must.Get(rdb.PTTL(ctx, "long").Result()); left > time.Hour || left < 59*time.Minute {
		t.Errorf("PTTL = %v, want 1h", left)
	}
}

func TestKeysExpireButNeverEarly(t *testing.T) {
	const ttl = 60 * time.Millisecond
	setters := []string{
		`redis.call('SET', KEYS[1], 1, 'PX', 60)`,
		`redis.call('SET', KEYS[1], 1); redis.call('PEXPIRE', KEYS[1], 60)`,
		`redis.call('SET', KEYS[1], 1); redis.call('PEXPIREAT', KEYS[1], math.ceil(t[1] * 1000 + t[2] / 1000) + 60)`,
	}
	for _, others := range []int{0, 5000} {
		t.Run(fmt.Sprint(others, " other keys"), func(t *testing.T) {
			t.Parallel()
			s := embedded.ForTest(t)
			ctx, rdb := t.Context(), s.Client()
			pairs := []string{"other", "1"}
			for i := range others {
				pairs = append(pairs, fmt.Sprint(i), "1")
			}
			must.Get(rdb.MSet(ctx, pairs).Result())
			for _, setter := range setters {
				s.Advance(0)
				time.Sleep(40 * time.Millisecond) // lets unswept time build up
				set := must.Get(rdb.Eval(ctx, `local t = redis.call('TIME'); `+setter+`; return t[1] * 1000000 + t[2]`, []string{"k"}).Int64())
				for gone := int64(0); gone == 0; {
					gone = must.Get(rdb.Eval(ctx, `local t = redis.call('TIME')
						return (1 - redis.call('EXISTS', KEYS[1])) * (t[1] * 1000000 + t[2])`, []string{"k"}).Int64())
					if lived := time.Duration(gone-set) * time.Microsecond; gone != 0 && lived < ttl-time.Millisecond {
						t.Errorf("%s: key lived %v, want %v", setter, lived, ttl)
					}
					if time.Since(time.UnixMicro(set)) > 30*time.Second {
						t.Fatalf("%s: key never expired", setter)
					}
				}
			}
		})
	}
}

func TestBlockingCommandsAndTransactionsWork(t *testing.T) {
	ctx, rdb := t.Context(), embedded.ForTest(t).Client()
	popped := make(chan *redis.StringSliceCmd)
	go func() { popped <- rdb.BLPop(ctx, time.Minute, "list") }()
	must.Get(rdb.Set(ctx, "watched", 1, time.Hour).Result())
	err := rdb.Watch(ctx, func(tx *redis.Tx) error {
		time.Sleep(5 * time.Millisecond) // a sweep must not count as a change
		_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.RPush(ctx, "list", "x").Err() })
		return err
	}, "watched")
	if err != nil {
		t.Fatal(err)
	}
	if got := must.Get((<-popped).Result()); got[1] != "x" {
		t.Errorf("BLPOP = %v", got)
	}
}

func TestCloseUnderLoadClosesClients(t *testing.T) {
	s := must.Get(embedded.Start())
	own, outside := s.Client(), redis.NewClient(&redis.Options{Addr: s.Addr(), MaxRetries: -1, DialerRetries: 1})
	var busy, done sync.WaitGroup
	for range 8 {
		busy.Add(1)
		done.Go(func() {
			started := sync.OnceFunc(busy.Done)
			defer started()
			for outside.Eval(t.Context(), `return redis.call('INCR', KEYS[1])`, []string{"n"}).Err() == nil {
				started()
			}
		})
	}
	busy.Wait()
	s.Close()
	s.Close()
	s.Advance(time.Second)
	done.Wait()
	_ = outside.Close()
	for _, rdb := range []redis.UniversalClient{own, s.Client()} {
		if err := rdb.Ping(t.Context()).Err(); !errors.Is(err, redis.ErrClosed) {
			t.Errorf("Ping after Close = %v", err)
		}
	}
}

// BenchmarkScript runs a script of 200 lines that makes five calls.
func BenchmarkScript(b *testing.B) {
	var source strings.Builder
	for i := range 39 {
		fmt.Fprintf(&source, "local function f%d(key)\n local n = redis.call('HINCRBY', key, 'n', 1)\n if n < 0 then return 0 end\n return n\nend\n", i)
	}
	source.WriteString("redis.call('TIME')\nf0(KEYS[1])\nf1(KEYS[1])\nf2(KEYS[1])\nreturn redis.call('PEXPIRE', KEYS[1], 30000)")
	script := redis.NewScript(source.String())
	for _, keys := range []int{0, 10000} {
		b.Run(fmt.Sprint(keys, " keys"), func(b *testing.B) {
			rdb := embedded.ForTest(b).Client()
			for i := range keys {
				must.Get(rdb.Set(b.Context(), fmt.Sprint(i), 1, time.Hour).Result())
			}
			b.ReportAllocs()
			for b.Loop() {
				must.Get(script.Run(b.Context(), rdb, []string{"k"}).Result())
			}
		})
	}
}
