package pack

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
)

// ErrNaN refuses NaN where a value identifies something.
var ErrNaN = errors.New("NaN is not equal to itself")

type encoder struct {
	buf     bytes.Buffer
	wire    *msgpack.Encoder // writes to buf
	mode    Mode
	memory  int64 // what decoding will allocate
	untyped bool  // inside an interface, where the reader will not know the type
}

var encoders = sync.Pool{New: func() any {
	e := new(encoder)
	e.wire = msgpack.NewEncoder(&e.buf)
	e.wire.SetCustomStructTag("json")
	return e
}}

// Marshal encodes v. In both modes integers are compact and maps are sorted.
func Marshal[T any](v T, mode Mode) ([]byte, error) { return marshal(reflect.ValueOf(&v).Elem(), mode) }

// MarshalHeld is Marshal for the type of the value in an interface, which is not nil.
func MarshalHeld(held any, mode Mode) ([]byte, error) {
	v := reflect.New(reflect.TypeOf(held)).Elem()
	v.Set(reflect.ValueOf(held))
	return marshal(v, mode)
}

func marshal(v reflect.Value, mode Mode) (data []byte, err error) {
	p, err := planOf(v.Type(), mode)
	if err != nil {
		return nil, err
	}
	defer Recover(&err)
	e := encoders.Get().(*encoder)
	e.buf.Reset()
	e.mode, e.memory, e.untyped = mode, 0, false
	if err := e.encode(p, v, 0); err != nil {
		return nil, err
	}
	if e.memory > memoryLimit(e.buf.Len()) {
		return nil, errMemory
	}
	if e.buf.Cap() > 64<<10 {
		return e.buf.Bytes(), nil // too large to keep in the pool
	}
	data = bytes.Clone(e.buf.Bytes())
	encoders.Put(e)
	return data, nil
}

// encode writes v, which is addressable.
func (e *encoder) encode(p *plan, v reflect.Value, depth int) error {
	if depth > maxDepth {
		return errDepth
	}
	if e.untyped && p.hasText {
		text, err := textForm.marshal(v)
		return errors.Join(err, e.wire.EncodeString(string(text)))
	}
	switch p.shape {
	case shapeBool:
		return e.wire.EncodeBool(v.Bool())
	case shapeInt:
		return e.wire.EncodeInt(v.Int())
	case shapeUint:
		return e.wire.EncodeUint(v.Uint())
	case shapeFloat:
		return e.float(v)
	case shapeString:
		return e.wire.EncodeString(v.String())
	case shapeTime:
		return e.wire.EncodeTime(*timeAt(v))
	case shapeStruct:
		return e.fields(p, v, depth)
	case shapeText, shapeBinary:
		return e.marshaled(p, v)
	case shapeCustom:
		return e.custom(p, v, depth)
	}

	if v.Kind() != reflect.Array && v.IsNil() && (e.mode == Value || p.shape == shapePointer) {
		return e.wire.EncodeNil()
	}
	switch p.shape {
	case shapeBytes:
		return e.bytes(v.Bytes())
	case shapeList:
		return e.list(p, v, depth)
	case shapeMap:
		return e.entries(p, v, depth)
	case shapePointer:
		e.memory += p.elem.size
		return e.encode(p.elem, v.Elem(), depth+1)
	default:
		return e.dynamic(v.Elem(), depth)
	}
}

func (e *encoder) float(v reflect.Value) error {
	f := v.Float()
	if e.mode == Canonical {
		if math.IsNaN(f) {
			return ErrNaN
		}
		if f == 0 {
			f = 0 // drops the sign of -0
		}
	}
	if v.Kind() == reflect.Float32 {
		return e.wire.EncodeFloat32(float32(f))
	}
	return e.wire.EncodeFloat64(f)
}

func (e *encoder) bytes(data []byte) error {
	err := e.wire.EncodeBytesLen(len(data))
	e.buf.Write(data)
	return err
}

func (e *encoder) textOrBytes(data []byte) error {
	if utf8.Valid(data) {
		return e.wire.EncodeString(string(data))
	}
	return e.bytes(data)
}

// marshaled writes a text or binary type. A key need not be readable to be of use.
func (e *encoder) marshaled(p *plan, v reflect.Value) error {
	data, err := p.form.marshal(v)
	if err != nil {
		return err
	}
	if e.mode == Value && !e.untyped && !v.IsZero() {
		if err := p.form.unmarshal(reflect.New(p.typ).Elem(), data); err != nil {
			return unreadable(p.typ, err)
		}
	}
	return e.bytes(data)
}

