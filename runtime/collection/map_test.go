package collection_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/collection"
)

func TestMapCalls(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		for _, ttl := range []time.Duration{0, time.Hour} {
			m := collection.NewMap[string](s.Client, named("M"), collection.Config[string]{TTL: ttl})
			for _, text := range []string{"a", "", "0", "\x00\xff :{}\r\n", "changed 1:"} {
				of(m.Get(ctx, text)).are(t, "", false)
				of(m.CompareAndSwap(ctx, text, "", "x")).are(t, false)
				of(m.PutIfAbsent(ctx, text, text)).are(t, true)
				of(m.PutIfAbsent(ctx, text, "x")).are(t, false)
				of(m.Get(ctx, text)).are(t, text, true)
				of(m.Contains(ctx, text)).are(t, true)
				of(m.GetAll(ctx, "none", text)).are(t, map[string]string{text: text})
				of(contents(m)).are(t, map[string]string{text: text})
				of(hours(m.TTL(ctx, text))).are(t, ttl.Hours(), true)
				of(m.CompareAndSwap(ctx, text, "other", "x")).are(t, false)
				of(m.CompareAndSwap(ctx, text, text, "x")).are(t, true)
				of(m.Len(ctx)).are(t, 1)
				of(m.Delete(ctx, text)).are(t, true)
				of(m.Delete(ctx, text)).are(t, false)
				of(m.Put(ctx, text, text)).are(t)
				of(m.GetAndDelete(ctx, text)).are(t, text, true)
				of(m.GetAndDelete(ctx, text)).are(t, "", false)
				of(m.Contains(ctx, text)).are(t, false)
				of(hours(m.TTL(ctx, text))).are(t, 0, false)
			}
			equal(t, len(s.storedKeys()), 0)
		}
	})
}

func TestMapInBulk(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		keys := numbered(700)
		for _, expiry := range []collection.Expiry{collection.NoTTL(), collection.TTL(time.Hour), collection.NoTTL()} {
			of(s.names.PutAll(ctx, identity(keys), expiry)).are(t)
			of(s.names.Len(ctx)).are(t, len(keys))
			of(s.names.GetAll(ctx, append([]string{"none"}, keys...)...)).are(t, identity(keys))
			of(contents(s.names)).are(t, identity(keys))
		}
		equal(t, s.storedKeys(), []string{namesKey})
		for _, err := range s.names.All(ctx) {
			of(err).are(t)
			break
		}
		of(s.names.Clear(ctx)).are(t)
		of(s.names.PutAll(ctx, nil)).are(t)
		of(s.names.GetAll(ctx)).are(t, map[string]string{})
		equal(t, len(s.storedKeys()), 0)
	})
}

func TestConcurrentWritesKeepTheirOwnArguments(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		var wg sync.WaitGroup
		keys := numbered(90)
		for i, key := range keys {
			expiry := []collection.Expiry{collection.NoTTL(), collection.TTL(time.Hour), collection.TTL(2 * time.Hour)}[i%3]
			wg.Go(func() { check(errors.Join(s.names.Put(ctx, key, key, expiry), s.log.Append(ctx, key, key))) })
		}
		wg.Wait()
		of(contents(s.names)).are(t, identity(keys))
		for i, key := range keys {
			of(hours(s.names.TTL(ctx, key))).are(t, i%3, true)
		}
		of(s.log.Len(ctx)).are(t, 2*len(keys))
		equal(t, slices.Sorted(slices.Values(slices.Compact(must(s.log.Range(ctx, 0, -1))))), keys)
	})
}

func TestMapKeysMayBeStructs(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		type seat struct {
			Row  int
			Show string
		}
		m := collection.NewMap[seat](s.Client, named("Seats"), collection.Config[order]{})
		want := map[seat]order{{1, "a"}: {ID: math.MaxInt64}, {}: {Tags: map[string]int{"x": 1}}}
		of(m.PutAll(ctx, want)).are(t)
		of(contents(m)).are(t, want)
	})
}

