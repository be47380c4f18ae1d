package oncall

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/tool/model"
)

// Millis is a duration that JSON shows in milliseconds.
type Millis time.Duration

// MarshalJSON implements json.Marshaler.
func (m Millis) MarshalJSON() ([]byte, error) {
	return strconv.AppendInt(nil, time.Duration(m).Milliseconds(), 10), nil
}

// String writes the length of the duration, to the precision that a person needs.
func (m Millis) String() string {
	switch d := time.Duration(m).Abs(); {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Hour:
		return d.Truncate(time.Second).String()
	case d < 48*time.Hour:
		return strings.TrimSuffix(d.Truncate(time.Minute).String(), "0s")
	default:
		return fmt.Sprintf("%dd%dh", d/(24*time.Hour), d/time.Hour%24)
	}
}

// Relative writes the duration as a time before or after now.
func (m Millis) Relative() string {
	if m > 0 {
		return "in " + m.String()
	}
	return m.String() + " ago"
}

var singular = strings.NewReplacer("ies ", "y ", "ches ", "ch ", "s ", " ", "s,", ",")

// Counted writes a number with its unit, which is given in the plural.
func Counted[N int | int64](n N, units string) string {
	if n == 1 {
		units = singular.Replace(units + " ")
	}
	return strings.TrimSpace(fmt.Sprintf("%d %s", n, units))
}

// Bytes writes a size.
func Bytes(n int) string {
	switch {
	case n < 1<<10:
		return Counted(n, "bytes")
	case n < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	case n < 1<<30:
		return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
	}
	return fmt.Sprintf("%.1f GiB", float64(n)/(1<<30))
}

// Shorten cuts stored text to a number of characters.
func Shorten(characters int, text string) string {
	if cut := fmt.Sprintf("%.*s", characters, text); len(cut) < len(text) {
		return cut + "..."
	}
	return text
}

// GroupName spells a group for a message or a table.
func GroupName(name string) string { return cmp.Or(name, `""`) }

// compareNatural orders whole numbers by value, before other text.
func compareNatural(a, b string) int {
	length := func(text string) int {
		for i := range len(text) {
			if text[i] < '0' || text[i] > '9' {
				return 1 << 30
			}
		}
		return len(text)
	}
	return cmp.Or(length(a)-length(b), strings.Compare(a, b))
}

// Options lists what the schema says of an object, apart from its params and its names.
func Options(o *model.Object) (options []string) {
	for _, option := range o.Kind.Options {
		if text := o.Settings[option.Name].Text; text != "" && !slices.Contains([]string{"params", "doc", "go_name"}, option.Name) {
			options = append(options, option.Name+": "+text)
		}
	}
	return options
}
