package script

import (
	"encoding/binary"
	"fmt"
	"strconv"
)

const (
	// maxArguments is the longest command that some services take. Only a commit can be longer.
	maxArguments = 3999

	// maxFolded keeps the folded arguments well within the longest string that Redis takes.
	maxFolded = 64 << 20
)

// fold shortens a command that is too long, as lua/lib/unfold.lua reads it: each key is named once, and
// the arguments after the sequence become one. The resend record must not have been added yet.
func (w *stepWriter) fold() {
	const others = 4 // the command, its script, the number of keys, and the record
	if others+len(w.keys)+len(w.args) <= maxArguments || listWeight(w.args) > maxFolded {
		return
	}
	var places, lengths, texts []byte
	distinct, placeOf := w.keys[:0], map[any]int{}
	for _, key := range w.keys {
		if placeOf[key] == 0 {
			distinct = append(distinct, key)
			placeOf[key] = len(distinct)
		}
		places = binary.BigEndian.AppendUint32(places, uint32(placeOf[key]))
	}
	for _, arg := range w.args[1:] {
		before := len(texts)
		texts = appendArgument(texts, arg)
		lengths = binary.BigEndian.AppendUint32(lengths, uint32(len(texts)-before))
	}
	w.keys, w.args = distinct, []any{w.args[0], "=", places, lengths, texts}
}

// appendArgument spells an argument as go-redis does.
func appendArgument(text []byte, arg any) []byte {
	switch arg := arg.(type) {
	case string:
		return append(text, arg...)
	case []byte:
		return append(text, arg...)
	case float64:
		return strconv.AppendFloat(text, arg, 'f', -1, 64)
	case bool:
		if arg {
			return append(text, '1')
		}
		return append(text, '0')
	}
	return fmt.Appendf(text, "%d", arg)
}
