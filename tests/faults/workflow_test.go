package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/core"
	runs "github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	pool "github.com/rgen/rgen/runtime/worker"
	"github.com/rgen/rgen/runtime/workflow"
)

func newFlow(c *client) workflow.Workflow[int64, int64, workflow.Run] {
	steps := map[string]workflow.StepConfig{"Book": {}, "Call": {MaxAttempts: queue.Unlimited, Backoff: queue.NoBackoff}, "Fan": {Queue: c.Jobs}}
	return workflow.New[int64, int64](c.Client, c.name("Flow"), workflow.Config[int64]{Lease: c.lease, Steps: steps, Signals: []string{"Go"}},
		func(run workflow.Run, _ int64) workflow.Run { return run })
}

func (c *client) run() runs.Run {
	return runs.Run{Queue: must(queuestore.Resolve((*core.Client)(c.Client), "Flow")), ID: "r"}
}

func flowState(c *client) any {
	s, _, err := c.Flow.Status(ctx, "r")
	check(err)
	state := fmt.Sprint(s.State, " ", s.Compensating, s.Signals, " jobs ", must(c.Jobs.Len(ctx)))
	for _, step := range s.Steps {
		state += fmt.Sprint(" ", step.Name, ":", step.State)
	}
	return state
}

func (f *fixture) startRun() { must(f.Flow.Start(ctx, 1, workflow.ID("r"))) }

// The writes of a pass are made through package journal, as a worker would send claims and renewals in between.
func (f *fixture) beginPass() {
	f.startRun()
	open := func(l *consume.Lease, headers map[string]string, _ []byte) error { l.Attach(nil, &headers); return nil }
	l := must(consume.Take(ctx, &consume.Feed{Queue: f.run().Queue, Decode: open}))
	l.Abandon()
	f.pass = runs.Pass{Run: f.run(), Ticket: l.Ticket()}
	f.read = must(f.pass.Load(ctx, 0))
	f.pass.Serial = f.read.Serial
}

func checkpoint(kind runs.Kind, name, state string) *runs.Checkpoint {
	c := new(runs.Checkpoint)
	c.Set(&runs.Entry{Name: runs.Name{Kind: kind, Name: name}, State: state, Order: 1, Count: 1, Delay: -1}, 1)
	return c
}

// named adds to the error of a pass what its log would.
func (f *fixture) named(got outcome) outcome {
	return outcome{got.result, f.pass.Queue.Object.Fail("pass", got.err)}
}

func (f *fixture) send(call *script.Call) outcome {
	return f.named(done(f.pass.Queue.Object.Send(f.ctx, call)))
}

func (f *fixture) callJob(ctx context.Context) outcome {
	q, m := consume.FeedOf(f.Jobs).Queue, queuestore.Message{ID: "job", Payload: []byte("1")}
	check(q.SealCalled(ctx, &m))
	return f.named(out(q.Call(ctx, []queuestore.Message{m}, f.read.Now)))
}

func (f *fixture) suspendRun() {
	f.beginPass()
	_, _, err := f.pass.Write(ctx, checkpoint(runs.Jobs, "Fan", runs.Waiting))
	check(errors.Join(err, f.callJob(ctx).err, f.send(f.pass.Suspend(f.read, queuestore.After(time.Hour), []string{"Go"}, "")).err))
}

