package queue_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
)

// schedulingTrial makes random calls on a queue, and tells the model of each.
type schedulingTrial struct {
	*rig
	*rand.Rand
	scheduler
	server *embedded.Server
	queue  queue.Delayed[hook]
	start  time.Time
}

func (t *schedulingTrial) advance(d time.Duration) {
	t.server.Advance(d)
	if t.now += d; d == period {
		clear(t.started)
	}
	t.passKeys()
}

// either makes a call by itself, or as the step of a commit.
func (t *schedulingTrial) either(call func() error, step func(*runtime.Tx)) error {
	if t.IntN(3) == 0 {
		return t.client.Atomic(t.ctx, step)
	}
	return call()
}

// when returns now, or a time in one of the next periods, for the model and for the queue.
func (t *schedulingTrial) when() (time.Duration, time.Time) {
	if t.IntN(4) > 0 {
		return t.now, time.Unix(1, 0)
	}
	due := t.now.Truncate(period) + time.Duration(t.IntN(2))*period + period/4
	return due, t.start.Add(due)
}

func found(was bool, err error) error {
	if !was && err == nil {
		return queue.ErrNotFound
	}
	return err
}

func (t *schedulingTrial) send(n int) {
	id, replace := "m"+strconv.Itoa(t.IntN(25)), t.IntN(4) == 0
	h := hook{[]string{"", "a", "a,b"}[t.IntN(3)], []string{"", "k", "k", "k;#"}[t.IntN(4)], []int64{-300, -1, 0, 1, 16}[t.IntN(5)], n}
	option := queue.ID(id)
	if replace {
		option = queue.Replace(id)
		clear(t.served) // its tenant may leave the rotation for a moment
	}
	due, at := t.when()
	err := t.either(
		func() error { return errOf(t.queue.ScheduleAt(t.ctx, h, at, option)) },
		func(tx *runtime.Tx) { t.queue.In(tx).ScheduleAt(h, at, option) })
	t.fails(err, t.offer(id, h, due, replace))
}

func (t *schedulingTrial) move() {
	id, cancel := "m"+strconv.Itoa(t.IntN(25)), t.IntN(2) == 0
	m, want := t.messages[id], error(nil)
	if m == nil || m.delivery != nil {
		want = queue.ErrNotFound
	}
	due, at := t.when()
	if cancel {
		t.fails(t.either(func() error { return found(t.queue.Cancel(t.ctx, id)) }, func(tx *runtime.Tx) { t.queue.In(tx).Cancel(id) }), want)
	} else {
		t.fails(found(t.queue.RescheduleAt(t.ctx, id, at)), want)
	}
	switch clear(t.served); {
	case want != nil:
	case cancel:
		t.end(m, false)
	default:
		if m.due, m.at = due, due; m.attempts == 0 && !m.snoozed {
			t.release(m)
		}
	}
}

func (t *schedulingTrial) claim() {
	ds := must.Get(t.queue.PollN(t.ctx, 1+t.IntN(4)))
	if len(ds) == 0 {
		t.equal(idsOf(t.next()), []string(nil))
	}
	for _, d := range ds {
		t.ok(t.deliver(d))
	}
}

func (t *schedulingTrial) settle() {
	leased := slices.DeleteFunc(t.byAge(), func(m *modelled) bool { return m.delivery == nil })
	if len(leased) == 0 {
		return
	}
	m := leased[t.IntN(len(leased))]
	d := m.delivery
	nack := func(cause error) {
		t.ok(t.either(func() error { return d.Nack(t.ctx, cause) }, func(tx *runtime.Tx) { d.In(tx).Nack(cause) }))
	}
	switch how := t.IntN(12); {
	case how == 0:
		nack(queue.RetryAfter(errBoom, period/2))
		t.fail(m, t.now+period/2, false)
	case how == 1:
		nack(queue.RetryAfter(errBoom, 0))
		t.fail(m, m.due, false)
	case how == 2:
		nack(queue.Permanent(errBoom))
		t.fail(m, 0, true)
	case how == 3:
		nack(queue.Snooze(period / 2))
		m.delivery, m.at, m.due, m.attempts, m.snoozed = nil, t.now+period/2, t.now+period/2, m.attempts-1, true
	case how == 4 && !m.snoozed:
		t.ok(d.Release(t.ctx))
		m.delivery, m.at, m.attempts = nil, m.due, m.attempts-1
	case how == 5 && !d.Last(): // its consumer dies; crash_test.go has the last attempts
		t.expire(m.id)
		t.fail(m, m.due, false)
		t.passKeys()
		t.claim()
		t.fails(d.Ack(t.ctx), queue.ErrLost)
	default:
		t.ok(t.either(func() error { return d.Ack(t.ctx) }, func(tx *runtime.Tx) { d.In(tx).Ack() }))
		t.end(m, true)
	}
}

