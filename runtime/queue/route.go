package queue

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

// Route is a queue or topic that was found by name, with its values as bytes. It is what adapters
// such as package watermillredis build on.
type Route struct {
	engine     *engine
	undeclared error
}

// Resolve returns what a name from Queue.Topic or Topic.Topic stands for. Any other name is a topic
// with the default settings and no groups yet. It does no I/O.
func Resolve(c *runtime.Client, topic string) Route {
	name := runtime.Name{Object: topic}
	if c == nil {
		return Route{newEngine(nil, name, settings{}), errUndeclared}
	}
	if d := declarationOf(c, topic); d.engine != nil {
		return Route{d.engine, d.check(nil)}
	}
	if parent, ok := strings.CutSuffix(topic, endedSuffix); ok && !strings.Contains(parent, "/") {
		if r := Resolve(c, parent); r.engine.hasBatches() {
			return Route{r.engine.endedBatches(), r.undeclared}
		}
	}
	label, err := keyspace.ParseLabel(topic)
	if err != nil || label.Object == "" {
		label = keyspace.Name{}
	}
	d := declarationOf(c, label.Object)
	like := cmp.Or(d.engine, &engine{name: core.Name(name), topic: true})
	name = runtime.Name(like.name)
	name.Params = nil
	for _, p := range label.Params {
		name.Object, name.Params = label.Object, append(name.Params, core.NewParam(p.Name, p.Value, nil))
	}
	e := newEngine(c, name, like.settings)
	e.topic, e.groups, e.placer = like.topic, like.groups, like.placer
	return Route{e, d.check(label.Params)}
}

// Declared reports whether the schema has the object, with the params that the name gave it.
func (r Route) Declared() bool { return r.engine != nil && r.undeclared == nil }

// Undeclared says why Declared is false. Otherwise it returns nil.
func (r Route) Undeclared() error {
	if r.engine == nil {
		return errUndeclared
	}
	return r.undeclared
}

// Message is a message as a Route sends it.
type Message struct {
	Payload []byte
	Headers map[string]string
	Delay   time.Duration // from now
	Due     time.Time     // in place of Delay, unless it is zero

	// Context, if set, is what observers take this message's trace from. It cancels nothing.
	Context context.Context
}

// Publish adds messages in order. It waits for room in a queue that has a capacity. After an error
// some of the first may have been added. Where the schema schedules by fields of the value, a payload
// that cannot be decoded is refused with codec.ErrDecode.
func (r Route) Publish(ctx context.Context, messages ...Message) error {
	e := r.core()
	return e.obj.Do(ctx, "Publish", func(ctx context.Context) (err error) {
		o, items := offer{wait: true}, make([]item, len(messages))
		for i, m := range messages {
			placement, err := e.placePayload(m.Payload)
			if err != nil {
				return err
			}
			o.headers = m.Headers
			if items[i], err = e.newItem(cmp.Or(m.Context, ctx), &o, o.nextID(), placement, m.Payload); err != nil {
				return err
			}
		}
		for from, to := 0, 0; from < len(items) && err == nil; from = to {
			for o.when = messages[from].when(); to < len(items) && messages[to].when() == o.when; {
				to++
			}
			_, err = e.add(ctx, &o, items[from:to])
		}
		return err
	})
}

func (m Message) when() string {
	if m.Due.IsZero() {
		return after(m.Delay)
	}
	return at(m.Due)
}

// Join returns the queue to consume from. For a topic it registers the group first; a queue has
// only the default group, whose name is empty. Lease, MaxAttempts, Backoff, MaxBackoff and Timeout
// replace the schema's where config sets them. What all consumers share comes from the schema alone.
func (r Route) Join(ctx context.Context, group string, config Config[[]byte]) (Queue[[]byte], error) {
	e := r.core()
	q := e.queueOf(group)
	own := config.settings()
	own.capacity, own.options = 0, options{}
	q.settings, q.raw = own.over(e.settings), true
	if config.Codec == nil {
		config.Codec = codec.Raw[[]byte]()
	}
	err := e.obj.Do(ctx, "Join", func(ctx context.Context) error {
		switch err := q.check(); {
		case err != nil:
			return err
		case e.topic:
			return e.addGroup(ctx, group)
		case group != "":
			return errors.New("it is a queue, which has no consumer groups; declare it under topics in the schema")
		}
		return nil
	})
	if err != nil {
		return Queue[[]byte]{}, err
	}
	return Queue[[]byte]{q, config.Codec}, nil
}

func (r Route) core() *engine { return Queue[[]byte]{engine: r.engine}.core() }
