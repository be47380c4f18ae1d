package script

import (
	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
)

// nodeOf returns the lanes to a key's server, so that one server in trouble holds up no call to another.
// It never waits for the network.
func (s *Sender) nodeOf(key string, slot int) *node {
	if s.cluster == nil || !s.mapped.Load() {
		return s.home
	}
	if n := s.bySlot[slot].Load(); n != nil {
		return n
	}
	if n, err := s.primaryOf(key, slot); err == nil {
		return n
	}
	return s.home
}

func (s *Sender) slotOf(key string) int {
	if s.cluster == nil {
		return 0
	}
	return keyspace.Slot(key)
}

// route picks the node for a frame on a cluster: the slot's primary, so that no read goes to a replica and
// WAIT follows its write. Only a read of a key that has left a moving slot goes to the cluster client,
// which knows the way.
func (s *Sender) route(f *frame) (*node, error) {
	if f.asked && !f.calls[0].writes() {
		return s.home, nil
	}
	return s.primaryOf(f.calls[0].step.Keys[0], f.slot)
}

func (s *Sender) primaryOf(key string, slot int) (*node, error) {
	primary, err := s.cluster.MasterForKey(s.attempts.Load(), key)
	if err != nil {
		return nil, err
	}
	found, ok := s.nodes.Load(primary.Options().Addr)
	if !ok {
		fresh := newNode()
		fresh.client.Store(primary)
		found, _ = s.nodes.LoadOrStore(primary.Options().Addr, fresh)
		s.mapped.Store(true)
	}
	n := found.(*node)
	if n.client.Load() != primary {
		n.client.Store(primary)
	}
	s.bySlot[slot].Store(n)
	return n, nil
}

func (s *Sender) clientOf(n *node) redis.UniversalClient {
	if primary := n.client.Load(); primary != nil {
		return primary
	}
	return s.rdb
}

// addressOf returns a node's address, if go-redis tells it.
func (s *Sender) addressOf(n *node) string {
	if primary := n.client.Load(); primary != nil {
		return primary.Options().Addr
	}
	if c, ok := s.inner.(singleClient); ok && c.Options().Addr != sentinelAddr {
		return c.Options().Addr
	}
	return ""
}
