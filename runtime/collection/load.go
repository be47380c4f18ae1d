package collection

import (
	"context"
	"errors"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// loadLease is how long the others wait for a loader that has died.
const loadLease = 3 * time.Second

var (
	renewLoadOp   = script.Load(scripts, "load_renew", script.Idempotent)
	releaseLoadOp = script.Load(scripts, "load_release", script.Idempotent)
)

var errOwnLoad = errors.New("it was called inside the load of the same entry, and would wait for itself")

// loadOf marks the context of a load.
type loadOf struct {
	client     *core.Client
	key, field string
}

func (e *entry[V]) loading() loadOf { return loadOf{e.Client, e.Key, e.field} }

// marker is the right to load an entry. Every write to the entry removes it from Redis, and only a
// load whose marker is still there is stored.
type marker struct {
	object
	field, ticket string
	lease         watchdog.Lease
}

func (m *marker) loadStep(op *script.Op, args ...any) script.Step {
	return script.Step{Op: op, Keys: m.keys[1:2], Args: append([]any{m.field, m.ticket}, args...)}
}

func (m *marker) Renew(b *watchdog.Batch, term time.Duration, done func(error)) {
	b.Renewal(m.Client.Sender(), m.loadStep(renewLoadOp, script.Millis(term)), m.Renewing(done))
}

func (m *marker) Loss(reason error) error { return reason }

func (m *marker) Drop(b *watchdog.Batch, _ error) {
	b.Add(m.Client.Sender(), script.Run(m.loadStep(releaseLoadOp)))
}

func (m *marker) giveBack() { m.Client.Sender().Start(script.Run(m.loadStep(releaseLoadOp))) }

// claim returns a marker that is being renewed, or a refusal of lib/entry_claim.lua.
func (e *entry[V]) claim(ctx context.Context) (*marker, error) {
	ticket := e.Client.Ticket()
	step, err := e.announced(ctx, e.step(e.ops().claim, e.field, ticket, loadLease.Milliseconds()))
	if err != nil {
		return nil, err
	}
	if err := e.Client.Enter(); err != nil {
		return nil, err
	}
	defer e.Client.Exit()
	m := &marker{object: e.object, field: e.field, ticket: ticket}
	abandon := func(_ string, err error) {
		if err == nil || errors.Is(err, script.ErrOutcomeUnknown) {
			m.giveBack()
		}
	}
	sent := time.Now()
	if _, err := e.Send(ctx, script.Run(step).Undo(abandon)); err != nil {
		abandon("", err)
		return nil, err
	}
	e.Client.Renewer().Start(context.Background(), &m.lease, m, watchdog.Terms{Sent: sent, Granted: loadLease, Renewal: loadLease})
	return m, nil
}

func (e *entry[V]) getOrLoad(ctx context.Context, load func(context.Context) (V, error), opts []Expiry) (V, error) {
	value, _, err := onEntry(ctx, e, "GetOrLoad", func(ctx context.Context) (value V, ok bool, err error) {
		ttl, err := lifetime(e.TTL, opts)
		if err != nil {
			return value, false, err
		}
		if ctx.Value(e.loading()) != nil {
			return value, false, errOwnLoad
		}
		var m *marker
		err = e.Client.Await(ctx, core.Wait{Channel: notify.Channel{Name: e.keys[1] + ":" + e.field}}, func() (done bool, again time.Duration, err error) {
			if value, done, err = e.value(ctx); done || err != nil {
				return true, 0, err
			}
			m, err = e.claim(ctx)
			switch reason, detail := refusal(err); reason {
			case "busy":
				return false, time.Duration(script.Int(detail)) * time.Millisecond, nil
			case "exists":
				e.forget(e.field)
				value, err = e.decode(detail)
			}
			return true, 0, err
		})
		if m != nil {
			value, err = e.load(ctx, m, load, ttl)
		}
		return value, true, err
	})
	return value, err
}

// load loads the value and stores it, unless a write has overtaken the load. Losing the marker does
// not interrupt the load, because the caller still needs a value.
func (e *entry[V]) load(ctx context.Context, m *marker, load func(context.Context) (V, error), ttl int64) (V, error) {
	stored := false
	defer func() {
		if m.lease.Stop() && !stored {
			m.giveBack()
		}
	}()
	loading, cancel := watchdog.Join(ctx, e.Client.Closing())
	defer cancel(nil)
	value, err := load(context.WithValue(loading, e.loading(), true))
	if closed := e.Check(); closed != nil {
		return value, errors.Join(closed, err)
	}
	if err != nil {
		return value, err
	}
	data, err := encode(&e.object, e.Codec, value)
	if err != nil {
		return value, err
	}
	// The caller gets what later callers will: a codec may leave fields out, or change a time's zone.
	if value, err = e.decode(string(data)); err != nil {
		return value, err
	}
	step, err := e.announced(ctx, e.step(e.ops().write, e.field, ttl, data, "loaded", m.ticket))
	if err != nil {
		return value, err
	}
	defer e.forget(e.field)
	_, err = e.SendDetached(ctx, script.Run(step))
	if reason, _ := refusal(err); reason == "overtaken" {
		return value, nil
	}
	stored = err == nil
	return value, err
}
