package oncall

import (
	"cmp"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/tool/model"
)

// When a state counts as a trouble.
const (
	oldBacklog   = Millis(time.Minute)      // for which the first message has been ready
	overdueAfter = Millis(30 * time.Second) // since a tick fell due
	defaultLease = 30 * time.Second         // of a lock; a hold is long after two
)

// A TroubleKind is a reason to look at an instance. A greater one is worse.
type TroubleKind int

// The kinds of trouble.
const (
	LongHold TroubleKind = iota + 1
	Paused
	OldBacklog
	Overdue
	Dead
	Unreadable
)

func (k TroubleKind) String() string {
	return [...]string{LongHold: "Long hold", Paused: "Paused", OldBacklog: "Old backlog", Overdue: "Overdue", Dead: "Dead letters", Unreadable: "Unreadable"}[k]
}

// Severe reports whether work is failing, and not only waiting.
func (k TroubleKind) Severe() bool { return k >= Overdue }

// A Trouble is something about an instance that a person on call should see first.
type Trouble struct {
	Kind   TroubleKind
	Size   int64 // orders those of one kind
	Text   string
	Target Target
	Group  *string
}

// CompareTroubles puts the worse trouble first.
func CompareTroubles(a, b Trouble) int {
	return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(b.Size, a.Size))
}

// Troubles returns those of an instance, the worst first.
func (r Row) Troubles() (all []Trouble) {
	var group *string
	add := func(kind TroubleKind, size int64, text string) {
		all = append(all, Trouble{kind, size, text, r.Target, group})
	}
	if r.Error != "" {
		add(Unreadable, 0, "cannot be read: "+r.Error)
	}
	if l := r.Lock; l != nil && len(l.Holders) > 0 && l.Holders[0].Age != nil {
		lease, _ := model.Setting[time.Duration](r.Target.Object, "lease")
		if age := *l.Holders[0].Age; age/2 > Millis(cmp.Or(lease, defaultLease)) {
			add(LongHold, int64(age), "held for "+age.String()+" by "+l.Holders[0].Name()+", with "+Counted(l.Waiting(), "waiters"))
		}
	}
	if s := r.Schedule; s != nil && r.Activity() == "overdue" {
		add(Overdue, int64(s.Overdue), "a tick that fell due "+s.Overdue.String()+" ago has not run")
	}
	units := "messages"
	if r.Target.Object.Variant.Family == model.Workflows {
		units = "runs"
	}
	for _, q := range r.Queues {
		if group = q.Group; q.Dead > 0 {
			add(Dead, int64(q.Dead), Counted(q.Dead, units)+" failed for good")
		}
		if q.Paused {
			add(Paused, int64(q.Ready), Counted(q.Ready, units)+" ready")
		} else if q.Age > oldBacklog {
			add(OldBacklog, int64(q.Age), Counted(q.Ready, units)+" ready, the first for "+q.Age.String())
		}
	}
	slices.SortStableFunc(all, CompareTroubles)
	return all
}

// A rowWeight orders instances: by their worst trouble, then by their load.
type rowWeight struct {
	kind       TroubleKind // of the worst
	size, load int64
}

func (w rowWeight) compare(other rowWeight) int {
	return cmp.Or(cmp.Compare(other.kind, w.kind), cmp.Compare(other.size, w.size), cmp.Compare(other.load, w.load))
}

func (r Row) weight() (w rowWeight) {
	if all := r.Troubles(); len(all) > 0 {
		w.kind, w.size = all[0].Kind, all[0].Size
	}
	if r.Lock != nil {
		w.load = int64(r.Lock.Waiting())
	}
	for _, q := range r.Queues {
		w.load += int64(q.Depth())
	}
	for _, l := range r.Limits {
		w.load = max(w.load, int64(l.Share()*1e6)+time.Duration(l.RetryAfter).Milliseconds())
	}
	return w
}
