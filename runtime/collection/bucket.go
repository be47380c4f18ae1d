package collection

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

var (
	bucketSetOp    = script.Load(scripts, "bucket_set", script.Writes)
	bucketExpireOp = script.Load(scripts, "bucket_expire", script.Writes)
)

// Bucket holds one value, or none.
type Bucket[V any] struct{ entry entry[V] }

// NewBucket returns the handle of a bucket. It does not contact Redis.
func NewBucket[V any](c *runtime.Client, name runtime.Name, config Config[V]) Bucket[V] {
	config.Codec = core.OrMsgpack(config.Codec)
	return Bucket[V]{entry[V]{object: newObject(c, keyspace.Bucket, name, "loads").withCache(config.LocalCache), Config: config}}
}

// Get returns the value, and whether there is one.
func (b Bucket[V]) Get(ctx context.Context) (value V, ok bool, err error) { return b.entry.get(ctx) }

// Set stores a value, and starts its TTL anew.
func (b Bucket[V]) Set(ctx context.Context, value V, opts ...Expiry) error {
	return b.entry.Do(ctx, "Set", func(ctx context.Context) error {
		ttl, err := lifetime(b.entry.TTL, opts)
		if err != nil {
			return err
		}
		data, err := encode(&b.entry.object, b.entry.Codec, value)
		if err != nil {
			return err
		}
		step := b.entry.step(bucketSetOp, data)
		if ttl > 0 {
			step.Args = append(step.Args, ttl)
		}
		_, err = b.entry.change(ctx, step, b.entry.field)
		return err
	})
}

// SetIfAbsent is Set for an empty bucket. It reports whether it wrote.
func (b Bucket[V]) SetIfAbsent(ctx context.Context, value V, opts ...Expiry) (won bool, err error) {
	return b.entry.put(ctx, "SetIfAbsent", value, opts, "absent")
}

// CompareAndSwap stores value if the bucket holds old, and reports whether it did. Values are equal
// if they encode alike. The bucket keeps its TTL.
func (b Bucket[V]) CompareAndSwap(ctx context.Context, old, value V) (swapped bool, err error) {
	return b.entry.compareAndSwap(ctx, old, value)
}

// Update replaces the value with what change makes of it, and returns the new value. If another
// write comes in between, change is called again, so it should have no other effects. Its error ends
// the call and changes nothing. The bucket keeps its TTL, and any fields that V does not have; opts
// apply if it was empty.
func (b Bucket[V]) Update(ctx context.Context, change func(old V, ok bool) (V, error), opts ...Expiry) (V, error) {
	return b.entry.update(ctx, change, opts)
}

// GetOrLoad returns the value, calling load and storing its result if there is none. One caller in
// all processes loads while the others wait. If it fails or dies, the next one loads. A load that is
// overtaken by a write or a Delete is returned but not stored.
func (b Bucket[V]) GetOrLoad(ctx context.Context, load func(ctx context.Context) (V, error), opts ...Expiry) (V, error) {
	return b.entry.getOrLoad(ctx, load, opts)
}

// Delete empties the bucket, and reports whether it held a value.
func (b Bucket[V]) Delete(ctx context.Context) (was bool, err error) { return b.entry.delete(ctx) }

// GetAndDelete removes and returns the value. One that cannot be decoded is removed too.
func (b Bucket[V]) GetAndDelete(ctx context.Context) (value V, ok bool, err error) {
	return b.entry.getAndDelete(ctx)
}

// TTL returns the time until the value expires, or zero if it does not, and whether there is one.
func (b Bucket[V]) TTL(ctx context.Context) (left time.Duration, ok bool, err error) {
	return b.entry.timeLeft(ctx)
}

// Expire makes the value expire after ttl, and reports whether there is one.
func (b Bucket[V]) Expire(ctx context.Context, ttl time.Duration) (ok bool, err error) {
	return b.entry.decide(ctx, "Expire", func(ctx context.Context) (bool, error) {
		ms, err := positiveMillis(ttl)
		if err != nil {
			return false, err
		}
		return b.expire(ctx, ms)
	})
}

// Persist makes the value last, and reports whether there is one.
func (b Bucket[V]) Persist(ctx context.Context) (ok bool, err error) {
	return b.entry.decide(ctx, "Persist", func(ctx context.Context) (bool, error) { return b.expire(ctx, 0) })
}

func (b Bucket[V]) expire(ctx context.Context, ms int64) (bool, error) {
	reply, err := b.entry.change(ctx, b.entry.step(bucketExpireOp, ms), b.entry.field)
	return reply == "", err
}

// BucketTx adds the writes of a Bucket to a commit.
type BucketTx[V any] struct {
	entry *entry[V]
	tx    *runtime.Tx
}

// In returns the bucket's writes as steps of tx.
func (b Bucket[V]) In(tx *runtime.Tx) BucketTx[V] { return BucketTx[V]{&b.entry, tx} }

// Set is the step of [Bucket.Set].
func (t BucketTx[V]) Set(value V, opts ...Expiry) { t.entry.joinPut(t.tx, "Set", value, opts) }

// SetIfAbsent is Set, but refuses the commit with ErrExists if the bucket holds a value.
func (t BucketTx[V]) SetIfAbsent(value V, opts ...Expiry) {
	t.entry.joinPut(t.tx, "SetIfAbsent", value, opts, "absent")
}

// CompareAndSwap is the step of [Bucket.CompareAndSwap]. It refuses the commit with ErrChanged
// unless the bucket holds old.
func (t BucketTx[V]) CompareAndSwap(old, value V) { t.entry.joinSwap(t.tx, old, value) }

// Delete is the step of [Bucket.Delete].
func (t BucketTx[V]) Delete() { t.entry.joinDelete(t.tx, "Delete") }

// DeleteExisting is Delete, but refuses the commit with ErrNotFound if the bucket is empty.
func (t BucketTx[V]) DeleteExisting() { t.entry.joinDelete(t.tx, "DeleteExisting", "existing") }

// Expire is the step of [Bucket.Expire]. It does nothing to an empty bucket.
func (t BucketTx[V]) Expire(ttl time.Duration) {
	ms, err := positiveMillis(ttl)
	t.entry.joinEntry(t.tx, "Expire", t.entry.step(bucketExpireOp, ms), explain, err)
}

// Persist is the step of [Bucket.Persist]. It does nothing to an empty bucket.
func (t BucketTx[V]) Persist() {
	t.entry.joinEntry(t.tx, "Persist", t.entry.step(bucketExpireOp, 0), explain, nil)
}
