package migrate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/schedule"
	"github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/runtime/workflow"
	"github.com/rgen/rgen/schema"
)

func serviceLayout(prefix, spread string) Layout {
	text := strings.ReplaceAll(`
version: 1
types: {Hook: {tenant: string, key: string, n: int}}
queues: {Pages: {value: int, result: int, SPREAD}}
workflows:
  ByID: {input: Hook, result: string, steps: {Charge: {result: string}, Read: {queue: Pages}}, signals: {Go: string}, SPREAD}
  ByKey: {input: Hook, result: string, steps: {Charge: {result: string}, Read: {queue: Pages}}, signals: {Go: string}, order_by: key, SPREAD}
schedules: {Yearly: {every: 8760h}}
`, "SPREAD", spread)
	return Layout{model.Of(must.Get(schema.Parse("rgen.yaml", []byte(text)))), prefix}
}

type (
	flowRun struct {
		workflow.Run
		input hook
	}
	flow = workflow.Workflow[hook, string, flowRun]
)

// service has the objects of a serviceLayout.
type service struct {
	t      *testing.T
	pages  queue.Jobs[int, int]
	flows  []flow
	yearly schedule.Schedule
}

func openService(t *testing.T, rdb redis.UniversalClient, l Layout) *service {
	c := must.Get(runtime.New(rdb, runtime.Prefix(l.Prefix), runtime.Logger(slog.New(slog.DiscardHandler))))
	t.Cleanup(func() { _ = c.Close() })
	s := &service{
		t: t, pages: queue.NewJobs[int, int](c, nameIn(l, "Pages"), queue.Config[int]{}),
		yearly: schedule.New(c, nameIn(l, "Yearly"), schedule.Config{Every: 8760 * time.Hour}),
	}
	config := workflow.Config[hook]{Steps: map[string]workflow.StepConfig{"Charge": {}, "Read": {Queue: s.pages}}, Signals: []string{"Go"}}
	for _, name := range []string{"ByID", "ByKey"} {
		s.flows = append(s.flows, workflow.New[hook, string](c, nameIn(l, name), config, func(r workflow.Run, h hook) flowRun { return flowRun{r, h} }))
		config.OrderBy = func(h hook) any { return h.Key }
	}
	return s
}

// fates is what becomes of a run, by its number.
var fates = []string{"done []", "failed []", "dead []", "waiting [Go]", "waiting [Read]", "waiting [nap]"}

const runCount = 24

// serve runs the workflows until stop is called. Each charge stores the word.
func (s *service) serve(word string) (stop func()) {
	w := worker.New()
	for _, f := range s.flows {
		f.Handle(w, func(ctx context.Context, r flowRun) (string, error) {
			workflow.NewVoidStep(r.Run, "Charge").For("back").OnFailure(func(context.Context) error {
				if fates[r.input.N%len(fates)] == "dead []" && word == "before" {
					return queue.Permanent(errors.New("closed"))
				}
				return nil
			})
			text, err := workflow.NewStep[string](r.Run, "Charge").Do(ctx, func(context.Context) (string, error) { return word, nil })
			if err != nil {
				return "", err
			}
			var got any = "-"
			switch fates[r.input.N%len(fates)] {
			case "failed []", "dead []":
				err = errors.New("declined")
			case "waiting [Go]":
				got, err = workflow.NewSignal[string](r.Run, "Go").Wait(ctx, workflow.Forever)
			case "waiting [Read]":
				got, err = workflow.NewJob[int, int](r.Run, "Read").All(ctx, upTo(3))
			case "waiting [nap]":
				err = r.Sleep(ctx, "nap", time.Hour)
			}
			return fmt.Sprint(text, " ", got), err
		})
	}
	worker.Consume(w, s.yearly, func(context.Context, *queue.Delivery[time.Time]) error { return queue.Permanent(errors.New("gone")) })
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { must.Do(w.Run(ctx)) })
	return func() { cancel(); running.Wait() }
}

func (s *service) eachRun(do func(f flow, id string, n int)) {
	for _, f := range s.flows {
		for n := range runCount {
			do(f, "run/"+strconv.Itoa(n), n)
		}
	}
}

func status(ctx context.Context, f flow, id string) workflow.Status {
	status, _, err := f.Status(ctx, id)
	return must.Get(status, err)
}

// fill leaves runs of every fate, jobs and replies on their way, and a schedule with a dead and a waiting tick.
func (s *service) fill() {
	ctx := s.t.Context()
	s.eachRun(func(f flow, id string, n int) { must.Get(f.Start(ctx, hook{Key: "k" + id, N: n}, workflow.ID(id))) })
	must.Get(s.yearly.Trigger(ctx))
	stop := s.serve("before")
	redistest.Eventually(s.t, func(ctx context.Context) (err error) {
		s.eachRun(func(f flow, id string, n int) {
			if got := status(ctx, f, id); fmt.Sprint(got.State, " ", got.WaitsFor) != fates[n%len(fates)] {
				err = fmt.Errorf("%s is %+v", id, got)
			}
		})
		if must.Get(s.yearly.Status(ctx)).Definition == "" || must.Get(s.yearly.Stats(ctx)).Dead == 0 {
			err = errors.New("the schedule has not run")
		}
		return err
	})
	stop()
	s.readPages(10)
	must.Get(s.yearly.Trigger(ctx))
}

