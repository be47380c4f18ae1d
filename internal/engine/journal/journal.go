// Package journal is the runs of a workflow as Redis stores them. A run is a message of a queue, and a hash beside
// it: the journal. The package knows values only as bytes, and serves package workflow and the tools alike.
package journal

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// MaxEntries bounds the steps, jobs, sleeps, waits and unreceived signals of a journal.
const MaxEntries = 10_000

// Kind is the letter with which the field of an entry begins.
type Kind byte

// The kinds of entry.
const (
	Step         Kind = 'D'
	Jobs         Kind = 'J'
	Sleep        Kind = 'Z'
	Wait         Kind = 'W' // for the signal of its name
	First        Kind = 'F' // a wait for the first of several
	Compensation Kind = 'U'
)

// The states of an entry, and of a run. Package workflow exports and documents them.
const (
	Queued   = "queued"
	Running  = "running"
	Waiting  = "waiting"
	Done     = "done"
	Failed   = "failed"
	Aborted  = "aborted"
	Dead     = "dead"
	TimedOut = "timed-out"
	Armed    = "armed"
)

// Name is what an entry is found by.
type Name struct {
	Kind      Kind
	Name, Key string
}

func (n Name) field() string {
	return string(n.Kind) + keyspace.Escape(n.Name) + ":" + n.Key
}

func (n Name) String() string {
	if n.Key == "" {
		return n.Name
	}
	return fmt.Sprintf("%s[%s]", n.Name, n.Key)
}

// Entry is what the journal says of one step, sleep or wait. Times are milliseconds on Redis's clock.
type Entry struct {
	Name
	State string // empty until it is first written
	Time  int64  // of its last write
	Order int    // among the entries, by when the run came to them
	Count int    // of its attempts, or of its jobs
	Delay int64  // from Time until it is due; negative for never

	// Detail is its result or last error. For a wait it is the signal's name, a space and its value, or while it
	// waits, the names. For jobs that have not failed, it is how many are known to have been offered.
	Detail string
	Size   int // of the whole detail

	Left    int            // jobs that have not ended
	Replies map[int]string // of those that have, by index
}

// Due returns when the entry's delay is over, or Never.
func (e *Entry) Due() int64 {
	if e.Delay < 0 {
		return Never
	}
	return e.Time + e.Delay
}

// Never is the due time of what waits without a timeout: the end of the year 9999.
const Never = 253402300799999

func (e *Entry) value() string {
	return e.State + " " + strconv.Itoa(e.Order) + " " + strconv.Itoa(e.Count) + " " + strconv.FormatInt(e.Delay, 10) + " " + e.Detail
}

// Signal is one that has not been received.
type Signal struct {
	Name, Value string
	Time        int64
	Size        int // of the whole value
	number      int64
}

// End is how a run has ended, or is going to once it is compensated. Its zero value is none.
type End struct {
	State  string // Done, Failed or Aborted
	Time   int64
	Detail string // the result or the reason
	Size   int    // of the whole detail
}

// Journal is a run at the time Now. Later pages may add what came afterwards.
type Journal struct {
	Serial  string // tells the run from others that had its id; empty if there is no run
	Started int64
	Now     int64
	Count   int // of what MaxEntries bounds
	Stop    End
	End     End
	Held    string // why the last pass could not go on
	Entries map[Name]*Entry
	Signals []Signal // oldest first

	news  int64  // counts the signals, the aborts and the steps whose last job has ended
	place string // of the message, as lua/run_read.lua replies
}

// reader gathers the fields of a journal, which come in any order and perhaps twice.
type reader struct {
	*Journal
	signals map[int64]Signal
	replies map[int]map[int]string
}

func newReader() *reader {
	return &reader{&Journal{Entries: map[Name]*Entry{}}, map[int64]Signal{}, map[int]map[int]string{}}
}

func unescaped(name string) string {
	plain, _ := url.QueryUnescape(name) // rgen has escaped it
	return plain
}

func number(text string) int { return int(script.Int(text)) }

// words splits a value into n words and the rest.
func words(value string, n int) []string {
	return append(strings.SplitN(value, " ", n+1), make([]string, n)...)
}

// add takes in one field. Missing is how many bytes were cut off its value.
func (r *reader) add(field, value string, missing int) {
	end := func() End {
		w := words(value, 2)
		return End{w[1], script.Int(w[0]), w[2], len(w[2]) + missing}
	}
	switch letter, rest := field[0], field[1:]; letter {
	case 'h':
		w := words(value, 1)
		r.Started, r.Serial = script.Int(w[0]), w[1]
	case 'c':
		r.Count = number(value)
	case 'x':
		r.Stop = end()
	case 'o':
		r.End = end()
	case 'y':
		r.Held = value
	case 'n':
		if r.news < 0 { // there is only one page
			r.news = script.Int(value)
		}
	case 'w', 'l': // for the scripts
	case 'm':
		w, n := words(value, 2), script.Int(rest)
		r.signals[n] = Signal{unescaped(w[1]), w[2], script.Int(w[0]), len(w[2]) + missing, n}
	case 'j':
		step, index, _ := strings.Cut(rest, ".")
		if r.replies[number(step)] == nil {
			r.replies[number(step)] = map[int]string{}
		}
		r.replies[number(step)][number(index)] = value
	default:
		name, key, _ := strings.Cut(rest, ":")
		n, w := Name{Kind(letter), unescaped(name), key}, words(value, 5)
		r.Entries[n] = &Entry{
			Name: n, Time: script.Int(w[0]), State: w[1], Order: number(w[2]), Count: number(w[3]), Delay: script.Int(w[4]),
			Detail: w[5], Size: len(w[5]) + missing,
		}
	}
}

func (r *reader) journal() *Journal {
	if r.news = max(r.news, 0); r.End.State != "" {
		r.Held = ""
	}
	for n, s := range r.signals {
		if n <= r.news { // the pages may have a later one and lack an earlier
			r.Signals = append(r.Signals, s)
		}
	}
	slices.SortFunc(r.Signals, func(a, b Signal) int { return cmp.Compare(a.number, b.number) })
	for _, e := range r.Entries {
		if e.Kind == Jobs {
			e.Replies = r.replies[e.Order]
			e.Left = e.Count - len(e.Replies)
		}
	}
	return r.Journal
}

// InOrder returns the entries in the order in which the run came to them.
func (j *Journal) InOrder() []*Entry {
	all := make([]*Entry, 0, len(j.Entries))
	for _, e := range j.Entries {
		all = append(all, e)
	}
	slices.SortFunc(all, func(a, b *Entry) int { return cmp.Compare(a.Order, b.Order) })
	return all
}

// State returns where the run stands, or "" if there is none.
func (j *Journal) State() string {
	switch {
	case j.Serial == "":
		return ""
	case j.End.State != "":
		return j.End.State
	case j.place == "":
		return Dead
	case j.place == "leased":
		return Running
	case script.Int(j.place) > j.Now:
		return Waiting
	}
	return Queued
}

// Until returns when a run that waits goes on at the latest, or else zero.
func (j *Journal) Until() int64 {
	if due := script.Int(j.place); j.State() == Waiting && due < Never {
		return due
	}
	return 0
}

// Slept reports whether a sleep was over by a time, and before the run began to stop.
func (j *Journal) Slept(e *Entry, now int64) bool {
	return e.Due() <= cmp.Or(j.Stop.Time, now)
}

// Received returns the signal in the detail of a wait that is done.
func (e *Entry) Received() (name, value string) {
	name, value, _ = strings.Cut(e.Detail, " ")
	return unescaped(name), value
}
