package script

import "sync"

// vetting keeps the writes of one round trip from running over a connection that is newer than the last survey,
// since that may lead to another server. go-redis replaces a closed connection without a word, and only its count
// of them shows that. So the verdict falls when it has taken a connection, and marshals the first sequence.
type vetting struct {
	sender   *Sender
	node     *node
	dials    uint32 // at the survey by which the round trip was composed; a later one may have found other facts
	surveyed bool   // for this very round trip
	once     sync.Once
	withheld bool
}

// withholds reports whether the frames are to leave without their sequences, so that their scripts do nothing.
func (v *vetting) withholds() bool {
	v.once.Do(func() {
		switch n, dials := v.node, v.sender.dials(v.node); {
		case dials == v.dials:
		case v.surveyed:
			n.dials.Store(dials)
		default:
			v.withheld = true
			n.known.Store(false)
		}
	})
	return v.withheld
}

// withheld reports whether the frame's last attempt left without its sequence.
func (f *frame) withheld() bool { return f.request.sequence.withheld.Load() }

// dials returns how many connections go-redis has ever made to a node, or zero if that is hidden.
func (s *Sender) dials(n *node) uint32 {
	rdb := s.inner
	if primary := n.client.Load(); primary != nil {
		rdb = primary
	} else if _, ok := rdb.(singleClient); !ok {
		return 0
	}
	stats := rdb.PoolStats()
	dials := stats.TotalConns + stats.StaleConns
	if pipelines := stats.PipelineStats; pipelines != nil {
		dials += pipelines.TotalConns + pipelines.StaleConns
	}
	return dials
}
