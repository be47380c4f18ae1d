package collection_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/localcache"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

var cachedConfig = collection.Config[int64]{LocalCache: localcache.New(0, time.Hour)}

// cachingShop has a map and a bucket whose local caches outlast the test, and counts their hits and misses.
type cachingShop struct {
	*shop
	prices       collection.NumericMap[string, int64]
	limit        collection.Bucket[int64]
	hits, misses atomic.Int64
}

func openCaching(t *testing.T, rdb redis.UniversalClient) *cachingShop {
	s := new(cachingShop)
	s.shop = open(t, rdb, runtime.Observe(runtime.Hooks{Event: func(e runtime.Event) {
		if count := map[runtime.EventType]*atomic.Int64{runtime.CacheHit: &s.hits, runtime.CacheMiss: &s.misses}[e.Type]; count != nil {
			count.Add(1)
		}
	}}))
	s.prices = collection.NewNumericMap[string](s.Client, named("Prices"), cachedConfig)
	s.limit = collection.NewBucket(s.Client, named("Limit"), cachedConfig)
	return s
}

func (s *cachingShop) price(key string) func() results {
	return func() results { return of(s.prices.Get(ctx, key)) }
}

func (s *cachingShop) getLimit() results { return of(s.limit.Get(ctx)) }

// awaitHit reads until the cache itself gives the wanted results.
func (s *cachingShop) awaitHit(t *testing.T, read func() results, want ...any) {
	t.Helper()
	redistest.Eventually(t, func(context.Context) error {
		misses := s.misses.Load()
		if got := read(); s.misses.Load() > misses || fmt.Sprint(got) != fmt.Sprint(results(append(want, nil))) {
			return fmt.Errorf("got %v after %d misses, want a hit with %v", got, s.misses.Load()-misses, want)
		}
		return nil
	})
}

func commit(steps func(*cachingShop, *runtime.Tx)) func(*cachingShop) results {
	return func(s *cachingShop) results { return of(s.Atomic(ctx, func(tx *runtime.Tx) { steps(s, tx) })) }
}

func two(context.Context) (int64, error)     { return 2, nil }
func twice(old int64, _ bool) (int64, error) { return 2 * old, nil }

