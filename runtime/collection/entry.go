package collection

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

// The pause of an Update that has lost a race is random, up to a limit that doubles between these.
const (
	firstUpdatePause = 200 * time.Microsecond
	lastUpdatePause  = 50 * time.Millisecond
)

// entryOps are the operations that maps and buckets both have.
type entryOps struct{ write, delete, claim *script.Op }

func loadEntryOps(kind string) entryOps {
	return entryOps{
		write:  script.Load(scripts, kind+"_write", script.Writes),
		delete: script.Load(scripts, kind+"_delete", script.WritesWhenFull),
		claim:  script.Load(scripts, kind+"_claim", script.Writes),
	}
}

var mapOps, bucketOps = loadEntryOps("map"), loadEntryOps("bucket")

// entry is one entry of a map, or the only one of a bucket. Its methods with a verb are whole calls.
type entry[V any] struct {
	object
	Config[V]
	field    string
	fieldErr error
}

func (e *entry[V]) ops() *entryOps {
	if e.Kind == keyspace.Map {
		return &mapOps
	}
	return &bucketOps
}

// named adds the key of a map's entry to err.
func (e *entry[V]) named(err error) error {
	if e.Kind != keyspace.Map {
		return err
	}
	return inEntry(e.field, err)
}

func inEntry(field string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("entry %.64q: %w", field, err)
}

// onEntry is lookup for a call on an entry.
func onEntry[V, R any](ctx context.Context, e *entry[V], verb string, do func(context.Context) (R, bool, error)) (R, bool, error) {
	return lookup(ctx, &e.object, verb, func(ctx context.Context) (result R, ok bool, err error) {
		if e.fieldErr != nil {
			return result, false, e.fieldErr
		}
		result, ok, err = do(ctx)
		return result, ok, e.named(err)
	})
}

// decide is onEntry for a call that says only whether something was so.
func (e *entry[V]) decide(ctx context.Context, verb string, do func(context.Context) (bool, error)) (bool, error) {
	_, ok, err := onEntry(ctx, e, verb, func(ctx context.Context) (struct{}, bool, error) {
		ok, err := do(ctx)
		return struct{}{}, ok, err
	})
	return ok, err
}

func (e *entry[V]) decode(stored string) (V, error) { return core.Decode(e.Codec, []byte(stored)) }

// lookUp returns the stored bytes, from the local cache if that may be used.
func (e *entry[V]) lookUp(ctx context.Context) (string, bool, error) {
	if !e.cached(ctx) {
		return e.fetch(ctx)
	}
	if value, hit := e.fromCache(e.field); hit {
		return value.Stored, value.Present, nil
	}
	values, err := e.fillCache(ctx, e.field)
	if err != nil {
		return "", false, err
	}
	return values[0].Stored, values[0].Present, nil
}

// fetch returns the bytes that Redis holds.
func (e *entry[V]) fetch(ctx context.Context) (string, bool, error) {
	if e.Kind == keyspace.Map {
		return fetchField(ctx, &e.object, e.TTL, e.field)
	}
	get := redis.NewStringCmd(ctx, "get", e.Key)
	if err := e.read(ctx, get); err != nil {
		return "", false, err
	}
	return get.Val(), get.Err() == nil, nil
}

// current returns the value that Redis holds, and the bytes that it was decoded from.
func (e *entry[V]) current(ctx context.Context) (value V, stored string, ok bool, err error) {
	if stored, ok, err = e.fetch(ctx); ok {
		value, err = e.decode(stored)
	}
	return value, stored, ok, err
}

func (e *entry[V]) get(ctx context.Context) (V, bool, error) {
	return onEntry(ctx, e, "Get", e.value)
}

// value is lookUp, decoded.
func (e *entry[V]) value(ctx context.Context) (value V, ok bool, err error) {
	stored, ok, err := e.lookUp(ctx)
	if ok {
		value, err = e.decode(stored)
	}
	return value, ok, err
}

// putStep returns the step that writes a value under a condition of lib/entry_write.lua.
func (e *entry[V]) putStep(value V, opts []Expiry, condition ...any) (script.Step, error) {
	ttl, err := lifetime(e.TTL, opts)
	if err != nil {
		return script.Step{}, err
	}
	data, err := encode(&e.object, e.Codec, value)
	return e.step(e.ops().write, append([]any{e.field, ttl, data}, condition...)...), err
}

// replacing turns the arguments of a putStep into those that replace stored and nothing else, and keep
// the fields of it that this program does not know.
func (e *entry[V]) replacing(args []any, stored string) ([]any, error) {
	field, ttl, value := args[0], args[1], args[2].([]byte)
	value, err := core.Replace(&e.Object, e.Codec, []byte(stored), value)
	return []any{field, ttl, value, "equal", stored}, err
}

// write sends a putStep unless it came with an error, and reports whether its condition held.
func (e *entry[V]) write(ctx context.Context, step script.Step, err error) (bool, error) {
	if err == nil {
		_, err = e.change(ctx, step, e.field)
	}
	if _, refused := core.Refused(err); refused {
		return false, nil
	}
	return err == nil, err
}

