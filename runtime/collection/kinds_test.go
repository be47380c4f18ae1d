package collection_test

import (
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/collection"
)

func TestBucket(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		b := collection.NewBucket(s.Client, named("B"), collection.Config[string]{TTL: 2 * time.Hour})
		of(b.Get(ctx)).are(t, "", false)
		of(b.TTL(ctx)).are(t, "0s", false)
		of(b.Expire(ctx, time.Hour)).are(t, false)
		of(b.CompareAndSwap(ctx, "", "x")).are(t, false)
		of(b.SetIfAbsent(ctx, "")).are(t, true)
		of(b.SetIfAbsent(ctx, "x")).are(t, false)
		of(b.Get(ctx)).are(t, "", true)
		of(hours(b.TTL(ctx))).are(t, 2, true)
		of(b.Expire(ctx, 5*time.Hour)).are(t, true)
		of(b.CompareAndSwap(ctx, "", "a")).are(t, true)
		of(b.Update(ctx, func(old string, _ bool) (string, error) { return old + "b", nil })).are(t, "ab")
		of(hours(b.TTL(ctx))).are(t, 5, true)
		of(b.Persist(ctx)).are(t, true)
		of(b.TTL(ctx)).are(t, "0s", true)
		of(b.GetAndDelete(ctx)).are(t, "ab", true)
		of(b.Delete(ctx)).are(t, false)
		of(b.Set(ctx, "x", collection.NoTTL())).are(t)
		of(b.TTL(ctx)).are(t, "0s", true)
		of(b.Set(ctx, "x", collection.TTL(math.MaxInt64/2))).are(t)
		of(b.Delete(ctx)).are(t, true)
		of(b.Set(ctx, "x", collection.TTL(time.Microsecond))).are(t)
		s.awaitKeys(t)
	})
}

func TestList(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		l := s.log
		of(l.Append(ctx)).are(t)
		of(l.Append(ctx, "a", "b", "a")).are(t)
		of(l.Prepend(ctx, "", "y")).are(t)
		of(l.At(ctx, 0)).are(t, "", true)
		of(l.At(ctx, -2)).are(t, "b", true)
		of(l.At(ctx, 5)).are(t, "", false)
		of(l.SetAt(ctx, 5, "z")).fail(t, collection.ErrOutOfRange)
		of(l.RemoveAt(ctx, -6)).fail(t, collection.ErrOutOfRange)
		of(l.SetAt(ctx, 1, "z")).are(t)
		of(l.RemoveAt(ctx, 4)).are(t, "a")
		of(l.RemoveAt(ctx, 0)).are(t, "")
		of(l.Range(ctx, 0, -1)).are(t, []string{"z", "a", "b"})
		of(l.Trim(ctx, -2, math.MaxInt)).are(t)
		of(collect(l.All(ctx))).are(t, []string{"a", "b"})
		of(l.Len(ctx)).are(t, 2)
		of(l.Trim(ctx, 1, 0)).are(t)
		equal(t, len(s.storedKeys()), 0)
	})
}

// span is the part of values that Range and Trim mean by first and last.
func span(values []string, first, last int) []string {
	if first < 0 {
		first = max(first+len(values), 0)
	}
	if last < 0 {
		last += len(values)
	}
	if last = min(last, len(values)-1); first > last {
		return nil
	}
	return values[first : last+1]
}

func TestListRangesAcrossPages(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		for _, n := range []int{10, 512, 700} {
			values := numbered(n)
			of(s.log.Clear(ctx)).are(t)
			of(s.log.Append(ctx, values[n/2:]...)).are(t)
			of(s.log.Prepend(ctx, values[:n/2]...)).are(t)
			of(collect(s.log.All(ctx))).are(t, values)
			edges := []int{math.MinInt, -701, -257, -256, -2, -1, 0, 255, 256, 699, math.MaxInt}
			for _, first := range edges {
				for _, last := range edges {
					if got := must(s.log.Range(ctx, first, last)); !slices.Equal(got, span(values, first, last)) {
						t.Fatalf("Range(%d, %d) of %d gave %d elements", first, last, n, len(got))
					}
				}
			}
		}
	})
}

func TestSet(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		of(s.buyers.Add(ctx, "0001")).are(t, true)
		of(s.buyers.Add(ctx, "0001")).are(t, false)
		of(s.buyers.AddAll(ctx, append(numbered(700), "0002")...)).are(t, 699)
		equal(t, slices.Compact(slices.Sorted(slices.Values(must(collect(s.buyers.All(ctx)))))), numbered(700))
		of(s.buyers.Remove(ctx, "0001")).are(t, true)
		of(s.buyers.Remove(ctx, "0001")).are(t, false)
		of(s.buyers.Contains(ctx, "0001")).are(t, false)
		of(s.buyers.Contains(ctx, "0002")).are(t, true)
		of(s.buyers.RemoveAll(ctx, numbered(600)...)).are(t, 599)
		of(s.buyers.Len(ctx)).are(t, 100)
		of(s.buyers.Clear(ctx)).are(t)
		of(s.buyers.Len(ctx)).are(t, 0)
	})
}

func TestEqualValuesHoldingMapsAreEqualEveryTime(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		fresh := func() order { return order{1, map[string]int{"a": 1, "b": 2, "c": 3, "d": 4}} }
		set := collection.NewSet[order](s.Client, named("Orders"), collection.SetConfig{})
		for range 4 {
			of(set.AddAll(ctx, slices.Repeat([]order{fresh()}, 250)...)).are(t)
		}
		of(collect(set.All(ctx))).are(t, []order{fresh()})
		b := collection.NewBucket(s.Client, named("Order"), collection.Config[order]{})
		of(s.Atomic(ctx, func(tx *runtime.Tx) {
			b.In(tx).Set(fresh())
			for range 999 {
				b.In(tx).CompareAndSwap(fresh(), fresh())
			}
		})).are(t)
	})
}

