package limit

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
)

func TestLimitsAreChargedTogetherAndARefusalChargesNothing(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, l := t.Context(), api(newClient(t, rdb), Per(10, time.Hour), Per(7, 24*time.Hour))
		want(t, must.Get(l.Allow(ctx)), Result{OK: true, Remaining: 6})
		want(t, must.Get(l.Allow(ctx, Cost(4))), Result{OK: true, Remaining: 2})
		stored := rdb.Get(ctx, apiKey).Val()
		r := must.Get(l.Allow(ctx, Cost(3)))
		if r.OK || r.Remaining != 2 || r.RetryAfter <= 23*time.Hour || r.RetryAfter > 24*time.Hour {
			t.Fatalf("got %+v", r)
		}
		want(t, rdb.Get(ctx, apiKey).Val(), stored)
		want(t, granted(t, l), 2)
		wantErr(t, l.Reset(ctx), nil)
		want(t, granted(t, l), 7)
	})
}

func TestNoWindowHoldsMoreThanTheCount(t *testing.T) {
	server := embedded.ForTest(t)
	l := api(newClient(t, server.Client()), Per(10, time.Hour))
	must.Get(l.Allow(t.Context()))
	server.Advance(50 * time.Minute)
	want(t, granted(t, l), 9)
	server.Advance(10 * time.Minute) // a fixed window would start afresh here
	want(t, granted(t, l), 1)
	server.Advance(must.Get(l.Allow(t.Context())).RetryAfter)
	want(t, granted(t, l), 9)
}

func TestABurstRefillsEvenly(t *testing.T) {
	server := embedded.ForTest(t)
	l := api(newClient(t, server.Client()), Per(10, 10*time.Hour).WithBurst(3))
	want(t, granted(t, l), 3)
	server.Advance(time.Hour)
	want(t, granted(t, l), 1)
	server.Advance(9 * time.Hour)
	want(t, granted(t, l), 3)
}

func TestAChangedCountKeepsTheUsageAndANewLengthStartsEmpty(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		l := api(newClient(t, rdb), Per(3, time.Hour))
		want(t, granted(t, l), 3)
		want(t, granted(t, l.With(Per(5, time.Hour))), 2)
		want(t, granted(t, l.With(Per(2, time.Minute))), 2)
		want(t, granted(t, l.With(Per(6, time.Hour))), 1)
		want(t, granted(t, l.With(Per(6, time.Hour).WithBurst(6))), 0)
		want(t, must.Get(l.Allow(t.Context())).Remaining, 0)
	})
}

func TestASlowerBucketCountsOldUsageNoLongerThanItIsStored(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		for _, used := range []int{10_000, 1_000_000_000} {
			ctx, fast := t.Context(), api(newClient(t, rdb), Per(used, time.Hour))
			wantErr(t, fast.Reset(ctx), nil)
			must.Get(fast.Allow(ctx, Cost(used)))
			slow := fast.With(Per(10, time.Hour).WithBurst(1))
			want(t, must.Get(slow.Allow(ctx)).RetryAfter.Round(time.Hour), time.Hour)
			first, _, firstErr := slow.reserve(ctx, 2*time.Hour, nil)
			second, _, secondErr := slow.reserve(ctx, 2*time.Hour, nil)
			wantErr(t, errors.Join(firstErr, secondErr), nil)
			want(t, second-first, 6*time.Minute)
		}
	})
}

