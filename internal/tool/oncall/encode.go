package oncall

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/format/pack"
	"github.com/rgen/rgen/internal/format/plain"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// goTypes are those that encoding/json reads just as the application would.
var goTypes = map[string]any{
	"string": "", "bool": false, "[]byte": []byte{}, "[]uint8": []byte{}, "time.Time": time.Time{}, "struct{}": struct{}{},
	"int": 0, "int8": int8(0), "int16": int16(0), "int32": int32(0), "rune": rune(0), "int64": int64(0), "float32": float32(0),
	"uint": uint(0), "uint8": uint8(0), "byte": byte(0), "uint16": uint16(0), "uint32": uint32(0), "uint64": uint64(0), "float64": 0.0,
}

// encodeTyped returns what the default codec stores for a value that was typed as JSON. A string needs no quotes.
func encodeTyped(t *model.Type, typed string) ([]byte, error) {
	if t.Is("struct{}") {
		typed = cmp.Or(typed, "{}")
	}
	if (t.Is("string") || t.Package == "time") && !strings.HasPrefix(typed, `"`) {
		typed = string(encode(typed).Decoded)
	}
	value, err := fromTyped(t, []byte(typed))
	switch {
	case err != nil:
		return nil, err
	case t.Form == model.Builtin && !t.Is("struct{}") || isDuration(t):
		return []byte(plain.Format(reflect.ValueOf(value))), nil
	}
	return pack.Marshal(value, pack.Value)
}

// fromTyped returns a value that is stored as one of type t would be.
func fromTyped(t *model.Type, raw json.RawMessage) (any, error) {
	read := func(into any) error {
		if json.Unmarshal(raw, into) != nil || string(raw) == "null" && t.Form != model.Slice && t.Form != model.Map {
			return fmt.Errorf("%s is not a valid %s", phrase.Quote(string(raw)), t)
		}
		return nil
	}
	switch zero, known := goTypes[t.String()]; {
	case known:
		into := reflect.New(reflect.TypeOf(zero))
		err := read(into.Interface())
		return into.Elem().Interface(), err
	case isDuration(t):
		var text string
		if err := read(&text); err != nil {
			return nil, err
		}
		return time.ParseDuration(text)
	case t.Form == model.Pointer && string(raw) == "null":
		return nil, nil
	case t.Form == model.Pointer:
		return fromTyped(t.Elem, raw)
	case t.Form == model.Slice:
		var items []json.RawMessage
		err := read(&items)
		values := make([]any, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			values[i], err = fromTyped(t.Elem, items[i])
		}
		return values, err
	case t.Form == model.Declared || t.Form == model.Map && t.Key.Is("string"):
		var fields map[string]json.RawMessage
		if err := read(&fields); err != nil {
			return nil, err
		}
		return fromFields(t, fields)
	}
	return nil, fmt.Errorf("rgen cannot check a value of the type %s; send it from Go", t)
}

func fromFields(t *model.Type, fields map[string]json.RawMessage) (_ map[string]any, err error) {
	values := map[string]any{}
	for name, raw := range fields {
		of := t.Elem
		if t.Form == model.Declared {
			i := slices.IndexFunc(t.Struct.Fields, func(f *model.Field) bool { return f.Name == name })
			if i < 0 {
				return nil, fmt.Errorf("%s has no field %s", t, phrase.Quote(name))
			}
			of = t.Struct.Fields[i].Type
		}
		if values[name], err = fromTyped(of, raw); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return values, nil
}
