package limit

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
)

// lines keep one client's waiters in the order of their turns. Timers alone would not: turns can
// fall on the same instant, and replies take different times to arrive.
type lines struct {
	arrivals atomic.Uint64

	mu    sync.Mutex
	byKey map[string]*list.List // of *waiter; none is empty
}

func linesOf(c *core.Client) *lines {
	return core.Attach(c, func() *lines { return &lines{byKey: map[string]*list.List{}} })
}

// waiter is a call of Wait that has its turn.
type waiter struct {
	lines   *lines
	key     string
	turn    time.Duration // on Redis's clock
	arrival uint64        // orders equal turns
	bell    notify.Signal // rings when mayEnter may have become true
	place   *list.Element
	due     bool
}

func (ls *lines) join(key string, turn time.Duration, arrival uint64) *waiter {
	w := &waiter{lines: ls, key: key, turn: turn, arrival: arrival, bell: notify.NewSignal()}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	line := ls.byKey[key]
	if line == nil {
		line = list.New()
		ls.byKey[key] = line
	}
	for e := line.Back(); e != nil; e = e.Prev() {
		other := e.Value.(*waiter)
		if other.turn < turn || other.turn == turn && other.arrival < arrival {
			w.place = line.InsertAfter(w, e)
			return w
		}
		w.due = w.due || other.due
	}
	w.place = line.PushFront(w)
	return w
}

// fallDue notes that the waiter's turn has come, and so have all earlier ones.
func (w *waiter) fallDue() {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	for e := w.place; e != nil && !e.Value.(*waiter).due; e = e.Prev() {
		e.Value.(*waiter).due = true
	}
	w.lines.wakeFirst(w.key)
}

func (w *waiter) mayEnter() bool {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	return w.due && w.place.Prev() == nil
}

func (w *waiter) leave() {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	w.lines.byKey[w.key].Remove(w.place)
	w.lines.wakeFirst(w.key)
}

// wakeFirst lets the head of a line go if it is due, and drops a line that is empty.
func (ls *lines) wakeFirst(key string) {
	if first := ls.byKey[key].Front(); first == nil {
		delete(ls.byKey, key)
	} else if w := first.Value.(*waiter); w.due {
		w.bell.Notify()
	}
}
