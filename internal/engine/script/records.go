package script

import (
	"slices"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/format/keyspace"
)

const (
	// recordTTL is how long Redis can recognise a resend or a late original.
	recordTTL = 5 * time.Minute

	// MaxRetryFor keeps every resend well within the life of its record.
	MaxRetryFor = 2 * time.Minute

	// firstSequence gives all sequence numbers the same width, so Lua can compare them as text.
	firstSequence = 1e14

	// keptSlots is for how many cluster slots the names of unused records are kept, at about 200 bytes each.
	keptSlots = 1024
)

// records lends out resend records. A record is a key in Redis that holds the sequence number and
// the reply of the last frame that used it. A frame keeps its record until it has an outcome, and
// the next frame comes with a higher number. So a resend finds its own reply, a late original
// finds itself overtaken, and a client needs only as many records as it has frames in flight.
type records struct {
	mu       sync.Mutex
	bySlot   map[int][]*recordKey
	sequence int64
}

type recordKey struct {
	key  any // a string, in the form in which a command takes it
	lent bool
}

type record struct {
	*recordKey
	slot     int
	sequence int64 // zero for no record
}

func (r *records) borrow(config *Config, slot int) record {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bySlot == nil {
		r.bySlot = map[int][]*recordKey{}
	}
	keys := r.bySlot[slot]
	n := slices.IndexFunc(keys, func(k *recordKey) bool { return !k.lent })
	if n < 0 {
		n = len(keys)
		keys = append(keys, &recordKey{key: keyspace.Record(config.Prefix, config.ClientID, slot, n)})
		r.bySlot[slot] = keys
	}
	keys[n].lent = true
	r.sequence++
	return record{keys[n], slot, firstSequence + r.sequence}
}

func (r *records) giveBack(rec record) {
	if rec.sequence == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	rec.lent = false
	if len(r.bySlot) > keptSlots && !slices.ContainsFunc(r.bySlot[rec.slot], func(k *recordKey) bool { return k.lent }) {
		delete(r.bySlot, rec.slot)
	}
}

var trimRecordOp = Load(shared, "trim_record", Idempotent)

// release gives back the record of a frame whose reply has arrived, and takes a large reply out of it.
// One server's records are few and soon overwritten; a cluster's are spread over all its slots.
func (s *Sender) release(f *frame, replyBytes int) {
	s.records.giveBack(f.record)
	if f.record.sequence != 0 && (replyBytes > 64<<10 || f.split && replyBytes > 4<<10) {
		trim := Step{trimRecordOp, []string{f.record.key.(string)}, []any{f.record.sequence, recordTTL.Milliseconds()}}
		s.Start(Run(trim).NoRetry().Then(func(string, error) {}))
	}
}
