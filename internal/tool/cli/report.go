package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
)

// overview holds the tables of a report on several instances.
type overview struct{ locks, queues, schedules, limiters, others *table }

func printReport(w io.Writer, r *oncall.Report) {
	say(w, "%s, prefix %s, at %s", r.Redis, r.Prefix, r.Time.Format(clockTime))
	if r.Detail {
		printDetail(w, r.Objects[0].Instances[0])
	} else {
		printOverview(w, r.Objects)
	}
	if r.Partial {
		fmt.Fprintln(w, "\nThe search stopped at --scan-limit, so instances may be missing.")
	}
	if r.Warning != "" {
		fmt.Fprintln(w)
		say(w, "warning: %s", r.Warning)
	}
}

func printOverview(w io.Writer, objects []oncall.Object) {
	v := overview{
		locks:     newTable("LOCK", "KIND", "HOLDER", "AGE", "LEASE LEFT", "WAITERS"),
		queues:    newTable("QUEUE", "KIND", "GROUP", "READY", "DELAYED", "LEASED", "DEAD", "OLDEST", "STATE"),
		schedules: newTable("SCHEDULE", "DEFINITION", "LAST", "NEXT", "DEAD", "STATE"),
		limiters:  newTable("LIMITER", "LIMIT", "USED", "RETRY IN"),
		others:    newTable("OBJECT", "KIND", "CONTENT"),
	}
	for _, o := range objects {
		for _, row := range o.Instances {
			v.add(row)
		}
		switch {
		case o.Skipped != "":
			v.note(o.Target, "unknown: "+o.Skipped)
		case o.More > 0:
			v.note(o.Target, fmt.Sprintf("%d more (see --limit); in all %s", o.More, o.Totals))
		case len(o.Instances) == 0:
			v.note(o.Target, "none found")
		}
	}
	for _, t := range []*table{v.locks, v.queues, v.schedules, v.limiters, v.others} {
		t.print(w)
	}
}

// note adds a row whose last cell is text.
func (v overview) note(t oncall.Target, text string) {
	switch label, variant := brief(t.String()), t.Object.Variant; variant.Family {
	case model.Locks:
		v.locks.add(label, variant.Noun, text)
	case model.Queues, model.Workflows:
		v.queues.add(label, variant.Noun, "", text)
	case model.Schedules:
		v.schedules.add(label, text)
	case model.Limiters:
		v.limiters.add(label, text)
	default:
		v.others.add(label, variant.Noun, text)
	}
}

func (v overview) add(row oncall.Row) {
	label, noun := brief(row.Target.String()), row.Target.Object.Variant.Noun
	switch {
	case row.Error != "":
		v.note(row.Target, "error: "+row.Error)
	case row.Data != nil:
		v.note(row.Target, row.Data.String())
	case row.Lock != nil && !row.InUse():
		v.note(row.Target, "free")
	case row.Lock != nil:
		v.locks.add(append([]any{label, noun}, lockCells(row.Lock)...)...)
	case row.Schedule != nil && row.Schedule.Definition == "" && !row.InUse():
		v.note(row.Target, "no consumer has started it")
	case row.Schedule != nil:
		s := row.Schedule
		v.schedules.add(label, s.Definition, relative(s.Last, s.LastIn), relative(s.Next, s.NextIn), row.Queues[0].Dead, row.Activity())
	default:
		for _, q := range row.Queues {
			v.queues.add(label, noun, group(q), q.Ready, q.Delayed, q.Leased, q.Dead, oldest(q), paused(q))
		}
		for _, l := range row.Limits {
			v.limiters.add(label, l.Limit, used(l), retry(l))
		}
	}
}

// lockCells describes a lock in one row, by its oldest hold.
func lockCells(l *oncall.Lock) []any {
	if len(l.Holders) == 0 {
		return []any{"free", nothing, nothing, waiters(l)}
	}
	first := l.Holders[0]
	return []any{strings.TrimSpace(brief(first.Name()) + " " + l.Sharing()), age(first), first.LeaseLeft, waiters(l)}
}
