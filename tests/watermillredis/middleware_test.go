package watermillredis_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"
	"github.com/ThreeDotsLabs/watermill/pubsub/gochannel"
	"github.com/sony/gobreaker"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// middlewares returns a fresh one of each that Watermill ships.
func middlewares(pub message.Publisher) map[string]message.HandlerMiddleware {
	poison, err := middleware.PoisonQueue(pub, "poison")
	must.Do(err)
	filtered, err := middleware.PoisonQueueWithFilter(pub, "poison", func(err error) bool { return err.Error() == errFailed.Error() })
	must.Do(err)
	return map[string]message.HandlerMiddleware{
		"CircuitBreaker":        middleware.NewCircuitBreaker(gobreaker.Settings{}).Middleware,
		"CorrelationID":         middleware.CorrelationID,
		"Deduplicator":          (&middleware.Deduplicator{Repository: &seenKeys{}, Timeout: patience}).Middleware,
		"DelayOnError":          (&middleware.DelayOnError{InitialInterval: time.Millisecond, MaxInterval: time.Millisecond, Multiplier: 1}).Middleware,
		"Duplicator":            middleware.Duplicator,
		"IgnoreErrors":          middleware.NewIgnoreErrors([]error{errFailed}).Middleware,
		"InstantAck":            middleware.InstantAck,
		"PoisonQueue":           poison,
		"PoisonQueueWithFilter": filtered,
		"RandomFail":            middleware.RandomFail(1),
		"RandomPanic":           middleware.RandomPanic(1),
		"Recoverer":             middleware.Recoverer,
		"Retry":                 middleware.Retry{MaxRetries: 1, InitialInterval: time.Millisecond, ResetContextOnRetry: true}.Middleware,
		"Throttle":              middleware.NewThrottle(1000, time.Second).Middleware,
		"Timeout":               middleware.Timeout(patience),
		"ShortTimeout":          middleware.Timeout(time.Nanosecond),
	}
}

// seenKeys stands in for Watermill's repository, whose goroutine never ends.
type seenKeys struct{ sync.Map }

func (s *seenKeys) IsDuplicate(_ context.Context, key string) (bool, error) {
	_, seen := s.LoadOrStore(key, true)
	return seen, nil
}

// chains name middleware from the outermost in.
var chains = []string{
	"", "CircuitBreaker", "CorrelationID", "Deduplicator", "DelayOnError", "Duplicator", "IgnoreErrors", "InstantAck",
	"PoisonQueue", "PoisonQueueWithFilter", "Recoverer", "Retry", "Throttle", "Timeout", "ShortTimeout",

	"PoisonQueue Timeout", "PoisonQueue ShortTimeout", "ShortTimeout PoisonQueue", "PoisonQueue Retry", "PoisonQueue Recoverer",
	"PoisonQueue CircuitBreaker", "PoisonQueue DelayOnError", "PoisonQueue RandomFail", "PoisonQueue Recoverer RandomPanic",
	"InstantAck PoisonQueue", "InstantAck Timeout", "Retry Timeout", "Timeout Retry", "Retry Recoverer", "Deduplicator Retry",
	"CorrelationID Timeout", "Duplicator Timeout", "DelayOnError Timeout", "IgnoreErrors Timeout", "Throttle Timeout",
	"CorrelationID PoisonQueue Retry Timeout Recoverer",
}

// behaviours are handlers, given the number of the call. All succeed in the end, so that GoChannel stops.
var behaviours = map[string]func(call int32) error{
	"succeeds": func(int32) error { return nil },
	"fails": func(call int32) error {
		if call <= 3 {
			return errFailed
		}
		return nil
	},
	"panics": func(call int32) error {
		switch call {
		case 1:
			panic("out of paper")
		case 2:
			return errFailed
		}
		return nil
	},
}

// recorder is a publisher that notes its failures, and what it sent.
type recorder struct {
	message.Publisher
	mu   sync.Mutex
	sent []string // topics
	errs []error
}

