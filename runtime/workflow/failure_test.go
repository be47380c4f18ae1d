package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/runtime/workflow"
	"github.com/rgen/rgen/runtime/workflow/internal/store"
)

// charged takes a credit and a payment, each with its compensation, and then goes on with rest.
func (r *rig) charged(rest function) function {
	return func(ctx context.Context, run run) (string, error) {
		if err := run.Reserve.Commit(ctx, r.adding(-1)); err != nil {
			return "", err
		}
		run.Release.CommitOnFailure(r.adding(1))
		run.Refund.OnFailure(func(ctx context.Context) error {
			r.note("refund at %d", r.credits())
			return ctx.Err()
		})
		result, err := rest(ctx, run)
		if err != nil {
			return "", err
		}
		run.Refund.For("unreached").OnFailure(r.noting("unreached"))
		return result, run.Archive.Do(ctx, r.noting("archive"))
	}
}

func sleeping(ctx context.Context, run run) (string, error) {
	return "ok", run.Sleep(ctx, "a day", day)
}

func (r *rig) compensated(target error, notes string) {
	r.t.Helper()
	r.endsWith(target, "")
	r.noted(notes)
	r.equal("credits", r.credits(), 0)
}

func TestAFailureIsCompensatedInReverse(t *testing.T) {
	each(t, func(r *rig) {
		r.handle(r.charged(func(context.Context, run) (string, error) { return "", errDeclined }))
		r.start()
		r.compensated(workflow.ErrFailed, "refund at -1")
		r.equal("status", fmt.Sprint(r.status().State, r.status().Reason, r.steps()), "faileddeclined[Reserve:done Release:done Refund:done]")
	})
}

func TestAbortDuringAStep(t *testing.T) {
	each(t, func(r *rig) {
		began := make(chan struct{})
		r.handle(r.charged(func(ctx context.Context, run run) (string, error) {
			_, err := run.Charge.Do(ctx, func(ctx context.Context) (store.Receipt, error) {
				close(began)
				<-ctx.Done()
				r.is(context.Cause(ctx), workflow.ErrAborted, "")
				r.note("charged all the same")
				return store.Receipt{}, nil
			})
			if err != nil {
				return "", err
			}
			run.Refund.For("charge").OnFailure(r.noting("undone"))
			return sleeping(ctx, run)
		}))
		r.start()
		<-began
		r.abort()
		r.equal("a second Abort", must.Get(r.Document.Abort(r.ctx, id)), false)
		r.compensated(workflow.ErrAborted, "charged all the same undone refund at -1")
	})
}

func TestNoCommitAndNoEndSlipsPastAnAbort(t *testing.T) {
	for _, commits := range []bool{true, false} {
		t.Run(fmt.Sprint("commits ", commits), func(t *testing.T) {
			each(t, func(r *rig) {
				r.handle(func(ctx context.Context, run run) (string, error) {
					run.Refund.OnFailure(r.noting("refund"))
					must.Get(r.Document.Abort(ctx, id))
					if commits {
						return "", run.Reserve.Commit(ctx, r.adding(-1))
					}
					return "done", nil
				})
				r.start()
				r.compensated(workflow.ErrAborted, "refund")
			})
		})
	}
}

func TestAbortDuringASleep(t *testing.T) {
	each(t, func(r *rig) {
		r.handle(r.charged(sleeping))
		r.start()
		r.waitsFor("a day")
		r.abort()
		r.compensated(workflow.ErrAborted, "refund at -1")
		r.equal("steps", r.steps(), "[Reserve:done Release:done Refund:done a day:aborted]")
	})
}

func TestAbortDuringAFanOutWaitsForTheJobsThatRun(t *testing.T) {
	each(t, func(r *rig) {
		r.handle(r.charged(func(ctx context.Context, run run) (string, error) {
			_, err := run.Read.All(ctx, pages(300))
			return "", err
		}))
		r.start()
		r.waitsFor("Read")
		running := must.Get(r.OCR.Take(r.ctx))
		r.abort()
		<-running.Context().Done()
		r.eventually("jobs that have ended", 299, func() any { return r.status().Steps[3].JobsEnded })
		r.waitsFor("Read")
		r.equal("compensating", r.status().Compensating, true)
		r.note("the last job ends")
		r.is(running.Ack(r.ctx), queue.ErrAborted, "")
		r.compensated(workflow.ErrAborted, "the last job ends refund at -1")
		r.equal("jobs", must.Get(r.OCR.Len(r.ctx)), 0)
	})
}

