package collection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

// mergeChunk is how many sources one script merges. Each takes Redis up to half a millisecond.
const mergeChunk = 16

var mergeOp = script.Load(scripts, "hll_merge", script.Writes)

// HyperLogLogConfig configures a HyperLogLog.
type HyperLogLogConfig struct {
	TTL time.Duration // of the whole HyperLogLog, from the write that finds none; zero for none
}

// HyperLogLog estimates how many different values it has seen, with a standard error of 0.81%, in at
// most 12 KiB.
type HyperLogLog[V any] struct{ object object }

// NewHyperLogLog returns the handle of a HyperLogLog. It does not contact Redis.
func NewHyperLogLog[V any](c *runtime.Client, name runtime.Name, config HyperLogLogConfig) HyperLogLog[V] {
	return HyperLogLog[V]{newObject(c, keyspace.HyperLogLog, name).withTTL(config.TTL)}
}

// Add counts values. They are written in chunks of up to 256. Adding a value again changes nothing,
// so a call that has failed can be repeated.
func (h HyperLogLog[V]) Add(ctx context.Context, values ...V) error {
	_, err := changeMembers(ctx, &h.object, "Add", growOp, "PFADD", values...)
	return err
}

// Count returns the estimate.
func (h HyperLogLog[V]) Count(ctx context.Context) (int64, error) {
	return h.object.count(ctx, "Count", "pfcount")
}

// Merge adds all that the sources have seen, 16 sources at a time. On a cluster they must share a
// slot with h, or it fails with runtime.ErrCrossSlot.
func (h HyperLogLog[V]) Merge(ctx context.Context, sources ...HyperLogLog[V]) error {
	return h.object.Do(ctx, "Merge", func(ctx context.Context) error {
		for i, source := range sources {
			err := source.object.Check()
			if err == nil && source.object.Client != h.object.Client {
				err = errors.New("it belongs to another client")
			}
			if err != nil {
				return fmt.Errorf("source %d: %w", i+1, err)
			}
		}
		for chunk := range slices.Chunk(sources, mergeChunk) {
			// The sender compares the slots of the steps' first keys, so h is merged into itself first.
			steps := []script.Step{{Op: mergeOp, Keys: []string{h.object.Key, h.object.Key}, Args: []any{h.object.ttl}}}
			for _, source := range chunk {
				steps = append(steps, script.Step{Op: mergeOp, Keys: []string{source.object.Key, h.object.Key}, Args: []any{h.object.ttl}})
			}
			if _, err := h.object.Send(ctx, script.Atomic(steps...)); err != nil {
				return err
			}
		}
		return nil
	})
}

// TTL returns the time until the HyperLogLog expires, or zero if it does not, and whether it exists.
func (h HyperLogLog[V]) TTL(ctx context.Context) (left time.Duration, ok bool, err error) {
	return h.object.timeLeft(ctx)
}

// Clear forgets all values.
func (h HyperLogLog[V]) Clear(ctx context.Context) error {
	return h.object.run(ctx, "Clear", h.object.step(clearOp, "string"))
}
