// Package breaking finds what a change of schema means for data that is already
// in Redis, and for processes that still run the old schema.
package breaking

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// A Comparison is what differs between two schemas and matters.
type Comparison struct {
	Changes []Change // those that break come first

	// Unseen names the user's own types that stored data depends on, in order.
	// They are compared by name only.
	Unseen []string
}

// A Change points into the new schema, or into the old one for what was removed.
type Change struct {
	model.Diagnostic

	// Breaks is set if stored data is stranded or misread. Other changes need
	// care, or are easy to make by mistake.
	Breaks bool

	subject subject
}

// A subject is what a change is to: the prefix, an object, a struct or its field.
type subject struct{ section, name, field string }

func objectSubject(o *model.Object) subject { return subject{section: o.Kind.Section, name: o.Name} }

// IsTo reports whether the change is to what name stands for: "Orders",
// "locks.Orders", "Order.price" or "prefix".
func (c Change) IsTo(name string) bool {
	s := c.subject
	is := func(name string) bool { return name == s.name || s.field != "" && name == s.name+"."+s.field }
	return is(name) || is(strings.TrimPrefix(name, s.section+"."))
}

// Compare finds what changed between two schemas.
func Compare(before, after *model.Schema) Comparison {
	c := comparer{after: after, unseen: map[string]bool{}, visited: map[structPair]bool{}, said: map[Change]bool{}}
	if before.Prefix != after.Prefix {
		c.breaks(after.PrefixPos, subject{name: "prefix"}, "changed from %s to %s, which moves every key"+migrates, phrase.Quote(before.Prefix), phrase.Quote(after.Prefix))
	}
	existed, exists, added := map[subject]bool{}, map[subject]*model.Object{}, map[string]*model.Object{}
	for _, o := range before.Objects {
		existed[objectSubject(o)] = true
	}
	for _, o := range after.Objects {
		if exists[objectSubject(o)] = o; !existed[objectSubject(o)] {
			if added[o.Name] == nil || o.Variant.Family == model.Queues { // only a queue can move between sections
				added[o.Name] = o
			}
		}
	}
	for _, old := range before.Objects {
		switch now := cmp.Or(exists[objectSubject(old)], added[old.Name]); {
		case now != nil:
			c.objects(old, now)
		case old.Variant.Family == model.Limiters:
			c.say(false, before, old.Pos, objectSubject(old), "removed or renamed; under another name its usage starts empty")
		default:
			c.say(true, before, old.Pos, objectSubject(old), "removed or renamed, which strands its data (go_name renames only the Go side)")
		}
	}
	return Comparison{Changes: append(c.breaking, c.notes...), Unseen: slices.Sorted(maps.Keys(c.unseen))}
}

type comparer struct {
	after           *model.Schema
	breaking, notes []Change
	unseen          map[string]bool
	visited         map[structPair]bool
	said            map[Change]bool
}

func (c *comparer) say(breaks bool, in *model.Schema, pos model.Pos, about subject, message string) {
	message = phrase.Path(about.section, about.name) + ": " + message
	change := Change{model.Diagnostic{Source: in.Source, Pos: pos, Message: message}, breaks, about}
	switch {
	case c.said[change]:
	case breaks:
		c.breaking = append(c.breaking, change)
	default:
		c.notes = append(c.notes, change)
	}
	c.said[change] = true
}

func (c *comparer) breaks(pos model.Pos, about subject, format string, args ...any) {
	c.say(true, c.after, pos, about, fmt.Sprintf(format, args...))
}

func (c *comparer) note(pos model.Pos, about subject, format string, args ...any) {
	c.say(false, c.after, pos, about, fmt.Sprintf(format, args...))
}
