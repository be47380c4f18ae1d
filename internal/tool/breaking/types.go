package breaking

import (
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// An encoding is how a type is stored, which decides what may change in it.
type encoding int

const (
	canonical encoding = iota // params, keys and members, whose bytes must stay the same
	builtIn                   // msgpack or JSON
	unknown                   // the user's own codec
)

// encodingOf says how the values of o are stored. Those that go through no codec are members.
func encodingOf(o *model.Object) encoding {
	switch {
	case o.Codec.Type != nil:
		return unknown
	case o.Codec.Name == "":
		return canonical
	}
	return builtIn
}

type structPair struct {
	old, now *model.Struct
	encoding encoding
}

// reads reports whether a whole key or value of type now reads all that was stored as old. Either
// may be nil. Structs from the types section match whatever their names; what differs inside them is
// reported at the field.
func (c *comparer) reads(old, now *model.Type, in encoding) bool {
	if old == nil || now == nil {
		return old == now
	}
	if mayBePlain(old) != mayBePlain(now) { // an int is plain text, and a *int is not
		return false
	}
	return c.readsPart(old, now, in)
}

func mayBePlain(t *model.Type) bool { return t.Form == model.Builtin || t.IsOpaque() }

// readsPart is reads for a field or an element.
func (c *comparer) readsPart(old, now *model.Type, in encoding) bool {
	if in == builtIn {
		old, now = pointee(old), pointee(now)
	}
	switch {
	case old.Form != now.Form || old.Len != now.Len || old.Package != now.Package:
		return false
	case now.Form == model.Declared:
		c.structs(structPair{old.Struct, now.Struct, in})
		return true
	case model.Unalias(old.Name) != model.Unalias(now.Name):
		return old.IsNumber() && now.IsNumber() && widens(model.Unalias(old.Name), model.Unalias(now.Name), in)
	case now.Form == model.Slice || now.Form == model.Array:
		if old.Elem.Is("uint8") != now.Elem.Is("uint8") { // bytes are not stored as a list
			return false
		}
	case now.IsOpaque():
		if now.Package != "time" {
			c.unseen[now.String()] = true
		}
		if in == builtIn { // it may do anything with its type arguments
			in = unknown
		}
	}
	return slices.EqualFunc(old.Parts(), now.Parts(), func(a, b *model.Type) bool { return c.readsPart(a, b, in) })
}

func pointee(t *model.Type) *model.Type {
	if t.Form == model.Pointer {
		return t.Elem
	}
	return t
}

// magnitudeBits is how many bits each integer type has besides its sign.
var magnitudeBits = map[string]int{
	"int8": 7, "int16": 15, "int32": 31, "int64": 63, "int": 63,
	"uint8": 8, "uint16": 16, "uint32": 32, "uint64": 64, "uint": 64,
}

// widens reports whether every number of one type is read unchanged as the other. Integers are stored
// by their value, whatever their type.
func widens(old, now string, in encoding) bool {
	was, is := magnitudeBits[old], magnitudeBits[now]
	switch {
	case in == unknown:
		return false
	case was == 0 || is == 0:
		return in == builtIn && old == "float32" && now == "float64"
	}
	return was <= is && (strings.HasPrefix(old, "u") || !strings.HasPrefix(now, "u"))
}

func fieldsByName(s *model.Struct) map[string]*model.Field {
	fields := map[string]*model.Field{}
	for _, f := range s.Fields {
		fields[f.Name] = f
	}
	return fields
}

func (c *comparer) structs(p structPair) {
	if c.visited[p] {
		return
	}
	c.visited[p] = true
	had, has := fieldsByName(p.old), fieldsByName(p.now)
	shared := slices.ContainsFunc(p.old.Fields, func(f *model.Field) bool { return has[f.Name] != nil })
	if !shared && len(p.old.Fields) > 0 {
		c.breaks(p.now.Pos, subject{section: "types", name: p.now.Name}, "has none of the fields that were stored for %s", phrase.Shorten(p.old.Name))
		return
	}
	added := slices.DeleteFunc(slices.Clone(p.now.Fields), func(f *model.Field) bool { return had[f.Name] != nil })
	for _, old := range p.old.Fields {
		it := subject{"types", p.now.Name, old.Name}
		switch now := has[old.Name]; {
		case now != nil:
			if !c.readsPart(old.Type, now.Type, p.encoding) {
				c.breaks(now.Type.Pos, it, "field %s changed from %s to %s", phrase.Quote(old.Name), old.Type, now.Type)
			}
		case p.encoding == canonical:
			c.breaks(p.now.Pos, it, "field %s was removed, and it is part of stored keys or members", phrase.Quote(old.Name))
		case len(added) > 0:
			heir := added[max(slices.IndexFunc(added, func(f *model.Field) bool { return f.Type.String() == old.Type.String() }), 0)]
			c.breaks(heir.Pos, it, `field %s was removed and %s added, which reads as zero in what is stored; to rename it in Go only, write "%s: {type: ..., go_name: %s}"`,
				phrase.Quote(old.Name), phrase.Quote(heir.Name), phrase.Shorten(old.Name), phrase.Shorten(heir.GoName))
		default:
			c.note(p.now.Pos, it, "field %s was removed, so its stored values are ignored", phrase.Quote(old.Name))
		}
	}
}
