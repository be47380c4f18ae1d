package dashboard

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
)

// A listPage shows the instances of one object, or a few of each object of a section.
type listPage struct {
	Tables   []table
	Report   *oncall.Report
	Searched time.Time // when the search that chose the instances ended
	Pager    pager
}

// Lagging reports whether the search is so much older than the rows that the page should say so.
func (p listPage) Lagging() bool { return !p.Searched.IsZero() && time.Since(p.Searched) > 5*refresh }

// A table holds objects whose rows have the same columns.
type table struct {
	Family  model.Family // names the template of its rows
	Title   string
	Objects []oncall.Object
	Trends  map[string]trend // by the key of a queue
}

var tableTitles = map[model.Family]string{
	model.Queues: "Queues", model.Broadcasts: "Live topics", model.Schedules: "Schedules", model.Locks: "Locks",
	model.Workflows: "Workflows", model.Latches: "Latches", model.Limiters: "Rate limiters", model.Collections: "Collections",
}

// report reads some targets, with a table for each family. Which instances they have comes from a search that is repeated at its
// own pace, since it looks at every key.
func (h *Handler) report(ctx context.Context, targets []oncall.Target, wanted oncall.Page, families ...model.Family) (*listPage, error) {
	key, searched := "", oncall.All(h.schema)
	if t := targets[0]; len(t.Open()) < len(t.Object.Params) {
		key, searched = viewOf(t).URL(), targets
	}
	found := h.searches.get(ctx, key, func(ctx context.Context, show func(*oncall.Search)) (*oncall.Search, error) {
		search := h.session.NewSearch(searched...)
		show(search)
		select {
		case h.scans <- struct{}{}:
			defer func() { <-h.scans }()
			return search, search.Run(ctx, previewRows)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	if found.err != nil && !found.late {
		return nil, found.err
	}
	if found.value == nil {
		found.value = h.session.NewSearch(searched...)
	}
	report, err := found.value.Report(ctx, targets, wanted)
	if err != nil {
		return nil, err
	}
	if report.Empty() && report.Searching == 0 {
		report.Warning = h.warnings.get(ctx, "", func(ctx context.Context, _ func(string)) (string, error) {
			return h.session.PrefixWarning(ctx), ctx.Err()
		}).value
	}
	return &listPage{Tables: h.tables(report, families...), Report: report, Searched: found.at}, nil
}

func (h *Handler) tables(report *oncall.Report, families ...model.Family) (tables []table) {
	for _, family := range families {
		t := table{Family: family, Title: tableTitles[family], Trends: map[string]trend{}}
		for _, o := range report.Objects {
			if o.Target.Object.Variant.Family != family {
				continue
			}
			if o.Totals != nil { // some that the search found have gone since
				o.Instances = slices.DeleteFunc(slices.Clone(o.Instances), func(r oncall.Row) bool { return r.Lock != nil && !r.InUse() })
			}
			t.Objects = append(t.Objects, o)
			for _, row := range o.Instances {
				for _, q := range row.Queues {
					t.Trends[q.Key] = trendOf(h.record(q))
				}
			}
		}
		if len(t.Objects) > 0 {
			tables = append(tables, t)
		}
	}
	return tables
}

func (h *Handler) readSection(ctx context.Context, s section) (any, error) {
	targets := oncall.All(h.schema, s.families...)
	if len(targets) == 0 {
		return &listPage{Report: new(oncall.Report)}, nil
	}
	return h.report(ctx, targets, oncall.Page{Limit: previewRows}, s.families...)
}

func (h *Handler) readInstances(ctx context.Context, v view) (any, error) {
	p, err := h.report(ctx, []oncall.Target{v.Target}, oncall.Page{Skip: v.Skip, Limit: pageRows}, v.Target.Object.Variant.Family)
	if err != nil {
		return nil, err
	}
	if o := p.Report.Objects[0]; o.Totals != nil {
		p.Pager = v.pagerOf(len(o.Instances), o.Totals.Instances, oncall.Ranked)
	}
	return p, nil
}

// maxTroubles is how many the overview lists.
const maxTroubles = 12

// An overviewPage shows trouble first, and then what is at work.
type overviewPage struct {
	listPage
	Troubles     []oncall.Trouble
	MoreTroubles int
	Diagnosis    *oncall.Diagnosis // nil until it is known

	Workers []oncall.Worker

	Messages, Dead, Held int
	PerSecond            float64
}

func (h *Handler) readOverview(ctx context.Context) (any, error) {
	p := &overviewPage{listPage: listPage{Report: new(oncall.Report)}}
	if targets := oncall.All(h.schema); len(targets) > 0 {
		list, err := h.report(ctx, targets, oncall.Page{Limit: previewRows}, model.Queues, model.Workflows, model.Schedules, model.Locks)
		if err != nil {
			return nil, err
		}
		p.listPage = *list
	}
	p.Diagnosis, p.PerSecond = h.checkup(ctx).value, math.NaN()
	p.Workers = h.throughput.Workers(h.schema)
	if rate, known := h.throughput.Total(); known {
		p.PerSecond = rate.Done
	}
	for _, o := range p.Report.Objects {
		p.add(o)
	}
	slices.SortStableFunc(p.Troubles, oncall.CompareTroubles)
	if len(p.Troubles) > maxTroubles {
		p.Troubles, p.MoreTroubles = p.Troubles[:maxTroubles], len(p.Troubles)-maxTroubles
	}
	return p, nil
}

// add counts an object's rows, or the search's totals if it has found more.
func (p *overviewPage) add(o oncall.Object) {
	var sum oncall.Totals
	for _, row := range o.Instances {
		p.Troubles = append(p.Troubles, row.Troubles()...)
		if row.Lock != nil && row.Lock.Holds > 0 {
			sum.Instances++
		}
		for _, q := range row.Queues {
			sum.Messages, sum.Dead = sum.Messages+q.Depth(), sum.Dead+q.Dead
		}
	}
	if o.More > 0 {
		sum = *o.Totals
	}
	if p.Messages, p.Dead = p.Messages+sum.Messages, p.Dead+sum.Dead; o.Target.Object.Variant.Family == model.Locks {
		p.Held += sum.Instances
	}
}

// Failed returns doctor's findings that belong among the troubles.
func (p *overviewPage) Failed() []oncall.Finding {
	if p.Diagnosis == nil {
		return nil
	}
	return p.Diagnosis.With(oncall.Fail)
}
