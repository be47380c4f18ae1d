package schema

import (
	"cmp"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/rgen/rgen/internal/format/cron"
	"github.com/rgen/rgen/internal/format/rate"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// longForm is a syntax for a value that has options of its own. build makes
// the value, once every option has been read without an error.
func longForm(options []*model.Option, build func(l *loader, e entry, given map[string]model.Given) any) syntax {
	return syntax{json: optionsJSON(options), read: func(l *loader, e entry) any {
		before := l.failures
		given := l.read(e, options)
		if l.failures > before {
			return nil
		}
		return build(l, e, given)
	}}
}

// orShort lets a single value stand for the long form.
func (s syntax) orShort(short syntax) syntax {
	return syntax{json: object{"anyOf": []object{short.json, s.json}}, read: func(l *loader, e entry) any {
		if e.value.Kind == yaml.MappingNode {
			return s.read(l, e)
		}
		return short.read(l, e)
	}}
}

// like shows an example of a long form to whoever writes something else.
func (s syntax) like(example string) syntax {
	return syntax{json: s.json, read: func(l *loader, e entry) any {
		if !isMapping(e.value) {
			l.errorf(e.at(), e.path, "expected %s, found %s", example, describe(e.value))
			return nil
		}
		return s.read(l, e)
	}}
}

func valueOf[T any](given map[string]model.Given, option string) T {
	v, _ := given[option].Value.(T)
	return v
}

// checked builds a syntax for text that another package parses and explains.
func checked[T any](expected string, json object, parse func(string) (T, error)) syntax {
	return syntax{json: json, read: func(l *loader, e entry) any {
		if !l.isScalar(e, expected) {
			return nil
		}
		value, err := parse(e.value.Value)
		if err != nil {
			l.errorf(e.at(), e.path, "%v", err)
			return nil
		}
		return value
	}}
}

var shortRate = checked("a rate such as 10/s", object{"type": "string", "pattern": rate.Pattern}, rate.Parse)

func rateSyntax() syntax {
	options := []*model.Option{
		{Name: "rate", Syntax: shortRate, Required: true, Doc: "How fast the bucket refills, such as 100/5m."},
		{Name: "burst", Syntax: model.Count{Most: rate.MaxCount}, Doc: "Makes the limit a token bucket of this size; 1 paces evenly."},
	}
	return longForm(options, func(l *loader, e entry, given map[string]model.Given) any {
		r := valueOf[model.Rate](given, "rate")
		r.Burst = int(valueOf[int64](given, "burst"))
		if err := r.Check(); err != nil {
			l.errorf(given["burst"].ValuePos, e.path, "%v", err)
			return nil
		}
		return r
	}).orShort(shortRate)
}

func rateList() syntax {
	one := rateSyntax()
	json := object{"type": "array", "items": one.json, "minItems": 1, "maxItems": rate.MaxLimits, "uniqueItems": true}
	return syntax{json: json, read: func(l *loader, e entry) any {
		if e.value.Kind != yaml.SequenceNode {
			l.errorf(e.at(), e.path, "expected a list such as [%s], found %s", phrase.Shorten(cmp.Or(inline(e.value), "10/s")), describe(e.value))
			return nil
		}
		var rates []model.Rate
		before := l.failures
		for _, item := range l.items(e) {
			r, _ := one.read(l, item).(model.Rate)
			rates = append(rates, r)
		}
		if l.failures > before {
			return nil
		}
		if _, err := rate.Encode(rates...); err != nil {
			l.errorf(e.at(), e.path, "%v", err)
			return nil
		}
		return rates
	}}
}

func localCache(s model.CacheOptions) syntax {
	return longForm(s, func(_ *loader, _ entry, given map[string]model.Given) any {
		return &model.LocalCache{Size: valueOf[int64](given, "size"), TTL: valueOf[time.Duration](given, "ttl")}
	}).like("{size: 10000, ttl: 1m}, or {} for those defaults")
}

func debounce(options model.DebounceOptions) syntax {
	return longForm(options, func(l *loader, e entry, given map[string]model.Given) any {
		d := &model.Debounce{By: valueOf[*model.Label](given, "by"), For: valueOf[time.Duration](given, "for"), Max: valueOf[time.Duration](given, "max")}
		if d.Max != 0 && d.Max < d.For {
			l.errorf(given["max"].ValuePos, e.path, `"max" (%s) is less than "for" (%s)`, phrase.Shorten(given["max"].Text), phrase.Shorten(given["for"].Text))
		}
		return d
	}).like("{by: FIELD, for: 5s}")
}

// labelName reads the name of a field or of a header.
func labelName(of string) syntax {
	return syntax{json: text.json, read: func(l *loader, e entry) any {
		if !l.isScalar(e, "the name of a "+of) {
			return nil
		}
		if name, ok := text.read(l, e).(string); ok {
			return &model.Label{Field: name, Header: of == "header", Pos: e.at()}
		}
		return nil
	}}
}

// label reads the name of a field, or a field or header with options for each of its values.
func label(options model.FieldOrHeader) syntax {
	sources := []*model.Option{
		{Name: "field", Syntax: labelName("field"), Doc: "The name of a field of the value."},
		{Name: "header", Syntax: labelName("header"), Doc: "The name of a header, which every message must have. Watermill's metadata are headers."},
	}
	long := longForm(append(sources, options...), func(l *loader, e entry, given map[string]model.Given) any {
		field, header := valueOf[*model.Label](given, "field"), valueOf[*model.Label](given, "header")
		if (field == nil) == (header == nil) {
			l.errorf(e.pos, e.path, `expected either the option "field" or "header"`)
			return nil
		}
		label := cmp.Or(field, header)
		label.MaxActive, label.Limits = valueOf[int64](given, "max_active"), limitsOf(given)
		return label
	})
	long.json["type"], long.json["oneOf"] = "object", []object{{"required": []string{"field"}}, {"required": []string{"header"}}}
	return long.orShort(labelName("field"))
}

func limitsOf(given map[string]model.Given) []model.Rate {
	if r, set := given["rate"].Value.(model.Rate); set {
		return []model.Rate{r}
	}
	return valueOf[[]model.Rate](given, "limits")
}

var (
	cronExpression = checked(`a cron expression such as "0 2 * * *"`, object{"type": "string", "minLength": 1}, func(text string) (string, error) {
		_, err := cron.Parse(text)
		return text, err
	})
	timeZone = checked("a time zone such as Europe/Berlin", object{"type": "string"}, func(name string) (string, error) {
		_, err := cron.Zone(name)
		return name, err
	})
)
