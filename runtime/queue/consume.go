package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rgen/rgen/internal/engine/consume"
)

// ConsumeOption configures Consume.
type ConsumeOption struct {
	apply func(*consume.Subscription) error
}

// Concurrency sets how many handlers run at once. The default is one, which together with
// NoBackoff keeps the order even when handlers fail.
func Concurrency(n int) ConsumeOption {
	return ConsumeOption{func(s *consume.Subscription) error {
		if s.Limit = n; n < 1 {
			return fmt.Errorf("Concurrency is positive, not %d", n)
		}
		return nil
	}}
}

// ClaimAhead bounds the messages that are claimed before a handler is free for them. The consumer
// claims only as many as it finished in the last moments, and gives back those that it does not
// start soon, so this is rarely needed. The default is 512, or 0 where MaxAttempts is 1. Where tenants
// take turns, only a consumer with several handlers claims ahead, and only a few turns. Nothing is
// claimed ahead from a queue with limits, or with priorities but no tenants.
func ClaimAhead(n int) ConsumeOption {
	return ConsumeOption{func(s *consume.Subscription) error {
		if s.Ahead = n; n < 0 {
			return fmt.Errorf("ClaimAhead is not negative, but is %d", n)
		}
		return nil
	}}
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
	return q.consume(ctx, consume.Single(handler), opts)
}

func (q Queue[V]) consume(ctx context.Context, handle consume.Handler, opts []ConsumeOption) error {
	s := consume.Subscription{Feed: consume.FeedOf(q), Handle: handle, Weight: 1, Limit: 1, Size: 1, Ahead: consume.DefaultAhead}
	var invalid error
	for _, opt := range opts {
		if opt.apply != nil {
			invalid = cmp.Or(invalid, opt.apply(&s))
		}
	}
	if handle == nil {
		invalid = errors.New("the handler is nil")
	}
	if invalid != nil {
		return s.Feed.Queue.Object.Fail("Consume", invalid)
	}
	pool, err := consume.NewPool(s.Limit, s)
	if err != nil {
		return err
	}
	return pool.Run(ctx, -1)
}

// Take waits for the next message. It holds no connection while it waits, and the goroutines of one
// client are served in the order that they came.
func (q Queue[V]) Take(ctx context.Context) (*Delivery[V], error) {
	l, err := consume.Take(ctx, consume.FeedOf(q))
	if err != nil {
		return nil, err
	}
	return l.Delivery.(*Delivery[V]), nil
}

// Poll returns the next message if one is ready, and does not wait for one. It fails with ErrLost if Redis
// took longer than the lease to answer.
func (q Queue[V]) Poll(ctx context.Context) (d *Delivery[V], ok bool, err error) {
	ds, err := q.poll(ctx, "Poll", 1)
	if len(ds) == 0 {
		return nil, false, err
	}
	return ds[0], true, nil
}

// PollN is Poll for up to n messages. It returns at most 256, and fewer if they are large.
func (q Queue[V]) PollN(ctx context.Context, n int) ([]*Delivery[V], error) {
	return q.poll(ctx, "PollN", n)
}

func (q Queue[V]) poll(ctx context.Context, verb string, n int) ([]*Delivery[V], error) {
	leases, err := consume.Poll(ctx, consume.FeedOf(q), verb, n)
	return consume.Deliveries[*Delivery[V]](leases), err
}
