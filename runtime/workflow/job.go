package workflow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
)

// recallAgain is when a run that is stopping looks at its jobs again. One whose consumer has died may need that to end.
const recallAgain = time.Minute

// Job is a step whose calls are jobs of a queue, with values of type V and results of type R.
type Job[V, R any] struct{ ref }

// VoidJob is a Job of a queue without results.
type VoidJob[V any] struct{ ref }

// NewJob returns a step of a run. Generated code calls it.
func NewJob[V, R any](run Run, name string) Job[V, R] { return Job[V, R]{ref{run.pass, name, ""}} }

// NewVoidJob returns a step of a run. Generated code calls it.
func NewVoidJob[V any](run Run, name string) VoidJob[V] { return VoidJob[V]{ref{run.pass, name, ""}} }

// For is described at Step.For.
func (j Job[V, R]) For(key string) Job[V, R] { j.key = key; return j }

// For is described at Step.For.
func (j VoidJob[V]) For(key string) VoidJob[V] { j.key = key; return j }

// Do is All for one job.
func (j Job[V, R]) Do(ctx context.Context, value V) (result R, err error) {
	results, err := j.All(ctx, []V{value})
	if len(results) > 0 {
		result = results[0]
	}
	return result, err
}

// Do is All for one job.
func (j VoidJob[V]) Do(ctx context.Context, value V) error { return j.All(ctx, []V{value}) }

// All offers a job for each value, once, and suspends the run until all have ended. It returns their results in order.
// If a job has died or been aborted, its result is the zero value, and the error matches ErrFailed.
func (j Job[V, R]) All(ctx context.Context, values []V) (results []R, err error) {
	err = callJobs(ctx, j.ref, values, func(e *entry) (missing error) {
		stored := codec.Msgpack[R]()
		if j.pass.steps[j.name].JSONResults {
			stored = codec.JSON[R]()
		}
		read := make([]R, e.Count)
		for i := range read {
			switch result, err := queuestore.ParseReply(e.Replies[i]); {
			case err == nil:
				if read[i], err = core.Decode(stored, []byte(result)); err != nil {
					return unknown(e.Name, err)
				}
			case errors.Is(err, queue.ErrNoResult) && missing == nil:
				missing = failure(e.Name, fmt.Sprintf("job %d was acknowledged without a result", i))
			}
		}
		results = read
		return missing
	})
	return results, err
}

// All is described at Job.All.
func (j VoidJob[V]) All(ctx context.Context, values []V) error {
	return callJobs(ctx, j.ref, values, func(*entry) error { return nil })
}

func callJobs[V any](ctx context.Context, r ref, values []V, read visitor) error {
	p := r.pass
	ended := func(e *entry) error {
		if e.State == "" || e.Left > 0 {
			return errOpen
		}
		// A run that is stopping aborts its jobs, which is no failure to handle. So an earlier abort is noted as told.
		if e.State != journal.Done && anyAborted(e.Entry) {
			if p.journal.Stop.State != "" {
				return errOpen
			}
			if err := p.save(new(journal.Checkpoint), e, journal.Done, e.Detail); err != nil {
				return err
			}
		}
		err := read(e)
		if cause := e.JobFailure(); cause != nil && (err == nil || errors.Is(err, ErrFailed)) {
			return failure(e.Name, cause.Error())
		}
		return err
	}
	return p.visit(ctx, use{Name: r.as(journal.Jobs), room: max(len(values), 1)}, ended, func(e *entry) error {
		if e.State != "" && offered(e.Entry) == e.Count {
			return wait{due: journal.Never}
		}
		to := p.steps[r.name].Queue.(interface{ Codec() codec.Codec[V] })
		if err := p.offer(ctx, e, len(values), func(i int) ([]byte, error) { return to.Codec().Marshal(values[i]) }); err != nil {
			return err
		}
		return ended(e)
	})
}

func anyAborted(e *journal.Entry) bool {
	for _, reply := range e.Replies {
		if _, err := queuestore.ParseReply(reply); errors.Is(err, queue.ErrAborted) {
			return true
		}
	}
	return false
}

// offered returns how many of an entry's jobs, from the first, are known to have been offered.
func offered(e *journal.Entry) int {
	n, _ := strconv.Atoi(e.Detail)
	if e.State != journal.Waiting {
		return 0
	}
	return n
}

func (p *pass) caller() journal.Caller {
	return journal.Caller{Workflow: p.queue().Label(), ID: p.store.ID, Serial: p.journal.Serial}
}

func (p *pass) queueOf(e *journal.Entry) *queuestore.Queue {
	return consume.FeedOf(p.steps[e.Name.Name].Queue).Queue
}

