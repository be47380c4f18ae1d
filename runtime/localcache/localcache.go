// Package localcache lets a map or a bucket answer reads from the memory of the process.
//
// Generated code imports it for an object with local_cache. It is a package of its own so that other
// programs do not link its storage.
package localcache

import (
	"cmp"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/rgen/rgen/internal/engine/cache"
	"github.com/rgen/rgen/runtime/collection"
)

const (
	defaultSize = 10_000
	defaultTTL  = time.Minute
)

// New returns the setting for a cache of up to size entries, each kept for at most ttl. Zero stands
// for 10,000 entries and for a minute. All handles of one object and client share one cache, whatever
// their params.
func New(size int, ttl time.Duration) collection.LocalCache {
	return collection.LocalCache(cache.NewConfig(stores{}, cmp.Or(size, defaultSize), cmp.Or(ttl, defaultTTL)))
}

type stores struct{}

func (stores) New(size int) cache.Store {
	return store{otter.Must(&otter.Options[cache.Key, *cache.Entry]{MaximumSize: size})}
}

type store struct {
	entries *otter.Cache[cache.Key, *cache.Entry]
}

func (s store) Get(key cache.Key) *cache.Entry {
	e, _ := s.entries.GetIfPresent(key)
	return e
}

func (s store) Peek(key cache.Key) *cache.Entry {
	e, _ := s.entries.GetEntryQuietly(key)
	return e.Value
}

func (s store) Set(key cache.Key, e *cache.Entry) { s.entries.Set(key, e) }
func (s store) Delete(key cache.Key)              { s.entries.Invalidate(key) }
func (s store) Clear()                            { s.entries.InvalidateAll() }
