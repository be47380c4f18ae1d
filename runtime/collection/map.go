package collection

import (
	"context"
	"iter"
	"time"

	"github.com/rgen/rgen/internal/engine/cache"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

var (
	mapPutOp    = script.Load(scripts, "map_put", script.Writes)
	mapExpireOp = script.Load(scripts, "map_expire", script.Writes)
	mapClearOp  = script.Load(scripts, "map_clear", script.WritesWhenFull)
	mapLenOp    = script.Load(scripts, "map_len", script.ReadOnly)
	mapTTLOp    = script.Load(scripts, "map_ttl", script.ReadOnly)
)

// Map is a map in which each entry can expire. An expired entry is absent to every call.
type Map[K comparable, V any] struct {
	object object
	config Config[V]
}

// Entry is a key of a Map with its value.
type Entry[K comparable, V any] struct {
	Key   K
	Value V
}

// NewMap returns the handle of a map. It does not contact Redis.
func NewMap[K comparable, V any](c *runtime.Client, name runtime.Name, config Config[V]) Map[K, V] {
	config.Codec = core.OrMsgpack(config.Codec)
	return Map[K, V]{newObject(c, keyspace.Map, name, "loads", "expiry", "deadline").withCache(config.LocalCache), config}
}

func (m Map[K, V]) entry(key K) *entry[V] { return new(m.entryValue(key)) }

// entryValue is entry for Get, which keeps it on the stack: a hit in the local cache costs little else.
func (m *Map[K, V]) entryValue(key K) entry[V] {
	field, err := member(&m.object, key)
	return entry[V]{*m.object.holding(field), m.config, field, err}
}

// Get returns the value of a key, and whether it has one.
func (m Map[K, V]) Get(ctx context.Context, key K) (value V, ok bool, err error) {
	e := m.entryValue(key)
	return e.get(ctx)
}

// Contains reports whether a key has a value, without decoding it.
func (m Map[K, V]) Contains(ctx context.Context, key K) (bool, error) {
	e := m.entry(key)
	return e.decide(ctx, "Contains", func(ctx context.Context) (bool, error) {
		_, ok, err := e.lookUp(ctx)
		return ok, err
	})
}

// Put sets the value of a key, and starts the entry's TTL anew.
func (m Map[K, V]) Put(ctx context.Context, key K, value V, opts ...Expiry) error {
	return m.object.Do(ctx, "Put", func(ctx context.Context) error {
		args, err := m.appendEntry(make([]any, 1, 4), key, value, opts)
		if err != nil {
			return err
		}
		args[0] = len(args) - 1
		return putEntries(ctx, m.object.holding(args[1].(string)), args)
	})
}

// putEntries sends the arguments of map_put.lua.
func putEntries(ctx context.Context, o *object, args []any) error {
	step, err := o.announced(ctx, o.step(mapPutOp, args...))
	if err != nil {
		return err
	}
	_, err = o.Send(ctx, script.Joinable(step, 1))
	for i := 1; o.cache != nil && i < len(args); i += args[0].(int) {
		o.forget(args[i].(string))
	}
	return err
}

// appendEntry appends the arguments that map_put.lua takes for one entry.
func (m Map[K, V]) appendEntry(args []any, key K, value V, opts []Expiry) ([]any, error) {
	field, err := member(&m.object, key)
	if err != nil {
		return nil, err
	}
	data, err := encode(&m.object, m.config.Codec, value)
	if err != nil {
		return nil, inEntry(field, err)
	}
	ttl, err := lifetime(m.config.TTL, opts)
	if args = append(args, field, data); ttl > 0 {
		args = append(args, ttl)
	}
	return args, err
}

// PutIfAbsent is Put for a key that has no value. It reports whether it wrote.
func (m Map[K, V]) PutIfAbsent(ctx context.Context, key K, value V, opts ...Expiry) (won bool, err error) {
	return m.entry(key).put(ctx, "PutIfAbsent", value, opts, "absent")
}

// CompareAndSwap sets the value of a key if it is old, and reports whether it was. Values are equal
// if they encode alike. The entry keeps its TTL.
func (m Map[K, V]) CompareAndSwap(ctx context.Context, key K, old, value V) (swapped bool, err error) {
	return m.entry(key).compareAndSwap(ctx, old, value)
}

// Update replaces the value of a key with what change makes of it, and returns the new value. If
// another write comes in between, change is called again, so it should have no other effects. Its
// error ends the call and changes nothing. The entry keeps its TTL, and any fields that V does not
// have; opts apply to a new one.
func (m Map[K, V]) Update(ctx context.Context, key K, change func(old V, ok bool) (V, error), opts ...Expiry) (V, error) {
	return m.entry(key).update(ctx, change, opts)
}

// GetOrLoad returns the value of a key, calling load and storing its result if there is none. One
// caller in all processes loads while the others wait. If it fails or dies, the next one loads. A
// load that is overtaken by a write to the key, or by Clear, is returned but not stored.
func (m Map[K, V]) GetOrLoad(ctx context.Context, key K, load func(ctx context.Context) (V, error), opts ...Expiry) (V, error) {
	return m.entry(key).getOrLoad(ctx, load, opts)
}

// Delete removes the value of a key, and reports whether it had one.
func (m Map[K, V]) Delete(ctx context.Context, key K) (was bool, err error) {
	return m.entry(key).delete(ctx)
}

// GetAndDelete removes and returns the value of a key. One that cannot be decoded is removed too.
func (m Map[K, V]) GetAndDelete(ctx context.Context, key K) (value V, ok bool, err error) {
	return m.entry(key).getAndDelete(ctx)
}

// TTL returns the time until an entry or the whole map expires, or zero if neither does, and
// whether the key has a value.
func (m Map[K, V]) TTL(ctx context.Context, key K) (left time.Duration, ok bool, err error) {
	e := m.entry(key)
	return onEntry(ctx, e, "TTL", func(ctx context.Context) (time.Duration, bool, error) {
		reply, err := e.send(ctx, timedRead(&e.object, mapTTLOp, e.field))
		left, ok := timeLeft(script.Int(reply))
		return left, ok, err
	})
}

// Len returns the number of entries.
func (m Map[K, V]) Len(ctx context.Context) (int, error) {
	return call(ctx, &m.object, "Len", func(ctx context.Context) (int, error) {
		return m.object.sumAcross(func(p *object) (int, error) {
			reply, err := p.send(ctx, timedRead(p, mapLenOp))
			return int(script.Int(reply)), err
		})
	})
}

// PutAll is Put for many entries. They are written in chunks of up to 256, each of them atomic, so
// an error from Redis may leave some written. Nothing is written if one cannot be encoded.
func (m Map[K, V]) PutAll(ctx context.Context, entries map[K]V, opts ...Expiry) error {
	return m.object.Do(ctx, "PutAll", func(ctx context.Context) (err error) {
		args := make([]any, 0, 3*len(entries))
		for key, value := range entries {
			if args, err = m.appendEntry(args, key, value, opts); err != nil {
				return err
			}
		}
		width := len(args) / max(len(entries), 1)
		_, err = m.object.inShares(args, width, func(p *object, chunk []any) (int, error) {
			return 0, putEntries(ctx, p, append([]any{width}, chunk...))
		})
		return err
	})
}

// GetAll returns those of the keys that have a value. They are read in chunks of up to 256 entries or
// 512 KiB, each at one instant unless the local cache answers.
func (m Map[K, V]) GetAll(ctx context.Context, keys ...K) (map[K]V, error) {
	return call(ctx, &m.object, "GetAll", func(ctx context.Context) (map[K]V, error) {
		fields := make([]string, len(keys))
		for i, key := range keys {
			var err error
			if fields[i], err = member(&m.object, key); err != nil {
				return nil, err
			}
		}
		values, err := readShares(&m.object, fields, func(p *object, fields []string) ([]cache.Value, error) {
			return lookUpFields(ctx, p, fields)
		})
		found := make(map[K]V, len(keys))
		for i := 0; i < len(values) && err == nil; i++ {
			if values[i].Present {
				found[keys[i]], err = m.decode(storedEntry{fields[i], values[i].Stored})
			}
		}
		return found, err
	})
}

// All yields the entries in no order, reading them a page at a time. Every key that is present from
// start to end is yielded once; one that is added or removed meanwhile may or may not be.
//
// An entry that cannot be decoded is yielded as a codec.ErrDecode, with its Key if that is readable,
// and the iteration can go on. Any other error is the last thing yielded.
func (m Map[K, V]) All(ctx context.Context) iter.Seq2[Entry[K, V], error] {
	page := func(ctx context.Context, c *partitionCursor) ([]storedEntry, bool, error) {
		entries, err := scanMap(ctx, m.object.partition(c.partition), &c.scanCursor)
		return entries, c.more(&m.object), err
	}
	return iterate(ctx, m.object, "All", partitionCursor{}, page, func(stored storedEntry) (e Entry[K, V], err error) {
		if e.Key, err = parseMember[K](stored.field); err == nil {
			e.Value, err = m.decode(stored)
		}
		return e, err
	})
}

func (m Map[K, V]) decode(stored storedEntry) (V, error) {
	value, err := core.Decode(m.config.Codec, []byte(stored.value))
	return value, inEntry(stored.field, err)
}

// Expire makes the whole map end after ttl, with whatever it holds by then: later writes do not
// postpone that, even if the map is empty now. Entries with a shorter TTL still end sooner.
func (m Map[K, V]) Expire(ctx context.Context, ttl time.Duration) error {
	ms, err := positiveMillis(ttl)
	return m.changeAll(ctx, "Expire", m.object.step(mapExpireOp, ms), err)
}

// Persist undoes Expire. Entries keep their own TTLs.
func (m Map[K, V]) Persist(ctx context.Context) error {
	return m.changeAll(ctx, "Persist", m.object.step(mapExpireOp, 0), nil)
}

// Clear removes all entries at once, and undoes Expire.
func (m Map[K, V]) Clear(ctx context.Context) error {
	return m.changeAll(ctx, "Clear", m.object.step(mapClearOp), nil)
}

// changeAll is a whole call that changes every entry, or fails with err.
func (m Map[K, V]) changeAll(ctx context.Context, verb string, step script.Step, err error) error {
	return m.object.Do(ctx, verb, func(ctx context.Context) error {
		if err == nil {
			_, err = m.object.sumAcross(func(p *object) (int, error) {
				_, err := p.change(ctx, p.step(step.Op, step.Args...))
				return 0, err
			})
		}
		return err
	})
}

// MapTx adds the writes of a Map to a commit.
type MapTx[K comparable, V any] struct {
	m  Map[K, V]
	tx *runtime.Tx
}

// In returns the map's writes as steps of tx.
func (m Map[K, V]) In(tx *runtime.Tx) MapTx[K, V] { return MapTx[K, V]{m, tx} }

// Put is the step of [Map.Put].
func (t MapTx[K, V]) Put(key K, value V, opts ...Expiry) {
	t.m.entry(key).joinPut(t.tx, "Put", value, opts)
}

// PutIfAbsent is Put, but refuses the commit with ErrExists if the key has a value.
func (t MapTx[K, V]) PutIfAbsent(key K, value V, opts ...Expiry) {
	t.m.entry(key).joinPut(t.tx, "PutIfAbsent", value, opts, "absent")
}

// CompareAndSwap is the step of [Map.CompareAndSwap]. It refuses the commit with ErrChanged unless
// the key's value is old.
func (t MapTx[K, V]) CompareAndSwap(key K, old, value V) { t.m.entry(key).joinSwap(t.tx, old, value) }

// Delete is the step of [Map.Delete].
func (t MapTx[K, V]) Delete(key K) { t.m.entry(key).joinDelete(t.tx, "Delete") }

// DeleteExisting is Delete, but refuses the commit with ErrNotFound if the key has no value.
func (t MapTx[K, V]) DeleteExisting(key K) {
	t.m.entry(key).joinDelete(t.tx, "DeleteExisting", "existing")
}

// Expire is the step of [Map.Expire].
func (t MapTx[K, V]) Expire(ttl time.Duration) {
	ms, err := positiveMillis(ttl)
	t.changeAll("Expire", t.m.object.step(mapExpireOp, ms), err)
}

// Persist is the step of [Map.Persist].
func (t MapTx[K, V]) Persist() { t.changeAll("Persist", t.m.object.step(mapExpireOp, 0), nil) }

// Clear is the step of [Map.Clear].
func (t MapTx[K, V]) Clear() { t.changeAll("Clear", t.m.object.step(mapClearOp), nil) }

func (t MapTx[K, V]) changeAll(verb string, step script.Step, err error) {
	t.m.object.joinChange(t.tx, core.TxStep{Verb: verb, Step: step}, err)
}
