package oncall

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/model"
)

const topics = "topics"

// History is what a topic retains.
type History struct {
	Messages int       `json:"messages"`
	Oldest   time.Time `json:"oldest,omitzero"`
}

func retains(o *model.Object) bool {
	_, set := o.Settings["retain"]
	return set
}

// History returns that of a topic's instance, or nil if the schema gives it none.
func (s *Session) History(ctx context.Context, t Target) (*History, error) {
	if !retains(t.Object) {
		return nil, nil
	}
	h, err := s.stored(t).History(ctx)
	return &History{h.Count, h.Oldest.UTC()}, s.explain(err)
}

// Undeclared returns the topic that Watermill makes of a name which the schema lacks. Its values are bytes.
func Undeclared(label string) Target {
	name, err := keyspace.ParseLabel(label)
	if err != nil || name.Object == "" || len(name.Params) == 0 {
		name = keyspace.Name{Object: label}
	}
	kind := model.Kinds[slices.IndexFunc(model.Kinds, func(k *model.Kind) bool { return k.Section == topics })]
	o := &model.Object{
		Kind: kind, Variant: kind.Variants[slices.IndexFunc(kind.Variants, func(v *model.Variant) bool { return v.When == "groups" })],
		Name: name.Object, Value: &model.Type{Form: model.Builtin, Name: "string"}, Codec: model.Codec{Name: model.Raw},
	}
	var values []string
	for _, p := range name.Params {
		o.Params, values = append(o.Params, model.Param{Name: p.Name, Type: o.Value}), append(values, p.Value)
	}
	return instanceOf(o, values)
}

// topic returns the stored topic of a target. A start needs a history.
func (s *Session) topic(ctx context.Context, t Target, from queuestore.Start) (*queuestore.Queue, error) {
	switch {
	case t.Object.Kind.Section != topics:
		return nil, fmt.Errorf("%s is a %s, which has no groups", t.Object.Name, t.Object.Variant.Noun)
	case from != "" && !retains(t.Object):
		return nil, fmt.Errorf(`%s has no history; "retain" in the schema gives it one`, t.Object.Name)
	}
	t, err := s.resolve(ctx, t)
	if err != nil {
		return nil, err
	}
	return s.stored(t), nil
}

// AddGroup registers a group of a topic. It is an error if the group is there already.
func (s *Session) AddGroup(ctx context.Context, t Target, group string, from queuestore.Start) error {
	topic, err := s.topic(ctx, t, from)
	if err != nil {
		return err
	}
	before, err := topic.RegisteredGroups(ctx)
	if err == nil {
		err = topic.AddGroup(ctx, group, from) // which also completes one that only some partitions have
	}
	if err == nil && slices.Contains(before, group) {
		return fmt.Errorf(`%s has the group %s already; "rgen replay" gives it messages again`, t, GroupName(group))
	}
	return s.explain(err)
}

// DeleteGroup removes a topic's group with its messages and dead letters. It is an error if it is not registered.
func (h QueueHandle) DeleteGroup(ctx context.Context) error {
	topic, err := h.session.topic(ctx, h.Target, "")
	if err != nil {
		return err
	}
	was, err := topic.DeleteGroup(ctx, *h.Group)
	if err == nil && !was {
		return fmt.Errorf("%s is not registered", h)
	}
	return h.session.explain(err)
}

// Replay replaces the waiting messages of a topic's group with the history from a start on.
func (h QueueHandle) Replay(ctx context.Context, from queuestore.Start) error {
	if _, err := h.session.topic(ctx, h.Target, from); err != nil {
		return err
	}
	return h.session.explain(h.queue.Replay(ctx, from))
}
