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
	"github.com/rgen/rgen/rgentest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/runtime/workflow"
	"github.com/rgen/rgen/runtime/workflow/internal/store"
)

func TestAFanOutGivesResultsInOrderAndWakesItsRunOnce(t *testing.T) {
	each(t, func(r *rig) {
		const n = 450
		var passes atomic.Int32
		r.handle(func(ctx context.Context, run run) (string, error) {
			passes.Add(1)
			if none, err := run.Read.For("none").All(ctx, nil); len(none) > 0 || err != nil {
				return "", err
			}
			texts, err := run.Read.All(ctx, pages(n))
			return strings.Join(texts, ""), err
		})
		r.start()
		r.waitsFor("Read")
		r.reading(spell)
		want := ""
		for page := range n {
			want += fmt.Sprint("p", page)
		}
		r.result(want)
		r.equal("passes", passes.Load(), 2)
		r.equal("jobs", r.status().Steps[1].JobsEnded, n)
		r.equal("ended batches", must.Get(r.OCR.Batches().Len(r.ctx)), 0)
	})
}

func TestTheEndOfAJobReachesTheRunHoweverItEnds(t *testing.T) {
	each(t, func(r *rig) {
		r.handle(func(ctx context.Context, run run) (string, error) {
			texts, err := run.Read.All(ctx, pages(5))
			if !errors.Is(err, workflow.ErrFailed) {
				return "", err
			}
			return fmt.Sprintf("%q %v", texts, err), nil
		})
		r.start()
		r.waitsFor("Read")
		take := func() *queue.Delivery[int] { return must.Get(r.OCR.Take(r.ctx)) }
		must.Do(r.OCR.Complete(r.ctx, take(), "text"))
		must.Do(take().Nack(r.ctx, queue.Permanent(errDeclined)))
		for job, err := range r.OCR.Peek(r.ctx, queue.StateReady) {
			switch must.Do(err); job.Value {
			case 2:
				must.Get(r.OCR.Abort(r.ctx, job.ID))
			case 3:
				must.Get(r.OCR.Cancel(r.ctx, job.ID))
			}
		}
		r.eventually("ended", 4, func() any { return r.status().Steps[0].JobsEnded })
		must.Do(take().Ack(r.ctx))
		r.result(`["text" "" "" "" ""] Read failed: job 1 is dead: declined`)
	})
}

func TestJobsWaitForRoomInTheirQueue(t *testing.T) {
	r := clocked(t)
	w := r.worker(func(ctx context.Context, run run) (string, error) {
		return "ok", run.Tell.All(ctx, strings.Fields("a b c d e"))
	})
	r.start()
	rgentest.Drain(t, r.server, w, 3*time.Second)
	r.equal("offered", rgentest.Offered(t, r.Mail), "[a b]")
	worker.Consume(w, r.Mail, func(_ context.Context, d *queue.Delivery[string]) error { r.note("%s", d.Value); return nil }, worker.Limit(1))
	rgentest.Drain(t, r.server, w, time.Minute)
	r.result("ok")
	r.noted("a b c d e")
}

