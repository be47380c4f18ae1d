package queue_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
)

// withResults is the queue of rig.jobs with text as its results.
func (t *rig) withResults(c config) queue.Jobs[int, string] {
	if c.Lease == 0 {
		c.Lease = time.Hour
	}
	return queue.NewJobs[int, string](t.client, jobs, c)
}

// onEmbedded returns a rig on an embedded server, and the way to move its clock.
func onEmbedded(t *testing.T) (*rig, func(time.Duration)) {
	t.Parallel()
	server := embedded.ForTest(t)
	return newRig(t, server.Client()), server.Advance
}

func (t *rig) job(q queue.Queue[int], id string) queue.Job[int] {
	t.Helper()
	job, ok, err := q.Job(t.ctx, id)
	t.ok(err)
	t.equal(ok, true)
	t.equal(job.Time.After(time.Now().Add(-patience)), true)
	job.Time = time.Time{}
	return job
}

func (t *rig) noJob(q queue.Queue[int], id string) {
	t.Helper()
	_, ok, err := q.Job(t.ctx, id)
	t.ok(err)
	t.equal(ok, false)
}

// work starts workers. Stop cancels them and returns their error.
func work(t *rig, q queue.Jobs[int, string], handler func(context.Context, *delivery) (string, error), opts ...queue.ConsumeOption) (stop func() error) {
	ctx, cancel := context.WithCancel(t.ctx)
	done := start(func() error { return q.Work(ctx, handler, opts...) })
	return func() error {
		cancel()
		return await(t, done)
	}
}

func spell(_ context.Context, d *delivery) (string, error) { return strconv.Itoa(d.Value), nil }

func TestAJobCanBeLookedUpAtEachStage(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Keep: time.Hour, Backoff: time.Hour, MaxBackoff: time.Hour})
		want := queue.Job[int]{ID: "a", State: queue.StateReady, Value: 7, Headers: map[string]string{"k": "v"}}
		t.noJob(q.Queue, "a")
		must.Get(q.Offer(t.ctx, 7, queue.ID("a"), queue.Header("k", "v")))
		t.equal(t.job(q.Queue, "a"), want)

		d := must.Get(q.Take(t.ctx))
		t.ok(d.Progress(t.ctx, 1, 9))
		t.ok(d.Progress(t.ctx, 2, 9))
		want.State, want.Attempt, want.Progress = queue.StateLeased, 1, queue.Progress{Done: 2, Total: 9}
		t.equal(t.job(q.Queue, "a"), want)

		t.ok(d.Nack(t.ctx, errors.New("no; not #1")))
		want.State, want.LastError, want.Progress = queue.StateDelayed, "no; not #1", queue.Progress{}
		t.equal(t.job(q.Queue, "a"), want)

		must.Get(q.Reschedule(t.ctx, "a", 0))
		d = must.Get(q.Take(t.ctx))
		t.ok(d.Progress(t.ctx, 9, 9))
		t.ok(d.Ack(t.ctx))
		want.State, want.Attempt, want.Progress = queue.StateDone, 2, queue.Progress{Done: 9, Total: 9}
		t.equal(t.job(q.Queue, "a"), want)

		must.Get(q.Offer(t.ctx, 8, queue.ID("a")))
		t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom)))
		t.equal(t.job(q.Queue, "a"), queue.Job[int]{ID: "a", State: queue.StateDead, Attempt: 1, LastError: "boom", Value: 8})
	})
}

func TestWithoutKeepAnEndedJobLeavesNothing(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		done, aborted := must.Get(q.Offer(t.ctx, 1)), must.Get(q.Offer(t.ctx, 2))
		d := must.Get(q.Take(t.ctx))
		t.ok(d.Progress(t.ctx, 1, 2))
		t.equal(t.job(q.Queue, done).Progress.Done, 1)
		t.ok(d.Ack(t.ctx))
		t.equal(must.Get(q.Abort(t.ctx, aborted)), true)
		t.noJob(q.Queue, done)
		t.noJob(q.Queue, aborted)
		t.equal(t.keys(), []string{})
	})
}

