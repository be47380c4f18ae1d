package queue_test

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func TestOneWorkerKeepsOrderThroughFailures(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Backoff: queue.NoBackoff})
		must.Get(q.OfferAll(t.ctx, upTo(300)))
		var got []int
		failed := map[int]bool{}
		stop := consume(t, q.Queue, func(ctx context.Context, d *delivery) error {
			if d.Value%25 == 24 && !failed[d.Value] {
				failed[d.Value] = true
				switch d.Value % 3 {
				case 0:
					return d.Nack(ctx, errBoom)
				case 1:
					return d.Release(ctx)
				}
				return errBoom
			}
			want := 1
			if failed[d.Value] && d.Value%3 != 1 {
				want = 2
			}
			if got = append(got, d.Value); d.Attempt != want {
				t.Errorf("message %d is on attempt %d, want %d", d.Value, d.Attempt, want)
			}
			return nil
		})
		t.awaitCounts(q, queue.Stats{})
		t.ok(stop())
		t.equal(got, upTo(300))
		t.equal(t.keys(), []string{})
	})
}

func TestConsumersShareTheWorkAndHandleEachMessageOnce(t *testing.T) {
	each(t, func(t *rig) {
		var (
			done  [600]atomic.Int32
			stops []func() error
			c     = config{Backoff: time.Millisecond, Lease: time.Hour}
		)
		for range 3 {
			stops = append(stops, consume(t, queue.New(t.newClient(t.rdb), jobs, c), func(_ context.Context, d *delivery) error {
				if d.Value%37 == 0 && d.Attempt < 3 {
					return errBoom
				}
				done[d.Value].Add(1)
				return nil
			}, queue.Concurrency(8)))
		}
		must.Get(t.jobs(c).OfferAll(t.ctx, upTo(len(done))))
		t.ok(stops[0]())
		t.awaitCounts(t.jobs(c), queue.Stats{})
		t.ok(errors.Join(stops[1](), stops[2]()))
		for i := range done {
			if n := done[i].Load(); n != 1 {
				t.Errorf("message %d was handled %d times", i, n)
			}
		}
	})
}

func TestCancelledConsumerLetsItsHandlersFinish(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Backoff: time.Hour})
		must.Get(q.OfferAll(t.ctx, upTo(10)))
		started, finish := make(chan int, 10), make(chan struct{})
		ctx, cancel := context.WithCancel(t.ctx)
		ended := start(func() error {
			return q.Consume(ctx, func(ctx context.Context, d *delivery) error {
				started <- d.Value
				if <-finish; d.Value == 0 {
					return errBoom
				}
				return ctx.Err()
			}, queue.Concurrency(4))
		})
		for range 4 {
			await(t, started)
		}
		cancel()
		select {
		case err := <-ended:
			t.Fatalf("Consume returned %v before its handlers", err)
		case <-time.After(50 * time.Millisecond):
		}
		t.equal(t.counts(q), queue.Stats{Ready: 6, Leased: 4})
		close(finish)
		t.ok(await(t, ended))
		t.awaitCounts(q, queue.Stats{Ready: 6, Delayed: 1})
		t.equal(len(started), 0)
	})
}

