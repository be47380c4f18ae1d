package queuestore

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

// offerWindow is how many messages are on their way to the partitions at once.
const offerWindow = 16 * chunkMessages

// across calls do for each stored queue of q, all at once.
func across[R any](q *Queue, do func(p *Queue) (R, error)) ([]R, error) {
	return core.Across(&q.Object, func(i int) (R, error) { return do(q.Partition(i)) })
}

// runAcross makes a whole call of the public API that is one step in each stored queue, and returns their replies.
func (q *Queue) runAcross(ctx context.Context, verb string, step script.Step) (replies []string, err error) {
	err = q.Object.Do(ctx, verb, func(ctx context.Context) error {
		replies, err = across(q, func(p *Queue) (string, error) { return p.send(ctx, p.own(step)) })
		return err
	})
	return replies, err
}

// addAcross is Add for sealed messages of a spread queue. Some after those that it counts may have been added too.
func (q *Queue) addAcross(ctx context.Context, o Offer, messages []Message) (added int, err error) {
	if len(messages) == 1 {
		p := q.PartitionOf(o, &messages[0])
		if q.mayHaveFloated(o, &messages[0]) {
			if p, err = q.Locate(ctx, messages[0].ID); err != nil {
				return 0, err
			}
		}
		return p.addSealed(ctx, o, messages)
	}
	for window := range slices.Chunk(messages, offerWindow) {
		shares, places := map[*Queue][]Message{}, map[*Queue][]int{}
		for i := range window {
			p := q.PartitionOf(o, &window[i])
			shares[p], places[p] = append(shares[p], window[i]), append(places[p], i)
		}
		certain, err := across(q, func(p *Queue) (int, error) {
			n, err := p.addSealed(ctx, o, shares[p])
			if err != nil {
				return places[p][n], err
			}
			return len(window), nil
		})
		if added += slices.Min(certain); err != nil {
			return added, err
		}
	}
	return added, nil
}

// foundAcross sends a step to each stored queue, and reports whether any had its target.
func (q *Queue) foundAcross(ctx context.Context, step script.Step) (bool, error) {
	found, err := across(q, func(p *Queue) (bool, error) {
		_, err := p.send(ctx, p.own(step))
		if errors.Is(err, ErrNotFound) {
			return false, nil
		}
		return err == nil, err
	})
	return err == nil && slices.Contains(found, true), err
}

// paged reads a page of up to count items. In a spread queue it goes through one partition after the other,
// and its cursor is the number of a partition, a space and that one's cursor.
func paged[T any](q *Queue, after string, count int, read func(p *Queue, after string, count int) ([]T, string, error)) (items []T, next string, _ error) {
	if !q.Spread() {
		return read(q, after, count)
	}
	number, after, _ := strings.Cut(after, " ")
	for i := max(int(script.Int(number)), 0); i < q.Object.Partitions; i, after = i+1, "" {
		if len(items) >= count {
			return items, strconv.Itoa(i) + " ", nil
		}
		some, next, err := read(q.Partition(i), after, count-len(items))
		if items = append(items, some...); err != nil || next != "" {
			return items, strconv.Itoa(i) + " " + next, err
		}
	}
	return items, "", nil
}

// merged yields the jobs of all partitions. Those of each keep their order, and otherwise the earliest goes first.
func (q *Queue) merged(of func(p *Queue) iter.Seq2[Job, error]) iter.Seq2[Job, error] {
	type head struct {
		Job
		next func() (Job, error, bool)
	}
	return func(yield func(Job, error) bool) {
		var heads []head // in order
		advance := func(next func() (Job, error, bool)) bool {
			job, err, ok := next()
			if err != nil {
				yield(Job{}, err)
			} else if ok {
				at, _ := slices.BinarySearchFunc(heads, job, func(h head, j Job) int { return cmp.Or(h.Time.Compare(j.Time), -1) })
				heads = slices.Insert(heads, at, head{job, next})
			}
			return err == nil
		}
		for _, p := range q.Partitions() {
			next, stop := iter.Pull2(of(p))
			defer stop()
			if !advance(next) {
				return
			}
		}
		for len(heads) > 0 {
			first := heads[0]
			if heads = slices.Delete(heads, 0, 1); !yield(first.Job, nil) || !advance(first.next) {
				return
			}
		}
	}
}

// inTurn yields what each stored queue has, one after the other, up to the first error.
func inTurn[T any](q *Queue, of func(p *Queue) iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, p := range q.Partitions() {
			for item, err := range of(p) {
				if !yield(item, err) || err != nil {
					return
				}
			}
		}
	}
}

// removeDeadAcross is RemoveDead for a spread queue.
func (q *Queue) removeDeadAcross(ctx context.Context, which Letters, requeue bool) iter.Seq2[Totals, error] {
	if which.home > 0 && which.home <= q.Object.Partitions {
		return q.Partition(which.home-1).RemoveDead(ctx, which, requeue)
	}
	return func(yield func(Totals, error) bool) {
		var sum Totals
		for _, p := range q.Partitions() {
			before := sum
			for totals, err := range p.RemoveDead(ctx, which, requeue) {
				if sum = (Totals{before.Done + totals.Done, before.Kept + totals.Kept, before.Outdated + totals.Outdated}); !yield(sum, err) || err != nil {
					return
				}
			}
		}
	}
}
