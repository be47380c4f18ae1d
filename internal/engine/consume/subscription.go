package consume

import (
	"context"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

const (
	// DefaultAhead as Subscription.Ahead leaves the bound to the queue's settings.
	DefaultAhead = -1

	// A subscription claims ahead what it finished in about this long, or in a few round trips.
	aheadPeriod = 10 * time.Millisecond

	// Where tenants take turns, it claims at most this many messages ahead for each tenant beyond the first.
	// A new tenant waits for a turn of each anyway, so its wait stays in proportion.
	turnsAhead = 4

	// A claim is late after this long, or a few round trips. It then keeps no slot from other queues.
	lateAfter = 50 * time.Millisecond
)

// Subscription says how a pool serves one feed.
type Subscription struct {
	Feed   *Feed
	Handle Handler
	Weight int
	Limit  int           // the most slots that it uses
	Size   int           // the most messages in a group
	Wait   time.Duration // for a group to fill
	Ahead  int           // the most messages that are claimed before a slot is free for them
}

// subscription is one run of a Subscription. All of it is guarded by the pool's mu.
type subscription struct {
	Subscription
	pool      *Pool
	sources   []*source
	next      int  // the source whose turn it is
	missed    bool // the last claim found nothing
	companion Companion
	gate      *gate
	acker     acker

	ready     []*Lease // claimed, and in no task
	held      int      // slots that it has been given, and has no task for yet
	running   int      // tasks
	unstarted int      // of those
	pass      float64  // its place in the order of turns; see Pool.choose

	handled   int // messages
	pace      pace
	roundTrip time.Duration
	lowWater  int // with more messages ready than this, there is no need to claim
	crashing  int // messages in hand that have crashed more than once
	groupSize int // what the latest message may share its attempt with
	rewinds   int // how often messages have gone back to the head

	tenants map[string]struct{} // of the last claim that found messages, if it may claim ahead of their turns
}

// pace counts the messages that were finished in the last one or two periods.
type pace struct {
	since            time.Time
	finished, before int
}

func (p *pace) recent(now time.Time, period time.Duration) int {
	switch age := now.Sub(p.since); {
	case age > 2*period:
		*p = pace{since: now}
	case age > period:
		*p = pace{since: now, before: p.finished}
	}
	return p.before + p.finished
}

func newSubscription(p *Pool, config Subscription) *subscription {
	q := config.Feed.Queue
	s := &subscription{Subscription: config, pool: p, groupSize: config.Size, gate: gateOf(q.Object.Client)}
	s.acker.sub, s.next = s, q.Turn()
	for _, stored := range q.Partitions() {
		s.sources = append(s.sources, newSource(s, stored))
	}
	switch {
	case !q.MayClaimAhead(), s.Limit == 1 && q.Mask&queuestore.ByTenant != 0:
		s.Ahead = 0
	case s.Ahead != DefaultAhead:
	case q.MaxAttempts == 1:
		s.Ahead = 0 // a crash would kill messages that no handler saw
	default:
		s.Ahead = 2 * queuestore.MaxClaim
	}
	return s
}

// late returns when something that was sent stops counting.
func (s *subscription) late(sent time.Time) time.Time { return sent.Add(max(lateAfter, 4*s.roundTrip)) }

// expects reports whether a claim may soon bring messages.
func (s *subscription) expects(now time.Time) bool {
	if s.gate.shut.Load() {
		return false
	}
	return slices.ContainsFunc(s.sources, func(src *source) bool {
		stuck := src.returning > 0 && now.After(s.late(src.returningSince))
		return src.due(now) && !stuck && (src.claiming == nil || !s.pool.several || now.Before(s.late(src.claiming.sent)))
	})
}

// wants reports whether it has a use for one more slot.
func (s *subscription) wants(now time.Time) bool {
	return s.running+s.held < s.Limit && (len(s.ready) > s.held*s.Size || s.held < queuestore.MaxClaim && s.expects(now))
}

// groupLimit returns with how many messages one may share its attempt. The groups halve after each
// failure, and a last attempt is never shared.
func (s *subscription) groupLimit(l *Lease) int {
	if s.Size == 1 || l.Last() || l.Record == "" {
		return 1
	}
	return max(s.Size>>min(l.Attempt-1, 30), 1)
}

// nextGroup takes the first messages out of ready, unless they should wait for more.
func (s *subscription) nextGroup(now time.Time) []*Lease {
	n, limit := 0, s.Size
	for ; n < len(s.ready) && n < min(limit, s.groupLimit(s.ready[n])); n++ {
		limit = min(limit, s.groupLimit(s.ready[n]))
	}
	if n == 0 || n == len(s.ready) && n < limit && now.Before(s.ready[0].received.Add(s.Wait)) {
		return nil
	}
	group := s.ready[:n:n]
	s.ready = s.ready[n:]
	return group
}

// plan adds what the subscription has to send now, and returns when it next has something to do.
func (s *subscription) plan(now time.Time, tick bool, out *round) (wake time.Time) {
	wake = now.Add(queuestore.Never)
	soon := func(at time.Time) {
		if at.Before(wake) {
			wake = at
		}
	}
	if s.gate.shut.Load() {
		soon(now.Add(lateAfter))
	}
	want, free := s.claimSize(now)
	if s.Ahead == 0 && want > 0 && s.unstarted > 0 {
		return now.Add(ackDelay / 2) // if those tasks are quick, one claim then serves all their slots
	}
	for _, src := range s.sources {
		if src.returning > 0 {
			soon(now.Add(lateAfter))
		}
		if r := src.claiming; r != nil && r.want > 0 && now.Before(s.late(r.sent)) {
			if want = 0; s.pool.several {
				soon(s.late(r.sent))
			}
		}
	}

	requests := s.requests(now, tick, want, free, soon)
	if len(requests) > 0 || len(s.ready)+s.unstarted == 0 || !now.Before(s.acker.flushAt) {
		out.send(s, s.acker.flush(now)...)
	}
	out.claim(s, requests)

	if len(s.acker.finished) > 0 {
		soon(s.acker.flushAt)
	}
	if len(s.ready) > 0 {
		if soon(now.Add(queuestore.StaleAfter / 4)); s.held > 0 {
			soon(s.ready[0].received.Add(s.Wait))
		}
	}
	return wake
}

// requests shares a claim among the sources, which take turns. One with a backlog gets all that is left, as
// few large claims cost Redis least. It calls soon with the times at which the others fall due.
func (s *subscription) requests(now time.Time, tick bool, want, free int, soon func(time.Time)) (requests []sending) {
	candidates, asked, first := 0, want, s.next
	for i := 0; asked > 0 && i < len(s.sources); i++ {
		if src := s.sources[i]; src.claiming == nil && src.due(now) {
			candidates++
		}
	}
	for i := range s.sources {
		at := (first + i) % len(s.sources)
		src := s.sources[at]
		send := func(want, free int) { requests = append(requests, sending{src, src.request(now, want, free)}) }
		switch due, spread := src.due(now), len(s.sources) > 1; {
		case src.claiming != nil:
		case due && spread && src.retryPause > 0: // its primary may still be down, and must not keep the others waiting
			send(0, 0)
		case due && want > 0 && src.returning == 0:
			share := want
			if !src.backlog {
				share = min(want, (asked-1)/max(candidates, 1)+1)
			}
			send(share, min(share, free))
			want, free, s.next = want-share, max(free-share, 0), (at+1)%len(s.sources)
		case due && spread && !src.worked && s.missed: // one round trip finds the first message, wherever it is
			send(0, min(s.Limit-s.running, 1))
		case due && src.listed && s.held == 0 && src.retryPause == 0: // it has no slot, so it passes its turn on
			send(0, 0)
		case !due && tick && src.retryPause == 0:
			send(0, min(s.Limit-s.running, 1))
		case !due:
			soon(src.claimAt)
		}
	}
	return requests
}

// claimSize says how many messages to claim, and how many of them can start at once.
func (s *subscription) claimSize(now time.Time) (want, free int) {
	size := s.groupSize
	if len(s.ready) > 0 {
		size = s.groupLimit(s.ready[0])
	}
	free = s.held*size - len(s.ready)
	ahead := min(s.Ahead, s.pace.recent(now, min(max(aheadPeriod, 2*s.roundTrip), queuestore.StaleAfter/4)))
	if s.Feed.Queue.Mask&queuestore.ByTenant != 0 {
		ahead = min(ahead, turnsAhead*max(len(s.tenants)-1, 0))
	}
	if s.crashing > 0 {
		ahead = 0 // if one of them kills the process, those claimed ahead lose an attempt
	}
	if s.lowWater = ahead / 2; s.gate.shut.Load() || free <= 0 && free+ahead < ahead/2 {
		return 0, 0
	}
	return free + ahead, max(free, 0)
}

// await waits for the reply to a request, and hands on what it won.
func (s *subscription) await(ctx context.Context, src *source, r *request) {
	p, q := s.pool, src.queue
	defer p.claims.Done()
	defer q.Object.Client.InTransit(-1)
	reply, err := src.receive(ctx, r.claim, r.call)
	var leases []*Lease
	if p.takers == nil {
		leases = make([]*Lease, len(reply.Messages))
		enclosing := watchdog.Enclosing(ctx)
		for i, m := range reply.Messages {
			leases[i] = newLease(ctx, r.claim, m, enclosing)
			leases[i].consumed = true
		}
	}
	if !s.accept(ctx, src, r, reply, err, leases) {
		q.Object.Warn("claim failed", err)
	}
}

// accept takes in the outcome of a request. It reports false for an error that nobody else will see.
func (s *subscription) accept(ctx context.Context, src *source, r *request, reply queuestore.ClaimReply, err error, leases []*Lease) bool {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.progress.Notify()
	src.claiming = nil
	src.aborts.passOn(leases)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		src.listed = true
		return true
	case p.takers != nil:
		p.takers.fail(r.claim, err)
		return true
	case src.retryLater(err):
		return false
	default:
		p.fail(src.queue, err)
		return true
	}
	src.answered(r, reply)
	took := r.received.Sub(r.sent)
	if len(s.sources) > 1 {
		took = min(took, 2*max(s.roundTrip, lateAfter)) // one that outlasted an outage says nothing of the other primaries
	}
	if s.roundTrip, s.missed = took, len(reply.Messages) == 0; p.takers != nil {
		p.takers.serve(r.claim, reply.Messages)
		return true
	}
	for _, l := range leases {
		s.count(l, +1)
		s.groupSize = s.groupLimit(l)
	}
	s.noteTenants(leases)
	if len(leases) < r.want {
		s.groupSize = s.Size // it has run dry, and the next will be new
	}
	if s.ready = append(s.ready, leases...); len(leases) > 0 && (s.rewinds != r.rewinds || ctx.Err() != nil) {
		s.start(s.giveBack()...)
	}
	p.wakeWorkers(p.dispatch(time.Now()))
	return true
}

