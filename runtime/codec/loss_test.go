package codec_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/codec"
)

// login has methods of its own, which leave its hash out as well.
type login struct {
	Name string
	Hash string `json:"-"`
}

func (l login) MarshalJSON() ([]byte, error)     { return json.Marshal(l.Name) }
func (l *login) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &l.Name) }

func TestAFieldThatJSONHidesIsNotLostInSilence(t *testing.T) {
	const tags = "add `msgpack:\"Secret\"` to store it, or `msgpack:\"-\"`"
	secret := order{Secret: "s"}
	type (
		embeds   struct{ order }
		optional struct {
			Order order `json:",omitempty"`
		}
		settled struct {
			Kept    int `json:"-" msgpack:"kept"`
			Dropped int `json:"-" msgpack:"-"`
		}
	)
	refused(t, codec.Msgpack[order](), secret, tags)
	refused(t, codec.Msgpack[embeds](), embeds{secret}, tags)
	refused(t, codec.Msgpack[optional](), optional{secret}, tags)
	refused(t, codec.Msgpack[any](), any(map[string][]*order{"": {&secret}}), tags)
	refused(t, codec.Msgpack[login](), login{"sam", "hash"}, "login.Hash is tagged")
	roundTrips(t, login{Name: "sam"})
	if got := through(t, settled{1, 2}); got != (settled{Kept: 1}) {
		t.Errorf("got %v", got)
	}
}

func refusedByJSON[T any](t *testing.T, v T, reason string) {
	t.Helper()
	refused(t, codec.JSON[T](), v, reason)
	refused(t, codec.JSON[map[string][]any](), map[string][]any{"nested": {v}}, "")
}

func TestJSONRefusesWhatWouldComeBackChanged(t *testing.T) {
	type (
		untyped struct{ N any }
		stamped struct {
			time.Time
			N int
		}
		hiding struct {
			row
			ID int
		}
	)
	for _, n := range []any{int64(1<<53 + 1), -1<<53 - 1, uint64(math.MaxUint64), int64(1234567890123456800), []int{1<<53 + 1}, row{ID: 1<<53 + 1}} {
		refusedByJSON(t, untyped{n}, "field N: ")
	}
	refusedByJSON(t, untyped{json.Number("9007199254740993")}, "another value")
	refusedByJSON(t, untyped{json.RawMessage("[9007199254740993]")}, "another value")
	refusedByJSON(t, untyped{new(big.Int).SetUint64(1<<53 + 1)}, "another value")
	refusedByJSON(t, untyped{errors.New("lost")}, "only unexported fields")
	refusedByJSON(t, row{Name: "a\xffb"}, "field Name: JSON cannot hold text that is not UTF-8")
	refusedByJSON(t, map[string]int{"\xff": 1}, `key "\xff"`)
	refusedByJSON(t, opaque{1}, "only unexported fields")
	refusedByJSON(t, &wallet{opaque{1}}, "field Balance")
	refusedByJSON(t, hiding{row{ID: 7}, 8}, "field row: field ID")
	refusedByJSON(t, twins{base{1}, revision{2}}, "field Version")
	refused(t, codec.JSON[stamped](), stamped{noon, 1}, "field N")
	refused(t, codec.JSON[*big.Float](), new(big.Float).SetPrec(200).Quo(big.NewFloat(1), big.NewFloat(3)), "another value")
	refused(t, codec.JSON[time.Time](), noon.In(time.FixedZone("local mean time", 3208)), "another value")
}

func takenByJSON[T any](t *testing.T, v T) {
	t.Helper()
	for _, err := range []error{second(codec.JSON[T]().Marshal(v)), second(codec.JSON[[]any]().Marshal([]any{v}))} {
		if err != nil {
			t.Error(err)
		}
	}
}

func second(_ []byte, err error) error { return err }

func TestJSONTakesOrdinaryValues(t *testing.T) {
	type account struct {
		sync.Mutex
		base
		cached int      `json:"-"`
		Tags   []string `json:",omitempty"`
		Next   **int
		ID     int64 `json:",string"`
		Raw    json.RawMessage
		Number json.Number
	}
	takenByJSON(t, &account{base: base{1}, cached: 2, Tags: []string{}, Next: new(*int), ID: 7})
	takenByJSON(t, order{SKU: "\ufffd <é>", Secret: "left out by its tag", PlacedAt: time.Now()})
	takenByJSON(t, map[time.Time][]byte{time.Now(): {0xff}})
	takenByJSON(t, map[int]netip.Addr{1: netip.MustParseAddr("::1"), 2: {}})
	takenByJSON(t, []any{nil, 1 << 53, int8(-1), float32(0.1), 1e300, json.Number("1.50"), (*int)(nil), []int(nil), time.Second, struct{}{}})
	takenByJSON(t, json.RawMessage(`{"b": 1.0, "a": "\u0041"}`))
	takenByJSON(t, union[int]{7})
	takenByJSON(t, jsonDay{firstOfMarch})
	takenByJSON(t, big.NewFloat(0.1))
	stores(t, codec.JSON[[]int64](), []int64{1<<53 + 1}, "[9007199254740993]")
}

func TestAValueInAnUnexportedFieldIsRefused(t *testing.T) {
	type sum struct {
		Currency string
		cents    int64
	}
	type order struct{ sum }
	refused(t, codec.Msgpack[sum](), sum{"EUR", 5}, "sum.cents is unexported")
	refused(t, codec.Msgpack[[]order](), []order{{sum{"EUR", 5}}}, "order.cents is unexported")
	refusedByJSON(t, order{sum{"EUR", 5}}, "sum.cents is unexported")

	type spare struct {
		sum
		cache  int `json:"-"`
		once   *sync.Once
		notify func()
		seen   map[int]bool
	}
	kept := spare{sum{Currency: "EUR"}, 1, new(sync.Once), func() {}, map[int]bool{}}
	for _, c := range []codec.Codec[spare]{codec.Msgpack[spare](), codec.JSON[spare]()} {
		if back := must.Get(c.Unmarshal(must.Get(c.Marshal(kept)))); back.sum != kept.sum {
			t.Errorf("got %+v", back)
		}
	}
}
