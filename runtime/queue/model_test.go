package queue_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

const (
	modelCapacity = 5
	modelAttempts = 3
	never         = 1 << 30
)

// model is what a delayed queue without backoff should hold. Its clock moves only where the order
// of messages depends on that.
type model struct {
	messages      map[string]message
	dead          []message
	now, sequence int
}

type message struct {
	id                             string
	value, due, sequence, attempts int
	holder                         *delivery
	expired                        bool
}

func (m *model) add(id string, value, due int) {
	m.sequence++
	m.messages[id] = message{id: id, value: value, due: due, sequence: m.sequence}
}

func (m *model) offer(id string, value, due int, replace bool) error {
	old, taken := m.messages[id]
	switch {
	case taken && (!replace || old.holder != nil):
		return queue.ErrDuplicate
	case !taken && len(m.messages) >= modelCapacity:
		return queue.ErrFull
	}
	m.add(id, value, due)
	return nil
}

// move reschedules a waiting message, or cancels it if due is negative.
func (m *model) move(id string, due int) error {
	found, ok := m.messages[id]
	if !ok || found.holder != nil {
		return queue.ErrNotFound
	}
	if found.due = due; due < 0 {
		delete(m.messages, id)
	} else {
		m.messages[id] = found
	}
	return nil
}

func (m *model) settle(d *delivery, how string) error {
	found := m.messages[d.ID]
	if found.holder != d {
		return queue.ErrLost
	}
	delete(m.messages, d.ID)
	found.holder, found.expired = nil, false
	switch {
	case how == "ack":
	case how == "release":
		found.attempts--
		m.messages[d.ID] = found
	case how == "bury" || found.attempts >= modelAttempts:
		m.dead = append(m.dead, found)
	default:
		m.messages[d.ID] = found
	}
	return nil
}

// due takes back expired messages, and returns those that a claim for n should get.
func (m *model) due(n int) (ready []message) {
	for _, id := range slices.Sorted(maps.Keys(m.messages)) {
		if m.messages[id].expired {
			_ = m.settle(m.messages[id].holder, "nack") // it is the holder
		}
		if found, ok := m.messages[id]; ok && found.holder == nil && found.due != never {
			ready = append(ready, found)
		}
	}
	slices.SortFunc(ready, func(a, b message) int { return cmp.Or(a.due-b.due, a.sequence-b.sequence) })
	return ready[:min(n, len(ready))]
}

func (m *model) counts() queue.Stats {
	s := queue.Stats{Dead: len(m.dead)}
	for _, found := range m.messages {
		switch {
		case found.holder != nil && !found.expired:
			s.Leased++
		case found.due == never:
			s.Delayed++
		default:
			s.Ready++
		}
	}
	return s
}

// trial makes random calls on a queue and its model.
type trial struct {
	*rig
	*rand.Rand
	model
	q    queue.Delayed[int]
	held []*delivery
}

func TestQueueAgreesWithItsModel(t *testing.T) {
	each(t, func(t *rig) {
		rounds := 150 // the embedded server is far slower
		if _, real := t.rdb.(*redis.Client); real {
			rounds = 800
		}
		const seed = 1
		r := &trial{rig: t, Rand: rand.New(rand.NewPCG(seed, uint64(rounds))), model: model{messages: map[string]message{}}}
		r.q = t.jobs(config{Capacity: modelCapacity, MaxAttempts: modelAttempts, Backoff: queue.NoBackoff})
		moves := []func(){r.call, r.call, r.call, r.commit, r.commit, r.poll, r.poll, r.giveUp, r.giveUp, r.crash, r.exhume}
		for round := range rounds {
			moves[r.IntN(len(moves))]()
			if got, want := t.counts(r.q), r.model.counts(); got != want {
				t.Fatalf("round %d: got %+v, want %+v", round, got, want)
			}
		}
	})
}

// write is one change, as a call, as a step of a commit, and to the model.
type write struct {
	call  func() error
	step  func(*runtime.Tx)
	model func() error
	acks  *delivery
}

