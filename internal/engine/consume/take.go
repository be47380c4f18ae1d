package consume

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// Take waits for the next message.
func Take(ctx context.Context, f *Feed) (taken *Lease, err error) {
	q := f.Queue
	err = receive(ctx, q, "Take", func(observed context.Context) error {
		for {
			next, err := linesOf(q.Object.Client).await(observed, ctx, f)
			if err != nil {
				return err
			}
			opened, err := handOver(observed, f, []*Lease{next})
			if len(opened) > 0 {
				taken = next
				return nil
			}
			if err == nil || errors.Is(err, queuestore.ErrLost) {
				err = q.Object.Check()
			}
			if err != nil {
				return err
			}
		}
	})
	return taken, err
}

// receive makes a whole call of the public API that Close has to wait for.
func receive(ctx context.Context, q *queuestore.Queue, verb string, call func(context.Context) error) error {
	return q.Object.Do(ctx, verb, func(ctx context.Context) error {
		if err := q.Object.Client.Enter(); err != nil {
			return err
		}
		defer q.Object.Client.Exit()
		return call(ctx)
	})
}

// handOver returns the messages that the caller can have, or else why it cannot have one. It settles the
// others, and waits for that while ctx lasts. A suspect comes alone.
func handOver(ctx context.Context, f *Feed, leases []*Lease) (opened []*Lease, err error) {
	var (
		client   = f.Queue.Object.Client
		rejected []*script.Call
		done     chan struct{}
		full     bool
	)
	for _, l := range leases {
		verdict := released
		if full = full || len(opened) > 0 && l.suspect(); err == nil && !full {
			if verdict, err = l.handOver(ctx, f); verdict == nil {
				opened, full = append(opened, l), l.suspect()
				continue
			}
		}
		if l.stop(verdict) == nil {
			if done == nil {
				done = make(chan struct{}, len(leases))
			}
			rejected = append(rejected, l.call(verdict).Then(func(reply string, err error) {
				reportUnsettled(l.queue, l.confirmed(verdict, reply, err))
				done <- struct{}{}
			}))
		}
	}
	if len(rejected) > 0 {
		client.Sender().Start(rejected...)
	}
	for range rejected {
		select {
		case <-done:
		case <-ctx.Done(): // the calls go out in any case
		}
	}
	if len(opened) > 0 {
		return opened, nil
	}
	return nil, err
}

// handOver starts a message for a caller that settles it by hand, or else returns what is to become of it.
func (l *Lease) handOver(ctx context.Context, f *Feed) (verdict *settlement, err error) {
	l.admission = new(admission)
	if err = gateOf(l.queue.Object.Client).admit(ctx, l, l.admission); err == nil {
		verdict, err = l.open(ctx, f)
	}
	if err == nil && verdict == nil {
		err = l.start(watchdog.Caller)
	}
	if err = cmp.Or(l.watch.Lost(), err); err != nil {
		verdict = released
	}
	if verdict != nil {
		l.admission.leave()
	}
	if errors.Is(err, errShut) {
		err = nil
	}
	return verdict, err
}

// lines are the pools of one client that serve callers of Take. A queue has one while any of them wait.
type lines struct {
	mu       sync.Mutex
	pools    map[lineKey]*Pool
	lastAcks lastAcks
}

// lineKey is what handles must have in common to share a claim.
type lineKey struct {
	key      string
	settings queuestore.Settings
}

func linesOf(c *core.Client) *lines {
	return core.Attach(c, func() *lines { return &lines{pools: map[lineKey]*Pool{}} })
}

// takers are the callers of Take that a pool serves, in order of arrival. Each is one of its slots. They are
// guarded by its mu.
type takers struct {
	pool     *Pool
	lastAcks *lastAcks
	waiting  []*taker
	present  int // with those that have been served, but have not left; guarded by lines.mu
}

type taker struct {
	values context.Context // for its delivery
	since  time.Time
	served chan struct{}
	lease  *Lease
	err    error
}

// await waits in line for a message, which has yet to be opened.
func (all *lines) await(ctx, values context.Context, f *Feed) (*Lease, error) {
	if ctx.Err() != nil {
		return nil, script.Cancelled(ctx)
	}
	key, t := lineKey{f.Queue.Object.Key, f.Queue.Settings}, &taker{values: values, since: time.Now(), served: make(chan struct{})}
	p := all.join(ctx, key, f, t)
	defer all.leave(key, p)
	select {
	case <-t.served:
		return t.lease, t.err
	case <-ctx.Done():
	case <-f.Queue.Object.Client.Closing().Done():
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.Index(p.takers.waiting, t)
	if at < 0 {
		return t.lease, t.err
	}
	p.takers.remove(at, at+1)
	if ctx.Err() == nil {
		return nil, script.ErrClosed
	}
	for _, src := range p.subs[0].sources {
		if src.claiming != nil {
			return nil, src.claiming.call.Cancelled(ctx) // which tells an outage from an empty queue
		}
	}
	return nil, script.Cancelled(ctx)
}

func (all *lines) join(ctx context.Context, key lineKey, f *Feed, t *taker) *Pool {
	all.mu.Lock()
	defer all.mu.Unlock()
	p, running := all.pools[key]
	if !running {
		p = newPool(0)
		p.takers, all.pools[key] = &takers{pool: p, lastAcks: &all.lastAcks}, p
		p.add(Subscription{Feed: f, Weight: 1, Size: 1}).Limit = math.MaxInt
		p.fetching, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	}
	p.takers.present++
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.takers.waiting) == 0 {
		for _, src := range p.subs[0].sources {
			src.woken.Store(true)
		}
	}
	p.takers.waiting, p.slots = append(p.takers.waiting, t), p.slots+1
	if running {
		p.progress.Notify()
	} else if client := f.Queue.Object.Client; client.Enter() == nil {
		go func() {
			defer client.Exit()
			p.fetch(p.fetching)
			for _, src := range p.subs[0].sources {
				src.forget()
			}
		}()
	}
	return p
}

func (all *lines) leave(key lineKey, p *Pool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if p.takers.present--; p.takers.present == 0 {
		delete(all.pools, key)
		p.stop()
	}
}

// count returns how many wait. It takes mu.
func (ts *takers) count() int {
	ts.pool.mu.Lock()
	defer ts.pool.mu.Unlock()
	return len(ts.waiting)
}

// remove takes some takers out of the line, with their slots.
func (ts *takers) remove(from, to int) {
	p := ts.pool
	ts.waiting = slices.Delete(ts.waiting, from, to)
	p.slots = len(ts.waiting)
	p.used = min(p.used, p.slots)
	p.subs[0].held = p.used
}

// serve hands out messages, and gives back those whose takers have left.
func (ts *takers) serve(c *claim, messages []queuestore.Claimed) {
	n := min(len(messages), len(ts.waiting))
	if n > 1 {
		c.settling = &gathering{last: ts.lastAcks}
	}
	for i, t := range ts.waiting[:n] {
		t.lease = newLease(t.values, c, messages[i], watchdog.Enclosing(t.values))
		close(t.served)
	}
	ts.remove(0, n)
	c.queue.GiveBack(c.ticket, messages[n:])
}

// fail gives the error of a claim to those for whom it was made. The time for retries of a later taker is not over.
func (ts *takers) fail(c *claim, err error) {
	n := 0
	for ; n < len(ts.waiting) && !ts.waiting[n].since.After(c.sent); n++ {
		ts.waiting[n].err = err
		close(ts.waiting[n].served)
	}
	ts.remove(0, n)
}
