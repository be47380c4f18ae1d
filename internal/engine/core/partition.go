package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

var errSpread = errors.New("the call cannot be made on an object that is spread over partitions")

// Partition returns one partition of an object that is spread.
func (o *Object) Partition(i int) Object {
	p := *o
	p.Key, p.Partitions, p.Home = keyspace.PartitionKey(o.Key, i, o.Partitions), 0, i+1
	return p
}

// Across calls do for each partition of the object, all at once, or with 0 if it is not spread. One that
// fails stops no other.
func Across[R any](o *Object, do func(partition int) (R, error)) ([]R, error) {
	if o.Partitions == 0 {
		result, err := do(0)
		return []R{result}, err
	}
	var (
		results = make([]R, o.Partitions)
		errs    = make([]error, o.Partitions)
		running sync.WaitGroup
	)
	for i := range results {
		running.Go(func() {
			if results[i], errs[i] = do(i); errs[i] != nil {
				errs[i] = fmt.Errorf("partition %d: %w", i, errs[i])
			}
		})
	}
	running.Wait()
	return results, cmp.Or(errs...)
}

// Floating is a step of a spread object that has no routing value, and so works in the partition of its commit.
type Floating struct {
	In func(partition int) TxStep

	// Find, if set, chooses the partition of a commit in which no other step does.
	Find func(ctx context.Context) (partition int, err error)
}

// AcrossPartitions is the runtime.ErrCrossSlot of a step that cannot be in the partition of its commit.
type AcrossPartitions string

func (why AcrossPartitions) Error() string {
	return "a commit works in one partition, but " + string(why)
}
func (AcrossPartitions) Is(target error) bool { return target == script.ErrCrossSlot }

// inOnePartition returns the steps with those that float put in place. It refuses steps in different partitions
// on every server, so that a program which passes its tests also runs on a Cluster.
func inOnePartition(ctx context.Context, steps []TxStep) ([]TxStep, error) {
	var home *Object
	floats := false
	for i := range steps {
		if o := &steps[i].Object; o.Partitions > 0 {
			floats = true
		} else if home == nil && o.Home > 0 {
			home = o
		}
	}
	if floats {
		return anchor(ctx, slices.Clone(steps), home)
	}
	for i := 0; home != nil && i < len(steps); i++ {
		if o := &steps[i].Object; o.Home > 0 && (o.Home != home.Home || keyspace.Slot(o.Key) != keyspace.Slot(home.Key)) {
			return nil, stepError(steps, i, AcrossPartitions("an earlier step is in "+home.Key+"; it takes the same slot, partitions and routing value"))
		}
	}
	return steps, nil
}

// anchor puts the floating steps into the partition of home, which may be nil.
func anchor(ctx context.Context, steps []TxStep, home *Object) (_ []TxStep, err error) {
	partition := -1
	if home != nil {
		partition = home.Home - 1
	}
	for i, step := range steps {
		switch {
		case step.Object.Partitions == 0:
		case step.Floating == nil:
			return nil, stepError(steps, i, AcrossPartitions("this step would change all of them"))
		case partition < 0 && step.Floating.Find != nil:
			if partition, err = step.Floating.Find(ctx); err != nil {
				return nil, stepError(steps, i, err)
			}
		}
	}
	for i, step := range steps {
		if n := step.Object.Partitions; n > 0 {
			if partition < 0 {
				partition = rand.N(n)
			}
			steps[i] = step.Floating.In(partition % n) // with another count, the check of all steps fails it
		}
	}
	return inOnePartition(ctx, steps)
}
