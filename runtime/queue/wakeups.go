package queue

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

var leaveIdleOp = script.Load(lua, "queue_leave_idle", script.Idempotent)

// wakeups tells one that waits for messages when to claim. Of all that wait for a queue only one heeds
// its wake-ups, and the others stand by until they are called. See lua/lib/idle.lua.
type wakeups struct {
	engine  *engine
	name    string // among the idle clients
	idleKey string
	signal  notify.Signal // nil until it listens
	listed  bool          // Redis may have it among the idle clients

	standingBy atomic.Bool
	paused     atomic.Bool // the queue is, as far as the last notice or claim said
}

func (e *engine) newWakeups() *wakeups {
	client := e.obj.Client
	return &wakeups{engine: e, name: client.Ticket(), idleKey: keyspace.Idle(client.Settings().Prefix, e.obj.Key)}
}

// listen subscribes, unless it has.
func (w *wakeups) listen() {
	if w.signal == nil {
		w.signal = notify.NewSignal()
		w.engine.obj.Client.Hub().Listen(w.engine.wakeChannel(), w)
	}
}

// close unsubscribes, and passes its turn on. Done, which may be nil, is called once that is over.
func (w *wakeups) close(done func()) {
	client := w.engine.obj.Client
	if w.signal != nil {
		client.Hub().Forget(w.engine.wakeChannel(), w)
	}
	if done == nil {
		done = func() {}
	}
	if !w.listed {
		done()
		return
	}
	// If this fails, the others find out within a second.
	step := script.Step{Op: leaveIdleOp, Keys: []string{w.idleKey}, Args: []any{w.engine.wakeChannel(), w.name}}
	client.Sender().Start(script.Run(step).NoRetry().Then(func(string, error) { done() }))
}

// Message and Subscribed make wakeups a notify.Listener.
func (w *wakeups) Message(payload string) {
	switch called, byName := strings.CutPrefix(payload, "@"); {
	case payload == "pause":
		w.paused.Store(true)
	case byName && called != w.name, !byName && w.standingBy.Load():
		return
	case byName:
		w.standingBy.Store(false)
	}
	w.signal.Notify()
}

func (w *wakeups) Subscribed() { w.signal.Notify() }

// takeRole acts on the role that the reply to a claim gives.
func (w *wakeups) takeRole(c *claim) {
	standBy := c.role == "stand by"
	switch stoodBy := w.standingBy.Swap(standBy); {
	case standBy && c.again > 0:
		c.again = notify.Fallback // the watcher knows when the next message is due
	case stoodBy && c.again > 0:
		c.again = 0 // it has ignored any wake-up that came before this reply
	}
	w.listed = c.role != "" || c.paused
}

// nextClaim returns when to claim again, unless a wake-up comes first.
func (c *claim) nextClaim() time.Time { return c.received.Add(min(c.again, notify.Fallback)) }
