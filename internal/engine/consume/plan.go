package consume

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Plan is what a worker runs: a pool that is made anew for each run.
type Plan struct {
	Slots int
	Grace time.Duration

	mu      sync.Mutex
	subs    []Subscription
	err     error
	running *Pool
}

// Planner is embedded in a worker. It gives other packages its Plan, and users nothing.
type Planner struct{ own Plan }

func (p *Planner) plan() *Plan { return &p.own }

// PlanOf returns the plan of a worker.
func PlanOf(worker interface{ plan() *Plan }) *Plan { return worker.plan() }

// Refuse notes a mistake, unless err is nil. Run returns all of them.
func (p *Plan) Refuse(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.err = errors.Join(p.err, err)
}

// Serves reports whether a queue has a subscription.
func (p *Plan) Serves(f *Feed) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.serves(f)
}

func (p *Plan) serves(f *Feed) bool {
	return slices.ContainsFunc(p.subs, func(s Subscription) bool { return f.Queue.Holds(s.Feed.Queue) })
}

// Add adds a subscription. One that comes during a run would be ignored, so it stops that run.
func (p *Plan) Add(s Subscription) {
	p.mu.Lock()
	defer p.mu.Unlock()
	q := s.Feed.Queue
	if p.serves(s.Feed) {
		p.err = errors.Join(p.err, fmt.Errorf("%s has two handlers, which would share its messages", q.Object.Name))
	}
	if p.subs = append(p.subs, s); p.running != nil {
		p.running.failNow(q, errors.New("its handler was added while the worker ran; add it before Run"))
	}
}

// Run makes a pool and runs it.
func (p *Plan) Run(ctx context.Context) error {
	pool, err := p.begin()
	if err != nil {
		return err
	}
	defer p.end()
	pool.presence = newPresence()
	return pool.Run(ctx, p.Grace)
}

func (p *Plan) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = nil
}

func (p *Plan) begin() (_ *Pool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.err != nil:
		err = p.err
	case p.Slots == 0:
		err = errors.New("it does not come from worker.New")
	case len(p.subs) == 0:
		err = errors.New("it has no handlers")
	case p.running != nil:
		err = errors.New("it is running already")
	default:
		p.running, err = NewPool(p.Slots, p.subs...)
		return p.running, err
	}
	return nil, fmt.Errorf("rgen: worker: %w", err)
}
