package script

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	sweepEvery = stuckAfter

	// defaultReadTimeout is go-redis's, and stands in where the client has none or hides it.
	defaultReadTimeout = 5 * time.Second
)

var errSilent = errors.New("no connection or reply came in time")

// pending lists the calls that have no outcome yet, oldest first. A timer runs while there are any.
type pending struct {
	mu             sync.Mutex
	oldest, newest *Call
	timer          *time.Timer
	armed          time.Time // when the timer was set; zero if it is not
}

func (p *pending) add(c *Call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.older = p.newest; c.older == nil {
		p.oldest = c
	} else {
		c.older.newer = c
	}
	p.newest = c
	if p.armed.IsZero() {
		p.armed = c.began
		p.timer.Reset(sweepEvery)
	}
}

func (p *pending) remove(c *Call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.older == nil {
		p.oldest = c.newer
	} else {
		c.older.newer = c.newer
	}
	if c.newer == nil {
		p.newest = c.older
	} else {
		c.newer.older = c.older
	}
	c.older, c.newer = nil, nil
}

func (p *pending) empty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.oldest == nil
}

// before returns the calls that began before t.
func (p *pending) before(t time.Time) (calls []*Call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := p.oldest; c != nil && c.began.Before(t); c = c.newer {
		calls = append(calls, c)
	}
	return calls
}

// rearm sets the timer again if calls are pending, and returns when it was last set.
func (p *pending) rearm(now time.Time) (last time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	last, p.armed = p.armed, time.Time{}
	if p.oldest != nil {
		p.armed = now
		p.timer.Reset(sweepEvery)
	}
	return last
}

// sweep ends the calls that are too old, and gets those going that wait behind stuck lanes.
func (s *Sender) sweep() {
	now := time.Now()
	// Ages count up to the sweep before, so that a process that was paused first reads what has arrived.
	asOf := s.pending.rearm(now)
	if s.ctx.Err() != nil {
		s.failPending()
		return
	}
	// A call is sent for the last time early enough for its reply to come within the limit.
	sendWithin := max(s.RetryFor, s.readTimeout)
	answerWithin := s.RetryFor + s.readTimeout + lastPause
	interrupt := false
	for _, c := range s.pending.before(asOf.Add(-sendWithin)) {
		cause := errSilent
		if trouble := c.trouble.Load(); trouble != nil {
			cause = *trouble
		}
		age := asOf.Sub(c.began)
		if age < sendWithin+s.grace(c) {
			continue
		}
		err := fmt.Errorf("%w: gave up after %v: %w", ErrUnavailable, age.Round(time.Millisecond), cause)
		if age > answerWithin+s.grace(c) {
			s.giveUp(c, err)
			interrupt = true
		} else if c.state.CompareAndSwap(unsent, finished) {
			s.report(c, unsent, "", err)
		}
	}
	if interrupt {
		s.interrupt()
	}
	s.home.unstick(s, now)
	s.nodes.Range(func(_, n any) bool {
		n.(*node).unstick(s, now)
		return true
	})
}

func (n *node) unstick(s *Sender, now time.Time) {
	if sent, silent := n.urgent.silent(now, silentAfter+4*time.Duration(s.fastest.Load())); silent && !s.holding(now) {
		go s.dropIdle(n, sent)
	}
	n.urgent.unstick(s, now)
	for class := range sizeClasses {
		n.plain[class].unstick(s, now)
		n.replicated[class].unstick(s, now)
	}
}

func (s *Sender) failPending() {
	for _, c := range s.pending.before(time.Now().Add(time.Nanosecond)) {
		s.giveUp(c, ErrClosed)
	}
}

// giveUp fails a call wherever it is.
func (s *Sender) giveUp(c *Call, err error) {
	was := c.state.Swap(finished)
	if (was == sent || was == abandoned) && c.writes() {
		err = joined(ErrOutcomeUnknown, err)
	}
	if was != finished {
		s.report(c, was, "", err)
	}
}

// interruptible is the context under which attempts are made.
type interruptible struct {
	context.Context
	cancel context.CancelFunc
}

// interrupt ends the attempts that still wait for a connection. Those with time left are made again.
func (s *Sender) interrupt() {
	ctx, cancel := context.WithCancel(s.ctx)
	if old := s.attempts.Swap(&interruptible{ctx, cancel}); old != nil {
		old.cancel()
	}
}
