package collection_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/collection"
)

func numbers[V collection.Number](s *shop) collection.NumericMap[string, V] {
	return collection.NewNumericMap[string](s.Client, named("Numbers"), collection.Config[V]{})
}

// awkward returns a number near a place where doubles, digits or int64 give out.
func awkward(r *rand.Rand) int64 {
	edges := []int64{0, 1e9, 1e14, 1e15, 1e16, 1 << 53, 1e18, math.MaxInt64 / 2, math.MaxInt64, r.Int64(), r.Int64() >> r.IntN(63)}
	return (edges[r.IntN(len(edges))] + r.Int64N(5) - 2) * int64(1-2*r.IntN(2))
}

func TestSumsAgreeWithMathBig(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		rounds := 1500
		if t.Name() == "TestSumsAgreeWithMathBig/embedded" {
			rounds = 150
		}
		r := rand.New(rand.NewPCG(1, 2))
		for range rounds {
			start, delta := awkward(r), awkward(r)
			sum := new(big.Int).Add(big.NewInt(start), big.NewInt(delta))
			bound := []int64{awkward(r), start + delta + r.Int64N(3) - 1}[r.IntN(2)]
			var (
				bounds []collection.Bound
				want   error
			)
			if !sum.IsInt64() {
				want = collection.ErrOverflow
			}
			switch order := sum.Cmp(big.NewInt(bound)); r.IntN(3) {
			case 0:
				if bounds = append(bounds, collection.Min(bound)); order < 0 {
					want = collection.ErrBelowMin
				}
			case 1:
				if bounds = append(bounds, collection.Max(bound)); order > 0 {
					want = collection.ErrAboveMax
				}
			}
			of(s.rdb.Set(ctx, soldKey, start, 0).Err()).are(t)
			if got := of(s.sold.Add(ctx, delta, bounds...)); want == nil {
				got.are(t, sum)
			} else {
				got.fail(t, want)
				sum.SetInt64(start)
			}
			of(s.rdb.Get(ctx, soldKey).Result()).are(t, sum)
		}
	})
}

func checkLimits[V collection.Number](t *testing.T, s *shop, lowest, highest, step V) {
	t.Helper()
	m := numbers[V](s)
	of(m.Put(ctx, "k", highest-step)).are(t)
	of(m.Add(ctx, "k", step)).are(t, highest)
	of(m.Add(ctx, "k", step)).fail(t, collection.ErrOverflow)
	of(m.Get(ctx, "k")).are(t, highest, true)
	if lowest < 0 {
		of(m.Put(ctx, "k", lowest+step)).are(t)
		of(m.Add(ctx, "k", -step)).are(t, lowest)
		of(m.Add(ctx, "k", -step)).fail(t, collection.ErrOverflow)
	}
}

func TestSumsStayWithinTheirType(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		type cents int32
		checkLimits[int8](t, s, math.MinInt8, math.MaxInt8, 1)
		checkLimits[cents](t, s, math.MinInt32, math.MaxInt32, 1)
		checkLimits[int64](t, s, math.MinInt64, math.MaxInt64, 1)
		checkLimits[uint8](t, s, 0, math.MaxUint8, 1)
		checkLimits[uint64](t, s, 0, math.MaxUint64, 1)
		checkLimits[float32](t, s, -math.MaxFloat32, math.MaxFloat32, math.MaxFloat32)
		checkLimits[float64](t, s, -math.MaxFloat64, math.MaxFloat64, math.MaxFloat64)
	})
}

func TestFloatSumsAgreeWithGo(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		m, sum := numbers[float64](s), 0.0
		for _, delta := range []float64{1e-7, 0.1, 0.2, -1.0 / 3, 1e20, 1e21, -1.1e21, 2.5} {
			sum += delta
			of(m.Add(ctx, "k", delta)).are(t, sum)
		}
		of(m.CompareAndSwap(ctx, "k", sum, 1)).are(t, true)
		of(m.Add(ctx, "k", -1.5, collection.Min(0))).fail(t, collection.ErrBelowMin)
		of(m.Add(ctx, "k", 0.5, collection.Max(1.5))).are(t, 1.5)
		for _, unusable := range []float64{math.NaN(), math.Inf(1)} {
			of(m.Put(ctx, "k", unusable)).are(t)
			of(m.Add(ctx, "k", 1)).fail(t, collection.ErrOverflow)
		}
		of(s.rdb.HSet(ctx, "rgen:v1:map:{@s}:Numbers", "k", "many").Err()).are(t)
		of(m.Add(ctx, "k", 1)).fail(t, codec.ErrDecode)
	})
}

func TestMapAdd(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		of(s.stock.Add(ctx, "k", -1, collection.Min(0))).fail(t, collection.ErrBelowMin)
		of(s.stock.Len(ctx)).are(t, 0)
		of(s.stock.Add(ctx, "k", 2, collection.TTL(time.Hour), collection.Max(2.5))).are(t, 2)
		of(s.stock.Add(ctx, "k", 1, collection.Max(2.5))).fail(t, collection.ErrAboveMax)
		of(s.stock.Add(ctx, "k", -2, collection.Min(0.5))).fail(t, collection.ErrBelowMin)
		of(s.stock.Add(ctx, "k", 18, collection.TTL(5*time.Hour), collection.Min(-1e300))).are(t, 20)
		of(hours(s.stock.TTL(ctx, "k"))).are(t, 1, true)

		var wg sync.WaitGroup
		for range 30 {
			wg.Go(func() {
				if _, err := s.stock.Add(ctx, "k", -1, collection.Min(0)); err == nil {
					must(s.sold.Add(ctx, 1))
				}
			})
		}
		wg.Wait()
		of(s.stock.Get(ctx, "k")).are(t, 0, true)
		of(s.sold.Get(ctx)).are(t, 20)
	})
}

type ownCodec struct{ codec.Codec[int] }

func TestNumericMapRefusesACodecOfItsOwn(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		with := func(c codec.Codec[int]) error {
			return collection.NewNumericMap[int](s.Client, named("N"), collection.Config[int]{Codec: c}).Put(ctx, 1, 1)
		}
		of(with(codec.JSON[int]())).are(t)
		of(with(ownCodec{})).fail(t, "cannot have a codec")
	})
}
