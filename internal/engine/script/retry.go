package script

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	firstPause = 5 * time.Millisecond
	lastPause  = 250 * time.Millisecond

	// A redirect is no failure, so the cluster client has this long to reload its map, whatever RetryFor says.
	followFor = time.Second
)

// The codes of error replies that are certain to have changed nothing. The first kind passes.
var (
	transientCodes = []string{"LOADING", "READONLY", "CLUSTERDOWN", "TRYAGAIN", "MASTERDOWN", "NOREPLICAS", "BUSY"}
	refusalCodes   = []string{"NOPERM", "NOAUTH", "OOM", "MISCONF", "WRONGTYPE", "MOVED", "ASK"}
)

// detourCodes concern one script or slot, while the server is well.
var detourCodes = []string{"NOSCRIPT", "CROSSSLOT", "MOVED", "ASK", "TRYAGAIN"}

// classify decides what follows a failed attempt, which was written to a connection so many times. It
// either fails the frame, or reports that it is to be sent again.
func (s *Sender) classify(f *frame, err error, writes int32) (again bool) {
	if errors.Is(err, errNewWitness) {
		f.soon = true
		return true
	}
	code := codeOf(err)
	if code == "" && errors.Is(err, context.Canceled) {
		err = errSilent // the sender interrupted it, not a caller
	}
	f.outage = !slices.Contains(detourCodes, code)
	// A hook that repeats a command shows only the last answer. Following a redirect repeats it harmlessly.
	written := writes > 0
	f.unsure = f.unsure || writes > 1 && f.outage
	if code == "NOSCRIPT" && !f.withSource {
		f.withSource, f.soon = true, true
		return true
	}
	redirected := (code == "MOVED" || code == "ASK") && s.cluster != nil
	f.soon, f.asked = false, false
	switch {
	case code == "CROSSSLOT" && !f.split:
		// A sharded service that looks like one server. It has run no attempt of this frame.
		s.layout.Store(oneSlot)
		f.unsure, f.soon = false, true
		return true
	case code == "CROSSSLOT":
		s.layout.Store(oneSlot)
		s.fail(f, ErrCrossSlot)
		return false
	case redirected:
		f.asked = code == "ASK"
		f.soon = f.asked && f.attempts < 3
	case slices.Contains(transientCodes, code) || redis.IsMaxClientsError(err):
	case code != "":
		// An error that is not known as a refusal may be a proxy's word for a lost reply.
		f.unsure = f.unsure || written && !slices.Contains(refusalCodes, code) && !isDenial(err)
		s.fail(f, f.located(err))
		return false
	default:
		f.unsure = f.unsure || written
	}
	// After a failover, go-redis reports what it has closed of the old primary as it reports its own end.
	if !errors.Is(err, redis.ErrClosed) {
		f.closed = 0
	} else if f.closed++; f.closed > 3 {
		s.fail(f, joined(ErrClosed, err))
		return false
	}
	if s.cluster != nil && code != "TRYAGAIN" && code != "ASK" {
		s.cluster.ReloadState(s.ctx)
	}
	following := f.closed > 0 || redirected && time.Since(f.calls[0].began) < followFor
	if !f.soon && !following && !s.worthRetrying(f) {
		s.fail(f, joined(ErrUnavailable, err))
		return false
	}
	if !redirected {
		for _, c := range f.calls {
			c.trouble.Store(&err)
		}
	}
	return true
}

// isDenial recognises the refusals that have no code: an ACL's inside a script, in the words of
// two versions, and Dragonfly's when it is full.
func isDenial(err error) bool {
	return slices.ContainsFunc([]string{"The user executing the script", "ACL failure in script", "Out of memory"},
		func(words string) bool { return strings.Contains(err.Error(), words) })
}

func isReply(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// codeOf returns the first word of an error reply, or "" for any other error.
func codeOf(err error) string {
	if !isReply(err) {
		return ""
	}
	code, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "ERR "), " ")
	return code
}

// isFinal reports whether the server will not run this command, as opposed to any command for now.
func isFinal(err error) bool {
	code := codeOf(err)
	return code != "" && code != "NOAUTH" && code != "WRONGPASS" && !slices.Contains(transientCodes, code) && !redis.IsMaxClientsError(err)
}

// isForbidden reports whether an error says that the user may not send the command, or that the server lacks it.
func isForbidden(err error) bool {
	text := strings.ToLower(err.Error())
	return isReply(err) && slices.ContainsFunc([]string{
		"noperm", "unknown command", "unsupported", "not support", "not allowed", "not available", "disabled",
		"invalid request", "wrong number of arguments",
	}, func(words string) bool { return strings.Contains(text, words) })
}

func (s *Sender) worthRetrying(f *frame) bool {
	firstLoss := f.unsure && !f.resent // a lost reply gets one resend, however long it took to notice
	f.resent = f.resent || f.unsure
	return !f.calls[0].noRetry && slices.ContainsFunc(f.calls, func(c *Call) bool {
		return c.wanted() && (firstLoss || time.Since(c.began) < s.RetryFor+s.grace(c))
	})
}

// retry sends frames again until each has an outcome.
func (s *Sender) retry(frames []*frame) {
	for pause := firstPause; len(frames) > 0; {
		// A write that may have run is resent as it was. Other frames are rebuilt without the calls that end meanwhile.
		var again, loose []*frame
		for _, f := range frames {
			if f.unsure && f.calls[0].writes() {
				again = append(again, f)
				continue
			}
			for _, c := range f.calls {
				c.unsend()
			}
			loose = append(loose, f)
		}
		if !slices.ContainsFunc(frames, func(f *frame) bool { return f.soon }) {
			select {
			case <-time.After(pause/2 + rand.N(pause/2)):
			case <-s.ctx.Done():
			}
			pause = min(2*pause, lastPause)
		}
		// This process may have been paused for so long that Redis no longer knows the original.
		again = slices.DeleteFunc(again, func(f *frame) bool {
			late := time.Since(f.calls[0].began) > MaxRetryFor+lastPause
			if late {
				s.fail(f, ErrUnavailable)
			}
			return late
		})
		for _, old := range loose {
			again = append(again, s.rebuild(old)...)
		}
		frames = s.attempt(again)
	}
}

// rebuild frames again the calls of a frame that has not run. If they are all still there they keep its
// sequence, in case a hook has hidden a lost reply behind a refused handshake.
func (s *Sender) rebuild(old *frame) []*frame {
	frames := s.frames(old.calls)
	for _, f := range frames {
		f.history = old.history
	}
	if len(frames) == 1 && len(frames[0].calls) == len(old.calls) && frames[0].slot == old.slot {
		frames[0].record = old.record
	} else {
		s.records.giveBack(old.record)
	}
	return frames
}

// fail gives every call of a frame the same error.
func (s *Sender) fail(f *frame, err error) {
	s.records.giveBack(f.record)
	if f.unsure && f.calls[0].writes() {
		err = joined(ErrOutcomeUnknown, err)
	}
	for _, c := range f.calls {
		s.finish(c, "", err)
	}
}
