package oncall

import (
	"context"
	"errors"
	"fmt"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// A Filter chooses messages by their tenant and their key.
type Filter = queuestore.Filter

// gone is the state of a member of a batch of which nothing is left.
const gone = "ended"

// A Batch counts the members of a batch by how they have ended.
type Batch struct {
	ID      string `json:"id"`
	State   string `json:"state"` // open, sealed or ended
	Total   int    `json:"total"`
	Done    int    `json:"done"`
	Dead    int    `json:"dead"`
	Aborted int    `json:"aborted"`

	WasAborted bool `json:"was_aborted,omitzero"`
}

func batchOf(s queuestore.BatchStatus) Batch {
	return Batch{ID: s.ID, State: s.Stage(), Total: s.Total, Done: s.Done, Dead: s.Dead, Aborted: s.Aborted, WasAborted: s.WasAborted}
}

// Stage is State, and says if the batch was aborted.
func (b Batch) Stage() string {
	if b.WasAborted {
		return b.State + ", aborted"
	}
	return b.State
}

// Progress counts the members that have ended in any way.
func (b Batch) Progress() Progress { return Progress{b.Done + b.Dead + b.Aborted, b.Total} }

// Ended reports whether nothing more will happen to the batch.
func (b Batch) Ended() bool { return b.State == "ended" }

func hasBatches(o *model.Object) bool {
	on, _ := model.Setting[bool](o, "batches")
	return on
}

// HasBatches reports whether the queue's messages can be members of batches.
func (h QueueHandle) HasBatches() bool { return hasBatches(h.Target.Object) && h.Group == nil }

// tellsOfBatches reports whether each of the queue's messages is the end of a batch.
func (h QueueHandle) tellsOfBatches() bool {
	return hasBatches(h.Target.Object) && h.Group != nil && *h.Group == BatchesGroup
}

// tellsOfFailures reports whether each of the queue's messages is a death.
func (h QueueHandle) tellsOfFailures() bool {
	return h.Target.Object.Failures && h.Group != nil && *h.Group == FailuresGroup
}

// HasLabels reports whether the queue's messages have the tenants and keys that the schema speaks of.
func (h QueueHandle) HasLabels() bool { return !h.tellsOfBatches() && !h.tellsOfFailures() }

// KeepsJobs reports whether the schema has the queue remember jobs that have ended.
func (h QueueHandle) KeepsJobs() bool {
	o := h.Target.Object
	_, keeps := o.Settings["keep"]
	return (keeps || h.IsWorkflow() || o.Result != nil || hasBatches(o)) && h.HasLabels()
}

// Batches returns a page of batches, the open ones and then the ended ones, each newest first.
func (h QueueHandle) Batches(ctx context.Context, page Page) (all []Batch, next string, _ error) {
	statuses, next, err := h.queue.NewestBatches(ctx, page.At, page.Limit)
	for _, status := range statuses {
		all = append(all, batchOf(status))
	}
	return all, next, h.session.explain(err)
}

// Batch returns one batch.
func (h QueueHandle) Batch(ctx context.Context, id string) (Batch, error) {
	status, err := queuestore.Batch{Queue: h.queue, ID: id}.Status(ctx)
	if errors.Is(err, queuestore.ErrNotFound) {
		return Batch{}, fmt.Errorf("%s has no batch %s", h, phrase.Quote(id))
	}
	return batchOf(status), h.session.explain(err)
}

// Members returns a page of the members of a batch, in the order of their ids.
func (h QueueHandle) Members(ctx context.Context, batch string, page Page) (members []Message, next string, _ error) {
	ids, next, err := queuestore.Batch{Queue: h.queue, ID: batch}.MemberIDs(ctx, page.At, page.Limit)
	if err == nil {
		members, err = h.jobs(ctx, ids, page)
	}
	for i, m := range members {
		if m.Batch != batch { // its id may have gone to another message since
			members[i] = Message{ID: m.ID, State: gone, Kept: true}
		}
	}
	return members, next, h.session.explain(err)
}

// EndedJobs returns a page of the jobs that are kept, newest first.
func (h QueueHandle) EndedJobs(ctx context.Context, page Page) (ended []Message, next string, _ error) {
	next = page.At
	for runs := 0; runs == 0 || next != "" && len(ended) < page.Limit && runs < pageRuns; runs++ {
		ids, after, err := h.queue.EndedIDs(ctx, next, page.Limit-len(ended))
		var jobs []Message
		if next = after; err == nil {
			jobs, err = h.jobs(ctx, ids, page)
		}
		if err != nil {
			return nil, "", h.session.explain(err)
		}
		for _, m := range jobs {
			if h.IsWorkflow() && (m.Run == nil || !m.Run.Over()) { // a run that is dead has yet to end
				continue
			}
			if m.Ended() && m.State != gone && page.Only.Admits(queuestore.Placement{Tenant: m.Tenant, Key: m.Key}) {
				ended = append(ended, m)
			}
		}
	}
	return ended, next, nil
}

// jobs reads the job of each id.
func (h QueueHandle) jobs(ctx context.Context, ids []string, page Page) ([]Message, error) {
	now, err := h.session.now(ctx, h.Key)
	if err != nil {
		return nil, err
	}
	all := make([]Message, len(ids))
	for i, id := range ids {
		job, ok, err := h.queue.Job(ctx, queuestore.LookUp{ID: id, CutAt: page.CutAt, WithResult: true})
		if err != nil {
			return nil, err
		}
		if all[i] = (Message{ID: id, State: gone, Kept: true}); ok {
			all[i] = h.job(job, now)
		}
	}
	return all, h.withRuns(ctx, all, page.CutAt, true)
}
