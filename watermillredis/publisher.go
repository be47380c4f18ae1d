package watermillredis

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
)

// maxRoutes bounds the resolved topics that a publisher remembers.
const maxRoutes = 256

// PublisherConfig configures a Publisher.
type PublisherConfig struct {
	// Client is required. A generated Store's Client method returns it.
	Client *runtime.Client

	// Strict refuses topics that the schema lacks, with ErrUnknownTopic.
	Strict bool
}

// Publisher is a message.Publisher. It is safe for concurrent use.
type Publisher struct {
	config PublisherConfig
	logger watermill.LoggerAdapter
	closed atomic.Bool

	routes   sync.Map // *queuestore.Queue by topic
	resolved atomic.Uint32
}

var _ message.Publisher = (*Publisher)(nil)

// NewPublisher returns a publisher. It does not contact Redis. The logger may be nil.
func NewPublisher(config PublisherConfig, logger watermill.LoggerAdapter) (*Publisher, error) {
	if config.Client == nil {
		return nil, errNoClient
	}
	return &Publisher{config: config, logger: orNop(logger)}, nil
}

// Publish adds messages in order, and returns once Redis has them. It waits for room in a queue
// that has a capacity. After an error some of the first may have been added, but none twice. Equal
// UUIDs are not treated as duplicates.
//
// It stops when the context of any message ends. Middleware ends a handler's context early, so of
// such a context only two things stop it: a deadline that has not yet passed, and the interruption
// of the message being handled.
func (p *Publisher) Publish(topic string, messages ...*message.Message) error {
	route, err := p.route(topic)
	if err != nil || len(messages) == 0 {
		return err
	}
	outgoing, now := make([]queuestore.Message, len(messages)), time.Now()
	for i, msg := range messages {
		if outgoing[i], err = p.prepare(msg, now); err != nil {
			return err
		}
		if i > 0 && !sameContext(msg.Context(), messages[0].Context()) {
			outgoing[i].Context = msg.Context()
		}
	}
	ctx, stop := publishContext(messages)
	defer stop()
	return explain(route.Publish(ctx, outgoing...))
}

// Close makes later calls of Publish fail with ErrClosed, and never fails itself.
//
// Messages that come from a router's handler are still accepted. A router closes a publisher as
// soon as one handler that uses it has stopped, while others may have results to publish.
func (p *Publisher) Close() error {
	if !p.closed.Swap(true) {
		p.logger.Debug("Publisher closed", nil)
	}
	return nil
}

func (p *Publisher) route(topic string) (*queuestore.Queue, error) {
	if known, ok := p.routes.Load(topic); ok {
		return known.(*queuestore.Queue), nil
	}
	route, err := resolve(p.config.Client, topic, p.config.Strict)
	if err == nil {
		if p.resolved.Add(1)%maxRoutes == 0 {
			p.routes.Clear()
		}
		p.routes.Store(topic, route)
	}
	return route, err
}

func (p *Publisher) prepare(msg *message.Message, now time.Time) (queuestore.Message, error) {
	if msg == nil {
		return queuestore.Message{}, errNilMessage
	}
	if p.closed.Load() && !fromRouter(msg.Context()) {
		return queuestore.Message{}, ErrClosed
	}
	out := queuestore.Message{Payload: msg.Payload, Headers: headersOf(msg)}
	remaining, err := delayOf(msg.Metadata).remaining(now)
	if err != nil {
		return out, fmt.Errorf("watermillredis: message %q: %w", msg.UUID, err)
	}
	out.When = queuestore.After(remaining)
	return out, nil
}
