package queue

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/queueadmin"
	"github.com/rgen/rgen/runtime/codec"
)

const (
	// headerRoom is how many bytes of headers a message may have, and still be read with its payload cut short.
	headerRoom = 16 << 10

	maxChosenLetters = 1000
)

func init() {
	queueadmin.Of = func(queue any) queueadmin.Admin {
		return admin{Queue[[]byte]{queue.(Declarable).core(), codec.Raw[[]byte]()}}
	}
}

// admin is a queueadmin.Admin.
type admin struct{ queue Queue[[]byte] }

func (a admin) Raw() any { return a.queue }

func (a admin) Page(ctx context.Context, r queueadmin.PageRequest) (page queueadmin.Page, err error) {
	cutAt := r.CutAt
	r.CutAt = withHeaders(cutAt)
	var found []peeked
	for more := true; more; more = len(found) == 0 && r.After != "" {
		if found, err = a.queue.engine.page(ctx, &r); err != nil {
			return page, err
		}
	}
	for _, m := range found {
		job := a.queue.peekedJob(m, State(r.State))
		size := len(job.Value) + int(script.Int(m.size)) - len(m.envelope)
		if job.Err != nil {
			job.Value, size = []byte(m.envelope), int(script.Int(m.size))
		}
		page.Messages = append(page.Messages, adminMessage(job, size, cutAt))
	}
	page.Next = r.After
	return page, nil
}

func (a admin) Job(ctx context.Context, id string, cutAt int) (queueadmin.Message, bool, error) {
	found, ok, err := a.queue.lookUp(ctx, id, withHeaders(cutAt), true)
	m := adminMessage(found.Job, len(found.Value)+found.missing, cutAt)
	m.Result, m.ResultSize = found.result, found.resultSize
	return m, ok, err
}

// withHeaders turns a bound on a payload into one on what is read.
func withHeaders(cutAt int) int {
	if cutAt > 0 {
		return cutAt + headerRoom
	}
	return 0
}

func adminMessage(job Job[[]byte], size, cutAt int) queueadmin.Message {
	if cutAt > 0 {
		job.Value = job.Value[:min(len(job.Value), cutAt)]
	}
	return queueadmin.Message{
		ID: job.ID, State: string(job.State), Attempt: job.Attempt, LastError: job.LastError, Progress: job.Progress, Time: job.Time,
		Headers: job.Headers, Payload: job.Value, Size: size, Err: job.Err, Key: job.Key, Tenant: job.Tenant, Priority: job.Priority,
	}
}

func (a admin) ThroughputChannel() string { return throughputChannel(a.queue.engine.obj.Client) }

func (a admin) Crowding(ctx context.Context, n int) (c queueadmin.Crowding, err error) {
	e := a.queue.engine
	reply, err := e.obj.Run(ctx, "Crowding", script.Step{Op: crowdingOp, Keys: e.keys}, nil)
	if err != nil {
		return c, err
	}
	fields := script.Fields(reply)
	for f := range slices.Chunk(fields[1:], 5) {
		tenant, waiting := unescaped(f[1]), int(script.Int(f[3]))
		if f[0] == "t" {
			c.Tenants = append(c.Tenants, queueadmin.Tenant{Name: tenant, Waiting: waiting, Active: int(script.Int(f[4]))})
		} else {
			c.Keys = append(c.Keys, queueadmin.Key{Tenant: tenant, Name: unescaped(f[2]), Waiting: waiting, Holder: f[4]})
		}
	}
	slices.SortFunc(c.Tenants, func(a, b queueadmin.Tenant) int {
		return cmp.Or(b.Waiting+b.Active-a.Waiting-a.Active, cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(c.Keys, func(a, b queueadmin.Key) int {
		return cmp.Or(b.Waiting-a.Waiting, cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name))
	})
	c.Tenants, c.Keys, c.Sampled = c.Tenants[:min(n, len(c.Tenants))], c.Keys[:min(n, len(c.Keys))], fields[0] == "1"
	return c, nil
}

func (a admin) RunNow(ctx context.Context, id string) (bool, error) {
	return a.queue.engine.found(ctx, "RunNow", a.queue.engine.reschedule(id, ""))
}

func (a admin) RequeueDead(ctx context.Context, which queueadmin.Letters) iter.Seq2[queueadmin.Totals, error] {
	return a.removeAll(ctx, "RequeueDead", which, true)
}

func (a admin) DeleteDead(ctx context.Context, which queueadmin.Letters) iter.Seq2[queueadmin.Totals, error] {
	return a.removeAll(ctx, "DeleteDead", which, false)
}

func (a admin) removeAll(ctx context.Context, verb string, which queueadmin.Letters, requeue bool) iter.Seq2[queueadmin.Totals, error] {
	return func(yield func(queueadmin.Totals, error) bool) {
		e, span := a.queue.engine, entrySpan{first: "-"}
		if !which.From.IsZero() {
			span.first = strconv.FormatInt(which.From.UnixMilli(), 10)
		}
		if !which.UpTo.IsZero() {
			span.last = strconv.FormatInt(which.UpTo.UnixMilli(), 10)
		}
		var totals queueadmin.Totals
		if len(which.IDs) > maxChosenLetters {
			yield(totals, e.obj.Fail(verb, fmt.Errorf("%w: at most %d ids can be chosen", core.ErrTooLarge, maxChosenLetters)))
			return
		}
		for span.first != "" {
			err := e.obj.Do(ctx, verb, func(ctx context.Context) error {
				removed, kept, err := e.removeDead(ctx, &span, requeue, which.IDs)
				totals.Done, totals.Kept = totals.Done+removed, totals.Kept+kept
				return err
			})
			if !yield(totals, err) || err != nil {
				return
			}
		}
	}
}
