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

// undeclaredName is what observers see of a topic that the schema lacks, so that its name is no metric's label.
const undeclaredName = "(undeclared)"

var errUndeclared = errors.New("nothing is declared under that name")

// declarations are the queues of one client's schema, by the object's name.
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

// Resolve returns what a Label stands for. Any other name is a topic with the default settings and no
// groups yet, and undeclared then says why. It does no I/O.
func Resolve(c *core.Client, label string) (q *Queue, undeclared error) {
	if parent, ok := strings.CutSuffix(label, endedSuffix); ok && !strings.Contains(parent, "/") {
		if q, undeclared := Resolve(c, parent); q.hasBatches() {
			return q.EndedBatches(), undeclared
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
	if !ok {
		q = New(c, core.Name{Object: name.Object, Params: params}, Definition{Topic: true})
		q.Object.Name = undeclaredName
		return q, errUndeclared
	}
	switch q = found.(*Queue).Of(params); {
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
			if m.Placement, err = q.PlacePayload(m.Payload); err != nil {
				return err
			}
			m.ID = NewID()
		}
		_, err = q.Add(ctx, Offer{Wait: true}, messages)
		return err
	})
}

// Join returns the queue to consume from. For a topic it registers the group first; a queue has only the default
// group. The consumer may have its own lease, attempts, backoff and timeout. The rest comes from the schema alone.
func (q *Queue) Join(ctx context.Context, group string, own Settings) (*Queue, error) {
	from := &Queue{Object: q.Object, name: q.name, suffix: q.suffix, keys: q.keys}
	if q.Topic {
		from = q.Group(group)
	}
	own.Capacity, own.Options = 0, Options{}
	from.Definition = q.with(own.over(q.Settings))
	return from, q.Object.Do(ctx, "Join", func(ctx context.Context) error {
		switch {
		case from.invalid != nil:
			return from.invalid
		case q.Topic:
			return q.AddGroup(ctx, group)
		case group != "":
			return errors.New("it is a queue, which has no consumer groups; declare it under topics in the schema")
		}
		return nil
	})
}
