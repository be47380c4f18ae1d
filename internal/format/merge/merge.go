// Package merge lets a program change a stored value without erasing the fields that it does not know,
// such as those that a newer version of it has written.
package merge

import (
	"bytes"
	"slices"
)

// A Syntax takes encoded values apart, and puts them together.
type Syntax interface {
	// Split returns the parts of a valid value, with the Kind Scalar if it has none.
	Split(value []byte) Node
	Join(Node) []byte

	// Matches reports whether a reader takes a stored name for one of its own that is spelled otherwise.
	Matches(stored, known string) bool
}

// Kind says what an encoded value is.
type Kind int

// The kinds of value. An Object is a struct or a map.
const (
	Scalar Kind = iota
	List
	Object
)

// A Node is one level of a value.
type Node struct {
	Kind  Kind
	Parts []Part
}

// A Part is an element of a list, or a member of an object with its name.
type Part struct {
	Name  string
	Value []byte
}

func (n Node) byName() map[string][]byte {
	values := make(map[string][]byte, len(n.Parts))
	for _, p := range n.Parts {
		values[p.Name] = p.Value
	}
	return values
}

// Values applies to stored the change from known to next. Known is stored as the program would write
// it back unchanged, so what only stored has is unknown to the program.
func Values(s Syntax, stored, known, next []byte) []byte {
	switch {
	case bytes.Equal(known, next):
		return stored
	case stored == nil || bytes.Equal(stored, known):
		return next
	}
	old, now := s.Split(stored), s.Split(next)
	var seen Node // stays empty for a field that was left out because it seemed to be zero
	if known != nil {
		seen = s.Split(known)
	}
	switch {
	case old.Kind == Object && now.Kind == Object:
		return s.Join(Node{Object, members(s, old, seen, now)})
	case old.Kind == List && now.Kind == List && len(old.Parts) == len(seen.Parts):
		for i, from := range origins(s, seen.Parts, now.Parts) {
			if from >= 0 {
				now.Parts[i].Value = Values(s, old.Parts[from].Value, seen.Parts[from].Value, now.Parts[i].Value)
			}
		}
		return s.Join(now)
	}
	return next
}

// members returns those of next, with the unknown ones around them. Those that stood first stay first.
func members(s Syntax, stored, known, next Node) []Part {
	was, seen, is := stored.byName(), known.byName(), next.byName()
	missing := slices.DeleteFunc(slices.Clone(known.Parts), func(p Part) bool { return was[p.Name] != nil })
	var before, after []Part
	unknown := &before
	for _, p := range stored.Parts {
		if seen[p.Name] != nil || is[p.Name] != nil {
			unknown = &after
		} else if i := slices.IndexFunc(missing, func(k Part) bool { return s.Matches(p.Name, k.Name) }); i >= 0 {
			was[missing[i].Name], unknown = p.Value, &after
		} else {
			*unknown = append(*unknown, p)
		}
	}
	for i, p := range next.Parts {
		if old := was[p.Name]; old != nil {
			next.Parts[i].Value = Values(s, old, seen[p.Name], p.Value)
		}
	}
	return slices.Concat(before, next.Parts, after)
}
