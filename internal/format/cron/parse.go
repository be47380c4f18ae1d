package cron

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ErrAmbiguous is in the error for an expression or a zone that people read in two ways. That error
// comes with a usable result, since Redis may hold a schedule that has run by that reading.
var ErrAmbiguous = errors.New("has two readings")

const maxLength = 1024

var shorthands = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// Parse reads an expression.
func Parse(text string) (Expression, error) {
	parts, err := split(text)
	if err != nil {
		return Expression{}, err
	}
	var e Expression
	for i, into := range []*values{&e.minutes, &e.hours, &e.days, &e.months, &e.weekdays} {
		if *into, err = fields[i].list(parts[i]); err != nil {
			return Expression{}, fmt.Errorf("the %s in %q: %w", fields[i].name, text, err)
		}
	}
	e.either = !e.days.star && !e.weekdays.star
	if !e.fires() {
		return Expression{}, fmt.Errorf("%q never fires: there is no such date", text)
	}
	if doubt := e.doubt(parts[2], parts[4]); doubt != "" {
		return e, fmt.Errorf("%q %w: %s", text, ErrAmbiguous, doubt)
	}
	return e, nil
}

// split returns the five fields of an expression.
func split(text string) ([]string, error) {
	parts := strings.Fields(text)
	switch word := strings.ToLower(strings.TrimSpace(text)); {
	case len(text) > maxLength:
		return nil, fmt.Errorf("a cron expression has at most %d bytes, not %d", maxLength, len(text))
	case strings.Contains(text, "TZ="):
		return nil, errors.New("a cron expression cannot name its time zone; use the option zone")
	case shorthands[word] != "":
		return strings.Fields(shorthands[word]), nil
	case strings.HasPrefix(word, "@every"):
		return nil, errors.New("a cron expression cannot give an interval; use the option every")
	case strings.HasPrefix(word, "@"):
		return nil, fmt.Errorf("a cron expression has no shorthand %q; there are @hourly, @daily, @weekly, @monthly and @yearly", text)
	case len(parts) != len(fields):
		return nil, fmt.Errorf("a cron expression has 5 fields (minute, hour, day of month, month, day of week), not %d", len(parts))
	}
	return parts, nil
}

// doubt names the two readings of the day fields, if other programs would fire on other days.
func (e Expression) doubt(days, weekdays string) string {
	for item := range strings.SplitSeq(weekdays, ",") {
		first, step, stepped := strings.Cut(item, "/")
		from, err := dayOfWeek.value(first)
		if by, _ := strconv.Atoi(step); stepped && err == nil && from > 0 && from < 7 && (7-from)%by == 0 {
			return fmt.Sprintf("%s can end on Saturday or on Sunday; write %d-6/%d or %d-7/%d", item, from, by, from, by)
		}
	}

	// A crontab looks only at the first character to tell whether a day field is restricted.
	starred := func(field string) bool { return field[0] == '*' || field[0] == '?' }
	switch inCrontab := !starred(days) && !starred(weekdays); {
	case inCrontab == e.either, e.days.set == dayOfMonth.all() && e.weekdays.set == dayOfWeek.all():
		return ""
	case inCrontab:
		return "a * in a list of days can mean every day, or leave the choice to the other day field; write the * alone, or leave it out"
	}
	spell := func(f field, text string) string {
		return strings.NewReplacer("*", f.whole(), "?", f.whole()).Replace(text)
	}
	return fmt.Sprintf("a day must match both day fields, as in a crontab, or either of them; for either, write the days as %s and %s; "+
		"for both, make one of them * and check it in the handler", spell(dayOfMonth, days), spell(dayOfWeek, weekdays))
}

// field is the syntax of one of the five fields.
type field struct {
	name        string
	least, most int
	cycle       int      // how many different values there are
	names       []string // of the values from the least
	hint        string   // what else the field takes

	// rule reads an item that depends on the month. It returns nil for any other item.
	rule func(f field, item string) (rule, error)
}

var (
	dayOfMonth = field{name: "day of month", least: 1, most: 31, cycle: 31, rule: dayRule, hint: ", L, L-3, LW or 15W"}
	dayOfWeek  = field{
		name: "day of week", most: 7, cycle: 7, rule: weekdayRule, hint: ", a name such as MON, FRI#3 or FRI#L",
		names: strings.Fields("SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY"),
	}
	fields = [...]field{
		{name: "minute", most: 59, cycle: 60},
		{name: "hour", most: 23, cycle: 24},
		dayOfMonth,
		{
			name: "month", least: 1, most: 12, cycle: 12, hint: " or a name such as JAN",
			names: strings.Fields("JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"),
		},
		dayOfWeek,
	}
)

