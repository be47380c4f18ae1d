package script

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/rgen/rgen/internal/format/keyspace"
)

// Guard is a condition of a write: a ReadOnly step that refuses once a lease is gone.
type Guard struct {
	Step
	At *Sender // to the server that has the lease

	// Refused returns the write's error. If that is nil, the write is sent again without the guard.
	Refused func() error
}

// Guardable reports whether the call is a write that its caller's locks must guard.
func (c *Call) Guardable() bool {
	if len(c.steps) == 0 {
		return c.step.guardable()
	}
	return slices.ContainsFunc(c.steps, Step.guardable)
}

func (s Step) guardable() bool { return s.Op != nil && s.Op.recorded() && !s.Op.exempt }

// DoGuarded is Do for a call that applies only if its guards pass in the same script. It leaves out the
// guards which that script cannot reach: those on another server or, on a sharded one, in another slot.
func (s *Sender) DoGuarded(ctx context.Context, c *Call, guards []Guard) (string, error) {
	inOtherSlot := func(g Guard) bool { return keyspace.Slot(g.Keys[0]) != keyspace.Slot(c.step.Keys[0]) }
	guards = slices.DeleteFunc(guards, func(g Guard) bool { return !s.sameServer(g.At) || s.cluster != nil && inOtherSlot(g) })
	for len(guards) > 0 {
		guarded := c.behind(guards)
		reply, err := s.Do(ctx, guarded)
		refusal, refused := errors.AsType[*StepRefusal](err)
		switch {
		case err == nil:
			c.attachment = guarded.attachment
			return reply, nil
		case errors.Is(err, ErrCrossSlot) && slices.ContainsFunc(guards, inOtherSlot):
			guards = slices.DeleteFunc(guards, inOtherSlot)
		case !refused:
			return reply, err
		case refusal.Index < len(guards):
			if err := guards[refusal.Index].Refused(); err != nil {
				return "", err
			}
			guards = slices.Delete(guards, refusal.Index, refusal.Index+1)
		case len(c.steps) == 0:
			return "", refusal.Reason
		default:
			return "", &StepRefusal{refusal.Index - len(guards), refusal.Reason}
		}
	}
	return s.Do(ctx, c)
}

// sameServer reports whether two senders borrow one go-redis client, as the stores of two schemas may.
func (s *Sender) sameServer(other *Sender) bool {
	return s == other || reflect.ValueOf(s.rdb).Comparable() && s.rdb == other.rdb
}

// behind returns a call that checks the guards, and then does what c does.
func (c *Call) behind(guards []Guard) *Call {
	steps := make([]Step, 0, len(guards)+max(len(c.steps), 1))
	for _, g := range guards {
		steps = append(steps, g.Step)
	}
	guarded := &Call{step: Step{Keys: c.step.Keys}, urgent: c.urgent, noRetry: c.noRetry, expected: c.expected, undo: c.undo}
	if len(c.steps) > 0 {
		guarded.steps = append(steps, c.steps...)
		guarded.step.Op = combined(opsOf(guarded.steps))
	} else {
		guarded.steps = append(steps, c.step)
		guarded.step.Op = c.step.Op.among(opsOf(guarded.steps))
	}
	return guarded
}

// guardedOps maps an operation and the names of its guards' operations to what among returns.
var guardedOps sync.Map

// among returns op as the last step of a script whose other operations are guards. It keeps its reply,
// and need not be fit for a commit.
func (op *Op) among(ops []*Op) *Op {
	key := struct {
		op    *Op
		names string
	}{op: op}
	for _, each := range ops {
		if each != op {
			key.names += each.name
		}
	}
	guarded, ok := guardedOps.Load(key)
	if !ok {
		made := *op
		made.script = sync.OnceValue(func() *program { return assembleAs(op.mode, guardedCalls, ops) })
		guarded, _ = guardedOps.LoadOrStore(key, &made)
	}
	return guarded.(*Op)
}
