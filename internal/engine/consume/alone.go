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

var errShut = errors.New("another message is running alone")

// suspect reports whether the message has to run alone.
func (l *Lease) suspect() bool {
	most := l.own.Or(l.queue).MaxAttempts
	return l.Crashed && most > 1 && l.Attempt > most
}

// gate admits the messages of one client: any number at once, or one suspect. Nothing is claimed while it is shut.
type gate struct {
	inside    atomic.Int64
	shut      atomic.Bool
	empty     chan struct{}             // tells the suspect that inside may be zero
	openUntil atomic.Pointer[time.Time] // after a suspect's patience has run out, the others get as long
}

// admission is a place inside the gate.
type admission struct {
	gate *gate
	held atomic.Bool
	open func() // of a suspect
}

func gateOf(c *core.Client) *gate {
	return core.Attach(c, func() *gate { return &gate{empty: make(chan struct{}, 1)} })
}

// admit lets a message in, with the rest of its group, or fails with errShut. A suspect waits to be alone.
func (g *gate) admit(ctx context.Context, l *Lease, a *admission) (err error) {
	a.gate, a.open = g, nil
	if until := g.openUntil.Load(); l.suspect() && (until == nil || time.Now().After(*until)) {
		a.open, err = g.isolate(ctx, l)
	} else if g.inside.Add(1); g.shut.Load() {
		g.exit()
		err = errShut
	}
	a.held.Store(err == nil)
	return err
}

func (g *gate) exit() {
	if g.inside.Add(-1) == 0 && g.shut.Load() {
		select {
		case g.empty <- struct{}{}:
		default:
		}
	}
}

// isolate shuts the gate, and enters once it is empty or patience has run out. While the suspect is alone, its
// attempt is final.
func (g *gate) isolate(ctx context.Context, l *Lease) (open func(), err error) {
	if !g.shut.CompareAndSwap(false, true) {
		return nil, errShut
	}
	var (
		reopen   = sync.OnceFunc(func() { g.shut.Store(false) })
		patience = alonePatience << (2 * min(l.Attempt-l.own.Or(l.queue).MaxAttempts-1, 5))
		deadline = time.Now().Add(patience)
		giveUp   = func() {
			g.openUntil.Store(new(deadline.Add(patience)))
			reopen()
		}
		waiting = watchdog.Bind(ctx, &l.watch)
	)
	defer waiting.Cancel(nil)
	for timeout := time.After(patience); g.inside.Load() > 0; {
		select {
		case <-g.empty:
		case <-timeout: // it runs beside the others, and so cannot die of a crash
			g.inside.Add(1)
			giveUp()
			return nil, nil
		case <-waiting.Done():
			reopen()
			return nil, script.Cancelled(waiting)
		}
	}
	if err := l.noteFinal(waiting, true); err != nil {
		reopen()
		return nil, err
	}
	g.inside.Add(1)
	timer := time.AfterFunc(time.Until(deadline), func() {
		_ = l.noteFinal(l.watch.Context(), false) // it fails only if the lease is ending
		giveUp()
	})
	return func() {
		timer.Stop()
		reopen()
	}, nil
}

// noteFinal tells Redis whether the message dies if this lease expires.
func (l *Lease) noteFinal(ctx context.Context, final bool) error {
	if err := l.note(ctx, l.queue.NoteFinal(l.ticket, l.ID, final, l.own.Or(l.queue).TellsDeath)); !errors.Is(err, queuestore.ErrAborted) {
		return err
	}
	return nil
}

// leave gives the place up, if it is held. A nil admission has none.
func (a *admission) leave() {
	if a == nil || !a.held.Swap(false) {
		return
	}
	if a.gate.exit(); a.open != nil {
		a.open()
	}
}
