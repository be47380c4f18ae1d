package script

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

var (
	errNoReply = errors.New("a go-redis hook returned without a reply from Redis")
	errTooLate = errors.New("rgen: a hook passed this command on after it had returned")
)

// request is one attempt of a frame, as go-redis and its hooks see it. They may keep it, so it is never reused.
type request struct {
	ctx      callerContext
	cmds     []redis.Cmder
	script   scriptCmd
	sequence sequence
	room     [1]redis.Cmder
	witness  witness
	vetting  vetting // of the round trip, if this is its first write
	leads    bool    // the witness goes just ahead of this request
}

// callerContext ends with the sender's context, and has the values of the caller's.
type callerContext struct {
	context.Context
	values context.Context // may be nil
}

func (c *callerContext) Value(key any) any {
	if value := c.Context.Value(key); value != nil || c.values == nil {
		return value
	}
	return c.values.Value(key)
}

// scriptCmd is a script run that go-redis must not resend: only the frame can tell whether an
// earlier attempt may have run.
type scriptCmd struct{ *redis.Cmd }

func (*scriptCmd) NoRetry() bool { return true }

// readCmd is a read that go-redis neither resends nor answers from its client-side cache.
// All attempts share the command, so one that is over can be neither written nor failed.
type readCmd struct {
	redis.Cmder
	attempt *sequence
}

func (readCmd) NoRetry() bool { return true }

func (c readCmd) Args() []any {
	if c.attempt.ended() {
		return []any{c.Name(), c.attempt}
	}
	return c.Cmder.Args()
}

func (c readCmd) SetErr(err error) {
	if !c.attempt.ended() {
		c.Cmder.SetErr(err)
	}
}

// sequence is a script's first argument. go-redis marshals it at the moment it writes the command, which
// tells a lost reply from a request that never left, and lets rgen stop one that it has given up on.
type sequence struct {
	number int64
	writes atomic.Int32 // negative once the attempt is over
	first  [15]byte

	vetting  *vetting    // nil for a read or a renewal
	withheld atomic.Bool // it was left blank
}

func (s *sequence) MarshalBinary() ([]byte, error) {
	switch writes := s.writes.Add(1); {
	case writes < 0:
		return nil, errTooLate
	case s.vetting != nil && s.vetting.withholds():
		s.withheld.Store(true)
		return nil, nil
	case writes == 1:
		return strconv.AppendInt(s.first[:0], s.number, 10), nil
	}
	return []byte(s.String()), nil
}

func (s *sequence) String() string { return strconv.FormatInt(s.number, 10) }

// end forbids any further write, and returns how many there were.
func (s *sequence) end() int32 { return s.writes.Swap(-1 << 30) }

func (s *sequence) ended() bool { return s.writes.Load() < 0 }

// prepare builds the request of the next attempt.
func (f *frame) prepare(s *Sender) {
	if f.attempts++; f.request == nil {
		f.request = &f.room.request
	} else {
		f.request = new(request)
	}
	r := f.request
	r.ctx.Context, r.cmds = s.attempts.Load().Context, r.room[:0]
	if len(f.calls) == 1 {
		r.ctx.values = f.calls[0].values
	}
	if f.op == nil {
		// A hook may answer in Redis's place, so a read starts out as failed.
		for _, cmd := range f.calls[0].reads {
			cmd.SetErr(errNoReply)
			r.cmds = append(r.cmds, readCmd{cmd, &r.sequence})
		}
		return
	}
	if f.op.recorded() && f.record.sequence == 0 {
		f.record = s.records.borrow(&s.Config, f.slot)
	}
	r.sequence.number = f.record.sequence
	r.script.Cmd = redis.NewCmd(&r.ctx, f.arguments(s, &r.sequence)...)
	r.cmds = append(r.cmds, &r.script)
}

// err returns nil only if Redis has answered every command.
func (r *request) err() error {
	for _, cmd := range r.cmds {
		if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	if r.script.Cmd != nil && r.script.Val() == nil { // a script always replies with a string or a list
		return errNoReply
	}
	return nil
}
