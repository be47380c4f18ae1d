package workflow

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/runtime"
)

const (
	maxNameSize = 512

	// A branch that has to wait lets the others go on until none has been in a step for this long.
	quietFor = 20 * time.Millisecond
)

// flights are the steps that are under way. They are guarded by the pass's mu.
type flights struct {
	active   int
	parallel bool          // there have been two at once
	landings int           // how many have ended
	landed   chan struct{} // closed when the next ends; nil if nobody waits for that

	// A goroutine that comes to a step after the suspension has swallowed that, or else is a branch that was too slow.
	told      []string // the goroutines that have had ErrSuspended
	suspended time.Time
	missedBy  time.Duration // how late the last such branch was
	patience  time.Duration // how much longer to linger, as one was late in the pass before
}

// inStep marks the context of a step's function with its pass.
type inStep struct{}

// use is what the function asks of one entry.
type use struct {
	journal.Name
	room int  // that it takes in the journal
	void bool // it gives only an error, and is no Commit

	signals []string // of which a wait receives one, whose room it then takes
}

// visitor moves an entry on as far as it can. It returns a wait if the entry cannot end in this pass.
type visitor func(e *entry) error

// entry is a journal's entry, which only its one step touches.
type entry struct {
	*journal.Entry
	room int // that its next write takes
}

// save writes an entry in a new state.
func (p *pass) save(c *journal.Checkpoint, e *entry, state, detail string) error {
	e.State, e.Detail = state, detail
	room := e.room
	e.room = 0
	return p.write(c, e.Entry, room)
}

// failed stores the failure of a step, and returns it as every later pass will.
func (p *pass) failed(e *entry, cause error) error {
	if err := p.save(new(journal.Checkpoint), e, journal.Failed, reasonOf(cause)); err != nil {
		return err
	}
	return failure(e.Name, e.Detail)
}

func failure(n journal.Name, reason string) error {
	return fmt.Errorf("%s %w: %s", n, ErrFailed, reason)
}

// visit is the course of every forward step, sleep and wait. Ended returns the outcome of an entry that has one, or
// else errOpen. Advance is called for such an entry, unless nothing may start any more.
func (p *pass) visit(ctx context.Context, u use, ended, advance visitor) error {
	e, err := p.enter(ctx, u)
	if err != nil {
		return err
	}
	err = p.fly(func() error {
		if e.State == journal.Failed {
			return failure(e.Name, e.Detail)
		}
		switch err := ended(e); {
		case !errors.Is(err, errOpen):
			return err
		case p.journal.Stop.State != "" || p.ctx.Err() != nil || ctx.Err() != nil:
			return atOnce
		}
		return advance(e)
	})
	w, waits := err.(wait) //nolint:errorlint // a step's own error is never passed on as it is
	if !waits {
		return err
	}
	p.linger(ctx)
	p.mu.Lock()
	// A context that only the function has ended is its decision, and so must end the step in later passes too.
	abandoned := ctx.Err() != nil && p.ctx.Err() == nil && p.cut == nil && w.why == ""
	switch {
	case p.returned:
		defer p.mu.Unlock()
		return p.cut
	case p.journal.Stop.State != "" && w.why == "":
		defer p.mu.Unlock()
		return p.passOver(u, e)
	case abandoned:
		p.depart()
		p.mu.Unlock()
		return p.fly(func() error { return p.failed(e, context.Cause(ctx)) })
	}
	defer p.mu.Unlock()
	if p.merge(w); errors.Is(context.Cause(p.ctx), ErrAborted) {
		return p.cutWith(ErrAborted)
	}
	if p.told = append(p.told, goroutine()); p.cut == nil {
		p.suspended = time.Now()
	}
	return p.cutWith(ErrSuspended)
}

// goroutine returns the number of the caller's, with which its stack trace begins.
func goroutine() string {
	var trace [32]byte
	number, _, _ := strings.Cut(string(trace[:goruntime.Stack(trace[:], false)]), "[")
	return number
}

var errOpen = errors.New("the entry has not ended")

