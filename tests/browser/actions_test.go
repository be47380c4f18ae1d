package browser_test

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/tests/browser/store"
)

func TestActionsHitWhatWasRead(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.work()
	r.take(
		step{"the page changes above the pointer", (*rig).requeueWhileThePageChanges},
		step{"rows come before the one that is read", (*rig).runWhileRowsCome},
		step{"double clicks", (*rig).clickTwice},
		step{"somebody else was quicker", (*rig).comeTooLate},
		step{"the keyboard keeps its place", (*rig).keepThePlace},
	)
}

func (r *rig) doubleClick(selector string) {
	at := r.pointAt(selector)
	r.do(chromedp.MouseClickXY(at[0], at[1]))
	r.await("!acting") // the second click comes when the next row has moved up
	r.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
	r.await("!acting")
	r.lookAway()
}

func (r *rig) expectUnmoved(selector string, at point) {
	r.t.Helper()
	if now := r.middle(selector); math.Hypot(now[0]-at[0], now[1]-at[1]) > 1 {
		r.t.Errorf("%s has moved from %v to %v", selector, at, now)
	}
}

func (r *rig) requeueWhileThePageChanges() {
	ctx := r.t.Context()
	const button = `[aria-label="Requeue evt-48001"]`
	r.check(r.Webhooks.Pause(ctx))
	r.open("object=Webhooks&state=dead")
	r.see("#paused", "Paused.")
	at := r.pointAt(button)
	for letter, err := range r.Webhooks.DeadLetters(ctx) { // the one above it goes, and so does the banner
		r.check(err)
		r.check(r.Webhooks.DeleteDead(ctx, letter))
		break
	}
	r.check(r.Webhooks.Resume(ctx))
	r.await("!document.querySelector('#paused')")
	r.expectUnmoved(button, at)
	r.see("#live", "Held")
	r.await("/\\d s old/.test(document.querySelector('#messages [data-held]').dataset.held)")
	r.do(chromedp.MouseClickXY(at[0], at[1]))
	r.see("#outcome", `Requeued the dead letter "evt-48001".`)
	r.expectDead(1)
	r.lookAway()
	r.see("#live", "Live")
}

func (r *rig) runWhileRowsCome() {
	const row = `[data-key="cart-2"]`
	r.open("object=Reminders") // which opens on the tab that has its messages
	r.pointAt(row + " .who")
	at := r.middle(row + " [value=run]")
	r.check(r.Reminders.Schedule(r.t.Context(), store.Mail{}, time.Minute, queue.ID("sooner")))
	r.see(".tabs [aria-current]", "31")
	r.do(chromedp.MouseClickXY(at[0], at[1]))
	r.see("#outcome", `"cart-2" is due now`)
	r.lookAway()

	// A finger gives no warning, so a row that has only just moved takes no tap.
	r.check(r.Reminders.Cancel(r.t.Context(), "sooner"))
	r.await(`window.taps = [], !new MutationObserver(() => {
		const tap = new MouseEvent('click', {bubbles: true, cancelable: true, detail: 1});
		taps.push(document.querySelector('[data-key="cart-3"] [value=run]').dispatchEvent(tap));
	}).observe(document.querySelector('.messages'), {childList: true})`)
	r.check(r.Reminders.Cancel(r.t.Context(), "cart-1"))
	r.await("taps.length > 0 && !taps.includes(true)")
}

func (r *rig) clickTwice() {
	ctx, imports := r.t.Context(), r.Imports.Of("garage")
	for _, id := range []string{"one", "two", "three"} {
		r.check(imports.Offer(ctx, "file", queue.ID(id)))
		fail(r.shop, imports, queue.Permanent(errors.New("no")))
	}
	r.open("object=Imports&p.tenant=garage")
	r.doubleClick("[value=requeue][aria-label]")
	r.doubleClick("[value=pause]")
	if stats, err := imports.Stats(ctx); err != nil || stats.Dead != 2 || !stats.Paused {
		r.t.Errorf("got %+v, %v", stats, err)
	}

	r.open("object=Orders&p.id=48211")
	r.click("[value=unlock]")
	r.doubleClick("dialog [name=confirmed]")
	r.see("#outcome.good", "Unlocked Orders id=48211.")
}

func (r *rig) comeTooLate() {
	ctx, imports := r.t.Context(), r.Imports.Of("latecomer")
	r.check(imports.Offer(ctx, "file", queue.ID("gone")))
	fail(r.shop, imports, queue.Permanent(errors.New("no")))
	r.open("object=Imports&p.tenant=latecomer")
	r.pointAt(".messages [value=requeue]")
	r.check(imports.PurgeDead(ctx))
	r.click(".messages [value=requeue]")
	r.see("#outcome.warn", `"gone" had gone already`)

	r.click("[value=pause]")
	r.see("#outcome.good", "Paused")
	r.check(imports.Resume(ctx))
	r.await("!document.body.innerText.includes('Paused')")
}

func (r *rig) keepThePlace() {
	for n := range 30 {
		r.check(r.Reminders.Schedule(r.t.Context(), store.Mail{}, time.Duration(100+n)*time.Hour, queue.ID(fmt.Sprint("later-", n))))
	}
	press := func(selector string) point {
		r.await(fmt.Sprintf("!document.querySelector(%q).focus()", selector))
		at := r.middle(selector)
		r.do(chromedp.KeyEvent(kb.Enter))
		return at
	}
	r.open("object=Reminders&state=delayed")
	at := press(`[data-key="cart-20"] [value=run]`)
	r.see("#outcome", `"cart-20" is due now`)
	r.await("document.activeElement.innerText === 'cart-21'")
	r.expectUnmoved(`[data-key="cart-21"] [value=run]`, at)

	at = press("[rel=next]")
	r.see(".messages", "later-10")
	r.await("document.activeElement.rel === 'next'")
	r.expectUnmoved("[rel=next]", at)
	r.do(chromedp.Reload())
	r.see(".messages", "later-10")
}
