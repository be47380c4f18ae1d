package script_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/redistest"
)

func load(name string, mode script.Mode, source string) *script.Op {
	return script.Load(fstest.MapFS{"lua/" + name + ".lua": {Data: []byte(source)}}, name, mode)
}

// takeOp removes a string and replies with it.
var takeOp = load("take", script.WritesWhenFull, `return function(keys) return redis.call('GETDEL', keys[1]) end`)

func take(key string) *script.Call { return script.Run(script.Step{Op: takeOp, Keys: []string{key}}) }

func neverTimeOut(o *redis.UniversalOptions) { o.ReadTimeout, o.WriteTimeout = time.Hour, time.Hour }

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestScriptRunStopsWhenItsBudgetIsSpent(t *testing.T) {
	// Each call counts as a quarter of the budget, and replies with its place in the run.
	heavy := load("heavy", script.Writes, `
local spend = import('budget')
local place = 0
return function(keys)
  place = place + 1
  spend(2048)
  redis.call('INCR', keys[1])
  return tostring(place)
end`)
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		var calls []*script.Call
		for range 100 {
			calls = append(calls, script.Run(script.Step{Op: heavy, Keys: []string{"runs"}}))
		}
		for _, place := range outcomes(t.Context(), newSender(t, rdb), calls...) {
			if n, err := strconv.Atoi(place); err != nil || n > 4 {
				t.Fatalf("a call was number %s of its run", place)
			}
		}
		if runs := rdb.Get(t.Context(), "runs").Val(); runs != "100" {
			t.Fatalf("100 calls ran %s times", runs)
		}
	})
}

func TestSmallAndUrgentCallsPassBulkData(t *testing.T) {
	for name, size := range map[string]int{"medium": 100 << 10, "large": 1 << 20} {
		t.Run(name, func(t *testing.T) {
			rdb, proxy := redistest.Connect(t, redistest.Start(t), neverTimeOut)
			s := newSender(t, rdb, func(c *script.Config) { c.RetryFor = time.Minute })
			bulk := "bulk" + strings.Repeat("x", size)
			first := proxy.StallRequest(redistest.Containing("bulk"))
			for range 100 {
				proxy.StallRequest(redistest.Containing("bulk"))
			}
			for range 100 {
				s.Start(script.Run(push("", bulk)))
			}
			first.Wait()
			got := outcomes(patient(t), s, script.Run(push("quiet", "small")), script.Run(push("quiet", "urgent")).Urgent())
			if fmt.Sprint(got) != "[ ]" {
				t.Fatalf("got %q", got)
			}
		})
	}
}

func TestCallsWithLargeRepliesAreLearntToBeBulk(t *testing.T) {
	rdb, proxy := redistest.Connect(t, redistest.Start(t), neverTimeOut)
	s := newSender(t, rdb)
	rdb.Set(t.Context(), "large", strings.Repeat("x", 1<<20), 0)
	get := func() *script.Call { return script.Read("large", redis.NewStringCmd(t.Context(), "get", "large")) }
	if _, err := s.Do(t.Context(), get()); err != nil {
		t.Fatal(err)
	}
	gets := proxy.Count(redistest.Named("get"))
	first := proxy.StallReply(redistest.Named("get"))
	for range 100 {
		proxy.StallReply(redistest.Named("get"))
	}
	for range 100 {
		s.Start(get())
	}
	first.Wait()
	if _, err := s.Do(patient(t), script.Run(push("", "small"))); err != nil || gets() > 2 {
		t.Fatalf("got %v, with %d large replies on their way", err, gets())
	}
}

func TestCallBehindStuckLanesGetsOneOfItsOwn(t *testing.T) {
	rdb, proxy := redistest.Connect(t, redistest.Start(t), neverTimeOut)
	s := newSender(t, rdb)
	for range 2 {
		stalled := proxy.StallReply(redistest.Scripts)
		s.Start(script.Run(push("", "stuck")))
		stalled.Wait()
	}
	if _, err := s.Do(patient(t), script.Run(push("", "next"))); err != nil {
		t.Fatal(err)
	}
}

