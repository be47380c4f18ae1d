package collection_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/localcache"
)

func spread(object string) runtime.Name { return runtime.Name{Object: object, Partitions: 8} }

func TestAMapWithPartitionsIsOneMap(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		config := collection.Config[int]{LocalCache: localcache.New(0, 0)}
		m := collection.NewNumericMap[int](s.Client, spread("Stock"), config)
		want := map[int]int{}
		for i := range 600 {
			want[i] = -i
		}
		of(m.PutAll(ctx, want)).are(t)
		equal(t, len(must(s.rdb.Keys(ctx, "rgen:v1:map:*").Result())), 8)
		of(m.Len(ctx)).are(t, 600)
		equal(t, must(m.GetAll(ctx, append(slices.Collect(maps.Keys(want)), 700)...)), want)
		all := map[int]int{}
		for _, e := range must(collect(m.All(ctx))) {
			all[e.Key] += e.Value
		}
		equal(t, all, want)

		other := collection.NewNumericMap[int](open(t, s.rdb).Client, spread("Stock"), config)
		of(m.Expire(ctx, time.Hour)).are(t)
		for key := range 16 {
			of(m.Put(ctx, key, 1)).are(t)
			of(m.Add(ctx, key, 2)).are(t, 3)
			of(other.Get(ctx, key)).are(t, 3, true)
			left, _, err := m.TTL(ctx, key)
			equal(t, must(left, err) > 0, true)
			of(m.GetOrLoad(ctx, 1000+key, func(context.Context) (int, error) { return key, nil })).are(t, key)
		}
		of(m.Clear(ctx)).are(t)
		of(m.Len(ctx)).are(t, 0)
		redistest.Eventually(t, func(ctx context.Context) error {
			if len(must(other.GetAll(ctx, 0, 1, 2, 3, 4, 5, 6, 7))) > 0 {
				return errors.New("another client's cache still has entries")
			}
			return nil
		})
	})
}

func TestASetWithPartitionsIsOneSet(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		set := collection.NewSet[int](s.Client, spread("Seen"), collection.SetConfig{})
		members := make([]int, 600)
		for i := range members {
			members[i] = i
		}
		of(set.TTL(ctx)).are(t, time.Duration(0), false)
		of(set.Add(ctx, 7)).are(t, true)
		of(set.AddAll(ctx, members...)).are(t, 599)
		equal(t, slices.Sorted(slices.Values(must(collect(set.All(ctx))))), members)
		of(set.RemoveAll(ctx, members[100:]...)).are(t, 500)
		for member := range 16 {
			of(s.Atomic(ctx, func(tx *runtime.Tx) { set.In(tx).RemoveExisting(member) })).are(t)
			of(set.Contains(ctx, member+16)).are(t, true)
		}
		of(set.Len(ctx)).are(t, 84)
		of(s.Atomic(ctx, func(tx *runtime.Tx) { set.In(tx).Clear() })).fail(t, runtime.ErrCrossSlot)
		of(set.Clear(ctx)).are(t)
		of(set.Len(ctx)).are(t, 0)
	})
}
