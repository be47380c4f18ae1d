package queue

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// takers are the goroutines of one client that are in Take. Those of one queue stand in a line, and
// the first in it claims for all.
type takers[V any] struct {
	mu    sync.Mutex
	lines map[takeKey]*takeLine[V]

	acks   lastAcks
	shared atomic.Bool // a line has held several since a claim was last made for just one
}

// takeKey is what handles must have in common to share a claim.
type takeKey struct {
	key      string
	settings settings
}

type takeLine[V any] struct {
	waiting []*taker[V] // guarded by takers.mu
	latest  atomic.Pointer[claim]

	// Only the first in line uses these:
	wakeups  *wakeups
	claimAt  time.Time // when the queue may have something
	claiming bool      // the latest claim's outcome has yet to be read
}

type taker[V any] struct {
	values context.Context // for its delivery
	signal notify.Signal   // it has been served, or is now the first

	// Guarded by takers.mu:
	delivery *Delivery[V]
	err      error
}

// awaitTurn waits in line for a delivery, which has yet to be opened.
func awaitTurn[V any](ctx, values context.Context, e *engine) (d *Delivery[V], err error) {
	if ctx.Err() != nil {
		return nil, script.Cancelled(ctx)
	}
	all := core.Attach(e.obj.Client, func() *takers[V] { return &takers[V]{lines: map[takeKey]*takeLine[V]{}} })
	t := &taker[V]{values: values}
	line := all.join(e, t)
	defer func() { // even a panic of a go-redis hook must not strand the line
		if d = all.leave(e, line, t); d != nil {
			err = nil
		}
	}()
	if t.signal != nil {
		select {
		case <-t.signal:
		case <-ctx.Done():
			return nil, line.cancelled(ctx)
		}
		if t.delivery != nil || t.err != nil {
			return nil, t.err
		}
	}
	return nil, all.lead(ctx, e, line)
}

// join puts t at the end of its line. Unless it is the first, it gets a signal to wait on.
func (all *takers[V]) join(e *engine, t *taker[V]) *takeLine[V] {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := takeKey{e.obj.Key, e.settings}
	line := all.lines[key]
	if line == nil {
		line = &takeLine[V]{wakeups: e.newWakeups()}
		all.lines[key] = line
	} else {
		t.signal = notify.NewSignal()
		all.shared.Store(true)
	}
	line.waiting = append(line.waiting, t)
	return line
}

// leave takes t out of its line, and returns its delivery if it has one.
func (all *takers[V]) leave(e *engine, line *takeLine[V], t *taker[V]) *Delivery[V] {
	all.mu.Lock()
	at := slices.Index(line.waiting, t)
	if at >= 0 {
		line.waiting = slices.Delete(line.waiting, at, at+1)
	}
	last := at == 0 && len(line.waiting) == 0
	if last {
		delete(all.lines, takeKey{e.obj.Key, e.settings})
	} else if at == 0 {
		line.waiting[0].signal.Notify()
	}
	all.mu.Unlock()
	if last {
		if line.claiming {
			line.latest.Load().underWay.Load().Abandon()
			line.wakeups.listed = true
		}
		line.wakeups.close(nil)
	}
	return t.delivery
}

// lead claims for the whole line, until the first in it has a delivery. If that one leaves, the next
// inherits its claim. Otherwise takers whose deadlines are less than a round trip apart would get nothing.
func (all *takers[V]) lead(ctx context.Context, e *engine, line *takeLine[V]) error {
	for {
		inherited := line.claiming
		if !inherited {
			if err := all.startClaim(ctx, e, line); err != nil {
				return err
			}
		}
		c := line.latest.Load()
		if !c.underWay.Load().Await(ctx) {
			return line.cancelled(ctx)
		}
		line.claiming = false
		messages, err := c.wait(ctx)
		if err != nil && ctx.Err() != nil {
			return err
		} else if err != nil && inherited {
			continue // its time for retries began before this taker's
		} else if err != nil {
			all.fail(line, c.free, err)
			return err
		}
		if len(messages) < c.free {
			line.claimAt = c.nextClaim()
		}
		if len(messages) > 0 {
			all.serve(line, c, messages)
			return nil
		}
	}
}

// startClaim waits until the queue may have something, and then sends a claim.
func (all *takers[V]) startClaim(ctx context.Context, e *engine, line *takeLine[V]) error {
	if pause := time.Until(line.claimAt); pause > 0 {
		line.wakeups.listen()
		if err := e.obj.Client.Sleep(ctx, line.wakeups.signal, pause); err != nil {
			return err
		}
		line.claimAt = time.Time{}
	}
	c := e.newClaim(all.claimSize(line), line.wakeups)
	if ctx.Err() != nil {
		return script.Cancelled(ctx)
	}
	e.obj.Client.Sender().Start(c.newCall(c.free).WithValues(ctx))
	line.latest.Store(c)
	line.claiming = true
	return nil
}

// claimSize returns for how many takers to claim.
func (all *takers[V]) claimSize(line *takeLine[V]) int {
	all.acks.await()
	expected := 1
	if all.shared.Load() {
		expected = maxClaim
	}
	n := gather(expected, func() int {
		all.mu.Lock()
		defer all.mu.Unlock()
		return len(line.waiting)
	})
	all.shared.Store(n > 1)
	return min(n, maxClaim)
}

// fail gives an error to those for whom a claim was made, except the first, who has it.
func (all *takers[V]) fail(line *takeLine[V], n int, err error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	n = min(n, len(line.waiting))
	for _, t := range line.waiting[1:n] {
		t.err = err
	}
	line.dismiss(n)
}

// serve hands out messages, and gives back those whose takers have left.
func (all *takers[V]) serve(line *takeLine[V], c *claim, messages []claimed) {
	all.mu.Lock()
	defer all.mu.Unlock()
	n := min(len(messages), len(line.waiting))
	if n > 1 {
		c.acks = &ackBatch{left: n, last: &all.acks}
	}
	for i, t := range line.waiting[:n] {
		t.delivery = newDelivery[V](t.values, c, messages[i], watchdog.Enclosing(t.values))
	}
	line.dismiss(n)
	for _, m := range messages[n:] {
		c.engine.obj.Client.Sender().Start(c.releaseCall(m.id))
	}
}

// cancelled returns the error for a taker who gives up behind the first. It tells an outage from an empty queue.
func (line *takeLine[V]) cancelled(ctx context.Context) error {
	if c := line.latest.Load(); c != nil {
		if call := c.underWay.Load(); call != nil {
			return call.Cancelled(ctx)
		}
	}
	return script.Cancelled(ctx)
}

// dismiss lets the first n go. The very first is awake, and leaves by itself.
func (line *takeLine[V]) dismiss(n int) {
	for _, t := range line.waiting[1:n] {
		t.signal.Notify()
	}
	line.waiting = slices.Delete(line.waiting, 1, n)
}
