package schedule

import (
	"context"
	"errors"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// firstBusyPause is how soon after the end of its own run a consumer looks again for the ack.
const firstBusyPause = time.Millisecond

var errOvertaken = errors.New("another consumer came first")

// ticker offers the ticks for one run of Consume. Every consumer has one, and they all race: the
// commit that offers a tick also moves the schedule's cursor past it, or does neither.
type ticker struct {
	schedule Schedule
	def      definition
	finished notify.Signal // a handler of this consumer has returned

	started   time.Time     // on Redis's clock; zero until Redis has answered
	quiet     time.Time     // the definition has no tick to offer between the cursor and this
	busyPause time.Duration // before the next look at a run that holds up a tick
}

func newTicker(s Schedule, def definition) *ticker {
	return &ticker{schedule: s, def: def, finished: notify.NewSignal(), busyPause: notify.Fallback}
}

// run offers ticks until ctx ends. It fails only if Redis refuses it from the start, or the client closes.
func (t *ticker) run(ctx context.Context) error {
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
		case errors.Is(err, runtime.ErrClosed), err != nil && !outage && t.started.IsZero():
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

// look shows Redis that this definition has a consumer, and offers a tick if it is time. It returns
// how long there will be nothing to do.
func (t *ticker) look(ctx context.Context) (time.Duration, error) {
	s := &t.schedule
	attend := s.step(attendOp, t.def.text, millisOf(t.started), script.Millis(s.config.Lease), millisOf(t.quiet))
	st, err := parseState(s.obj.Send(ctx, script.Run(attend)))
	if err != nil {
		return 0, err
	}
	if t.started.IsZero() {
		t.started = st.now
	}
	if st.definition != t.def.text {
		t.quiet = time.Time{}
		return s.config.Lease, nil
	}

	passed := t.def.passed(st, s.config.Lease)
	t.quiet = t.def.after(passed).Add(-time.Millisecond)
	if t.def.missed == Skip {
		passed = latest(passed, t.started) // an earlier tick is left to those who were there for it
	}
	tick := t.def.nextTick(st, passed)
	if tick.After(st.now) {
		t.busyPause = notify.Fallback
		return tick.Sub(st.now), nil
	}

	// A tick is offered only when it can run, so that Missed decides about all that had to wait.
	stats, err := s.Stats(ctx)
	if err != nil {
		return 0, err
	}
	if stats.Ready+stats.Leased > 0 {
		if t.def.missed == Skip {
			// The next look stores this. The run may be settled before its handler has returned.
			t.quiet = st.now
			return 0, nil
		}
		t.busyPause = min(2*t.busyPause, notify.Fallback)
		return min(t.busyPause, t.def.after(st.now).Sub(st.now)), nil
	}
	if err = t.offer(ctx, st, tick); err != nil && !errors.Is(err, errOvertaken) {
		return 0, err
	}
	t.busyPause = notify.Fallback
	return min(t.def.after(st.now).Sub(st.now), t.backlogPause(st, tick)), nil
}

// backlogPause bounds the wait after an offer. Ticks that are still due follow when its run has
// ended, which may be in another process.
func (t *ticker) backlogPause(st state, offered time.Time) time.Duration {
	if t.def.after(offered).After(st.now) {
		return t.schedule.config.Lease
	}
	return notify.Fallback
}

// offer adds a tick to the queue, unless the schedule has changed since st.
func (t *ticker) offer(ctx context.Context, st state, tick time.Time) error {
	s := &t.schedule
	steps, err := s.obj.Client.Stage(func(tx *core.Tx) {
		tx.Add(core.TxStep{
			Object: s.obj, Verb: "Tick", Explain: func(script.Refusal) error { return errOvertaken },
			Step: s.step(advanceOp, t.def.text, millisOf(st.last), millisOf(st.finished), tick.UnixMilli()),
		}, nil)
		s.In((*runtime.Tx)(tx)).Offer(tick, queue.ID(tick.UTC().Format(time.RFC3339Nano)))
	})
	if err != nil {
		return err
	}
	return s.obj.Client.Commit(ctx, steps...)
}

// noteFinished records that a handler has returned. Unless it has settled its delivery itself, that
// comes before the ack, so whoever finds the queue idle knows which ticks fell due during the run.
func (t *ticker) noteFinished() {
	s := &t.schedule
	brief, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := s.obj.SendDetached(brief, script.Run(s.step(finishedOp))); err != nil && !errors.Is(err, runtime.ErrClosed) {
		s.obj.Warn("the end of a run may not be recorded", err)
	}
	t.finished.Notify()
}
