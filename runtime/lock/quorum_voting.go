package lock

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime"
)

// The kinds of vote.
const (
	pending = iota
	yes
	no
	failed
)

// vote is one server's part in a voting.
type vote struct {
	kind int
	text string // the reply or the refusal
	err  error  // of a vote that failed
}

func voteOf(reply string, err error) vote {
	if reason, refused := core.Refused(err); refused {
		return vote{kind: no, text: string(reason)}
	}
	if err != nil {
		return vote{kind: failed, err: err}
	}
	return vote{kind: yes, text: reply}
}

// voting gathers the servers' votes on one request.
type voting struct {
	quorum   *quorumServers
	wantsAll bool         // it wants every vote that can be had, not just a majority
	decided  func(*tally) // if set, is called once, in place of a wait
	wakeup   notify.Signal

	mu    sync.Mutex
	tally tally
}

// tally is the state of a voting at one moment.
type tally struct {
	votes     []vote
	count     [failed + 1]int // by kind
	majority  int
	restarted int // of the votes that are yes
}

func newVoting(p *quorumServers) *voting {
	n := len(p.servers)
	return &voting{quorum: p, wakeup: notify.NewSignal(), tally: tally{make([]vote, n), [...]int{pending: n, failed: 0}, p.majority, 0}}
}

// won reports whether a majority said yes. A server that has just restarted may have forgotten its vote
// for a rival, so its yes counts only if all servers agree. A majority of such servers is a new deployment.
func (t *tally) won() bool {
	return t.count[yes]-t.restarted >= t.majority || t.count[yes] == len(t.votes) || t.restarted >= t.majority
}

// denied reports whether so many servers said no that the others are no majority.
func (t *tally) denied() bool { return len(t.votes)-t.count[no] < t.majority }

// heard reports whether a majority has answered, one way or the other.
func (t *tally) heard() bool { return t.count[yes]+t.count[no] >= t.majority }

// final reports whether no further vote can change the result.
func (t *tally) final() bool {
	return t.won() || len(t.votes)-t.count[failed] < t.majority || t.heard() && t.count[yes]+t.count[pending] < t.majority
}

// failure explains why no majority was heard. It gives the error of one server that failed.
func (t *tally) failure() error {
	summary := fmt.Sprintf("%d of %d quorum servers failed", t.count[failed], len(t.votes))
	i := slices.IndexFunc(t.votes, func(v vote) bool { return v.kind == failed })
	if i < 0 {
		return fmt.Errorf("%w: the quorum servers disagree", runtime.ErrUnavailable)
	}
	return fmt.Errorf("%s; server %d: %w", summary, i+1, t.votes[i].err)
}

// cast records the vote of server i.
func (p *voting) cast(i int, v vote) {
	p.mu.Lock()
	t := &p.tally
	t.votes[i] = v
	t.count[pending]--
	t.count[v.kind]++
	if v.kind == yes && v.text == "restarted" {
		t.restarted++
	}
	final, heard := t.final(), t.heard()
	var decided func(*tally)
	if final && p.decided != nil {
		decided, p.decided = p.decided, nil
		t = p.copy()
	}
	p.mu.Unlock()
	if decided != nil {
		decided(t)
	} else if final || heard {
		p.wakeup.Notify()
	}
}

// copy returns the tally as it stands. The caller holds mu.
func (p *voting) copy() *tally {
	t := p.tally
	t.votes = slices.Clone(t.votes)
	return &t
}

// ask puts a call to server i, whose outcome is its vote.
func (p *voting) ask(i int, step script.Step) {
	if !p.quorum.trySend(nil, i, script.Run(step), func(reply string, err error) { p.cast(i, voteOf(reply, err)) }) {
		p.cast(i, vote{kind: failed, err: errBehind})
	}
}

// wait returns a tally in which a majority was heard. From then on it does not wait for servers that
// have gone silent, so the tally may be neither won nor denied.
func (p *voting) wait(ctx context.Context) (*tally, error) {
	for enough := (<-chan time.Time)(nil); ; {
		var err error
		select {
		case <-p.wakeup:
		case <-enough:
		case <-ctx.Done():
			err = script.Cancelled(ctx)
		}
		p.mu.Lock()
		t := p.copy()
		p.mu.Unlock()
		switch {
		case t.final() && !t.heard():
			return t, t.failure()
		case t.final() && !p.wantsAll:
			return t, nil
		case err != nil:
			return t, err
		case t.heard():
			sleep := p.worthWaiting(t)
			if sleep <= 0 {
				return t, nil
			}
			enough = time.After(sleep)
		}
	}
}

// worthWaiting returns how much longer the votes that are pending are worth waiting for.
func (p *voting) worthWaiting(t *tally) (longest time.Duration) {
	for i, v := range t.votes {
		if v.kind == pending {
			longest = max(longest, silentAfter-p.quorum.quiet(i))
		}
	}
	return longest
}

// unanswered returns for how long a majority has been out of reach.
func (p *voting) unanswered(t *tally) time.Duration {
	quiet := make([]time.Duration, len(t.votes))
	for i, v := range t.votes {
		switch v.kind {
		case pending:
			quiet[i] = p.quorum.quiet(i)
		case failed:
			quiet[i] = math.MaxInt64
		}
	}
	slices.Sort(quiet)
	return quiet[t.majority-1]
}

// explainDeadline adds ErrUnavailable to a deadline that passed for lack of a majority.
func (p *voting) explainDeadline(t *tally, err error) error {
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, runtime.ErrUnavailable) && p.unanswered(t) > stalledAfter {
		return fmt.Errorf("%w: %w: %d of %d quorum servers answered", err, runtime.ErrUnavailable, t.count[yes]+t.count[no], len(t.votes))
	}
	return err
}
