package workflow_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/workflow"
)

// together runs branches in goroutines, and joins their errors.
func together(branches ...func() error) (string, error) {
	var all sync.WaitGroup
	errs := make([]error, len(branches))
	for i, branch := range branches {
		all.Go(func() { errs[i] = branch() })
	}
	all.Wait()
	return "ok", errors.Join(errs...)
}

func approval(ctx context.Context, run run) error {
	_, err := run.Approval.Wait(ctx, workflow.Forever)
	return err
}

func TestABranchThatComesAfterTheSuspensionStillGetsItsTurn(t *testing.T) {
	each(t, func(r *rig) {
		suspended := make(chan struct{})
		tell := sync.OnceFunc(func() { close(suspended) })
		r.handle(func(ctx context.Context, run run) (string, error) {
			return together(
				func() error { defer tell(); return approval(ctx, run) },
				func() error {
					<-suspended
					return run.Reserve.Do(ctx, func(ctx context.Context) error { return r.Document.Approval.Send(ctx, id, true) })
				})
		})
		r.start()
		r.result("ok")
	})
}

func TestABranchThatIsLeftWaitingHoldsUpNoFailure(t *testing.T) {
	each(t, func(r *rig) {
		r.handle(func(ctx context.Context, run run) (string, error) {
			left := make(chan error, 1)
			run.Refund.OnFailure(func(context.Context) error { <-left; return nil })
			_ = run.Reserve.Do(ctx, func(context.Context) error {
				go func() { left <- approval(context.WithoutCancel(ctx), run) }()
				r.eventually("the branch waits", "[Refund:armed Approval:waiting]", func() any { return r.steps() })
				return nil
			})
			return "", errDeclined
		})
		r.start()
		r.endsWith(workflow.ErrFailed, "declined")
	})
}

func TestNoCompensationRunsForAStepThatWasPassedOver(t *testing.T) {
	r := clocked(t)
	r.start()
	r.drain(r.charged(sleeping), time.Hour)
	r.abort()
	crediting := func(ctx context.Context, run run) (string, error) {
		run.Archive.For("credit").OnFailure(r.noting("credit"))
		return sleeping(ctx, run)
	}
	r.drain(func(ctx context.Context, run run) (string, error) {
		if err := run.Archive.For("debit").Do(ctx, r.noting("debit")); err != nil {
			return "", err
		}
		return r.charged(crediting)(ctx, run)
	}, day)
	r.endsWith(queue.ErrDead, "cannot tell")
	r.noted("")
}

func TestACompensationIsJournalledBeforeAStepAndBeforeASuspension(t *testing.T) {
	each(t, func(r *rig) {
		r.handle(func(ctx context.Context, run run) (string, error) {
			run.Refund.OnFailure(r.noting("refund"))
			_ = run.Reserve.Do(ctx, func(context.Context) error {
				r.equal("steps", r.steps(), "[Refund:armed]")
				return nil
			})
			if len(r.status().Steps) > 2 { // in the second pass, which finds its wait in the journal
				run.Release.OnFailure(r.noting("release"))
			} else {
				must.Do(r.Document.Note.Send(ctx, id, ""))
			}
			return "", approval(ctx, run)
		})
		r.start()
		r.eventually("steps", "[Refund:armed Reserve:done Approval:waiting Release:armed]", func() any { return r.steps() })
	})
}

func TestAJobAbortThatWasHandledDoesNotCutTheReplayShort(t *testing.T) {
	each(t, func(r *rig) {
		r.handle(func(ctx context.Context, run run) (string, error) {
			if _, err := run.Read.Do(ctx, 1); !errors.Is(err, workflow.ErrFailed) {
				return "", err
			}
			return r.charged(sleeping)(ctx, run)
		})
		r.start()
		r.waitsFor("Read")
		for job := range r.OCR.Peek(r.ctx, queue.StateReady) {
			must.Get(r.OCR.Abort(r.ctx, job.ID))
		}
		r.waitsFor("a day")
		r.equal("the step", r.steps()[0], "Read:failed")
		r.abort()
		r.compensated(workflow.ErrAborted, "refund at -1")
	})
}

func TestJobsThatTheFunctionHasGivenUpEndBeforeTheRun(t *testing.T) {
	each(t, func(r *rig) {
		impatient, giveUp := context.WithCancel(r.ctx)
		defer giveUp()
		r.handle(func(ctx context.Context, run run) (string, error) {
			if _, err := run.Read.All(impatient, pages(3)); errors.Is(err, workflow.ErrFailed) {
				return "gave up", nil
			}
			giveUp()
			must.Do(r.Document.Note.Send(ctx, id, "")) // for another pass
			return "", nil
		})
		r.start()
		r.result("gave up")
		r.equal("jobs", must.Get(r.OCR.Len(r.ctx)), 0)
	})
}
