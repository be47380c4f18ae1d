package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
)

// Status is a run for people to read. Package workflow has its like, and documents it.
type Status struct {
	State                 string
	Compensating          bool
	Reason                string
	Started, Ended, Until time.Time
	WaitsFor              []string
	Steps                 []StepStatus
	*Journal
}

// StepStatus is an entry for people to read.
type StepStatus struct {
	*Entry
	State       string
	Error       string
	Time, Until time.Time
}

// Word returns the name of a kind.
func (k Kind) Word() string {
	return cmp.Or(map[Kind]string{Step: "step", Jobs: "jobs", Sleep: "sleep", Wait: "signal", First: "signal", Compensation: "compensation"}[k], "unknown")
}

// TimeOf converts a time on Redis's clock. Zero and Never become the zero time.
func TimeOf(millis int64) time.Time {
	if millis == 0 || millis >= Never {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

// briefEntries is the longest journal that a brief status reads, to say what the run waits for.
const briefEntries = 100

// Status reads a run as Load does. A brief one may lack the steps, and why it is dead. Its State is empty if there is no run.
func (r Run) Status(ctx context.Context, cutAt int, brief bool) (s Status, err error) {
	var j *Journal
	if brief {
		j, err = r.Head(ctx, cutAt)
	}
	if !brief || err == nil && j.State() == Waiting && j.Count <= briefEntries {
		j, err = r.Load(ctx, cutAt)
	}
	if err != nil {
		return s, err
	}
	s = Status{State: j.State(), Started: TimeOf(j.Started), Ended: TimeOf(j.End.Time), Until: TimeOf(j.Until()), Journal: j}
	switch s.State {
	case Dead:
		if !brief {
			s.Reason, err = r.WhyDead(ctx)
		}
	case Failed:
		s.Reason = j.End.Detail
	default:
		s.Reason = cmp.Or(j.Held, j.Stop.Detail)
	}
	s.Compensating = j.Stop.State != "" && j.End.State == ""
	for _, e := range j.InOrder() {
		step := j.statusOf(e)
		if s.Steps = append(s.Steps, step); step.State == Waiting && s.State == Waiting {
			s.WaitsFor = append(s.WaitsFor, e.String())
		}
	}
	return s, err
}

func (j *Journal) statusOf(e *Entry) StepStatus {
	s := StepStatus{Entry: e, State: e.State, Time: TimeOf(e.Time)}
	if e.State == Failed || e.State != Done && (e.Kind == Step || e.Kind == Compensation) {
		s.Error = e.Detail
	}
	switch {
	case e.Kind == Jobs && e.Left == 0 && e.State != Failed:
		s.State = Done
		if err := e.JobFailure(); err != nil {
			s.State, s.Error = Failed, err.Error()
		}
	case e.State != Waiting:
	case e.Kind == Sleep && j.Slept(e, cmp.Or(j.End.Time, j.Now)):
		s.State, s.Time = Done, TimeOf(e.Due())
	case j.End.State != "" || j.Stop.State != "" && e.Kind != Jobs && e.Kind != Compensation:
		s.State = Aborted
	default:
		s.Until = TimeOf(e.Due())
	}
	return s
}

// JobFailure returns why the first of the entry's jobs to have died or been aborted did, or nil.
func (e *Entry) JobFailure() error {
	for i := range e.Count {
		switch reason, err := queuestore.ParseReply(e.Replies[i]); {
		case errors.Is(err, queuestore.ErrDead):
			return fmt.Errorf("job %d is dead: %s", i, reason)
		case errors.Is(err, queuestore.ErrAborted):
			return fmt.Errorf("job %d was aborted", i)
		}
	}
	return nil
}
