package workflow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime"
)

// Forever as the timeout of a wait is none.
const Forever time.Duration = math.MaxInt64

// delayOf returns an entry's delay. The time of its write is rounded down, so one more millisecond keeps it from being short.
func delayOf(d time.Duration) int64 {
	switch {
	case d == Forever:
		return -1
	case d <= 0:
		return 0
	}
	return script.Millis(d) + 1
}

// Sleep suspends the run for d on Redis's clock, counted from the first pass that came here. Each sleep of a run needs
// a name of its own.
func (r Run) Sleep(ctx context.Context, name string, d time.Duration) error {
	p := r.pass
	ended := func(e *entry) error {
		if e.State == "" || !p.journal.Slept(e.Entry, p.journal.Now) {
			return errOpen
		}
		return nil
	}
	return p.visit(ctx, use{Name: journal.Name{Kind: journal.Sleep, Name: name}, room: 1, void: true}, ended, func(e *entry) error {
		if e.State == "" {
			e.Delay = delayOf(d)
			if err := p.save(new(journal.Checkpoint), e, journal.Waiting, ""); err != nil || d <= 0 {
				return err
			}
		}
		return wait{due: e.Due()}
	})
}

// Signal is a signal as its run sees it.
type Signal[V any] struct{ ref }

// NewSignal returns a signal of a run. Generated code calls it.
func NewSignal[V any](run Run, name string) Signal[V] { return Signal[V]{ref{run.pass, name, ""}} }

// For returns the wait that has a key. Each wait for a signal in a run, as in a loop, needs its own.
func (s Signal[V]) For(key string) Signal[V] { s.key = key; return s }

// Wait receives the oldest signal of this name, and suspends the run until there is one. It returns ErrTimeout if none
// was sent within the timeout. A later one is left for the next wait.
func (s Signal[V]) Wait(ctx context.Context, timeout time.Duration) (value V, err error) {
	err = s.pass.receive(ctx, s.as(journal.Wait), timeout, []Case{s.Then(func(v V) { value = v })})
	return value, err
}

// Case is a signal for Run.First, and what to do with its value.
type Case struct {
	signal string
	read   func(stored string) (then func(), err error)
}

// Then returns the case in which the signal is the first. Like all code outside steps, fn is called in each pass.
func (s Signal[V]) Then(fn func(V)) Case {
	return Case{s.name, func(stored string) (func(), error) {
		value, err := decode[V](stored)
		return func() { fn(value) }, err
	}}
}

// First is Signal.Wait for the oldest of several signals. It calls the function of that one's case, and leaves
// the others for later waits. Each First of a run needs a name of its own.
func (r Run) First(ctx context.Context, name string, timeout time.Duration, cases ...Case) error {
	return r.pass.receive(ctx, journal.Name{Kind: journal.First, Name: name}, timeout, cases)
}

func (p *pass) receive(ctx context.Context, n journal.Name, timeout time.Duration, cases []Case) error {
	var (
		names = make([]string, len(cases))
		then  func()
	)
	for i, c := range cases {
		names[i] = c.signal
	}
	ended := func(e *entry) (err error) {
		if e.State == journal.TimedOut {
			return fmt.Errorf("%s: %w", n, ErrTimeout)
		} else if e.State != journal.Done {
			return errOpen
		}
		name, value := e.Received()
		i := slices.Index(names, name)
		if i < 0 {
			return unknown(n, fmt.Errorf("it has received %s, for which it has no case", name))
		}
		if then, err = cases[i].read(value); err != nil {
			return unknown(n, err)
		}
		return nil
	}
	err := p.visit(ctx, use{Name: n, room: 1, signals: names}, ended, func(e *entry) error {
		var (
			c   journal.Checkpoint
			err error
		)
		switch signal, sent := p.take(e, names); {
		case sent:
			if _, err := cases[slices.Index(names, signal.Name)].read(signal.Value); err != nil {
				return unknown(n, err) // it stays unreceived
			}
			err = p.save(&c, e, journal.Done, c.Receive(signal))
		case e.State == "":
			e.Delay = delayOf(timeout)
			err = p.save(&c, e, journal.Waiting, strings.Join(names, ", "))
		case e.Due() <= p.journal.Now: // so the journal was read with all signals that came in time
			err = p.save(&c, e, journal.TimedOut, "")
		}
		if err != nil {
			return err
		}
		if e.State == journal.Waiting {
			return wait{due: e.Due(), signals: names}
		}
		return ended(e)
	})
	if err == nil {
		then()
	}
	return err
}

// oldest returns the index of the first unreceived signal that has one of some names, or -1. The caller holds mu.
func (p *pass) oldest(names []string) int {
	if len(names) == 0 {
		return -1
	}
	return slices.IndexFunc(p.journal.Signals, func(s journal.Signal) bool { return slices.Contains(names, s.Name) })
}

// take removes the signal that a wait receives, if it came in time.
func (p *pass) take(e *entry, names []string) (s journal.Signal, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := p.oldest(names)
	if i < 0 || e.State != "" && p.journal.Signals[i].Time > e.Due() {
		return s, false
	}
	s = p.journal.Signals[i]
	p.journal.Signals = slices.Delete(p.journal.Signals, i, i+1)
	p.journal.Count--
	return s, true
}

// Sender sends one of a workflow's signals.
type Sender[V any] struct {
	def  *definition
	name string
}

// NewSender returns the sender of a signal. Generated code calls it.
func NewSender[V any](of interface{ definition() *definition }, name string) Sender[V] {
	return Sender[V]{of.definition(), name}
}

func (w runs[I, S]) definition() *definition { return w.def }

// Send adds a signal to the journal of a run, where it stays until a wait receives it. It returns queue.ErrNotFound if
// there is no such run or that has ended, and runtime.ErrTooLarge if the journal is full.
func (s Sender[V]) Send(ctx context.Context, id string, value V) error {
	return s.def.with(ctx, "Send", id, func(ctx context.Context, run journal.Run) error {
		stored, err := encode(s.def, value)
		if err != nil {
			return errors.Unwrap(err)
		}
		return run.Send(ctx, s.name, stored)
	})
}

// In returns Send as a step of an atomic commit.
func (s Sender[V]) In(tx *runtime.Tx) SenderTx[V] { return SenderTx[V]{s, (*core.Tx)(tx)} }

// SenderTx adds signals to an atomic commit.
type SenderTx[V any] struct {
	sender Sender[V]
	tx     *core.Tx
}

// Send adds a signal. The commit fails with queue.ErrNotFound or runtime.ErrTooLarge.
func (t SenderTx[V]) Send(id string, value V) {
	stored, err := encode(t.sender.def, value)
	t.tx.Add(journal.StageSignal(t.sender.def.queue(), id, t.sender.name, stored), errors.Unwrap(err))
}