func (e *encoder) custom(p *plan, v reflect.Value, depth int) error {
	start := e.buf.Len()
	if err := e.wire.EncodeValue(v.Addr()); err != nil {
		return err
	}
	written := e.buf.Bytes()[start:]
	if err := validate(written, depth); err != nil {
		return fmt.Errorf("%s did not write one msgpack value: %w", p.typ, err)
	}
	if e.untyped {
		if _, err := Unmarshal[any](written, Value); err != nil {
			return fmt.Errorf("%s could not be read back from an interface: %w", p.typ, err)
		}
	} else if err := decodeInto(p, written, reflect.New(p.typ).Elem()); err != nil {
		return unreadable(p.typ, err)
	}
	return nil
}

// dynamic writes the value found in an interface.
func (e *encoder) dynamic(held reflect.Value, depth int) error {
	p, err := planOf(held.Type(), e.mode)
	if err != nil {
		return err
	}
	v := reflect.New(p.typ).Elem()
	v.Set(held)
	outer := e.untyped
	e.untyped = true
	err = e.encode(p, v, depth+1)
	e.untyped = outer
	return err
}

func (e *encoder) list(p *plan, v reflect.Value, depth int) error {
	n := v.Len()
	if v.Kind() == reflect.Slice {
		e.memory += int64(n) * p.elem.size
	}
	err := e.wire.EncodeArrayLen(n)
	for i := 0; i < n && err == nil; i++ {
		err = e.encode(p.elem, v.Index(i), depth+1)
	}
	return err
}

func (e *encoder) fields(p *plan, v reflect.Value, depth int) error {
	var room [32]*field
	stored := room[:0]
	for i := range p.fields {
		if f := &p.fields[i]; !f.omitZero || !f.plan.isZero(v.FieldByIndex(f.index)) {
			stored = append(stored, f)
		}
	}
	start := e.buf.Len()
	if err := e.wire.EncodeMapLen(len(stored)); err != nil {
		return err
	}
	for _, f := range stored {
		if err := e.wire.EncodeString(f.name); err != nil {
			return err
		}
		if err := e.encode(f.plan, v.FieldByIndex(f.index), depth+1); err != nil {
			return inField(f.name, err)
		}
	}
	if p.supplements != nil {
		if err := e.supplement(p, v, start, len(stored)); err != nil {
			return err
		}
	}
	if p.hasIgnored(v) {
		return p.checkIgnored(v, e.buf.Bytes()[start:])
	}
	return nil
}

// entries writes a map in the order of its encoded keys.
func (e *encoder) entries(p *plan, v reflect.Value, depth int) error {
	n := v.Len()
	e.memory += int64(n) * (p.key.size + p.elem.size)
	if err := e.wire.EncodeMapLen(n); err != nil || n == 0 {
		return err
	}

	type span struct{ key, value, end int } // offsets from start
	start, spans := e.buf.Len(), make([]span, 0, 8)
	key, value := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for it := v.MapRange(); it.Next(); {
		key.SetIterKey(it)
		value.SetIterValue(it)
		s := span{key: e.buf.Len() - start}
		if err := e.encode(p.key, key, depth+1); err != nil {
			return err
		}
		if (e.untyped || p.key.shape == shapeAny) && !isHashable(e.buf.Bytes()[start+s.key]) {
			return fmt.Errorf("a key of a %s would come back from an interface as a slice or a map", p.typ)
		}
		s.value = e.buf.Len() - start
		if err := e.encode(p.elem, value, depth+1); err != nil {
			return err
		}
		s.end = e.buf.Len() - start
		spans = append(spans, s)
	}

	// The sorted copy goes after the unsorted entries, then moves over them.
	size := e.buf.Len() - start
	e.buf.Grow(size)
	unsorted, sorted := e.buf.Bytes()[start:], e.buf.AvailableBuffer()
	byKey := func(a, b span) int { return bytes.Compare(unsorted[a.key:a.value], unsorted[b.key:b.value]) }
	slices.SortFunc(spans, byKey)
	for i, s := range spans {
		if i > 0 && byKey(spans[i-1], s) == 0 {
			return fmt.Errorf("two keys of a %s would be stored as one", p.typ)
		}
		sorted = append(sorted, unsorted[s.key:s.end]...)
	}
	copy(unsorted, sorted)
	return nil
}
