// Package cron says when a cron expression fires in a time zone.
package cron

import (
	"slices"
	"time"
)

const allHours = 1<<24 - 1

// Expression is a five-field cron expression that matches at least one date.
type Expression struct {
	minutes, hours, days, months, weekdays values

	either bool // a day needs to match only one of the two day fields
}

// values is what one field matches.
type values struct {
	set   uint64
	rules []rule
	star  bool // it has a * without a step
}

func (v values) has(n int) bool { return v.set>>n&1 == 1 }

func (v values) hasDate(n int, d date) bool {
	return v.has(n) || slices.ContainsFunc(v.rules, func(r rule) bool { return r(d) })
}

// rule matches days by their place in the month, such as the last.
type rule func(date) bool

// date is a day in a month whose last day is last.
type date struct {
	day, last int
	weekday   time.Weekday
}

// nearestWorkday returns the day from Monday to Friday of d's month that is nearest to another day of it.
func (d date) nearestWorkday(day int) int {
	switch weekday := (d.weekday + time.Weekday(day-d.day+35)) % 7; {
	case weekday == time.Saturday && day == 1:
		return day + 2
	case weekday == time.Saturday:
		return day - 1
	case weekday == time.Sunday && day == d.last:
		return day - 2
	case weekday == time.Sunday:
		return day + 1
	}
	return day
}

func (e Expression) firesOn(t time.Time) bool {
	year, month, day := t.Date()
	if !e.months.has(int(month)) {
		return false
	}
	d := date{day, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day(), t.Weekday()}
	byDay, byWeekday := e.days.hasDate(day, d), e.weekdays.hasDate(int(d.weekday), d)
	return byDay && byWeekday || e.either && (byDay || byWeekday)
}

// fires reports whether any date matches. These 28 years have every calendar that a year can have.
func (e Expression) fires() bool {
	for t := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC); t.Year() < 2028; t = t.Add(24 * time.Hour) {
		if e.firesOn(t) {
			return true
		}
	}
	return false
}

// nextOnWall returns the first match after a time, on a clock that never changes.
func (e Expression) nextOnWall(after time.Time) time.Time {
	for t, unit := after.UTC(), time.Minute; ; {
		switch t = t.Truncate(unit).Add(unit); {
		case !e.firesOn(t):
			unit = 24 * time.Hour
		case !e.hours.has(t.Hour()):
			unit = time.Hour
		case !e.minutes.has(t.Minute()):
			unit = time.Minute
		default:
			return t
		}
	}
}

// Next returns the first time after the given one at which the expression fires in a zone.
//
// A time of day that the zone skips fires at the end of the gap, and one that it repeats fires the
// first time. An expression for every hour names no time of day, and fires in a repeated hour too.
func (e Expression) Next(after time.Time, zone *time.Location) time.Time {
	// nextOnWall sees only wall-clock times, written as UTC. Each round tries one period of the zone.
	for within := after.In(zone); ; {
		start, end := within.ZoneBounds()
		if !end.IsZero() && !end.After(within) {
			end = within.Add(time.Hour) // Go ends the last period of a leap year a day early
		}
		shift := offset(within)
		wall := after.Add(shift)
		if !start.IsZero() && e.hours.set != allHours {
			before := start.Add(-time.Second)
			if shown := before.Add(offset(before)); shown.After(wall) {
				wall = shown
			}
		}
		wall = e.nextOnWall(wall)
		switch next := wall.Add(-shift); {
		case end.IsZero() || next.Before(end):
			return next.In(zone)
		case wall.Add(-offset(end)).Before(end):
			return end
		}
		within, after = end, end.Add(-time.Second)
	}
}

func offset(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}
