package queue

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

const (
	// maxClaim is the most messages that one script leases.
	maxClaim = 256

	// No lease is renewed before the reply to its claim has arrived. So that reply holds only what a
	// slow link carries well within the lease, and a larger record is read afterwards.
	attachedPerSecond = 64 << 10
	maxAttached       = 1 << 20
)

// claim is one request for messages, and what the leases that it won have in common.
type claim struct {
	engine  *engine
	ticket  string
	free    int       // how many messages can be started at once
	wakeups *wakeups  // of a caller that will wait if there are too few, or nil
	sent    time.Time // no later than the start of the leases

	underWay atomic.Pointer[script.Call] // until it has succeeded

	// From the reply:
	token   string // what the queue's state says of its messages while they are ours
	before  string // what it said of them before
	attempt int
	crashed bool          // the attempt before ended with its lease
	role    string        // among the idle clients, if it is one
	paused  bool          // the queue is
	again   time.Duration // when there may be more; negative for "once a handler is free"
	now     int64         // Redis's clock

	received time.Time
	acks     *ackBatch // nil unless it served several Takes
}

// claimed is a message that Redis has leased to this client.
type claimed struct {
	id     string
	record string // empty if it has yet to be read
}

func (e *engine) newClaim(free int, w *wakeups) *claim {
	return &claim{engine: e, ticket: e.obj.Client.Ticket(), free: free, wakeups: w, sent: time.Now()}
}

// attachLimit returns how many bytes of records the reply to a claim may carry.
func (e *engine) attachLimit() int { return int(min(e.lease.Seconds()*attachedPerSecond, maxAttached)) }

// newCall returns the request for up to n messages. If its caller leaves, whatever it wins is given back.
func (c *claim) newCall(n int) *script.Call {
	call := c.claimCall(min(n, maxClaim)).Undo(func(reply string, _ error) { c.abandon(reply) })
	c.underWay.Store(call)
	return call
}

// send asks for up to n messages, in one batch with the calls that go before it.
func (c *claim) send(ctx context.Context, n int, before ...*script.Call) ([]claimed, error) {
	o, call := &c.engine.obj, c.newCall(n)
	if len(before) == 0 {
		reply, err := o.Send(ctx, call)
		return c.accept(ctx, reply, err)
	}
	o.Client.Sender().Start(append(before, call)...)
	return c.wait(ctx)
}

// wait returns the messages of a claim whose call has been started.
func (c *claim) wait(ctx context.Context) ([]claimed, error) {
	reply, err := c.underWay.Load().Wait(ctx)
	return c.accept(ctx, reply, err)
}

// accept takes in the outcome of the claim's call.
func (c *claim) accept(ctx context.Context, reply string, err error) ([]claimed, error) {
	c.received = time.Now()
	switch reason, _ := core.Refused(err); reason {
	case "no group":
		return nil, c.engine.enrol(ctx)
	case "wide":
		c.engine.metOptions.Store(true)
		return nil, nil // again is zero, so the caller claims again
	}
	if err != nil {
		c.abandon(reply) // there is a reply if only the replicas failed
		if c.wakeups != nil && ctx.Err() != nil {
			c.wakeups.listed = true
		}
		return nil, err
	}
	call := c.underWay.Swap(nil)
	ids, unlabelled := c.parse(reply)
	if c.wakeups != nil {
		c.wakeups.takeRole(c)
	}
	records := call.Attachment()
	if len(unlabelled) > 0 {
		return nil, c.addLabels(ctx, unlabelled, records)
	}
	messages := make([]claimed, len(ids))
	for i, id := range ids {
		if messages[i].id = id; i < len(records) {
			messages[i].record, _ = records[i].(string)
		}
	}
	return messages, nil
}

// abandon gives back the messages of a reply that nobody will look at.
func (c *claim) abandon(reply string) {
	if reply == "" {
		return
	}
	var calls []*script.Call
	ids, _ := c.parse(reply)
	for _, id := range ids {
		calls = append(calls, c.releaseCall(id))
	}
	c.engine.obj.Client.Sender().Start(calls...)
}

// reportExpired tells the observer of n messages that a claim moved to the dead letters.
func (e *engine) reportExpired(n int) {
	for range n {
		e.obj.Emit(core.DeadLettered, 0, errors.New("the lease of a message's last attempt expired"))
	}
}

// newDelivery begins to renew the lease of a message, which has yet to be opened. Its context has the
// values of ctx, and ends if one of the enclosing leases is lost.
func newDelivery[V any](ctx context.Context, c *claim, m claimed, enclosing []*watchdog.Lease) *Delivery[V] {
	d, e := &Delivery[V]{ID: m.id, Attempt: c.attempt}, c.engine
	d.lease.claim, d.lease.claimed = c, m
	terms := watchdog.Terms{Sent: c.sent, Granted: e.lease, Renewal: e.lease, Enclosing: enclosing}
	e.obj.Client.Renewer().Start(ctx, &d.lease.watch, &d.lease, terms)
	return d
}
