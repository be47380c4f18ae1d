package faults

import (
	"math"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/limit"
)

func TestEveryCallWorksOnLua54(t *testing.T) {
	parallel(t)
	defer report(t)
	server := redistest.StartLua54(t)
	equal(t, "version", must(server.Client(t).Eval(ctx, "return _VERSION", nil).Text()), "Lua 5.4")
	newBench(t, server).eachWrite(func(t *testing.T, w write, fresh func() *fixture) {
		f := fresh()
		f.succeeded(w.call(f))
	})

	on51, on54 := map[string]bool{}, newSite(t, server, longLease).direct()
	for name, read := range reads(newSite(t, standalone(t), longLease).direct()) {
		on51[name] = read() == nil
	}
	for name, read := range reads(on54) {
		equal(t, name+" succeeds", read() == nil, on51[name])
	}
}

// Lua 5.4 has integers, which wrap around where 5.1's doubles round.
func TestLargeNumbersAreRightOnBothLuas(t *testing.T) {
	parallel(t)
	defer report(t)
	for _, server := range []redistest.Topology{standalone(t), redistest.StartLua54(t)} {
		c := newSite(t, server, longLease).direct()
		equal(t, "small sum", must(c.Counter.Add(ctx, 1, collection.Min(math.MinInt64))), 1)
		equal(t, "negative sum", must(c.Counter.Add(ctx, -2, collection.Max(math.MaxInt64))), -1)
		equal(t, "lowest sum", must(c.Counter.Add(ctx, math.MinInt64+1)), math.MinInt64)
		_, err := c.Counter.Add(ctx, -1)
		is(t, "below the lowest", err, collection.ErrOverflow)

		floats := collection.NewNumericMap[string](c.Client, c.name("Floats"), collection.Config[float64]{})
		must(floats.Add(ctx, "a", 9e15))
		for range 3 {
			must(floats.Add(ctx, "a", 4e18))
		}
		equal(t, "float sum", must(floats.Add(ctx, "a", 0)), 1.2009e19)

		const most, year = 1_000_000_000_000, 365 * 24 * time.Hour
		for _, rate := range []limit.Rate{limit.Per(most, year), limit.Per(most/4, year/4).WithBurst(most)} {
			l := c.Limiter.With(rate)
			check(l.Reset(ctx))
			equal(t, "allowed", must(l.Allow(ctx, limit.Cost(most))).OK, true)
			equal(t, "the next turn", must(l.Allow(ctx, limit.Cost(most))).RetryAfter.Round(time.Hour), year)
		}
	}
}
