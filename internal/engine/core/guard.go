package core

import (
	"context"
	"slices"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// Guarantor is a watchdog.Holder whose lease guards the writes of the contexts that come from it.
type Guarantor interface {
	// Guard returns the step that refuses once the lease is gone, and the sender to its server. The sender
	// is nil where no one server can tell, and only the local clock guards.
	Guard() (script.Step, *script.Sender)
}

// send makes a request. A write is guarded by each lease in ctx that its owner has not let go, except
// for those that the steps of its commit check by themselves.
func (c *Client) send(ctx context.Context, call *script.Call, steps []TxStep) (string, error) {
	if !call.Guardable() {
		return c.Sender().Do(ctx, call)
	}
	var guards []script.Guard
	for _, l := range watchdog.Leases(ctx) {
		holder, ok := l.Holder().(Guarantor)
		if !ok || l.LetGo() || slices.ContainsFunc(steps, func(s TxStep) bool { return s.Ends == l || s.Checks == l }) {
			continue
		}
		if err := l.Lost(); err != nil && ctx.Err() == nil {
			return "", err
		}
		if step, at := holder.Guard(); at != nil {
			guards = append(guards, script.Guard{Step: step, At: at, Refused: l.Refused})
		}
	}
	return c.Sender().DoGuarded(ctx, call, guards)
}
