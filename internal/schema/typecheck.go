package schema

import "cmp"

// A role is what an object does with a type.
type role int

const (
	asValue  role = iota // encoded by a codec
	asMember             // turned into canonical bytes: params and set members
	asKey                // the same, and also the key of Go maps
)

// A use is a type in a role. It is checked once every struct has been read.
type use struct {
	t    *Type
	role role
	path string
}

// maxInline bounds the values that a type holds in place, far below what the
// compiler refuses.
const maxInline = 1 << 20

// facts are about what a type holds in place, not behind a reference.
type facts struct {
	incomparable *Type // a part that == refuses, or compares by address
	inline       int64 // values held in place, up to just over maxInline
	depth        int   // structs held in place
}

type typeChecker struct {
	*loader
	structs map[*Struct]*facts // nil while a struct's own fields are being visited
	untyped map[*Struct]bool
}

func (l *loader) checkTypes() {
	c := typeChecker{loader: l, structs: map[*Struct]*facts{}}
	for _, s := range l.schema.Structs {
		c.structFacts(s)
	}
	c.findUntyped()
	for _, u := range l.uses {
		c.checkParts(u.t, u.path)
		if part := c.facts(u.t).incomparable; u.role == asKey && part != nil {
			l.errorf(u.t.Pos, u.path, "%s cannot be a key: Go does not compare %s by value", shorten(u.t.String()), shorten(part.String()))
		} else if u.role != asValue && c.holdsUntyped(u.t) {
			l.errorf(u.t.Pos, u.path, "%s cannot be a key, a param or a member: an interface has no canonical form", shorten(u.t.String()))
		}
	}
}

// parts returns the types that t is spelled from.
func (t *Type) parts() []*Type {
	switch {
	case t.Key != nil:
		return []*Type{t.Key, t.Elem}
	case t.Elem != nil:
		return []*Type{t.Elem}
	}
	return t.Args
}

// checkParts finds the map keys and arrays inside t that Go would refuse.
func (c *typeChecker) checkParts(t *Type, path string) {
	if t.Form == Map && c.facts(t.Key).incomparable != nil {
		c.errorf(t.Pos, path, "%s cannot be the key of a Go map", shorten(t.Key.String()))
	}
	if t.Form == Array && c.facts(t).inline > maxInline {
		c.errorf(t.Pos, path, "%s holds more than the limit of %d values in place; use a slice", shorten(t.String()), maxInline)
		return
	}
	for _, part := range t.parts() {
		c.checkParts(part, path)
	}
}

func (c *typeChecker) facts(t *Type) facts {
	switch t.Form {
	case Pointer, Slice, Map:
		return facts{incomparable: t, inline: 1}
	case Array:
		f := c.facts(t.Elem)
		f.inline = min(f.inline*int64(max(t.Len, 1)), maxInline+1)
		return f
	case Declared:
		if f, seen := c.structs[t.Struct]; seen && f == nil {
			c.errorf(t.Pos, join("types", t.Struct.Name), "the struct contains itself; use a pointer or a slice%s", didYouMean("*"+t.Name))
			return facts{inline: 1}
		}
		return c.structFacts(t.Struct)
	}
	return facts{inline: 1}
}

func (c *typeChecker) structFacts(s *Struct) facts {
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
		c.errorf(s.Pos, join("types", s.Name), "the struct holds more than the limit of %d values in place", maxInline)
	}
	if all.depth == maxTypeDepth+1 {
		c.errorf(s.Pos, join("types", s.Name), "structs are nested deeper than the limit of %d levels", maxTypeDepth)
	}
	c.structs[s] = &all
	return all
}

// findUntyped marks the structs that hold an interface, however indirectly. It
// works from the inside out, because structs may refer to each other in a ring.
func (c *typeChecker) findUntyped() {
	c.untyped = map[*Struct]bool{}
	users := map[*Struct][]*Struct{}
	var found []*Struct
	for _, s := range c.schema.Structs {
		for _, f := range s.Fields {
			f.Type.walk(func(t *Type) {
				if t.is("any") {
					found = append(found, s)
				} else if t.Form == Declared {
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

func (c *typeChecker) holdsUntyped(t *Type) (found bool) {
	t.walk(func(t *Type) { found = found || t.is("any") || c.untyped[t.Struct] })
	return found
}

// walk visits t, which may be nil, and the types that it is spelled from.
func (t *Type) walk(visit func(*Type)) {
	if t == nil {
		return
	}
	visit(t)
	for _, part := range t.parts() {
		part.walk(visit)
	}
}