func (r *trial) write() write {
	var (
		id, value  = strconv.Itoa(r.IntN(8)), r.Int()
		delay, due = time.Duration(0), r.now
		absent     = func(was bool, err error) error {
			if err == nil && !was {
				return queue.ErrNotFound
			}
			return err
		}
	)
	if r.IntN(4) == 0 {
		delay, due = time.Hour, never
	}
	switch kind := r.IntN(7); {
	case kind == 0:
		return write{
			call:  func() error { return absent(r.q.Cancel(r.ctx, id)) },
			step:  func(tx *runtime.Tx) { r.q.In(tx).Cancel(id) },
			model: func() error { return r.move(id, -1) },
		}
	case kind == 1:
		return write{
			call:  func() error { return absent(r.q.Reschedule(r.ctx, id, delay)) },
			step:  func(tx *runtime.Tx) { r.q.In(tx).Reschedule(id, delay) },
			model: func() error { return r.move(id, due) },
		}
	case kind == 2 && len(r.held) > 0:
		d := r.held[r.IntN(len(r.held))]
		return write{
			call:  func() error { return d.Ack(r.ctx) },
			step:  func(tx *runtime.Tx) { d.In(tx).Ack() },
			model: func() error { return r.settle(d, "ack") },
			acks:  d,
		}
	}
	replace, opt := r.IntN(2) == 0, queue.ID(id)
	if replace {
		opt = queue.Replace(id)
	}
	w := write{
		step:  func(tx *runtime.Tx) { r.q.In(tx).Schedule(value, delay, opt) },
		model: func() error { return r.offer(id, value, due, replace) },
	}
	switch {
	case delay == 0:
		w.call = func() error { return errOf(r.q.TryOffer(r.ctx, value, opt)) }
	case len(r.messages) < modelCapacity:
		w.call = func() error { return errOf(r.q.Schedule(r.ctx, value, delay, opt)) }
	default: // Schedule would wait
		w.call = func() error { return r.client.Atomic(r.ctx, w.step) }
	}
	return w
}

// tick waits for the next millisecond, in which a rescheduled message comes behind all earlier ones.
func (r *trial) tick() {
	r.now++
	for last := must.Get(r.rdb.Time(r.ctx).Result()).UnixMilli(); must.Get(r.rdb.Time(r.ctx).Result()).UnixMilli() == last; {
		time.Sleep(200 * time.Microsecond)
	}
}

func (r *trial) forget(d *delivery) {
	r.held = slices.DeleteFunc(r.held, func(other *delivery) bool { return other == d })
}

func (r *trial) call() {
	r.tick()
	w := r.write()
	r.fails(w.call(), w.model())
	r.forget(w.acks)
}

func (r *trial) commit() {
	r.tick()
	var (
		writes = make([]write, 1+r.IntN(4))
		before = maps.Clone(r.messages)
		want   error
	)
	for i := range writes {
		writes[i] = r.write()
		want = cmp.Or(want, writes[i].model())
	}
	r.fails(r.client.Atomic(r.ctx, func(tx *runtime.Tx) {
		for _, w := range writes {
			w.step(tx)
		}
	}), want)
	if want != nil {
		r.messages = before
		return
	}
	for _, w := range writes {
		r.forget(w.acks)
	}
}

func (r *trial) poll() {
	n := 1 + r.IntN(3)
	want, ds := r.due(n), must.Get(r.q.PollN(r.ctx, n))
	r.equal(len(ds), len(want))
	for i, m := range want {
		m.holder, m.attempts = ds[i], m.attempts+1
		r.equal([]any{ds[i].ID, ds[i].Value, ds[i].Attempt}, []any{m.id, m.value, m.attempts})
		r.messages[m.id] = m
	}
	r.held = append(r.held, ds...)
}

func (r *trial) giveUp() {
	if len(r.held) == 0 {
		return
	}
	d := r.held[r.IntN(len(r.held))]
	switch r.forget(d); r.IntN(5) {
	case 0:
		r.fails(d.Release(r.ctx), r.settle(d, "release"))
	case 1:
		r.fails(d.Nack(r.ctx, queue.Permanent(errBoom)), r.settle(d, "bury"))
	default:
		r.fails(d.Nack(r.ctx, errBoom), r.settle(d, "nack"))
	}
}

func (r *trial) crash() {
	if len(r.held) == 0 {
		return
	}
	d := r.held[r.IntN(len(r.held))]
	if m := r.messages[d.ID]; m.holder == d && !d.Last() { // crash_test.go has the last attempts
		m.expired = true
		r.messages[d.ID] = m
		r.expire(d.ID)
	}
}

func (r *trial) exhume() {
	dead := letters(r.rig, r.q.Queue)
	r.equal(len(dead), len(r.dead))
	if len(dead) == 0 {
		return
	}
	i := r.IntN(len(dead))
	m := r.dead[i]
	r.equal(fmt.Sprint(dead[i].ID, dead[i].Value, dead[i].Attempts), fmt.Sprint(m.id, m.value, m.attempts))
	was, err := r.q.RequeueDead(r.ctx, dead[i])
	if _, taken := r.messages[m.id]; taken && errors.Is(err, queue.ErrDuplicate) {
		was, err = r.q.DeleteDead(r.ctx, dead[i])
	} else {
		r.equal(taken, false)
		r.add(m.id, m.value, r.now)
	}
	r.equal(must.Get(was, err), true)
	r.dead = slices.Delete(r.dead, i, i+1)
}
