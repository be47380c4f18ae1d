// Package notify shares one subscriber connection among all that wait in a client.
//
// Pub/sub is a hint. Listeners are told to look again after each (re)subscription, and are expected
// to look again after Fallback in any case.
package notify

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Fallback is the longest that anything waits on pub/sub alone.
const Fallback = time.Second

// keepFor is how long Keep keeps a listener.
const keepFor = 2 * Fallback

// Listener hears one channel. Its methods run on the hub's goroutine, and must neither block nor
// call the hub.
type Listener interface {
	// Message is called for each message.
	Message(payload string)
	// Subscribed is called whenever the subscription has begun. Earlier messages were missed.
	Subscribed()
}

// A DenialListener also hears when an ACL has denied a subscription, which may have been its own.
type DenialListener interface {
	Listener
	Denied()
}

// Channel says what a listener hears.
type Channel struct {
	Name string

	// Sharded says that scripts publish on the channel with lua/lib/publish.lua, which keeps a message
	// within its shard of a Cluster. The name must then be in the slot of those scripts.
	Sharded bool

	// With a Subject, the listener hears only the messages in which Subjects finds it, so that a crowd of
	// listeners costs a message nothing. All listeners of a channel give the same Subjects.
	Subject  string
	Subjects func(payload string) iter.Seq[string]
}

// Hub connects on first use, and stays connected until Close.
type Hub struct {
	rdb     redis.UniversalClient
	changed chan struct{}
	ctx     context.Context
	stop    context.CancelFunc
	start   sync.Once
	done    chan struct{}

	cluster   cluster     // nil unless rdb is a cluster client
	unsharded atomic.Bool // the cluster has refused sharded pub/sub
	parent    *Hub        // of a shard's hub, which has only sharded channels
	follow    sync.Once   // starts followShards
	unplaced  Signal      // a sharded channel is new

	mu       sync.Mutex
	channels map[string]*channel
	wanted   []string // channels that the connection has not asked for yet
	lastErr  error
	shards   map[string]*Hub // by the primary's address
}

type channel struct {
	listeners  map[Listener]string // with their subjects
	bySubject  map[string]map[Listener]struct{}
	subjects   func(payload string) iter.Seq[string]
	sharded    bool
	placed     bool      // followShards has seen it
	subscribed time.Time // when that began; zero if it is not
	keptUntil  time.Time // see Keep
	unused     bool      // it had no listener at the last sweep
}

// New returns a hub that borrows rdb.
func New(rdb redis.UniversalClient) *Hub {
	h := &Hub{rdb: rdb, changed: make(chan struct{}, 1), done: make(chan struct{}), channels: map[string]*channel{}}
	if c, ok := rdb.(cluster); ok {
		h.cluster, h.shards, h.unplaced = c, map[string]*Hub{}, NewSignal()
	}
	h.ctx, h.stop = context.WithCancel(context.Background())
	return h
}

// Listen adds a listener, which must be comparable. If the channel is subscribed already, the
// listener is told so at once.
func (h *Hub) Listen(name string, l Listener) { h.ListenTo(Channel{Name: name}, l) }

// ListenTo is Listen for a channel that is sharded or has subjects.
func (h *Hub) ListenTo(to Channel, l Listener) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.add(to, l); !c.subscribed.IsZero() {
		l.Subscribed()
	}
}

// Keep is Listen for a channel that has no other listener. It needs no Forget: the listener stays
// while Keep is called at least once in each Fallback. It returns when the subscription began, or
// zero if it has not.
func (h *Hub) Keep(name string, l Listener) (since time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.add(Channel{Name: name}, l)
	c.keptUntil = time.Now().Add(keepFor)
	return c.subscribed
}

// add adds a listener, and its channel if that is new. The caller holds mu.
func (h *Hub) add(to Channel, l Listener) *channel {
	h.start.Do(func() { go h.run() })
	c := h.channels[to.Name]
	if c == nil {
		c = &channel{listeners: map[Listener]string{}, bySubject: map[string]map[Listener]struct{}{}}
		h.channels[to.Name] = c
		h.wanted = append(h.wanted, to.Name)
		signal(h.changed)
	}
	if to.Sharded && !c.sharded && h.Sharded() {
		c.sharded = true
		h.follow.Do(func() { go h.followShards() })
		h.unplaced.Notify()
	}
	if to.Subjects != nil {
		c.subjects = to.Subjects
	}
	if c.bySubject[to.Subject] == nil {
		c.bySubject[to.Subject] = map[Listener]struct{}{}
	}
	c.listeners[l], c.bySubject[to.Subject][l], c.unused = to.Subject, struct{}{}, false
	return c
}

// Forget removes a listener. The subscription lingers for a moment, in case another follows.
func (h *Hub) Forget(name string, l Listener) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.channels[name]; c != nil {
		subject := c.listeners[l]
		delete(c.listeners, l)
		if delete(c.bySubject[subject], l); len(c.bySubject[subject]) == 0 {
			delete(c.bySubject, subject)
		}
	}
}

// deliver passes a message to those who listen for it. The caller holds the hub's mu.
func (c *channel) deliver(payload string) {
	for l := range c.bySubject[""] {
		l.Message(payload)
	}
	if c.subjects == nil {
		return
	}
	for subject := range c.subjects(payload) {
		for l := range c.bySubject[subject] {
			l.Message(payload)
		}
	}
}

// wake tells all listeners to look again. The caller holds the hub's mu.
func (c *channel) wake() {
	for l := range c.listeners {
		l.Subscribed()
	}
}

// WakeAll tells every listener to look again.
func (h *Hub) WakeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.channels {
		c.wake()
	}
}

// LastError returns the last error of the connection, if any.
func (h *Hub) LastError() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.lastErr
}

// Close disconnects. The channel it returns is closed once the hub's goroutines have ended.
func (h *Hub) Close() <-chan struct{} {
	h.stop()
	h.start.Do(func() { go h.run() })
	return h.done
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Signal is a listener for one who only needs to know that something may have changed.
type Signal chan struct{}

// NewSignal returns a signal that remembers one notification.
func NewSignal() Signal { return make(Signal, 1) }

// Notify wakes the goroutine that waits on the signal, or the next that does.
func (s Signal) Notify() { signal(s) }

// Message calls Notify.
func (s Signal) Message(string) { s.Notify() }

// Subscribed calls Notify.
func (s Signal) Subscribed() { s.Notify() }
