package oncall

import (
	"context"
	"errors"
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
	was, err := h.queue.Found(ctx, "Abort", h.queue.Abort(id))
	if err == nil && !was {
		return fmt.Errorf("%s has no job %s that is waiting or running", h, phrase.Quote(id))
	}
	return h.session.explain(err)
}

// AbortBatch seals a batch, and aborts the members that have not ended.
func (h QueueHandle) AbortBatch(ctx context.Context, id string) error {
	err := queuestore.Batch{Queue: h.queue, ID: id}.Abort(ctx)
	if errors.Is(err, queuestore.ErrNotFound) {
		return fmt.Errorf("%s has no batch %s", h, phrase.Quote(id))
	}
	return h.session.explain(err)
}

// RunNow makes a waiting message due. It is an error if there is none.
func (h QueueHandle) RunNow(ctx context.Context, id string) error {
	was, err := h.queue.Found(ctx, "RunNow", h.queue.Reschedule(id, ""))
	if err == nil && !was {
		return fmt.Errorf("%s has no message %s that is waiting", h, phrase.Quote(id))
	}
	return h.session.explain(err)
}
