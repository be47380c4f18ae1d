package queue

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/runtime"
)

// ConsumeOption configures Consume.
type ConsumeOption struct{ apply func(*consumeSettings) }

type consumeSettings struct{ workers, maxAhead int }

// Concurrency sets how many handlers run at once. The default is one, which together with
// NoBackoff keeps the order even when handlers fail.
func Concurrency(n int) ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.workers = n }}
}

// ClaimAhead bounds the messages that are claimed before a handler is free for them. The consumer
// claims only as many as it finished in the last moments, and gives back those that it does not
// start soon, so this is rarely needed. The default is 512, or 0 where MaxAttempts is 1. Nothing is
// claimed ahead from a queue with turns, priorities or limits.
func ClaimAhead(n int) ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.maxAhead = n }}
}

// Consume runs handler for each message until ctx ends. If the handler returns nil the message is
// acknowledged; an error or a panic nacks it. The handler may also settle the delivery itself.
//
// When ctx ends, Consume gives back what it has not started, lets running handlers finish with
// their contexts intact, and returns nil. Closing the client ends those contexts too, and Consume
// returns runtime.ErrClosed. So does the loss of a lock that ctx comes from, but Consume returns nil.
//
// Consume outlasts outages. If Redis refuses it from the start, as for a wrong password, it returns
// the error. Once it has worked, it logs refusals and tries again.
func (q Queue[V]) Consume(ctx context.Context, handler func(ctx context.Context, d *Delivery[V]) error, opts ...ConsumeOption) error {
	e := q.core()
	c, err := newConsumer(q, handler, opts)
	if err == nil {
		err = e.obj.Client.Enter()
	}
	if err != nil {
		return e.obj.Fail("Consume", err)
	}
	e.obj.Client.Hub().Listen(e.abortChannel(), c)
	defer e.obj.Client.Hub().Forget(e.abortChannel(), c)
	defer context.AfterFunc(e.obj.Client.Closing(), c.cancelHandlers)()

	err = c.fetch(ctx)
	c.stop()
	e.obj.Client.Exit()
	c.working.Wait()
	c.awaitConfirmation()
	if ctx.Err() != nil {
		return nil
	}
	return e.obj.Fail("Consume", err)
}

// consumer is one run of Consume. Its own goroutine claims (fetch.go), and workers handle (worker.go).
type consumer[V any] struct {
	consumeSettings
	queue       Queue[V]
	engine      *engine
	handler     func(context.Context, *Delivery[V]) error
	progress    notify.Signal // the workers may need more messages, or have acks to send
	wakeups     *wakeups
	working     sync.WaitGroup
	unconfirmed sync.WaitGroup // acks and nacks on their way

	mu       sync.Mutex
	arrived  sync.Cond
	started  map[*worker]struct{}
	ready    []*Delivery[V] // claimed and not started
	busy     int            // running handlers
	finished []*lease       // to acknowledge
	pace     pace
	lowWater int // with more messages ready than this, there is no need to claim
	stopped  bool

	redelivered int // in hand, on a second or later attempt
	suspects    int // in hand, on their last attempt after a crash
	returning   int // on their way to the head of the queue, where they must be before the next claim
	rewinds     int // how often a message has gone back to the head

	// News of an abort can overtake the reply to the claim of its message. So it is kept during a claim.
	claiming     bool
	aborted      []string
	resubscribed bool
}

func newConsumer[V any](q Queue[V], handler func(context.Context, *Delivery[V]) error, opts []ConsumeOption) (*consumer[V], error) {
	e := q.core()
	c := &consumer[V]{queue: q, engine: e, handler: handler, progress: notify.NewSignal(), started: map[*worker]struct{}{}}
	c.arrived.L = &c.mu
	c.workers, c.maxAhead = 1, 2*maxClaim
	if e.maxAttempts == 1 {
		c.maxAhead = 0 // a crash would kill messages that no handler saw
	}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&c.consumeSettings)
		}
	}
	switch err := e.obj.Check(); {
	case err != nil:
		return nil, err
	case c.workers < 1 || c.maxAhead < 0:
		return nil, fmt.Errorf("Concurrency(%d) must be positive and ClaimAhead(%d) not negative", c.workers, c.maxAhead)
	case handler == nil:
		return nil, errors.New("the handler is nil")
	}
	if !e.mayClaimAhead() {
		c.maxAhead = 0
	}
	c.workers = min(c.workers, math.MaxInt/2) // sums with it must not overflow
	c.wakeups = e.newWakeups()
	return c, nil
}

// stop gives back what is not started, and lets the workers end.
func (c *consumer[V]) stop() {
	c.unconfirmed.Add(1)
	c.wakeups.close(c.unconfirmed.Done)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.engine.obj.Client.Sender().Start(append(c.pendingAcks(), c.giveBack()...)...)
	c.arrived.Broadcast()
}

// awaitConfirmation waits a moment for the last acks and nacks.
func (c *consumer[V]) awaitConfirmation() {
	confirmed := make(chan struct{})
	go func() {
		c.unconfirmed.Wait()
		close(confirmed)
	}()
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if late := core.WaitBriefly(ended, confirmed); late != nil {
		c.engine.obj.Warn("the last acknowledgements are unconfirmed", late)
	}
}

// inHand returns the leases of the messages that are being handled, or are about to be.
func (c *consumer[V]) inHand() (leases []*lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for w := range c.started {
		if w.lease != nil {
			leases = append(leases, w.lease)
		}
	}
	for _, d := range c.ready {
		leases = append(leases, &d.lease)
	}
	return leases
}

// cancelHandlers reaches, as the client closes, even the handlers that have settled their deliveries.
func (c *consumer[V]) cancelHandlers() {
	for _, l := range c.inHand() {
		l.cancelHandler(l.Loss(runtime.ErrClosed))
	}
}

// Message and Subscribed make a consumer a notify.Listener, for the ids of aborted messages.
func (c *consumer[V]) Message(id string) {
	c.mu.Lock()
	if c.claiming {
		c.aborted = append(c.aborted, id)
	}
	c.mu.Unlock()
	for _, l := range c.inHand() {
		l.Message(id)
	}
}

func (c *consumer[V]) Subscribed() {
	c.mu.Lock()
	c.resubscribed = c.claiming
	c.mu.Unlock()
	for _, l := range c.inHand() {
		l.Subscribed()
	}
}

// holdNews keeps the news of aborts for the messages of a claim that is about to be sent.
func (c *consumer[V]) holdNews() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claiming = true
}

// passNews ends that, once those messages are in hand.
func (c *consumer[V]) passNews(ds []*Delivery[V]) {
	c.mu.Lock()
	aborted, resubscribed := c.aborted, c.resubscribed
	c.claiming, c.aborted, c.resubscribed = false, nil, false
	c.mu.Unlock()
	for _, d := range ds {
		if l := &d.lease; (resubscribed || slices.Contains(aborted, l.id)) && l.watch.Live() {
			l.askIfAborted()
		}
	}
}
