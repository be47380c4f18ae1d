package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// readSection reads the objects of one kind. It returns false once the schema
// has too many.
func (l *loader) readSection(kind *model.Kind, section entry) bool {
	entries := l.entries(section)
	if room := maxObjects - len(l.schema.Objects); len(entries) > room {
		l.errorf(entries[room].pos, entries[room].path, "the schema has more than the limit of %d objects", maxObjects)
		return false
	}
	for _, e := range entries {
		if l.full() {
			return false
		}
		l.schema.Objects = append(l.schema.Objects, l.readObject(kind, e))
	}
	return true
}

func (l *loader) readObject(kind *model.Kind, e entry) *model.Object {
	o := &model.Object{Kind: kind, Name: e.name, Pos: e.pos, Settings: l.read(e, kind.Options)}
	o.GoName = l.goName(e, o.Settings)
	o.Doc, _ = model.Setting[string](o, "doc")
	o.Params, _ = model.Setting[[]model.Param](o, "params")
	o.Key, _ = model.Setting[*model.Type](o, "key")
	o.Value, _ = model.Setting[*model.Type](o, "value")
	o.Slot, _ = model.Setting[string](o, "slot")
	o.SlotBy, _ = model.Setting[string](o, "slot_by")
	partitions, _ := model.Setting[int64](o, "partitions")
	o.Partitions = int(partitions)
	o.Groups, _ = model.Setting[[]string](o, "groups")
	o.Result, _ = model.Setting[*model.Type](o, "result")
	o.LocalCache, _ = model.Setting[*model.LocalCache](o, "local_cache")
	o.Limits, o.Lowest = limitsOf(o.Settings), o.Settings["order"].Value == "lowest"
	if score, set := model.Setting[string](o, "score"); set {
		o.Score = &model.Type{Form: model.Builtin, Name: score, Pos: o.Where("score")}
	}
	o.OrderBy, _ = model.Setting[*model.Label](o, "order_by")
	o.FairBy, _ = model.Setting[*model.Label](o, "fair_by")
	o.PriorityBy, _ = model.Setting[*model.Label](o, "priority_by")
	o.Debounce, _ = model.Setting[*model.Debounce](o, "debounce")
	o.Failures, _ = model.Setting[bool](o, "failures")
	if kind.Option("codec") != nil {
		var given bool
		if o.Codec, given = model.Setting[model.Codec](o, "codec"); !given {
			o.Codec.Name = model.Msgpack
		}
		l.checkCodec(o)
	}
	if kind.Option("input") != nil {
		readWorkflow(o)
	}
	if kind.Option("numeric") != nil {
		l.settleNumeric(o)
	}
	l.selectVariant(o)
	l.checkExclusions(o)
	l.checkSlotBy(o)
	l.checkPartitions(o)
	l.checkRedisKey(o)
	l.checkBackoff(o.Path(), o.Settings)
	return o
}

func (l *loader) selectVariant(o *model.Object) {
	for _, v := range o.Kind.Variants {
		s, set := o.Settings[v.When]
		if set && s.Value == nil {
			// The selecting option is misspelt, so more errors would be guesses.
			o.Variant = v
			return
		}
		if v.When == "" || set && (v.Equals == nil || s.Value == v.Equals) {
			o.Variant = v
			break
		}
	}
	v := o.Variant
	for _, name := range v.Needs {
		if _, set := o.Settings[name]; !set {
			instead := ""
			if first := o.Kind.Variants[0]; v.When == "" {
				instead = fmt.Sprintf(" or %q", first.When)
			}
			l.errorf(o.Pos, o.Path(), "a %s needs the option %q%s", v.Noun, name, instead)
		}
	}
	for _, name := range v.Refuses {
		if s, set := o.Settings[name]; set && s.Value != false {
			l.errorf(s.NamePos, o.Path(), "%q does not apply: a %s %s", name, v.Noun, v.Why)
			delete(o.Settings, name)
		}
	}
}

func (l *loader) checkExclusions(o *model.Object) {
	for _, option := range o.Kind.Options {
		if s, set := o.Settings[option.Name]; set && o.Settings[option.Excludes].Value == true {
			l.errorf(s.NamePos, o.Path(), "%q does not go with %q: %s", option.Name, option.Excludes, option.Why)
		}
	}
}

func (l *loader) checkCodec(o *model.Object) {
	if o.Value == nil {
		return
	}
	if t := o.Value; o.Codec.Name == model.Raw && !t.IsOpaque() && !t.Is("string") && (t.Form != model.Slice || !t.Elem.Is("uint8")) {
		l.errorf(o.Settings["codec"].ValuePos, o.Path(), "the raw codec stores string or []byte, not %s", phrase.Shorten(t.String()))
	}
}

// settleNumeric checks "numeric: true", or infers it for a built-in number.
func (l *loader) settleNumeric(o *model.Object) {
	if o.Value == nil {
		return
	}
	s, set := o.Settings["numeric"]
	switch {
	case !set:
		o.Settings["numeric"] = model.Given{Value: o.Value.IsNumber() && o.Codec.Type == nil}
	case s.Value != true:
	case !o.Value.IsNumber() && !o.Value.IsOpaque():
		l.errorf(s.NamePos, o.Path(), `"numeric" needs a value that is a number, not %s`, phrase.Shorten(o.Value.String()))
	case o.Codec.Type != nil || o.Codec.Name == model.Raw:
		l.errorf(s.NamePos, o.Path(), `"numeric" does not go with the codec %s: Redis adds to numbers stored as plain text`, phrase.Shorten(o.Codec.String()))
	}
}

func (l *loader) checkSlotBy(o *model.Object) {
	name, set := model.Setting[string](o, "slot_by")
	if names := o.ParamNames(); set && !slices.Contains(names, name) {
		l.errorf(o.Settings["slot_by"].ValuePos, o.Path(), "slot_by names %s, which is not a param%s", phrase.Quote(name), phrase.Suggest(name, names...))
	}
}

var placeholder = regexp.MustCompile(`\{([^{}]*)\}`)

func (l *loader) checkRedisKey(o *model.Object) {
	template, set := model.Setting[string](o, "redis_key")
	if !set {
		return
	}
	for _, p := range o.Params {
		if l.full() || strings.Contains(template, "{"+p.Name+"}") {
			continue
		}
		advice := ""
		for _, m := range placeholder.FindAllStringSubmatch(template, 16) {
			if phrase.Suggest(m[1], p.Name) != "" {
				advice = " (is " + phrase.Shorten(m[0]) + " misspelt?)"
			}
		}
		l.errorf(o.Settings["redis_key"].ValuePos, o.Path(),
			"redis_key lacks {%s}, so all values of that param would share one lock%s", phrase.Shorten(p.Name), advice)
	}
}

func (l *loader) checkBackoff(path string, given map[string]model.Given) {
	first := valueOf[time.Duration](given, "backoff")
	if most, set := given["max_backoff"].Value.(time.Duration); set && most < first {
		l.errorf(given["max_backoff"].ValuePos, path, "max_backoff (%s) is less than backoff (%s)", most, first)
	}
}
