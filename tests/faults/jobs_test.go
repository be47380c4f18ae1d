package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func (c *client) batch() queue.Batch[int64] { return c.Jobs.Batch("b") }

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func jobsState(c *client) any {
	job, _, err := c.Jobs.Job(ctx, "1")
	check(err)
	return fmt.Sprintln(job.State, job.Progress, must(c.batch().Status(ctx)), must(c.Jobs.Len(ctx)), must(c.Jobs.Batches().Len(ctx)))
}

var jobFamilies = []family{
	{func(f *fixture) { check(f.batch().Add(ctx, 1, queue.ID("1"))) }, jobsState, []write{
		{"Batch.Add", func(f *fixture) outcome { return out(f.batch().Add(f.ctx, 2)) }, "", "ready {0 0} {b 2 0 0 0 false false false} 2 0", 0},
		{"Batch.AddAll", func(f *fixture) outcome {
			return out(f.batch().AddAll(f.ctx, []int64{1, 2, 3}, decimal))
		}, "", "ready {0 0} {b 3 0 0 0 false false false} 3 0", 0},
		{"Client.Atomic with a batch's Add and Seal", func(f *fixture) outcome {
			return out(f.Atomic(f.ctx, func(tx *runtime.Tx) {
				f.batch().In(tx).Add(2)
				f.batch().In(tx).Seal()
			}))
		}, "", "ready {0 0} {b 2 0 0 0 true false false} 2 0", 0},
		{"Batch.Abort before its fan-out", func(f *fixture) outcome {
			return out(f.Jobs.Batch("new").Abort(f.ctx))
		}, "", "ready {0 0} {b 1 0 0 0 false false false} 1 1", frees},
		{"Batch.Seal", func(f *fixture) outcome { return out(f.batch().Seal(f.ctx)) }, "", "ready {0 0} {b 1 0 0 0 true false false} 1 0", frees},
		{"Batch.Abort", func(f *fixture) outcome { return out(f.batch().Abort(f.ctx)) }, "", "aborted {0 0} {b 1 0 0 1 true true true} 0 1", frees},
		{"Delayed.Abort", func(f *fixture) outcome { return out(f.Jobs.Abort(f.ctx, "1")) }, "true", "aborted {0 0} {b 1 0 0 1 false false false} 0 0", frees},
	}},
	{func(f *fixture) {
		check(errors.Join(f.batch().Add(ctx, 1, queue.ID("1")), f.batch().Seal(ctx)))
		f.delivery = must(f.Jobs.Take(ctx))
	}, jobsState, []write{
		{"Delivery.Progress", func(f *fixture) outcome { return out(f.delivery.Progress(f.ctx, 1, 2)) }, "", "leased {1 2} {b 1 0 0 0 true false false} 1 0", 0},
		{"Delayed.Abort of a running job", func(f *fixture) outcome {
			return out(f.Jobs.Abort(f.ctx, "1"))
		}, "true", "aborted {0 0} {b 1 0 0 0 true false false} 1 0", frees},
		{"Client.Atomic with a member's Add", func(f *fixture) outcome {
			return out(f.Atomic(f.ctx, func(tx *runtime.Tx) {
				f.delivery.In(tx).Ack()
				f.batch().In(tx).Add(2)
			}))
		}, "", "done {0 0} {b 2 1 0 0 true false false} 1 0", 0},
		{"Jobs.Complete", func(f *fixture) outcome {
			return out(f.Jobs.Complete(f.ctx, f.delivery, 7))
		}, "", "done {0 0} {b 1 1 0 0 true true false} 0 1", frees},
		{"Client.Atomic with Complete", func(f *fixture) outcome {
			return out(f.Atomic(f.ctx, func(tx *runtime.Tx) { f.Jobs.In(tx).Complete(f.delivery, 7) }))
		}, "", "done {0 0} {b 1 1 0 0 true true false} 0 1", frees},
	}},
	{func(f *fixture) {
		check(errors.Join(f.batch().Add(ctx, 1, queue.ID("1")), f.batch().Abort(ctx)))
	}, jobsState, []write{
		{"Delayed.PurgeKept", func(f *fixture) outcome { return out(f.Jobs.PurgeKept(f.ctx)) }, "1", "{0 0} {b 1 0 0 1 true true true} 0 1", frees},
	}},
}

// batchSize is how many members the fan-outs of the histories try to add.
const batchSize = 3

// jobLoad fans out small batches, and ends their members in every way.
type jobLoad struct {
	journal[verdict]
	batches atomic.Int64
}

// verdict is how a call that succeeded says that a job has ended.
type verdict struct {
	id    string
	state queue.State
}

func membersOf(batch int64) []int64 {
	return []int64{batchSize * batch, batchSize*batch + 1, batchSize*batch + 2}
}

func (j *jobLoad) step(w *worker) error {
	time.Sleep(w.upTo(300 * time.Millisecond)) // or verify would have thousands of jobs to look up
	ctx, cancel := w.bounded()
	defer cancel()
	n := j.batches.Add(1)
	b, members := w.Jobs.Batch(decimal(n)), membersOf(n)
	_ = b.AddAll(ctx, members[:1+w.IntN(batchSize)], decimal) // a fan-out that gets only so far
	if err := b.AddAll(ctx, members, decimal); err != nil {
		return err
	}
	end := b.Seal
	if w.IntN(8) == 0 {
		end = b.Abort
	}
	if err := end(ctx); err != nil {
		return err
	}
	ds, err := w.Jobs.PollN(ctx, batchSize+1)
	for _, d := range ds {
		err = errors.Join(err, j.handle(ctx, w, d))
	}
	return err
}

