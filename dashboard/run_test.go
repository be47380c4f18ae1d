package dashboard

import (
	"context"
	"errors"
	"html"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/runtime/workflow"
)

func TestARunIsFollowedSignalledAbortedAndRequeued(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r := newRig(t, rdb, Config{AllowChanges: true})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		name, mail := named("Order"), r.queue("Mail")
		name.Partitions = 2
		orders := workflow.New[string, int](r.client, name, workflow.Config[string]{
			Steps: map[string]workflow.StepConfig{"Refund": {MaxAttempts: 1}, "Tell": {Queue: mail}}, Signals: []string{"Count"},
		}, func(run workflow.Run, _ string) workflow.Run { return run })
		var mended atomic.Bool
		w := worker.New()
		orders.Handle(w, func(ctx context.Context, run workflow.Run) (int, error) {
			workflow.NewVoidStep(run, "Refund").OnFailure(func(context.Context) error {
				if mended.Load() {
					return nil
				}
				return errors.New("<b>closed</b>")
			})
			n, err := workflow.NewSignal[int](run, "Count").Wait(ctx, workflow.Forever)
			if err == nil && n == 0 {
				return 0, errors.New("nothing was ordered")
			} else if err == nil {
				err = workflow.NewVoidJob[string](run, "Tell").All(ctx, make([]string, n))
			}
			return n, err
		})
		go func() { _ = w.Run(ctx) }()
		for _, id := range []string{"a", "b"} {
			must(orders.Start(ctx, "tea", workflow.ID(id)))
		}
		const a, b = "object=Order&item=a", "object=Order&item=b"
		signal := func(id, value string) url.Values {
			return url.Values{"do": {"signal"}, "id": {id}, "signal": {"Count"}, "value": {value}}
		}
		r.see("view=workflows", "Waiting", "Order")
		r.see("object=Order", "waiting 2", "a waiting started", "waits for Count")
		r.see(a, "Send Count", "Refund compensation armed", "Count signal waiting")

		r.post(a, signal("a", "two"), "is not a valid int")
		r.post(a, signal("a", "2"), `Sent Count to "a".`)
		must(0, must(mail.Take(ctx)).Ack(ctx))
		_, job, _ := strings.Cut(r.see(a, "Count signal done", "Tell jobs waiting", "1 of 2 Job in Mail"), `href="?item=Order`)
		job, _, _ = strings.Cut(job, `"`)
		r.see("item=Order"+html.UnescapeString(job), "/3.1", "ready", "Job of Order run a")
		r.post(a, r.ask(a, do("abort", "a"), "runs its compensations"), `Aborted "a".`)
		page := r.see(a, "a dead", "died while compensating", "First failure the run was aborted", "Refund compensation failed", "<b>closed</b>")
		r.expectStats(mail, queue.Stats{})
		r.see("item=Order"+html.UnescapeString(job), "Order run a") // although the job has left no trace
		r.post(a, url.Values{"do": {"purge"}, "id": {"a"}, "died": formIn(page, `id="run"`)["died"]}, "A run stays if")

		mended.Store(true)
		requeue := formIn(page, `id="run"`)
		requeue.Set("do", "requeue")
		r.post(a, requeue, "Requeued")
		r.post(b, signal("b", "0"), "Sent")
		page = r.see("object=Order&state=ended", "a aborted", "b failed", "nothing was ordered")
		if strings.Contains(page, "tag good") || strings.Contains(r.see(b, "b failed"), "Send Count") {
			t.Errorf("a run that failed looks done or under way: %s", textOf(page))
		}
	})
}

func TestAnActionReachesOnlyTheRunThatWasShown(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, redistest.Start(t).Client(t), Config{AllowChanges: true}), t.Context()
	name := named("Audit")
	name.Partitions = 4
	audits := workflow.New[bill, int](r.client, name, workflow.Config[bill]{OrderBy: func(b bill) any { return b.Tenant }},
		func(run workflow.Run, _ bill) workflow.Run { return run })
	for _, tenant := range []string{"bakery", "garage"} { // which are in different partitions
		must(audits.Start(ctx, bill{Tenant: tenant}, workflow.ID("june")))
	}
	const bakery, garage = "object=Audit&state=ready&key=bakery", "object=Audit&state=ready&key=garage"
	abortOf := func(query string) url.Values {
		form := formIn(r.see(query, "june"), `<ul class="messages">`)
		form.Set("do", "abort")
		return r.ask(query, form, "Abort")
	}
	gone := abortOf(bakery)
	gone.Set("run", "one-that-has-ended")
	r.post(bakery, gone, "that you saw is gone")

	r.post(garage, abortOf(garage), `Aborted "june".`)
	r.see(garage, "compensating")
	if text := textOf(r.see(bakery, "june")); strings.Contains(text, "compensating") {
		t.Errorf("the run of another key was aborted: %s", text)
	}
	r.post(bakery, abortOf(bakery), `Aborted "june".`)
}
