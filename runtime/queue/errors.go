package queue

import (
	"errors"
	"fmt"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/queuestore"
)

// The errors of queues. Test for them with errors.Is.
var (
	// ErrDuplicate means that a message with this id is ready, delayed or leased, or has ended
	// within the queue's Dedupe.
	ErrDuplicate = queuestore.ErrDuplicate

	// ErrFull means that the queue is at its capacity.
	ErrFull = queuestore.ErrFull

	// ErrLost means that a delivery's lease ended, so that another consumer may have the message.
	ErrLost = queuestore.ErrLost

	// ErrAborted means that a message was aborted. It is also the cause that ends its handler's context.
	ErrAborted = queuestore.ErrAborted

	// ErrSettled means that a delivery has had its Ack, Nack or Release already.
	ErrSettled = consume.ErrSettled

	// ErrNotFound means that the queue has no such job or batch, or no longer keeps it. It also fails
	// a commit that cancels or reschedules a message which is not waiting.
	ErrNotFound = queuestore.ErrNotFound

	// ErrDead means that a job has gone to the dead letters.
	ErrDead = queuestore.ErrDead

	// ErrNoResult means that a job was acknowledged without a result, or that Redis had no memory for the result.
	ErrNoResult = queuestore.ErrNoResult

	// ErrSealed means that a batch takes no more members.
	ErrSealed = queuestore.ErrSealed

	// ErrOutdated means that a dead letter cannot be requeued, as a newer value has been offered for its debounced key.
	ErrOutdated = queuestore.ErrOutdated

	// ErrNoGroup means that a topic has no such group.
	ErrNoGroup = queuestore.ErrNoGroup

	// ErrTrimmed means that a topic's history does not go back as far as was asked.
	ErrTrimmed = queuestore.ErrTrimmed

	// ErrNoHeader means that a message lacks the header that holds its key, tenant or priority.
	ErrNoHeader = queuestore.ErrNoHeader
)

var errHandmade = errors.New("the delivery did not come from a queue")

// Permanent marks the cause of a Nack, or a handler's error, as one that no retry will mend. The
// message goes to the dead letters at once.
func Permanent(cause error) error { return &consume.Mark{Cause: cause, Dead: true} }

// RetryAfter marks the cause of a Nack, or a handler's error, with a delay that replaces the
// backoff. The attempt still counts.
func RetryAfter(cause error, delay time.Duration) error {
	return &consume.Mark{Cause: cause, Delay: delay}
}

// Snooze, as a handler's error or the cause of a Nack, has the message come again after a delay,
// behind those that are ready by then. That is no failure, and costs no attempt.
func Snooze(delay time.Duration) error {
	return &consume.Mark{Cause: fmt.Errorf("snoozed for %v", delay), Delay: delay, Snooze: true}
}
