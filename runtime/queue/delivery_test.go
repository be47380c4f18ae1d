package queue_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func TestDeliveryIsSettledOnceEvenOnAnEndedContext(t *testing.T) {
	each(t, func(t *rig) {
		ended, cancel := context.WithCancel(t.ctx)
		cancel()
		q := t.jobs(config{Backoff: time.Hour})
		must.Get(q.OfferAll(t.ctx, upTo(3)))
		ds := must.Get(q.PollN(t.ctx, 3))
		for _, err := range []error{ds[0].Ack(ended), ds[1].Nack(ended, nil), ds[2].Release(ended)} {
			if !errors.Is(err, runtime.ErrOutcomeUnknown) { // on a slow machine
				t.ok(err)
			}
		}
		for _, d := range ds {
			t.fails(d.Ack(t.ctx), queue.ErrSettled)
			t.fails(d.Nack(t.ctx, errBoom), queue.ErrSettled)
			t.fails(d.Release(t.ctx), queue.ErrSettled)
		}
		t.awaitCounts(q, queue.Stats{Ready: 1, Delayed: 1})
		t.fails(errOf(q.Take(ended)), context.Canceled)
	})
}

func TestDeliveryContextKeepsValuesButNotCancellation(t *testing.T) {
	each(t, func(t *rig) {
		type key struct{}
		q := t.jobs(config{})
		must.Get(q.Offer(t.ctx, 1))
		ctx, cancel := context.WithCancel(context.WithValue(t.ctx, key{}, "v"))
		d := must.Get(q.Take(ctx))
		cancel()
		t.ok(d.Context().Err())
		t.equal(d.Context().Value(key{}), "v")
	})
}

func TestHandmadeDeliveryDoesNotPanic(t *testing.T) {
	each(t, func(t *rig) {
		d := &delivery{Value: 1}
		t.ok(d.Context().Err())
		for _, err := range []error{
			d.Ack(t.ctx), d.Nack(t.ctx, errBoom), d.Release(t.ctx),
			t.client.Atomic(t.ctx, func(tx *runtime.Tx) { d.In(tx).Ack() }),
		} {
			if !strings.Contains(fmt.Sprint(err), "did not come from a queue") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Backoff: time.Hour, MaxBackoff: 5 * time.Hour, MaxAttempts: queue.Unlimited})
		id := must.Get(q.Offer(t.ctx, 1))
		for i, hours := range []int{1, 2, 4, 5, 5, 5, 5, 5, 5, 5, 5, 100} {
			d, cause := must.Get(q.Take(t.ctx)), errBoom
			t.equal(d.Attempt, i+1)
			least := time.Duration(hours) * time.Hour
			most := least*5/4 + patience
			switch hours {
			case 5: // at the cap, the random part goes the other way
				least, most = least*4/5, least+patience
			case 100:
				cause, most = fmt.Errorf("wrapped: %w", queue.RetryAfter(errBoom, least)), least+patience
			}
			began := must.Get(t.rdb.Time(t.ctx).Result())
			t.ok(d.Nack(t.ctx, cause))
			due := must.Get(t.rdb.ZRangeWithScores(t.ctx, jobsKey+"/pending", 0, 0).Result())[0].Score
			if delay := time.UnixMilli(int64(due)).Sub(began); delay < least || delay > most {
				t.Fatalf("attempt %d backs off for %v", d.Attempt, delay)
			}
			must.Get(q.Offer(t.ctx, 2))
			t.equal(drain(t, q.Queue), []int{2})
			must.Get(q.Reschedule(t.ctx, id, 0))
		}
	})
}

func TestRedeliveriesComeWithOthersAndInTheirPlaces(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Backoff: queue.NoBackoff})
		must.Get(q.OfferAll(t.ctx, upTo(6)))
		ds := must.Get(q.PollN(t.ctx, 4))
		t.expire(ds[3].ID)
		t.ok(ds[2].Nack(t.ctx, errBoom))
		t.ok(ds[0].Release(t.ctx))
		t.ok(ds[1].Release(t.ctx))
		got := ""
		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
			for _, d := range must.Get(q.PollN(t.ctx, 10)) {
				got += fmt.Sprintf("%d#%d ", d.Value, d.Attempt)
				d.In(tx).Ack()
			}
		}))
		t.equal(got, "0#1 1#1 2#2 3#2 4#1 5#1 ")
	})
}

func TestLateSettlingLeavesTheRedeliveryAlone(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		for _, settle := range []func(*delivery) error{
			func(d *delivery) error { return d.Ack(t.ctx) },
			func(d *delivery) error { return d.Nack(t.ctx, queue.Permanent(errBoom)) },
			func(d *delivery) error { return d.Release(t.ctx) },
			func(d *delivery) error { return t.client.Atomic(t.ctx, func(tx *runtime.Tx) { d.In(tx).Ack() }) },
		} {
			must.Get(q.Offer(t.ctx, 1))
			late := must.Get(q.Take(t.ctx))
			t.expire(late.ID)
			t.equal(t.counts(q), queue.Stats{Ready: 1})
			again := must.Get(q.Take(t.ctx))
			t.fails(settle(late), queue.ErrLost)
			t.equal(t.counts(q), queue.Stats{Leased: 1})
			t.ok(again.Ack(t.ctx))
		}
	})
}

