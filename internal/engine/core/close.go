package core

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
)

const closeTimeout = 3 * time.Second

// Closing returns a context that ends when Close begins.
func (c *Client) Closing() context.Context { return c.closing }

// Enter marks the start of work that may have something to give back when the client closes. Close
// waits for the matching Exit. If the client is closing already, it returns script.ErrClosed.
func (c *Client) Enter() error {
	c.active.Add(1)
	if c.closing.Err() != nil {
		c.Exit()
		return script.ErrClosed
	}
	return nil
}

// Exit ends what Enter began.
func (c *Client) Exit() { c.active.Add(-1) }

// Close ends all leases and waits, gives back what their users have let go, and disconnects.
func (c *Client) Close() (err error) {
	c.close.Do(func() {
		c.unfollow()
		c.begin(script.ErrClosed)
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		if left := c.renewer.Close(script.ErrClosed); left > 0 {
			c.settings.Logger.Warn("locks or messages were still in use at Close, and are left to expire", "", slog.Int("leases", left))
		}
		for !c.settled() && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		if !c.settled() {
			err = fmt.Errorf("rgen: close: %w: what could not be given back will expire", script.ErrUnavailable)
		}
		ended := []<-chan struct{}{c.broadcasts.Close()}
		for _, server := range append(c.quorum, c.server) {
			server.Sender.Close()
			ended = append(ended, server.Hub.Close())
		}
		for _, done := range ended {
			select {
			case <-done:
			case <-ctx.Done():
			}
		}
	})
	return err
}

// settled reports whether all is given back. Of a quorum, a majority is enough.
func (c *Client) settled() bool {
	if c.active.Load() > 0 {
		return false
	}
	busy := 0
	for _, server := range c.quorum {
		if !server.Sender.Idle() {
			busy++
		}
	}
	return c.server.Sender.Idle() && busy <= max(len(c.quorum)-1, 0)/2
}
