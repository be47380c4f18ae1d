package cache

import (
	"context"
	"embed"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

const (
	checkEvery = 500 * time.Millisecond

	// fewScopes is how many versions a cache checks whether or not it is being read.
	fewScopes = 16

	// subscribeWait is how long the first fills wait for notices to begin.
	subscribeWait = 500 * time.Millisecond
)

//go:embed lua
var scripts embed.FS

var versionOp = script.Load(scripts, "cache_version", script.ReadOnly)

// subscription is the state of a cache's listening for notices.
type subscription struct {
	listen, begin sync.Once
	begun         chan struct{}
	waitUntil     time.Duration
}

func (c *Cache) channel() string {
	return keyspace.Notices(c.client.Settings().Prefix, c.kind, c.object)
}

// subscribe gives the subscription a moment to begin, because that drops all that was read before it.
func (c *Cache) subscribe(ctx context.Context) error {
	c.listen.Do(func() {
		c.waitUntil = c.now() + subscribeWait
		c.client.Hub().Listen(c.channel(), c)
	})
	if left := c.waitUntil - c.now(); left > 0 {
		return c.client.Sleep(ctx, c.begun, left)
	}
	return nil
}

// Subscribed drops every entry: notices were missed, and the server may be another one.
func (c *Cache) Subscribed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropScopes()
	c.begin.Do(func() { close(c.begun) })
}

// Message takes in a notice, as the collections' announce.lua spells it.
func (c *Cache) Message(payload string) {
	const head = 4
	notice := script.Fields(payload)
	if len(notice) < head {
		return
	}
	versionKey, previous, version, object := notice[0], script.Int(notice[1]), script.Int(notice[2]), notice[3]
	c.mu.Lock()
	defer c.mu.Unlock()
	c.invalidate(object, notice[head:], version)
	if s := c.scopes[versionKey]; s != nil {
		c.advance(s, previous, version)
	}
}

// watch checks the versions, and comes again for as long as some entry can be alive.
func (c *Cache) watch() {
	c.mu.Lock()
	if c.client.Closing().Err() != nil || c.now()-c.lastFill > c.ttl {
		c.watching = false
		c.dropScopes()
		c.store.Clear()
		c.mu.Unlock()
		return
	}
	var checks []*script.Call
	for _, s := range c.scopes {
		if !s.checking && (s.used.Swap(false) || len(c.scopes) <= fewScopes) {
			s.checking = true
			checks = append(checks, c.check(c.ask(s)))
		}
	}
	c.mu.Unlock()
	c.client.Sender().Start(checks...)
	time.AfterFunc(checkEvery, c.watch)
}

func (c *Cache) check(q question) *script.Call {
	step := script.Step{Op: versionOp, Keys: []string{q.scope.key}}
	return script.Run(step).NoRetry().Then(func(reply string, err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if q.scope.checking = false; err == nil {
			c.answer(q, script.Int(reply))
		}
	})
}