func TestExpiredEntriesAreAbsentBeforeAnySweep(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		m := s.stock
		for name, check := range map[string]func(t *testing.T){
			"Get":            func(t *testing.T) { of(m.Get(ctx, "old")).are(t, 0, false) },
			"Contains":       func(t *testing.T) { of(m.Contains(ctx, "old")).are(t, false) },
			"GetAll":         func(t *testing.T) { of(m.GetAll(ctx, "old", "kept")).are(t, map[string]int{"kept": 1}) },
			"All":            func(t *testing.T) { of(contents(m.Map)).are(t, map[string]int{"kept": 1}) },
			"Len":            func(t *testing.T) { of(m.Len(ctx)).are(t, 1) },
			"TTL":            func(t *testing.T) { of(m.TTL(ctx, "old")).are(t, "0s", false) },
			"PutIfAbsent":    func(t *testing.T) { of(m.PutIfAbsent(ctx, "old", 2)).are(t, true) },
			"CompareAndSwap": func(t *testing.T) { of(m.CompareAndSwap(ctx, "old", 7, 2)).are(t, false) },
			"Delete":         func(t *testing.T) { of(m.Delete(ctx, "old")).are(t, false) },
			"GetAndDelete":   func(t *testing.T) { of(m.GetAndDelete(ctx, "old")).are(t, 0, false) },
			"Add": func(t *testing.T) {
				of(m.Add(ctx, "old", 2)).are(t, 2)
				of(m.TTL(ctx, "old")).are(t, "0s", true)
			},
			"Update": func(t *testing.T) {
				of(m.Update(ctx, "old", func(n int64, _ bool) (int64, error) { return n + 2, nil })).are(t, 2)
			},
			"GetOrLoad": func(t *testing.T) {
				of(m.GetOrLoad(ctx, "old", func(context.Context) (int64, error) { return 2, nil })).are(t, 2)
			},
		} {
			t.Run(name, func(t *testing.T) {
				m = open(t, s.rdb).stock // a client that has not yet met a TTL in this map
				of(m.Put(ctx, "kept", 1)).are(t)
				of(s.rdb.HSet(ctx, stockKey, "old", 7).Result()).are(t)
				of(s.rdb.Do(ctx, "zadd", stockKey+"/expiry", 1, "old").Result()).are(t)
				check(t)
			})
		}
	})
}

func TestRedisDropsAnExpiredMapUnaided(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		of(s.names.Put(ctx, "lasting", "")).are(t)
		of(s.names.PutAll(ctx, identity(numbered(1000)), collection.TTL(200*time.Millisecond))).are(t)
		of(s.names.Delete(ctx, "lasting")).are(t, true)
		of(s.Close()).are(t)
		s.awaitKeys(t)
	})
}

func TestCallsReclaimExpiredEntriesOfALastingMap(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		for _, use := range []func(){
			func() { of(contents(s.names)).are(t, map[string]string{"lasting": ""}) },
			func() {
				for range 6 {
					of(s.names.Put(ctx, "lasting", "")).are(t)
				}
			},
		} {
			of(s.names.Put(ctx, "lasting", "")).are(t)
			of(s.names.PutAll(ctx, identity(numbered(100)), collection.TTL(20*time.Millisecond))).are(t)
			s.pass(20 * time.Millisecond)
			use()
			of(s.rdb.HLen(ctx, namesKey).Result()).are(t, 1)
			equal(t, s.storedKeys(), []string{namesKey})
		}
	})
}

func TestKeysLastAsLongAsTheLastEntry(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		expect := func(want int) {
			t.Helper()
			equal(t, []int{s.keyHours(namesKey), s.keyHours(namesKey + "/expiry")}, []int{want, want})
		}
		of(s.names.Put(ctx, "a", "", collection.TTL(5*time.Hour))).are(t)
		of(s.names.Put(ctx, "b", "", collection.TTL(2*time.Hour))).are(t)
		expect(5)
		of(s.names.Put(ctx, "c", "")).are(t)
		expect(0)
		of(s.names.Delete(ctx, "c")).are(t, true)
		of(s.names.Delete(ctx, "a")).are(t, true)
		expect(2)

		// An index left behind, as by eviction, must not make a lasting entry expire.
		of(s.rdb.Del(ctx, namesKey).Result()).are(t)
		of(s.names.Put(ctx, "d", "")).are(t)
		expect(0)
	})
}

