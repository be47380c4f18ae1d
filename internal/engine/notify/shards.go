package notify

import (
	"context"
	"maps"
	"slices"
	"strings"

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
