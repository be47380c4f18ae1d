package workflow

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/engine/journal"
)

// State is where a run or one of its steps stands.
type State string

// The states.
const (
	StateQueued   State = journal.Queued  // a run that is due for a pass, though a key or a limit may hold it back
	StateRunning  State = journal.Running // a run that is in a pass
	StateWaiting  State = journal.Waiting // for a time, a signal, jobs or another attempt
	StateDone     State = journal.Done
	StateFailed   State = journal.Failed
	StateAborted  State = journal.Aborted
	StateDead     State = journal.Dead     // a run that stays until it is requeued or discarded
	StateTimedOut State = journal.TimedOut // a wait that no signal ended
	StateArmed    State = journal.Armed    // a compensation that the run has reached
)

// Ended reports whether nothing more happens by itself.
func (s State) Ended() bool {
	return s != StateQueued && s != StateRunning && s != StateWaiting && s != StateArmed
}

// Status is what Redis holds of a run. A time is zero if there is no such thing.
type Status struct {
	State State

	// Compensating says that the run has failed or been aborted, and has yet to finish its compensations.
	Compensating bool

	// Reason is why the run has failed or is dead, or why its last pass could not go on.
	Reason string

	Started, Ended time.Time

	// WaitsFor names what a waiting run waits for, with any key in brackets, and Until is when it goes on at the latest.
	WaitsFor []string
	Until    time.Time

	Steps   []StepStatus // in the order in which the run came to them; one is missing during its first attempt
	Signals []string     // that were sent and have not been received, oldest first
}

// StepStatus is one use of a step, a sleep or a wait.
type StepStatus struct {
	Kind      string // "step", "jobs", "sleep", "signal" or "compensation"
	Name, Key string
	State     State
	Error     string    // of the last attempt that failed
	Time      time.Time // of its last change
	Until     time.Time // the end of its sleep, timeout or backoff

	Attempts        int // that have ended
	Jobs, JobsEnded int
}

// statusCut bounds what Status reads of each value. It leaves errors whole.
const statusCut = maxReasonSize

// Status looks up a run that is under way, dead or kept.
func (w runs[I, S]) Status(ctx context.Context, id string) (status Status, ok bool, err error) {
	err = w.def.with(ctx, "Status", id, func(ctx context.Context, run journal.Run) error {
		s, err := run.Status(ctx, statusCut, false)
		if ok = err == nil && s.State != ""; ok {
			status = statusOf(s)
		}
		return err
	})
	return status, ok, err
}

func statusOf(s journal.Status) Status {
	status := Status{
		State: State(s.State), Compensating: s.Compensating, Reason: s.Reason, Started: s.Started, Ended: s.Ended,
		WaitsFor: s.WaitsFor, Until: s.Until,
	}
	for _, e := range s.Steps {
		step := StepStatus{Kind: e.Kind.Word(), Name: e.Name.Name, Key: e.Key, State: State(e.State), Error: e.Error, Time: e.Time, Until: e.Until}
		if e.Kind == journal.Jobs {
			step.Jobs, step.JobsEnded = e.Count, e.Count-e.Left
		} else {
			step.Attempts = e.Count
		}
		status.Steps = append(status.Steps, step)
	}
	for _, signal := range s.Signals {
		status.Signals = append(status.Signals, signal.Name)
	}
	return status
}
