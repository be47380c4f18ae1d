package cache

import (
	"testing"
	"testing/synctest"
	"time"
)

// A history is what a cache hears after it has read version 10 and been served from it.
func TestScopeIsTrustedOnlyWhileItsChainIsWhole(t *testing.T) {
	const key = "version"
	reply := func(c *Cache, version int64) { c.answer(c.ask(c.scopes[key]), version) }
	notice := func(c *Cache, previous, version int64) { c.advance(c.scopes[key], previous, version) }
	for name, test := range map[string]struct {
		history func(c *Cache)
		trusted bool
	}{
		"nothing for a moment": {func(*Cache) { time.Sleep(time.Second) }, true},
		"nothing for too long": {func(*Cache) { time.Sleep(trustFor) }, false},
		"the same version":     {func(c *Cache) { time.Sleep(time.Minute); reply(c, 10) }, true},
		"the same version, after the key could have come and gone": {func(c *Cache) { time.Sleep(time.Hour); reply(c, 10) }, false},
		"a reply that took too long": {func(c *Cache) {
			q := c.ask(c.scopes[key])
			time.Sleep(trustFor)
			c.answer(q, 10)
		}, false},
		"notices alone":          {func(c *Cache) { time.Sleep(trustFor); notice(c, 10, 20) }, false},
		"notices, then a reply":  {func(c *Cache) { time.Sleep(trustFor); notice(c, 10, 20); notice(c, 20, 30); reply(c, 30) }, true},
		"a reply, then a notice": {func(c *Cache) { time.Sleep(trustFor); reply(c, 20); notice(c, 10, 20) }, true},
		"a reply that notices have overtaken": {func(c *Cache) {
			time.Sleep(trustFor)
			q := c.ask(c.scopes[key])
			notice(c, 10, 20)
			c.answer(q, 10)
		}, true},
		"an old notice":                    {func(c *Cache) { notice(c, 5, 10) }, true},
		"a gap between notices":            {func(c *Cache) { notice(c, 20, 30) }, false},
		"a notice that never comes":        {func(c *Cache) { reply(c, 20); time.Sleep(2 * noticeGrace); reply(c, 20) }, false},
		"a version that went back":         {func(c *Cache) { reply(c, 5) }, false},
		"a version that has gone":          {func(c *Cache) { reply(c, 0) }, false},
		"a lost write that only it saw":    {func(c *Cache) { reply(c, 20); time.Sleep(2 * noticeGrace); reply(c, 10) }, false},
		"a lost write, and then a new one": {func(c *Cache) { reply(c, 20); notice(c, 10, 30) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &scope{key: key}
				c := &Cache{start: time.Now(), scopes: map[string]*scope{key: s}}
				reply(c, 10)
				test.history(c)
				if trusted := c.now() < time.Duration(s.trustedUntil.Load()); trusted != test.trusted {
					t.Errorf("trusted is %v", trusted)
				}
			})
		})
	}
}