var workflowFamilies = []family{
	{nil, flowState, []write{
		{"Workflow.Start", func(f *fixture) outcome { return out(f.Flow.Start(f.ctx, 1, workflow.ID("r"))) }, "r", "queued false [] jobs 0", 0},
	}},
	{(*fixture).beginPass, flowState, []write{
		{"a checkpoint", func(f *fixture) outcome {
			_, stopping, err := f.pass.Write(f.ctx, checkpoint(runs.Step, "Call", runs.Done))
			return f.named(out(stopping, err))
		}, "false", "running false [] jobs 0 Call:done", 0},
		{"a checkpoint with writes", func(f *fixture) outcome {
			return out(f.Atomic(f.ctx, func(tx *runtime.Tx) {
				f.Jobs.In(tx).Offer(1)
				(*core.Tx)(tx).Add(f.pass.Stage(checkpoint(runs.Step, "Book", runs.Done), true), nil)
			}))
		}, "", "running false [] jobs 1 Book:done", 0},
		{"the offer of a step's job", func(f *fixture) outcome { return f.callJob(f.ctx) }, "1", "running false [] jobs 1", 0},
		{"a suspension", func(f *fixture) outcome {
			return f.send(f.pass.Suspend(f.read, queuestore.After(time.Hour), []string{"Go"}, ""))
		}, "", "waiting false [] jobs 0", frees},
		{"the end of a run", func(f *fixture) outcome { return f.send(f.pass.End(f.read, runs.Done, "7")) }, "", "done false [] jobs 0", frees},
	}},
	{(*fixture).suspendRun, flowState, []write{
		{"Sender.Send", func(f *fixture) outcome { return out(f.Signal.Send(f.ctx, "r", 1)) }, "", "queued false [Go] jobs 1 Fan:waiting", 0},
		{"Workflow.Abort", func(f *fixture) outcome { return out(f.Flow.Abort(f.ctx, "r")) }, "true", "queued true [] jobs 1 Fan:waiting", frees},
		{"the end of a step's job", func(f *fixture) outcome {
			return f.named(out(f.pass.PassOn(f.ctx, []runs.Reply{{Place: "1.0", Payload: "done "}})))
		}, "", "queued false [] jobs 1 Fan:done", 0},
		{"the recall of a step's jobs", func(f *fixture) outcome {
			return f.named(out(consume.FeedOf(f.Jobs).Queue.Recall(f.ctx, []string{"job", "other"}, true)))
		}, "1", "waiting false [] jobs 0 Fan:waiting", frees},
	}},
	{func(f *fixture) {
		f.beginPass()
		check(f.send(f.pass.Queue.Return(f.pass.Ticket, &queuestore.Claimed{ID: "r", Attempt: 1}, queuestore.Return{Dead: true})).err)
	}, flowState, []write{
		{"Workflow.Requeue", func(f *fixture) outcome { return out(f.Flow.Requeue(f.ctx, "r")) }, "true", "queued false [] jobs 0", frees},
		{"Workflow.Discard", func(f *fixture) outcome { return out(f.Flow.Discard(f.ctx, "r")) }, "true", "false [] jobs 0", frees},
	}},
}

const fanWidth = 3

// serveFlows runs the soak's workflow. Each effect is a count in Map, under the run's id and a name. Inside is called
// between an effect outside Redis and its checkpoint.
func (c *client) serveFlows(ctx context.Context, inside func(where string)) error {
	w := pool.New(pool.Concurrency(8), pool.Grace(0))
	pool.Consume(w, c.Jobs, func(ctx context.Context, d *queue.Delivery[int64]) error {
		return c.Atomic(ctx, func(tx *runtime.Tx) {
			c.Map.In(tx).Add(fmt.Sprint(d.Value/fanWidth, " job", d.Value%fanWidth), 1)
			c.Jobs.In(tx).Complete(d, d.Value)
		})
	})
	c.Flow.Handle(w, func(ctx context.Context, run workflow.Run) (int64, error) {
		n := script.Int(run.ID)
		book := func(name string) workflow.VoidStep { return workflow.NewVoidStep(run, "Book").For(name) }
		count := func(name string) func(*runtime.Tx) {
			return func(tx *runtime.Tx) { c.Map.In(tx).Add(run.ID+" "+name, 1) }
		}
		call := func(where string) func(context.Context) error {
			return func(context.Context) error {
				if inside(where); rand.N(4) == 0 {
					return errHandler
				}
				return nil
			}
		}
		if err := book("charge").Commit(ctx, count("charge")); err != nil {
			return 0, err
		}
		book("refund").CommitOnFailure(count("refund"))
		workflow.NewVoidStep(run, "Call").For("undo").OnFailure(call("compensation"))
		if err := workflow.NewVoidStep(run, "Call").Do(ctx, call("step")); err != nil {
			return 0, err
		}
		results, err := workflow.NewJob[int64, int64](run, "Fan").All(ctx, []int64{fanWidth * n, fanWidth*n + 1, fanWidth*n + 2})
		if err == nil {
			err = run.Sleep(ctx, "nap", 20*time.Millisecond)
		}
		if err != nil {
			return 0, err
		}
		signal, err := workflow.NewSignal[int64](run, "Go").Wait(ctx, workflow.Forever)
		if err != nil {
			return 0, err
		}
		if n%3 == 1 {
			return 0, errHandler
		}
		return signal + results[fanWidth-1], book("ship").Commit(ctx, count("ship"))
	})
	return w.Run(ctx)
}

