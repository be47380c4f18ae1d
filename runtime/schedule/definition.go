package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/format/cron"
)

const minEvery = 100 * time.Millisecond

var missedNames = []string{Latest: "latest", All: "all", Skip: "skip"}

// definition says when a schedule ticks.
type definition struct {
	text   string // as Redis stores it
	zone   *time.Location
	missed Missed
	after  func(time.Time) time.Time // returns the first tick after a time
}

// definition checks the config. With cron.ErrAmbiguous, it returns a definition too.
func (c Config) definition() (definition, error) {
	switch {
	case (c.Cron == "") == (c.Every == 0):
		return definition{}, errors.New("a schedule has either Cron or Every")
	case c.Missed < Latest || c.Missed > Skip:
		return definition{}, fmt.Errorf("the value of Missed is Latest, All or Skip, not %d", c.Missed)
	case c.Cron == "" && c.Zone != "":
		return definition{}, errors.New("only a schedule with Cron has a Zone")
	case c.Cron == "" && (c.Every < minEvery || c.Every%time.Millisecond != 0):
		return definition{}, fmt.Errorf("the time between ticks is at least %v, in whole milliseconds, not %v", minEvery, c.Every)
	}
	zone, doubt := cron.Zone(c.Zone)
	if unusable(doubt) {
		return definition{}, doubt
	}
	def := definition{zone: zone, missed: c.Missed}
	if c.Cron == "" {
		every := c.Every.Milliseconds()
		def.text = "every " + c.Every.String()
		def.after = func(t time.Time) time.Time { return time.UnixMilli((t.UnixMilli()/every + 1) * every).UTC() }
	} else {
		expression, err := cron.Parse(c.Cron)
		if unusable(err) {
			return definition{}, err
		}
		doubt = cmp.Or(doubt, err)
		def.text = "cron " + strings.Join(strings.Fields(c.Cron), " ") + " in " + zone.String()
		def.after = func(t time.Time) time.Time { return expression.Next(t, zone) }
	}
	def.text += "; missed " + missedNames[c.Missed]
	return def, doubt
}

func unusable(err error) bool { return err != nil && !errors.Is(err, cron.ErrAmbiguous) }

// parseDefinition reads the text of a definition as Redis stores it.
func parseDefinition(text string) (definition, error) {
	times, missed, _ := strings.Cut(text, "; missed ")
	c := Config{Missed: Missed(slices.Index(missedNames, missed))}
	if expression, ok := strings.CutPrefix(times, "cron "); ok {
		c.Cron, c.Zone, _ = strings.Cut(expression, " in ")
		def, err := c.definition()
		if unusable(err) {
			return def, err
		}
		return def, nil
	}
	var err error
	if c.Every, err = time.ParseDuration(strings.TrimPrefix(times, "every ")); err != nil {
		return definition{}, err
	}
	return c.definition()
}
