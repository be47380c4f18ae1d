package consume

import (
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

var errGoexit = errors.New("the handler ended its goroutine")

// workers are the goroutines of a pool. They are guarded by its mu.
type workers struct {
	arrived sync.Cond
	waiting []task // that no worker has yet
	idle    int    // workers that wait and have not been signalled
	all     map[*worker]struct{}
	overdue bool // the grace period is over
}

// task is one call of a handler, which takes one slot.
type task struct {
	sub   *subscription
	group []*Lease
}

type worker struct {
	task // guarded by the pool's mu

	handler      *watchdog.Context // guarded by mu
	interruption error             // guarded by mu
	mu           sync.Mutex
	admission    admission
}

// tasks yields those that are running or about to. The caller holds mu.
func (p *Pool) tasks() iter.Seq[task] {
	return func(yield func(task) bool) {
		for w := range p.all {
			if w.sub != nil && !yield(w.task) {
				return
			}
		}
		for _, t := range p.waiting {
			if !yield(t) {
				return
			}
		}
	}
}

// wakeWorkers finds workers for n new tasks. The caller holds mu.
func (p *Pool) wakeWorkers(n int) {
	for range n {
		if len(p.all) >= p.slots || p.idle > 0 {
			p.idle = max(p.idle-1, 0)
			p.arrived.Signal()
			continue
		}
		w := new(worker)
		p.all[w] = struct{}{}
		p.working.Go(func() { p.work(w) })
	}
}

func (p *Pool) work(w *worker) {
	defer func() { // also for a handler that ends its goroutine, as testing.T.Fatal does
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.all, w)
		p.wakeWorkers(min(len(p.waiting), 1))
	}()
	for p.next(w) {
		p.run(w)
	}
}

// next waits for a task, and reports false once the pool has stopped.
func (p *Pool) next(w *worker) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.waiting) == 0 {
		if p.stopped {
			return false
		}
		p.idle++
		p.arrived.Wait()
	}
	w.task, p.waiting[0], p.waiting = p.waiting[0], task{}, p.waiting[1:]
	w.sub.unstarted--
	if w.interruption = nil; p.overdue {
		w.interruption = ErrStopped
	}
	return true
}

// interrupt ends the contexts of the handlers of a subscription, or for nil of all.
func (p *Pool) interrupt(s *subscription, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.overdue = p.overdue || s == nil
	for w := range p.all {
		if w.sub != nil && (s == nil || s == w.sub) {
			w.mu.Lock()
			if w.interruption = cause; w.handler != nil {
				w.handler.Cancel(cause)
			}
			w.mu.Unlock()
			for _, l := range w.group {
				l.cancel(cause)
			}
		}
	}
}

// use makes ctx the one that an interruption ends.
func (w *worker) use(ctx *watchdog.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.handler = ctx; w.interruption != nil {
		ctx.Cancel(w.interruption)
	}
}

// done ends that, and returns any interruption.
func (w *worker) done() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.handler != nil {
		w.handler.Cancel(nil)
		w.handler = nil
	}
	return w.interruption
}

// run opens the messages of a task, calls the handler with those that it can, and settles.
func (p *Pool) run(w *worker) {
	var (
		s        = w.sub
		verdicts = make([]*settlement, len(w.group)) // of those that the handler does not get
		opened   = w.group
		failure  = errGoexit
	)
	defer func() {
		defer w.admission.leave()
		stopped := errors.Is(w.done(), ErrStopped)
		for i, l := range w.group {
			if verdicts[i] == nil && l.settled.Load() == nil {
				verdicts[i] = l.verdict(failure, len(opened) > 1, stopped)
			}
		}
		p.finish(w, verdicts)
	}()
	if opened = p.prepare(w, verdicts); len(opened) > 0 {
		s.callHandler(w, opened, &failure)
	}
}

