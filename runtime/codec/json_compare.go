package codec

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/rgen/rgen/internal/format/pack"
)

// maxExact is the last of the run of integers that a float64 holds.
const maxExact = 1 << 53

var (
	errChanged = errors.New("it would come back from JSON as another value")
	errInexact = errors.New("an integer beyond 2^53 in an interface would come back as a float64; give it a type")
	errNotUTF8 = errors.New("JSON cannot hold text that is not UTF-8; use []byte")
)

// A comparison finds what a value has lost on its way through JSON. It overlooks what Go programs
// expect to lose there: fields tagged `json:"-"`, the difference between nil and empty, and the
// type of what an interface holds.
type comparison struct {
	untyped bool // inside an interface, where the reader will not know the type
}

// values compares two addressable values of one type.
func (c comparison) values(sent, back reflect.Value) error {
	t := sent.Type()
	switch {
	case t == reflect.TypeFor[time.Time]():
		return unless(pack.PointerTo(sent).(*time.Time).Equal(*pack.PointerTo(back).(*time.Time)), errChanged)
	case t == reflect.TypeFor[json.Number]():
		return unless(sameNumber(sent.String(), back.String()), errChanged)
	case hasOwnJSON(t):
		return c.written(pack.PointerTo(sent), pack.PointerTo(back))
	}
	switch t.Kind() {
	case reflect.Struct:
		return c.fields(sent, back)
	case reflect.Slice, reflect.Array:
		return c.elements(sent, back)
	case reflect.Map:
		return c.entries(sent, back)
	case reflect.Pointer, reflect.Interface:
		return c.targets(sent, back)
	case reflect.String:
		if !utf8.ValidString(sent.String()) {
			return errNotUTF8
		}
	case reflect.Func:
		return unless(sent.IsNil(), errChanged)
	}
	if c.untyped && (sent.CanInt() && (sent.Int() > maxExact || sent.Int() < -maxExact) || sent.CanUint() && sent.Uint() > maxExact) {
		return errInexact
	}
	return unless(sent.Equal(back), errChanged)
}

func unless(ok bool, err error) error {
	if ok {
		return nil
	}
	return err
}

func sameNumber(a, b string) bool {
	x, okX := new(big.Rat).SetString(a)
	y, okY := new(big.Rat).SetString(b)
	return a == b || a == "" && b == "0" || okX && okY && x.Cmp(y) == 0
}

var ownJSON sync.Map // reflect.Type -> bool

func hasOwnJSON(t reflect.Type) bool {
	own, known := ownJSON.Load(t)
	if !known {
		own, _ = ownJSON.LoadOrStore(t, pack.OwnJSON(t))
	}
	return own.(bool)
}

// written compares two values by the JSON that they give, however it is spelled.
func (comparison) written(sent, back any) error {
	if text, ok := sent.(encoding.TextMarshaler); ok {
		if data, err := text.MarshalText(); err == nil && !utf8.Valid(data) {
			return errNotUTF8
		}
	}
	a, errA := json.Marshal(sent)
	b, errB := json.Marshal(back)
	if err := errors.Join(errA, errB); err != nil || bytes.Equal(a, b) {
		return err
	}
	return comparison{}.values(parsed(a), parsed(b))
}

// parsed returns valid JSON as maps, slices and scalars, with its numbers exact.
func parsed(data []byte) reflect.Value {
	var v any
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	_ = d.Decode(&v)
	return reflect.ValueOf(&v).Elem()
}

func (c comparison) fields(sent, back reflect.Value) error {
	t, stored, lost := sent.Type(), false, ""
	if t.PkgPath() == "sync" && t.Name() != "Map" {
		return nil
	}
	for i := range t.NumField() {
		switch f := t.Field(i); {
		case f.Tag.Get("json") == "-":
		case f.IsExported() || f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer):
			stored = stored || f.Type.PkgPath() != "sync"
			if err := c.values(sent.Field(i), back.Field(i)); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		case !pack.IsEmpty(sent.Field(i)) && pack.IsEmpty(back.Field(i)) && pack.HidesData(t, f):
			lost = f.Name
		}
	}
	if lost != "" && stored {
		return pack.ErrUnexported(t, lost, "json")
	} else if lost != "" {
		return fmt.Errorf("%s has only unexported fields, so nothing of it would be stored; export them or give it MarshalJSON and UnmarshalJSON", t)
	}
	return nil
}

func (c comparison) elements(sent, back reflect.Value) (err error) {
	if sent.Len() != back.Len() {
		return errChanged
	}
	if sent.Type().Elem() == reflect.TypeFor[byte]() {
		return unless(bytes.Equal(sent.Bytes(), back.Bytes()), errChanged)
	}
	for i := 0; i < sent.Len() && err == nil; i++ {
		err = c.values(sent.Index(i), back.Index(i))
	}
	return err
}

func (c comparison) entries(sent, back reflect.Value) error {
	found := make(map[any]reflect.Value, back.Len())
	for key, value := range back.Seq2() {
		found[identity(key)] = value
	}
	for key, value := range sent.Seq2() {
		other, ok := found[identity(key)]
		if !ok {
			return fmt.Errorf("key %.40q: %w", fmt.Sprint(key), errChanged)
		}
		if err := c.values(addressable(value), addressable(other)); err != nil {
			return err
		}
	}
	return unless(sent.Len() == back.Len(), errChanged)
}

// identity is equal for the keys of maps that mean the same, which two times need not be.
func identity(key reflect.Value) any {
	if m, ok := reflect.TypeAssert[encoding.TextMarshaler](key); ok {
		text, _ := m.MarshalText() // the value has been marshalled once
		return string(text)
	}
	return key.Interface()
}

func addressable(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	return copied
}

// targets compares what two pointers or interfaces lead to.
func (c comparison) targets(sent, back reflect.Value) error {
	switch {
	case sent.IsNil():
		return unless(back.IsNil() || back.Elem().IsZero(), errChanged)
	case back.IsNil():
		data, err := json.Marshal(pack.PointerTo(sent))
		return unless(err == nil && string(data) == "null", errChanged)
	case sent.Kind() == reflect.Pointer:
		return c.values(sent.Elem(), back.Elem())
	case sent.Elem().Type() == back.Elem().Type():
		return c.values(addressable(sent.Elem()), addressable(back.Elem()))
	}
	switch held := sent.Interface(); held.(type) {
	case json.Marshaler, encoding.TextMarshaler:
		return c.written(held, back.Interface())
	}
	// The reader has maps, slices and floats. Nothing is lost if the value can be made again from those.
	again := reflect.New(sent.Elem().Type())
	data, err := json.Marshal(back.Interface())
	if err != nil || json.Unmarshal(data, again.Interface()) != nil {
		return errChanged
	}
	return comparison{untyped: true}.values(addressable(sent.Elem()), again.Elem())
}
