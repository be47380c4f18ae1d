package queue_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func (t *rig) commit(build func(*runtime.Tx)) error { return t.client.Atomic(t.ctx, build) }

func TestAStageHandsOverToABatchAtomically(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Batches: true, Capacity: 4})
		b := q.Batch("b")
		must.Get(q.Offer(t.ctx, 0))
		d := must.Get(q.Take(t.ctx))
		handOver := func(last func(*runtime.Tx)) error {
			return t.commit(func(tx *runtime.Tx) {
				d.In(tx).Ack()
				q.In(tx).Offer(1, queue.ID("outside"))
				b.In(tx).Add(2, queue.ID("a"))
				b.In(tx).Add(-2, queue.ID("a"))
				b.In(tx).Add(3)
				last(tx)
				b.In(tx).Seal()
			})
		}
		t.fails(handOver(func(tx *runtime.Tx) { b.In(tx).Add(0, queue.ID("outside")) }), queue.ErrDuplicate)
		t.fails(handOver(func(tx *runtime.Tx) { q.In(tx).Offer(0, queue.ID("a")) }), queue.ErrDuplicate)
		t.fails(handOver(func(tx *runtime.Tx) { q.In(tx).Offer(0); b.In(tx).Add(0) }), queue.ErrFull)
		t.fails(handOver(func(tx *runtime.Tx) { b.In(tx).Seal(); b.In(tx).Add(0) }), queue.ErrSealed)
		t.fails(errOf(b.Status(t.ctx)), queue.ErrNotFound)

		t.ok(handOver(func(tx *runtime.Tx) { q.In(tx).Offer(4) }))
		t.equal(drain(t, q.Queue), []int{1, 2, 3, 4})
		t.equal(drain(t, q.Batches()), []queue.BatchStatus{ended("b", 2, 0, 0)})
	})
}

func TestOnlyARunningMemberAddsToItsSealedBatch(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Batches: true})
		b, other := q.Batch("b"), q.Batch("other")
		t.ok(b.Add(t.ctx, 1))
		t.ok(other.Add(t.ctx, -1))
		t.ok(b.Seal(t.ctx))
		member, stranger := must.Get(q.Take(t.ctx)), must.Get(q.Take(t.ctx))
		t.fails(b.Add(t.ctx, 0), queue.ErrSealed)
		t.fails(b.Add(stranger.Context(), 0), queue.ErrSealed)

		// The last member's ack comes first, and must not end the batch.
		t.ok(t.commit(func(tx *runtime.Tx) { member.In(tx).Ack(); b.In(tx).Add(2) }))
		t.equal(must.Get(b.Status(t.ctx)), queue.BatchStatus{ID: "b", Total: 2, Done: 1, Sealed: true})

		lost := must.Get(q.Take(t.ctx))
		t.expire(lost.ID)
		again := must.Get(q.Take(t.ctx))
		t.fails(b.Add(lost.Context(), 0), queue.ErrLost)
		t.ok(again.Release(t.ctx))

		stop := consume(t, q.Queue, func(ctx context.Context, d *delivery) error {
			if d.Value < 5 {
				return b.Add(ctx, d.Value+1)
			}
			return nil
		})
		t.equal(must.Get(b.Wait(t.ctx)), ended("b", 5, 0, 0))
		t.ok(stop())
		t.equal(drain(t, q.Batches()), []queue.BatchStatus{ended("b", 5, 0, 0)})
	})
}

func TestAnAbortShowsAndCannotLoseToTheFanOut(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Batches: true})
		early, late := q.Batch("early"), q.Batch("aborted")
		t.ok(early.Abort(t.ctx))
		t.fails(early.Add(t.ctx, 1), queue.ErrSealed)

		t.ok(late.Add(t.ctx, 1))
		t.equal(must.Get(late.Status(t.ctx)).WasAborted, false)
		t.equal(drain(t, q.Queue), []int{1})
		t.ok(late.Abort(t.ctx))
		want := []queue.BatchStatus{aborted("early", 0, 0), aborted("aborted", 1, 0)}
		t.equal(drain(t, q.Batches()), want)
		codec := q.Batches().Codec()
		t.equal(must.Get(codec.Unmarshal(must.Get(codec.Marshal(want[1])))), want[1])
	})
}

func TestWhatNobodyWantsOfBatchesGoesAfterAMonth(t *testing.T) {
	r, advance := onEmbedded(t)
	const day = 24 * time.Hour
	q := r.jobs(config{Batches: true, Lease: 100 * day})
	unsealed, busy := q.Batch("unsealed"), q.Batch("busy")
	r.ok(unsealed.AddAll(r.ctx, upTo(3), strconv.Itoa))
	r.ok(q.Batch("unread").Seal(r.ctx))
	drain(r, q.Queue)
	r.ok(busy.Add(r.ctx, 1))
	running := must.Get(q.Take(r.ctx))

	advance(29 * day)
	drain(r, q.Queue)
	r.equal([]any{r.batches(q.Queue), must.Get(q.Batches().Len(r.ctx))}, []any{[]string{"busy", "unsealed"}, 1})
	advance(2 * day)
	drain(r, q.Queue)
	r.equal(drain(r, q.Batches()), []queue.BatchStatus{aborted("unsealed", 3, 0)})
	r.ok(running.Ack(r.ctx))
	r.equal(must.Get(busy.Status(r.ctx)), queue.BatchStatus{ID: "busy", Total: 1, Done: 1})
}
