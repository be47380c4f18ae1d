package oncall

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// readers is how many instances are read at once.
const readers = 64

// A Report is the state of some objects. Each is read at a moment of its own.
type Report struct {
	Place
	Time      time.Time `json:"time"`
	Objects   []Object  `json:"objects"`
	Partial   bool      `json:"partial,omitzero"` // the search stopped at the scan limit
	Warning   string    `json:"warning,omitzero"` // about the prefix
	Searching int       `json:"-"`                // how many keys a search that still runs has looked at
	Detail    bool      `json:"-"`                // it is one instance, with its values
}

// An Object is one entry of the schema.
type Object struct {
	Name      string  `json:"name"`
	Kind      string  `json:"kind"`
	Instances []Row   `json:"instances"`        // the worst first
	More      int     `json:"more,omitzero"`    // instances that were found and come after these
	Totals    *Totals `json:"totals,omitzero"`  // if params were left open
	Skipped   string  `json:"skipped,omitzero"` // why it was not looked at

	Target Target `json:"-"`
}

// A Row is one instance. Error is set, or else the fields for its family.
type Row struct {
	Target Target           `json:"-"`
	Params map[string]Value `json:"params,omitempty"`
	Key    string           `json:"key"`
	Error  string           `json:"error,omitzero"`

	Lock     *Lock     `json:"lock,omitzero"`
	Queues   []Queue   `json:"queues,omitzero"` // one for each group of a topic
	History  *History  `json:"history,omitzero"`
	Schedule *Schedule `json:"schedule,omitzero"`
	Limits   []Limit   `json:"limits,omitzero"`
	Data     *Data     `json:"data,omitzero"`
}

// A Page chooses among the instances of an object, or the values of an instance.
type Page struct {
	At    string // where the page before ended, among values or messages
	Skip  int    // among instances
	Only  Filter // among messages
	Limit int    // zero reads only the counts
	CutAt int    // bytes of a value; zero reads it whole
}

// A reader fills in r with the state of one instance, and a page of its values.
type reader func(s *Session, ctx context.Context, t Target, r *Row, page Page) error

func readerOf(v *model.Variant) reader {
	switch v.Family {
	case model.Locks:
		return (*Session).readLock
	case model.Latches:
		return (*Session).readLatch
	case model.Schedules:
		return (*Session).readSchedule
	case model.Queues, model.Workflows:
		return (*Session).readQueues
	case model.Limiters:
		return (*Session).readLimiter
	case model.Broadcasts:
		return (*Session).readBroadcast
	}
	if _, known := contents[v.Key]; known {
		return (*Session).readCollection
	}
	return nil
}

// Failures counts the instances that could not be read.
func (r *Report) Failures() (n int) {
	for _, o := range r.Objects {
		for _, row := range o.Instances {
			if row.Error != "" {
				n++
			}
		}
	}
	return n
}

// Inspect reads one instance with a page of its values or, if there are several targets or params
// are left open, a page of the instances of each.
func (s *Session) Inspect(ctx context.Context, targets []Target, detail bool, page Page) (report *Report, err error) {
	if detail {
		row, err := s.Instance(ctx, targets[0], page)
		if err != nil {
			return nil, err
		}
		if row.Target.Item != nil && !row.hasItem() {
			return nil, fmt.Errorf("%s has no %s %s", row.Target, ItemName(row.Target.Object), phrase.Quote(*row.Target.Item))
		}
		report = &Report{Place: s.Place(), Time: time.Now().UTC(), Objects: []Object{objectOf(row.Target)}, Detail: true}
		report.Objects[0].Instances = []Row{row}
		return s.withWarning(ctx, report), nil
	}
	search := s.NewSearch(targets...)
	if err := search.Run(ctx, page.Limit); err != nil {
		return nil, err
	}
	if report, err = search.Report(ctx, targets, page); err != nil {
		return nil, err
	}
	return s.withWarning(ctx, report), nil
}

func (s *Session) withWarning(ctx context.Context, r *Report) *Report {
	if r.Empty() {
		r.Warning = s.PrefixWarning(ctx)
	}
	return r
}

// Empty reports whether nothing in the report shows that the prefix is in use.
func (r *Report) Empty() bool {
	for _, o := range r.Objects {
		// The key of a Redisson lock has no prefix.
		if _, outside := redissonKey(o.Target.Object); !outside && slices.ContainsFunc(o.Instances, Row.InUse) {
			return false
		}
	}
	return true
}

