package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/runtime/workflow"
	"github.com/rgen/rgen/runtime/workflow/internal/store"
)

func TestStepsThatHaveEndedReturnWhatTheyStored(t *testing.T) {
	each(t, func(r *rig) {
		attempts := 0
		r.handle(func(ctx context.Context, run run) (string, error) {
			if err := run.Reserve.Commit(ctx, r.adding(-1)); err != nil {
				return "", err
			}
			receipt, err := run.Charge.Do(ctx, func(context.Context) (store.Receipt, error) {
				if attempts++; attempts < 3 {
					return store.Receipt{}, errDeclined
				}
				return store.Receipt{Number: attempts}, nil
			})
			if err == nil {
				err = run.Sleep(ctx, "cool-off", 5*time.Millisecond)
			}
			if err != nil {
				return "", err
			}
			return run.Index.For("v2").Commit(ctx, func(*runtime.Tx) string { return fmt.Sprint(run.ID, run.Input, receipt) })
		})
		r.start()
		r.result("doc/7{ann 3} {3}")
		r.equal("credits", r.credits(), -1)
		r.equal("steps", r.steps(), "[Reserve:done Charge:done cool-off:done Indexv2:done]")
		r.equal("attempts", r.status().Steps[1].Attempts, 3)

		_, err := r.Document.Start(r.ctx, store.Upload{}, workflow.ID(id))
		r.is(err, queue.ErrDuplicate, "Start")
		r.is(r.Document.Approval.Send(r.ctx, id, true), queue.ErrNotFound, id)
		r.equal("Abort", must.Get(r.Document.Abort(r.ctx, id)), false)
		_, err = r.Document.Result(r.ctx, "other")
		r.is(err, queue.ErrNotFound, "other")
	})
}

func TestAStepFailsForGoodAndTheFunctionMayHandleThat(t *testing.T) {
	each(t, func(r *rig) {
		must.Get(r.Mail.OfferAll(r.ctx, []string{"a", "b"}))
		r.handle(func(ctx context.Context, run run) (string, error) {
			cancelled, cancel := context.WithCancel(ctx)
			cancel()
			_, exhausted := run.Charge.Do(ctx, func(context.Context) (store.Receipt, error) { r.note("charge"); return store.Receipt{}, errDeclined })
			permanent := run.Archive.Do(ctx, func(context.Context) error { r.note("archive"); return queue.Permanent(errDeclined) })
			_, late := run.Index.Do(ctx, func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() })
			refused := run.Reserve.Commit(ctx, func(tx *runtime.Tx) { r.adding(1)(tx); r.Mail.In(tx).Offer("c") })
			_, abandoned := run.Approval.Wait(cancelled, workflow.Forever)
			if err := run.Sleep(ctx, "replay", time.Millisecond); err != nil {
				return "", err
			}
			r.is(exhausted, workflow.ErrFailed, "Charge failed: declined")
			r.is(permanent, workflow.ErrFailed, "declined")
			r.is(late, workflow.ErrFailed, "deadline exceeded")
			r.is(refused, workflow.ErrFailed, "queue is full")
			r.is(abandoned, workflow.ErrFailed, "canceled")
			return "handled", nil
		})
		r.start()
		r.result("handled")
		r.noted("charge charge charge archive")
		r.equal("credits", r.credits(), 0)
	})
}

func TestABackoffSuspendsTheRunAndASnoozeCostsNoAttempt(t *testing.T) {
	r, calls := clocked(t), 0
	fn := func(ctx context.Context, run run) (string, error) {
		return "ok", run.Archive.Do(ctx, func(context.Context) error {
			calls++
			return []error{errDeclined, queue.Snooze(day), queue.RetryAfter(errDeclined, day), nil}[calls-1]
		})
	}
	r.start()
	r.drain(fn, 30*time.Minute)
	status := r.status()
	r.equal("status", fmt.Sprint(status.State, status.WaitsFor, status.Steps[0].Error, calls), "waiting[Archive]declined1")
	r.equal("stats", must.Get(r.Document.Stats(r.ctx)).Delayed, 1)
	r.drain(fn, 30*time.Hour)
	r.equal("calls", calls, 3)
	r.drain(fn, 30*time.Hour)
	r.result("ok")
	r.equal("attempts", r.status().Steps[0].Attempts, 3)
}

