package oncall

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/format/rate"
	"github.com/rgen/rgen/runtime/limit"
)

// A Limit is the usage of one limit of a rate limiter.
type Limit struct {
	Limit      string `json:"limit"`
	Used       int    `json:"used"`
	Capacity   int    `json:"capacity,omitzero"` // zero for a limit that callers set, and the schema lacks
	RetryAfter Millis `json:"retry_after_ms"`
}

// Share returns how much of the limit is used, from 0 to 1.
func (l Limit) Share() float64 {
	if l.Capacity == 0 {
		return 0
	}
	return min(float64(l.Used)/float64(l.Capacity), 1)
}

func (s *Session) readLimiter(ctx context.Context, t Target, r *Row, _ Page) error {
	var config limit.Config
	for _, l := range t.Object.Limits {
		config.Limits = append(config.Limits, limit.Rate(l))
	}
	usages, err := limit.NewLimiter(s.client, t.name(), config).Usage(ctx)
	for _, u := range usages {
		l := Limit{Limit: "?/" + Millis(u.Limit.Per).String(), Used: u.Used, RetryAfter: Millis(u.RetryAfter.Round(time.Millisecond))}
		if known := rate.Rate(u.Limit); known.Count > 0 {
			l.Limit, l.Capacity = known.String(), known.Capacity()
		}
		r.Limits = append(r.Limits, l)
	}
	return err
}
