package oncall

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/format/canon"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
	"github.com/rgen/rgen/runtime"
)

// A Target is an object of the schema with some or all of its params.
type Target struct {
	Object *model.Object
	Item   *string           // a map's key, a member or a job's id, as it was typed
	params map[string]string // as keys spell them
}

// Open returns the params that the target lacks.
func (t Target) Open() []model.Param {
	return slices.DeleteFunc(slices.Clone(t.Object.Params), func(p model.Param) bool {
		_, given := t.params[p.Name]
		return given
	})
}

// Complete reports whether the target has all its params, and so is one instance.
func (t Target) Complete() bool { return len(t.Open()) == 0 }

// With returns the target with one more param, whose value is as a person would type it.
func (t Target) With(p model.Param, typed string) (Target, error) {
	stored, err := storedForm(p.Type, typed)
	if err != nil {
		return t, fmt.Errorf("%w for the param %s", err, p.Name)
	}
	params := map[string]string{p.Name: stored}
	maps.Copy(params, t.params)
	t.params = params
	return t, nil
}

// Param returns the value of a param as With reads it, or "" if the target lacks it.
func (t Target) Param(p model.Param) string {
	stored, given := t.params[p.Name]
	if !given || isJSON(p.Type, stored) {
		return stored
	}
	return spell(p.Type, stored)
}

// storedForm returns the text that keys have for a typed value, so that 007 finds the lock of 7.
func storedForm(t *model.Type, typed string) (string, error) {
	typed = Unquoted(typed)
	parse := paramTypes[t.String()]
	if parse == nil {
		return typed, checkShape(t, typed)
	}
	stored, err := parse(typed)
	if err != nil {
		return "", fmt.Errorf("%s is not a valid %s", phrase.Quote(typed), t)
	}
	return stored, nil
}

var paramTypes = map[string]func(string) (string, error){
	"int": canonical[int64], "int8": canonical[int8], "int16": canonical[int16], "int32": canonical[int32], "int64": canonical[int64],
	"uint": canonical[uint64], "uint8": canonical[uint8], "uint16": canonical[uint16], "uint32": canonical[uint32], "uint64": canonical[uint64],
	"byte": canonical[byte], "rune": canonical[rune], "float32": canonical[float32], "float64": canonical[float64],
	"bool": canonical[bool], "time.Time": canonical[time.Time], "time.Duration": canonicalDuration,
}

func canonical[T any](text string) (string, error) {
	value, err := canon.ParseKey[T](text)
	if err != nil {
		return "", err
	}
	return canon.Key(value)
}

func canonicalDuration(text string) (string, error) {
	if d, err := time.ParseDuration(text); err == nil {
		return canon.Key(d)
	}
	return canonical[time.Duration](text)
}

// isJSON reports whether a value was typed as JSON. Only its Go type could turn that into the
// stored bytes, so those have to be searched for.
func isJSON(t *model.Type, text string) bool {
	return t.Form != model.Builtin && strings.IndexAny(text, "{[") == 0 && json.Valid([]byte(text))
}

func (t Target) structured() bool {
	return slices.ContainsFunc(t.Object.Params, func(p model.Param) bool { return isJSON(p.Type, t.params[p.Name]) })
}

// includes reports whether the stored params of an instance, in the schema's order, fit the target.
func (t Target) includes(values []string) bool {
	for i, p := range t.Object.Params {
		text, given := t.params[p.Name]
		if given && text != values[i] && (!isJSON(p.Type, text) || normalJSON(text) != normalJSON(spell(p.Type, values[i]))) {
			return false
		}
	}
	return true
}

// instanceOf returns the instance with some stored params, in the schema's order.
func instanceOf(o *model.Object, values []string) Target {
	t := Target{Object: o, params: make(map[string]string, len(values))}
	for i, p := range o.Params {
		t.params[p.Name] = values[i]
	}
	return t
}

// spell writes a stored value so that storedForm reads it back.
func spell(t *model.Type, stored string) string {
	if v := decodeKey(t, stored); v.packed {
		return v.String()
	}
	if n, err := strconv.ParseInt(stored, 10, 64); err == nil && isDuration(t) {
		return time.Duration(n).String()
	}
	if quoted := strconv.Quote(stored); stored == "" || stored == "*" || strings.Contains(stored, " ") || quoted != `"`+stored+`"` {
		return quoted
	}
	return stored
}

// String spells the target as a command line would, with * for the params that it lacks.
func (t Target) String() string {
	words := []string{t.Object.Name}
	for _, p := range t.Object.Params {
		words = append(words, p.Name+"="+cmp.Or(t.Param(p), "*"))
	}
	return strings.Join(words, " ")
}

func (t Target) incomplete() error {
	var missing []string
	for _, p := range t.Open() {
		missing = append(missing, p.Name+"=VALUE")
	}
	return errors.New(t.Object.Name + " needs " + strings.Join(missing, " ") + `; "rgen inspect ` + t.Object.Name + `" lists its instances`)
}

func (t Target) name() runtime.Name {
	name := runtime.Name{Object: t.Object.Name, Slot: t.Object.Slot, SlotBy: t.Object.SlotBy, Partitions: t.Object.Partitions}
	for param, text := range t.params {
		name.Params = append(name.Params, runtime.ParamOf(param, text))
	}
	return name
}

// key returns the main key of a complete target. One that is spread stores nothing there: see partitionKey.
func (t Target) key(prefix string) string {
	if template, ok := redissonKey(t.Object); ok {
		return expand(template, t.Object, func(param string) string { return t.params[param] })
	}
	name := t.Object.KeyName(nil)
	for param, text := range t.params {
		name.Params = append(name.Params, keyspace.Param{Name: param, Value: text})
	}
	return name.Key(prefix, t.Object.Variant.Key)
}

// partitionKey returns the main key of one partition of an instance, which is its key if it is not spread.
func partitionKey(o *model.Object, key string, i int) string {
	if o.Spread() == 0 {
		return key
	}
	return keyspace.PartitionKey(key, i, o.Spread())
}

func redissonKey(o *model.Object) (string, bool) { return model.Setting[string](o, "redis_key") }

// expand fills in the params of a Redisson lock's key.
func expand(template string, o *model.Object, value func(param string) string) string {
	var pairs []string
	for _, p := range o.Params {
		pairs = append(pairs, "{"+p.Name+"}", value(p.Name))
	}
	return strings.NewReplacer(pairs...).Replace(template)
}
