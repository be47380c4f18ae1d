package gen

import (
	"strconv"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/rgen/rgen/internal/tool/phrase"
)

const commentWidth = 77

// comment wraps one of the generator's own paragraphs into comment lines.
func comment(text string) *jen.Statement {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= commentWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return commentLines(lines)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ")

// userComment keeps the line breaks of a doc option.
func userComment(doc string) *jen.Statement {
	if doc = strings.TrimSpace(doc); doc == "" {
		return jen.Null()
	}
	return commentLines(strings.Split(lineEnds.Replace(doc), "\n"))
}

// documented is the user's doc if there is one, and otherwise ours.
func documented(doc, otherwise string) *jen.Statement {
	if strings.TrimSpace(doc) == "" {
		return comment(otherwise)
	}
	return userComment(doc)
}

// commentLines is the one way that text gets into a comment.
func commentLines(lines []string) *jen.Statement {
	var b strings.Builder
	for _, line := range lines {
		line = phrase.Printable(strings.TrimSpace(line))
		// gofmt and vet take these for build constraints wherever they stand.
		if strings.HasPrefix(line, "+build") || strings.HasPrefix(line, "go:") {
			line = strconv.Quote(line)
		}
		b.WriteString("// " + line + "\n")
	}
	return jen.Comment(b.String())
}