func TestProgressNeedsTheLease(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		id := must.Get(q.Offer(t.ctx, 1))
		old := must.Get(q.Take(t.ctx))
		t.expire(id)
		d := must.Get(q.Take(t.ctx))
		t.fails(old.Progress(t.ctx, 1, 2), queue.ErrLost)
		t.equal(t.job(q.Queue, id).Progress, queue.Progress{})
		t.equal(d.Progress(t.ctx, -1, 2) != nil, true)
		t.ok(d.Ack(t.ctx))
		t.fails(d.Progress(t.ctx, 1, 2), queue.ErrSettled)
		t.equal(new(delivery).Progress(t.ctx, 1, 2) != nil, true)
	})
}

// endings are all ways in which the job "a" can end, with what Result then says and how its batch counts it.
var endings = []struct {
	name   string
	end    func(t *rig, q queue.Jobs[int, string])
	err    error
	counts queue.BatchStatus
}{
	{"Complete", func(t *rig, q queue.Jobs[int, string]) {
		t.ok(q.Complete(t.ctx, must.Get(q.Take(t.ctx)), "paid"))
	}, nil, queue.BatchStatus{Done: 1}},
	{"Complete in a commit", func(t *rig, q queue.Jobs[int, string]) {
		d := must.Get(q.Take(t.ctx))
		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) { q.In(tx).Complete(d, "paid") }))
	}, nil, queue.BatchStatus{Done: 1}},
	{"Ack", func(t *rig, q queue.Jobs[int, string]) { t.ok(must.Get(q.Take(t.ctx)).Ack(t.ctx)) }, queue.ErrNoResult, queue.BatchStatus{Done: 1}},
	{"Ack under a schema without options", func(t *rig, _ queue.Jobs[int, string]) {
		t.ok(must.Get(t.jobs(config{}).Take(t.ctx)).Ack(t.ctx))
	}, queue.ErrNoResult, queue.BatchStatus{Done: 1}},
	{"the last Nack", func(t *rig, q queue.Jobs[int, string]) {
		t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, errBoom))
	}, queue.ErrDead, queue.BatchStatus{Dead: 1}},
	{"the last lease expires", func(t *rig, q queue.Jobs[int, string]) {
		t.expire(must.Get(q.Take(t.ctx)).ID)
		must.Get(t.jobs(config{MaxAttempts: 1}).PollN(t.ctx, 1))
	}, queue.ErrDead, queue.BatchStatus{Dead: 1}},
	{"it cannot be decoded", func(t *rig, _ queue.Jobs[int, string]) {
		must.Get(queue.New(t.client, jobs, queue.Config[time.Time]{MaxAttempts: 1}).PollN(t.ctx, 1))
	}, queue.ErrDead, queue.BatchStatus{Dead: 1}},
	{"Abort while it waits", func(t *rig, _ queue.Jobs[int, string]) {
		must.Get(t.jobs(config{}).Abort(t.ctx, "a"))
	}, queue.ErrAborted, queue.BatchStatus{Aborted: 1}},
	{"Abort while it runs", func(t *rig, q queue.Jobs[int, string]) {
		d := must.Get(q.Take(t.ctx))
		must.Get(q.Abort(t.ctx, "a"))
		t.fails(d.Nack(t.ctx, errBoom), queue.ErrAborted)
	}, queue.ErrAborted, queue.BatchStatus{Aborted: 1}},
	{"Abort, then its consumer dies", func(t *rig, q queue.Jobs[int, string]) {
		must.Get(q.Take(t.ctx))
		must.Get(q.Abort(t.ctx, "a"))
		t.expire("a")
		t.equal(len(must.Get(q.PollN(t.ctx, 1))), 0)
	}, queue.ErrAborted, queue.BatchStatus{Aborted: 1}},
	{"Abort after its consumer has died", func(t *rig, q queue.Jobs[int, string]) {
		t.expire(must.Get(q.Take(t.ctx)).ID)
		t.equal(must.Get(q.Abort(t.ctx, "a")), true)
	}, queue.ErrAborted, queue.BatchStatus{Aborted: 1}},
	{"Abort of its batch", func(t *rig, q queue.Jobs[int, string]) { t.ok(q.Batch("b").Abort(t.ctx)) }, queue.ErrAborted, queue.BatchStatus{Aborted: 1}},
	{"Cancel", func(t *rig, q queue.Jobs[int, string]) { must.Get(q.Cancel(t.ctx, "a")) }, queue.ErrNotFound, queue.BatchStatus{Aborted: 1}},
}

