package redistest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const slotCount = 16384

// A Cluster is three primaries with a replica each. It replaces a primary that
// has not answered for three seconds.
type Cluster struct {
	tb      testing.TB
	servers []*Server
	ids     map[*Server]string
}

func startNode(tb testing.TB, opts []Option) *Server {
	tb.Helper()
	return Start(tb, append([]Option{Config(
		"cluster-enabled yes", "cluster-node-timeout 3000",
		"cluster-allow-replica-migration no", "cluster-replica-validity-factor 0",
	)}, opts...)...)
}

func (s *Server) addSlots(from, to int) {
	s.tb.Helper()
	args := []any{"cluster", "addslots"}
	for slot := from; slot < to; slot++ {
		args = append(args, slot)
	}
	s.do(args...)
}

func (s *Server) clusterIsUp(ctx context.Context) error {
	if fieldOf(s.admin.ClusterInfo(ctx).Val(), "cluster_state") != "ok" {
		return errors.New("the cluster is down for " + s.Addr())
	}
	return nil
}

// StartSharded starts one server that plain clients can use, but that answers
// CROSSSLOT as a sharded service does: a cluster whose only node has all slots.
func StartSharded(tb testing.TB, opts ...Option) *Server {
	tb.Helper()
	s := startNode(tb, opts)
	s.addSlots(0, slotCount)
	Eventually(tb, s.clusterIsUp)
	return s
}

// StartCluster starts the nodes and waits until they agree. That takes a
// little over two seconds, for which Redis keeps a new primary from serving.
func StartCluster(tb testing.TB, opts ...Option) *Cluster {
	tb.Helper()
	c := &Cluster{tb: tb, ids: map[*Server]string{}}
	shards, replicas := 3, cmp.Or(settingsOf(opts).replicas, 1)
	if n := settingsOf(opts).shards; n > 0 {
		shards, replicas = n, 0
	}
	for i := range (1 + replicas) * shards {
		s := startNode(tb, opts)
		c.ids[s] = s.do("cluster", "myid").Val().(string)
		s.do("cluster", "set-config-epoch", i+1)
		if i < shards {
			s.addSlots(i*slotCount/shards, (i+1)*slotCount/shards)
		}
		for _, earlier := range c.servers {
			s.do("cluster", "meet", "127.0.0.1", earlier.port)
		}
		c.servers = append(c.servers, s)
	}
	for i, replica := range c.servers[shards:] {
		replica.do("cluster", "replicate", c.ids[c.servers[i%shards]])
	}
	for _, primary := range c.servers[:min(replicas, 1)*shards] {
		primary.awaitFirstReplicas(replicas)
	}
	for _, s := range c.servers {
		Eventually(tb, func(ctx context.Context) error {
			nodes := s.admin.ClusterNodes(ctx).Val()
			if strings.Count(nodes, "slave") != replicas*shards || strings.Count(nodes, "master") != shards {
				return fmt.Errorf("%s sees:\n%s", s.Addr(), nodes)
			}
			return s.clusterIsUp(ctx)
		})
	}
	return c
}

// Endpoint implements [Topology].
func (c *Cluster) Endpoint() Endpoint { return Endpoint{Addrs: addrs(c.servers), Cluster: true} }

// Servers implements [Topology].
func (c *Cluster) Servers() []*Server { return slices.Clone(c.servers) }

// Primaries implements [Topology].
func (c *Cluster) Primaries() []*Server { return primaries(c.servers) }

// PrimaryFor waits until the running nodes agree on a running owner of key's
// slot, and returns it.
func (c *Cluster) PrimaryFor(key string) *Server {
	c.tb.Helper()
	return c.awaitOwner(c.slotOf(key), nil)
}

func (c *Cluster) slotOf(key string) int {
	c.tb.Helper()
	slot, err := filter(c.servers, (*Server).up)[0].do("cluster", "keyslot", key).Int()
	check(c.tb, err)
	return slot
}

// awaitOwner waits for agreement on want, or on any running node if it is nil.
func (c *Cluster) awaitOwner(slot int, want *Server) *Server {
	c.tb.Helper()
	var owner *Server
	Eventually(c.tb, func(ctx context.Context) error {
		owner = want
		for _, s := range filter(c.servers, (*Server).up) {
			seen := c.ownerSeenBy(ctx, s, slot)
			if seen == nil || !seen.up() || owner != nil && seen != owner {
				return fmt.Errorf("no agreement on slot %d; %s sees:\n%s", slot, s.Addr(), s.admin.ClusterNodes(ctx).Val())
			}
			owner = seen
		}
		return nil
	})
	return owner
}

