package dashboard

import (
	"context"
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
)

func TestTheOverviewShowsAWorkerWhileItIsUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t), Config{})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	w, done := worker.New(worker.Concurrency(7)), make(chan error)
	worker.Consume(w, r.queue("Mail"), func(context.Context, *queue.Delivery[string]) error {
		<-ctx.Done()
		return nil
	})
	must(r.queue("Mail").Offer(ctx, "slow"))
	go func() { done <- w.Run(ctx) }()

	_, card, _ := strings.Cut(r.see("", "1 of 7"), `id="workers"`)
	if card, _, _ = strings.Cut(card, "</section>"); !strings.Contains(card, "Mail</a>") {
		t.Errorf("the worker has no link to its queue:\n%s", card)
	}
	stop()
	must(0, <-done)
	redistest.Eventually(t, func(context.Context) error {
		if strings.Contains(r.see(""), `id="workers"`) {
			return context.DeadlineExceeded
		}
		return nil
	})
}
