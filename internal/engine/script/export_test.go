package script

import "time"

// SurveyOnlyForCalls keeps the timer of the surveys from starting.
func (s *Sender) SurveyOnlyForCalls() { s.home.surveying.Store(true) }

// Survey asks the server about itself now.
func (s *Sender) Survey() error { return s.survey(s.home) }

// Withholds makes one attempt of a call, and reports whether its frame left without a sequence.
func (s *Sender) Withholds(c *Call) bool {
	s.admit(c, time.Now())
	retry := s.attempt(s.frames([]*Call{c}))
	return len(retry) == 1 && retry[0].withheld()
}

// BeginShortage notes a WAIT that no replica has confirmed.
func (s *Sender) BeginShortage() { s.fellShort(s.home, 0, "", time.Now(), true) }

// InShortage reports whether the time is running after which writes wait for fewer replicas.
func (s *Sender) InShortage() bool {
	s.home.replicas.mu.Lock()
	defer s.home.replicas.mu.Unlock()
	return s.home.short != nil
}

// CloseIdle closes go-redis's idle connections.
func (s *Sender) CloseIdle() { s.closeIdle(s.home) }

// HasDroppedIdle reports whether a failure has made the sender close them.
func (s *Sender) HasDroppedIdle() bool { return s.home.dropped.Load() != nil }
