package workflow_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/workflow"
	"github.com/rgen/rgen/runtime/workflow/internal/store"
)

var large = strings.Repeat("r", 32<<10)

// limitMemory makes the server full with "1", and gives it room again with "0".
func (r *rig) limitMemory(bytes string) {
	must.Get(r.rdb.ConfigSet(r.ctx, "maxmemory", bytes).Result())
}

func TestALargeResultWaitsForRoomOnAFullServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	r.start()
	for _, user := range []string{"small", "failing"} {
		must.Get(r.Document.Start(r.ctx, store.Upload{User: user}, workflow.ID(user)))
	}
	r.limitMemory("1")
	r.handle(func(_ context.Context, run run) (string, error) {
		switch run.ID {
		case "small":
			return "ok", nil
		case "failing":
			return "", errors.New(large)
		}
		return large, nil
	})
	r.equal("a small result", must.Get(r.Document.Result(r.ctx, "small")), "ok")
	_, err := r.Document.Result(r.ctx, "failing")
	r.is(err, workflow.ErrFailed, "rrr")
	r.equal("the reason is cut", len(err.Error()) < 200, true)
	r.eventually("why the run waits", "Redis is out of memory", func() any { return r.status().Reason })
	r.limitMemory("0")
	r.result(large)
}

func TestAJobsLargeResultFailsItsAttemptOnAFullServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	r.start()
	r.handle(func(ctx context.Context, run run) (string, error) {
		texts, err := run.Read.All(ctx, pages(2))
		if errors.Is(err, workflow.ErrFailed) {
			r.is(err, workflow.ErrFailed, "out of memory")
			return texts[1], nil
		}
		return "", err
	})
	r.waitsFor("Read")
	r.limitMemory("1")
	r.reading(func(_ context.Context, page int) (string, error) {
		r.note("read")
		return []string{large, "small"}[page], nil
	})
	r.eventually("the jobs", queue.Stats{Dead: 1}, func() any { return must.Get(r.OCR.Stats(r.ctx)) })
	r.limitMemory("0")
	r.result("small")
	r.noted("read read read")
}