// InUse reports whether Redis holds anything for the instance.
func (r Row) InUse() bool {
	return r.Error != "" || r.Lock != nil && r.Lock.Holds+r.Lock.Waiting() > 0 || r.Data != nil && r.Data.Count != 0 ||
		r.Schedule != nil && r.Schedule.Definition != "" ||
		slices.ContainsFunc(r.Limits, func(l Limit) bool { return l.Used > 0 }) ||
		slices.ContainsFunc(r.Queues, func(q Queue) bool { return q.Depth()+q.Dead > 0 || q.Paused })
}

func (r Row) hasItem() bool {
	return r.Data != nil && len(r.Data.Entries) > 0 || slices.ContainsFunc(r.Queues, func(q Queue) bool { return len(q.Messages) > 0 })
}

func objectOf(t Target) Object {
	return Object{Name: t.Object.Name, Kind: t.Object.Variant.Noun, Target: t, Instances: []Row{}}
}

func (s *Session) lacksQuorum(t Target) bool {
	return t.Object.Variant.Quorum && len(s.config.Quorum) == 0
}

// Instance reads one instance, with a page of its values or with the target's item.
func (s *Session) Instance(ctx context.Context, t Target, page Page) (Row, error) {
	t, err := s.resolve(ctx, t)
	if err != nil {
		return Row{}, err
	}
	row := Row{Target: t}
	if err := s.read(ctx, &row, page); err != nil {
		return Row{}, s.explain(err)
	}
	if row.Error != "" {
		return Row{}, fmt.Errorf("cannot read %s: %s", t, row.Error)
	}
	return row, nil
}

// Report reads the targets. Of those that leave params open it reads a page of the instances that
// the search has found so far.
func (f *Search) Report(ctx context.Context, targets []Target, page Page) (*Report, error) {
	report := &Report{Place: f.Place(), Time: time.Now().UTC()}
	var rows []Row
	f.locked(func() {
		if report.Partial = f.stopped; !f.done && len(f.targets) > 0 {
			report.Searching = max(f.scanned, 1)
		}
		for _, t := range targets {
			o := f.list(t, page)
			report.Objects, rows = append(report.Objects, o), append(rows, o.Instances...)
		}
	})
	if err := f.readRows(ctx, rows); err != nil {
		return nil, f.explain(err)
	}
	for _, o := range report.Objects {
		rows = rows[copy(o.Instances, rows):]
		slices.SortStableFunc(o.Instances, func(a, b Row) int { return a.weight().compare(b.weight()) })
	}
	return report, nil
}

// list returns an object with rows that are still to be read.
func (f *Search) list(t Target, page Page) Object {
	o := objectOf(t)
	switch c := f.found[t.Object]; {
	case f.lacksQuorum(t):
		o.Skipped = "needs " + f.config.setting("--quorum", "Quorum")
	case t.Complete():
		o.Instances = []Row{{Target: t}}
	case c.refusal != "":
		o.Skipped = c.refusal
	default:
		found := c.worst()
		o.Totals = new(c.totals)
		o.Totals.Instances = max(c.totals.Instances, len(found)) // keys come and go during a scan
		for _, instance := range found[min(page.Skip, len(found)):min(page.Skip+page.Limit, len(found))] {
			o.Instances = append(o.Instances, Row{Target: instanceOf(t.Object, instance.values)})
		}
		o.More = max(o.Totals.Instances-page.Skip-len(o.Instances), 0)
	}
	return o
}

// readRows fills in rows that have a target, several at once.
func (s *Session) readRows(ctx context.Context, rows []Row) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var wg sync.WaitGroup
	turns := make(chan struct{}, readers)
	for i := 0; i < len(rows) && ctx.Err() == nil; i++ {
		turns <- struct{}{}
		wg.Go(func() {
			defer func() { <-turns }()
			if err := s.read(ctx, &rows[i], Page{}); err != nil {
				abort(err)
			}
		})
	}
	wg.Wait()
	return context.Cause(ctx)
}

// read fills in a row. It returns only an error that makes it pointless to read the others.
func (s *Session) read(ctx context.Context, r *Row, page Page) error {
	t := r.Target
	r.Key, r.Params = t.key(s.config.Prefix), map[string]Value{}
	for _, p := range t.Object.Params {
		r.Params[p.Name] = decodeKey(p.Type, t.params[p.Name])
	}
	err := readerOf(t.Object.Variant)(s, ctx, t, r, page)
	if unreachable(err) && t.Object.Variant.Key != keyspace.Quorum {
		return err
	}
	if err != nil {
		*r = Row{Target: t, Key: r.Key, Params: r.Params, Error: reason(err)}
	}
	return nil
}