// offer journals an entry's jobs, and then adds those of which no end has come. It returns nil only if there are no jobs.
func (p *pass) offer(ctx context.Context, e *entry, count int, value func(i int) ([]byte, error)) error {
	if e.State != "" && count != e.Count {
		return p.crash(fmt.Errorf("%s has %d values, but had %d in an earlier pass", e.Name, count, e.Count))
	}
	var (
		q, caller = p.queueOf(e.Entry), p.caller()
		since     = p.journal.Now
		messages  []queuestore.Message
		indexes   []int
	)
	for i := offered(e.Entry); i < count; i++ {
		if _, ended := e.Replies[i]; ended {
			continue
		}
		payload, err := value(i)
		m := queuestore.Message{ID: caller.JobID(e.Entry, i), Payload: payload}
		if err == nil {
			err = q.SealCalled(ctx, &m)
		}
		if err != nil {
			return p.failed(e, fmt.Errorf("job %d: %w", i, err))
		}
		messages, indexes = append(messages, m), append(indexes, i)
	}
	if e.State == "" {
		e.Count, e.Left, e.Delay = count, count, -1
		if err := p.save(new(journal.Checkpoint), e, journal.Waiting, "0"); err != nil || count == 0 {
			return err
		}
		since = e.Time
	}
	added, err := q.Call(p.ctx, messages, since)
	if p.ctx.Err() != nil {
		return atOnce
	} else if err != nil {
		return p.interrupted(err)
	}
	if err := p.save(new(journal.Checkpoint), e, journal.Waiting, strconv.Itoa(append(indexes, count)[added])); err != nil {
		return err
	}
	if added < len(messages) {
		return wait{due: e.Time + retryAfter.Milliseconds()} // the queue is full
	}
	return wait{due: journal.Never}
}

func (p *pass) openJobs() (open []*journal.Entry) {
	for _, e := range p.journal.Entries {
		if e.Left > 0 {
			open = append(open, e)
		}
	}
	return open
}

// recall aborts the jobs that no step waits for any more, and reports whether it has to wait for their ends.
func (p *pass) recall() bool {
	open, caller := p.openJobs(), p.caller()
	for _, e := range open {
		var ids, places []string
		for i := range e.Count {
			if _, ended := e.Replies[i]; !ended {
				ids, places = append(ids, caller.JobID(e, i)), append(places, journal.Place(e, i))
			}
		}
		absent, err := p.queueOf(e).Recall(p.ctx, ids, offered(e) < e.Count)
		if err == nil {
			replies := make([]journal.Reply, len(absent))
			for n, i := range absent {
				replies[n] = journal.Reply{Place: places[i], Payload: queuestore.Aborted}
			}
			err = p.store.PassOn(p.ctx, replies)
		}
		if err != nil {
			_ = p.interrupted(err)
			break
		}
		_ = p.postpone(wait{due: p.journal.Now + recallAgain.Milliseconds()})
	}
	return len(open) > 0
}

// relay has a worker pass the ends of jobs on to their runs. Those of one queue wait together, whichever workflow called them.
func (d *definition) relay(plan *consume.Plan) {
	for _, step := range d.steps {
		if step.Queue == nil {
			continue
		}
		feed := &consume.Feed{Queue: consume.FeedOf(step.Queue).Queue.Replies(), Decode: func(l *consume.Lease, headers map[string]string, payload []byte) error {
			l.Attach(string(payload), &headers)
			return nil
		}}
		if !plan.Serves(feed) {
			plan.Add(consume.Subscription{Feed: feed, Handle: passOn, Weight: 1, Limit: math.MaxInt, Size: queuestore.MaxClaim})
		}
	}
}

func passOn(ctx context.Context, group []*consume.Lease) error {
	byRun := map[journal.Caller][]*consume.Lease{}
	for _, l := range group {
		if caller, _, ok := journal.ParseJobID(l.ID); ok {
			byRun[caller] = append(byRun[caller], l)
		}
	}
	var runs sync.WaitGroup
	for caller, leases := range byRun {
		runs.Go(func() {
			if err := passOnTo(ctx, caller, leases); err != nil {
				for _, l := range leases {
					_ = l.Nack(ctx, err) // if that fails too, its lease expires
				}
			}
		})
	}
	runs.Wait()
	return nil
}

func passOnTo(ctx context.Context, caller journal.Caller, leases []*consume.Lease) error {
	o := &leases[0].Queue().Object
	q, undeclared := queuestore.Resolve(o.Client, caller.Workflow)
	if undeclared != nil {
		return queue.Snooze(retryAfter / 4) // for a worker whose schema has the workflow
	}
	replies := make([]journal.Reply, len(leases))
	for i, l := range leases {
		_, place, _ := journal.ParseJobID(l.ID)
		replies[i] = journal.Reply{Place: place, Payload: l.Delivery.(string)}
	}
	run, err := journal.Find(ctx, q, caller.ID, caller.Serial)
	if err == nil {
		err = run.PassOn(ctx, replies)
	}
	if err != nil {
		o.Warn("the end of a job was not passed on", err)
	}
	return err
}
