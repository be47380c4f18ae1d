package faults

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/localcache"
)

// staleFor is how long a local cache may miss a write.
const staleFor = 2 * time.Second

// cached keeps entries for longer than any test, so that only notices and versions can drop them.
var cached = collection.Config[int64]{LocalCache: localcache.New(0, time.Hour)}

var cacheFamilies = []family{
	{func(f *fixture) { check(f.Cached.Put(ctx, "a", 1)) }, func(c *client) any { return all(c.Cached.All(ctx)) }, []write{
		{"NumericMap.Put with a local cache", func(f *fixture) outcome { return out(f.Cached.Put(f.ctx, "a", 5)) }, "", "[{a 5}]", 0},
		{"NumericMap.Add with a local cache", func(f *fixture) outcome { return out(f.Cached.Add(f.ctx, "a", 2)) }, "3", "[{a 3}]", 0},
		{"NumericMap.Clear with a local cache", func(f *fixture) outcome { return out(f.Cached.Clear(f.ctx)) }, "", "[]", frees},
	}},
}

// sighting is a count that a client read or wrote, between two times.
type sighting struct {
	client       *client
	key          string
	count        int64
	wrote        bool
	called, done int64
}

// Of the keys that workers read, they never write the first few, so that no notice drops those.
const cacheKeys, quietKeys = 14, 2

// cacheLoad reads counts through local caches, and now and then raises one.
type cacheLoad struct {
	journal[sighting]
	keptSince int64 // writes that were called before this time may have been lost
}

func (l *cacheLoad) step(w *worker) error {
	ctx, cancel := w.bounded()
	defer cancel()
	key := w.IntN(cacheKeys)
	return l.call(ctx, w.client, key, key >= quietKeys && w.IntN(10) == 0)
}

func (l *cacheLoad) call(ctx context.Context, c *client, key int, write bool) (err error) {
	s := sighting{client: c, key: fmt.Sprint(key), wrote: write, called: now()}
	if write {
		s.count, err = c.Cached.Add(ctx, s.key, 1)
	} else {
		s.count, _, err = c.Cached.Get(ctx, s.key)
	}
	if s.done = now(); err == nil {
		l.add(s)
	}
	return err
}

func (l *cacheLoad) verify(t *testing.T, _ *site) {
	for _, write := range l.entries {
		if !write.wrote || write.called < l.keptSince {
			continue
		}
		for _, read := range l.entries {
			if read.key != write.key {
				continue
			}
			bound := staleFor
			if read.client == write.client {
				bound = 0
			}
			if late := time.Duration(read.called - write.done); late > bound && read.count < write.count {
				t.Errorf("a cache gave %d for %s, %v after a write of %d", read.count, read.key, late, write.count)
				return
			}
			if time.Duration(read.called-l.keptSince) > staleFor && read.done < write.called && read.count >= write.count {
				t.Errorf("a cache gave the lost count %d for %s, which a later write raised to %d", read.count, read.key, write.count)
				return
			}
		}
	}
}

// watchCache reads the key "a" until it has a value, which must come within staleFor.
func watchCache(t *testing.T, m collection.NumericMap[string, int64], want int64) {
	t.Helper()
	for changed := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		late := time.Since(changed)
		got, _, err := m.Get(patient(t), "a")
		if must(got, err) == want {
			return
		} else if late > staleFor {
			t.Fatalf("the cache still gives %d after %v, want %d", got, late, want)
		}
	}
}

func TestCacheNoticesOneDroppedNotice(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		reader, writer := s.connect(), s.direct()
		check(writer.Cached.Put(ctx, "a", 1))
		watchCache(t, reader.Cached, 1)
		reader.proxy.DropMessages()
		check(writer.Cached.Put(ctx, "a", 2))
		watchCache(t, reader.Cached, 2)
	})
}

func TestCutOffCacheStopsServing(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		s.tweaks = append(s.tweaks, failFast)
		reader := s.connect(runtime.RetryFor(0))
		watchCache(t, reader.Cached, 0)
		reader.proxy.Refuse()
		time.Sleep(staleFor)
		_, _, err := reader.Cached.Get(patient(t), "a")
		is(t, "a read", err, runtime.ErrUnavailable)
	})
}

func TestCacheForgetsWhatAFailoverHasLost(t *testing.T) {
	withReplicas.each(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		reader, writer := s.direct(), s.direct(runtime.WaitReplicas(0, 0))
		check(writer.Cached.Put(ctx, "a", 1))
		primary, resume := s.isolate()
		check(writer.Cached.Put(ctx, "a", 2))
		watchCache(t, reader.Cached, 2)
		s.kill(primary, resume)
		check(writer.Cached.Put(patient(t), "b", 1))
		watchCache(t, reader.Cached, 1)
	})
}

func TestSoakCachesThroughAFailoverThatLosesWrites(t *testing.T) {
	withReplicas.soak(t, func(t *testing.T, top redistest.Topology, seed uint64, rage func()) {
		s, load := newSite(t, top, stormLease), new(cacheLoad)
		storm(s, seed, []workload{load}, func() {
			primary, resume := s.isolate()
			// More than the workers will add, so that a count from this primary always shows.
			writer := s.direct(runtime.WaitReplicas(0, 0))
			for key := range cacheKeys {
				must(writer.Cached.Add(patient(t), fmt.Sprint(key), 1e6))
			}
			time.Sleep(staleFor)
			s.kill(primary, resume)
			load.keptSince = now()
			rage()
			for key := range cacheKeys { // shows the true counts
				check(load.call(patient(t), writer, key, true))
			}
		}, runtime.WaitReplicas(0, 0))
	})
}

func TestCacheOnAShardedServiceThatLooksStandalone(t *testing.T) {
	parallel(t)
	defer report(t)
	s := newSite(t, redistest.StartSharded(t), longLease)
	reader, writer := s.connect(), s.direct()
	watchCache(t, reader.Cached, 0)
	reader.proxy.DropMessages()
	check(writer.Atomic(ctx, func(tx *runtime.Tx) { writer.Cached.In(tx).Put("a", 1) }))
	watchCache(t, reader.Cached, 1)
}
