package queuestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// undeclaredName is what observers see of a topic or group that the schema lacks, so that its name is no metric's label.
const undeclaredName = "(undeclared)"

// ErrUndeclared says that the client's schema lacks a name.
var ErrUndeclared = errors.New("nothing is declared under that name")

// declarations are the queues of one client's schema, by the object's name. A live topic has nil.
type declarations struct{ sync.Map }

func declarationsOf(c *core.Client) *declarations {
	return core.Attach(c, func() *declarations { return new(declarations) })
}

// Declare lets Resolve find the queue, and its other instances.
func (q *Queue) Declare() {
	if c := q.Object.Client; c != nil {
		declarationsOf(c).Store(q.name.Object, q)
	}
}

// DeclareLive keeps Resolve from taking the name of a live topic for that of a stored one.
func DeclareLive(c *core.Client, object string) {
	if c != nil {
		declarationsOf(c).Store(object, (*Queue)(nil))
	}
}

// Resolve returns what a Label stands for. A name that the schema lacks is a topic with the default settings and
// no groups yet, and comes with ErrUndeclared. After any other error nobody reads the queue. It does no I/O.
func Resolve(c *core.Client, label string) (q *Queue, err error) {
	if parent, ok := strings.CutSuffix(label, endedSuffix); ok && !strings.Contains(parent, "/") {
		if q, err := Resolve(c, parent); q.hasBatches() {
			return q.EndedBatches(), err
		}
	}
	if parent, ok := strings.CutSuffix(label, failuresSuffix); ok && !strings.Contains(parent, "/") {
		if q, undeclared := Resolve(c, parent); q.TellsDeaths {
			return q.Failures(), undeclared
		}
	}
	name, err := keyspace.ParseLabel(label)
	if err != nil || name.Object == "" || len(name.Params) == 0 {
		name = keyspace.Name{Object: label}
	}
	var (
		params []core.Param
		names  []string
	)
	for _, p := range name.Params {
		params, names = append(params, core.NewParam(p.Name, p.Value, nil)), append(names, p.Name)
	}
	found, ok := declarationsOf(c).Load(name.Object)
	if q, _ = found.(*Queue); q == nil {
		q = New(c, core.Name{Object: name.Object, Params: params}, Definition{Topic: true, undeclared: true})
		if q.Object.Name = undeclaredName; ok {
			return q, fmt.Errorf(`%s is a live topic, which stores nothing; "groups" makes it durable`, name.Object)
		}
		return q, ErrUndeclared
	}
	switch q = q.Of(params); {
	case slices.Equal(names, q.Params):
		return q, nil
	case len(q.Params) == 0:
		return q, fmt.Errorf("%s has no params, but was given %q", name.Object, names)
	}
	return q, fmt.Errorf("%s has the params %q, but was given %q", name.Object, q.Params, names)
}

// Publish is Add for one who knows the values only as bytes. It gives the messages their ids and placements.
func (q *Queue) Publish(ctx context.Context, messages ...Message) error {
	return q.Object.Do(ctx, "Publish", func(ctx context.Context) (err error) {
		for i := range messages {
			m := &messages[i]
			if m.Placement, err = q.PlaceMessage(m.Headers, m.Payload); err != nil {
				return err
			}
			m.ID = NewID()
		}
		if err = q.heedSignpost(ctx); err == nil {
			_, err = q.Add(ctx, Offer{Wait: true}, messages)
		}
		return err
	})
}

// Consumer is one that knows a queue or topic only by its name.
type Consumer struct {
	Group   string
	From    Start    // for a group that is new
	Own     Settings // its lease, attempts, backoff and timeout; the rest comes from the schema alone
	OnDeath func(error)
}

// Join returns the queue to consume from. For a topic it registers the group first; a queue has only the default group.
func (q *Queue) Join(ctx context.Context, m Consumer) (*Queue, error) {
	from := &Queue{Object: q.Object, name: q.name, suffix: q.suffix, keys: q.keys}
	if q.Topic {
		from = q.Group(m.Group)
	}
	m.Own.Capacity, m.Own.Options = 0, Options{}
	from.Definition = q.with(m.Own.over(q.Settings))
	from.OnDeath = m.OnDeath
	return from, q.Object.Do(ctx, "Join", func(ctx context.Context) error {
		switch {
		case from.invalid != nil:
			return from.invalid
		case !q.Topic && m.Group != "":
			return errors.New("it is a queue, which has no consumer groups; declare it under topics in the schema")
		case !q.Topic:
			return nil
		}
		if err := q.heedSignpost(ctx); err != nil {
			return err
		}
		return q.AddGroup(ctx, m.Group, m.From)
	})
}
