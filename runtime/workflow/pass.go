package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/watchdog"
	"github.com/rgen/rgen/runtime/queue"
)

const (
	maxReasonSize = 4 << 10
	maxRepeats    = 3 // of a pass in one delivery

	// A pass that lasts this long listens for an abort. A shorter one hears of it from its checkpoints.
	listenAfter = 100 * time.Millisecond

	retryAfter  = time.Second     // a run whose pass could not use Redis, or found a queue full
	snoozeAfter = 5 * time.Second // a run that needs a worker with another schema
)

var (
	errReturned = errors.New("the run's function has returned")
	errRepeat   = errors.New("the pass is to be made again")
)

// pass is one call of a run's function, and then of any compensations.
type pass struct {
	*definition
	store   journal.Pass
	lease   *consume.Lease
	journal *journal.Journal // as it was read, and with what the pass has added
	ctx     *watchdog.Context

	mu       sync.Mutex
	cut      error                 // why no step starts any more
	later    wait                  // what ends the suspension; its due time is zero unless the run goes on later
	bug      error                 // of the function, which the queue counts as a failed attempt
	used     map[journal.Name]bool // by this pass
	order    int                   // the highest of any entry
	unseen   int                   // entries that the pass has not come to, other than compensations
	returned bool                  // the function has, so no branch that it has left behind changes the outcome
	flights                        // the steps that are under way
	undoing
}

// wait is the outcome of a step that cannot end in this pass.
type wait struct {
	due     int64         // on Redis's clock, or journal.Never
	after   time.Duration // from the end of the pass, if that is sooner
	signals []string
	why     string // for Status, if no entry tells
}

func (wait) Error() string { return ErrSuspended.Error() }

// atOnce is for a run that only needs another pass.
var atOnce = wait{due: 1}

func held(after time.Duration, why error) wait {
	return wait{due: journal.Never, after: after, why: reasonOf(why)}
}

func reasonOf(err error) string {
	text := fmt.Sprint(err)
	return strings.ToValidUTF8(text[:min(len(text), maxReasonSize)], "")
}

// deliver handles one delivery of a run. That is one pass, unless a branch of the function has come too late for its step.
func (d *definition) deliver(ctx context.Context, l *consume.Lease, fn func(context.Context, Run) (string, error)) error {
	for patience, again := time.Duration(0), maxRepeats; ; again-- {
		p := &pass{definition: d, lease: l, ctx: watchdog.Bind(ctx), used: map[journal.Name]bool{}}
		p.patience = patience
		if err := p.run(ctx, fn, again > 0); !errors.Is(err, errRepeat) {
			return err
		}
		patience = 2*(patience+p.missedBy) + quietFor
	}
}

func (p *pass) run(ctx context.Context, fn func(context.Context, Run) (string, error), mayRepeat bool) error {
	l := p.lease
	defer func() { p.ctx.Cancel(nil) }()
	p.store = journal.Pass{Run: journal.Run{Queue: l.Queue(), ID: l.ID}, Ticket: l.Ticket()}
	j, err := p.store.Read(ctx)
	if err != nil {
		p.store.Queue.Object.Warn("a journal could not be read", err)
		return queue.Snooze(retryAfter)
	}
	if j.Serial == "" || j.End.State != "" {
		return queue.Permanent(errors.New("the message is no run: only Start begins one"))
	}
	if p.journal, p.store.Serial = j, j.Serial; !p.survey() || j.Stop.State != "" && p.recall() {
		return p.suspend(ctx)
	}

	result, err := p.call(fn)
	switch {
	case p.bug != nil:
		_ = p.journalArmed() // so that Discard knows of them; if that fails, the next attempt writes them
		return p.bug
	case p.missedBy > 0 && mayRepeat && p.later.due != atOnce.due:
		return errRepeat
	case p.later.due != 0:
		if p.missedBy > 0 {
			_ = p.postpone(held(time.Minute, errors.New("a goroutine keeps coming to its step after the run is suspended")))
		}
		_ = p.journalArmed() // if that fails, the run goes on sooner
		return p.suspend(ctx)
	case j.Stop.State != "":
	case err == nil && p.recall():
		return p.suspend(ctx)
	case err == nil:
		return l.EndWith(ctx, "End", p.store.End(j, journal.Done, result), true)
	case !p.fail(err):
		return p.suspend(ctx)
	}
	p.ctx.Cancel(nil)
	p.ctx = watchdog.Bind(ctx) // which no abort ends
	if err := p.compensate(); err != nil {
		return err
	}
	if p.later.due != 0 {
		return p.suspend(ctx)
	}
	end := cmp.Or(j.Stop, journal.End{State: journal.Failed, Detail: reasonOf(err)})
	if err := l.EndWith(ctx, "End", p.store.End(j, end.State, end.Detail), true); err != nil || end.State == journal.Aborted {
		return err
	}
	return fmt.Errorf("the run %w", errorOf(end)) // for middleware, observers and the log
}

