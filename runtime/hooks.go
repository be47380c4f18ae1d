package runtime

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
)

// Hooks let tracing and metrics follow a client. Any of them may be nil. They are called from many
// goroutines, and must not block. A panic in one goes to the Logger, and the call carries on.
type Hooks struct {
	// Start is called as an operation begins. The operation runs under the context that it returns,
	// and calls end, if that is not nil, with its error.
	Start func(ctx context.Context, op Operation) (_ context.Context, end func(error))

	// Inject may add headers to a message that is being sent under ctx.
	Inject func(ctx context.Context, headers map[string]string)

	// Event is called for what happens to holds and messages.
	Event func(Event)
}

// Operation is a call on an object, or the run of a consumer's handler.
type Operation struct {
	Kind    string            // as keys spell it, such as "lock", "map" or "queue"
	Object  string            // the name in the schema, without params; for a commit, those of its objects, as "A+B"
	Name    string            // the method, such as "Lock" or "Offer"; "Handle" for a handler
	Headers map[string]string // of the message, for "Handle"
	Group   string            // for a topic's group, whose Object is "TOPIC/GROUP"
	Steps   []Operation       // of a commit, in order
}

// Event is something that happened to a hold or a message.
type Event struct {
	Type     EventType
	Kind     string // as in Operation
	Object   string
	Duration time.Duration
	Err      error
	Group    string // as in Operation
}

// EventType says what happened, and what the event's Duration is. Later releases may add types.
type EventType string

// The types of event.
const (
	Acquired      EventType = core.Acquired      // a hold began, after waiting for Duration
	Released      EventType = core.Released      // a hold of Duration was unlocked
	Lost          EventType = core.Lost          // a hold or a delivery was lost after Duration
	RenewalFailed EventType = core.RenewalFailed // it is tried again while the lease lasts
	Delivered     EventType = core.Delivered     // a message was claimed, Duration after it first fell due
	DeadLettered  EventType = core.DeadLettered  // a message went to the dead letters
	Limited       EventType = core.Limited       // a rate limiter refused a call that would have fitted after Duration
	CacheHit      EventType = core.CacheHit      // a local cache answered for an entry
	CacheMiss     EventType = core.CacheMiss     // it could not, and the entry is read from Redis
	TicksSkipped  EventType = core.TicksSkipped  // a schedule passed over missed ticks, the first of them Duration ago; Err says which
)

// Observe installs hooks. Several add up: they start in the order given, and end in reverse.
func Observe(hooks Hooks) Option {
	adapted := core.Hooks{Inject: hooks.Inject}
	if hooks.Start != nil {
		adapted.Start = func(ctx context.Context, op core.Operation) (context.Context, func(error)) {
			return hooks.Start(ctx, operationOf(op))
		}
	}
	if hooks.Event != nil {
		adapted.Event = func(e core.Event) {
			hooks.Event(Event{EventType(e.Type), e.Kind, e.Object, e.Duration, e.Err, e.Group})
		}
	}
	return Option{func(s *settings) { s.Observers = append(s.Observers, adapted) }}
}

func operationOf(op core.Operation) Operation {
	var steps []Operation
	for _, step := range op.Steps {
		steps = append(steps, operationOf(step))
	}
	return Operation{op.Kind, op.Object, op.Name, op.Headers, op.Group, steps}
}
