package cli

import (
	"fmt"
	"time"

	"github.com/rgen/rgen/internal/tool/oncall"
)

// The cells that both the overview and the detail of an instance have.

const unrecorded = "?"

func age(h oncall.Holder) string {
	if h.Age == nil {
		return unrecorded
	}
	return h.Age.String()
}

func waiters(l *oncall.Lock) string {
	if l.Waiters == nil {
		return unrecorded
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
	return q.Age.String()
}

func paused(q oncall.Queue) string {
	if q.Paused {
		return "paused"
	}
	return ""
}

func relative(at time.Time, in oncall.Millis) string {
	if at.IsZero() {
		return nothing
	}
	return in.Relative()
}

func used(l oncall.Limit) string {
	if l.Capacity == 0 {
		return fmt.Sprint(l.Used)
	}
	return fmt.Sprintf("%d of %d", l.Used, l.Capacity)
}

func retry(l oncall.Limit) string {
	if l.RetryAfter == 0 {
		return nothing
	}
	return l.RetryAfter.String()
}