// survey takes stock of the journal. It reports false if that has an entry which this schema lacks.
func (p *pass) survey() bool {
	for n, e := range p.journal.Entries {
		step, known := p.steps[n.Name]
		switch n.Kind {
		case journal.Step, journal.Compensation, journal.Jobs:
			known = known && (step.Queue != nil) == (n.Kind == journal.Jobs)
		case journal.Wait:
			known = slices.Contains(p.signals, n.Name)
		default:
			known = n.Kind == journal.Sleep || n.Kind == journal.First
		}
		if !known {
			_ = p.postpone(unknown(n, errors.New("it is not in this worker's schema")))
			return false
		}
		if p.order = max(p.order, e.Order); n.Kind == journal.Compensation {
			p.unreached++
		} else {
			p.unseen++
		}
	}
	return true
}

// unknown holds a run whose journal was written by other code, for a worker that has that code.
func unknown(n journal.Name, cause error) wait {
	return held(snoozeAfter, fmt.Errorf("%s %s: %w", n.Kind.Word(), n, cause))
}

// call runs the function, and waits for the steps that it has left under way.
func (p *pass) call(fn func(context.Context, Run) (string, error)) (_ string, err error) {
	ctx := p.ctx
	if p.journal.Stop.State == "" {
		defer time.AfterFunc(listenAfter, func() { p.listen(ctx) }).Stop()
	}
	defer func() {
		cause := recover()
		p.mu.Lock()
		defer p.mu.Unlock()
		if cause != nil && p.cut == nil && ctx.Err() == nil { // otherwise it may have used the zero result of a step that did not run
			p.bug = panicked(cause)
		}
		p.cut, p.returned = cmp.Or(p.cut, errReturned), true
		if p.awaitLanding(); ctx.Err() != nil {
			p.merge(atOnce)
		}
	}()
	return fn(ctx, Run{ID: p.store.ID, pass: p})
}

func panicked(cause any) error {
	return fmt.Errorf("the run panicked: %v\n%s", cause, debug.Stack())
}

// listen ends ctx if the run is aborted.
func (p *pass) listen(ctx *watchdog.Context) {
	for ctx.Err() == nil {
		j, err := p.store.Await(ctx, func(j *journal.Journal) bool { return j.Stop.State != "" })
		if err == nil {
			if j.Stop.State == journal.Aborted {
				ctx.Cancel(ErrAborted)
			}
			return
		}
		_ = p.store.Queue.Object.Client.Sleep(ctx, nil, retryAfter) // the checkpoints meet that error too
	}
}

// postpone has the run go on in a later pass, and returns the error for the function.
func (p *pass) postpone(w wait) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.merge(w)
	return p.cutWith(ErrSuspended)
}

// merge adds to what ends the suspension. The caller holds mu.
func (p *pass) merge(w wait) {
	l := &p.later
	l.due, l.why, l.signals = min(cmp.Or(l.due, w.due), w.due), cmp.Or(l.why, w.why), append(l.signals, w.signals...)
	if w.after > 0 {
		l.after = min(cmp.Or(l.after, w.after), w.after)
	}
}

// cutWith has all later steps fail. The caller holds mu.
func (p *pass) cutWith(err error) error {
	p.cut = cmp.Or(p.cut, err)
	return err
}

// crash ends the pass for a mistake in the function, and returns that.
func (p *pass) crash(bug error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bug = cmp.Or(p.bug, bug)
	return p.cutWith(bug)
}

// interrupted ends the pass for an error of Redis.
func (p *pass) interrupted(err error) error {
	p.store.Queue.Object.Warn("a pass was interrupted", fmt.Errorf("run %s: %w", p.store.ID, err))
	return fmt.Errorf("%w: %w", p.postpone(held(retryAfter, err)), err)
}

func (p *pass) suspend(ctx context.Context) error {
	w := p.later
	when := queuestore.At(time.UnixMilli(w.due))
	if w.after > 0 && w.due > p.journal.Now+w.after.Milliseconds() {
		when = queuestore.After(w.after)
	}
	return p.lease.EndWith(ctx, "Suspend", p.store.Suspend(p.journal, when, w.signals, w.why), false)
}

// fail journals the function's error, and reports whether this pass can go on to compensate.
func (p *pass) fail(cause error) bool {
	if len(p.reached)+p.unreached == 0 && len(p.openJobs()) == 0 {
		return true // the end is the only write
	}
	var c journal.Checkpoint
	c.Fail(reasonOf(cause))
	if p.write(&c, nil, 0) != nil {
		return false
	}
	if p.ctx.Err() != nil || len(p.openJobs()) > 0 {
		_ = p.postpone(atOnce)
		return false
	}
	p.journal.Stop = journal.End{State: journal.Failed, Detail: reasonOf(cause)}
	return true
}

// write stores a checkpoint with an entry, if there is one, which takes room for as many if it is new. It does so even
// if the pass has been interrupted, as the step has had its effect.
func (p *pass) write(c *journal.Checkpoint, e *journal.Entry, room int) error {
	armed := p.addArmed(c)
	if e != nil {
		c.Set(e, room)
	}
	now, stopping, err := p.store.Write(context.WithoutCancel(p.ctx), c)
	if err != nil {
		return p.interrupted(err)
	}
	if p.saved(armed); e != nil {
		e.Time = now
	}
	if stopping && p.journal.Stop.State == "" {
		p.ctx.Cancel(ErrAborted)
	}
	return nil
}