// cachedWrites are all the ways to change the price of "k" or the limit. Zero stands for absent.
var cachedWrites = []struct {
	name          string
	before, after int64
	write         func(*cachingShop) results
}{
	{"Put", 1, 2, func(s *cachingShop) results { return of(s.prices.Put(ctx, "k", 2)) }},
	{"PutAll", 1, 2, func(s *cachingShop) results { return of(s.prices.PutAll(ctx, map[string]int64{"j": 1, "k": 2})) }},
	{"PutAll with a TTL", 1, 2, func(s *cachingShop) results {
		return of(s.prices.PutAll(ctx, map[string]int64{"j": 1, "k": 2}, collection.TTL(time.Hour)))
	}},
	{"PutAll with a long key", 1, 2, func(s *cachingShop) results {
		return of(s.prices.PutAll(ctx, map[string]int64{strings.Repeat("j", 2000): 1, "k": 2}))
	}},
	{"PutIfAbsent", 0, 2, func(s *cachingShop) results { return of(s.prices.PutIfAbsent(ctx, "k", 2)) }},
	{"CompareAndSwap", 1, 2, func(s *cachingShop) results { return of(s.prices.CompareAndSwap(ctx, "k", 1, 2)) }},
	{"Update", 1, 2, func(s *cachingShop) results { return of(s.prices.Update(ctx, "k", twice)) }},
	{"Add", 1, 2, func(s *cachingShop) results { return of(s.prices.Add(ctx, "k", 1)) }},
	{"GetOrLoad", 0, 2, func(s *cachingShop) results { return of(s.prices.GetOrLoad(ctx, "k", two)) }},
	{"Delete", 1, 0, func(s *cachingShop) results { return of(s.prices.Delete(ctx, "k")) }},
	{"GetAndDelete", 1, 0, func(s *cachingShop) results { return of(s.prices.GetAndDelete(ctx, "k")) }},
	{"Clear", 1, 0, func(s *cachingShop) results { return of(s.prices.Clear(ctx)) }},
	{"Expire", 1, 0, func(s *cachingShop) results {
		defer s.pass(time.Millisecond)
		return of(s.prices.Expire(ctx, time.Millisecond))
	}},
	{"Put step", 1, 2, commit(func(s *cachingShop, tx *runtime.Tx) { s.prices.In(tx).Put("k", 2) })},
	{"Add step", 1, 2, commit(func(s *cachingShop, tx *runtime.Tx) { s.prices.In(tx).Add("k", 1) })},
	{"CompareAndSwap step", 1, 2, commit(func(s *cachingShop, tx *runtime.Tx) { s.prices.In(tx).CompareAndSwap("k", 1, 2) })},
	{"Delete step", 1, 0, commit(func(s *cachingShop, tx *runtime.Tx) { s.prices.In(tx).Delete("k") })},
	{"Clear step", 1, 0, commit(func(s *cachingShop, tx *runtime.Tx) { s.prices.In(tx).Clear() })},

	{"bucket Set", 1, 2, func(s *cachingShop) results { return of(s.limit.Set(ctx, 2)) }},
	{"bucket SetIfAbsent", 0, 2, func(s *cachingShop) results { return of(s.limit.SetIfAbsent(ctx, 2)) }},
	{"bucket Update", 1, 2, func(s *cachingShop) results { return of(s.limit.Update(ctx, twice)) }},
	{"bucket GetOrLoad", 0, 2, func(s *cachingShop) results { return of(s.limit.GetOrLoad(ctx, two)) }},
	{"bucket Delete", 1, 0, func(s *cachingShop) results { return of(s.limit.Delete(ctx)) }},
	{"bucket Expire", 1, 0, func(s *cachingShop) results {
		defer s.pass(time.Millisecond)
		return of(s.limit.Expire(ctx, time.Millisecond))
	}},
	{"bucket Set step", 1, 2, commit(func(s *cachingShop, tx *runtime.Tx) { s.limit.In(tx).Set(2) })},
	{"bucket Expire step", 1, 0, func(s *cachingShop) results {
		defer s.pass(time.Millisecond)
		return of(s.Atomic(ctx, func(tx *runtime.Tx) { s.limit.In(tx).Expire(time.Millisecond) }))
	}},
}

func TestEveryWriteReachesEveryCache(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		reachCaches(t, openCaching(t, rdb), openCaching(t, rdb))
	})
}

func TestAWriterWithoutTheOptionReachesCachesToo(t *testing.T) {
	t.Parallel()
	test := func(t *testing.T, rdb redis.UniversalClient) {
		writer := &cachingShop{shop: open(t, rdb)}
		writer.prices = collection.NewNumericMap[string](writer.Client, named("Prices"), collection.Config[int64]{})
		writer.limit = collection.NewBucket(writer.Client, named("Limit"), collection.Config[int64]{})
		reachCaches(t, writer, openCaching(t, rdb))
	}
	redistest.Each(t, test)
	t.Run("sharded", func(t *testing.T) { test(t, redistest.StartSharded(t).Client(t)) })
}

func TestACacheDistrustsWhatItReadBeforeItsVersionWasLost(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		reader := openCaching(t, s.rdb)
		reader.awaitHit(t, reader.getLimit, 0, false)
		of(s.rdb.Del(ctx, "rgen:v1:changes:bucket:Limit:{3560}").Err()).are(t)
		of(collection.NewBucket(s.Client, named("Limit"), collection.Config[int64]{}).Set(ctx, 2)).are(t)
		reader.awaitHit(t, reader.getLimit, 2, true)
	})
}

