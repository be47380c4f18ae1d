package collection_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
)

// model is what the objects of a shop should hold. Times are in hours, and zero for never.
type model struct {
	stock    map[string]timed
	deadline int
	banner   map[string]timed // under the key ""
	log      []string
	buyers   map[string]bool
	sold     int64
}

type timed struct {
	value int64
	hours int
}

func (m model) clone() model {
	m.stock, m.banner, m.log, m.buyers = maps.Clone(m.stock), maps.Clone(m.banner), slices.Clone(m.log), maps.Clone(m.buyers)
	return m
}

// visible returns the model as calls can see it.
func (m model) visible() model {
	m = m.clone()
	for key, e := range m.stock {
		if m.deadline > 0 && (e.hours == 0 || e.hours > m.deadline) {
			m.stock[key] = timed{e.value, m.deadline}
		}
	}
	return m
}

func (s *shop) observe() model {
	m := model{stock: map[string]timed{}, banner: map[string]timed{}, buyers: map[string]bool{}}
	for key, value := range must(contents(s.stock.Map)) {
		h, _, err := hours(s.stock.TTL(ctx, key))
		m.stock[key] = timed{value, must(h, err)}
	}
	if value, ok, err := s.banner.Get(ctx); must(ok, err) {
		m.banner[""] = timed{must(strconv.ParseInt(value, 10, 64)), s.keyHours(bannerKey)}
	}
	for _, buyer := range must(collect(s.buyers.All(ctx))) {
		m.buyers[buyer] = true
	}
	m.deadline, m.log, m.sold = s.keyHours(stockKey+"/deadline"), must(s.log.Range(ctx, 0, -1)), must(s.sold.Get(ctx))
	return m
}

func unless(ok bool, err error) error {
	if ok {
		return nil
	}
	return err
}

func modelSum(old, delta int64) error {
	if delta > 0 && old+delta < old {
		return collection.ErrOverflow
	}
	return unless(old+delta >= 0, collection.ErrBelowMin)
}

// randomStep adds a step to tx, applies it to m, and returns the refusal that it should meet.
func randomStep(r *rand.Rand, s *shop, tx *runtime.Tx, m *model, family int) error {
	key, n, h := strconv.Itoa(r.IntN(3)), r.Int64N(3), r.IntN(4)
	text, other := strconv.FormatInt(n, 10), r.Int64N(3)
	delta := []int64{-1, 1, 1, 2, math.MaxInt64 - 2}[r.IntN(5)]
	index, last := r.IntN(7)-3, r.IntN(9)-4
	expiry, ttl := collection.NoTTL(), time.Duration(h+1)*time.Hour
	if h > 0 {
		expiry = collection.TTL(time.Duration(h) * time.Hour)
	}
	stock, banner, log, buyers, sold := s.stock.In(tx), s.banner.In(tx), s.log.In(tx), s.buyers.In(tx), s.sold.In(tx)
	entry, inStock := m.stock[key]
	shown, inBanner := m.banner[""]
	at, member := index, m.buyers[key]
	if at < 0 {
		at += len(m.log)
	}
	inList := at >= 0 && at < len(m.log)

	var refusal error
	families := [][]func(){{
		func() { stock.Put(key, n, expiry); m.stock[key] = timed{n, h} },
		func() {
			stock.PutIfAbsent(key, n, expiry)
			m.stock[key], refusal = timed{n, h}, unless(!inStock, collection.ErrExists)
		},
		func() {
			stock.CompareAndSwap(key, other, n)
			m.stock[key], refusal = timed{n, entry.hours}, unless(inStock && entry.value == other, collection.ErrChanged)
		},
		func() {
			if stock.Add(key, delta, expiry, collection.Min(0)); !inStock {
				entry.hours = h
			}
			m.stock[key], refusal = timed{entry.value + delta, entry.hours}, modelSum(entry.value, delta)
		},
		func() { stock.Delete(key); delete(m.stock, key) },
		func() {
			stock.DeleteExisting(key)
			delete(m.stock, key)
			refusal = unless(inStock, collection.ErrNotFound)
		},
		func() { stock.Expire(ttl); m.deadline = h + 1 },
		func() { stock.Persist(); m.deadline = 0 },
		func() { stock.Clear(); clear(m.stock); m.deadline = 0 },
	}, {
		func() { banner.Set(text, expiry); m.banner[""] = timed{n, h} },
		func() {
			banner.SetIfAbsent(text, expiry)
			m.banner[""], refusal = timed{n, h}, unless(!inBanner, collection.ErrExists)
		},
		func() {
			banner.CompareAndSwap(strconv.FormatInt(other, 10), text)
			m.banner[""], refusal = timed{n, shown.hours}, unless(inBanner && shown.value == other, collection.ErrChanged)
		},
		func() { banner.Delete(); clear(m.banner) },
		func() { banner.DeleteExisting(); clear(m.banner); refusal = unless(inBanner, collection.ErrNotFound) },
		func() {
			if banner.Expire(ttl); inBanner {
				m.banner[""] = timed{shown.value, h + 1}
			}
		},
		func() {
			if banner.Persist(); inBanner {
				m.banner[""] = timed{shown.value, 0}
			}
		},
	}, {
		func() { log.Append(text); log.Append(key); m.log = append(m.log, text, key) },
		func() { log.Prepend(text); m.log = slices.Insert(m.log, 0, text) },
		func() {
			log.SetAt(index, text)
			if refusal = unless(inList, collection.ErrOutOfRange); inList {
				m.log[at] = text
			}
		},
		func() {
			log.RemoveAt(index)
			if refusal = unless(inList, collection.ErrOutOfRange); inList {
				m.log = slices.Delete(m.log, at, at+1)
			}
		},
		func() { log.Trim(index, last); m.log = span(m.log, index, last) },
		func() { log.Clear(); m.log = nil },
	}, {
		func() { buyers.Add(key); m.buyers[key] = true },
		func() { buyers.AddNew(key); m.buyers[key], refusal = true, unless(!member, collection.ErrExists) },
		func() { buyers.Remove(key); delete(m.buyers, key) },
		func() {
			buyers.RemoveExisting(key)
			delete(m.buyers, key)
			refusal = unless(member, collection.ErrNotFound)
		},
		func() { buyers.Clear(); clear(m.buyers) },
	}, {
		func() { sold.Add(delta, collection.Min(0)); m.sold, refusal = m.sold+delta, modelSum(m.sold, delta) },
		func() { sold.Set(n); m.sold = n },
		func() { sold.Clear(); m.sold = 0 },
	}}
	steps := families[family%len(families)]
	steps[r.IntN(len(steps))]()
	return refusal
}

