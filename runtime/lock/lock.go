// Package lock has mutexes, read-write locks, semaphores and latches that span processes.
//
// A hold is a lease, which the client renews until it is unlocked. The lease is the owner, not a
// goroutine, so it can be passed around. If it is lost, its context ends before a rival can enter.
// Waiters are served in order of arrival.
//
// The handles here are cheap values that generated code makes. They are safe for concurrent use.
package lock

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"time"
)

//go:embed lua
var lua embed.FS

// The errors of locks. Test for them with errors.Is.
var (
	// ErrBusy means that somebody else has the lock, or is ahead in the queue for it. A wait that
	// runs out matches context.DeadlineExceeded as well. An outage never matches ErrBusy.
	ErrBusy = errors.New("lock is busy")

	// ErrLost means that a hold ended before it was unlocked, so that another may have begun.
	ErrLost = errors.New("lock was lost")

	// ErrNotHeld means that a hold has been unlocked already.
	ErrNotHeld = errors.New("lock is not held")

	// ErrAlreadyHeld means that the context comes from a hold of the same lock, which the call
	// would wait for forever.
	ErrAlreadyHeld = errors.New("the context already holds this lock")

	// ErrExpired means that a latch's countdown ended without reaching zero. For a latch with a TTL it
	// also means that none is known: it was never set, or has been forgotten.
	ErrExpired = errors.New("latch expired")

	errPermits      = errors.New("lock.Permits is for semaphores")
	errNotReentrant = fmt.Errorf("%w; to re-enter it, set reentrant: true in the schema", ErrAlreadyHeld)
	errUpgrade      = fmt.Errorf("%w for reading, and a read hold cannot be upgraded", ErrAlreadyHeld)
	errTimedOut     = fmt.Errorf("%w: %w", ErrBusy, context.DeadlineExceeded)
)

const (
	defaultLease = 30 * time.Second
	minLease     = 100 * time.Millisecond
	maxLease     = 100 * 365 * 24 * time.Hour // deadlines must not overflow
)

// Config holds a lock's options from the schema. The zero value has the defaults.
type Config struct {
	// Lease is how long a hold outlives a dead holder. The default is 30 s, and the least 100 ms.
	Lease time.Duration

	// Reentrant lets a context that comes from a hold take the same lock again.
	Reentrant bool

	// CounterTokens keeps the last fencing token in a key that never expires, so that tokens rise
	// even if the server's clock steps back.
	CounterTokens bool
}

// lease returns the lease with its default, or the reason why it cannot be used.
func (c Config) lease() (time.Duration, error) {
	switch {
	case c.Lease == 0:
		return defaultLease, nil
	case c.Lease < minLease || c.Lease > maxLease:
		return 0, fmt.Errorf("a lease is %v to 100 years, not %v", minLease, c.Lease)
	}
	return c.Lease, nil
}
