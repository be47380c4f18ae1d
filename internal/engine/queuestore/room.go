package queuestore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
)

var roomOp = script.Load(lua, "queue_room", script.Idempotent)

// placeTerm is how long a waiting producer keeps its place without renewing it.
const placeTerm = 3 * notify.Fallback

func (q *Queue) producerKeys() []string {
	return []string{q.Object.Key + "/producers", q.Object.Key + "/producers-lapse"}
}

func (q *Queue) roomCall(place string, term time.Duration) *script.Call {
	keys := append([]string{q.Object.Key}, q.producerKeys()...)
	return script.Run(script.Step{Op: roomOp, Keys: keys, Args: []any{place, q.Capacity, script.Millis(term)}})
}

// withRoom calls add, which offers count messages from a place in the line of producers, until that is
// not ErrFull. Meanwhile it waits for its turn, so that the messages are not sent again in vain. If the
// queue was crowded a moment ago, it does so before the first try, unless that may need no room.
func (q *Queue) withRoom(ctx context.Context, count int, needsRoom bool, add func(place string) error) (err error) {
	place := strconv.Itoa(count) + " " + q.Object.Client.Ticket()
	full := false
	if !needsRoom || !q.learnt.crowded.Load() {
		if err := add(place); !errors.Is(err, ErrFull) {
			return err
		}
		full = true
	}
	leave := func(string, error) { q.Object.Client.Sender().Start(q.roomCall(place, 0)) }
	err = q.Object.Client.Await(ctx, core.Wait{Channel: notify.Channel{Name: q.roomChannel()}}, func() (bool, time.Duration, error) {
		reply, err := q.Object.Send(ctx, q.roomCall(place, placeTerm).Undo(leave))
		if errors.Is(err, script.ErrOutcomeUnknown) { // of the place, and not of the messages
			return true, 0, fmt.Errorf("%w: %s", script.ErrUnavailable, err.Error())
		}
		if err != nil {
			return true, 0, err
		}
		if reply == "turn" {
			q.learnt.crowded.Store(full)
			if err := add(place); !errors.Is(err, ErrFull) {
				return true, 0, err
			}
		}
		full = true
		q.learnt.crowded.Store(true)
		return false, notify.Fallback, nil
	})
	if err != nil || !needsRoom { // an offer that adds its messages leaves the line itself
		leave("", nil)
	}
	if full && errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, script.ErrOutcomeUnknown) && !errors.Is(err, script.ErrUnavailable) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	return err
}
