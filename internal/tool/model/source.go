package model

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rgen/rgen/internal/tool/phrase"
)

// Pos is a place in a schema file. Both numbers start at 1, and Column counts
// characters.
type Pos struct{ Line, Column int }

func (p Pos) String() string { return fmt.Sprintf("%d:%d", p.Line, p.Column) }

// Compare orders places as the file does.
func (p Pos) Compare(q Pos) int { return cmp.Or(p.Line-q.Line, p.Column-q.Column) }

// Source is the decoded text of a schema file.
type Source struct {
	File  string
	Lines [][]rune
}

// Line returns the line of that number, or nothing if there is none.
func (s *Source) Line(n int) []rune {
	if n < 1 || n > len(s.Lines) {
		return nil
	}
	return s.Lines[n-1]
}

// A Diagnostic is a message about one place in a schema file.
type Diagnostic struct {
	Source  *Source
	Pos     Pos
	Message string
}

// String gives the position and the message, then the source line with a mark
// under the place.
func (d Diagnostic) String() string {
	line := d.Source.Line(d.Pos.Line)
	head := phrase.Printable(fmt.Sprintf("%s:%s: %s", d.Source.File, d.Pos, d.Message))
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
	show := func(s string) string { return phrase.Printable(strings.ReplaceAll(s, "\t", "    ")) }
	number := fmt.Sprintf("%5d", d.Pos.Line)
	return fmt.Sprintf("%s\n%s | %s\n%*s | %*s^", head,
		number, show(before+after), len(number), "", utf8.RuneCountInString(show(before)), "")
}
