package redistest

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A Proxy carries a client's connections, to any number of servers, and
// injects faults into them. Its methods are safe for concurrent use.
//
// Conditions such as [Proxy.BlackHole] last until [Proxy.Heal]. A [Trap] acts
// on one command.
type Proxy struct {
	tb      testing.TB
	tls     *tls.Config // towards the servers; clients always speak plain text
	done    chan struct{}
	workers sync.WaitGroup

	pairMu sync.Mutex
	pairs  net.Listener // the far end of the connections that Dial returns

	mu         sync.Mutex
	closed     bool
	conditions conditions
	links      map[*link]struct{}
	accepted   int
	traps      []*Trap
	counters   []counter
	requests   int64 // numbers the commands, so that a trap ignores earlier ones
	oneSlot    bool
	moved      map[string]string // where new connections to an address go

	uploadFree, downloadFree time.Time // when a limited bandwidth can carry more
}

type conditions struct {
	refuse, blackHole, blackHolePubSub, dropMessages bool

	bandwidth int // bytes a second; zero for no limit
	delay     time.Duration
	stall     chan struct{} // closed by Heal
}

type counter struct {
	match Match
	n     *atomic.Int64
}

// NewProxy returns a healthy proxy. Connect to it through [Proxy.Dial] or
// [Proxy.Listen]; [Connect] does so for a topology.
func NewProxy(tb testing.TB) *Proxy {
	tb.Helper()
	pairs, err := net.Listen("tcp", loopback(0))
	check(tb, err)
	p := &Proxy{tb: tb, pairs: pairs, done: make(chan struct{}), links: map[*link]struct{}{}, moved: map[string]string{}}
	tb.Cleanup(func() {
		p.locked(func() { p.closed = true })
		close(p.done)
		_ = pairs.Close()
		p.cut(func(*link) bool { return true })
		p.workers.Wait()
	})
	return p
}

func (p *Proxy) locked(fn func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fn()
}

func (p *Proxy) current() conditions {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conditions
}

// Dial is a go-redis Dialer whose connections pass through the proxy.
func (p *Proxy) Dial(ctx context.Context, _, addr string) (net.Conn, error) {
	server, err := p.dialServer(ctx, addr)
	if err != nil {
		return nil, err
	}
	near, far, err := p.socketPair()
	if err != nil {
		_ = server.Close()
		return nil, err
	}
	p.serve(far, server)
	return dialed{near.(*net.TCPConn), server.RemoteAddr()}, nil
}

// dialed is a real socket, as go-redis peeks at those to check their health.
// It gives the server's address, by which a Sentinel client sorts connections.
type dialed struct {
	*net.TCPConn
	server net.Addr
}

func (d dialed) RemoteAddr() net.Addr { return d.server }

func (p *Proxy) dialServer(ctx context.Context, addr string) (net.Conn, error) {
	if p.current().refuse {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	p.locked(func() { addr = cmp.Or(p.moved[addr], addr) })
	if p.tls != nil {
		return (&tls.Dialer{Config: p.tls}).DialContext(ctx, "tcp", addr)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", addr)
}

func (p *Proxy) socketPair() (near, far net.Conn, err error) {
	p.pairMu.Lock()
	defer p.pairMu.Unlock()
	select {
	case <-p.done:
		return nil, nil, net.ErrClosed
	default:
	}
	if near, err = net.Dial("tcp", p.pairs.Addr().String()); err != nil {
		return nil, nil, err
	}
	for {
		if far, err = p.pairs.Accept(); err != nil {
			_ = near.Close()
			return nil, nil, err
		}
		if far.RemoteAddr().String() == near.LocalAddr().String() {
			return near, far, nil
		}
		_ = far.Close() // meant for whoever had this port before
	}
}

// Listen returns a new address that leads through the proxy to the server at
// target, for clients that take no Dialer, such as a child process.
func (p *Proxy) Listen(target string) string {
	p.tb.Helper()
	l, err := net.Listen("tcp", loopback(0))
	check(p.tb, err)
	p.tb.Cleanup(func() { _ = l.Close() })
	p.workers.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			if server, err := p.dialServer(context.Background(), target); err != nil {
				_ = client.Close()
			} else {
				p.serve(client, server)
			}
		}
	})
	return l.Addr().String()
}

