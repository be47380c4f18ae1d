package merge

import (
	"bytes"
	"encoding/json"
	"strings"
)

// JSON is the Syntax of encoding/json.
type JSON struct{}

// Split returns the elements of an array, or the members of an object.
func (JSON) Split(value []byte) (n Node) {
	d := json.NewDecoder(bytes.NewReader(value))
	switch open, _ := d.Token(); open {
	case json.Delim('['):
		n.Kind = List
	case json.Delim('{'):
		n.Kind = Object
	}
	for n.Kind != Scalar && d.More() {
		var p Part
		if n.Kind == Object {
			name, _ := d.Token()
			p.Name, _ = name.(string)
		}
		if d.Decode((*json.RawMessage)(&p.Value)) != nil {
			return Node{}
		}
		n.Parts = append(n.Parts, p)
	}
	return n
}

// Join reverses Split.
func (JSON) Join(n Node) []byte {
	parts := make([][]byte, len(n.Parts))
	for i, p := range n.Parts {
		if n.Kind == Object {
			name, _ := json.Marshal(p.Name)
			parts[i] = append(name, ':')
		}
		parts[i] = append(parts[i], p.Value...)
	}
	open, end := byte('['), byte(']')
	if n.Kind == Object {
		open, end = '{', '}'
	}
	return append(append([]byte{open}, bytes.Join(parts, []byte{','})...), end)
}

// Matches ignores case, as encoding/json does.
func (JSON) Matches(stored, known string) bool { return strings.EqualFold(stored, known) }
