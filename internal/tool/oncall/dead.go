package oncall

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// A DeadFilter chooses dead letters.
type DeadFilter struct {
	Group *string
	IDs   []string  // each must be that of a letter; none means all
	Until time.Time // the latest death; zero for now
	Exact bool      // the letters with the ids died at Until, so they need not be searched for
	CutAt int       // as in a Page
}

// DeadLetters are the dead letters that some queues had when they were counted. Letters that die
// later, such as while a question is being answered, are left alone.
type DeadLetters struct {
	Label   string // the queue, with its params and group
	Count   int
	Until   time.Time
	Queues  []DeadQueue
	Partial bool // the search for queues stopped at the scan limit

	SkipCompensations bool // Purge also deletes the runs that have one left

	filter DeadFilter
}

// A DeadQueue is one of the queues of DeadLetters.
type DeadQueue struct {
	QueueHandle
	Count int

	spans []queuestore.Letters
	found []Message // by their ids
}

// DeadLetters counts the letters of every instance that the target includes. A topic needs a group,
// unless it has only one.
func (s *Session) DeadLetters(ctx context.Context, t Target, filter DeadFilter) (*DeadLetters, error) {
	d := &DeadLetters{Label: QueueHandle{Target: t, Group: filter.Group}.String(), filter: filter}
	instances := []Target{t}
	if !t.Complete() {
		search := s.newSearch(instances)
		search.deadOnly = true
		if err := search.findAll(ctx); err != nil {
			return nil, s.explain(err)
		}
		found := search.found[t.Object]
		if found.refusal != "" {
			return nil, errors.New(found.refusal)
		}
		instances, d.Partial = nil, search.stopped
		for _, c := range found.worst() {
			instances = append(instances, instanceOf(t.Object, c.values))
		}
	}
	var lacking error // the group may be known to only some instances
	for _, instance := range instances {
		h, err := s.Queue(ctx, instance, filter.Group)
		if errors.Is(err, errNoGroup) {
			lacking = err
			continue
		}
		if err == nil {
			err = d.add(ctx, h)
		}
		if err != nil {
			return nil, s.explain(err)
		}
	}
	if len(d.Queues) == 0 && lacking != nil {
		return nil, lacking
	}
	if t.Complete() {
		d.Label = d.Queues[0].String()
	}
	return d, d.checkIDs()
}

func (d *DeadLetters) add(ctx context.Context, h QueueHandle) error {
	counts, err := h.counts(ctx)
	if err != nil {
		return err
	}
	until := d.filter.Until
	if until.IsZero() {
		if until, err = h.session.now(ctx, h.Key); err != nil {
			return err
		}
	}
	q := DeadQueue{QueueHandle: h, Count: counts.Dead, spans: []queuestore.Letters{queuestore.DiedBetween(time.Time{}, until, nil)}}
	if ids := d.filter.IDs; d.filter.Exact {
		q.Count, q.spans = len(ids), []queuestore.Letters{queuestore.DiedBetween(until, until, ids)}
	} else if len(ids) > 0 {
		if q.found, err = h.lettersByID(ctx, ids, Page{Limit: everything, CutAt: d.filter.CutAt}, until); err != nil {
			return err
		}
		q.Count, q.spans = len(q.found), nil
		for _, m := range slices.CompactFunc(slices.Clone(q.found), func(a, b Message) bool { return a.Time.Equal(b.Time) }) {
			q.spans = append(q.spans, queuestore.DiedBetween(m.Time, m.Time, ids))
		}
	}
	d.Queues, d.Count, d.Until = append(d.Queues, q), d.Count+q.Count, until
	return nil
}

func (d *DeadLetters) checkIDs() error {
	for _, id := range d.filter.IDs {
		has := func(q DeadQueue) bool {
			return slices.ContainsFunc(q.found, func(m Message) bool { return m.ID == id })
		}
		if !d.filter.Exact && !slices.ContainsFunc(d.Queues, has) {
			return fmt.Errorf("%s has no dead letter with the id %s", d.Label, phrase.Quote(id))
		}
	}
	return nil
}

// List returns up to limit letters of one of the Queues, oldest first.
func (d *DeadLetters) List(ctx context.Context, q DeadQueue, limit int) ([]Message, error) {
	if len(d.filter.IDs) > 0 {
		return q.found[:min(limit, len(q.found))], nil
	}
	letters, _, err := q.Messages(ctx, "dead", Page{Limit: min(limit, q.Count), CutAt: d.filter.CutAt})
	return letters, err
}

// Requeue puts the letters at the end of their queues, and returns how many, after an error too. One
// whose id is in use there stays dead, which is an error. Progress may be nil.
func (d *DeadLetters) Requeue(ctx context.Context, progress func(done int)) (int, error) {
	totals, err := d.each(ctx, true, progress)
	if err == nil && totals.Outdated > 0 {
		err = fmt.Errorf("%d stayed dead, %d of them because a newer value has been offered for the same key", totals.Kept, totals.Outdated)
	} else if err == nil && totals.Kept > 0 {
		err = fmt.Errorf("%d stayed dead, because a message with the same id is in the queue", totals.Kept)
	}
	return totals.Done, err
}

// Purge is Requeue that deletes the letters. A run with a compensation that has not run stays dead, which is an error.
func (d *DeadLetters) Purge(ctx context.Context, progress func(done int)) (int, error) {
	if len(d.Queues) > 0 && d.Queues[0].IsWorkflow() {
		return d.discardRuns(ctx, progress)
	}
	totals, err := d.each(ctx, false, progress)
	return totals.Done, err
}

// each stops only between steps when ctx ends, so that the count is exact.
func (d *DeadLetters) each(ctx context.Context, requeue bool, progress func(done int)) (sum queuestore.Totals, _ error) {
	for _, q := range d.Queues {
		for _, span := range q.spans {
			before := sum
			for totals, err := range q.queue.RemoveDead(context.WithoutCancel(ctx), span, requeue) {
				sum = queuestore.Totals{Done: before.Done + totals.Done, Kept: before.Kept + totals.Kept, Outdated: before.Outdated + totals.Outdated}
				if err != nil {
					return sum, q.session.explain(err)
				}
				if progress != nil {
					progress(sum.Done)
				}
				if ctx.Err() != nil && sum.Done+sum.Kept < d.Count {
					return sum, context.Cause(ctx)
				}
			}
		}
	}
	return sum, nil
}
