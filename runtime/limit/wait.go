package limit

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

// maxPatience keeps turns within the range that Lua's numbers hold exactly.
const maxPatience = 100 * 365 * 24 * time.Hour

var clockOp = script.Load(scripts, "limit_clock", script.ReadOnly)

// Wait reserves the next turn at which the call fits every limit, and returns when that has come.
// Turns are given in order of arrival, and cost one request each.
//
// If the turn would come after the deadline of ctx, Wait charges nothing and fails at once, with an
// error that is both ErrLimited and context.DeadlineExceeded. If ctx is cancelled later, the turn is lost.
func (l Limiter) Wait(ctx context.Context, opts ...Option) error {
	return l.obj.Do(ctx, "Wait", func(ctx context.Context) error {
		patience := maxPatience
		if deadline, ok := ctx.Deadline(); ok {
			patience = min(max(time.Until(deadline), 0), patience)
		}
		lines := linesOf(l.obj.Client)
		arrival, jumped := lines.arrivals.Add(1), l.obj.Client.Jumped()
		turn, delay, err := l.reserve(ctx, patience, opts)
		if err != nil {
			return err
		}
		w := lines.join(l.obj.Key, turn, arrival)
		defer w.leave()
		return l.awaitTurn(ctx, w, delay, jumped)
	})
}

// reserve charges a call at its turn, and returns that on Redis's clock and as a delay from now.
func (l *Limiter) reserve(ctx context.Context, patience time.Duration, opts []Option) (turn, delay time.Duration, err error) {
	step, err := l.take(opts)
	if err != nil {
		return 0, 0, err
	}
	step.Args = append(step.Args, patience.Microseconds())
	reply, err := l.obj.Send(ctx, script.Run(step))
	if reason, refused := core.Refused(err); refused {
		return 0, 0, fmt.Errorf("%w, which is too late: %w", l.limited(reason), context.DeadlineExceeded)
	}
	at, in, _ := strings.Cut(reply, " ")
	return micros(at), micros(in), err
}

// awaitTurn sleeps until the waiter's turn has come and those before it have left.
func (l *Limiter) awaitTurn(ctx context.Context, w *waiter, delay time.Duration, jumped <-chan struct{}) error {
	client := l.obj.Client
	var alarm <-chan time.Time
	if delay > 0 {
		alarm = time.After(delay)
	} else {
		w.fallDue()
	}
	for !w.mayEnter() {
		select {
		case <-w.bell:
		case <-alarm:
			w.fallDue()
		case <-jumped:
			jumped = client.Jumped()
			now, err := l.obj.Send(ctx, script.Run(l.step(clockOp)))
			if err != nil {
				return err
			}
			alarm = time.After(w.turn - micros(now))
		case <-ctx.Done():
			return script.Cancelled(ctx)
		case <-client.Closing().Done():
			return script.ErrClosed
		}
	}
	return nil
}
