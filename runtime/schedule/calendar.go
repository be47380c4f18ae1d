package schedule

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const day = 24 * time.Hour

// calendar says when a schedule ticks, across its edits: each definition has the ticks of its own time.
type calendar struct {
	earlier []period // in order
	since   time.Time
	def     definition // for the time after since
}

// period is the time of a former definition, which excludes from and includes until.
type period struct {
	from, until time.Time
	def         definition
}

// calendarOf returns the calendar of a state whose installed definition is def.
func calendarOf(st state, def definition) calendar {
	c := calendar{since: st.since, def: def}
	for line := range strings.Lines(st.earlier) {
		from, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		until, text, _ := strings.Cut(rest, " ")
		if former, unknown := parseDefinition(text); unknown == nil {
			c.earlier = append(c.earlier, period{timeOf(from), timeOf(until), former})
		}
	}
	return c
}

// after returns the first tick after a time.
func (c calendar) after(t time.Time) time.Time {
	for _, p := range c.earlier {
		if tick := p.def.after(latest(t, p.from)); !tick.After(p.until) {
			return tick
		}
	}
	return c.def.after(latest(t, c.since))
}

// passed returns the time up to which no tick is to be offered any more.
func (c calendar) passed(st state, lease time.Duration) time.Time {
	if c.def.missed != Skip {
		return st.cursor
	}
	return latest(st.cursor, st.busy, st.now.Add(-lease))
}

// nextTick returns the tick to offer next of those after a time. It may be due already.
func (c calendar) nextTick(st state, passed time.Time) time.Time {
	if c.def.missed != All {
		if tick, due := lastTick(c.after, passed, st.now); due {
			return tick
		}
	}
	return c.after(passed)
}

// handOver returns when another definition takes effect, and the periods before that which have ticks
// left, as Redis stores them.
func (c calendar) handOver(st state, to definition) (since time.Time, earlier string) {
	since = latest(st.now, st.cursor)
	if next := c.after(since); c.wouldLose(st, next, to) {
		since = next
	} else if c.wouldRepeat(st, next, to) {
		since = to.after(st.now)
	}
	for _, p := range append(slices.Clip(c.earlier), period{c.since, since, c.def}) {
		from, until := latest(p.from, st.cursor), slices.MinFunc([]time.Time{p.until, since}, time.Time.Compare)
		if !p.def.after(from).After(until) || until.After(st.now) { // a later edit can still cut that short
			earlier += fmt.Sprintln(millisOf(from), millisOf(until), p.def.text)
		}
	}
	return since, earlier
}

// wouldLose reports whether another definition moves the next run into the past. That is so if its last
// tick and that run are nearer to each other than to its next tick and to the run before.
func (c calendar) wouldLose(st state, run time.Time, to definition) bool {
	next := to.after(st.now)
	if !run.Before(next) {
		return false
	}
	moved, ok := lastTick(to.after, reach(run, next), st.now)
	if !ok || !nearer(run, moved, next, to.zone) {
		return false
	}
	from := st.cursor
	if st.last.IsZero() {
		from = reach(moved, run)
	}
	before, _ := lastTick(c.after, from, st.now)
	before = latest(before, st.last)
	return before.Before(moved) && nearer(moved, run, before, to.zone)
}

// wouldRepeat reports whether another definition moves the run before the next one into the future. That is so if its
// next tick and the run before belong together, as in wouldLose, and the tick after that belongs to the next run.
func (c calendar) wouldRepeat(st state, run time.Time, to definition) bool {
	before, _ := lastTick(c.after, st.cursor, st.now)
	before = latest(before, st.last)
	moved := to.after(st.now)
	if before.IsZero() || !nearer(moved, before, run, to.zone) || !nearer(to.after(moved), run, before, to.zone) {
		return false
	}
	previous, ok := lastTick(to.after, reach(before, moved), st.now)
	return !ok || previous.Before(before) && nearer(before, moved, previous, to.zone)
}

// reach returns a time before which nothing can be as near to t as a later one is.
func reach(t, later time.Time) time.Time { return t.Add(-later.Sub(t)).Add(-2 * day) }

// nearer reports whether t is nearer to a than to b: by their dates in a zone, or else by the clock.
func nearer(t, a, b time.Time, zone *time.Location) bool {
	date := func(t time.Time) time.Time {
		year, month, day := t.In(zone).Date()
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	}
	distance := func(to time.Time) []time.Duration {
		return []time.Duration{date(t).Sub(date(to)).Abs(), t.Sub(to).Abs()}
	}
	return slices.Compare(distance(a), distance(b)) < 0
}

// lastTick returns the last tick after from that is not after to. An outage can span millions of ticks,
// so it is found by bisection.
func lastTick(after func(time.Time) time.Time, from, to time.Time) (tick time.Time, ok bool) {
	if tick = after(from); tick.After(to) {
		return time.Time{}, false
	}
	for limit := to; !after(tick).After(to); {
		middle := tick.Add(limit.Sub(tick) / 2)
		if later := after(middle); later.After(to) {
			limit = middle
		} else {
			tick = later
		}
	}
	return tick, true
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
