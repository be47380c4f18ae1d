package script

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// attempt sends frames once and returns those to try again.
func (s *Sender) attempt(frames []*frame) (retry []*frame) {
	if s.ctx.Err() != nil {
		for _, f := range frames {
			s.fail(f, ErrClosed)
		}
		return nil
	}
	if s.cluster == nil {
		return s.exchange(s.rdb, frames)
	}

	type share struct {
		primary *redis.Client // nil for the cluster client
		frames  []*frame
	}
	shares := make([]share, 0, 1)
	for _, f := range frames {
		primary, err := s.route(f)
		if err != nil {
			if f.attempts++; s.classify(f, err, 0) {
				retry = append(retry, f)
			}
			continue
		}
		at := slices.IndexFunc(shares, func(sh share) bool { return sh.primary == primary })
		if at < 0 {
			at, shares = len(shares), append(shares, share{primary: primary})
		}
		shares[at].frames = append(shares[at].frames, f)
	}
	send := func(sh share) []*frame {
		if sh.primary == nil {
			return s.exchange(s.rdb, sh.frames)
		}
		return s.exchange(sh.primary, sh.frames)
	}
	if len(shares) == 1 {
		return append(retry, send(shares[0])...)
	}
	var wg sync.WaitGroup
	failed := make([][]*frame, len(shares))
	for i, sh := range shares {
		wg.Go(func() { failed[i] = send(sh) })
	}
	wg.Wait()
	return append(retry, slices.Concat(failed...)...)
}

// exchange makes one round trip to one server.
func (s *Sender) exchange(server redis.UniversalClient, frames []*frame) (retry []*frame) {
	if len(frames) == 0 {
		return nil
	}
	var wait *redis.IntCmd
	for _, f := range frames {
		f.prepare(s)
		if f.calls[0].replicate && wait == nil {
			wait = redis.NewIntCmd(s.ctx, "wait", s.Replicas, Millis(s.ReplicaWait))
			wait.SetErr(errNoReply)
		}
	}
	began := time.Now()
	rejected := s.roundTrip(server, frames, wait)
	took := time.Since(began)

	for _, f := range frames {
		writes, err := f.request.sequence.end(), f.request.err()
		var unconfirmed error
		if err == nil && f.calls[0].replicate {
			unconfirmed, err = s.confirmation(wait)
		}
		// go-redis does not give a read, which has an error already, that of a refused handshake.
		if errors.Is(err, errNoReply) && rejected != nil && (!isReply(rejected) || f.op == nil && !errors.Is(rejected, redis.Nil)) {
			err = rejected
		}
		if err != nil {
			if s.classify(f, err, writes) {
				retry = append(retry, f)
			}
			continue
		}
		if fastest := s.fastest.Load(); fastest == 0 || int64(took) < fastest {
			s.fastest.Store(int64(took))
		}
		s.deliver(f, unconfirmed)
	}
	return retry
}

// roundTrip passes the frames' requests to go-redis. Its error explains those that have no reply.
func (s *Sender) roundTrip(server redis.UniversalClient, frames []*frame, wait *redis.IntCmd) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("a go-redis hook panicked: %v", p)
		}
	}()
	var ctx context.Context = &frames[0].request.ctx
	if len(frames) > 1 {
		ctx = frames[0].request.ctx.Context
	} else if frames[0].op != nil && wait == nil {
		// Process takes a hook's word for success, which only a script's reply can disprove.
		return server.Process(ctx, frames[0].request.cmds[0])
	}
	pipe := server.Pipeline()
	for _, f := range frames {
		_ = pipe.BatchProcess(ctx, f.request.cmds...)
	}
	if wait != nil {
		_ = pipe.Process(ctx, wait)
	}
	_, err = pipe.Exec(ctx)
	return err
}

// confirmation reads the answer to WAIT. If there was none, a resend gets the replies again.
func (s *Sender) confirmation(wait *redis.IntCmd) (unconfirmed, lost error) {
	got, err := wait.Result()
	switch {
	case err == nil && got >= int64(s.Replicas):
		return nil, nil
	case err == nil:
		err = fmt.Errorf("%d of %d within %v", got, s.Replicas, s.ReplicaWait)
	case !isReply(err):
		return nil, err
	}
	return joined(ErrOutcomeUnknown, joined(ErrNotReplicated, err)), nil
}
