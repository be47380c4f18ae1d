package lock

import (
	"context"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// quorumHold is one attempt at a quorum lock, and then one hold. Each attempt has its own ticket, so
// that a late release cannot undo the next.
type quorumHold struct {
	hold   hold
	quorum *quorumServers
	id     string
	keys   []string
	lease  time.Duration // of the schema, which rivals have too

	mu       sync.Mutex
	states   []voteState
	over     bool
	quietly  bool    // its releases wake nobody
	releases *voting // of its releases
}

// voteState is how a hold stands on one server.
type voteState struct {
	asking bool // a request for the vote is in flight, and a release must not overtake it
	taken  bool // the server has, or may have, the hold's ticket
	last   vote // the latest news of the vote
}

func newQuorumHold(o *core.Object, p *quorumServers, lease time.Duration) *quorumHold {
	h := &quorumHold{quorum: p, id: o.Client.Ticket(), keys: []string{o.Key}, lease: lease, states: make([]voteState, len(p.servers))}
	h.hold.obj, h.hold.proto = *o, h
	return h
}

func (h *quorumHold) step(op *script.Op, args ...any) script.Step {
	return script.Step{Op: op, Keys: h.keys, Args: append([]any{h.id}, args...)}
}

// requestVotes asks for the vote of every server that the hold lacks.
func (h *quorumHold) requestVotes(term time.Duration) *voting {
	p, step := newVoting(h.quorum), h.step(quorumAcquireOp, script.Millis(term), h.quorum.process, script.Millis(max(term, h.lease)))
	for i := range h.states {
		h.mu.Lock()
		s := &h.states[i]
		wanted := !h.over && !s.asking && s.last.kind != yes
		s.asking = s.asking || wanted
		h.mu.Unlock()
		if !wanted {
			continue
		}
		done := func(reply string, err error) {
			v := voteOf(reply, err)
			h.mu.Lock()
			*s = voteState{taken: s.taken || mayHaveRun(err), last: v}
			over := h.over
			h.mu.Unlock()
			p.cast(i, v)
			if over {
				h.releaseVote(nil, i)
			}
		}
		late := func(string, error) { h.releaseLateVote(i) }
		if !h.quorum.trySend(nil, i, script.Run(step).Undo(late), done) {
			done("", errBehind)
		}
	}
	return p
}

// end gives back every vote: at once, or as soon as the request for it has had its outcome.
func (h *quorumHold) end(batch *watchdog.Batch, quietly bool) *voting {
	answered := make([]int, 0, len(h.states))
	h.mu.Lock()
	h.over, h.quietly, h.releases = true, quietly, newVoting(h.quorum)
	for i, s := range h.states {
		if !s.asking {
			answered = append(answered, i)
		}
	}
	h.mu.Unlock()
	for _, i := range answered {
		h.releaseVote(batch, i)
	}
	return h.releases
}

// releaseVote gives back the vote of server i, once the hold is over.
func (h *quorumHold) releaseVote(batch *watchdog.Batch, i int) {
	h.mu.Lock()
	s := h.states[i]
	h.mu.Unlock()
	if !s.taken {
		h.releases.cast(i, s.last)
		return
	}
	h.quorum.send(batch, i, h.releaseCall(), func(reply string, err error) { h.releases.cast(i, voteOf(reply, err)) })
}

// releaseLateVote gives back a vote that came after its request had expired, and so perhaps after
// the hold's release. While the hold lasts, its end will do that.
func (h *quorumHold) releaseLateVote(i int) {
	h.mu.Lock()
	over := h.over
	h.mu.Unlock()
	if over {
		h.quorum.send(nil, i, h.releaseCall(), ignore)
	}
}

func (h *quorumHold) releaseCall() *script.Call {
	step := h.step(quorumReleaseOp)
	if h.quietly {
		step.Args = append(step.Args, "quietly")
	}
	return script.Run(step)
}

// renew counts only the votes that the hold still has. If they are a majority, it asks again for
// the others, so that the hold can survive the death of any minority.
func (h *quorumHold) renew(batch *watchdog.Batch, term time.Duration, done func(error)) {
	p, step := newVoting(h.quorum), h.step(quorumRenewOp, script.Millis(term))
	p.decided = func(t *tally) {
		switch {
		case t.won():
			done(nil)
			h.requestVotes(term)
		case t.denied():
			done(watchdog.ErrGone)
		default:
			done(t.failure())
		}
	}
	for i := range h.states {
		h.mu.Lock()
		s := h.states[i]
		h.mu.Unlock()
		answered := func(reply string, err error) {
			v := voteOf(reply, err)
			h.mu.Lock()
			if v.kind != failed {
				h.states[i].last = v
			}
			h.mu.Unlock()
			p.cast(i, v)
		}
		switch {
		case s.asking && !s.taken:
			p.cast(i, vote{kind: failed, err: errBehind})
		case !s.taken:
			p.cast(i, s.last)
		case !h.quorum.trySend(batch, i, script.Run(step).Urgent().NoRetry(), answered):
			p.cast(i, vote{kind: failed, err: errBehind})
		}
	}
}

func (h *quorumHold) release(ctx context.Context) error {
	p := h.end(nil, false)
	var (
		t    *tally
		err  error
		done = make(chan struct{})
	)
	wait := func() {
		t, err = p.wait(context.Background())
		close(done)
	}
	if ctx.Done() == nil {
		wait()
	} else {
		go wait()
	}
	if late := core.WaitBriefly(ctx, done); late != nil {
		return late
	}
	if t.denied() {
		return script.Refusal("lost")
	}
	return err
}

func (h *quorumHold) abandon(batch *watchdog.Batch) { h.end(batch, false) }

func (*quorumHold) guard() (script.Step, *script.Sender) { return script.Step{}, nil }
