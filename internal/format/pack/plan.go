package pack

import (
	"bytes"
	"fmt"
	"reflect"
	"sync"
	"time"
)

// A shape is a way of storing a type.
type shape uint8

const (
	shapeBool shape = iota
	shapeInt
	shapeUint
	shapeFloat
	shapeString
	shapeBytes // a slice or array of bytes
	shapeList  // any other slice or array
	shapeMap
	shapePointer
	shapeStruct
	shapeAny
	shapeTime
	shapeText   // encoding.TextMarshaler
	shapeBinary // encoding.BinaryMarshaler
	shapeCustom // the msgpack library's own interfaces
)

// A plan is what encoding and decoding need to know of a type, worked out once.
type plan struct {
	typ         reflect.Type
	shape       shape
	size        int64
	key, elem   *plan
	fields      []field
	byName      map[string]*field
	supplements []supplement
	ignored     [][]int // the indexes of the fields that are unexported, or that only a json tag keeps out

	// These describe a text or binary type.
	form       *form
	zero       []byte // what its zero value marshals to
	writesZero bool   // without an error

	hasText bool // its text stands for it inside an interface
}

var plans [2]sync.Map // by Mode: reflect.Type -> *plan

func planOf(t reflect.Type, mode Mode) (*plan, error) {
	if p, ok := plans[mode].Load(t); ok {
		return p.(*plan), nil
	}
	p, err := planner{mode, map[reflect.Type]*plan{}}.plan(t)
	if err != nil {
		return nil, err
	}
	plans[mode].Store(t, p)
	return p, nil
}

type planner struct {
	mode Mode
	seen map[reflect.Type]*plan // ends the descent into recursive types
}

func (b planner) plan(t reflect.Type) (p *plan, err error) {
	if p := b.seen[t]; p != nil {
		return p, nil
	}
	p = &plan{typ: t, size: int64(t.Size())}
	b.seen[t] = p

	if own, ok := ownShape(t, b.mode); ok {
		p.shape = own
		switch {
		case own == shapeCustom && b.mode == Canonical:
			return nil, fmt.Errorf("%s writes its own msgpack, which may differ between equal values; give it MarshalText and UnmarshalText", t)
		case own == shapeText || own == shapeBinary:
			p.form, p.hasText = b.formOf(t, own), textForm.fits(t)
			p.zero, err = p.form.marshal(reflect.New(t).Elem())
			p.writesZero = err == nil
		}
		return p, nil
	}

	switch k := t.Kind(); {
	case k == reflect.Bool:
		p.shape = shapeBool
	case reflect.Int <= k && k <= reflect.Int64:
		p.shape = shapeInt
	case reflect.Uint <= k && k <= reflect.Uintptr:
		p.shape = shapeUint
	case k == reflect.Float32 || k == reflect.Float64:
		p.shape = shapeFloat
	case k == reflect.String:
		p.shape = shapeString
	case (k == reflect.Slice || k == reflect.Array) && t.Elem().Kind() == reflect.Uint8:
		p.shape = shapeBytes
	case k == reflect.Slice || k == reflect.Array:
		p.shape = shapeList
		p.elem, err = b.plan(t.Elem())
	case k == reflect.Pointer:
		p.shape = shapePointer
		p.elem, err = b.plan(t.Elem())
	case k == reflect.Map:
		p.shape = shapeMap
		if p.key, err = b.plan(t.Key()); err == nil {
			p.elem, err = b.plan(t.Elem())
		}
	case k == reflect.Struct:
		p.shape = shapeStruct
		err = b.planStruct(p)
	case k == reflect.Interface && t.NumMethod() == 0 && b.mode == Value:
		p.shape = shapeAny
	case k == reflect.Interface:
		err = fmt.Errorf("%s is an interface, so the type of its value could not be read back", t)
	default:
		err = fmt.Errorf("%s cannot be stored", t)
	}
	return p, err
}

func (b planner) formOf(t reflect.Type, own shape) *form {
	switch {
	case own == shapeBinary:
		return binaryForm
	case b.mode == Value && isBigFloat(t):
		return floatForm
	}
	return textForm
}

var timeType = reflect.TypeFor[time.Time]()

// IsText reports whether the MarshalText method of t stands for all of it.
func IsText(t reflect.Type) bool {
	p, err := planOf(t, Canonical)
	return err == nil && (p.shape == shapeText || p.shape == shapeTime)
}

// UnmarshalText reads the text of v, which is addressable and of a type that
// [IsText] accepts.
func UnmarshalText(v reflect.Value, text []byte) error {
	p, err := planOf(v.Type(), Canonical)
	if err != nil {
		return err
	}
	return p.unmarshal(textForm, v, text)
}

// unmarshal also reads the zero value of a type that writes it but refuses to
// parse it, as an unset civil date does.
func (p *plan) unmarshal(f *form, v reflect.Value, data []byte) error {
	err := f.unmarshal(v, data)
	if err != nil && p.writesZero && bytes.Equal(data, p.zero) {
		v.SetZero()
		return nil
	}
	return err
}

// ownShape reports whether t encodes and decodes itself, and how.
func ownShape(t reflect.Type, mode Mode) (shape, bool) {
	if t == timeType {
		return shapeTime, true
	}
	if inheritsMarshaler(t) {
		return 0, false
	}
	text, binary, custom := textForm.fits(t), binaryForm.fits(t), msgpackForm.fits(t)
	switch {
	case custom && mode == Value:
		return shapeCustom, true
	case text && (mode == Canonical || !binary):
		return shapeText, true
	case binary:
		return shapeBinary, true
	}
	return shapeCustom, custom
}

// inheritsMarshaler recognises a struct such as struct{ time.Time; N int },
// whose promoted methods would store the embedded field alone, zone and all.
func inheritsMarshaler(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if !f.Anonymous {
			continue
		}
		embedded := f.Type
		if embedded.Kind() == reflect.Pointer {
			embedded = embedded.Elem()
		}
		marshals := textForm.marshals(embedded) || binaryForm.marshals(embedded) || msgpackForm.marshals(embedded)
		if marshals && (t.NumField() > 1 || embedded == timeType || embedded != f.Type || inheritsMarshaler(embedded)) {
			return true
		}
	}
	return false
}
