package journal

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

//go:embed lua
var lua embed.FS

func load(name string, mode script.Mode) *script.Op {
	return script.Load(queuestore.WithLibraries(lua), name, mode)
}

var (
	beginOp   = load("run_begin", script.Writes)
	signalOp  = load("run_signal", script.Writes).Granting()
	abortOp   = load("run_abort", script.WritesWhenFull)
	discardOp = load("run_discard", script.WritesWhenFull)
	readOp    = load("run_read", script.ReadOnly)
)

// maxIDSize leaves room for the id in those of the run's jobs.
const maxIDSize = 256

var (
	errNoRun = fmt.Errorf("%w: no run with this id is under way", queuestore.ErrNotFound)
	errFull  = fmt.Errorf("%w: a journal has at most %d entries", core.ErrTooLarge, MaxEntries)
)

// ErrUncompensated is exported and documented by package workflow.
var ErrUncompensated = errors.New("a compensation has not run")

// Run is the place of one run, whether or not it exists.
type Run struct {
	Queue  *queuestore.Queue // a stored one, and so not spread over partitions
	ID     string
	Serial string // if set, Send, Abort, Requeue and PassOn spare any other run that has the id
}

func (r Run) key() string { return keyspace.JournalKey(r.Queue.Object.Key, r.ID) }

// narrow returns an operation on the first n keys of the queue and the journal, whose arguments begin with the id.
func (r Run) narrow(op *script.Op, n int, args ...any) script.Step {
	keys, _ := r.Queue.Wide()
	return script.Step{Op: op, Keys: append(keys[:n:n], r.key()), Args: append([]any{r.ID}, args...)}
}

// wide returns an operation on all keys of the queue and the journal, whose arguments begin with the settings.
func (r Run) wide(op *script.Op, args ...any) script.Step {
	keys, settings := r.Queue.Wide()
	return script.Step{Op: op, Keys: append(keys, r.key()), Args: append([]any{settings}, args...)}
}

// Find returns the place of the run with an id. Runs of several keys may have had that id. A serial, unless it is
// empty, chooses among them. Otherwise one that has not ended goes first.
func Find(ctx context.Context, q *queuestore.Queue, id, serial string) (Run, error) {
	best := Run{q.PartitionFor(id), id, serial}
	if !q.Spread() {
		return best, nil
	}
	fits := func(j *Journal) bool { return j != nil && j.Serial != "" && cmp.Or(serial, j.Serial) == j.Serial }
	if q.Mask&^queuestore.ByPriority == 0 { // it is there, unless a commit has put it beside its other steps
		if j, _ := best.Head(ctx, 1); fits(j) {
			return best, nil
		}
	}
	heads, err := core.Across(&q.Object, func(i int) (*Journal, error) { return Run{Queue: q.Partition(i), ID: id}.Head(ctx, 1) })
	for i, j := range heads {
		if fits(j) {
			if best.Queue, err = q.Partition(i), nil; j.End.State == "" {
				break
			}
		}
	}
	return best, err
}

// shortest is a bound on values that leaves all of them whole but for their details.
const shortest = 128

// Start adds the steps that start a run to a commit, and returns the run's id. The error is why the message could not
// be made. A run with neither a routing field nor a given id goes to the partition of the commit.
func Start(tx *core.Tx, q *queuestore.Queue, taken queuestore.Taken, m queuestore.Message, err error) (id string) {
	if m.ID == "" || len(m.ID) > maxIDSize {
		err = fmt.Errorf("the id of a run has 1 to %d bytes, not %d", maxIDSize, len(m.ID))
	}
	offer, serial := queuestore.Offer{Taken: taken}, queuestore.NewID()
	begin := func(p *queuestore.Queue) core.TxStep {
		step := script.Step{Op: beginOp, Keys: []string{Run{Queue: p, ID: m.ID}.key()}, Args: []any{serial}}
		return core.TxStep{Object: p.Object, Verb: "Start", Step: step, Explain: queuestore.Explain}
	}
	if floating := q.StagedID(offer, &m); floating != m.ID {
		m.ID = floating
		tx.Add(q.Stage("Start", offer, m), err)
		tx.Add(core.TxStep{Object: q.Object, Verb: "Start", Floating: &core.Floating{In: func(i int) core.TxStep { return begin(q.Partition(i)) }}}, nil)
		return m.ID
	}
	p := q.PartitionOf(offer, &m)
	tx.Add(p.Stage("Start", offer, m), err)
	tx.Add(begin(p), nil)
	return m.ID
}

// StageSignal returns Send as a step of a commit.
func StageSignal(q *queuestore.Queue, id, name, value string) core.TxStep {
	step := core.TxStep{Object: q.Object, Verb: "Send", Explain: explainSignal}
	if !q.Spread() {
		step.Step = Run{Queue: q, ID: id}.signal(name, value)
		return step
	}
	step.Floating = &core.Floating{
		In: func(i int) core.TxStep { return StageSignal(q.Partition(i), id, name, value) },
		Find: func(ctx context.Context) (int, error) {
			r, err := Find(ctx, q, id, "")
			return r.Queue.Object.Home - 1, err
		},
	}
	return step
}

func (r Run) signal(name, value string) script.Step {
	return r.wide(signalOp, r.ID, r.Serial, MaxEntries, keyspace.Escape(name), value)
}

func explainSignal(reason script.Refusal) error {
	if reason == "full" {
		return errFull
	}
	return errNoRun
}

