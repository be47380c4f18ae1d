package lock

import (
	"context"
	"iter"

	"github.com/rgen/rgen/runtime/internal/core"
)

// scope is a context that knows a hold it comes from.
type scope struct {
	context.Context
	hold *hold
}

type scopeKey struct{}

func (s *scope) Value(key any) any {
	if key == (scopeKey{}) {
		return s
	}
	return s.Context.Value(key)
}

func within(ctx context.Context, h *hold) context.Context { return &scope{ctx, h} }

// holdsOf yields the holds that ctx comes from, live or not, the innermost first.
func holdsOf(ctx context.Context) iter.Seq[*hold] {
	return func(yield func(*hold) bool) {
		for {
			s, ok := ctx.Value(scopeKey{}).(*scope)
			if !ok || !yield(s.hold) {
				return
			}
			ctx = s.Context
		}
	}
}

// reentry returns the hold through which ctx re-enters a lock, or nil if it holds none.
func reentry(ctx context.Context, o *core.Object, reentrant, shared bool) (*hold, error) {
	var err error
	for outer := range holdsOf(ctx) {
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
