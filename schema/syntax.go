package schema

import (
	"fmt"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// A syntax is one way of writing a value. It holds the reader and the JSON
// Schema side by side, so that they stay in step.
type syntax struct {
	// read reports what is wrong and returns nil, or returns the value.
	read func(l *loader, e entry) any
	json object
}

// syntaxOf returns the reader for what the table says of an option.
func syntaxOf(o *model.Option) syntax {
	switch s := o.Syntax.(type) {
	case model.Text:
		return text
	case model.Prose:
		return prose
	case model.Identifier:
		return exportedName
	case model.Flag:
		return boolean
	case model.Choice:
		return choice(s...)
	case model.Count:
		if s.Or != "" {
			return count(max(s.Least, 1), s.Most).or(s.Or)
		}
		return count(max(s.Least, 1), s.Most)
	case model.Duration:
		return duration(s.Least)
	case model.Names:
		return nameList
	case model.ParamList:
		return paramList
	case model.CodecName:
		return codecName
	case model.OneRate:
		return rateSyntax()
	case model.RateList:
		return rateList()
	case model.Cron:
		return cronExpression
	case model.Zone:
		return timeZone
	case model.CacheOptions:
		return localCache(s)
	case model.DebounceOptions:
		return debounce(s)
	case model.StepList:
		return stepList(s)
	case model.SignalList:
		return signalList()
	case model.FieldName:
		return labelName("field")
	case model.FieldOrHeader:
		if o.NoHeader {
			return withoutHeader(label(s))
		}
		return label(s)
	case model.Role:
		return goType(s)
	}
	return o.Syntax.(syntax) // an option of this package's own
}

type object = map[string]any

// scalarTypes are those that YAML may give text that is not quoted.
var scalarTypes = []string{"string", "number", "boolean"}

// scalar builds a syntax for single values. parse returns the value, or nil
// and the end of a sentence that begins with what was expected and found.
func scalar(expected string, json object, parse func(n *yaml.Node) (any, string)) syntax {
	return syntax{json: json, read: func(l *loader, e entry) any {
		if !l.isScalar(e, expected) {
			return nil
		}
		value, advice := parse(e.value)
		if value == nil {
			l.errorf(e.at(), e.path, "expected %s, found %s%s", expected, describe(e.value), advice)
		}
		return value
	}}
}

// or also accepts one word.
func (s syntax) or(word string) syntax {
	return syntax{json: object{"anyOf": []object{s.json, {"const": word}}}, read: func(l *loader, e entry) any {
		if e.value.Kind == yaml.ScalarNode && e.value.Value == word {
			return word
		}
		if e.value.ShortTag() == "!!str" && !startsWithNumber.MatchString(e.value.Value) {
			l.errorf(e.at(), e.path, "expected a number or %q, found %s%s", word, describe(e.value), phrase.Suggest(e.value.Value, word))
			return nil
		}
		return s.read(l, e)
	}}
}

var text = scalar(someText, object{"type": scalarTypes, "minLength": 1}, func(n *yaml.Node) (any, string) {
	if n.Value == "" {
		return nil, ""
	}
	if padded(n) {
		return nil, ", which" + paddedAdvice
	}
	return n.Value, ""
})

var prose = syntax{json: object{"type": append([]string{"null"}, scalarTypes...)}, read: func(l *loader, e entry) any {
	if isNull(e.value) || !l.isScalar(e, someText) {
		return nil
	}
	return e.value.Value
}}

var exportedName = scalar("an exported Go identifier",
	object{"type": "string", "pattern": `^\p{Lu}[\p{L}\p{Nd}_]*$`},
	func(n *yaml.Node) (any, string) {
		if token.IsIdentifier(n.Value) && token.IsExported(n.Value) {
			return n.Value, ""
		}
		return nil, phrase.DidYouMean(newNamer().exported(n.Value))
	})

var boolean = scalar("true or false", object{"type": "boolean"}, func(n *yaml.Node) (any, string) {
	word := strings.ToLower(n.Value)
	switch {
	case n.ShortTag() == "!!bool":
		return word == "true", ""
	case word == "true" || word == "false":
		return nil, fmt.Sprintf(" (write %s, without quotes)", word)
	case slices.Contains([]string{"yes", "y", "on", "1"}, word):
		return nil, phrase.DidYouMean("true")
	case slices.Contains([]string{"no", "n", "off", "0"}, word):
		return nil, phrase.DidYouMean("false")
	}
	return nil, phrase.Suggest(word, "true", "false")
})

func choice(words ...string) syntax {
	expected := strings.Replace(strings.Join(words, " or "), " or ", ", ", max(len(words)-2, 0))
	return scalar(expected, object{"enum": words}, func(n *yaml.Node) (any, string) {
		if slices.Contains(words, n.Value) {
			return n.Value, ""
		}
		return nil, phrase.Suggest(n.Value, words...)
	})
}

var (
	startsWithNumber = regexp.MustCompile(`^[-+]?[0-9]`)
	leadingZero      = regexp.MustCompile(`^[-+]?0[0-9_]`)
	daysOrWeeks      = regexp.MustCompile(`^([0-9]{1,4})([dw])$`)
)

// count is a whole number from 1 to most.
func count(least, most int64) syntax {
	expected := fmt.Sprintf("a whole number from %d to %d", least, most)
	json := object{"type": []string{"integer", "string"}, "minimum": least, "maximum": most, "pattern": `^\+?[1-9][0-9_]*$`}
	return scalar(expected, json, func(n *yaml.Node) (any, string) {
		v, err := strconv.ParseInt(n.Value, 0, 64)
		switch {
		case leadingZero.MatchString(n.Value):
			return nil, " (a leading zero can mean octal; leave it out)"
		case err != nil || v < least || v > most:
			return nil, ""
		}
		return v, ""
	})
}

func duration(least time.Duration) syntax {
	json := object{"type": "string", "pattern": `^\+?(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+$`}
	return scalar("a duration such as 500ms, 30s or 1h30m", json, func(n *yaml.Node) (any, string) {
		if _, err := strconv.ParseFloat(n.Value, 64); err == nil && startsWithNumber.MatchString(n.Value) {
			return nil, ", which has no unit" + phrase.DidYouMean(n.Value+"s")
		}
		d, err := time.ParseDuration(n.Value)
		switch {
		case err != nil:
			return nil, phrase.DidYouMean(respellDuration(n.Value))
		case d < least:
			return nil, fmt.Sprintf(", which is below the minimum of %s", least)
		case d%time.Millisecond != 0:
			return nil, ", which is finer than the milliseconds that Redis counts"
		}
		return d, ""
	})
}

var unitWords = strings.NewReplacer(" ", "",
	"milliseconds", "ms", "seconds", "s", "second", "s", "secs", "s", "sec", "s",
	"minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h", "hrs", "h", "hr", "h",
	"days", "d", "day", "d", "weeks", "w", "week", "w")

// unclearDuration matches what respelling could turn into another length: "1 5s", or an M that may be a month.
var unclearDuration = regexp.MustCompile(`[0-9.] +[0-9.]|[0-9] *M\b`)

// respellDuration returns Go's spelling of "30 sec" or "7d", or "".
func respellDuration(s string) string {
	if unclearDuration.MatchString(s) {
		return ""
	}
	s = unitWords.Replace(strings.ToLower(s))
	if m := daysOrWeeks.FindStringSubmatch(s); m != nil {
		n, _ := strconv.Atoi(m[1]) // four digits at most
		return fmt.Sprintf("%dh", n*map[string]int{"d": 24, "w": 7 * 24}[m[2]])
	}
	if _, err := time.ParseDuration(s); err != nil {
		return ""
	}
	return s
}

var nameList = syntax{
	json: object{"type": []string{"array", "null"}, "items": text.json, "uniqueItems": true},
	read: func(l *loader, e entry) any {
		names := []string{}
		for _, item := range l.items(e) {
			if name, ok := text.read(l, item).(string); ok && l.spend(item, 1) {
				names = append(names, name)
			}
		}
		return names
	},
}

var typeJSON = object{"type": "string", "minLength": 1}

func goType(r model.Role) syntax {
	return syntax{json: typeJSON, read: func(l *loader, e entry) any {
		if t := l.readType(e, r); t != nil {
			return t
		}
		return nil
	}}
}

var paramList = syntax{
	json: mappingOf(typeJSON),
	read: func(l *loader, e entry) any {
		var params []model.Param
		for _, p := range l.atMost(maxParams, "params", e) {
			params = append(params, model.Param{Name: p.name, GoName: l.namer.unexported(p.name), Type: l.readType(p, model.AsMember), Pos: p.pos})
		}
		return params
	},
}

var codecName = syntax{
	json: object{"anyOf": []object{{"enum": []string{model.Msgpack, model.JSON, model.Raw}}, typeJSON}},
	read: func(l *loader, e entry) any {
		const expected = "msgpack, json, raw or the name of a codec type"
		if !l.isScalar(e, expected) {
			return nil
		}
		name := e.value.Value
		if name == model.Msgpack || name == model.JSON || name == model.Raw {
			return model.Codec{Name: name}
		}
		// A near miss is a slip, unless it looks like a type of the user's: BSON.
		near := phrase.Suggest(name, model.Msgpack, model.JSON, model.Raw)
		if near != "" && token.IsIdentifier(name) && (!token.IsExported(name) || near == phrase.DidYouMean(strings.ToLower(name))) {
			l.errorf(e.at(), e.path, "unknown codec %s%s", phrase.Quote(name), near)
			return nil
		}
		t := l.readType(e, model.AsValue)
		if t == nil {
			return nil
		}
		if t.Form != model.Local && t.Form != model.Imported || t.Package == "time" {
			l.errorf(e.at(), e.path, "expected %s, found %s", expected, phrase.Quote(name))
			return nil
		}
		return model.Codec{Type: t}
	},
}
