package cli_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rgen/rgen/generated_example/documents/service"
	"github.com/rgen/rgen/generated_example/documents/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/internal/tool/cli"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/workflow"
)

// bank refuses refunds until it is open.
type bank struct{ open atomic.Bool }

func (*bank) Charge(context.Context, string) error { return nil }

func (b *bank) Refund(context.Context, string) error {
	if b.open.Load() {
		return nil
	}
	return queue.Permanent(errors.New("the bank is closed"))
}

func TestRuns(t *testing.T) {
	t.Parallel()
	server, b := redistest.Start(t), new(bank)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s := must.Get(store.New(server.Client(t), runtime.Logger(slog.New(slog.DiscardHandler))))
	defer func() { _ = s.Close() }()
	go func() { _ = service.Service{Store: s, Bank: b}.Worker().Run(ctx) }()
	rgen := func(code int, line string) string {
		t.Helper()
		var out strings.Builder
		args := append(strings.Fields(line), "--redis=redis://"+server.Addr(), "-f", "../../generated_example/documents/store/rgen.yaml")
		if got := cli.Run(ctx, args, strings.NewReader(""), &out, &out); got != code {
			t.Fatalf("%s: exit code %d, want %d\n%s", line, got, code, &out)
		}
		return out.String()
	}
	ends := func(id string, want error) {
		t.Helper()
		if _, err := s.Document.Result(ctx, id); !errors.Is(err, want) {
			t.Fatalf("%s: got %v, want %v", id, err, want)
		}
	}
	for _, id := range []string{"a", "b", "c", "d"} {
		must.Get(s.Document.Start(ctx, store.Upload{User: "ann", Text: "one\ftwo"}, workflow.ID(id)))
	}
	redistest.Eventually(t, func(context.Context) error {
		if out := rgen(0, "runs list Document --state waiting"); strings.Count(out, "waits for Approval; goes on in ") != 4 {
			return errors.New(out)
		}
		return nil
	})
	expect(t, rgen(0, "runs show Document a"), `^  input: +\{"text":"one\\ftwo","user":"ann"\}$`, `^Refund +compensation +armed `,
		`^Split +step +done .*"number":2`, `^Read +jobs +done .* 2 of 2 jobs ended$`, `^Approval +signal +waiting .* until `)

	expect(t, rgen(1, "runs signal Document a Approval maybe"), `"maybe" is not a valid bool`)
	expect(t, rgen(1, "runs signal Document a Approvl true"), `did you mean "Approval"`)
	expect(t, rgen(1, "runs signal Document z Approval true"), `no run "z" that is under way`)
	expect(t, rgen(2, "runs show Document"), `it takes WORKFLOW ID`)
	expect(t, rgen(2, "runs list Document --state lost"), `one of running, `)
	expect(t, rgen(1, "runs list OCR"), `OCR is a queue, not a workflow`)
	expect(t, rgen(1, "runs abort Document c"), `nothing was changed`)
	expect(t, rgen(1, "runs requeue Document c"), `no run "c" that is dead`)
	rgen(0, "runs signal Document a Approval true")
	rgen(0, "runs signal Document b Approval false")
	rgen(0, "runs abort Document c --yes")
	rgen(0, "abort Document d --yes")
	ends("a", nil)
	for _, id := range []string{"b", "c", "d"} {
		ends(id, queue.ErrDead)
	}
	expect(t, rgen(0, "runs list Document"), `^Document: 4 runs$`, `^b +dead .*compensating.* the bank is closed$`, `^a +done .*took `)
	expect(t, rgen(0, "inspect"), `^Document +workflow +0 +0 +0 +3 `)

	b.open.Store(true)
	rgen(0, "runs requeue Document b")
	expect(t, rgen(1, "dead purge Document --yes"), `deleted 0 dead letters$`, `2 stayed dead, because of compensations`)
	expect(t, rgen(0, "dead purge Document --id d --yes --skip-compensations"), `deleted 1 dead letter$`)
	expect(t, rgen(0, "dead requeue Document --yes"), `requeued 1 dead letter$`)
	ends("b", workflow.ErrFailed)
	ends("c", workflow.ErrAborted)
	ends("d", queue.ErrNotFound)
	expect(t, rgen(0, "runs list Document"), `^Document: 3 runs$`, `^b +failed .* the document was rejected$`, `^c +aborted `)
	expect(t, rgen(0, "inspect Document b"), `^b  failed; `, `^Refund +compensation +done `, `^Approval +signal +done .* false$`)
	var shown struct {
		Run    struct{ State string }
		Result struct{ Decoded int }
	}
	if err := json.Unmarshal([]byte(rgen(0, "runs show Document a --json")), &shown); err != nil || shown.Run.State != "done" || shown.Result.Decoded != 2 {
		t.Errorf("got %+v and %v", shown, err)
	}
}
