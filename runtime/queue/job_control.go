package queue

import (
	"context"
	"fmt"
	"strconv"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

var (
	jobReadOp  = script.Load(lua, "job_read", script.ReadOnly)
	abortOp    = script.Load(lua, "job_abort", script.WritesWhenFull)
	progressOp = script.Load(lua, "job_progress", script.Writes)
)

// completed is how Redis spells the outcome of a job that is done and has a result.
const completed = "completed"

// Job looks up the message with an id. One that has ended is found only for as long as the queue's Keep says.
func (q Queue[V]) Job(ctx context.Context, id string) (job Job[V], ok bool, err error) {
	found, ok, err := q.lookUp(ctx, id, 0, false)
	return found.Job, ok, err
}

// foundJob is a job that may have been cut short.
type foundJob[V any] struct {
	Job[V]
	missing    int    // bytes that were cut off its record
	result     []byte // nil unless it was asked for and there is one
	resultSize int
}

// lookUp reads at most cutAt bytes of the job's record and of its result, unless that is zero.
func (q Queue[V]) lookUp(ctx context.Context, id string, cutAt int, withResult bool) (found foundJob[V], ok bool, err error) {
	e := q.core()
	err = e.obj.Do(ctx, "Job", func(ctx context.Context) error {
		call := script.Run(script.Step{Op: jobReadOp, Keys: e.keys, Args: []any{id, cutAt, flag(withResult)}})
		if ok, err = e.present(ctx, call); !ok {
			return err
		}
		var parts [7]string
		for i, part := range call.Attachment() {
			parts[i], _ = part.(string)
		}
		state, time, notes, detail, detailSize, record, recordSize := State(parts[0]), parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
		if state == completed {
			if state = StateDone; withResult {
				found.result, found.resultSize = []byte(detail), int(script.Int(detailSize))
			}
		}
		labels, sealed := cutRecord(record)
		found.Job, found.missing = q.readJob(id, state, time, labels, sealed), int(script.Int(recordSize))-len(record)
		if found.readState(notes); state == StateDead {
			found.LastError = detail
		}
		return nil
	})
	return found, ok, err
}

// Abort ends a job that is waiting or running, in any process. If it returns true, no Ack of the job will
// succeed and it is not tried again. The context of a running handler ends with ErrAborted. It returns
// false if the job has ended or been aborted already.
func (q Queue[V]) Abort(ctx context.Context, id string) (bool, error) {
	e := q.core()
	return e.found(ctx, "Abort", write(abortOp, e.keys, e.policy(), id))
}

// Progress stores how far this attempt is, for Queue.Job to show. It returns ErrLost if the lease has
// ended, and ErrAborted if the job was aborted.
func (d *Delivery[V]) Progress(ctx context.Context, done, total int) error {
	l := &d.lease
	if l.claim == nil {
		return fmt.Errorf("rgen: Progress: %w", errHandmade)
	}
	e := l.engine
	return e.obj.Do(ctx, "Progress", func(ctx context.Context) error {
		if done < 0 || total < 0 {
			return fmt.Errorf("progress is not negative, but is %d of %d", done, total)
		}
		if err := l.check(); err != nil {
			return err
		}
		args := []any{l.token, l.id, strconv.Itoa(done) + "/" + strconv.Itoa(total)}
		_, err := e.obj.Send(ctx, script.Run(script.Step{Op: progressOp, Keys: e.keys[:upToState], Args: args}))
		if reason, _ := core.Refused(err); reason == "aborted" {
			l.abort()
		}
		return explained(err)
	})
}
