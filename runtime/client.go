// Package runtime connects generated code to Redis.
//
// A generated Store makes its Client and takes this package's options. The objects themselves are
// in the packages lock, limit, collection, queue and schedule.
package runtime

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/logs"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// GeneratedCodeV2 is named by generated code, which therefore does not compile against a runtime
// that is too old for it.
const GeneratedCodeV2 = true

// Client renews the leases, batches the calls and wakes the waiters of all objects made from it.
// It is safe for concurrent use, and one is enough for a process.
type Client core.Client

// New returns a client that borrows rdb and never closes it. It does not contact Redis.
func New(rdb redis.UniversalClient, opts ...Option) (*Client, error) {
	s := settings{Settings: core.Settings{
		Prefix:       keyspace.DefaultPrefix,
		RetryFor:     10 * time.Second,
		MaxValueSize: 16 << 20,
		Logger:       logs.New(nil),
	}}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&s)
		}
	}
	if err := s.check(rdb); err != nil {
		return nil, fmt.Errorf("rgen: %w", err)
	}
	return (*Client)(core.NewClient(rdb, s.Settings)), nil
}

// Close ends the contexts of holds and deliveries, and makes waiting and later calls fail with ErrClosed.
// It gives back each lock and message once its user has let go, and leaves the rest to expire. It waits
// at most 3 s. Closing twice is harmless.
func (c *Client) Close() error { return (*core.Client)(c).Close() }

// Tx gathers the steps of one Atomic. Objects add them through In(tx), and leases through Guard.
// It is not safe for concurrent use, and is of no use once the function it was given to has returned.
type Tx core.Tx

// Atomic applies the steps that build adds in one script: all of them, or none if one is refused.
// Each step is checked against the effects of those before it. A *StepError names the first step
// that was refused. A commit has at most 1,000 steps, and on a cluster its objects must share a slot.
func (c *Client) Atomic(ctx context.Context, build func(tx *Tx)) error {
	err := (*core.Client)(c).Atomic(ctx, func(tx *core.Tx) { build((*Tx)(tx)) })
	if step, ok := errors.AsType[*core.StepError](err); ok {
		return (*StepError)(step)
	}
	return err
}
