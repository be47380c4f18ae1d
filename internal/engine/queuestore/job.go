package queuestore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
)

var (
	jobReadOp = script.Load(lua, "job_read", script.ReadOnly)
	resultOp  = script.Load(lua, "job_result", script.ReadOnly)
)

// The states of a message. Package queue exports and documents them.
const (
	Ready   = "ready"
	Delayed = "delayed"
	Leased  = "leased"
	Dead    = "dead"
	Done    = "done"
	Aborted = "aborted"

	// completed is how Redis spells the outcome of a job that is done and has a result.
	completed = "completed"

	// dropped is that of one whose result did not fit.
	dropped = "dropped"
)

// CrashReason is the error of an attempt that ended with its lease.
const CrashReason = "its lease expired: the consumer died or was cut off"

// headerRoom is how many bytes of headers a message may have, and still be read with its payload cut short.
const headerRoom = 16 << 10

// Progress has the fields of queue.Progress, to which it converts.
type Progress struct{ Done, Total int }

// Job is a message in any state, as queue.Job describes it. It may have been cut short.
type Job struct {
	ID, State string
	Attempt   int
	LastError string
	Progress  Progress
	Time      time.Time
	Sequence  string // sorts as the offers came; only a page has it
	Batch     string
	Placement

	Headers map[string]string
	Payload []byte // the whole envelope if Err is set
	Size    int    // of the whole payload
	Err     error  // why the headers cannot be told from the payload

	Result     []byte // nil unless it was asked for and there is one
	ResultSize int

	entry string // of a dead letter, in the stream
	home  int    // its partition; see core.Object
}

// readState fills in what a message's stored state says. See lua/lib/state.lua.
func (j *Job) readState(state string) {
	state, _, _ = strings.Cut(state, labelsMark)
	parts := strings.Split(state, ";")
	for _, note := range parts[1:] {
		if text, ok := strings.CutPrefix(note, "e"); ok {
			j.LastError = strings.ToValidUTF8(unescaped(text), "")
		} else if text, ok := strings.CutPrefix(note, "p"); ok {
			done, total, _ := strings.Cut(text, "/")
			j.Progress = Progress{int(script.Int(done)), int(script.Int(total))}
		}
	}
	attempts, _, leased := strings.Cut(parts[0], " ")
	attempts, crashed := strings.CutSuffix(attempts, "!")
	if j.Attempt = int(script.Int(attempts)); crashed && !leased {
		j.LastError = CrashReason
	}
}

// storedJob is the parts in which scripts attach a job.
type storedJob struct {
	id, state, millis, notes, labels, envelope, reason string
	missing                                            int // bytes that were cut off the envelope
}

// read returns the job with at most cutAt bytes of its payload, unless that is zero.
func (s storedJob) read(cutAt int) Job {
	j := Job{ID: s.id, State: s.state, Time: time.UnixMilli(script.Int(s.millis)).UTC(), Batch: batchIn(s.labels), Placement: parseLabels(s.labels)}
	if j.readState(s.notes); s.state == Dead {
		j.LastError = s.reason
	}
	if s.state == dropped {
		j.State = Done
	}
	if j.Headers, _, j.Payload, j.Err = envelope.Open(s.envelope); s.envelope == "" {
		j.Err = errValueDropped
	}
	if _, tells := j.Headers[failuresHeader]; tells { // the schema has put it there, and not the producer
		if delete(j.Headers, failuresHeader); len(j.Headers) == 0 {
			j.Headers = nil
		}
	}
	if j.Size = len(j.Payload) + s.missing; cutAt > 0 {
		j.Payload = j.Payload[:min(len(j.Payload), cutAt)]
	}
	return j
}

// withHeaders turns a bound on a payload into one on what is read.
func withHeaders(cutAt int) int {
	if cutAt > 0 {
		return cutAt + headerRoom
	}
	return 0
}

// LookUp says which job to read, and how much of it.
type LookUp struct {
	ID         string
	CutAt      int // the most bytes of the payload, or 0 for all
	WithResult bool
}

// Job reads a message that is in the queue, or has ended and is kept.
func (q *Queue) Job(ctx context.Context, r LookUp) (job Job, ok bool, err error) {
	err = q.Object.Do(ctx, "Job", func(ctx context.Context) error {
		found, err := q.find(ctx, r)
		job, ok = found.Job, found.in != nil
		return err
	})
	return job, ok, err
}

func (q *Queue) readJob(ctx context.Context, r LookUp) (job Job, ok bool, err error) {
	call := script.Run(step(jobReadOp, q.keys, r.ID, withHeaders(r.CutAt), flag(r.WithResult)))
	_, err = q.Object.Send(ctx, call)
	if errors.Is(Explained(err), ErrNotFound) {
		return job, false, nil
	} else if err != nil {
		return job, false, err
	}
	var f [7]string
	copy(f[:], attached(call))
	state, millis, notes, detail, detailSize, record, recordSize := f[0], f[1], f[2], f[3], f[4], f[5], f[6]
	labels, sealed := Record(record).cut()
	job = storedJob{r.ID, state, millis, notes, labels, sealed, detail, int(script.Int(recordSize)) - len(record)}.read(r.CutAt)
	if state == completed {
		if job.State = Done; r.WithResult {
			job.Result, job.ResultSize = []byte(detail), int(script.Int(detailSize))
		}
	}
	return job, true, nil
}

// AwaitResult waits until a job has ended, as part of a call, and returns its result or why there is none.
func (q *Queue) AwaitResult(ctx context.Context, id string) ([]byte, error) {
	q, err := q.Locate(ctx, id)
	if err != nil {
		return nil, err
	}
	var reply string
	err = q.awaitEnd(ctx, jobEnd+id, func() (_ bool, err error) {
		reply, err = q.send(ctx, step(resultOp, q.keys, id))
		return reply != "", err
	})
	if err != nil {
		return nil, notFound("job", id, err)
	}
	switch outcome, detail, _ := strings.Cut(reply, " "); outcome {
	case completed:
		return []byte(detail), nil
	case Dead:
		return nil, fmt.Errorf("%w: %s", ErrDead, detail)
	case Aborted:
		return nil, ErrAborted
	case dropped:
		return nil, errResultDropped
	default:
		return nil, ErrNoResult
	}
}
