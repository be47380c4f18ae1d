package faults

import (
	"context"
	"testing"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/lock"
)

type hold interface {
	Context() context.Context
	Unlock(context.Context) error
}

type taker func(ctx context.Context, c *client, opts ...lock.Option) (hold, error)

// lockKind is a way to hold a lock, and a way to take it that such a hold excludes. A new kind of
// lock that is added to lockKinds joins the tests of partitions, kills, pauses and cancellation.
type lockKind struct {
	name        string
	take, rival taker
}

var lockKinds = []lockKind{
	{"mutex", takeMutex, takeMutex},
	{"writer", takeWriter, takeReader},
	{"reader", takeReader, takeWriter},
	{"semaphore", takePermits, takePermits},
	{"multi", takeBoth, takeBoth},
	{"redisson", takeRedisson, takeRedisson},
	{"quorum", takeQuorum, takeQuorum},
}

func takeMutex(ctx context.Context, c *client, opts ...lock.Option) (hold, error) {
	return c.Mutex.Lock(ctx, opts...)
}

func takeWriter(ctx context.Context, c *client, opts ...lock.Option) (hold, error) {
	return c.RW.Lock(ctx, opts...)
}

func takeReader(ctx context.Context, c *client, opts ...lock.Option) (hold, error) {
	return c.RW.RLock(ctx, opts...)
}

func takePermits(ctx context.Context, c *client, opts ...lock.Option) (hold, error) {
	return c.Semaphore.Acquire(ctx, append(opts, lock.Permits(permits/2+1))...)
}

func takeBoth(ctx context.Context, c *client, opts ...lock.Option) (hold, error) {
	return lock.AllWith(ctx, []lock.Mutex{c.Mutex, c.mutex(0)}, opts...)
}

func takeRedisson(ctx context.Context, c *client, opts ...lock.Option) (hold, error) {
	return c.Redisson.Lock(ctx, opts...)
}

func takeQuorum(ctx context.Context, c *client, opts ...lock.Option) (hold, error) {
	return c.Quorum.Lock(ctx, opts...)
}

// token returns a hold's fencing token, or zero if its kind has none.
func token(h hold) int64 {
	switch h := h.(type) {
	case *lock.Lease:
		return h.Token()
	case *lock.Multi:
		return h.Leases()[0].Token()
	}
	return 0
}

// eachLock runs test in parallel for every kind of lock on every topology, with short leases.
func eachLock(t *testing.T, test func(t *testing.T, s *site, kind lockKind)) {
	t.Parallel()
	inTurn(t, func(t *testing.T, top redistest.Topology) {
		t.Parallel()
		for _, kind := range lockKinds {
			if _, single := top.(*redistest.Server); kind.name == "quorum" && !single {
				continue // it has servers of its own
			}
			run(t, kind.name, func(t *testing.T) {
				parallel(t)
				s := newSite(t, top, shortLease)
				if kind.name == "quorum" {
					s.quorum = quorumServers(t)
				}
				test(t, s, kind)
			})
		}
	})
}
