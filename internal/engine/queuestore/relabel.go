package queuestore

import (
	"context"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
)

var labelOp = script.Load(lua, "queue_label", script.Idempotent)

// addLabels files messages that a producer with an older schema sent without labels, or with too few.
// The reply to a resend has no records, and then the next claim asks again.
func (q *Queue) addLabels(ctx context.Context, ids, records []string) (added bool, err error) {
	var args []any
	for i, record := range records {
		if len(record) >= recordHead {
			// One that cannot be read gets empty labels, so that a claim reaches it and moves it to the dead letters.
			headers, _, payload, _ := envelope.Open(Record(record).Envelope())
			placement, _ := q.PlaceMessage(headers, payload)
			args = append(args, ids[i], record[:recordHead], q.labels(placement, true, ""))
		}
	}
	if len(args) == 0 {
		return false, nil
	}
	_, err = q.send(ctx, step(labelOp, q.keys, args...))
	return err == nil, err
}
