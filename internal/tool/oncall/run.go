package oncall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// RunStates are those by which the runs of a workflow can be listed. Ended stands for done, failed and aborted.
var RunStates = []string{journal.Running, journal.Queued, journal.Waiting, journal.Dead, "ended"}

// RunState returns the state of the runs whose messages are in one of the States.
func RunState(state string) string {
	if i := slices.Index(States, state); i >= 0 {
		return RunStates[i]
	}
	return state
}

// A Run is what the journal of a workflow's message says.
type Run struct {
	Serial       string      `json:"-"` // tells it from other runs that have had its id
	State        string      `json:"state"`
	Compensating bool        `json:"compensating,omitzero"`
	Reason       string      `json:"reason,omitzero"`
	Cause        string      `json:"-"` // why a run that is dead had begun to compensate
	Started      time.Time   `json:"started"`
	Ended        time.Time   `json:"ended,omitzero"`
	WaitsFor     []string    `json:"waits_for,omitzero"`
	Until        time.Time   `json:"until,omitzero"`
	Steps        []RunStep   `json:"steps,omitzero"` // only of a run that was looked up
	Signals      []RunSignal `json:"signals,omitzero"`

	now time.Time
}

// A RunStep is one use of a step, a sleep or a wait.
type RunStep struct {
	Kind     string    `json:"kind"`
	Name     string    `json:"name"`
	Key      string    `json:"key,omitzero"`
	State    string    `json:"state"`
	Time     time.Time `json:"time"` // of its last change
	Until    time.Time `json:"until,omitzero"`
	Attempts int       `json:"attempts,omitzero"`
	Error    string    `json:"error,omitzero"`
	Jobs     *Progress `json:"jobs,omitzero"`
	Job      string    `json:"job,omitzero"`    // the id of the first of those that is not done, or else of the first
	Signal   string    `json:"signal,omitzero"` // that it has received, or those that it waits for
	Value    *Value    `json:"value,omitzero"`  // its result, or that of the signal

	Queue *Target `json:"-"` // of its jobs
}

// A RunSignal has been sent, and not received.
type RunSignal struct {
	Name  string    `json:"name"`
	Time  time.Time `json:"time"`
	Value Value     `json:"value"`
}

// Label returns the step's name with any key.
func (s RunStep) Label() string { return journal.Name{Name: s.Name, Key: s.Key}.String() }

// Over reports whether the run takes no more signals.
func (r *Run) Over() bool { return !r.Ended.IsZero() }

// Activity words what the run is doing.
func (r *Run) Activity() string {
	words := []string{"started " + Millis(r.now.Sub(r.Started)).String() + " ago"}
	if r.Compensating && r.State == journal.Dead {
		words = append(words, "died while compensating")
	} else if r.Compensating {
		words = append(words, "compensating")
	}
	if len(r.WaitsFor) > 0 {
		words = append(words, "waits for "+strings.Join(r.WaitsFor, ", "))
	}
	if !r.Until.IsZero() {
		words = append(words, "goes on "+Millis(r.Until.Sub(r.now)).Relative()+" at the latest")
	}
	if r.Over() {
		words = append(words, "took "+Millis(r.Ended.Sub(r.Started)).String())
	}
	return strings.Join(words, "; ")
}

// IsWorkflow reports whether the queue's messages are runs.
func (h QueueHandle) IsWorkflow() bool { return h.Target.Object.Variant.Family == model.Workflows }

// withRuns adds their runs to the messages of a workflow. Unless they are brief, those have their steps.
func (h QueueHandle) withRuns(ctx context.Context, messages []Message, cutAt int, brief bool) error {
	for i := 0; i < len(messages) && h.IsWorkflow(); i++ {
		m := &messages[i]
		run, err := h.runOf(ctx, m)
		if err != nil {
			return h.session.explain(err)
		}
		s, err := run.Status(ctx, cutAt, brief)
		if err != nil {
			return h.session.explain(err)
		}
		if s.State == "" {
			continue
		}
		m.Run = &Run{
			Serial: s.Serial, State: s.State, Compensating: s.Compensating, Reason: cmp.Or(s.Reason, m.Reason), Started: s.Started, Ended: s.Ended,
			WaitsFor: s.WaitsFor, Until: s.Until, now: journal.TimeOf(s.Now),
		}
		if s.State == journal.Dead && s.Compensating {
			m.Run.Cause = cmp.Or(s.Stop.Detail, "the run was "+s.Stop.State)
		}
		if o := h.Target.Object; s.State == journal.Done && o.Result != nil {
			m.Result = storedValue(o.Result, s.End.Detail, s.End.Size)
		}
		if !brief {
			h.addSteps(m.Run, m.ID, s)
		}
	}
	return nil
}

