package lock

import (
	"context"
	"errors"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/runtime"
)

var (
	guardOp       = script.Load(lua, "lock_guard", script.ReadOnly)
	releaseStepOp = script.Load(lua, "lock_release_step", script.WritesWhenFull).Unguarded()
)

// Guard makes the commit fail with ErrLost unless Redis finds that the lease still holds. The
// Guard of a nil lease always fails it. A commit whose context comes from the lease is guarded
// without this step, but only the step refuses a lease that is unlocked or in another cluster slot.
func (l *Lease) Guard(tx *runtime.Tx) {
	step, err := (*ticket)(l).guardedStep("Guard", guardOp)
	if err == nil {
		step.Checks = &l.hold.lease
	}
	(*core.Tx)(tx).Add(step, err)
}

// In returns the lease's Unlock as a step of an atomic commit.
func (l *Lease) In(tx *runtime.Tx) LeaseTx { return LeaseTx{(*core.Tx)(tx), []*Lease{l}} }

// In returns the Unlock of all members as steps of an atomic commit.
func (m *Multi) In(tx *runtime.Tx) LeaseTx { return LeaseTx{(*core.Tx)(tx), m.distinct()} }

// LeaseTx adds an Unlock to an atomic commit.
type LeaseTx struct {
	tx     *core.Tx
	leases []*Lease
}

// Unlock guards the commit as Guard does, and hands the lock on together with the other steps. The next
// holder may start before the commit has returned, so the commit must be the last work under the lock.
//
// The lease ends if the commit succeeds or its outcome is unknown. After any other failure it is
// still to be unlocked.
func (t LeaseTx) Unlock() {
	for _, l := range t.leases {
		t.tx.Add((*ticket)(l).unlockStep())
	}
}

// guardedStep returns a step whose operation refuses unless the ticket holds the lock, and the reason
// if that is known to be false.
func (t *ticket) guardedStep(verb string, op *script.Op) (core.TxStep, error) {
	if t == nil {
		return core.TxStep{Object: core.Object{Key: "with no lease"}, Verb: verb}, lost(ErrNotHeld)
	}
	err := t.hold.lease.Lost()
	if t.hold.unlocked.Load() {
		err = lost(ErrNotHeld)
	}
	return core.TxStep{
		Object: t.hold.obj,
		Verb:   verb,
		Step:   t.step(op),
		Explain: func(script.Refusal) error {
			t.hold.lease.Lose(watchdog.ErrGone)
			return lost(watchdog.ErrGone)
		},
	}, err
}

func (t *ticket) unlockStep() (core.TxStep, error) {
	step, err := t.guardedStep("Unlock", releaseStepOp)
	if err == nil {
		step.Ends, step.Ended = &t.hold.lease, t.commitEnded
	}
	return step, err
}

// commitEnded ends the hold if a commit with its Unlock has, or may have, handed the lock on.
func (t *ticket) commitEnded(err error) {
	h := &t.hold
	if !mayHaveRun(err) || h.unlocked.Swap(true) || !h.lease.Stop() {
		return
	}
	t.inbox.remove(t)
	if errors.Is(err, runtime.ErrOutcomeUnknown) {
		h.obj.Client.Sender().Start(t.releaseCall())
	}
	h.obj.Emit(core.Released, time.Since(h.began), nil)
}

// In returns the latch's CountDown as a step of an atomic commit.
func (l Latch) In(tx *runtime.Tx) LatchTx { return LatchTx{l, (*core.Tx)(tx)} }

// LatchTx adds a CountDown to an atomic commit.
type LatchTx struct {
	latch Latch
	tx    *core.Tx
}

// CountDown lowers the count by one, so that waiters go only once the other steps have happened. On an
// open latch it does nothing, and on one that has expired it fails the commit with ErrExpired.
func (t LatchTx) CountDown() {
	t.tx.Add(core.TxStep{
		Object: t.latch.obj, Verb: "CountDown",
		Build: func(context.Context) ([]script.Step, error) {
			return []script.Step{t.latch.step(latchDownOp, t.latch.obj.Client.Hub().Reach())}, nil
		},
		Explain: expired,
	}, nil)
}
