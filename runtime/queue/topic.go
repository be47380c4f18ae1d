package queue

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

// Topic gives each of its groups a copy of every message. Each group is a queue.
//
// Groups are registered in Redis until they are deleted: those of the schema by their first
// publisher or consumer, others by AddGroup or a Watermill subscription. Messages from before there
// was any group go to the first; a later group starts where it joins. The empty name is the default
// group.
type Topic[V any] struct{ own Queue[V] }

// NewTopic returns the handle of a topic with the groups from the schema. A topic has no capacity.
func NewTopic[V any](c *runtime.Client, name runtime.Name, config Config[V], groups ...string) Topic[V] {
	config.Capacity = 0
	q := New(c, name, config)
	q.engine.topic, q.engine.groups = true, slices.Clone(groups)
	return Topic[V]{q}
}

// Publish adds a message to every group, atomically. With ID, it fails with ErrDuplicate while any
// group still has a message with that id.
func (t Topic[V]) Publish(ctx context.Context, value V, opts ...Option) error {
	_, err := send(ctx, t.own.core(), "Publish", t.own.codec, offer{}, opts, value)
	return err
}

// Group returns the queue of a group. Unless the group is in the schema or registered, offering to
// the queue and taking from it fail with ErrNoGroup.
func (t Topic[V]) Group(name string) Queue[V] {
	return Queue[V]{t.own.core().queueOf(name), t.own.codec}
}

// AddGroup registers a group, unless it is there already. A topic has at most 100.
func (t Topic[V]) AddGroup(ctx context.Context, name string) error {
	e := t.own.core()
	return e.obj.Do(ctx, "AddGroup", func(ctx context.Context) error { return e.addGroup(ctx, name) })
}

// DeleteGroup removes a group with all its messages, and reports whether it was registered. A
// publisher or consumer whose schema still lists the group registers it again.
func (t Topic[V]) DeleteGroup(ctx context.Context, name string) (bool, error) {
	e := t.own.core()
	keys := append([]string{e.registry()}, e.queueOf(name).keys...)
	return e.found(ctx, "DeleteGroup", write(leaveOp, keys, groupToken(name)))
}

// Groups returns the registered groups, in the order they joined.
func (t Topic[V]) Groups(ctx context.Context) ([]string, error) {
	e := t.own.core()
	cmd := redis.NewStringCmd(ctx, "get", e.registry())
	if err := e.obj.Read(ctx, "Groups", cmd); err != nil {
		return nil, err
	}
	return parseGroups(cmd.Val()), nil
}

// Topic returns the name by which Watermill knows the topic.
func (t Topic[V]) Topic() string { return t.own.Topic() }

// Codec returns the codec of the topic's values.
func (t Topic[V]) Codec() codec.Codec[V] { return t.own.codec }

// In returns the topic's Publish as a step of an atomic commit.
func (t Topic[V]) In(tx *runtime.Tx) TopicTx[V] { return TopicTx[V]{t.own, (*core.Tx)(tx)} }

func (t Topic[V]) core() *engine { return t.own.core() }

// TopicTx adds a topic's Publish to an atomic commit.
type TopicTx[V any] struct {
	own Queue[V]
	tx  *core.Tx
}

// Publish adds a message to every group. The commit can fail with ErrDuplicate.
func (t TopicTx[V]) Publish(value V, opts ...Option) {
	stage(t.tx, t.own.core(), "Publish", t.own.codec, offer{}, opts, value)
}
