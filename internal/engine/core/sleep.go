package core

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
)

// Sleep waits for a signal or for d. It fails if ctx ends or the client closes first.
func (c *Client) Sleep(ctx context.Context, signal <-chan struct{}, d time.Duration) error {
	return c.sleep(ctx, signal, nil, d)
}

func (c *Client) sleep(ctx context.Context, signal, jumped <-chan struct{}, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-signal:
	case <-jumped:
	case <-timer.C:
	case <-ctx.Done():
		return script.Cancelled(ctx)
	case <-c.closing.Done():
		return script.ErrClosed
	}
	return nil
}
