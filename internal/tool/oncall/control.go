package oncall

import (
	"context"
	"errors"
	"fmt"

	"github.com/rgen/rgen/internal/queueadmin"
	"github.com/rgen/rgen/internal/tool/phrase"
	"github.com/rgen/rgen/runtime/queue"
)

// Pause stops all consumers from starting messages.
func (h QueueHandle) Pause(ctx context.Context) error { return h.session.explain(h.queue.Pause(ctx)) }

// Resume ends a pause.
func (h QueueHandle) Resume(ctx context.Context) error { return h.session.explain(h.queue.Resume(ctx)) }

// Abort ends a job that is waiting or running. It is an error if there is none.
func (h QueueHandle) Abort(ctx context.Context, id string) error {
	was, err := h.queue.Abort(ctx, id)
	if err == nil && !was {
		return fmt.Errorf("%s has no job %s that is waiting or running", h, phrase.Quote(id))
	}
	return h.session.explain(err)
}

// AbortBatch seals a batch, and aborts the members that have not ended.
func (h QueueHandle) AbortBatch(ctx context.Context, id string) error {
	err := h.queue.Batch(id).Abort(ctx)
	if errors.Is(err, queue.ErrNotFound) {
		return fmt.Errorf("%s has no batch %s", h, phrase.Quote(id))
	}
	return h.session.explain(err)
}

// RunNow makes a waiting message due. It is an error if there is none.
func (h QueueHandle) RunNow(ctx context.Context, id string) error {
	was, err := queueadmin.Of(h.queue).RunNow(ctx, id)
	if err == nil && !was {
		return fmt.Errorf("%s has no message %s that is waiting", h, phrase.Quote(id))
	}
	return h.session.explain(err)
}
