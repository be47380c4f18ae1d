// Package consume takes messages from queues and settles them. It knows values only as bytes.
//
// A Pool has slots, and gives them to its subscriptions by weight. A subscription claims messages from its
// sources for the slots that it has been given, and hands them to workers or to the callers of Take. Each
// message is then a Lease, until one settlement ends it.
package consume

import (
	"context"
	"slices"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
)

// Feed is a queue together with what only its typed handle knows.
type Feed struct {
	Queue *queuestore.Queue

	// Decode makes the typed delivery of a message, and passes it to Lease.Attach.
	Decode func(l *Lease, headers map[string]string, payload []byte) error

	// EncodeResult is nil unless the queue has results. It takes a pointer to one.
	EncodeResult func(result any) ([]byte, error)

	// NewCompanion, if set, is called for each subscription that has a handler.
	NewCompanion func() (Companion, error)
}

// Companion is the part of an object that runs beside the consumer of its queue, as a schedule's ticker does.
type Companion interface {
	// Run works until ctx ends. If it returns an error before that, the pool stops.
	Run(ctx context.Context) error

	// Around wraps each call of the handler.
	Around(handle Handler) Handler
}

// Handler is called with one message or a group. It settles those that it does not leave to its error.
type Handler func(ctx context.Context, group []*Lease) error

// Deliveries returns the typed deliveries of some messages.
func Deliveries[D any](leases []*Lease) (ds []D) {
	ds = slices.Grow(ds, len(leases))
	for _, l := range leases {
		ds = append(ds, l.Delivery.(D))
	}
	return ds
}

// Single returns the Handler for one of a single delivery, or nil for nil.
func Single[D any](handle func(context.Context, D) error) Handler {
	if handle == nil {
		return nil
	}
	return func(ctx context.Context, group []*Lease) error { return handle(ctx, group[0].Delivery.(D)) }
}

// WithResult is Single for one that returns a result.
func WithResult[D, R any](f *Feed, handle func(context.Context, D) (R, error)) Handler {
	if handle == nil {
		return nil
	}
	return func(ctx context.Context, group []*Lease) error {
		result, err := handle(ctx, group[0].Delivery.(D))
		if err == nil {
			group[0].SetResult(ctx, f, &result)
		}
		return err
	}
}

// Handle is embedded in typed handles. It gives other packages their Feed, and users nothing.
type Handle struct{ own *Feed }

// NewHandle returns the handle of a feed.
func NewHandle(f Feed) Handle { return Handle{&f} }

func (h Handle) feed() *Feed { return h.own }

// Source is a type that embeds a Handle.
type Source interface{ feed() *Feed }

// FeedOf returns the feed of a source. That of a zero handle fails every call.
func FeedOf[S Source](s S) *Feed {
	if f := s.feed(); f != nil {
		return f
	}
	return &Feed{Queue: queuestore.New(nil, core.Name{}, queuestore.Definition{})}
}
