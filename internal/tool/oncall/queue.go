package oncall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/tool/model"
)

// States are those in which a queue holds messages.
var States = []string{"leased", "ready", "delayed", "dead"}

// The groups under which a queue's ended batches and its failures are shown.
const (
	BatchesGroup  = "batches"
	FailuresGroup = "failures"
)

// Queue is the state of a queue, or of one group of a topic.
type Queue struct {
	Group    *string   `json:"group,omitzero"`
	Ready    int       `json:"ready"`
	Delayed  int       `json:"delayed"`
	Leased   int       `json:"leased"`
	Dead     int       `json:"dead"`
	Age      Millis    `json:"oldest_ms"` // for how long the first ready message has been ready
	Paused   bool      `json:"paused,omitzero"`
	Messages []Message `json:"messages,omitzero"` // the first of each state, in a detailed report
	Breakdown
	Key string `json:"-"`
}

// Depth counts the messages that have not ended.
func (q Queue) Depth() int { return q.Ready + q.Delayed + q.Leased }

// Count returns the number of messages in one of the States.
func (q Queue) Count(state string) int {
	return map[string]int{"ready": q.Ready, "delayed": q.Delayed, "leased": q.Leased, "dead": q.Dead}[state]
}

// A QueueHandle reads and changes the queue of an instance, or of one of its groups.
type QueueHandle struct {
	Target Target
	Group  *string
	Key    string

	session *Session
	queue   *queuestore.Queue
	values  *model.Object // says how its messages are decoded
	serial  string        // see ForRun
}

func (h QueueHandle) String() string {
	if h.Group == nil {
		return h.Target.String()
	}
	return h.Target.String() + ", group " + GroupName(*h.Group)
}

// stored returns an instance's queue or topic.
func (s *Session) stored(t Target) *queuestore.Queue {
	d := queuestore.Definition{Topic: t.Object.Kind.Section == topics, Groups: t.Object.Groups}
	d.Retain, _ = model.Setting[time.Duration](t.Object, "retain")
	return queuestore.New((*core.Client)(s.client), core.Name(t.name()), d)
}

// handles returns an instance's queues. Those of a topic are for the groups in the schema and in Redis.
func (s *Session) handles(ctx context.Context, t Target) ([]QueueHandle, error) {
	stored := s.stored(t)
	handle := func(group *string, q *queuestore.Queue, values *model.Object) QueueHandle {
		return QueueHandle{Target: t, Group: group, Key: q.Object.Key, session: s, queue: q, values: values}
	}
	own := handle(nil, stored, t.Object)
	switch {
	case t.Object.Variant.Family == model.Schedules:
		own.values = holding(&model.Type{Form: model.Imported, Package: "time", Name: "Time"}, model.Codec{})
		return []QueueHandle{own}, nil
	case !stored.Topic:
		all := []QueueHandle{own}
		if hasBatches(t.Object) {
			all = append(all, handle(new(BatchesGroup), stored.EndedBatches(), holding(nil, model.Codec{Name: model.Raw})))
		}
		if t.Object.Failures {
			all = append(all, handle(new(FailuresGroup), stored.Failures(), t.Object))
		}
		return all, nil
	}
	registered, err := stored.RegisteredGroups(ctx)
	if err != nil {
		return nil, err
	}
	names := slices.Clone(t.Object.Groups)
	for _, name := range registered {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		names = []string{""} // where messages wait for the first group
	}
	handles := make([]QueueHandle, len(names))
	for i, name := range names {
		handles[i] = handle(&name, stored.Group(name), t.Object)
	}
	return handles, nil
}

// Queues returns the queue of an instance, or that of a topic's group, or those of all its groups.
func (s *Session) Queues(ctx context.Context, t Target, group *string) ([]QueueHandle, error) {
	t, err := s.resolve(ctx, t)
	if err != nil {
		return nil, err
	}
	all, err := s.handles(ctx, t)
	switch {
	case err != nil:
		return nil, s.explain(err)
	case group == nil && all[0].Group == nil:
		return all[:1], nil
	case group == nil:
		return all, nil
	case all[0].Group == nil && len(all) == 1:
		return nil, fmt.Errorf("%s is a %s, which has no groups", t.Object.Name, t.Object.Variant.Noun)
	}
	if i := slices.IndexFunc(all, func(h QueueHandle) bool { return h.Group != nil && *h.Group == *group }); i >= 0 {
		return all[i : i+1], nil
	}
	return nil, fmt.Errorf("%s has %w %q; it has: %s", t, errNoGroup, *group, groupNames(all))
}

var errNoGroup = errors.New("no group")

// Queue is Queues for a call on one. A topic needs a group, unless it has only one.
func (s *Session) Queue(ctx context.Context, t Target, group *string) (QueueHandle, error) {
	all, err := s.Queues(ctx, t, group)
	switch {
	case err != nil:
		return QueueHandle{}, err
	case len(all) > 1:
		return QueueHandle{}, fmt.Errorf("%s has several groups; choose one with --group: %s", t, groupNames(all))
	}
	return all[0], nil
}

func groupNames(handles []QueueHandle) string {
	var names []string
	for _, h := range handles {
		if h.Group != nil {
			names = append(names, GroupName(*h.Group))
		}
	}
	return strings.Join(names, ", ")
}

func (h QueueHandle) counts(ctx context.Context) (Queue, error) {
	stats, err := h.queue.Stats(ctx, "Stats")
	return Queue{
		Group: h.Group, Key: h.Key, Paused: stats.Paused, Age: Millis(stats.Age),
		Ready: stats.Ready, Delayed: stats.Delayed, Leased: stats.Leased, Dead: stats.Dead,
	}, err
}

func (s *Session) readQueues(ctx context.Context, t Target, r *Row, page Page) error {
	handles, err := s.handles(ctx, t)
	for _, h := range handles {
		q, err := h.counts(ctx)
		switch {
		case err != nil || page.Limit == 0:
		case t.Item != nil:
			q.Messages, err = h.LookUp(ctx, *t.Item, Page{Limit: everything, CutAt: page.CutAt})
		default:
			if q.Messages, err = h.sample(ctx, q, page); err == nil {
				q.Breakdown, err = h.Breakdown(ctx, page.Limit)
			}
		}
		if err != nil {
			return err
		}
		r.Queues = append(r.Queues, q)
	}
	if err == nil && page.Limit > 0 {
		r.History, err = s.History(ctx, t)
	}
	return err
}

// sample returns the first messages of each state.
func (h QueueHandle) sample(ctx context.Context, q Queue, page Page) (all []Message, _ error) {
	for _, state := range States {
		if q.Count(state) == 0 {
			continue
		}
		some, _, err := h.Messages(ctx, state, page)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}
