package schedule

import (
	"context"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// maxKeptWhenFull bounds the ticks, with the dead ones, that a schedule adds to a full server.
const maxKeptWhenFull = 1000

// tickID is the id of a scheduled tick. One that was triggered has a random id.
func tickID(tick time.Time) string { return tick.UTC().Format(time.RFC3339Nano) }

// held reports whether the next tick has to wait: for Resume, for the first attempt at the last tick, or
// for a running first attempt at a triggered one. It never waits for retries, which could go on for ever.
func (s Schedule) held(ctx context.Context, st state, stats queue.Stats) (bool, error) {
	if stats.Paused || stats.Ready+stats.Leased == 0 {
		return stats.Paused, nil
	}
	last, _, err := s.Job(ctx, tickID(st.last))
	if err != nil || last.State == queue.StateReady && last.Attempt == 0 || last.State == queue.StateLeased && last.Attempt == 1 {
		return err == nil, err
	}
	for job, err := range s.Peek(ctx, queue.StateLeased) {
		if err != nil || job.Attempt == 1 && job.ID != tickID(job.Value) {
			return err == nil, err
		}
	}
	return false, nil
}

// offer adds a tick to a commit, and returns its id.
func (s Schedule) offer(tx *core.Tx, stats queue.Stats, tick time.Time, opts ...queue.Option) string {
	if stats.Ready+stats.Delayed+stats.Leased+stats.Dead < maxKeptWhenFull {
		tx.Add(core.TxStep{Object: s.obj, Verb: "Tick", Step: s.step(urgentOp)}, nil)
	}
	return s.In((*runtime.Tx)(tx)).Offer(tick, opts...)
}

func (s Schedule) commit(ctx context.Context, build func(*core.Tx)) error {
	steps, err := s.obj.Client.Stage(build)
	if err != nil {
		return err
	}
	return s.obj.Client.Commit(ctx, steps...)
}
