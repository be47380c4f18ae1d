package queuestore

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// A queue that is spread over partitions stores nothing under its own keys, and its Object refuses to send.
// Each partition is a stored queue like any other, with its own groups, dead letters and inner queues.

// partitions are those of a spread queue. Each is made when it is first needed, as a handle with params
// is made for each call.
type partitions []atomic.Pointer[Queue]

// Spread reports whether the queue's messages are in partitions.
func (q *Queue) Spread() bool { return q.Object.Partitions > 0 }

// Partitions returns the stored queues that make up the queue: its partitions, or else itself.
func (q *Queue) Partitions() []*Queue {
	all := make([]*Queue, max(q.Object.Partitions, 1))
	for i := range all {
		all[i] = q.Partition(i)
	}
	return all
}

// Partition returns one of Partitions.
func (q *Queue) Partition(i int) *Queue {
	if !q.Spread() {
		return q
	}
	if q.partitions.Load() == nil {
		fresh := make(partitions, q.Object.Partitions)
		q.partitions.CompareAndSwap(nil, &fresh)
	}
	made := &(*q.partitions.Load())[i]
	if made.Load() == nil {
		p := &Queue{Definition: q.Definition, Object: q.Object.Partition(i), name: q.name, suffix: q.suffix, group: q.group, whole: q}
		if p.keys = keysOf(p.Object.Key); q.parent != nil {
			p.parent = q.parent.Partition(i)
		}
		made.CompareAndSwap(nil, p)
	}
	return made.Load()
}

// Whole returns the queue of which this is a partition, or else the queue itself.
func (q *Queue) Whole() *Queue { return cmp.Or(q.whole, q) }

// Turn returns the partition at which a new consumer or a poll begins, so that none is left waiting.
func (q *Queue) Turn() int {
	if !q.Spread() {
		return 0
	}
	return rand.N(q.Object.Partitions)
}

// own returns a step of the whole queue with the keys of this partition.
func (q *Queue) own(step script.Step) script.Step {
	if q.whole != nil && strings.HasPrefix(step.Keys[0], q.whole.Object.Key) {
		step.Keys = slices.Clone(step.Keys)
		for i, key := range step.Keys {
			step.Keys[i] = keyspace.PartitionKey(key, q.Object.Home-1, q.whole.Object.Partitions)
		}
	}
	return step
}

// channel returns one of the queue's channels. Those of a partition stay within its shard of a Cluster.
func (q *Queue) channel(part string) notify.Channel {
	return notify.Channel{Name: q.Object.Key + "/" + part, Sharded: q.sharded}
}

// PartitionFor returns the stored queue for a routing value: a tenant, a key, or the id of a message or batch.
func (q *Queue) PartitionFor(value string) *Queue {
	if !q.Spread() {
		return q
	}
	return q.Partition(keyspace.PartitionOf(value, q.Object.Partitions))
}

// PartitionOf returns the stored queue that a message is offered to.
func (q *Queue) PartitionOf(o Offer, m *Message) *Queue {
	value, _ := q.route(o, m)
	return q.PartitionFor(value)
}

// route returns the routing value of a message, and whether that is its id. The empty string is a tenant
// with limits like any other, but it is no key.
func (q *Queue) route(o Offer, m *Message) (value string, byID bool) {
	switch {
	case o.Batch != "":
		return o.Batch, false
	case q.Mask&ByTenant != 0:
		return m.Tenant, false
	case m.Key != "":
		return m.Key, false
	}
	return m.ID, true
}