// The first worker's offer is held up on its way. By the time that it arrives, another has offered the job, or the run
// has been aborted.
func TestAnOfferThatArrivesLateAddsNoJob(t *testing.T) {
	for name, c := range map[string]struct {
		aborts bool
		after  time.Duration
	}{"after the job": {}, "after an abort": {aborts: true}, "long after the job": {after: time.Hour}} {
		t.Run(name, func(t *testing.T) {
			r := clocked(t)
			fn := func(ctx context.Context, run run) (string, error) { return run.Read.Do(ctx, 1) }
			rdb, proxy := redistest.Connect(t, redistest.Endpoint{Addrs: []string{r.server.Addr()}})
			first := r.beside(rdb)
			stop := first.handle(fn)
			must.Get(r.Document.Start(r.ctx, store.Upload{}, workflow.ID("warm"))) // so that the server knows the scripts
			r.eventually("jobs", 1, func() any { return must.Get(r.OCR.Len(r.ctx)) })
			must.Do(r.OCR.Complete(r.ctx, must.Get(r.OCR.Take(r.ctx)), ""))
			must.Get(r.Document.Result(r.ctx, "warm"))
			offer := proxy.HoldRequest(redistest.Containing("Document/" + id + "/"))
			proxy.Fail(redistest.Containing("Document/"+id+"/"), "ERR cut off")
			r.start()
			offer.Wait()
			r.eventually("why the run is held", true, func() any { return strings.Contains(r.status().Reason, "cut off") })
			stop()

			if c.aborts {
				r.abort()
			}
			r.server.Advance(time.Minute)
			second := r.worker(fn)
			worker.Work(second, r.OCR, func(context.Context, *queue.Delivery[int]) (string, error) { r.note("read"); return "text", nil })
			r.serve(second)
			r.eventually("the run has ended", true, func() any { return r.status().State.Ended() })
			r.eventually("replies", 0, func() any { return must.Get(r.rdb.Exists(r.ctx, "flows:v1:queue:{OCR}/replies").Result()) })
			r.server.Advance(c.after)
			must.Do(r.OCR.Pause(r.ctx))
			for _, record := range must.Get(r.rdb.Keys(r.ctx, "*:resend:*").Result()) { // which a frozen process would not have written
				must.Do(r.rdb.Del(r.ctx, record).Err())
			}
			if reply := offer.Deliver(); reply == "" || strings.Contains(reply, "NOSCRIPT") {
				t.Fatalf("the offer did not run: %q", reply)
			}
			r.equal("jobs", must.Get(r.OCR.Len(r.ctx)), 0)
			r.equal("jobs that ran", len(r.all()) == 0, c.aborts)
		})
	}
}

func TestRunsAndJobsInAnySlotsAndPartitions(t *testing.T) {
	test := func(r *rig) {
		w := worker.New()
		worker.Work(w, r.Checks, func(_ context.Context, d *queue.Delivery[store.Upload]) (store.Receipt, error) {
			return store.Receipt{Number: d.Value.Pages}, nil
		})
		r.reading(spell)
		r.Document.Handle(w, func(ctx context.Context, run run) (string, error) { return run.Read.Do(ctx, 7) })
		r.Audit.Handle(w, func(ctx context.Context, run store.AuditRun) error {
			_, err := run.Closed.Wait(ctx, workflow.Forever)
			return err
		})
		r.Transfer.Handle(w, func(ctx context.Context, run store.TransferRun) error {
			user := run.Input.User
			receipts, err := run.Check.All(ctx, []store.Upload{{User: "x", Pages: 1}, {User: "y", Pages: 2}, {User: "z", Pages: 3}})
			if err != nil {
				return err
			}
			r.equal("receipts", receipts, "[{1} {2} {3}]")
			if _, err := run.Scan.Do(ctx, 1); err != nil {
				return err
			}
			amount, err := run.Cleared.Wait(ctx, workflow.Forever)
			if err != nil {
				return err
			}
			return run.Debit.Commit(ctx, func(tx *runtime.Tx) { r.Balances.In(tx).Add(user, int64(amount)) })
		})
		r.serve(w)
		r.start()
		for i, user := range strings.Fields("ann bob cy di ed flo") {
			id := must.Get(r.Transfer.Start(r.ctx, store.Upload{User: user}))
			var audit string
			must.Do(r.Atomic(r.ctx, func(tx *runtime.Tx) {
				r.Balances.In(tx).Add(user, 10)
				audit = r.Audit.In(tx).Start(user)
				r.Transfer.Cleared.In(tx).Send(id, i)
			}))
			must.Do(r.Atomic(r.ctx, func(tx *runtime.Tx) { r.Audit.Closed.In(tx).Send(audit, struct{}{}) }))
			must.Do(errors.Join(r.Transfer.Result(r.ctx, id), r.Audit.Result(r.ctx, audit)))
			balance, _, err := r.Balances.Get(r.ctx, user)
			r.equal("balance", must.Get(balance, err), 10+i)
		}
		r.result("p7")
	}
	each(t, test)
	t.Run("cluster", func(t *testing.T) { test(newRig(t, redistest.Direct(t, redistest.StartCluster(t)))) })
}
