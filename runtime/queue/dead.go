package queue

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
)

// The bounds of a page of dead letters. Its size is judged from the letters before it.
const (
	pageLetters = 50
	pageSize    = 1 << 20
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

	entry string // in the stream
}

// DeadLetters yields the dead letters, oldest first, a page at a time. It leaves out those that
// die after it has begun, so it is safe to requeue each as it comes.
func (q Queue[V]) DeadLetters(ctx context.Context) iter.Seq2[DeadLetter[V], error] {
	return func(yield func(DeadLetter[V], error) bool) {
		e := q.core()
		read := func(args ...any) ([]redis.XMessage, bool) {
			cmd := redis.NewXMessageSliceCmd(ctx, args...)
			if err := e.obj.Read(ctx, "DeadLetters", cmd); err != nil {
				yield(DeadLetter[V]{}, err)
				return nil, false
			}
			return cmd.Val(), len(cmd.Val()) > 0
		}
		last, more := read("xrevrange", e.deadKey(), "+", "-", "count", 1)
		for from, largest := "-", pageSize; more; {
			var page []redis.XMessage
			page, more = read("xrange", e.deadKey(), from, last[0].ID, "count", min(1+pageSize/(largest+1), pageLetters))
			largest = 0
			for _, entry := range page {
				letter := q.letter(entry)
				if !yield(letter, nil) || entry.ID == last[0].ID {
					return
				}
				from, largest = "("+entry.ID, max(largest, len(letter.Payload))
			}
		}
	}
}

func (q Queue[V]) letter(entry redis.XMessage) DeadLetter[V] {
	field := func(name string) string {
		text, _ := entry.Values[name].(string)
		return text
	}
	millis, _, _ := strings.Cut(entry.ID, "-")
	l := DeadLetter[V]{
		ID:       field("id"),
		Attempts: int(script.Int(field("attempts"))),
		Reason:   field("reason"),
		Time:     time.UnixMilli(script.Int(millis)).UTC(),
		entry:    entry.ID,
	}
	if l.Headers, _, l.Payload, l.Err = envelope.Open(field("envelope")); l.Err != nil {
		return l
	}
	if value, err := core.Decode(q.codec, l.Payload); err != nil {
		l.Err = err
	} else {
		l.Value = value
	}
	return l
}

// RequeueDead puts a letter at the end of the queue with no attempts counted, even if the queue is
// at its capacity. It returns false if the letter is gone, and ErrDuplicate if its id is in use.
func (q Queue[V]) RequeueDead(ctx context.Context, letter DeadLetter[V]) (bool, error) {
	return q.removeLetter(ctx, "RequeueDead", letter, true)
}

// DeleteDead removes a letter, and reports whether it was still there.
func (q Queue[V]) DeleteDead(ctx context.Context, letter DeadLetter[V]) (bool, error) {
	return q.removeLetter(ctx, "DeleteDead", letter, false)
}

func (q Queue[V]) removeLetter(ctx context.Context, verb string, letter DeadLetter[V], requeue bool) (bool, error) {
	e := q.core()
	if letter.entry == "" {
		return false, e.obj.Fail(verb, fmt.Errorf("the letter %q did not come from DeadLetters", letter.ID))
	}
	var removed int
	err := e.obj.Do(ctx, verb, func(ctx context.Context) (err error) {
		var kept int
		if removed, kept, err = e.removeDead(ctx, &entrySpan{letter.entry, letter.entry}, requeue, nil); kept > 0 {
			return ErrDuplicate
		}
		return err
	})
	return removed > 0 && err == nil, err
}

// entrySpan is a range of the dead letters, as queue_remove_dead.lua takes it.
type entrySpan struct{ first, last string }

// removeDead removes or requeues as many letters of a span as one script can, and moves the span on. When it
// has finished, the span's first is empty.
func (e *engine) removeDead(ctx context.Context, span *entrySpan, requeue bool, ids []string) (removed, kept int, err error) {
	args := []any{span.first, span.last, flag(requeue)}
	for _, id := range ids {
		args = append(args, id)
	}
	reply, err := e.obj.Send(ctx, write(removeDeadOp, e.keys, args...))
	if fields := script.Fields(reply); len(fields) == 4 { // there is a reply if only the replicas failed
		removed, kept, *span = int(script.Int(fields[0])), int(script.Int(fields[1])), entrySpan{fields[2], fields[3]}
	}
	return removed, kept, err
}

// PurgeDead removes all dead letters, and returns how many there were.
func (q Queue[V]) PurgeDead(ctx context.Context) (int, error) {
	e := q.core()
	reply, err := e.obj.Run(ctx, "PurgeDead", script.Step{Op: purgeOp, Keys: []string{e.deadKey()}}, nil)
	return int(script.Int(reply)), err
}
