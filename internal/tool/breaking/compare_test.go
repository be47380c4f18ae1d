package breaking_test

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/format/canon"
	"github.com/rgen/rgen/internal/tool/breaking"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/schema"
)

const released = `
prefix: shop
imports: {domain: example.com/domain}
types:
  Order: {id: int64, lines: "[]Line", parent: "*Order"}
  Line: {sku: domain.SKU, data: "[]byte"}
  Seat: {row: int, number: int}
  Unused: {n: int}
locks:
  Orders: {params: {id: int64, region: string}, lease: 30s, slot: sale}
  Goods: {protocol: redisson, redis_key: goods}
  Payout: {}
semaphores:
  Exports: {permits: 3}
maps:
  Stock: {key: string, value: int32}
  Archive: {key: uint, value: Order}
sets:
  Taken: {value: Seat}
queues:
  Fulfil: {value: Order, codec: Own}
  Hooks: {value: Seat, order_by: row, rate: 10/s}
  Bills: {value: string, result: uint8, batches: true}
rate_limiters:
  API: {limits: [5/s, 100/h]}
sorted_sets:
  Laps: {value: string, score: float64}
  Wins: {value: string, score: int64}
schedules:
  Nightly: {cron: "0 2 * * *"}
topics:
  Paid: {value: bool, groups: [billing, email]}
  Events: {value: string, groups: [], retain: 168h, order_by: {header: key}}
`

func parse(t *testing.T, body string) *model.Schema {
	t.Helper()
	s, err := schema.Parse("rgen.yaml", []byte("version: 1\n"+body))
	if err != nil {
		t.Fatal(err)
	}
	return model.Of(s)
}

// compareEdit compares the released schema with one in which each of the old
// texts is replaced by the new one after it.
func compareEdit(t *testing.T, oldNew ...string) breaking.Comparison {
	t.Helper()
	edited := strings.NewReplacer(oldNew...).Replace(released)
	if edited == released {
		t.Fatalf("%q changes nothing", oldNew)
	}
	return breaking.Compare(parse(t, released), parse(t, edited))
}

func split(c breaking.Comparison) (breaks, notes []breaking.Change) {
	for _, change := range c.Changes {
		if change.Breaks {
			breaks = append(breaks, change)
		} else {
			notes = append(notes, change)
		}
	}
	return breaks, notes
}

func TestBreakingChanges(t *testing.T) {
	for _, tc := range []struct{ old, now, want string }{
		{"prefix: shop", "", `prefix: changed from "shop" to "rgen"`},
		{"Payout: {}", "", "locks.Payout: removed or renamed"},
		{"Payout:", "payout:", "locks.Payout: removed or renamed"},
		{"Payout: {}", "Payout: {quorum: true}", "locks.Payout: changed kind from lock to quorum lock"},
		{", groups: [billing, email]", "", "topics.Paid: changed kind from durable topic to broadcast topic"},
		{"billing, email", "email", `topics.Paid: group "billing" was removed`},
		{", region: string", "", `locks.Orders: param "region" was removed`},
		{"region: string", "region: string, shop: int", `locks.Orders: param "shop" was added`},
		{"region: string", "region: int", `locks.Orders: param "region" changed from string to int`},
		{"slot: sale", "slot: other", `locks.Orders: slot changed from "sale" to "other"`},
		{"slot: sale", "slot: sale, slot_by: id", `locks.Orders: slot_by changed from none to "id"`},
		{"redis_key: goods", "redis_key: items", `locks.Goods: redis_key changed from "goods" to "items"`},
		{"key: string", "key: int", "maps.Stock: key changed from string to int"},
		{"value: int32", "value: string", "maps.Stock: value changed from int32 to string"},
		{"uint, value: Order", "uint, value: Order, codec: json", "maps.Archive: codec changed from msgpack to json"},
		{"codec: Own", "codec: Other", "queues.Fulfil: codec changed from Own to Other"},
		{"Taken: {value: Seat", "Taken: {value: Unused", "types.Unused: has none of the fields that were stored for Seat"},
		{`data: "[]byte"`, `data: "[]int"`, `types.Line: field "data" changed from []byte to []int`},
		{"data:", "raw_data:", `types.Line: field "data" was removed and "raw_data" added, which reads as zero in what is stored; to rename it in Go only, write "data: {type: ..., go_name: RawData}"`},
		{"example.com/domain", "example.com/other", `types.Line: field "sku" changed from example.com/domain.SKU to example.com/other.SKU`},
		{"result: uint8", "result: string", "queues.Bills: result changed from uint8 to string"},
		{"batches: true", "batches: false", "queues.Bills: batches was removed"},
		{"score: float64", "score: int64", "sorted_sets.Laps: score changed from float64 to int64"},
		{", retain: 168h", "", "topics.Events: retain was removed"},
		{"168h", "24h", "topics.Events: retain was shortened from 168h to 24h"},
		{"Nightly:", "Daily:", "schedules.Nightly: removed or renamed"},
		{", number: int", "", `types.Seat: field "number" was removed, and it is part of stored keys or members`},
	} {
		got, _ := split(compareEdit(t, tc.old, tc.now))
		if len(got) != 1 || !strings.HasPrefix(got[0].Message, tc.want) {
			t.Errorf("%q to %q: got %v, want only %s", tc.old, tc.now, got, tc.want)
		}
	}
}