// prepare returns the messages of a task that the handler can have, and gives the others their verdicts.
func (p *Pool) prepare(w *worker, verdicts []*settlement) (opened []*Lease) {
	s := w.sub
	o := &s.Feed.Queue.Object
	// Close ends the leases a moment later than it begins. Opening a message may be what kills the process.
	admitted := o.Client.Closing().Err() == nil && s.gate.admit(p.fetching, w.group[0], &w.admission) == nil
	for i, l := range w.group {
		var err error
		if !admitted || l.watch.Context().Err() != nil {
			verdicts[i] = released
		} else if verdicts[i], err = l.open(l.watch.Context(), s.Feed); err != nil {
			o.Warn("a message was given back", err)
		} else if verdicts[i] == nil && l.start(watchdog.Function) != nil {
			verdicts[i] = released
		}
	}
	if !slices.ContainsFunc(verdicts, func(v *settlement) bool { return v != nil }) {
		return w.group
	}
	for i, l := range w.group {
		if verdicts[i] == nil {
			opened = append(opened, l)
		}
	}
	return opened
}

// callHandler sets failure to what the handler returns, even if that panics.
func (s *subscription) callHandler(w *worker, group []*Lease, failure *error) {
	first, o := group[0], &group[0].queue.Object
	ctx, own := handlerContext(group)
	w.use(own)
	ctx, end := o.Observe(ctx, "Handle", first.Headers())
	defer func() {
		if p := recover(); p != nil {
			*failure = fmt.Errorf("the handler panicked: %v\n%s", p, debug.Stack())
		}
		own.Cancel(nil)
		err := *failure
		if first.settled.Load() == nil {
			err = first.withTimeout(err)
		}
		if err == nil || isSnooze(err) {
			end(nil)
			return
		}
		o.Warn("handler failed", fmt.Errorf("message %s, attempt %d: %w", first.ID, first.Attempt, err))
		end(err)
	}()
	*failure = s.Handle(ctx, group)
}

// withTimeout returns the failure of an attempt, which has failed if it timed out, whatever its handler returned.
func (l *Lease) withTimeout(returned error) error {
	switch late := l.timedOut(); {
	case late == nil:
		return returned
	case returned == nil || isSnooze(returned):
		return late
	default:
		return fmt.Errorf("%w: %w", late, returned)
	}
}

// verdict returns what becomes of a message that its handler has left to what it returned.
func (l *Lease) verdict(returned error, shared, stopped bool) *settlement {
	switch failure := l.withTimeout(returned); {
	case failure == nil:
		return success(l.result)
	case stopped && markOf(failure) == nil && l.timedOut() == nil:
		return interrupted
	default:
		s := l.failure(failure)
		spared := stopped && l.timedOut() == nil && !markOf(failure).Dead
		s.Dead = s.Dead && !shared && !spared
		return s
	}
}

// finish settles the messages of a task that have a verdict, and frees its slot.
func (p *Pool) finish(w *worker, verdicts []*settlement) {
	s := w.sub
	q := s.Feed.Queue
	client := q.Object.Client
	client.InTransit(+1)
	defer client.InTransit(-1)
	closed := client.Enter()
	if closed == nil {
		defer client.Exit()
	}
	rewind := false
	for i, l := range w.group {
		if closed != nil {
			l.watch.Lose(closed)
		}
		if verdicts[i] != nil && l.stop(verdicts[i]) != nil {
			verdicts[i] = nil
		}
		end := l.settled.Load()
		rewind = rewind || !end.ack && end.ToItsPlace()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	var calls []*script.Call
	for i, l := range w.group {
		if s.count(l, -1); verdicts[i] != nil {
			calls = append(calls, s.acker.add(l, verdicts[i])...)
		}
	}
	if rewind && s.Limit == 1 { // what was claimed behind such a message must not overtake it
		calls = append(calls, s.giveBack()...)
		s.sourceOf(w.group[0]).Subscribed()
	}
	now := time.Now()
	// Redis gets through a large batch of acks while this side reads the reply to the claim under way.
	if p.stopped || len(s.acker.finished) >= queuestore.MaxClaim/2 {
		calls = append(calls, s.acker.flush(now)...)
	}
	s.start(calls...)
	s.handled += len(w.group)
	s.pace.finished += len(w.group)
	first := len(s.acker.finished) <= len(w.group)
	w.task, s.running, p.used = task{}, s.running-1, p.used-1
	made := p.dispatch(now)
	if p.wakeWorkers(made - 1); made == 0 || first || len(s.ready) <= s.lowWater || p.low(made) {
		p.progress.Notify()
	}
}

// low reports whether a subscription that has just got one of the last tasks should claim more.
func (p *Pool) low(made int) bool {
	s := p.waiting[len(p.waiting)-made].sub
	return len(s.ready) <= s.lowWater
}
