package gen_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"go/format"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/text/encoding/unicode"

	"github.com/rgen/rgen/gen"
	"github.com/rgen/rgen/internal/tool/breaking"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/schema"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const shopSchema = "testdata/shop/rgen.yaml"

func read(tb testing.TB, path string) string {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func write(tb testing.TB, path, content string) {
	tb.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		tb.Fatal(err)
	}
}

func parse(tb testing.TB, text string) *schema.Schema {
	tb.Helper()
	s, err := schema.Parse("rgen.yaml", []byte(text))
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func render(tb testing.TB, text, pkg string) string {
	tb.Helper()
	source, err := gen.Render(parse(tb, text), pkg)
	if err != nil {
		tb.Fatal(err)
	}
	return string(source)
}

func TestGoldenOutput(t *testing.T) {
	golden(t, "testdata/shop/rgen.gen.go.golden", render(t, read(t, shopSchema), "shop"))
}

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		write(t, path, got)
	}
	if diff := udiff.Unified(path, "got", read(t, path), got); diff != "" {
		t.Errorf("if this is intended, run the test with -update:\n%s", diff)
	}
}

func TestRenderRefusesWhatIsNoSchemaOrPackage(t *testing.T) {
	for _, s := range []*schema.Schema{nil, {}} {
		if _, err := gen.Render(s, "store"); err == nil {
			t.Errorf("%v was rendered", s)
		}
	}
	if _, err := gen.Render(parse(t, "version: 1"), "store\nvar X int"); err == nil {
		t.Error("code was accepted as a package name")
	}
}

func TestParamsKeepNamesOfPackagesThatAreNotImported(t *testing.T) {
	source := render(t, "version: 1\nlocks: {A: {params: {limit: int, schedule: string}}}", "store")
	if !strings.Contains(source, "Of(limit int, schedule string)") {
		t.Errorf("the params were renamed:\n%s", source)
	}
}

func TestShopHasEveryVariantAndOption(t *testing.T) {
	variants, options := map[*model.Variant]bool{}, map[string]bool{}
	for _, o := range model.Of(parse(t, read(t, shopSchema))).Objects {
		variants[o.Variant] = true
		for _, option := range o.Kind.Options {
			_, set := model.Setting[any](o, option.Name)
			options[option.Name] = options[option.Name] || set
		}
	}
	for _, kind := range model.Kinds {
		for _, v := range kind.Variants {
			if !variants[v] {
				t.Errorf("%s has no %s", shopSchema, v.Handle)
			}
		}
	}
	for name, set := range options {
		if !set {
			t.Errorf("%s never sets %s", shopSchema, name)
		}
	}
}

func TestSchemaAsPeopleSaveIt(t *testing.T) {
	const clean = `version: 1
types:
  Order: {id: int64, tags: "[]string"}
locks:
  Orders:
    doc: |
      Заказы, 注文
      and café 🛒
    params: {id: int64}
    lease: 5s
  Seats: {params: {id: int64}, lease: 10s}
semaphores:
  Exports: {permits: 3}
counters:
  IDs: {}
`
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	edit := func(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(clean) }
	want := render(t, clean, "store")
	if !strings.Contains(want, "\t// Заказы, 注文\n\t// and café 🛒\n") {
		t.Errorf("the doc did not survive:\n%s", want)
	}
	for name, text := range map[string]string{
		"BOM":              "\uFEFF" + clean,
		"CRLF":             edit("\n", "\r\n"),
		"CR":               edit("\n", "\r"),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"comments":         "# top\n" + edit("locks:", "# above\nlocks: # beside"),
		"document markers": "---\n" + clean + "...\n",
		"trailing marker":  clean + "---\n",
		"no final newline": strings.TrimSpace(clean),
		"empty sections":   clean + "maps:\nqueues: {}\nimports:\ninitialisms:\n",
		"empty object":     edit("IDs: {}", "IDs:"),
		"quoted numbers":   edit("version: 1", `version: "1"`, "permits: 3", `permits: "3"`),
		"other units":      edit("5s", "5000ms"),
		"types last":       edit("types:\n  Order: {id: int64, tags: \"[]string\"}\n", "") + "types: {Order: {id: int64, tags: '[] string'}}",
		"anchor":           edit("    params: {id: int64}", "    params: &id {id: int64}", "{params: {id: int64},", "{params: *id,"),
		"merge keys": "x-lock: &lock {params: {id: int64}, lease: 5s}\n" +
			edit("    params: {id: int64}\n    lease: 5s", "    <<: *lock", "{params: {id: int64},", "{<<: *lock,"),
	} {
		if text == clean {
			t.Errorf("%s: the variant equals the clean schema", name)
		}
		if diff := udiff.Unified("clean", name, want, render(t, text, "store")); diff != "" {
			t.Error(diff)
		}
	}
}

// FuzzSchema checks that any input gives either errors or formatted Go.
func FuzzSchema(f *testing.F) {
	f.Add([]byte("version: 1\nx-a: &a {params: {id: int}, doc: text}\nlocks: {A: {<<: *a}, B: {protocol: redisson, redis_key: b}}"))
	f.Add([]byte("version: 1\nimports: {a: b/c}\ntypes: {T: {f: '[]a.T[int]', g: {type: '*T'}}}\nmaps: {M: {key: int, value: T}}"))
	f.Add([]byte("version: 1\nqueues:\n  Q:\n    value: []T\n    backoff: 0s\ntopics: {T: {value: *T, groups: [a]}}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := schema.Parse("rgen.yaml", data)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "rgen.yaml:") {
				t.Errorf("an error without a position: %v", err)
			}
			return
		}
		source, err := gen.Render(s, "store")
		if err != nil {
			t.Fatal(err)
		}
		if again, err := format.Source(source); err != nil || !bytes.Equal(again, source) {
			t.Errorf("gofmt changes the output (%v):\n%s", err, udiff.Unified("output", "gofmt", string(source), string(again)))
		}
		if c := breaking.Compare(model.Of(s), model.Of(s)); len(c.Changes) > 0 {
			t.Errorf("the schema differs from itself: %v", c)
		}
	})
}

// BenchmarkGenerate loads and renders schemas of the commonest kinds in turn.
func BenchmarkGenerate(b *testing.B) {
	sections := []struct{ name, options string }{
		{"locks", "params: {id: int64}, lease: 30s, reentrant: true"},
		{"rw_locks", "params: {show: string, seat: int}"},
		{"maps", "params: {user: int64}, key: string, value: Order, ttl: 24h"},
		{"queues", "value: Order, lease: 15s, max_attempts: 5, backoff: 1s"},
		{"delayed_queues", "value: int64, slot: sale"},
	}
	for _, objects := range []int{100, 1000, 10_000} {
		var text strings.Builder
		text.WriteString("version: 1\ntypes: {Order: {id: int64, placed_at: time.Time}}\n")
		for _, section := range sections {
			fmt.Fprintf(&text, "%s:\n", section.name)
			for i := range objects / len(sections) {
				fmt.Fprintf(&text, "  %s_%d: {%s}\n", section.name, i, section.options)
			}
		}
		b.Run(fmt.Sprint("objects=", objects), func(b *testing.B) {
			for b.Loop() {
				render(b, text.String(), "store")
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*objects), "µs/object")
		})
	}
}
