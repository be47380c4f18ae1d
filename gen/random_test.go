package gen_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/schema"
)

// Names that are trouble in Go, in the generated file, in a comment or in a string.
var (
	awkwardIdentifiers = strings.Fields(`ctx fn opts rdb client defaults err s l m q r lock queue collection codec
		runtime redis context time limit localcache schedule v lockpkg ctxParam typeParam id Of Lock Order é 注文`)
	reservedWords = strings.Fields(`type func range string int64 error nil true new append any init main _ Store New Close`)
	awkwardText   = []string{
		"user_id", "userID", "2fa", "a b", "-", "a.b", "ǆx", "ß", "İd", "٣", "e\u0301", "🛒 cart", `"`, "`", `\`, "%d", "{id}", "*/", "/*",
		"a\nb", "\r", "\x00", "\uFEFF", "\u2028", "\u202e", "\x1b[2J", "+build ignore", "\n+build linux", "go:build x", "//go:build x",
		"\n//go:generate false", "line a.go:1", "\n\n\tcode\n - item\n 1. item\n\n# Title\n\n", "[a]: https://example.com", "``q''", "Deprecated: no",
	}
	importPaths = []string{
		"example.com/app/domain", "example.com/app/lock", "example.com/app/go-odd.v2", "example.com/app/domain/v3", "example.com/app/time",
	}
)

// supportTypes is in every package that a random schema takes types from.
const supportTypes = `
type Text string
type Cents int64
type Pair[A, B any] struct { A A; B B }
type Own[T any] func()
func (Own[T]) Marshal(T) ([]byte, error) { return nil, nil }
func (Own[T]) Unmarshal([]byte) (v T, err error) { return v, nil }
`

// A randomSchema grows by random steps, and keeps each that leaves it valid.
// So the validator alone decides what has to compile.
type randomSchema struct {
	*rand.Rand
	doc            map[string]any
	imports, types []string
}

func pick[T any](r *randomSchema, from ...T) T { return from[r.IntN(len(from))] }

func (r *randomSchema) name() string {
	return pick(r, pick(r, awkwardIdentifiers, reservedWords, awkwardText)...) + pick(r, "", "", "", "Lock", "_map")
}

func (r *randomSchema) prose() string {
	return r.name() + pick(r, "", " ", "\n") + pick(r, awkwardText...)
}

func (r *randomSchema) named(name string) string {
	if len(r.imports) == 0 || r.IntN(3) == 0 {
		return name
	}
	return pick(r, r.imports...) + "." + name
}

func (r *randomSchema) goType() string {
	switch r.IntN(16) {
	case 0:
		return pick(r, "*", "[]", "[0]", "[3]") + r.goType()
	case 1:
		return fmt.Sprintf("map[%s]%s", r.goType(), r.goType())
	case 2:
		return fmt.Sprintf("%s[%s, (%s)]", r.named("Pair"), pick(r, "int", "time.Time"), r.named("Text"))
	case 3, 4:
		return r.named(pick(r, "Text", "Cents"))
	case 5, 6:
		return pick(r, pick(r, awkwardIdentifiers, reservedWords)...)
	case 7, 8, 9:
		return pick(r, append(r.types, "Text")...)
	}
	return pick(r, "string", "bool", "byte", "rune", "int8", "uint", "uint64", "float32", "[]byte", "any", "interface{}", "struct{}", "time.Time", "time.Duration")
}

func (r *randomSchema) several(value func() any) map[string]any {
	m := map[string]any{}
	for range r.IntN(4) {
		m[r.name()] = value()
	}
	return m
}

func (r *randomSchema) option(name string, options map[string]any) any {
	switch name {
	case "key", "value", "result", "input":
		return r.goType()
	case "signals":
		return r.several(func() any { return r.goType() })
	case "steps":
		queues := append(slices.Sorted(maps.Keys(r.section("queues"))), "none")
		return r.several(func() any {
			return pick(r, map[string]any{}, map[string]any{"result": r.goType(), "backoff": "0s"}, map[string]any{"queue": pick(r, queues...)})
		})
	case "params":
		return r.several(func() any { return r.goType() })
	case "doc", "slot":
		return r.prose()
	case "go_name":
		return pick(r, "Of", "Lock", "Store", "Order", "OrderLock", "É", "Text_", "X")
	case "slot_by", "redis_key":
		params, _ := options["params"].(map[string]any)
		first, template := "", r.prose()
		for _, p := range slices.Sorted(maps.Keys(params)) {
			first, template = p, template+"{"+p+"}"
		}
		return map[string]string{"slot_by": first, "redis_key": template}[name]
	case "groups":
		return []string{r.name(), r.prose()}[:r.IntN(3)]
	case "codec":
		return pick(r, "msgpack", "json", "raw", fmt.Sprintf("%s[%s]", r.named("Own"), options["value"]))
	case "tokens", "protocol":
		return pick(r, "clock", "counter", "redisson")
	case "score":
		return pick(r, "int64", "float64")
	case "order", "missed":
		return pick(r, "highest", "lowest", "latest", "all", "skip")
	case "cron":
		return "*/5\t* * *\nmon"
	case "zone":
		return "America/Santiago"
	case "rate":
		return pick[any](r, "1/24h", "7/1.5ms", map[string]any{"rate": "10/s", "burst": 3})
	case "limits":
		return []any{r.option("rate", nil), "3/m", "9/h"}[:1+r.IntN(3)]
	case "local_cache":
		return pick(r, map[string]any{}, map[string]any{"size": 5, "ttl": "90s"})
	case "debounce":
		return map[string]any{"by": pick(r, "n", "text"), "for": "5s", "max": pick(r, "5s", "1h")}
	case "order_by", "fair_by", "priority_by":
		field := pick(r, "n", "text")
		if name == "priority_by" {
			return pick[any](r, "n", map[string]any{"header": "urgency"})
		}
		return pick[any](r, field, map[string]any{"header": `"a" b`}, map[string]any{"field": field, "rate": r.option("rate", nil)})
	}
	return pick[any](r, true, false, 1, 2147483647, "unlimited", "0s", "150ms", "1h", "2000000h")
}

func (r *randomSchema) text() string {
	text, err := json.Marshal(r.doc) // JSON is YAML
	if err != nil {
		panic(err)
	}
	return strings.ReplaceAll(string(text), "\uFEFF", `\uFEFF`)
}

// try sets m[key], and takes it back if the schema would be invalid.
func (r *randomSchema) try(m map[string]any, key string, value any) bool {
	if _, set := m[key]; set {
		return false
	}
	m[key] = value
	s, err := schema.Parse("rgen.yaml", []byte(r.text()))
	if err != nil || !compilable(model.Of(s)) {
		delete(m, key)
		return false
	}
	return true
}

// compilable rules out claims about hand-written types that the test's own
// types do not meet. rgen leaves those to the compiler.
func compilable(s *model.Schema) bool {
	for _, st := range s.Structs {
		if strings.Contains(supportTypes, "type "+st.GoName) {
			return false
		}
	}
	for _, o := range s.Objects {
		if o.Debounce != nil && o.Debounce.By.Type == nil {
			return false
		}
		for _, label := range []*model.Label{o.OrderBy, o.FairBy, o.PriorityBy} {
			if label != nil && !label.Header && (label.Type == nil || label == o.PriorityBy && label.Type.IsOpaque()) {
				return false
			}
		}
		numeric, _ := model.Setting[bool](o, "numeric")
		if o.Value == nil || o.Value.Form != model.Local && o.Value.Form != model.Imported {
			continue
		}
		if numeric && o.Value.Name != "Cents" || o.Codec.Name == model.Raw && o.Value.Name != "Text" {
			return false
		}
	}
	return true
}

func (r *randomSchema) section(name string) map[string]any {
	if r.doc[name] == nil {
		r.doc[name] = map[string]any{}
	}
	return r.doc[name].(map[string]any)
}

func newRandomSchema(seed uint64) string {
	r := &randomSchema{Rand: rand.New(rand.NewPCG(seed, 0)), doc: map[string]any{"version": 1, "initialisms": []string{"é", "Ctx"}}}
	for range r.IntN(6) {
		if name := r.name(); r.try(r.section("imports"), name, pick(r, importPaths...)) {
			r.imports = append(r.imports, name)
		}
	}
	for range r.IntN(6) {
		name := r.name()
		r.types = append(r.types, name) // a struct may refer to itself
		fields := r.several(func() any { return pick[any](r, r.goType(), map[string]any{"type": r.goType(), "doc": r.prose()}) })
		if !r.try(r.section("types"), name, pick(r, fields, map[string]any{"doc": r.prose(), "fields": fields})) {
			r.types = r.types[:len(r.types)-1]
		}
	}
	for range 12 {
		r.addObject(pick(r, append(model.Kinds[:1:1], model.Kinds...)...))
	}
	return r.text()
}

func (r *randomSchema) addObject(kind *model.Kind) {
	options := map[string]any{}
	for _, name := range []string{"params", "key", "value", "input", "limits", "score", pick(r, "cron", "every")} {
		if kind.Option(name) != nil {
			options[name] = r.option(name, options)
		}
	}
	if kind.Option("order_by") != nil && r.IntN(2) == 0 {
		r.try(r.section("types"), "Labelled", map[string]any{"n": "int8", "text": pick(r, "", "*", "[2]") + r.named("Text")})
		options[(&model.Object{Kind: kind}).ValueOption()] = pick(r, "Labelled", "*Labelled")
	}
	if kind.Option("permits") != nil {
		options["permits"] = 2
	}
	if kind.Option("protocol") != nil && r.IntN(3) == 0 {
		options["protocol"], options["redis_key"] = "redisson", r.option("redis_key", options)
	}
	if r.try(r.section(kind.Section), r.name(), options) {
		for _, i := range r.Perm(len(kind.Options)) {
			if name := kind.Options[i].Name; r.IntN(3) > 0 {
				r.try(options, name, r.option(name, options))
			}
		}
	}
}
