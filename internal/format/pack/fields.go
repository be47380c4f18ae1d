package pack

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A field is a stored field of a struct, or of a struct embedded in it.
type field struct {
	name string
	place
	plan     *plan
	omitZero bool
	yields   bool // to what a supplement has put there
}

// A place is the way to a field through embedded structs.
type place struct {
	index []int
	names []string // of the embedded structs
}

func (b planner) planStruct(p *plan) error {
	if err := b.addFields(p, p.typ, place{}); err != nil {
		return err
	}
	qualifyShadowed(p.fields)
	if b.mode == Canonical {
		slices.SortFunc(p.fields, func(x, y field) int { return cmp.Compare(x.name, y.name) })
	}
	p.byName = make(map[string]*field, len(p.fields))
	for i := range p.fields {
		f := &p.fields[i]
		if p.byName[f.name] != nil {
			return fmt.Errorf("%s has two fields stored as %q; rename one with a msgpack tag", p.typ, f.name)
		}
		p.byName[f.name] = f
	}
	p.hasText = len(p.supplements) > 0 && p.supplements[0].name == ",text"
	return nil
}

// qualifyShadowed leaves each name to the outermost field, as Go does. A field
// that it hides is stored as Go would select it, such as "Row.ID".
func qualifyShadowed(fields []field) {
	outermost := map[string]int{}
	for _, f := range fields {
		if depth, seen := outermost[f.name]; !seen || len(f.index) < depth {
			outermost[f.name] = len(f.index)
		}
	}
	for i, f := range fields {
		if len(f.index) > outermost[f.name] {
			fields[i].name, fields[i].omitZero = strings.Join(f.names, ".")+"."+f.name, true
		}
	}
}

// addFields adds to p the fields of t, which is p's struct or lies embedded in it.
func (b planner) addFields(p *plan, t reflect.Type, at place) error {
	hidden, before := "", len(p.fields)+len(p.supplements)
	var (
		skipped    []int
		unexported [][]int
	)
	for f := range t.Fields() {
		if f.Tag.Get("msgpack") == "-" || f.Name == "_" || f.Type.PkgPath() == "sync" && strings.HasSuffix(f.Type.Name(), "Mutex") {
			continue
		}
		tag := cmp.Or(f.Tag.Get("msgpack"), f.Tag.Get("json"))
		name, options, _ := strings.Cut(tag, ",")
		here := place{slices.Concat(at.index, f.Index), at.names}
		_, own := ownShape(f.Type, b.mode)

		switch {
		case tag == "-":
			if skipped = append(skipped, f.Index[0]); !holdsData(f) {
				continue
			}
			if b.mode == Canonical {
				return errUntagged(t, f.Name, "different values would be stored as one")
			}
			if f.IsExported() || f.Anonymous {
				p.ignored = append(p.ignored, here.index)
			}
		case f.Anonymous && f.Type.Kind() == reflect.Struct && !own && (name == "" || !f.IsExported()):
			here.names = append(slices.Clip(at.names), f.Name)
			if err := b.addFields(p, f.Type, here); err != nil {
				return err
			}
		case f.IsExported():
			fp, err := b.plan(f.Type)
			if err != nil {
				return inField(f.Name, err)
			}
			p.fields = append(p.fields, field{
				name: cmp.Or(name, f.Name), place: here, plan: fp,
				omitZero: b.mode == Canonical || slices.Contains(strings.Split(options, ","), "omitempty"),
				yields:   f.Anonymous || fp.shape == shapeAny,
			})
		case f.Anonymous && f.Type.Kind() == reflect.Pointer:
			return fmt.Errorf("%s embeds a pointer to the unexported %s, which could not be read back", t, f.Type.Elem())
		default:
			if hidden, skipped = f.Name, append(skipped, f.Index[0]); HidesData(t, f) {
				unexported = append(unexported, here.index)
			}
		}
	}
	switch {
	case b.addSupplement(p, t, at, skipped) || hidden == "":
	case len(p.fields)+len(p.supplements) == before:
		return fmt.Errorf("%s has only unexported fields, so nothing of it would be stored; export them or give it MarshalText and UnmarshalText", t)
	case inheritsMarshaler(t):
		return fmt.Errorf("%s has the unexported field %s and embeds a type that marshals itself, so part of it would be lost; give the embedded field a name", t, hidden)
	case b.mode == Canonical:
		return fmt.Errorf("%s has the unexported field %s, so different values would be stored as one; export it or tag it `msgpack:\"-\"`", t, hidden)
	default:
		p.ignored = append(p.ignored, unexported...)
	}
	return nil
}

