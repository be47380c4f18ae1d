package queue_test

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/queue"
)

func ended(id string, done, dead, aborted int) queue.BatchStatus {
	return queue.BatchStatus{ID: id, Total: done + dead + aborted, Done: done, Dead: dead, Aborted: aborted, Sealed: true, Ended: true}
}

func aborted(id string, done, aborted int) queue.BatchStatus {
	status := ended(id, done, 0, aborted)
	status.WasAborted = true
	return status
}

func (t *rig) batches(q queue.Queue[int]) (ids []string) {
	for status, err := range q.ListBatches(t.ctx) {
		ids = append(ids, must.Get(status, err).ID)
	}
	return ids
}

func TestABatchEndsOnceAndOnlyAfterItsSealAndItsLastMember(t *testing.T) {
	each(t, func(t *rig) {
		const id = "run 7/ü,;#"
		q := t.jobs(config{Batches: true})
		b := q.Batch(id)
		t.fails(errOf(b.Status(t.ctx)), queue.ErrNotFound)
		t.fails(errOf(b.Wait(t.ctx)), queue.ErrNotFound)

		t.ok(b.Add(t.ctx, 1))
		t.equal(drain(t, q.Queue), []int{1})
		t.equal(must.Get(b.Status(t.ctx)), queue.BatchStatus{ID: id, Total: 1, Done: 1})
		t.ok(b.Add(t.ctx, 2))
		t.ok(b.Seal(t.ctx))
		t.fails(b.Add(t.ctx, 3), queue.ErrSealed)
		t.equal(must.Get(b.Status(t.ctx)), queue.BatchStatus{ID: id, Total: 2, Done: 1, Sealed: true})
		t.equal(t.counts(q.Batches()), queue.Stats{})

		t.equal(drain(t, q.Queue), []int{2})
		t.ok(b.Seal(t.ctx))
		t.ok(b.Abort(t.ctx))
		t.equal(must.Get(b.Wait(t.ctx)), ended(id, 2, 0, 0))
		t.equal(drain(t, q.Batches()), []queue.BatchStatus{ended(id, 2, 0, 0)})
	})
}

func TestAnEmptyBatchEndsWithItsSeal(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Batches: true})
		got := make(chan queue.BatchStatus, 2)
		stop := consume(t, q.Batches(), func(_ context.Context, d *queue.Delivery[queue.BatchStatus]) error {
			got <- d.Value
			return nil
		})
		t.ok(q.Batch("b").AddAll(t.ctx, nil, nil))
		t.ok(q.Batch("b").Seal(t.ctx))
		t.equal(await(t, got), ended("b", 0, 0, 0))
		t.ok(stop())
	})
}

func TestAFanOutThatRunsAgainAddsEachMemberOnce(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Batches: true})
		b := q.Batch("b")
		t.ok(b.AddAll(t.ctx, append(upTo(150), 3, 3), strconv.Itoa))
		ran := drain(t, q.Queue)
		t.ok(b.Add(t.ctx, 150, queue.ID("150")))
		for range 2 {
			t.ok(b.AddAll(t.ctx, upTo(300), strconv.Itoa))
			t.ok(b.Add(t.ctx, 0, queue.ID("0")))
			t.ok(b.Seal(t.ctx))
			ran = append(ran, drain(t, q.Queue)...)
		}
		t.equal(ran, upTo(300))
		t.fails(b.AddAll(t.ctx, []int{1, 300}, strconv.Itoa), queue.ErrSealed)
		t.equal(drain(t, q.Batches()), []queue.BatchStatus{ended("b", 300, 0, 0)})
	})
}

func TestTheIDsOfMembersAreTheQueues(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Batches: true})
		b := q.Batch("b")
		must.Get(q.Offer(t.ctx, 1, queue.ID("1")))
		t.fails(b.AddAll(t.ctx, []int{0, 1}, strconv.Itoa), queue.ErrDuplicate)
		t.ok(b.Add(t.ctx, 1, queue.Ensure("1")))
		t.fails(errOf(b.Status(t.ctx)), queue.ErrNotFound)

		t.ok(b.AddAll(t.ctx, []int{2, 3}, strconv.Itoa))
		t.fails(errOf(q.Offer(t.ctx, 2, queue.ID("2"))), queue.ErrDuplicate)
		t.fails(q.Batch("other").Add(t.ctx, 2, queue.ID("2")), queue.ErrDuplicate)
		must.Get(q.Offer(t.ctx, 20, queue.Replace("2"))) // ends the member, and is none itself
		t.ok(b.Abort(t.ctx))
		t.equal(must.Get(b.Wait(t.ctx)), aborted("b", 0, 2))
		t.equal(drain(t, q.Queue), []int{1, 20})
	})
}

