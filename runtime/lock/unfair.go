package lock

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// Hold is one hold of a QuorumMutex or a RedissonMutex. It is a Lease without a fencing token.
type Hold struct{ hold *hold }

// Context is Lease.Context.
func (h *Hold) Context() context.Context { return h.hold.lease.Context() }

// Unlock is Lease.Unlock, except that waiters are only woken, and compete for the lock.
func (h *Hold) Unlock(ctx context.Context) error { return h.hold.unlock(ctx) }

// begin starts a hold of a lock that has no queue.
func (h *hold) begin(ctx context.Context, r *request, sent time.Time, lease time.Duration) (*Hold, error) {
	granted, renewal := r.term(lease)
	if err := h.start(ctx, r, watchdog.Terms{Sent: sent, Granted: granted, Renewal: renewal}); err != nil {
		return nil, err
	}
	return &Hold{h}, nil
}

// attempt tries once for a lock that has no queue. If the lock is busy, it returns no hold and no
// error, but for how long at most to wait for news. Waited says that an earlier attempt was busy.
// It fails with errTooSlow if its grant ran out on the way.
type attempt func(waited bool) (h *Hold, again time.Duration, err error)

// compete repeats an attempt whenever a release is announced.
func (r *request) compete(ctx context.Context, c *core.Client, releases core.Wait, try attempt) (*Hold, error) {
	if r.permits > 1 {
		return nil, errPermits
	}
	var (
		held    *Hold
		failure error
		waited  bool
	)
	err := c.Await(ctx, releases, func() (bool, time.Duration, error) {
		var again time.Duration
		for held, again, failure = try(waited); r.triesAgainAfter(failure); {
			held, again, failure = try(waited)
		}
		sleep, left := r.capSleep(again)
		if held == nil && failure == nil && (r.try || !left) {
			failure = r.busy()
		}
		waited = true
		return held != nil || failure != nil, sleep, nil
	})
	if err != nil {
		return nil, interrupted(err, 0)
	}
	return held, failure
}
