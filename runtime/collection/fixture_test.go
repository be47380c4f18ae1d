package collection_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var ctx = context.Background()

type order struct {
	ID   int64          `msgpack:"id"`
	Tags map[string]int `msgpack:"tags"`
}

// shop has one object of each kind, all in one slot.
type shop struct {
	*runtime.Client
	rdb     redis.UniversalClient
	names   collection.Map[string, string]
	stock   collection.NumericMap[string, int64]
	banner  collection.Bucket[string]
	log     collection.List[string]
	buyers  collection.Set[string]
	sold    collection.Counter
	places  collection.Geo[string]
	active  collection.Bitmap
	visited collection.HyperLogLog[string]
}

func named(object string) runtime.Name { return runtime.Name{Object: object, Slot: "s"} }

func open(tb testing.TB, rdb redis.UniversalClient, opts ...runtime.Option) *shop {
	tb.Helper()
	c, err := runtime.New(rdb, opts...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = c.Close() }) // some tests leave Redis unreachable
	return &shop{
		Client:  c,
		rdb:     rdb,
		names:   collection.NewMap[string](c, named("Names"), collection.Config[string]{}),
		stock:   collection.NewNumericMap[string](c, named("Stock"), collection.Config[int64]{}),
		banner:  collection.NewBucket(c, named("Banner"), collection.Config[string]{}),
		log:     collection.NewList(c, named("Log"), collection.ListConfig[string]{}),
		buyers:  collection.NewSet[string](c, named("Buyers"), collection.SetConfig{}),
		sold:    collection.NewCounter(c, named("Sold"), collection.CounterConfig{}),
		places:  collection.NewGeo[string](c, named("Places"), collection.GeoConfig{}),
		active:  collection.NewBitmap(c, named("Active"), collection.BitmapConfig{}),
		visited: collection.NewHyperLogLog[string](c, named("Visited"), collection.HyperLogLogConfig{}),
	}
}

const (
	namesKey  = "rgen:v1:map:{@s}:Names"
	stockKey  = "rgen:v1:map:{@s}:Stock"
	bannerKey = "rgen:v1:bucket:{@s}:Banner"
	soldKey   = "rgen:v1:counter:{@s}:Sold"
)

// each runs a test on the embedded server and on a real one.
func each(t *testing.T, test func(t *testing.T, s *shop)) {
	t.Helper()
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) { test(t, open(t, rdb)) })
}

// results are what a call returned, its error last.
type results []any

func of(values ...any) results { return values }

func (r results) err() error {
	err, _ := r[len(r)-1].(error)
	return err
}

// are checks that the call succeeded with the given results, or with any if none is given.
func (r results) are(tb testing.TB, want ...any) {
	tb.Helper()
	if err := r.err(); err != nil {
		tb.Fatal(err)
	}
	if got := fmt.Sprint(r[:len(r)-1]); len(want) > 0 && got != fmt.Sprint(results(want)) {
		tb.Fatalf("got %v, want %v", got, want)
	}
}

// fail checks that the call's error matches want, which is an error or a part of its text.
func (r results) fail(tb testing.TB, want any) {
	tb.Helper()
	err := r.err()
	target, _ := want.(error)
	if text, isText := want.(string); err == nil || isText && !strings.Contains(err.Error(), text) || !isText && !errors.Is(err, target) {
		tb.Fatalf("got %v, want the error %q", r, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(tb testing.TB, got, want any) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Fatalf("got  %q\nwant %q", got, want)
	}
}

func collect[T any](all iter.Seq2[T, error]) (items []T, err error) {
	for item, err := range all {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func contents[K comparable, V any](m collection.Map[K, V]) (map[K]V, error) {
	entries, err := collect(m.All(ctx))
	found := map[K]V{}
	for _, e := range entries {
		found[e.Key] = e.Value
	}
	return found, err
}

// storedKeys lists the keys in Redis, without the resend records.
func (s *shop) storedKeys() []string {
	keys := slices.DeleteFunc(must(s.rdb.Keys(ctx, "*").Result()), func(key string) bool { return strings.Contains(key, ":resend:") })
	slices.Sort(keys)
	return keys
}

func (s *shop) awaitKeys(t *testing.T, want ...string) {
	t.Helper()
	redistest.Eventually(t, func(context.Context) error {
		if got := s.storedKeys(); !slices.Equal(got, want) {
			return fmt.Errorf("the keys are %q, want %q", got, want)
		}
		return nil
	})
}

// pass waits until Redis's clock has moved on by more than d.
func (s *shop) pass(d time.Duration) {
	for until := must(s.rdb.Time(ctx).Result()).Add(d + 2*time.Millisecond); must(s.rdb.Time(ctx).Result()).Before(until); {
		time.Sleep(time.Millisecond)
	}
}

// hours rounds a TTL, so that the time which a test takes does not show.
func hours(left time.Duration, ok bool, err error) (int, bool, error) {
	return int(left.Round(time.Hour) / time.Hour), ok, err
}

func (s *shop) keyHours(key string) int {
	return int(must(s.rdb.PTTL(ctx, key).Result()).Round(time.Hour) / time.Hour)
}

func numbered(n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprintf("%04d", i)
	}
	return texts
}

func identity(keys []string) map[string]string {
	entries := map[string]string{}
	for _, key := range keys {
		entries[key] = key
	}
	return entries
}
