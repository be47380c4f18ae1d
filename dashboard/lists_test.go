package dashboard

import (
	"errors"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

var rowKey = regexp.MustCompile(`<(?:li|tr) data-key="([^" ]*)`)

// rowsIn returns the keys of the rows of a page's main list.
func rowsIn(page string) (keys []string) {
	parts := regexp.MustCompile(`id="(messages|entries)"`).Split(page, 2)
	if len(parts) == 1 {
		return []string{textOf(page)}
	}
	for _, match := range rowKey.FindAllStringSubmatch(parts[1], -1) {
		keys = append(keys, match[1])
	}
	return keys
}

// walk returns the rows of all pages of a list, and calls between before each page but the first.
func (r *rig) walk(query string, between func()) (keys []string) {
	r.t.Helper()
	for {
		page := r.see(query)
		if keys, query = append(keys, rowsIn(page)...), linkIn(page, "next"); query == "" {
			return keys
		}
		if between != nil {
			between()
		}
	}
}

func (r *rig) expectRows(query string, between func(), want []string) {
	r.t.Helper()
	if got := r.walk(query, between); !slices.Equal(got, want) {
		r.t.Errorf("?%s lists\n%q, want\n%q", query, got, want)
	}
}

func ids(prefix string, n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf("%s%03d", prefix, i))
	}
	return all
}

func reversed(ids []string) []string {
	ids = slices.Clone(ids)
	slices.Reverse(ids)
	return ids
}

func TestBatchesAndEndedJobsAreListedNewestFirst(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx := newRig(t, rdb, Config{}), t.Context()
		bills, ended, open, members := r.bills(), ids("ended", 30), ids("open", pageRows), ids("m", 30)
		for _, id := range ended {
			must(0, bills.Batch(id).Add(ctx, bill{"acme", 1}, queue.ID("of-"+id)))
			must(0, bills.Batch(id).Seal(ctx))
			must(0, bills.Complete(ctx, must(bills.Take(ctx)), "paid"))
		}
		for _, id := range open {
			must(0, bills.Batch(id).Add(ctx, bill{"acme", 1}, queue.ID("of-"+id)))
		}
		for _, id := range members {
			must(0, bills.Batch(open[0]).Add(ctx, bill{"acme", 1}, queue.ID(id)))
		}
		r.expectRows("object=Bills&state=batches", nil, slices.Concat(reversed(open), reversed(ended)))
		r.expectRows("object=Bills&state=ended", nil, reversed(ids("of-ended", 30)))
		r.expectRows("object=Bills&batch=open000", nil, append(members, "of-open000"))
		r.see("object=Bills&batch=ended007", "ended007 batch", "State ended", "of-ended007 done", `Result "paid"`)
		r.see("object=Bills&group=batches", `"state":"ended","total":1,"done":1`, "Batch ended000")
		r.see("object=Bills&batch=none", `has no batch "none"`)
	})
}

func TestMessagesAreFilteredByTenantAndKey(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx := newRig(t, rdb, Config{AllowChanges: true}), t.Context()
		moves := queue.New(r.client, named("Moves"), queue.Config[bill]{
			FairBy: func(b bill) any { return b.Tenant }, OrderBy: func(b bill) any { return b.Cents },
		})
		long := strings.Repeat("z ", 100)
		crowd := 101 * pageRows // more than a page looks at
		if strings.HasSuffix(t.Name(), "embedded") {
			crowd = pageRows // it would take long there
		}
		must(moves.OfferAll(ctx, slices.Repeat([]bill{{"a crowd", 1}}, crowd)))
		for i, id := range ids("z", 60) {
			must(moves.Offer(ctx, bill{"zeta", int64(i / 30)}, queue.ID(id)))
		}
		must(moves.Offer(ctx, bill{long, 1}, queue.ID("long")))
		r.see("object=Moves&tenant=zeta", "z000")
		if got := r.walk("object=Moves&tenant=+zeta+", nil); !slices.Equal(slices.Sorted(slices.Values(got)), ids("z", 60)) {
			t.Errorf("the tenant has %q", got)
		}
		r.expectRows("object=Moves&tenant=zeta&key=1", nil, ids("z", 60)[30:])
		r.expectRows("object=Moves&key=0", nil, ids("z", 30))

		page := r.see("object=Moves&tenant="+url.QueryEscape(spelled(&long)), "long")
		link := regexp.MustCompile(`Tenant <a href="\?([^"]*)#messages`).FindStringSubmatch(page)[1] // which has the shortened label
		r.expectRows(html.UnescapeString(link), nil, []string{"long"})

		must(0, must(moves.Take(ctx)).Nack(ctx, queue.Permanent(errors.New("no"))))
		if page := r.see("object=Moves&state=dead&tenant=nobody", "No dead letters match."); strings.Contains(page, "Delete all") {
			t.Error("a button covers letters that the filter hides")
		}
	})
}

func TestPagesOfListsThatChangeShowEachLastingEntryOnce(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx, all := newRig(t, rdb, Config{}), t.Context(), ids("", 70)
		mail, stock := r.queue("Mail"), collection.NewMap[string](r.client, named("Stock"), collection.Config[int64]{})
		top := collection.NewSortedSet[string, int64](r.client, named("Top"), collection.SortedSetConfig{})
		for i, id := range all {
			must(mail.Offer(ctx, "hello", queue.ID(id)))
			must(0, stock.Put(ctx, id, 1))
			must(0, top.Set(ctx, id, int64(-i)))
		}
		r.expectRows("object=Mail", func() { must(0, must(mail.Take(ctx)).Ack(ctx)) }, all)
		r.expectRows("object=Stock", func() { must(stock.Delete(ctx, "024")) }, all)
		r.expectRows("object=Top", func() { must(top.Remove(ctx, "000")) }, all)

		second := linkIn(r.see("object=Top"), "next")
		must(top.Add(ctx, "025", -1000))
		r.see(second, "Entries have moved")
		if back := linkIn(r.see(linkIn(r.see(second), "next")), "prev"); back != second {
			t.Errorf("Previous leads to %s, want %s", back, second)
		}
	})
}

func TestATrailStaysShort(t *testing.T) {
	t.Parallel()
	var walked trail
	for _, place := range ids("place", 1000) {
		walked = walked.on(place)
	}
	steps := 0
	for at, ok := walked, true; ok; at, ok = at.back() {
		if want := fmt.Sprintf("place%03d", 999-steps); at.place() != want {
			t.Fatalf("%d steps back is %q, want %q", steps, at.place(), want)
		}
		steps++
	}
	if len(walked) > maxTrail || steps < 200 {
		t.Errorf("it has %d bytes, and goes %d pages back", len(walked), steps)
	}
}
