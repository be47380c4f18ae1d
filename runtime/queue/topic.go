package queue

import (
	"context"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

// Topic gives each of its groups a copy of every message. Each group is a queue.
//
// Groups are registered in Redis until they are deleted: those of the schema by their first
// publisher or consumer, others by AddGroup or a Watermill subscription. A group starts where it joins.
// But if the schema lists no groups, those that join within a minute of the first get all that was
// published before. The empty name is the default group.
type Topic[V any] struct{ own Queue[V] }

// NewTopic returns the handle of a topic with the groups of the config. A topic has no capacity.
func NewTopic[V any](c *runtime.Client, name runtime.Name, config Config[V]) Topic[V] {
	config.Capacity = 0
	return Topic[V]{define(c, name, config, true)}
}

func (t Topic[V]) of(params []runtime.Param) Topic[V] { return Topic[V]{t.own.of(params)} }

// Publish adds a message to every group, atomically. With ID, it fails with ErrDuplicate while any
// group still has a message with that id.
func (t Topic[V]) Publish(ctx context.Context, value V, opts ...Option) error {
	_, err := t.own.offer(ctx, "Publish", "", false, value, opts)
	return err
}

// Group returns the queue of a group. Unless the group is in the schema or registered, offering to
// the queue and taking from it fail with ErrNoGroup.
func (t Topic[V]) Group(name string) Queue[V] {
	return t.own.at(t.own.store().Group(name))
}

// AddGroup registers a group, unless it is there already. A topic has at most 100.
func (t Topic[V]) AddGroup(ctx context.Context, name string) error {
	return t.addGroup(ctx, name, "")
}

func (t Topic[V]) addGroup(ctx context.Context, name string, from queuestore.Start) error {
	store := t.own.store()
	return store.Object.Do(ctx, "AddGroup", func(ctx context.Context) error { return store.AddGroup(ctx, name, from) })
}

// DeleteGroup removes a group with all its messages, and reports whether it was registered. A
// publisher or consumer whose schema still lists the group registers it again.
func (t Topic[V]) DeleteGroup(ctx context.Context, name string) (bool, error) {
	return t.own.store().DeleteGroup(ctx, name)
}

// Groups returns the registered groups, in the order they joined.
func (t Topic[V]) Groups(ctx context.Context) ([]string, error) {
	return t.own.store().RegisteredGroups(ctx)
}

// Topic returns the name by which Watermill knows the topic.
func (t Topic[V]) Topic() string { return t.own.Topic() }

// Codec returns the codec of the topic's values.
func (t Topic[V]) Codec() codec.Codec[V] { return t.own.Codec() }

// In returns the topic's Publish as a step of an atomic commit.
func (t Topic[V]) In(tx *runtime.Tx) TopicTx[V] { return TopicTx[V]{t.own.In(tx)} }

// TopicTx adds a topic's Publish to an atomic commit.
type TopicTx[V any] struct{ own Tx[V] }

// Publish adds a message to every group. The commit can fail with ErrDuplicate.
func (t TopicTx[V]) Publish(value V, opts ...Option) {
	t.own.stage("Publish", "", value, opts)
}
