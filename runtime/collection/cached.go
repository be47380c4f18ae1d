package collection

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/cache"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

var (
	mapFillOp    = script.Load(scripts, "map_fill", script.ReadOnly)
	bucketFillOp = script.Load(scripts, "bucket_fill", script.ReadOnly)
)

// LocalCache makes Get, GetAll, Contains and GetOrLoad answer from the memory of the process. Package
// localcache makes one, and the zero value is none.
//
// A client reads its own writes. It sees those of others within milliseconds, and within 2 s when
// the network fails; those made without rgen, within the cache's ttl. Update, and any read whose
// context holds a lock or a message's key, go to Redis.
type LocalCache cache.Config

func (o object) withCache(local LocalCache) object {
	switch config := cache.Config(local); {
	case local == LocalCache{} || o.Client == nil:
	case !config.Valid():
		o.Err = errors.New("the size and the ttl of a local cache cannot be negative")
	default:
		o.cache = cache.Of(&o.Object, config)
	}
	return o
}

// cached reports whether a read under ctx may use the local cache. A context that has ended, such as
// that of a lost lock, may not: its read fails as it would without a cache.
func (o *object) cached(ctx context.Context) bool {
	return o.cache != nil && !watchdog.HoldsLock(ctx) && ctx.Err() == nil
}

// fromCache returns an entry if the local cache has it, and tells the observers whether it had.
func (o *object) fromCache(field string) (cache.Value, bool) {
	value, hit := o.cache.Get(cache.Key{Object: o.Key, Field: field})
	if hit {
		o.Emit(core.CacheHit, 0, nil)
	} else {
		o.Emit(core.CacheMiss, 0, nil)
	}
	return value, hit
}

// fillCache reads the first of some fields from Redis, at least one, and offers them to the local cache.
func (o *object) fillCache(ctx context.Context, fields ...string) ([]cache.Value, error) {
	return o.cache.Fill(ctx, o.Key, fields, func(versionKey string) (int64, []cache.Value, error) {
		step := script.Step{Op: bucketFillOp, Keys: []string{o.Key, versionKey}}
		if o.Kind == keyspace.Map {
			step = script.Step{Op: mapFillOp, Keys: []string{o.Key, expiryKey(o), versionKey}, Args: asArguments(fields)}
		}
		reply, attached, err := o.sendForItems(ctx, step)
		if err != nil {
			return 0, nil, err
		}
		head := script.Fields(reply)
		values := make([]cache.Value, len(attached))
		for i := range values {
			values[i].Stored, values[i].Present = attached[i].(string)
			values[i].Left = time.Duration(min(script.Int(head[i+1]), longestMillis)) * time.Millisecond
		}
		return script.Int(head[0]), values, nil
	})
}

// announced returns a step that opens a map or a bucket with the key by which it notifies local caches.
// It does so if there are any. A writer that has one names the key twice, and then notifies in any case:
// a cache whose user may not write cannot make itself known.
func (o *object) announced(ctx context.Context, step script.Step) (script.Step, error) {
	versionKey, err := cache.VersionKey(ctx, &o.Object)
	if step.Keys = append(slices.Clip(step.Keys), versionKey); o.cache != nil {
		step.Keys = append(step.Keys, versionKey)
	}
	return step, err
}

// forget drops fields from the local cache, or the whole map if none is given.
func (o *object) forget(fields ...string) {
	if o.cache != nil {
		o.cache.Forget(o.Key, fields...)
	}
}

// change is send for a write to fields of a map or a bucket, or to the whole map if none is given.
func (o *object) change(ctx context.Context, step script.Step, fields ...string) (string, error) {
	step, err := o.announced(ctx, step)
	if err != nil {
		return "", err
	}
	defer o.forget(fields...)
	return o.send(ctx, step)
}

// joinChange is change as a step of a commit.
func (o *object) joinChange(tx *runtime.Tx, step core.TxStep, err error, fields ...string) {
	plain := step.Step
	step.Object, step.Build = o.Object, func(ctx context.Context) ([]script.Step, error) {
		announced, err := o.announced(ctx, plain)
		return []script.Step{announced}, err
	}
	if o.cache != nil {
		fields := slices.Clone(fields)
		step.Sent = func() { o.forget(fields...) }
	}
	(*core.Tx)(tx).Add(step, err)
}
