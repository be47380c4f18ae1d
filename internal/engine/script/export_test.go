package script

// SurveyOnlyForCalls keeps the timer of the surveys from starting.
func (s *Sender) SurveyOnlyForCalls() { s.home.surveying.Store(true) }

// Survey asks the server about itself now.
func (s *Sender) Survey() error { return s.survey(s.home) }

// CloseIdle closes go-redis's idle connections.
func (s *Sender) CloseIdle() { s.closeIdle(s.home) }