// flowRole says when it is inside a step or a compensation, as its argument says, and stays there until it is told to go on.
var flowRole = redistest.NewRole("flows", func(p *redistest.Parent) error {
	c, args := childOf(p)
	var first sync.Once
	return c.serveFlows(ctx, func(where string) {
		if where == args[0] {
			first.Do(func() {
				p.Say("inside")
				p.Next()
			})
		}
	})
})

// startFlows starts a run after another until ctx ends. It aborts every third, and returns whether it did so in time.
func (c *client) startFlows(ctx context.Context, random *rand.Rand) (aborted []bool) {
	for n := int64(0); ctx.Err() == nil; n++ {
		lasting := context.WithoutCancel(ctx)
		id := must(c.Flow.Start(lasting, n, workflow.ID(decimal(n))))
		time.Sleep(time.Duration(random.IntN(80)) * time.Millisecond)
		check(c.Signal.Send(lasting, id, 1000))
		aborted = append(aborted, n%3 == 2 && must(c.Flow.Abort(lasting, id)))
	}
	return aborted
}

func TestSoakWorkflowsUnderKillsFreezesLostRepliesAndAFailover(t *testing.T) {
	withReplicas.soak(t, func(t *testing.T, top redistest.Topology, seed uint64, rage func()) {
		s, random := newSite(t, top, stormLease), rand.New(rand.NewPCG(seed, 0))
		s.tweaks = append(s.tweaks, func(o *redis.UniversalOptions) { o.ReadTimeout = 2 * time.Second })
		c, shaky := s.steady(), s.connect()
		raging, calm := context.WithCancel(ctx)
		working, stop := context.WithCancel(ctx)
		var wg sync.WaitGroup
		defer wg.Wait()
		defer stop()
		defer calm()
		var aborted []bool
		started := make(chan struct{})
		wg.Go(func() {
			defer close(started)
			defer report(t)
			aborted = c.startFlows(raging, rand.New(rand.NewPCG(seed, 1)))
		})

		var frozen []*redistest.Child
		for i, where := range []string{"step", "compensation", "step", "compensation"} {
			child := s.spawn(flowRole, where)
			child.Expect("inside")
			if time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond); i < 2 {
				child.Kill()
			} else {
				child.Pause()
				frozen = append(frozen, child)
			}
		}
		wg.Go(func() { _ = shaky.serveFlows(working, func(string) {}) })
		wg.Go(func() { disturb(raging, shaky.proxy, rand.New(rand.NewPCG(seed, 2))) })
		rage()
		for _, child := range frozen {
			child.Resume()
			child.Send("go on")
		}
		s.kill(top.PrimaryFor(s.key()), func() {})
		calm()
		<-started
		for n, was := range aborted {
			c.auditFlow(t, int64(n), was)
		}
		t.Logf("%d runs", len(aborted))
		equal(t, "runs that are left", must(c.Flow.Stats(ctx)), queue.Stats{})
		equal(t, "jobs that are left", must(c.Jobs.Len(ctx)), 0)
	})
}

func (c *client) auditFlow(t *testing.T, n int64, aborted bool) {
	id := decimal(n)
	result, err := c.Flow.Result(patient(t), id)
	counts := must(c.Map.GetAll(ctx, id+" charge", id+" refund", id+" ship", id+" job0", id+" job1", id+" job2"))
	want := map[string]int64{id + " charge": 1, id + " job0": 1, id + " job1": 1, id + " job2": 1}
	switch {
	case aborted:
		is(t, id, err, workflow.ErrAborted)
		want = map[string]int64{}
		for name := range counts { // it may have got to any step
			want[name] = 1
		}
		equal(t, "refunds of "+id, counts[id+" refund"], counts[id+" charge"])
	case n%3 == 1:
		is(t, id, err, workflow.ErrFailed)
		want[id+" refund"] = 1
	default:
		equal(t, "result of "+id, must(result, err), 1000+fanWidth*n+fanWidth-1)
		want[id+" ship"] = 1
	}
	equal(t, "effects", fmt.Sprint(counts), fmt.Sprint(want))
}
