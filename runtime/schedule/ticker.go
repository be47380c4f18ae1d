package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

const (
	// firstBusyPause is how soon after the end of its own run a consumer looks again for the ack.
	firstBusyPause = time.Millisecond

	// maxCounted bounds the work of counting skipped ticks.
	maxCounted = 1000
)

var errOvertaken = errors.New("another consumer came first")

// ticker turns time into ticks for one consumer, whose consume.Companion it is.
// All tickers race: the commit that offers a tick also moves the schedule's cursor past it, or does neither.
type ticker struct {
	schedule Schedule
	def      definition
	finished notify.Signal // a handler of this consumer has returned

	started   time.Time     // on Redis's clock; zero until Redis has answered
	joined    bool          // its definition has been the installed one
	present   time.Time     // Skip leaves the ticks up to this time to those who were there for them
	busyPause time.Duration // before the next look at a run that holds up a tick
}

func newTicker(s Schedule) (*ticker, error) {
	def, err := s.config.definition()
	return &ticker{schedule: s, def: def, finished: notify.NewSignal(), busyPause: notify.Fallback}, cmp.Or(s.obj.Check(), err)
}

// Run offers ticks until ctx ends. It fails only if Redis refuses it from the start, or the client closes.
func (t *ticker) Run(ctx context.Context) error {
	o := &t.schedule.obj
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		jumped := o.Client.Jumped()
		pause, err := t.look(ctx)
		outage := errors.Is(err, runtime.ErrUnavailable) || errors.Is(err, runtime.ErrOutcomeUnknown)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errOvertaken):
			pause = firstBusyPause
		case errors.Is(err, runtime.ErrClosed), err != nil && !outage && !t.joined:
			return err
		case err != nil:
			o.Warn("offering ticks failed", err)
			pause = notify.Fallback / 4
		}
		// A consumer with another definition takes over after its own lease, which may be shorter.
		timer.Reset(min(pause, t.schedule.config.Lease/3, defaultLease/3))
		select {
		case <-timer.C:
		case <-jumped:
		case <-t.finished:
			t.busyPause = firstBusyPause
		case <-ctx.Done():
			return nil
		}
	}
}

// Due makes a ticker a consume.Timed.
func (t *ticker) Due(ctx context.Context) (time.Duration, error) {
	s := &t.schedule
	st, err := s.readState(ctx)
	if err != nil || st.definition != t.def.text {
		return 0, err
	}
	if stats, err := s.Stats(ctx); err != nil || stats.Paused {
		return queuestore.Never, err
	}
	c := calendarOf(st, t.def)
	return c.nextTick(st, c.passed(st, s.config.Lease)).Sub(st.now), nil
}

// look shows Redis that this definition has a consumer, and does what is due. It returns how long there
// will be nothing to do.
func (t *ticker) look(ctx context.Context) (time.Duration, error) {
	s := &t.schedule
	st, err := parseState(s.obj.Send(ctx, script.Run(s.step(attendOp, t.def.text, millisOf(t.started)))))
	if err != nil {
		return 0, err
	}
	if t.started.IsZero() {
		t.started, t.present = st.now, st.now
	}
	switch {
	case st.definition == t.def.text:
		t.joined = true
		return t.tick(ctx, st)
	case !t.joined || t.started.After(st.installed) || st.now.Sub(st.seen) > s.config.Lease:
		return 0, t.install(ctx, st)
	}
	return s.config.Lease, nil
}

// install replaces the definition, unless the schedule has changed since st.
func (t *ticker) install(ctx context.Context, st state) error {
	s := &t.schedule
	since, earlier := latest(st.now, st.cursor), ""
	if former, unknown := parseDefinition(st.definition); unknown == nil {
		since, earlier = calendarOf(st, former).handOver(st, t.def)
	}
	_, err := s.obj.Send(ctx, script.Run(s.step(installOp, st.version, t.def.text, millisOf(t.started), millisOf(since), earlier)))
	if _, refused := core.Refused(err); refused {
		return errOvertaken
	}
	if err == nil {
		t.joined, t.present = true, time.Time{} // nobody else is left to offer a tick that has just fallen due
	}
	return err
}