func (j *jobLoad) handle(ctx context.Context, w *worker, d *queue.Delivery[int64]) error {
	aborted := func() (bool, error) { return false, nil }
	if w.IntN(4) == 0 { // races with the settling
		aborted = background(func() (bool, error) { return w.Jobs.Abort(ctx, d.ID) })
	}
	var (
		err   error
		state queue.State
	)
	switch w.IntN(6) {
	case 0:
		err = d.Nack(ctx, errHandler)
	case 1:
		err, state = d.Nack(ctx, queue.Permanent(errHandler)), queue.StateDead
	default:
		err, state = w.Jobs.Complete(ctx, d, -d.Value), queue.StateDone
	}
	if err == nil && state != "" {
		j.add(verdict{d.ID, state})
	}
	was, abortErr := aborted()
	if was {
		j.add(verdict{d.ID, queue.StateAborted})
	}
	if errors.Is(err, queue.ErrAborted) {
		return abortErr
	}
	return errors.Join(err, abortErr)
}

func (j *jobLoad) verify(t *testing.T, s *site) {
	s.lease, s.tweaks = longLease, nil
	c := s.direct()
	var batches [][]int64
	for n := range j.batches.Load() + 1 {
		check(c.Jobs.Batch(decimal(n)).Seal(ctx))
		batches = append(batches, membersOf(n))
	}
	accepted(t, "jobs", j.entries, c.settleBatches(t, batches, j.entries))
}

// settleBatches completes the jobs that are left of the sealed batches 0, 1, ... It checks that each batch
// has ended once, with counts that match its members, and that each job has ended as the verdicts say.
func (c *client) settleBatches(t *testing.T, batches [][]int64, verdicts []verdict) error {
	redistest.Eventually(t, func(context.Context) error {
		for _, d := range must(c.Jobs.PollN(ctx, 100)) {
			check(c.Jobs.Complete(ctx, d, -d.Value))
		}
		if left := must(c.Jobs.Len(ctx)); left > 0 {
			return fmt.Errorf("%d jobs are stuck", left)
		}
		return nil
	})
	ends := map[string][]queue.BatchStatus{}
	for _, end := range all(c.Jobs.Batches().Peek(ctx, queue.StateReady)) {
		ends[end.Value.ID] = append(ends[end.Value.ID], end.Value)
	}
	states := map[string]queue.State{}
	for n, members := range batches {
		tally := map[queue.State]int{}
		for _, member := range members {
			job, ok, err := c.Jobs.Job(ctx, decimal(member))
			if check(err); ok {
				states[job.ID] = job.State
				tally[job.State]++
			}
			if job.State == queue.StateDone && must(c.Jobs.Result(ctx, job.ID)) != -member {
				return fmt.Errorf("job %d has another's result", member)
			}
		}
		want := queue.BatchStatus{ID: strconv.Itoa(n), Done: tally[queue.StateDone], Dead: tally[queue.StateDead], Aborted: tally[queue.StateAborted]}
		want.Total, want.Sealed, want.Ended = want.Done+want.Dead+want.Aborted, true, true
		if got := ends[want.ID]; len(got) != 1 || withoutAbort(got[0]) != want {
			return fmt.Errorf("a batch ended as %+v, want %+v", got, want)
		}
	}
	for _, v := range verdicts {
		if states[v.id] != v.state {
			return fmt.Errorf("job %s was confirmed as %s, but is %q", v.id, v.state, states[v.id])
		}
		delete(states, v.id) // so that a second verdict fails
	}
	return nil
}

// withoutAbort leaves out what the members do not show.
func withoutAbort(s queue.BatchStatus) queue.BatchStatus {
	s.WasAborted = false
	return s
}

const fanOutSize = 60

// fanOutRole adds the members of batch 0 while it works on them, and reports when it has added the one that it is given.
var fanOutRole = redistest.NewRole("fan-out", func(p *redistest.Parent) error {
	c, args := childOf(p)
	go func() {
		check(c.Jobs.Work(ctx, func(_ context.Context, d *queue.Delivery[int64]) (int64, error) {
			time.Sleep(rand.N(5 * time.Millisecond))
			return -d.Value, nil
		}, queue.Concurrency(4)))
	}()
	for member := range int64(fanOutSize) {
		check(c.Jobs.Batch("0").Add(ctx, member, queue.ID(decimal(member))))
		if decimal(member) == args[0] {
			p.Say("half-way")
		}
	}
	p.Next()
	return nil
})

func TestSoakFanOutsAndWorkersThatAreKilled(t *testing.T) {
	parallel(t)
	defer report(t)
	soak(t, func(t *testing.T, seed uint64, _ func()) {
		s, random := newSite(t, standalone(t), stormLease), rand.New(rand.NewPCG(seed, 0))
		for range 3 {
			child := s.spawn(fanOutRole, strconv.Itoa(random.IntN(fanOutSize)))
			child.Expect("half-way")
			child.Kill()
		}
		c := s.steady()
		var members []int64
		for member := range int64(fanOutSize) {
			members = append(members, member)
		}
		b := c.Jobs.Batch("0")
		check(errors.Join(b.AddAll(ctx, members, decimal), b.Seal(ctx)))
		check(c.settleBatches(t, [][]int64{members}, nil))
		equal(t, "done", must(b.Wait(ctx)).Done, fanOutSize)
	})
}