func (s *subscription) noteTenants(leases []*Lease) {
	if len(leases) > 0 && s.Ahead > 0 && s.Feed.Queue.Mask&queuestore.ByTenant != 0 {
		s.tenants = make(map[string]struct{}, len(s.tenants))
		for _, l := range leases {
			s.tenants[l.Record.Tenant()] = struct{}{}
		}
	}
}

// count notes that a message has come into hand (+1) or left it (-1).
func (s *subscription) count(l *Lease, change int) {
	if l.Crashed && l.Attempt > 2 {
		s.crashing += change
	}
}

// giveBack returns the calls that release the messages that are ready.
func (s *subscription) giveBack() (calls []*script.Call) {
	for _, l := range s.ready {
		if s.count(l, -1); l.stop(released) == nil {
			calls = append(calls, s.acker.track(l, released))
		}
	}
	s.ready, s.pace = nil, pace{since: time.Now()}
	s.rewinds++ // a claim that is under way would overtake them
	return calls
}

// giveBackStale releases the messages that wait for a slot or for more, if that has taken too long or the
// queue has been paused.
func (s *subscription) giveBackStale(now time.Time) {
	if len(s.ready) == 0 {
		return
	}
	first := s.ready[0]
	if s.sourceOf(first).paused.Load() || s.held == 0 && now.Sub(first.received) >= queuestore.StaleAfter {
		s.start(s.giveBack()...)
		s.pool.progress.Notify()
	}
}

func (s *subscription) sourceOf(l *Lease) *source {
	if len(s.sources) == 1 {
		return s.sources[0]
	}
	return s.sources[l.queue.Object.Home-1]
}

func (s *subscription) start(calls ...*script.Call) {
	if len(calls) > 0 {
		s.Feed.Queue.Object.Client.Sender().Start(calls...)
	}
}
