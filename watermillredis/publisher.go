package watermillredis

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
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

	routes   sync.Map // queue.Route by topic
	resolved atomic.Uint32
}

var _ message.Publisher = (*Publisher)(nil)

// NewPublisher returns a publisher. It does not contact Redis. The logger may be nil.
func NewPublisher(config PublisherConfig, logger watermill.LoggerAdapter) (*Publisher, error) {
	if config.Client == nil {
		return nil, errNoClient
	}
	if logger == nil {
		logger = watermill.NopLogger{}
	}
	return &Publisher{config: config, logger: logger}, nil
}

// Publish adds messages in order, each under its own context, and returns once Redis has them. It
// waits for room in a queue that has a capacity. After an error some of the first may have been
// added, but none twice. Equal UUIDs are not treated as duplicates.
func (p *Publisher) Publish(topic string, messages ...*message.Message) error {
	route, err := p.route(topic)
	if err != nil {
		return err
	}
	outgoing, now := make([]queue.Message, len(messages)), time.Now()
	for i, msg := range messages {
		if outgoing[i], err = p.prepare(msg, now); err != nil {
			return err
		}
	}
	for from, to := 0, 0; from < len(messages) && err == nil; from = to {
		ctx := messages[from].Context()
		for to++; to < len(messages) && same(ctx, messages[to].Context()); {
			to++
		}
		err = route.Publish(ctx, outgoing[from:to]...)
	}
	return err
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

func (p *Publisher) route(topic string) (queue.Route, error) {
	if known, ok := p.routes.Load(topic); ok {
		return known.(queue.Route), nil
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

func (p *Publisher) prepare(msg *message.Message, now time.Time) (queue.Message, error) {
	if msg == nil {
		return queue.Message{}, errNilMessage
	}
	if p.closed.Load() && message.HandlerNameFromCtx(msg.Context()) == "" {
		return queue.Message{}, ErrClosed
	}
	out := queue.Message{Payload: msg.Payload, Headers: headersOf(msg)}
	stamp := stampOf(msg.Metadata)
	if stamp.empty() {
		return out, nil
	}
	if from := visitOf(msg); from != nil && stamp.is(from.served) {
		return out, nil
	}
	var err error
	if out.Delay, err = stamp.remaining(now); err != nil {
		err = fmt.Errorf("watermillredis: message %q: %w", msg.UUID, err)
	}
	return out, err
}

func headersOf(msg *message.Message) map[string]string {
	headers := make(map[string]string, len(msg.Metadata)+1)
	maps.Copy(headers, msg.Metadata)
	headers[UUIDHeader] = msg.UUID
	return headers
}

// same is a == b, which would panic for a context whose type is not comparable.
func same(a, b context.Context) bool { return reflect.ValueOf(a).Comparable() && a == b }
