package oncall

import (
	"context"
	"fmt"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/tool/phrase"
)

// Pause stops all consumers from starting messages.
func (h QueueHandle) Pause(ctx context.Context) error { return h.session.explain(h.queue.Pause(ctx)) }

// Resume ends a pause.
func (h QueueHandle) Resume(ctx context.Context) error { return h.session.explain(h.queue.Resume(ctx)) }

// Abort ends a job that is waiting or running. It is an error if there is none.
func (h QueueHandle) Abort(ctx context.Context, id string) error {
	if h.IsWorkflow() {
		return h.abortRun(ctx, id)
	}
	was, err := h.queue.FoundByID(ctx, "Abort", id, h.queue.Abort(id))
	if err == nil && !was {
		return fmt.Errorf("%s has no job %s that is waiting or running", h, phrase.Quote(id))
	}
	return h.session.explain(err)
}

// AbortBatch seals a batch, and aborts the members that have not ended. It is an error if the batch
// has ended by itself.
func (h QueueHandle) AbortBatch(ctx context.Context, id string) error {
	before, err := h.Batch(ctx, id)
	if err != nil {
		return err
	}
	after := before
	if !before.Ended() {
		if err := (queuestore.Batch{Queue: h.queue, ID: id}).Abort(ctx); err != nil {
			return h.session.explain(err)
		}
		if after, err = h.Batch(ctx, id); err != nil || before.State == "open" {
			return nil //nolint:nilerr // the abort has been made
		}
	}
	if after.Ended() && after.Aborted == before.Aborted {
		return fmt.Errorf("the batch %s had ended already, so nothing was aborted", phrase.Quote(id))
	}
	return nil
}

// PurgeKept forgets the jobs that have ended, and returns how many, after an error too.
func (h QueueHandle) PurgeKept(ctx context.Context) (int, error) {
	n, err := h.queue.PurgeKept(ctx)
	return n, h.session.explain(err)
}

// RunNow makes a waiting message due. It is an error if there is none.
func (h QueueHandle) RunNow(ctx context.Context, id string) error {
	was, err := h.queue.FoundByID(ctx, "RunNow", id, h.queue.Reschedule(id, ""))
	if err == nil && !was {
		return fmt.Errorf("%s has no message %s that is waiting", h, phrase.Quote(id))
	}
	return h.session.explain(err)
}