func TestASwallowedSuspensionStillSuspends(t *testing.T) {
	r := clocked(t)
	fn := func(ctx context.Context, run run) (string, error) {
		run.Refund.OnFailure(r.noting("refund"))
		slept := run.Sleep(ctx, "a day", day)
		later := run.Reserve.Do(ctx, r.noting("reserve"))
		if slept == nil {
			return "after the sleep", later
		}
		r.is(later, workflow.ErrSuspended, "")
		switch run.Input.User {
		case "fails":
			return "", errDeclined
		case "panics":
			panic("a zero result")
		}
		return "too early", nil
	}
	for _, user := range []string{"returns", "fails", "panics"} {
		must.Get(r.Document.Start(r.ctx, store.Upload{User: user}, workflow.ID(user)))
	}
	r.drain(fn, time.Hour)
	r.noted("")
	r.equal("waiting", must.Get(r.Document.Stats(r.ctx)), queue.Stats{Delayed: 3})
	r.drain(fn, day)
	r.noted("reserve reserve reserve")
	r.equal("result", must.Get(r.Document.Result(r.ctx, "fails")), "after the sleep")
}

func TestALoopWithoutForIsAnError(t *testing.T) {
	each(t, func(r *rig) {
		r.handle(func(ctx context.Context, run run) (string, error) {
			run.Refund.OnFailure(r.noting("refund"))
			r.is(run.Archive.Do(ctx, func(ctx context.Context) error {
				return queue.Permanent(run.Sleep(ctx, "inner", 0))
			}), workflow.ErrFailed, "inside a step")
			for i := range 2 {
				must.Do(run.Reserve.For(strconv.Itoa(i)).Do(ctx, r.noting("keyed")))
			}
			for {
				if err := run.Reserve.Do(ctx, r.noting("plain")); err != nil {
					return "", err
				}
			}
		})
		r.start()
		r.endsWith(workflow.ErrFailed, "step Reserve is used twice")
		r.noted("keyed keyed plain refund")
	})
}

func TestAJournalAtItsLimitFailsTheStepAndIsStillCompensated(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	r.reading(spell)
	r.handle(func(ctx context.Context, run run) (string, error) {
		_, err := run.Read.For("too many").All(ctx, pages(journal.MaxEntries+1))
		r.is(err, runtime.ErrTooLarge, "10000 entries")
		if _, err := run.Read.All(ctx, pages(journal.MaxEntries-2)); err != nil {
			return "", err
		}
		run.Refund.OnFailure(r.noting("refund"))
		return inTurn(
			func() error { return run.Reserve.Do(ctx, r.noting("last but one")) },
			func() error { _, err := run.Approval.Wait(ctx, workflow.Forever); return err },
			func() error { return run.Archive.Do(ctx, r.noting("one too many")) })
	})
	r.start()
	r.waitsFor("Approval")
	r.is(r.Document.Note.Send(r.ctx, id, "no room"), runtime.ErrTooLarge, "10000 entries")
	must.Do(r.Document.Approval.Send(r.ctx, id, true))
	r.endsWith(workflow.ErrFailed, "Archive: too large")
	r.noted("last but one refund")
}

