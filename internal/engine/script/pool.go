package script

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A renewal that has been silent for this long, on top of a few round trips, cannot wait for a timeout.
	silentAfter = 300 * time.Millisecond

	dropAtMostEvery = time.Second
	dropWithin      = 100 * time.Millisecond
)

// errDropped looks like the two errors that circuit breakers and tracers let pass.
var errDropped = fmt.Errorf("rgen: dropping an idle connection (%w, %w)", context.Canceled, redis.Nil)

// unwritable is an argument that makes go-redis close the connection it has taken, without any I/O.
type unwritable struct{}

func (unwritable) MarshalBinary() ([]byte, error) { return nil, errDropped }

func isTimeout(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Timeout() && failure.Op != "dial"
}

func isDialFailure(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// suspect draws the lesson from a request that left at began and failed. A connection that is silent, or
// leads to a replica, stands for all that were open then. Finding that out one by one would take too long.
func (s *Sender) suspect(n *node, err error, began time.Time) {
	demoted := codeOf(err) == "READONLY"
	if demoted {
		n.company.Store(accompanied)
	}
	if demoted || !isReply(err) && !errors.Is(err, errNewWitness) {
		n.interrupts.Store(true)
		n.known.Store(false) // a failover or a restart may be why, so writes wait for the facts again
	}
	if demoted && s.cluster == nil || isTimeout(err) {
		s.dropIdle(n, began)
	}
}

// dropIdle is closeIdle, unless that was done since began.
func (s *Sender) dropIdle(n *node, began time.Time) {
	now, last := time.Now(), n.dropped.Load()
	if last != nil && (last.After(began) || now.Sub(*last) < dropAtMostEvery) || !n.dropped.CompareAndSwap(last, &now) {
		return
	}
	s.closeIdle(n)
}

// closeIdle closes the idle connections in both of go-redis's pools.
func (s *Sender) closeIdle(n *node) {
	var err error
	defer recoverHook(&err) // a mock may lack the method
	rdb := s.clientOf(n)
	stats := rdb.PoolStats()
	var wg sync.WaitGroup
	drop := func(idle uint32, send func(context.Context, redis.Cmder) error) {
		for range idle {
			wg.Go(func() {
				var err error
				defer recoverHook(&err)
				_ = send(s.ctx, redis.NewCmd(s.ctx, "ping", unwritable{}))
			})
		}
	}
	drop(stats.IdleConns, rdb.Process)
	if stats.PipelineStats != nil {
		drop(stats.PipelineStats.IdleConns, func(ctx context.Context, cmd redis.Cmder) error {
			_, err := rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.Process(ctx, cmd) })
			return err
		})
	}
	// A connection that was never used begins with a handshake, which may hang.
	ctx, done := context.WithTimeout(s.ctx, dropWithin)
	go func() {
		wg.Wait()
		done()
	}()
	<-ctx.Done()
}

func recoverHook(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("a go-redis hook panicked: %v", p)
	}
}
