package script

import (
	"encoding/binary"
	"math"
	"slices"
)

// stepWriter writes steps as lua/lib/steps.lua reads them. Each string costs Redis about as much as a small
// command does, so what a step has in common with the one before it is not sent again.
type stepWriter struct {
	keys, args []any
	last       Step
	run        shape // of the steps since the last header
	runAt      int   // where in args that header stands
	repeats    int
}

// shape is what steps must have in common to share a header.
type shape struct {
	op   int // its index in an atomic script
	keys int // 0 for the keys of the step before
	kept int // leading arguments of the step before that it uses too
	args int // further arguments
}

// addCalls adds the calls of a frame.
func (w *stepWriter) addCalls(calls []*Call) {
	var ops []*Op
	for len(calls) > 0 {
		c, n := calls[0], 1
		for n < len(calls) && calls[n].joined {
			n++
		}
		if len(c.steps) == 0 {
			w.add(0, Step{Keys: keysOf(calls[:n]), Args: c.step.Args}, calls[1:n])
		} else {
			if ops == nil {
				ops = opsOf(c.steps)
			}
			w.add(0, Step{Args: []any{len(c.steps)}}, nil)
			for _, step := range c.steps {
				w.add(slices.Index(ops, step.Op)+1, step, nil)
			}
		}
		calls = calls[n:]
	}
	w.endRun()
}

// keysOf returns the keys of the step that some calls share.
func keysOf(calls []*Call) []string {
	keys := slices.Clip(calls[0].step.Keys)
	for i := 1; i < len(calls) && calls[i].own > 0; i++ {
		keys = append(keys, calls[i].step.Keys[len(calls[i].sharedKeys()):]...)
	}
	return keys
}

// addLone adds calls that are a single step, and so need no header.
func (w *stepWriter) addLone(calls []*Call, mark any) {
	w.args = append(w.args, mark)
	w.extend(keysOf(calls), calls[0].step.Args, calls[1:])
}

// add adds a step, with the items of the calls that joined it.
func (w *stepWriter) add(op int, step Step, joined []*Call) {
	s := shape{op: op, kept: sameStart(step.Args, w.last.Args)}
	if !slices.Equal(step.Keys, w.last.Keys) {
		s.keys = len(step.Keys)
	}
	s.args = len(step.Args) - s.kept
	for _, c := range joined {
		s.args += len(c.step.Args) - c.join
	}
	// The steps of an atomic script hold on to their keys, which a run overwrites.
	if s != w.run || op > 0 || w.repeats == 0 || w.repeats == math.MaxUint8 {
		w.endRun()
		w.run, w.runAt, w.args = s, len(w.args), append(w.args, nil)
	}
	w.repeats++
	w.last = step
	w.extend(step.Keys[:s.keys], step.Args[s.kept:], joined)
}

func (w *stepWriter) extend(keys []string, args []any, joined []*Call) {
	for _, key := range keys {
		w.keys = append(w.keys, key)
	}
	w.args = append(w.args, args...)
	for _, c := range joined {
		w.args = append(w.args, c.step.Args[c.join:]...)
	}
}

// endRun fills in the header. It is binary, because Lua is slow to parse numbers.
func (w *stepWriter) endRun() {
	if w.repeats == 0 {
		return
	}
	header := append(make([]byte, 0, 7), byte(w.repeats), byte(w.run.op), byte(w.run.kept))
	header = binary.BigEndian.AppendUint16(header, uint16(w.run.keys))
	header = binary.BigEndian.AppendUint16(header, uint16(w.run.args))
	w.args[w.runAt], w.repeats = string(header), 0
}

// sameStart returns how many leading arguments are equal. Byte slices never are.
func sameStart(a, b []any) (n int) {
	for ; n < min(len(a), len(b), math.MaxUint8); n++ {
		if _, bytes := a[n].([]byte); bytes || a[n] != b[n] {
			break
		}
	}
	return n
}
