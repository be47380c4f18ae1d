package limit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/rate"
)

var usageOp = script.Load(scripts, "limit_usage", script.ReadOnly)

// Usage is the state of one limit. Used includes the turns that callers of Wait have been given.
type Usage struct {
	Limit      Rate          // it has only a Per if just callers with other limits use that duration
	Used       int           // how much counts against the limit
	Remaining  int           // how much more it would let through now
	RetryAfter time.Duration // how long until it lets a call through; zero if it does now
}

// Usage returns the state of each limit in order, then of any other duration in use. It charges nothing.
func (l Limiter) Usage(ctx context.Context) (all []Usage, err error) {
	err = l.obj.Do(ctx, "Usage", func(ctx context.Context) error {
		if l.invalid != nil {
			return l.invalid
		}
		step := l.step(usageOp)
		for _, r := range l.rates {
			encoded, _ := rate.Encode(r) // With has checked it
			step.Args = append(step.Args, encoded)
		}
		reply, err := l.obj.Send(ctx, script.Run(step))
		if err != nil {
			return err
		}
		for f := range slices.Chunk(strings.Fields(reply), 4) {
			limit := Rate{Per: micros(f[0])}
			if len(all) < len(l.rates) {
				limit = Rate(l.rates[len(all)])
			}
			all = append(all, Usage{limit, int(script.Int(f[1])), int(script.Int(f[2])), micros(f[3])})
		}
		return nil
	})
	return all, err
}
