package script

import (
	"context"
	"slices"

	"github.com/rgen/rgen/internal/format/keyspace"
)

// frame is one script run, which serves any number of calls of one operation, or the plain reads
// of one call.
type frame struct {
	op     *Op
	slot   int
	calls  []*Call
	record record
	split  bool // it was built for a sharded server
	lone   bool // its calls are one step

	request *request // of the current attempt
	unsure  bool     // some attempt may have run
	outage  bool     // the last attempt failed for a reason that the whole server shares
	soon    bool     // the next attempt need not wait
	history

	// room spares a frame of one call some allocations.
	room struct {
		calls   [1]*Call
		request request
	}
}

// history is what a frame passes on to those that are rebuilt from its calls.
type history struct {
	leastWitness int32 // the kinds before it have proved nothing

	attempts   int
	closed     int  // attempts in a row that met a closed client
	resent     bool // a lost reply has had its resend
	withSource bool // the server lacks the script
	asked      bool // the server named another for a key of a moving slot
}

// frames sorts calls into frames, and drops those whose callers have left.
func (s *Sender) frames(calls []*Call) []*frame {
	type group struct {
		op              *Op
		slot            int
		grants, noRetry bool
	}
	var (
		frames []*frame
		byKey  map[group]*frame
		layout = s.layout.Load()
	)
	if len(calls) > 1 {
		expected := 1
		if layout == oneSlot { // few calls share a slot
			expected = len(calls)
		}
		frames, byKey = make([]*frame, 0, expected), make(map[group]*frame, expected)
	}
	for _, c := range calls {
		if !c.state.CompareAndSwap(unsent, sent) {
			s.finish(c, "", context.Canceled)
			continue
		}
		split := splits(layout, c)
		if s.cluster == nil {
			if c.slot = 0; split {
				c.slot = keyspace.Slot(c.step.Keys[0])
			}
		}
		if split && c.crossesSlots() {
			s.finish(c, "", s.crossSlot(layout))
			continue
		}
		key := group{c.step.Op, c.slot, c.grants, c.noRetry}
		f := byKey[key]
		if f == nil {
			f = &frame{op: c.step.Op, slot: c.slot, split: split}
			f.calls, frames = f.room.calls[:0], append(frames, f)
			if c.step.Op != nil && byKey != nil {
				byKey[key] = f
			}
		}
		c.joined = len(f.calls) > 0 && c.joins(f.calls[len(f.calls)-1])
		f.calls = append(f.calls, c)
	}
	return frames
}

func (c *Call) joins(other *Call) bool {
	return c.join > 0 && other.join == c.join &&
		slices.Equal(c.sharedKeys(), other.sharedKeys()) && slices.Equal(c.step.Args[:c.join], other.step.Args[:c.join])
}

func (c *Call) crossesSlots() bool {
	return c.spansSlots || slices.ContainsFunc(c.steps, func(step Step) bool { return keyspace.Slot(step.Keys[0]) != c.slot })
}

// arguments returns the command that runs the frame's script, with sequence as its first argument.
func (f *frame) arguments(s *Sender, sequence any) []any {
	keyCount, argCount := 2, 1 // the absent key, the record and the sequence
	f.lone = true
	for i, c := range f.calls {
		if c.joined {
			keyCount, argCount = keyCount+c.own, argCount+len(c.step.Args)-c.join
			continue
		}
		f.lone = f.lone && i == 0 && len(c.steps) == 0
		keyCount, argCount = keyCount+len(c.step.Keys), argCount+len(c.step.Args)+2
		for _, step := range c.steps {
			keyCount, argCount = keyCount+len(step.Keys), argCount+len(step.Args)+1
		}
	}
	// Keys and arguments grow side by side in one array, and the gap between them is closed last.
	all := make([]any, 3+keyCount+argCount)
	w := stepWriter{keys: all[3:3], args: append(all[3+keyCount:3+keyCount], sequence)}
	absent := f.split && f.op.mode != ReadOnly
	switch {
	case !f.lone:
		w.addCalls(f.calls)
	case absent:
		w.addLone(f.calls, "-")
	default:
		w.addLone(f.calls, "")
	}
	// A slot that is moving runs a script whose keys are all still there, but stops it half-way if it
	// empties one and touches it again. Naming a key that never exists gets it refused up front.
	if absent {
		w.keys = append(w.keys, s.absentKey(f.slot))
	}
	if !f.lone {
		w.fold()
	}
	if f.op.recorded() {
		w.keys = append(w.keys, f.record.key)
	}
	if source := f.op.script(); f.withSource {
		all[0], all[1] = "eval", source.text
	} else {
		all[0], all[1] = "evalsha", source.sha
	}
	all[2] = len(w.keys)
	return append(all[:3+len(w.keys)], w.args...)
}
