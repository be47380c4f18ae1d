// Package watermillredis is a Watermill Pub/Sub on rgen's queues and topics.
//
// A Watermill topic is what Topic returns for a queue, delayed queue or topic of the schema, so
// typed producers and consumers share their messages with Watermill's. Any other name is a durable
// topic with default settings. Delivery is at least once. Metadata are the message's headers, and
// Watermill's delay metadata are obeyed.
//
// Publishers and subscribers borrow their runtime.Client and never close it.
package watermillredis

import (
	"errors"
	"fmt"

	"github.com/ThreeDotsLabs/watermill"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
)

// UUIDHeader is the header in which a message's UUID travels. A message without it, such as one
// from a typed Offer, has its id in the queue as its UUID.
const UUIDHeader = "_watermill_message_uuid"

// DefaultGroup as a ConsumerGroup is the group whose name is empty for the typed API and the command line.
const DefaultGroup = "(default)"

var (
	// ErrClosed means that the Publisher, Subscriber or Live is closed. A closed client gives
	// runtime.ErrClosed instead.
	ErrClosed = errors.New("watermillredis: closed")

	// ErrUnknownTopic means that nobody would read the topic: the schema gives it other params or makes it a
	// live topic, or only another client's schema says where it is. With Strict, it is any that the schema lacks.
	ErrUnknownTopic = errors.New("watermillredis: the schema has no such queue or topic")

	errNoGroup    = errors.New("a subscription to a topic needs a ConsumerGroup; subscriptions with the same one share the messages")
	errNoClient   = errors.New("watermillredis: the client is nil")
	errNoTopic    = errors.New("watermillredis: the topic is empty")
	errNilMessage = errors.New("watermillredis: a message is nil")
)

func resolve(client *runtime.Client, topic string, strict bool) (*queuestore.Queue, error) {
	if topic == "" {
		return nil, errNoTopic
	}
	found, why := queuestore.Resolve((*core.Client)(client), topic)
	if why != nil && (strict || !errors.Is(why, queuestore.ErrUndeclared)) {
		return nil, fmt.Errorf("%w: %q: %w", ErrUnknownTopic, topic, why)
	}
	return found, nil
}

// explain gives ErrUnknownTopic to a call that has learnt from Redis that the topic is elsewhere.
func explain(err error) error {
	if errors.Is(err, queuestore.ErrUndeclared) {
		return fmt.Errorf("%w: %w", ErrUnknownTopic, err)
	}
	return err
}

func orNop(logger watermill.LoggerAdapter) watermill.LoggerAdapter {
	if logger == nil {
		return watermill.NopLogger{}
	}
	return logger
}