func TestAtomicAgreesWithAModel(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		rounds := 600
		if strings.HasSuffix(t.Name(), "embedded") {
			rounds = 120
		}
		r, state, refused := rand.New(rand.NewPCG(3, 4)), s.observe(), 0
		for round := range rounds {
			if key := strconv.Itoa(r.IntN(12)); state.stock[key].hours > 0 { // let the entry's time pass
				of(s.rdb.Do(ctx, "zadd", stockKey+"/expiry", 1, key).Err()).are(t)
				delete(state.stock, key)
			}
			next, favourite := state.clone(), r.IntN(6)
			var want error
			err := s.Atomic(ctx, func(tx *runtime.Tx) {
				for range 1 + r.IntN(6) {
					family := []int{favourite, favourite, r.IntN(5)}[r.IntN(3)]
					if refusal := randomStep(r, s, tx, &next, family); want == nil {
						want = refusal
					}
				}
			})
			if !errors.Is(err, want) {
				t.Fatalf("round %d from %+v: got %v, want %v", round, state, err, want)
			}
			if err == nil {
				state = next
			} else {
				refused++
			}
			if got, want := fmt.Sprintf("%+v", s.observe()), fmt.Sprintf("%+v", state.visible()); got != want {
				t.Fatalf("round %d:\ngot  %s\nwant %s", round, got, want)
			}
			of(s.stock.Len(ctx)).are(t, len(state.stock))
		}
		if refused < rounds/5 || refused > rounds*4/5 {
			t.Fatalf("%d of %d commits were refused, which tests too little", refused, rounds)
		}
	})
}

func TestAtomicHasAStepLimit(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		commit := func(steps int) error {
			return s.Atomic(ctx, func(tx *runtime.Tx) {
				for _, key := range numbered(steps) {
					s.stock.In(tx).Add(key, 1)
				}
			})
		}
		of(commit(1001)).fail(t, runtime.ErrTooLarge)
		of(s.stock.Len(ctx)).are(t, 0)
		of(commit(1000)).are(t)
		of(s.stock.Len(ctx)).are(t, 1000)
	})
}

func TestOnCluster(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Direct(t, redistest.StartCluster(t)))
	byUser := func(object, user string) runtime.Name {
		return runtime.Name{Object: object, Slot: "users", SlotBy: "user", Params: []runtime.Param{runtime.ParamOf("user", user)}}
	}
	cart := func(user string) collection.NumericMap[string, int] {
		return collection.NewNumericMap[string](s.Client, byUser("Carts", user), collection.Config[int]{TTL: time.Hour})
	}
	history := func(user string) collection.List[int] {
		return collection.NewList(s.Client, byUser("History", user), collection.ListConfig[int]{})
	}
	for _, user := range []string{"", "{a}", "}{", "a:b/c", "ü", "7"} {
		of(s.Atomic(ctx, func(tx *runtime.Tx) {
			cart(user).In(tx).Add("sku", 1)
			history(user).In(tx).Append(1)
		})).are(t)
		of(s.Atomic(ctx, func(tx *runtime.Tx) {
			cart(user).In(tx).Add("sku", 1)
			history("other").In(tx).Append(1)
		})).fail(t, runtime.ErrCrossSlot)
		of(contents(cart(user).Map)).are(t, map[string]int{"sku": 1})
		of(history(user).Len(ctx)).are(t, 1)
	}
	of(history("other").Len(ctx)).are(t, 0)
	of(s.visited.Merge(ctx, collection.NewHyperLogLog[string](s.Client, runtime.Name{Object: "Far"}, collection.HyperLogLogConfig{}))).fail(t, runtime.ErrCrossSlot)
	of(s.places.Add(ctx, "a", collection.Point{Lat: 1, Lon: 1})).are(t)
	equal(t, len(must(s.places.Search(ctx, collection.Point{Lat: 1, Lon: 1}, 10, 1))), 1)
}
