package collection

import (
	"context"
	"errors"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

var mapAddOp = script.Load(scripts, "map_add", script.Writes)

// NumericMap is a Map of numbers, which Redis can add to.
type NumericMap[K comparable, V Number] struct{ Map[K, V] }

// NewNumericMap returns the handle of a map of numbers. It does not contact Redis. The numbers are
// stored as plain text, so every call fails if config has a codec that is not rgen's own.
func NewNumericMap[K comparable, V Number](c *runtime.Client, name runtime.Name, config Config[V]) NumericMap[K, V] {
	m := NewMap[K](c, name, config)
	if m.config.Codec != codec.Msgpack[V]() {
		m.object.Err = errors.New("a numeric map stores plain text, and cannot have a codec of its own")
	}
	return NumericMap[K, V]{m}
}

// Add adds delta to the value of a key, counting an absent one as zero, and returns the sum.
// Integers are exact, and a sum that does not fit V is ErrOverflow. The entry keeps its TTL; an
// Expiry applies to a new one.
func (m NumericMap[K, V]) Add(ctx context.Context, key K, delta V, opts ...AddOption) (V, error) {
	e := m.entry(key)
	sum, _, err := onEntry(ctx, e, "Add", func(ctx context.Context) (V, bool, error) {
		step, err := addStep(e, delta, opts)
		if err != nil {
			return 0, false, err
		}
		reply, err := e.change(ctx, step, e.field)
		if err != nil {
			return 0, false, explained(err)
		}
		sum, err := e.decode(reply)
		return sum, true, err
	})
	return sum, err
}

func addStep[V Number](e *entry[V], delta V, opts []AddOption) (script.Step, error) {
	var options addOptions
	for _, opt := range opts {
		if opt != nil {
			opt.addTo(&options)
		}
	}
	ttl, err := lifetime(e.TTL, options.expiry)
	if err != nil {
		return script.Step{}, err
	}
	args, err := appendSum(append(make([]any, 0, 8), e.field, ttl), delta, options.bounds)
	return e.step(mapAddOp, args...), err
}

// NumericMapTx adds the writes of a NumericMap to a commit.
type NumericMapTx[K comparable, V Number] struct{ MapTx[K, V] }

// In returns the map's writes as steps of tx.
func (m NumericMap[K, V]) In(tx *runtime.Tx) NumericMapTx[K, V] {
	return NumericMapTx[K, V]{m.Map.In(tx)}
}

// Add is the step of [NumericMap.Add], and refuses the commit with the same errors.
func (t NumericMapTx[K, V]) Add(key K, delta V, opts ...AddOption) {
	e := t.m.entry(key)
	step, err := addStep(e, delta, opts)
	e.joinEntry(t.tx, "Add", step, explain, err)
}
