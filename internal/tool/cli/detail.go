package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/internal/tool/phrase"
)

func printDetail(w io.Writer, row oncall.Row) {
	fmt.Fprintln(w)
	say(w, "%s (%s)", row.Target, row.Target.Object.Variant.Noun)
	say(w, "key: %s", row.Key)
	if options := oncall.Options(row.Target.Object); len(options) > 0 && row.Lock == nil {
		say(w, "options: %s", strings.Join(options, "; "))
	}
	switch {
	case row.Lock != nil:
		printLock(w, row.Lock)
	case row.Data != nil:
		printData(w, row.Target, row.Data)
	case row.Schedule != nil:
		printSchedule(w, row)
	case row.History != nil && row.History.Messages > 0:
		say(w, "history: %s, the oldest from %s", oncall.Counted(row.History.Messages, "messages"), row.History.Oldest.Format(time.RFC3339))
	case row.History != nil:
		say(w, "history: empty")
	}
	limits := newTable("LIMIT", "USED", "RETRY IN")
	for _, l := range row.Limits {
		limits.add(l.Limit, used(l), retry(l))
	}
	limits.print(w)
	for _, q := range row.Queues {
		printQueue(w, q, row.Target.Item != nil)
	}
}

func printSchedule(w io.Writer, row oncall.Row) {
	s := row.Schedule
	if s.Definition == "" {
		say(w, "no consumer has started it")
		return
	}
	say(w, "%s: %s", s.Definition, row.Activity())
	if !s.Last.IsZero() {
		say(w, "last tick: %s (%s)", s.Last.UTC().Format(time.RFC3339), s.LastIn.Relative())
	}
	if !s.Next.IsZero() {
		say(w, "next tick: %s (%s)", s.Next.UTC().Format(time.RFC3339), s.NextIn.Relative())
	}
}

func printQueue(w io.Writer, q oncall.Queue, lookedUp bool) {
	line := fmt.Sprintf("%d ready, %d delayed, %d leased, %d dead", q.Ready, q.Delayed, q.Leased, q.Dead)
	if q.Ready > 0 {
		line += "; the oldest has been ready for " + q.Age.String()
	}
	if q.Paused {
		line += "; paused"
	}
	if q.Group != nil {
		fmt.Fprintln(w)
		line = "group " + group(q) + ": " + line
	}
	say(w, "%s", line)
	if lookedUp {
		for _, m := range q.Messages {
			printMessage(w, m, func(text string) string { return text })
		}
		return
	}
	t := newTable("STATE", "ID", "ATTEMPTS", "WHEN", "PROGRESS", "LAST ERROR", "VALUE")
	for _, m := range q.Messages {
		var progress any = ""
		if m.Progress != nil {
			progress = m.Progress
		}
		t.add(m.State, m.ID, m.Attempts, m.When(), progress, oncall.Shorten(widest/3, m.Reason), brief(m.Value.String()))
	}
	t.print(w)
	printRest(w, q.Depth()+q.Dead-len(q.Messages))
	printBreakdown(w, q.Breakdown)
}

func printBreakdown(w io.Writer, b oncall.Breakdown) {
	tenants, keys := newTable("TENANT", "WAITING", "ACTIVE"), newTable("BLOCKED KEY", "TENANT", "WAITING", "HELD BY")
	batches := newTable("BATCH", "STATE", "TOTAL", "DONE", "DEAD", "ABORTED")
	for _, t := range b.Tenants {
		tenants.add(t.Name, t.Waiting, t.Active)
	}
	for _, k := range b.Keys {
		keys.add(k.Name, k.Tenant, k.Waiting, k.Head)
	}
	for _, batch := range b.Batches {
		batches.add(batch.ID, batch.Stage(), batch.Total, batch.Done, batch.Dead, batch.Aborted)
	}
	tenants.print(w)
	keys.print(w)
	if b.Sampled {
		fmt.Fprintln(w, "The queue is large, so small tenants and keys may be missing.")
	}
	batches.print(w)
}

