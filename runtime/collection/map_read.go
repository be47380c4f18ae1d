package collection

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/cache"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

var mapGetOp = script.Load(scripts, "map_get", script.ReadOnly)

// storedEntry is an entry of a map as Redis holds it.
type storedEntry struct{ field, value string }

// timedMaps holds the schema names of the maps in which a client has met an entry with a TTL. Reads
// of those go straight to the script, and save the round trip that would tell them to.
type timedMaps struct{ sync.Map }

func timedMapsOf(o *object) *timedMaps {
	return core.Attach(o.Client, func() *timedMaps { return new(timedMaps) })
}

func expiryKey(o *object) string { return o.keys[2] }

func timedRead(o *object, op *script.Op, args ...any) script.Step {
	return script.Step{Op: op, Keys: []string{o.Key, expiryKey(o)}, Args: args}
}

// readUntimed sends a plain read of the entries, and reports whether its result can be trusted.
// If the map has no expiry index just before, an entry with a TTL can only have been written during
// the call, and was live then.
func readUntimed(ctx context.Context, o *object, cmd redis.Cmder) (bool, error) {
	index := redis.NewIntCmd(ctx, "exists", expiryKey(o))
	if err := o.read(ctx, index, cmd); err != nil {
		return false, err
	}
	if index.Val() > 0 {
		timedMapsOf(o).Store(o.Name, nil)
	}
	return index.Val() == 0, nil
}

func likelyTimed(o *object, ttl time.Duration) bool {
	_, met := timedMapsOf(o).Load(o.Name)
	return met || ttl > 0
}

func fetchField(ctx context.Context, o *object, ttl time.Duration, field string) (stored string, ok bool, err error) {
	if !likelyTimed(o, ttl) {
		get := redis.NewStringCmd(ctx, "hget", o.Key, field)
		if trusted, err := readUntimed(ctx, o, get); err != nil {
			return "", false, err
		} else if trusted {
			return get.Val(), get.Err() == nil, nil
		}
	}
	_, values, err := o.sendForItems(ctx, timedRead(o, mapGetOp, field))
	if err != nil {
		return "", false, err
	}
	stored, ok = values[0].(string)
	return stored, ok, nil
}

// fetchFields returns the entries of fields from Redis, in their order.
func fetchFields(ctx context.Context, o *object, fields []string) ([]cache.Value, error) {
	return inPages(fields, func(page []string) ([]cache.Value, error) {
		_, attached, err := o.sendForItems(ctx, timedRead(o, mapGetOp, asArguments(page)...))
		values := make([]cache.Value, len(attached))
		for i := range values {
			values[i].Stored, values[i].Present = attached[i].(string)
		}
		return values, err
	})
}

// lookUpFields is fetchFields through the local cache, if that may be used.
func lookUpFields(ctx context.Context, o *object, fields []string) ([]cache.Value, error) {
	if !o.cached(ctx) {
		return fetchFields(ctx, o, fields)
	}
	var (
		values = make([]cache.Value, len(fields))
		missed []string
		places []int
	)
	for i, field := range fields {
		var hit bool
		if values[i], hit = o.fromCache(field); !hit {
			missed, places = append(missed, field), append(places, i)
		}
	}
	filled, err := inPages(missed, func(page []string) ([]cache.Value, error) { return o.fillCache(ctx, page...) })
	for i, value := range filled {
		values[places[i]] = value
	}
	return values, err
}

// scanMap returns one page of entries. If some may have expired, it reads them again to find out.
func scanMap(ctx context.Context, o *object, at *scanCursor) (entries []storedEntry, err error) {
	scan := at.command(ctx, "hscan", o.Key)
	trusted, err := readUntimed(ctx, o, scan)
	if err != nil {
		return nil, err
	}
	page := at.advance(scan)
	var doubted []string
	for i := 0; i+1 < len(page); i += 2 {
		switch {
		case at.repeats(page[i]):
		case trusted:
			entries = append(entries, storedEntry{page[i], page[i+1]})
		default:
			doubted = append(doubted, page[i])
		}
	}
	values, err := fetchFields(ctx, o, doubted)
	for i, value := range values {
		if value.Present {
			entries = append(entries, storedEntry{doubted[i], value.Stored})
		}
	}
	return entries, err
}