func TestACompensationThatFailsMakesADeadLetterWhichKeepsItsJournal(t *testing.T) {
	each(t, func(r *rig) {
		var mended atomic.Bool
		r.handle(r.charged(func(_ context.Context, run run) (string, error) {
			run.Refund.For("bank").OnFailure(func(context.Context) error {
				if r.note("bank"); !mended.Load() {
					return errors.New("the bank is closed")
				}
				return nil
			})
			run.Refund.For("last").OnFailure(r.noting("last"))
			return "", errDeclined
		}))
		r.start()
		r.endsWith(queue.ErrDead, "compensation Refund[bank] failed: the bank is closed")
		r.noted("last bank bank")
		mended.Store(true)
		must.Get(r.Document.Requeue(r.ctx, id))
		r.compensated(workflow.ErrFailed, "last bank bank bank refund at -1")
		r.equal("reason", r.status().Reason, "declined")
	})
}

func TestAStoppedWorkerFailsNoRun(t *testing.T) {
	each(t, func(r *rig) {
		began := make(chan struct{})
		stop := r.handle(r.charged(func(ctx context.Context, run run) (string, error) {
			_ = run.Refund.For("forward").Do(ctx, func(ctx context.Context) error {
				close(began)
				<-ctx.Done()
				return queue.Permanent(ctx.Err())
			})
			return "", errDeclined
		}), worker.Grace(0))
		r.start()
		<-began
		stop()
		r.handle(r.charged(func(ctx context.Context, run run) (string, error) {
			return "ok", run.Refund.For("forward").Do(ctx, r.noting("again"))
		}))
		r.result("ok")
		r.noted("again archive")
	})
}

func TestAPassThatCannotCheckpointFailsNoRun(t *testing.T) {
	t.Parallel()
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	r := newRig(t, rdb)
	proxy.Fail(redistest.Containing("DIndex:"), "OOM command not allowed")
	r.handle(r.charged(func(ctx context.Context, run run) (string, error) {
		text, err := run.Index.Do(ctx, func(context.Context) (string, error) { r.note("index"); return "ok", nil })
		if err != nil {
			return "", errDeclined
		}
		return text, nil
	}))
	r.start()
	r.result("ok")
	r.noted("index index archive")
}

// To Redis, a worker that is frozen until its lease has ended looks like one that has crashed.
func TestAFrozenWorkerCannotCheckpoint(t *testing.T) {
	for _, where := range []string{"step", "commit", "compensation"} {
		t.Run(where, func(t *testing.T) {
			r := clocked(t)
			rdb, _ := redistest.Connect(t, redistest.Endpoint{Addrs: []string{r.server.Addr()}}) // which does not see the clock jump
			frozen, thaw := make(chan struct{}), make(chan struct{})
			fn := func(r *rig, name string) function {
				at := func(place string) {
					if r.note("%s:%s", name, place); name == "first" && place == where {
						close(frozen)
						<-thaw
					}
				}
				return func(ctx context.Context, run run) (string, error) {
					run.Release.CommitOnFailure(r.adding(10))
					run.Refund.OnFailure(func(context.Context) error { at("compensation"); return nil })
					charged, err := run.Charge.Do(ctx, func(context.Context) (store.Receipt, error) {
						at("step")
						return store.Receipt{Number: len(name)}, nil
					})
					if err == nil {
						err = run.Reserve.Commit(ctx, func(tx *runtime.Tx) { at("commit"); r.adding(-1)(tx) })
					}
					return "", errors.Join(err, fmt.Errorf("receipt %d", charged.Number))
				}
			}
			first := r.beside(rdb)
			stop := first.handle(fn(first, "first"), worker.Concurrency(1))
			r.start()
			<-frozen
			r.server.Advance(time.Minute)
			r.handle(fn(r, "second"))
			r.endsWith(workflow.ErrFailed, map[bool]string{true: "receipt 6", false: "receipt 5"}[where == "step"])
			before := r.status()
			close(thaw)
			stop()
			r.equal("the status once it has thawed", r.status(), before)
			r.equal("credits", r.credits(), 9)
			if notes := strings.Join(r.all(), " "); !strings.Contains(notes, "first:"+where+" second:"+where) || strings.Count(notes, " ") != 3 {
				t.Errorf("only the %s should have been repeated: %s", where, notes)
			}
		})
	}
}

