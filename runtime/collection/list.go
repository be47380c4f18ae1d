package collection

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

var (
	listPushOp   = script.Load(scripts, "list_push", script.Writes)
	listSetOp    = script.Load(scripts, "list_set", script.Writes)
	listRemoveOp = script.Load(scripts, "list_remove", script.WritesWhenFull)
	listPageOp   = script.Load(scripts, "list_page", script.ReadOnly)
	listTrimOp   = script.Load(scripts, "list_trim", script.WritesWhenFull)
)

// ListConfig configures a list.
type ListConfig[V any] struct {
	Codec codec.Codec[V] // nil for codec.Msgpack
	TTL   time.Duration  // of the whole list, from the write that finds none; zero for none
}

// List is a sequence of values. Indexes start at 0, and negative ones count from the end: -1 is the
// last element. Reaching an element costs Redis time in proportion to its distance from the nearer end.
type List[V any] struct {
	object object
	codec  codec.Codec[V]
}

// NewList returns the handle of a list. It does not contact Redis.
func NewList[V any](c *runtime.Client, name runtime.Name, config ListConfig[V]) List[V] {
	return List[V]{newObject(c, keyspace.List, name).withTTL(config.TTL), core.OrMsgpack(config.Codec)}
}

func (l List[V]) encode(value V) ([]byte, error)  { return encode(&l.object, l.codec, value) }
func (l List[V]) decode(stored string) (V, error) { return core.Decode(l.codec, []byte(stored)) }

// Append adds values at the end. They are written in chunks of up to 256, each of them atomic, so
// others' values may come between chunks, and an error from Redis may leave the first ones added.
func (l List[V]) Append(ctx context.Context, values ...V) error {
	return l.push(ctx, "Append", "RPUSH", values)
}

// Prepend adds values at the start, in the order given. It works in chunks as Append does, from the last.
func (l List[V]) Prepend(ctx context.Context, values ...V) error {
	values = slices.Clone(values)
	slices.Reverse(values)
	return l.push(ctx, "Prepend", "LPUSH", values)
}

func (l List[V]) push(ctx context.Context, verb, command string, values []V) error {
	return l.object.Do(ctx, verb, func(ctx context.Context) error {
		args, err := arguments(values, l.encode)
		if err != nil {
			return err
		}
		return inChunks(args, 1, func(chunk []any) error {
			step := l.object.step(listPushOp, append([]any{l.object.ttl, command}, chunk...)...)
			_, err := l.object.Send(ctx, script.Joinable(step, 2))
			return err
		})
	})
}

// At returns the element at an index, and whether there is one.
func (l List[V]) At(ctx context.Context, index int) (value V, ok bool, err error) {
	return lookup(ctx, &l.object, "At", func(ctx context.Context) (value V, ok bool, err error) {
		get := redis.NewStringCmd(ctx, "lindex", l.object.Key, index)
		if err := l.object.read(ctx, get); err != nil || get.Err() != nil {
			return value, false, err
		}
		value, err = l.decode(get.Val())
		return value, true, err
	})
}

// SetAt replaces the element at an index, or fails with ErrOutOfRange.
func (l List[V]) SetAt(ctx context.Context, index int, value V) error {
	return l.object.Do(ctx, "SetAt", func(ctx context.Context) error {
		data, err := l.encode(value)
		if err == nil {
			_, err = l.object.send(ctx, l.object.writeStep(listSetOp, index, data))
		}
		return explained(err)
	})
}

// RemoveAt removes and returns the element at an index, or fails with ErrOutOfRange. One that cannot
// be decoded is removed too.
func (l List[V]) RemoveAt(ctx context.Context, index int) (V, error) {
	return call(ctx, &l.object, "RemoveAt", func(ctx context.Context) (value V, err error) {
		reply, err := l.object.send(ctx, l.object.writeStep(listRemoveOp, index, l.object.Client.Ticket()))
		if err != nil {
			return value, explained(err)
		}
		return l.decode(reply)
	})
}

// Range returns the elements from first to last, both included, as far as they exist. Up to 256, or
// 512 KiB, are read at one instant, and more a page at a time, as All does.
func (l List[V]) Range(ctx context.Context, first, last int) ([]V, error) {
	return call(ctx, &l.object, "Range", func(ctx context.Context) ([]V, error) {
		values := []V{}
		for rest, more := (listRange{first: first, last: last}), true; more; {
			var (
				page []string
				err  error
			)
			if page, more, err = l.page(ctx, &rest); err != nil {
				return nil, err
			}
			for _, stored := range page {
				value, err := l.decode(stored)
				if err != nil {
					return nil, fmt.Errorf("element %d of the range: %w", len(values), err)
				}
				values = append(values, value)
			}
		}
		return values, nil
	})
}

