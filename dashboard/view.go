package dashboard

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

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
		{"workflows", "Workflows", []model.Family{model.Workflows}},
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
	State   string // of the messages that are listed; empty lets the page choose
	Only    oncall.Filter
	Batch   *string // whose members are listed
	Skip    int     // instances
	Trail   trail   // through entries or messages

	mistyped url.Values // the query, if one of its params cannot be read
}

const (
	paramPrefix = "p."
	maxTextSize = 16 << 10 // of a param, an id or a key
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
		if typed := strings.TrimSpace(query.Get(paramPrefix + p.Name)); typed != "" && typed != "*" {
			if v.Target, err = v.Target.With(p, typed); err != nil {
				v.mistyped = query
				return v, err
			}
		}
	}
	if item := strings.TrimSpace(query.Get("item")); item != "" && oncall.ItemName(target.Object) != "" {
		v.Target.Item = &item
	}
	v.Only, v.Batch = oncall.Filter{Tenant: typedText(query, "tenant"), Key: typedText(query, "key")}, typedText(query, "batch")
	if query.Has("group") {
		v.Group = new(query.Get("group"))
	}
	if slices.Contains(allTabs, query.Get("state")) {
		v.State = query.Get("state")
	}
	// Whatever is no number means the first page.
	skip, _ := strconv.ParseUint(query.Get("skip"), 10, 40)
	v.Skip, v.Trail = int(skip), trail(query.Get("at"))
	return v, nil
}

// typedText reads a field as people type it: spaces around it do not count, unless it is in quotes.
func typedText(query url.Values, name string) *string {
	if typed := strings.TrimSpace(query.Get(name)); typed != "" {
		return new(oncall.Unquoted(typed))
	}
	return nil
}

// spelled reverses typedText.
func spelled(text *string) string {
	switch {
	case text == nil:
		return ""
	case *text == "" || *text != strings.TrimSpace(*text) || strconv.Quote(*text) != `"`+*text+`"`:
		return strconv.Quote(*text)
	}
	return *text
}

func viewOf(t oncall.Target) view {
	i := slices.IndexFunc(objectSections, func(s section) bool { return slices.Contains(s.families, t.Object.Variant.Family) })
	return view{Section: objectSections[i], Target: t}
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
	set("tenant", spelled(v.Only.Tenant), "")
	set("key", spelled(v.Only.Key), "")
	set("batch", spelled(v.Batch), "")
	set("state", v.State, "")
	set("skip", strconv.Itoa(v.Skip), "0")
	set("at", string(v.Trail), "")
	return query
}

// URL is relative to any page of the dashboard.
func (v view) URL() string { return "?" + v.Query().Encode() }

// Object returns the view of all instances.
func (v view) Object() view { return viewOf(oncall.Target{Object: v.Target.Object}) }

// Start returns the first page of the instance's list, without an item or a batch.
func (v view) Start() view {
	v.Target.Item, v.Batch, v.Skip, v.Trail = nil, nil, 0, ""
	return v
}

// InGroup returns the first page of a topic's group.
func (v view) InGroup(group *string) view {
	v = viewOf(v.Target).Start()
	v.Group = group
	return v
}

// InState returns the view of the messages in a state.
func (v view) InState(state string) view {
	v.State = state
	return v.Start()
}

// Unfiltered returns the first page of all tenants and keys.
func (v view) Unfiltered() view {
	v.Only = oncall.Filter{}
	return v.Start()
}

// Filtered reports whether the view leaves out some tenants or keys.
func (v view) Filtered() bool { return v.Only != oncall.Filter{} }

// OfTenant returns the view of one tenant's messages.
func (v view) OfTenant(tenant string) view {
	v.Only = oncall.Filter{Tenant: &tenant}
	return v.Start()
}

// OfKey returns the view of one key's messages. The tenant counts only if the queue has any.
func (v view) OfKey(tenant, key string) view {
	v = v.OfTenant(tenant)
	if v.Only.Key = &key; v.Target.Object.FairBy == nil {
		v.Only.Tenant = nil
	}
	return v
}

// OfBatch returns the view of a batch, which belongs to the queue of jobs.
func (v view) OfBatch(id string) view {
	v = v.InGroup(nil)
	v.Batch = &id
	return v
}

// Of returns the view of an entry.
func (v view) Of(item string) view {
	v = v.Start()
	v.Target.Item = &item
	return v
}

// Message returns the view of a job. A dead letter is looked for from the page that it is on.
func (v view) Message(id string) view {
	job := v.Unfiltered().Of(spelled(&id))
	if v.State == "dead" && v.Batch == nil {
		job.Trail = v.Trail
	}
	return job
}

// Item returns what is looked up, or "".
func (v view) Item() string {
	if v.Target.Item == nil {
		return ""
	}
	return *v.Target.Item
}

// Inside reports whether the view is of something in an instance.
func (v view) Inside() bool { return v.Target.Item != nil || v.Batch != nil }

// Param returns a param as its field in a form shows it.
func (v view) Param(p model.Param) string {
	if v.mistyped != nil {
		return v.mistyped.Get(paramPrefix + p.Name)
	}
	return v.Target.Param(p)
}
