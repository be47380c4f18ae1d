package breaking

import (
	"slices"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

type structPair struct {
	old, now  *model.Struct
	canonical bool
}

// same reports whether two types, which may be nil, have the same shape.
// Structs from the types section match whatever their names; what differs
// inside them is reported at the field.
func (c *comparer) same(old, now *model.Type, canonical bool) bool {
	if old == nil || now == nil {
		return old == now
	}
	if old.Form != now.Form || old.Len != now.Len || old.Package != now.Package {
		return false
	}
	if now.Form == model.Declared {
		c.structs(structPair{old.Struct, now.Struct, canonical})
		return true
	}
	if model.Unalias(old.Name) != model.Unalias(now.Name) {
		return false
	}
	if now.IsOpaque() && now.Package != "time" {
		c.unseen[now.String()] = true
	}
	return slices.EqualFunc(old.Parts(), now.Parts(), func(a, b *model.Type) bool { return c.same(a, b, canonical) })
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
			if !c.same(old.Type, now.Type, p.canonical) {
				c.breaks(now.Type.Pos, it, "field %s changed from %s to %s", phrase.Quote(old.Name), old.Type, now.Type)
			}
		case p.canonical:
			c.breaks(p.now.Pos, it, "field %s was removed, and it is part of stored keys or members", phrase.Quote(old.Name))
		case len(added) > 0:
			heir := added[max(slices.IndexFunc(added, func(f *model.Field) bool { return f.Type.String() == old.Type.String() }), 0)]
			c.note(heir.Pos, it, `field %s was removed and %s added, which reads as zero in what is stored; to rename it in Go only, write "%s: {type: ..., go_name: %s}"`,
				phrase.Quote(old.Name), phrase.Quote(heir.Name), phrase.Shorten(old.Name), phrase.Shorten(heir.GoName))
		default:
			c.note(p.now.Pos, it, "field %s was removed, so its stored values are ignored", phrase.Quote(old.Name))
		}
	}
}
