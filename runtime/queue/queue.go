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

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

// Queue hands each message to one consumer.
type Queue[V any] struct {
	engine *engine
	codec  codec.Codec[V]
}

// New returns the handle of a queue.
func New[V any](c *runtime.Client, name runtime.Name, config Config[V]) Queue[V] {
	q := Queue[V]{newEngine(c, name, config.settings()), core.OrMsgpack(config.Codec)}
	if mask := q.engine.mask; mask != 0 {
		q.engine.placer = &placer[V]{mask, config.OrderBy, config.FairBy, config.PriorityBy, q.codec}
	}
	return q
}

// Offer adds a message and returns its id. If the queue is at its capacity, it waits for room.
// The id is also returned with runtime.ErrOutcomeUnknown.
func (q Queue[V]) Offer(ctx context.Context, value V, opts ...Option) (id string, err error) {
	return first(send(ctx, q.core(), "Offer", q.codec, offer{wait: true}, opts, value))
}

// TryOffer is Offer that returns ErrFull instead of waiting.
func (q Queue[V]) TryOffer(ctx context.Context, value V, opts ...Option) (id string, err error) {
	return first(send(ctx, q.core(), "TryOffer", q.codec, offer{}, opts, value))
}

// OfferAll adds messages in order and returns their ids. They are sent in chunks, each of which is
// atomic, so after an error it returns the ids of those that are certain to have been added.
func (q Queue[V]) OfferAll(ctx context.Context, values []V, opts ...Option) (ids []string, err error) {
	return send(ctx, q.core(), "OfferAll", q.codec, offer{wait: true, bulk: true}, opts, values...)
}

// Topic returns the name by which Watermill knows the queue.
func (q Queue[V]) Topic() string { return q.core().label() }

// Codec returns the codec of the queue's values.
func (q Queue[V]) Codec() codec.Codec[V] { return q.codec }

// Stats are the counts of a queue's messages by state.
type Stats struct {
	Ready   int // due, though a key, a limit or a pause may hold them back
	Delayed int // scheduled, backing off, or waiting for the rate of their key
	Leased  int
	Dead    int
	Age     time.Duration // how long the oldest has been ready; with keys or tenants, of a sample
	Paused  bool
}

// Stats counts the messages by state.
func (q Queue[V]) Stats(ctx context.Context) (Stats, error) { return q.core().stats(ctx, "Stats") }

// Len returns the number of messages that are ready, delayed or leased.
func (q Queue[V]) Len(ctx context.Context) (int, error) {
	s, err := q.core().stats(ctx, "Len")
	return s.Ready + s.Delayed + s.Leased, err
}

// In returns the queue's writes as steps of an atomic commit.
func (q Queue[V]) In(tx *runtime.Tx) Tx[V] { return Tx[V]{q, (*core.Tx)(tx)} }

// Tx adds a queue's writes to an atomic commit.
type Tx[V any] struct {
	queue Queue[V]
	tx    *core.Tx
}

// Offer adds a message and returns its id. The commit fails with ErrDuplicate or ErrFull.
func (t Tx[V]) Offer(value V, opts ...Option) (id string) {
	return stage(t.tx, t.queue.core(), "Offer", t.queue.codec, offer{}, opts, value)
}

// core returns the engine. That of a zero handle fails every call.
func (q Queue[V]) core() *engine {
	if q.engine == nil {
		return newEngine(nil, runtime.Name{}, settings{})
	}
	return q.engine
}

func (e *engine) stats(ctx context.Context, verb string) (Stats, error) {
	reply, err := e.obj.Run(ctx, verb, script.Step{Op: statsOp, Keys: e.keys}, nil)
	if err != nil {
		return Stats{}, err
	}
	var n [6]int
	for i, field := range script.Fields(reply) {
		n[i] = int(script.Int(field))
	}
	return Stats{Ready: n[0], Delayed: n[1], Leased: n[2], Dead: n[3], Age: time.Duration(n[4]) * time.Millisecond, Paused: n[5] == 1}, nil
}
