package queuestore

import (
	"errors"
	"fmt"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

// Package queue exports and documents these.
var (
	ErrDuplicate = errors.New("the id is taken by another message")
	ErrFull      = errors.New("queue is full")
	ErrLost      = errors.New("the message's lease was lost")
	ErrAborted   = errors.New("the message was aborted")
	ErrNotFound  = errors.New("not found")
	ErrDead      = errors.New("the job is dead")
	ErrNoResult  = errors.New("the job was acknowledged without a result")
	ErrSealed    = errors.New("the batch is sealed")
	ErrOutdated  = errors.New("a newer value has been offered for its key")
	ErrNoGroup   = errors.New("the topic has no such group")
	ErrTrimmed   = errors.New("the topic's history does not go back that far")
	ErrNoHeader  = errors.New("the message lacks a header that its queue is scheduled by")
)

// ErrNoRoom refuses the result of a job that a workflow has called, which then is still leased.
var ErrNoRoom = errors.New("there was no room for the result, as Redis was out of memory")

var (
	errResultDropped = fmt.Errorf("%w: Redis was out of memory, and had no room for it", ErrNoResult)
	errValueDropped  = errors.New("the value was not kept, as Redis was out of memory")
)

var refusals = map[script.Refusal]error{
	"duplicate":     ErrDuplicate,
	"full":          ErrFull,
	"lost":          ErrLost,
	"aborted":       ErrAborted,
	"absent":        fmt.Errorf("%w: no message with this id is waiting", ErrNotFound),
	"sealed":        ErrSealed,
	"batch aborted": fmt.Errorf("%w: it was aborted", ErrSealed),
	dropped:         errResultDropped,
	"no room":       ErrNoRoom,
	"no group":      ErrNoGroup,
	"older":         fmt.Errorf("%w: the group has older messages waiting; let it handle them, or drop them by naming a time", ErrTrimmed),
}

// Explain turns a refusal of the queue's operations into an error.
func Explain(reason script.Refusal) error {
	if err, known := refusals[reason]; known {
		return err
	}
	return reason
}

// Explained is Explain for an error that may be a refusal.
func Explained(err error) error {
	if reason, refused := core.Refused(err); refused {
		return Explain(reason)
	}
	return err
}

// notFound names what a look-up has not found.
func notFound(what, id string, err error) error {
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%s %q: %w", what, id, ErrNotFound)
	}
	return err
}