// Send sends a signal, as part of a call.
func (r Run) Send(ctx context.Context, name, value string) error {
	_, err := r.Queue.Object.Send(ctx, script.Run(r.signal(name, value)))
	if reason, refused := core.Refused(err); refused {
		return explainSignal(reason)
	}
	return err
}

// Abort has the run stop, as part of a call, and reports false if it has ended or is stopping already.
// A dead run is requeued as well, so that it is compensated. If that fails, the next Abort makes up for it.
func (r Run) Abort(ctx context.Context) (bool, error) {
	reply, err := r.Queue.Object.Send(ctx, script.Run(r.wide(abortOp, r.ID, r.Serial)))
	if _, refused := core.Refused(err); refused {
		return false, nil
	}
	switch {
	case err != nil || reply == "":
	case reply != Dead: // a run that has died since its abort stays dead
		return r.requeue(ctx, time.UnixMilli(script.Int(reply)))
	default:
		if _, err = r.requeue(ctx, time.Time{}); err != nil && !errors.Is(err, script.ErrOutcomeUnknown) {
			err = fmt.Errorf("%w: the run is aborted, but still dead: %w", script.ErrOutcomeUnknown, err)
		}
	}
	return err == nil, err
}

// Requeue has a run go on, and reports whether it was dead.
func (r Run) Requeue(ctx context.Context) (bool, error) {
	if r.Serial != "" { // a dead run keeps its id until it is requeued
		if head, err := r.Head(ctx, 1); err != nil || head.Serial != r.Serial {
			return false, err
		}
	}
	return r.requeue(ctx, time.Time{})
}

// requeue is Requeue for a run that died by some time, unless that is zero.
func (r Run) requeue(ctx context.Context, diedBy time.Time) (was bool, err error) {
	for totals, failure := range r.Queue.RemoveDead(ctx, queuestore.DiedBetween(time.Time{}, diedBy, []string{r.ID}), true) {
		was, err = totals.Done > 0, failure
	}
	return was, err
}

// Letter searches for the run's dead letter. Its ID is empty if there is none.
func (r Run) Letter(ctx context.Context) (queuestore.Job, error) {
	for letter, err := range r.Queue.DeadLetters(ctx) {
		if err != nil || letter.ID == r.ID {
			return letter, err
		}
	}
	return queuestore.Job{}, nil
}

// Discard deletes a dead letter of the run together with its journal, and reports whether the letter was still there.
// Unless it may skip compensations, it fails with ErrUncompensated while one has not run.
func (r Run) Discard(ctx context.Context, letter queuestore.Job, skipCompensations bool) (bool, error) {
	if !skipCompensations { // the journal changes only after a requeue, which removes the letter
		j, err := r.Load(ctx, 1)
		if err != nil {
			return false, err
		}
		for _, e := range j.InOrder() {
			if j.State() == Dead && e.Kind == Compensation && e.State != Done {
				return false, fmt.Errorf("%w: %s", ErrUncompensated, e.Name)
			}
		}
	}
	_, err := r.Queue.Object.Send(ctx, script.Run(r.narrow(discardOp, 5, letter.Entry())))
	if _, refused := core.Refused(err); refused {
		return false, nil
	}
	return err == nil, err
}

// Load reads the journal, as part of a call, with at most cutAt bytes of each value unless that is zero.
func (r Run) Load(ctx context.Context, cutAt int) (*Journal, error) { return r.read(ctx, "0", cutAt) }

// Head is Load without the entries and the signals.
func (r Run) Head(ctx context.Context, cutAt int) (*Journal, error) {
	return r.read(ctx, "head", cutAt)
}

// read leaves out where the message is if cutAt is negative.
func (r Run) read(ctx context.Context, cursor string, cutAt int) (*Journal, error) {
	keys := 3
	if cutAt > 0 {
		cutAt += shortest
	} else if cutAt < 0 {
		keys, cutAt = 0, 0
	}
	for into := newReader(); ; {
		call := script.Run(r.narrow(readOp, keys, cursor, cutAt))
		reply, err := r.Queue.Object.Send(ctx, call)
		if err != nil {
			return nil, err
		}
		w := words(reply, 3)
		if cursor = w[0]; into.Now == 0 {
			into.Now, into.news, into.place = script.Int(w[1]), script.Int(w[2]), w[3]
		}
		for three := range slices.Chunk(call.Attachment(), 3) {
			field, _ := three[0].(string)
			value, _ := three[1].(string)
			missing, _ := three[2].(string)
			into.add(field, value, number(missing))
		}
		switch cursor {
		case "0":
			return into.journal(), nil
		case "":
			return nil, errors.New("the reply lacks the journal")
		}
	}
}

// Await reads the head whenever the run may have ended or been aborted, until done says so.
func (r Run) Await(ctx context.Context, done func(*Journal) bool) (j *Journal, err error) {
	err = r.Queue.AwaitEnd(ctx, r.ID, func() (_ bool, err error) {
		j, err = r.Head(ctx, 0)
		return err == nil && done(j), err
	})
	return j, err
}

// WhyDead returns the reason in the dead letter of a run.
func (r Run) WhyDead(ctx context.Context) (string, error) {
	job, kept, err := r.Queue.Job(ctx, queuestore.LookUp{ID: r.ID, CutAt: 1})
	if !kept && err == nil {
		job, err = r.Letter(ctx)
	}
	return job.LastError, err
}