func TestARequeuedMemberChangesNoCount(t *testing.T) {
	each(t, func(t *rig) {
		q := t.withResults(config{Batches: true})
		b := q.Batch("b")
		t.ok(b.Add(t.ctx, 1, queue.ID("a")))
		t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom)))
		must.Get(q.RequeueDead(t.ctx, letters(t, q.Queue)[0]))
		t.ok(q.Complete(t.ctx, must.Get(q.Take(t.ctx)), "paid"))
		t.equal(must.Get(q.Result(t.ctx, "a")), "paid")
		t.ok(b.Seal(t.ctx))
		t.equal(must.Get(b.Wait(t.ctx)), ended("b", 0, 1, 0))
	})
}

func TestAbortingALargeBatchTakesBoundedSteps(t *testing.T) {
	r, client, proxy := proxied(t)
	q := queue.New(client, jobs, config{Batches: true, Lease: time.Hour, OrderBy: func(n int) any { return n % 7 }})
	b := q.Batch("b")
	r.ok(b.AddAll(r.ctx, upTo(2500), strconv.Itoa))
	must.Get(q.Offer(r.ctx, -1))
	r.ok(must.Get(q.Take(r.ctx)).Ack(r.ctx))
	running := must.Get(q.Take(r.ctx))

	scripts := proxy.Count(redistest.Scripts)
	r.ok(b.Abort(r.ctx))
	r.equal(scripts() > 10, true)
	r.fails(b.Add(r.ctx, 0), queue.ErrSealed)
	r.equal(must.Get(b.Status(r.ctx)), queue.BatchStatus{ID: "b", Total: 2500, Done: 1, Aborted: 2498, Sealed: true, WasAborted: true})
	r.fails(running.Ack(r.ctx), queue.ErrAborted)
	r.equal(must.Get(b.Wait(r.ctx)), aborted("b", 1, 2499))
	r.equal(must.Get(q.Take(r.ctx)).Value, -1)
}

func TestConcurrentBatchesKeepExactCounts(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	q := r.withResults(config{Batches: true, Capacity: 100, MaxAttempts: 1, FairBy: func(n int) any { return n % 3 }})
	stop := work(r, q, func(ctx context.Context, d *delivery) (string, error) {
		if d.Value%10 == 0 {
			return "", errBoom
		}
		return spell(ctx, d)
	}, queue.Concurrency(16))
	var all []<-chan queue.BatchStatus
	for i := range 8 {
		all = append(all, start(func() queue.BatchStatus {
			b := q.Batch(strconv.Itoa(i))
			must.Get(0, b.AddAll(r.ctx, upTo(200), nil))
			must.Get(0, b.Seal(r.ctx))
			return must.Get(b.Wait(r.ctx))
		}))
	}
	for i, status := range all {
		r.equal(await(r, status), ended(strconv.Itoa(i), 180, 20, 0))
	}
	r.ok(stop())
	r.equal(len(drain(r, q.Batches())), 8)
}

func TestConcurrentAddsAreEachCounted(t *testing.T) {
	each(t, func(t *rig) {
		b := t.jobs(config{Batches: true}).Batch("b")
		var adds []<-chan error
		for n := range 300 {
			adds = append(adds, start(func() error { return b.Add(t.ctx, n) }))
		}
		for _, add := range adds {
			t.ok(await(t, add))
		}
		t.equal(must.Get(b.Status(t.ctx)).Total, 300)
	})
}

func TestAnOpenBatchStaysAndAnEndedOneExpires(t *testing.T) {
	r, advance := onEmbedded(t)
	q := r.jobs(config{Batches: true})
	old, open := q.Batch("old"), q.Batch("open")
	r.ok(old.AddAll(r.ctx, upTo(100), strconv.Itoa))
	r.ok(old.Abort(r.ctx))
	r.ok(open.Add(r.ctx, 1, queue.ID("a")))
	r.equal(drain(r, q.Queue), []int{1})
	r.equal(r.batches(q.Queue), []string{"open", "old"})

	advance(48 * time.Hour)
	r.fails(errOf(old.Status(r.ctx)), queue.ErrNotFound)
	r.equal(r.batches(q.Queue), []string{"open"})
	r.ok(open.Add(r.ctx, 1, queue.ID("a")))
	r.equal(must.Get(open.Status(r.ctx)).Total, 1)

	// The id is free again, although the old members take more than one call to go.
	members := func() int64 { return r.rdb.ZCard(r.ctx, jobsKey+"/batch-members").Val() }
	r.ok(old.Add(r.ctx, 99, queue.ID("99")))
	r.equal(members() > 2 && members() < 100, true)
	r.ok(old.Seal(r.ctx))
	r.equal(members(), int64(2))
	r.equal(drain(r, q.Queue), []int{99})
	r.ok(open.Seal(r.ctx))
	r.equal(drain(r, q.Batches()), []queue.BatchStatus{aborted("old", 0, 100), ended("old", 1, 0, 0), ended("open", 1, 0, 0)})

	advance(61 * time.Minute)
	r.equal(r.keys(), []string{})
}

