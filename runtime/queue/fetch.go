package queue

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/runtime"
)

const (
	// A consumer claims ahead what it finished in about this long, or in a few round trips.
	aheadPeriod = 10 * time.Millisecond

	// staleAfter is when a message that was claimed ahead and not started goes back.
	staleAfter = 200 * time.Millisecond

	// ackDelay is how long acks wait for a claim to go with, while there are messages in hand.
	ackDelay = 2 * time.Millisecond

	// The pause after a failed claim doubles between these.
	minRetryPause = 250 * time.Millisecond
	maxRetryPause = time.Second
)

// pace counts the messages that a consumer finished in the last one or two periods.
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

// fetcher is what only a consumer's own goroutine knows.
type fetcher struct {
	claimAt   time.Time // when the queue may have something
	needsFree bool      // its first message is a redelivery, which waits for a free worker
	roundTrip time.Duration
	ackedAt   time.Time

	worked     bool          // a claim has succeeded
	retryPause time.Duration // after the last claim, if that failed
}

// fetch claims messages for the workers, until ctx ends or claiming fails for good. Acks go with
// the next claim, and leave by themselves only when there is none to make.
func (c *consumer[V]) fetch(ctx context.Context) error {
	var (
		f     fetcher
		o     = &c.engine.obj
		timer = time.NewTimer(time.Hour)
	)
	defer timer.Stop()
	c.wakeups.listen()

	// This context ends on Close too, so that Close need not wait for a claim that is stuck.
	claiming, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.Client.Closing(), cancel)()

	for claiming.Err() == nil {
		p := c.plan(&f, time.Now())
		if p.want > 0 {
			if err := c.claim(claiming, &f, p); err != nil && claiming.Err() == nil {
				if !f.retryLater(err) {
					return err
				}
				o.Warn("claim failed", err)
			}
			continue
		}
		if len(p.acks) > 0 {
			o.Client.Sender().Start(p.acks...)
		}
		timer.Reset(p.sleep)
		select {
		case <-c.wakeups.signal:
			if f.retryPause == 0 {
				f.claimAt = time.Time{}
			}
		case <-c.progress:
		case <-timer.C:
		case <-claiming.Done():
		}
	}
	return runtime.ErrClosed
}

// retryLater reports whether a consumer goes on after a failed claim, and sets when.
func (f *fetcher) retryLater(err error) bool {
	f.retryPause = min(max(2*f.retryPause, minRetryPause), maxRetryPause)
	f.claimAt = time.Now().Add(f.retryPause)
	if errors.Is(err, runtime.ErrUnavailable) || errors.Is(err, runtime.ErrOutcomeUnknown) {
		return true
	}
	// Passwords, permissions and full disks get mended. A queue that is gone does not.
	gone := errors.Is(err, ErrNoGroup) || strings.Contains(err.Error(), "WRONGTYPE")
	return f.worked && !gone && !errors.Is(err, runtime.ErrClosed)
}

// fetchPlan is what a consumer does next: claim, or else sleep.
type fetchPlan struct {
	acks       []*script.Call
	want, free int
	rewinds    int
	sleep      time.Duration
}

func (c *consumer[V]) plan(f *fetcher, now time.Time) fetchPlan {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.giveBackStale()
	p := fetchPlan{rewinds: c.rewinds, sleep: time.Hour}
	p.want, p.free = c.claimSize(f, now)
	if c.maxAhead == 0 && p.want > 0 && len(c.ready) > 0 {
		// Workers are about to start these. If they are quick, one claim then serves them all.
		return fetchPlan{sleep: ackDelay / 2}
	}
	unblocking := len(c.finished) > 0 && f.retryPause == 0 && c.engine.ackMayUnblock()
	if p.want > 0 && now.Before(f.claimAt) && !unblocking {
		p.want, p.sleep = 0, f.claimAt.Sub(now)
	}
	if p.want > 0 || len(c.ready) == 0 || now.Sub(f.ackedAt) >= ackDelay {
		p.acks, f.ackedAt = c.pendingAcks(), now
	}
	if len(c.ready) > 0 {
		p.sleep = min(p.sleep, staleAfter/4)
	}
	if len(c.finished) > 0 {
		p.sleep = min(p.sleep, ackDelay)
	}
	return p
}

// claimSize says how many messages to claim, and how many workers are free. The caller holds mu.
func (c *consumer[V]) claimSize(f *fetcher, now time.Time) (want, free int) {
	free = c.workers - c.busy - len(c.ready)
	ahead := min(c.maxAhead, c.pace.recent(now, min(max(aheadPeriod, 2*f.roundTrip), staleAfter/4)))
	if c.redelivered > 0 {
		ahead = 0 // if it kills the process, those claimed ahead would lose an attempt
	}
	c.lowWater = ahead / 2
	switch {
	case c.returning > 0, c.suspects > 0:
		return 0, 0
	case free <= 0 && (f.needsFree || free+ahead < ahead/2):
		return 0, 0
	}
	return free + ahead, min(max(free, 0), maxClaim)
}

// claim makes one request, and hands the workers what it won.
func (c *consumer[V]) claim(ctx context.Context, f *fetcher, p fetchPlan) error {
	c.engine.obj.Client.InTransit(+1)
	defer c.engine.obj.Client.InTransit(-1)
	var ds []*Delivery[V]
	c.holdNews()
	defer func() { c.passNews(ds) }()
	claim := c.engine.newClaim(p.free, c.wakeups)
	pauseHeard := c.wakeups.paused.Load()
	messages, err := claim.send(ctx, p.want, p.acks...)
	if err != nil {
		return err
	}
	if claim.paused || pauseHeard {
		c.wakeups.paused.Store(claim.paused) // the reply is newer than that notice
	}
	f.worked, f.retryPause = true, 0
	f.claimAt, f.roundTrip, f.needsFree = claim.nextClaim(), time.Since(claim.sent), claim.again < 0

	ds = make([]*Delivery[V], len(messages))
	enclosing := watchdog.Enclosing(ctx)
	for i, m := range messages {
		ds[i] = newDelivery[V](ctx, claim, m, enclosing)
		ds[i].lease.consumed, ds[i].lease.ahead = true, i >= p.free
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range ds {
		c.count(&d.lease, +1)
	}
	c.ready = append(c.ready, ds...)
	if c.rewinds != p.rewinds || ctx.Err() != nil {
		f.claimAt = time.Time{}
		c.engine.obj.Client.Sender().Start(c.giveBack()...)
		return nil
	}
	c.startWorkers()
	for range min(len(ds), len(c.started)-c.busy) {
		c.arrived.Signal()
	}
	return nil
}
