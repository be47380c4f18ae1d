package lock

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

var (
	latchSetOp  = script.Load(lua, "latch_set", script.Writes).Granting()
	latchDownOp = script.Load(lua, "latch_down", script.WritesWhenFull)
	latchInfoOp = script.Load(lua, "latch_info", script.ReadOnly)
)

// LatchConfig holds a latch's options from the schema.
type LatchConfig struct {
	// TTL is how long after TrySet the count has to reach zero. The default is no limit.
	TTL time.Duration
}

// Latch is a countdown that others wait on. It opens when its count reaches zero, and can then be
// set anew. Without a TTL it is also open before it is first set. With one it is open only for the TTL and
// a minute after it has reached zero, because Redis cannot tell a forgotten opening from an expiry.
type Latch struct {
	obj core.Object
	ttl time.Duration
}

// NewLatch returns the handle of a latch.
func NewLatch(c *runtime.Client, name runtime.Name, config LatchConfig) Latch {
	l := Latch{core.NewObject((*core.Client)(c), keyspace.Latch, core.Name(name)), config.TTL}
	if config.TTL < 0 {
		l.obj.Err = fmt.Errorf("a ttl is positive, not %v", config.TTL)
	}
	return l
}

// TrySet starts a countdown from count and reports true, unless one is under way.
func (l Latch) TrySet(ctx context.Context, count int) (set bool, err error) {
	err = l.obj.Do(ctx, "TrySet", func(ctx context.Context) error {
		if count < 1 {
			return fmt.Errorf("a count is at least 1, not %d", count)
		}
		reply, err := l.send(ctx, latchSetOp, l.obj.Client.Ticket(), count)
		set = err == nil && reply == ""
		return err
	})
	return set, err
}

// CountDown lowers the count by one and returns what is left. At zero it lets the waiters go. On an
// open latch it does nothing and returns zero, and on one that has expired it returns ErrExpired.
func (l Latch) CountDown(ctx context.Context) (left int, err error) {
	err = l.obj.Do(ctx, "CountDown", func(ctx context.Context) error {
		reply, err := l.send(ctx, latchDownOp, l.obj.Client.Hub().Reach())
		left = max(int(script.Int(reply))-1, 0)
		return err
	})
	return left, err
}

// Count returns what is left of the countdown, or zero if the latch is open. On one that has expired it
// returns ErrExpired.
func (l Latch) Count(ctx context.Context) (int, error) {
	reply, err := l.obj.Run(ctx, "Count", l.step(latchInfoOp), expired)
	count, _, _ := strings.Cut(reply, " ")
	return int(script.Int(count)), err
}

// Wait waits for the present countdown to reach zero, even if the latch is set again at once. It
// returns ErrExpired if the countdown expires or is deleted instead. With no countdown under way it
// returns at once: nil if the latch is open, and else ErrExpired.
func (l Latch) Wait(ctx context.Context) error {
	return l.obj.Do(ctx, "Wait", func(ctx context.Context) error {
		var generation []any
		opening := core.Wait{Channel: notify.Channel{Name: l.obj.Key, Sharded: true}}
		return l.obj.Client.Await(ctx, opening, func() (bool, time.Duration, error) {
			reply, err := l.send(ctx, latchInfoOp, generation...)
			if err != nil || reply == "" {
				return true, 0, err
			}
			fields := strings.Fields(reply)
			generation = []any{fields[1]}
			if len(fields) == 2 {
				return false, notify.Fallback, nil
			}
			return false, millis(fields[2]), nil
		})
	})
}

func (l Latch) step(op *script.Op, args ...any) script.Step {
	return script.Step{Op: op, Keys: []string{l.obj.Key, l.obj.Key + "/opened"}, Args: append([]any{script.Millis(l.ttl)}, args...)}
}

func expired(script.Refusal) error { return ErrExpired }

func (l Latch) send(ctx context.Context, op *script.Op, args ...any) (string, error) {
	reply, err := l.obj.Send(ctx, script.Run(l.step(op, args...)))
	if _, refused := core.Refused(err); refused {
		return "", ErrExpired
	}
	return reply, err
}
