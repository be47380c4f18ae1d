package dashboard

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// A section is an entry of the navigation.
type section struct {
	Name, Title string
	families    []model.Family
}

var (
	overviewSection = section{"", "Overview", nil}
	serverSection   = section{"server", "Server", nil}
	objectSections  = []section{
		{"queues", "Queues", []model.Family{model.Queues, model.Broadcasts}},
		{"schedules", "Schedules", []model.Family{model.Schedules}},
		{"locks", "Locks", []model.Family{model.Locks, model.Latches}},
		{"limiters", "Rate limiters", []model.Family{model.Limiters}},
		{"collections", "Collections", []model.Family{model.Collections}},
	}
)

// A view is what a URL asks for. All of it is in the query, so the dashboard need not know its path.
type view struct {
	Section section
	Target  oncall.Target // without an object on the page of a section
	Group   *string
	State   string // of the messages that are listed
	Skip    int
	Cursor  uint64
}

const (
	paramPrefix  = "p."
	defaultState = "ready"
	maxTextSize  = 16 << 10 // of a param, an id or a key
)

func parseView(s *model.Schema, query url.Values) (v view, err error) {
	if !query.Has("object") {
		all := append([]section{overviewSection, serverSection}, objectSections...)
		i := slices.IndexFunc(all, func(s section) bool { return s.Name == query.Get("view") })
		if i < 0 {
			return view{Section: overviewSection}, fmt.Errorf("there is no view %s", phrase.Quote(query.Get("view")))
		}
		return view{Section: all[i]}, nil
	}
	target, err := oncall.Select(s, []string{query.Get("object")})
	if err != nil {
		return view{Section: overviewSection}, err
	}
	v = viewOf(target)
	if len(query.Encode()) > 4*maxTextSize {
		return v, errors.New("the address is too long")
	}
	for _, p := range target.Object.Params {
		if typed := query.Get(paramPrefix + p.Name); typed != "" && typed != "*" {
			if v.Target, err = v.Target.With(p, typed); err != nil {
				return v, err
			}
		}
	}
	if item := query.Get("item"); item != "" && oncall.ItemName(target.Object) != "" {
		v.Target.Item = &item
	}
	if query.Has("group") {
		v.Group = new(query.Get("group"))
	}
	if slices.Contains(oncall.States, query.Get("state")) {
		v.State = query.Get("state")
	}
	// Whatever is no number means the first page.
	skip, _ := strconv.ParseUint(query.Get("skip"), 10, 40)
	v.Cursor, _ = strconv.ParseUint(query.Get("cursor"), 10, 64)
	v.Skip = int(skip)
	return v, nil
}

func viewOf(t oncall.Target) view {
	i := slices.IndexFunc(objectSections, func(s section) bool { return slices.Contains(s.families, t.Object.Variant.Family) })
	return view{Section: objectSections[i], Target: t, State: defaultState}
}

// Query returns the fields that parseView reads back.
func (v view) Query() url.Values {
	query := url.Values{}
	set := func(name, value, unless string) {
		if value != unless {
			query.Set(name, value)
		}
	}
	o := v.Target.Object
	if o == nil {
		set("view", v.Section.Name, "")
		return query
	}
	query.Set("object", o.Path())
	for _, p := range o.Params {
		set(paramPrefix+p.Name, v.Target.Param(p), "")
	}
	if v.Target.Item != nil {
		query.Set("item", *v.Target.Item)
	}
	if v.Group != nil {
		query.Set("group", *v.Group)
	}
	set("state", v.State, defaultState)
	set("skip", strconv.Itoa(v.Skip), "0")
	set("cursor", strconv.FormatUint(v.Cursor, 10), "0")
	return query
}

// URL is relative to any page of the dashboard.
func (v view) URL() string { return "?" + v.Query().Encode() }

// Object returns the view of all instances.
func (v view) Object() view { return viewOf(oncall.Target{Object: v.Target.Object}) }

// Start returns the first page of the instance, without an item.
func (v view) Start() view {
	v.Target.Item, v.Skip, v.Cursor = nil, 0, 0
	return v
}

// Showing names the group that the view turned out to show.
func (v view) Showing(group *string) view {
	v.Group = group
	return v
}

// InGroup returns the first page of a topic's group.
func (v view) InGroup(group *string) view { return v.Showing(group).Start() }

// InState returns the view of the messages in a state.
func (v view) InState(state string) view {
	v.State = state
	return v.Start()
}

// Of returns the view of a job or an entry. A dead letter is looked for near the page that it is on.
func (v view) Of(item string) view {
	if v.State != "dead" {
		v = v.Start()
	}
	v.Target.Item = &item
	return v
}

// Item returns what is looked up, or "".
func (v view) Item() string {
	if v.Target.Item == nil {
		return ""
	}
	return *v.Target.Item
}

// A pager links to the neighbours of a page.
type pager struct {
	Label             string
	First, Back, Next string
}

// pagerOf is for a list of total items, of which the view shows some. A skip beyond last is not offered.
func (v view) pagerOf(shown, total, last int) (p pager) {
	at := func(skip int) string {
		other := v
		other.Skip = skip
		return other.URL()
	}
	if shown > 0 {
		p.Label = fmt.Sprintf("%s–%s of %s", grouped(v.Skip+1), grouped(v.Skip+shown), grouped(max(total, v.Skip+shown)))
	}
	if v.Skip > 0 {
		p.First, p.Back = at(0), at(max(v.Skip-pageRows, 0))
	}
	if next := v.Skip + shown; shown > 0 && next < min(total, last) {
		p.Next = at(next)
	}
	return p
}
