package lock

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/runtime"
)

const (
	// A server gets no new requests while it has maxLag more in flight than a majority has, and has
	// been quiet for stalledAfter. Callers do not wait for it, so nothing else would slow their pace.
	maxLag       = 256
	stalledAfter = 50 * time.Millisecond

	// maxBacklog bounds the lag of a server that answers, and the requests to one that is silent.
	maxBacklog = 8192
)

var errBehind = fmt.Errorf("%w: it has not answered earlier requests", runtime.ErrUnavailable)

// quorumServers is the quorum servers of one client, and how well each is answering.
type quorumServers struct {
	servers  []core.Server
	majority int
	process  string

	mu      sync.Mutex
	backlog []int       // requests without an outcome
	asked   []time.Time // since when an answer has been due; zero if none is
}

func quorumServersOf(c *core.Client) *quorumServers {
	return core.Attach(c, func() *quorumServers {
		n := len(c.Quorum())
		return &quorumServers{servers: c.Quorum(), majority: n/2 + 1, process: pidAndHost(), backlog: make([]int, n), asked: make([]time.Time, n)}
	})
}

func (p *quorumServers) hubs() (all []*notify.Hub) {
	for _, server := range p.servers {
		all = append(all, server.Hub)
	}
	return all
}

// trySend is send, unless server i is too far behind.
func (p *quorumServers) trySend(b *watchdog.Batch, i int, call *script.Call, done func(string, error)) bool {
	p.mu.Lock()
	behind := false
	if backlog := p.backlog[i]; backlog > maxLag {
		lag := backlog - slices.Sorted(slices.Values(p.backlog))[p.majority-1]
		quiet := time.Since(p.asked[i])
		behind = lag > maxLag && quiet > stalledAfter || lag > maxBacklog || backlog > maxBacklog && quiet > silentAfter
	}
	p.mu.Unlock()
	if !behind {
		p.send(b, i, call, done)
	}
	return !behind
}

// send starts a call to server i, as part of b if there is one.
func (p *quorumServers) send(b *watchdog.Batch, i int, call *script.Call, done func(string, error)) {
	p.mu.Lock()
	if p.backlog[i]++; p.asked[i].IsZero() {
		p.asked[i] = time.Now()
	}
	p.mu.Unlock()

	call.Then(func(reply string, err error) {
		p.ended(i, voteOf(reply, err).kind != failed)
		done(reply, err)
	})
	if b != nil {
		b.Add(p.servers[i].Sender, call)
	} else {
		p.servers[i].Sender.Start(call)
	}
}

func (p *quorumServers) ended(i int, answered bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.backlog[i]--; {
	case p.backlog[i] == 0:
		p.asked[i] = time.Time{}
	case answered:
		p.asked[i] = time.Now()
	}
}

// quiet returns for how long server i has owed an answer without giving any.
func (p *quorumServers) quiet(i int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.asked[i].IsZero() {
		return 0
	}
	return time.Since(p.asked[i])
}