// runOf returns the place of a message's run. Runs of other tenants or keys may have its id, in other partitions.
func (h QueueHandle) runOf(ctx context.Context, m *Message) (journal.Run, error) {
	routing := m.Key
	if h.Target.Object.FairBy != nil {
		routing = m.Tenant
	}
	if routing == "" || !h.queue.Spread() {
		return journal.Find(ctx, h.queue, m.ID, "")
	}
	return journal.Run{Queue: h.queue.Partition(keyspace.PartitionOfShort(routing, h.queue.Object.Partitions)), ID: m.ID}, nil
}

// A Caller is the run that offered a job.
type Caller struct {
	Workflow Target
	ID       string
}

// CallerOf returns the run that a job's id names, or nil if no workflow of the schema made that id.
func (h QueueHandle) CallerOf(id string) *Caller {
	caller, _, ok := journal.ParseJobID(id)
	name, err := keyspace.ParseLabel(caller.Workflow)
	if !ok || err != nil {
		return nil
	}
	if t, known := queueNamed(h.session.config.Schema, name); known && t.Object.Variant.Family == model.Workflows {
		return &Caller{t, caller.ID}
	}
	return nil
}

// storedValue reads what a journal holds. Without a type, as for a member that the schema lacks, that is bytes.
func storedValue(t *model.Type, stored string, size int) *Value {
	codec := model.Codec{Name: model.Msgpack}
	if t == nil {
		codec.Name = model.Raw
	}
	return new(decodeStart(holding(t, codec), []byte(stored), size))
}

func firstNotDone(e *journal.Entry) int {
	for i := range e.Count {
		if _, err := queuestore.ParseReply(e.Replies[i]); err != nil && !errors.Is(err, queuestore.ErrNoResult) {
			return i
		}
	}
	return 0
}

func (h QueueHandle) addSteps(r *Run, id string, s journal.Status) {
	o := h.Target.Object
	signal := func(name, value string, size int) *Value {
		return storedValue(cmp.Or(o.Signal(name), new(model.Field)).Type, value, size)
	}
	for _, e := range s.Steps {
		step := RunStep{Kind: e.Kind.Word(), Name: e.Name.Name, Key: e.Key, State: e.State, Time: e.Time, Until: e.Until, Error: e.Error}
		declared := cmp.Or(o.Step(step.Name), new(model.Step))
		switch waits := e.Kind == journal.Wait || e.Kind == journal.First; {
		case e.Kind == journal.Jobs:
			if e.Count > 0 {
				step.Job = journal.Caller{Workflow: h.queue.Label(), ID: id, Serial: s.Serial}.JobID(e.Entry, firstNotDone(e.Entry))
			}
			if step.Jobs = (&Progress{e.Count - e.Left, e.Count}); declared.Queue != nil {
				step.Queue = &Target{Object: declared.Queue}
			}
		case waits && e.State == journal.Done:
			name, value := e.Received()
			step.Signal, step.Value = name, signal(name, value, len(value)+e.Size-len(e.Detail))
		case waits && e.State == journal.Waiting:
			step.Signal = e.Detail
		case e.Kind == journal.Step && e.State == journal.Done && declared.Result != nil:
			step.Value = storedValue(declared.Result, e.Detail, e.Size)
			fallthrough
		default:
			step.Attempts = e.Count
		}
		r.Steps = append(r.Steps, step)
	}
	for _, sent := range s.Signals {
		r.Signals = append(r.Signals, RunSignal{sent.Name, journal.TimeOf(sent.Time), *signal(sent.Name, sent.Value, sent.Size)})
	}
}

