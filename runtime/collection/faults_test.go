package collection_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
)

// seed puts the shop into the state that the table of writes starts from.
func (s *shop) seed(t *testing.T) {
	t.Helper()
	of(errors.Join(s.places.Clear(ctx), s.active.Clear(ctx), s.visited.Clear(ctx), s.Atomic(ctx, func(tx *runtime.Tx) {
		s.stock.In(tx).Clear()
		s.stock.In(tx).Put("a", 5)
		s.banner.In(tx).Set("1")
		s.log.In(tx).Clear()
		s.log.In(tx).Append("a")
		s.log.In(tx).Append("b")
		s.log.In(tx).Append("c")
		s.buyers.In(tx).Clear()
		s.buyers.In(tx).Add("a")
		s.sold.In(tx).Set(5)
	}))).are(t)
	of(s.places.Add(ctx, "a", collection.Point{Lat: 1, Lon: 1})).are(t)
}

func (s *shop) everything() string {
	return fmt.Sprint(s.observe(), must(s.places.Len(ctx)), must(s.active.Count(ctx)), must(s.visited.Count(ctx)))
}

type write struct {
	name string
	call func(s *shop) results
	want []any
}

func w(name string, call func(s *shop) results, want ...any) write { return write{name, call, want} }

// writes has every writing call, named after the kind of key that it writes.
var writes = []write{
	w("map Put", func(s *shop) results { return of(s.stock.Put(ctx, "a", 1, collection.TTL(time.Hour))) }),
	w("map PutAll", func(s *shop) results {
		return of(s.stock.PutAll(ctx, map[string]int64{"b": 1}, collection.TTL(time.Hour)))
	}),
	w("map PutIfAbsent", func(s *shop) results { return of(s.stock.PutIfAbsent(ctx, "b", 1)) }, true),
	w("map CompareAndSwap", func(s *shop) results { return of(s.stock.CompareAndSwap(ctx, "a", 5, 6)) }, true),
	w("map Update", func(s *shop) results {
		return of(s.stock.Update(ctx, "a", func(n int64, _ bool) (int64, error) { return n + 1, nil }))
	}, 6),
	w("map Add", func(s *shop) results { return of(s.stock.Add(ctx, "a", -5, collection.Min(0))) }, 0),
	w("map Delete", func(s *shop) results { return of(s.stock.Delete(ctx, "a")) }, true),
	w("map GetAndDelete", func(s *shop) results { return of(s.stock.GetAndDelete(ctx, "a")) }, 5, true),
	w("map GetOrLoad", func(s *shop) results {
		return of(s.stock.GetOrLoad(ctx, "b", func(context.Context) (int64, error) { return 2, nil }))
	}, 2),
	w("map Expire", func(s *shop) results { return of(s.stock.Expire(ctx, time.Hour)) }),
	w("map Persist", func(s *shop) results { return of(s.stock.Persist(ctx)) }),
	w("map Clear", func(s *shop) results { return of(s.stock.Clear(ctx)) }),
	w("bucket Set", func(s *shop) results { return of(s.banner.Set(ctx, "2")) }),
	w("bucket SetIfAbsent", func(s *shop) results { return of(s.banner.SetIfAbsent(ctx, "2")) }, false),
	w("bucket CompareAndSwap", func(s *shop) results { return of(s.banner.CompareAndSwap(ctx, "1", "2")) }, true),
	w("bucket Update", func(s *shop) results {
		return of(s.banner.Update(ctx, func(old string, _ bool) (string, error) { return old + "0", nil }))
	}, "10"),
	w("bucket Delete", func(s *shop) results { return of(s.banner.Delete(ctx)) }, true),
	w("bucket GetAndDelete", func(s *shop) results { return of(s.banner.GetAndDelete(ctx)) }, "1", true),
	w("bucket Expire", func(s *shop) results { return of(s.banner.Expire(ctx, time.Hour)) }, true),
	w("bucket Persist", func(s *shop) results { return of(s.banner.Persist(ctx)) }, true),
	w("list Append", func(s *shop) results { return of(s.log.Append(ctx, "d")) }),
	w("list Prepend", func(s *shop) results { return of(s.log.Prepend(ctx, "d")) }),
	w("list SetAt", func(s *shop) results { return of(s.log.SetAt(ctx, 1, "d")) }),
	w("list RemoveAt", func(s *shop) results { return of(s.log.RemoveAt(ctx, 1)) }, "b"),
	w("list Trim", func(s *shop) results { return of(s.log.Trim(ctx, 1, -1)) }),
	w("list Clear", func(s *shop) results { return of(s.log.Clear(ctx)) }),
	w("set Add", func(s *shop) results { return of(s.buyers.Add(ctx, "b")) }, true),
	w("set AddAll", func(s *shop) results { return of(s.buyers.AddAll(ctx, "a", "b", "c")) }, 2),
	w("set Remove", func(s *shop) results { return of(s.buyers.Remove(ctx, "a")) }, true),
	w("set RemoveAll", func(s *shop) results { return of(s.buyers.RemoveAll(ctx, "a", "b")) }, 1),
	w("counter Add", func(s *shop) results { return of(s.sold.Add(ctx, 2)) }, 7),
	w("counter Next", func(s *shop) results { return of(s.sold.Next(ctx)) }, 6),
	w("counter Set", func(s *shop) results { return of(s.sold.Set(ctx, 2)) }),
	w("geo Add", func(s *shop) results { return of(s.places.Add(ctx, "b", collection.Point{})) }, true),
	w("geo Remove", func(s *shop) results { return of(s.places.Remove(ctx, "a")) }, true),
	w("bitmap Set", func(s *shop) results { return of(s.active.Set(ctx, 3, true)) }, false),
	w("hll Add", func(s *shop) results { return of(s.visited.Add(ctx, "a")) }),
	w("hll Merge", func(s *shop) results { return of(s.visited.Merge(ctx, s.visited)) }),
	w("list Atomic", func(s *shop) results {
		return of(s.Atomic(ctx, func(tx *runtime.Tx) {
			s.stock.In(tx).Add("a", -5, collection.Min(0))
			s.buyers.In(tx).AddNew("b")
			s.sold.In(tx).Add(1)
			s.log.In(tx).Append("d")
		}))
	}),
}

