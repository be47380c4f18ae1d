// Package schedule runs work at set times: by a cron expression, or at a fixed interval.
//
// A schedule is a queue of ticks. Each tick is offered once, however many processes consume the
// schedule, and none of them is a leader. Runs do not overlap.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

const defaultLease = 15 * time.Second

// Missed says what becomes of ticks that fall due during a run or a pause, or while no consumer is up.
type Missed int

const (
	// Latest runs the last of them. It is the default.
	Latest Missed = iota
	// All runs each of them, in order.
	All
	// Skip runs none of them, and waits for the next.
	Skip
)

// Config holds a schedule's options from the schema. Consume needs either Cron or Every.
type Config struct {
	// Cron is a classic five-field expression, and Zone the IANA name of its time zone. The default is UTC.
	Cron, Zone string

	// Every is the time between ticks, counted from the Unix epoch. It is at least 100 ms.
	Every time.Duration

	Missed Missed

	// These are as in queue.Config.
	Lease               time.Duration
	MaxAttempts         int
	Backoff, MaxBackoff time.Duration
	Timeout             time.Duration
}

// Schedule is a queue whose messages are the times of its ticks. It is safe for concurrent use.
type Schedule struct {
	queue.Queue[time.Time]
	obj    core.Object
	config Config
}

// New returns the handle of a schedule.
func New(c *runtime.Client, name runtime.Name, config Config) Schedule {
	config.Lease = cmp.Or(config.Lease, defaultLease)
	ticks := queue.New(c, name, queue.Config[time.Time]{
		Lease: config.Lease, MaxAttempts: config.MaxAttempts, Backoff: config.Backoff, MaxBackoff: config.MaxBackoff,
		Timeout: config.Timeout, MaxActive: 1,
	})
	feed := consume.FeedOf(ticks)
	s := Schedule{ticks, feed.Queue.Object, config}
	feed.NewCompanion = func() (consume.Companion, error) { return newTicker(s) }
	return s
}

// Consume offers the ticks as they fall due, and runs handler for each as queue.Queue.Consume does.
// A delivery's value is its tick's scheduled time, in the schedule's zone.
//
// The ticks begin with the first consumer. Each one that starts installs its definition of the
// schedule, and another takes over once no consumer with that definition has been seen for a lease.
func (s Schedule) Consume(ctx context.Context, handler func(ctx context.Context, d *queue.Delivery[time.Time]) error, opts ...queue.ConsumeOption) error {
	return s.Queue.Consume(ctx, handler, opts...)
}

// Trigger offers an extra tick for the present time, and returns its id. It runs once no other does.
func (s Schedule) Trigger(ctx context.Context) (id string, err error) {
	err = s.obj.Do(ctx, "Trigger", func(ctx context.Context) error {
		st, err := s.readState(ctx)
		if err != nil {
			return err
		}
		stats, err := s.Stats(ctx)
		if err != nil {
			return err
		}
		return s.commit(ctx, func(tx *core.Tx) { id = s.offer(tx, stats, st.now) })
	})
	if err != nil && !errors.Is(err, runtime.ErrOutcomeUnknown) {
		id = ""
	}
	return id, err
}

// Status is what Redis knows of a schedule. A time is zero if there has been no such thing.
type Status struct {
	// Definition is the installed one, such as "every 30s; missed latest". It is empty until the
	// first consumer has started.
	Definition string

	Last     time.Time // the last tick that was offered
	Next     time.Time // the tick to be offered next, which is in the past if it is overdue
	Finished time.Time // when a handler last returned
	Running  bool

	// Overdue is how long ago the first tick fell due that was neither offered nor dropped. It is zero
	// during a run that ticks wait for, and grows while no consumer is up.
	Overdue time.Duration
}

// Status reads the state of the schedule, and changes nothing.
func (s Schedule) Status(ctx context.Context) (status Status, err error) {
	err = s.obj.Do(ctx, "Status", func(ctx context.Context) error {
		st, err := s.readState(ctx)
		if err != nil {
			return err
		}
		stats, err := s.Stats(ctx)
		if err != nil {
			return err
		}
		status = Status{Definition: st.definition, Last: st.last, Finished: st.finished, Running: stats.Leased > 0}
		def, unknown := parseDefinition(st.definition)
		if unknown != nil {
			return nil //nolint:nilerr // without a definition there is no next tick
		}
		c := calendarOf(st, def)
		status.Next = c.nextTick(st, c.passed(st, s.config.Lease)).In(def.zone)
		if !st.last.IsZero() {
			status.Last = st.last.In(def.zone)
		}
		held, err := s.held(ctx, st, stats)
		if !held || !status.Running {
			status.Overdue = max(st.now.Sub(c.after(latest(st.cursor, st.busy))), 0)
		}
		return err
	})
	return status, err
}
