package script

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/rgen/rgen/internal/format/keyspace"
)

// Guard is a condition of a write: a small ReadOnly step that refuses once a lease is gone. Its arguments
// are strings and numbers.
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
		guarded.spansSlots = slices.ContainsFunc(guards, inOtherSlot)
		reply, err := s.Do(ctx, guarded)
		if err == nil {
			c.attachment = guarded.attachment
			return reply, nil
		}
		refusal, refused := stepRefusal(err)
		switch {
		case errors.Is(err, ErrCrossSlot) && guarded.spansSlots:
			guards = slices.DeleteFunc(guards, inOtherSlot)
		case !refused:
			return reply, err
		case refusal.Index < len(guards):
			if err := guards[refusal.Index].Refused(); err != nil {
				return "", err
			}
			guards = slices.Delete(guards, refusal.Index, refusal.Index+1)
		default:
			return "", &StepRefusal{refusal.Index - len(guards), refusal.Reason}
		}
	}
	return s.Do(ctx, c)
}

// stepRefusal returns the refusal of a step of a commit, or of a guard of a single call.
func stepRefusal(err error) (*StepRefusal, bool) {
	if reason, refused := errors.AsType[Refusal](err); refused {
		index, byGuard := strings.CutPrefix(string(reason), "guard ")
		return &StepRefusal{Index: int(Int(index))}, byGuard
	}
	return errors.AsType[*StepRefusal](err)
}

// sameServer reports whether two senders borrow one go-redis client, as the stores of two schemas may.
func (s *Sender) sameServer(other *Sender) bool {
	return s == other || reflect.ValueOf(s.rdb).Comparable() && s.rdb == other.rdb
}

// behind returns a call that checks the guards, and then does what c does.
func (c *Call) behind(guards []Guard) *Call {
	guarded := &Call{grants: c.grants, urgent: c.urgent, noRetry: c.noRetry, expected: c.expected, undo: c.undo}
	if len(c.steps) == 0 {
		guarded.step = c.step.behind(guards)
		if c.join > 0 {
			guarded.join = c.join + len(guarded.step.Args) - len(c.step.Args)
		}
		return guarded
	}
	for _, g := range guards {
		guarded.steps = append(guarded.steps, g.Step)
	}
	guarded.steps = append(guarded.steps, c.steps...)
	guarded.step = Step{Op: combined(opsOf(guarded.steps)), Keys: c.step.Keys}
	return guarded
}

// behind returns the step with guards, as lua/lib/guarded.lua reads it. It is still one step, so it keeps
// its reply, joins its neighbours, and need not be fit for a commit.
func (s Step) behind(guards []Guard) Step {
	var (
		ops  = []*Op{s.Op}
		plan []byte
		keys = append(make([]string, 0, len(s.Keys)+2*len(guards)), s.Keys...)
		args = make([]any, 1, 1+len(guards)+len(s.Args))
	)
	for i, g := range guards {
		if !slices.Contains(ops, g.Op) {
			ops = append(ops, g.Op)
		}
		plan = append(plan, byte(slices.Index(ops, g.Op)+1), byte(len(g.Keys)), byte(len(g.Args)))
		keys, args = append(keys, guards[len(guards)-1-i].Keys...), append(args, g.Args...)
	}
	args[0] = string(plan)
	return Step{Op: guardedOp(ops), Keys: keys, Args: append(args, s.Args...)}
}

// guardedOps maps an operation and the names of its guards to what guardedOp returns.
var guardedOps sync.Map

// guardedOp returns the first of ops behind the others.
func guardedOp(ops []*Op) *Op {
	key := struct {
		op    *Op
		names string
	}{op: ops[0]}
	for _, guard := range ops[1:] {
		key.names += guard.name
	}
	guarded, ok := guardedOps.Load(key)
	if !ok {
		made, parts := *ops[0], slices.Clone(ops)
		made.script = sync.OnceValue(func() *program { return assemble(made.mode, guardedCalls, parts...) })
		guarded, _ = guardedOps.LoadOrStore(key, &made)
	}
	return guarded.(*Op)
}
