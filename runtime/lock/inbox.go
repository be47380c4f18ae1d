package lock

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

var errForced = errors.New("it was unlocked by force")

// inbox passes hand-offs and evictions to the tickets of one client. They come on one channel, however
// many locks the client uses. Waiters may also listen in their lock's slot; see lua/lib/notify.lua.
type inbox struct {
	client     *core.Client
	listen     sync.Once
	process    string // pid and host
	clientID   any    // ready to send
	mutexTerms any    // the commonest terms, ready to send
	gatherFor  time.Duration

	heard   atomic.Bool // a message has come on the client's channel
	doubted atomic.Bool // there are signs that none can

	mu      sync.Mutex
	tickets map[string]*ticket
	hot     hotLocks
	lines   map[string]*line // by the lock's key
}

// pidAndHost returns the pid and the host.
func pidAndHost() string {
	host, _ := os.Hostname() // a holder without a name still has a pid
	return strconv.Itoa(os.Getpid()) + " " + host
}

func inboxOf(c *core.Client) *inbox {
	in := core.Attach(c, func() *inbox {
		process := pidAndHost()
		return &inbox{
			client: c, clientID: c.ID(), process: process, mutexTerms: "1 0 " + process, gatherFor: gatherFor,
			tickets: map[string]*ticket{}, lines: map[string]*line{},
		}
	})
	in.listen.Do(func() { c.Hub().Listen(keyspace.Inbox(c.Settings().Prefix, c.ID()), in) })
	return in
}

// terms returns what Redis keeps about a ticket; see lua/lib/entry.lua.
func (in *inbox) terms(weight, limit int) any {
	if weight == 1 && limit == 0 {
		return in.mutexTerms
	}
	return strconv.Itoa(weight) + " " + strconv.Itoa(limit) + " " + in.process
}

func (in *inbox) add(t *ticket) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.tickets[t.id] = t
}

func (in *inbox) remove(t *ticket) {
	in.mu.Lock()
	delete(in.tickets, t.id)
	due := in.leaveLine(t)
	in.mu.Unlock()
	in.send(due)
}

// signal makes the ticket's wakeup on first need, which most never have. The caller holds inbox.mu.
func (t *ticket) signal() notify.Signal {
	if t.wakeup == nil {
		t.wakeup = notify.NewSignal()
	}
	return t.wakeup
}

// grant returns the token that a ticket was handed, or 0.
func (in *inbox) grant(t *ticket) int64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return t.handed
}

// started notes that a ticket has become a hold, which an eviction can end.
func (in *inbox) started(t *ticket) {
	in.mu.Lock()
	t.started, t.wakeup = true, nil
	due, evicted := in.leaveLine(t), t.evicted
	in.mu.Unlock()
	in.send(due)
	if evicted {
		t.hold.lease.Lose(errForced)
	}
}

// Message takes what comes on the client's channel.
func (in *inbox) Message(payload string) {
	in.heard.Store(true)
	in.deliver(payload)
}

// deliver takes "TICKET TOKEN", where token 0 is an eviction. One that came in a reply may be older
// than an eviction that has been heard of.
func (in *inbox) deliver(payload string) {
	id, text, _ := strings.Cut(payload, " ")
	in.mu.Lock()
	t := in.tickets[id]
	if t == nil || t.evicted {
		in.mu.Unlock()
		return
	}
	t.handed = script.Int(text)
	in.hot.note(t.hold.obj.Key)
	t.evicted = text == "0"
	t.signal().Notify()
	lose := t.started && t.evicted
	in.mu.Unlock()
	if lose {
		t.hold.lease.LoseInBackground(errForced)
	}
}

// Subscribed makes every waiter ask again, since a hand-off may have been missed.
func (in *inbox) Subscribed() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, t := range in.tickets {
		if !t.started {
			t.signal().Notify()
		}
	}
}

// Denied makes the inbox a notify.DenialListener.
func (in *inbox) Denied() { in.doubt() }
