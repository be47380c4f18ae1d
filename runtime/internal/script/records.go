package script

import (
	"slices"
	"sync"
	"time"
)

const (
	// recordTTL is how long Redis can recognise a resend or a late original.
	recordTTL = 5 * time.Minute

	// MaxRetryFor keeps every resend well within the life of its record.
	MaxRetryFor = 2 * time.Minute

	// firstSequence gives all sequence numbers the same width, so Lua can compare them as text.
	firstSequence = 1e14
)

// records lends out resend records. A record is a key in Redis that holds the sequence number and
// the reply of the last frame that used it. A frame keeps its record until it has an outcome, and
// the next frame comes with a higher number. So a resend finds its own reply, a late original
// finds itself overtaken, and a client needs only as many records as it has frames in flight.
type records struct {
	mu       sync.Mutex
	lent     map[int][]bool // by slot
	sequence int64
}

type record struct {
	slot, n  int
	sequence int64 // zero for no record
}

func (r *records) borrow(slot int) record {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lent == nil {
		r.lent = map[int][]bool{}
	}
	n := slices.Index(r.lent[slot], false)
	if n < 0 {
		n = len(r.lent[slot])
		r.lent[slot] = append(r.lent[slot], false)
	}
	r.lent[slot][n] = true
	r.sequence++
	return record{slot, n, firstSequence + r.sequence}
}

func (r *records) giveBack(rec record) {
	if rec.sequence == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lent[rec.slot][rec.n] = false
	if rec.slot != 0 && !slices.Contains(r.lent[rec.slot], true) {
		delete(r.lent, rec.slot)
	}
}
