package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// Run is what every run has. The generated struct with a workflow's steps embeds it.
type Run struct {
	ID   string
	pass *pass
}

// ref is one use of a step or a signal in one pass.
type ref struct {
	pass      *pass
	name, key string
}

func (r ref) as(kind journal.Kind) journal.Name {
	return journal.Name{Kind: kind, Name: r.name, Key: r.key}
}

// Step is a step with a result of type R.
type Step[R any] struct{ step }

// VoidStep is a Step without a result.
type VoidStep struct{ step }

type step struct{ ref }

// NewStep returns a step of a run. Generated code calls it.
func NewStep[R any](run Run, name string) Step[R] { return Step[R](NewVoidStep(run, name)) }

// NewVoidStep returns a step of a run. Generated code calls it.
func NewVoidStep(run Run, name string) VoidStep { return VoidStep{step{ref{run.pass, name, ""}}} }

// For returns the use of the step that has a key. Each use in a run, as in a loop, needs its own.
func (s Step[R]) For(key string) Step[R] { s.key = key; return s }

// For is described at Step.For.
func (s VoidStep) For(key string) VoidStep { s.key = key; return s }

// Do calls fn until it succeeds and its result is stored, and returns that result in this and all later passes. After
// a crash, fn may be called again although it had succeeded.
//
// An error of fn suspends the run for the step's backoff; see also queue.RetryAfter and queue.Snooze. After the
// last attempt or queue.Permanent, Do returns an error that matches ErrFailed.
func (s Step[R]) Do(ctx context.Context, fn func(ctx context.Context) (R, error)) (R, error) {
	return s.result(ctx, s.doing(func(ctx context.Context) (string, error) {
		result, err := fn(ctx)
		if err != nil {
			return "", err
		}
		return encode(s.pass.definition, result)
	}))
}

// Do is described at Step.Do.
func (s VoidStep) Do(ctx context.Context, fn func(ctx context.Context) error) error {
	return s.forward(ctx, nil, s.doing(voidly(fn)))
}

// Commit applies the writes that fn adds together with the step's checkpoint, and so exactly once. They must be in the
// run's slot. If one of them is refused, Commit returns an error that matches ErrFailed. It may call fn in several passes.
func (s Step[R]) Commit(ctx context.Context, fn func(tx *runtime.Tx) R) (R, error) {
	return s.result(ctx, s.committing(func(tx *runtime.Tx) (string, error) { return encode(s.pass.definition, fn(tx)) }))
}

// Commit is described at Step.Commit.
func (s VoidStep) Commit(ctx context.Context, fn func(tx *runtime.Tx)) error {
	return s.forward(ctx, func(string) error { return nil }, s.committing(voidlyIn(fn)))
}

func voidly(fn func(context.Context) error) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) { return "", fn(ctx) }
}

func voidlyIn(fn func(*runtime.Tx)) func(*runtime.Tx) (string, error) {
	return func(tx *runtime.Tx) (string, error) {
		fn(tx)
		return "", nil
	}
}

// result returns what was stored, even in the pass that stored it, so that all passes see the same.
func (s Step[R]) result(ctx context.Context, a attempt) (result R, err error) {
	err = s.forward(ctx, func(stored string) (err error) {
		result, err = decode[R](stored)
		return err
	}, a)
	return result, err
}

// attempt makes one attempt at a step. It returns nil once the entry is done, a wait, a stepFailure or why the pass is cut.
type attempt func(ctx context.Context, e *entry) error

// stepFailure is the cause of a failure that no further attempt follows. It has yet to be stored.
type stepFailure struct{ error }

// forward visits a step. Read is nil for one that a run which is stopping may pass over.
func (s step) forward(ctx context.Context, read func(stored string) error, a attempt) error {
	p := s.pass
	ended := func(e *entry) error {
		if e.State != journal.Done {
			return errOpen
		}
		if read != nil {
			if err := read(e.Detail); err != nil {
				return unknown(e.Name, err)
			}
		}
		return nil
	}
	return p.visit(ctx, use{Name: s.as(journal.Step), room: 1, void: read == nil}, ended, func(e *entry) error {
		err := p.try(ctx, e, a)
		if final, ok := err.(stepFailure); ok { //nolint:errorlint // it is never wrapped
			return p.failed(e, final.error)
		}
		if err != nil {
			return err
		}
		return ended(e)
	})
}

