package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/runtime/workflow"
	"github.com/rgen/rgen/runtime/workflow/internal/store"
)

func Example() {
	server := must.Get(embedded.Start())
	defer server.Close()
	s := must.Get(store.New(server.Client()))
	defer func() { _ = s.Close() }()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	w := worker.New()
	s.Document.Handle(w, func(ctx context.Context, run store.DocumentRun) (string, error) {
		user := run.Input.User
		if err := run.Reserve.Commit(ctx, func(tx *runtime.Tx) { s.Credits.In(tx).Add(user, -1) }); err != nil {
			return "", err
		}
		run.Release.CommitOnFailure(func(tx *runtime.Tx) { s.Credits.In(tx).Add(user, 1) })
		approved, err := run.Approval.Wait(ctx, 24*time.Hour)
		if err == nil && !approved {
			err = errors.New("it was not approved")
		}
		return "published", err
	})
	go func() { _ = w.Run(ctx) }()

	for _, approved := range []bool{true, false} {
		id := must.Get(s.Document.Start(ctx, store.Upload{User: "ann"}))
		must.Do(s.Document.Approval.Send(ctx, id, approved))
		result, err := s.Document.Result(ctx, id)
		credits, _, _ := s.Credits.Get(ctx, "ann")
		fmt.Printf("%q, failed: %t, credits: %d\n", result, errors.Is(err, workflow.ErrFailed), credits)
	}
	// Output:
	// "published", failed: false, credits: -1
	// "", failed: true, credits: -1
}