func reachCaches(t *testing.T, writer, reader *cachingShop) {
	for _, w := range cachedWrites {
		t.Run(w.name, func(t *testing.T) {
			read := reader.price("k")
			if strings.HasPrefix(w.name, "bucket") {
				read = reader.getLimit
			}
			writer.reset(t, w.before)
			reader.awaitHit(t, read, w.before, w.before != 0)
			w.write(writer).are(t)
			reader.awaitHit(t, read, w.after, w.after != 0)
		})
	}
}

func (s *cachingShop) reset(t *testing.T, value int64) {
	of(s.Atomic(ctx, func(tx *runtime.Tx) {
		s.prices.In(tx).Clear()
		if s.limit.In(tx).Delete(); value != 0 {
			s.prices.In(tx).Put("k", value)
			s.limit.In(tx).Set(value)
		}
	})).are(t)
}

func TestClientReadsItsOwnWritesWithoutNotices(t *testing.T) {
	t.Parallel()
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	proxy.DropMessages()
	s := openCaching(t, rdb)
	for _, w := range cachedWrites {
		t.Run(w.name, func(t *testing.T) {
			read := s.price("k")
			if strings.HasPrefix(w.name, "bucket") {
				read = s.getLimit
			}
			s.reset(t, w.before)
			s.awaitHit(t, read, w.before, w.before != 0)
			w.write(s).are(t)
			read().are(t, w.after, w.after != 0)
		})
	}
}

func TestWriteWithAnUnknownOutcomeLeavesTheCache(t *testing.T) {
	t.Parallel()
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	proxy.DropMessages()
	s := openCaching(t, rdb)
	s.awaitHit(t, s.price("k"), 0, false)
	trap := proxy.StallReply(redistest.Containing(":resend:"))
	leaving, leave := context.WithCancel(ctx)
	go func() {
		trap.Wait()
		leave()
	}()
	of(s.Atomic(leaving, func(tx *runtime.Tx) { s.prices.In(tx).Put("k", 1) })).fail(t, runtime.ErrOutcomeUnknown)
	trap.Release()
	s.price("k")().are(t, 1, true)
}

func TestNoticeDropsOnlyItsEntry(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rdb, proxy := redistest.Connect(t, server)
	reader, writer := openCaching(t, rdb), openCaching(t, server.Client(t))
	of(writer.prices.PutAll(ctx, map[string]int64{"a": 1, "b": 1})).are(t)
	// A stalled machine may lose the cache's trust, so one clean round in many is proof enough.
	round := int64(1)
	redistest.Eventually(t, func(context.Context) error {
		reader.awaitHit(t, reader.price("a"), round, true)
		reader.awaitHit(t, reader.price("b"), 1, true)
		reads := proxy.Count(redistest.Containing("Prices/expiry"))
		round++
		of(writer.prices.Put(ctx, "a", round)).are(t)
		reader.awaitHit(t, reader.price("a"), round, true)
		of(reader.prices.GetAll(ctx, "a", "b")).are(t, map[string]int64{"a": round, "b": 1})
		of(reader.prices.Contains(ctx, "b")).are(t, true)
		of(reader.prices.GetOrLoad(ctx, "b", two)).are(t, 1)
		if reads() != 1 {
			return fmt.Errorf("%d reads reached Redis, want one", reads())
		}
		return nil
	})
}

func TestFillThatAWriteOvertookIsDropped(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rdb, proxy := redistest.Connect(t, server)
	reader, other := openCaching(t, rdb), openCaching(t, server.Client(t))
	for key, writer := range map[string]*cachingShop{"own": reader, "foreign": other} {
		reader.awaitHit(t, reader.price("after "+key), 0, false)
		trap := proxy.StallReply(redistest.Containing("Prices/expiry"))
		filled := make(chan results)
		go func() { filled <- reader.price(key)() }()
		trap.Wait()
		of(writer.prices.Put(ctx, key, 1)).are(t)
		of(other.prices.Put(ctx, "after "+key, 1)).are(t)
		reader.awaitHit(t, reader.price("after "+key), 1, true) // so the notice before it has come too
		trap.Release()
		(<-filled).are(t)
		reader.price(key)().are(t, 1, true)
	}
}

