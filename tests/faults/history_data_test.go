package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
)

// request is a call on one register: an entry of a map, or a latch. Zero stands for absent or open.
type request struct {
	register int64
	verb     string
	old, arg int64
}

// answer is a call's result. The output of a call whose outcome is unknown is nil.
type answer struct {
	value int64
	ok    bool
}

// apply is the specification of maps and latches.
func (r request) apply(state int64) (int64, answer) {
	switch r.verb {
	case "Get", "Count":
		return state, answer{state, state != 0}
	case "Wait":
		return state, answer{ok: state == 0}
	case "Put":
		return r.arg, answer{}
	case "Add", "Update":
		return state + r.arg, answer{value: state + r.arg}
	case "GetAndDelete":
		return 0, answer{state, state != 0}
	case "CountDown":
		return max(state-1, 0), answer{value: max(state-1, 0)}
	case "PutIfAbsent", "TrySet", "CompareAndSwap":
		if state == r.old {
			return r.arg, answer{ok: true}
		}
		return state, answer{}
	}
	panic("unknown verb " + r.verb)
}

var registerModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byRegister := map[int64][]porcupine.Operation{}
		for _, op := range history {
			register := op.Input.(request).register
			byRegister[register] = append(byRegister[register], op)
		}
		return slices.Collect(maps.Values(byRegister))
	},
	Init: func() any { return int64(0) },
	Step: func(state, input, output any) (bool, any) {
		next, want := input.(request).apply(state.(int64))
		return output == nil || output == want, next
	},
}

// registers records calls on a register, and moves to the next before the search for an order of
// the unknown outcomes gets long.
type registers struct {
	journal[porcupine.Operation]
	calls atomic.Int64
}

func (r *registers) next() int64 { return r.calls.Add(1) / 40 }

// record leaves out a call that claims to have changed nothing, so that the check fails if it did.
func (r *registers) record(req request, called int64, got answer, err error) error {
	if err == nil {
		r.add(porcupine.Operation{Input: req, Output: got, Call: called, Return: now()})
	} else if errors.Is(err, runtime.ErrOutcomeUnknown) {
		r.add(porcupine.Operation{Input: req, Call: called, Return: never})
	}
	return err
}

func (r *registers) verify(t *testing.T, _ *site) {
	accepted(t, "registers", r.entries, linearizable(registerModel, r.entries))
}

type mapLoad struct{ registers }

func (m *mapLoad) step(w *worker) (err error) {
	ctx, cancel := w.bounded()
	defer cancel()
	verbs := []string{"Get", "Get", "Put", "Add", "Add", "Update", "GetAndDelete", "PutIfAbsent", "CompareAndSwap"}
	r := request{register: m.next(), verb: verbs[w.IntN(len(verbs))], arg: 1 + w.Int64N(3)}
	key, called := fmt.Sprint(r.register), now()
	var got answer
	switch r.verb {
	case "Get":
		got.value, got.ok, err = w.Map.Get(ctx, key)
	case "Put":
		err = w.Map.Put(ctx, key, r.arg)
	case "Add":
		got.value, err = w.Map.Add(ctx, key, r.arg)
	case "Update":
		got.value, err = w.Map.Update(ctx, key, func(old int64, _ bool) (int64, error) { return old + r.arg, nil })
	case "GetAndDelete":
		got.value, got.ok, err = w.Map.GetAndDelete(ctx, key)
	case "PutIfAbsent":
		got.ok, err = w.Map.PutIfAbsent(ctx, key, r.arg)
	case "CompareAndSwap":
		r.old = 1 + w.Int64N(3)
		got.ok, err = w.Map.CompareAndSwap(ctx, key, r.old, r.arg)
	}
	return m.record(r, called, got, err)
}

type latchLoad struct{ registers }

func (l *latchLoad) step(w *worker) (err error) {
	ctx, cancel := w.bounded()
	defer cancel()
	verbs := []string{"TrySet", "TrySet", "CountDown", "CountDown", "CountDown", "Count", "Wait"}
	r := request{register: l.next(), verb: verbs[w.IntN(len(verbs))], arg: 1 + w.Int64N(3)}
	latch, called := lock.NewLatch(w.Client, w.name(fmt.Sprint("Latch", r.register)), lock.LatchConfig{}), now()
	var (
		got answer
		n   int
	)
	switch r.verb {
	case "TrySet":
		got.ok, err = latch.TrySet(ctx, int(r.arg))
	case "CountDown":
		n, err = latch.CountDown(ctx)
	case "Count":
		n, err = latch.Count(ctx)
		got.ok = n != 0
	case "Wait":
		brief, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		got.ok, err = true, latch.Wait(brief)
	}
	got.value = int64(n)
	return l.record(r, called, got, err)
}