func (t *schedulingTrial) requeue() {
	for _, letter := range letters(t.rig, t.queue.Queue)[:min(t.dead, 1)] {
		_, err := t.queue.RequeueDead(t.ctx, letter)
		if t.equal(errors.Is(err, queue.ErrDuplicate), t.messages[letter.ID] != nil); err == nil {
			t.add(letter.ID, letter.Value, t.now)
			t.dead--
		}
	}
}

func (t *schedulingTrial) setPaused(paused bool) {
	if t.paused = paused; paused {
		// A handle that claims nothing ahead does not wait for consumers that might.
		t.ok(t.hooks(hookConfig{MaxActive: 1}).Pause(t.ctx))
	} else {
		t.ok(t.queue.Resume(t.ctx))
	}
}

func (t *schedulingTrial) compareStates() {
	want := queue.Stats{Dead: t.dead, Paused: t.paused}
	var waiting, peeked []string
	for id, m := range t.messages {
		switch {
		case m.delivery != nil:
			want.Leased++
			continue
		case m.at > t.now:
			want.Delayed++
		default:
			want.Ready++
		}
		waiting = append(waiting, id)
	}
	got := t.counts(t.queue)
	if t.KeyRate.Count > 0 && got.Delayed > want.Delayed { // what waits for its key's rate counts as delayed
		got.Ready, got.Delayed = got.Ready+got.Delayed-want.Delayed, want.Delayed
	}
	t.equal(got, want)
	for _, job := range append(peek(t.rig, t.queue.Queue, queue.StateReady), peek(t.rig, t.queue.Queue, queue.StateDelayed)...) {
		peeked = append(peeked, job.ID)
	}
	t.equal(slices.Sorted(slices.Values(peeked)), slices.Sorted(slices.Values(waiting)))
}

func (t *schedulingTrial) run(calls int) {
	for n := range calls {
		t.advance(time.Millisecond)
		switch call := t.IntN(100); {
		case call < 32:
			t.send(n)
		case call < 55:
			t.claim()
		case call < 80:
			t.settle()
		case call < 88:
			t.move()
		case call < 91:
			t.requeue()
		case call < 95:
			t.advance(period)
		case call < 97:
			t.setPaused(!t.paused && t.IntN(2) == 0)
		default:
			t.compareStates()
		}
	}
	for t.setPaused(false); len(t.messages) > 0; t.claim() {
		for _, m := range t.byAge() {
			if m.delivery != nil {
				t.ok(m.delivery.Ack(t.ctx))
				t.end(m, true)
			}
		}
		t.advance(period)
	}
	must.Get(t.queue.PurgeDead(t.ctx))
	t.advance(2 * period)
	t.equal(t.keys(), []string{})
}

func TestSchedulingFollowsItsModel(t *testing.T) {
	t.Parallel()
	seeds := uint64(10)
	if os.Getenv("RGEN_SOAK") != "" {
		seeds = 200
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			server, random := embedded.ForTest(t), rand.New(rand.NewPCG(seed, 0))
			r, options := newRig(t, server.Client()), randomOptions(random)
			t.Logf("%+v", options)
			(&schedulingTrial{r, random, scheduler{
				hookConfig: options, messages: map[string]*modelled{}, holders: map[string]*modelled{},
				ended: map[string]time.Duration{}, started: map[string]int{}, served: map[[2]string]bool{},
			}, server, r.hooks(options), time.Now()}).run(150)
		})
	}
}
