package browser_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/runtime/workflow"
	"github.com/rgen/rgen/tests/browser/store"
)

// A bank refuses the refund of a "vase" until it is told to relent.
type bank struct{ relents atomic.Bool }

// purchases returns a worker whose runs are charged, wait for an approval and are shipped.
func (s shop) purchases() *worker.Worker {
	w := worker.New(worker.Concurrency(12))
	s.Purchase.Handle(w, func(ctx context.Context, run store.PurchaseRun) (string, error) {
		run.Refund.OnFailure(func(context.Context) error {
			if run.Input.SKU == "vase" && !s.bank.relents.Load() {
				return errors.New("the card has expired")
			}
			return nil
		})
		if _, err := run.Charge.Do(ctx, func(context.Context) (store.Invoice, error) {
			return store.Invoice{Number: run.Input.ID, Cents: run.Input.Cents}, nil
		}); err != nil {
			return "", err
		}
		switch approved, err := run.Approval.Wait(ctx, workflow.Forever); {
		case err != nil:
			return "", err
		case !approved:
			return "", errors.New("the order was rejected")
		}
		return run.Ship.Do(ctx, run.Input)
	})
	worker.Work(w, s.Parcels, func(_ context.Context, d *queue.Delivery[store.Order]) (string, error) {
		return "a parcel of " + d.Value.SKU, nil
	})
	worker.Consume(w, s.Paid.Group("ledger"), accept[store.Order])
	return w
}

// buy starts a run, and sends it any verdict.
func (s shop) buy(ctx context.Context, id, sku string, verdict ...bool) error {
	_, err := s.Purchase.Start(ctx, store.Order{ID: 48211, SKU: sku, Cents: 450}, workflow.ID(id))
	if err == nil && len(verdict) > 0 {
		err = s.Purchase.Approval.Send(ctx, id, verdict[0])
	}
	return err
}

func (s shop) fillRuns() {
	ctx := s.t.Context()
	s.check(s.buy(ctx, "order-shipped", "tea", true))
	s.check(s.buy(ctx, "order-rejected", "tea", false))
	s.check(s.buy(ctx, "order-stuck", "vase", false))
	s.check(s.buy(ctx, "order-open", "cocoa"))
}

func TestRunsAreFollowedAndSteered(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.fillRuns()
	r.fillPartitions()
	r.work()
	r.take(
		step{"runs by state", (*rig).listRuns},
		step{"a signal, then to the job and back", (*rig).signalAndFollow},
		step{"an abort while other runs come", (*rig).abortAmongOthers},
		step{"a requeue", (*rig).requeueARun},
		step{"another run takes the id", (*rig).spareTheSuccessor},
		step{"partitions", (*rig).seePartitions},
		step{"a topic's history", (*rig).seeTheHistory},
		step{"workers", (*rig).seeWorkers},
	)
}

// seeStep waits for a step of the timeline to be in a state.
func (r *rig) seeStep(kind, name, state string) {
	r.t.Helper()
	r.see(fmt.Sprintf(`#timeline [data-key="%s %s"] .tag`, kind, name), state)
}

// awaitRun waits until Redis has a run in a state, so that the next page that is read shows that.
func (r *rig) awaitRun(id string, state workflow.State) {
	r.t.Helper()
	r.eventually(func(ctx context.Context) error {
		status, _, err := r.Purchase.Status(ctx, id)
		if err == nil && status.State != state {
			err = fmt.Errorf("%s is %s, not %s", id, status.State, state)
		}
		return err
	})
}

func rowOf(run string) string { return `.messages [data-key^="` + run + ` "]` }

func (r *rig) listRuns() {
	r.awaitRun("order-stuck", workflow.StateDead)
	r.awaitRun("order-open", workflow.StateWaiting)
	r.open("view=workflows")
	r.click("tbody th a")
	r.click(".tabs [href*=delayed]")
	r.see(".tabs [aria-current]", "Waiting")
	r.see(rowOf("order-open"), "waits for Approval")
	r.click(".tabs [href*=dead]")
	r.see(rowOf("order-stuck"), "the card has expired")
	if rows := r.texts(".messages li"); len(rows) != 1 {
		r.t.Errorf("the dead runs are %q", rows)
	}
	r.click(".tabs [href*=ended]")
	r.see(".messages", "a parcel of tea")
	r.await("[...document.querySelectorAll('.who .tag')].every((tag) => ['done', 'failed'].includes(tag.innerText))")
}

func (r *rig) signalAndFollow() {
	r.open("object=Purchase&item=order-open")
	r.seeStep("step", "Charge", "done")
	r.seeStep("signal", "Approval", "waiting")
	r.do(chromedp.SendKeys("#run [name=value]", "true"))
	r.click("[value=signal]")
	r.see("#outcome.good", `Sent Approval to "order-open".`)
	r.seeStep("jobs", "Ship", "done")
	r.click("#timeline a")
	r.see("main", `"a parcel of cocoa"`)
	r.click("a.caller")
	r.see("h1", "order-open")
	r.see("#run .tag", "done")
	r.seeStep("compensation", "Refund", "not needed")
	r.await("!document.querySelector('#run button')")
	r.expectQuietConsole()
}

