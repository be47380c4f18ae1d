package embedded

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
)

var errStaged = errors.New("the test took it away")

// client is a go-redis client through which a runtime learns of the server's jumps.
type client struct {
	*redis.Client
	server *Server
}

// Follow makes a client a core.TestClock.
func (c *client) Follow(follower *core.Client) (stop func()) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers[follower] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.followers, follower)
	}
}

func (s *Server) following() []*core.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.followers))
}

// Advance moves the server's clock forward by d, so that TTLs, delays and
// backoffs run out together, and wakes the consumers and waiters of the stores
// made from [Server.Client]. Their holds and deliveries stay, as renewal would
// have kept them; a hold with a fixed lease ages by d. A negative d does nothing.
//
// Go's own clock does not move, and neither do the deadlines of contexts.
func (s *Server) Advance(d time.Duration) {
	if d <= 0 {
		return
	}
	followers := s.following()
	for _, c := range followers {
		awaitQuiet(c)
		c.Renewer().Skip(d)
		awaitQuiet(c) // for what was settled meanwhile
	}
	s.gate.between(func() { s.clock.advance(d) })
	for _, c := range followers {
		c.Hub().WakeAll()
		c.Jump()
	}
}

// Now returns the time on the server's clock, which is ahead of Go's by all that it has been advanced.
func (s *Server) Now() (now time.Time) {
	s.gate.between(func() {
		s.clock.tick()
		now = s.clock.now
	})
	return now
}

// awaitQuiet lets a client's claims and acks arrive. The lease of a message that is on its way is not
// being renewed, so the jump would end it. A client that is busy without a break is not waited for long.
func awaitQuiet(c *core.Client) {
	const step, most = 100 * time.Microsecond, 250 * time.Millisecond
	for began := time.Now(); !c.Quiet() && time.Since(began) < most; {
		time.Sleep(step)
	}
}

// LoseLeases makes the stores made from [Server.Client] lose every lock and
// message that they hold, as a network partition would. The contexts of the
// holds have ended when it returns. To take away one lock, use its ForceUnlock.
func (s *Server) LoseLeases() {
	for _, c := range s.following() {
		c.Renewer().LoseAll(errStaged)
	}
}
