package core

import "sync"

// jumps tells of the jumps of a TestClock.
type jumps struct {
	mu   sync.Mutex
	next chan struct{}
}

func (c *Client) jumps() *jumps {
	return Attach(c, func() *jumps { return &jumps{next: make(chan struct{})} })
}

// Jumped returns a channel that is closed once a test server's clock has next jumped. It is for
// those who sleep until a time on Redis's clock without listening to the hub.
func (c *Client) Jumped() <-chan struct{} {
	j := c.jumps()
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.next
}

// Jump tells the client that its server's clock has jumped.
func (c *Client) Jump() {
	j := c.jumps()
	j.mu.Lock()
	defer j.mu.Unlock()
	close(j.next)
	j.next = make(chan struct{})
}

// InTransit counts work that has a lease in Redis which the renewer does not know yet, or no longer:
// +1 as it begins, and -1 as it ends. A jump of the clock would end such a lease.
func (c *Client) InTransit(change int) { c.transit.Add(int64(change)) }

// Quiet reports whether no call is under way, and no lease is in transit.
func (c *Client) Quiet() bool { return c.transit.Load() == 0 && c.Sender().Idle() }
