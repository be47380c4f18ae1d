package consume

import "time"

// dispatch gives out the free slots, and makes tasks of the groups that have one. It returns how many tasks
// it made. The caller holds mu.
func (p *Pool) dispatch(now time.Time) (made int) {
	if p.stopped {
		return 0
	}
	for _, s := range p.subs {
		s.giveBackStale(now)
		made += p.fill(s, now)
		// It keeps the slot of a group that is filling, and the others only while a claim may soon fill them.
		if spare := s.held - min(len(s.ready), 1); spare > 0 && !s.expects(now) {
			s.held, s.pass, p.used = s.held-spare, s.pass-float64(spare)/float64(s.Weight), p.used-spare
		}
	}
	for p.used < p.slots {
		s := p.choose(now)
		if s == nil {
			break
		}
		s.pass = max(s.pass, p.turn-1) // one that was idle has saved up little
		p.turn = max(p.turn, s.pass)
		s.held, s.pass, p.used = s.held+1, s.pass+1/float64(s.Weight), p.used+1
		made += p.fill(s, now)
	}
	return made
}

// fill makes tasks for the slots that a subscription holds.
func (p *Pool) fill(s *subscription, now time.Time) (made int) {
	for ; s.held > 0; made++ {
		group := s.nextGroup(now)
		if group == nil {
			break
		}
		s.held, s.running, s.unstarted = s.held-1, s.running+1, s.unstarted+1
		p.waiting = append(p.waiting, task{sub: s, group: group})
	}
	return made
}

// choose returns the subscription that gets the next slot, or nil. Those that have less than their share of
// the slots go first, so slow handlers cannot crowd out quick ones. Among equals the lowest pass does: each
// slot adds to it the inverse of the weight.
func (p *Pool) choose(now time.Time) (chosen *subscription) {
	weights := 0
	wanting := p.scratch[:0]
	for _, s := range p.subs {
		wants := s.wants(now)
		if wants {
			wanting = append(wanting, s)
		}
		if wants || s.running+s.held > 0 {
			weights += s.Weight
		}
	}
	p.scratch = wanting
	below := func(s *subscription) bool { return (s.running+s.held)*weights < s.Weight*p.slots }
	for _, s := range wanting {
		if chosen == nil || below(s) && !below(chosen) || below(s) == below(chosen) && s.pass < chosen.pass {
			chosen = s
		}
	}
	return chosen
}