func TestCachedEntriesEndWithTheirTTLs(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		s := openCaching(t, rdb)
		const brief = 150 * time.Millisecond
		s.awaitHit(t, s.price("k"), 0, false)
		s.awaitHit(t, s.getLimit, 0, false)
		of(s.prices.Put(ctx, "lasts", 1)).are(t)
		of(s.prices.Put(ctx, "k", 1, collection.TTL(brief))).are(t)
		of(s.limit.Set(ctx, 1, collection.TTL(brief))).are(t)
		s.price("k")().are(t)
		s.getLimit().are(t)
		s.pass(brief)
		s.price("k")().are(t, 0, false)
		s.getLimit().are(t, 0, false)
	})
}

func TestAdvanceEndsCachedEntries(t *testing.T) {
	t.Parallel()
	server := embedded.ForTest(t)
	s := openCaching(t, server.Client())
	of(s.prices.Put(ctx, "k", 1, collection.TTL(time.Minute))).are(t)
	s.awaitHit(t, s.price("k"), 1, true)
	server.Advance(time.Minute)
	s.price("k")().are(t, 0, false)
}

func TestAWriteWithoutRgenIsSeenWithinTheLocalTTL(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		const ttl = 50 * time.Millisecond
		cached := collection.NewBucket(s.Client, named("Banner"), collection.Config[string]{LocalCache: localcache.New(1, ttl)})
		of(cached.Get(ctx)).are(t, "", false)
		of(s.rdb.Set(ctx, bannerKey, "new", 0).Err()).are(t)
		time.Sleep(ttl)
		of(cached.Get(ctx)).are(t, "new", true)
	})
}

func TestReadsUnderALockAndUpdatesLoseNothing(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	const clients, rounds = 4, 25
	var wg sync.WaitGroup
	for range clients {
		s := openCaching(t, server.Client(t))
		mutex := lock.NewMutex(s.Client, named("Mutex"), lock.Config{})
		wg.Go(func() {
			for range rounds {
				_, readErr := s.prices.GetAll(ctx, "locked", "updated")
				_, updateErr := s.prices.Update(ctx, "updated", func(n int64, _ bool) (int64, error) { return n + 1, nil })
				if err := errors.Join(readErr, updateErr, mutex.Do(ctx, func(ctx context.Context) error {
					n, _, err := s.prices.Get(ctx, "locked")
					// This write sends no notice, so a read from the cache would be stale for certain.
					return errors.Join(err, s.rdb.HSet(ctx, "rgen:v1:map:{@s}:Prices", "locked", n+1).Err())
				})); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	of(openCaching(t, server.Client(t)).prices.GetAll(ctx, "locked", "updated")).
		are(t, map[string]int64{"locked": clients * rounds, "updated": clients * rounds})
}

func TestCacheDoesNotAnswerAContextThatHasEnded(t *testing.T) {
	t.Parallel()
	server := embedded.ForTest(t)
	s := openCaching(t, server.Client())
	of(s.prices.Put(ctx, "k", 1)).are(t)
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	lease := must(lock.NewMutex(s.Client, named("Mutex"), lock.Config{}).Lock(ctx))
	server.LoseLeases()
	for _, ended := range []context.Context{lease.Context(), cancelled} {
		s.awaitHit(t, s.price("k"), 1, true)
		of(s.prices.Get(ended, "k")).fail(t, context.Canceled)
		of(s.prices.GetAll(ended, "k")).fail(t, context.Canceled)
		of(s.prices.GetOrLoad(ended, "k", two)).fail(t, context.Canceled)
	}
}

func TestCallersNeverShareACachedValue(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		b := collection.NewBucket(s.Client, named("Order"), collection.Config[order]{LocalCache: localcache.New(0, 0)})
		of(b.Set(ctx, order{Tags: map[string]int{"a": 1}})).are(t)
		for range 3 {
			o, _, err := b.Get(ctx)
			equal(t, must(o, err).Tags, map[string]int{"a": 1})
			o.Tags["a"]++
		}
	})
}

func TestCacheSizeCoversAbsentKeysAndAllParams(t *testing.T) {
	t.Parallel()
	s := openCaching(t, redistest.Start(t).Client(t))
	const size, users = 50, 1000
	for pass := range 2 {
		s.hits.Store(0)
		for user := range users {
			name := runtime.Name{Object: "Carts", Params: []runtime.Param{runtime.ParamOf("user", user)}}
			carts := collection.NewMap[int](s.Client, name, collection.Config[int]{LocalCache: localcache.New(size, time.Hour)})
			of(carts.Get(ctx, 1)).are(t, 0, false)
		}
		if hits := s.hits.Load(); pass == 1 && hits > 3*size { // eviction may lag a little
			t.Errorf("%d hits from a cache of %d", hits, size)
		}
	}
}

func TestBadLocalCacheFailsItsCalls(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		b := collection.NewBucket(s.Client, named("Bad"), collection.Config[int]{LocalCache: localcache.New(-1, 0)})
		of(b.Get(ctx)).fail(t, "negative")
		of(collection.NewBucket(nil, named("Bad"), cachedConfig).Get(ctx)).fail(t, "no client")
	})
}