// Runs returns a page of the runs in one of the RunStates, and where the next page starts, or "".
func (h QueueHandle) Runs(ctx context.Context, state string, page Page) ([]Message, string, error) {
	if i := slices.Index(RunStates, state); i < len(States) {
		return h.Messages(ctx, States[i], page)
	}
	return h.EndedJobs(ctx, page)
}

// Run returns one run with its steps. It is an error if there is none.
func (h QueueHandle) Run(ctx context.Context, id string, cutAt int) (Message, error) {
	found, err := h.LookUp(ctx, id, Page{Limit: everything, CutAt: cutAt})
	if err != nil {
		return Message{}, err
	}
	if len(found) == 0 || found[0].Run == nil {
		return Message{}, fmt.Errorf("%s has no run %s that is under way, dead or kept", h, phrase.Quote(id))
	}
	return found[0], nil
}

// ForRun returns a handle that signals, aborts and requeues only the run with a serial, and no other that has its id.
func (h QueueHandle) ForRun(serial string) QueueHandle {
	h.serial = serial
	return h
}

// onRun does something to a run. It is an error if that reports false.
func (h QueueHandle) onRun(ctx context.Context, id, needs string, do func(journal.Run) (bool, error)) error {
	run, err := journal.Find(ctx, h.queue, id, h.serial)
	if err != nil {
		return h.session.explain(err)
	}
	was, err := do(run)
	switch {
	case err != nil || was:
		return h.session.explain(err)
	case h.serial != "":
		return fmt.Errorf("the run %s that you saw is gone or has moved on, so nothing was done", phrase.Quote(id))
	}
	return fmt.Errorf("%s has no run %s that %s", h, phrase.Quote(id), needs)
}

func (h QueueHandle) abortRun(ctx context.Context, id string) error {
	return h.onRun(ctx, id, "is under way and has not failed or been aborted", func(run journal.Run) (bool, error) { return run.Abort(ctx) })
}

// RequeueRun has a run that is dead go on from its journal.
func (h QueueHandle) RequeueRun(ctx context.Context, id string) error {
	return h.onRun(ctx, id, "is dead", func(run journal.Run) (bool, error) { return run.Requeue(ctx) })
}

// Signal sends a signal whose value is written as JSON. A string needs no quotes.
func (h QueueHandle) Signal(ctx context.Context, id, name, typed string) error {
	o := h.Target.Object
	signal := o.Signal(name)
	if signal == nil {
		var names []string
		for _, s := range o.Signals {
			names = append(names, s.Name)
		}
		return fmt.Errorf("%s has no signal %s%s", h, phrase.Quote(name), phrase.Suggest(name, names...))
	}
	value, err := encodeTyped(signal.Type, typed)
	if err != nil {
		return fmt.Errorf("the value of %s: %w", name, err)
	}
	return h.onRun(ctx, id, "is under way", func(run journal.Run) (bool, error) {
		if err := run.Send(ctx, name, string(value)); !errors.Is(err, queuestore.ErrNotFound) {
			return true, err
		}
		return false, nil
	})
}

// discardRuns deletes dead runs one by one, since each has a journal besides its letter.
func (d *DeadLetters) discardRuns(ctx context.Context, progress func(done int)) (done int, _ error) {
	h, kept := d.Queues[0].QueueHandle, 0
	for _, p := range h.queue.Partitions() {
		for letter, err := range p.DeadLetters(ctx) {
			was := false
			if err == nil && !letter.Time.After(d.Until) && (len(d.filter.IDs) == 0 || slices.Contains(d.filter.IDs, letter.ID)) {
				was, err = journal.Run{Queue: p, ID: letter.ID}.Discard(context.WithoutCancel(ctx), letter, d.SkipCompensations)
			}
			if errors.Is(err, journal.ErrUncompensated) {
				kept++
			} else if err != nil {
				return done, h.session.explain(err)
			}
			if was {
				done++
			}
			if progress != nil {
				progress(done)
			}
		}
	}
	if kept > 0 {
		return done, fmt.Errorf("%d stayed dead, because of compensations that have not run; requeue or abort those runs, "+
			"or give up on their compensations with rgen dead purge --skip-compensations", kept)
	}
	return done, nil
}
