package queue

import (
	"context"
	"fmt"
	"iter"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
)

// Batch is a named group of a queue's messages. It begins with its first Add, Seal or Abort, and ends when it is
// sealed and all its members have ended. It is then kept for the queue's Keep, after which its id is free.
type Batch[V any] struct {
	queue Queue[V]
	id    string
}

// Batch returns the batch with an id of 1 to 128 bytes. It does not contact Redis.
func (q Queue[V]) Batch(id string) Batch[V] { return Batch[V]{q, id} }

// Add offers a message as a member. With ID, it does nothing if the batch has had that id, so a fan-out
// can be run again. It returns ErrDuplicate if a message outside the batch has the id, and ErrSealed for a
// new member of a sealed batch. A running member may add to its own batch after the seal, by passing its
// handler's context or Delivery.Context. If the queue is at its capacity, Add waits for room.
func (b Batch[V]) Add(ctx context.Context, value V, opts ...Option) error {
	stored := b.stored()
	return stored.Do(ctx, "Add", func(ctx context.Context) error {
		o := configure(opts)
		m, err := b.queue.encode(value, "", &o)
		if err != nil {
			return err
		}
		return stored.Add(ctx, o.taken, []queuestore.Message{m})
	})
}

// AddAll is Add for many values, whose ids idOf gives. If that is nil they get random ones. They are sent in
// chunks, so after an error some may have been added.
func (b Batch[V]) AddAll(ctx context.Context, values []V, idOf func(V) string, opts ...Option) error {
	stored := b.stored()
	return stored.Do(ctx, "AddAll", func(ctx context.Context) error {
		messages, err := b.queue.encodeAll(values, opts)
		switch {
		case err != nil:
			return err
		case idOf == nil:
			return stored.Add(ctx, "", messages)
		}
		for i, value := range values {
			messages[i].ID = idOf(value)
			if err := queuestore.CheckID(messages[i].ID); err != nil {
				return fmt.Errorf("value %d: %w", i, err)
			}
		}
		return stored.Add(ctx, queuestore.Refuse, messages)
	})
}

// Seal says that the batch gets no more members. It can be repeated. An empty batch ends at once.
func (b Batch[V]) Seal(ctx context.Context) error { return b.stored().Seal(ctx) }

// Abort seals the batch, and is Queue.Abort for each member that has not ended. That takes many requests
// for a large batch; after an error, call it again. A batch that has not begun ends empty, so
// that its fan-out fails with ErrSealed.
func (b Batch[V]) Abort(ctx context.Context) error { return b.stored().Abort(ctx) }

// Status returns the batch's counts so far, or ErrNotFound if there is no such batch.
func (b Batch[V]) Status(ctx context.Context) (BatchStatus, error) {
	status, err := b.stored().Status(ctx)
	return BatchStatus(status), err
}

// Wait waits until the batch has ended and returns its counts. It returns ErrNotFound if there is no
// such batch.
func (b Batch[V]) Wait(ctx context.Context) (BatchStatus, error) {
	status, err := b.stored().Wait(ctx)
	return BatchStatus(status), err
}

// In returns the batch's writes as steps of an atomic commit.
func (b Batch[V]) In(tx *runtime.Tx) BatchTx[V] { return BatchTx[V]{b, (*core.Tx)(tx)} }

// BatchTx adds a batch's writes to an atomic commit.
type BatchTx[V any] struct {
	batch Batch[V]
	tx    *core.Tx
}

// Add is Batch.Add, and returns the member's id. It does not wait for room: the commit fails with ErrFull,
// ErrDuplicate or ErrSealed. A commit that settles a running member may add to that member's sealed batch.
func (t BatchTx[V]) Add(value V, opts ...Option) (id string) {
	o := configure(opts)
	m, err := t.batch.queue.encode(value, "", &o)
	t.batch.stored().AddIn(t.tx, o.taken, m, err)
	return m.ID
}

// Seal is Batch.Seal.
func (t BatchTx[V]) Seal() { t.batch.stored().SealIn(t.tx) }

func (b Batch[V]) stored() queuestore.Batch {
	return queuestore.Batch{Queue: b.queue.store(), ID: b.id}
}

// BatchStatus counts the members of a batch by how they have ended. The rest of Total are still in the queue.
type BatchStatus struct {
	ID      string
	Total   int
	Done    int
	Dead    int
	Aborted int // or cancelled, or replaced

	Sealed bool // only its running members can add more
	Ended  bool // it is sealed, and all its members have ended

	WasAborted bool // Abort was called before its end, so its fan-out may be incomplete
}

// Batches returns the queue that gets one message for each batch, at the moment when that ends. It has
// this queue's lease, attempts and backoff.
func (q Queue[V]) Batches() Queue[BatchStatus] {
	return newQueue(q.store().EndedBatches(), &Config[BatchStatus]{Codec: batchStatusCodec{}})
}

// ListBatches yields the batches that are open, newest first, then those that have ended and are kept. It
// reads a page at a time, so a batch that begins or ends meanwhile can make it miss or repeat one.
func (q Queue[V]) ListBatches(ctx context.Context) iter.Seq2[BatchStatus, error] {
	return func(yield func(BatchStatus, error) bool) {
		for status, err := range q.store().ListBatches(ctx) {
			if !yield(BatchStatus(status), err) {
				return
			}
		}
	}
}

// batchStatusCodec has the format in which Redis itself writes the message of an ended batch.
type batchStatusCodec struct{}

func (batchStatusCodec) Unmarshal(data []byte) (BatchStatus, error) {
	status, err := queuestore.ParseBatchStatus(string(data))
	return BatchStatus(status), err
}

func (batchStatusCodec) Marshal(s BatchStatus) ([]byte, error) {
	return queuestore.BatchStatus(s).Encode(), nil
}