func (e *entry[V]) put(ctx context.Context, verb string, value V, opts []Expiry, condition ...any) (bool, error) {
	return e.decide(ctx, verb, func(ctx context.Context) (bool, error) {
		step, err := e.putStep(value, opts, condition...)
		return e.write(ctx, step, err)
	})
}

func (e *entry[V]) delete(ctx context.Context) (bool, error) {
	return e.decide(ctx, "Delete", func(ctx context.Context) (bool, error) {
		reply, err := e.change(ctx, e.step(e.ops().delete, e.field), e.field)
		return reply == "", err
	})
}

func (e *entry[V]) getAndDelete(ctx context.Context) (V, bool, error) {
	return onEntry(ctx, e, "GetAndDelete", func(ctx context.Context) (value V, ok bool, err error) {
		reply, err := e.change(ctx, e.step(e.ops().delete, e.field, "get"), e.field)
		if err != nil || reply == "0" {
			return value, false, err
		}
		value, err = e.decode(reply[1:])
		return value, true, err
	})
}

func (e *entry[V]) update(ctx context.Context, change func(V, bool) (V, error), opts []Expiry) (V, error) {
	value, _, err := onEntry(ctx, e, "Update", func(ctx context.Context) (V, bool, error) {
		for pause := firstUpdatePause; ; pause = min(2*pause, lastUpdatePause) {
			value, stored, ok, err := e.current(ctx)
			if err == nil {
				value, err = change(value, ok)
			}
			if err != nil {
				return value, false, err
			}
			step, err := e.putStep(value, opts, "absent")
			if ok && err == nil {
				step.Args, err = e.replacing(step.Args, stored)
			}
			if ok, err = e.write(ctx, step, err); !ok && err == nil {
				err = e.Client.Sleep(ctx, nil, rand.N(pause))
			}
			if ok || err != nil {
				return value, ok, err
			}
		}
	})
	return value, err
}

// swap is a CompareAndSwap. Another version of a struct, or Add, may have stored the expected value
// in other bytes than this program would. Those bytes are then expected instead.
type swap[V any] struct {
	entry    *entry[V]
	expected []byte
	args     []any // as they were at first
	step     script.Step
}

func (e *entry[V]) newSwap(old, value V) (*swap[V], error) {
	expected, err := encode(&e.object, e.Codec, old)
	if err != nil {
		return nil, err
	}
	step, err := e.putStep(value, nil, "equal", expected)
	return &swap[V]{e, expected, slices.Clone(step.Args), step}, err
}

// explain returns core.ErrStale if the step is worth sending again.
func (s *swap[V]) explain(r script.Refusal) error {
	reason, stored := refusal(r)
	if reason == "absent" {
		return ErrChanged
	}
	value, err := s.entry.decode(stored)
	if err != nil {
		return err
	}
	if again, err := s.entry.Codec.Marshal(value); err != nil || !bytes.Equal(again, s.expected) {
		return ErrChanged
	}
	args, err := s.entry.replacing(s.args, stored)
	if err != nil {
		return err
	}
	copy(s.step.Args, args) // a commit's step shares them
	return core.ErrStale
}

func (e *entry[V]) compareAndSwap(ctx context.Context, old, value V) (bool, error) {
	return e.decide(ctx, "CompareAndSwap", func(ctx context.Context) (bool, error) {
		s, err := e.newSwap(old, value)
		if err != nil {
			return false, err
		}
		for {
			_, err := e.change(ctx, s.step, e.field)
			r, refused := core.Refused(err)
			if !refused {
				return true, err
			}
			if err = s.explain(r); errors.Is(err, ErrChanged) {
				return false, nil
			} else if !errors.Is(err, core.ErrStale) {
				return false, err
			}
		}
	})
}

// joinEntry is join for a step on the entry.
func (e *entry[V]) joinEntry(tx *runtime.Tx, verb string, step script.Step, explain func(script.Refusal) error, err error) {
	if err = e.named(err); e.fieldErr != nil {
		err = e.fieldErr
	}
	e.joinChange(tx, core.TxStep{Verb: verb, Step: step, Explain: func(r script.Refusal) error {
		return e.named(explain(r))
	}}, err, e.field)
}

func (e *entry[V]) joinPut(tx *runtime.Tx, verb string, value V, opts []Expiry, condition ...any) {
	step, err := e.putStep(value, opts, condition...)
	e.joinEntry(tx, verb, step, explain, err)
}

func (e *entry[V]) joinSwap(tx *runtime.Tx, old, value V) {
	s, err := e.newSwap(old, value)
	if err != nil {
		s = new(swap[V])
	}
	e.joinEntry(tx, "CompareAndSwap", s.step, s.explain, err)
}

func (e *entry[V]) joinDelete(tx *runtime.Tx, verb string, how ...any) {
	e.joinEntry(tx, verb, e.step(e.ops().delete, append([]any{e.field}, how...)...), explain, nil)
}
