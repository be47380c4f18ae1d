package limit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/format/rate"
)

// minLeeway is how late any turn may be used.
const minLeeway = 50 * time.Millisecond

// Wait returns once the call fits every limit and has been charged. The callers of one client go in order
// of arrival, and of several clients the one that has waited longest goes first.
//
// If the turn would come after the deadline of ctx, Wait charges nothing and fails at once, with an
// error that is both ErrLimited and context.DeadlineExceeded. A caller that leaves frees its turn, unless
// that was less than half a second away.
func (l Limiter) Wait(ctx context.Context, opts ...Option) error {
	return l.obj.Do(ctx, "Wait", func(ctx context.Context) error {
		cost, err := l.cost(opts)
		if err != nil {
			return err
		}
		w := &waiter{ctx: ctx, cost: cost, limits: l.encoded, arrival: time.Now(), verdict: make(chan verdict, 1)}
		for {
			v := linesOf(l.obj.Client).await(&l.obj, w)
			if v.tooFar > 0 {
				l.obj.Emit(core.Limited, v.tooFar, nil)
				return fmt.Errorf("%w: the next turn is in %v, which is too late: %w", ErrLimited, v.tooFar, context.DeadlineExceeded)
			}
			if early := time.Until(v.turn); v.err == nil && early > 0 {
				v.err = l.obj.Client.Sleep(ctx, nil, early)
			}
			// A turn that is used late would crowd those after it. The waiter asks for another, and keeps its rank.
			if v.err != nil || time.Since(v.turn) <= l.leeway()+v.doubt {
				return v.err
			}
		}
	})
}

// leeway returns how long after its turn a call may still go.
func (l *Limiter) leeway() time.Duration {
	shortest := slices.MinFunc(l.rates, func(a, b rate.Rate) int { return cmp.Compare(a.Per, b.Per) })
	return max(shortest.Per/20, minLeeway)
}