func TestCounter(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		of(s.sold.Get(ctx)).are(t, 0)
		of(s.sold.Next(ctx)).are(t, 1)
		of(s.sold.Set(ctx, math.MaxInt64-1)).are(t)
		of(s.sold.Next(ctx)).are(t, int64(math.MaxInt64))
		of(s.sold.Next(ctx)).fail(t, collection.ErrOverflow)
		of(s.sold.Get(ctx)).are(t, int64(math.MaxInt64))
		of(s.rdb.Set(ctx, soldKey, "x", 0).Err()).are(t)
		of(s.sold.Get(ctx)).fail(t, codec.ErrDecode)
		of(s.sold.Next(ctx)).fail(t, codec.ErrDecode)
		of(s.sold.Clear(ctx)).are(t)
		of(s.sold.Next(ctx)).are(t, 1)
	})
}

func TestBlocksOfIDsNeverOverlap(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		ids := func(s *shop) collection.Counter {
			return collection.NewCounter(s.Client, named("IDs"), collection.CounterConfig{Block: 50})
		}
		var wg sync.WaitGroup
		got, clients := make([]int64, 210), []*shop{s, open(t, s.rdb)}
		for i := range got {
			wg.Go(func() { got[i] = must(ids(clients[i%2]).Next(ctx)) })
		}
		wg.Wait()
		slices.Sort(got)
		equal(t, len(slices.Compact(got)), 210)
		equal(t, got[0], int64(1))
		of(ids(s).Get(ctx)).are(t, 300)
		of(ids(s).Set(ctx, 1000)).are(t)
		of(ids(s).Next(ctx)).are(t, 1001)
	})
}

func TestGeo(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		g, origin := s.places, collection.Point{Lat: 10, Lon: 20}
		const degree = 111_226 // metres along a meridian, on the sphere that Redis uses
		of(g.Search(ctx, origin, 1, 1)).are(t, []string{})
		of(g.Position(ctx, "a")).are(t, collection.Point{}, false)
		of(g.Add(ctx, "a", collection.Point{})).are(t, true)
		of(g.Add(ctx, "a", collection.Point{Lat: 12, Lon: 20})).are(t, false)
		of(g.Add(ctx, "b", collection.Point{Lat: 11, Lon: 20})).are(t, true)
		if at, ok, err := g.Position(ctx, "a"); err != nil || !ok || math.Hypot(at.Lat-12, at.Lon-20) > 1e-5 {
			t.Fatal(at, ok, err)
		}
		if meters, ok, err := g.Distance(ctx, "a", "b"); err != nil || !ok || math.Abs(meters-degree) > 2 {
			t.Fatal(meters, ok, err)
		}
		of(g.Distance(ctx, "a", "none")).are(t, 0, false)
		found := must(g.Search(ctx, origin, math.Inf(1), 10))
		if len(found) != 2 || found[0].Member != "b" || math.Abs(found[1].Meters-2*degree) > 2 || math.Abs(found[1].Point.Lat-12) > 1e-5 {
			t.Fatal(found)
		}
		of(g.Search(ctx, origin, 1.5*degree, 10)).are(t, found[:1])
		of(g.Search(ctx, origin, 3*degree, 1)).are(t, found[:1])
		of(g.Remove(ctx, "b")).are(t, true)
		of(g.Remove(ctx, "b")).are(t, false)
		of(g.Len(ctx)).are(t, 1)

		for _, corner := range []collection.Point{{Lat: 85.05112878, Lon: 180}, {Lat: -85.05112878, Lon: -180}} {
			of(g.Add(ctx, "corner", corner)).are(t)
			if at, _, err := g.Position(ctx, "corner"); err != nil || math.Hypot(at.Lat-corner.Lat, at.Lon-corner.Lon) > 1e-4 {
				t.Fatal(at, err)
			}
		}
		of(g.Clear(ctx)).are(t)
		of(g.Len(ctx)).are(t, 0)
	})
}

func TestBitmap(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		of(s.active.Get(ctx, math.MaxUint32)).are(t, false)
		of(s.active.Set(ctx, 9, true)).are(t, false)
		of(s.active.Set(ctx, 9, true)).are(t, true)
		of(s.active.Set(ctx, 100, true)).are(t, false)
		of(s.active.Count(ctx)).are(t, 2)
		of(s.active.Set(ctx, 9, false)).are(t, true)
		of(s.active.Set(ctx, 9, false)).are(t, false)
		of(s.active.Get(ctx, 100)).are(t, true)
		of(s.active.Clear(ctx)).are(t)
		of(s.active.Count(ctx)).are(t, 0)
	})
}

func TestHyperLogLog(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		var days []collection.HyperLogLog[string]
		for _, day := range numbered(20) {
			days = append(days, collection.NewHyperLogLog[string](s.Client, named(day), collection.HyperLogLogConfig{}))
		}
		of(s.visited.Add(ctx, numbered(300)...)).are(t)
		of(days[0].Add(ctx, numbered(600)[200:]...)).are(t)
		of(days[19].Add(ctx, numbered(1000)[500:]...)).are(t)
		of(s.visited.Merge(ctx, days...)).are(t)
		if n := must(s.visited.Count(ctx)); n < 970 || n > 1030 {
			t.Fatalf("counted %d of 1000", n)
		}
		of(s.visited.Clear(ctx)).are(t)
		of(s.visited.Count(ctx)).are(t, 0)
	})
}
