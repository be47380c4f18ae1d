package oncall

import (
	"testing"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

func TestTotalsAndPagesCoverAllPartitions(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := open(t, Config{Redis: Borrow(redistest.Start(t).Client(t)), Schema: parse(t, `
queues: {Inbox: {params: {tenant: int}, value: string, partitions: 8}}
sets: {Seen: {value: int, partitions: 8}}`)})
	for tenant := range 2 {
		name := runtime.Name{Object: "Inbox", Partitions: 8, Params: []runtime.Param{runtime.ParamOf("tenant", tenant)}}
		q := queue.New(s.client, name, queue.Config[string]{})
		bury(t, q, 10)
		must(q.OfferAll(ctx, make([]string, 30)))
		must(0, q.Pause(ctx))
	}
	inboxes := must(Select(s.config.Schema, []string{"Inbox"}))
	search := s.NewSearch(inboxes)
	must(0, search.findAll(ctx))
	if got, want := search.found[inboxes.Object].totals, (Totals{Instances: 2, Messages: 60, Dead: 20, Paused: 2}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	if n := must(must(s.DeadLetters(ctx, inboxes, DeadFilter{})).Requeue(ctx, nil)); n != 20 {
		t.Errorf("requeued %d of 20", n)
	}
	h, ids := must(s.Queue(ctx, must(Select(s.config.Schema, []string{"Inbox", "tenant=1"})), nil)), map[string]int{}
	for page, more := (Page{Limit: 7}), true; more; more = page.At != "" {
		messages, next, err := h.Messages(ctx, "ready", page)
		for _, m := range must(messages, err) {
			ids[m.ID]++
		}
		page.At = next
	}
	if len(ids) != 40 {
		t.Errorf("the pages have %d of 40 messages", len(ids))
	}

	must(collection.NewSet[int](s.client, runtime.Name{Object: "Seen", Partitions: 8}, collection.SetConfig{}).AddAll(ctx, 1, 2, 3, 4, 5, 6, 7, 8, 9))
	seen, members := must(Select(s.config.Schema, []string{"Seen"})), 0
	read := func(page Page) *Data {
		r := Row{Key: seen.key(s.config.Prefix)}
		must(0, s.readCollection(ctx, seen, &r, page))
		return r.Data
	}
	for page, more := (Page{Limit: 4}), true; more; more = page.At != "" {
		d := read(page)
		members, page.At = members+len(d.Entries), d.Next
	}
	seen.Item = new("7")
	if d := read(Page{Limit: 1}); members != 9 || d.Count != 9 || len(d.Entries) != 1 {
		t.Errorf("the pages have %d of 9 members, and a look-up gives %+v", members, d)
	}
}