func TestLaterWritesDoNotUndoExpire(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		of(s.names.Expire(ctx, 3*time.Hour)).are(t)
		of(s.names.Put(ctx, "a", "", collection.TTL(time.Hour))).are(t)
		of(hours(s.names.TTL(ctx, "a"))).are(t, 1, true)
		of(s.names.Delete(ctx, "a")).are(t, true)
		of(s.names.Put(ctx, "a", "", collection.TTL(9*time.Hour))).are(t)
		of(s.names.PutAll(ctx, map[string]string{"b": ""})).are(t)
		of(hours(s.names.TTL(ctx, "a"))).are(t, 3, true)
		of(hours(s.names.TTL(ctx, "b"))).are(t, 3, true)

		of(s.names.Persist(ctx)).are(t)
		of(hours(s.names.TTL(ctx, "a"))).are(t, 9, true)
		of(hours(s.names.TTL(ctx, "b"))).are(t, 0, true)

		of(s.names.Expire(ctx, 20*time.Millisecond)).are(t)
		s.awaitKeys(t)
		of(s.names.Put(ctx, "a", "")).are(t)
		of(hours(s.names.TTL(ctx, "a"))).are(t, 0, true)
	})
}

func TestJitterSpreadsExpiries(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		of(s.names.PutAll(ctx, identity(numbered(40)), collection.Jitter(4*time.Hour), collection.TTL(time.Hour))).are(t)
		seen := map[int]bool{}
		for _, key := range numbered(40) {
			h, _, err := hours(s.names.TTL(ctx, key))
			if err != nil || h < 1 || h > 5 {
				t.Fatalf("%d hours, %v", h, err)
			}
			seen[h] = true
		}
		equal(t, len(seen) > 1, true)
		of(s.banner.Set(ctx, "", collection.Jitter(4*time.Hour))).are(t)
		of(s.banner.TTL(ctx)).are(t, "0s", true)
	})
}

func TestUpdateLosesNoWrite(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		var wg sync.WaitGroup
		for range 6 {
			wg.Go(func() {
				for range 5 {
					must(s.stock.Update(ctx, "n", func(n int64, _ bool) (int64, error) { return n + 1, nil }, collection.TTL(time.Hour)))
				}
			})
		}
		wg.Wait()
		veto := errors.New("veto")
		of(s.stock.Update(ctx, "n", func(int64, bool) (int64, error) { return 0, veto })).fail(t, veto)
		of(s.stock.Update(ctx, "n", func(n int64, _ bool) (int64, error) { return n, nil }, collection.TTL(9*time.Hour))).are(t, 30)
		of(hours(s.stock.TTL(ctx, "n"))).are(t, 1, true)
	})
}

func TestCompareAndSwapMatchesValuesOfAnotherVersion(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		type wider struct {
			Note string `msgpack:"note"`
			ID   int64  `msgpack:"id"`
		}
		other := collection.NewBucket(s.Client, named("B"), collection.Config[wider]{})
		b := collection.NewBucket(s.Client, named("B"), collection.Config[order]{})
		of(other.Set(ctx, wider{"x", 1})).are(t)
		of(b.CompareAndSwap(ctx, order{ID: 2}, order{ID: 3})).are(t, false)
		of(b.CompareAndSwap(ctx, order{ID: 1}, order{ID: 3})).are(t, true)
		of(other.Set(ctx, wider{"x", 1})).are(t)
		of(s.Atomic(ctx, func(tx *runtime.Tx) { b.In(tx).CompareAndSwap(order{ID: 1}, order{ID: 4}) })).are(t)
		of(other.Get(ctx)).are(t, wider{"x", 4}, true)
	})
}

