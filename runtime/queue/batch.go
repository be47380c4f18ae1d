package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

var (
	batchAddOp    = script.Load(lua, "batch_add", script.Writes).Granting()
	batchSealOp   = script.Load(lua, "batch_seal", script.WritesWhenFull)
	batchAbortOp  = script.Load(lua, "batch_abort", script.WritesWhenFull)
	batchStatusOp = script.Load(lua, "batch_status", script.ReadOnly)
)

// maxBatchIDSize is small, as each member carries the id.
const maxBatchIDSize = 128

var errNoBatches = errors.New("the queue has no batches; set batches: true in its schema")

// Batch is a named group of a queue's messages. It begins with its first Add or Seal, and ends when it is
// sealed and all its members have ended. It is then kept for the queue's Keep, after which its id is free.
type Batch[V any] struct {
	queue Queue[V]
	id    string
}

// Batch returns the batch with an id of 1 to 128 bytes. It does not contact Redis.
func (q Queue[V]) Batch(id string) Batch[V] { return Batch[V]{q, id} }

// Add offers a message as a member. With ID, it does nothing if the batch has had that id, so a fan-out
// can be run again. It returns ErrDuplicate if a message outside the batch has the id, and ErrSealed for a
// new member of a sealed batch. If the queue is at its capacity, it waits for room.
func (b Batch[V]) Add(ctx context.Context, value V, opts ...Option) error {
	return b.add(ctx, "Add", offer{}, opts, nil, value)
}

// AddAll is Add for many values, whose ids idOf gives. If that is nil they get random ones. They are sent in
// chunks, so after an error some may have been added.
func (b Batch[V]) AddAll(ctx context.Context, values []V, idOf func(V) string, opts ...Option) error {
	return b.add(ctx, "AddAll", offer{bulk: true}, opts, idOf, values...)
}

func (b Batch[V]) add(ctx context.Context, verb string, o offer, opts []Option, idOf func(V) string, values ...V) error {
	return b.do(ctx, verb, func(ctx context.Context, e *engine) (err error) {
		o.batch, o.wait = b.id, true
		switch err := o.configure(opts); {
		case err != nil:
			return err
		case !e.hasBatches():
			return errNoBatches
		case o.taken == "replace":
			return errors.New("a member of a batch cannot replace a message")
		case idOf != nil:
			o.taken = "refuse"
		}
		items := make([]item, len(values))
		for i, value := range values {
			if idOf != nil {
				if o.id = idOf(value); o.id == "" || len(o.id) > maxIDSize {
					return fmt.Errorf("an id has 1 to %d bytes, but that of value %d has %d", maxIDSize, i, len(o.id))
				}
			}
			if items[i], err = encodeItem(ctx, e, b.queue.codec, &o, o.nextID(), value); err != nil {
				return err
			}
		}
		_, err = e.add(ctx, &o, items)
		return err
	})
}

func (e *engine) hasBatches() bool { return e.batches && e.parent == nil }

func (e *engine) batchAddStep(o *offer, place string, items []item) script.Step {
	keys := e.keys
	if place != "" {
		keys = slices.Concat(keys, e.producerKeys())
	}
	args := append(make([]any, 0, 5+2*len(items)), keyspace.Escape(o.batch), script.Millis(e.keep), e.capacity, place, o.taken)
	for _, item := range items {
		args = append(args, item.id, item.body)
	}
	return script.Step{Op: batchAddOp, Keys: keys, Args: args}
}

// Seal says that the batch gets no more members. It can be repeated. An empty batch ends at once.
func (b Batch[V]) Seal(ctx context.Context) error {
	return b.do(ctx, "Seal", func(ctx context.Context, e *engine) error {
		if !e.hasBatches() {
			return errNoBatches
		}
		_, err := e.obj.Send(ctx, write(batchSealOp, e.keys, b.stored(), script.Millis(e.keep)))
		return err
	})
}

// Abort seals the batch, and is Queue.Abort for each member that has not ended. That takes many requests
// for a large batch; after an error, call it again. It returns ErrNotFound if there is no such batch.
func (b Batch[V]) Abort(ctx context.Context) error {
	return b.do(ctx, "Abort", func(ctx context.Context, e *engine) (err error) {
		for cursor := ""; ; {
			if cursor, err = e.obj.Send(ctx, write(batchAbortOp, e.keys, e.policy(), b.stored(), cursor)); err != nil || cursor == "" {
				return notFound("batch", b.id, err)
			}
		}
	})
}

// Status returns the batch's counts so far, or ErrNotFound if there is no such batch.
func (b Batch[V]) Status(ctx context.Context) (status BatchStatus, err error) {
	err = b.do(ctx, "Status", func(ctx context.Context, e *engine) error {
		status, err = b.status(ctx, e)
		return err
	})
	return status, err
}

// Wait waits until the batch has ended and returns its counts. It returns ErrNotFound if there is no
// such batch.
func (b Batch[V]) Wait(ctx context.Context) (status BatchStatus, err error) {
	err = b.do(ctx, "Wait", func(ctx context.Context, e *engine) error {
		return e.awaitEnd(ctx, batchEnd+b.stored(), func() (bool, error) {
			seen, err := b.status(ctx, e)
			if seen.Ended {
				status = seen
			}
			return seen.Ended, err
		})
	})
	return status, err
}

func (b Batch[V]) status(ctx context.Context, e *engine) (BatchStatus, error) {
	reply, err := e.obj.Send(ctx, script.Run(script.Step{Op: batchStatusOp, Keys: e.keys, Args: []any{b.stored()}}))
	if err != nil {
		return BatchStatus{}, notFound("batch", b.id, err)
	}
	return parseBatchStatus(reply)
}

func (b Batch[V]) stored() string { return keyspace.Escape(b.id) }

// do makes a whole call of the public API.
func (b Batch[V]) do(ctx context.Context, verb string, call func(context.Context, *engine) error) error {
	e := b.queue.core()
	return e.obj.Do(ctx, "Batch."+verb, func(ctx context.Context) error {
		if b.id == "" || len(b.id) > maxBatchIDSize {
			return fmt.Errorf("the id of a batch has 1 to %d bytes, not %d", maxBatchIDSize, len(b.id))
		}
		return call(ctx, e)
	})
}
