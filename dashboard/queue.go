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

// states are in the order of their tabs.
var states = []string{"ready", "leased", "delayed", "dead"}

// A queuePage shows a queue, a group of a topic, or a schedule with its queue of ticks.
type queuePage struct {
	oncall.Row
	View     view         // with the group and the state that are shown
	Queue    oncall.Queue // the one of Row.Queues that is shown
	Charts   []chart
	Messages []oncall.Message // a page of them, or those that were looked up
	Pager    pager
	oncall.Breakdown
}

func (h *Handler) readQueue(ctx context.Context, v view) (any, error) {
	item := v.Target.Item
	row, err := h.session.Instance(ctx, v.Start().Target, oncall.Page{})
	if err != nil {
		return nil, err
	}
	if v.Group == nil {
		v.Group = row.Queues[0].Group
	}
	handle, err := h.session.Queue(ctx, row.Target, v.Group)
	if err != nil {
		return nil, err
	}
	p := &queuePage{Row: row, Queue: oncall.Queue{Group: v.Group}}
	if i := slices.IndexFunc(row.Queues, func(q oncall.Queue) bool { return q.Key == handle.Key }); i >= 0 {
		p.Queue = row.Queues[i]
	}
	v.State = cmp.Or(v.State, firstState(v, p.Queue))
	if p.View = v; item != nil {
		p.Messages, err = handle.LookUp(ctx, oncall.Unquoted(*item), oncall.Page{Skip: max(v.Skip-searchedLetters/2, 0), Limit: searchedLetters, CutAt: itemCut})
		return p, err
	}
	p.Charts = chartsOf(h.record(p.Queue))
	if p.Messages, err = handle.Messages(ctx, v.State, oncall.Page{Skip: v.Skip, Limit: pageRows, CutAt: listCut}); err != nil {
		return nil, err
	}
	total := p.Queue.Count(v.State)
	p.Pager = v.pagerOf(len(p.Messages), total, total)
	p.Breakdown, err = handle.Breakdown(ctx, sideRows)
	return p, err
}

// firstState chooses the tab on which a queue opens: one that has something to show.
func firstState(v view, q oncall.Queue) string {
	for _, state := range states {
		if q.Count(state) > 0 {
			return state
		}
	}
	if strings.HasPrefix(v.Target.Object.Variant.Noun, "delayed") {
		return "delayed"
	}
	return "ready"
}

// record adds the present state of a queue to its history, and returns that.
func (h *Handler) record(q oncall.Queue) []sample {
	rate, known := h.throughput.Of(q.Key)
	return h.history.add(q.Key, sample{Queue: q, rate: rate, rated: known})
}