// Cut closes every open connection. New ones work.
func (p *Proxy) Cut() { p.cut(func(l *link) bool { return !l.held.Load() }) }

// CutPubSub closes the connections that have subscribed.
func (p *Proxy) CutPubSub() { p.cut(func(l *link) bool { return l.pubSub.Load() }) }

func (p *Proxy) cut(which func(*link) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		if which(l) {
			l.close()
			delete(p.links, l)
		}
	}
}

// Refuse closes every open connection and refuses new ones.
func (p *Proxy) Refuse() {
	p.locked(func() { p.conditions.refuse = true })
	p.Cut()
}

// BlackHole silently discards everything, in both directions, on old and new
// connections.
func (p *Proxy) BlackHole() { p.locked(func() { p.conditions.blackHole = true }) }

// BlackHolePubSub is [Proxy.BlackHole] for connections that subscribe.
func (p *Proxy) BlackHolePubSub() { p.locked(func() { p.conditions.blackHolePubSub = true }) }

// SilencePubSub black-holes the connections that have subscribed so far, for
// good. A client that notices and reconnects is well again.
func (p *Proxy) SilencePubSub() {
	p.locked(func() {
		for l := range p.links {
			l.silent.Store(l.pubSub.Load())
		}
	})
}

// Silence black-holes the open connections for good, as a NAT does that has forgotten them. New ones work.
func (p *Proxy) Silence() {
	p.locked(func() {
		for l := range p.links {
			l.silent.Store(true)
		}
	})
}

// Move leads new connections for one address to another, as a change in DNS does. Open ones stay.
func (p *Proxy) Move(from, to string) { p.locked(func() { p.moved[from] = to }) }

// DropMessages discards published messages, while subscribing and pings work.
func (p *Proxy) DropMessages() { p.locked(func() { p.conditions.dropMessages = true }) }

// Stall holds everything up and loses nothing: after Heal, even requests whose
// sender has long given up reach the server.
func (p *Proxy) Stall() {
	p.locked(func() {
		if p.conditions.stall == nil {
			p.conditions.stall = make(chan struct{})
		}
	})
}

// Delay adds d to every round trip, by delaying what servers send. A reply
// that is already being delayed stays so after Heal.
func (p *Proxy) Delay(d time.Duration) { p.locked(func() { p.conditions.delay = d }) }

// Heal ends all conditions, and closes the connections that lost data in a
// black hole. Traps stay set.
func (p *Proxy) Heal() {
	p.locked(func() {
		if p.conditions.stall != nil {
			close(p.conditions.stall)
		}
		p.conditions = conditions{}
	})
	p.cut(func(l *link) bool { return l.gapped.Load() && !l.held.Load() })
}

// RefuseCrossSlot answers CROSSSLOT from now on to scripts whose keys differ
// in their hash tags, like a sharded service that calls itself standalone.
func (p *Proxy) RefuseCrossSlot() { p.locked(func() { p.oneSlot = true }) }

// Count returns a function that tells how many matching commands the client
// has sent since Count was called, whatever became of them.
func (p *Proxy) Count(match Match) func() int {
	n := new(atomic.Int64)
	p.locked(func() { p.counters = append(p.counters, counter{match, n}) })
	return func() int { return int(n.Load()) }
}

// Connections counts a proxy's connections.
type Connections struct {
	Open   int
	PubSub int // those of Open that have subscribed
	Total  int // ever made
}

// Connections returns the present counts.
func (p *Proxy) Connections() Connections {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := Connections{Total: p.accepted}
	for l := range p.links {
		if !l.held.Load() {
			counts.Open++
		}
		if l.pubSub.Load() {
			counts.PubSub++
		}
	}
	return counts
}
