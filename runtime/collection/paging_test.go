package collection_test

import (
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/collection"
)

func TestAListThatShiftsBetweenPagesSaysSo(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		for name, c := range map[string]struct {
			change func() error
			want   int // elements, or 0 for a failure
		}{
			"Prepend":                 {func() error { return s.log.Prepend(ctx, "new") }, 0},
			"Trim":                    {func() error { return s.log.Trim(ctx, 1, -1) }, 0},
			"Clear":                   {func() error { return s.log.Clear(ctx) }, 0},
			"Append":                  {func() error { return s.log.Append(ctx, "new") }, 301},
			"SetAt before the seam":   {func() error { return s.log.SetAt(ctx, 255, "new") }, 300},
			"SetAt after the seam":    {func() error { return s.log.SetAt(ctx, 256, "new") }, 300},
			"RemoveAt after the seam": {func() error { return of(s.log.RemoveAt(ctx, 256)).err() }, 299},
		} {
			t.Run(name, func(t *testing.T) {
				of(s.log.Clear(ctx)).are(t)
				of(s.log.Append(ctx, numbered(300)...)).are(t)
				read, last := 0, error(nil)
				for _, last = range s.log.All(ctx) {
					if read++; read == 1 {
						of(c.change()).are(t)
					}
				}
				if c.want == 0 {
					of(last).fail(t, collection.ErrChanged)
				} else {
					of(read, last).are(t, c.want)
				}
			})
		}
	})
}

// Redis's scans go back when their table has shrunk.
func TestNothingComesTwiceFromACollectionThatShrinks(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t).Client(t))
	names := numbered(4000)
	of(s.names.PutAll(ctx, identity(names))).are(t)
	of(s.buyers.AddAll(ctx, names...)).are(t)
	visitor := func(remove, look, key string) func(string) {
		var seen []string
		return func(name string) {
			if slices.Contains(seen, name) {
				t.Fatalf("%s came twice", name)
			}
			if seen = append(seen, name); len(seen) != 3 {
				return
			}
			of(s.rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
				for _, other := range names {
					if !slices.Contains(seen, other) {
						pipe.Do(ctx, remove, key, other)
						pipe.Do(ctx, look, key, other) // each look moves the rehashing on
					}
				}
				return nil
			})).are(t)
		}
	}
	inMap, inSet := visitor("hdel", "hexists", namesKey), visitor("srem", "sismember", "rgen:v1:set:{@s}:Buyers")
	for e, err := range s.names.All(ctx) {
		inMap(must(e, err).Key)
	}
	for name, err := range s.buyers.All(ctx) {
		inSet(must(name, err))
	}
}