func TestCutOffHolderIsToldBeforeTheRedelivery(t *testing.T) {
	r, far, proxy := proxied(t)
	q := r.jobs(config{})
	must.Get(q.Offer(r.ctx, 1))
	late := must.Get(queue.New(far, jobs, config{Lease: time.Second}).Take(r.ctx))
	proxy.BlackHole()
	again := must.Get(q.Take(r.ctx))
	r.fails(late.Context().Err(), context.Canceled)
	r.fails(context.Cause(late.Context()), queue.ErrLost)
	proxy.Heal()
	r.fails(late.Ack(r.ctx), queue.ErrLost)
	r.ok(again.Ack(r.ctx))
}

func TestRenewalNoticesADeletedQueue(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Lease: time.Second})
		must.Get(q.Offer(t.ctx, 1))
		d := must.Get(q.Take(t.ctx))
		t.ok(t.rdb.FlushAll(t.ctx).Err())
		await(t, d.Context().Done())
		t.fails(context.Cause(d.Context()), queue.ErrLost)
		t.equal(t.keys(), []string{})
	})
}

func TestClaimThatNobodyAwaitsCostsNoAttempt(t *testing.T) {
	r, far, proxy := proxied(t)
	q, slow := r.jobs(config{}), queue.New(far, jobs, config{Lease: time.Hour})
	must.Get(slow.PollN(r.ctx, 1)) // loads the script
	must.Get(q.Offer(r.ctx, 1))
	trap := proxy.StallReply(redistest.Scripts)
	ctx, cancel := context.WithCancel(r.ctx)
	taken := start(func() error { return errOf(slow.Take(ctx)) })
	r.awaitCounts(q, queue.Stats{Leased: 1})
	cancel()
	r.fails(await(r, taken), context.Canceled)
	trap.Release()
	r.equal(must.Get(q.Take(r.ctx)).Attempt, 1)
}

func TestReplyThatOutlastsItsLeaseIsNotDelivered(t *testing.T) {
	r, far, proxy := proxied(t)
	q, slow := r.jobs(config{}), queue.New(far, jobs, config{Lease: 100 * time.Millisecond})
	must.Get(slow.PollN(r.ctx, 1)) // loads the script
	id := must.Get(q.Offer(r.ctx, 1))
	trap := proxy.StallReply(redistest.Scripts)
	polled := start(func() error { return errOf(slow.PollN(r.ctx, 1)) })
	redistest.Eventually(t, func(ctx context.Context) error { return r.rdb.HGet(ctx, jobsKey+"/state", id).Err() })
	rival := must.Get(q.Take(r.ctx))
	trap.Release()
	r.fails(await(r, polled), queue.ErrLost)
	r.ok(rival.Ack(r.ctx))
}

func TestCloseGivesBackDeliveriesAndEndsWaits(t *testing.T) {
	each(t, func(t *rig) {
		c := t.newClient(t.rdb)
		q := queue.New(c, jobs, config{Lease: time.Hour, Capacity: 1})
		must.Get(q.Offer(t.ctx, 1))
		d := must.Get(q.Take(t.ctx))
		taking := start(func() error { return errOf(queue.New(c, runtime.Name{Object: "Idle"}, config{}).Take(t.ctx)) })
		offering := start(func() error { return errOf(q.Offer(t.ctx, 2)) })
		t.awaitListener("rgen:v1:queue:{Idle}/wake")
		t.awaitListener(jobsKey + "/room")
		t.ok(c.Close())
		t.fails(await(t, taking), runtime.ErrClosed)
		t.fails(await(t, offering), runtime.ErrClosed)
		t.fails(context.Cause(d.Context()), runtime.ErrClosed)
		t.fails(d.Ack(t.ctx), queue.ErrLost)
		t.equal(must.Get(t.jobs(config{}).PollN(t.ctx, 2))[0].Attempt, 2)
	})
}

func TestHooksFollowAMessage(t *testing.T) {
	each(t, func(t *rig) {
		seen := make(chan string, 10)
		c := t.newClient(t.rdb, runtime.Observe(runtime.Hooks{
			Inject: func(_ context.Context, headers map[string]string) { headers["trace"] = "t1" },
			Start: func(ctx context.Context, op runtime.Operation) (context.Context, func(error)) {
				return ctx, func(err error) { seen <- fmt.Sprint(op.Object, " ", op.Name, " ", op.Headers, " ", err) }
			},
			Event: func(e runtime.Event) { seen <- string(e.Type) },
		}))
		q := queue.New(c, jobs, config{MaxAttempts: 1})
		must.Get(q.Offer(t.ctx, 1, queue.Header("k", "v")))
		stop := consume(t, q, func(context.Context, *delivery) error { return errBoom })
		for _, want := range []string{"Jobs Offer map[] <nil>", "delivered", "Jobs Handle map[k:v trace:t1] boom", "dead-lettered"} {
			t.equal(await(t, seen), want)
		}
		t.ok(stop())
	})
}