func TestBatchesAreListedInPages(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	q := r.jobs(config{Batches: true})
	var want []string
	for i := range 401 {
		want = append(want, strconv.Itoa(i))
		r.ok(q.Batch(want[i]).Add(r.ctx, i))
	}
	slices.Reverse(want)
	r.equal(r.batches(r.jobs(config{}).Queue), want)
}

func TestABatchRefusesBadInputAndAddsNothing(t *testing.T) {
	r, _ := onEmbedded(t)
	q := r.jobs(config{Batches: true})
	b, group := q.Batch("b"), queue.NewTopic(r.client, jobs, config{Batches: true, Groups: []string{"g"}}).Group("g")
	for text, errs := range map[string][]error{
		"batches: true":        {r.jobs(config{}).Batch("b").Add(r.ctx, 1), r.jobs(config{}).Batch("b").Seal(r.ctx), group.Batch("b").Add(r.ctx, 1)},
		"1 to 128 bytes":       {q.Batch("").Add(r.ctx, 1), q.Batch(strings.Repeat("x", 129)).Seal(r.ctx)},
		"cannot replace":       {b.Add(r.ctx, 1, queue.Replace("a"))},
		"one id cannot name":   {b.AddAll(r.ctx, upTo(2), nil, queue.ID("a"))},
		"value 1: an id has":   {b.AddAll(r.ctx, upTo(2), func(n int) string { return strings.Repeat("x", 1-n) })},
		"handle has no client": {queue.Batch[int]{}.Seal(r.ctx), errOf(queue.Jobs[int, int]{}.Result(r.ctx, "a")), errOf(queue.Queue[int]{}.Batches().Len(r.ctx))},
	} {
		for _, err := range errs {
			if err == nil || !strings.Contains(err.Error(), text) {
				t.Errorf("got %v, want %q", err, text)
			}
		}
	}
	r.equal(r.keys(), []string{})
}

func TestKeptJobsAndBatchesKeepTheirFormat(t *testing.T) {
	each(t, func(t *rig) {
		matches := func(got, pattern string) {
			t.Helper()
			if !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
				t.Errorf("got %q, want %q", got, pattern)
			}
		}
		q := t.withResults(config{Batches: true})
		t.ok(q.Batch("run 7").Add(t.ctx, 42, queue.ID("a")))
		t.equal(t.rdb.HGetAll(t.ctx, jobsKey+"/batches").Val(), map[string]string{"": "1", "run+7": "1 3600000 1 0 0 0 0 0"})
		t.equal(t.rdb.ZRangeWithScores(t.ctx, jobsKey+"/batch-index", 0, -1).Val(), []redis.Z{{Score: -1, Member: "1 run+7"}})
		t.equal(t.rdb.ZRangeWithScores(t.ctx, jobsKey+"/batch-members", 0, -1).Val(), []redis.Z{{Member: "1:a"}})

		t.ok(q.Batch("run 7").Seal(t.ctx))
		d := must.Get(q.Take(t.ctx))
		t.ok(d.Progress(t.ctx, 1, 2))
		t.ok(q.Complete(t.ctx, d, "paid"))
		matches(t.rdb.HGet(t.ctx, jobsKey+"/records", "ja").Val(),
			`[0-9a-f]{12}completed \d{13} 24 4 1 \w{17};p1/2paid[0-9a-f]{24}#0,,,3600000,0,run\+7;\x01\x0042`)
		matches(t.rdb.HGet(t.ctx, jobsKey+"/batches", "run+7").Val(), `1 3600000 1 1 0 0 1 \d{13}`)
		matches(strings.Join(t.rdb.HKeys(t.ctx, jobsKey+"/ended").Val(), ""), `run\+7@\d{16}`)
		matches(strings.Join(t.rdb.HVals(t.ctx, jobsKey+"/ended").Val(), ""), `[0-9a-f]{24}\x01\x001 1 0 0 ended run\+7`)
		t.equal(string(must.Get(q.Batches().Codec().Marshal(ended("run 7", 1, 0, 0)))), "1 1 0 0 ended run+7")
	})
}

func TestASealedBatchRefusesAMemberWithoutWaitingForRoom(t *testing.T) {
	each(t, func(t *rig) {
		b := t.jobs(config{Batches: true, Capacity: 1}).Batch("run")
		t.ok(b.Add(t.ctx, 1))
		waiting := start(func() error { return b.Add(t.ctx, 2) })
		t.awaitProducers(1)
		t.ok(b.Seal(t.ctx))
		brief, cancel := context.WithTimeout(t.ctx, 10*time.Second)
		defer cancel()
		t.fails(b.Add(brief, 3), queue.ErrSealed)
		t.ok(b.Abort(t.ctx))
		t.fails(await(t, waiting), queue.ErrSealed)
	})
}
