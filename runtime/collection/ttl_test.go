package collection_test

import (
	"testing"
	"time"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
)

func TestEveryWriteStartsAMissingTTLAndNoneExtendsIt(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		const ttl = 5 * time.Hour
		var (
			name    = named("X")
			set     = collection.NewSet[int](s.Client, name, collection.SetConfig{TTL: ttl})
			list    = collection.NewList(s.Client, name, collection.ListConfig[int]{TTL: ttl})
			counter = collection.NewCounter(s.Client, name, collection.CounterConfig{TTL: ttl})
			geo     = collection.NewGeo[int](s.Client, name, collection.GeoConfig{TTL: ttl})
			bitmap  = collection.NewBitmap(s.Client, name, collection.BitmapConfig{TTL: ttl})
			hll     = collection.NewHyperLogLog[int](s.Client, name, collection.HyperLogLogConfig{TTL: ttl})
			sorted  = collection.NewSortedSet[int, int64](s.Client, name, collection.SortedSetConfig{TTL: ttl})
			n       = 0
		)
		next := func() int { n++; return n }
		step := func(add func(*runtime.Tx)) func() results { return func() results { return of(s.Atomic(ctx, add)) } }
		for kind, test := range map[string]struct {
			left   func() (time.Duration, bool, error)
			writes []func() results
		}{
			"set": {func() (time.Duration, bool, error) { return set.TTL(ctx) }, []func() results{
				func() results { return of(set.Add(ctx, 1)) },
				func() results { return of(set.Remove(ctx, 2)) },
				step(func(tx *runtime.Tx) { set.In(tx).Add(1) }),
			}},
			"list": {func() (time.Duration, bool, error) { return list.TTL(ctx) }, []func() results{
				func() results { return of(list.Append(ctx, 1, 2, 3)) },
				func() results { return of(list.SetAt(ctx, 0, 1)) },
				func() results { return of(list.RemoveAt(ctx, 0)) },
				func() results { return of(list.Trim(ctx, 0, 1)) },
				step(func(tx *runtime.Tx) { list.In(tx).Prepend(1) }),
			}},
			"counter": {func() (time.Duration, bool, error) { return counter.TTL(ctx) }, []func() results{
				func() results { return of(counter.Add(ctx, 1)) },
				func() results { return of(counter.Set(ctx, 1)) },
				step(func(tx *runtime.Tx) { counter.In(tx).Add(1) }),
				step(func(tx *runtime.Tx) { counter.In(tx).Set(1) }),
			}},
			"geo": {func() (time.Duration, bool, error) { return geo.TTL(ctx) }, []func() results{
				func() results { return of(geo.Add(ctx, 1, collection.Point{})) },
			}},
			"bitmap": {func() (time.Duration, bool, error) { return bitmap.TTL(ctx) }, []func() results{
				func() results { return of(bitmap.Set(ctx, 100_000+int64(next()), true)) },
			}},
			"hll": {func() (time.Duration, bool, error) { return hll.TTL(ctx) }, []func() results{
				func() results { return of(hll.Add(ctx, next())) },
				func() results {
					return of(hll.Merge(ctx, collection.NewHyperLogLog[int](s.Client, named("Y"), collection.HyperLogLogConfig{})))
				},
			}},
			"zset": {func() (time.Duration, bool, error) { return sorted.TTL(ctx) }, []func() results{
				func() results { return of(sorted.Set(ctx, next(), 1)) },
				func() results { return of(sorted.Add(ctx, next(), 1)) },
				func() results { return of(sorted.KeepBest(ctx, 1, 0)) },
				func() results { return of(sorted.Pop(ctx)) },
				func() results { return of(sorted.Trim(ctx, 1)) },
				step(func(tx *runtime.Tx) { sorted.In(tx).Add(1, 1) }),
			}},
		} {
			t.Run(kind, func(t *testing.T) {
				key := "rgen:v1:" + kind + ":{@s}:X"
				of(hours(test.left())).are(t, 0, false)
				for _, write := range test.writes {
					write().are(t)
					of(hours(test.left())).are(t, 5, true)
					of(s.rdb.Expire(ctx, key, 2*time.Hour).Err()).are(t)
					write().are(t)
					of(hours(test.left())).are(t, 2, true)
					of(s.rdb.Persist(ctx, key).Err()).are(t)
				}
			})
		}
	})
}

func TestCounterWithATTLStartsAgainAndGivesNoIDs(t *testing.T) {
	t.Parallel()
	server := embedded.ForTest(t)
	s := open(t, server.Client())
	tries := collection.NewCounter(s.Client, named("Tries"), collection.CounterConfig{TTL: time.Hour})
	of(tries.Add(ctx, 2)).are(t, 2)
	server.Advance(59 * time.Minute)
	of(tries.Add(ctx, 1)).are(t, 3)
	server.Advance(time.Minute + time.Second)
	of(tries.Get(ctx)).are(t, 0)
	of(tries.Next(ctx)).fail(t, "gives no ids")
	of(collection.NewBitmap(s.Client, named("Bad"), collection.BitmapConfig{TTL: -1}).Count(ctx)).fail(t, "negative")
}
