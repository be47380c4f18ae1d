package queue

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
)

var (
	errGoexit = errors.New("the handler ended its goroutine")

	// errNotStarted stands for the error of a handler that was never called.
	errNotStarted = errors.New("not started")
)

// worker is one goroutine of a consumer.
type worker struct {
	lease *lease // of the message that it handles; guarded by consumer.mu
}

// startWorkers starts as many as the ready messages need. The caller holds mu.
func (c *consumer[V]) startWorkers() {
	for len(c.started) < min(c.workers, c.busy+len(c.ready)) {
		w := new(worker)
		c.started[w] = struct{}{}
		c.working.Go(func() { c.work(w) })
	}
}

func (c *consumer[V]) work(w *worker) {
	// A handler that ends its goroutine, as testing.T.Fatal does, is replaced.
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.started, w)
		c.startWorkers()
	}()
	for d := c.next(w); d != nil; d = c.next(w) {
		c.handle(w, d)
	}
}

// next waits for a message, and returns nil once the consumer has stopped.
func (c *consumer[V]) next(w *worker) *Delivery[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.giveBackStale(); len(c.ready) == 0; c.giveBackStale() {
		if c.stopped {
			return nil
		}
		c.arrived.Wait()
	}
	d := c.ready[0]
	c.ready[0], c.ready, w.lease = nil, c.ready[1:], &d.lease
	c.busy++
	return d
}

// handle opens a delivery, calls the handler and settles.
func (c *consumer[V]) handle(w *worker, d *Delivery[V]) {
	l, err := &d.lease, errGoexit
	defer func() { c.finish(w, d, err) }()
	// Close ends the running handlers a moment before it ends the leases.
	if l.watch.Context().Err() != nil || c.engine.obj.Client.Closing().Err() != nil {
		err = errNotStarted
		return
	}
	switch undecodable, unread := d.open(l.watch.Context(), c.queue.codec); {
	case unread != nil:
		c.engine.obj.Warn("a message was given back", unread)
		err = errNotStarted
	case undecodable != nil:
		err = undecodable
	default:
		c.callHandler(d, &err)
	}
}

// callHandler sets failure to what the handler returns, even if that panics.
func (c *consumer[V]) callHandler(d *Delivery[V], failure *error) {
	l, o := &d.lease, &c.engine.obj
	ctx, end := o.Observe(l.handlerContext(), "Handle", d.Headers)
	defer func() {
		if p := recover(); p != nil {
			*failure = fmt.Errorf("the handler panicked: %v\n%s", p, debug.Stack())
		}
		l.cancelHandler(nil)
		if late := l.timedOut(); late != nil && l.state.Load() == unsettled {
			*failure = withTimeout(late, *failure)
		}
		if *failure == nil || isSnooze(*failure) {
			end(nil)
			return
		}
		o.Warn("handler failed", fmt.Errorf("message %s, attempt %d: %w", l.id, l.attempt, *failure))
		end(*failure)
	}()
	*failure = c.handler(ctx, d)
}

func isSnooze(err error) bool {
	marked := markOf(err)
	return marked != nil && marked.snooze
}

// withTimeout returns the failure of an attempt that timed out, whatever its handler returned.
func withTimeout(late, returned error) error {
	if returned == nil || isSnooze(returned) {
		return late
	}
	return fmt.Errorf("%w: %w", late, returned)
}

