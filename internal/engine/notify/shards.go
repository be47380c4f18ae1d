package notify

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// cluster is the part of redis.ClusterClient that finds the primary of a key, or of a sharded channel.
type cluster interface {
	MasterForKey(ctx context.Context, key string) (*redis.Client, error)
}

// Sharded reports whether the servers are a Cluster that may have sharded pub/sub. That turns false
// once a server has refused it.
func (h *Hub) Sharded() bool { return h.cluster != nil && !h.unsharded.Load() }

// Shard returns the hub that hears what SPUBLISH sends to a channel, or nil if there is none. Slots
// move, so a listener asks again whenever it looks again.
func (h *Hub) Shard(name string) *Hub {
	if !h.Sharded() {
		return nil
	}
	primary, err := h.cluster.MasterForKey(h.ctx, name)
	if err != nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ctx.Err() != nil {
		return nil
	}
	addr := primary.Options().Addr
	shard := h.shards[addr]
	if shard == nil || shard.rdb != primary {
		if shard != nil {
			shard.Close() // the cluster client has replaced its client of that server
		}
		shard = New(primary)
		shard.parent, h.shards[addr] = h, shard
	}
	return shard
}

// Reach returns the argument with which lua/lib/publish.lua reaches the listeners of a sharded channel.
func (h *Hub) Reach() string {
	if h.Sharded() {
		return "shard"
	}
	return ""
}

// followShards keeps each sharded channel subscribed on the primary that has its slot, until the hub
// closes. The plain subscription stays too, for publishers that have no sharded pub/sub.
func (h *Hub) followShards() {
	ticker := time.NewTicker(Fallback / 2)
	defer ticker.Stop()
	for all := true; h.Sharded(); {
		for _, name := range h.shardedChannels(all) {
			if shard := h.Shard(name); shard != nil {
				shard.Keep(name, relay{h, name})
			}
		}
		select {
		case <-h.unplaced:
			all = false
		case <-ticker.C:
			all = true
		case <-h.ctx.Done():
			return
		}
	}
}

// shardedChannels returns all sharded channels, or only those that it has not returned before.
func (h *Hub) shardedChannels(all bool) (names []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, c := range h.channels {
		if c.sharded && (all || !c.placed) {
			names, c.placed = append(names, name), true
		}
	}
	return names
}

// relay passes what a shard's hub hears on a channel to the listeners of its parent.
type relay struct {
	parent *Hub
	name   string
}

func (r relay) Message(payload string) { r.pass(func(c *channel) { c.deliver(payload) }) }
func (r relay) Subscribed()            { r.pass((*channel).wake) }

func (r relay) pass(news func(*channel)) {
	r.parent.mu.Lock()
	defer r.parent.mu.Unlock()
	if c := r.parent.channels[r.name]; c != nil {
		news(c)
	}
}

// tolerates reports whether an error is about one subscription, and leaves the connection usable.
func (h *Hub) tolerates(err error) bool {
	denied := redis.IsPermissionError(err)
	if h.parent == nil {
		return denied
	}
	if denied || strings.HasPrefix(err.Error(), "ERR unknown command") {
		h.parent.unsharded.Store(true)
		return true
	}
	_, moved := redis.IsMovedError(err)
	return moved
}

// closeShards closes the hubs of the shards, and waits for them.
func (h *Hub) closeShards() {
	h.mu.Lock()
	shards := slices.Collect(maps.Values(h.shards))
	h.mu.Unlock()
	for _, shard := range shards {
		shard.stop()
	}
	for _, shard := range shards {
		<-shard.Close()
	}
}
