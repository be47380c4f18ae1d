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

var (
	readOp     = script.Load(lua, "schedule_read", script.ReadOnly)
	attendOp   = script.Load(lua, "schedule_attend", script.Writes)
	advanceOp  = script.Load(lua, "schedule_advance", script.Writes)
	finishedOp = script.Load(lua, "schedule_finished", script.WritesWhenFull)
)

// state is a schedule's hash at one instant. See lua/lib/schedule_state.lua.
type state struct {
	now        time.Time // Redis's clock
	definition string
	cursor     time.Time
	last       time.Time
	finished   time.Time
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
	fields := script.Fields(reply)
	if len(fields) != 5 {
		return state{}, fmt.Errorf("the state of the schedule is unreadable: %q", reply)
	}
	return state{timeOf(fields[0]), fields[1], timeOf(fields[2]), timeOf(fields[3]), timeOf(fields[4])}, nil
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
