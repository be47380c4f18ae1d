package pack

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
)

// A supplement keeps what a struct's stored fields cannot: the unexported variant
// of a union, or the zone in which an embedded time is a date. It is the output of
// the struct's own methods, stored before the fields under a name with a comma,
// which no field can have. Readers that know nothing of it still find the fields.
type supplement struct {
	name    string // ",json", or "Row,json" for an embedded struct
	index   []int  // of that embedded struct
	form    *form
	skipped []int // the struct's fields that are not stored
	embeds  bool  // it embeds a type that marshals itself
}

// addSupplement reports whether t, which lies at a place in p's struct, has methods
// that can speak for its skipped fields and embedded types.
func (b planner) addSupplement(p *plan, t reflect.Type, at place, skipped []int) bool {
	embeds := inheritsMarshaler(t)
	if b.mode == Canonical || len(skipped) == 0 && !embeds {
		return false
	}
	for _, f := range forms {
		if f.fits(t) && f.declared(t) {
			s := supplement{strings.Join(at.names, ".") + "," + f.name, at.index, f, skipped, embeds}
			p.supplements = slices.Insert(p.supplements, 0, s) // the outermost is read first
			return true
		}
	}
	return false
}

func (s *supplement) in(v reflect.Value) reflect.Value {
	for _, i := range s.index {
		v = v.Field(i)
	}
	return v
}

// mayAdd is false if the stored fields are all that v has.
func (s *supplement) mayAdd(v reflect.Value) bool { return s.embeds || s.hasSkipped(v) }

func (s *supplement) hasSkipped(v reflect.Value) bool {
	return slices.ContainsFunc(s.skipped, func(i int) bool { return !s.in(v).Field(i).IsZero() })
}

// supplement adds to the n fields of v, which were written from start on, the
// supplements that the value needs. Most values need none.
func (e *encoder) supplement(p *plan, v reflect.Value, start, n int) error {
	if !slices.ContainsFunc(p.supplements, func(s supplement) bool { return s.mayAdd(v) }) {
		return nil
	}
	written := bytes.Clone(e.buf.Bytes()[start:])
	bare, whole, err := bareAndWhole(p, v, written)
	if err != nil {
		return err
	}
	var names []string
	var contents [][]byte
	for _, s := range p.supplements {
		if !s.mayAdd(v) {
			continue
		}
		data, err := s.needed(bare, whole)
		if err != nil {
			return err
		}
		if data != nil {
			names, contents = append(names, s.name), append(contents, data)
		}
	}
	if names == nil {
		return nil
	}
	e.buf.Truncate(start)
	err = e.wire.EncodeMapLen(n + len(names))
	for i, name := range names {
		err = errors.Join(err, e.wire.EncodeString(name), e.textOrBytes(contents[i]))
	}
	e.buf.Write(written[headerSize(written[0]):])
	return err
}

// bareAndWhole returns v as its written fields alone bring it back, and as it
// should come back. They differ only in what a supplement can keep.
func bareAndWhole(p *plan, v reflect.Value, written []byte) (bare, whole reflect.Value, err error) {
	bare, whole = reflect.New(p.typ).Elem(), reflect.New(p.typ).Elem()
	if e := decodeInto(p, written, bare); e != nil {
		return bare, whole, unreadable(p.typ, e)
	}
	whole.Set(v)
	for _, f := range p.fields {
		if !f.yields {
			whole.FieldByIndex(f.index).Set(bare.FieldByIndex(f.index))
		}
	}
	return bare, whole, nil
}

// needed returns the supplement, or nil if the type's own methods see no loss.
func (s *supplement) needed(bare, whole reflect.Value) ([]byte, error) {
	t := s.in(whole).Type()
	data, err := s.form.marshal(s.in(whole))
	if err != nil {
		return nil, err
	}
	if without, err := s.form.marshal(s.in(bare)); err == nil && bytes.Equal(data, without) {
		return nil, nil
	}
	if err := s.form.unmarshal(reflect.New(t).Elem(), data); err != nil {
		return nil, unreadable(t, err)
	}
	return append([]byte{}, data...), nil
}

func headerSize(code byte) int { return 1 + int(layouts[code].lengthBytes) }

// supplement reads the value of the unknown name into v if it is a supplement,
// and otherwise skips it.
func (d *decoder) supplement(p *plan, v reflect.Value, name []byte) (read bool, err error) {
	i := slices.IndexFunc(p.supplements, func(s supplement) bool { return s.name == string(name) })
	if i < 0 {
		_, err := d.takeValue()
		return false, err
	}
	data, err := d.takeBytes()
	if err != nil {
		return false, err
	}
	s := &p.supplements[i]
	return true, s.form.unmarshal(s.in(v), data)
}
