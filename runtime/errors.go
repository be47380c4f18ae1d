package runtime

import (
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

// Errors that any call can return. Test for them with errors.Is.
var (
	// ErrOutcomeUnknown means that a write may or may not have taken effect, though never twice.
	// It comes together with its reason: ErrUnavailable, ErrNotReplicated or the context's error.
	// A single write that fails without it has changed nothing.
	ErrOutcomeUnknown = script.ErrOutcomeUnknown

	// ErrUnavailable means that Redis could not be reached, or was not ready, for as long as the
	// call was tried. See RetryFor.
	ErrUnavailable = script.ErrUnavailable

	// ErrNotReplicated means that too few replicas confirmed a write. See WaitReplicas.
	ErrNotReplicated = script.ErrNotReplicated

	// ErrEviction means that a lock, an offer or an id was refused, because Redis's maxmemory-policy
	// could delete it. Nothing was sent. See AllowEviction.
	ErrEviction = script.ErrEviction

	// ErrClosed means that the Client, or the go-redis client under it, is closed.
	ErrClosed = script.ErrClosed

	// ErrCrossSlot means that the objects of an Atomic are in different slots of a cluster.
	ErrCrossSlot = script.ErrCrossSlot

	// ErrTooLarge means that a value, a key or a commit is over its limit. Nothing was sent.
	ErrTooLarge = core.ErrTooLarge
)

// StepError is the error of an Atomic that one of its steps refused, so that nothing was written.
// Find it with errors.As. errors.Is sees through it to the reason.
type StepError struct {
	Index  int    // of the step, counted from 0 in the order in which they were added
	Object string // the name in the schema, without params
	Call   string // the method, such as "Add" or "Guard"
	Err    error
}

func (e *StepError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *StepError) Unwrap() error { return e.Err }
