package lock

import (
	"hash/maphash"
	"time"

	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// shardedMark ends the tickets of a client whose waiters listen on sharded pub/sub.
const shardedMark = "+"

// slotListener hears a client's channel in the slot of one lock.
type slotListener struct {
	inbox *inbox
	key   string
}

func (l slotListener) Message(payload string) { l.inbox.deliver(payload) }

// Subscribed makes the lock's waiters ask again, since a hand-off may have been missed.
func (l slotListener) Subscribed() {
	l.inbox.mu.Lock()
	defer l.inbox.mu.Unlock()
	if line := l.inbox.lines[l.key]; line != nil {
		for t := range line.waiters {
			t.signal().Notify()
		}
	}
}

// hotLocks remembers which locks were handed to a client lately. One may push out another.
type hotLocks [64]struct {
	key    string
	handed time.Time
}

var hotSeed = maphash.MakeSeed()

func (h *hotLocks) note(key string) {
	entry := &h[maphash.String(hotSeed, key)%uint64(len(h))]
	entry.key, entry.handed = key, time.Now()
}

func (h *hotLocks) has(key string) bool {
	entry := &h[maphash.String(hotSeed, key)%uint64(len(h))]
	return entry.key == key && time.Since(entry.handed) < notify.Fallback
}

// doubt sends the waiters to listen in their slots, unless the client's own channel is known to work.
func (in *inbox) doubt() {
	if !in.heard.Load() && !in.doubted.Swap(true) {
		in.Subscribed()
	}
}

// needsSlot reports whether a waiter should listen in its lock's slot: because the client's own channel
// seems not to work, or to keep the hand-offs of a hot lock away from the other shards of a Cluster.
func (in *inbox) needsSlot(t *ticket) bool {
	if in.doubted.Load() && !in.heard.Load() {
		return true
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.client.Hub().Sharded() && in.hot.has(t.hold.obj.Key)
}

// listenInSlot has a waiter listen in its lock's slot for a while.
func (in *inbox) listenInSlot(t *ticket, wakeup notify.Signal) {
	hub, key := in.client.Hub(), t.hold.obj.Key
	channel := keyspace.SlotInbox(key, in.client.ID())
	if shard := hub.Shard(channel); shard != nil {
		hub = shard
	} else if hub.Sharded() {
		return // the slot has no primary for now
	}
	if since := hub.Keep(channel, slotListener{in, key}); since.After(t.sent) {
		wakeup.Notify()
	}
}