func TestBranchesGoOnWhileAnotherWaits(t *testing.T) {
	each(t, func(r *rig) {
		r.reading(spell)
		r.handle(func(ctx context.Context, run run) (string, error) {
			var (
				branches sync.WaitGroup
				began    = make(chan struct{})
				begin    = sync.OnceFunc(func() { close(began) })
				waited   error
			)
			defer begin()
			branches.Go(func() {
				<-began
				_, waited = run.Approval.Wait(ctx, workflow.Forever)
			})
			_, err := inTurn(
				func() error {
					defer begin()
					return run.Reserve.Do(ctx, func(context.Context) error {
						begin()
						r.eventually("the other branch waits", "[Approval:waiting]", func() any { return r.steps() })
						return nil
					})
				},
				func() error { _, err := run.Read.Do(ctx, 1); return err },
				func() error { return run.Sleep(ctx, "remind", 5*time.Millisecond) },
				func() error { return run.Archive.Do(ctx, r.noting("reminded")) })
			branches.Wait()
			return "ok", errors.Join(err, waited)
		})
		r.start()
		r.eventually("the branch without a signal", "[reminded]", func() any { return r.all() })
		must.Do(r.Document.Approval.Send(r.ctx, id, true))
		r.result("ok")
	})
}

func TestARunThatKeepsPanickingIsDeadAndGoesOnWhenRequeued(t *testing.T) {
	r := clocked(t)
	var broken atomic.Bool
	fn := func(ctx context.Context, run run) (string, error) {
		run.Refund.OnFailure(r.noting("refund"))
		return inTurn(
			func() error { return run.Reserve.Do(ctx, r.noting("reserve")) },
			func() error {
				return run.Archive.Do(ctx, func(context.Context) error {
					if broken.Load() {
						panic("a bug")
					}
					return nil
				})
			})
	}
	broken.Store(true)
	r.start()
	other := must.Get(r.Document.Start(r.ctx, store.Upload{}))
	r.drain(fn, day)
	r.server.Advance(2 * day) // beyond keep
	r.endsWith(queue.ErrDead, "a bug")
	r.equal("status", fmt.Sprint(r.status().State, strings.Contains(r.status().Reason, "a bug")), "deadtrue")
	_, err := r.Document.Start(r.ctx, store.Upload{}, workflow.ID(id))
	r.is(err, queue.ErrDuplicate, "")

	broken.Store(false)
	r.equal("Discard", must.Get(r.Document.Discard(r.ctx, other, workflow.SkipCompensations())), true)
	r.equal("Requeue", must.Get(r.Document.Requeue(r.ctx, id)), true)
	r.equal("Discard of a run that is not dead", must.Get(r.Document.Discard(r.ctx, id)), false)
	r.drain(fn, time.Minute)
	r.result("ok")
	r.noted("reserve reserve")

	r.server.Advance(day + time.Minute)
	r.equal("keys that are left", must.Get(r.rdb.Keys(r.ctx, "flows:v1:queue:*").Result()), "[]")
	r.start()
}

func TestMiddlewareSeesEachPassButNoReply(t *testing.T) {
	each(t, func(r *rig) {
		r.reading(spell)
		stop := r.handle(func(ctx context.Context, run run) (string, error) {
			_, err := run.Read.Do(ctx, 1)
			return "", errors.Join(err, errDeclined)
		}, worker.Use(func(ctx context.Context, m worker.Message, next func(context.Context) error) error {
			err := next(ctx)
			r.note("%s %s %v", m.Queue, m.ID, err)
			return err
		}), worker.Concurrency(1))
		r.start()
		r.endsWith(workflow.ErrFailed, "declined")
		stop()
		r.noted("Document doc/7 <nil> Document doc/7 the run failed: declined")
	})
}

func TestBadInputGetsAnError(t *testing.T) {
	r := clocked(t)
	for _, bad := range []string{"", strings.Repeat("x", 257)} {
		if id, err := r.Document.Start(r.ctx, store.Upload{}, workflow.ID(bad)); id != "" || !strings.Contains(fmt.Sprint(err), "1 to 256 bytes") {
			t.Errorf("got %q and %v", id, err)
		}
	}
	var zero store.DocumentWorkflow
	w := worker.New()
	r.Survey.Handle(w, nil)
	_, start := zero.Start(r.ctx, store.Upload{})
	for want, err := range map[string]error{
		"Start : the handle has no client": start, "Send : the handle has no client": zero.Approval.Send(r.ctx, id, true),
		"does not belong to a run": run{}.Reserve.Do(r.ctx, nil), "the handler is nil": w.Run(r.ctx),
	} {
		r.is(err, err, want)
	}
}
