package consume

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/throughput"
)

// ErrStopped is exported and documented by package worker.
var ErrStopped = errors.New("the worker was stopped, and its grace period is over")

// Pool serves subscriptions from a number of slots. One goroutine plans its claims and acks, and workers
// run its tasks. It runs once.
type Pool struct {
	subs     []*subscription
	several  bool               // it has more than one source
	takers   *takers            // nil unless those get the messages, in place of workers
	presence *throughput.Worker // nil unless it is a worker's
	progress notify.Signal      // there may be something to plan
	fetching context.Context    // ends when it stops
	stop     context.CancelFunc

	claims      sync.WaitGroup
	working     sync.WaitGroup
	unconfirmed sync.WaitGroup // settlements on their way

	mu      sync.Mutex
	slots   int
	used    int     // slots that are held or running
	turn    float64 // the highest pass at which a slot has been given
	scratch []*subscription
	begun   bool // to plan
	stopped bool
	err     error // why it has stopped by itself
	workers
}

// NewPool returns a pool that has yet to run.
func NewPool(slots int, subs ...Subscription) (*Pool, error) {
	p := newPool(min(slots, math.MaxInt32))
	for _, config := range subs {
		if o := &config.Feed.Queue.Object; o.Check() != nil {
			return nil, o.Fail("Consume", o.Check())
		}
		config.Limit = min(config.Limit, p.slots)
		p.add(config)
	}
	return p, nil
}

func newPool(slots int) *Pool {
	p := &Pool{slots: slots, progress: notify.NewSignal(), stop: func() {}}
	p.arrived.L, p.all = &p.mu, map[*worker]struct{}{}
	return p
}

func (p *Pool) add(config Subscription) *subscription {
	s := newSubscription(p, config)
	p.subs, p.several = append(p.subs, s), len(p.subs) > 0 || len(s.sources) > 1
	return s
}

// Run handles messages until ctx ends, a client closes or a queue fails for good. Handlers then get grace
// to finish, or all the time they need if that is negative. Run returns when they have.
func (p *Pool) Run(ctx context.Context, grace time.Duration) error {
	fetching, stop := context.WithCancel(ctx)
	defer stop()
	p.mu.Lock()
	if p.fetching, p.stop = fetching, stop; p.err != nil {
		stop()
	}
	p.mu.Unlock()
	var (
		companions sync.WaitGroup
		entered    []*core.Client
	)
	for _, s := range p.subs {
		client := s.Feed.Queue.Object.Client
		if err := client.Enter(); err != nil {
			p.failNow(s.Feed.Queue, err)
			continue
		}
		entered = append(entered, client)
		defer context.AfterFunc(client.Closing(), func() { p.closed(s) })()
		p.accompany(fetching, s, &companions)
		for _, src := range s.sources {
			src.listen()
			defer src.forget()
		}
	}
	p.fetch(fetching)
	for _, client := range entered {
		client.Exit()
	}

	if grace >= 0 {
		defer time.AfterFunc(grace, func() { p.interrupt(nil, ErrStopped) }).Stop()
	}
	p.working.Wait()
	companions.Wait()
	p.awaitConfirmation()
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(p.err, script.ErrClosed) && ctx.Err() != nil {
		return nil
	}
	return p.err
}

// accompany starts the companion of a subscription, if it has one.
func (p *Pool) accompany(ctx context.Context, s *subscription, running *sync.WaitGroup) {
	if s.Feed.NewCompanion == nil {
		return
	}
	companion, err := s.Feed.NewCompanion()
	if err != nil {
		p.failNow(s.Feed.Queue, err)
		return
	}
	s.Handle, s.companion = companion.Around(s.Handle), companion
	running.Go(func() {
		if err := companion.Run(ctx); err != nil && ctx.Err() == nil {
			p.failNow(s.Feed.Queue, err)
		}
	})
}

// fail stops the pool for the error of a queue. The caller holds mu.
func (p *Pool) fail(q *queuestore.Queue, err error) {
	if p.err == nil {
		p.err = q.Object.Fail("Consume", err)
	}
	p.stop()
}

