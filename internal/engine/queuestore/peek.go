package queuestore

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

var (
	statsOp    = script.Load(lua, "queue_stats", script.ReadOnly)
	peekOp     = script.Load(lua, "queue_peek", script.ReadOnly)
	crowdingOp = script.Load(lua, "queue_crowding", script.ReadOnly)
)

// MaxPage is the most messages in a page.
const MaxPage = 256

// Stats has the fields of queue.Stats, to which it converts.
type Stats struct {
	Ready, Delayed, Leased, Dead int
	Age                          time.Duration
	Paused                       bool
}

// Stats counts the messages by state.
func (q *Queue) Stats(ctx context.Context, verb string) (Stats, error) {
	replies, err := q.runAcross(ctx, verb, q.statsStep())
	if err != nil {
		return Stats{}, err
	}
	var s Stats
	for _, reply := range replies {
		var n [6]int
		for i, field := range script.Fields(reply) {
			n[i] = int(script.Int(field))
		}
		s.Ready, s.Delayed, s.Leased, s.Dead = s.Ready+n[0], s.Delayed+n[1], s.Leased+n[2], s.Dead+n[3]
		s.Age, s.Paused = max(s.Age, time.Duration(n[4])*time.Millisecond), s.Paused || n[5] == 1
	}
	return s, nil
}

func (q *Queue) statsStep() script.Step {
	if q.parent == nil {
		return step(statsOp, q.keys)
	}
	return step(statsOp, append(slices.Clip(q.keys), q.parent.Object.Key+"/"+keyspace.HistoryState), groupToken(q.group))
}

// PageRequest says which messages to read.
type PageRequest struct {
	State string // Ready, Delayed, Leased or Dead
	After string // the Next of the page before, or empty for the start
	Skip  int    // messages to leave out after that; it costs O(log n), but O(n) for dead letters
	Count int    // at most MaxPage
	CutAt int    // the most bytes of each payload, or 0 for all

	// Near lets the page leave out ready messages that the filter does not admit. It may still have some.
	Near Filter
}

// Page is some messages.
type Page struct {
	Jobs []Job
	Next string // empty if there are no more
}

// Page returns messages of one state. It may hold fewer than were asked for, if they are large.
func (q *Queue) Page(ctx context.Context, r PageRequest) (page Page, err error) {
	err = q.Object.Do(ctx, "Peek", func(ctx context.Context) error {
		if !slices.Contains([]string{Ready, Delayed, Leased, Dead}, r.State) {
			return fmt.Errorf("a queue holds messages that are ready, delayed, leased or dead, not %q", r.State)
		}
		page.Jobs, page.Next, err = paged(q, r.After, min(max(r.Count, 1), MaxPage), func(p *Queue, after string, count int) ([]Job, string, error) {
			r.After, r.Count = after, count
			some, err := p.page(ctx, &r)
			return some.Jobs, some.Next, err
		})
		return err
	})
	return page, err
}

// page is Page for a stored queue. It leaves in r how many are still to be skipped.
func (q *Queue) page(ctx context.Context, r *PageRequest) (page Page, _ error) {
	for more := true; more; more = len(page.Jobs) == 0 && r.After != "" {
		args := []any{r.State, r.After, max(r.Skip, 0), r.Count, withHeaders(r.CutAt)}
		call := script.Run(step(peekOp, q.keys, append(args, r.Near.seek()...)...))
		reply, err := q.Object.Send(ctx, call.Expect(pageSize))
		if err != nil {
			return Page{}, err
		}
		fields := script.Fields(reply)
		r.Skip, r.After = int(script.Int(fields[0])), fields[1]
		for f := range slices.Chunk(attached(call), 8) {
			id, millis, notes, labels, sealed, size, reason, sequence := f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7]
			stored := storedJob{id, r.State, millis, notes, labels, sealed, reason, int(script.Int(size)) - len(sealed)}
			job := stored.read(r.CutAt)
			job.Sequence = sequence
			page.Jobs = append(page.Jobs, job)
		}
	}
	page.Next = r.After
	return page, nil
}

// Peek yields all messages of one state, a page at a time.
func (q *Queue) Peek(ctx context.Context, state string) iter.Seq2[Job, error] {
	if q.Spread() {
		return q.merged(func(p *Queue) iter.Seq2[Job, error] { return p.Peek(ctx, state) })
	}
	return func(yield func(Job, error) bool) {
		for request := (PageRequest{State: state, Count: 16}); ; request.Count = MaxPage {
			page, err := q.Page(ctx, request)
			if err != nil {
				yield(Job{}, err)
				return
			}
			for _, job := range page.Jobs {
				if !yield(job, nil) {
					return
				}
			}
			if request.After = page.Next; page.Next == "" {
				return
			}
		}
	}
}

// Crowding says where the scheduled messages of a queue are, largest first.
type Crowding struct {
	Tenants []Tenant
	Keys    []Key

	// Sampled says that the queue is too large to look at all of it. A tenant or key with under 1 in 256
	// of the messages may then be missing, and only 1,000 leased messages are counted.
	Sampled bool
}

// Tenant counts the messages of a tenant. Those that back off are left out, as are delayed ones without a key.
type Tenant struct {
	Name            string
	Waiting, Active int
}

// Key counts the messages that wait for a key.
type Key struct {
	Tenant, Name string
	Waiting      int
	Holder       string // the id of the message that they wait for; empty if all are delayed
}

// Crowding returns up to n of the largest tenants, and of the keys with the longest lines.
func (q *Queue) Crowding(ctx context.Context, n int) (c Crowding, err error) {
	replies, err := q.runAcross(ctx, "Crowding", step(crowdingOp, q.keys))
	if err != nil {
		return c, err
	}
	tenants := map[string]Tenant{} // without fair_by, each partition has the empty one
	for _, reply := range replies {
		fields := script.Fields(reply)
		for f := range slices.Chunk(fields[1:], 5) {
			name, waiting := unescaped(f[1]), int(script.Int(f[3]))
			if t := tenants[name]; f[0] == "t" {
				tenants[name] = Tenant{Name: name, Waiting: t.Waiting + waiting, Active: t.Active + int(script.Int(f[4]))}
			} else {
				c.Keys = append(c.Keys, Key{Tenant: name, Name: unescaped(f[2]), Waiting: waiting, Holder: f[4]})
			}
		}
		c.Sampled = c.Sampled || fields[0] == "1"
	}
	c.Tenants = slices.Collect(maps.Values(tenants))
	slices.SortFunc(c.Tenants, func(a, b Tenant) int {
		return cmp.Or(b.Waiting+b.Active-a.Waiting-a.Active, cmp.Compare(a.Name, b.Name))
	})
	slices.SortFunc(c.Keys, func(a, b Key) int {
		return cmp.Or(b.Waiting-a.Waiting, cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name))
	})
	c.Tenants, c.Keys = c.Tenants[:min(n, len(c.Tenants))], c.Keys[:min(n, len(c.Keys))]
	return c, nil
}
