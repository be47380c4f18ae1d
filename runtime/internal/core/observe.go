package core

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rgen/rgen/runtime/internal/watchdog"
)

// Hooks are runtime.Hooks in this package's terms. Any of them may be nil.
type Hooks struct {
	Start  func(context.Context, Operation) (context.Context, func(error))
	Inject func(context.Context, map[string]string)
	Event  func(Event)
}

// Operation has the fields of runtime.Operation, to which it converts.
type Operation struct {
	Kind    string
	Object  string
	Name    string
	Headers map[string]string
}

// Event is runtime.Event in this package's terms.
type Event struct {
	Type     string
	Kind     string
	Object   string
	Duration time.Duration
	Err      error
}

// The types of event. Package runtime exports and documents them.
const (
	Acquired      = "acquired"
	Released      = "released"
	Lost          = "lost"
	RenewalFailed = "renewal failed"
	Delivered     = "delivered"
	DeadLettered  = "dead-lettered"
)

func unobserved(error) {}

// Observe tells the observer that a call begins, and returns the function that ends it.
func (o *Object) Observe(ctx context.Context, verb string, headers map[string]string) (context.Context, func(error)) {
	if start := o.Client.settings.Hooks.Start; start != nil {
		return start(ctx, Operation{o.Kind, o.Name, verb, headers})
	}
	return ctx, unobserved
}

// Emit tells the observer of an event, and the logger too if it comes with an error.
func (o *Object) Emit(event string, d time.Duration, err error) {
	if hook := o.Client.settings.Hooks.Event; hook != nil {
		hook(Event{event, o.Kind, o.Name, d, err})
	}
	if err != nil {
		o.Warn(event, err)
	}
}

// Warn logs an error that no caller will see.
func (o *Object) Warn(what string, err error) {
	if log := o.Client.settings.Logger; log != nil {
		log.Warn("rgen: "+what, slog.String("key", o.Key), slog.Any("error", err))
	}
}

// Renewing wraps the callback of a renewal, so that its failures are observed.
func (o *Object) Renewing(done func(error)) func(error) {
	return func(err error) {
		if err != nil && !errors.Is(err, watchdog.ErrGone) {
			o.Emit(RenewalFailed, 0, err)
		}
		done(err)
	}
}
