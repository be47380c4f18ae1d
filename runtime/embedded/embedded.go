// Package embedded runs a Redis stand-in inside the process, for demos and
// unit tests. It is miniredis with a clock that ticks and can be advanced.
//
// The server listens on a loopback port without a password and keeps its data
// in memory only. It is far slower than Redis and not meant for production.
package embedded

import (
	"fmt"
	"sync"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
)

// A Server is a running in-process server. It is safe for concurrent use.
type Server struct {
	mini  *miniredis.Miniredis
	addr  string
	clock *clock
	gate  *gate

	mu        sync.Mutex
	clients   []*redis.Client
	followers map[*core.Client]struct{}
	closed    bool
}

// Start starts an empty server. The caller must close it.
func Start() (*Server, error) {
	mini := miniredis.NewMiniRedis()
	if err := mini.Start(); err != nil {
		return nil, fmt.Errorf("embedded: start server: %w", err)
	}
	clock := newClock(mini)
	return &Server{
		mini: mini, addr: mini.Addr(), clock: clock, gate: openGate(mini.Server(), clock),
		followers: map[*core.Client]struct{}{},
	}, nil
}

// TB is the part of testing.TB that [ForTest] uses.
type TB interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
}

// ForTest starts an empty server that is closed when the test ends.
func ForTest(tb TB) *Server {
	tb.Helper()
	s, err := Start()
	if err != nil {
		tb.Fatalf("%v", err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Addr returns the host and port on which the server listens.
func (s *Server) Addr() string { return s.addr }

// Client returns a new client of the server, which [Server.Close] also closes.
func (s *Server) Client() redis.UniversalClient {
	rdb := redis.NewClient(&redis.Options{Addr: s.addr})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		_ = rdb.Close() // the port may be someone else's by now
	} else {
		s.clients = append(s.clients, rdb)
	}
	return &client{rdb, s}
}

// Close closes the server's clients and stops it. Further calls do nothing.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	s.closed = true
	for _, rdb := range s.clients {
		_ = rdb.Close() // its user may have closed it already
	}
	s.clients = nil
	s.gate.close()
	s.mini.Close()
}
