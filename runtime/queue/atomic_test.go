package queue_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
)

func TestHandlerCommitsItsEffectsWithItsAck(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Backoff: queue.NoBackoff})
		paid := queue.NewTopic(t.client, runtime.Name{Object: "Paid"}, config{Groups: []string{"billing", "email"}})
		must.Get(q.OfferAll(t.ctx, upTo(3)))
		stop := consume(t, q.Queue, func(ctx context.Context, d *delivery) error {
			return t.client.Atomic(ctx, func(tx *runtime.Tx) {
				paid.In(tx).Publish(d.Value)
				d.In(tx).Ack()
				if d.Attempt == 1 {
					q.In(tx).Cancel("absent")
				}
			})
		})
		t.awaitCounts(q, queue.Stats{})
		t.ok(stop())
		t.equal(drain(t, paid.Group("billing")), upTo(3))
		t.equal(drain(t, paid.Group("email")), upTo(3))
	})
}

func TestCommitSeesItsOwnSteps(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Capacity: 2})
		must.Get(q.Offer(t.ctx, 0, queue.ID("x")))
		d := must.Get(q.Take(t.ctx))
		commit := func(tx *runtime.Tx) {
			q.In(tx).Cancel(q.In(tx).Offer(1))
			q.In(tx).Reschedule(q.In(tx).ScheduleAt(2, time.Now().Add(time.Hour)), 0)
			d.In(tx).Ack()
			q.In(tx).Schedule(3, time.Hour, queue.ID("x"))
			q.In(tx).Offer(4, queue.Replace("x"))
		}
		t.fails(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
			commit(tx)
			q.In(tx).Offer(5)
		}), queue.ErrFull)
		t.equal(t.counts(q), queue.Stats{Leased: 1})
		t.ok(d.Context().Err())

		t.ok(t.client.Atomic(t.ctx, commit))
		t.fails(d.Context().Err(), context.Canceled)
		t.fails(t.client.Atomic(t.ctx, func(tx *runtime.Tx) { d.In(tx).Ack() }), queue.ErrSettled)
		t.equal(drain(t, q.Queue), []int{2, 4})
	})
}

func TestStepTakesItsValueAtOnce(t *testing.T) {
	each(t, func(t *rig) {
		q := queue.New(t.client, jobs, queue.Config[[]byte]{Codec: codec.Raw[[]byte]()})
		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
			buffer := make([]byte, 1)
			for _, buffer[0] = range []byte("ab") {
				q.In(tx).Offer(buffer)
			}
		}))
		t.equal(drain(t, q), [][]byte{{'a'}, {'b'}})
	})
}

func TestARenewalThatFollowsACommittedAckIsNoLoss(t *testing.T) {
	r, slow, proxy := proxied(t)
	q, next := queue.New(slow, jobs, config{Lease: 3 * time.Second}), queue.New(slow, runtime.Name{Object: "Next"}, config{})
	must.Get(q.Offer(r.ctx, 1))
	trap := proxy.StallReply(redistest.Containing("{Next}"))
	running, committed := make(chan context.Context, 1), make(chan error, 1)
	stop := consume(r, q, func(ctx context.Context, d *delivery) error {
		running <- ctx
		err := slow.Atomic(ctx, func(tx *runtime.Tx) {
			d.In(tx).Ack()
			next.In(tx).Offer(d.Value)
		})
		committed <- errors.Join(err, context.Cause(ctx))
		return nil
	})
	ctx := await(r, running)
	trap.Wait()
	r.awaitCounts(r.jobs(config{}), queue.Stats{})
	// The first may only load the script. A third shows that the refusal of the second was not believed.
	renewals := proxy.Count(func(c redistest.Command) bool {
		return redistest.Scripts(c) && !redistest.Containing("/dead")(c) // which a claim names
	})
	for renewals() < 3 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	trap.Release()
	r.ok(await(r, committed))
	r.ok(stop())
}
