// Package workflow runs functions that outlive their processes.
//
// A run is a job with a journal. Whenever it resumes, its function is called again from the top, and the steps
// that have ended return what they stored. One such call is a pass. So everything that has an effect, or that may
// give another answer next time, belongs in a step.
//
// The handles here are cheap values that generated code makes. They are safe for concurrent use.
package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/worker"
)

// The errors of workflows. Test for them with errors.Is.
var (
	// ErrFailed means that a step or a run has failed for good. Only the text of its cause is kept.
	ErrFailed = errors.New("failed")

	// ErrAborted means that a run was aborted. It is also the cause that ends the context of its function.
	ErrAborted = errors.New("the run was aborted")

	// ErrTimeout means that no signal came in time.
	ErrTimeout = errors.New("no signal came in time")

	// ErrSuspended means that the run goes on in a later pass. The function returns it like any other error.
	ErrSuspended = errors.New("the run is suspended")

	// ErrUncompensated means that Discard has kept a run, as one of its compensations has not run.
	ErrUncompensated = journal.ErrUncompensated
)

const defaultKeep = 24 * time.Hour

// Config holds a workflow's options from the schema.
type Config[I any] struct {
	// Keep is how long a run can be looked up after its end, and its id stays taken. The default is 24 h.
	Keep time.Duration

	// These are as in queue.Config. A run holds its key until it ends, but the limits count passes.
	Lease                      time.Duration
	OrderBy, FairBy            func(I) any
	PriorityBy                 func(I) int64
	MaxActive, TenantMaxActive int
	Rate, TenantRate, KeyRate  limit.Rate

	Steps   map[string]StepConfig
	Signals []string
}

// StepConfig holds a step's options from the schema.
type StepConfig struct {
	// These are as in queue.Config, for the attempts of one use of the step.
	MaxAttempts                  int
	Backoff, MaxBackoff, Timeout time.Duration

	// Queue has the jobs of a step that is a Job or VoidJob, and JSONResults is as in its config.
	Queue       consume.Source
	JSONResults bool
}

// definition is a workflow without its types.
type definition struct {
	feed    *consume.Feed
	steps   map[string]StepConfig
	signals []string
}

// queue returns the queue of the runs. That of a zero handle fails every call.
func (d *definition) queue() *queuestore.Queue {
	if d == nil {
		return consume.FeedOf(consume.Handle{}).Queue
	}
	return d.feed.Queue
}

// with makes a whole call of the public API on one run.
func (d *definition) with(ctx context.Context, verb, id string, call func(context.Context, journal.Run) error) error {
	return d.queue().Object.Do(ctx, verb, func(ctx context.Context) error {
		run, err := journal.Find(ctx, d.queue(), id, "")
		if err == nil {
			err = call(ctx, run)
		}
		if err != nil {
			return fmt.Errorf("run %q: %w", id, err)
		}
		return nil
	})
}

// Workflow starts runs with an input of type I, which end with a result of type R. Its function gets an S: the
// generated struct with the run's steps.
type Workflow[I, R, S any] struct{ runs[I, S] }

// VoidWorkflow is a Workflow without a result.
type VoidWorkflow[I, S any] struct{ runs[I, S] }

// runs is what the two have in common.
type runs[I, S any] struct {
	def   *definition
	steps func(Run, I) S
}

// New returns the handle of a workflow. Steps makes what the function of each pass gets.
func New[I, R, S any](c *runtime.Client, name runtime.Name, config Config[I], steps func(Run, I) S) Workflow[I, R, S] {
	return Workflow[I, R, S](NewVoid(c, name, config, steps))
}

// NewVoid is New for a workflow without a result.
func NewVoid[I, S any](c *runtime.Client, name runtime.Name, config Config[I], steps func(Run, I) S) VoidWorkflow[I, S] {
	q := queue.New(c, name, queue.Config[I]{
		Lease: config.Lease, Keep: cmp.Or(config.Keep, defaultKeep),
		OrderBy: config.OrderBy, FairBy: config.FairBy, PriorityBy: config.PriorityBy,
		MaxActive: config.MaxActive, TenantMaxActive: config.TenantMaxActive,
		Rate: config.Rate, TenantRate: config.TenantRate, KeyRate: config.KeyRate,
	})
	return VoidWorkflow[I, S]{runs[I, S]{&definition{consume.FeedOf(q), config.Steps, config.Signals}, steps}}
}