// enter returns the entry of a step that may be visited, which is then under way.
func (p *pass) enter(ctx context.Context, u use) (*entry, error) {
	if p == nil {
		return nil, errNoPass
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut != nil {
		if !p.suspended.IsZero() && !p.returned && !slices.Contains(p.told, goroutine()) {
			p.told, p.missedBy = append(p.told, goroutine()), time.Since(p.suspended)+1
		}
		return nil, p.cut
	}
	if ctx.Value(inStep{}) == p {
		return nil, fmt.Errorf("%s is used inside a step, which later passes skip", u.Name)
	}
	if err := p.claim(u.Name); err != nil {
		return nil, err
	}
	e := &entry{Entry: p.journal.Entries[u.Name]}
	switch {
	case e.Entry != nil:
		p.unseen--
	case p.journal.Count+u.room > journal.MaxEntries && p.oldest(u.signals) < 0:
		return nil, fmt.Errorf("%s: %w: a journal has at most %d entries", u.Name, runtime.ErrTooLarge, journal.MaxEntries)
	default:
		p.journal.Count += u.room
		e = &entry{p.newEntry(u.Name), u.room}
	}
	p.depart()
	return e, nil
}

var errNoPass = errors.New("rgen: the step does not belong to a run; take it from the function's argument")

// claim notes that the pass uses a name. The caller holds mu.
func (p *pass) claim(n journal.Name) error {
	if n.Kind == journal.Compensation {
		n.Kind = journal.Step
	}
	switch {
	case len(n.Name)+len(n.Key) > maxNameSize:
		return fmt.Errorf("%w: the name and key of a step have at most %d bytes", runtime.ErrTooLarge, maxNameSize)
	case p.used[n]:
		return fmt.Errorf("%s %s is used twice in one run; give each use a key with For, or a name of its own", n.Kind.Word(), n)
	}
	p.used[n] = true
	return nil
}

// newEntry adds one that has yet to be written. The caller holds mu.
func (p *pass) newEntry(n journal.Name) *journal.Entry {
	p.order++
	p.journal.Entries[n] = &journal.Entry{Name: n, Order: p.order}
	return p.journal.Entries[n]
}

// depart counts a step as under way until fly returns. The caller holds mu.
func (f *flights) depart() {
	f.active++
	f.parallel = f.parallel || f.active > 1
}

func (p *pass) fly(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // in a goroutine of the function's, it would end the process
			err = p.crash(panicked(cause))
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.active, p.landings = p.active-1, p.landings+1; p.landed != nil {
			close(p.landed)
			p.landed = nil
		}
	}()
	return step()
}

// nextLanding returns a channel that is closed when a step ends. The caller holds mu.
func (f *flights) nextLanding() <-chan struct{} {
	if f.landed == nil {
		f.landed = make(chan struct{})
	}
	return f.landed
}

// awaitLanding waits until no step is under way. The caller holds mu.
func (p *pass) awaitLanding() {
	for p.active > 0 {
		landed := p.nextLanding()
		p.mu.Unlock()
		<-landed
		p.mu.Lock()
	}
}

// linger holds back a step that is going to suspend the run, while other branches of the function get on. Entries that
// the pass has not come to are a sign of such branches. A run that is stopping needs no sign, as it must miss no OnFailure.
func (p *pass) linger(ctx context.Context) {
	for landings := -1; ; {
		p.mu.Lock()
		stopping := !p.returned && p.journal.Stop.State != ""
		if stopping {
			ctx = p.ctx
		}
		alone := !p.parallel && p.unseen == 0 && p.patience == 0 && !stopping
		if p.cut != nil || p.active == 0 && (alone || landings == p.landings) {
			p.mu.Unlock()
			return
		}
		var quiet <-chan time.Time
		if landings = p.landings; p.active == 0 {
			quiet = time.After(quietFor + p.patience)
		}
		landed := p.nextLanding()
		p.mu.Unlock()
		select {
		case <-landed:
		case <-quiet:
		case <-ctx.Done():
			return
		}
	}
}