// stall starts a consumer that races through an endless backlog until it has claimed ahead, and
// then stays in its handler until that handler's context or release ends.
func stall(t *rig, c *runtime.Client) (stuck *delivery, release func(), stop func() error) {
	var (
		q       = queue.New(c, jobs, config{Lease: time.Hour})
		stalled = make(chan *delivery, 1)
		resume  = make(chan struct{})
		once    bool
	)
	must.Get(q.OfferAll(t.ctx, upTo(50)))
	stop = consume(t, q, func(ctx context.Context, d *delivery) error {
		if once {
			return nil
		}
		leased := must.Get(t.rdb.ZRangeWithScores(t.ctx, jobsKey+"/leased", 0, -1).Result())
		for _, z := range leased {
			once = once || z.Member != d.ID && strings.HasSuffix(t.rdb.HGet(t.ctx, jobsKey, z.Member.(string)).Val(), fmt.Sprintf("\x01\x00%d", d.Value+1))
		}
		if !once {
			return errOf(q.Offer(ctx, d.Value+50))
		}
		stalled <- d
		select {
		case <-resume:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	return await(t, stalled), func() { close(resume) }, stop
}

func TestBusyConsumerGivesBackWhatItClaimedAhead(t *testing.T) {
	each(t, func(t *rig) {
		stuck, release, stop := stall(t, t.client)
		q := t.jobs(config{})
		t.awaitCounts(q, queue.Stats{Ready: 49, Leased: 1})
		ds := must.Get(q.PollN(t.ctx, 100))
		t.equal([]int{len(ds), ds[0].Value, ds[0].Attempt}, []int{49, stuck.Value + 1, 1})
		release()
		t.ok(stop())
	})
}

func TestCloseChargesOnlyTheRunningHandler(t *testing.T) {
	each(t, func(t *rig) {
		c, q := t.newClient(t.rdb), t.jobs(config{})
		stuck, _, stop := stall(t, c)
		t.ok(c.Close())
		_ = stop() // nil or ErrClosed, whichever it noticed first
		t.fails(context.Cause(stuck.Context()), runtime.ErrClosed)
		t.equal(t.counts(q), queue.Stats{Ready: 50})
		d, rest := must.Get(q.Take(t.ctx)), must.Get(q.PollN(t.ctx, 100))
		t.equal([]int{d.Value, d.Attempt, len(rest), rest[0].Attempt}, []int{stuck.Value, 2, 49, 1})
	})
}

func TestConsumeEndsWithItsClient(t *testing.T) {
	r, far, _ := proxied(t)
	rdb := redistest.Start(t).Client(t)
	for c, closeIt := range map[*runtime.Client]func() error{far: far.Close, r.newClient(rdb): rdb.Close} {
		q, handled := queue.New(c, jobs, config{}), make(chan int, 2)
		must.Get(q.Offer(r.ctx, 1))
		ended := start(func() error {
			return q.Consume(r.ctx, func(_ context.Context, d *delivery) error {
				handled <- d.Value
				return nil
			})
		})
		await(r, handled)
		r.ok(closeIt())
		r.fails(await(r, ended), runtime.ErrClosed)
	}
}

func TestNothingIsClaimedAheadWhereThatIsOff(t *testing.T) {
	each(t, func(t *rig) {
		for attempts, opt := range map[int]queue.ConsumeOption{1: {}, 5: queue.ClaimAhead(0)} {
			q := t.jobs(config{MaxAttempts: attempts})
			ids := must.Get(q.OfferAll(t.ctx, upTo(30)))
			stop := consume(t, q.Queue, func(ctx context.Context, d *delivery) error {
				if next := d.Value + 1; next < len(ids) && t.rdb.HExists(ctx, jobsKey+"/state", ids[next]).Val() {
					t.Errorf("message %d was claimed ahead", next)
				}
				return nil
			}, opt)
			t.awaitCounts(q, queue.Stats{})
			t.ok(stop())
		}
	})
}

func TestSlowHandlerKeepsItsMessageAndAnIdleConsumerTakesTheNext(t *testing.T) {
	each(t, func(t *rig) {
		const lease = 2 * time.Second
		var (
			c        = config{Lease: lease}
			started  = make(chan int, 10)
			finished = make(chan error, 10)
			stops    []func() error
		)
		for range 2 {
			stops = append(stops, consume(t, queue.New(t.newClient(t.rdb), jobs, c), func(ctx context.Context, d *delivery) error {
				if started <- d.Value; d.Value == 0 {
					time.Sleep(2 * lease)
					finished <- ctx.Err()
				}
				return nil
			}))
		}
		must.Get(t.jobs(c).Offer(t.ctx, 0))
		t.equal(await(t, started), 0)
		must.Get(t.jobs(c).Offer(t.ctx, 1))
		t.equal([]int{await(t, started), len(finished)}, []int{1, 0})
		t.ok(await(t, finished))
		t.awaitCounts(t.jobs(c), queue.Stats{})
		t.ok(errors.Join(stops[0](), stops[1]()))
		t.equal(len(started), 0)
	})
}

func TestHandlerThatPanicsOrExitsFailsOnlyItsMessage(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{MaxAttempts: 1})
		must.Get(q.OfferAll(t.ctx, upTo(4)))
		stop := consume(t, q.Queue, func(ctx context.Context, d *delivery) error {
			switch d.Value {
			case 0:
				panic("oh no")
			case 1:
				goruntime.Goexit()
			case 2:
				return errors.Join(d.Ack(ctx), errBoom) // settled already
			}
			return nil
		})
		t.awaitCounts(q, queue.Stats{Dead: 2})
		t.ok(stop())
		reasons := map[int]string{}
		for _, letter := range letters(t, q.Queue) {
			reasons[letter.Value], _, _ = strings.Cut(letter.Reason, "\n")
		}
		t.equal(reasons, map[int]string{0: "the handler panicked: oh no", 1: "the handler ended its goroutine"})
	})
}

