package schedule

import (
	"context"
	"embed"
	"fmt"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
)

//go:embed lua
var lua embed.FS

// Ticks go on when the server is full, since one of them may be what cleans it up.
var (
	readOp     = script.Load(lua, "schedule_read", script.ReadOnly)
	attendOp   = script.Load(lua, "schedule_attend", script.WritesWhenFull)
	installOp  = script.Load(lua, "schedule_install", script.WritesWhenFull)
	advanceOp  = script.Load(lua, "schedule_advance", script.WritesWhenFull)
	finishedOp = script.Load(lua, "schedule_finished", script.WritesWhenFull)
	urgentOp   = script.Load(lua, "schedule_urgent", script.WritesWhenFull).Urgent()
)

// state is a schedule's hash at one instant. See lua/lib/schedule_state.lua.
type state struct {
	now time.Time // Redis's clock

	version, definition, earlier string

	installed, seen, cursor, last, finished, busy, since time.Time
}

func (s Schedule) step(op *script.Op, args ...any) script.Step {
	return script.Step{Op: op, Keys: []string{s.obj.Key + "/schedule"}, Args: args}
}

func (s Schedule) readState(ctx context.Context) (state, error) {
	return parseState(s.obj.Send(ctx, script.Run(s.step(readOp))))
}

func parseState(reply string, err error) (state, error) {
	if err != nil {
		return state{}, err
	}
	f := script.Fields(reply)
	if len(f) != 11 {
		return state{}, fmt.Errorf("the state of the schedule is unreadable: %q", reply)
	}
	return state{
		now: timeOf(f[0]), version: f[1], definition: f[2], installed: timeOf(f[3]), seen: timeOf(f[4]), cursor: timeOf(f[5]),
		last: timeOf(f[6]), finished: timeOf(f[7]), busy: timeOf(f[8]), earlier: f[9], since: timeOf(f[10]),
	}, nil
}

func timeOf(millis string) time.Time {
	if script.Int(millis) == 0 {
		return time.Time{}
	}
	return time.UnixMilli(script.Int(millis)).UTC()
}

func millisOf(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
