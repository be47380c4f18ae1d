package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
)

// Option changes a message that is being sent.
type Option struct{ apply func(*offer) }

// ID gives the message an id of 1 to 512 bytes. While a message with that id is ready, delayed or
// leased, the call fails with ErrDuplicate.
func ID(id string) Option {
	return Option{func(o *offer) { o.id, o.taken = id, queuestore.Refuse }}
}

// Ensure is ID, except that a taken id is no error: the call or step succeeds and adds nothing. So a
// commit can be run again, and still apply its other steps.
func Ensure(id string) Option {
	return Option{func(o *offer) { o.id, o.taken = id, queuestore.Skip }}
}

// Replace is ID, except that a message with that id is replaced unless a consumer holds it.
func Replace(id string) Option {
	return Option{func(o *offer) { o.id, o.taken = id, queuestore.Replace }}
}

// Header adds a header, which travels outside the value.
func Header(name, value string) Option {
	return Option{func(o *offer) {
		if o.headers == nil {
			o.headers = map[string]string{}
		}
		o.headers[name] = value
	}}
}

// MaxAttempts replaces the queue's for this message. It is positive, or Unlimited.
func MaxAttempts(n int) Option {
	return Option{func(o *offer) {
		if o.limits.MaxAttempts = n; n == 0 || n < Unlimited {
			o.err = fmt.Errorf("MaxAttempts is positive or Unlimited, not %d", n)
		}
	}}
}

// Timeout replaces the queue's for this message.
func Timeout(d time.Duration) Option {
	return Option{func(o *offer) {
		if o.limits.Timeout = d; d <= 0 {
			o.err = fmt.Errorf("a timeout is positive, not %v", d)
		}
	}}
}

// offer is what the options of a call say.
type offer struct {
	id      string
	taken   queuestore.Taken
	headers map[string]string
	limits  queuestore.Limits
	err     error
}

func configure(opts []Option) offer {
	if len(opts) == 0 {
		return offer{}
	}
	o := new(offer)
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(o)
		}
	}
	o.headers = o.limits.AddTo(o.headers)
	return *o
}

// encode returns the message for a value. It has its id even after an error.
func (q Queue[V]) encode(value V, when queuestore.When, o *offer) (m queuestore.Message, err error) {
	if m = (queuestore.Message{ID: o.id, When: when, Headers: o.headers}); o.taken == "" {
		m.ID = queuestore.NewID()
	}
	if err = cmp.Or(o.err, q.store().Object.Check()); err == nil {
		m.Payload, err = q.config.Codec.Marshal(value)
	}
	if err == nil {
		m.Placement, err = q.config.place(value)
	}
	if err == nil {
		err = q.store().ByHeader.Place(m.Headers, &m.Placement)
	}
	return m, err
}

// encodeAll is encode for many values, which get random ids.
func (q Queue[V]) encodeAll(values []V, opts []Option) (messages []queuestore.Message, err error) {
	o := configure(opts)
	if o.taken != "" {
		return nil, errors.New("one id cannot name many messages")
	}
	messages = make([]queuestore.Message, len(values))
	for i, value := range values {
		if messages[i], err = q.encode(value, "", &o); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// offer makes a whole call that adds one message. It returns the id if the message may have been added.
func (q Queue[V]) offer(ctx context.Context, verb string, when queuestore.When, wait bool, value V, opts []Option) (id string, err error) {
	store := q.store()
	err = store.Object.Do(ctx, verb, func(ctx context.Context) error {
		o := configure(opts)
		m, err := q.encode(value, when, &o)
		if err == nil {
			_, err = store.Add(ctx, queuestore.Offer{Taken: o.taken, Wait: wait}, []queuestore.Message{m})
		}
		if err == nil || errors.Is(err, runtime.ErrOutcomeUnknown) {
			id = m.ID
		}
		return err
	})
	return id, err
}

// stage is offer for a step of a commit.
func (t Tx[V]) stage(verb string, when queuestore.When, value V, opts []Option) (id string) {
	o := configure(opts)
	m, err := t.queue.encode(value, when, &o)
	store, how := t.queue.store(), queuestore.Offer{Taken: o.taken}
	t.tx.Add(store.Stage(verb, how, m), err)
	return store.StagedID(how, &m)
}
