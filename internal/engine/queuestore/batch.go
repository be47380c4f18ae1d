package queuestore

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime/codec"
)

var (
	batchAddOp    = script.Load(lua, "batch_add", script.Writes).Granting()
	batchSealOp   = script.Load(lua, "batch_seal", script.WritesWhenFull)
	batchAbortOp  = script.Load(lua, "batch_abort", script.WritesWhenFull)
	batchStatusOp = script.Load(lua, "batch_status", script.ReadOnly)
	batchListOp   = script.Load(lua, "batch_list", script.ReadOnly)
)

const (
	// maxBatchIDSize is small, as each member carries the id.
	maxBatchIDSize = 128

	// endedSuffix makes the label of a queue that of its queue of ended batches. An object's has no slash.
	endedSuffix = "/batches"

	batchPage = 200

	// abortedSuffix ends the status of a batch that was aborted.
	abortedSuffix = " aborted"
)

var errNoBatches = errors.New("the queue has no batches; set batches: true in its schema")

// BatchStatus has the fields of queue.BatchStatus, to which it converts.
type BatchStatus struct {
	ID                         string
	Total, Done, Dead, Aborted int
	Sealed, Ended, WasAborted  bool
}

// Batch is one batch of a queue.
type Batch struct {
	Queue *Queue
	ID    string
}

func (q *Queue) hasBatches() bool { return q.Batches && !q.Topic }

// EndedBatches returns the queue that gets the status of each batch as it ends.
func (q *Queue) EndedBatches() *Queue { return q.child(keyspace.QueueEnded, endedSuffix) }

// Do makes a whole call of the public API.
func (b Batch) Do(ctx context.Context, verb string, call func(context.Context) error) error {
	return b.Queue.Object.Do(ctx, "Batch."+verb, func(ctx context.Context) error {
		if err := b.checkID(); err != nil {
			return err
		}
		return call(ctx)
	})
}

func (b Batch) checkID() error {
	if b.ID == "" || len(b.ID) > maxBatchIDSize {
		return fmt.Errorf("the id of a batch has 1 to %d bytes, not %d", maxBatchIDSize, len(b.ID))
	}
	return nil
}

func (b Batch) checkAdd(taken Taken) error {
	switch {
	case !b.Queue.hasBatches():
		return errNoBatches
	case taken == Replace:
		return errors.New("a member of a batch cannot replace a message")
	}
	return nil
}

// Add adds members, as part of a call. With the context of a running member, it does so after the seal too.
func (b Batch) Add(ctx context.Context, taken Taken, messages []Message) error {
	if err := b.checkAdd(taken); err != nil {
		return err
	}
	_, err := b.Queue.Add(ctx, Offer{Taken: taken, Wait: true, Batch: b.ID, member: b.memberAmong(watchdog.Leases(ctx))}, messages)
	return err
}

func (q *Queue) batchAddStep(o Offer, place string, messages []Message) script.Step {
	keys := q.keys
	if place != "" {
		keys = slices.Concat(keys, q.producerKeys())
	}
	return step(batchAddOp, keys, withItems(messages, keyspace.Escape(o.Batch), script.Millis(q.Keep), q.Capacity, place, string(o.Taken), o.member)...)
}

// Seal says that the batch gets no more members.
func (b Batch) Seal(ctx context.Context) error {
	q := b.home()
	return b.Do(ctx, "Seal", func(ctx context.Context) error {
		if !q.hasBatches() {
			return errNoBatches
		}
		_, err := q.send(ctx, b.sealStep())
		return err
	})
}

func (b Batch) sealStep() script.Step {
	return step(batchSealOp, b.home().keys, b.stored(), script.Millis(b.Queue.Keep))
}

// Abort seals the batch, and aborts its members in bounded steps. One that has not begun ends empty.
func (b Batch) Abort(ctx context.Context) error {
	q := b.home()
	return b.Do(ctx, "Abort", func(ctx context.Context) (err error) {
		for cursor := ""; ; {
			if cursor, err = q.send(ctx, step(batchAbortOp, q.keys, string(q.encoded.wide), b.stored(), cursor)); err != nil || cursor == "" {
				return notFound("batch", b.ID, err)
			}
		}
	})
}

// Status returns the batch's counts so far.
func (b Batch) Status(ctx context.Context) (status BatchStatus, err error) {
	err = b.Do(ctx, "Status", func(ctx context.Context) error {
		status, err = b.status(ctx)
		return err
	})
	return status, err
}

// Wait returns the batch's counts once it has ended.
func (b Batch) Wait(ctx context.Context) (status BatchStatus, err error) {
	err = b.Do(ctx, "Wait", func(ctx context.Context) error {
		return b.home().awaitEnd(ctx, batchEnd+b.stored(), func() (bool, error) {
			seen, err := b.status(ctx)
			if seen.Ended {
				status = seen
			}
			return seen.Ended, err
		})
	})
	return status, err
}

func (b Batch) status(ctx context.Context) (BatchStatus, error) {
	q := b.home()
	reply, err := q.send(ctx, step(batchStatusOp, q.keys, b.stored()))
	if err != nil {
		return BatchStatus{}, notFound("batch", b.ID, err)
	}
	return ParseBatchStatus(reply)
}

// home returns the stored queue that has the batch.
func (b Batch) home() *Queue { return b.Queue.PartitionFor(b.ID) }

func (b Batch) stored() string { return keyspace.Escape(b.ID) }

// ListBatches yields the batches that are open, newest first, then those that have ended and are kept.
func (q *Queue) ListBatches(ctx context.Context) iter.Seq2[BatchStatus, error] {
	if q.Spread() {
		return inTurn(q, func(p *Queue) iter.Seq2[BatchStatus, error] { return p.ListBatches(ctx) })
	}
	return func(yield func(BatchStatus, error) bool) {
		for skip, full := 0, true; full; skip += batchPage {
			reply, err := q.Object.Run(ctx, "ListBatches", step(batchListOp, q.keys, skip, batchPage), nil)
			if err != nil {
				yield(BatchStatus{}, err)
				return
			}
			page := script.Fields(reply)
			for _, text := range page {
				if text != "" && !yield(ParseBatchStatus(text)) {
					return
				}
			}
			full = len(page) == batchPage
		}
	}
}

// ParseBatchStatus reads a status as lua/lib/batch_state.lua spells it.
func ParseBatchStatus(text string) (BatchStatus, error) {
	var (
		s     BatchStatus
		stage string
	)
	s.WasAborted = strings.Count(text, " ") == 6 && strings.HasSuffix(text, abortedSuffix) // the name may be that word too
	if _, err := fmt.Sscan(text, &s.Total, &s.Done, &s.Dead, &s.Aborted, &stage, &s.ID); err != nil {
		return BatchStatus{}, fmt.Errorf("%w: the status of a batch: %w", codec.ErrDecode, err)
	}
	s.ID, s.Sealed, s.Ended = unescaped(s.ID), stage != "open", stage == "ended"
	return s, nil
}

// Stage returns "open", "sealed" or "ended".
func (s BatchStatus) Stage() string {
	switch {
	case s.Ended:
		return "ended"
	case s.Sealed:
		return "sealed"
	}
	return "open"
}

// Encode reverses ParseBatchStatus.
func (s BatchStatus) Encode() []byte {
	text := fmt.Appendf(nil, "%d %d %d %d %s %s", s.Total, s.Done, s.Dead, s.Aborted, s.Stage(), keyspace.Escape(s.ID))
	if s.WasAborted {
		text = append(text, abortedSuffix...)
	}
	return text
}
