package oncall

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rgen/rgen/internal/format/pack"
	"github.com/rgen/rgen/internal/tool/model"
)

// A Value is stored bytes, decoded as far as that can be done without their Go type.
type Value struct {
	Decoded json.RawMessage `json:"decoded,omitzero"`
	Bytes   []byte          `json:"bytes,omitzero"` // if they are not decoded
	Error   string          `json:"error,omitzero"` // if they should have been
	Size    int             `json:"size,omitzero"`  // of the whole, if Bytes are only its start

	packed bool            // it was msgpack
	worded json.RawMessage // Decoded as people read it, if that differs
}

// String returns the value as compact JSON, or its bytes as a quoted string.
func (v Value) String() string {
	switch {
	case v.Decoded != nil:
		return string(v.readable())
	case v.Size > 0:
		return "cut short (" + Bytes(v.Size) + "): " + strconv.Quote(string(v.Bytes))
	case v.Error != "":
		return "undecodable (" + v.Error + "): " + strconv.Quote(string(v.Bytes))
	}
	return strconv.Quote(string(v.Bytes))
}

func (v Value) readable() json.RawMessage {
	if v.worded != nil {
		return v.worded
	}
	return v.Decoded
}

// Known reports whether there is a value to show. An ended job keeps none.
func (v Value) Known() bool { return v.Decoded != nil || v.Bytes != nil }

// Indented is String with JSON spread over lines.
func (v Value) Indented() string {
	var out bytes.Buffer
	if json.Indent(&out, v.readable(), "", "  ") != nil || out.Len() > 8*len(v.Decoded) { // as deep nesting makes it
		return v.String()
	}
	return out.String()
}

// decodeStart reads a value of size bytes, of which data may be only the start.
func decodeStart(o *model.Object, data []byte, size int) Value {
	if size > len(data) {
		return Value{Bytes: data, Size: size}
	}
	return decode(o, data)
}

// decode reads a value of an object.
func decode(o *model.Object, data []byte) Value {
	if o.Codec.Type != nil || o.Codec.Name == model.Raw {
		return text(data)
	}
	v := decodeBuiltIn(o, data)
	if tree, err := parseJSON(string(v.Decoded)); err == nil {
		if tree, found := withDurations(o.Value, tree); found {
			v.worded = encode(tree).Decoded
		}
	}
	return v
}

func decodeBuiltIn(o *model.Object, data []byte) Value {
	t := o.Value
	// The user's own type may be a string or a number, which every codec stores as plain text.
	// Valid UTF-8 tells it from msgpack, whose maps, arrays and strings start with other bytes.
	own := t.Form == model.Local || t.Form == model.Imported
	switch {
	case t.String() == "string":
		return text(data)
	case t.Form == model.Builtin && paramTypes[t.Name] != nil:
		if _, err := paramTypes[t.Name](string(data)); err != nil && string(data) != "NaN" {
			return undecodable(data, errors.New("not a valid "+t.Name))
		}
		fallthrough
	case own && utf8.Valid(data):
		if v := fromJSON(data); v.Error == "" && (o.Codec.Name == model.JSON || !own || isDuration(t) || o.Variant.Handle == "NumericMap") {
			return v
		}
		return text(data)
	case o.Codec.Name == model.JSON:
		return fromJSON(data)
	}
	return unpack(t, data)
}

// decodeKey reads a param, a map's key or a member, which are stored in canonical form.
func decodeKey(t *model.Type, stored string) Value {
	return decode(holding(t, model.Codec{}), []byte(stored))
}

// holding returns an object that stands for any whose values have a type and a codec.
func holding(t *model.Type, codec model.Codec) *model.Object {
	return &model.Object{Value: t, Codec: codec, Variant: &model.Variant{}}
}

func text(data []byte) Value {
	if !utf8.Valid(data) {
		return Value{Bytes: data}
	}
	return encode(string(data))
}

func undecodable(data []byte, err error) Value {
	return Value{Bytes: append([]byte{}, data...), Error: err.Error()}
}

func fromJSON(data []byte) Value {
	var compact bytes.Buffer
	if err := json.Compact(&compact, data); err != nil || !utf8.Valid(data) {
		return undecodable(data, errors.New("not JSON"))
	}
	return Value{Decoded: compact.Bytes()}
}

func unpack(t *model.Type, data []byte) Value {
	tree, err := pack.Unmarshal[any](data, pack.Value)
	if _, named := tree.(map[string]any); err == nil && t.Form == model.Declared && tree != nil && !named {
		err = errors.New("not a valid " + t.Name)
	}
	if err != nil {
		return undecodable(data, err)
	}
	v := encode(forJSON(tree))
	v.packed = true
	return v
}

// forJSON replaces what msgpack can hold and JSON cannot.
func forJSON(tree any) any {
	switch tree := tree.(type) {
	case []any:
		for i, item := range tree {
			tree[i] = forJSON(item)
		}
	case map[string]any:
		for name, item := range tree {
			tree[name] = forJSON(item)
		}
	case map[any]any:
		named := make(map[string]any, len(tree))
		for key, item := range tree {
			named[fmt.Sprint(forJSON(key))] = forJSON(item)
		}
		return named
	case time.Time:
		return tree.Format(time.RFC3339Nano)
	case float32:
		if text, special := forJSON(float64(tree)).(string); special {
			return text
		}
	case float64:
		if math.IsNaN(tree) || math.IsInf(tree, 0) {
			return fmt.Sprint(tree)
		}
	}
	return tree
}

func encode(tree any) Value {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(tree); err != nil {
		return undecodable(nil, err)
	}
	return Value{Decoded: json.RawMessage(strings.TrimSuffix(out.String(), "\n"))}
}
