// Package watchdog renews a client's leases in batches, and declares their loss.
//
// Loss is declared by the local monotonic clock, counted from when the last confirmed request was
// sent. The scheduler never waits for Redis, so no stuck I/O can delay that.
package watchdog

import (
	"container/heap"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// maxPerPass is how many leases the scheduler handles before it lets others at the heap.
	maxPerPass = 1024

	// firstRenewal is when a lease that began shorter than its term is first renewed. Holds that
	// end sooner never pay for it.
	firstRenewal = 100 * time.Millisecond

	// A renewal may go out early by this part of its term, in order to join others.
	earlyShare = 20

	minRetryPause = 10 * time.Millisecond
	maxRetryPause = 250 * time.Millisecond
)

// Renewer is the scheduler of one client. It has one timer and no goroutine of its own.
type Renewer struct {
	epoch time.Time

	mu     sync.Mutex
	leases byWake
	timer  *time.Timer
	armed  time.Duration // when the timer fires; zero if it does not
	closed error
	kept   map[*Lease]bool // the leases that were in use at Close; false once one is being dropped
}

// New returns a scheduler.
func New() *Renewer {
	r := &Renewer{epoch: time.Now()}
	r.timer = time.AfterFunc(time.Hour, r.renewDue)
	r.timer.Stop()
	return r
}

func (r *Renewer) now() time.Duration { return time.Since(r.epoch) }

// Start watches a lease from now on. Its context has the values of the given one.
func (r *Renewer) Start(values context.Context, l *Lease, holder Holder, terms Terms) {
	sent := terms.Sent.Sub(r.epoch)
	l.renewer, l.holder, l.term, l.index = r, holder, terms.Renewal, -1
	l.within, l.enclosing, l.isLock = terms.Within, terms.Enclosing, terms.IsLock
	l.self[0], l.ctx.leases, l.ctx.parent, l.ctx.detached = l, l.self[:], values, true
	l.deadline.Store(int64(sent + Trusted(terms.Granted)))

	next := sent + terms.Granted/3
	switch {
	case terms.Renewal == 0:
		next = sent + terms.Granted
	case terms.Granted < terms.Renewal:
		next = min(next, r.now()+firstRenewal)
	default:
		l.early = l.term / earlyShare
	}
	r.mu.Lock()
	closed := r.closed
	l.wake = min(next, time.Duration(l.deadline.Load()))
	heap.Push(&r.leases, l)
	r.arm()
	r.mu.Unlock()
	if closed != nil {
		l.Lose(closed)
	}
}

// schedule sets when a lease is next looked at. The caller holds mu.
func (r *Renewer) schedule(l *Lease, at time.Duration) {
	if l.index >= 0 {
		l.wake = min(at, time.Duration(l.deadline.Load()))
		heap.Fix(&r.leases, l.index)
	}
}

// arm makes the timer fire in time for the first lease. The caller holds mu.
func (r *Renewer) arm() {
	if len(r.leases) > 0 && (r.armed == 0 || r.leases[0].wake < r.armed) {
		r.armed = max(r.leases[0].wake, 1)
		r.timer.Reset(r.armed - r.now())
	}
}

// forget stops renewing a lease that has ended, unless Close keeps it, and returns its watchers.
func (r *Renewer) forget(l *Lease, lost bool) (watchers map[*Context]struct{}, kept bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if kept = lost && r.closed != nil && User(l.user.Load()) != nobody; kept {
		r.kept[l] = true
	} else {
		r.remove(l)
	}
	watchers, l.watchers = l.watchers, nil
	return watchers, kept
}

// remove takes a lease off the schedule. The caller holds mu.
func (r *Renewer) remove(l *Lease) {
	if l.index >= 0 {
		heap.Remove(&r.leases, l.index)
	}
}

// renewDue renews the leases that are due, or nearly so, and ends those that have run out.
func (r *Renewer) renewDue() {
	for more := true; more; {
		var due, over []*Lease
		r.mu.Lock()
		now := r.now()
		for len(r.leases) > 0 && len(due)+len(over) < maxPerPass {
			l := r.leases[0]
			deadline := time.Duration(l.deadline.Load())
			if now >= deadline {
				over = append(over, heap.Pop(&r.leases).(*Lease))
				continue
			}
			if l.wake == deadline || now < l.wake-l.early {
				break
			}
			due = append(due, l)
			// If this renewal gets no answer, the next takes another lane while there is still time.
			l.early = 0
			r.schedule(l, now+max(min(l.term/6, (deadline-now)/2), minRetryPause))
		}
		more = len(due)+len(over) == maxPerPass
		r.armed = 0
		r.arm()
		r.mu.Unlock()

		if lost := markAllLost(over, errRanOut); len(lost) > 0 {
			go drop(lost...)
		}
		var b Batch
		for _, l := range due {
			l.holder.Renew(&b, l.term, func(err error) { r.renewed(l, now, err) })
		}
		b.Send()
	}
}

func (r *Renewer) renewed(l *Lease, sent time.Duration, err error) {
	if errors.Is(err, ErrGone) && l.commits.Load() == 0 {
		l.LoseInBackground(err)
	} else if l.ranOut() {
		l.LoseInBackground(errRanOut)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	deadline := int64(sent + Trusted(l.term))
	switch {
	case l.index < 0: // it has ended
	case deadline <= l.deadline.Load(): // a later renewal has been confirmed already
	case err != nil:
		r.schedule(l, r.now()+min(l.term/10, maxRetryPause))
	default:
		l.deadline.Store(deadline)
		l.early = l.term / earlyShare
		r.schedule(l, sent+l.term/3)
	}
	r.arm()
}

// Skip prepares for a test server's clock to jump by gap. It returns once the renewed leases will
// outlast the jump, as they would outlast real time. The others lose that much.
func (r *Renewer) Skip(gap time.Duration) {
	var (
		b  Batch
		wg sync.WaitGroup
	)
	for _, l := range r.all() {
		if l.term > 0 {
			wg.Add(1)
			l.holder.Renew(&b, l.term+gap, func(error) { wg.Done() })
			continue
		}
		r.mu.Lock()
		r.schedule(l, time.Duration(l.deadline.Add(-int64(gap))))
		r.arm()
		r.mu.Unlock()
		l.Live()
	}
	b.Send()
	wg.Wait()
}

func (r *Renewer) all() []*Lease {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.leases)
}

// LoseAll makes every present lease lost for the given reason.
func (r *Renewer) LoseAll(reason error) {
	drop(markAllLost(r.all(), reason)...)
}

// byWake is a heap of leases, the first to need attention on top.
type byWake []*Lease

func (h byWake) Len() int           { return len(h) }
func (h byWake) Less(i, j int) bool { return h[i].wake < h[j].wake }

func (h byWake) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *byWake) Push(x any) {
	l := x.(*Lease)
	l.index = len(*h)
	*h = append(*h, l)
}

func (h *byWake) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	(*h)[last], l.index = nil, -1
	*h = (*h)[:last]
	return l
}