func (r *recorder) Publish(topic string, messages ...*message.Message) error {
	err := r.Publisher.Publish(topic, messages...)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.errs = append(r.errs, err)
	} else {
		r.sent = append(r.sent, slices.Repeat([]string{topic}, len(messages))...)
	}
	return err
}

func (r *recorder) Close() error { return nil }

// outcome sends one message through a router, and describes all that came of it.
func outcome(t *testing.T, pub message.Publisher, sub message.Subscriber, chain string, behave func(int32) error) string {
	topics := map[string]<-chan *message.Message{}
	for _, topic := range []string{"out", "poison"} {
		var err error
		topics[topic], err = sub.Subscribe(t.Context(), topic)
		must.Do(err)
	}
	var deliveries, calls atomic.Int32
	out, router, acked := &recorder{Publisher: pub}, newRouter(), make(chan bool, 1)
	router.AddMiddleware(func(h message.HandlerFunc) message.HandlerFunc {
		return func(msg *message.Message) ([]*message.Message, error) {
			deliveries.Add(1)
			defer func() {
				go func() {
					select {
					case <-msg.Acked():
						acked <- true
					case <-msg.Nacked():
					}
				}()
			}()
			return h(msg)
		}
	})
	all := middlewares(out)
	for name := range strings.FieldsSeq(chain) {
		router.AddMiddleware(all[name])
	}
	input, stop := context.WithCancel(t.Context())
	defer stop()
	router.AddHandler("work", "in", openSubscriber{sub}, "out", out, func(msg *message.Message) ([]*message.Message, error) {
		if strings.Contains(chain, "InstantAck") {
			<-msg.Context().Done() // what follows races with this otherwise
		}
		if err := behave(calls.Add(1)); err != nil {
			return nil, err
		}
		return []*message.Message{message.NewMessageWithContext(msg.Context(), "result", nil)}, nil
	})
	ended := make(chan error, 1)
	go func() { ended <- router.Run(input) }()
	next(t, router.Running())

	msg := message.NewMessage("request", []byte("text"))
	middleware.SetCorrelationID("7", msg)
	must.Do(pub.Publish("in", msg))
	next(t, acked)
	must.Do(router.Close()) // waits for the handler's results to be published
	must.Do(next(t, ended))

	report := fmt.Sprintf("%d deliveries, %d calls, errors %v", deliveries.Load(), calls.Load(), out.errs)
	for _, topic := range out.sent {
		got := next(t, topics[topic])
		reason, _, _ := strings.Cut(got.Metadata[middleware.ReasonForPoisonedKey], "stacktrace")
		report += fmt.Sprintf("; %s got %s %q %q %q", topic, got.UUID, got.Payload, middleware.MessageCorrelationID(got), reason)
		got.Ack()
	}
	return report
}

// openSubscriber keeps a router from closing the subscriber that the test still reads.
type openSubscriber struct{ message.Subscriber }

func (openSubscriber) Close() error { return nil }

func TestMiddlewareBehavesAsOnGoChannel(t *testing.T) {
	t.Parallel()
	rdb := redistest.Start(t).Client(t)
	for i, chain := range chains {
		for name, behave := range behaviours {
			t.Run(chain+"/"+name, func(t *testing.T) {
				t.Parallel()
				control := closing(t, gochannel.NewGoChannel(gochannel.Config{}, nil), nil)
				want := outcome(t, control, control, chain, behave)

				c := newClient(t, rdb, runtime.Prefix(fmt.Sprint(name, i)))
				sub := newSubscriber(t, config{Client: c, ConsumerGroup: "g", Backoff: queue.NoBackoff})
				if got := outcome(t, newPublisher(t, c), sub, chain, behave); got != want {
					t.Errorf("\nrgen:      %s\nGoChannel: %s", got, want)
				}
			})
		}
	}
}
