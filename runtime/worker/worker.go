// Package worker runs all the queues, topic groups and schedules of a service from one pool.
//
//	w := worker.New(worker.Concurrency(32))
//	worker.Consume(w, s.Mails, send, worker.Weight(6))
//	worker.Work(w, s.Bills, bill, worker.Limit(4))
//	err := w.Run(ctx)
//
// The pool has a number of slots, and each call of a handler takes one. Queues that have work get the slots
// by weight, and an idle queue takes none.
package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
)

// ErrStopped is the cause that ends the contexts of handlers which outlast the grace period.
var ErrStopped = consume.ErrStopped

// Worker is a pool and the handlers that it serves. It is safe for concurrent use.
type Worker struct {
	planner
	middleware []Middleware
}

// planner lets package rgentest run a worker.
type planner = consume.Planner

// Option configures a Worker.
type Option struct{ apply func(*Worker) error }

// Concurrency sets how many handlers run at once, over all queues. The default is 16.
func Concurrency(n int) Option {
	return Option{func(w *Worker) error { return positive("Concurrency", n, &consume.PlanOf(w).Slots) }}
}

// Grace sets how long running handlers get to finish once the worker stops. The default is 25 s.
func Grace(d time.Duration) Option {
	return Option{func(w *Worker) error { return notNegative("Grace", d, &consume.PlanOf(w).Grace) }}
}

// Use wraps every handler in middleware. The first is the outermost.
func Use(middleware ...Middleware) Option {
	return Option{func(w *Worker) error {
		if slices.ContainsFunc(middleware, func(m Middleware) bool { return m == nil }) {
			return errors.New("a middleware is nil")
		}
		w.middleware = append(w.middleware, middleware...)
		return nil
	}}
}

// New returns a worker without handlers. Run reports any mistake in its options.
func New(opts ...Option) *Worker {
	w := new(Worker)
	p := consume.PlanOf(w)
	p.Slots, p.Grace = 16, 25*time.Second
	for _, opt := range opts {
		if opt.apply != nil {
			p.Refuse(opt.apply(w))
		}
	}
	return w
}

// Run handles messages until ctx ends. It then stops claiming, gives back what has not started, and lets
// running handlers finish. After the grace period their contexts end with ErrStopped, and the messages of those
// that fail go back to their queues; none dies of that. Run returns nil once all handlers have returned.
//
// Run outlasts outages. If a queue fails for good, or its store is closed, the worker stops in the same
// way and Run returns that error. A worker that has stopped can run again.
func (w *Worker) Run(ctx context.Context) error {
	return consume.PlanOf(w).Run(ctx)
}

func positive(name string, n int, to *int) error {
	if *to = n; n < 1 {
		return fmt.Errorf("%s is positive, not %d", name, n)
	}
	return nil
}

func notNegative(name string, d time.Duration, to *time.Duration) error {
	if *to = d; d < 0 {
		return fmt.Errorf("%s is not negative, but is %v", name, d)
	}
	return nil
}
