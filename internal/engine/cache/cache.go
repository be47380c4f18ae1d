// Package cache keeps a client's local copies of the entries of one map or bucket, over all its params.
//
// Each write publishes a notice that names its entries, and moves a version in Redis forward. Notices
// are only a hint: the cache serves while it has recently read that version and has had every notice
// up to it. See scope. A cache keeps the version in existence, which tells writers without a cache to
// publish notices too.
package cache

import (
	"context"
	"hash/maphash"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// Key names an entry: the key of its map or bucket, and its field.
type Key struct{ Object, Field string }

// Store is a bounded map that is safe for concurrent use. It may drop any entry at any time.
type Store interface {
	Get(Key) *Entry
	Peek(Key) *Entry // does not count as a use
	Set(Key, *Entry)
	Delete(Key)
	Clear()
}

// Stores makes stores. It is an interface so that only programs with a local cache link one.
type Stores interface{ New(size int) Store }

// Config has no exported fields, because collection.LocalCache is defined by it.
type Config struct {
	stores Stores
	size   int
	ttl    time.Duration
}

// NewConfig returns the config of a cache of size entries, each kept for at most ttl.
func NewConfig(stores Stores, size int, ttl time.Duration) Config { return Config{stores, size, ttl} }

// Valid reports whether the config has no negative number.
func (c Config) Valid() bool { return c.size >= 0 && c.ttl >= 0 }

// Value is what Redis holds for an entry.
type Value struct {
	Stored  string
	Present bool
	Left    time.Duration // until Redis lets it expire; negative if it lasts
}

// Entry is a place in the store. It is made before its value is read from Redis, so that a write
// which overtakes that read finds it.
type Entry struct {
	scope   *scope
	clears  *atomic.Uint32 // counts the changes to the whole of its map
	cleared uint32         // that count when the entry was made
	changed int64          // the latest version that is known to have changed it; guarded by Cache.mu
	content atomic.Pointer[content]
}

type content struct {
	Value
	version int64
	expires time.Duration
}

// Cache is the local cache of one object of the schema. Its times are measured from start.
type Cache struct {
	client       *core.Client
	kind, object string
	ttl          time.Duration
	start        time.Time
	store        Store

	// Maps share these counters by the hash of their key, which bounds their memory.
	seed   maphash.Seed
	clears [1024]atomic.Uint32

	subscription

	mu       sync.Mutex
	scopes   map[string]*scope // by the key of their version
	lastFill time.Duration
	watching bool
}

type name struct{ kind, object string }

// caches holds a client's caches by name.
type caches struct{ sync.Map }

// Of returns the client's cache for an object, which it makes on first use. It does no I/O.
func Of(o *core.Object, config Config) *Cache {
	all := core.Attach(o.Client, func() *caches { return new(caches) })
	c, ok := all.Load(name{o.Kind, o.Name})
	if !ok {
		c, _ = all.LoadOrStore(name{o.Kind, o.Name}, &Cache{
			client: o.Client, kind: o.Kind, object: o.Name, ttl: config.ttl, start: time.Now(),
			store: config.stores.New(config.size), seed: maphash.MakeSeed(), scopes: map[string]*scope{},
			subscription: subscription{begun: make(chan struct{})},
		})
	}
	return c.(*Cache)
}

func (c *Cache) now() time.Duration { return time.Since(c.start) }

func (c *Cache) clearsOf(object string) *atomic.Uint32 {
	return &c.clears[maphash.String(c.seed, object)%uint64(len(c.clears))]
}

// Get returns an entry's value, if the cache can vouch for it.
func (c *Cache) Get(key Key) (_ Value, hit bool) {
	e := c.store.Get(key)
	if e == nil {
		return Value{}, false
	}
	now := c.now()
	if now >= time.Duration(e.scope.trustedUntil.Load()) || e.clears.Load() != e.cleared {
		return Value{}, false
	}
	found := e.content.Load()
	if found == nil || now >= found.expires {
		return Value{}, false
	}
	if !e.scope.used.Load() {
		e.scope.used.Store(true)
	}
	return found.Value, true
}

// Read reads the first of some fields, at least one, and the version in a key, at one instant.
type Read func(versionKey string) (version int64, values []Value, err error)

// Fill returns what read finds for the fields of an object, and keeps it unless a write overtook it.
func (c *Cache) Fill(ctx context.Context, object string, fields []string, read Read) ([]Value, error) {
	if err := c.subscribe(ctx); err != nil {
		return nil, err
	}
	versionKey, err := VersionKey(ctx, &core.Object{Client: c.client, Kind: c.kind, Name: c.object, Key: object})
	if err != nil {
		return nil, err
	}
	q, entries := c.reserve(versionKey, object, fields)
	version, values, err := read(versionKey)
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.answer(q, version)
	for i, value := range values {
		e, key := entries[i], Key{object, fields[i]}
		if version < max(e.changed, e.scope.first) {
			if e.content.Load() == nil && c.store.Peek(key) == e {
				c.store.Delete(key)
			}
			continue
		}
		life := c.ttl
		if value.Left >= 0 {
			life = min(life, value.Left-time.Millisecond) // Redis counts in whole milliseconds
		}
		if old := e.content.Load(); old == nil || old.version <= version {
			e.content.Store(&content{value, version, q.sent + min(life, math.MaxInt64-q.sent)})
		}
	}
	return values, nil
}

// reserve returns the entries that a read of fields is going to fill.
func (c *Cache) reserve(versionKey, object string, fields []string) (question, []*Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.scopes[versionKey]
	if s == nil {
		s = &scope{key: versionKey}
		c.scopes[versionKey] = s
	}
	clears := c.clearsOf(object)
	entries := make([]*Entry, len(fields))
	for i, field := range fields {
		e := c.store.Peek(Key{object, field})
		if e == nil || e.scope != s || e.cleared != clears.Load() {
			e = &Entry{scope: s, clears: clears, cleared: clears.Load()}
			c.store.Set(Key{object, field}, e)
		}
		entries[i] = e
	}
	c.lastFill = c.now()
	if !c.watching {
		c.watching = true
		time.AfterFunc(checkEvery, c.watch)
	}
	return c.ask(s), entries
}

// Forget drops fields of an object, or all of them if none is given. A write calls it before it
// returns, whatever its outcome, so that a client reads its own writes.
func (c *Cache) Forget(object string, fields ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.invalidate(object, fields, math.MaxInt64)
}

// invalidate drops what was read of the fields before a version, and what is being read.
func (c *Cache) invalidate(object string, fields []string, version int64) {
	if len(fields) == 0 {
		c.clearsOf(object).Add(1)
	}
	for _, field := range fields {
		e := c.store.Peek(Key{object, field})
		if e == nil {
			continue
		}
		e.changed = max(e.changed, version)
		if found := e.content.Load(); version == math.MaxInt64 || found != nil && found.version < version {
			e.content.Store(nil)
			c.store.Delete(Key{object, field})
		}
	}
}

// VersionKey returns the key of the version that covers an object. On an unsharded server one version
// covers all params. On a sharded one a script can reach only its own slot, so each slot has one.
func VersionKey(ctx context.Context, o *core.Object) (string, error) {
	sharded, err := o.Client.Sender().Sharded(ctx)
	slot := 0
	if sharded {
		slot = keyspace.Slot(o.Key)
	}
	return keyspace.Version(o.Client.Settings().Prefix, o.Kind, o.Name, slot), err
}
