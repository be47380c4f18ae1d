package queue

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/queueadmin"
)

const maxPage = 256

// Peek yields the messages that are in a state, a page at a time, and changes nothing. It is no snapshot:
// a message that moves meanwhile may be left out, or come twice.
//
// Ready messages come in the order of their delivery only in a queue that is first in, first out. Delayed ones
// come by due time, leased ones by the end of their leases, and dead ones oldest first.
func (q Queue[V]) Peek(ctx context.Context, state State) iter.Seq2[Job[V], error] {
	return func(yield func(Job[V], error) bool) {
		for request := (queueadmin.PageRequest{State: string(state), Count: 16}); ; request.Count = maxPage {
			page, err := q.core().page(ctx, &request)
			if err != nil {
				yield(Job[V]{}, err)
				return
			}
			for _, m := range page {
				if !yield(q.peekedJob(m, state), nil) {
					return
				}
			}
			if request.After == "" {
				return
			}
		}
	}
}

// peeked is a message as queue_peek.lua attaches it.
type peeked struct{ id, time, state, labels, envelope, size, reason string }

const peekedFields = 7

func (q Queue[V]) peekedJob(m peeked, state State) Job[V] {
	job := q.readJob(m.id, state, m.time, m.labels, m.envelope)
	if job.readState(m.state); state == StateDead {
		job.LastError = m.reason
	}
	return job
}

// page reads messages in one script run, and moves the request on. At the end its After is empty.
// CutAt counts the whole envelope here.
func (e *engine) page(ctx context.Context, r *queueadmin.PageRequest) (page []peeked, err error) {
	err = e.obj.Do(ctx, "Peek", func(ctx context.Context) error {
		if !slices.Contains([]State{StateReady, StateDelayed, StateLeased, StateDead}, State(r.State)) {
			return fmt.Errorf("a queue holds messages that are ready, delayed, leased or dead, not %q", r.State)
		}
		args := []any{r.State, r.After, max(r.Skip, 0), min(max(r.Count, 1), maxPage), max(r.CutAt, 0)}
		call := script.Run(script.Step{Op: peekOp, Keys: e.keys, Args: args}).Expect(pageSize)
		reply, err := e.obj.Send(ctx, call)
		if err != nil {
			return err
		}
		fields := script.Fields(reply)
		r.Skip, r.After = int(script.Int(fields[0])), fields[1]
		for values := range slices.Chunk(call.Attachment(), peekedFields) {
			var f [peekedFields]string
			for i, value := range values {
				f[i], _ = value.(string)
			}
			page = append(page, peeked{f[0], f[1], f[2], f[3], f[4], f[5], f[6]})
		}
		return nil
	})
	return page, err
}
