package watermillredis

import (
	"context"
	"errors"
	"fmt"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/runtime/codec"
)

// Middleware passes a router handler's error on to its Nack, which by itself carries none. The error is then
// the reason that a dead letter shows, and queue.Permanent, queue.RetryAfter and queue.Snooze have their effect.
func Middleware(next message.HandlerFunc) message.HandlerFunc {
	return func(msg *message.Message) ([]*message.Message, error) {
		d := deliveryOf(msg.Context())
		produced, err := next(msg)
		if d != nil {
			d.failure.Store(&err)
		}
		return produced, err
	}
}

// Source is a queue, a delayed queue or a topic whose values are of type V.
type Source[V any] interface {
	Topic() string
	Codec() codec.Codec[V]
}

// Handler returns a router's handler that decodes each payload with source's codec, and calls
// handle with the value and the message's context.
//
// It passes handle's error on as Middleware does. A payload that cannot be decoded goes to the dead
// letters at once; that ends the message's context, so middleware does not retry it.
func Handler[V any](source Source[V], handle func(ctx context.Context, value V) error) message.NoPublishHandlerFunc {
	values := source.Codec()
	return func(msg *message.Message) error {
		value, err := values.Unmarshal(msg.Payload)
		if err != nil {
			err = fmt.Errorf("payload for %s: %w", source.Topic(), err)
			if d := deliveryOf(msg.Context()); d != nil {
				err = errors.Join(err, d.deadLetter(msg, err))
			}
			return err
		}
		err = handle(msg.Context(), value)
		if d := deliveryOf(msg.Context()); d != nil {
			d.failure.Store(&err)
		}
		return err
	}
}
