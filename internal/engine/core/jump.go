package core

import "sync/atomic"

// jumps tells of the jumps of a TestClock.
type jumps struct{ next atomic.Pointer[chan struct{}] }

func (c *Client) jumps() *jumps {
	return Attach(c, func() *jumps {
		j := new(jumps)
		j.next.Store(new(make(chan struct{})))
		return j
	})
}

// Jumped returns a channel that is closed once a test server's clock has next jumped. Await watches it.
func (c *Client) Jumped() <-chan struct{} { return *c.jumps().next.Load() }

// Jump tells the client that its server's clock has jumped.
func (c *Client) Jump() { close(*c.jumps().next.Swap(new(make(chan struct{})))) }

// InTransit counts work that has a lease in Redis which the renewer does not know yet, or no longer:
// +1 as it begins, and -1 as it ends. A jump of the clock would end such a lease.
func (c *Client) InTransit(change int) { c.transit.Add(int64(change)) }

// Quiet reports whether no call is under way, and no lease is in transit.
func (c *Client) Quiet() bool { return c.transit.Load() == 0 && c.Sender().Idle() }
