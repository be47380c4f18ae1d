package schema_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/schema"
)

const committedJSONSchema = "../../rgen.schema.json"

func TestCommittedJSONSchemaIsCurrent(t *testing.T) {
	got, err := schema.JSONSchema()
	if err != nil {
		t.Fatal(err)
	}
	golden(t, committedJSONSchema, got)
}

// beyondJSONSchema matches the errors that take Go's types, arithmetic on
// durations or a match between names to find.
var beyondJSONSchema = regexp.MustCompile(`is not a Go type|below the minimum|is less than |which is not a param|` +
	`cron expression has|unknown time zone|which cannot be a field|redis_key lacks|the raw codec stores|"numeric" needs|"numeric" does not go|unknown codec|the name of a codec type, found "`)

// A judge puts each document to both the JSON Schema and the validator.
type judge struct {
	t                  *testing.T
	compiled           *jsonschema.Schema
	accepted, rejected int
}

func newJudge(t *testing.T) *judge {
	t.Parallel()
	text, err := schema.JSONSchema()
	if err != nil {
		t.Fatal(err)
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	compiler := jsonschema.NewCompiler()
	if err := errors.Join(err, compiler.AddResource("rgen.schema.json", doc)); err != nil {
		t.Fatal(err)
	}
	j := &judge{t: t, compiled: compiler.MustCompile("rgen.schema.json")}
	t.Cleanup(func() {
		if j.accepted == 0 || j.rejected == 0 {
			t.Errorf("%d documents were accepted and %d rejected; want some of each", j.accepted, j.rejected)
		}
	})
	return j
}

func (j *judge) agree(document string) {
	j.t.Helper()
	var value any
	if err := yaml.Load([]byte(document), &value); err != nil {
		j.t.Fatalf("%s: %v", document, err)
	}
	text, err := json.Marshal(value)
	if err != nil {
		j.t.Fatal(err)
	}
	if value, err = jsonschema.UnmarshalJSON(bytes.NewReader(text)); err != nil {
		j.t.Fatal(err)
	}
	editor := j.compiled.Validate(value)
	_, err = schema.Parse("rgen.yaml", []byte(document))
	found, _ := errors.AsType[schema.Errors](err)
	switch {
	case err == nil && editor == nil:
		j.accepted++
	case err != nil && editor != nil:
		j.rejected++
	case err == nil:
		j.t.Errorf("only the JSON Schema refuses %s: %v", document, editor)
	case slices.ContainsFunc(found, func(d schema.Error) bool { return !beyondJSONSchema.MatchString(d.Message) }):
		j.t.Errorf("only the validator refuses %s: %v", document, err)
	}
}

var (
	goodValues = map[string]string{
		"doc": "text", "go_name": "Name", "params": "{id: int64}", "partitions": "4", "slot": "sale", "slot_by": "id",
		"key": "string", "value": "Own", "codec": "json", "ttl": "1h", "numeric": "true", "block": "10",
		"lease": "5s", "reentrant": "true", "tokens": "counter", "quorum": "true", "protocol": "redisson",
		"redis_key": `"a:{id}"`, "permits": "3", "groups": "[a]", "capacity": "9",
		"max_attempts": "3", "backoff": "1s", "max_backoff": "1m",
		"limits": "[10/s, {rate: 5/m, burst: 2}]", "score": "int64", "order": "lowest", "local_cache": "{size: 5, ttl: 1s}",
		"order_by": "a", "fair_by": "{field: a, max_active: 2, rate: 1/s}", "priority_by": "{header: a}", "retain": "1h", "max_active": "3", "rate": "10/s",
		"timeout": "1s", "dedupe": "1h", "result": "string", "keep": "1h", "batches": "true",
		"debounce": "{by: a, for: 5s, max: 1m}", "failures": "true",
		"input": "Own", "steps": "{a: {result: int, max_attempts: 2}, b: {}}", "signals": "{c: bool, d: {type: int, doc: text}}",
		"cron": `"0 2 * * *"`, "zone": "UTC", "every": "1s", "missed": "all",
	}
	anyValues = []string{
		"null", `""`, "true", "false", "0", "1", `"3"`, "-1", "1.5", "1000001", "3000000000", "0s", "1h30m", "7d",
		"word", "Word", "two words", "unlimited", "clock", "redisson", "raw", "[]", "[a, b]", "[a, a]", "[[a]]", "{}", "{a: int}", "{a: [b]}",
		"5/s", "[5/s]", "[5/sec]", "{rate: 5/s}", "{burst: 5}", "{field: a}", "{field: a, max_active: 1}", "{size: 0}",
		"{by: a}", "{for: 1s}", "{by: a, for: 1s}", "{by: [a], for: 1s}", "{by: a, for: 1}", "{by: a, for: 2s, max: 1s}",
	}
)

func document(kind *model.Kind, options map[string]string) string {
	var pairs []string
	for name, value := range options {
		pairs = append(pairs, name+": "+value)
	}
	slices.Sort(pairs)
	return fmt.Sprintf("{version: 1, %s: {A: {%s}}}", kind.Section, strings.Join(pairs, ", "))
}

// least returns the options that the kind cannot do without.
func least(kind *model.Kind) map[string]string {
	options := map[string]string{}
	for _, o := range kind.Options {
		if o.Required || o.Name == "cron" {
			options[o.Name] = goodValues[o.Name]
		}
	}
	return options
}

func TestJSONSchemaAgreesOnValues(t *testing.T) {
	j := newJudge(t)
	for _, kind := range model.Kinds {
		for name, good := range goodValues {
			values := []string{good}
			if kind.Option(name) != nil {
				values = append(values, anyValues...)
			}
			for _, value := range values {
				options := least(kind)
				options[name] = value
				j.agree(document(kind, options))
			}
		}
	}
}

func TestJSONSchemaAgreesOnCombinations(t *testing.T) {
	j, r := newJudge(t), rand.New(rand.NewPCG(1, 0))
	for _, kind := range model.Kinds {
		for range min(1<<len(kind.Options), 300) {
			options, share := map[string]string{}, r.Float64()
			for _, option := range kind.Options {
				if goodValues[option.Name] == "" {
					t.Fatalf("goodValues lacks %s", option.Name)
				}
				if r.Float64() < share {
					options[option.Name] = goodValues[option.Name]
				}
			}
			j.agree(document(kind, options))
		}
	}
	j.agree("{version: 1, queues: {A: {value: Own, debounce: {by: a, for: 1s}, batches: false}}}")
	locks := model.Kinds[0]
	for _, off := range []string{"quorum", "reentrant"} {
		options := map[string]string{"quorum": "true", "reentrant": "true"}
		options[off] = "false"
		j.agree(document(locks, options))
	}
}

func TestJSONSchemaAgreesOnTheRest(t *testing.T) {
	j := newJudge(t)
	for _, value := range anyValues {
		for _, format := range []string{
			"%s", "{version: %s}", "{version: 1, package: %s}", "{version: 1, prefix: %s}", "{version: 1, x-a: %s}", "{version: 1, other: %s}",
			"{version: 1, initialisms: %s}", "{version: 1, imports: {a: %s}}", "{version: 1, locks: %s}", "{version: 1, locks: {A: %s}}",
			"{version: 1, sets: {A: %s}}", "{version: 1, types: {T: %s}}", "{version: 1, types: {T: {f: %s}}}",
			"{version: 1, types: {T: {fields: %s}}}", "{version: 1, types: {T: {fields: {}, go_name: %s}}}",
			"{version: 1, types: {T: {f: {type: int, doc: %s}}}}",
		} {
			j.agree(fmt.Sprintf(format, value))
		}
	}
	for _, path := range []string{"../../gen/testdata/shop/rgen.yaml", "../../internal/tool/cli/starter.yaml"} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		j.agree(string(text))
	}
}