// try makes an attempt, unless the step is backing off.
func (p *pass) try(ctx context.Context, e *entry, a attempt) error {
	if e.State == journal.Waiting && e.Due() > p.journal.Now {
		return wait{due: e.Due()}
	}
	e.Delay = 0
	return a(ctx, e)
}

func (s step) doing(fn func(context.Context) (string, error)) attempt {
	return func(ctx context.Context, e *entry) error {
		p, config := s.pass, s.pass.steps[s.name]
		if e.Kind == journal.Step {
			if err := p.journalArmed(); err != nil {
				return err
			} else if p.ctx.Err() != nil {
				return atOnce
			}
		}
		result, err := p.observed(ctx, s.name, config, fn)
		if err == nil {
			e.Count++
			return p.save(new(journal.Checkpoint), e, journal.Done, result)
		}
		p.mu.Lock()
		cut := p.cut != nil && !errors.Is(p.cut, errReturned)
		p.mu.Unlock()
		if p.ctx.Err() != nil || ctx.Err() != nil && cut { // the step is not to blame
			return atOnce
		}

		retry := queuestore.Settings{MaxAttempts: config.MaxAttempts, Backoff: config.Backoff, MaxBackoff: config.MaxBackoff}.OrDefaults()
		mark, marked := errors.AsType[*consume.Mark](err)
		if !marked || !mark.Snooze {
			if e.Count++; marked && mark.Dead || retry.MaxAttempts != queue.Unlimited && e.Count >= retry.MaxAttempts {
				return stepFailure{err}
			}
			p.store.Queue.Object.Warn("a step failed", fmt.Errorf("run %s, %s, attempt %d: %w", p.store.ID, e.Name, e.Count, err))
		}
		if marked {
			e.Delay = delayOf(mark.Delay)
		} else {
			e.Delay = delayOf(retry.Delay(e.Count))
		}
		if err := p.save(new(journal.Checkpoint), e, journal.Waiting, reasonOf(err)); err != nil {
			return err
		}
		return wait{due: e.Due()}
	}
}

// observed calls the function of a step under its timeout, and tells the observers.
func (p *pass) observed(ctx context.Context, name string, config StepConfig, fn func(context.Context) (string, error)) (_ string, err error) {
	if config.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, config.Timeout)
		defer cancel()
	}
	ctx, end := p.store.Queue.Object.Observe(context.WithValue(ctx, inStep{}, p), "Step."+name, nil)
	err = errors.New("the step panicked")
	defer func() { end(err) }()
	return fn(ctx)
}

func (s step) committing(fn func(*runtime.Tx) (string, error)) attempt {
	return func(ctx context.Context, e *entry) error {
		var (
			p       = s.pass
			done    = *e.Entry
			armed   int
			invalid error
		)
		// Only Redis may decide the outcome, so no context ends the wait for it.
		err := p.store.Queue.Object.Client.Atomic(context.WithoutCancel(ctx), func(tx *core.Tx) {
			var c journal.Checkpoint
			done.State, done.Count = journal.Done, 1
			done.Detail, invalid = fn((*runtime.Tx)(tx))
			armed = p.addArmed(&c)
			c.Set(&done, e.room)
			tx.Add(p.store.Stage(&c, e.Kind == journal.Step), invalid)
		})
		switch {
		case err == nil:
			e.State, e.Count, e.Detail = done.State, done.Count, done.Detail
			p.saved(armed)
			return nil
		case errors.Is(err, journal.ErrStopping):
			p.ctx.Cancel(ErrAborted)
			return atOnce
		case invalid != nil || isRefusal(err):
			e.Count = 1
			return stepFailure{cmp.Or(invalid, err)}
		}
		return p.interrupted(err)
	}
}

// isRefusal reports whether the writes of a commit are to blame for its error, and have certainly not happened.
func isRefusal(err error) bool {
	for _, passing := range []error{script.ErrOutcomeUnknown, script.ErrUnavailable, script.ErrClosed, script.ErrEviction, queue.ErrLost} {
		if errors.Is(err, passing) {
			return false
		}
	}
	_, refused := errors.AsType[*core.StepError](err)
	return refused || errors.Is(err, runtime.ErrCrossSlot) || errors.Is(err, runtime.ErrTooLarge)
}
