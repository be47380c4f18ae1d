package worker

import (
	"context"
	"slices"

	"github.com/rgen/rgen/internal/engine/consume"
)

// Middleware runs around each call of a handler. It calls next, and returns the outcome or another in its place.
// A panic of the handler passes through it.
type Middleware func(ctx context.Context, m Message, next func(context.Context) error) error

// Message is what middleware sees of a delivery.
type Message struct {
	Queue   string // its name in the schema; for a topic's group, "Topic/group"
	ID      string
	Attempt int
	Headers map[string]string

	// Others are the further messages of a group, for ConsumeMany and WorkMany.
	Others []Message
}

func messageOf(l *consume.Lease) Message {
	return Message{Queue: l.Queue().Object.Name, ID: l.ID, Attempt: l.Attempt, Headers: l.Headers()}
}

func wrap(handle consume.Handler, middleware []Middleware) consume.Handler {
	for _, around := range slices.Backward(middleware) {
		inner := handle
		handle = func(ctx context.Context, group []*consume.Lease) error {
			m := messageOf(group[0])
			for _, l := range group[1:] {
				m.Others = append(m.Others, messageOf(l))
			}
			return around(ctx, m, func(ctx context.Context) error { return inner(ctx, group) })
		}
	}
	return handle
}
