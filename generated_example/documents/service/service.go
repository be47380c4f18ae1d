// Package service charges for a document, reads its pages, waits for an approval and indexes it. If any of that
// fails, or the run is aborted, it refunds.
package service

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rgen/rgen/generated_example/documents/store"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
)

// Bank takes a key with each call, and ignores a call that it has had. It also ignores the refund of a
// charge that it never got.
type Bank interface {
	Charge(ctx context.Context, key string) error
	Refund(ctx context.Context, key string) error
}

// Service is one process of the service.
type Service struct {
	*store.Store
	Bank Bank
}

// Worker returns all that the process runs.
func (s Service) Worker() *worker.Worker {
	w := worker.New()
	s.Document.Handle(w, s.process)
	worker.Work(w, s.OCR, read)
	return w
}

func (s Service) process(ctx context.Context, run store.DocumentRun) (int, error) {
	// The refund comes first, as a charge that seems to have failed may have gone through.
	run.Refund.OnFailure(func(ctx context.Context) error { return s.Bank.Refund(ctx, run.ID) })
	if err := run.Charge.Do(ctx, func(ctx context.Context) error { return s.Bank.Charge(ctx, run.ID) }); err != nil {
		return 0, err
	}
	pages, err := run.Split.Do(ctx, func(context.Context) ([]store.Page, error) { return split(run.Input.Text), nil })
	if err != nil {
		return 0, err
	}
	texts, err := run.Read.All(ctx, pages)
	if err != nil {
		return 0, err
	}
	approved, err := run.Approval.Wait(ctx, 24*time.Hour)
	if err != nil {
		return 0, err
	}
	if !approved {
		return 0, errors.New("the document was rejected")
	}
	return run.Index.Commit(ctx, func(tx *runtime.Tx) int {
		words := len(strings.Fields(strings.Join(texts, " ")))
		s.Indexed.In(tx).Add(run.Input.User, int64(words))
		return words
	})
}

func split(text string) (pages []store.Page) {
	for i, page := range strings.Split(text, "\f") {
		pages = append(pages, store.Page{Number: i + 1, Text: page})
	}
	return pages
}

func read(_ context.Context, d *queue.Delivery[store.Page]) (string, error) {
	if d.Value.Text == "" {
		return "", queue.Permanent(errors.New("the page is blank"))
	}
	return strings.ToLower(d.Value.Text), nil
}