func TestUndecodableEntriesAreNeverAbsent(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		of(s.rdb.HSet(ctx, stockKey, "bad", "1.5", "good", "2").Result()).are(t)
		of(s.stock.Get(ctx, "bad")).fail(t, codec.ErrDecode)
		of(s.stock.Get(ctx, "bad")).fail(t, stockKey+`: entry "bad"`)
		of(s.stock.GetAll(ctx, "bad", "good")).fail(t, codec.ErrDecode)
		of(s.stock.Add(ctx, "bad", 1)).fail(t, codec.ErrDecode)
		of(s.stock.CompareAndSwap(ctx, "bad", 1, 2)).fail(t, codec.ErrDecode)
		of(s.stock.Update(ctx, "bad", nil)).fail(t, codec.ErrDecode)
		of(s.stock.GetOrLoad(ctx, "bad", nil)).fail(t, codec.ErrDecode)
		undecodable := map[string]bool{}
		for e, err := range s.stock.All(ctx) {
			undecodable[e.Key] = errors.Is(err, codec.ErrDecode)
		}
		equal(t, undecodable, map[string]bool{"bad": true, "good": false})
	})
}

func TestBadInputIsRefusedBeforeAnythingIsSent(t *testing.T) {
	t.Parallel()
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	s, sent := open(t, rdb, runtime.MaxValueSize(8)), proxy.Count(redistest.Work)
	const long = "123456789"
	many := identity(numbered(600))
	many["last"] = long
	floats := collection.NewNumericMap[float64](s.Client, named("F"), collection.Config[float64]{})

	of(s.names.Put(ctx, "k", long)).fail(t, runtime.ErrTooLarge)
	of(s.names.Put(ctx, long, "v")).fail(t, runtime.ErrTooLarge)
	of(s.names.PutAll(ctx, many)).fail(t, runtime.ErrTooLarge)
	of(s.log.Append(ctx, append(numbered(600), long)...)).fail(t, runtime.ErrTooLarge)
	of(s.buyers.AddAll(ctx, append(numbered(600), long)...)).fail(t, runtime.ErrTooLarge)
	of(s.active.Set(ctx, 64, true)).fail(t, runtime.ErrTooLarge)
	of(s.active.Get(ctx, -1)).fail(t, collection.ErrOutOfRange)
	of(s.names.Put(ctx, "k", "v", collection.TTL(0))).fail(t, "must be positive")
	of(s.names.Put(ctx, "k", "v", collection.Jitter(-1))).fail(t, "negative")
	of(s.names.GetOrLoad(ctx, "k", nil, collection.TTL(-1))).fail(t, "must be positive")
	of(s.names.Expire(ctx, 0)).fail(t, "must be positive")
	of(s.banner.Expire(ctx, -1)).fail(t, "must be positive")
	of(floats.Get(ctx, math.NaN())).fail(t, "NaN")
	of(floats.Add(ctx, 1, math.Inf(1))).fail(t, "infinite")
	of(floats.Add(ctx, 1, 1, collection.Min(math.NaN()))).fail(t, "NaN")
	of(s.places.Add(ctx, "pole", collection.Point{Lat: 90})).fail(t, collection.ErrOutOfRange)
	of(s.places.Search(ctx, collection.Point{Lon: math.NaN()}, 1, 1)).fail(t, collection.ErrOutOfRange)
	of(s.places.Search(ctx, collection.Point{}, 1, 0)).fail(t, collection.ErrOutOfRange)
	of(s.visited.Merge(ctx, collection.HyperLogLog[string]{})).fail(t, "no client")
	of(s.Atomic(ctx, func(tx *runtime.Tx) {
		s.sold.In(tx).Add(1)
		s.banner.In(tx).CompareAndSwap("", long)
	})).fail(t, runtime.ErrTooLarge)
	equal(t, sent(), 0)
}

func TestMapWithoutTTLsIsReadWithoutScripts(t *testing.T) {
	t.Parallel()
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	s := open(t, rdb)
	of(s.names.Put(ctx, "k", "v")).are(t)
	scripts := proxy.Count(redistest.Scripts)
	of(s.names.Get(ctx, "k")).are(t, "v", true)
	of(contents(s.names)).are(t)
	equal(t, scripts(), 0)
}
