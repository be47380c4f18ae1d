package queue

import (
	"errors"
	"fmt"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
)

// The errors of queues. Test for them with errors.Is.
var (
	// ErrDuplicate means that a message with this id is ready, delayed or leased. An id is free
	// again once its message is acknowledged, cancelled or dead.
	ErrDuplicate = errors.New("a message with this id is in the queue")

	// ErrFull means that the queue is at its capacity.
	ErrFull = errors.New("queue is full")

	// ErrLost means that a delivery's lease ended, so that another consumer may have the message.
	ErrLost = errors.New("the message's lease was lost")

	// ErrAborted means that a message was aborted. It is also the cause that ends its handler's context.
	ErrAborted = errors.New("the message was aborted")

	// ErrSettled means that a delivery has had its Ack, Nack or Release already.
	ErrSettled = errors.New("the delivery is settled already")

	// ErrNotFound means that the queue has no such job or batch, or no longer keeps it. It also fails
	// a commit that cancels or reschedules a message which is not waiting.
	ErrNotFound = errors.New("not found")

	// ErrDead means that a job has gone to the dead letters.
	ErrDead = errors.New("the job is dead")

	// ErrNoResult means that a job was acknowledged without a result.
	ErrNoResult = errors.New("the job was acknowledged without a result")

	// ErrSealed means that a batch takes no more members.
	ErrSealed = errors.New("the batch is sealed")

	// ErrNoGroup means that a topic has no such group.
	ErrNoGroup = errors.New("the topic has no such group")
)

var errHandmade = errors.New("the delivery did not come from a queue")

// explain turns the refusals of the queue's operations into errors.
func explain(reason script.Refusal) error {
	switch reason {
	case "duplicate":
		return ErrDuplicate
	case "full":
		return ErrFull
	case "lost":
		return ErrLost
	case "aborted":
		return ErrAborted
	case "absent":
		return fmt.Errorf("%w: no message with this id is waiting", ErrNotFound)
	case "sealed":
		return ErrSealed
	}
	return reason
}

// Permanent marks the cause of a Nack, or a handler's error, as one that no retry will mend. The
// message goes to the dead letters at once.
func Permanent(cause error) error { return &markedError{cause: cause, dead: true} }

// RetryAfter marks the cause of a Nack, or a handler's error, with a delay that replaces the
// backoff. The attempt still counts.
func RetryAfter(cause error, delay time.Duration) error {
	return &markedError{cause: cause, delay: delay}
}

// Snooze, as a handler's error or the cause of a Nack, has the message come again after a delay.
// That is no failure, and costs no attempt.
func Snooze(delay time.Duration) error {
	return &markedError{cause: fmt.Errorf("snoozed for %v", delay), delay: delay, snooze: true}
}

// markedError is a cause that says what is to become of its message.
type markedError struct {
	cause        error
	delay        time.Duration
	dead, snooze bool
}

func (e *markedError) Error() string { return reasonOf(e.cause) }
func (e *markedError) Unwrap() error { return e.cause }

// markOf returns the mark on a cause, or nil.
func markOf(cause error) *markedError {
	defer func() { _ = recover() }() // a handler's error may be a nil pointer, whose Unwrap panics
	marked, _ := errors.AsType[*markedError](cause)
	return marked
}

// reasonOf returns the text of a cause, even of one whose Error method panics.
func reasonOf(cause error) string {
	if cause == nil {
		return "no reason given"
	}
	return fmt.Sprint(cause)
}
