package limit

import (
	"sync"
	"time"
)

// farthest is the longest round trip that counts as distance. Of a longer one, the rest counts as a late reply.
const farthest = 250 * time.Millisecond

// serverClock turns Redis's times into local ones. Each reply bounds the moment at which Redis's clock
// showed zero. Only the tightest bounds count, so a late reply moves nothing.
type serverClock struct {
	mu               sync.Mutex
	earliest, latest time.Time
	late             [2]time.Duration // the last two replies
}

// observe takes a time that Redis read between sent and received. It reports whether that is both slow
// and the only evidence, so that a second reading is worth its round trip.
func (c *serverClock) observe(sent, received time.Time, now time.Duration) (vague bool) {
	earliest, latest := sent.Add(-now), received.Add(-now)
	c.mu.Lock()
	defer c.mu.Unlock()
	// If the bounds contradict each other, the clock has drifted or jumped, or is another server's.
	fresh := earliest.After(c.latest) || latest.Before(c.earliest)
	if fresh || earliest.After(c.earliest) {
		c.earliest = earliest
	}
	if fresh || latest.Before(c.latest) {
		c.latest = latest
	}
	c.late = [2]time.Duration{c.late[1], latest.Sub(c.earliest) - c.doubt()}
	return fresh && received.Sub(sent) > farthest
}

// doubt is how far off the clock may be. The caller holds mu.
func (c *serverClock) doubt() time.Duration { return min(c.latest.Sub(c.earliest), farthest) }

// zero returns when Redis's clock showed zero, and how far off that may be.
func (c *serverClock) zero() (time.Time, time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.earliest.Add(c.doubt()), c.doubt()
}

// lead returns how far ahead a turn must lie for the news of it to come in time. It is zero unless
// replies keep coming late.
func (c *serverClock) lead() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if late := min(c.late[0], c.late[1]); late > minLeeway/2 {
		return late
	}
	return 0
}
