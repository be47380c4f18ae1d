package consume

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// A crash does not say which message caused it. So a message whose last attempt has crashed is a suspect:
// it is delivered again, alone in its client, and dies only if that attempt crashes too.

// alonePatience bounds how long a suspect holds up all other messages, as they may depend on each other. It
// grows fourfold with each further crash.
var alonePatience = 30 * time.Second

// suspect reports whether the message has to run alone.
func (l *Lease) suspect() bool {
	most := l.own.Or(l.queue).MaxAttempts
	return l.Crashed && most > 1 && l.Attempt > most
}

// gate admits the messages of one client: any number at once, or one suspect.
type gate struct {
	inside atomic.Int64
	shut   atomic.Pointer[chan struct{}] // closed when the gate opens again; nil while it is open
	empty  chan struct{}                 // tells the suspect that inside may be zero
}

// admission is a place inside the gate.
type admission struct {
	gate *gate
	left atomic.Bool
	open func() // of a suspect
}

func gateOf(c *core.Client) *gate {
	return core.Attach(c, func() *gate { return &gate{empty: make(chan struct{}, 1)} })
}

// admit waits until a message, with the rest of its group, may start. It fails if ctx or the lease ends first.
func (g *gate) admit(ctx context.Context, l *Lease, a *admission) (err error) {
	a.gate, a.open = g, nil
	defer func() { a.left.Store(err != nil) }()
	// A message with its own limit may have been claimed ahead, so a crash does not show that it has started.
	final := l.own.MaxAttempts == 1 && l.queue.MaxAttempts != 1
	if !final && !l.suspect() && g.tryEnter() == nil {
		return nil
	}
	waiting := watchdog.Bind(ctx, &l.watch)
	defer waiting.Cancel(nil)
	if l.suspect() {
		a.open, err = g.isolate(waiting, l)
		return err
	}
	for shut := g.tryEnter(); shut != nil; shut = g.tryEnter() {
		if err := await(waiting, shut); err != nil {
			return err
		}
	}
	if final {
		if err = noteFinal(waiting, l); err != nil {
			g.exit()
		}
	}
	return err
}

func noteFinal(ctx context.Context, l *Lease) error {
	if err := l.note(ctx, l.queue.NoteFinal(l.ticket, l.ID, true)); !errors.Is(err, queuestore.ErrAborted) {
		return err
	}
	return nil
}

// tryEnter enters and returns nil, or else returns the channel that is closed when the gate opens.
func (g *gate) tryEnter() <-chan struct{} {
	g.inside.Add(1)
	shut := g.shut.Load()
	if shut == nil {
		return nil
	}
	g.exit()
	return *shut
}

func (g *gate) exit() {
	if g.inside.Add(-1) == 0 && g.shut.Load() != nil {
		select {
		case g.empty <- struct{}{}:
		default:
		}
	}
}

// isolate shuts the gate, and enters once it is empty or patience has run out. While the suspect is alone, its
// attempt is final.
func (g *gate) isolate(ctx context.Context, l *Lease) (open func(), err error) {
	shut := make(chan struct{})
	for !g.shut.CompareAndSwap(nil, &shut) {
		if other := g.shut.Load(); other != nil {
			if err := await(ctx, *other); err != nil {
				return nil, err
			}
		}
	}
	reopen := sync.OnceFunc(func() {
		g.shut.Store(nil)
		close(shut)
	})
	patience := alonePatience << (2 * min(l.Attempt-l.own.Or(l.queue).MaxAttempts-1, 5))
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for g.inside.Load() > 0 && err == nil {
		err = await(patient, g.empty)
	}
	switch {
	case err == nil:
		err = noteFinal(ctx, l)
	case ctx.Err() == nil: // it runs beside the others, and so cannot die of a crash
		g.inside.Add(1)
		reopen()
		return nil, nil
	}
	if err != nil {
		reopen()
		return nil, err
	}
	g.inside.Add(1)
	timer := time.AfterFunc(patience, func() {
		_ = l.note(l.watch.Context(), l.queue.NoteFinal(l.ticket, l.ID, false)) // it fails only if the lease ends
		reopen()
	})
	return func() {
		timer.Stop()
		reopen()
	}, nil
}

// leave gives the place up. It can be repeated, and a nil admission has none.
func (a *admission) leave() {
	if a == nil || a.left.Swap(true) {
		return
	}
	if a.gate.exit(); a.open != nil {
		a.open()
	}
}

func await(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return script.Cancelled(ctx)
	}
}