func (s *service) readPages(most int) {
	for range min(most, must.Get(s.pages.Len(s.t.Context()))) {
		d := must.Get(s.pages.Take(s.t.Context()))
		must.Do(s.pages.Complete(s.t.Context(), d, 10*d.Value))
	}
}

func (s *service) read() []string {
	ctx := s.t.Context()
	ticks := must.Get(s.yearly.Status(ctx))
	texts := slices.Concat([]string{spell(ticks)}, contents(ctx, s.yearly.Queue), contents(ctx, s.pages.Queue))
	s.eachRun(func(f flow, id string, n int) {
		_, err := f.Start(ctx, hook{Key: "k" + id, N: n}, workflow.ID(id))
		texts = append(texts, fmt.Sprint(status(ctx, f, id), errors.Is(err, queue.ErrDuplicate)))
	})
	return texts
}

// finish brings every run to its end, and checks that.
func (s *service) finish() {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	s.readPages(1000)
	s.eachRun(func(f flow, id string, n int) {
		switch fates[n%len(fates)] {
		case "dead []":
			same(s.t, []string{id, fmt.Sprint(f.Requeue(ctx, id))}, []string{id, "true <nil>"})
		case "waiting [Go]":
			must.Do(workflow.NewSender[string](f, "Go").Send(ctx, id, "now"))
		case "waiting [nap]":
			must.Get(f.Abort(ctx, id))
		}
	})
	defer s.serve("after")()
	ends := []string{"before -", "declined", "declined", "before now", "before [0 10 20]", "aborted"}
	s.eachRun(func(f flow, id string, n int) {
		if text, err := f.Result(ctx, id); text != ends[n%len(ends)] && !strings.HasSuffix(fmt.Sprint(err), ends[n%len(ends)]) {
			s.t.Errorf("%s: got %q and %v, want %q", id, text, err, ends[n%len(ends)])
		}
	})
}

func TestRunsAndSchedulesSurviveMovesThatAreKilled(t *testing.T) {
	t.Parallel()
	server, from := redistest.Start(t), serviceLayout("old", "")
	s := openService(t, server.Client(t), from)
	s.fill()
	want := s.read()
	for _, to := range []Layout{serviceLayout("old", "partitions: 4"), serviceLayout("new", "slot: s, partitions: 3")} {
		runUntilDone(t, server, from, to, 3)
		from, s = to, openService(t, server.Client(t), to)
		same(t, s.read(), want)
	}
	s.finish()
}

// On a full server the end of a job is kept without its key, which only its dead letter then has.
func TestARunThatDiedOnAFullServerMovesWithItsLetter(t *testing.T) {
	t.Parallel()
	rdb, ctx := redistest.Start(t).Client(t), t.Context()
	from, to := serviceLayout("old", ""), serviceLayout("old", "partitions: 4")
	c := must.Get(runtime.New(rdb, runtime.Prefix("old"), runtime.Logger(slog.New(slog.DiscardHandler))))
	defer func() { _ = c.Close() }()
	passes, old := queue.New(c, nameIn(from, "ByKey"), queue.Config[hook]{}), openService(t, rdb, from).flows[1]
	for n := range 8 {
		must.Get(old.Start(ctx, hook{Key: "k" + strconv.Itoa(n)}, workflow.ID(strconv.Itoa(n))))
	}
	must.Do(rdb.ConfigSet(ctx, "maxmemory", "1").Err())
	for range 8 {
		must.Do(must.Get(passes.Take(ctx)).Nack(ctx, queue.Permanent(errors.New("gone"))))
	}
	must.Do(rdb.ConfigSet(ctx, "maxmemory", "0").Err())

	must.Get(Run(ctx, Config{Redis: oncall.Borrow(rdb), From: from, To: to}))
	moved := openService(t, rdb, to).flows[1]
	for n := range 8 {
		id := strconv.Itoa(n)
		same(t, []string{status(ctx, moved, id).Reason, fmt.Sprint(moved.Requeue(ctx, id))}, []string{"gone", "true <nil>"})
	}
}

func TestAFailureThatHoldsItsLetterIsNotMovedAwayFromItsKey(t *testing.T) {
	t.Parallel()
	rdb, ctx := redistest.Start(t).Client(t), t.Context()
	w, config := open(t, rdb, plain), Config{Redis: oncall.Borrow(rdb), From: plain, To: spread}
	must.Get(w.hooks.Offer(ctx, hookOf(1)))
	must.Do(rdb.ConfigSet(ctx, "maxmemory", "1").Err())
	must.Do(must.Get(w.hooks.Take(ctx)).Nack(ctx, queue.Permanent(errors.New("gone"))))
	must.Do(rdb.ConfigSet(ctx, "maxmemory", "0").Err())
	refused(t, config, "stands in for a dead letter")
	must.Do(must.Get(queue.FailuresOf(w.hooks.Queue).Take(ctx)).Ack(ctx))
	must.Get(Run(ctx, config))
}
