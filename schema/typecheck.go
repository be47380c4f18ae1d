package schema

import (
	"cmp"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// A use is a type in a role. It is checked once every struct has been read.
type use struct {
	t    *model.Type
	role model.Role
	path string
}

// maxInline bounds the values that a type holds in place, far below what the
// compiler refuses.
const maxInline = 1 << 20

// facts are about what a type holds in place, not behind a reference.
type facts struct {
	incomparable *model.Type // a part that == refuses, or compares by address
	inline       int64       // values held in place, up to just over maxInline
	depth        int         // structs held in place
}

type typeChecker struct {
	*loader
	structs map[*model.Struct]*facts // nil while a struct's own fields are being visited
	untyped map[*model.Struct]bool
}

func (l *loader) checkTypes() {
	c := typeChecker{loader: l, structs: map[*model.Struct]*facts{}}
	for _, s := range l.schema.Structs {
		c.structFacts(s)
	}
	c.findUntyped()
	for _, o := range l.schema.Objects {
		c.checkLabels(o)
	}
	for _, u := range l.uses {
		c.checkParts(u.t, u.path)
		if part := c.facts(u.t).incomparable; u.role == model.AsKey && part != nil {
			l.errorf(u.t.Pos, u.path, "%s cannot be a key: Go does not compare %s by value", phrase.Shorten(u.t.String()), phrase.Shorten(part.String()))
		} else if u.role != model.AsValue && c.holdsUntyped(u.t) {
			l.errorf(u.t.Pos, u.path, "%s cannot be a key, a param or a member: an interface has no canonical form", phrase.Shorten(u.t.String()))
		}
	}
}

// checkParts finds the map keys and arrays inside t that Go would refuse.
func (c *typeChecker) checkParts(t *model.Type, path string) {
	if t.Form == model.Map && c.facts(t.Key).incomparable != nil {
		c.errorf(t.Pos, path, "%s cannot be the key of a Go map", phrase.Shorten(t.Key.String()))
	}
	if t.Form == model.Array && c.facts(t).inline > maxInline {
		c.errorf(t.Pos, path, "%s holds more than the limit of %d values in place; use a slice", phrase.Shorten(t.String()), maxInline)
		return
	}
	for _, part := range t.Parts() {
		c.checkParts(part, path)
	}
}

func (c *typeChecker) facts(t *model.Type) facts {
	switch t.Form {
	case model.Pointer, model.Slice, model.Map:
		return facts{incomparable: t, inline: 1}
	case model.Array:
		f := c.facts(t.Elem)
		f.inline = min(f.inline*int64(max(t.Len, 1)), maxInline+1)
		return f
	case model.Declared:
		if f, seen := c.structs[t.Struct]; seen && f == nil {
			c.errorf(t.Pos, phrase.Path("types", t.Struct.Name), "the struct contains itself; use a pointer or a slice%s", phrase.DidYouMean("*"+t.Name))
			return facts{inline: 1}
		}
		return c.structFacts(t.Struct)
	}
	return facts{inline: 1}
}

func (c *typeChecker) structFacts(s *model.Struct) facts {
	if f := c.structs[s]; f != nil {
		return *f
	}
	c.structs[s] = nil
	var all, largest facts
	for _, field := range s.Fields {
		if field.Type != nil {
			f := c.facts(field.Type)
			all.incomparable = cmp.Or(all.incomparable, f.incomparable)
			all.inline = min(all.inline+f.inline, maxInline+1)
			largest.inline, largest.depth = max(largest.inline, f.inline), max(largest.depth, f.depth)
		}
	}
	all.inline, all.depth = max(all.inline, 1), largest.depth+1
	// Only the struct that first crosses a limit is reported.
	if all.inline > maxInline && largest.inline <= maxInline {
		c.errorf(s.Pos, phrase.Path("types", s.Name), "the struct holds more than the limit of %d values in place", maxInline)
	}
	if all.depth == maxTypeDepth+1 {
		c.errorf(s.Pos, phrase.Path("types", s.Name), "structs are nested deeper than the limit of %d levels", maxTypeDepth)
	}
	c.structs[s] = &all
	return all
}

// findUntyped marks the structs that hold an interface, however indirectly. It
// works from the inside out, because structs may refer to each other in a ring.
func (c *typeChecker) findUntyped() {
	c.untyped = map[*model.Struct]bool{}
	users := map[*model.Struct][]*model.Struct{}
	var found []*model.Struct
	for _, s := range c.schema.Structs {
		for _, f := range s.Fields {
			f.Type.Walk(func(t *model.Type) {
				if t.Is("any") {
					found = append(found, s)
				} else if t.Form == model.Declared {
					users[t.Struct] = append(users[t.Struct], s)
				}
			})
		}
	}
	for ; len(found) > 0; found = found[1:] {
		if s := found[0]; !c.untyped[s] {
			c.untyped[s] = true
			found = append(found, users[s]...)
		}
	}
}

func (c *typeChecker) holdsUntyped(t *model.Type) (found bool) {
	t.Walk(func(t *model.Type) { found = found || t.Is("any") || c.untyped[t.Struct] })
	return found
}