func TestSafeChanges(t *testing.T) {
	for _, tc := range []struct {
		edit []string
		note string
	}{
		{edit: []string{"lease: 30s", "lease: 5s, reentrant: true, tokens: counter, doc: text, go_name: Other"}},
		{edit: []string{"permits: 3", "permits: 9"}},
		{edit: []string{"Payout: {}", "Payout: {}\n  Refund: {}"}},
		{edit: []string{"billing, email", "email, audit, billing"}},
		{edit: []string{"value: int32", "value: rune, ttl: 1h, codec: msgpack, numeric: false"}},
		{edit: []string{"row: int, number: int", "number: int, floor: int, row: {type: int, go_name: Tier}"}},
		{edit: []string{"Line", "Item"}},
		{edit: []string{"168h", "200h"}},
		{edit: []string{"billing, email]", "billing, email], retain: 1h"}, note: "topics.Paid: retain was added"},
		{edit: []string{"header: key", "header: other"}, note: `topics.Events: order_by changed from "{header: key}" to "{header: other}"`},
		{edit: []string{"order_by: row", "order_by: {header: row}"}, note: "queues.Hooks: order_by changed"},
		{edit: []string{"{domain:", "{model:", "domain.SKU", "model.SKU"}},
		{edit: []string{"n: int", "n: string"}},
		{edit: []string{"5/s, 100/h", "{rate: 9/s, burst: 2}", "score: int64", "score: float64", `cron: "0 2 * * *"`, "every: 1h"}},
		{edit: []string{"order_by: row", "order_by: Row", "codec: Own", "codec: Own, batches: false"}},
		{[]string{"100/h", "100/m"}, "the limit 100/m has a new duration"},
		{[]string{"API:", "Calls:"}, "usage starts empty"},
		{[]string{"score: int64", "score: int64, order: lowest"}, "order was reversed"},
		{[]string{"order_by: row", "order_by: number"}, "drain the queue first"},
		{[]string{"order_by: row, ", ""}, "keep their old place"},
		{[]string{"result: uint8, ", ""}, "result was removed"},
		{edit: []string{"Taken: {", "Taken: {ttl: 1h, ", "Stock: {", "Stock: {local_cache: {}, ", "Paid: {", "Paid: {dedupe: 1h, "}},
		{[]string{"codec: Own", "codec: Own, order_by: id"}, "order_by was added; it holds once"},
		{edit: []string{"queues:", "delayed_queues:"}},
		{[]string{"id: int64, region: string", "region: string, id: int64"}, "params were reordered"},
		{[]string{`, data: "[]byte"`, ""}, `types.Line: field "data" was removed`},
	} {
		got := compareEdit(t, tc.edit...)
		breaks, notes := split(got)
		if len(breaks) > 0 {
			t.Errorf("%q: got %v", tc.edit, breaks)
		}
		if tc.note == "" && len(notes) > 0 || tc.note != "" && (len(notes) != 1 || !strings.Contains(notes[0].Message, tc.note)) {
			t.Errorf("%q: got the notes %v, want %q", tc.edit, notes, tc.note)
		}
		if want := []string{"Own", "example.com/domain.SKU"}; !slices.Equal(got.Unseen, want) {
			t.Errorf("%q: unseen are %v, want %v", tc.edit, got.Unseen, want)
		}
	}
}

func TestChangesWithinALabel(t *testing.T) {
	for _, tc := range []struct{ old, now, note string }{
		{"order_by: {field: key, rate: 5/s}", "order_by: {field: key, rate: 5/m}", "the limit 5/m has a new duration"},
		{"fair_by: {field: key, rate: 5/s}", "fair_by: {field: key, rate: 5/m}", "the limit 5/m has a new duration"},
		{"fair_by: {field: key, rate: 5/s}", "fair_by: {field: key, rate: 9/s}", ""},
		{"order_by: tenant_id", "order_by: TenantID", ""},
		{"order_by: tenant_id", "order_by: Tenant", "drain the queue first"},
	} {
		with := func(option string) *model.Schema { return parse(t, "queues: {Hooks: {value: Own, "+option+"}}") }
		got := breaking.Compare(with(tc.old), with(tc.now)).Changes
		if tc.note == "" && len(got) > 0 || tc.note != "" && (len(got) != 1 || got[0].Breaks || !strings.Contains(got[0].Message, tc.note)) {
			t.Errorf("%q to %q: got %v, want the note %q", tc.old, tc.now, got, tc.note)
		}
	}
}

