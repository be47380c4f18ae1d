package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/oncall"
)

func printReport(w io.Writer, r *oncall.Report) {
	say(w, "%s, prefix %s, at %s", r.Redis, r.Prefix, r.Time.Format(clockTime))
	if r.Detail {
		printDetail(w, r.Objects[0].Kind, r.Objects[0].Instances[0])
		return
	}
	tables := map[oncall.Family]*table{
		oncall.Locks:  newTable("LOCK", "KIND", "HOLDER", "AGE", "LEASE LEFT", "WAITERS"),
		oncall.Queues: newTable("QUEUE", "KIND", "GROUP", "READY", "DELAYED", "LEASED", "DEAD", "OLDEST"),
		oncall.Others: newTable("OBJECT", "KIND", "CONTENT"),
	}
	for _, o := range r.Objects {
		t := tables[o.Family]
		note := func(label, text string) {
			if o.Family == oncall.Queues {
				t.add(brief(label), o.Kind, "", text)
			} else {
				t.add(brief(label), o.Kind, text)
			}
		}
		for _, row := range o.Instances {
			switch {
			case row.Error != "":
				note(row.Label, "error: "+row.Error)
			case row.Data != nil:
				note(row.Label, content(row.Data))
			case row.Lock != nil && row.Lock.Holds == 0 && (row.Lock.Waiters == nil || *row.Lock.Waiters == 0):
				note(row.Label, "free")
			case row.Lock != nil:
				t.add(append([]any{brief(row.Label), o.Kind}, lockCells(row.Lock)...)...)
			}
			for _, q := range row.Queues {
				t.add(brief(row.Label), o.Kind, group(q), q.Ready, q.Delayed, q.Leased, q.Dead, oldest(q))
			}
		}
		switch {
		case o.Skipped != "":
			note(o.Label, "unknown: "+o.Skipped)
		case o.More > 0:
			note(o.Label, fmt.Sprintf("%d more (see --limit)", o.More))
		case len(o.Instances) == 0:
			note(o.Label, "none found")
		}
	}
	for _, family := range []oncall.Family{oncall.Locks, oncall.Queues, oncall.Others} {
		tables[family].print(w)
	}
	if r.Partial {
		fmt.Fprintln(w, "\nThe search stopped at --scan-limit, so instances may be missing.")
	}
}

// lockCells describes a lock in one row, by its oldest hold.
func lockCells(l *oncall.Lock) []any {
	if len(l.Holders) == 0 {
		return []any{"free", nothing, nothing, waiters(l)}
	}
	first := l.Holders[0]
	var notes []string
	switch {
	case l.Permits > 0:
		notes = append(notes, fmt.Sprintf("%d of %d permits", l.InUse, l.Permits))
	case first.Reader:
		notes = append(notes, "reading")
	}
	if l.Holds > 1 {
		notes = append(notes, counted(l.Holds, "holds"))
	}
	who := holder(first)
	if len(notes) > 0 {
		who += " (" + strings.Join(notes, ", ") + ")"
	}
	return []any{who, age(first), span(first.LeaseLeft), waiters(l)}
}

func holder(h oncall.Holder) string {
	if h.Owner != "" {
		return brief(h.Owner)
	}
	return brief(fmt.Sprintf("%s pid %d", h.Host, h.PID))
}

func age(h oncall.Holder) string {
	if h.Age == nil {
		return "?"
	}
	return span(*h.Age)
}

func waiters(l *oncall.Lock) string {
	if l.Waiters == nil {
		return "?"
	}
	return fmt.Sprint(*l.Waiters)
}

func group(q oncall.Queue) string {
	if q.Group == nil {
		return ""
	}
	return oncall.GroupName(*q.Group)
}

func oldest(q oncall.Queue) string {
	if q.Ready == 0 {
		return nothing
	}
	return span(q.Age)
}

func content(d *oncall.Data) string {
	if d.TTL > 0 {
		return counted(d.Count, d.Unit) + ", expires in " + span(d.TTL)
	}
	return counted(d.Count, d.Unit)
}

