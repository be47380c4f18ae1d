package watermillredis

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/runtime/queue"
)

var errNacked = errors.New("the Watermill message got a Nack")

// visit is one delivery of a message to the application. It is that message's context, through
// which Handler and Publisher find it again.
type visit struct {
	// The standard context behind it, which is made on first need.
	once   sync.Once
	inner  context.Context
	cancel context.CancelCauseFunc

	lease    context.Context
	delivery *queue.Delivery[[]byte]
	served   stamp                 // the delay metadata on arrival
	failure  atomic.Pointer[error] // what Handler last returned, because a Nack carries no error
}

type visitKey struct{}

func newVisit(lease context.Context, d *queue.Delivery[[]byte]) (*visit, *message.Message) {
	v := &visit{lease: lease, delivery: d, served: stampOf(d.Headers)}
	msg := message.NewMessageWithContext(v, d.ID, d.Value)
	if uuid, ok := d.Headers[UUIDHeader]; ok {
		msg.UUID = uuid
		delete(d.Headers, UUIDHeader)
	}
	if d.Headers != nil {
		msg.Metadata = d.Headers
	}
	return v, msg
}

// visitOf returns the visit that msg's context stems from, or nil.
func visitOf(msg *message.Message) *visit {
	v, _ := msg.Context().Value(visitKey{}).(*visit)
	return v
}

func (v *visit) made() context.Context {
	v.once.Do(func() { v.inner, v.cancel = context.WithCancelCause(v.lease) })
	return v.inner
}

func (v *visit) interrupt(cause error) {
	v.made()
	v.cancel(cause)
}

func (v *visit) Deadline() (time.Time, bool) { return v.lease.Deadline() }
func (v *visit) Done() <-chan struct{}       { return v.made().Done() }

func (v *visit) Value(key any) any {
	if key == (visitKey{}) {
		return v
	}
	return v.made().Value(key)
}

// Err asks the lease first, which then notices that it ran out during a pause of the process.
func (v *visit) Err() error {
	_ = v.lease.Err()
	return v.made().Err()
}

// refusal returns the cause for the delivery's Nack, and has that store msg's metadata.
func (v *visit) refusal(msg *message.Message) error {
	v.keepMetadata(msg)
	cause := errNacked
	if failure := v.failure.Load(); failure != nil && *failure != nil {
		cause = *failure
	}
	// A delay that is unreadable or over leaves the backoff in force.
	if stamp := stampOf(msg.Metadata); !stamp.is(v.served) {
		if wait, _ := stamp.remaining(time.Now()); wait > 0 {
			return queue.RetryAfter(cause, wait)
		}
	}
	return cause
}

// bury moves the message to the dead letters, which ends its context.
func (v *visit) bury(msg *message.Message, cause error) error {
	v.keepMetadata(msg)
	return v.delivery.Nack(v, queue.Permanent(cause))
}

func (v *visit) keepMetadata(msg *message.Message) {
	v.delivery.Headers = headersOf(msg)
	if msg.UUID == v.delivery.ID {
		delete(v.delivery.Headers, UUIDHeader)
	}
}
