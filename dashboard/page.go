package dashboard

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/tool/oncall"
)

// The bounds of a page.
const (
	pageRows    = 25
	previewRows = 8         // instances of each object, on a page of several objects
	listCut     = 8 << 10   // bytes of a value in a list
	itemCut     = 256 << 10 // bytes of a value on a page of its own
	readTimeout = 20 * time.Second
)

// A page is what the layout template is given.
type page struct {
	View         view
	Place        oncall.Place
	Sections     []section
	AllowChanges bool

	Content any       // one of the types that end in Page; nil if there is none to show
	ReadAt  time.Time // of the content
	Outage  string    // why the content is old or missing
	Problem string    // why there is no such page
	Slow    bool      // Redis has yet to answer

	Outcome  *outcome  // of a change
	Question *question // before one

	status int
}

// load returns the page that a query asks for.
func (h *Handler) load(ctx context.Context, query url.Values) *page {
	p := &page{Place: h.session.Place(), Sections: h.sections(), AllowChanges: h.allowChanges, status: http.StatusOK}
	var err error
	if p.View, err = parseView(h.schema, query); err != nil {
		p.Problem, p.status = sentence(err.Error()), http.StatusNotFound
		return p
	}
	v := p.View
	got := h.pages.get(ctx, v.URL(), func(ctx context.Context, _ func(any)) (any, error) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		return h.read(ctx, v)
	})
	p.Content, p.ReadAt, p.Slow = got.value, got.at, got.late
	if q, ok := got.value.(*queuePage); ok {
		p.View = q.View
	}
	if _, down := errors.AsType[oncall.Outage](got.err); down {
		p.Outage, p.status = sentence(got.err.Error()), http.StatusServiceUnavailable
	} else if got.err != nil {
		p.Content, p.Problem, p.status = nil, sentence(got.err.Error()), http.StatusUnprocessableEntity
	}
	return p
}

func (h *Handler) read(ctx context.Context, v view) (any, error) {
	switch t := v.Target; {
	case t.Object == nil && v.Section.Name == serverSection.Name:
		return h.readServer(ctx)
	case t.Object == nil && v.Section.Name == overviewSection.Name:
		return h.readOverview(ctx)
	case t.Object == nil:
		return h.readSection(ctx, v.Section)
	case !t.Complete():
		return h.readInstances(ctx, v)
	case slices.Contains(oncall.QueueFamilies, t.Object.Variant.Family):
		return h.readQueue(ctx, v)
	}
	return h.readInstance(ctx, v)
}

// sections leaves out those in which the schema has no object.
func (h *Handler) sections() []section {
	all := []section{overviewSection}
	for _, s := range objectSections {
		if len(oncall.All(h.schema, s.families...)) > 0 {
			all = append(all, s)
		}
	}
	return append(all, serverSection)
}

// Address is that of the page with all that it has chosen, or "" if it shows nothing.
func (p *page) Address() string {
	if p.Content == nil {
		return ""
	}
	return p.View.URL()
}

// Title names the page.
func (p *page) Title() string {
	if p.View.Target.Object == nil {
		return p.View.Section.Title
	}
	return oncall.Shorten(briefSize, p.View.Target.String())
}

// A serverPage shows what doctor finds.
type serverPage struct {
	Diagnosis *oncall.Diagnosis
	Checked   time.Time
}

func (h *Handler) readServer(ctx context.Context) (any, error) {
	if err := h.session.Ping(ctx); err != nil {
		return nil, err
	}
	checkup := h.checkup(ctx)
	return &serverPage{checkup.value, checkup.at}, checkup.err
}

func (h *Handler) checkup(ctx context.Context) result[*oncall.Diagnosis] {
	return h.checkups.get(ctx, "", func(ctx context.Context, _ func(*oncall.Diagnosis)) (*oncall.Diagnosis, error) {
		// An outage must not be remembered as a finding.
		if err := h.session.Ping(ctx); err != nil {
			return nil, err
		}
		return h.session.Doctor(ctx)
	})
}

// An instancePage shows one lock, limiter or collection.
type instancePage struct {
	oncall.Row
	Spread *oncall.Spread
	Pager  pager
}

func (h *Handler) readInstance(ctx context.Context, v view) (any, error) {
	wanted := oncall.Page{At: v.Trail.place(), Limit: pageRows, CutAt: listCut}
	if v.Target.Item != nil || oncall.HasOneValue(v.Target.Object) {
		wanted.CutAt = itemCut
	}
	row, err := h.session.Instance(ctx, v.Target, wanted)
	if err != nil {
		return nil, err
	}
	p := &instancePage{Row: row}
	if row.Data != nil {
		p.Pager = v.pagerTo(row.Data.Next, "#entries")
	}
	if v.Target.Item == nil {
		p.Spread, err = h.session.Spread(ctx, row)
	}
	return p, err
}