func printDetail(w io.Writer, kind string, row oncall.Row) {
	fmt.Fprintln(w)
	say(w, "%s (%s)", row.Label, kind)
	say(w, "key: %s", row.Key)
	switch {
	case row.Lock != nil:
		printLock(w, row.Lock)
	case row.Data != nil:
		printData(w, kind, row.Data)
	}
	for _, q := range row.Queues {
		line := fmt.Sprintf("%d ready, %d delayed, %d leased, %d dead", q.Ready, q.Delayed, q.Leased, q.Dead)
		if q.Ready > 0 {
			line += "; the oldest has been ready for " + span(q.Age)
		}
		if q.Group != nil {
			fmt.Fprintln(w)
			line = "group " + group(q) + ": " + line
		}
		say(w, "%s", line)
		t := newTable("STATE", "ID", "ATTEMPTS", "WHEN", "VALUE")
		for _, m := range q.Messages {
			t.add(m.State, m.ID, m.Attempts, when(m), brief(m.Value.String()))
		}
		t.print(w)
		printRest(w, q.Ready+q.Delayed+q.Leased+q.Dead-len(q.Messages))
	}
}

func when(m oncall.Message) string {
	switch m.State {
	case "leased":
		return span(m.In) + " of lease left"
	case "delayed":
		return "due in " + span(m.In)
	case "dead":
		return "died " + span(m.In) + " ago"
	}
	return "due " + span(m.In) + " ago"
}

func printLock(w io.Writer, l *oncall.Lock) {
	line := counted(l.Holds, "holds")
	if l.Holds == 0 {
		line = "free"
	}
	if l.Permits > 0 {
		line += fmt.Sprintf(", %d of %d permits in use", l.InUse, l.Permits)
	}
	if l.Waiters != nil {
		line += ", " + counted(*l.Waiters, "waiters")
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
		t.add(holder(h), mode, permits, age(h), span(h.LeaseLeft), token)
	}
	t.print(w)
}

func printData(w io.Writer, kind string, d *oncall.Data) {
	if d.Unit == "" {
		say(w, "value: %d", d.Count)
		return
	}
	say(w, "%s", content(d))
	if len(d.Entries) == 0 {
		return
	}
	t := newTable("KEY", "EXPIRES IN", "LATITUDE", "LONGITUDE", "VALUE")
	switch kind {
	case "bucket":
		var whole bytes.Buffer
		if value := d.Entries[0].Value; json.Indent(&whole, value.Decoded, "", "  ") != nil {
			whole.WriteString(value.String())
		}
		fmt.Fprintln(w, "\n"+printableLines(whole.String()))
		return
	case "list":
		t.rows[0][0] = "INDEX"
	case "bitmap":
		t.rows[0][4] = "OFFSET"
	}
	for _, e := range d.Entries {
		var key, ttl, lat, lon string
		if e.Key != nil {
			key = brief(e.Key.String())
		}
		if e.TTL > 0 {
			ttl = span(e.TTL)
		}
		if e.At != nil {
			lat, lon = fmt.Sprintf("%.5f", e.At[0]), fmt.Sprintf("%.5f", e.At[1])
		}
		t.add(key, ttl, lat, lon, brief(e.Value.String()))
	}
	t.print(w)
	printRest(w, int(d.Count)-len(d.Entries))
}

func printRest(w io.Writer, n int) {
	if n > 0 {
		say(w, "and %d more (see --limit)", n)
	}
}

// printLetter gives each fact of a dead letter a line, since its reason and its value are both long.
func printLetter(w io.Writer, m oncall.Message) {
	fmt.Fprintln(w)
	say(w, "%s  %s, after %s", m.ID, when(m), counted(m.Attempts, "attempts"))
	say(w, "  reason: %s", brief(m.Reason))
	say(w, "  value:  %s", brief(m.Value.String()))
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		say(w, "  header: %s", brief(name+"="+m.Headers[name]))
	}
}