func (p *Pool) failNow(q *queuestore.Queue, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fail(q, err)
}

// closed acts on the closing of a subscription's client. It reaches even the handlers that have settled.
func (p *Pool) closed(s *subscription) {
	p.failNow(s.Feed.Queue, script.ErrClosed)
	p.interrupt(s, (*Lease)(nil).Loss(script.ErrClosed))
}

// round is the calls that leave together.
type round struct {
	calls    map[*script.Sender][]*script.Call
	requests []sending
}

type sending struct {
	source *source
	*request
}

func (r *round) send(s *subscription, calls ...*script.Call) {
	if len(calls) > 0 {
		to := s.Feed.Queue.Object.Client.Sender()
		r.calls[to] = append(r.calls[to], calls...)
	}
}

func (r *round) claim(s *subscription, requests []sending) {
	for _, request := range requests {
		request.queue.Object.Client.InTransit(+1)
		r.send(s, request.call)
	}
	r.requests = append(r.requests, requests...)
}

// fetch claims messages until ctx ends, and then gives back those that have not started. Acks go with the next
// claim, and leave by themselves only when there is none to make. Once a second it looks at all idle queues.
func (p *Pool) fetch(ctx context.Context) {
	timer, out := time.NewTimer(notify.Fallback), round{calls: map[*script.Sender][]*script.Call{}}
	defer timer.Stop()
	for tickAt := time.Now().Add(notify.Fallback); ctx.Err() == nil; {
		if p.takers != nil {
			p.takers.lastAcks.await()
			gather(p.takers.count)
		}
		now := time.Now()
		tick := !now.Before(tickAt)
		if tick {
			tickAt = now.Add(notify.Fallback)
		}
		wake, idle := p.plan(now, tick, tickAt, &out)
		for _, src := range idle {
			src.listen()
		}
		// The goroutine that is woken last runs first. That must be the sender's, or the claim waits behind the handlers.
		started := make(chan struct{})
		for _, r := range out.requests {
			r.call.WithValues(ctx)
			p.claims.Add(1)
			go func() {
				<-started
				r.source.sub.await(ctx, r.source, r.request)
			}()
		}
		for to, calls := range out.calls {
			to.Start(calls...)
		}
		close(started)
		clear(out.calls)
		out.requests = out.requests[:0]

		timer.Reset(wake.Sub(now))
		select {
		case <-p.progress:
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	p.halt()
}

// plan fills a round, and returns when to plan again. It also returns the sources that have begun to wait for wake-ups.
func (p *Pool) plan(now time.Time, tick bool, tickAt time.Time, out *round) (wake time.Time, idle []*source) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wakeWorkers(p.dispatch(now))
	p.begun, wake = true, tickAt
	for _, s := range p.subs {
		if at := s.plan(now, tick, out); at.Before(wake) {
			wake = at
		}
		for _, src := range s.sources {
			if !src.listening && !src.due(now) {
				idle = append(idle, src)
			}
		}
	}
	if tick && p.presence != nil {
		p.announce(out)
	}
	return wake, idle
}

// halt gives back what has not started, and lets the workers end.
func (p *Pool) halt() {
	p.mu.Lock()
	p.stopped = true
	p.mu.Unlock()
	p.claims.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.subs {
		calls := append(s.acker.flush(time.Now()), s.giveBack()...)
		for _, src := range s.sources {
			if src.listed {
				calls = append(calls, s.acker.then(src.queue.LeaveIdle(src.name), func(string, error) {}))
			}
		}
		s.start(calls...)
	}
	p.arrived.Broadcast()
}

// awaitConfirmation waits a moment for the last settlements.
func (p *Pool) awaitConfirmation() {
	confirmed := make(chan struct{})
	go func() {
		p.unconfirmed.Wait()
		close(confirmed)
	}()
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if late := core.WaitBriefly(ended, confirmed); late != nil {
		p.subs[0].Feed.Queue.Object.Warn("the last acknowledgements are unconfirmed", fmt.Errorf("their messages may come again: %w", late))
	}
}
