package queuestore

import (
	"slices"

	"github.com/rgen/rgen/internal/engine/script"
)

// debouncedMark starts the last label of a debounced message. See lua/lib/debounced.lua.
const debouncedMark = "*"

var debounceOp = script.Load(lua, "queue_debounce", script.Writes).Granting()

// debounceStep is offerStep for a queue with debounce. It has as many settings.
func (q *Queue) debounceStep(o Offer, place string, messages []Message) script.Step {
	keys := q.keys
	if place != "" {
		keys = slices.Concat(keys, q.producerKeys())
	}
	return step(debounceOp, keys, withItems(messages, string(q.encoded.debounce), string(messages[0].When), string(o.Taken), place)...)
}