// tick offers or skips the tick that is due, if any.
func (t *ticker) tick(ctx context.Context, st state) (time.Duration, error) {
	s, c := &t.schedule, calendarOf(st, t.def)
	passed := c.passed(st, s.config.Lease)
	if skipped, ok := lastTick(c.after, st.cursor, passed); ok {
		return 0, t.advance(ctx, st, c, skipped, nil)
	}
	if t.def.missed == Skip {
		passed = latest(passed, t.present)
	}
	tick, untilNext := c.nextTick(st, passed), c.after(st.now).Sub(st.now)
	if tick.After(st.now) {
		t.busyPause = notify.Fallback
		return tick.Sub(st.now), nil
	}

	// A tick is offered only when it can run, so that Missed decides about all that had to wait.
	stats, err := s.Stats(ctx)
	if err != nil {
		return 0, err
	}
	switch held, err := s.held(ctx, st, stats); {
	case err != nil:
		return 0, err
	case held && t.def.missed == Skip: // at once, since the run may be settled before its handler returns
		return 0, t.advance(ctx, st, c, tick, nil)
	case held:
		t.busyPause = min(2*t.busyPause, notify.Fallback)
		return min(t.busyPause, untilNext), nil
	}
	t.busyPause = notify.Fallback
	if !c.after(tick).After(st.now) {
		untilNext = min(untilNext, notify.Fallback) // more are due once this run ends, maybe in another process
	}
	return untilNext, t.advance(ctx, st, c, tick, func(tx *core.Tx) { s.offer(tx, stats, tick, queue.ID(tickID(tick))) })
}

// advance moves the cursor to a tick, unless the schedule has changed since st. Offer adds that tick to
// the commit, or is nil to skip it. The ticks before it are skipped.
func (t *ticker) advance(ctx context.Context, st state, c calendar, tick time.Time, offer func(*core.Tx)) error {
	s := &t.schedule
	offered, skippedTo := 0, tick
	if offer != nil {
		offered, skippedTo = 1, tick.Add(-time.Millisecond)
	}
	err := s.commit(ctx, func(tx *core.Tx) {
		tx.Add(core.TxStep{
			Object: s.obj, Verb: "Tick", Explain: func(script.Refusal) error { return errOvertaken },
			Step: s.step(advanceOp, st.version, tick.UnixMilli(), offered),
		}, nil)
		if offer != nil {
			offer(tx)
		}
	})
	if last, skipped := lastTick(c.after, st.cursor, skippedTo); skipped && err == nil {
		first := c.after(st.cursor)
		s.obj.Emit(core.TicksSkipped, st.now.Sub(first), t.describeSkipped(c, first, last))
	}
	return err
}

func (t *ticker) describeSkipped(c calendar, first, last time.Time) error {
	spell := func(tick time.Time) string { return tick.In(t.def.zone).Format(time.RFC3339Nano) }
	n := 1
	for at := first; at.Before(last) && n <= maxCounted; at = c.after(at) {
		n++
	}
	switch {
	case n == 1:
		return fmt.Errorf("missed the tick of %s", spell(first))
	case n > maxCounted:
		return fmt.Errorf("missed over %d ticks, from %s to %s", maxCounted, spell(first), spell(last))
	}
	return fmt.Errorf("missed %d ticks, from %s to %s", n, spell(first), spell(last))
}

// Around returns a handler that gives h its tick in the schedule's zone, and records when h returns.
func (t *ticker) Around(handle consume.Handler) consume.Handler {
	return func(ctx context.Context, group []*consume.Lease) error {
		d, run := group[0].Delivery.(*queue.Delivery[time.Time]), "" // only one is ever active
		if d.Attempt == 1 {
			if run = "extra"; d.ID == tickID(d.Value) {
				run = strconv.FormatInt(d.Value.UnixMilli(), 10)
			}
		}
		defer t.noteFinished(run)
		d.Value = d.Value.In(t.def.zone)
		return handle(ctx, group)
	}
}

// noteFinished records that a handler has returned. Unless it has settled its delivery itself, that
// comes before the ack, so whoever finds the queue idle knows which ticks fell due during the run.
func (t *ticker) noteFinished(run string) {
	s := &t.schedule
	brief, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := s.obj.SendDetached(brief, script.Run(s.step(finishedOp, run))); err != nil && !errors.Is(err, runtime.ErrClosed) {
		s.obj.Warn("the end of a run may not be recorded", err)
	}
	t.finished.Notify()
}
