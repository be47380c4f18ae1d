package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/runtime/workflow"
	"github.com/rgen/rgen/runtime/workflow/internal/store"
)

func threeNotes(ctx context.Context, run run) (all string, _ error) {
	for i := range 3 {
		note, err := run.Note.For(strconv.Itoa(i)).Wait(ctx, workflow.Forever)
		if err != nil {
			return "", err
		}
		all += note
	}
	return all, nil
}

func TestSignalsBeforeTheirWaitAreReceivedOnceAndInOrder(t *testing.T) {
	each(t, func(r *rig) {
		r.is(r.Document.Note.Send(r.ctx, id, "too early"), queue.ErrNotFound, id)
		must.Do(r.Atomic(r.ctx, func(tx *runtime.Tx) {
			r.Document.In(tx).Start(store.Upload{}, workflow.ID(id))
			r.Document.Note.In(tx).Send(id, "a ")
		}))
		must.Do(r.Document.Approval.Send(r.ctx, id, true))
		must.Do(r.Document.Note.Send(r.ctx, id, "b "))
		r.is(r.Atomic(r.ctx, func(tx *runtime.Tx) {
			r.Document.Note.In(tx).Send(id, "never")
			r.Document.Note.In(tx).Send("other", "")
		}), queue.ErrNotFound, "Send")
		r.equal("status", fmt.Sprint(r.status().State, r.status().Signals), "queued[Note Approval Note]")

		r.handle(threeNotes)
		r.waitsFor("Note[2]")
		must.Do(r.Document.Note.Send(r.ctx, id, "c"))
		r.result("a b c")
		r.equal("unreceived", r.status().Signals, "[Approval]")
	})
}

func TestASignalJustAsTheRunSuspendsIsNotLost(t *testing.T) {
	each(t, func(r *rig) {
		r.handle(func(ctx context.Context, run run) (string, error) {
			notes, err := threeNotes(ctx, run)
			if errors.Is(err, workflow.ErrSuspended) { // the wait has looked, and the run still has its lease
				must.Do(r.Document.Note.Send(ctx, id, "x"))
			}
			return notes, err
		})
		r.start()
		r.result("xxx")
	})
}

func TestATimeoutCountsOnRedisClockWheneverAWorkerComes(t *testing.T) {
	r := clocked(t)
	fn := func(ctx context.Context, run run) (got string, _ error) {
		for _, key := range []string{"1", "2", "3"} {
			note, err := run.Note.For(key).Wait(ctx, time.Hour)
			if errors.Is(err, workflow.ErrTimeout) {
				note = "timeout "
			} else if err != nil {
				return "", err
			}
			got += note
		}
		return got, nil
	}
	r.start()
	r.drain(fn, time.Minute)
	r.equal("until", r.status().Until.Sub(r.server.Now()).Round(time.Hour), time.Hour)
	must.Do(r.Document.Note.Send(r.ctx, id, "in time "))
	r.server.Advance(day)
	r.drain(fn, time.Minute)
	r.server.Advance(day)
	must.Do(r.Document.Note.Send(r.ctx, id, "late"))
	r.drain(fn, time.Minute)
	r.result("in time timeout late")
	r.equal("steps", r.steps(), "[Note1:done Note2:timed-out Note3:done]")
}

func TestFirstTakesTheOldestOfSeveralAndOthersDoNotWakeTheRun(t *testing.T) {
	r, passes := clocked(t), 0
	fn := func(ctx context.Context, run run) (got string, _ error) {
		passes++
		if err := run.Sleep(ctx, "first", time.Hour); err != nil {
			return "", err
		}
		for _, name := range []string{"a", "b", "c"} {
			err := run.First(ctx, name, day,
				run.Approval.Then(func(ok bool) { got += fmt.Sprint(ok) }), run.Note.Then(func(note string) { got += note }))
			if err != nil {
				return got, err
			}
		}
		return got, nil
	}
	r.start()
	r.drain(fn, time.Minute)
	must.Do(errors.Join(r.Document.Note.Send(r.ctx, id, "note "), r.Document.Approval.Send(r.ctx, id, true)))
	r.drain(fn, time.Minute)
	r.equal("passes", passes, 1)
	r.drain(fn, time.Hour)
	must.Do(r.Document.Note.Send(r.ctx, id, "!"))
	r.drain(fn, time.Minute)
	r.result("note true!")
}

func TestASuspendedRunKeepsItsKeyButNoActivePlace(t *testing.T) {
	each(t, func(r *rig) {
		w := worker.New()
		r.Transfer.Handle(w, func(ctx context.Context, run store.TransferRun) error {
			if err := run.Debit.Do(ctx, r.noting(run.ID)); err != nil {
				return err
			}
			_, err := run.Cleared.Wait(ctx, workflow.Forever)
			return err
		})
		r.Survey.Handle(w, func(ctx context.Context, run store.SurveyRun) error { return run.Sleep(ctx, "long", day) })
		for _, name := range []string{"ann1", "ann2", "ann3"} {
			must.Get(r.Transfer.Start(r.ctx, store.Upload{User: "ann"}, workflow.ID(name)))
			must.Get(r.Survey.Start(r.ctx, name))
		}
		must.Do(r.Transfer.Cleared.Send(r.ctx, "ann3", 0))
		r.serve(w)
		r.eventually("surveys that sleep", 3, func() any { return must.Get(r.Survey.Stats(r.ctx)).Delayed })
		r.eventually("transfers that wait", 1, func() any { return must.Get(r.Transfer.Stats(r.ctx)).Delayed })
		r.noted("ann1")
		must.Do(errors.Join(r.Transfer.Cleared.Send(r.ctx, "ann2", 0), r.Transfer.Cleared.Send(r.ctx, "ann1", 0), r.Transfer.Result(r.ctx, "ann3")))
		r.noted("ann1 ann2 ann3")
	})
}
