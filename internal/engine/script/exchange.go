package script

import (
	"context"
	"errors"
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
		return s.exchange(s.home, frames)
	}

	type share struct {
		primary *node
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
	if len(shares) == 1 {
		return append(retry, s.exchange(shares[0].primary, shares[0].frames)...)
	}
	var wg sync.WaitGroup
	failed := make([][]*frame, len(shares))
	for i, sh := range shares {
		wg.Go(func() { failed[i] = s.exchange(sh.primary, sh.frames) })
	}
	wg.Wait()
	return append(retry, slices.Concat(failed...)...)
}

// exchange makes one round trip to one server.
func (s *Sender) exchange(n *node, frames []*frame) (retry []*frame) {
	dials := n.dials.Load() // ahead of the facts that it vouches for
	known := n.known.Load()
	frames, retry = s.admissible(n, frames, known)
	if len(frames) == 0 {
		return retry
	}
	w := s.compose(n, frames, dials, !known)
	began := time.Now()
	var question *redis.StringCmd
	if len(frames) > 1 || len(frames[0].calls) > 1 {
		question = s.question(n, began)
	}
	rejected := s.roundTrip(s.clientOf(n), question, frames, w)
	took := time.Since(began)
	if question != nil && question.Err() == nil && (rejected == nil || isReply(rejected)) {
		go func() { _ = s.takeIn(n, info("\n"+question.Val()), nil, began) }() // calls meet the same trouble
	}

	var confirmed confirmation
	if w.IntCmd != nil && !slices.ContainsFunc(frames, (*frame).withheld) { // a WAIT for no write says nothing of replicas
		confirmed = s.confirm(n, w, began)
	}
	for _, f := range frames {
		writes, err := f.request.sequence.end(), f.request.err()
		if f.withheld() {
			if err != nil {
				s.suspect(n, err, began)
			}
			f.soon, f.outage, retry = true, false, append(retry, f)
			continue
		}
		var unconfirmed error
		if err == nil {
			err = s.testimony(f)
		}
		if err == nil && f.calls[0].writes() {
			unconfirmed, err = confirmed.unconfirmed, confirmed.lost
			f.unsure = f.unsure || err != nil
		}
		// go-redis does not give a read, which has an error already, that of a refused handshake.
		if errors.Is(err, errNoReply) && rejected != nil && (!isReply(rejected) || f.op == nil && !errors.Is(rejected, redis.Nil)) {
			err = rejected
		}
		if err != nil {
			s.suspect(n, err, began)
			if s.classify(f, err, writes) {
				retry = append(retry, f)
			}
			continue
		}
		if unconfirmed != nil && confirmed.hold && s.hold(f) {
			retry = append(retry, f)
			continue
		}
		if fastest := s.fastest.Load(); fastest == 0 || int64(took) < fastest {
			s.fastest.Store(int64(took))
		}
		s.deliver(f, unconfirmed)
	}
	return retry
}

// admissible returns the frames that may leave, given what is known about their server, and those to try again.
func (s *Sender) admissible(n *node, frames []*frame, known bool) (ready, retry []*frame) {
	if s.cluster != nil && n == s.home {
		return frames, nil
	}
	err := s.ready(n, known, slices.ContainsFunc(frames, func(f *frame) bool { return f.calls[0].writes() }))
	evicts, layout := n.evicts.Load(), s.layout.Load()
	ready = frames[:0]
	for _, f := range frames {
		switch {
		case !f.calls[0].writes():
			ready = append(ready, f)
		case err != nil:
			if f.attempts++; s.classify(f, err, 0) {
				retry = append(retry, f)
			}
		case f.unsure: // only a resend can tell what became of it
			ready = append(ready, f)
		case evicts != nil && f.calls[0].grants:
			s.fail(f, *evicts)
		case !f.split && layout != anySlots:
			f.soon, retry = true, append(retry, f)
		default:
			ready = append(ready, f)
		}
	}
	return ready, retry
}

// compose builds the frames' requests, and returns the WAIT that follows them, if any. With no replica it adds nothing.
func (s *Sender) compose(n *node, frames []*frame, dials uint32, surveyed bool) (w wait) {
	// In the middle of a switchover, a primary of a Cluster has no replica for a moment before it becomes one.
	replicas, doubt := s.awaited(n), n.company.Load() != alone || s.cluster != nil
	var (
		last witness
		vet  *vetting
	)
	for _, f := range frames {
		// A renewal needs no vetting. Another server has its lease only if that was a replica, and then a WAIT follows anyway.
		if f.prepare(s); f.calls[0].writes() && !f.calls[0].urgent {
			if vet == nil {
				vet = &f.request.vetting
				vet.sender, vet.node, vet.dials, vet.surveyed = s, n, dials, surveyed
			}
			f.request.sequence.vetting = vet
		}
		switch {
		case replicas > 0 && f.calls[0].writes():
			if w.IntCmd == nil {
				w = s.newWait(n, replicas)
			}
		case doubt && (f.op == nil || !f.op.recorded()): // a record is a write, which a replica refuses
			// One witness speaks for its connection, but a proxy or a cluster client has several.
			if last.Cmder == nil || last.kind < f.leastWitness || f.split && n == s.home {
				last = s.newWitness(f)
				f.request.leads = last.Cmder != nil
			}
			f.request.witness = last
		}
	}
	return w
}

// roundTrip passes the frames' requests to go-redis. Its error explains those that have no reply.
func (s *Sender) roundTrip(server redis.UniversalClient, question *redis.StringCmd, frames []*frame, w wait) (err error) {
	defer recoverHook(&err)
	var ctx context.Context = &frames[0].request.ctx
	if len(frames) > 1 {
		ctx = frames[0].request.ctx.Context
	} else if frames[0].op != nil && w.IntCmd == nil && question == nil && !frames[0].request.leads {
		// Process takes a hook's word for success, which only a script's reply can disprove.
		return server.Process(ctx, frames[0].request.cmds[0])
	}
	pipe := server.Pipeline()
	for _, f := range frames {
		if f.request.leads {
			_ = pipe.Process(ctx, f.request.witness.Cmder)
		}
		_ = pipe.BatchProcess(ctx, f.request.cmds...)
	}
	if question != nil {
		_ = pipe.Process(ctx, question)
	}
	if w.IntCmd != nil {
		_ = pipe.Process(ctx, w.IntCmd)
	}
	if w.server != nil {
		_ = pipe.Process(ctx, w.server)
	}
	_, err = pipe.Exec(ctx)
	return err
}