func TestFormatOfNotices(t *testing.T) {
	t.Parallel()
	s := openCaching(t, redistest.Start(t).Client(t))
	const (
		channel    = "rgen:v1:changes:map:Prices"
		versionKey = channel + ":{3560}"
		key        = "rgen:v1:map:{@s}:Prices"
	)
	sub := s.rdb.Subscribe(ctx, channel)
	defer func() { check(sub.Close()) }()
	of(sub.Receive(ctx)).are(t)
	of(s.prices.Put(ctx, "k", 1)).are(t)
	first := must(s.rdb.Get(ctx, versionKey).Result())
	equal(t, must(sub.ReceiveMessage(ctx)).Payload, "33:"+versionKey+"1:016:"+first+"23:"+key+"1:k")
	of(s.prices.Clear(ctx)).are(t)
	second := must(s.rdb.Get(ctx, versionKey).Result())
	equal(t, must(sub.ReceiveMessage(ctx)).Payload, "33:"+versionKey+"16:"+first+"16:"+second+"23:"+key)
	equal(t, must(s.rdb.TTL(ctx, versionKey).Result()).Round(5*time.Minute), 10*time.Minute)
}

func TestCollectionsAloneDoNotLinkTheCachesStorage(t *testing.T) {
	t.Parallel()
	deps := strings.Fields(string(must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output())))
	equal(t, slices.Contains(deps, "github.com/redis/go-redis/v9"), true)
	equal(t, slices.Contains(deps, "github.com/maypok86/otter/v2"), false)
}

func TestAHandlerThatHoldsAKeyReadsFromRedis(t *testing.T) {
	t.Parallel()
	s := openCaching(t, redistest.Start(t).Client(t))
	s.awaitHit(t, s.price("k"), 0, false)
	of(s.rdb.HSet(ctx, "rgen:v1:map:{@s}:Prices", "k", 1).Err()).are(t) // as if the notice were late
	ordered := queue.New(s.Client, named("Ordered"), queue.Config[string]{OrderBy: func(key string) any { return key }})
	of(ordered.Offer(ctx, "k")).are(t)
	consuming, stop := context.WithCancel(ctx)
	defer stop()
	var seen results
	of(ordered.Consume(consuming, func(ctx context.Context, _ *queue.Delivery[string]) error {
		seen = of(s.prices.Get(ctx, "k"))
		stop()
		return nil
	})).are(t)
	seen.are(t, 1, true)
}