func (f field) all() uint64   { return (1<<f.cycle - 1) << f.least }
func (f field) whole() string { return fmt.Sprintf("%d-%d", f.least, f.least+f.cycle-1) }

func (f field) list(text string) (v values, err error) {
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
	if len(items) == 0 {
		return v, errors.New("the list is empty")
	}
	for _, item := range items {
		var r rule
		if f.rule != nil {
			r, err = f.rule(f, strings.ToUpper(item))
		}
		if r != nil {
			v.rules = append(v.rules, r)
		} else if err == nil {
			err = f.add(&v, item)
		}
		if err != nil {
			return v, err
		}
	}
	return v, nil
}

// add reads a value, a range or a star, with any step. A range may wrap around, as 22-2 does.
func (f field) add(v *values, item string) (err error) {
	span, stepText, stepped := strings.Cut(item, "/")
	first, last, ranged := strings.Cut(span, "-")
	star := first == "*" || first == "?"
	from, to, step := f.least, f.most, 1
	if star && ranged {
		return fmt.Errorf("a range cannot start with %s; write %d-%s for a range, or */%s for a step", first, f.least, last, last)
	}
	if !star {
		if from, err = f.value(first); err != nil {
			return err
		}
	}
	if ranged {
		if to, err = f.value(last); err != nil {
			return err
		}
	} else if !star && !stepped {
		to = from
	}
	if to < from {
		to += f.cycle
	}
	if stepped {
		if step, err = strconv.Atoi(stepText); err != nil || step < 1 {
			return fmt.Errorf("a step is a number from 1, not %q", stepText)
		}
		if step > to-from+1 {
			return fmt.Errorf("the step of %s is longer than its range; for an interval, use the option every", item)
		}
	}
	for n := from; n <= to; n += step {
		v.set |= 1 << (f.least + (n-f.least)%f.cycle)
	}
	v.star = v.star || star && step == 1
	return nil
}

// value reads a number, or at least three letters of a name.
func (f field) value(text string) (int, error) {
	upper := strings.ToUpper(text)
	if i := slices.IndexFunc(f.names, func(name string) bool { return len(text) >= 3 && strings.HasPrefix(name, upper) }); i >= 0 {
		return f.least + i, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < f.least || n > f.most {
		return 0, fmt.Errorf("expected %d to %d%s, found %q", f.least, f.most, f.hint, text)
	}
	return n, nil
}

func dayRule(f field, item string) (rule, error) {
	if item == "L" {
		item = "L-0"
	}
	if text, ok := strings.CutPrefix(item, "L-"); ok {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 || n > 30 {
			return nil, fmt.Errorf("expected up to 30 days after L-, found %q", text)
		}
		return func(d date) bool { return d.day == d.last-n }, nil
	}
	switch text, ok := strings.CutSuffix(item, "W"); {
	case !ok || text == "":
		return nil, nil
	case text == "L":
		return func(d date) bool { return d.day == d.nearestWorkday(d.last) }, nil
	default:
		n, err := f.value(text)
		return func(d date) bool { return n <= d.last && d.day == d.nearestWorkday(n) }, err
	}
}

func weekdayRule(f field, item string) (rule, error) {
	if item == "L" {
		return nil, errors.New("an L alone can mean Saturday or Sunday; write SAT or SUN, or FRI#L for the last Friday of the month")
	}
	name, which, ok := strings.Cut(item, "#")
	if !ok {
		if name, ok = strings.CutSuffix(item, "L"); !ok {
			return nil, nil
		}
		which = "L"
	}
	n, err := f.value(name)
	weekday := time.Weekday(n % f.cycle)
	if err != nil {
		return nil, err
	}
	if which == "L" {
		return func(d date) bool { return d.weekday == weekday && d.day+7 > d.last }, nil
	}
	week, err := strconv.Atoi(which)
	if err != nil || week < 1 || week > 5 {
		return nil, fmt.Errorf("# takes 1 to 5, or L for the last, not %q", which)
	}
	return func(d date) bool { return d.weekday == weekday && (d.day+6)/7 == week }, nil
}
