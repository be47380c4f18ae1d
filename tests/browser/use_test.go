package browser_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/tests/browser/store"
)

func TestAShiftOnCall(t *testing.T) {
	t.Parallel()
	start(t).take(
		step{"from trouble to dead letters", (*rig).handleDeadLetters},
		step{"other changes", (*rig).makeOtherChanges},
		step{"keyboard", (*rig).useTheKeyboard},
		step{"live updates", (*rig).watchUpdates},
		step{"outages", (*rig).sitOutOutages},
	)
}

func (r *rig) expectDead(n int) {
	r.t.Helper()
	if stats, err := r.Webhooks.Stats(r.t.Context()); err != nil || stats.Dead != n {
		r.t.Fatalf("%d dead letters, want %d: %v", stats.Dead, n, err)
	}
}

func (r *rig) picture(name string) {
	if folder := os.Getenv("RGEN_SCREENSHOTS"); folder != "" {
		r.screenshot(filepath.Join(folder, name+".png"))
	}
}

func (r *rig) handleDeadLetters() {
	r.open("")
	r.click(`.troubles a[href*="state=dead"]`)
	r.click(".messages [value=requeue]")
	r.see("#outcome", `Requeued the dead letter "evt-48000".`)
	r.picture("outcome")
	r.expectDead(2)

	r.do(chromedp.Reload()) // which must not send the form again
	r.await("!document.querySelector('#outcome')")

	r.click(".bulk [value=purge]")
	r.see("dialog", "Delete 2 dead letters for good?")
	r.picture("question")
	r.await("document.activeElement.innerText === 'Cancel'")
	r.do(chromedp.KeyEvent(kb.Escape))
	r.await("!document.querySelector('dialog')")
	r.expectDead(2)

	r.click(".bulk [value=purge]")
	r.click("dialog [name=confirmed]")
	r.see("#outcome", "Deleted 2 dead letters.")
	r.see("#messages", "No dead letters.")
	r.expectDead(0)
	r.expectQuietConsole()
}

func (r *rig) makeOtherChanges() {
	ctx := r.t.Context()
	r.open("object=Reminders&state=delayed")
	r.click("[value=pause]")
	r.see("main", "Paused.")
	r.click("[value=resume]")
	r.click("[value=run]")
	r.see("#outcome", `"cart-0" is due now`)
	r.click("[value=abort]")
	r.click("dialog [name=confirmed]")
	r.see("#outcome", `Aborted "cart-1"`)
	if stats, err := r.Reminders.Stats(ctx); err != nil || stats.Paused || stats.Ready != 1 || stats.Delayed != 28 {
		r.t.Errorf("got %+v, %v", stats, err)
	}

	r.open("object=Nightly")
	r.click("[value=trigger]")
	r.click("#outcome a")
	r.see("main h2", "ready")

	r.open("object=Orders&p.id=48211")
	r.click("[value=unlock]")
	r.see("dialog", "may still be at work")
	r.click("dialog [name=confirmed]")
	r.see("main", "Free.")
	r.expectQuietConsole()
}

// search types into the field that "/" leads to. Unlike a keyboard, chromedp types that key too.
func search(keys string) chromedp.Action[chromedp.Void] {
	return chromedp.KeyEvent("/" + kb.Backspace + keys)
}

func (r *rig) useTheKeyboard() {
	r.open("")
	r.do(chromedp.KeyEvent(kb.Tab))
	r.await("document.activeElement.innerText === 'Skip to the content'")
	r.do(chromedp.KeyEvent("t"), chromedp.KeyEvent("2"))
	r.see("h1", "Queues")
	r.await("document.documentElement.dataset.theme === 'dark'")
	r.do(chromedp.KeyEvent("t"))

	r.open("object=Imports")
	r.do(search("florist" + kb.Enter))
	r.see("h1", "tenant=florist")
	r.do(search("no-such-id" + kb.Enter))
	r.see("main", "does not hold no-such-id now")
	r.expectQuietConsole()
}

func (r *rig) watchUpdates() {
	r.open("object=Paid&group=email")
	r.do(search("half typ"))
	r.check(r.Paid.Publish(r.t.Context(), store.Order{SKU: hostile}, queue.ID("late-comer")))
	r.see(".messages", "late-comer")
	r.await("document.activeElement.value === 'half typ' && !document.querySelector('main img, main script')")
	r.expectQuietConsole()
}

func (r *rig) sitOutOutages() {
	r.open("object=Stock")
	r.see("main", "coffee")
	r.redis.Kill()
	r.see("main [role=alert]", "Redis does not answer")
	r.see(".stale", "coffee")
	r.picture("outage")
	r.redis.Restart()
	r.see("main", "Empty.")
	r.await("!document.querySelector('main [role=alert]')")
	r.web.Close()
	r.await("!document.querySelector('#offline').hidden")
}
