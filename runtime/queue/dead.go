package queue

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
)

// DeadLetter is a message that ran out of attempts or could not be decoded. It stays until it is
// requeued or deleted. Its id is free meanwhile, so several letters can have the same.
type DeadLetter[V any] struct {
	ID       string
	Value    V      // the zero value if Err is set
	Err      error  // why Payload cannot be decoded, or nil
	Payload  []byte // as stored
	Headers  map[string]string
	Attempts int
	Reason   string
	Time     time.Time // of its death, on Redis's clock

	itself queuestore.Letters
}

// DeadLetters yields the dead letters, oldest first, a page at a time. It leaves out those that
// die after it has begun, so it is safe to requeue each as it comes.
func (q Queue[V]) DeadLetters(ctx context.Context) iter.Seq2[DeadLetter[V], error] {
	return func(yield func(DeadLetter[V], error) bool) {
		for s, err := range q.store().DeadLetters(ctx) {
			var letter DeadLetter[V]
			if err == nil {
				j := q.job(s)
				letter = DeadLetter[V]{j.ID, j.Value, j.Err, s.Payload, j.Headers, j.Attempt, j.LastError, j.Time, s.Itself()}
			}
			if !yield(letter, err) {
				return
			}
		}
	}
}

// RequeueDead puts a letter at the end of the queue with no attempts counted, even if the queue is
// at its capacity. It returns false if the letter is gone, ErrDuplicate if its id is in use, and
// ErrOutdated if its key has had a newer offer under debounce.
func (q Queue[V]) RequeueDead(ctx context.Context, letter DeadLetter[V]) (bool, error) {
	return q.removeLetter(ctx, "RequeueDead", letter, true)
}

// DeleteDead removes a letter, and reports whether it was still there.
func (q Queue[V]) DeleteDead(ctx context.Context, letter DeadLetter[V]) (bool, error) {
	return q.removeLetter(ctx, "DeleteDead", letter, false)
}

func (q Queue[V]) removeLetter(ctx context.Context, verb string, letter DeadLetter[V], requeue bool) (bool, error) {
	o := &q.store().Object
	if letter.itself.IsZero() {
		return false, o.Fail(verb, fmt.Errorf("the letter %q did not come from DeadLetters", letter.ID))
	}
	for totals, err := range q.store().RemoveDead(ctx, letter.itself, requeue) {
		if totals.Outdated > 0 {
			err = o.Fail(verb, ErrOutdated)
		} else if totals.Kept > 0 {
			err = o.Fail(verb, ErrDuplicate)
		}
		if totals.Done > 0 || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// PurgeDead removes all dead letters, and returns how many there were.
func (q Queue[V]) PurgeDead(ctx context.Context) (int, error) { return q.store().PurgeDead(ctx) }