func TestEveryEndIsAnnouncedAndReachesTheResultAndTheBatch(t *testing.T) {
	each(t, func(t *rig) {
		ends := t.rdb.Subscribe(t.ctx, jobsKey+"/ends")
		t.Cleanup(func() { _ = ends.Close() })
		must.Get(ends.Receive(t.ctx))
		for _, ending := range endings {
			t.Log(ending.name)
			t.ok(t.rdb.FlushAll(t.ctx).Err())
			q := t.withResults(config{MaxAttempts: 1, Batches: true})
			b := q.Batch("b")
			t.ok(b.Add(t.ctx, 7, queue.ID("a")))
			t.ok(b.Seal(t.ctx))
			early := start(func() error { return errOf(q.Result(t.ctx, "a")) })
			waited := start(func() queue.BatchStatus { return must.Get(b.Wait(t.ctx)) })

			ending.end(t, q)
			heard := map[string]bool{}
			for !heard["b1:b"] {
				heard[must.Get(ends.ReceiveMessage(t.ctx)).Payload] = true
			}
			t.equal(heard["j1:a"], true)
			t.fails(await(t, early), ending.err)
			late, err := q.Result(t.ctx, "a")
			t.fails(err, ending.err)
			t.equal(late == "paid", err == nil)

			want := ending.counts
			want.ID, want.Total, want.Sealed, want.Ended = "b", 1, true, true
			want.WasAborted = ending.name == "Abort of its batch"
			t.equal(await(t, waited), want)
			t.equal(drain(t, q.Batches()), []queue.BatchStatus{want})
		}
	})
}

func TestAWaiterLooksAgainOnlyForItsOwnJob(t *testing.T) {
	r, client, proxy := proxied(t)
	q := r.withResults(config{})
	must.Get(q.OfferAll(r.ctx, upTo(50)))
	id := must.Get(q.Offer(r.ctx, 50))
	looks, began := proxy.Count(redistest.Containing(id)), time.Now()
	result := start(func() string { return must.Get(queue.NewJobs[int, string](client, jobs, config{}).Result(r.ctx, id)) })
	r.awaitListener(jobsKey + "/ends")
	for range 51 {
		r.ok(q.Complete(r.ctx, must.Get(q.Take(r.ctx)), "paid"))
	}
	r.equal(await(r, result), "paid")
	if most := 4 + int(time.Since(began).Seconds()); looks() > most {
		t.Errorf("it looked %d times", looks())
	}
}

func TestResultOutlastsLostAnnouncements(t *testing.T) {
	r, client, proxy := proxied(t)
	q := r.withResults(config{})
	id := must.Get(q.Offer(r.ctx, 7))
	proxy.DropMessages()
	result := start(func() string { return must.Get(queue.NewJobs[int, string](client, jobs, config{}).Result(r.ctx, id)) })
	r.awaitListener(jobsKey + "/ends")
	r.ok(q.Complete(r.ctx, must.Get(q.Take(r.ctx)), "paid"))
	r.equal(await(r, result), "paid")
}

