package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/tool/model"
)

// maxErrors bounds the work and the output that a hopeless file causes.
const maxErrors = 1000

// An Error is one mistake in a schema file.
type Error struct {
	Line, Column int // both start at 1, and Column counts characters
	Message      string

	source *model.Source
}

// Error gives the file, the position and the message, then the source line with
// a mark under the place.
func (e Error) Error() string {
	return model.Diagnostic{Source: cmp.Or(e.source, &model.Source{}), Pos: e.pos(), Message: e.Message}.String()
}

func (e Error) pos() model.Pos { return model.Pos{Line: e.Line, Column: e.Column} }

// Errors is everything that is wrong with a schema, in file order.
type Errors []Error

func (e Errors) Error() string {
	parts := make([]string, len(e))
	for i, each := range e {
		parts[i] = each.Error()
	}
	if len(e) == maxErrors {
		parts = append(parts, fmt.Sprintf("stopped after %d errors", maxErrors))
	}
	return strings.Join(parts, "\n")
}

// A report collects the errors of one file.
type report struct {
	source   *model.Source
	errors   Errors
	stopped  bool // a limit was passed, after which nothing more is checked
	failures int  // calls of errorf, whether or not they added an error
	seen     map[Error]bool
	muted    map[model.Pos]bool // places whose text the loader replaced
}

func (r *report) full() bool { return r.stopped || len(r.errors) >= maxErrors }

// errorf records an error. One inside an anchor is kept once, under the first
// path that uses it.
func (r *report) errorf(pos model.Pos, path, format string, args ...any) {
	r.failures++
	if r.full() || r.muted[pos] {
		return
	}
	e := Error{Line: pos.Line, Column: pos.Column, Message: fmt.Sprintf(format, args...), source: r.source}
	if r.seen[e] {
		return
	}
	r.seen[e] = true
	if path != "" {
		e.Message = path + ": " + e.Message
	}
	r.errors = append(r.errors, e)
}

func (r *report) err() error {
	if len(r.errors) == 0 {
		return nil
	}
	slices.SortStableFunc(r.errors, func(a, b Error) int { return a.pos().Compare(b.pos()) })
	return r.errors
}

// cite names a second position inside a message.
func (r *report) cite(p model.Pos) string { return fmt.Sprintf("%s:%s", r.source.File, p) }
