package dashboard

import (
	"context"
	"reflect"
	"slices"

	"github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// timelineRows is how many steps of a run, or signals, a page shows.
const timelineRows = 200

// latest returns the last timelineRows items of a slice.
func latest(items any) any {
	all := reflect.ValueOf(items)
	return all.Slice(max(all.Len()-timelineRows, 0), all.Len()).Interface()
}

// timeline returns the steps of a run in the order in which they happened. A journal has a compensation where
// the run reached it, but compensations run last, and in reverse.
func timeline(r *oncall.Run) []oncall.RunStep {
	var forward, undoing []oncall.RunStep
	for _, step := range r.Steps {
		switch {
		case step.Kind != journal.Compensation.Word():
			forward = append(forward, step)
		case r.Compensating || step.State != journal.Armed:
			undoing = append(undoing, step)
		case r.Over():
			step.State = "not needed"
			fallthrough
		default:
			forward = append(forward, step)
		}
	}
	slices.Reverse(undoing)
	return append(forward, undoing...)
}

// Word returns what a tab is called. A workflow has runs, whose states have names of their own.
func (p *queuePage) Word(tab string) string {
	if p.Handle.IsWorkflow() {
		return oncall.RunState(tab)
	}
	return tab
}

func (r request) signal(ctx context.Context) (outcome, error) {
	return r.onQueue(ctx, func(h oncall.QueueHandle) (outcome, error) {
		name := r.form.Get("signal")
		return done("Sent %s to %s.", name, phrase.Quote(r.id())), h.Signal(ctx, r.id(), name, r.form.Get("value"))
	})
}
