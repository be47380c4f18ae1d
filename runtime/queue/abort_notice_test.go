package queue_test

import (
	"context"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/queue"
)

// With a lease of an hour, no renewal can be what brings the news.
func TestAbortReachesADeliveryBeforeItsNextRenewal(t *testing.T) {
	each(t, func(t *rig) {
		q, other := t.jobs(config{}), queue.New(t.newClient(t.rdb), jobs, config{})
		for _, listening := range []bool{false, true} {
			id := must.Get(q.Offer(t.ctx, 1))
			d := must.Get(q.Take(t.ctx))
			if listening {
				d.Context()
				t.awaitListener(jobsKey + "/abort")
			}
			t.equal(must.Get(other.Abort(t.ctx, id)), true)
			await(t, d.Context().Done())
			t.fails(context.Cause(d.Context()), queue.ErrAborted)
			t.fails(d.Ack(t.ctx), queue.ErrAborted)
			await(t, d.Done())
		}
		t.equal(t.counts(q), queue.Stats{})
	})
}

func TestAbortedHandlerThatHearsNothingIsToldByItsRenewalAndKeepsItsPlaceForALease(t *testing.T) {
	r, deaf, proxy := proxied(t)
	proxy.DropMessages()
	c := config{Lease: 2 * time.Second, MaxActive: 1}
	q, running, finish := r.jobs(c), make(chan context.Context, 1), make(chan struct{})
	ids := must.Get(q.OfferAll(r.ctx, upTo(2)))
	stop := consume(r, queue.New(deaf, jobs, c), func(ctx context.Context, _ *delivery) error {
		running <- ctx
		<-finish
		return nil
	})
	ctx, began := await(r, running), time.Now()
	must.Get(q.Abort(r.ctx, ids[0]))
	await(r, ctx.Done())
	r.fails(context.Cause(ctx), queue.ErrAborted)
	next := must.Get(q.Take(r.ctx))
	r.equal([]any{next.Value, time.Since(began) >= c.Lease}, []any{1, true})
	close(finish)
	r.ok(stop())
}

func TestAbortThatOvertakesTheReplyToAClaimReachesTheHandler(t *testing.T) {
	for _, name := range []string{"as a notice", "as a resubscription"} {
		t.Run(name, func(t *testing.T) {
			r, slow, proxy := proxied(t)
			q, other := r.jobs(config{}), queue.New(slow, jobs, config{Lease: time.Hour})
			ids := must.Get(q.OfferAll(r.ctx, upTo(2)))
			must.Get(other.Take(r.ctx)).Context() // so that the client has subscribed before the consumer starts
			r.awaitListener(jobsKey + "/abort")

			trap := proxy.StallReply(redistest.Containing(jobsKey + "/paused"))
			stop := consume(r, other, func(ctx context.Context, _ *delivery) error {
				<-ctx.Done()
				return nil
			})
			trap.Wait()
			if name == "as a resubscription" {
				proxy.DropMessages()
			}
			r.equal(must.Get(q.Abort(r.ctx, ids[1])), true)
			if name == "as a resubscription" {
				proxy.CutPubSub()
			}
			time.Sleep(500 * time.Millisecond) // for the news to come first
			trap.Release()
			r.awaitCounts(q, queue.Stats{Leased: 1})
			r.ok(stop())
		})
	}
}
