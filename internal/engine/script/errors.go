package script

import (
	"context"
	"errors"
	"fmt"
)

// The errors of the send path. Package runtime exports and documents them.
var (
	ErrOutcomeUnknown = errors.New("outcome unknown")
	ErrUnavailable    = errors.New("redis is unavailable")
	ErrNotReplicated  = errors.New("too few replicas confirmed the write")
	ErrEviction       = errors.New("redis may evict what this call would store")
	ErrClosed         = errors.New("client is closed")
	ErrCrossSlot      = errors.New("the objects are in different cluster slots; give them the same slot in the schema")
)

// Refusal is the reason that an operation gave for doing nothing.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// StepRefusal is the refusal of one of a call's Steps.
type StepRefusal struct {
	Index  int
	Reason Refusal
}

func (r *StepRefusal) Error() string { return fmt.Sprintf("step %d: %s", r.Index, r.Reason) }

// scriptError is an error that Redis raised for one call of a frame. It is a redis.Error.
type scriptError string

func (e scriptError) Error() string { return string(e) }
func (scriptError) RedisError()     {}

// Cancelled returns the error of a context that has ended, together with its cause.
func Cancelled(ctx context.Context) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}

func joined(kind, detail error) error { return fmt.Errorf("%w: %w", kind, detail) }