func TestUsageReadsWithoutCharging(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		ctx, window, bucket := t.Context(), Per(10, time.Hour), Per(1, 2*time.Hour).WithBurst(4)
		l := api(newClient(t, rdb), window, bucket)
		want(t, slices.Equal(must.Get(l.Usage(ctx)), []Usage{{window, 0, 10, 0}, {bucket, 0, 4, 0}}), true)
		want(t, rdb.Exists(ctx, apiKey).Val(), 0)

		must.Get(l.Allow(ctx, Cost(4)))
		must.Get(l.With(Per(5, 3*time.Hour)).Allow(ctx, Cost(2)))
		got := must.Get(l.Usage(ctx))
		got[1].RetryAfter = got[1].RetryAfter.Round(time.Hour)
		if !slices.Equal(got, []Usage{{window, 4, 6, 0}, {bucket, 4, 0, 2 * time.Hour}, {Rate{Per: 3 * time.Hour}, 2, 0, 0}}) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestAnIdleLimiterHasNoKey(t *testing.T) {
	server := embedded.ForTest(t)
	rdb := server.Client()
	l := api(newClient(t, rdb), Per(1, time.Hour).WithBurst(3))
	want(t, granted(t, l), 3)
	must.Get(l.With(Per(1, time.Second)).Allow(t.Context())) // must not shorten the key's life
	server.Advance(150 * time.Minute)
	want(t, must.Get(l.Usage(t.Context()))[0].Used, 1)
	server.Advance(31 * time.Minute)
	want(t, rdb.Exists(t.Context(), apiKey).Val(), 0)
}

func TestWhatCanNeverFitIsAnError(t *testing.T) {
	rdb := embedded.ForTest(t).Client()
	l := api(newClient(t, rdb), Per(10, time.Second), Per(100, time.Minute).WithBurst(5))
	for text, call := range map[string]struct {
		l    Limiter
		cost int
	}{
		"never fit the limit 10/s":           {l, 11},
		"never fit the limit 100/m, burst 5": {l, 6},
		"a cost is at least 1, not 0":        {l, 0},
		"a cost is at least 1, not -1":       {l, -1},
		"1 to 4 limits, not 0":               {l.With(), 1},
		"the count of a rate":                {l.With(Per(0, time.Second)), 1},
		"the duration of a rate":             {l.With(Per(1, 0)), 1},
		"the handle has no client":           {Limiter{}, 1},
	} {
		r, err := call.l.Allow(t.Context(), Cost(call.cost))
		for _, err := range []error{err, call.l.Wait(t.Context(), Cost(call.cost))} {
			if r.OK || err == nil || !strings.Contains(err.Error(), text) || errors.Is(err, ErrLimited) {
				t.Errorf("got %+v, %v, want %q", r, err, text)
			}
		}
	}
	want(t, rdb.Exists(t.Context(), apiKey).Val(), 0)
}

func TestAForeignValueIsAnErrorAndStays(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		rdb.Set(t.Context(), apiKey, "someone's text", 0)
		r, err := api(newClient(t, rdb), Per(1, time.Second)).Allow(t.Context())
		want(t, !r.OK && err != nil && strings.Contains(err.Error(), "damaged"), true)
		want(t, rdb.Get(t.Context(), apiKey).Val(), "someone's text")
	})
}

func TestTheStepsOfACommitAreChargedAllOrNotAtAll(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		c := newClient(t, rdb)
		l := api(c, Per(5, time.Hour))
		commit := func(costs ...int) error {
			return c.Atomic(t.Context(), func(tx *runtime.Tx) {
				for _, cost := range costs {
					l.In(tx).Take(Cost(cost))
				}
			})
		}
		wantErr(t, commit(3, 3), ErrLimited)
		wantErr(t, commit(1, 2), nil)
		want(t, granted(t, l), 2)
	})
}

func TestManyClientsShareOneLimit(t *testing.T) {
	redistest.EachTopology(t, func(t *testing.T, top redistest.Topology) {
		var total atomic.Int64
		var wg sync.WaitGroup
		for range 3 {
			l := api(newClient(t, redistest.Direct(t, top)), Per(500, time.Hour))
			for range 100 {
				wg.Go(func() { total.Add(int64(granted(t, l))) })
			}
		}
		wg.Wait()
		want(t, total.Load(), 500)
	})
}

func TestCallsAndRefusalsAreObserved(t *testing.T) {
	var seen []string
	c := newClient(t, embedded.ForTest(t).Client(), runtime.Observe(runtime.Hooks{
		Start: func(ctx context.Context, op runtime.Operation) (context.Context, func(error)) {
			seen = append(seen, op.Kind+" "+op.Object+" "+op.Name)
			return ctx, func(error) {}
		},
		Event: func(e runtime.Event) {
			seen = append(seen, string(e.Type)+" for "+e.Duration.Round(time.Hour).String())
		},
	}))
	want(t, granted(t, api(c, Per(1, time.Hour))), 1)
	want(t, strings.Join(seen, "; "), "limit API Allow; limit API Allow; limited for 1h0m0s")
}

func TestStoredUsageKeepsItsFormat(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		// 300 at half past, and 2 at the full hour, in the year 2096.
		const stored = "3600000000 3999999600000000 2000000 302 2 0 \x80\xa4\xa7\xda\x46\xac\x42;"
		ctx, l := t.Context(), api(newClient(t, rdb), Per(302, time.Hour))
		rdb.Set(ctx, apiKey, stored, 0)
		turn, _, err := l.reserve(ctx, maxPatience, []Option{Cost(300)})
		wantErr(t, err, nil)
		want(t, turn.Microseconds(), 4000001400000000)
		want(t, rdb.Get(ctx, apiKey).Val(), "3600000000 4000001400000000 300000000 302 300 0 \x40\x42;")

		wantErr(t, l.Reset(ctx), nil)
		must.Get(l.Allow(ctx))
		want(t, regexp.MustCompile(`^3600000000 \d{16} 1000000 1 1 0 ;$`).MatchString(rdb.Get(ctx, apiKey).Val()), true)
	})
}
