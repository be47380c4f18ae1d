package core

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
)

// grace is how long a call that lets go of something still waits for Redis once its ctx has ended.
const grace = 500 * time.Millisecond

// Wait says what wakes a waiter, besides its timer and a jump of a test server's clock.
type Wait struct {
	Channel notify.Channel // a message on it, if it has a name
	Hubs    []*notify.Hub  // that hear the channel; by default the client's
	Signal  notify.Signal  // which others may ring; it may be nil

	// ListenFirst subscribes before the first look. That saves a look where the first is seldom enough.
	ListenFirst bool
}

// Await calls look until that is done or fails. In between it sleeps until it is woken, for as long as
// look asks at most. With a channel, that is never longer than notify.Fallback.
func (c *Client) Await(ctx context.Context, w Wait, look func() (done bool, again time.Duration, err error)) error {
	listening := false
	defer func() {
		if listening {
			for _, hub := range w.Hubs {
				hub.Forget(w.Channel.Name, w.Signal)
			}
		}
	}()
	if w.ListenFirst {
		listening = w.listen(c)
		select {
		case <-w.Signal: // the first look covers it
		default:
		}
	}
	for {
		jumped := c.Jumped()
		done, again, err := look()
		if done || err != nil {
			return err
		}
		if listening = listening || w.listen(c); listening {
			again = min(again, notify.Fallback)
		}
		if err := c.sleep(ctx, w.Signal, jumped, again); err != nil {
			return err
		}
	}
}

// listen subscribes to the channel, and reports whether there is one.
func (w *Wait) listen(c *Client) bool {
	if w.Channel.Name == "" {
		return false
	}
	if w.Signal == nil {
		w.Signal = notify.NewSignal()
	}
	if w.Hubs == nil {
		w.Hubs = []*notify.Hub{c.Hub()}
	}
	for _, hub := range w.Hubs {
		hub.ListenTo(w.Channel, w.Signal)
	}
	return true
}

// SendDetached makes a request that must go out even if ctx has ended, such as an unlock. No lock guards
// it. Once ctx has ended, it waits only a moment for the reply; the request carries on in the background.
func (o *Object) SendDetached(ctx context.Context, call *script.Call) (string, error) {
	if ctx.Done() == nil {
		return o.Client.Sender().Do(ctx, call)
	}
	out := Detach(ctx, call)
	o.Client.Sender().Start(call)
	return out.Wait(ctx)
}

// Detach prepares a call as SendDetached does, for a caller that starts it by itself.
func Detach(ctx context.Context, call *script.Call) *Outcome {
	out := outcomes.Get().(*Outcome)
	call.Then(out.set).WithValues(ctx)
	return out
}

// Wait returns the outcome, but waits only a moment for it once ctx has ended. It is called once.
func (out *Outcome) Wait(ctx context.Context) (string, error) {
	if late := WaitBriefly(ctx, out.ready); late != nil {
		return "", late
	}
	defer outcomes.Put(out)
	return out.reply, out.err
}

// Outcome passes the outcome of one call to the goroutine that waits for it.
type Outcome struct {
	reply string
	err   error
	ready chan struct{}
	set   func(string, error)
}

var outcomes = sync.Pool{New: func() any {
	out := &Outcome{ready: make(chan struct{}, 1)}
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
