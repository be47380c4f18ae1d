package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime"
)

// placeTerm is how long a waiting producer keeps its place without renewing it.
const placeTerm = 3 * notify.Fallback

func (e *engine) producerKeys() []string {
	return []string{e.obj.Key + "/producers", e.obj.Key + "/producers-lapse"}
}

func (e *engine) roomCall(place string, term time.Duration) *script.Call {
	keys := append([]string{e.obj.Key}, e.producerKeys()...)
	return script.Run(script.Step{Op: roomOp, Keys: keys, Args: []any{place, e.capacity, script.Millis(term)}})
}

// withRoom calls add, which offers count messages from a place in the line of producers, until that is
// not ErrFull. Meanwhile it waits for its turn, so that the messages are not sent again in vain. If the
// queue was crowded a moment ago, it does so before the first try, unless that may need no room.
func (e *engine) withRoom(ctx context.Context, count int, needsRoom bool, add func(place string) error) (err error) {
	place := strconv.Itoa(count) + " " + e.obj.Client.Ticket()
	full := false
	if !needsRoom || !e.crowded.Load() {
		if err := add(place); !errors.Is(err, ErrFull) {
			return err
		}
		full = true
	}
	leave := func(string, error) { e.obj.Client.Sender().Start(e.roomCall(place, 0)) }
	err = e.obj.Client.Await(ctx, core.Wait{Channel: notify.Channel{Name: e.roomChannel()}}, func() (bool, time.Duration, error) {
		reply, err := e.obj.Send(ctx, e.roomCall(place, placeTerm).Undo(leave))
		if errors.Is(err, runtime.ErrOutcomeUnknown) { // of the place, and not of the messages
			return true, 0, fmt.Errorf("%w: %s", runtime.ErrUnavailable, err.Error())
		}
		if err != nil {
			return true, 0, err
		}
		if reply == "turn" {
			e.crowded.Store(full)
			if err := add(place); !errors.Is(err, ErrFull) {
				return true, 0, err
			}
		}
		full = true
		e.crowded.Store(true)
		return false, notify.Fallback, nil
	})
	if err != nil || !needsRoom { // an offer that adds its messages leaves the line itself
		leave("", nil)
	}
	if full && errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, runtime.ErrOutcomeUnknown) && !errors.Is(err, runtime.ErrUnavailable) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}
