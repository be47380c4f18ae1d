package core

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/watchdog"
)

// Hooks are runtime.Hooks in this package's terms. Any of them may be nil.
type Hooks struct {
	Start  func(context.Context, Operation) (context.Context, func(error))
	Inject func(context.Context, map[string]string)
	Event  func(Event)
}

// Operation is runtime.Operation in this package's terms.
type Operation struct {
	Kind    string
	Object  string
	Name    string
	Headers map[string]string
	Group   string
	Steps   []Operation
}

// Event is runtime.Event in this package's terms.
type Event struct {
	Type     string
	Kind     string
	Object   string
	Duration time.Duration
	Err      error
	Group    string
}

// The types of event. Package runtime exports and documents them.
const (
	Acquired      = "acquired"
	Released      = "released"
	Lost          = "lost"
	RenewalFailed = "renewal failed"
	Delivered     = "delivered"
	DeadLettered  = "dead-lettered"
	Limited       = "limited"
	CacheHit      = "cache hit"
	CacheMiss     = "cache miss"
	TicksSkipped  = "ticks skipped"
)

func unobserved(error) {}

// Observe tells the observers that a call begins, and returns the function that ends it.
func (o *Object) Observe(ctx context.Context, verb string, headers map[string]string) (context.Context, func(error)) {
	if len(o.Client.settings.Observers) == 0 {
		return ctx, unobserved
	}
	return o.observe(ctx, o.operation(verb, headers))
}

// observeCommit is Observe for an Atomic.
func (o *Object) observeCommit(ctx context.Context, steps []TxStep) (context.Context, func(error)) {
	if len(o.Client.settings.Observers) == 0 {
		return ctx, unobserved
	}
	op := o.operation("Atomic", nil)
	op.Steps = make([]Operation, len(steps))
	for i := range steps {
		op.Steps[i] = steps[i].Object.operation(steps[i].Verb, nil)
	}
	return o.observe(ctx, op)
}

func (o *Object) operation(verb string, headers map[string]string) Operation {
	return Operation{Kind: o.Kind, Object: o.Name, Name: verb, Headers: headers, Group: o.Group}
}

func (o *Object) observe(ctx context.Context, op Operation) (context.Context, func(error)) {
	var ends []func(error)
	observed := ctx
	o.eachObserver(func(h Hooks) {
		if h.Start == nil {
			return
		}
		next, end := h.Start(observed, op)
		if next != nil {
			observed = next
		}
		if end != nil {
			ends = append(ends, end)
		}
	})
	own := *o // or every handle would move to the heap, observed or not
	return observed, func(err error) {
		for _, end := range slices.Backward(ends) {
			own.contain(func() { end(err) })
		}
	}
}

// Injects reports whether any observer adds headers to messages.
func (o *Object) Injects() bool {
	return slices.ContainsFunc(o.Client.settings.Observers, func(h Hooks) bool { return h.Inject != nil })
}

// Inject lets the observers add to the headers of a message that is being sent under ctx.
func (o *Object) Inject(ctx context.Context, headers map[string]string) {
	o.eachObserver(func(h Hooks) {
		if h.Inject != nil {
			h.Inject(ctx, headers)
		}
	})
}

// Emit tells the observers of an event, and the logger too if it comes with an error.
func (o *Object) Emit(event string, d time.Duration, err error) {
	o.eachObserver(func(h Hooks) {
		if h.Event != nil {
			h.Event(Event{event, o.Kind, o.Name, d, err, o.Group})
		}
	})
	if err != nil {
		o.Warn(event, err)
	}
}

func (o *Object) eachObserver(call func(Hooks)) {
	for _, h := range o.Client.settings.Observers {
		o.contain(func() { call(h) })
	}
}

// contain logs an observer's panic. Passed on, it could leave a lease that nobody holds but that is
// renewed for ever.
func (o *Object) contain(hook func()) {
	defer func() {
		if p := recover(); p != nil {
			o.Warn("an observer panicked", fmt.Errorf("%v\n%s", p, debug.Stack()))
		}
	}()
	hook()
}

// Warn logs an error that no caller will see.
func (o *Object) Warn(what string, err error) {
	o.Client.settings.Logger.Warn(what, o.Name, slog.String("key", o.Key), slog.Any("error", err))
}

// Renewing wraps the callback of a renewal, so that its failures are observed.
func (o *Object) Renewing(done func(error)) func(error) {
	return func(err error) {
		if err != nil && !errors.Is(err, watchdog.ErrGone) {
			go o.Emit(RenewalFailed, 0, err) // a slow observer must not hold up other renewals
		}
		done(err)
	}
}
