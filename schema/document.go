package schema

import (
	"errors"
	"fmt"
	"go/parser"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// lineBreak matches what the YAML parser counts as the end of a line.
var lineBreak = regexp.MustCompile("\r\n|[\n\r\u0085\u2028\u2029]")

// document parses the source into its one YAML document. It returns nil after
// an error that leaves nothing to validate.
//
// The parser stops at its first error. Where that is a Go type that needed
// quotes, document reports it, blanks it out and parses again, so that the
// rest of the file is checked in the same run.
func (l *loader) document(text string) *yaml.Node {
	lines := lineBreak.Split(text, -1)
	for _, line := range lines {
		l.source.Lines = append(l.source.Lines, []rune(line))
	}
	for budget := maxFileSize; ; {
		root, err := l.parseYAML(text)
		if err == nil {
			return root
		}
		pos, message := locate(err, text)
		if !l.blankUnquotedType(lines, pos) {
			l.errorf(pos, "", "%s%s", message, l.syntaxAdvice(pos, message))
			return nil
		}
		if budget -= len(text); budget < 0 {
			return nil
		}
		text = strings.Join(lines, "\n")
	}
}

func (l *loader) parseYAML(text string) (*yaml.Node, error) {
	stream, err := yaml.NewLoader(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for {
		var doc yaml.Node
		switch err := stream.Load(&doc); {
		case errors.Is(err, io.EOF):
			if root == nil {
				l.errorf(model.Pos{Line: 1, Column: 1}, "", `the schema is empty; it starts with "version: 1"`)
			}
			return root, nil
		case err != nil:
			return nil, err
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			l.errorf(position(&doc), "", "a schema is one YAML document, and a second starts here")
			return root, nil
		default:
			root = doc.Content[0]
		}
	}
}

// locate returns the place and text of a parser's error.
func locate(err error, text string) (model.Pos, string) {
	var e *yaml.LoadError
	if !errors.As(err, &e) {
		return model.Pos{Line: 1, Column: 1}, err.Error()
	}
	if e.Stage == yaml.ReaderStage { // it knows only the byte offset
		lines := lineBreak.Split(text[:min(e.Mark.Index, len(text))], -1)
		pos := model.Pos{Line: len(lines), Column: utf8.RuneCountInString(lines[len(lines)-1]) + 1}
		return pos, e.Message + "; save the file as UTF-8 text"
	}
	message := "invalid YAML: " + phrase.Shorten(e.Message)
	if e.ContextMsg != "" && e.ContextMark.Line > 0 && e.ContextMark.Line != e.Mark.Line {
		message += " " + e.ContextMsg + " that starts at " + model.Pos{Line: e.ContextMark.Line, Column: e.ContextMark.Column}.String()
	}
	return model.Pos{Line: max(e.Mark.Line, 1), Column: max(e.Mark.Column, 1)}, message
}

// oddSpace matches the likes of a no-break space, as pasted from a web page, in
// an indent or after a colon.
var oddSpace = regexp.MustCompile(`(?:^ *|:)([^\P{Zs} ])`)

func (l *loader) syntaxAdvice(pos model.Pos, message string) string {
	for _, n := range []int{pos.Line, pos.Line - 1} { // the parser may notice a line late
		if m := oddSpace.FindStringSubmatch(string(l.source.Line(n))); m != nil {
			return fmt.Sprintf(" (line %d has %+q where YAML needs a plain space)", n, m[1])
		}
	}
	line := string(l.source.Line(pos.Line))
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case strings.Contains(indent, "\t"):
		return " (indent with spaces, not tabs)"
	case strings.HasPrefix(line, "```"):
		return " (remove the Markdown fence)"
	case strings.Contains(line, "redis_key") && strings.Contains(line, "{"):
		return " (put a redis_key with braces in quotes)"
	case strings.Contains(line, "cron:") && strings.ContainsAny(line, "*@?") && !strings.ContainsAny(line, `"'`):
		return ` (put a cron expression in quotes: "*/5 * * * *")`
	case strings.Contains(message, "mapping values are not allowed"):
		return ` (check the indentation, and put text that holds ": " in quotes)`
	}
	return ""
}

// lastValue splits the text before an error into its last key and the start of
// that key's value.
var lastValue = regexp.MustCompile(`([^\s{,]*):\s+([^:]*)$`)

// blankUnquotedType reports a Go type that the parser tripped on at pos, and
// overwrites it in lines with a name of the same length.
func (l *loader) blankUnquotedType(lines []string, pos model.Pos) bool {
	if pos.Line > len(lines) {
		return false
	}
	line := lines[pos.Line-1]
	runes := []rune(line)
	m := lastValue.FindStringSubmatchIndex(string(runes[:min(pos.Column-1, len(runes))]))
	if m == nil {
		return false
	}
	key, start := line[m[2]:m[3]], m[4]
	expr := strings.TrimSpace(line[start : start+valueLength(line[start:])])
	if key == "<<" || key == "redis_key" || key == "cron" || !strings.ContainsAny(expr, "[*{") || len(expr) > maxTypeLength {
		return false
	}
	if _, err := parser.ParseExpr(expr); err != nil {
		return false
	}
	at := model.Pos{Line: pos.Line, Column: utf8.RuneCountInString(line[:start]) + 1}
	if name, ok := strings.CutPrefix(expr, "*"); ok {
		l.errorf(at, "", "YAML reads %s as an alias, and there is no anchor &%s; for a pointer type write %s, in quotes",
			phrase.Shorten(expr), phrase.Shorten(name), phrase.Quote(expr))
	} else {
		l.errorf(at, "", "YAML reads the brackets of %s as its own; write %s, in quotes", phrase.Shorten(expr), phrase.Quote(expr))
	}
	l.muted[at] = true
	lines[pos.Line-1] = line[:start] + strings.Repeat("X", utf8.RuneCountInString(expr)) + line[start+len(expr):]
	return true
}

// valueLength finds the end of a value whose own brackets are balanced.
func valueLength(s string) int {
	depth := 0
	for i, r := range s {
		switch {
		case r == '[' || r == '{':
			depth++
		case depth > 0 && (r == ']' || r == '}'):
			depth--
		case r == '#' || depth == 0 && (r == ',' || r == '}'):
			return i
		}
	}
	return len(s)
}

// What aliases may add to a file, where a node weighs its text and a fixed
// amount: about a million short values.
const (
	nodeWeight     = 32
	maxAliasWeight = 32 << 20
)

// An aliasCheck refuses cycles and explosions before anything follows an
// alias, and reports duplicate keys and cut values on its way.
type aliasCheck struct {
	*report
	weights map[*yaml.Node]int // of the anchored nodes that are complete
	added   int
	failed  bool
}

func (c *aliasCheck) weigh(n *yaml.Node) int {
	if c.failed {
		return 0
	}
	if n.Kind == yaml.AliasNode {
		weight, complete := c.weights[n.Alias]
		c.added += weight
		if !complete {
			c.failed = true
			c.errorf(position(n), "", "the alias *%s is inside its own anchor", phrase.Shorten(n.Value))
		} else if c.added > maxAliasWeight {
			c.failed = true
			c.errorf(position(n), "", "aliases expand the schema too far: past a million values or %d MiB", maxAliasWeight>>20)
		}
		return weight
	}
	if n.Kind == yaml.MappingNode {
		c.rejoin(n)
	}
	weight := nodeWeight + len(n.Value)
	for _, child := range n.Content {
		weight += c.weigh(child)
	}
	if n.Anchor != "" {
		c.weights[n] = weight
	}
	if n.Kind == yaml.MappingNode {
		c.duplicates(n)
	}
	return weight
}

// rejoin reports a cron expression or a number that YAML has cut at its commas, and puts it together again.
func (c *aliasCheck) rejoin(mapping *yaml.Node) {
	plain := func(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 && n.Anchor == "" }
	var kept []*yaml.Node
	for rest := mapping.Content; len(rest) > 0; {
		key, value := rest[0], rest[1]
		kept, rest = append(kept, key, value), rest[2:]
		isCron := key.Value == "cron"
		if !plain(value) || isNull(value) || !isCron && !startsWithNumber.MatchString(value.Value) {
			continue
		}
		parts := []string{value.Value}
		for last := value; len(rest) > 0 && plain(rest[0]) && plain(rest[1]) && rest[1].Value == ""; last, rest = rest[0], rest[2:] {
			if rest[0].Line != last.Line || rest[0].Column != last.Column+utf8.RuneCountInString(last.Value)+1 {
				break
			}
			if !isCron && !startsWithNumber.MatchString(rest[0].Value) {
				break
			}
			parts = append(parts, rest[0].Value)
		}
		if len(parts) > 1 {
			value.Value = strings.Join(parts, ",")
			advice := "write %s without one"
			if isCron {
				advice = "write %s, in quotes"
			}
			c.errorf(position(value), "", "inside braces, YAML ends a value at a comma; "+advice, phrase.Quote(value.Value))
		}
	}
	mapping.Content = kept
}

func (c *aliasCheck) duplicates(mapping *yaml.Node) {
	first := map[string]model.Pos{}
	for i := 0; i < len(mapping.Content); i += 2 {
		pos, key := position(mapping.Content[i]), resolve(mapping.Content[i])
		if earlier, ok := first[key.Value]; ok {
			c.errorf(pos, "", "duplicate key %s; the first is at %s", phrase.Quote(key.Value), c.cite(earlier))
		} else if key.Kind == yaml.ScalarNode {
			first[key.Value] = pos
		}
	}
}
