package watermillredis

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime/queue"
)

// watchAfter is how long a message is out before its subscription waits for more than the Ack or
// Nack. Waiting on its lease as well would cost a quick handler a seventh of its time.
const watchAfter = 5 * time.Millisecond

var errUnanswered = errors.New("the message got no Ack or Nack within CloseTimeout, and comes again when its lease ends")

// subscription is a consumer whose handler sends each message on a channel, and waits for its Ack or Nack.
type subscription struct {
	ctx          context.Context // ends when the subscription is to end
	out          chan *message.Message
	closeTimeout time.Duration
	logger       watermill.LoggerAdapter
	timers       sync.Pool
}

func (s *subscription) run(from *queuestore.Queue, concurrency int) {
	// A router takes the closing of the channel to mean that all is settled.
	defer close(s.out)
	s.timers.New = func() any { return time.NewTimer(watchAfter) }
	pool, err := consume.NewPool(concurrency, consume.Subscription{
		Feed: &consume.Feed{Queue: from, Decode: decode}, Handle: s.deliver,
		Weight: 1, Limit: concurrency, Size: 1, Ahead: consume.DefaultAhead,
	})
	if err == nil {
		err = pool.Run(s.ctx, -1)
	}
	if err != nil {
		s.logger.Error("Subscription ended", err, nil)
	}
}

// deliver is the handler. What it returns does nothing to a delivery that is settled or lost.
func (s *subscription) deliver(ctx context.Context, group []*consume.Lease) error {
	d := group[0].Delivery.(*delivery)
	d.begin(ctx)
	if !s.send(ctx, d.msg) {
		return s.release(d.queued)
	}
	timer := s.timers.Get().(*time.Timer)
	defer s.timers.Put(timer)
	defer timer.Stop()
	timer.Reset(watchAfter)
	select {
	case <-d.msg.Acked():
		return nil
	case <-d.msg.Nacked():
		return d.nackCause()
	case <-timer.C:
		return s.watch(d)
	}
}

// watch waits for the Ack or Nack, for the end of the lease, or for that of the subscription. A
// timeout or an abort only ends the message's context: the application may still be working on it.
func (s *subscription) watch(d *delivery) error {
	leaseOver := d.queued.Done()
	select {
	case <-d.msg.Acked():
		return nil
	case <-d.msg.Nacked():
		return d.nackCause()
	case <-leaseOver:
		return s.reportLoss(d)
	case <-s.ctx.Done():
	}

	// A Nack from before the message's context ended is the handler's own verdict. A later one is
	// likely to be the result of that, and is not held against the message.
	if closed(d.msg.Nacked()) {
		return d.nackCause()
	}
	d.interrupt(context.Cause(s.ctx))
	select {
	case <-d.msg.Acked():
	case <-d.msg.Nacked():
	case <-leaseOver:
		return s.reportLoss(d)
	case <-time.After(s.closeTimeout):
		d.queued.Abandon()
		return errUnanswered
	}
	if closed(d.msg.Acked()) {
		return nil
	}
	return s.release(d.queued)
}

// send reports whether the application took msg before ctx or the subscription ended.
func (s *subscription) send(ctx context.Context, msg *message.Message) bool {
	if s.ctx.Err() != nil {
		return false
	}
	select {
	case s.out <- msg: // the usual case, at a fraction of the cost of the full select
		return true
	default:
	}
	select {
	case s.out <- msg:
		return true
	case <-s.ctx.Done():
	case <-ctx.Done():
	}
	return false
}

func (s *subscription) release(queued *consume.Lease) error {
	err := queued.Release(s.ctx)
	if err == nil || errors.Is(err, queue.ErrLost) || errors.Is(err, queue.ErrSettled) || errors.Is(err, queue.ErrAborted) {
		return nil
	}
	s.logger.Error("Message may not return before its lease ends", err, watermill.LogFields{"id": queued.ID})
	return err
}

// reportLoss notes a lease that ended while the application had the message.
func (s *subscription) reportLoss(d *delivery) error {
	cause := context.Cause(d.queued.Context())
	if errors.Is(cause, queue.ErrLost) {
		s.logger.Error("Message was lost and will be delivered again", cause, watermill.LogFields{"id": d.queued.ID})
	}
	return cause
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
