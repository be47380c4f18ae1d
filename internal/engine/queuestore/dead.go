package queuestore

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

var (
	removeDeadOp = script.Load(lua, "queue_remove_dead", script.WritesWhenFull)
	purgeOp      = script.Load(lua, "queue_purge", script.WritesWhenFull)
)

const (
	// The bounds of a page of dead letters. Its size is judged from the letters before it.
	pageLetters = 50
	pageSize    = 1 << 20

	maxChosenLetters = 1000
)

// DeadLetters yields the letters that are there when it begins, oldest first.
func (q *Queue) DeadLetters(ctx context.Context) iter.Seq2[Job, error] {
	if q.Spread() {
		return q.merged(func(p *Queue) iter.Seq2[Job, error] { return p.DeadLetters(ctx) })
	}
	return func(yield func(Job, error) bool) {
		read := func(args ...any) ([]redis.XMessage, bool) {
			cmd := redis.NewXMessageSliceCmd(ctx, args...)
			if err := q.Object.Read(ctx, "DeadLetters", cmd); err != nil {
				yield(Job{}, err)
				return nil, false
			}
			return cmd.Val(), len(cmd.Val()) > 0
		}
		last, more := read("xrevrange", q.deadKey(), "+", "-", "count", 1)
		for from, largest := "-", pageSize; more; {
			var page []redis.XMessage
			page, more = read("xrange", q.deadKey(), from, last[0].ID, "count", min(1+pageSize/(largest+1), pageLetters))
			largest = 0
			for _, entry := range page {
				letter := readLetter(entry)
				if letter.home = q.Object.Home; !yield(letter, nil) || entry.ID == last[0].ID {
					return
				}
				from, largest = "("+entry.ID, max(largest, letter.Size)
			}
		}
	}
}

func readLetter(entry redis.XMessage) Job {
	field := func(name string) string {
		text, _ := entry.Values[name].(string)
		return text
	}
	millis, _, _ := strings.Cut(entry.ID, "-")
	letter := storedJob{field("id"), Dead, millis, field("attempts"), field("labels"), field("envelope"), field("reason"), 0}.read(0)
	letter.entry = entry.ID
	return letter
}

// Letters chooses dead letters.
type Letters struct {
	first, last string // as queue_remove_dead.lua takes them
	ids         []string
	home        int // see core.Object; zero for every partition
}

// Itself chooses one letter that DeadLetters has yielded.
func (j *Job) Itself() Letters { return Letters{first: j.entry, last: j.entry, home: j.home} }

// IsZero reports whether the letters were never chosen.
func (l Letters) IsZero() bool { return l.first == "" }

// DiedBetween chooses letters by when they died, both ends included, and by id if there are any. A zero time is no bound.
func DiedBetween(from, upTo time.Time, ids []string) Letters {
	l := Letters{first: "-", ids: ids}
	if !from.IsZero() {
		l.first = strconv.FormatInt(from.UnixMilli(), 10)
	}
	if !upTo.IsZero() {
		l.last = strconv.FormatInt(upTo.UnixMilli(), 10)
	}
	return l
}

// Totals counts dead letters.
type Totals struct {
	Done int
	Kept int // not requeued, because their ids are in use or they are outdated

	Outdated int // of the kept: their keys have had newer offers, under debounce
}

// RemoveDead requeues or deletes letters in bounded steps, oldest first. After each step it yields the
// totals so far, which also come with an error.
func (q *Queue) RemoveDead(ctx context.Context, which Letters, requeue bool) iter.Seq2[Totals, error] {
	if q.Spread() {
		return q.removeDeadAcross(ctx, which, requeue)
	}
	verb := "DeleteDead"
	if requeue {
		verb = "RequeueDead"
	}
	return func(yield func(Totals, error) bool) {
		var totals Totals
		for rest := which; !rest.IsZero(); {
			err := q.Object.Do(ctx, verb, func(ctx context.Context) error {
				if len(rest.ids) > maxChosenLetters {
					return fmt.Errorf("%w: at most %d ids can be chosen", core.ErrTooLarge, maxChosenLetters)
				}
				args := []any{rest.first, rest.last, flag(requeue)}
				for _, id := range rest.ids {
					args = append(args, id)
				}
				reply, err := q.send(ctx, step(removeDeadOp, q.keys, args...))
				if f := script.Fields(reply); len(f) == 5 { // there is a reply if only the replicas failed
					totals = Totals{totals.Done + int(script.Int(f[0])), totals.Kept + int(script.Int(f[1])), totals.Outdated + int(script.Int(f[4]))}
					rest.first, rest.last = f[2], f[3]
				}
				return err
			})
			if !yield(totals, err) || err != nil {
				return
			}
		}
	}
}

// PurgeDead removes all dead letters, and returns how many there were.
func (q *Queue) PurgeDead(ctx context.Context) (purged int, _ error) {
	for {
		replies, err := q.runAcross(ctx, "PurgeDead", step(purgeOp, q.keys))
		for _, reply := range replies {
			purged += int(script.Int(reply))
		}
		if err != nil || !slices.Contains(replies, "more") {
			return purged, err
		}
	}
}
