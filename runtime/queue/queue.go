// Package queue has work queues, delayed queues and topics.
//
// Delivery is at least once, and first in, first out unless Config says otherwise. A message is always
// in exactly one state: ready, delayed, leased to a consumer, or dead. A lease is renewed for as long
// as its handler runs, so a slow consumer keeps its message and a dead one loses it.
//
// The handles here are cheap values that generated code makes. They are safe for concurrent use.
package queue

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

// Queue hands each message to one consumer.
type Queue[V any] struct {
	handle
	config *Config[V] // with its codec
}

// handle gives a worker what it needs of a queue.
type handle = consume.Handle

// New returns the handle of a queue. From then on, Watermill finds the queue by its name.
func New[V any](c *runtime.Client, name runtime.Name, config Config[V]) Queue[V] {
	return define(c, name, config, false)
}

func define[V any](c *runtime.Client, name runtime.Name, config Config[V], topic bool) Queue[V] {
	config.Codec = core.OrMsgpack(config.Codec)
	d := config.definition(config.Codec)
	d.Topic = topic
	store := queuestore.New((*core.Client)(c), core.Name(name), d)
	store.Declare()
	return newQueue(store, &config)
}

func newQueue[V any](store *queuestore.Queue, config *Config[V]) Queue[V] {
	decode := func(l *consume.Lease, headers map[string]string, payload []byte) (err error) {
		d := &Delivery[V]{ID: l.ID, Attempt: l.Attempt, Headers: headers, lease: l}
		l.Attach(d, &d.Headers)
		d.Value, err = core.Decode(config.Codec, payload)
		return err
	}
	return Queue[V]{consume.NewHandle(consume.Feed{Queue: store, Decode: decode}), config}
}

// Of returns the instance of a queue or topic that has some params. Generated code calls it.
func Of[H interface{ of([]runtime.Param) H }](defined H, params ...runtime.Param) H {
	return defined.of(params)
}

func (q Queue[V]) of(params []runtime.Param) Queue[V] { return q.at(q.store().Of(params)) }

// at returns a handle like this one for another stored queue.
func (q Queue[V]) at(store *queuestore.Queue) Queue[V] {
	feed := *consume.FeedOf(q)
	feed.Queue = store
	return Queue[V]{consume.NewHandle(feed), q.config}
}

// store returns the stored queue. That of a zero handle fails every call.
func (q Queue[V]) store() *queuestore.Queue { return consume.FeedOf(q).Queue }

// Offer adds a message and returns its id. If the queue is at its capacity, it waits for room.
// The id is also returned with runtime.ErrOutcomeUnknown.
func (q Queue[V]) Offer(ctx context.Context, value V, opts ...Option) (id string, err error) {
	return q.offer(ctx, "Offer", "", true, value, opts)
}

// TryOffer is Offer that returns ErrFull instead of waiting.
func (q Queue[V]) TryOffer(ctx context.Context, value V, opts ...Option) (id string, err error) {
	return q.offer(ctx, "TryOffer", "", false, value, opts)
}

// OfferAll adds messages in order and returns their ids. They are sent in chunks, each of which is
// atomic, so after an error it returns the ids of those that are certain to have been added.
func (q Queue[V]) OfferAll(ctx context.Context, values []V, opts ...Option) (ids []string, err error) {
	store := q.store()
	err = store.Object.Do(ctx, "OfferAll", func(ctx context.Context) error {
		messages, err := q.encodeAll(values, opts)
		if err != nil {
			return err
		}
		added, err := store.Add(ctx, queuestore.Offer{Wait: true}, messages)
		for _, m := range messages[:added] {
			ids = append(ids, m.ID)
		}
		return err
	})
	return ids, err
}

// Topic returns the name by which Watermill knows the queue.
func (q Queue[V]) Topic() string { return q.store().Label() }

// Codec returns the codec of the queue's values.
func (q Queue[V]) Codec() codec.Codec[V] {
	if q.config == nil {
		return nil
	}
	return q.config.Codec
}

// Stats are the counts of a queue's messages by state.
type Stats struct {
	Ready   int // due, though a key, a limit or a pause may hold them back
	Delayed int // scheduled, backing off, or waiting for the rate of their key
	Leased  int
	Dead    int
	Age     time.Duration // how long the oldest has been ready; with over 64 keys or tenants, of a sample
	Paused  bool
}

// Stats counts the messages by state.
func (q Queue[V]) Stats(ctx context.Context) (Stats, error) {
	s, err := q.store().Stats(ctx, "Stats")
	return Stats(s), err
}

// Len returns the number of messages that are ready, delayed or leased.
func (q Queue[V]) Len(ctx context.Context) (int, error) {
	s, err := q.store().Stats(ctx, "Len")
	return s.Ready + s.Delayed + s.Leased, err
}

// Pause stops all consumers from starting messages, until Resume. Running handlers finish, and Offer
// goes on working. It is no error if the queue is paused already.
//
// While messages are leased it takes up to 200 ms, after which none that was claimed ahead can start.
func (q Queue[V]) Pause(ctx context.Context) error { return q.store().Pause(ctx) }

// Resume ends a pause, if there is one.
func (q Queue[V]) Resume(ctx context.Context) error { return q.store().Resume(ctx) }

// In returns the queue's writes as steps of an atomic commit.
func (q Queue[V]) In(tx *runtime.Tx) Tx[V] { return Tx[V]{q, (*core.Tx)(tx)} }

// Tx adds a queue's writes to an atomic commit.
type Tx[V any] struct {
	queue Queue[V]
	tx    *core.Tx
}

// Offer adds a message and returns its id. The commit fails with ErrDuplicate or ErrFull.
func (t Tx[V]) Offer(value V, opts ...Option) (id string) {
	return t.stage("Offer", "", value, opts)
}
