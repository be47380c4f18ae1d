package pack

import (
	"bytes"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/rgen/rgen/internal/format/merge"
)

// Syntax is the merge.Syntax of MessagePack. Names stay encoded, since a map's keys can be of any type.
type Syntax struct{}

// Split returns the elements of an array, or the entries of a map.
func (Syntax) Split(value []byte) (n merge.Node) {
	switch familyOf(value[0]) {
	case familyArray:
		n.Kind = merge.List
	case familyMap:
		n.Kind = merge.Object
	default:
		return n
	}
	rest := value[headerSize(value[0]):]
	next := func() (part []byte) {
		after, _ := skip(rest, 0) // the value is valid
		part, rest = rest[:len(rest)-len(after)], after
		return part
	}
	for len(rest) > 0 {
		var p merge.Part
		if n.Kind == merge.Object {
			p.Name = string(next())
		}
		p.Value = next()
		n.Parts = append(n.Parts, p)
	}
	return n
}

// Join reverses Split.
func (Syntax) Join(n merge.Node) []byte {
	var buf bytes.Buffer
	if wire := msgpack.NewEncoder(&buf); n.Kind == merge.Object {
		_ = wire.EncodeMapLen(len(n.Parts)) // a buffer does not fail
	} else {
		_ = wire.EncodeArrayLen(len(n.Parts))
	}
	for _, p := range n.Parts {
		buf.WriteString(p.Name)
		buf.Write(p.Value)
	}
	return buf.Bytes()
}

// Matches is false, because names are exact.
func (Syntax) Matches(_, _ string) bool { return false }
