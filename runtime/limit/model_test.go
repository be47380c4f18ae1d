package limit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/rate"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/embedded"
)

// grantLog is the exact record that a limiter does without.
type grantLog struct {
	grants []grant
	lack   map[time.Duration]float64 // of each bucket, at the last grant
}

type grant struct {
	at   time.Duration
	cost int
}

func (g *grantLog) last() time.Duration {
	if len(g.grants) == 0 {
		return 0
	}
	return g.grants[len(g.grants)-1].at
}

func (g *grantLog) lackAt(r Rate, at time.Duration) float64 {
	return max(g.lack[r.Per]-float64(at-g.last())*float64(r.Count)/float64(r.Per), 0)
}

// fits reports whether a grant keeps every limit. With caution it makes the roundings that a limiter
// may: a window is longer by one slice, and a bucket smaller by a little.
func (g *grantLog) fits(limits []Rate, at time.Duration, cost int, caution bool) bool {
	return at >= g.last() && !slices.ContainsFunc(limits, func(r Rate) bool {
		span, slack := r.Per, 1e-7
		if caution {
			span, slack = span+span/24+time.Microsecond, -1e-3
		}
		if r.Burst > 0 {
			return g.lackAt(r, at)+float64(cost) > float64(r.Burst)+slack
		}
		sum := cost
		for i := len(g.grants) - 1; i >= 0 && g.grants[i].at > at-span; i-- {
			sum += g.grants[i].cost
		}
		return sum > r.Count
	})
}

func (g *grantLog) add(limits []Rate, at time.Duration, cost int) {
	for _, r := range limits {
		if r.Burst > 0 {
			g.lack[r.Per] = g.lackAt(r, at) + float64(cost)
		}
	}
	g.grants = append(g.grants, grant{at, cost})
}

// exercise makes random calls, and checks that each grant keeps the limits and each delay is needed.
func exercise(t *testing.T, rdb redis.UniversalClient, seed uint64, calls int, unit time.Duration, pass func(time.Duration)) {
	rnd := rand.New(rand.NewPCG(seed, 0))
	scale := []int{3, 40, 1_000_000}[seed%3]
	var limits []Rate
	for _, length := range rnd.Perm(7)[:1+rnd.IntN(3)] {
		r := Per(1+rnd.IntN(scale*(length+1)), unit*time.Duration(length+1))
		if rnd.IntN(3) == 0 {
			r.Burst = 1 + rnd.IntN(2*r.Count)
		}
		limits = append(limits, r)
	}
	l := api(newClient(t, rdb), limits...)
	wantErr(t, l.Reset(t.Context()), nil)
	log := grantLog{lack: map[time.Duration]float64{}}
	for call := range calls {
		switch r := &limits[rnd.IntN(len(limits))]; rnd.IntN(20) {
		case 0:
			// A bucket is only ever made faster: its key expires by the rate that wrote it.
			if r.Count += rnd.IntN(scale); r.Burst == 0 {
				r.Count = 1 + rnd.IntN(r.Count)
			}
			l = l.With(limits...)
		case 1:
			pass(max(log.last()-clock(t, rdb), 0) + time.Duration(rnd.Int64N(int64(r.Per))))
		case 2, 3, 4, 5, 6, 7:
			pass(time.Duration(rnd.Int64N(int64(r.Per / 12))))
		}
		most := rate.Rate(slices.MinFunc(limits, func(a, b Rate) int { return rate.Rate(a).Capacity() - rate.Rate(b).Capacity() })).Capacity()
		cost := 1 + rnd.IntN(max(most>>rnd.IntN(7), 1))
		var patience time.Duration
		if rnd.IntN(4) == 0 {
			patience = time.Duration(rnd.Int64N(int64(5 * unit)))
		}

		before := clock(t, rdb)
		turn, delay, err := l.reserve(t.Context(), patience, []Option{Cost(cost)})
		fail := func(what string) {
			t.Fatalf("seed %d, call %d, limits %v, cost %d: %s\nturn %v, delay %v, error %v", seed, call, limits, cost, what, turn, delay, err)
		}
		switch {
		case errors.Is(err, ErrLimited):
			if log.fits(limits, before+patience-time.Microsecond, cost, true) {
				fail("refused although it fits")
			}
		case err != nil || delay > patience || turn-delay < before:
			fail("a wrong reply")
		case !log.fits(limits, turn, cost, false):
			fail("granted over a limit, or before an earlier turn")
		case delay > 0 && log.fits(limits, turn-2*time.Microsecond, cost, true):
			fail("delayed although it fits sooner")
		default:
			log.add(limits, turn, cost)
		}
	}
	if len(log.grants) < calls/50 {
		t.Fatalf("seed %d: only %d of %d calls were granted", seed, len(log.grants), calls)
	}
}

func TestGrantsAgreeWithAnExactLog(t *testing.T) {
	t.Run("embedded", func(t *testing.T) {
		server := embedded.ForTest(t)
		for seed := range uint64(6) {
			exercise(t, server.Client(), seed, 50, []time.Duration{time.Second, 24 * time.Hour}[seed%2], server.Advance)
		}
	})
	t.Run("redis", func(t *testing.T) {
		rdb := redistest.Start(t).Client(t)
		for seed := range uint64(12) {
			exercise(t, rdb, 6+seed, 200, 2*time.Millisecond, time.Sleep)
		}
	})
}

func TestSteadyDemandGetsNearlyTheWholeRate(t *testing.T) {
	for _, r := range []Rate{Per(1, 24*time.Hour), Per(10, time.Second), Per(1000, time.Hour), Per(1_000_000, time.Second)} {
		t.Run(r.String(), func(t *testing.T) {
			rdb := redistest.Start(t).Client(t)
			l := api(newClient(t, rdb), r, r.WithBurst(max(r.Count/50, 1))) // the bucket spreads the demand over every slice
			cost := max(r.Count/50, 1)
			var first, last time.Duration
			const calls = 400
			for call := range calls + 1 {
				turn, _, err := l.reserve(t.Context(), maxPatience, []Option{Cost(cost)})
				wantErr(t, err, nil)
				if last = turn; call == 0 {
					first = turn
				}
			}
			if share := calls * float64(cost) / float64(r.Count) * float64(r.Per) / float64(last-first); share < 0.95 || share > 1 {
				t.Errorf("got %.1f%% of the rate", 100*share)
			}
		})
	}
}

func TestALimiterStaysWithinAKibibyte(t *testing.T) {
	const day = 24 * time.Hour
	for _, limits := range [][]Rate{
		{Per(1_000_000, time.Second)},
		{Per(rate.MaxCount, 366*day)},
		{Per(10_000, time.Second), Per(100_000, time.Minute), Per(1_000_000, time.Hour), Per(10_000_000, day)},
		{Per(1_000_000, day), Per(2_000_000, 2*day), Per(3_000_000, 3*day)},
	} {
		t.Run(fmt.Sprint(limits), func(t *testing.T) {
			rdb := redistest.Start(t).Client(t)
			cost := limits[0].Count / 30
			l := api(newClient(t, rdb), limits...)
			if len(limits) < rate.MaxLimits {
				l = l.With(append(limits, limits[0].WithBurst(cost))...)
			}
			var most int64
			for range 200 {
				_, _, err := l.reserve(t.Context(), maxPatience, []Option{Cost(cost)})
				wantErr(t, err, nil)
				most = max(most, must.Get(rdb.MemoryUsage(t.Context(), apiKey).Result()))
			}
			if t.Logf("%d bytes", most); most > 1024 {
				t.Fail()
			}
		})
	}
}
