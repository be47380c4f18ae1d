package faults

import (
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
)

// visit calls fn with a client of each of the servers, and of each server of the site's quorum.
func (s *site) visit(servers []*redistest.Server, fn func(*redis.Client)) {
	addrs := slices.Clone(s.quorum)
	for _, server := range servers {
		addrs = append(addrs, server.Addr())
	}
	for _, addr := range addrs {
		rdb := redis.NewClient(&redis.Options{Addr: addr})
		fn(rdb)
		check(rdb.Close())
	}
}

// keys counts the site's keys, resend records aside.
func (s *site) keys() (n int) {
	s.visit(s.top.Primaries(), func(rdb *redis.Client) { n += len(keysOf(rdb, s.prefix)) })
	return n
}

// wipe deletes the site's keys, as an operator or an eviction might.
func (s *site) wipe() {
	s.visit(s.top.Primaries(), func(rdb *redis.Client) { snapshot{}.restore(rdb, s.prefix) })
}

// channels counts the site's channels that have a subscriber.
func (s *site) channels() (n int) {
	s.visit(s.top.Servers(), func(rdb *redis.Client) { n += len(must(rdb.PubSubChannels(ctx, s.prefix+":*").Result())) })
	return n
}
