package script

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	minLanes = 2

	// A server that is further away gets one more lane for each laneDistance of round trip.
	laneDistance = 250 * time.Microsecond

	// Lanes that have been silent for this long may sit on dead connections, so one more opens.
	stuckAfter = 50 * time.Millisecond

	maxBatchCalls  = 256
	maxBatchWeight = 512 << 10

	maxParkedWorkers = 4
)

// The most lanes of each size class: as a rule, and while they are stuck. Together they leave go-redis's
// smallest default pool some connections for urgent calls, and bulk data cannot crowd out the rest on a slow link.
var (
	usualLanes = [sizeClasses]int{small: 8, medium: 4, large: 2}
	mostLanes  = [sizeClasses]int{small: 12, medium: 4, large: 2}
)

// node holds the lanes to one server, and what is known about it. A call waits only behind calls of its own size class, renewals
// behind no other calls, and other calls never behind a wait for replicas.
type node struct {
	plain, replicated [sizeClasses]lanes
	urgent            lanes

	client  atomic.Pointer[redis.Client] // of a cluster's primary
	dropped atomic.Pointer[time.Time]    // when its idle connections were last closed
	survey
	replicas
}

func newNode() *node {
	n := new(node)
	for class := range sizeClasses {
		n.plain[class].class, n.replicated[class].class = class, class
	}
	return n
}

// lanes sends a call at once while a lane is free, and gathers calls only while all are busy. A lane is
// one round trip at a time. There is no timer, so a lone caller pays nothing for batching.
type lanes struct {
	class sizeClass

	mu       sync.Mutex
	waiting  []*Call
	busy     int
	lastSent time.Time
}

func (s *Sender) lanesOf(c *Call, class sizeClass) *lanes {
	n := s.nodeOf(c.step.Keys[0], c.slot)
	switch {
	case c.urgent:
		return &n.urgent
	case c.writes() && s.awaited(n) > 0:
		return &n.replicated[class]
	}
	return &n.plain[class]
}

// open takes a lane if one is free. The caller holds mu.
func (l *lanes) open(s *Sender, now time.Time) bool {
	limit := min(minLanes+int(time.Duration(s.fastest.Load())/laneDistance), usualLanes[l.class])
	if l.busy >= limit && (l.busy >= mostLanes[l.class] || now.Sub(l.lastSent) < stuckAfter) {
		return false
	}
	l.busy++
	l.lastSent = now
	return true
}

// enter takes a lane for the calling goroutine, which must exit afterwards.
func (l *lanes) enter(s *Sender, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiting) == 0 && l.open(s, now)
}

// exit frees the caller's lane, or passes it to a worker if calls have gathered.
func (l *lanes) exit(s *Sender) {
	l.mu.Lock()
	idle := len(l.waiting) == 0
	if idle {
		l.busy--
	}
	l.mu.Unlock()
	if !idle {
		s.spawn(l)
	}
}

func (l *lanes) push(s *Sender, now time.Time, calls ...*Call) {
	l.mu.Lock()
	l.waiting = append(l.waiting, calls...)
	opened := len(l.waiting) > 0 && l.open(s, now)
	l.mu.Unlock()
	if opened {
		s.spawn(l)
	}
}

// requeue puts calls that have not run behind the others of their class.
func (s *Sender) requeue(calls []*Call) { s.enqueue(time.Now(), calls, (*Call).class) }

// enqueue gives each set of lanes its share of calls at once, so that they leave together.
func (s *Sender) enqueue(now time.Time, calls []*Call, class func(*Call) sizeClass) {
	byLanes := map[*lanes][]*Call{}
	for _, c := range calls {
		l := s.lanesOf(c, class(c))
		byLanes[l] = append(byLanes[l], c)
	}
	for l, calls := range byLanes {
		l.push(s, now, calls...)
	}
}

// unstick drops the calls that have expired while waiting, and opens a lane for the rest if all are stuck.
func (l *lanes) unstick(s *Sender, now time.Time) {
	l.mu.Lock()
	for len(l.waiting) > 0 && l.waiting[0].state.Load() == finished {
		l.waiting[0], l.waiting = nil, l.waiting[1:]
	}
	l.mu.Unlock()
	l.push(s, now)
}

// silent reports whether the last batch to leave has been under way for so long, and when it left.
func (l *lanes) silent(now time.Time, long time.Duration) (time.Time, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lastSent, l.busy > 0 && now.Sub(l.lastSent) > long
}

// drain sends batches until no call waits. Frames that fail are retried off the lane, so that one slot
// or connection in trouble holds up no other call. Only bulk data keeps its lane through an outage,
// or it would come to take the whole link and pool.
func (l *lanes) drain(s *Sender) {
	for {
		batch, heavier := l.take()
		if len(heavier) > 0 {
			s.requeue(heavier)
		} else if len(batch) == 0 {
			return
		}
		switch retry := s.attempt(s.frames(batch)); {
		case len(retry) == 0:
		case l.class > small && slices.ContainsFunc(retry, func(f *frame) bool { return f.outage }):
			s.retry(retry)
		default:
			go s.retry(retry)
		}
		if len(batch) > 1 {
			runtime.Gosched() // lets the callers that were just woken join the next batch
		}
	}
}

// take returns the next batch, and the calls that have turned out too heavy for these lanes. If there are
// neither, it frees the lane.
func (l *lanes) take() (batch, heavier []*Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		l.busy--
		l.waiting = nil
		return nil, nil
	}
	batch = l.waiting[:0]
	taken, room := 0, maxBatchWeight
	for ; taken < len(l.waiting) && len(batch) < maxBatchCalls; taken++ {
		c := l.waiting[taken]
		weight, share := c.weight()
		if classOf(weight) > l.class && !c.urgent {
			heavier = append(heavier, c)
			continue
		}
		if room -= share; room < 0 && len(batch) > 0 {
			break
		}
		batch = append(batch, c)
	}
	l.waiting, l.lastSent = l.waiting[taken:], time.Now()
	return slices.Clip(batch), heavier
}

// spawn has a worker drain a lane, a parked one if possible. A fresh goroutine would spend longer
// growing its stack than a batch spends in Go.
func (s *Sender) spawn(l *lanes) {
	select {
	case s.work <- l:
	default:
		go s.worker(l)
	}
}

func (s *Sender) worker(l *lanes) {
	for l != nil {
		l.drain(s)
		l = nil
		if s.parked.Add(1) <= maxParkedWorkers {
			select {
			case l = <-s.work:
			case <-s.ctx.Done():
			}
		}
		s.parked.Add(-1)
	}
}
