package cache

import (
	"slices"
	"sync/atomic"
	"time"
)

const (
	// trustFor is how long the cache serves after it has asked for a version that it has caught up with.
	trustFor = 1500 * time.Millisecond

	// noticeGrace is how far a notice may lag behind a reply before it counts as lost.
	noticeGrace = 250 * time.Millisecond

	// maxSilence is half the life of a version key. Within it, a version that is still missing cannot
	// have come and gone.
	maxSilence = 5 * time.Minute

	maxAwaited = 256
)

// scope is what the cache knows of one version key. Its entries have had the notices of an unbroken
// chain of versions, from first to version. When that chain breaks, a new scope takes its place, and
// its entries are never served again.
type scope struct {
	key          string
	trustedUntil atomic.Int64 // a time of the cache
	used         atomic.Bool  // there was a hit since the last check

	// Cache.mu guards these.
	known          bool // it has a version
	first, version int64
	awaited        []awaited // in order of arrival
	checking       bool
}

// awaited is a version that a reply has shown before its notice came.
type awaited struct {
	version        int64
	sent, answered time.Duration
}

// question is a request for the version of a scope.
type question struct {
	scope *scope
	sent  time.Duration
	least int64 // the scope's version by then
}

func (c *Cache) ask(s *scope) question { return question{s, c.now(), s.version} }

func (s *scope) trust(sent time.Duration) {
	s.trustedUntil.Store(max(s.trustedUntil.Load(), int64(sent+trustFor)))
}

// restart drops a scope's entries, and returns its successor.
func (c *Cache) restart(old *scope, version int64) *scope {
	old.trustedUntil.Store(0)
	s := &scope{key: old.key, known: true, first: version, version: version}
	c.scopes[s.key] = s
	return s
}

// dropScopes drops every entry.
func (c *Cache) dropScopes() {
	for _, s := range c.scopes {
		s.trustedUntil.Store(0)
	}
	clear(c.scopes)
}

// answer takes in the version that Redis has replied with.
func (c *Cache) answer(q question, version int64) {
	s, now := q.scope, c.now()
	if c.scopes[s.key] != s {
		return
	}
	if !s.known {
		s.known, s.first, s.version = true, version, version
	}
	trusted := time.Duration(s.trustedUntil.Load())
	var (
		wentBack = version < q.least // by a failover, or because the key has gone
		lost     = len(s.awaited) == maxAwaited || len(s.awaited) > 0 && now-s.awaited[0].answered > noticeGrace
		silent   = trusted > 0 && now-trusted > maxSilence
	)
	switch {
	case wentBack || lost || silent:
		c.restart(s, version).trust(q.sent)
	case version <= s.version:
		s.trust(q.sent)
	case !slices.ContainsFunc(s.awaited, func(a awaited) bool { return a.version == version }):
		s.awaited = append(s.awaited, awaited{version, q.sent, now})
	}
}

// advance takes in a notice that one version has followed another.
func (c *Cache) advance(s *scope, previous, version int64) {
	if !s.known {
		s.known, s.first, s.version = true, previous, previous
	}
	if version <= s.version {
		return
	}
	// A version that the chain passes over was read from a primary whose last writes have been lost.
	passed := slices.ContainsFunc(s.awaited, func(a awaited) bool { return a.version < version })
	if previous != s.version || passed {
		c.restart(s, version)
		return
	}
	s.version = version
	s.awaited = slices.DeleteFunc(s.awaited, func(a awaited) bool {
		if a.version == version {
			s.trust(a.sent)
		}
		return a.version == version
	})
}
