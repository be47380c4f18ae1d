package queue

import (
	"context"
	"iter"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime/codec"
)

// State is where a message stands.
type State string

// The states of a message.
const (
	StateReady   State = queuestore.Ready // due, though a key, a limit or a pause may hold it back
	StateDelayed State = queuestore.Delayed
	StateLeased  State = queuestore.Leased
	StateDead    State = queuestore.Dead
	StateDone    State = queuestore.Done
	StateAborted State = queuestore.Aborted // its handler may still be running
)

// Job is what Redis holds of a message at one moment.
type Job[V any] struct {
	ID        string
	State     State
	Attempt   int    // the attempts so far, with one that is running
	LastError string // of the last attempt that failed
	Progress  Progress

	// Time is when it fell or falls due. For a leased job it is when the lease ends, and for one that
	// has ended, when that was.
	Time time.Time

	Value   V     // the zero value if Err is set
	Err     error // why the value cannot be decoded, or nil
	Headers map[string]string

	// Key, Tenant and Priority are what the message is scheduled by. A key or tenant of over about
	// 128 bytes is shortened.
	Key, Tenant string
	Priority    int64
}

// Progress is what the handler of a job last reported in its latest attempt, or zero.
type Progress struct{ Done, Total int }

// Job looks up the message with an id. One that has ended is found only for as long as the queue's Keep says.
func (q Queue[V]) Job(ctx context.Context, id string) (job Job[V], ok bool, err error) {
	stored, ok, err := q.store().Job(ctx, queuestore.LookUp{ID: id})
	if !ok {
		return job, false, err
	}
	return q.job(stored), true, nil
}

// Peek yields the messages that are in a state, a page at a time, and changes nothing. It is no snapshot:
// a message that moves meanwhile may be left out, or come twice.
//
// Ready messages come in the order of their delivery only in a queue that is first in, first out. Delayed ones
// come by due time, leased ones by the end of their leases, and dead ones oldest first.
func (q Queue[V]) Peek(ctx context.Context, state State) iter.Seq2[Job[V], error] {
	return func(yield func(Job[V], error) bool) {
		for stored, err := range q.store().Peek(ctx, string(state)) {
			var job Job[V]
			if err == nil {
				job = q.job(stored)
			}
			if !yield(job, err) {
				return
			}
		}
	}
}

// Abort ends a job that is waiting or running, in any process. If it returns true, no Ack of the job will
// succeed and it is not tried again. The context of a running handler ends with ErrAborted. It returns
// false if the job has ended or been aborted already.
func (q Queue[V]) Abort(ctx context.Context, id string) (bool, error) {
	return q.store().FoundByID(ctx, "Abort", id, q.store().Abort(id))
}

// PurgeKept forgets the jobs that have ended, with their results, and returns how many there were. It frees the
// memory that Keep takes, also on a full server. Dead letters, batches and the ids that Dedupe holds stay.
func (q Queue[V]) PurgeKept(ctx context.Context) (int, error) { return q.store().PurgeKept(ctx) }

func (q Queue[V]) job(s queuestore.Job) Job[V] {
	j := Job[V]{
		ID: s.ID, State: State(s.State), Attempt: s.Attempt, LastError: s.LastError, Progress: Progress(s.Progress), Time: s.Time,
		Err: s.Err, Headers: s.Headers, Key: s.Key, Tenant: s.Tenant, Priority: s.Priority,
	}
	if j.Err == nil {
		j.Value, j.Err = decode(q.config.Codec, s.Payload)
	}
	return j
}

// decode returns the zero value with an error, whatever the codec has made of the bytes.
func decode[V any](c codec.Codec[V], data []byte) (zero V, _ error) {
	value, err := core.Decode(c, data)
	if err != nil {
		return zero, err
	}
	return value, nil
}