func TestWorkGivesEachOfManyCallersItsOwnResult(t *testing.T) {
	each(t, func(t *rig) {
		q := t.withResults(config{Backoff: queue.NoBackoff, FairBy: func(n int) any { return n % 3 }})
		stop := work(t, q, func(ctx context.Context, d *delivery) (string, error) {
			if d.Value%50 == 0 && d.Attempt == 1 {
				return "a failed attempt's", errBoom
			}
			return spell(ctx, d)
		}, queue.Concurrency(32))
		var results []<-chan string
		for n := range 200 {
			results = append(results, start(func() string { return must.Get(q.Result(t.ctx, must.Get(q.Offer(t.ctx, n)))) }))
		}
		for n, result := range results {
			t.equal(await(t, result), strconv.Itoa(n))
		}
		t.ok(stop())
	})
}

func TestAResultIsStoredWithItsCommitOrNotAtAll(t *testing.T) {
	each(t, func(t *rig) {
		q, stock := t.withResults(config{}), collection.NewCounter(t.client, runtime.Name{Object: "Stock"}, collection.CounterConfig{})
		id := must.Get(q.Offer(t.ctx, 7))
		stop := work(t, q, func(ctx context.Context, d *delivery) (string, error) {
			for _, change := range []int64{-1, 1} {
				_ = t.client.Atomic(ctx, func(tx *runtime.Tx) {
					q.In(tx).Complete(d, strconv.FormatInt(change, 10))
					stock.In(tx).Add(change, collection.Min(0))
				})
			}
			return "returned too late", nil
		})
		t.equal(must.Get(q.Result(t.ctx, id)), "1")
		t.ok(stop())
		t.equal(must.Get(q.Result(t.ctx, id)), "1")

		must.Get(q.Offer(t.ctx, 8))
		other := queue.NewJobs[int, string](t.client, runtime.Name{Object: "Other"}, config{})
		t.equal(other.Complete(t.ctx, must.Get(q.Take(t.ctx)), "") != nil, true)
		t.equal(q.Complete(t.ctx, nil, "") != nil, true)
	})
}

func TestAResultObeysTheSizeLimit(t *testing.T) {
	each(t, func(t *rig) {
		const most = 64 << 10
		q := queue.NewJobs[int, string](t.newClient(t.rdb, runtime.MaxValueSize(most)), jobs, config{})
		var runs atomic.Int32
		stop := work(t, q, func(_ context.Context, d *delivery) (string, error) {
			runs.Add(1)
			return strings.Repeat("\x00", d.Value), nil
		})
		for _, size := range []int{0, most} {
			t.equal(len(must.Get(q.Result(t.ctx, must.Get(q.Offer(t.ctx, size))))), size)
		}
		id := must.Get(q.Offer(t.ctx, most+1))
		_, err := q.Result(t.ctx, id)
		t.fails(err, queue.ErrDead)
		t.equal(strings.Contains(err.Error(), "MaxValueSize"), true)
		t.ok(stop())
		t.equal(runs.Load(), int32(3))

		id = must.Get(q.Offer(t.ctx, 1))
		d := must.Get(q.Take(t.ctx))
		t.fails(q.Complete(t.ctx, d, strings.Repeat("x", most+1)), runtime.ErrTooLarge)
		t.ok(q.Complete(t.ctx, d, "x"))
		t.fails(errOf(queue.NewJobs[int, int](t.client, jobs, config{}).Result(t.ctx, id)), codec.ErrDecode)
	})
}

func TestKeptJobsGoEvenIfNoClientReturns(t *testing.T) {
	r, advance := onEmbedded(t)
	q := r.withResults(config{})
	id := must.Get(q.Offer(r.ctx, 7))
	r.ok(q.Complete(r.ctx, must.Get(q.Take(r.ctx)), "paid"))
	advance(59 * time.Minute)
	r.equal(must.Get(q.Result(r.ctx, id)), "paid")
	later := must.Get(q.Offer(r.ctx, 8))
	must.Get(q.Abort(r.ctx, later))
	advance(2 * time.Minute)
	r.fails(errOf(q.Result(r.ctx, id)), queue.ErrNotFound)
	r.noJob(q.Queue, id)
	advance(time.Hour)
	r.equal(r.keys(), []string{})
}

