package script

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/keyspace"
)

// frame is one script run, which serves any number of calls of one operation, or the plain reads
// of one call.
type frame struct {
	op     *Op
	slot   int
	calls  []*Call
	record record
	split  bool // it was built for a sharded server

	cmds    []redis.Cmder // of the current attempt
	script  command
	written atomic.Bool // the current attempt reached a connection
	unsure  bool        // some attempt may have run
	soon    bool        // the next attempt need not wait
	history
}

// history is what a frame passes on to those that are rebuilt from its calls.
type history struct {
	attempts   int
	resent     bool // a lost reply has had its resend
	withSource bool // the server lacks the script
	redirected bool // the server named another
}

// command is a script run that go-redis must not resend: only the frame can tell whether an
// earlier attempt may have run.
type command struct{ *redis.StringCmd }

func (*command) NoRetry() bool { return true }

// sequence is a frame in the role of its own first argument. go-redis marshals it at the moment it
// writes the command, which tells a lost reply from a request that never left.
type sequence frame

func (s *sequence) MarshalBinary() ([]byte, error) {
	s.written.Store(true)
	return strconv.AppendInt(nil, s.record.sequence, 10), nil
}

func (s *sequence) String() string { return strconv.FormatInt(s.record.sequence, 10) }

// frames sorts calls into frames, and drops those whose callers have left.
func (s *Sender) frames(calls []*Call) []*frame {
	type group struct {
		op        *Op
		slot      int
		replicate bool
	}
	var (
		frames []*frame
		byKey  = map[group]*frame{}
		split  = s.sharded.Load()
	)
	for _, c := range calls {
		if !c.state.CompareAndSwap(unsent, sent) {
			s.finish(c, "", context.Canceled)
			continue
		}
		if split && s.cluster == nil {
			c.slot = keyspace.Slot(c.Keys[0])
		}
		if split && c.crossesSlots() {
			s.finish(c, "", ErrCrossSlot)
			continue
		}
		f := byKey[group{c.Op, c.slot, c.Replicate}]
		if f == nil {
			f = &frame{op: c.Op, slot: c.slot, split: split}
			frames = append(frames, f)
			if c.Op != nil && len(calls) > 1 {
				byKey[group{c.Op, c.slot, c.Replicate}] = f
			}
		}
		f.calls = append(f.calls, c)
	}
	return frames
}

func (c *Call) crossesSlots() bool {
	return slices.ContainsFunc(c.Steps, func(step Step) bool { return keyspace.Slot(step.Keys[0]) != c.slot })
}

// prepare builds the commands of the next attempt.
func (f *frame) prepare(s *Sender) {
	f.attempts++
	f.written.Store(false)
	if f.op == nil {
		f.cmds = f.calls[0].Reads
		return
	}
	var keyCount, argCount int
	f.walk(func(_ int, keys []string, step *Step) {
		keyCount, argCount = keyCount+len(keys), argCount+len(step.Args)+3
	}, func(int) { argCount++ })

	args := make([]any, 3, 5+keyCount+argCount)
	if source := f.op.script(); f.withSource {
		args[0], args[1] = "eval", source.text
	} else {
		args[0], args[1] = "evalsha", source.sha
	}
	f.walk(func(_ int, keys []string, _ *Step) {
		for _, key := range keys {
			args = append(args, key)
		}
	}, func(int) {})
	if f.op.recorded() {
		if f.record.sequence == 0 {
			f.record = s.records.borrow(f.slot)
		}
		args = append(args, keyspace.Record(s.Prefix, s.ClientID, f.slot, f.record.n))
	}
	args[2] = len(args) - 3
	args = append(args, (*sequence)(f))
	f.walk(func(op int, keys []string, step *Step) {
		if op > 0 {
			args = append(args, op)
		}
		args = append(append(args, len(keys), len(step.Args)), step.Args...)
	}, func(steps int) { args = append(args, steps) })

	f.script.StringCmd = redis.NewStringCmd(s.ctx, args...)
	f.cmds = []redis.Cmder{&f.script}
}

// walk visits the frame's steps in order. Keys are left out where they repeat those of the step
// before. For a call of many steps it calls open first, and numbers each step's operation from 1.
func (f *frame) walk(visit func(op int, keys []string, step *Step), open func(steps int)) {
	var last []string
	fresh := func(keys []string) []string {
		if slices.Equal(keys, last) {
			return nil
		}
		last = keys
		return keys
	}
	var ops []*Op
	for _, c := range f.calls {
		if len(c.Steps) == 0 {
			visit(0, fresh(c.Keys), &c.Step)
			continue
		}
		if ops == nil {
			ops = opsOf(c.Steps)
		}
		open(len(c.Steps))
		for i := range c.Steps {
			step := &c.Steps[i]
			visit(slices.Index(ops, step.Op)+1, fresh(step.Keys), step)
		}
	}
}

// err returns the error of the current attempt.
func (f *frame) err() error {
	for _, cmd := range f.cmds {
		if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}

// deliver gives each call its part of the reply. Calls that succeeded get unconfirmed as their error.
func (s *Sender) deliver(f *frame, unconfirmed error) {
	s.records.giveBack(f.record)
	var rest string
	if f.op != nil {
		rest = f.script.Val()
	}
	for i, c := range f.calls {
		mark, text := byte('+'), ""
		if at := strings.IndexAny(rest, "+?!"); at > 0 && Int(rest[:at]) == int64(i) {
			mark = rest[at]
			text, rest = cutSized(rest[at+1:])
		}
		switch {
		case mark == '+':
			s.finish(c, text, unconfirmed)
		case mark == '!':
			s.finish(c, "", scriptError(text))
		case len(c.Steps) > 0:
			index, reason, _ := strings.Cut(text, " ")
			s.finish(c, "", &StepRefusal{int(Int(index)), Refusal(reason)})
		default:
			s.finish(c, "", Refusal(text))
		}
	}
}

// fail gives every call of a frame the same error.
func (s *Sender) fail(f *frame, err error) {
	s.records.giveBack(f.record)
	if f.unsure && f.calls[0].writes() {
		err = joined(ErrOutcomeUnknown, err)
	}
	for _, c := range f.calls {
		s.finish(c, "", err)
	}
}

// scriptError is an error that Redis raised for one call of a frame. It is a redis.Error.
type scriptError string

func (e scriptError) Error() string { return string(e) }
func (scriptError) RedisError()     {}