// Without expiry, these calls would wait for a read timeout each, a few at a time: about a minute in all.
func TestNoCallOutlivesItsRetriesByMoreThanAReadTimeout(t *testing.T) {
	rdb, proxy := redistest.Connect(t, redistest.Start(t), func(o *redis.UniversalOptions) { o.ReadTimeout = 500 * time.Millisecond })
	s := newSender(t, rdb, func(c *script.Config) { c.RetryFor = 500 * time.Millisecond })
	if _, err := s.Do(t.Context(), script.Run(push("", "first"))); err != nil {
		t.Fatal(err)
	}
	proxy.Stall()
	var (
		wg      sync.WaitGroup
		errs    = make([]error, 1000)
		payload = strings.Repeat("x", 250<<10)
		bounded = patient(t)
	)
	for i := range errs {
		wg.Go(func() { _, errs[i] = s.Do(bounded, script.Run(push("", payload))) })
	}
	wg.Wait()
	unknown := 0
	for _, err := range errs {
		if !errors.Is(err, script.ErrUnavailable) || bounded.Err() != nil {
			t.Fatalf("got %v", err)
		}
		if errors.Is(err, script.ErrOutcomeUnknown) {
			unknown++
		}
	}
	proxy.Heal()
	if _, err := s.Do(bounded, script.Run(push("", "last"))); err != nil {
		t.Fatal(err)
	}
	if applied := int(rdb.LLen(t.Context(), "list").Val()) - 2; applied > unknown || unknown > 100 {
		t.Fatalf("%d calls took effect, and %d had an unknown outcome", applied, unknown)
	}
}

func TestCallerThatSendsItsOwnCallIsFreedFromASilentDial(t *testing.T) {
	rdb := redis.NewClient(&redis.Options{
		ReadTimeout: 50 * time.Millisecond, DialTimeout: time.Hour, PoolTimeout: time.Hour,
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			<-t.Context().Done()
			return nil, net.ErrClosed
		},
	})
	t.Cleanup(func() { _ = rdb.Close() })
	s := newSender(t, rdb, func(c *script.Config) { c.RetryFor = 0 })
	_, err := s.Do(context.Background(), script.Run(push("", "a")))
	if !errors.Is(err, script.ErrUnavailable) || errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestCloseEndsCallsWhereverTheyAre(t *testing.T) {
	rdb, proxy := redistest.Connect(t, redistest.Start(t), neverTimeOut)
	s := newSender(t, rdb)
	stalled := proxy.StallReply(redistest.Scripts)
	call := script.Run(push("", "a"))
	s.Start(call)
	stalled.Wait()
	s.Close()
	if _, err := call.Wait(patient(t)); !errors.Is(err, script.ErrClosed) || !errors.Is(err, script.ErrOutcomeUnknown) || !s.Idle() {
		t.Fatalf("got %v", err)
	}
}

func TestLargeRepliesLeaveTheirRecordsOnceDelivered(t *testing.T) {
	rdb := redistest.Direct(t, redistest.StartSharded(t))
	s := newSender(t, rdb, func(c *script.Config) { c.OneSlot = true })
	value := strings.Repeat("x", 100<<10)
	for i := range 50 {
		key := strconv.Itoa(i)
		rdb.Set(t.Context(), key, value, 0)
		if got, err := s.Do(t.Context(), take(key)); got != value {
			t.Fatalf("got %d bytes, %v", len(got), err)
		}
	}
	redistest.Eventually(t, func(ctx context.Context) error {
		records := rdb.Keys(ctx, "*").Val()
		for _, record := range records {
			if size := rdb.StrLen(ctx, record).Val(); size > 100 || rdb.TTL(ctx, record).Val() <= 0 {
				return fmt.Errorf("%s has %d bytes, or no expiry", record, size)
			}
		}
		if len(records) != 50 {
			return fmt.Errorf("%d records are left to stop late originals", len(records))
		}
		return nil
	})
}
