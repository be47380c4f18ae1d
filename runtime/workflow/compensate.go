package workflow

import (
	"context"
	"fmt"
	"slices"

	"github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// maxArmed is how many compensations one checkpoint takes along.
const maxArmed = 256

// undoing is what a pass knows of compensations. It is guarded by the pass's mu.
//
// A compensation is a closure, which only a pass that comes to it has. The journal notes each before the next effect or suspension,
// so that a pass which does not come to it cannot end the run as if it were compensated.
type undoing struct {
	reached   []compensation
	unreached int              // that the journal has, and the pass has not come to
	armed     []*journal.Entry // that the journal did not have
	written   int              // of those
	skipped   bool             // see passOver
}

type compensation struct {
	*journal.Entry
	attempt
}

// OnFailure has fn called as this step if the run fails or is aborted from here on. Compensations run one at a time,
// in the reverse order of these calls. One that fails for good makes the run a dead letter.
//
// A step may have had its effect although it has not returned. To undo that too, call OnFailure before the step.
func (s step) OnFailure(fn func(ctx context.Context) error) { s.arm(s.doing(voidly(fn))) }

// CommitOnFailure is OnFailure for writes to Redis, which then happen exactly once. See Step.Commit.
func (s step) CommitOnFailure(fn func(tx *runtime.Tx)) { s.arm(s.committing(voidlyIn(fn))) }

func (s step) arm(a attempt) {
	p, n := s.pass, s.as(journal.Compensation)
	if p == nil {
		panic(errNoPass)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut != nil { // the function has gone on without the result of a step
		return
	}
	if err := p.claim(n); err != nil {
		p.bug = p.cutWith(err)
		return
	}
	e := p.journal.Entries[n]
	switch {
	case e != nil:
		p.unreached--
	case p.skipped:
		p.bug = p.cutWith(fmt.Errorf("the run cannot be compensated: a new step comes before the OnFailure of %s, so rgen cannot tell whether the run had reached that", n))
		return
	default:
		e = p.newEntry(n)
		e.State = journal.Armed
		p.armed = append(p.armed, e)
	}
	p.reached = append(p.reached, compensation{e, a})
}

// addArmed adds the compensations that the journal lacks to a checkpoint, and returns the argument for saved.
func (p *pass) addArmed(c *journal.Checkpoint) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	upTo := min(len(p.armed), p.written+maxArmed)
	for _, e := range p.armed[p.written:upTo] {
		c.Set(e, 0)
	}
	return upTo
}

// journalArmed writes the compensations that the journal lacks, if there are any.
func (p *pass) journalArmed() error {
	for {
		p.mu.Lock()
		lacks := p.written < len(p.armed)
		p.mu.Unlock()
		if !lacks {
			return nil
		}
		if err := p.write(new(journal.Checkpoint), nil, 0); err != nil {
			return err
		}
	}
}

func (p *pass) saved(armed int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.written = max(p.written, armed)
}

// passOver is the outcome of a step that has not ended, in a run that is stopping. That is where the function must
// return. But a deploy may have added the step before a compensation that the run had reached without it. If the
// step gives nothing, the function can go on as it did then. The caller holds mu, and has let other branches get on.
func (p *pass) passOver(u use, e *entry) error {
	if u.void && e.State == "" && p.unreached > 0 && p.cut == nil {
		p.skipped = true
		return nil
	}
	return p.cutWith(errorOf(p.journal.Stop))
}

// compensate runs the compensations, unless one has to wait. Its error is for the queue.
func (p *pass) compensate() error {
	for n, e := range p.journal.Entries {
		if p.unreached > 0 && n.Kind == journal.Compensation && e.State != journal.Done &&
			!slices.ContainsFunc(p.reached, func(c compensation) bool { return c.Entry == e }) {
			return fmt.Errorf("the run cannot be compensated: its function no longer comes to the OnFailure of %s", n)
		}
	}
	p.mu.Lock()
	p.cut = errReturned
	p.mu.Unlock()
	for _, c := range slices.Backward(p.reached) {
		if c.State == journal.Done {
			continue
		}
		e, err := &entry{Entry: c.Entry}, error(atOnce)
		if p.ctx.Err() == nil {
			err = p.try(p.ctx, e, c.attempt)
		}
		switch err := err.(type) { //nolint:errorlint // these are never wrapped
		case nil:
			continue
		case wait:
			_ = p.postpone(err)
		case stepFailure:
			e.Count = 0 // for when the run is requeued
			if p.save(new(journal.Checkpoint), e, journal.Failed, reasonOf(err.error)) == nil {
				return queue.Permanent(fmt.Errorf("compensation %w", failure(e.Name, e.Detail)))
			}
		}
		break
	}
	return nil
}
