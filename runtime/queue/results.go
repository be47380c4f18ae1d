package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

// Jobs is a queue whose messages end with a result of type R.
type Jobs[V, R any] struct {
	Delayed[V]
	results codec.Codec[R]
}

// NewJobs returns the handle of a queue with results, which it keeps for an hour unless the config says otherwise.
func NewJobs[V, R any](c *runtime.Client, name runtime.Name, config Config[V]) Jobs[V, R] {
	config.Keep = cmp.Or(config.Keep, defaultKeep)
	q := Jobs[V, R]{NewDelayed(c, name, config), codec.Msgpack[R]()}
	if config.JSONResults {
		q.results = codec.JSON[R]()
	}
	consume.FeedOf(q).EncodeResult = func(result any) ([]byte, error) { return q.encodeResult(*result.(*R)) }
	return q
}

func (q Jobs[V, R]) of(params []runtime.Param) Jobs[V, R] {
	return Jobs[V, R]{q.Delayed.of(params), q.results}
}

// encodeResult never returns nil without an error, as that stands for no result.
func (q Jobs[V, R]) encodeResult(result R) ([]byte, error) {
	data, err := core.Encode(&q.store().Object, q.results, result)
	if err != nil {
		return nil, fmt.Errorf("its result: %w", err)
	}
	return append([]byte{}, data...), nil // it may be the caller's buffer, and is sent only later
}

// Work is Consume with a handler that returns a result, which is stored together with the Ack. A result that
// cannot be stored sends the job to the dead letters, as another attempt would only repeat its effects.
func (q Jobs[V, R]) Work(ctx context.Context, handler func(ctx context.Context, d *Delivery[V]) (R, error), opts ...ConsumeOption) error {
	return q.consume(ctx, consume.WithResult(consume.FeedOf(q), handler), opts)
}

// Complete is Delivery.Ack with a result. If the result cannot be stored, the delivery is still to be settled.
// The exception is ErrNoResult: the job is done, but Redis was out of memory and had no room for the result.
func (q Jobs[V, R]) Complete(ctx context.Context, d *Delivery[V], result R) error {
	data, err := q.resultFor(d, result)
	if err != nil {
		return q.store().Object.Fail("Complete", err)
	}
	return d.lease.Ack(ctx, "Complete", data)
}

func (q Jobs[V, R]) resultFor(d *Delivery[V], result R) ([]byte, error) {
	switch {
	case d == nil || d.lease == nil:
		return nil, errHandmade
	case !q.store().Holds(d.lease.Queue()):
		return nil, errors.New("the delivery came from another queue or client")
	}
	return q.encodeResult(result)
}

// Result waits until a job has ended, through any retries, and returns its result. Otherwise it returns
// ErrDead, ErrAborted or ErrNoResult, or ErrNotFound if the job was cancelled or is not kept any more.
func (q Jobs[V, R]) Result(ctx context.Context, id string) (result R, err error) {
	store := q.store()
	err = store.Object.Do(ctx, "Result", func(ctx context.Context) error {
		data, err := store.AwaitResult(ctx, id)
		if err == nil {
			result, err = decode(q.results, data)
		}
		return err
	})
	return result, err
}

// In returns the queue's writes as steps of an atomic commit.
func (q Jobs[V, R]) In(tx *runtime.Tx) JobsTx[V, R] { return JobsTx[V, R]{q.Delayed.In(tx), q} }

// JobsTx adds the writes of a queue with results to an atomic commit.
type JobsTx[V, R any] struct {
	DelayedTx[V]
	jobs Jobs[V, R]
}

// Complete is DeliveryTx.Ack with a result.
func (t JobsTx[V, R]) Complete(d *Delivery[V], result R) {
	data, err := t.jobs.resultFor(d, result)
	if err != nil {
		t.tx.Add(core.TxStep{Object: t.jobs.store().Object, Verb: "Complete"}, err)
		return
	}
	d.lease.AckIn(t.tx, "Complete", data)
}