func TestEveryWriteSurvivesALostReply(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rdb, proxy := redistest.Connect(t, server)
	healthy, unlucky := open(t, server.Client(t)), open(t, rdb)
	for _, w := range writes {
		t.Run(w.name, func(t *testing.T) {
			healthy.seed(t)
			w.call(healthy).are(t, w.want...)
			want := healthy.everything()

			healthy.seed(t)
			trap := proxy.DropReply(redistest.Scripts)
			w.call(unlucky).are(t, w.want...)
			trap.Wait()
			equal(t, healthy.everything(), want)

			// An original that arrives after its resend must not undo what has happened since.
			healthy.seed(t)
			want, trap = healthy.everything(), proxy.HoldRequest(redistest.Scripts)
			w.call(unlucky).are(t, w.want...)
			healthy.seed(t)
			trap.Deliver()
			equal(t, healthy.everything(), want)
		})
	}
}

func TestAKeyOfAnotherTypeLeavesNothingHalfWritten(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t).Client(t))
	dump := func() (stored []string) {
		for _, key := range s.storedKeys() {
			stored = append(stored, key, must(s.rdb.Dump(ctx, key).Result()), fmt.Sprint(s.keyHours(key)))
		}
		return stored
	}
	keys := map[string][]string{
		"map":    {"Stock", "Stock/loads", "Stock/expiry", "Stock/deadline"},
		"bucket": {"Banner", "Banner/loads"},
		"list":   {"Log"}, "set": {"Buyers"}, "counter": {"Sold"}, "geo": {"Places"}, "bitmap": {"Active"}, "hll": {"Visited"},
	}
	for _, w := range writes {
		kind, verb, _ := strings.Cut(w.name, " ")
		for _, part := range keys[kind] {
			t.Run(w.name+" "+part, func(t *testing.T) {
				of(s.rdb.FlushAll(ctx).Err()).are(t)
				s.seed(t)
				key := "rgen:v1:" + kind + ":{@s}:" + part
				of(s.rdb.Del(ctx, key).Err()).are(t)
				of(s.rdb.Do(ctx, "xadd", key, "*", "f", "v").Err()).are(t)
				before := dump()
				if got := w.call(s); verb == "Clear" {
					got.are(t)
					equal(t, slices.Contains(s.storedKeys(), key), false)
				} else {
					got.fail(t, "WRONGTYPE")
					equal(t, dump(), before)
				}
			})
		}
	}
}

func TestAFullServerRefusesGrowthButFreesMemory(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t).Client(t))
	for _, w := range writes {
		t.Run(w.name, func(t *testing.T) {
			of(s.rdb.ConfigSet(ctx, "maxmemory", "0").Err()).are(t)
			s.seed(t)
			before := s.everything()
			of(s.rdb.ConfigSet(ctx, "maxmemory", "1").Err()).are(t)
			if slices.ContainsFunc([]string{"Delete", "Remove", "Trim", "Clear"}, func(verb string) bool { return strings.Contains(w.name, verb) }) {
				w.call(s).are(t, w.want...)
			} else {
				w.call(s).fail(t, "OOM")
				equal(t, s.everything(), before)
			}
		})
	}
}

func TestZeroAndClosedHandlesFail(t *testing.T) {
	t.Parallel()
	closed := open(t, redistest.Start(t).Client(t))
	zero := &shop{Client: open(t, closed.rdb).Client}
	of(closed.Close()).are(t)
	for _, w := range writes {
		w.call(closed).fail(t, runtime.ErrClosed)
		w.call(zero).fail(t, "no client")
	}
	of(contents(closed.names)).fail(t, runtime.ErrClosed)
}
