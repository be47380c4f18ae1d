package consume

import (
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
)

// ackDelay is how long acks wait for a claim to go with, while there are messages in hand.
const ackDelay = 2 * time.Millisecond

// acker tells Redis of the settlements that no caller waits for. It is guarded by the pool's mu.
type acker struct {
	sub      *subscription
	finished []*Lease // to acknowledge
	flushAt  time.Time
}

// add takes a settlement of a lease that has been stopped. It returns the call for it, unless that can wait.
func (a *acker) add(l *Lease, s *settlement) []*script.Call {
	if !s.ack {
		return []*script.Call{a.track(l, s)}
	}
	l.queue.Object.Client.InTransit(+1)
	if a.finished = append(a.finished, l); l.queue.AckMayUnblock() {
		a.sub.sourceOf(l).woken.Store(true)
	}
	return nil
}

// flush returns the calls that acknowledge the finished messages, one for each claim.
func (a *acker) flush(now time.Time) (calls []*script.Call) {
	for rest := a.finished; len(rest) > 0; {
		c, others := rest[0].claim, rest[:0]
		ids := make([]any, 0, len(rest))
		for _, l := range rest {
			switch s := l.settled.Load(); {
			case s.result != nil || l.queue.HoldsLetter(l.ID):
				calls = append(calls, a.track(l, s))
			case l.claim == c:
				ids = append(ids, l.ID)
			default:
				others = append(others, l)
			}
		}
		if rest = others; len(ids) > 0 {
			calls = append(calls, a.then(c.queue.Ack(c.ticket, ids...), func(reply string, err error) {
				reportUnsettled(c.queue, queuestore.Explained(err))
				for _, reason := range queuestore.Unacked(reply) {
					reportUnsettled(c.queue, reason)
				}
			}))
		}
	}
	a.sub.Feed.Queue.Object.Client.InTransit(-len(a.finished))
	clear(a.finished)
	a.finished, a.flushAt = a.finished[:0], now.Add(ackDelay)
	return calls
}

// track returns the call of one settlement.
func (a *acker) track(l *Lease, s *settlement) *script.Call {
	sub, toHead := a.sub, !s.ack && s.ToItsPlace()
	if toHead {
		src := sub.sourceOf(l)
		if src.returning++; src.returning == 1 {
			src.returningSince = time.Now()
		}
	}
	return a.then(l.call(s), func(reply string, err error) {
		if reportUnsettled(l.queue, l.confirmed(s, reply, err)); toHead {
			sub.pool.mu.Lock()
			defer sub.pool.mu.Unlock()
			sub.sourceOf(l).returning--
			sub.sourceOf(l).Subscribed() // whatever pub/sub does
		}
	})
}

// then makes a call one that the pool waits for before it ends.
func (a *acker) then(call *script.Call, confirmed func(string, error)) *script.Call {
	pool, client := a.sub.pool, a.sub.Feed.Queue.Object.Client
	pool.unconfirmed.Add(1)
	client.InTransit(+1)
	return call.Then(func(reply string, err error) {
		defer pool.unconfirmed.Done()
		defer client.InTransit(-1)
		confirmed(reply, err)
	})
}
