package oncall

import (
	"context"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/format/rate"
	"github.com/rgen/rgen/runtime/limit"
)

// A Limit is the usage of one limit of a rate limiter. Redis stores only the usage, so the rest holds
// for callers that have the schema's limits.
type Limit struct {
	Limit      string `json:"limit"`
	Used       int    `json:"used"`
	Capacity   int    `json:"capacity,omitzero"` // zero for a limit that callers set, and the schema lacks
	Remaining  int    `json:"remaining,omitzero"`
	RetryAfter Millis `json:"retry_after_ms"`
}

// Share returns how much of the limit is used, from 0 to 1.
func (l Limit) Share() float64 {
	switch {
	case l.Capacity == 0:
		return 0
	case l.RetryAfter > 0:
		return 1
	}
	return min(float64(l.Used)/float64(l.Capacity), 1)
}

func (s *Session) readLimiter(ctx context.Context, t Target, r *Row, _ Page) error {
	var config limit.Config
	for _, l := range t.Object.Limits {
		config.Limits = append(config.Limits, limit.Rate(l))
	}
	usages, err := limit.NewLimiter(s.client, t.name(), config).Usage(ctx)
	// Only a caller with limits of its own can have used more than the schema allows.
	own := slices.ContainsFunc(usages, func(u limit.Usage) bool { return u.Limit.Count > 0 && u.Used > rate.Rate(u.Limit).Capacity() })
	for _, u := range usages {
		l := Limit{Limit: "?/" + Millis(u.Limit.Per).String(), Used: u.Used}
		if known := rate.Rate(u.Limit); known.Count > 0 && !own {
			l = Limit{known.String(), u.Used, known.Capacity(), u.Remaining, Millis(u.RetryAfter.Round(time.Millisecond))}
		}
		r.Limits = append(r.Limits, l)
	}
	return err
}
