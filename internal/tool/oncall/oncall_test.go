package oncall

import (
	"math"
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/schema"
)

func TestBadAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for _, text := range []string{
		"u:secret@host:6379", "http://u:secret@host", "redis+ring://u:secret@host", "redis://u:secret%@host",
		"redis://u:secret/x@host", "redis://u:1/secret@host", "redis://u:1#secret@host", "redis://u:1?secret@host",
		"redis://u:secret", "redis://u:secret@", "redis://host/secret", "redis://host?master_name=m&password=secret",
		"redis+sentinel://host?master_name=m&password=a&secret", "redis+sentinel://u:secret@host",
		"redis+cluster://u:secret@host/2", "redis://u:secret@host?addr=b:1",
	} {
		if _, err := ParseAddress(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", text, err)
		}
	}
	a, err := ParseAddress(" rediss+sentinel://u:secret@host:1/2?master_name=m&password=secret\n")
	if err != nil || a.String() != "rediss+sentinel://host:1/2" {
		t.Errorf("got %v, %v", a, err)
	}
}

func parse(t *testing.T, text string) *model.Schema {
	t.Helper()
	s, err := schema.Parse("rgen.yaml", []byte("version: 1\n"+text))
	if err != nil {
		t.Fatal(err)
	}
	return model.Of(s)
}

func TestEveryKindCanBeRead(t *testing.T) {
	for _, k := range model.Kinds {
		for _, v := range k.Variants {
			if readerOf(v) == nil {
				t.Errorf("readerOf lacks the %s", v.Noun)
			}
		}
	}
}

func TestDecode(t *testing.T) {
	odd, err := codec.Msgpack[map[int]float64]().Marshal(map[int]float64{1: math.Inf(1)})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ options, stored, want string }{
		{"value: string", "12", `"12"`},
		{"value: string", "\xff", `"\xff"`},
		{"value: uint64", "18446744073709551615", "18446744073709551615"},
		{"value: int8", "300", `undecodable (not a valid int8): "300"`},
		{"value: Own", "7 up", `"7 up"`},
		{"value: Own", "\x81\xa1a\x01", `{"a":1}`},
		{"value: Own, codec: json", `{ "a": 1 }`, `{"a":1}`},
		{"value: Own, codec: Mine", "\x81\xa1a\x01", `"\x81\xa1a\x01"`},
		{`value: "map[int]float64"`, string(odd), `{"1":"+Inf"}`},
		{`value: "[]int", codec: json`, "[1", `undecodable (not JSON): "[1"`},
	} {
		o := parse(t, "buckets: {B: {"+c.options+"}}").Objects[0]
		if got := decode(o, []byte(c.stored)).String(); got != c.want {
			t.Errorf("%s, %q: got %s, want %s", c.options, c.stored, got, c.want)
		}
	}
}

func TestParamsAreCanonical(t *testing.T) {
	s := parse(t, "locks: {L: {params: {at: time.Time, d: time.Duration, on: bool}}}")
	target, err := Select(s, []string{"L", "on=T", "2026-01-02T03:00:00+01:00", "1ms"})
	if got := target.String(); err != nil || got != "L at=2026-01-02T02:00:00Z d=1ms on=true" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestVersions(t *testing.T) {
	for version, want := range map[string]Status{"5.0.14": Fail, "6.0.20": Fail, "6.2.0": OK, "10.0.1": OK, "edge": Unknown} {
		if got := versionFinding("redis", version).Status; got != want {
			t.Errorf("%s: got %s, want %s", version, got, want)
		}
	}
}
