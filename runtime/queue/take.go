package queue

import (
	"context"
	"errors"
	"fmt"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// Poll returns the next message if one is ready, and does not wait. It fails with ErrLost if Redis
// took longer than the lease to answer.
func (q Queue[V]) Poll(ctx context.Context) (d *Delivery[V], ok bool, err error) {
	ds, err := q.poll(ctx, "Poll", 1)
	if len(ds) == 0 {
		return nil, false, err
	}
	return ds[0], true, nil
}

// PollN returns up to n of the messages that are ready, and does not wait. It returns at most 256,
// fewer if they are large, and a message that has been delivered before comes alone.
func (q Queue[V]) PollN(ctx context.Context, n int) ([]*Delivery[V], error) {
	return q.poll(ctx, "PollN", n)
}

// Take waits for the next message. It holds no connection while it waits, and the goroutines of one
// client are served in the order that they came.
func (q Queue[V]) Take(ctx context.Context) (d *Delivery[V], err error) {
	e := q.core()
	err = e.receive(ctx, "Take", func(observed context.Context) error {
		for {
			next, err := awaitTurn[V](observed, ctx, e)
			if err != nil {
				return err
			}
			opened, err := q.openAll(observed, []*Delivery[V]{next})
			if len(opened) > 0 {
				d = next
				return nil
			}
			if err == nil || errors.Is(err, ErrLost) {
				err = e.obj.Check()
			}
			if err != nil {
				return err
			}
		}
	})
	return d, err
}

func (q Queue[V]) poll(ctx context.Context, verb string, n int) (ds []*Delivery[V], err error) {
	e := q.core()
	err = e.receive(ctx, verb, func(observed context.Context) error {
		if n < 1 {
			return fmt.Errorf("cannot take %d messages", n)
		}
		for {
			c := e.newClaim(min(n, maxClaim), nil)
			messages, err := c.send(observed, n)
			if err != nil {
				return err
			}
			enclosing := watchdog.Enclosing(ctx)
			for _, m := range messages {
				ds = append(ds, newDelivery[V](ctx, c, m, enclosing))
			}
			if ds, err = q.openAll(observed, ds); err != nil || len(ds) > 0 || c.again != 0 {
				return err
			}
		}
	})
	return ds, err
}

// receive makes a whole call of the public API that Close has to wait for.
func (e *engine) receive(ctx context.Context, verb string, call func(context.Context) error) error {
	return e.obj.Do(ctx, verb, func(ctx context.Context) error {
		if err := e.obj.Client.Enter(); err != nil {
			return err
		}
		defer e.obj.Client.Exit()
		return call(ctx)
	})
}

// openAll returns the deliveries that could be opened, or else why one could not be read.
func (q Queue[V]) openAll(ctx context.Context, ds []*Delivery[V]) (opened []*Delivery[V], err error) {
	var rejected []rejection
	opened = ds[:0]
	for _, d := range ds {
		var undecodable error
		if err == nil {
			undecodable, err = d.open(ctx, q.codec)
		}
		if undecodable == nil && err == nil {
			opened = append(opened, d)
		} else if d.lease.stop(returned) == nil {
			rejected = append(rejected, rejection{&d.lease, undecodable})
		}
	}
	if len(rejected) > 0 {
		q.engine.reject(ctx, rejected)
	}
	if len(opened) > 0 {
		return opened, nil
	}
	return nil, err
}

// rejection is a message that could not be opened.
type rejection struct {
	*lease
	undecodable error // nil if it was not read
}

// reject sends undecodable messages to the dead letters, and unread ones back to their places. It
// waits for that while ctx lasts, but the calls go out in any case.
func (e *engine) reject(ctx context.Context, rejected []rejection) {
	calls, done := make([]*script.Call, len(rejected)), make(chan struct{}, len(rejected))
	for i, r := range rejected {
		call, outcome := r.releaseCall(r.id), nackOutcome{}
		if r.undecodable != nil {
			outcome = r.classify(r.undecodable)
			call = r.nackCall(outcome, nil)
		}
		calls[i] = call.Then(func(_ string, err error) {
			r.reportDeath(outcome, err)
			e.reportUnsettled(err)
			done <- struct{}{}
		})
	}
	e.obj.Client.Sender().Start(calls...)
	for range calls {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}
