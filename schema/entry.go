package schema

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// An entry is a key of a mapping, or an item of a list, with its value.
type entry struct {
	name  string
	path  string     // from the top of the file, name included
	pos   model.Pos  // of the name
	value *yaml.Node // never an alias
}

// at is where to point at the value.
func (e entry) at() model.Pos {
	if isNull(e.value) && e.value.Value == "" {
		return e.pos
	}
	return position(e.value)
}

func position(n *yaml.Node) model.Pos { return model.Pos{Line: n.Line, Column: n.Column} }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// padded reports whether unquoted text starts or ends with a character that
// looks like no more than a gap. YAML keeps it, so it would end up in a key.
func padded(n *yaml.Node) bool {
	return n.Style == 0 && n.Value != strings.TrimFunc(n.Value, func(r rune) bool { return unicode.In(r, unicode.Zs, unicode.Cf) })
}

const paddedAdvice = " starts or ends with an invisible character; remove it, or put the text in quotes"

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a mapping"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(n):
		return "nothing"
	}
	return phrase.Quote(n.Value)
}

// inline spells a value in YAML's flow style, for display.
func inline(n *yaml.Node) string {
	var parts []string
	for _, child := range n.Content {
		parts = append(parts, inline(resolve(child)))
	}
	switch n.Kind {
	case yaml.SequenceNode:
		return "[" + strings.Join(parts, ", ") + "]"
	case yaml.MappingNode:
		var pairs []string
		for pair := range slices.Chunk(parts, 2) {
			pairs = append(pairs, strings.Join(pair, ": "))
		}
		return "{" + strings.Join(pairs, ", ") + "}"
	}
	return n.Value
}

// What may start with a bracket or a brace.
const (
	someText = "some text"
	aGoType  = "a Go type"
)

func (l *loader) isScalar(e entry, expected string) bool {
	if e.value.Kind == yaml.ScalarNode && !isNull(e.value) {
		return true
	}
	advice := ""
	if e.value.Style&yaml.FlowStyle != 0 && (expected == someText || expected == aGoType) {
		advice = " (text that starts with a bracket or a brace needs quotes)"
	} else if name, value, ok := strings.Cut(e.name, ":"); ok {
		advice = phrase.DidYouMean(name + ": " + strings.TrimSpace(value))
	}
	l.errorf(e.at(), e.path, "expected %s, found %s%s", expected, describe(e.value), advice)
	return false
}

// items returns the distinct items of a list. An empty value is an empty list.
func (l *loader) items(e entry) []entry {
	if isNull(e.value) {
		return nil
	}
	if e.value.Kind != yaml.SequenceNode {
		l.errorf(e.at(), e.path, "expected a list such as [a, b], found %s", describe(e.value))
		return nil
	}
	var items []entry
	first := map[string]model.Pos{}
	for _, n := range e.value.Content {
		item := entry{path: e.path, pos: position(n), value: resolve(n)}
		if earlier, ok := first[item.value.Value]; ok && item.value.Value != "" {
			l.errorf(item.pos, e.path, "%s is listed twice; the first is at %s", phrase.Quote(item.value.Value), l.cite(earlier))
			continue
		}
		first[item.value.Value] = item.pos
		items = append(items, item)
	}
	return items
}

func isMapping(n *yaml.Node) bool { return n.Kind == yaml.MappingNode || isNull(n) }

// entries returns the keys of a mapping in order, with merged keys where their
// "<<" stands. An empty value is an empty mapping.
func (l *loader) entries(e entry) []entry {
	if !isMapping(e.value) {
		l.errorf(e.at(), e.path, `expected "name: value" pairs, found %s`, describe(e.value))
		return nil
	}
	m := merger{loader: l, path: e.path, index: map[string]int{}}
	m.add(e.value)
	return m.entries
}

// atMost is entries for a mapping whose size has a limit.
func (l *loader) atMost(limit int, what string, e entry) []entry {
	entries := l.entries(e)
	if len(entries) > limit {
		l.errorf(entries[limit].pos, e.path, "more than the limit of %d %s", limit, what)
		return entries[:limit]
	}
	return entries
}

// A merger flattens a mapping and those that it merges.
type merger struct {
	*loader
	path    string
	entries []entry
	index   map[string]int
	from    []*yaml.Node // the mapping that each entry comes from
}

func (m *merger) add(mapping *yaml.Node) {
	start := len(m.entries)
	for i := 0; i < len(mapping.Content); i += 2 {
		pos, key, value := position(mapping.Content[i]), resolve(mapping.Content[i]), resolve(mapping.Content[i+1])
		switch {
		case key.ShortTag() == "!!merge":
			m.merge(pos, value)
		case key.Kind != yaml.ScalarNode || key.Value == "":
			m.errorf(pos, m.path, "expected a name, found %s", describe(key))
		case padded(key):
			m.errorf(pos, m.path, "the name %s%s", phrase.Quote(key.Value), paddedAdvice)
		default:
			m.put(entry{name: key.Value, path: phrase.Path(m.path, key.Value), pos: pos, value: value}, mapping, start)
		}
	}
}

// put adds an entry of mapping. It overrides only what mapping has itself
// merged in, which lies at start or later.
func (m *merger) put(e entry, mapping *yaml.Node, start int) {
	i, known := m.index[e.name]
	switch {
	case !known:
		m.index[e.name] = len(m.entries)
		m.entries, m.from = append(m.entries, e), append(m.from, mapping)
	case i >= start && m.from[i] != mapping:
		m.entries[i], m.from[i] = e, mapping
	}
}

func (m *merger) merge(pos model.Pos, value *yaml.Node) {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range sources {
		if source = resolve(source); source.Kind == yaml.MappingNode {
			m.add(source)
		} else {
			m.errorf(pos, m.path, `"<<" merges mappings, not %s`, describe(source))
		}
	}
}

// read reads a mapping whose keys are options, and reports unknown and missing
// ones. An option that is written wrongly has a setting with a nil value.
func (l *loader) read(e entry, options []*model.Option) map[string]model.Given {
	settings := map[string]model.Given{}
	misspelt := map[string]bool{}
	for _, item := range l.entries(e) {
		i := slices.IndexFunc(options, func(o *model.Option) bool { return o.Name == item.name })
		if i < 0 {
			advice := adviseOption(item, options)
			name, _, _ := strings.Cut(item.name, ":") // "key:value" lacks only a space
			misspelt[advice], misspelt[phrase.DidYouMean(name)] = true, true
			l.errorf(item.pos, e.path, "unknown option %s%s", phrase.Quote(item.name), advice)
			continue
		}
		l.spend(item, 0)
		settings[item.name] = model.Given{Value: syntaxOf(options[i]).read(l, item), Text: inline(item.value), NamePos: item.pos, ValuePos: item.at()}
	}
	for _, o := range options {
		if _, ok := settings[o.Name]; o.Required && !ok && isMapping(e.value) && !misspelt[phrase.DidYouMean(o.Name)] {
			l.errorf(e.pos, e.path, "missing option %q", o.Name)
		}
	}
	return settings
}

func adviseOption(e entry, options []*model.Option) string {
	names := make([]string, len(options))
	for i, o := range options {
		names[i] = o.Name
	}
	if name, value, ok := strings.Cut(e.name, ":"); ok && slices.Contains(names, name) {
		return phrase.DidYouMean(name + ": " + strings.TrimSpace(value))
	}
	if near := phrase.Suggest(e.name, names...); near != "" {
		return near
	}
	return fmt.Sprintf(" (the options are %s)", strings.Join(names, ", "))
}
