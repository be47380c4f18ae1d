package dashboard

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/tool/oncall"
)

// The coordinates of a chart, which its element stretches.
const chartWidth, chartHeight = 600, 100

// A chart is some lines over time, ready for SVG.
type chart struct {
	Title     string
	Top, Span string // the labels of the axes
	Lines     []line
}

type line struct {
	Name, Color string
	Now         string // the latest value
	Path, Area  string
}

// A measure takes one value from samples. It gives NaN where that is not known.
type measure struct {
	name, color string
	of          func(sample) float64
}

var (
	depthMeasure  = measure{"Depth", "accent", func(s sample) float64 { return float64(s.Depth()) }}
	doneMeasure   = measure{"Done", "good", func(s sample) float64 { return s.known(s.rate.Done) }}
	failedMeasure = measure{"Returned", "bad", func(s sample) float64 { return s.known(s.rate.Returned) }}
)

func (s sample) known(rate float64) float64 {
	if !s.rated {
		return math.NaN()
	}
	return rate
}

// chartsOf draws the history of a queue, whose messages may be runs.
func chartsOf(samples []sample, runs bool) []chart {
	word, done, returned := func(state string) string { return state }, doneMeasure, failedMeasure
	if runs { // a run goes back to its queue whenever it waits, which is no failure
		word, done.name, returned.name, returned.color = oncall.RunState, "Ended", "Suspended", "quiet"
	}
	seconds := func(n float64) string { return oncall.Millis(n * float64(time.Second)).String() }
	inState := func(state, color string) measure {
		return measure{word(state), color, func(s sample) float64 { return float64(s.Count(state)) }}
	}
	age := measure{"Oldest " + word("ready"), "warn", func(s sample) float64 { return time.Duration(s.Age).Seconds() }}
	return []chart{
		draw("Depth", samples, func(n float64) string { return grouped(int(n)) }, inState("ready", "accent"), inState("leased", "good"), inState("delayed", "quiet")),
		draw("Age", samples, seconds, age),
		draw("Throughput", samples, perSecond, done, returned),
	}
}

// A trend sums up a queue's history in a row of a table.
type trend struct {
	Depth line
	Done  string
}

func trendOf(samples []sample) trend {
	const most = 60
	samples = samples[max(len(samples)-most, 0):]
	return trend{draw("", samples, perSecond, depthMeasure).Lines[0], perSecond(doneMeasure.of(samples[len(samples)-1]))}
}

func draw(title string, samples []sample, format func(float64) string, measures ...measure) chart {
	last, top := samples[len(samples)-1], 0.0
	span := max(last.at.Sub(samples[0].at), 30*time.Second)
	for _, m := range measures {
		for _, s := range samples {
			if n := m.of(s); n > top {
				top = n
			}
		}
	}
	top = roundUp(top)
	c := chart{Title: title, Top: format(top), Span: oncall.Millis(span).String() + " ago"}
	for _, m := range measures {
		l := line{Name: m.name, Color: m.color, Now: format(m.of(last))}
		for _, stretch := range stretches(samples, m) {
			var points strings.Builder
			x := func(s sample) float64 { return chartWidth * (1 - float64(last.at.Sub(s.at))/float64(span)) }
			for _, s := range stretch {
				fmt.Fprintf(&points, " %.1f,%.1f", x(s), chartHeight*(1-m.of(s)/top))
			}
			l.Path += "M" + points.String() + "h0" // which makes a lone point a dot
			l.Area += fmt.Sprintf("M%.1f,%d%sV%[2]dZ", x(stretch[0]), chartHeight, points.String())
		}
		c.Lines = append(c.Lines, l)
	}
	return c
}

// stretches splits samples where nobody was looking or the value is unknown, so that no line is made up.
func stretches(samples []sample, m measure) (all [][]sample) {
	var before time.Time
	for _, s := range samples {
		if math.IsNaN(m.of(s)) {
			continue
		}
		if s.at.Sub(before) > abandoned {
			all = append(all, nil)
		}
		all[len(all)-1], before = append(all[len(all)-1], s), s.at
	}
	return all
}

// roundUp returns the top of an axis: a round number a little above n.
func roundUp(n float64) float64 {
	if n *= 1.1; n <= 1 {
		return 1
	}
	step := math.Pow(10, math.Floor(math.Log10(n)))
	return math.Ceil(n/step) * step
}
