package consume

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
)

const (
	// The pause after a failed claim doubles between these.
	minRetryPause = 250 * time.Millisecond
	maxRetryPause = time.Second

	// maxFilingClaims is how many claims in a row may do nothing but file messages that have fallen due, at
	// 256 each. After that one leases what it has, so that a flood of them stops nobody for long.
	maxFilingClaims = 16
)

// claim is one request for messages, and what the leases that it won have in common.
type claim struct {
	queue  *queuestore.Queue
	ticket string
	sent   time.Time // no later than the start of the leases

	received time.Time
	now      int64      // Redis's clock
	settling *gathering // nil unless it has served several callers of Take
}

// claimer makes one claim after another of a queue.
type claimer struct {
	queue  *queuestore.Queue
	filing int   // claims in a row that leased nothing, but said to claim again at once
	since  int64 // see queuestore.ClaimRequest
}

// prepare returns a claim and its call.
func (c *claimer) prepare(r queuestore.ClaimRequest) (*claim, *script.Call) {
	r.Ticket, r.Patient, r.Since = c.queue.Object.Client.Ticket(), c.filing < maxFilingClaims, c.since
	return &claim{queue: c.queue, ticket: r.Ticket, sent: time.Now()}, c.queue.Claim(r)
}

// send makes a claim for a caller that will not wait for messages.
func (c *claimer) send(ctx context.Context, want int) (queuestore.ClaimReply, *claim, error) {
	if ctx.Err() != nil {
		return queuestore.ClaimReply{}, nil, script.Cancelled(ctx)
	}
	made, call := c.prepare(queuestore.ClaimRequest{Want: want, Free: want})
	c.queue.Object.Client.Sender().Start(call.WithValues(ctx))
	reply, err := c.receive(ctx, made, call)
	return reply, made, err
}

// receive waits for the outcome of a call that has been started.
func (c *claimer) receive(ctx context.Context, made *claim, call *script.Call) (queuestore.ClaimReply, error) {
	text, err := call.Wait(ctx)
	made.received = time.Now()
	reply, err := c.queue.Claimed(ctx, made.ticket, call, text, err)
	if made.now, c.since = reply.Now, 0; reply.Labelled {
		c.since = reply.Now
	}
	if c.filing++; reply.Again > 0 || len(reply.Messages) > 0 || reply.Labelled {
		c.filing = 0
	}
	for range reply.Died {
		c.queue.ReportDeath(errors.New("the lease of a message's last attempt expired"))
	}
	return reply, err
}

// source knows when one stored queue may have messages. Of all clients that wait for a queue only one heeds
// its wake-ups, and the others stand by until they are called. See queuestore's lua/lib/idle.lua.
type source struct {
	claimer
	sub    *subscription
	name   string // among the idle clients
	aborts aborts

	// The hub sets these:
	woken      atomic.Bool
	standingBy atomic.Bool
	paused     atomic.Bool // the queue is, as far as the last notice or claim said

	// Guarded by the pool's mu:
	claiming   *request      // the one under way
	claimAt    time.Time     // when the queue may have something
	listed     bool          // Redis may have it among the idle clients
	worked     bool          // a claim has succeeded
	backlog    bool          // the last claim left messages behind
	retryPause time.Duration // after the last claim, if that failed

	returning      int // messages on their way to the head of the queue, where they must be before the next claim
	returningSince time.Time

	listening bool // only the pool's own goroutine knows
}

// request is a claim that a source has under way.
type request struct {
	*claim
	call       *script.Call
	want, free int
	rewinds    int  // of the subscription, when it was sent
	pauseHeard bool // when it was sent
}

func newSource(s *subscription, q *queuestore.Queue) *source {
	src := &source{claimer: claimer{queue: q}, sub: s, name: q.Object.Client.Ticket()}
	src.aborts.source = src
	return src
}

// due reports whether the queue may have a message.
func (s *source) due(now time.Time) bool {
	return !now.Before(s.claimAt) || s.retryPause == 0 && s.woken.Load()
}

// request returns the next claim, which only looks if want is zero.
func (s *source) request(now time.Time, want, free int) *request {
	if s.due(now) {
		s.claimAt = now
	}
	if s.woken.Store(false); s.sub.Handle != nil {
		s.queue.PutUpSignpost(now)
	}
	r := &request{want: want, free: free, rewinds: s.sub.rewinds, pauseHeard: s.paused.Load()}
	r.claim, r.call = s.prepare(queuestore.ClaimRequest{Want: want, Free: free, Waiter: s.name, Listed: s.listed})
	s.claiming = r
	return r
}

// answered takes in the reply to a request.
func (s *source) answered(r *request, reply queuestore.ClaimReply) {
	again, standBy := reply.Again, reply.Role == queuestore.StandBy
	switch stoodBy := s.standingBy.Swap(standBy); {
	case standBy && again > 0:
		again = queuestore.Never // the watcher knows when the next message is due
	case stoodBy:
		again = 0 // it has ignored any wake-up that came before this reply
	}
	if reply.Paused || r.pauseHeard {
		s.paused.Store(reply.Paused) // the reply is newer than that notice
	}
	s.claimAt, s.listed = r.received.Add(again), reply.Role != queuestore.Unlisted || reply.Paused
	s.worked, s.backlog, s.retryPause = true, reply.Again == 0, 0
}

// retryLater reports whether a consumer goes on after a failed claim, and sets when.
func (s *source) retryLater(err error) bool {
	s.retryPause = min(max(2*s.retryPause, minRetryPause), maxRetryPause)
	s.claimAt = time.Now().Add(s.retryPause)
	if errors.Is(err, script.ErrUnavailable) || errors.Is(err, script.ErrOutcomeUnknown) {
		return true
	}
	// Passwords, permissions and full disks get mended. A queue that is gone does not.
	gone := errors.Is(err, queuestore.ErrNoGroup) || strings.Contains(err.Error(), "WRONGTYPE")
	return s.worked && !gone && !errors.Is(err, script.ErrClosed)
}

// listen subscribes, unless it has. The caller does not hold mu, which the hub's goroutine takes.
func (s *source) listen() {
	if hub := s.queue.Object.Client.Hub(); !s.listening {
		s.listening = true
		if hub.ListenTo(s.queue.WakeChannel(), s); s.sub.Handle != nil {
			hub.Listen(s.queue.AbortChannel(), &s.aborts)
		}
	}
}

// forget ends what listen began.
func (s *source) forget() {
	if hub := s.queue.Object.Client.Hub(); s.listening {
		hub.Forget(s.queue.WakeChannel().Name, s)
		hub.Forget(s.queue.AbortChannel(), &s.aborts)
	}
}

// Message and Subscribed make a source a notify.Listener, for its wake-ups.
func (s *source) Message(payload string) {
	switch paused, called := queuestore.ParseWakeup(payload); {
	case paused:
		s.paused.Store(true)
	case called == s.name:
		s.standingBy.Store(false)
	case called != "" || s.standingBy.Load():
		return
	}
	s.Subscribed()
}

func (s *source) Subscribed() {
	s.woken.Store(true)
	s.sub.pool.progress.Notify()
}
