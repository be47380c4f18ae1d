package schema

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// readSection reads the objects of one kind. It returns false once the schema
// has too many.
func (l *loader) readSection(kind *Kind, section entry) bool {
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

func (l *loader) readObject(kind *Kind, e entry) *Object {
	o := &Object{Kind: kind, Name: e.name, Pos: e.pos, settings: l.read(e, kind.Options)}
	o.GoName = l.goName(e, o.settings)
	o.Doc, _ = Setting[string](o, "doc")
	o.Params, _ = Setting[[]Param](o, "params")
	o.Key, _ = Setting[*Type](o, "key")
	o.Value, _ = Setting[*Type](o, "value")
	o.Slot, _ = Setting[string](o, "slot")
	o.SlotBy, _ = Setting[string](o, "slot_by")
	o.Groups, _ = Setting[[]string](o, "groups")
	if kind.Option("codec") != nil {
		var given bool
		if o.Codec, given = Setting[Codec](o, "codec"); !given {
			o.Codec.Name = Msgpack
		}
		l.checkCodec(o)
	}
	if kind.Option("numeric") != nil {
		l.settleNumeric(o)
	}
	l.selectVariant(o)
	l.checkSlotBy(o)
	l.checkRedisKey(o)
	l.checkBackoff(o)
	return o
}

func (l *loader) selectVariant(o *Object) {
	for _, v := range o.Kind.Variants {
		s, set := o.settings[v.when]
		if set && s.value == nil {
			// The selecting option is misspelt, so more errors would be guesses.
			o.Variant = v
			return
		}
		if v.when == "" || set && (v.equals == nil || s.value == v.equals) {
			o.Variant = v
			break
		}
	}
	v := o.Variant
	for _, name := range v.needs {
		if _, set := o.settings[name]; !set {
			l.errorf(o.Pos, o.Path(), "a %s needs the option %q", v.Noun, name)
		}
	}
	for _, name := range v.refuses {
		if s, set := o.settings[name]; set && s.value != false {
			l.errorf(s.key, o.Path(), "%q does not apply: a %s %s", name, v.Noun, v.why)
			delete(o.settings, name)
		}
	}
}

func (l *loader) checkCodec(o *Object) {
	if o.Value == nil {
		return
	}
	if t := o.Value; o.Codec.Name == Raw && !t.opaque() && !t.is("string") && (t.Form != Slice || !t.Elem.is("uint8")) {
		l.errorf(o.settings["codec"].where, o.Path(), "the raw codec stores string or []byte, not %s", shorten(t.String()))
	}
}

// settleNumeric checks "numeric: true", or infers it for a built-in number.
func (l *loader) settleNumeric(o *Object) {
	if o.Value == nil {
		return
	}
	s, set := o.settings["numeric"]
	switch {
	case !set:
		o.settings["numeric"] = setting{value: o.Value.number() && o.Codec.Type == nil}
	case s.value != true:
	case !o.Value.number() && !o.Value.opaque():
		l.errorf(s.key, o.Path(), `"numeric" needs a value that is a number, not %s`, shorten(o.Value.String()))
	case o.Codec.Type != nil || o.Codec.Name == Raw:
		l.errorf(s.key, o.Path(), `"numeric" does not go with the codec %s: Redis adds to numbers stored as plain text`, shorten(o.Codec.String()))
	}
}

func (o *Object) paramNames() []string {
	names := make([]string, len(o.Params))
	for i, p := range o.Params {
		names[i] = p.Name
	}
	return names
}

func (l *loader) checkSlotBy(o *Object) {
	name, set := Setting[string](o, "slot_by")
	if names := o.paramNames(); set && !slices.Contains(names, name) {
		l.errorf(o.settings["slot_by"].where, o.Path(), "slot_by names %s, which is not a param%s", quote(name), suggest(name, names...))
	}
}

var placeholder = regexp.MustCompile(`\{([^{}]*)\}`)

func (l *loader) checkRedisKey(o *Object) {
	template, set := Setting[string](o, "redis_key")
	if !set {
		return
	}
	for _, p := range o.Params {
		if l.full() || strings.Contains(template, "{"+p.Name+"}") {
			continue
		}
		advice := ""
		for _, m := range placeholder.FindAllStringSubmatch(template, 16) {
			if suggest(m[1], p.Name) != "" {
				advice = " (is " + shorten(m[0]) + " misspelt?)"
			}
		}
		l.errorf(o.settings["redis_key"].where, o.Path(),
			"redis_key lacks {%s}, so all values of that param would share one lock%s", shorten(p.Name), advice)
	}
}

func (l *loader) checkBackoff(o *Object) {
	first, _ := Setting[time.Duration](o, "backoff")
	if most, set := Setting[time.Duration](o, "max_backoff"); set && most < first {
		l.errorf(o.settings["max_backoff"].where, o.Path(), "max_backoff (%s) is less than backoff (%s)", most, first)
	}
}