func TestRewindNeedsNoPubSub(t *testing.T) {
	r, deaf, proxy := proxied(t)
	proxy.DropMessages()
	// At one attempt for each fallback period, these would outlast the test's patience.
	q := queue.New(deaf, jobs, config{Backoff: queue.NoBackoff, MaxAttempts: 100})
	must.Get(q.Offer(r.ctx, 1))
	stop := consume(r, q, func(context.Context, *delivery) error { return errBoom }, queue.Concurrency(2))
	r.awaitCounts(q, queue.Stats{Dead: 1})
	r.ok(stop())
}

func TestWaitingConsumersDoNotSpin(t *testing.T) {
	r, far, proxy := proxied(t)
	q := queue.New(far, jobs, config{Backoff: queue.NoBackoff, Lease: time.Hour})
	must.Get(q.OfferAll(r.ctx, upTo(2)))
	ds := must.Get(q.PollN(r.ctx, 2))
	r.ok(ds[1].Nack(r.ctx, errBoom))
	r.ok(ds[0].Release(r.ctx))

	// One is busy behind a redelivery, and the other has an empty queue.
	var held sync.WaitGroup
	held.Add(1)
	handler := func(context.Context, *delivery) error { held.Wait(); return nil }
	claims, began := proxy.Count(redistest.Scripts), time.Now()
	stopBusy := consume(r, q, handler)
	stopIdle := consume(r, queue.New(far, runtime.Name{Object: "Idle"}, config{}), handler, queue.Concurrency(8))
	time.Sleep(1500 * time.Millisecond)
	if n, most := claims(), 6+2*int(time.Since(began).Seconds()); n > most {
		t.Errorf("%d scripts ran, want at most %d", n, most)
	}
	held.Done()
	r.ok(errors.Join(stopBusy(), stopIdle()))
}

func TestConsumeOutlastsAnOutageButNotARefusal(t *testing.T) {
	r, far, proxy := proxied(t, runtime.RetryFor(0))
	failing := proxy.Fail(redistest.Scripts, "LOADING Redis is loading the dataset in memory")
	must.Get(r.jobs(config{}).Offer(r.ctx, 1))
	ended := start(func() error {
		return queue.New(far, jobs, config{}).Consume(r.ctx, func(context.Context, *delivery) error { return nil })
	})
	failing.Wait()
	r.awaitCounts(r.jobs(config{}), queue.Stats{})
	r.ok(r.rdb.Set(r.ctx, jobsKey+"/pending", "a string", 0).Err())
	if err := await(r, ended); !strings.Contains(fmt.Sprint(err), "WRONGTYPE") {
		t.Fatalf("got %v", err)
	}
}
