package schema_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/schema"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// parse reads a valid schema, given without its version line.
func parse(t *testing.T, body string) *model.Schema {
	t.Helper()
	s, err := schema.Parse("rgen.yaml", []byte("version: 1\n"+body))
	if err != nil {
		t.Fatal(err)
	}
	return model.Of(s)
}

func golden(t *testing.T, path string, got []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := udiff.Unified(path, "got", string(want), string(got)); diff != "" {
		t.Errorf("if this is intended, run the test with -update:\n%s", diff)
	}
}

func TestErrorText(t *testing.T) {
	const path = "testdata/invalid.txtar"
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	got := &txtar.Archive{Comment: archive.Comment}
	for _, file := range archive.Files {
		if name, ok := strings.CutSuffix(file.Name, ".yaml"); ok {
			_, err := schema.Parse(file.Name, file.Data)
			if _, ok := errors.AsType[schema.Errors](err); !ok {
				t.Fatalf("%s: got %v, want positioned errors", file.Name, err)
			}
			got.Files = append(got.Files, file, txtar.File{Name: name + ".errors", Data: []byte(err.Error() + "\n")})
		}
	}
	golden(t, path, txtar.Format(got))
}

func repeat(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i, i+1)
	}
	return b.String()
}

func TestRefusals(t *testing.T) {
	for name, tc := range map[string]struct{ body, want string }{
		"size":              {"#" + strings.Repeat("x", 4<<20), "rgen.yaml:1:1: the schema is larger than the limit of 4 MiB"},
		"objects":           {"locks:\n" + repeat(5000, "  A%[1]d:\n") + "counters:\n" + repeat(5001, "  B%[1]d:\n"), "counters.B5000: the schema has more than the limit of 10000 objects"},
		"params":            {"locks:\n  A:\n    params:\n" + repeat(101, "      p%[1]d: int\n"), "locks.A.params: more than the limit of 100 params"},
		"one long line":     {"locks: {" + repeat(2000, "A%[1]d: {leese: 1s}, ") + "}", "| ..."},
		"type nesting":      {`buckets: {A: {value: "` + strings.Repeat("[]", 33) + `int"}}`, "limit of 32 levels"},
		"endless type":      {`buckets: {A: {value: "` + strings.Repeat("*", 1<<20) + `int"}}`, "deeper than 32 levels"},
		"struct nesting":    {"types:\n" + repeat(33, "  T%d: {next: T%d}\n"), "types.T0: structs are nested deeper than the limit of 32 levels"},
		"struct size":       {"types:\n" + repeat(22, "  T%[1]d: {a: T%[2]d, b: T%[2]d}\n"), "types.T1: the struct holds more than the limit"},
		"YAML nesting":      {"x-a: " + strings.Repeat("[", 1<<20), "depth"},
		"alias explosion":   {"x-a: &a0 [x]\n" + repeat(60, "x-%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n"), "aliases expand the schema too far"},
		"merge explosion":   {"x-a: &a0 {}\n" + repeat(60, "x-%[2]d: &a%[2]d {<<: [*a%[1]d, *a%[1]d]}\n") + "locks: *a60", "aliases expand the schema too far"},
		"text explosion":    {"x-a: &a " + strings.Repeat("x", 1<<20) + "\nlocks:\n" + repeat(40, "  A%[1]d: {doc: *a}\n"), "aliases expand the schema too far"},
		"shared params":     {"x-p: &p {" + repeat(100, "p%[1]d: int, ") + "}\nlocks:\n" + repeat(4500, "  A%[1]d: {params: *p}\n"), "repeats too much"},
		"shared fields":     {"x-f: &f {" + repeat(100, "f%[1]d: int, ") + "}\ntypes:\n" + repeat(4500, "  T%[1]d: *f\n"), "repeats too much"},
		"shared groups":     {"x-g: &g [" + repeat(200, "g%[1]d, ") + "]\ntopics:\n" + repeat(4000, "  T%[1]d: {value: int, groups: *g}\n"), "repeats too much"},
		"shared long type":  {"x-t: &t P[" + strings.Repeat("a,", 1000) + "a]\nbuckets:\n" + repeat(4000, "  B%[1]d: {value: *t}\n"), "repeats too much"},
		"shared doc":        {"x-d: &d " + strings.Repeat("x", 10_000) + "\nlocks:\n" + repeat(2000, "  A%[1]d: {doc: *d}\n"), "repeats too much"},
		"bare shorthand":    {"schedules:\n  A:\n    cron: @daily", "put a cron expression in quotes"},
		"cron with commas":  {"schedules:\n  A: {cron: 0 9 * * 1,3,5, zone: UTC}", `write "0 9 * * 1,3,5", in quotes`},
		"commas and a star": {"schedules:\n  A: {cron: 0,30 9 * * *}", `write "0,30 9 * * *", in quotes`},
		"bare cron":         {"schedules:\n  A:\n    cron: */5 * * * *", "put a cron expression in quotes"},
		"many errors":       {"locks:\n" + repeat(2000, "  A%[1]d: {leese: 1s}\n"), "stopped after 1000 errors"},

		"Latin-1":             {"locks:\n  A: {doc: caf\xe9 au lait}", "rgen.yaml:3:1"},
		"tab":                 {"locks:\n\tA: {}", "rgen.yaml:3:1: invalid YAML: found character that cannot start any token (indent with spaces"},
		"no-break after key":  {"prefix:\u00a0shop\nlocks: {}", `line 2 has "\u00a0" where YAML needs a plain space`},
		"no-break in a name":  {"locks:\n  \u00a0A: {}", `the name "\u00a0A" starts or ends with an invisible character`},
		"no-break in a value": {"locks:\n  A:\n    slot: sale\u00a0", `"sale\u00a0", which starts or ends with an invisible character`},
		"bare key template":   {"locks:\n  A: {protocol: redisson, redis_key: good:{id}}", "put a redis_key with braces in quotes"},
		"CRLF positions":      {"# one\r\n# two\r\nlocks:\r\n  é: {leese: 1s}\r\n", "rgen.yaml:5:7: locks.é: unknown option \"leese\" (did you mean \"lease\"?)\n    5 |   é: {leese: 1s}\n      |       ^"},
		"terminal escapes":    {"locks:\n  \"\\e[2J\": {leese: 1s} # \u202e", `locks.\x1b[2J: unknown option`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := schema.Parse("rgen.yaml", []byte("version: 1\n"+tc.body))
			if err == nil {
				t.Fatal("the schema was accepted")
			}
			text := err.Error()
			if !strings.Contains(text, tc.want) {
				t.Errorf("got %.600s\nwant %s", text, tc.want)
			}
			for line := range strings.Lines(text) {
				if len(line) > 400 || strings.ContainsAny(line, "\x1b\u202e\r") {
					t.Fatalf("unfit for a terminal: %.600q", line)
				}
			}
		})
	}
}

