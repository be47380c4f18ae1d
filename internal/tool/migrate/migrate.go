// Package migrate moves stored data to the keys that a changed schema gives it.
//
// Each instance of an object goes through three stages, and a marker in Redis says which:
//
//	taking   its keys are renamed within their slots, out of the reach of any late writer
//	taken    they are copied to the new keys, by writes that can be repeated
//	copied   they are deleted, and last the marker
//
// So a run that was killed can be run again, and does the stage that it was in from its start.
package migrate

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
)

//go:embed lua
var lua embed.FS

var (
	describeOp = script.Load(lua, "migrate_describe", script.ReadOnly)
	takeOp     = script.Load(lua, "migrate_take", script.Idempotent)
	writeOp    = script.Load(lua, "migrate_write", script.Idempotent)
	removeOp   = script.Load(lua, "migrate_remove", script.Idempotent)
)

const (
	// atOnce is how many instances are worked on at a time.
	atOnce = 16

	// One run at a time holds this lock. Its lease is how long a run that was killed keeps the next one waiting.
	lockName  = "(migrate)"
	lockLease = 5 * time.Second
)

// A Layout is a schema, with the prefix that the application gives it.
type Layout struct {
	Schema *model.Schema
	Prefix string
}

// Config says what to move.
type Config struct {
	Redis    oncall.Server
	From, To Layout
	OneSlot  bool
	DryRun   bool          // it checks and counts, and writes nothing
	Watch    time.Duration // how long it looks out for writes to the old keys

	// Planned is called once the checks have passed, and Progress whenever items have been read for good. Either
	// may be nil. Progress is called from several goroutines.
	Planned  func([]Move)
	Progress func(done, total int64)
}

// A Move is what one object has to be moved.
type Move struct {
	Object    string // as messages name it
	Instances int
	Keys      int
	Items     int64 // in all its keys; a string is one
}

// A Report says what has not been moved.
type Report struct {
	Skipped []string // objects, each with the reason
	Left    []string // old keys, which were written after the move or stand beside new ones
}

// run is one migration.
type run struct {
	Config
	client  *core.Client
	changes map[objectID]*change
	skipped []string

	done  atomic.Int64
	total int64
}

// Run moves all that the two layouts keep under different keys. It moves nothing unless all checks pass.
func Run(ctx context.Context, config Config) (report Report, err error) {
	options := []runtime.Option{runtime.Prefix(config.To.Prefix)}
	if config.OneSlot {
		options = append(options, runtime.OneSlotPerScript())
	}
	client, err := runtime.New(config.Redis.Client, options...)
	if err != nil {
		return report, err
	}
	defer func() { _ = client.Close() }() // it holds only the lock, which expires
	r := &run{Config: config, client: (*core.Client)(client)}
	if err := r.compare(); err != nil {
		return report, err
	}
	work := func(ctx context.Context) (err error) {
		report.Left, err = r.migrate(ctx)
		return err
	}
	if report.Skipped = r.skipped; config.DryRun {
		err = work(ctx)
	} else {
		err = lock.NewMutex(client, runtime.Name{Object: lockName}, lock.Config{Lease: lockLease}).Do(ctx, work)
	}
	return report, err
}

func (r *run) migrate(ctx context.Context) (left []string, _ error) {
	all, err := r.survey(ctx)
	if err != nil {
		return nil, err
	}
	if err := each(ctx, all, r.prepare); err != nil {
		return nil, err
	}
	moving := slices.DeleteFunc(slices.Clone(all), func(in *instance) bool { return !in.moves })
	if err := r.watch(ctx, moving); err != nil {
		return nil, err
	}
	if err := each(ctx, moving, r.rehearse); err != nil {
		return nil, err
	}
	if moves := r.count(moving); r.Planned != nil {
		r.Planned(moves)
	}
	if r.DryRun {
		return leftIn(all), nil
	}
	if err := each(ctx, moving, r.move); err != nil {
		return nil, fmt.Errorf("%w; run it again to finish, before you start the application", err)
	}
	if all, err = r.survey(ctx); err != nil {
		return nil, err
	}
	for _, in := range all {
		in.dropShared()
		if len(in.taken) > 0 {
			return nil, fmt.Errorf("%s: some of its keys were missed; run it again", in.label)
		}
	}
	return leftIn(all), nil
}

func leftIn(all []*instance) (keys []string) {
	for _, in := range all {
		for _, s := range in.old {
			keys = append(keys, s.key)
		}
	}
	slices.Sort(keys)
	return keys
}

// count adds up what the instances hold, by object.
func (r *run) count(moving []*instance) (moves []Move) {
	for _, in := range moving {
		if len(moves) == 0 || moves[len(moves)-1].Object != in.path {
			moves = append(moves, Move{Object: in.path})
		}
		m := &moves[len(moves)-1]
		m.Instances, m.Keys, m.Items = m.Instances+1, m.Keys+len(in.sources), m.Items+in.items()
		r.total += in.items()
	}
	return moves
}

func (r *run) advance(items int64) {
	if done := r.done.Add(items); r.Progress != nil {
		r.Progress(min(done, r.total), r.total)
	}
}

func (r *run) send(ctx context.Context, op *script.Op, keys []string, args ...any) (string, error) {
	return r.client.Sender().Do(ctx, script.Run(script.Step{Op: op, Keys: keys, Args: args}))
}

// each calls do for several instances at a time, and stops at the first error. That names its instance.
func each(ctx context.Context, all []*instance, do func(context.Context, *instance) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		next    atomic.Int64
		running sync.WaitGroup
	)
	for range min(atOnce, len(all)) {
		running.Go(func() {
			for i := next.Add(1); i <= int64(len(all)) && ctx.Err() == nil; i = next.Add(1) {
				if err := do(ctx, all[i-1]); err != nil {
					fail(fmt.Errorf("%s: %w", all[i-1].label, err))
				}
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

// inUse returns the refusal to move what the application still uses.
func inUse(sign string) error {
	return errors.New(sign + "; stop all processes that use it, and wait for their leases to end")
}
