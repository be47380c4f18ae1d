package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// section is rows that run on one kind of site.
type section struct {
	title string
	ours  string // what is compared with the peers
	start func(*scope) site
	rows  []row
}

// row compares rgen with the best of its peers.
type row struct {
	work  string
	rgen  func(*run) result
	peers []peer
}

type peer struct {
	name string
	run  func(*run) result
}

// probe measures something other than a ratio, and returns lines of a table.
type probe struct {
	title   string
	measure func(site) [][]string
}

// bar is a row in the chart.
type bar struct {
	label             string
	low, median, high float64
}

type report struct {
	text strings.Builder
	bars []bar // of the first section
}

func (r *report) line(cells ...string) {
	line := "| " + strings.Join(cells, " | ") + " |"
	r.text.WriteString(line + "\n")
	log.Print(line)
}

func (r *report) table(title string, head ...string) {
	fmt.Fprintf(&r.text, "\n### %s\n\n", title)
	r.line(head...)
	r.text.WriteString(strings.Repeat("|---", len(head)) + "|\n")
}

func (r *report) compare(sec section, wanted *regexp.Regexp) {
	rows := slices.DeleteFunc(sec.rows, func(w row) bool { return !wanted.MatchString(sec.title + ": " + w.work) })
	if len(rows) == 0 {
		return
	}
	var s scope
	defer s.close()
	at, charted := sec.start(&s), r.text.Len() == 0
	r.table(sec.title, "Work", sec.ours, "Peer", "Ratio", "Spread", "Redis CPU, µs", "Client CPU, µs", "Longest script")
	var notes []string
	for _, w := range rows {
		if *alone {
			runs := repeat(at, w.rgen)[0]
			r.line(w.work, rate(medianOf(runs, rateOf)), "", "", "", cost(redisCPUOf, runs), cost(clientCPUOf, runs), longest(runs))
			continue
		}
		contenders := []func(*run) result{w.rgen}
		for _, p := range w.peers {
			contenders = append(contenders, p.run)
		}
		runs := repeat(at, contenders...)
		best := 1
		for i := 2; i < len(runs); i++ {
			if medianOf(runs[i], rateOf) > medianOf(runs[best], rateOf) {
				best = i
			}
		}
		var ratios []float64
		for i, ours := range runs[0] {
			ratios = append(ratios, ours.rate/runs[best][i].rate)
		}
		name := w.peers[best-1].name
		b := bar{w.work + " vs " + name, quantile(ratios, 0), quantile(ratios, 0.5), quantile(ratios, 1)}
		r.line(
			w.work, rate(medianOf(runs[0], rateOf)), name+" "+rate(medianOf(runs[best], rateOf)),
			fmt.Sprintf("**%.2f×**", b.median), fmt.Sprintf("%.2f–%.2f", b.low, b.high),
			cost(redisCPUOf, runs[0], runs[best]), cost(clientCPUOf, runs[0], runs[best]), longest(runs[0]),
		)
		if charted {
			r.bars = append(r.bars, b)
		}
		if runs[0][0].p99 > 0 {
			notes = append(notes, fairness(w, runs))
		}
	}
	for _, note := range notes {
		r.text.WriteString("\n" + note + "\n")
	}
}

// repeat runs the contenders in turn, forwards and backwards, and returns the results of each.
func repeat(at site, contenders ...func(*run) result) [][]result {
	runs := make([][]result, len(contenders))
	for pair := range *pairs {
		for i := range contenders {
			if pair%2 == 1 {
				i = len(contenders) - 1 - i
			}
			runs[i] = append(runs[i], turn(at, contenders[i]))
		}
	}
	return runs
}

func fairness(w row, runs [][]result) string {
	parts := make([]string, len(runs))
	for i, results := range runs {
		name := "rgen"
		if i > 0 {
			name = w.peers[i-1].name
		}
		parts[i] = fmt.Sprintf("%s %s and %.0f%%", name,
			millis(medianOf(results, func(r result) time.Duration { return r.p99 })),
			100*medianOf(results, func(r result) float64 { return r.uneven }))
	}
	return w.work + ": the p99 wait and the gap between the most and the fewest turns are: " + strings.Join(parts, "; ") + "."
}

// cost gives the median of each contender's runs.
func cost(of func(result) float64, contenders ...[]result) string {
	parts := make([]string, len(contenders))
	for i, runs := range contenders {
		parts[i] = fmt.Sprintf("%.1f", medianOf(runs, of))
	}
	return strings.Join(parts, " / ")
}

// longest gives the median of the runs' longest scripts. The slow log counts wall time, so one run
// may include a pause of the machine.
func longest(runs []result) string {
	return scriptTime(medianOf(runs, func(r result) time.Duration { return r.longest }))
}

// scriptTime spells a time from the slow log, which leaves out the short ones.
func scriptTime(d time.Duration) string {
	if d == 0 {
		return "< 1 ms"
	}
	return millis(d)
}

func rateOf(r result) float64      { return r.rate }
func redisCPUOf(r result) float64  { return r.redisCPU }
func clientCPUOf(r result) float64 { return r.clientCPU }

func medianOf[T ~int64 | ~float64](results []result, of func(result) T) T {
	values := make([]T, len(results))
	for i, r := range results {
		values[i] = of(r)
	}
	return quantile(values, 0.5)
}

func rate(perSecond float64) string {
	if perSecond < 1000 {
		return fmt.Sprintf("%.0f/s", perSecond)
	}
	return fmt.Sprintf("%.1fk/s", perSecond/1000)
}

func (r *report) survey(title string, head []string, probes []probe, wanted *regexp.Regexp) {
	probes = slices.DeleteFunc(probes, func(p probe) bool { return !wanted.MatchString(title + ": " + p.title) })
	if len(probes) == 0 {
		return
	}
	var s scope
	defer s.close()
	at := standalone(&s)
	r.table(title, head...)
	for _, p := range probes {
		for _, cells := range p.measure(at) {
			r.line(cells...)
		}
	}
}

// publish puts the figures and their chart into the docs.
func publish(folder string, figures, ceilings *report) {
	if folder == "" {
		return
	}
	figures.replaceIn(filepath.Join(folder, "performance.md"))
	ceilings.replaceIn(filepath.Join(folder, "internals", "benchmark.md"))
	check(os.WriteFile(filepath.Join(folder, "performance.svg"), []byte(chart(figures.bars)), 0o644))
}

// replaceIn replaces what stands between two marks in a page.
func (r *report) replaceIn(page string) {
	const from, to = "<!-- measured -->\n", "\n<!-- end measured -->"
	before, rest, opened := strings.Cut(string(must(os.ReadFile(page))), from)
	_, after, closed := strings.Cut(rest, to)
	if !opened || !closed {
		log.Fatalf("%s lacks the marks %q and %q", page, from, to)
	}
	check(os.WriteFile(page, []byte(before+from+r.text.String()+to+after), 0o644))
}
