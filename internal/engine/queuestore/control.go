package queuestore

import (
	"context"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
)

// StaleAfter is when a message that was claimed ahead and not started goes back.
const StaleAfter = 200 * time.Millisecond

var (
	cancelOp     = script.Load(lua, "queue_cancel", script.WritesWhenFull)
	rescheduleOp = script.Load(lua, "queue_reschedule", script.Writes)
	abortOp      = script.Load(lua, "job_abort", script.WritesWhenFull)
	pauseOp      = script.Load(lua, "queue_pause", script.WritesWhenFull)
)

// Cancel returns the step that removes a waiting message. See FoundByID and StageByID.
func (q *Queue) Cancel(id string) script.Step {
	return step(cancelOp, q.keys, string(q.encoded.wide), id)
}

// Reschedule returns the step that changes when a waiting message falls due.
func (q *Queue) Reschedule(id string, when When) script.Step {
	return step(rescheduleOp, q.keys, string(when), id)
}

// Abort returns the step that ends a message that is waiting or running.
func (q *Queue) Abort(id string) script.Step {
	return step(abortOp, q.keys, string(q.encoded.wide), id)
}

// Pause stops all consumers from starting messages, and waits until none that was claimed ahead can start.
func (q *Queue) Pause(ctx context.Context) error { return q.setPaused(ctx, "Pause", true) }

// Resume ends a pause.
func (q *Queue) Resume(ctx context.Context) error { return q.setPaused(ctx, "Resume", false) }

func (q *Queue) setPaused(ctx context.Context, verb string, paused bool) error {
	return q.Object.Do(ctx, verb, func(ctx context.Context) error {
		leased, err := across(q, func(p *Queue) (int64, error) {
			if err := p.register(ctx); err != nil {
				return 0, err
			}
			keys, group := p.withRegistry(p.keys[:upToPaused])
			reply, err := p.send(ctx, step(pauseOp, keys, flag(paused), group))
			return script.Int(reply), err
		})
		if err == nil && slices.Max(leased) > 0 && q.MayClaimAhead() {
			_ = q.Object.Client.Sleep(ctx, nil, StaleAfter) // the pause holds even if ctx ends first
		}
		return err
	})
}
