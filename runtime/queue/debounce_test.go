package queue_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// debounced returns a queue whose key is a value's hundreds.
func (t *rig) debounced(c config) queue.Delayed[int] {
	c.OrderBy = func(n int) any { return n / 100 }
	if c.DebounceFor == 0 {
		c.DebounceFor = time.Millisecond
	}
	return t.jobs(c)
}

func TestDebounceWaitsForQuietButNoLongerThanMax(t *testing.T) {
	r, advance := onEmbedded(t)
	q := r.debounced(config{DebounceFor: 5 * time.Minute, DebounceMax: 15 * time.Minute})
	for n := range 4 {
		must.Get(q.Offer(r.ctx, n))
		r.equal(drain(r, q.Queue), []int(nil))
		advance(4 * time.Minute)
	}
	r.equal(drain(r, q.Queue), []int{3})

	must.Get(q.Offer(r.ctx, 4))
	advance(4 * time.Minute)
	r.equal(drain(r, q.Queue), []int(nil))
	advance(12 * time.Minute)
	must.Get(q.Offer(r.ctx, 100))
	advance(time.Hour)
	must.Get(q.Offer(r.ctx, 5)) // it is overdue, and keeps its place
	r.equal(drain(r, q.Queue), []int{5, 100})

	must.Get(q.Schedule(r.ctx, 6, time.Hour))
	advance(59 * time.Minute)
	r.equal(drain(r, q.Queue), []int(nil))
	advance(2 * time.Minute)
	r.equal(drain(r, q.Queue), []int{6})
	r.equal(r.keys(), []string{})
}

func TestAReplacedJobIsAbortedAndTakesNoRoom(t *testing.T) {
	each(t, func(t *rig) {
		q := t.debounced(config{Keep: time.Hour, Capacity: 2})
		first := must.Get(q.Offer(t.ctx, 1))
		must.Get(q.Offer(t.ctx, 100, queue.ID("b")))
		must.Get(q.OfferAll(t.ctx, []int{2, 101, 3}))
		t.fails(errOf(q.TryOffer(t.ctx, 200)), queue.ErrFull)
		t.ok(t.commit(func(tx *runtime.Tx) {
			q.In(tx).Offer(4, queue.ID("a"))
			q.In(tx).Offer(102, queue.ID("c"))
			q.In(tx).Offer(103)
			q.In(tx).Reschedule("c", 0)
		}))
		t.fails(errOf(q.Offer(t.ctx, 0, queue.ID("a"))), queue.ErrDuplicate)
		must.Get(q.Offer(t.ctx, 5, queue.Replace("a")))
		t.equal([]queue.State{t.job(q.Queue, first).State, t.job(q.Queue, "b").State}, []queue.State{queue.StateAborted, queue.StateAborted})
		t.equal(must.Get(q.Take(t.ctx)).Value+must.Get(q.Take(t.ctx)).Value, 5+103)
		t.equal(must.Get(q.Len(t.ctx)), 2)
	})
}

func TestAnOlderValueNeverRunsAfterANewerOffer(t *testing.T) {
	each(t, func(t *rig) {
		q := t.debounced(config{Backoff: time.Hour})
		must.Get(q.Offer(t.ctx, 0))
		d := must.Get(q.Take(t.ctx))
		for n, end := range []func() error{
			func() error { return d.Ack(t.ctx) },
			func() error { return d.Nack(t.ctx, errBoom) },
			func() error { return d.Nack(t.ctx, queue.Snooze(time.Hour)) },
			func() error { return d.Release(t.ctx) },
			func() error { t.expire(d.ID); return nil },
			func() error { return d.Nack(t.ctx, queue.Permanent(errBoom)) },
		} {
			must.Get(q.OfferAll(t.ctx, []int{99, n + 1}))
			t.awaitCounts(q, queue.Stats{Ready: 1, Leased: 1})
			t.equal(drain(t, q.Queue), []int(nil)) // not during the run
			t.ok(end())
			d = must.Get(q.Take(t.ctx))
			t.equal([]int{d.Value, d.Attempt}, []int{n + 1, 1})
		}
		t.fails(errOf(q.RequeueDead(t.ctx, letters(t, q.Queue)[0])), queue.ErrOutdated)

		t.ok(d.Nack(t.ctx, errBoom)) // the newest backs off, until it is replaced
		t.equal(t.counts(q), queue.Stats{Delayed: 1, Dead: 1})
		must.Get(q.Offer(t.ctx, 7))
		t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom)))
		t.equal(must.Get(q.RequeueDead(t.ctx, letters(t, q.Queue)[1])), true)
		t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom)))

		must.Get(q.Offer(t.ctx, 8))
		t.ok(must.Get(q.Take(t.ctx)).Ack(t.ctx))
		t.fails(errOf(q.RequeueDead(t.ctx, letters(t, q.Queue)[1])), queue.ErrOutdated) // although nothing else is left of the key

		must.Get(q.Offer(t.ctx, 9))
		t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom)))
		t.equal(must.Get(q.PurgeDead(t.ctx)), 3)
		t.equal(t.keys(), []string{})
	})
}

func TestDebounceAndFailuresWorkOverPartitions(t *testing.T) {
	each(t, func(t *rig) {
		const keys = 12
		q := queue.New(t.client, runtime.Name{Object: "Jobs", Partitions: 4}, config{
			OrderBy: func(n int) any { return n % keys }, DebounceFor: time.Millisecond, Failures: true, Keep: time.Hour,
		})
		must.Get(q.OfferAll(t.ctx, upTo(2*keys)))
		for range keys {
			t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom)))
		}
		var died []int
		for range keys {
			died = append(died, must.Get(queue.FailuresOf(q).Take(t.ctx)).Value.Value)
		}
		slices.Sort(died)
		t.equal(died, upTo(2 * keys)[keys:])
		t.equal([]int{must.Get(q.PurgeKept(t.ctx)), must.Get(q.PurgeDead(t.ctx))}, []int{2 * keys, keys})
	})
}