// printMessage gives each fact a line, since a reason and a value are both long.
func printMessage(w io.Writer, m oncall.Message, cut func(string) string) {
	fmt.Fprintln(w)
	if m.Run != nil {
		printRun(w, m, cut)
		return
	}
	if m.State == "dead" {
		say(w, "%s  %s, after %s", m.ID, m.When(), oncall.Counted(m.Attempts, "attempts"))
		say(w, "  reason: %s", cut(m.Reason))
	} else {
		say(w, "%s  %s, %s, %s", m.ID, m.State, m.When(), oncall.Counted(m.Attempts, "attempts"))
		if m.Reason != "" {
			say(w, "  last error: %s", cut(m.Reason))
		}
	}
	if m.Progress != nil {
		say(w, "  progress: %s", m.Progress)
	}
	if m.Value.Known() {
		say(w, "  value:  %s", cut(m.Value.String()))
	}
	if m.Result != nil {
		say(w, "  result: %s", cut(m.Result.String()))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		say(w, "  header: %s", cut(name+"="+m.Headers[name]))
	}
}

func printLock(w io.Writer, l *oncall.Lock) {
	line := oncall.Counted(l.Holds, "holds")
	if l.Holds == 0 {
		line = "free"
	}
	if l.Permits > 0 {
		line += fmt.Sprintf(", %d of %d permits in use", l.InUse, l.Permits)
	}
	if l.Waiters != nil {
		line += ", " + oncall.Counted(*l.Waiters, "waiters")
	}
	say(w, "%s", line)
	t := newTable("HOLDER", "MODE", "PERMITS", "AGE", "LEASE LEFT", "TOKEN")
	for _, h := range l.Holders {
		var mode, permits, token any = "", "", ""
		if h.Reader {
			mode = "read"
		}
		if l.Permits > 0 {
			permits = h.Permits
		}
		if h.Token != 0 {
			token = h.Token
		}
		t.add(brief(h.Name()), mode, permits, age(h), h.LeaseLeft, token)
	}
	t.print(w)
}

func printData(w io.Writer, target oncall.Target, d *oncall.Data) {
	kind := target.Object.Variant.Key
	if kind == keyspace.Counter {
		say(w, "value: %s", d)
		return
	}
	say(w, "%s", d)
	if len(d.Entries) == 0 {
		return
	}
	if e := d.Entries[0]; kind == keyspace.Bucket || kind == keyspace.Map && target.Item != nil {
		if e.TTL > 0 {
			say(w, "%s expires in %s", brief(e.Key.String()), e.TTL)
		}
		fmt.Fprintln(w, "\n"+phrase.PrintableLines(e.Value.Indented()))
		return
	}
	keyName, valueName := oncall.EntryNames(target.Object)
	t := newTable(strings.ToUpper(keyName), "RANK", "SCORE", "EXPIRES IN", "LATITUDE", "LONGITUDE", strings.ToUpper(valueName))
	for _, e := range d.Entries {
		var key, rank, score, ttl, lat, lon string
		if e.Key != nil {
			key = brief(e.Key.String())
		}
		if e.Score != nil {
			rank, score = fmt.Sprint(e.Rank), e.Score.String()
		}
		if e.TTL > 0 {
			ttl = e.TTL.String()
		}
		if e.At != nil {
			lat, lon = fmt.Sprintf("%.5f", e.At[0]), fmt.Sprintf("%.5f", e.At[1])
		}
		t.add(key, rank, score, ttl, lat, lon, brief(e.Value.String()))
	}
	t.print(w)
	if target.Item == nil {
		printRest(w, int(d.Count)-len(d.Entries))
	}
}

func printRest(w io.Writer, n int) {
	if n > 0 {
		say(w, "and %d more (see --limit)", n)
	}
}
