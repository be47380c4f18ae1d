package faults

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/rgen/rgen/runtime/lock"
)

// journal gathers a history from many goroutines.
type journal[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (j *journal[T]) add(entries ...T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entries...)
}

// never is when a call returns whose effect may come at any later time.
const never = math.MaxInt64

func linearizable(model porcupine.Model, history []porcupine.Operation) error {
	if result := porcupine.CheckOperationsTimeout(model, history, patience); result != porcupine.Ok {
		return fmt.Errorf("linearizability of %d operations: %s", len(history), result)
	}
	return nil
}

// accepted fails the test if a checker found fault with a history.
func accepted[T any](t *testing.T, what string, history []T, err error) {
	t.Helper()
	t.Logf("%s: %d entries", what, len(history))
	if err != nil {
		t.Errorf("%s: %v\n%+v", what, err, history[:min(len(history), 2000)])
	}
}

// turn is the grant of a token, or its end.
type turn struct {
	token int64
	ends  bool
}

// mutexModel's state is the last turn: one holder at a time, with rising tokens.
var mutexModel = porcupine.Model{
	Init: func() any { return turn{ends: true} },
	Step: func(state, input, _ any) (bool, any) {
		last, next := state.(turn), input.(turn)
		if next.ends {
			return last == turn{token: next.token}, next
		}
		return last.ends && next.token > last.token, next
	},
}

type mutexLoad struct{ journal[porcupine.Operation] }

func (m *mutexLoad) step(w *worker) error {
	ctx, cancel := w.bounded()
	defer cancel()
	take := []func() (*lock.Lease, error){
		func() (*lock.Lease, error) { return w.Mutex.Lock(ctx) },
		func() (*lock.Lease, error) { return w.Mutex.Lock(ctx, lock.Fixed(stormLease)) },
		func() (*lock.Lease, error) { return w.Mutex.TryLock(ctx) },
	}[w.IntN(3)]
	called := now()
	l, err := take()
	if err != nil {
		return err
	}
	granted := porcupine.Operation{Input: turn{token: l.Token()}, Call: called, Return: now()}
	// A hold that is lost ends at any time after it was last seen live.
	ended := porcupine.Operation{Input: turn{l.Token(), true}, Call: max(called, w.work(l.Context())), Return: never}
	if err = l.Unlock(ctx); err == nil {
		ended.Return = now()
	}
	m.add(granted, ended)
	return err
}

func (m *mutexLoad) verify(t *testing.T, _ *site) {
	accepted(t, "mutex", m.entries, linearizable(mutexModel, m.entries))
}

// span is a time for which a holder certainly believed that it had part of a resource.
type span struct {
	resource         string
	weight, capacity int
	from, to, token  int64
}

// exclusive checks that no resource was ever held beyond its capacity, and that of two holds which
// exclude each other the later has the greater token.
func exclusive(spans []span) error {
	spans = slices.SortedFunc(slices.Values(spans), func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for i, s := range spans {
		held := s.weight
		for _, earlier := range spans[:i] {
			if earlier.resource != s.resource {
				continue
			}
			if earlier.to > s.from {
				held += earlier.weight
			}
			if held > s.capacity {
				return fmt.Errorf("%+v entered beside %+v", s, earlier)
			}
			if s.token != 0 && earlier.weight+s.weight > s.capacity && earlier.token >= s.token {
				return fmt.Errorf("%+v has no greater token than %+v", s, earlier)
			}
		}
	}
	return nil
}

// locksLoad takes read-write locks, permits, several locks at once and Redisson locks; or else
// quorum locks.
type locksLoad struct {
	quorum bool
	journal[span]
}

func (l *locksLoad) step(w *worker) error {
	const readers = 1000
	ctx, cancel := w.bounded()
	defer cancel()
	var (
		h     hold
		err   error
		spans []span
	)
	switch choice := w.IntN(7); {
	case l.quorum:
		h, err = w.Quorum.Lock(ctx)
		spans = []span{{resource: "quorum", weight: 1, capacity: 1}}
	case choice == 0:
		h, err = w.RW.Lock(ctx)
		spans = []span{{resource: "rw", weight: readers, capacity: readers}}
	case choice == 1:
		h, err = w.RW.RLock(ctx)
		spans = []span{{resource: "rw", weight: 1, capacity: readers}}
	case choice <= 3:
		n := 1 + w.IntN(permits)
		h, err = w.Semaphore.Acquire(ctx, lock.Permits(n))
		spans = []span{{resource: "semaphore", weight: n, capacity: permits}}
	case choice == 4:
		h, err = w.Redisson.Lock(ctx)
		spans = []span{{resource: "redisson", weight: 1, capacity: 1}}
	default:
		var members []lock.Mutex
		for _, i := range w.Perm(3)[:2] {
			members = append(members, w.mutex(i))
			spans = append(spans, span{resource: fmt.Sprint("member ", i), weight: 1, capacity: 1})
		}
		h, err = lock.All(ctx, members...)
	}
	if err != nil {
		return err
	}
	from := now()
	if to := w.work(h.Context()); to != 0 {
		for i, s := range spans {
			s.from, s.to, s.token = from, to, token(h)
			if m, ok := h.(*lock.Multi); ok {
				s.token = m.Leases()[i].Token()
			}
			l.add(s)
		}
	}
	return h.Unlock(ctx)
}

func (l *locksLoad) verify(t *testing.T, _ *site) {
	accepted(t, "locks", l.entries, exclusive(l.entries))
}
