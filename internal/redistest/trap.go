package redistest

import (
	"slices"
	"sync"
	"time"
)

type action int

const (
	dropRequest action = iota
	holdRequest
	stallRequest
	failRequest
	dropReply
	stallReply
)

// A Trap acts once, on the next command that it matches.
//
// Traps on replies let NOSCRIPT, MOVED, ASK and TRYAGAIN through, and wait for
// the attempt that runs. They do not act on connections that have subscribed.
type Trap struct {
	proxy  *Proxy
	action action
	match  Match
	after  int64  // the number of the last command before the trap was set
	answer string // for failRequest

	sprung   chan struct{}
	released chan struct{}
	release  func()
	reply    chan string // to a held request
}

// DropReply lets the command run, then cuts its connection instead of
// delivering the reply.
func (p *Proxy) DropReply(match Match) *Trap { return p.set(dropReply, match, "") }

// DropRequest cuts the command's connection before the server sees it.
func (p *Proxy) DropRequest(match Match) *Trap { return p.set(dropRequest, match, "") }

// HoldRequest cuts the command's connection, but keeps the command until
// [Trap.Deliver], so that it can arrive after the client's resend.
func (p *Proxy) HoldRequest(match Match) *Trap { return p.set(holdRequest, match, "") }

// StallRequest keeps the command, and those behind it on its connection, from
// the server until [Trap.Release].
func (p *Proxy) StallRequest(match Match) *Trap { return p.set(stallRequest, match, "") }

// StallReply lets the command run, and keeps the reply until [Trap.Release].
func (p *Proxy) StallReply(match Match) *Trap { return p.set(stallReply, match, "") }

// Fail answers the command with an error, such as "LOADING not yet", and does
// not run it.
func (p *Proxy) Fail(match Match, message string) *Trap { return p.set(failRequest, match, message) }

func (p *Proxy) set(action action, match Match, answer string) *Trap {
	t := &Trap{
		proxy: p, action: action, match: match, answer: answer,
		sprung: make(chan struct{}), released: make(chan struct{}), reply: make(chan string, 1),
	}
	t.release = sync.OnceFunc(func() { close(t.released) })
	p.locked(func() {
		t.after = p.requests
		p.traps = append(p.traps, t)
	})
	return t
}

// spring removes and returns the oldest trap for r or for its reply, if any.
func (p *Proxy) spring(r request, onReply bool) *Trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, t := range p.traps {
		if (t.action >= dropReply) == onReply && r.number > t.after && t.match(r.command) {
			p.traps = slices.Delete(p.traps, i, i+1)
			close(t.sprung)
			return t
		}
	}
	return nil
}

// Sprung is closed when the trap has caught a command.
func (t *Trap) Sprung() <-chan struct{} { return t.sprung }

// Wait fails the test unless the trap has sprung or does so within a minute.
func (t *Trap) Wait() {
	t.proxy.tb.Helper()
	select {
	case <-t.sprung:
	case <-time.After(patience):
		t.proxy.tb.Fatal("redistest: no command sprang the trap")
	}
}

// Release lets go of what the trap has stalled or held, or removes it if it
// has not sprung. It reports whether it had.
func (t *Trap) Release() (sprung bool) {
	t.proxy.locked(func() {
		t.proxy.traps = slices.DeleteFunc(t.proxy.traps, func(other *Trap) bool { return other == t })
	})
	t.release()
	select {
	case <-t.sprung:
		return true
	default:
		return false
	}
}

// Deliver sends a held request on the connection it came from, and returns the
// server's reply as RESP, or "" if the server has closed that connection.
func (t *Trap) Deliver() string {
	t.proxy.tb.Helper()
	t.Wait()
	t.Release()
	select {
	case reply := <-t.reply:
		return reply
	case <-time.After(patience):
		t.proxy.tb.Fatal("redistest: no reply to the held request")
		return ""
	}
}
