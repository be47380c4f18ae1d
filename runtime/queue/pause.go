package queue

import (
	"context"

	"github.com/rgen/rgen/internal/engine/script"
)

// Pause stops all consumers from starting messages, until Resume. Running handlers finish, and Offer
// goes on working. It is no error if the queue is paused already.
//
// While messages are leased it takes up to 200 ms, after which none that was claimed ahead can start.
func (q Queue[V]) Pause(ctx context.Context) error { return q.core().pause(ctx, "Pause", true) }

// Resume ends a pause, if there is one.
func (q Queue[V]) Resume(ctx context.Context) error { return q.core().pause(ctx, "Resume", false) }

func (e *engine) pause(ctx context.Context, verb string, paused bool) error {
	keys, group := e.withRegistry(e.keys[:upToPaused])
	return e.obj.Do(ctx, verb, func(ctx context.Context) error {
		if err := e.register(ctx); err != nil {
			return err
		}
		leased, err := e.obj.Send(ctx, write(pauseOp, keys, flag(paused), group))
		if err == nil && script.Int(leased) > 0 && e.mayClaimAhead() {
			_ = e.obj.Client.Sleep(ctx, nil, staleAfter) // the pause holds even if ctx ends first
		}
		return explained(err)
	})
}
