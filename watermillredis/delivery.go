package watermillredis

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/runtime/queue"
)

var errNacked = errors.New("the Watermill message got a Nack; watermillredis.Middleware would keep the handler's error")

// delivery joins a queue's delivery and the message that the application gets for it. It is that
// message's context, through which Handler and Publisher find it again.
type delivery struct {
	queued  *consume.Lease
	headers map[string]string // that a nack stores
	payload []byte
	msg     *message.Message
	failure atomic.Pointer[error] // what the handler last returned, because a Nack carries no error

	// Most handlers never look at their context, so the standard one behind it is made on first need.
	parent context.Context
	once   sync.Once
	inner  context.Context
	cancel context.CancelCauseFunc
}

type deliveryKey struct{}

func decode(queued *consume.Lease, headers map[string]string, payload []byte) error {
	d := &delivery{queued: queued, headers: headers, payload: payload}
	queued.Attach(d, &d.headers)
	return nil
}

// begin makes the message, under the context of its handler.
func (d *delivery) begin(parent context.Context) {
	d.parent = parent
	endDelay(d.headers)
	headers := d.headers
	if _, timed := parent.Deadline(); timed {
		headers = maps.Clone(headers) // a timeout stores the queued ones again, without a Nack of the message
	}
	d.msg = newMessage(d, d.queued.ID, headers, d.payload)
}

// deliveryOf returns the delivery that ctx stems from, or nil.
func deliveryOf(ctx context.Context) *delivery {
	d, _ := ctx.Value(deliveryKey{}).(*delivery)
	return d
}

func (d *delivery) context() context.Context {
	d.once.Do(func() { d.inner, d.cancel = context.WithCancelCause(d.parent) })
	return d.inner
}

func (d *delivery) Deadline() (time.Time, bool) { return d.parent.Deadline() }
func (d *delivery) Done() <-chan struct{}       { return d.context().Done() }

func (d *delivery) Value(key any) any {
	if key == (deliveryKey{}) {
		return d
	}
	return d.context().Value(key)
}

// Err asks the parent first, whose lease then notices that it ran out during a pause of the process.
func (d *delivery) Err() error {
	_ = d.parent.Err()
	return d.context().Err()
}

// interrupt ends the message's context.
func (d *delivery) interrupt(cause error) {
	d.context()
	d.cancel(cause)
}

// interruption returns why the message's context has ended, unless the application has settled it.
func (d *delivery) interruption() error {
	if d.Err() == nil || closed(d.msg.Acked()) || closed(d.msg.Nacked()) {
		return nil
	}
	return context.Cause(d)
}

// nackCause returns the cause for the Nack in Redis, and has that store the message's metadata.
func (d *delivery) nackCause() error {
	d.keepMetadata(d.msg)
	cause := errNacked
	if failure := d.failure.Load(); failure != nil && *failure != nil {
		cause = *failure
	}
	// A delay that is unreadable or over leaves the backoff in force.
	if wait, _ := delayOf(d.msg.Metadata).remaining(time.Now()); wait > 0 && !consume.Marked(cause) {
		return queue.RetryAfter(cause, wait)
	}
	return cause
}

// deadLetter moves the message to the dead letters, with the metadata of msg, and ends its context.
func (d *delivery) deadLetter(msg *message.Message, cause error) error {
	d.keepMetadata(msg)
	defer d.interrupt(nil)
	return d.queued.Nack(d, queue.Permanent(cause))
}

func (d *delivery) keepMetadata(msg *message.Message) {
	d.headers = headersOf(msg)
	if msg.UUID == d.queued.ID {
		delete(d.headers, UUIDHeader)
	}
}
