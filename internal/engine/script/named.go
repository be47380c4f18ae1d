package script

import (
	"context"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// stillNamed reports whether calls that leave from now on reach the server that is meant to be the primary.
// If there is nobody to ask, it is taken to be. Behind a plain address, it returns the run_id found there.
//
// It has no deadline of its own: go-redis turns from a silent Sentinel or node to the next only while the
// context lasts.
func (s *Sender) stillNamed(n *node) (named bool, server string) {
	if s.cluster != nil {
		var found atomic.Bool
		err := s.cluster.ForEachMaster(s.ctx, func(_ context.Context, primary *redis.Client) error {
			if primary.Options().Addr == s.addressOf(n) {
				found.Store(true)
			}
			return nil
		})
		return found.Load() && err == nil, ""
	}
	c, ok := s.inner.(singleClient)
	if ok && c.Options().Addr == sentinelAddr {
		// To dial, a Sentinel client asks for the primary, and closes its connections to any other server.
		if conn, err := c.Options().Dialer(s.ctx, "tcp", sentinelAddr); err == nil {
			_ = conn.Close()
		}
		return true, ""
	}
	if ok {
		server = s.serverAt(c.Options())
	}
	s.closeIdle(n) // the address may lead elsewhere by now
	return true, server
}

// plainAddress reports whether only a new connection can show that the primary has changed.
func (s *Sender) plainAddress() bool { return s.cluster == nil && s.addressOf(s.home) != "" }

// serverAt returns the run_id of the server that a new connection reaches, or "" if it does not tell.
func (s *Sender) serverAt(o *redis.Options) string {
	fresh := redis.NewClient(&redis.Options{
		Network: o.Network, Addr: o.Addr, Dialer: o.Dialer, OnConnect: o.OnConnect,
		Username: o.Username, Password: o.Password,
		CredentialsProvider:          o.CredentialsProvider,
		CredentialsProviderContext:   o.CredentialsProviderContext,
		StreamingCredentialsProvider: o.StreamingCredentialsProvider,

		DialTimeout: o.DialTimeout, ReadTimeout: s.readTimeout, DialerRetries: 1, MaxRetries: -1,
		Protocol: 2, DisableIdentity: true,
	})
	defer func() { _ = fresh.Close() }()
	return info(fresh.Info(s.ctx, "server").Val()).field("run_id")
}
