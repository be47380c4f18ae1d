package browser_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/tests/browser/store"
)

func TestPagesAreTrue(t *testing.T) {
	t.Parallel()
	r := start(t)
	stop := r.work()
	r.take(
		step{"collections that change between pages", (*rig).pageThroughChanges},
		step{"input as people type it", (*rig).typeLoosely},
		step{"a phone", (*rig).readOnAPhone},
		step{"the worst of thousands", (*rig).findTheWorst},
	)
	stop()
	r.take(step{"a full server", (*rig).fillTheServer})
}

func (r *rig) pageThroughChanges() {
	ctx := r.t.Context()
	name := func(n int) string { return fmt.Sprint("item-", 100+n) }
	for n := range 60 {
		r.check(r.History.Append(ctx, store.Order{SKU: name(n)}))
		r.check(r.Stock.Put(ctx, name(n), 1))
		r.check(r.TopSellers.Set(ctx, name(n), int64(100-n)))
	}
	for object, change := range map[string]func(n int){
		"History":    func(int) { r.check(r.History.Prepend(ctx, store.Order{SKU: "new"})) },
		"Stock":      func(n int) { r.check(r.Stock.Delete(ctx, []string{"coffee", "grains of rice"}[n])) },
		"TopSellers": func(n int) { r.check(r.TopSellers.Set(ctx, fmt.Sprint("new", n), 1000)) },
	} {
		r.open("object=" + object)
		pages := [][]string{r.texts(".entries tbody tr")}
		for n := range 2 {
			change(n)
			r.click("[rel=next]")
			pages = append(pages, r.texts(".entries tbody tr"))
		}
		all := strings.Join(slices.Concat(pages...), "\n")
		for n := range 60 {
			if times := strings.Count(all, name(n)); times != 1 {
				r.t.Errorf("%s: %s came %d times", object, name(n), times)
			}
		}
		r.click("[rel=prev]")
		_, first, _ := strings.Cut(pages[1][0], "item-")
		r.see(".entries tbody tr", "item-"+first[:3])
	}

	r.open("object=History")
	r.pointAt("[rel=next]")
	r.check(r.History.Trim(ctx, 30, -1))
	r.click("[rel=next]")
	r.see(".moved", "Entries have moved")
}

// retype replaces what is in the search field.
func (r *rig) retype(text string) {
	r.await("window.left = !document.querySelector('input[type=search]').select()")
	r.await("!document.querySelector('input[type=search]').focus()")
	r.do(chromedp.KeyEvent(text + kb.Enter))
	r.await("!window.left")
}

func (r *rig) typeLoosely() {
	ctx := r.t.Context()
	r.check(r.Seats.Put(ctx, store.Seat{Show: "late show", Number: 7}, store.Hold{By: "sam", Lasts: 5 * time.Second}))
	r.check(r.Timeouts.Put(ctx, "mail", 90*time.Second))
	r.open("object=Seats")
	r.retype("late show 7")
	r.see("main", `which is written {"show": ..., "row": ..., "number": ...}`)
	r.retype(` { "show": "late show", "row": 0, "number": 7 } `)
	r.see("main pre", `"lasts": "5s"`)
	r.open("object=Timeouts")
	r.see(".entries", "1m30s")

	r.open("object=Reminders")
	r.retype("  cart-7 ")
	r.see("main", "buyer7@example.com")

	r.open("object=Orders")
	r.retype("4821x")
	r.see("main", "is not a valid int64")
	r.await("document.querySelector('input[type=search]').value === '4821x'")
	r.retype(" 48211 ")
	r.see("main", "Fencing token")
}

func (r *rig) readOnAPhone() {
	r.check(r.Imports.Of(strings.Repeat("long-tenant-", 30)).Offer(r.t.Context(), "file"))
	r.do(chromedp.EmulateViewport(360, 740))
	defer r.do(chromedp.EmulateViewport(1360, 900))
	for query, selector := range map[string]string{
		"object=Webhooks": ".tabs .tag",
		"view=queues":     "[data-label=Delayed], [data-label=Dead]",
		"object=Imports":  "[data-label=Delayed], .param",
	} {
		r.open(query)
		if query == "object=Imports" {
			r.see("main", "long-tenant")
		}
		r.await(fmt.Sprintf(`document.querySelector(%q) && [...document.querySelectorAll(%[1]q)].map((e) => e.getBoundingClientRect())
			.every((box) => box.width > 0 && box.right <= innerWidth - 12 && box.height < 50)`, selector))
	}
}

func (r *rig) findTheWorst() {
	ctx := r.t.Context()
	r.check(r.Tenants.Lock(ctx, "zz-stuck", lock.Fixed(time.Hour))) // a stall would end a lease of 1 s
	r.check(r.API.Allow(ctx, "zz-blocked", limit.Cost(100)))
	r.check(r.API.Of("zz-premium").With(limit.Per(500, time.Minute), limit.Per(9000, time.Hour)).Allow(ctx, limit.Cost(300)))
	r.open("object=Tenants")
	r.await("/[3-9]s/.test(document.querySelector('[data-label=Age]')?.innerText)") // a long hold, for its lease
	var crowd sync.WaitGroup
	for n := range 3000 {
		crowd.Go(func() {
			_, lockErr := r.Tenants.Lock(context.WithoutCancel(ctx), fmt.Sprint(n), lock.Fixed(time.Hour))
			if _, err := r.API.Allow(ctx, fmt.Sprint(n)); err != nil || lockErr != nil {
				r.t.Error(err, lockErr)
			}
		})
	}
	crowd.Wait()
	r.see("main h2", "3001 instances")
	r.see("tbody tr", "zz-stuck")
	r.open("object=API")
	r.see("main h2", "3005 instances")
	r.await("[...document.querySelectorAll('tbody tr')].slice(0, 2).some((row) => /zz-blocked[^]*0 left; next in/.test(row.innerText))")
	r.open("object=API&p.tenant=zz-premium")
	r.see("main", "A limit that its callers set")
	r.await("!document.querySelector('main .bad')")
}

func (r *rig) fillTheServer() {
	r.open("view=server")
	r.see("main", "used, and no limit")
	r.check(r.redis.Client(r.t).ConfigSet(r.t.Context(), "maxmemory", "1000000").Err())
	r.see("main li:has(.bad)", "full:")
}