func (c *Cluster) ownerSeenBy(ctx context.Context, s *Server, slot int) *Server {
	for _, r := range s.admin.ClusterSlots(ctx).Val() { //nolint:staticcheck // Redis 6.2 has no CLUSTER SHARDS
		if r.Start <= slot && slot <= r.End {
			return at(c.servers, r.Nodes[0].Addr)
		}
	}
	return nil
}

// Failover kills the primary of key and promotes its replica at once, without
// the wait for an election. For a real election, Kill the primary and call
// [Cluster.PrimaryFor]. Restart the old one to have it rejoin as a replica.
func (c *Cluster) Failover(key string) (old, promoted *Server) {
	c.tb.Helper()
	old, promoted = c.shardOf(key)
	old.Kill()
	promoted.do("cluster", "failover", "takeover")
	return old, c.awaitOwner(c.slotOf(key), promoted)
}

// Switchover swaps the primary of key with its replica, as in maintenance:
// both stay up and no write is lost.
func (c *Cluster) Switchover(key string) (old, promoted *Server) {
	c.tb.Helper()
	old, promoted = c.shardOf(key)
	// A node that has not heard of the replica's role refuses its vote, and the primary then stays paused.
	for _, s := range filter(c.servers, (*Server).up) {
		Eventually(c.tb, func(ctx context.Context) error {
			if replicas := s.admin.Do(ctx, "cluster", "replicas", c.ids[old]).Val(); !strings.Contains(fmt.Sprint(replicas), c.ids[promoted]) {
				return fmt.Errorf("%s sees the replicas %v", s.Addr(), replicas)
			}
			return nil
		})
	}
	var asked time.Time
	Eventually(c.tb, func(ctx context.Context) error {
		if slices.Contains(c.Primaries(), promoted) {
			return nil
		}
		if time.Since(asked) > 2*time.Second {
			asked = time.Now()
			promoted.admin.ClusterFailover(ctx)
		}
		return errors.New("no switchover:\n" + promoted.Log())
	})
	return old, c.awaitOwner(c.slotOf(key), promoted)
}

func (c *Cluster) shardOf(key string) (primary, replica *Server) {
	c.tb.Helper()
	primary = c.PrimaryFor(key)
	Eventually(c.tb, func(context.Context) error {
		replicas := Replicas(c, primary)
		if len(replicas) == 0 {
			return errors.New(primary.Addr() + " has no running replica")
		}
		replica = replicas[0]
		return nil
	})
	return primary, replica
}

// A Migration is a slot on its way from one primary to another.
type Migration struct {
	From, To *Server
	cluster  *Cluster
	slot     int
}

// MoveSlot moves the slot of key, with all its keys, to another primary.
func (c *Cluster) MoveSlot(key string) (from, to *Server) {
	c.tb.Helper()
	m := c.BeginMigration(key)
	m.Finish()
	return m.From, m.To
}

// BeginMigration marks the slot of key as moving to another primary. Until
// Finish, clients get ASK for keys that the old one lacks, and TRYAGAIN for
// commands whose keys are not all in one place.
func (c *Cluster) BeginMigration(key string) *Migration {
	c.tb.Helper()
	m := &Migration{From: c.PrimaryFor(key), cluster: c, slot: c.slotOf(key)}
	all := c.Primaries()
	m.To = all[(slices.Index(all, m.From)+1)%len(all)]
	m.To.do("cluster", "setslot", m.slot, "importing", c.ids[m.From])
	m.From.do("cluster", "setslot", m.slot, "migrating", c.ids[m.To])
	return m
}

// MoveKeys moves up to n of the slot's keys, and returns how many it found.
func (m *Migration) MoveKeys(n int) int {
	m.cluster.tb.Helper()
	keys, err := m.From.do("cluster", "getkeysinslot", m.slot, n).Slice()
	check(m.cluster.tb, err)
	if len(keys) > 0 {
		m.From.do(append([]any{"migrate", "127.0.0.1", m.To.port, "", 0, 5000, "replace", "keys"}, keys...)...)
	}
	return len(keys)
}

// Finish moves the remaining keys and hands the slot over.
func (m *Migration) Finish() {
	c := m.cluster
	c.tb.Helper()
	for m.MoveKeys(100) > 0 {
		continue
	}
	m.To.do("cluster", "setslot", m.slot, "node", c.ids[m.To])
	for _, s := range filter(c.Primaries(), func(s *Server) bool { return s != m.To }) {
		s.do("cluster", "setslot", m.slot, "node", c.ids[m.To])
	}
	c.awaitOwner(m.slot, m.To)
}
