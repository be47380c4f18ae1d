package oncall

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/schema"
)

func typeOf(t *testing.T, expression string) *model.Type {
	t.Helper()
	s, err := schema.Parse("rgen.yaml", fmt.Appendf(nil, `
version: 1
types: {Line: {n: uint8, at: time.Time, wait: time.Duration, next: "*Line", tags: "map[string][]float32", raw: "[]byte"}}
lists: {L: {value: %q}}`, expression))
	if err != nil {
		t.Fatal(err)
	}
	return model.Of(s).Objects[0].Value
}

func readsAs[V any](t *testing.T, expression, typed string, want V) {
	t.Helper()
	data, err := encodeTyped(typeOf(t, expression), typed)
	if err != nil {
		t.Fatalf("%s %s: %v", expression, typed, err)
	}
	if got, err := codec.Msgpack[V]().Unmarshal(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s %s: got %+v (%v), want %+v", expression, typed, got, err, want)
	}
}

func TestATypedValueIsStoredAsTheApplicationReadsIt(t *testing.T) {
	type line struct {
		N    uint8                `msgpack:"n"`
		At   time.Time            `msgpack:"at"`
		Wait time.Duration        `msgpack:"wait"`
		Next *line                `msgpack:"next"`
		Tags map[string][]float32 `msgpack:"tags"`
		Raw  []byte               `msgpack:"raw"`
	}
	noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	readsAs(t, "bool", "true", true)
	readsAs(t, "int64", "9007199254740993", int64(9007199254740993))
	readsAs(t, "string", "a <b>", "a <b>")
	readsAs(t, "string", `"\"a\""`, `"a"`)
	readsAs(t, "*string", `"a"`, new("a"))
	readsAs(t, "*int", "null", (*int)(nil))
	readsAs(t, "struct{}", "", struct{}{})
	readsAs(t, "time.Duration", "90m", 90*time.Minute)
	readsAs(t, "time.Time", "2026-01-02T12:00:00Z", noon)
	readsAs(t, "[]Line", `[{"n": 7, "at": "2026-01-02T12:00:00Z", "wait": "1s", "next": {"raw": "YQ=="}, "tags": {"a": [0.1]}}]`,
		[]line{{N: 7, At: noon, Wait: time.Second, Next: &line{Raw: []byte("a")}, Tags: map[string][]float32{"a": {0.1}}}})

	for _, c := range [][3]string{
		{"bool", "yes", "not a valid bool"}, {"int", "", "not a valid int"}, {"int", "null", "not a valid int"}, {"Own", "1", "send it from Go"},
		{"Line", `{"n": 256}`, `n: "256" is not a valid uint8`}, {"Line", `{"m": 1}`, `no field "m"`}, {"Line", "[]", "not a valid Line"},
	} {
		if _, err := encodeTyped(typeOf(t, c[0]), c[1]); !strings.Contains(fmt.Sprint(err), c[2]) {
			t.Errorf("%s %s: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}