func TestAbortFromAnotherClientEndsTheHandlerAndIsNotRetried(t *testing.T) {
	each(t, func(t *rig) {
		q := t.withResults(config{Backoff: queue.NoBackoff})
		id := must.Get(q.Offer(t.ctx, 7))
		running, causes := make(chan *delivery, 2), make(chan error, 2)
		stop := work(t, q, func(ctx context.Context, d *delivery) (string, error) {
			running <- d
			<-ctx.Done()
			causes <- context.Cause(ctx)
			return "", ctx.Err()
		})
		await(t, running)
		other := queue.New(t.newClient(t.rdb), jobs, config{})
		t.equal(must.Get(other.Abort(t.ctx, id)), true)
		t.equal(must.Get(other.Abort(t.ctx, id)), false)
		t.fails(await(t, causes), queue.ErrAborted)
		t.awaitCounts(q, queue.Stats{})
		t.ok(stop())
		t.equal(len(running), 0)
		t.equal(t.job(other, id), queue.Job[int]{ID: id, State: queue.StateAborted, Attempt: 1, Value: 7})
	})
}

func TestNothingAcknowledgesAnAbortedJob(t *testing.T) {
	each(t, func(t *rig) {
		q := t.withResults(config{})
		for _, settle := range []func(*delivery) error{
			func(d *delivery) error { return d.Ack(t.ctx) },
			func(d *delivery) error { return d.Release(t.ctx) },
			func(d *delivery) error { return q.Complete(t.ctx, d, "paid") },
			func(d *delivery) error { return d.Progress(t.ctx, 1, 1) },
			func(d *delivery) error {
				return t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
					q.In(tx).Offer(8)
					q.In(tx).Complete(d, "paid")
				})
			},
		} {
			id := must.Get(q.Offer(t.ctx, 7))
			d := must.Get(q.Take(t.ctx))
			t.equal(must.Get(q.Abort(t.ctx, id)), true)
			t.equal(t.job(q.Queue, id).State, queue.StateAborted)
			t.fails(settle(d), queue.ErrAborted)
			t.fails(errOf(q.Result(t.ctx, id)), queue.ErrAborted)
			t.equal(t.counts(q).Ready, 0)
		}
		id := must.Get(q.Offer(t.ctx, 7))
		t.ok(q.Complete(t.ctx, must.Get(q.Take(t.ctx)), "paid"))
		t.equal(must.Get(q.Abort(t.ctx, id)), false)
		t.equal(must.Get(q.Result(t.ctx, id)), "paid")
	})
}

func TestAnAbortedJobKeepsItsKeyUntilItsHandlerReturns(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Dedupe: time.Hour, OrderBy: func(int) any { return "k" }})
		for i, id := range []string{"running", "waiting", "last"} {
			must.Get(q.Offer(t.ctx, i, queue.ID(id)))
		}
		d := must.Get(q.Take(t.ctx))
		t.equal(must.Get(q.Abort(t.ctx, "running")) && must.Get(q.Abort(t.ctx, "waiting")), true)
		t.equal(len(must.Get(q.PollN(t.ctx, 9))), 0)
		t.fails(d.Ack(t.ctx), queue.ErrAborted)
		t.equal(drain(t, q.Queue), []int{2})
		t.fails(errOf(q.Offer(t.ctx, 0, queue.ID("waiting"))), queue.ErrDuplicate)
	})
}

func TestACommitThatMeetsAnAbortSettlesTheDelivery(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		id := must.Get(q.Offer(t.ctx, 7))
		d := must.Get(q.Take(t.ctx))
		t.equal(must.Get(q.Abort(t.ctx, id)), true)
		t.fails(t.client.Atomic(t.ctx, func(tx *runtime.Tx) { d.In(tx).Ack() }), queue.ErrAborted)
		t.fails(context.Cause(d.Context()), queue.ErrAborted)
		await(t, d.Done())
		t.fails(d.Nack(t.ctx, errBoom), queue.ErrSettled)
		t.equal(t.keys(), []string{})
	})
}
