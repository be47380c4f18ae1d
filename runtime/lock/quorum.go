package lock

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

var (
	quorumAcquireOp = script.Load(lua, "quorum_acquire", script.Writes).Granting().Unguarded()
	quorumRenewOp   = script.Load(lua, "quorum_renew", script.Idempotent)
	quorumReleaseOp = script.Load(lua, "quorum_release", script.WritesWhenFull).Unguarded()
	quorumForceOp   = script.Load(lua, "quorum_force", script.WritesWhenFull).Unguarded()
	quorumInfoOp    = script.Load(lua, "quorum_info", script.ReadOnly)

	errQuorumHeld = fmt.Errorf("%w, and a quorum lock cannot be re-entered", ErrAlreadyHeld)
)

// QuorumMutex is a lock on a majority of the independent servers given to runtime.Quorum (Redlock).
// It works while any minority of them is down, and is neither fair, fenced nor reentrant.
type QuorumMutex struct {
	obj   core.Object
	lease time.Duration
}

// NewQuorumMutex returns the handle of a quorum lock.
func NewQuorumMutex(c *runtime.Client, name runtime.Name, config Config) QuorumMutex {
	m := QuorumMutex{obj: core.NewObject((*core.Client)(c), keyspace.Quorum, core.Name(name))}
	var err error
	switch m.lease, err = config.lease(); {
	case err != nil:
		m.obj.Err = err
	case config.Reentrant || config.CounterTokens:
		m.obj.Err = errors.New("a quorum lock has neither re-entry nor tokens")
	case c != nil && len(m.obj.Client.Quorum()) == 0:
		m.obj.Err = errors.New("a quorum lock needs the option runtime.Quorum")
	}
	return m
}

// Lock is Mutex.Lock, but waiters are served in no particular order. If no majority of the servers
// answers, it fails with runtime.ErrUnavailable.
func (m QuorumMutex) Lock(ctx context.Context, opts ...Option) (*Hold, error) {
	return take(ctx, &m.obj, "Lock", false, opts, m.acquire)
}

// TryLock tries once, and returns ErrBusy if it gets no majority. Callers that try at the same
// moment can split the votes, so that all of them fail.
func (m QuorumMutex) TryLock(ctx context.Context, opts ...Option) (*Hold, error) {
	return take(ctx, &m.obj, "TryLock", true, opts, m.acquire)
}

// Do is Mutex.Do.
func (m QuorumMutex) Do(ctx context.Context, fn func(ctx context.Context) error, opts ...Option) error {
	h, err := m.Lock(ctx, opts...)
	if err != nil {
		return err
	}
	return h.hold.run(ctx, fn)
}

// Info says who holds the lock, counting servers that do not answer in the holder's favour.
// Waiters leave no trace, so it reports none.
func (m QuorumMutex) Info(ctx context.Context) (Info, error) {
	t, err := m.askAll(ctx, "Info", quorumInfoOp)
	if err != nil {
		return Info{}, err
	}
	var best []Holder
	byTicket := map[string][]Holder{}
	for _, v := range t.votes {
		if fields := strings.SplitN(v.text, " ", 5); len(fields) == 5 {
			votes := append(byTicket[fields[1]], Holder{
				Host: fields[4], PID: int(script.Int(fields[3])), Permits: 1,
				Since: time.UnixMilli(script.Int(fields[2])).UTC(), LeaseLeft: millis(fields[0]),
			})
			if byTicket[fields[1]] = votes; len(votes) > len(best) {
				best = votes
			}
		}
	}
	if len(best)+len(t.votes)-t.count[yes] < t.majority {
		return Info{}, nil
	}
	holder := slices.MinFunc(best, func(a, b Holder) int { return a.Since.Compare(b.Since) })
	slices.SortFunc(best, func(a, b Holder) int { return int(b.LeaseLeft.Milliseconds() - a.LeaseLeft.Milliseconds()) })
	holder.LeaseLeft = best[min(t.majority, len(best))-1].LeaseLeft
	return Info{Holds: 1, Holders: []Holder{holder}}, nil
}

// ForceUnlock frees the lock on every server that answers, wakes the waiters, and reports whether
// any server had a holder. The holder finds out at its next renewal.
func (m QuorumMutex) ForceUnlock(ctx context.Context) (bool, error) {
	t, err := m.askAll(ctx, "ForceUnlock", quorumForceOp)
	return err == nil && slices.ContainsFunc(t.votes, func(v vote) bool { return v.text != "" }), err
}

// askAll runs op on all servers, of which a majority must answer.
func (m *QuorumMutex) askAll(ctx context.Context, verb string, op *script.Op) (t *tally, err error) {
	err = m.obj.Do(ctx, verb, func(ctx context.Context) error {
		if ctx.Err() != nil {
			return script.Cancelled(ctx)
		}
		p := newVoting(quorumServersOf(m.obj.Client))
		p.wantsAll = true
		for i := range p.quorum.servers {
			p.ask(i, script.Step{Op: op, Keys: []string{m.obj.Key}})
		}
		t, err = p.wait(ctx)
		return p.explainDeadline(t, err)
	})
	return t, err
}

func (m *QuorumMutex) acquire(ctx, values context.Context, r *request) (*Hold, error) {
	if _, err := reentry(values, &m.obj, false, false); err != nil {
		return nil, errQuorumHeld
	}
	quorum := quorumServersOf(m.obj.Client)
	granted, _ := r.term(m.lease)
	var spread time.Duration // of the jitter after split votes
	releases := core.Wait{Channel: notify.Channel{Name: m.obj.Key}, Hubs: quorum.hubs()}
	return r.compete(ctx, m.obj.Client, releases, func(waited bool) (*Hold, time.Duration, error) {
		h, sent := newQuorumHold(&m.obj, quorum, m.lease), time.Now()
		t, err := h.run(ctx, granted, waited)
		took := time.Since(sent)
		if err == nil && t.won() {
			if took < watchdog.Trusted(granted) {
				held, err := h.hold.begin(values, r, sent, m.lease)
				return held, 0, err
			}
			err = errTooSlow
		}
		// If losers woke each other they would spin for as long as a holder left them a server.
		if h.end(nil, err == nil); err != nil {
			return nil, 0, err
		}
		if left, held := t.holder(); held {
			spread = 0
			return nil, left, nil
		}
		spread = min(max(2*spread, 4*min(took, stalledAfter), time.Millisecond), notify.Fallback)
		return nil, spread/4 + rand.N(spread), nil
	})
}

// run asks all servers for their votes, and waits for a majority of answers.
func (h *quorumHold) run(ctx context.Context, term time.Duration, waited bool) (*tally, error) {
	if ctx.Err() != nil && waited {
		return nil, interrupted(script.Cancelled(ctx), 0)
	} else if ctx.Err() != nil {
		return nil, script.Cancelled(ctx)
	}
	p := h.requestVotes(term)
	t, err := p.wait(ctx)
	if err != nil && (waited || t.heard()) {
		return t, interrupted(err, p.unanswered(t))
	}
	return t, p.explainDeadline(t, err)
}

// holder reports whether a majority refused in favour of one rival, and when the first of its votes
// expires. Otherwise the votes may be split among rivals, who give them back without a word.
func (t *tally) holder() (left time.Duration, held bool) {
	votes := map[string]int{}
	left = notify.Fallback
	for _, v := range t.votes {
		if ticket, text, _ := strings.Cut(v.text, " "); v.kind == no {
			votes[ticket]++
			left, held = min(left, millis(text)), held || votes[ticket] >= t.majority
		}
	}
	return left, held
}
