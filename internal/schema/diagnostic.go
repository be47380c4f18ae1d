package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// maxDiagnostics bounds the work and the output that a hopeless file causes.
const maxDiagnostics = 1000

// A Diagnostic is a message about one place in a schema file.
type Diagnostic struct {
	Pos     Pos
	Message string

	source *source
}

// String gives the position and the message, then the source line with a mark
// under the place.
func (d Diagnostic) String() string { return d.format([]rune(d.source.line(d.Pos.Line))) }

func (d Diagnostic) format(line []rune) string {
	head := Printable(fmt.Sprintf("%s:%s: %s", d.source.file, d.Pos, d.Message))
	if len(line) == 0 {
		return head
	}
	const reach = 100 // characters shown on each side
	column := min(max(d.Pos.Column-1, 0), len(line))
	before, after := string(line[max(column-reach, 0):column]), string(line[column:min(column+reach, len(line))])
	if column > reach {
		before = "..." + before
	}
	if column+reach < len(line) {
		after += "..."
	}
	show := func(s string) string { return Printable(strings.ReplaceAll(s, "\t", "    ")) }
	number := fmt.Sprintf("%5d", d.Pos.Line)
	return fmt.Sprintf("%s\n%s | %s\n%*s | %*s^", head,
		number, show(before+after), len(number), "", utf8.RuneCountInString(show(before)), "")
}

// Errors is everything that is wrong with a schema, in file order.
type Errors []Diagnostic

func (e Errors) Error() string {
	parts := make([]string, len(e))
	var line []rune // a file in JSON style may be one long line
	for i, d := range e {
		if i == 0 || d.Pos.Line != e[i-1].Pos.Line {
			line = []rune(d.source.line(d.Pos.Line))
		}
		parts[i] = d.format(line)
	}
	if len(e) == maxDiagnostics {
		parts = append(parts, fmt.Sprintf("stopped after %d errors", maxDiagnostics))
	}
	return strings.Join(parts, "\n")
}

// source is the decoded text of a schema file.
type source struct {
	file  string
	lines []string
}

// lineBreak matches what the YAML parser counts as the end of a line.
var lineBreak = regexp.MustCompile("\r\n|[\n\r\u0085\u2028\u2029]")

func (s *source) line(n int) string {
	if n < 1 || n > len(s.lines) {
		return ""
	}
	return s.lines[n-1]
}

// A report collects the errors of one file.
type report struct {
	source *source
	errors Errors
	seen   map[Diagnostic]bool
	muted  map[Pos]bool // places whose text the loader replaced
}

func (r *report) full() bool { return len(r.errors) >= maxDiagnostics }

// errorf records an error. One inside an anchor is kept once, under the first
// path that uses it.
func (r *report) errorf(pos Pos, path, format string, args ...any) {
	if r.full() || r.muted[pos] {
		return
	}
	d := Diagnostic{Pos: pos, Message: fmt.Sprintf(format, args...), source: r.source}
	if r.seen[d] {
		return
	}
	r.seen[d] = true
	if path != "" {
		d.Message = path + ": " + d.Message
	}
	r.errors = append(r.errors, d)
}

func (r *report) err() error {
	if len(r.errors) == 0 {
		return nil
	}
	slices.SortStableFunc(r.errors, func(a, b Diagnostic) int { return a.Pos.compare(b.Pos) })
	return r.errors
}

func (p Pos) compare(q Pos) int { return cmp.Or(p.Line-q.Line, p.Column-q.Column) }

// cite names a second position inside a message.
func (r *report) cite(p Pos) string { return fmt.Sprintf("%s:%s", r.source.file, p) }

// Printable replaces whatever a terminal or the Go compiler would not treat as
// plain text, line breaks included, with its Go escape.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		// Joiners are invisible, but Persian, Indic scripts and emoji need them.
		if unicode.IsGraphic(r) || unicode.Is(unicode.Join_Control, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// shorten keeps a user's text from swamping a message.
func shorten(s string) string {
	const most = 80
	count := 0
	for i := range s {
		if count++; count > most {
			return s[:i] + "..."
		}
	}
	return s
}

func quote(s string) string { return strconv.Quote(shorten(s)) }

func join(path, name string) string {
	if path == "" {
		return shorten(name)
	}
	return path + "." + shorten(name)
}

func didYouMean(s string) string {
	if s == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %s?)", quote(s))
}

// suggest returns ` (did you mean "x"?)` for the candidate that word most
// likely misspells, or "" if none is close.
func suggest(word string, candidates ...string) string {
	if len(word) > 64 {
		return ""
	}
	fold := func(s string) string { return strings.ToLower(withoutSeparators.Replace(s)) }
	word = fold(word)
	best, bound := "", 2
	if len(word) > 4 {
		bound = 3
	}
	for _, candidate := range candidates {
		if len(candidate) > 2*len(word)+bound {
			continue
		}
		folded := fold(candidate)
		distance := levenshtein.ComputeDistance(word, folded)
		if distance == 2 && sameLetters(word, folded) {
			distance = 1 // two letters swapped
		}
		if distance < bound && distance < len(word) {
			best, bound = candidate, distance
		}
	}
	return didYouMean(best)
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
}
