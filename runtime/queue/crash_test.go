package queue_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

var other = runtime.Name{Object: "Other"}

// crash plays a process that takes up to n messages and is killed. It returns their values and attempts.
func (t *rig) crash(c config, n int) (had string) {
	t.Helper()
	c.Lease = time.Hour
	for _, d := range must.Get(queue.New(t.newClient(t.rdb), jobs, c).PollN(t.ctx, n)) {
		had += fmt.Sprintf("%d#%d ", d.Value, d.Attempt)
		t.expire(d.ID)
	}
	return had
}

func TestOnlyAMessageThatRanAloneDiesOfACrash(t *testing.T) {
	each(t, func(t *rig) {
		c := config{MaxAttempts: 2}
		q := t.jobs(c)
		must.Get(q.OfferAll(t.ctx, upTo(3)))
		t.equal(t.crash(c, 9), "0#1 1#1 2#1 ")
		t.equal(t.crash(c, 9), "0#2 1#2 2#2 ")
		t.equal(t.crash(c, 9), "0#3 ")
		t.equal(drain(t, q.Queue), []int{1, 2})
		dead := letters(t, q.Queue)
		t.equal([]any{len(dead), dead[0].Value, dead[0].Attempts, strings.Contains(dead[0].Reason, "lease expired")}, []any{1, 0, 3, true})
	})
}

func TestASuspectWaitsForAllOfItsStoreAndHoldsItUp(t *testing.T) {
	each(t, func(t *rig) {
		c := config{MaxAttempts: 2}
		q, neighbour := t.jobs(c), queue.New(t.client, other, config{})
		id := must.Get(q.Offer(t.ctx, 0))
		t.crash(c, 1)
		t.crash(c, 1)
		must.Get(neighbour.OfferAll(t.ctx, upTo(2)))
		before := must.Get(neighbour.Take(t.ctx))

		var inside atomic.Int32
		inside.Add(1)
		started, finish := make(chan int32), make(chan struct{})
		stop := consume(t, q.Queue, func(context.Context, *delivery) error {
			started <- inside.Add(1)
			<-finish
			inside.Add(-1)
			return nil
		})
		t.awaitCounts(q, queue.Stats{Leased: 1})
		t.equal(strings.Contains(t.rdb.HGet(t.ctx, jobsKey+"/state", id).Val(), ";f"), false)
		inside.Add(-1)
		t.ok(before.Ack(t.ctx))
		t.equal(await(t, started), int32(1))

		after := start(func() int32 {
			must.Get(neighbour.Take(t.ctx))
			return inside.Load()
		})
		t.equal(len(must.Get(neighbour.PollN(t.ctx, 1))), 0)
		t.equal(t.counts(neighbour), queue.Stats{Ready: 1}) // a crash now would not even cost it an attempt
		close(finish)
		t.equal(await(t, after), int32(0))
		t.ok(stop())
	})
}

func TestOneKillSlowsNothing(t *testing.T) {
	each(t, func(t *rig) {
		const n = 8
		c := config{MaxAttempts: 2}
		q := t.jobs(c)
		must.Get(q.OfferAll(t.ctx, upTo(n)))
		t.crash(c, n)
		var inside atomic.Int32
		all := make(chan struct{})
		stop := consume(t, q.Queue, func(context.Context, *delivery) error {
			if inside.Add(1) == n {
				close(all)
			}
			<-all
			return nil
		}, queue.Concurrency(n))
		await(t, all)
		t.ok(stop())
	})
}

func TestAMessageHasItsOwnAttempts(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{MaxAttempts: 2, Backoff: queue.NoBackoff})
		must.Get(q.Offer(t.ctx, 1, queue.MaxAttempts(3), queue.Header("h", "")))
		for attempt := 1; attempt <= 3; attempt++ {
			d := must.Get(q.Take(t.ctx))
			t.equal([]any{len(d.Headers), d.Last()}, []any{1, attempt == 3})
			d.Headers["h"] += "!"
			t.ok(d.Nack(t.ctx, errBoom))
		}
		t.equal(t.counts(q), queue.Stats{Dead: 1})

		must.Get(q.Offer(t.ctx, 2, queue.MaxAttempts(1)))
		t.equal(t.crash(config{}, 1), "2#1 ")
		t.equal(t.crash(config{}, 1), "")
		t.equal(t.counts(q), queue.Stats{Dead: 2})

		once := config{MaxAttempts: 1}
		must.Get(q.Offer(t.ctx, 3, queue.MaxAttempts(2)))
		t.equal(t.crash(once, 1)+t.crash(once, 1), "3#1 3#2 ")
		for _, bad := range []queue.Option{queue.MaxAttempts(0), queue.MaxAttempts(-2), queue.Timeout(0)} {
			t.equal(errOf(q.Offer(t.ctx, 4, bad)) != nil, true)
		}
	})
}

func TestAMessageHasItsOwnTimeout(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Timeout: time.Hour})
		must.Get(q.Offer(t.ctx, 1, queue.Timeout(time.Millisecond)))
		d := must.Get(q.Take(t.ctx))
		await(t, d.Context().Done())
		t.fails(d.Ack(t.ctx), context.DeadlineExceeded)
	})
}

func TestASnoozedMessageGoesBehindThoseThatAreReady(t *testing.T) {
	each(t, func(t *rig) {
		for _, c := range []config{{}, {OrderBy: func(v int) any { return v }}, {FairBy: func(int) any { return "one" }}} {
			q := t.jobs(c)
			must.Get(q.OfferAll(t.ctx, upTo(2)))
			t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, queue.Snooze(0)))
			t.awaitCounts(q, queue.Stats{Ready: 2})
			t.equal(drain(t, q.Queue), []int{1, 0})
		}
	})
}

func TestCloseLeavesAKeyWithItsHandlerUntilThatReturns(t *testing.T) {
	each(t, func(t *rig) {
		c := config{OrderBy: func(int) any { return "key" }, Lease: time.Hour}
		closing, rival := t.newClient(t.rdb), t.jobs(c)
		must.Get(rival.OfferAll(t.ctx, upTo(2)))
		started, taken := make(chan struct{}), make(chan int, 1)
		done := start(func() error {
			return queue.New(closing, jobs, c).Consume(t.ctx, func(ctx context.Context, _ *delivery) error {
				close(started)
				<-ctx.Done()
				taken <- len(must.Get(rival.PollN(t.ctx, 2)))
				return ctx.Err()
			})
		})
		await(t, started)
		t.ok(closing.Close())
		t.fails(await(t, done), runtime.ErrClosed)
		t.equal(await(t, taken), 0)
		t.equal(must.Get(rival.Take(t.ctx)).Value, 0)
	})
}

func TestAWriteUnderAKeyThatHasPassedOnIsRefused(t *testing.T) {
	each(t, func(t *rig) {
		c := config{OrderBy: func(int) any { return "key" }}
		q, log := t.jobs(c), queue.New(t.client, other, config{})
		must.Get(q.Offer(t.ctx, 1))
		d := must.Get(q.Take(t.ctx))
		must.Get(log.Offer(d.Context(), 1))
		for had := ""; had == ""; had = t.crash(c, 1) { // listening for an abort renews the lease once
			t.expire(d.ID)
		}
		t.fails(errOf(log.Offer(d.Context(), 2)), queue.ErrLost)
		t.equal(drain(t, log), []int{1})
	})
}
