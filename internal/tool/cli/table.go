package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

const (
	clockTime = "15:04:05 UTC"
	widest    = 160 // characters of a stored value in a table
	nothing   = "-"
)

// A table aligns rows under a heading. Every cell is escaped, so none can move the cursor or forge
// a row. The last cell of a short row runs on over the columns that it lacks.
type table struct{ rows [][]string }

func newTable(heading ...string) *table { return &table{[][]string{heading}} }

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = phrase.Printable(fmt.Sprint(cell))
	}
	t.rows = append(t.rows, row)
}

// print writes the table after an empty line, unless it has no rows. It leaves out empty columns.
func (t *table) print(w io.Writer) {
	if len(t.rows) == 1 {
		return
	}
	widths, used := make([]int, len(t.rows[0])), make([]bool, len(t.rows[0]))
	for n, row := range t.rows {
		for i, cell := range row {
			if used[i] = used[i] || n > 0 && cell != ""; i < len(row)-1 {
				widths[i] = max(widths[i], utf8.RuneCountInString(cell))
			}
		}
	}
	fmt.Fprintln(w)
	for _, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			if used[i] {
				fmt.Fprintf(&line, "%-*s  ", widths[i], cell)
			}
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}

// say prints one line, escaped.
func say(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, phrase.Printable(fmt.Sprintf(format, args...)))
}

// brief cuts stored text to what a table has room for.
func brief(text string) string { return oncall.Shorten(widest, text) }

func printJSON(w io.Writer, v any, indent bool) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	if encoder.SetEscapeHTML(false); indent {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(v); err != nil {
		return err
	}
	// JSON lets some characters through that a terminal acts on.
	var safe bytes.Buffer
	for _, r := range text.String() {
		if r < 0x7f || phrase.Printable(string(r)) == string(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := safe.WriteTo(w)
	return err
}
