package dashboard

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/tool/oncall"
)

const (
	sideRows        = 6    // tenants, keys or batches on a queue's page
	searchedLetters = 5000 // dead letters among which an id is looked for
)

// The tabs of a queue. Every queue has the states.
const (
	endedTab   = "ended"
	batchesTab = "batches"
)

var (
	states  = []string{"ready", "leased", "delayed", "dead"}
	allTabs = slices.Concat(states, []string{endedTab, batchesTab})
)

// A queuePage shows a queue, a group of a topic, or a schedule with its queue of ticks.
type queuePage struct {
	oncall.Row
	View   view // with the group and the tab that are shown
	Handle oncall.QueueHandle
	Queue  oncall.Queue // the one of Row.Queues that is shown
	Charts []chart
	Spread *oncall.Spread
	oncall.Breakdown

	Batch     *oncall.Batch    // that the view asks for
	Messages  []oncall.Message // a page of them, or those that were looked up
	BatchList []oncall.Batch   // a page of them
	Pager     pager
}

func (h *Handler) readQueue(ctx context.Context, v view) (any, error) {
	row, err := h.session.Instance(ctx, v.Start().Target, oncall.Page{})
	if err != nil {
		return nil, err
	}
	v.Group = cmp.Or(v.Group, row.Queues[0].Group)
	p := &queuePage{Row: row, Queue: oncall.Queue{Group: v.Group}}
	if p.Handle, err = h.session.Queue(ctx, row.Target, v.Group); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(row.Queues, func(q oncall.Queue) bool { return q.Key == p.Handle.Key }); i >= 0 {
		p.Queue = row.Queues[i]
	}
	if p.View = v; v.Target.Item != nil {
		near := oncall.Page{At: v.Trail.place(), Limit: searchedLetters, CutAt: itemCut}
		p.Messages, err = p.Handle.LookUp(ctx, oncall.Unquoted(*v.Target.Item), near)
		return p, err
	}
	if err := p.readList(ctx); err != nil || p.Batch != nil {
		return p, err
	}
	if p.History, err = h.session.History(ctx, row.Target); err != nil {
		return p, err
	}
	if p.Spread, err = p.Handle.Spread(ctx); err != nil {
		return p, err
	}
	p.Charts = chartsOf(h.record(p.Queue), p.Handle.IsWorkflow())
	p.Breakdown, err = p.Handle.Breakdown(ctx, sideRows)
	return p, err
}

// readList reads a page of the batch or the tab that the view asks for.
func (p *queuePage) readList(ctx context.Context) (err error) {
	v := &p.View
	wanted := oncall.Page{At: v.Trail.place(), Only: v.Only, Limit: pageRows, CutAt: listCut}
	if v.Batch == nil && !slices.Contains(p.Tabs(), v.State) {
		v.State = p.firstTab()
	}
	var next string
	switch {
	case v.Batch != nil:
		p.Batch = new(oncall.Batch)
		if *p.Batch, err = p.Handle.Batch(ctx, *v.Batch); err == nil {
			p.Messages, next, err = p.Handle.Members(ctx, *v.Batch, wanted)
		}
	case v.State == batchesTab:
		p.BatchList, next, err = p.Handle.Batches(ctx, wanted)
	case v.State == endedTab:
		p.Messages, next, err = p.Handle.EndedJobs(ctx, wanted)
	default:
		p.Messages, next, err = p.Handle.Messages(ctx, v.State, wanted)
	}
	p.Pager = v.pagerTo(next, "#messages")
	return err
}

// Tabs returns the lists that the queue has.
func (p *queuePage) Tabs() []string {
	return slices.DeleteFunc(slices.Clone(allTabs), func(tab string) bool {
		return tab == endedTab && !p.Handle.KeepsJobs() || tab == batchesTab && !p.Handle.HasBatches()
	})
}

// Counted reports whether a tab shows a count. Redis has one only for the whole of a state.
func (p *queuePage) Counted(tab string) bool {
	return slices.Contains(states, tab) && !p.View.Filtered()
}

// firstTab chooses the tab on which a queue opens: one that has something to show.
func (p *queuePage) firstTab() string {
	if i := slices.IndexFunc(states, func(state string) bool { return p.Queue.Count(state) > 0 }); i >= 0 {
		return states[i]
	}
	if strings.HasPrefix(p.Target.Object.Variant.Noun, "delayed") {
		return "delayed"
	}
	return "ready"
}

// record adds the present state of a queue to its history, and returns that.
func (h *Handler) record(q oncall.Queue) []sample {
	rate, known := h.throughput.Of(q.Key)
	return h.history.add(q.Key, sample{Queue: q, rate: rate, rated: known})
}
