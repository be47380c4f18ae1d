package browser_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/tests/browser/store"
)

func TestWhateverIsNamedCanBeOpened(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.work()
	r.take(
		step{"from a batch to a result", (*rig).followABatch},
		step{"a batch that ends during the question", (*rig).abortTooLate},
		step{"from a tenant to a key", (*rig).followATenant},
	)
}

// finishBills completes the bills that wait.
func (r *rig) finishBills() {
	bills, err := r.Bills.PollN(r.t.Context(), 100)
	r.check(err)
	for _, d := range bills {
		r.check(r.Bills.Complete(r.t.Context(), d, store.Invoice{Number: 4711}))
	}
}

func (r *rig) followABatch() {
	for n := range 9 {
		batch := r.Bills.Batch(fmt.Sprint("run-", n))
		r.check(batch.Add(r.t.Context(), store.Bill{Tenant: "garage"}, queue.ID(fmt.Sprint("bill-", n))))
		r.check(batch.Seal(r.t.Context()))
		r.finishBills()
	}
	r.open("object=Bills")
	r.click(`#batches [data-key="run-8"] a`)
	r.see("h1", "run-8")
	r.click(".messages .who a")
	r.see("main", `"number": 4711`)
	r.click(".labels a")
	r.see("h1", "run-8")

	r.open("object=Bills")
	r.click(".tabs [href*=ended]")
	r.see(".messages li", "bill-8")
	r.click(".pills [href*=batches]")
	r.see(".messages li", `"id":"run-0"`)
	r.click(".labels a")
	r.see(".messages", "bill-0")
	r.expectQuietConsole()
}

func (r *rig) abortTooLate() {
	batch := r.Bills.Batch("quick")
	r.check(batch.Add(r.t.Context(), store.Bill{}))
	r.check(batch.Seal(r.t.Context()))
	r.open("object=Bills&batch=quick")
	r.click("[value=abort-batch]")
	r.finishBills()
	r.click("dialog [name=confirmed]")
	r.see("#outcome:not(.good)", "had ended already")

	r.open("object=Reminders&item=cart-9")
	r.click("[value=abort]")
	r.click("dialog [name=confirmed]")
	r.see("#outcome.good", `Aborted "cart-9"`)
	r.see("main", "may be done or aborted")
}

func (r *rig) followATenant() {
	r.check(r.Webhooks.Pause(r.t.Context()))
	for n := range 60 {
		r.check(r.Webhooks.Offer(r.t.Context(), event(n)))
	}
	expectOnly := func(text string) {
		r.see(".narrowing", "Show all")
		rows := r.texts(".messages .labels")
		if len(rows) < 2 || strings.Count(strings.Join(rows, " "), text) < len(rows) || strings.Contains(fmt.Sprint(rows), "megacorp") {
			r.t.Errorf("for %s it lists %q", text, rows)
		}
	}
	r.open("object=Webhooks")
	r.click(`#tenants [data-key="bakery"] a`)
	expectOnly("bakery")
	r.click(`.labels a[href*="hook%2F1"]`)
	expectOnly("bakery.example/hook/1")
}
