package script

import "github.com/redis/go-redis/v9"

// nodeOf returns the lanes to a call's server, so that one server in trouble holds up no call to another.
// It never waits for the network.
func (s *Sender) nodeOf(c *Call) *node {
	if s.cluster == nil || !s.mapped.Load() {
		return s.home
	}
	if s.bySlot[c.slot].Load() == nil {
		if _, err := s.primaryOf(c); err != nil {
			return s.home
		}
	}
	return s.bySlot[c.slot].Load()
}

// route picks the client for a frame on a cluster: the slot's primary, so that no read goes to a
// replica and WAIT follows its write. After a redirect it returns nil: the cluster client finds the way.
func (s *Sender) route(f *frame) (*redis.Client, error) {
	if f.redirected && !f.calls[0].replicate {
		return nil, nil
	}
	return s.primaryOf(f.calls[0])
}

func (s *Sender) primaryOf(c *Call) (*redis.Client, error) {
	primary, err := s.cluster.MasterForKey(s.attempts.Load(), c.step.Keys[0])
	if err != nil {
		return nil, err
	}
	n, ok := s.nodes.Load(primary.Options().Addr)
	if !ok {
		n, _ = s.nodes.LoadOrStore(primary.Options().Addr, newNode())
		s.mapped.Store(true)
	}
	s.bySlot[c.slot].Store(n.(*node))
	return primary, nil
}