func TestChangesOfDebounceAndFailures(t *testing.T) {
	const byDoc = "debounce: {by: doc, for: 5s}"
	for _, tc := range []struct {
		old, now, message string
		breaks            bool
	}{
		{byDoc, "debounce: {by: user, for: 5s}", "could replace an unrelated message", true},
		{byDoc, byDoc + ", fair_by: user", "an older value could run after", true},
		{"failures: true", "failures: false", "strands the messages in Failures()", true},
		{"lease: 1s", "failures: true", "failures was added", false},
		{"lease: 1s", byDoc, "debounce was added", false},
		{byDoc, "lease: 1s", "debounce was removed", false},
		{byDoc, "debounce: {by: Doc, for: 1s, max: 1m}", "", false},
	} {
		with := func(option string) *model.Schema { return parse(t, "queues: {Hooks: {value: Own, "+option+"}}") }
		got := breaking.Compare(with(tc.old), with(tc.now)).Changes
		wanted := func(c breaking.Change) bool { return c.Breaks == tc.breaks && strings.Contains(c.Message, tc.message) }
		if tc.message == "" && len(got) > 0 || tc.message != "" && !slices.ContainsFunc(got, wanted) {
			t.Errorf("%q to %q: got %v, want %q", tc.old, tc.now, got, tc.message)
		}
	}
}

// Each verdict is checked against the encodings themselves, so the table cannot drift from them.
func TestChangesOfType(t *testing.T) {
	changeOfType[int32, int64](t, math.MinInt32, "value field key keyfield")
	changeOfType[int, int64](t, 1<<30, "value field key keyfield")
	changeOfType[uint8, int16](t, 200, "value field key keyfield")
	changeOfType[map[int8][]uint16, map[int][]uint](t, map[int8][]uint16{1: {300}}, "value field key keyfield")
	changeOfType[float32, float64](t, 0.5, "value field")
	changeOfType[int, *int](t, 0, "field")
	changeOfType[*string, string](t, new("a"), "field")
	changeOfType[[]int, []*int](t, []int{1}, "value field")
	changeOfType[[]int, *[]int](t, []int{1}, "value field")
	changeOfType[time.Duration, *time.Duration](t, time.Second, "field")
	changeOfType[int64, int32](t, 1, "")
	changeOfType[int8, uint64](t, 1, "")
	changeOfType[uint64, int64](t, 1, "")
	changeOfType[int64, float64](t, 1, "")
	changeOfType[float64, float32](t, 1, "")
	changeOfType[[]uint8, []uint16](t, nil, "")
	changeOfType[[]uint8, []*uint8](t, nil, "")
}

// changeOfType checks that the change passes in the named places and in no other.
func changeOfType[Old, Now any](t *testing.T, sample Old, passes string) {
	t.Helper()
	old, now := reflect.TypeFor[Old]().String(), reflect.TypeFor[Now]().String()
	type (
		oldStruct = struct{ F Old }
		nowStruct = struct{ F Now }
	)
	for place, c := range map[string]struct {
		schema string
		works  func() bool
	}{
		"value":    {`buckets: {B: {value: %q}}`, func() bool { return readsAs[Now](sample) }},
		"field":    {"types: {T: {f: %q}}\nbuckets: {B: {value: T}}", func() bool { return readsAs[nowStruct](oldStruct{sample}) }},
		"key":      {`sets: {S: {value: %q}}`, func() bool { return sameKeyAs[Now](sample) }},
		"keyfield": {"types: {T: {f: %q}}\nsets: {S: {value: T}}", func() bool { return sameKeyAs[nowStruct](oldStruct{sample}) }},
		"own":      {`buckets: {B: {value: %q, codec: Own}}`, nil},
	} {
		want := slices.Contains(strings.Fields(passes), place)
		got := breaking.Compare(parse(t, fmt.Sprintf(c.schema, old)), parse(t, fmt.Sprintf(c.schema, now))).Changes
		if (len(got) == 0) != want || !want && !got[0].Breaks {
			t.Errorf("%s to %s as %s: got %v, want it to pass: %t", old, now, place, got, want)
		} else if want && !c.works() {
			t.Errorf("%s to %s as %s passes, but what was stored is not read", old, now, place)
		}
	}
}

func readsAs[Now, Old any](v Old) bool {
	through := func(old codec.Codec[Old], now codec.Codec[Now]) bool {
		stored, err := old.Marshal(v)
		back, readErr := now.Unmarshal(stored)
		a, _ := json.Marshal(v)
		b, _ := json.Marshal(back)
		return err == nil && readErr == nil && string(a) == string(b)
	}
	return through(codec.Msgpack[Old](), codec.Msgpack[Now]()) && through(codec.JSON[Old](), codec.JSON[Now]())
}

func sameKeyAs[Now, Old any](v Old) bool {
	stored, err := canon.Key(v)
	back, readErr := canon.ParseKey[Now](stored)
	again, _ := canon.Key(back)
	return err == nil && readErr == nil && again == stored
}