// Handle has a worker call fn for each pass of a run. The worker also passes on the ends of the workflow's jobs.
//
// A nil error ends the run with its result. Another error fails the run, after its compensations. But if the pass
// was suspended or interrupted, the run goes on later, whatever fn returns. A panic is tried again after a backoff,
// and the tenth in a row makes the run a dead letter.
func (w Workflow[I, R, S]) Handle(on *worker.Worker, fn func(ctx context.Context, run S) (R, error), opts ...worker.HandlerOption) {
	w.handle(on, fn != nil, opts, func(ctx context.Context, run S) (string, error) {
		result, err := fn(ctx, run)
		if err != nil {
			return "", err
		}
		return encode(w.def, result)
	})
}

// Handle is described at Workflow.Handle.
func (w VoidWorkflow[I, S]) Handle(on *worker.Worker, fn func(ctx context.Context, run S) error, opts ...worker.HandlerOption) {
	w.handle(on, fn != nil, opts, func(ctx context.Context, run S) (string, error) { return "", fn(ctx, run) })
}

// claimed is the value of a delivery to a workflow's handler.
type claimed[I any] struct {
	lease *consume.Lease
	input I
}

// passes is a workflow as a worker's source.
type passes[I any] struct{ consume.Handle }

func (passes[I]) Codec() codec.Codec[claimed[I]] { return nil }

func (w runs[I, S]) handle(on *worker.Worker, given bool, opts []worker.HandlerOption, fn func(context.Context, S) (string, error)) {
	inputs := codec.Msgpack[I]()
	decode := func(l *consume.Lease, headers map[string]string, payload []byte) (err error) {
		d := &queue.Delivery[claimed[I]]{Value: claimed[I]{lease: l}, Headers: headers}
		l.Attach(d, &d.Headers)
		d.Value.input, err = core.Decode(inputs, payload)
		return err
	}
	handler := func(ctx context.Context, d *queue.Delivery[claimed[I]]) error {
		return w.def.deliver(ctx, d.Value.lease, func(ctx context.Context, run Run) (string, error) {
			return fn(ctx, w.steps(run, d.Value.input))
		})
	}
	if !given {
		handler = nil
	}
	worker.Consume(on, passes[I]{consume.NewHandle(consume.Feed{Queue: w.def.queue(), Decode: decode})}, handler, opts...)
	if w.def != nil {
		w.def.relay(consume.PlanOf(on))
	}
}

// Option changes a run that is being started.
type Option struct{ id *string }

// ID gives the run an id of 1 to 256 bytes. While a run with that id is under way, dead or kept, Start fails with
// queue.ErrDuplicate.
func ID(id string) Option { return Option{&id} }

// Start starts a run and returns its id. The id is also returned with runtime.ErrOutcomeUnknown.
func (w runs[I, S]) Start(ctx context.Context, input I, opts ...Option) (id string, err error) {
	o := &w.def.queue().Object
	err = o.Do(ctx, "Start", func(ctx context.Context) error {
		steps, err := o.Client.Stage(func(tx *core.Tx) { id = Tx[I]{w.def, tx}.start(queuestore.Refuse, input, opts) })
		if err == nil {
			err = o.Client.Commit(ctx, steps...)
		}
		return causeOf(err)
	})
	if err != nil && !errors.Is(err, runtime.ErrOutcomeUnknown) {
		id = ""
	}
	return id, err
}

// causeOf strips from the error of a commit the names that its caller adds again.
func causeOf(err error) error {
	if step, ok := errors.AsType[*core.StepError](err); ok {
		err = step.Err
	}
	return cmp.Or(errors.Unwrap(err), err)
}

// In returns Start as a step of an atomic commit.
func (w runs[I, S]) In(tx *runtime.Tx) Tx[I] { return Tx[I]{w.def, (*core.Tx)(tx)} }

// Tx adds a workflow's writes to an atomic commit.
type Tx[I any] struct {
	def *definition
	tx  *core.Tx
}

// Start starts a run and returns its id. The commit fails with queue.ErrDuplicate.
func (t Tx[I]) Start(input I, opts ...Option) (id string) { return t.start("", input, opts) }

