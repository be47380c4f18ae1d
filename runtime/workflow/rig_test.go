package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/rgentest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/runtime/workflow"
	"github.com/rgen/rgen/runtime/workflow/internal/store"
)

const day = 24 * time.Hour

type (
	run      = store.DocumentRun
	function = func(context.Context, run) (string, error)
)

var errDeclined = errors.New("declined")

// A rig has one store, and a log of what the functions of a test have done.
type rig struct {
	*store.Store
	t      *testing.T
	ctx    context.Context
	rdb    redis.UniversalClient
	server *embedded.Server // unless it is a real one
	*log
}

type log struct {
	mu    sync.Mutex
	notes []string
}

func newRig(t *testing.T, rdb redis.UniversalClient) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	s := must.Get(store.New(rdb, runtime.Logger(slog.New(slog.DiscardHandler))))
	t.Cleanup(func() { cancel(); _ = s.Close() })
	return &rig{Store: s, t: t, ctx: ctx, rdb: rdb, log: new(log)}
}

// each runs a test on the embedded server and on a real one.
func each(t *testing.T, test func(r *rig)) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) { test(newRig(t, rdb)) })
}

// clocked returns a rig whose clock drain moves.
func clocked(t *testing.T) *rig {
	t.Parallel()
	server := embedded.ForTest(t)
	r := newRig(t, server.Client())
	r.server = server
	return r
}

// beside returns the rig of another process.
func (r *rig) beside(rdb redis.UniversalClient) *rig {
	other := newRig(r.t, rdb)
	other.log = r.log
	return other
}

func (l *log) note(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

func (l *log) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.notes)
}

// noting returns the function of a step that only leaves a note.
func (l *log) noting(text string) func(context.Context) error {
	return func(context.Context) error {
		l.note("%s", text)
		return nil
	}
}

func (r *rig) noted(want string) {
	r.t.Helper()
	r.equal("what was done", strings.Join(r.all(), " "), want)
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) is(err error, target error, text string) {
	r.t.Helper()
	if !errors.Is(err, target) || !strings.Contains(fmt.Sprint(err), text) {
		r.t.Errorf("got %v, want %v with %q", err, target, text)
	}
}

func (r *rig) worker(fn function, opts ...worker.Option) *worker.Worker {
	w := worker.New(opts...)
	r.Document.Handle(w, fn)
	return w
}

// serve runs a worker until the test ends or stop is called.
func (r *rig) serve(w *worker.Worker) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) handle(fn function, opts ...worker.Option) (stop func()) {
	return r.serve(r.worker(fn, opts...))
}

func (r *rig) drain(fn function, span time.Duration) {
	r.t.Helper()
	rgentest.Drain(r.t, r.server, r.worker(fn), span)
}

// reading serves the jobs of the step Read.
func (r *rig) reading(read func(ctx context.Context, page int) (string, error)) {
	w := worker.New()
	worker.Work(w, r.OCR, func(ctx context.Context, d *queue.Delivery[int]) (string, error) { return read(ctx, d.Value) })
	r.serve(w)
}

// The tests have one run, unless they say otherwise.
const id = "doc/7"

func (r *rig) start() {
	must.Get(r.Document.Start(r.ctx, store.Upload{User: "ann", Pages: 3}, workflow.ID(id)))
}

func (r *rig) status() workflow.Status {
	status, _, err := r.Document.Status(r.ctx, id)
	return must.Get(status, err)
}

func (r *rig) eventually(what string, want any, probe func() any) {
	r.t.Helper()
	redistest.Eventually(r.t, func(context.Context) error {
		if got := probe(); fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("%s: got %v, want %v", what, got, want)
		}
		return nil
	})
}

func (r *rig) waitsFor(names ...string) {
	r.t.Helper()
	r.eventually("what the run waits for", names, func() any { return r.status().WaitsFor })
}

func (r *rig) result(want string) {
	r.t.Helper()
	got, err := r.Document.Result(r.ctx, id)
	if got != want || err != nil {
		r.t.Fatalf("got %q and %v, want %q; the status is %+v", got, err, want, r.status())
	}
}

func (r *rig) endsWith(target error, text string) {
	r.t.Helper()
	_, err := r.Document.Result(r.ctx, id)
	r.is(err, target, text)
}

func (r *rig) abort() { r.equal("Abort", must.Get(r.Document.Abort(r.ctx, id)), true) }

func (r *rig) credits() int64 {
	n, _, err := r.Credits.Get(r.ctx, "ann")
	return must.Get(n, err)
}

func (r *rig) adding(n int64) func(*runtime.Tx) {
	return func(tx *runtime.Tx) { r.Credits.In(tx).Add("ann", n) }
}

// steps spells the steps of the run and their states.
func (r *rig) steps() (all []string) {
	for _, s := range r.status().Steps {
		all = append(all, s.Name+s.Key+":"+string(s.State))
	}
	return all
}

// inTurn makes calls until one fails, as a function that returns each error does.
func inTurn(calls ...func() error) (string, error) {
	for _, call := range calls {
		if err := call(); err != nil {
			return "", err
		}
	}
	return "ok", nil
}

func pages(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func spell(_ context.Context, page int) (string, error) { return fmt.Sprint("p", page), nil }
