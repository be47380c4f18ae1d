package queue

import (
	"context"
	"errors"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
)

// RetainedTopic is a topic that also keeps what was published, once, for the time that Config.Retain gives.
// So a new group can start in the past, and a group can get messages again.
//
// Such a group catches up in small steps as its consumers claim, while publishing goes on. It gets each
// message once and in order, and nothing is trimmed that it has yet to get.
type RetainedTopic[V any] struct{ topic[V] }

// topic lets Topic be embedded beside its method of that name.
type topic[V any] = Topic[V]

// NewRetainedTopic returns the handle of a topic with a history.
func NewRetainedTopic[V any](c *runtime.Client, name runtime.Name, config Config[V]) RetainedTopic[V] {
	t := NewTopic(c, name, config)
	if o := &t.own.store().Object; config.Retain <= 0 {
		o.Err = errors.Join(o.Err, errors.New("a retained topic needs a positive Retain"))
	}
	return RetainedTopic[V]{t}
}

func (t RetainedTopic[V]) of(params []runtime.Param) RetainedTopic[V] {
	return RetainedTopic[V]{t.topic.of(params)}
}

// Start says where a new group starts.
type Start struct{ at queuestore.Start }

// From starts a group with what was published at or after a time, by Redis's clock. The zero time is FromStart.
func From(since time.Time) Start { return Start{queuestore.From(since)} }

// FromStart starts a group with the oldest message that is retained.
func FromStart() Start { return Start{queuestore.FromStart} }

// AddGroup registers a group. It does nothing to one that is there already, so it can be called each time a
// program starts. It fails with ErrTrimmed if the history does not go back to the group's start.
func (t RetainedTopic[V]) AddGroup(ctx context.Context, name string, start ...Start) error {
	var from Start
	for _, s := range start {
		from = s
	}
	return t.addGroup(ctx, name, from.at)
}

// Group returns the queue of a group, as Topic.Group does.
func (t RetainedTopic[V]) Group(name string) Group[V] { return Group[V]{t.topic.Group(name)} }

// Group is the queue of a group whose topic has a history.
type Group[V any] struct{ Queue[V] }

// Replay replaces the group's waiting messages with all that was published at or after a time, by Redis's
// clock. It fails with ErrTrimmed if that time is before the history. The zero time stands for all that is
// retained, and fails in the same way if the group still waits for something older. Dead letters stay, and so does a pause.
//
// It first holds the consumers back, and waits until no message is leased. So a handler of the group must
// not call it. If ctx ends meanwhile, nothing is replaced, and the consumers go on within seconds.
func (g Group[V]) Replay(ctx context.Context, since time.Time) error {
	return g.store().Replay(ctx, queuestore.From(since))
}
