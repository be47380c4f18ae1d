package queue_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func (t *rig) usedMemory() int {
	_, rest, _ := strings.Cut(must.Get(t.rdb.Info(t.ctx, "memory").Result()), "used_memory:")
	return must.Get(strconv.Atoi(strings.Fields(rest)[0]))
}

func TestDrainingAFullServerFreesMemory(t *testing.T) {
	const count, mib = 2000, 1 << 20
	for name, result := range map[string]string{"small results": "ok", "large results": strings.Repeat("r", 32<<10)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, redistest.Start(t).Client(t))
			q := queue.NewJobs[string, string](r.client, jobs, queue.Config[string]{})
			values := make([]string, count)
			for i := range values {
				values[i] = strings.Repeat("v", 2000)
			}
			ids := must.Get(q.OfferAll(r.ctx, values))
			limit := r.usedMemory() - mib/2
			r.ok(r.rdb.ConfigSet(r.ctx, "maxmemory", strconv.Itoa(limit)).Err())

			d := must.Get(q.Take(r.ctx))
			if len(result) > 2000 { // a commit could not tell of the loss, so it is refused
				r.fails(r.client.Atomic(r.ctx, func(tx *runtime.Tx) { q.In(tx).Complete(d, result) }), queue.ErrNoResult)
			}
			first := q.Complete(r.ctx, d, result)
			ctx, stop := context.WithCancel(r.ctx)
			done := start(func() error {
				return q.Work(ctx, func(context.Context, *queue.Delivery[string]) (string, error) { return result, nil })
			})
			r.awaitCounts(q, queue.Stats{})
			stop()
			r.ok(await(r, done))

			got, err := q.Result(r.ctx, ids[0])
			job, _, _ := q.Job(r.ctx, ids[0])
			r.equal([]any{job.State, strings.Contains(fmt.Sprint(job.Err), "out of memory")}, []any{queue.StateDone, true})
			if len(result) > 2000 {
				r.fails(first, queue.ErrNoResult)
				r.equal(errors.Is(err, queue.ErrNoResult) && strings.Contains(err.Error(), "out of memory"), true)
				limit += 2 * mib // a script that starts under the limit runs to its end
			} else {
				r.equal([]any{first, got, err}, []any{nil, result, nil})
				limit -= mib
			}
			if used := r.usedMemory(); used > limit {
				t.Errorf("%d bytes are in use, want at most %d", used, limit)
			}
			r.equal(must.Get(q.PurgeKept(r.ctx)), count)
			r.fails(errOf(q.Result(r.ctx, ids[count-1])), queue.ErrNotFound)
			must.Get(q.Offer(r.ctx, "room again"))
		})
	}
}

func TestPurgeKeptLeavesTakenIDs(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Keep: time.Hour, Dedupe: time.Hour, Batches: true})
		t.ok(q.Batch("b").AddAll(t.ctx, upTo(700), strconv.Itoa))
		drain(t, q.Queue)
		t.equal(must.Get(q.PurgeKept(t.ctx)), 700)
		t.equal(t.rdb.HLen(t.ctx, jobsKey+"/records").Val(), int64(700))
		t.fails(errOf(q.Offer(t.ctx, 0, queue.ID("699"))), queue.ErrDuplicate)
	})
}

func TestAnIdleConsumerFreesWhatHasExpired(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	lasting, brief := r.jobs(config{Keep: time.Hour}), r.jobs(config{Keep: time.Second, Batches: true})
	must.Get(lasting.Offer(r.ctx, 0)) // keeps the keys from expiring
	r.ok(brief.Batch("b").AddAll(r.ctx, upTo(5000), nil))
	r.ok(brief.Batch("b").Seal(r.ctx))
	stop := consume(r, brief.Queue, func(context.Context, *delivery) error { return nil })
	r.awaitCounts(brief, queue.Stats{})
	redistest.Eventually(r, func(ctx context.Context) error {
		if records, members := r.rdb.HLen(ctx, jobsKey+"/records").Val(), r.rdb.ZCard(ctx, jobsKey+"/batch-members").Val(); records != 1 || members != 0 {
			return fmt.Errorf("%d records and %d members are left", records, members)
		}
		return nil
	})
	r.equal(r.rdb.Exists(r.ctx, jobsKey+"/batches").Val(), int64(1)) // so it was not Redis that freed the members
	r.ok(stop())
}

func TestDeathsOnAFullServerKeepOneCopyAndLoseNothing(t *testing.T) {
	const count, size = 100, 32 << 10
	debounced := queue.Config[string]{OrderBy: func(v string) any { return v[:3] }, DebounceFor: time.Millisecond}
	for name, c := range map[string]queue.Config[string]{"plain": {}, "debounced": debounced} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, redistest.Start(t).Client(t))
			c.Failures, c.Backoff = true, queue.NoBackoff
			q, values := queue.New(r.client, jobs, c), make([]string, count)
			for i := range values {
				values[i] = fmt.Sprintf("%03d", i) + strings.Repeat("v", size)
			}
			must.Get(q.OfferAll(r.ctx, values))
			stored := func() (bytes int64) {
				for _, key := range must.Get(r.rdb.Keys(r.ctx, jobsKey+"*").Result()) {
					bytes += must.Get(r.rdb.MemoryUsage(r.ctx, key, 0).Result())
				}
				return bytes
			}
			most := stored() + count*size/4
			r.ok(r.rdb.ConfigSet(r.ctx, "maxmemory", "1").Err())
			for range count {
				r.ok(must.Get(q.Take(r.ctx)).Nack(r.ctx, queue.Permanent(errBoom)))
			}
			r.equal(stored() < most, true)

			failures, told := queue.FailuresOf(q), make(chan string, count)
			d := must.Get(failures.Take(r.ctx))
			d.Headers = map[string]string{"tried": "once"}
			r.ok(d.Nack(r.ctx, errBoom))
			d = must.Get(failures.Take(r.ctx))
			r.ok(r.client.Atomic(r.ctx, func(tx *runtime.Tx) { d.In(tx).Ack() }))
			told <- d.Value.Value
			ctx, stop := context.WithCancel(r.ctx)
			done := start(func() error {
				return failures.Consume(ctx, func(_ context.Context, d *queue.Delivery[queue.Failure[string]]) error {
					told <- d.Value.Value
					return nil
				})
			})
			r.awaitCounts(q, queue.Stats{Dead: count})
			stop()
			r.ok(await(r, done))
			r.equal(stored() < most, true)

			var handled, dead []string
			for letter, err := range q.DeadLetters(r.ctx) {
				r.equal([]any{err, letter.Reason, letter.Attempts, must.Get(q.RequeueDead(r.ctx, letter))}, []any{nil, "boom", 1, true})
				handled, dead = append(handled, <-told), append(dead, letter.Value)
			}
			slices.Sort(handled)
			slices.Sort(dead)
			r.equal([]bool{slices.Equal(handled, values), slices.Equal(dead, values)}, []bool{true, true})
		})
	}
}
