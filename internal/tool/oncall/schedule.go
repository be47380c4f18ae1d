package oncall

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/runtime/schedule"
)

// Schedule is the state of a schedule, apart from its queue of ticks.
type Schedule struct {
	Definition string    `json:"definition"` // as the latest consumer installed it; empty before the first
	Last       time.Time `json:"last,omitzero"`
	Next       time.Time `json:"next,omitzero"`
	Running    bool      `json:"running"`
	Overdue    Millis    `json:"overdue_ms,omitzero"`

	LastIn, NextIn Millis `json:"-"` // less Redis's present time
}

func (s *Session) scheduleOf(t Target) schedule.Schedule {
	lease, _ := model.Setting[time.Duration](t.Object, "lease")
	return schedule.New(s.client, t.name(), schedule.Config{Lease: lease})
}

func (s *Session) readSchedule(ctx context.Context, t Target, r *Row, page Page) error {
	status, err := s.scheduleOf(t).Status(ctx)
	if err != nil {
		return err
	}
	now, err := s.now(ctx, r.Key)
	if err != nil {
		return err
	}
	r.Schedule = &Schedule{
		Definition: status.Definition, Last: status.Last, Next: status.Next, Running: status.Running, Overdue: Millis(status.Overdue),
		LastIn: Millis(status.Last.Sub(now)), NextIn: Millis(status.Next.Sub(now)),
	}
	return s.readQueues(ctx, t, r, page)
}

// Trigger offers an extra tick of a schedule, and returns its id.
func (s *Session) Trigger(ctx context.Context, t Target) (string, error) {
	t, err := s.resolve(ctx, t)
	if err != nil {
		return "", err
	}
	id, err := s.scheduleOf(t).Trigger(ctx)
	return id, s.explain(err)
}

// Activity says in a word what the schedule of a row is doing.
func (r Row) Activity() string {
	switch s := r.Schedule; {
	case r.Queues[0].Paused:
		return "paused"
	case s.Running:
		return "running"
	case s.Definition == "":
		return "not started"
	case s.Overdue > overdueAfter:
		return "overdue"
	}
	return "waiting"
}
