package queue

import (
	"context"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
)

// addLabels files messages that a producer with an older schema sent without labels, or with too few.
// The reply to a resend has no records, and then the next claim asks again.
func (c *claim) addLabels(ctx context.Context, ids []string, records []any) error {
	e := c.engine
	var args []any
	for i, stored := range records {
		if record, _ := stored.(string); len(record) >= recordHead {
			args = append(args, ids[i], record[:recordHead], e.labelsFor(record))
		}
	}
	if len(args) == 0 {
		return nil
	}
	_, err := e.obj.Send(ctx, script.Run(script.Step{Op: labelOp, Keys: e.keys, Args: args}))
	if err == nil {
		e.labelledAt.Store(c.now)
	}
	return err
}

// labelsFor returns the labels of a stored message. One that cannot be read gets empty ones, so that a
// claim reaches it and moves it to the dead letters.
func (e *engine) labelsFor(record string) string {
	_, sealed := cutRecord(record)
	_, _, payload, _ := envelope.Open(sealed)
	placement, err := e.placePayload(payload)
	if err != nil {
		placement = placementOf(e.mask, "", "", 0)
	}
	return e.labels(placement, true, "")
}