func TestLimitsAreInclusive(t *testing.T) {
	t.Parallel()
	s := parse(t, "x-a: &a {lease: 5s, params: {id: int64}, slot: s}\nlocks:\n"+repeat(9999, "  A%[1]d: {<<: *a}\n")+
		`buckets: {B: {value: "`+strings.Repeat("[]", 32)+`int"}}`+"\ntypes:\n"+repeat(32, "  T%d: {next: T%d}\n"))
	if len(s.Objects) != 10_000 {
		t.Errorf("got %d objects", len(s.Objects))
	}
}

func TestLoadRefusesAHugeFileUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rgen.yaml")
	if err := errors.Join(os.WriteFile(path, nil, 0o644), os.Truncate(path, 1<<30)); err != nil {
		t.Fatal(err)
	}
	if _, err := schema.Load(path); err == nil || !strings.Contains(err.Error(), "4 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestMergePrecedence(t *testing.T) {
	s := parse(t, `
x-1: &one {lease: 1s, slot: one}
x-2: &two {<<: *one, lease: 2s}
x-3: &three {lease: 3s, slot: three}
x-4: &params {a: int, b: int}
locks:
  OwnBefore: {lease: 9s, <<: *two}
  OwnAfter: {<<: *two, lease: 9s}
  Nested: {<<: *two}
  FirstWins: {<<: [*three, *two]}
  Params: {lease: 9s, params: {<<: *params, c: int, a: string}}
`)
	var got []string
	for _, o := range s.Objects {
		lease, _ := model.Setting[time.Duration](o, "lease")
		text := fmt.Sprint(lease, " ", o.Slot)
		for _, p := range o.Params {
			text += fmt.Sprint(p.Name, ":", p.Type, " ")
		}
		got = append(got, text)
	}
	if want := []string{"9s one", "9s one", "2s one", "3s three", "9s a:string b:int c:int "}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGoNames(t *testing.T) {
	for name, want := range map[string]string{
		"api_url": "APIURL", "userID": "UserID", "userId": "UserID", "sku": "SKU", "skus": "SKUs", "order-ids": "OrderIDs",
		"oauth token": "OAuthToken", "status": "Status", "OrderId": "OrderId", "Order_id": "OrderID", "ean": "Ean",
		"2fa": "X2fa", "заказы": "Заказы", "注文": "X注文", "cafe\u0301s": "Cafés", "type": "Type",
	} {
		o := parse(t, fmt.Sprintf("initialisms: [sku, OAuth]\ncounters: {%q: {}}", name)).Objects[0]
		if o.GoName != want || o.Name != name {
			t.Errorf("%s: got %s, stored as %s; want %s", name, o.GoName, o.Name, want)
		}
	}
}

func TestGoNameSettlesAClash(t *testing.T) {
	s := parse(t, `
types: {User: {user_id: int64, userID: {type: int64, go_name: Legacy}}}
locks: {Close: {go_name: Closing}, Orders: {}}
maps: {Orders: {key: int, value: User, go_name: OrderMap}}
`)
	if f := s.Structs[0].Fields[1]; f.Name != "userID" || f.GoName != "Legacy" {
		t.Errorf("got field %+v", f)
	}
	if o := s.Objects[0]; o.Name != "Close" || o.GoName != "Closing" {
		t.Errorf("got object %s as %s", o.Name, o.GoName)
	}
}

func TestVariants(t *testing.T) {
	for body, want := range map[string]string{
		"locks: {A: {quorum: false}}":                                "Mutex",
		"locks: {A: {quorum: true, reentrant: false}}":               "QuorumMutex",
		"locks: {A: {protocol: redisson, redis_key: a}}":             "RedissonMutex",
		"maps: {A: {key: int, value: float32}}":                      "NumericMap",
		"maps: {A: {key: int, value: int, codec: json}}":             "NumericMap",
		"maps: {A: {key: int, value: time.Duration, numeric: true}}": "NumericMap",
		"maps: {A: {key: int, value: Cents}}":                        "Map",
		"maps: {A: {key: int, value: int, codec: BSON}}":             "Map",
		"maps: {A: {key: int, value: int, numeric: false}}":          "Map",
		"topics: {A: {value: int, groups: []}}":                      "Topic",
		"topics: {A: {value: int, groups: }}":                        "Topic",
		"delayed_queues: {A: {value: int, result: int}}":             "Jobs",
		"topics: {A: {value: int}}":                                  "Broadcast",
	} {
		if got := parse(t, body).Objects[0].Variant.Handle; got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func TestDebounceAndFailuresReachTheModel(t *testing.T) {
	s := parse(t, `
types:
  Change: {doc_id: "*int64"}
queues:
  A: {value: Change, debounce: {by: DocID, for: 5s, max: 1m}, order_by: doc_id, failures: true}
  B: {value: Own, result: int, debounce: {by: doc_id, for: 5s, max: 5s}, order_by: DocID, batches: false}
delayed_queues:
  C: {value: "*Change", debounce: {by: doc_id, for: 1ms}, failures: true}
`)
	for i, want := range []string{"DocID 5s 1m0s true", "DocID 5s 5s false", "DocID 1ms 0s true"} {
		o := s.Objects[i]
		if got := fmt.Sprint(o.Debounce.By.GoName, " ", o.Debounce.For, o.Debounce.Max, o.Failures); got != want {
			t.Errorf("%s: got %s, want %s", o.Name, got, want)
		}
	}
}

func TestManualCoversTheTable(t *testing.T) {
	manual, err := os.ReadFile("../../docs/schema.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range model.Kinds {
		names := []string{kind.Section}
		for _, option := range kind.Options {
			names = append(names, option.Name)
		}
		for _, name := range names {
			if !strings.Contains(string(manual), "`"+name+"`") {
				t.Errorf("docs/schema.md does not mention %s, of %s", name, kind.Section)
			}
		}
	}
}

func TestZeroSchemaNamesNoPackage(t *testing.T) {
	if got := new(schema.Schema).Package(); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestCronThatIsCutAtItsCommasHasOneError(t *testing.T) {
	_, err := schema.Parse("rgen.yaml", []byte("version: 1\nschedules:\n  A: {cron: 0,5 1,5,9 * * mon,wed, missed: all}"))
	if text := fmt.Sprint(err); strings.Count(text, "rgen.yaml:") != 1 || !strings.Contains(text, `write "0,5 1,5,9 * * mon,wed", in quotes`) {
		t.Errorf("got %v", err)
	}
}

func TestNumberThatIsCutAtItsCommaIsShownWhole(t *testing.T) {
	for options, want := range map[string]string{
		"debounce: {by: a, for: 1,5s}": `"1,5s"`, "timeout: 2,5m": `"2,5m"`, "capacity: 1,000,000": `"1,000,000"`, "rate: 1,5/s": `"1,5/s"`,
	} {
		_, err := schema.Parse("rgen.yaml", []byte("version: 1\nqueues:\n  A: {value: Own, "+options+"}"))
		if text := fmt.Sprint(err); !strings.Contains(text, want+" without one") || strings.Contains(text, "did you mean") || strings.Contains(text, "unknown") {
			t.Errorf("%s: got %v", options, err)
		}
	}
}

func TestOptionWithoutItsSpaceIsNotMissingToo(t *testing.T) {
	_, err := schema.Parse("rgen.yaml", []byte("version: 1\nqueues:\n  A: {value: Own, debounce: {by:a, for: 5s}}"))
	if text := fmt.Sprint(err); strings.Count(text, "rgen.yaml:") != 1 || !strings.Contains(text, `did you mean "by: a"`) {
		t.Errorf("got %v", err)
	}
}

func TestAdviceKeepsTheLengthOfADuration(t *testing.T) {
	for _, text := range []string{"1M", "1 5s", "1,5s"} {
		_, err := schema.Parse("rgen.yaml", []byte("version: 1\nschedules:\n  A:\n    every: "+text))
		if err == nil || strings.Contains(err.Error(), "did you mean") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