func TestADeployAddsReordersAndSkipsStepsWhileARunSleeps(t *testing.T) {
	r := clocked(t)
	version := func(names string) function {
		return func(ctx context.Context, run run) (all string, err error) {
			for name := range strings.FieldsSeq(names) {
				text := ""
				if name == "sleep" || name == "nap" {
					err = run.Sleep(ctx, name, day)
				} else {
					text, err = run.Index.For(name).Commit(ctx, func(*runtime.Tx) string { r.note("%s", name); return name })
				}
				if all += text; err != nil {
					return "", err
				}
			}
			return all, nil
		}
	}
	r.start()
	r.drain(version("a b c sleep d"), time.Hour)
	r.drain(version("new c a sleep d nap"), day)
	r.drain(version("a b c sleep d"), day)
	r.result("abcd")
	r.noted("a b c new d")
}

func TestAWorkerWithAnOlderSchemaSnoozesTheRun(t *testing.T) {
	r := clocked(t)
	fn := r.charged(sleeping)
	r.start()
	r.drain(fn, time.Hour)
	r.abort()

	old := worker.New()
	workflow.New[store.Upload, string](r.Client(), runtime.Name{Object: "Document", Slot: "docs"},
		workflow.Config[store.Upload]{Steps: map[string]workflow.StepConfig{"Reserve": {}, "Release": {}}},
		func(run workflow.Run, _ store.Upload) workflow.Run { return run },
	).Handle(old, func(context.Context, workflow.Run) (string, error) { r.note("old"); return "", nil })
	stop := r.serve(old)
	r.eventually("reason", "compensation Refund: it is not in this worker's schema", func() any { return r.status().Reason })
	stop()
	r.drain(fn, time.Minute)
	r.compensated(workflow.ErrAborted, "refund at -1")
}

func TestADeployCannotHideACompensationThatWasReached(t *testing.T) {
	r := clocked(t)
	before := r.charged(sleeping)
	r.start()
	r.drain(before, time.Hour)
	r.abort()
	r.drain(func(ctx context.Context, run run) (string, error) {
		if _, err := run.Index.Do(ctx, func(context.Context) (string, error) { r.note("index"); return "", nil }); err != nil {
			return "", err
		}
		return before(ctx, run)
	}, day)
	r.endsWith(queue.ErrDead, "no longer comes to the OnFailure of Re")

	must.Get(r.Document.Requeue(r.ctx, id))
	r.drain(func(ctx context.Context, run run) (string, error) {
		if err := run.Archive.For("added").Do(ctx, r.noting("added")); err != nil { // it gives nothing, so it can be passed over
			return "", err
		}
		return before(ctx, run)
	}, time.Minute)
	r.compensated(workflow.ErrAborted, "refund at -1")
}

func TestADeadRunIsNotDiscardedBeforeItIsCompensated(t *testing.T) {
	r, broken := clocked(t), true
	fn := func(ctx context.Context, run run) (string, error) {
		if err := run.Reserve.Commit(ctx, r.adding(-1)); err != nil {
			return "", err
		}
		if run.Release.CommitOnFailure(r.adding(+1)); broken {
			panic("a bug")
		}
		return "", run.Archive.Do(ctx, r.noting("archive"))
	}
	r.start()
	other := must.Get(r.Document.Start(r.ctx, store.Upload{}))
	r.drain(fn, day)
	_, err := r.Document.Discard(r.ctx, id)
	r.is(err, workflow.ErrUncompensated, "Release")
	r.equal("Discard by name", must.Get(r.Document.Discard(r.ctx, other, workflow.SkipCompensations())), true)

	broken = false
	r.abort()
	r.drain(fn, time.Hour)
	r.endsWith(workflow.ErrAborted, "")
	r.equal("credits", r.credits(), -1)
	r.noted("")
}

func TestAnAbortThatFailedToRequeueADeadRunCanBeRepeated(t *testing.T) {
	r := clocked(t)
	fn := func(ctx context.Context, run run) (string, error) {
		if err := run.Reserve.Commit(ctx, r.adding(-1)); err != nil {
			return "", err
		}
		run.Release.CommitOnFailure(r.adding(+1))
		panic("a bug")
	}
	r.start()
	r.drain(fn, day)

	rdb, proxy := redistest.Connect(t, redistest.Endpoint{Addrs: []string{r.server.Addr()}})
	requeue := func(c redistest.Command) bool {
		return redistest.Scripts(c) && c[len(c)-2] == "1" && c[len(c)-1] == id
	}
	proxy.Fail(requeue, "NOPERM not now")
	_, err := r.beside(rdb).Document.Abort(r.ctx, id)
	r.is(err, runtime.ErrOutcomeUnknown, "NOPERM")
	r.abort()
	r.equal("the state", r.status().State, "queued")

	r.drain(fn, day)
	r.equal("the state after more panics", r.status().State, "dead")
	r.equal("Abort of a run that has died since its abort", must.Get(r.Document.Abort(r.ctx, id)), false)
	r.equal("the state after that", r.status().State, "dead")
}