// finish settles a delivery, unless its handler has.
func (c *consumer[V]) finish(w *worker, d *Delivery[V], failure error) {
	l, client := &d.lease, c.engine.obj.Client
	client.InTransit(+1)
	defer client.InTransit(-1)
	if err := client.Enter(); err != nil {
		l.watch.Lose(err)
	} else {
		defer client.Exit()
	}
	var (
		nack   *script.Call
		report func(string, error)
		ack    = failure == nil && l.stop(acked) == nil
		rewind = l.state.Load() == returned && c.engine.backoff == NoBackoff // by the handler
	)
	switch {
	case failure == nil || l.stop(returned) != nil:
	case !l.seen.Load() && errors.Is(failure, errNotStarted):
		nack, rewind = l.releaseCall(l.id), true
	default:
		outcome := l.classify(failure)
		nack, rewind = l.nackCall(outcome, l.changedHead(d.Headers)), outcome.delay <= 0 && !outcome.dead
		report = func(_ string, err error) { l.reportDeath(outcome, err) }
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	w.lease = nil
	c.busy--
	c.count(l, -1)
	c.pace.finished++
	if ack {
		client.InTransit(+1)
		c.finished = append(c.finished, l)
	}
	var calls []*script.Call
	if nack != nil {
		calls = append(calls, c.tracked(nack, rewind, report))
	}
	if rewind && c.workers == 1 {
		// What was claimed behind this message must not overtake it.
		c.wakeups.signal.Notify()
		c.rewinds++
		calls = append(calls, c.giveBack()...)
	}
	// Redis gets through a large batch of acks while this side reads the reply to the claim under way.
	if c.stopped || len(c.finished) >= maxClaim/2 {
		calls = append(calls, c.pendingAcks()...)
	}
	if len(calls) > 0 {
		client.Sender().Start(calls...)
	}
	if len(c.ready) <= c.lowWater || len(c.finished) <= 1 {
		c.progress.Notify()
	}
}

// count notes that a lease has come into hand (+1) or left it (-1). The caller holds mu.
func (c *consumer[V]) count(l *lease, change int) {
	if l.attempt > 1 {
		c.redelivered += change
	}
	if l.crashed && c.engine.exhausted(l.attempt) {
		c.suspects += change
	}
}

// tracked makes a background call one that Consume waits for. The caller holds mu.
func (c *consumer[V]) tracked(call *script.Call, toHead bool, then func(string, error)) *script.Call {
	c.unconfirmed.Add(1)
	c.engine.obj.Client.InTransit(+1)
	c.returning += flag(toHead)
	return call.Then(func(reply string, err error) {
		defer c.unconfirmed.Done()
		defer c.engine.obj.Client.InTransit(-1)
		c.engine.reportUnsettled(err)
		if then != nil {
			then(reply, err)
		}
		if toHead {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.returning--
			c.wakeups.signal.Notify() // whatever pub/sub does
		}
	})
}

// pendingAcks returns the calls that acknowledge the finished messages, one for each claim. The
// caller holds mu.
func (c *consumer[V]) pendingAcks() (calls []*script.Call) {
	for rest := c.finished; len(rest) > 0; {
		claim, others := rest[0].claim, rest[:0]
		ids := make([]any, 0, len(rest))
		for _, l := range rest {
			switch {
			case l.customAck != nil:
				calls = append(calls, c.tracked(l.customAck, false, nil))
			case l.claim == claim:
				ids = append(ids, l.id)
			default:
				others = append(others, l)
			}
		}
		if rest = others; len(ids) > 0 {
			calls = append(calls, c.tracked(claim.ackCall(ids...), false, c.engine.reportUnacked))
		}
	}
	c.engine.obj.Client.InTransit(-len(c.finished))
	clear(c.finished)
	c.finished = c.finished[:0]
	return calls
}

// giveBack returns the calls that release the messages not started. The caller holds mu.
func (c *consumer[V]) giveBack() (calls []*script.Call) {
	for _, d := range c.ready {
		c.count(&d.lease, -1)
		if d.lease.stop(returned) == nil {
			calls = append(calls, c.tracked(d.lease.releaseCall(d.lease.id), true, nil))
		}
	}
	c.ready, c.pace = nil, pace{since: time.Now()}
	return calls
}

// giveBackStale releases what was claimed ahead, if that was too long ago or the queue has been
// paused. The caller holds mu.
func (c *consumer[V]) giveBackStale() {
	if len(c.ready) == 0 {
		return
	}
	if l := &c.ready[0].lease; l.ahead && (c.wakeups.paused.Load() || time.Since(l.received) >= staleAfter) {
		c.rewinds++ // a claim that is under way would overtake them
		c.engine.obj.Client.Sender().Start(c.giveBack()...)
		c.progress.Notify()
	}
}
