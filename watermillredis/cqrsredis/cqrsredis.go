// Package cqrsredis has the subscriber constructors for Watermill's cqrs component. They give each handler, or
// each group of handlers, a consumer group of its own, so that it gets every message of its topic.
//
// The consumer group has the handler's name, and the config's ConsumerGroup is not used. A handler that is
// renamed is therefore a new group, while the old one collects messages until it is deleted.
//
// It is a package of its own because cqrs links two libraries for Protocol Buffers.
package cqrsredis

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/components/cqrs"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/watermillredis"
)

// Commands returns the SubscriberConstructor of a command processor. The logger may be nil.
func Commands(config watermillredis.SubscriberConfig, logger watermill.LoggerAdapter) cqrs.CommandProcessorSubscriberConstructorFn {
	return func(p cqrs.CommandProcessorSubscriberConstructorParams) (message.Subscriber, error) {
		return newSubscriber(config, p.HandlerName, logger)
	}
}

// Events returns the SubscriberConstructor of an event processor. The logger may be nil.
func Events(config watermillredis.SubscriberConfig, logger watermill.LoggerAdapter) cqrs.EventProcessorSubscriberConstructorFn {
	return func(p cqrs.EventProcessorSubscriberConstructorParams) (message.Subscriber, error) {
		return newSubscriber(config, p.HandlerName, logger)
	}
}

// EventGroups returns the SubscriberConstructor of an event group processor. The logger may be nil.
func EventGroups(config watermillredis.SubscriberConfig, logger watermill.LoggerAdapter) cqrs.EventGroupProcessorSubscriberConstructorFn {
	return func(p cqrs.EventGroupProcessorSubscriberConstructorParams) (message.Subscriber, error) {
		return newSubscriber(config, p.EventGroupName, logger)
	}
}

// subscriber is that of one handler. Only when it subscribes does it learn whether it reads a topic or a queue.
type subscriber struct {
	client           *core.Client
	handler          string
	ofTopic, ofQueue *watermillredis.Subscriber
}

// readers has, for each queue of a client, the name of the handler that reads it.
type readers struct{ sync.Map }

func newSubscriber(config watermillredis.SubscriberConfig, handler string, logger watermill.LoggerAdapter) (message.Subscriber, error) {
	s := &subscriber{client: (*core.Client)(config.Client), handler: handler}
	var err error
	config.ConsumerGroup = handler
	if s.ofTopic, err = watermillredis.NewSubscriber(config, logger); err != nil {
		return nil, err
	}
	config.ConsumerGroup = ""
	if s.ofQueue, err = watermillredis.NewSubscriber(config, logger); err != nil {
		return nil, err
	}
	return s, nil
}

// Subscribe refuses a second handler of a queue, which would take and drop the messages of the first.
func (s *subscriber) Subscribe(ctx context.Context, topic string) (<-chan *message.Message, error) {
	found, err := queuestore.Resolve(s.client, topic)
	if err != nil || found.Topic {
		return s.ofTopic.Subscribe(ctx, topic)
	}
	all := core.Attach(s.client, func() *readers { return new(readers) })
	if first, _ := all.LoadOrStore(found.Object.Key, s.handler); first != s.handler {
		return nil, fmt.Errorf("cqrsredis: the handlers %q and %q would share the messages of the queue %s; declare it under topics in the schema", first, s.handler, topic)
	}
	return s.ofQueue.Subscribe(ctx, topic)
}

func (s *subscriber) Close() error { return errors.Join(s.ofTopic.Close(), s.ofQueue.Close()) }