func (t Tx[I]) start(taken queuestore.Taken, input I, opts []Option) (id string) {
	q, m := t.def.queue(), queuestore.Message{ID: queuestore.NewID()}
	for _, opt := range opts {
		if opt.id != nil {
			m.ID, taken = *opt.id, queuestore.Refuse
		}
	}
	var err error
	if m.Payload, err = codec.Msgpack[I]().Marshal(input); err == nil {
		m.Placement, err = q.PlaceMessage(nil, m.Payload)
	}
	return journal.Start(t.tx, q, taken, m, err)
}

// Result waits until a run has ended, and returns its result. Otherwise it returns ErrFailed or ErrAborted, or
// queue.ErrNotFound if the run is not kept. For a run that is dead, the error also matches queue.ErrDead.
func (w Workflow[I, R, S]) Result(ctx context.Context, id string) (result R, err error) {
	err = w.await(ctx, id, func(stored string) (err error) {
		result, err = decode[R](stored)
		return err
	})
	return result, err
}

// Result waits until a run has ended, and returns the error that is described at Workflow.Result.
func (w VoidWorkflow[I, S]) Result(ctx context.Context, id string) error {
	return w.await(ctx, id, func(string) error { return nil })
}

func (w runs[I, S]) await(ctx context.Context, id string, done func(result string) error) error {
	return w.def.with(ctx, "Result", id, func(ctx context.Context, run journal.Run) error {
		j, err := run.Await(ctx, func(j *journal.Journal) bool { return j.State() == "" || State(j.State()).Ended() })
		if err != nil {
			return err
		}
		switch j.State() {
		case journal.Done:
			return done(j.End.Detail)
		case journal.Failed, journal.Aborted:
			return errorOf(j.End)
		case journal.Dead:
			reason, err := run.WhyDead(ctx)
			return cmp.Or(err, fmt.Errorf("%w: %w: %s", ErrFailed, queue.ErrDead, reason))
		}
		return queue.ErrNotFound
	})
}

func errorOf(end journal.End) error {
	if end.State == journal.Aborted {
		return ErrAborted
	}
	return fmt.Errorf("%w: %s", ErrFailed, end.Detail)
}

// Abort stops a run. If it returns true, the run ends as aborted once its jobs have ended and its compensations
// have run, and no Commit of a forward step succeeds any more. The context of a running step ends with
// ErrAborted. A dead run is requeued for that; after an error, call Abort again. It returns false if the run
// has ended, or has failed or been aborted already.
func (w runs[I, S]) Abort(ctx context.Context, id string) (was bool, err error) {
	err = w.def.with(ctx, "Abort", id, func(ctx context.Context, run journal.Run) error {
		was, err = run.Abort(ctx)
		return err
	})
	return was, err
}

// Requeue has a run that is dead go on from its journal, and reports whether it was dead.
func (w runs[I, S]) Requeue(ctx context.Context, id string) (was bool, err error) {
	err = w.def.with(ctx, "Requeue", id, func(ctx context.Context, run journal.Run) error {
		was, err = run.Requeue(ctx)
		return err
	})
	return was, err
}

// DiscardOption changes what Discard deletes.
type DiscardOption struct{ skip bool }

// SkipCompensations lets Discard delete a run with compensations that have not run, and now never will.
func SkipCompensations() DiscardOption { return DiscardOption{true} }

// Discard deletes a run that is dead, and reports whether it was dead. It fails with ErrUncompensated while the run has
// a compensation that has not run. Requeue or Abort such a run.
func (w runs[I, S]) Discard(ctx context.Context, id string, opts ...DiscardOption) (was bool, err error) {
	err = w.def.with(ctx, "Discard", id, func(ctx context.Context, run journal.Run) error {
		letter, err := run.Letter(ctx)
		if err == nil && letter.ID != "" {
			was, err = run.Discard(ctx, letter, slices.Contains(opts, SkipCompensations()))
		}
		return err
	})
	return was, err
}

// Stats counts the runs that have not ended. Those that wait are Delayed, and those in a pass are Leased.
func (w runs[I, S]) Stats(ctx context.Context) (queue.Stats, error) {
	s, err := w.def.queue().Stats(ctx, "Stats")
	return queue.Stats(s), err
}

func encode[V any](d *definition, value V) (string, error) {
	data, err := core.Encode(&d.queue().Object, codec.Msgpack[V](), value)
	if err != nil {
		return "", queue.Permanent(fmt.Errorf("its value cannot be stored: %w", err))
	}
	return string(data), nil
}

func decode[V any](stored string) (V, error) { return core.Decode(codec.Msgpack[V](), []byte(stored)) }