func (r *rig) abortAmongOthers() {
	ctx := r.t.Context()
	for _, id := range []string{"wait-a", "wait-c", "wait-d"} {
		r.check(r.buy(ctx, id, "tea"))
		r.awaitRun(id, workflow.StateWaiting)
	}
	r.open("object=Purchase&state=delayed")
	at := r.pointAt(rowOf("wait-c") + " [value=abort]")
	r.check(r.buy(ctx, "wait-b", "tea"))
	r.awaitRun("wait-b", workflow.StateWaiting)
	r.see("#live", "Held")
	r.do(chromedp.MouseClickXY(at[0], at[1]))
	r.click("dialog [name=confirmed]")
	r.see("#outcome.good", `Aborted "wait-c"`)
	r.awaitRun("wait-c", workflow.StateAborted)
	r.awaitRun("wait-a", workflow.StateWaiting)
	r.awaitRun("wait-b", workflow.StateWaiting)
	r.open("object=Purchase&item=wait-c")
	r.seeStep("signal", "Approval", "aborted")
	r.seeStep("compensation", "Refund", "done")
}

func (r *rig) requeueARun() {
	r.open("object=Purchase&item=order-stuck")
	r.seeStep("compensation", "Refund", "failed")
	r.see("#timeline tbody tr:last-child", "the card has expired")
	r.see("#run", "the order was rejected")
	r.bank.relents.Store(true)
	r.click("#run [value=requeue]")
	r.see("#outcome.good", `"order-stuck"`)
	r.seeStep("compensation", "Refund", "done")
	r.see("#run .tag", "failed")
}

// spareTheSuccessor acts on a frozen page, whose run has made way for another with the same id.
func (r *rig) spareTheSuccessor() {
	ctx := r.t.Context()
	r.bank.relents.Store(false)
	const id = "reused"
	begin := func() {
		r.check(r.buy(ctx, id, "vase"))
		r.awaitRun(id, workflow.StateWaiting)
	}
	kill := func() {
		r.check(r.Purchase.Approval.Send(ctx, id, false))
		r.awaitRun(id, workflow.StateDead)
	}
	replace := func() {
		r.check(r.Purchase.Discard(ctx, id, workflow.SkipCompensations()))
		begin()
	}
	begin()
	r.open("object=Purchase&item=" + id)
	r.see("#run", "Send Approval")
	r.do(chromedp.KeyEvent("p"))
	r.see("#live", "Frozen")
	r.do(chromedp.SendKeys("#run [name=value]", "true"))
	kill()
	replace()
	r.click("[value=signal]")
	r.see("#outcome.bad", "that you saw is gone")

	kill() // the answer has shown the second run
	replace()
	r.await("!document.querySelector('#outcome').remove()")
	r.click("[value=abort]")
	r.click("dialog [name=confirmed]")
	r.see("#outcome.bad", "that you saw is gone")
	if status, _, err := r.Purchase.Status(ctx, id); err != nil || status.State != workflow.StateWaiting || status.Compensating {
		r.t.Fatalf("got %+v, %v", status, err)
	}

	kill()
	r.open("object=Purchase&state=dead")
	r.see(rowOf(id), "Requeue")
	r.do(chromedp.KeyEvent("p"))
	r.see("#live", "Frozen")
	replace()
	kill()
	r.click(rowOf(id) + " [value=requeue]")
	r.see("#outcome.warn", "had gone already")
}

func (s shop) fillPartitions() {
	ctx := s.t.Context()
	for n := range 70 {
		s.check(s.Payouts.Offer(ctx, store.Bill{Tenant: tenants[n%len(tenants)], Month: "12"}))
		s.check(s.Balances.Put(ctx, int64(n), 100))
	}
}

func (r *rig) seePartitions() {
	r.open("object=Balances")
	r.see("#partitions", "70 entries in 8 partitions")
	r.open("object=Payouts")
	r.see("#partitions tbody", r.redis.Addr())
	r.click("#partitions summary")
	if rows := r.texts("#partitions details tbody tr"); len(rows) != 8 || !slices.ContainsFunc(rows, func(row string) bool { return strings.Contains(row, "30 · 43%") }) {
		r.t.Errorf("the partitions are %q", rows)
	}
	r.check(r.Payouts.Offer(r.t.Context(), store.Bill{Tenant: "megacorp"}))
	r.see("#partitions details[open]", "31 · 44%")
}

func (r *rig) seeTheHistory() {
	const count = "Number(document.querySelector('#history dd').innerText.replaceAll(',', ''))"
	r.open("object=Paid&group=ledger")
	r.see("#history", "ago")
	r.await(fmt.Sprint(count, " > ", max(eval[int](r, count), 1))) // although the groups have handled the messages
}

func (r *rig) seeWorkers() {
	r.open("")
	r.see("#workers", fmt.Sprint("pid ", os.Getpid()))
	r.see("#workers", "of 12")
	if served := r.texts("#workers a"); !slices.Equal(served, []string{"Purchase", "Parcels", "Paid group ledger"}) {
		r.t.Errorf("the worker serves %q", served)
	}
	r.click("#workers [href*=ledger]")
	r.see(".pills [aria-current]", "ledger")
}
