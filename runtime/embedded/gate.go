package embedded

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alicebob/miniredis/v2/server"
)

// idleTick is how often the clock ticks when no command makes it.
const idleTick = 250 * time.Millisecond

// info tells clients what miniredis leaves out: that there is no replica, and that no key is evicted.
const info = "# Memory\r\nmaxmemory:0\r\nmaxmemory_policy:noeviction\r\n\r\n# Replication\r\nrole:master\r\nconnected_slaves:0\r\n"

// A gate lets commands in one at a time and ticks the clock before each, so
// that every command, a whole script included, has an instant of its own.
type gate struct {
	server  *server.Server
	clock   *clock
	peers   sync.Map                    // the *server.Peer of every connection
	running atomic.Pointer[server.Peer] // whose command holds mu

	mu     sync.Mutex // guards clock and the fields below
	idle   *time.Timer
	closed bool
}

func openGate(srv *server.Server, clock *clock) *gate {
	g := &gate{server: srv, clock: clock}
	g.between(func() { g.idle = time.AfterFunc(idleTick, g.tickIdle) })
	srv.SetPreHook(g.admit)
	return g
}

func (g *gate) tickIdle() {
	g.between(func() {
		g.clock.tick()
		g.idle.Reset(idleTick)
	})
}

// between runs fn while no command runs, unless the gate is closed.
func (g *gate) between(fn func()) (ran bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return false
	}
	fn()
	return true
}

// close turns away all further commands: miniredis panics on a script that
// starts while it shuts down.
func (g *gate) close() {
	g.between(func() {
		g.closed = true
		g.idle.Stop()
	})
}

// admit is miniredis's pre-hook, and reports whether it dealt with the command.
// It sees a client's command twice, the second time from its own Dispatch, and
// also every command that a script calls.
func (g *gate) admit(peer *server.Peer, cmd string, args ...string) bool {
	if g.running.Load() == peer || !g.isConnection(peer) {
		g.clock.compensate(cmd, args)
		return false
	}
	if cmd == "INFO" && len(args) == 0 {
		peer.WriteBulk(info)
		return true
	}
	handled := true
	admitted := g.between(func() {
		g.clock.tick()
		if handled = !mayBlock(cmd); handled {
			g.running.Store(peer)
			defer g.running.Store(nil)
			g.server.Dispatch(peer, append([]string{cmd}, unpaged(cmd, args)...))
		}
	})
	if !admitted {
		peer.Close()
	}
	return handled
}

// isConnection tells a client from the peer that miniredis makes up for each
// call in a script. Only a client starts without a context.
func (g *gate) isConnection(peer *server.Peer) bool {
	if _, known := g.peers.Load(peer); known || peer.Ctx != nil {
		return known
	}
	g.peers.Store(peer, nil)
	peer.OnDisconnect(func() { g.peers.Delete(peer) })
	return true
}

// mayBlock reports whether cmd can wait for another client's command, which
// the gate must then let in.
func mayBlock(cmd string) bool {
	switch cmd {
	case "BLPOP", "BRPOP", "BLMOVE", "BLMPOP", "BRPOPLPUSH", "BZPOPMIN", "BZPOPMAX", "BZMPOP", "XREAD", "XREADGROUP":
		return true
	}
	return false
}

// unpaged makes a scan return everything at once. miniredis's cursor is an
// offset, so a paged scan would skip members when earlier ones are removed.
func unpaged(cmd string, args []string) []string {
	if n := len(args); (cmd == "SSCAN" || cmd == "HSCAN") && n >= 4 && strings.EqualFold(args[n-2], "count") {
		return args[:n-2]
	}
	return args
}
