package limit

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
)

// lines hold one client's waiters. Redis knows only the sum of each line, and forgets that unless it is
// repeated, so a waiter that leaves or dies holds nobody up.
type lines struct {
	clock serverClock

	mu    sync.Mutex // also guards each line and waiter
	byKey map[string]*line
}

func linesOf(c *core.Client) *lines {
	return core.Attach(c, func() *lines { return &lines{byKey: map[string]*line{}} })
}

// line is the waiters of one limiter, for which one goroutine asks Redis.
type line struct {
	*lines
	obj     core.Object
	changed notify.Signal

	waiters list.List // of *waiter, in order of arrival
	backlog int       // their cost
	call    *script.Call
	cancel  context.CancelFunc // of that call
}

// waiter is a call of Wait.
type waiter struct {
	ctx     context.Context
	cost    int
	limits  string
	arrival time.Time
	verdict chan verdict

	place *list.Element // nil while it is not in line
	seen  bool          // Redis has checked its deadline
}

// verdict takes a waiter out of its line.
type verdict struct {
	turn   time.Time
	doubt  time.Duration // how far off that may be
	tooFar time.Duration // in place of a turn: the time until one that is past the deadline
	err    error
}

// await keeps w in line until it has a verdict, its context ends or the client closes.
func (ls *lines) await(o *core.Object, w *waiter) verdict {
	ln, err := ls.join(o, w)
	if err != nil {
		return verdict{err: err}
	}
	select {
	case v := <-w.verdict:
		return v
	case <-w.ctx.Done():
	case <-o.Client.Closing().Done():
	}

	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch {
	case w.ctx.Err() == nil:
		err = script.ErrClosed
	case ln.call != nil:
		err = ln.call.Cancelled(w.ctx)
	default:
		err = script.Cancelled(w.ctx)
	}
	if ln.dismiss(w, verdict{err: err}) {
		if ln.changed.Notify(); ln.backlog == 0 && ln.call != nil {
			ln.cancel()
		}
	}
	return <-w.verdict
}

func (ls *lines) join(o *core.Object, w *waiter) (*line, error) {
	if w.ctx.Err() != nil {
		return nil, script.Cancelled(w.ctx)
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ln := ls.byKey[o.Key]
	if ln == nil {
		if err := o.Client.Enter(); err != nil {
			return nil, err
		}
		ln = &line{lines: ls, obj: *o, changed: notify.NewSignal()}
		ls.byKey[o.Key] = ln
		go ln.serve()
	}
	ln.backlog += w.cost
	ln.changed.Notify()
	if !w.seen {
		w.place = ln.waiters.PushBack(w)
		return ln, nil
	}
	// It has missed a turn, so it belongs near the front.
	w.place = ln.waiters.PushFront(w)
	for next := w.place.Next(); next != nil && at(next).seen && at(next).arrival.Before(w.arrival); next = w.place.Next() {
		ln.waiters.MoveAfter(w.place, next)
	}
	return ln, nil
}

func at(e *list.Element) *waiter { return e.Value.(*waiter) }

// dismiss gives a waiter its verdict, and reports whether it was still in line. The caller holds mu.
func (ln *line) dismiss(w *waiter, v verdict) bool {
	if w.place == nil {
		return false
	}
	ln.waiters.Remove(w.place)
	ln.backlog, w.place = ln.backlog-w.cost, nil
	w.verdict <- v
	return true
}

// fail dismisses the waiters that had come when a request was sent. The caller holds mu.
func (ln *line) fail(sent time.Time, err error) {
	for e := ln.waiters.Front(); e != nil && !at(e).arrival.After(sent); e = ln.waiters.Front() {
		ln.dismiss(at(e), verdict{err: err})
	}
}
