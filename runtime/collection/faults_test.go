package collection_test

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
)

// Lost replies, full servers and other faults meet every write in tests/faults.

func (s *shop) handles() []any {
	return []any{s.stock, s.banner, s.log, s.buyers, s.sold, s.places, s.active, s.visited}
}

// eachCall gives test every method of a handle that takes a context and returns an error last.
func eachCall(t *testing.T, handle any, test func(t *testing.T, verb string, call func() results)) {
	for method, bound := range reflect.ValueOf(handle).Methods() {
		signature := bound.Type()
		if signature.NumIn() == 0 || signature.Out(signature.NumOut()-1) != reflect.TypeFor[error]() {
			continue
		}
		args := []reflect.Value{reflect.ValueOf(ctx)}
		for i := 1; i < signature.NumIn(); i++ {
			if i < signature.NumIn()-1 || !signature.IsVariadic() {
				args = append(args, sampleOf(signature.In(i)))
			}
		}
		t.Run(method.Name, func(t *testing.T) {
			test(t, method.Name, func() (all results) {
				for _, result := range bound.Call(args) {
					all = append(all, result.Interface())
				}
				return all
			})
		})
	}
}

func sampleOf(t reflect.Type) reflect.Value {
	for _, sample := range []any{"a", time.Hour, map[string]int64{"a": 1}, two, twice,
		func(context.Context) (string, error) { return "", nil },
		func(string, bool) (string, error) { return "", nil },
	} {
		if reflect.TypeOf(sample) == t {
			return reflect.ValueOf(sample)
		}
	}
	return reflect.Zero(t)
}

// A write looks at these keys even when it has nothing to change in them.
func TestASideKeyOfAnotherTypeLeavesNothingHalfWritten(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t).Client(t))
	dump := func() (stored []any) {
		for _, key := range s.storedKeys() {
			stored = append(stored, key, must(s.rdb.Dump(ctx, key).Result()), s.keyHours(key))
		}
		return stored
	}
	for key, handle := range map[string]any{
		stockKey + "/loads": s.stock, stockKey + "/expiry": s.stock, stockKey + "/deadline": s.stock, bannerKey + "/loads": s.banner,
	} {
		eachCall(t, handle, func(t *testing.T, verb string, call func() results) {
			if slices.Contains([]string{"Get", "GetAll", "GetOrLoad", "Contains", "Len", "TTL", "Clear"}, verb) {
				return
			}
			of(s.rdb.FlushAll(ctx).Err()).are(t)
			of(s.stock.Put(ctx, "a", 0)).are(t)
			of(s.banner.Set(ctx, "a")).are(t)
			of(s.rdb.Do(ctx, "xadd", key, "*", "f", "v").Err()).are(t)
			before := dump()
			call().fail(t, "WRONGTYPE")
			equal(t, dump(), before)
		})
	}
}

func TestClearRemovesAKeyOfAnotherType(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		for _, key := range []string{stockKey, stockKey + "/loads", stockKey + "/expiry", stockKey + "/deadline", "rgen:v1:list:{@s}:Log"} {
			of(s.rdb.SAdd(ctx, key, "foreign").Err()).are(t)
			if strings.HasPrefix(key, stockKey) {
				of(s.stock.Clear(ctx)).are(t)
			} else {
				of(s.log.Clear(ctx)).are(t)
			}
			equal(t, len(s.storedKeys()), 0)
		}
	})
}

func TestZeroAndClosedHandlesFail(t *testing.T) {
	t.Parallel()
	closed := open(t, redistest.Start(t).Client(t))
	zero := &shop{Client: open(t, closed.rdb).Client}
	of(closed.Close()).are(t)
	for s, want := range map[*shop]any{closed: runtime.ErrClosed, zero: "no client"} {
		for _, handle := range s.handles() {
			eachCall(t, handle, func(t *testing.T, _ string, call func() results) { call().fail(t, want) })
		}
		of(s.Atomic(ctx, func(tx *runtime.Tx) { s.stock.In(tx).Add("a", 1, collection.Min(0)) })).fail(t, want)
		of(contents(s.names)).fail(t, want)
	}
}
