package core

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
)

// grace is how long a call that lets go of something still waits for Redis once its ctx has ended.
const grace = 500 * time.Millisecond

// Await calls try until that is done or fails. In between it waits for a message on the channel,
// for as long as try asks, or for notify.Fallback, whichever comes first. It subscribes only if the
// first try is not enough.
func (c *Client) Await(ctx context.Context, channel string, try func() (done bool, again time.Duration, err error)) error {
	return c.AwaitOn(ctx, func() []*notify.Hub { return []*notify.Hub{c.Hub()} }, channel, try)
}

// AwaitOn is Await for a message on any of several hubs. It asks which they are before each wait.
func (c *Client) AwaitOn(ctx context.Context, hubs func() []*notify.Hub, channel string,
	try func() (done bool, again time.Duration, err error),
) error {
	var (
		news      notify.Signal
		listening []*notify.Hub
	)
	forget := func() {
		for _, hub := range listening {
			hub.Forget(channel, news)
		}
	}
	defer forget()
	for {
		done, again, err := try()
		if done || err != nil {
			return err
		}
		if now := hubs(); !slices.Equal(now, listening) {
			forget()
			news, listening = notify.NewSignal(), now
			for _, hub := range listening {
				hub.Listen(channel, news)
			}
		}
		if err := c.Sleep(ctx, news, min(again, notify.Fallback)); err != nil {
			return err
		}
	}
}

// SendDetached makes a request that must go out even if ctx has ended, such as an unlock. Once ctx has
// ended, it waits only a moment for the reply; the request carries on in the background.
func (o *Object) SendDetached(ctx context.Context, call *script.Call) (string, error) {
	if ctx.Done() == nil {
		return o.Send(ctx, call)
	}
	out := outcomes.Get().(*outcome)
	o.Client.Sender().Start(call.Then(out.set).WithValues(ctx))
	if late := WaitBriefly(ctx, out.ready); late != nil {
		return "", late
	}
	defer outcomes.Put(out)
	return out.reply, out.err
}

// outcome passes the outcome of one call to the goroutine that waits for it.
type outcome struct {
	reply string
	err   error
	ready chan struct{}
	set   func(string, error)
}

var outcomes = sync.Pool{New: func() any {
	out := &outcome{ready: make(chan struct{}, 1)}
	out.set = func(reply string, err error) {
		out.reply, out.err = reply, err
		out.ready <- struct{}{}
	}
	return out
}}

// WaitBriefly waits for done, but only for a moment once ctx has ended.
func WaitBriefly(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
	}
	select {
	case <-done:
		return nil
	case <-time.After(grace):
		return fmt.Errorf("%w: %w", script.ErrOutcomeUnknown, ctx.Err())
	}
}
