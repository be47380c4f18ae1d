package lock

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

var (
	redissonAcquireOp = script.Load(lua, "redisson_acquire", script.Writes).Granting().Unguarded()
	redissonRenewOp   = script.Load(lua, "redisson_renew", script.Idempotent)
	redissonReleaseOp = script.Load(lua, "redisson_release", script.WritesWhenFull).Unguarded()
	redissonForceOp   = script.Load(lua, "redisson_force", script.WritesWhenFull).Unguarded()
	redissonGuardOp   = script.Load(lua, "redisson_guard", script.ReadOnly)
	redissonInfoOp    = script.Load(lua, "redisson_info", script.ReadOnly)
)

// RedissonMutex is a lock that is stored as Redisson's RLock is, so that Go and Java services
// exclude each other. It is neither fair nor fenced.
type RedissonMutex struct {
	obj    core.Object
	config Config
}

// NewRedissonMutex returns the handle of the lock that Java gets from getLock(key). The key is the
// template with each {param} replaced by the param's text. It does not get the client's prefix.
func NewRedissonMutex(c *runtime.Client, name runtime.Name, keyTemplate string, config Config) RedissonMutex {
	m := RedissonMutex{core.NewObject((*core.Client)(c), keyspace.Lock, core.Name(name)), config}
	if m.obj.Err == nil {
		m.obj.Err = m.setUp(name, keyTemplate)
	}
	return m
}

func (m *RedissonMutex) setUp(name runtime.Name, template string) error {
	resolved, err := core.Name(name).Resolve()
	if err != nil {
		return err
	}
	var pairs []string
	for _, p := range resolved.Params {
		if !strings.Contains(template, "{"+p.Name+"}") {
			return fmt.Errorf("the key template %q lacks {%s}", template, p.Name)
		}
		pairs = append(pairs, "{"+p.Name+"}", p.Value)
	}
	m.obj.Key = strings.NewReplacer(pairs...).Replace(template)
	switch {
	case template == "":
		return errors.New("the key template is empty")
	case m.config.CounterTokens:
		return errors.New("a Redisson lock has no tokens")
	}
	m.config.Lease, err = m.config.lease()
	return err
}

// Lock is Mutex.Lock, but waiters are served in no particular order.
func (m RedissonMutex) Lock(ctx context.Context, opts ...Option) (*Hold, error) {
	return take(ctx, &m.obj, "Lock", false, opts, m.acquire)
}

// TryLock takes the lock if it is free, and returns ErrBusy otherwise.
func (m RedissonMutex) TryLock(ctx context.Context, opts ...Option) (*Hold, error) {
	return take(ctx, &m.obj, "TryLock", true, opts, m.acquire)
}

// Do is Mutex.Do.
func (m RedissonMutex) Do(ctx context.Context, fn func(ctx context.Context) error, opts ...Option) error {
	h, err := m.Lock(ctx, opts...)
	if err != nil {
		return err
	}
	return h.hold.run(ctx, fn)
}

// Info says who holds the lock. Redisson stores only Owner, LeaseLeft and the number of holds.
func (m RedissonMutex) Info(ctx context.Context) (Info, error) {
	reply, err := m.obj.Run(ctx, "Info", script.Step{Op: redissonInfoOp, Keys: []string{m.obj.Key}}, nil)
	if err != nil || reply == "" {
		return Info{}, err
	}
	fields := script.Fields(reply)
	holder := Holder{Owner: fields[0], LeaseLeft: millis(fields[2]), Permits: 1}
	return Info{Holds: max(int(script.Int(fields[1])), 1), Holders: []Holder{holder}}, nil
}

// ForceUnlock ends the present hold, wakes the waiters, and reports whether there was a holder. A
// holder in Go finds out at its next renewal, and one in Java when it unlocks.
func (m RedissonMutex) ForceUnlock(ctx context.Context) (bool, error) {
	step := script.Step{Op: redissonForceOp, Keys: []string{m.obj.Key}, Args: []any{redissonChannel(m.obj.Key)}}
	reply, err := m.obj.Run(ctx, "ForceUnlock", step, nil)
	return reply != "", err
}

func redissonChannel(key string) string {
	if !strings.Contains(key, "{") {
		key = "{" + key + "}"
	}
	return "redisson_lock__channel:" + key
}

