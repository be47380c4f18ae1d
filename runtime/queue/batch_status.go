package queue

import (
	"context"
	"fmt"
	"iter"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime/codec"
)

var batchListOp = script.Load(lua, "batch_list", script.ReadOnly)

const (
	// endedPart makes the main key of a queue that of its queue of ended batches.
	endedPart = "/ended"

	// endedSuffix does that to its name. The label of an object has no slash.
	endedSuffix = "/batches"

	batchPage = 200
)

// BatchStatus counts the members of a batch by how they have ended. The rest of Total are still in the queue.
type BatchStatus struct {
	ID      string
	Total   int
	Done    int
	Dead    int
	Aborted int // or cancelled, or replaced

	Sealed bool // it gets no more members
	Ended  bool // it is sealed, and all its members have ended
}

// Batches returns the queue that gets one message for each batch, at the moment when that ends. It has
// this queue's lease, attempts and backoff.
func (q Queue[V]) Batches() Queue[BatchStatus] {
	return Queue[BatchStatus]{q.core().endedBatches(), batchStatusCodec{}}
}

func (e *engine) endedBatches() *engine {
	ended := &engine{obj: e.obj, name: e.name, suffix: e.suffix + endedSuffix, settings: settings{
		lease: e.lease, maxAttempts: e.maxAttempts, backoff: e.backoff, maxBackoff: e.maxBackoff,
	}}
	ended.obj.Key += endedPart
	ended.obj.Name += endedSuffix
	ended.keys = keysOf(ended.obj.Key)
	return ended
}

// ListBatches yields the batches that are open, newest first, then those that have ended and are kept. It
// reads a page at a time, so a batch that begins or ends meanwhile can make it miss or repeat one.
func (q Queue[V]) ListBatches(ctx context.Context) iter.Seq2[BatchStatus, error] {
	e := q.core()
	return func(yield func(BatchStatus, error) bool) {
		for skip, full := 0, true; full; skip += batchPage {
			reply, err := e.obj.Run(ctx, "ListBatches", script.Step{Op: batchListOp, Keys: e.keys, Args: []any{skip, batchPage}}, nil)
			if err != nil {
				yield(BatchStatus{}, err)
				return
			}
			page := script.Fields(reply)
			for _, text := range page {
				if text != "" && !yield(parseBatchStatus(text)) {
					return
				}
			}
			full = len(page) == batchPage
		}
	}
}

// parseBatchStatus reads a status as lua/lib/batch_state.lua spells it.
func parseBatchStatus(text string) (BatchStatus, error) {
	var (
		s     BatchStatus
		stage string
	)
	if _, err := fmt.Sscan(text, &s.Total, &s.Done, &s.Dead, &s.Aborted, &stage, &s.ID); err != nil {
		return BatchStatus{}, fmt.Errorf("%w: the status of a batch: %w", codec.ErrDecode, err)
	}
	s.ID, s.Sealed, s.Ended = unescaped(s.ID), stage != "open", stage == "ended"
	return s, nil
}

// batchStatusCodec has the format in which Redis itself writes the message of an ended batch.
type batchStatusCodec struct{}

func (batchStatusCodec) Unmarshal(data []byte) (BatchStatus, error) {
	return parseBatchStatus(string(data))
}

func (batchStatusCodec) Marshal(s BatchStatus) ([]byte, error) {
	stage := "open"
	if s.Ended {
		stage = "ended"
	} else if s.Sealed {
		stage = "sealed"
	}
	return fmt.Appendf(nil, "%d %d %d %d %s %s", s.Total, s.Done, s.Dead, s.Aborted, stage, keyspace.Escape(s.ID)), nil
}
