package watermillredis

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
)

const defaultCloseTimeout = 5 * time.Second

// SubscriberConfig configures a Subscriber. Only Client is required, and for a topic ConsumerGroup.
type SubscriberConfig struct {
	// Client is what a generated Store's Client method returns.
	Client *runtime.Client

	// ConsumerGroup is the group to join. Every group gets every message of a topic, and the
	// subscriptions of one group share them. A queue has no groups, and takes only DefaultGroup or none.
	ConsumerGroup string

	// FromStart has a group that is new start with the oldest message that its topic retains.
	FromStart bool

	// Concurrency is how many unacknowledged messages each subscription has out at once. The
	// default is one, which together with queue.NoBackoff keeps the order even across Nacks.
	Concurrency int

	// MaxAttempts, Backoff, MaxBackoff and Lease are as in queue.Config. Those that are set replace
	// the schema's.
	MaxAttempts         int
	Backoff, MaxBackoff time.Duration
	Lease               time.Duration

	// CloseTimeout is how long a subscription that is ending waits for the Ack or Nack of the
	// messages it has out. The default is 5 s. Keep it below the router's CloseTimeout.
	CloseTimeout time.Duration

	// Strict refuses topics that the schema lacks, with ErrUnknownTopic.
	Strict bool
}

// Subscriber is a message.Subscriber. It is safe for concurrent use.
type Subscriber struct {
	config SubscriberConfig
	logger watermill.LoggerAdapter
	life   *lifetime
}

var (
	_ message.Subscriber           = (*Subscriber)(nil)
	_ message.SubscribeInitializer = (*Subscriber)(nil)
)

// NewSubscriber returns a subscriber. It does not contact Redis. The logger may be nil.
func NewSubscriber(config SubscriberConfig, logger watermill.LoggerAdapter) (*Subscriber, error) {
	switch {
	case config.Client == nil:
		return nil, errNoClient
	case config.Concurrency < 0:
		return nil, fmt.Errorf("watermillredis: Concurrency is positive, not %d", config.Concurrency)
	case config.CloseTimeout < 0:
		return nil, fmt.Errorf("watermillredis: CloseTimeout is positive, not %v", config.CloseTimeout)
	}
	config.Concurrency = cmp.Or(config.Concurrency, 1)
	config.CloseTimeout = cmp.Or(config.CloseTimeout, defaultCloseTimeout)
	return &Subscriber{config, orNop(logger), newLifetime()}, nil
}

// SubscribeInitialize registers the consumer group, which gets the topic's messages from then on.
func (s *Subscriber) SubscribeInitialize(topic string) error {
	if s.life.closing.Err() != nil {
		return ErrClosed
	}
	_, err := s.join(s.life.closing, topic, s.logger)
	return err
}

// Subscribe registers the consumer group and delivers its messages until ctx ends or the subscriber
// is closed. A subscription outlasts what queue.Queue.Consume outlasts. Any other error is logged,
// and ends it.
//
// A message's context has the values of ctx. It ends on Ack or Nack, when the subscription begins
// to end, on the queue's timeout, on an abort, and when the message's lease is lost, then with a
// cause that matches queue.ErrLost.
//
// An ending subscription gives back at once what it has not delivered, and waits up to CloseTimeout for
// the rest. A Nack then costs no attempt. A message that gets neither Ack nor Nack may still be worked on, so it
// comes again only when its lease ends. Then the channel closes.
func (s *Subscriber) Subscribe(ctx context.Context, topic string) (<-chan *message.Message, error) {
	out := make(chan *message.Message)
	err := s.life.start(ctx, func(ctx context.Context) (func(), error) {
		logger := s.logger.With(watermill.LogFields{"topic": topic, "consumer_group": s.config.ConsumerGroup})
		from, err := s.join(ctx, topic, logger)
		sub := &subscription{
			ctx:          ctx,
			out:          out,
			closeTimeout: s.config.CloseTimeout,
			logger:       logger,
		}
		return func() { sub.run(from, s.config.Concurrency) }, err
	})
	if err != nil {
		return nil, err
	}
	return out, nil
}

// Close ends every subscription as Subscribe describes, and returns once their channels are closed.
// It never fails, and closing twice is harmless.
func (s *Subscriber) Close() error {
	s.life.close()
	return nil
}

// join returns the queue to consume from.
func (s *Subscriber) join(ctx context.Context, topic string, logger watermill.LoggerAdapter) (*queuestore.Queue, error) {
	c := &s.config
	found, err := resolve(c.Client, topic, c.Strict)
	if err != nil {
		return nil, err
	}
	consumer := queuestore.Consumer{
		Own:     queuestore.Settings{Lease: c.Lease, MaxAttempts: c.MaxAttempts, Backoff: c.Backoff, MaxBackoff: c.MaxBackoff},
		OnDeath: func(why error) { logger.Error("Message went to the dead letters", why, nil) },
	}
	if c.ConsumerGroup == "" && found.Topic {
		return nil, fmt.Errorf("watermillredis: %q: %w", topic, errNoGroup)
	}
	if c.ConsumerGroup != DefaultGroup {
		consumer.Group = c.ConsumerGroup
	}
	if c.FromStart {
		consumer.From = queuestore.FromStart
	}
	from, err := found.Join(ctx, consumer)
	return from, explain(err)
}
