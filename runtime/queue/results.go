package queue

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

var (
	completeOp = script.Load(lua, "job_complete", script.WritesWhenFull)
	resultOp   = script.Load(lua, "job_result", script.ReadOnly)
)

// completeSettings is the number of arguments of job_complete.lua before the messages.
const completeSettings = 2

// Jobs is a queue whose messages end with a result of type R.
type Jobs[V, R any] struct {
	Delayed[V]
	results codec.Codec[R]
}

// NewJobs returns the handle of a queue with results, which it keeps for an hour unless the config says
// otherwise. A nil codec is codec.Msgpack.
func NewJobs[V, R any](c *runtime.Client, name runtime.Name, config Config[V], results codec.Codec[R]) Jobs[V, R] {
	config.Keep = cmp.Or(config.Keep, defaultKeep)
	return Jobs[V, R]{NewDelayed(c, name, config), core.OrMsgpack(results)}
}

// Work is Consume with a handler that returns a result, which is stored together with the Ack. A result that
// cannot be stored sends the job to the dead letters, as another attempt would only repeat its effects.
func (q Jobs[V, R]) Work(ctx context.Context, handler func(ctx context.Context, d *Delivery[V]) (R, error), opts ...ConsumeOption) error {
	if handler == nil {
		return q.Consume(ctx, nil, opts...) // which refuses it
	}
	return q.Consume(ctx, func(ctx context.Context, d *Delivery[V]) error {
		result, err := handler(ctx, d)
		if err != nil || errors.Is(d.lease.check(), ErrSettled) {
			return err
		}
		step, err := q.completeStep(d, result)
		if err != nil {
			return Permanent(err)
		}
		d.lease.ackWith(script.Joinable(step, completeSettings))
		return nil
	}, opts...)
}

// Complete is Delivery.Ack with a result. If the result cannot be stored, the delivery is still to be settled.
func (q Jobs[V, R]) Complete(ctx context.Context, d *Delivery[V], result R) error {
	step, err := q.completeStep(d, result)
	if err != nil {
		return q.core().obj.Fail("Complete", err)
	}
	if d.lease.timedOut() != nil {
		return d.Ack(ctx) // which fails the attempt
	}
	return d.lease.settle(ctx, "Complete", acked, func() *script.Call { return script.Run(step) })
}

func (q Jobs[V, R]) completeStep(d *Delivery[V], result R) (script.Step, error) {
	e := q.core()
	switch {
	case d == nil || d.lease.claim == nil:
		return script.Step{}, errHandmade
	case d.lease.engine.obj.Key != e.obj.Key || d.lease.engine.obj.Client != e.obj.Client:
		return script.Step{}, errors.New("the delivery came from another queue or client")
	}
	data, err := core.Encode(&e.obj, q.results, result)
	if err != nil {
		return script.Step{}, fmt.Errorf("its result: %w", err)
	}
	data = bytes.Clone(data) // it may be the caller's buffer, and is sent only later
	return script.Step{Op: completeOp, Keys: e.keys, Args: []any{e.policy(), d.lease.token, d.lease.id, data}}, nil
}

// Result waits until a job has ended, through any retries, and returns its result. Otherwise it returns
// ErrDead, ErrAborted or ErrNoResult, or ErrNotFound if the job was cancelled or is not kept any more.
func (q Jobs[V, R]) Result(ctx context.Context, id string) (result R, err error) {
	e := q.core()
	err = e.obj.Do(ctx, "Result", func(ctx context.Context) error {
		var reply string
		err := e.awaitEnd(ctx, jobEnd+id, func() (_ bool, err error) {
			reply, err = e.obj.Send(ctx, script.Run(script.Step{Op: resultOp, Keys: e.keys, Args: []any{id}}))
			return reply != "", err
		})
		if err != nil {
			return notFound("job", id, err)
		}
		switch outcome, detail, _ := strings.Cut(reply, " "); State(outcome) {
		case completed:
			decoded, err := core.Decode(q.results, []byte(detail))
			if err == nil {
				result = decoded
			}
			return err
		case StateDead:
			return fmt.Errorf("%w: %s", ErrDead, detail)
		case StateAborted:
			return ErrAborted
		default:
			return ErrNoResult
		}
	})
	return result, err
}

// notFound explains the one refusal of an operation that looks something up.
func notFound(what, id string, err error) error {
	if _, refused := core.Refused(err); refused {
		return fmt.Errorf("%s %q: %w", what, id, ErrNotFound)
	}
	return err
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
	step, err := t.jobs.completeStep(d, result)
	if err != nil {
		t.tx.Add(core.TxStep{Object: t.jobs.core().obj, Verb: "Complete"}, err)
		return
	}
	d.In((*runtime.Tx)(t.tx)).add("Complete", acked, func() *script.Call { return script.Run(step) }, nil)
}
