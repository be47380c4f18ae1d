package core

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

const (
	maxSteps = 1000

	// maxRebuilds bounds how often a commit is rebuilt because a step's knowledge was stale.
	maxRebuilds = 16
)

// ErrStale is what a step's Explain returns after it has learnt something that changes what its
// Build returns. The commit is then built and sent again.
var ErrStale = errors.New("kept changing while the call was made")

// TxStep is one step of an atomic commit.
type TxStep struct {
	Object Object
	Verb   string
	script.Step

	// Build, in place of Step, returns the script steps just before they are sent. It can fail the
	// commit, and can see the caller's context.
	Build func(ctx context.Context) ([]script.Step, error)

	// Floating, in place of all that follows, is for an Object that is spread over partitions.
	Floating *Floating

	// Explain turns a refusal into the commit's error. It may be nil if the step never refuses.
	Explain func(script.Refusal) error

	// Ends is the lease that the step unlocks or settles, if any. Applied or Ended stops it.
	Ends *watchdog.Lease

	// Checks is the lease that the step only guards the commit with, if any.
	Checks *watchdog.Lease

	// Sent, if set, is called after each attempt at the commit, whatever its outcome.
	Sent func()

	// Applied, if set, is called after the commit has succeeded.
	Applied func()

	// Ended, if set, is called with the outcome of the commit.
	Ended func(error)
}

// Tx gathers steps. It has no exported fields, because runtime.Tx is defined by it.
type Tx struct {
	client *Client
	steps  []TxStep
	err    error
}

// Add appends a step. If err is not nil, the commit fails with it and sends nothing.
func (tx *Tx) Add(step TxStep, err error) {
	if tx.err != nil {
		return
	}
	if err == nil {
		err = step.Object.Check()
	}
	switch {
	case err != nil:
	case step.Object.Client != tx.client:
		err = errors.New("it belongs to another client than the commit")
	case len(tx.steps) == maxSteps:
		err = fmt.Errorf("%w: a commit has at most %d steps", ErrTooLarge, maxSteps)
	}
	tx.steps = append(tx.steps, step)
	if err != nil {
		tx.err = stepError(tx.steps, len(tx.steps)-1, err)
	}
}

// Ended returns the leases that the steps so far unlock or settle.
func (tx *Tx) Ended() (leases []*watchdog.Lease) {
	for i := range tx.steps {
		if l := tx.steps[i].Ends; l != nil {
			leases = append(leases, l)
		}
	}
	return leases
}

// StepError has the fields of runtime.StepError, to which it converts.
type StepError struct {
	Index  int
	Object string
	Call   string
	Err    error
}

func (e *StepError) Error() string { return e.Err.Error() }
func (e *StepError) Unwrap() error { return e.Err }

func stepError(steps []TxStep, i int, err error) error {
	if err == nil {
		return nil
	}
	step := &steps[i]
	return &StepError{i, step.Object.Name, step.Verb, step.Object.Fail(step.Verb, err)}
}

// objectNames tells one sort of commit from another, in a form that is fit for a metric's label.
func objectNames(steps []TxStep) string {
	var names []string
	for _, step := range steps {
		if !slices.Contains(names, step.Object.Name) {
			names = append(names, step.Object.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, "+")
}

// Stage returns the steps that build adds, for a Commit that rgen makes by itself and no observer sees.
func (c *Client) Stage(build func(*Tx)) ([]TxStep, error) {
	tx := &Tx{client: c}
	build(tx)
	return tx.steps, tx.err
}

// Atomic applies the steps that build adds, all or none.
func (c *Client) Atomic(ctx context.Context, build func(*Tx)) error {
	tx := &Tx{client: c}
	build(tx)
	if tx.err != nil || len(tx.steps) == 0 {
		return tx.err
	}
	o := Object{Client: c, Kind: "atomic"}
	if len(c.settings.Observers) > 0 {
		o.Name = objectNames(tx.steps)
	}
	ctx, end := o.observeCommit(ctx, tx.steps)
	err := c.Commit(ctx, tx.steps...)
	end(err)
	return err
}

// Commit applies steps, all or none. Its error names the step at fault, or else the first.
func (c *Client) Commit(ctx context.Context, steps ...TxStep) error {
	committing(steps, +1)
	defer committing(steps, -1)
	placed, err := inOnePartition(ctx, steps)
	if err == nil {
		steps, err = placed, c.commit(ctx, placed)
	}
	for i := range steps {
		if ended := steps[i].Ended; ended != nil {
			ended(err)
		}
	}
	return err
}

func committing(steps []TxStep, change int32) {
	for i := range steps {
		if l := steps[i].Ends; l != nil {
			l.Committing(change)
		}
	}
}

func (c *Client) commit(ctx context.Context, steps []TxStep) error {
	for rebuilds := 0; ; rebuilds++ {
		all := make([]script.Step, 0, len(steps))
		owners := make([]int, 0, len(steps))
		for i := range steps {
			step := &steps[i]
			parts := []script.Step{step.Step}
			if step.Build != nil {
				var err error
				if parts, err = step.Build(ctx); err != nil {
					return stepError(steps, i, err)
				}
			}
			for _, part := range parts {
				all, owners = append(all, part), append(owners, i)
			}
		}
		_, err := c.send(ctx, script.Atomic(all...), steps)
		for i := range steps {
			if steps[i].Sent != nil {
				steps[i].Sent()
			}
		}
		refusal, refused := errors.AsType[*script.StepRefusal](err)
		if !refused {
			for _, step := range steps {
				if err == nil && step.Applied != nil {
					step.Applied()
				}
			}
			return steps[0].Object.Fail("commit with", err)
		}
		step := &steps[owners[refusal.Index]]
		if err = refusal.Reason; step.Explain != nil {
			err = step.Explain(refusal.Reason)
		}
		if !errors.Is(err, ErrStale) || rebuilds == maxRebuilds+len(steps) {
			return stepError(steps, owners[refusal.Index], err)
		}
	}
}
