package lock

import (
	"context"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// holdsOf returns the holds that ctx comes from, live or not, the innermost first.
func holdsOf(ctx context.Context) (holds []*hold) {
	for _, l := range watchdog.Leases(ctx) {
		if h, ok := l.Holder().(*hold); ok {
			holds = append(holds, h)
		}
	}
	return holds
}

// reentry returns the hold through which ctx re-enters a lock, or nil if it holds none.
func reentry(ctx context.Context, o *core.Object, reentrant, shared bool) (*hold, error) {
	var err error
	for _, outer := range holdsOf(ctx) {
		switch {
		case !outer.is(o) || !outer.lease.Live():
		case outer.shared && !shared:
			err = errUpgrade
		case !reentrant:
			return nil, errNotReentrant
		default:
			return outer, nil
		}
	}
	return nil, err
}