// listRange is what is left to read of a list.
type listRange struct {
	first, last int
	seam        string // shows whether the elements have moved since the page before
}

// page reads the start of a range, and reports whether some of it is left.
func (l List[V]) page(ctx context.Context, rest *listRange) (page []string, more bool, err error) {
	reply, found, err := l.object.sendForItems(ctx, l.object.step(listPageOp, rest.first, rest.last, pageItems, rest.seam))
	page = make([]string, len(found))
	for i := range page {
		page[i], _ = found[i].(string)
	}
	if reply != "" {
		ends := script.Fields(reply)
		*rest = listRange{int(script.Int(ends[0])), int(script.Int(ends[1])), ends[2]}
	}
	return page, reply != "", explained(err)
}

// All yields the elements in order, reading them a page at a time by index. Appending meanwhile is
// safe. A change that shifts indexes between two pages ends it with ErrChanged, unless equal elements
// hide the shift. Other errors are as for [Map.All].
func (l List[V]) All(ctx context.Context) iter.Seq2[V, error] {
	return iterate(ctx, l.object, "All", listRange{}, func(ctx context.Context, rest *listRange) ([]string, bool, error) {
		rest.last = -1
		return l.page(ctx, rest)
	}, l.decode)
}

// Trim keeps the elements from first to last, both included, and removes the others.
// Trim(ctx, -100, -1) keeps the last hundred.
func (l List[V]) Trim(ctx context.Context, first, last int) error {
	return l.object.run(ctx, "Trim", l.object.writeStep(listTrimOp, first, last))
}

// Len returns the number of elements.
func (l List[V]) Len(ctx context.Context) (int, error) {
	n, err := l.object.count(ctx, "Len", "llen")
	return int(n), err
}

// TTL returns the time until the list expires, or zero if it does not, and whether it has elements.
func (l List[V]) TTL(ctx context.Context) (left time.Duration, ok bool, err error) {
	return l.object.timeLeft(ctx)
}

// Clear removes all elements at once.
func (l List[V]) Clear(ctx context.Context) error {
	return l.object.run(ctx, "Clear", l.object.step(clearOp, "list"))
}

// ListTx adds the writes of a List to a commit.
type ListTx[V any] struct {
	l  List[V]
	tx *runtime.Tx
}

// In returns the list's writes as steps of tx.
func (l List[V]) In(tx *runtime.Tx) ListTx[V] { return ListTx[V]{l, tx} }

func (t ListTx[V]) join(verb string, err error, op *script.Op, args ...any) {
	t.l.object.join(t.tx, verb, t.l.object.writeStep(op, args...), err)
}

// Append is the step of [List.Append].
func (t ListTx[V]) Append(value V) {
	data, err := t.l.encode(value)
	t.join("Append", err, listPushOp, "RPUSH", data)
}

// Prepend is the step of [List.Prepend].
func (t ListTx[V]) Prepend(value V) {
	data, err := t.l.encode(value)
	t.join("Prepend", err, listPushOp, "LPUSH", data)
}

// SetAt is the step of [List.SetAt]. It refuses the commit with ErrOutOfRange if there is no such index.
func (t ListTx[V]) SetAt(index int, value V) {
	data, err := t.l.encode(value)
	t.join("SetAt", err, listSetOp, index, data)
}

// RemoveAt is the step of [List.RemoveAt]. It refuses the commit with ErrOutOfRange if there is no
// such index.
func (t ListTx[V]) RemoveAt(index int) {
	var unique string
	if client := t.l.object.Client; client != nil {
		unique = client.Ticket()
	}
	t.join("RemoveAt", nil, listRemoveOp, index, unique)
}

// Trim is the step of [List.Trim].
func (t ListTx[V]) Trim(first, last int) { t.join("Trim", nil, listTrimOp, first, last) }

// Clear is the step of [List.Clear].
func (t ListTx[V]) Clear() { t.l.object.join(t.tx, "Clear", t.l.object.step(clearOp, "list"), nil) }
