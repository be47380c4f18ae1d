package queue

import (
	"errors"
	"fmt"
	"time"

	"github.com/rgen/rgen/runtime/internal/script"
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

	// ErrSettled means that a delivery has had its Ack, Nack or Release already.
	ErrSettled = errors.New("the delivery is settled already")

	// ErrNotFound fails a commit that cancels or reschedules a message which is not waiting.
	ErrNotFound = errors.New("no message with this id is waiting")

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
	case "absent":
		return ErrNotFound
	}
	return reason
}

// Permanent marks the cause of a Nack, or a handler's error, as one that no retry will mend. The
// message goes to the dead letters at once.
func Permanent(cause error) error { return &verdict{cause: cause, dead: true} }

// RetryAfter marks the cause of a Nack, or a handler's error, with a delay that replaces the
// backoff. The attempt still counts.
func RetryAfter(cause error, delay time.Duration) error { return &verdict{cause: cause, delay: delay} }

type verdict struct {
	cause error
	dead  bool
	delay time.Duration
}

func (v *verdict) Error() string { return reasonOf(v.cause) }
func (v *verdict) Unwrap() error { return v.cause }

// reasonOf returns the text of a cause, even of one whose Error method panics.
func reasonOf(cause error) string {
	if cause == nil {
		return "no reason given"
	}
	return fmt.Sprint(cause)
}