func (m *RedissonMutex) acquire(ctx, values context.Context, r *request) (*Hold, error) {
	outer, err := reentry(values, &m.obj, m.config.Reentrant, false)
	if err != nil {
		return nil, err
	}
	c := m.obj.Client
	granted, _ := r.term(m.config.Lease)
	// On a Cluster, Redisson unlocks with SPUBLISH.
	releases := core.Wait{Channel: notify.Channel{Name: redissonChannel(m.obj.Key), Sharded: true}}
	return r.compete(ctx, c, releases, func(waited bool) (*Hold, time.Duration, error) {
		h := new(redissonHold)
		h.hold.obj, h.hold.proto = m.obj, h
		args := []any{script.Millis(granted)}
		if outer == nil {
			h.thread = newThread(c)
		} else if h.thread, args = outer.proto.(*redissonHold).thread, append(args, "again"); !h.thread.enter() {
			return nil, 0, lost(ErrNotHeld)
		}

		sent := time.Now()
		_, err := m.obj.Send(ctx, script.Run(h.step(redissonAcquireOp, args...)).Undo(h.undo))
		won := mayHaveRun(err)
		if err == nil && stale(sent, granted) {
			sent = time.Now()
			_, err = m.obj.Send(ctx, script.Run(h.step(redissonRenewOp, args[0])).Urgent().Undo(ignore))
		}
		reason, refused := core.Refused(err)
		switch {
		case err == nil:
			held, err := h.hold.begin(values, r, sent, m.config.Lease)
			return held, 0, err
		case refused && outer != nil:
			err = lost(watchdog.ErrGone)
		case refused && won:
			return nil, 0, errTooSlow
		case refused:
			return nil, millis(string(reason)), nil
		case waited:
			err = interrupted(err, time.Since(sent))
		}
		// The holds that it would have re-entered may have ended, and left the last release to it.
		if last := h.leave(); won || last && outer != nil {
			h.hold.giveBack(h.releaseCall())
		}
		return nil, 0, err
	})
}

// thread is what Redisson would call the owner: a hold and those that re-entered it. Its count here
// decides which release is the last, so the count in Redis may be off after a fault and do no harm.
type thread struct {
	field string
	holds atomic.Int64
}

// threads names the threads of one client.
type threads struct {
	uuid string
	last atomic.Int64
}

func newThread(c *core.Client) *thread {
	all := core.Attach(c, func() *threads {
		var b [16]byte
		_, _ = rand.Read(b[:]) // it never fails
		return &threads{uuid: fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])}
	})
	t := &thread{field: all.uuid + ":" + strconv.FormatInt(all.last.Add(1), 10)}
	t.holds.Store(1)
	return t
}

// enter counts another hold, unless the last has ended.
func (t *thread) enter() bool {
	for n := t.holds.Load(); n > 0; n = t.holds.Load() {
		if t.holds.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

type redissonHold struct {
	hold   hold
	thread *thread
	left   atomic.Bool
}

func (h *redissonHold) step(op *script.Op, args ...any) script.Step {
	return script.Step{Op: op, Keys: []string{h.hold.obj.Key}, Args: append([]any{h.thread.field}, args...)}
}

// leave takes the hold off its thread's count, once, and reports whether the thread has none left.
func (h *redissonHold) leave() (last bool) {
	if !h.left.Swap(true) {
		return h.thread.holds.Add(-1) == 0
	}
	return h.thread.holds.Load() == 0
}

func (h *redissonHold) releaseCall() *script.Call {
	if h.leave() {
		return script.Run(h.step(redissonReleaseOp, redissonChannel(h.hold.obj.Key)))
	}
	return script.Run(h.step(redissonReleaseOp))
}

func (h *redissonHold) renew(b *watchdog.Batch, term time.Duration, done func(error)) {
	b.Renewal(h.hold.obj.Client.Sender(), h.step(redissonRenewOp, script.Millis(term)), done)
}

func (h *redissonHold) release(ctx context.Context) error {
	call := h.releaseCall()
	_, err := h.hold.obj.SendDetached(ctx, call)
	if _, refused := core.Refused(err); refused && len(call.Step().Args) == 1 && h.leave() {
		return nil // the last release overtook this one, and reports any loss
	}
	return err
}

func (h *redissonHold) abandon(b *watchdog.Batch) { b.Add(h.hold.obj.Client.Sender(), h.releaseCall()) }

func (h *redissonHold) guard() (script.Step, *script.Sender) {
	return h.step(redissonGuardOp), h.hold.obj.Client.Sender()
}

// undo gives back what a request won after its caller had left.
func (h *redissonHold) undo(_ string, err error) {
	if mayHaveRun(err) {
		h.hold.obj.Client.Sender().Start(h.releaseCall())
	}
}