// holdsData is false for the bookkeeping in older generated protobuf code, which nobody can tag.
func holdsData(f reflect.StructField) bool { return f.Type.Size() > 0 && f.Name != "XXX_sizecache" }

// HidesData reports whether an unexported field of t may hold something that a reader would miss. That leaves out
// what no codec stores, and the bookkeeping of generated protobuf code.
func HidesData(t reflect.Type, f reflect.StructField) bool {
	generated := t.Field(0).Name == "state" && t.Field(0).Type.Name() == "MessageState"
	held := f.Type
	if held.Kind() == reflect.Pointer {
		held = held.Elem()
	}
	return holdsData(f) && !generated && held.Kind() != reflect.Func && held.Kind() != reflect.Chan &&
		(held.PkgPath() != "sync" || held.Name() == "Map")
}

// ErrUnexported refuses a value in an unexported field. The tag is the codec's own.
func ErrUnexported(t reflect.Type, field, tag string) error {
	return fmt.Errorf("%s.%s is unexported, so its value would be lost; export it, or tag it `%s:\"-\"` to leave it out", t, field, tag)
}

// errUntagged refuses a field whose json tag, which may be meant for an API, would keep it out of Redis.
func errUntagged(t reflect.Type, field, harm string) error {
	return fmt.Errorf("%s.%s is tagged `json:\"-\"`, so %s; add `msgpack:\"%s\"` to store it, or `msgpack:\"-\"` to leave it out",
		t, field, harm, field)
}

// hasIgnored reports whether v has something in a field that is unexported, or that only a json tag keeps out.
func (p *plan) hasIgnored(v reflect.Value) bool {
	return slices.ContainsFunc(p.ignored, func(index []int) bool { return !IsEmpty(v.FieldByIndex(index)) })
}

// checkIgnored refuses v if such a field is lost from the written bytes. A supplement may have kept it.
func (p *plan) checkIgnored(v reflect.Value, written []byte) error {
	back := reflect.New(p.typ).Elem()
	if err := decodeInto(p, written, back); err != nil {
		return unreadable(p.typ, err)
	}
	for _, index := range p.ignored {
		switch f := p.typ.FieldByIndex(index); {
		case IsEmpty(v.FieldByIndex(index)) || !IsEmpty(back.FieldByIndex(index)):
		case f.Tag.Get("json") == "-":
			return errUntagged(p.typ, f.Name, "its value would be lost")
		default:
			return ErrUnexported(p.typ, f.Name, "msgpack")
		}
	}
	return nil
}

// IsEmpty reports whether v is zero, or a map or slice without elements.
func IsEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0
}

// isZero reports whether v means the same as a field that is left out.
func (p *plan) isZero(v reflect.Value) bool {
	switch p.shape {
	case shapeFloat:
		return v.Float() == 0
	case shapeTime:
		return timeAt(v).IsZero()
	case shapeText, shapeBinary:
		if v.IsZero() {
			return true
		}
		data, err := p.form.marshal(v)
		return err == nil && p.zero != nil && bytes.Equal(data, p.zero)
	case shapeStruct:
		if p.hasIgnored(v) || slices.ContainsFunc(p.supplements, func(s supplement) bool { return s.hasSkipped(v) }) {
			return false
		}
		return !slices.ContainsFunc(p.fields, func(f field) bool { return !f.plan.isZero(v.FieldByIndex(f.index)) })
	case shapeBytes, shapeList, shapeMap:
		if v.Kind() != reflect.Array {
			return v.Len() == 0
		}
		if p.shape == shapeList {
			for i := range v.Len() {
				if !p.elem.isZero(v.Index(i)) {
					return false
				}
			}
			return true
		}
	}
	return v.IsZero()
}

func timeAt(v reflect.Value) *time.Time { return v.Addr().Interface().(*time.Time) }
