package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/queue"
)

// A message of the scheduled queue is a number, from which its key, tenant and priority follow.
const (
	scheduledKeys   = 8
	maxActive       = 3
	tenantMaxActive = 1
	startsPerSecond = 25
)

func keyOf(message int64) int64    { return message % scheduledKeys }
func tenantOf(message int64) int64 { return keyOf(message) / 2 }

// scheduled returns a queue that has every option.
func (c *client) scheduled() queue.Delayed[int64] {
	return queue.NewDelayed(c.Client, c.name("Scheduled"), queue.Config[int64]{
		Lease: c.lease, Backoff: queue.NoBackoff, MaxAttempts: 1000, Dedupe: time.Hour,
		OrderBy: func(m int64) any { return keyOf(m) }, FairBy: func(m int64) any { return tenantOf(m) }, PriorityBy: func(m int64) int64 { return m % 3 },
		MaxActive: maxActive, TenantMaxActive: tenantMaxActive, Rate: limit.Per(startsPerSecond, time.Second),
	})
}

func scheduledState(c *client) any {
	q := c.scheduled()
	var ready []int64
	for _, job := range all(q.Peek(ctx, queue.StateReady)) {
		ready = append(ready, job.Value)
	}
	return fmt.Sprint(counts(q.Queue), ready, must(q.Stats(ctx)).Paused)
}

// fillScheduled leaves 0 leased, 8 behind it, 2 ready and 3 dead.
func (f *fixture) fillScheduled() {
	q := f.scheduled()
	must(q.Offer(ctx, 3))
	check(must(q.Take(f.ctx)).Nack(ctx, queue.Permanent(errHandler)))
	must(q.Offer(ctx, 0))
	f.delivery = must(q.Take(f.ctx))
	must(q.Offer(ctx, 8, queue.ID("behind")))
	must(q.Offer(ctx, 2))
}

var schedulingFamilies = []family{
	{(*fixture).fillScheduled, scheduledState, []write{
		{"Delayed.Offer to a key", func(f *fixture) outcome { return done(f.scheduled().Offer(f.ctx, 16)) }, "", "[3 0 1 1] [2 8 16] false", 0},
		{"Delayed.Offer to ensure", func(f *fixture) outcome {
			return out(f.scheduled().Offer(f.ctx, 16, queue.Ensure("x")))
		}, "x", "[3 0 1 1] [2 8 16] false", 0},
		{"Delayed.Cancel in a line", func(f *fixture) outcome { return out(f.scheduled().Cancel(f.ctx, "behind")) }, "true", "[1 0 1 1] [2] false", frees},
		{"Delayed.Take in turn", func(f *fixture) outcome { return valueOf(f.scheduled().Take(f.ctx)) }, "2 1", "[1 0 2 1] [8] false", frees | takes},
		{"Delivery.Ack of a key", func(f *fixture) outcome { return out(f.delivery.Ack(f.ctx)) }, "", "[2 0 0 1] [8 2] false", frees},
		{"Delayed.Pause", func(f *fixture) outcome { return out(f.scheduled().Pause(f.ctx)) }, "", "[2 0 1 1] [2 8] true", frees},
		{"Admin.RequeueDead", func(f *fixture) (got outcome) {
			for totals, err := range consume.FeedOf(f.scheduled()).Queue.RemoveDead(f.ctx, queuestore.DiedBetween(time.Time{}, time.Time{}, nil), true) {
				got = out(totals.Done, err)
			}
			return got
		}, "1", "[3 0 1 0] [2 3 8] false", frees},
	}},
	{func(f *fixture) { check(f.scheduled().Pause(ctx)) }, scheduledState, []write{
		{"Delayed.Resume", func(f *fixture) outcome { return out(f.scheduled().Resume(f.ctx)) }, "", "[0 0 0 0] [] false", frees},
	}},
}

// withinLimits checks the order of each key, the bounds on active messages, and the rate. An event "started"
// says that Redis leased a message between from and to.
func withinLimits(events []event) error {
	var held, started []event
	offered := map[int64]event{}
	for _, e := range events {
		switch {
		case e.kind == "held":
			held = append(held, e)
		case e.kind == "started":
			started = append(started, e)
		case e.kind == "offered" && !e.unsure:
			offered[e.message] = e
		}
	}
	for _, e := range held {
		active, ofTenant := 0, 0
		for _, other := range held {
			together := other.from <= e.from && e.from <= other.to
			if together {
				active++
			}
			if together && tenantOf(other.message) == tenantOf(e.message) {
				ofTenant++
			}
			if other.message == e.message || keyOf(other.message) != keyOf(e.message) {
				continue
			}
			first, sure := offered[other.message]
			if together || sure && first.to < offered[e.message].from && other.to > e.from {
				return fmt.Errorf("%+v did not wait for %+v", e, other)
			}
		}
		if active > maxActive || ofTenant > tenantMaxActive {
			return fmt.Errorf("%+v began with %d active, %d of them of its tenant", e, active, ofTenant)
		}
	}
	slices.SortFunc(started, func(a, b event) int { return cmp.Compare(a.from, b.from) })
	for i, e := range started {
		count := 0
		for _, later := range started[i:] {
			if later.to-e.from < int64(time.Second) {
				count++
			}
		}
		if count > startsPerSecond {
			return fmt.Errorf("%d started in the second from %+v", count, e)
		}
	}
	return nil
}

func TestTheCheckOfLimitsFindsEachBreach(t *testing.T) {
	held := func(message, from, to int64) event { return event{message: message, kind: "held", from: from, to: to} }
	offers := []event{{message: 0, kind: "offered", from: 1, to: 2}, {message: 8, kind: "offered", from: 3, to: 4}}
	equal(t, "a sound history", withinLimits(append(offers, held(0, 5, 6), held(8, 7, 8), held(2, 5, 8))), nil)
	for name, events := range map[string][]event{
		"out of order":    append(offers, held(8, 5, 6), held(0, 7, 8)),
		"two of a key":    {held(0, 5, 7), held(8, 6, 8)},
		"two of a tenant": {held(0, 5, 7), held(1, 6, 8)},
		"too many":        {held(0, 5, 9), held(2, 6, 9), held(4, 7, 9), held(6, 8, 9)},
		"over the rate":   slices.Repeat([]event{{kind: "started", from: 1, to: 2}}, startsPerSecond+1),
	} {
		equal(t, name+" is found", withinLimits(events) != nil, true)
	}
}

// schedulingLoad offers to the scheduled queue and consumes it.
type schedulingLoad struct {
	journal[event]
	last atomic.Int64
}

func (l *schedulingLoad) offer(ctx context.Context, c *client) error {
	message, from := l.last.Add(1), now()
	_, err := c.scheduled().Offer(ctx, message, queue.ID(strconv.FormatInt(message, 10)))
	if err == nil || errors.Is(err, runtime.ErrOutcomeUnknown) {
		l.add(event{message: message, kind: "offered", unsure: err != nil, from: from, to: now()})
	}
	return err
}

func (l *schedulingLoad) step(w *worker) error {
	ctx, cancel := w.bounded()
	defer cancel()
	waiting, err := w.scheduled().Len(ctx)
	if err == nil && waiting < 3*scheduledKeys {
		err = errors.Join(l.offer(ctx, w.client), l.offer(ctx, w.client))
	}
	if err != nil {
		return err
	}
	return handleScheduled(ctx, w, l.add)
}

// handleScheduled takes a message, if one may start, and settles it in some way. Only a commit with an
// offer to another queue ends one, so that this queue says what ended, whatever the caller learns.
func handleScheduled(ctx context.Context, w *worker, record func(...event)) error {
	asked := now()
	d, ok, err := w.scheduled().Poll(ctx)
	if !ok {
		return cmp.Or(err, context.DeadlineExceeded)
	}
	from := now()
	record(event{message: d.Value, kind: "started", from: asked, to: from})
	if to := w.work(d.Context()); to != 0 {
		record(event{message: d.Value, kind: "held", from: from, to: to})
	}
	switch w.IntN(10) {
	case 0:
		return d.Nack(ctx, errHandler)
	case 1:
		return d.Nack(ctx, queue.Snooze(w.upTo(50*time.Millisecond)))
	case 2:
		return d.Release(ctx)
	}
	defer func() { _ = d.Release(ctx) }() // unless the commit has settled it
	return w.Atomic(ctx, func(tx *runtime.Tx) {
		d.In(tx).Ack()
		w.ended().In(tx).Offer(d.Value)
	})
}

func (c *client) ended() queue.Queue[int64] {
	return queue.New(c.Client, c.name("Ended"), queue.Config[int64]{})
}

func (l *schedulingLoad) verify(t *testing.T, s *site) {
	s.lease, s.tweaks = longLease, nil
	c := s.direct()
	redistest.Eventually(t, func(context.Context) error {
		for ds := must(c.scheduled().PollN(ctx, 10)); len(ds) > 0; ds = must(c.scheduled().PollN(ctx, 10)) {
			for _, d := range ds {
				l.add(event{message: d.Value, kind: "held", from: now(), to: now()})
				check(d.Ack(ctx))
				l.add(event{message: d.Value, kind: "ended", to: now()})
			}
		}
		if left := must(c.scheduled().Len(ctx)); left > 0 {
			return fmt.Errorf("%d messages are stuck", left)
		}
		return nil
	})
	for _, job := range all(c.ended().Peek(ctx, queue.StateReady)) {
		l.add(event{message: job.Value, kind: "ended", to: now()})
	}
	main := s.prefix + ":v1:queue:" + s.key() + ":Scheduled"
	left := must(redistest.Direct(t, s.top).Exists(ctx, main+"/lines", main+"/holders", main+"/turns", main+"/state").Result())
	equal(t, "keys of the drained queue", left, 0)
	accepted(t, "scheduled queue", l.entries, errors.Join(delivered(l.entries), withinLimits(l.entries)))
}

// scheduledConsumerRole handles the scheduled queue until it is killed, and reports each event.
var scheduledConsumerRole = redistest.NewRole("scheduled consumer", func(p *redistest.Parent) error {
	c, args := childOf(p)
	epoch = time.Unix(0, must(strconv.ParseInt(args[0], 10, 64)))
	p.Say("ready")
	for i := range uint64(2) {
		w := &worker{client: c, Rand: rand.New(rand.NewPCG(must(strconv.ParseUint(args[1], 10, 64)), i))}
		go func() {
			for ; ; time.Sleep(w.upTo(40 * time.Millisecond)) {
				_ = handleScheduled(ctx, w, func(e ...event) { p.Say("%s %d %d %d", e[0].kind, e[0].message, e[0].from, e[0].to) })
			}
		}()
	}
	p.Next()
	return nil
})

func TestSoakScheduledConsumersAreKilledAndFrozen(t *testing.T) {
	parallel(t)
	defer report(t)
	soak(t, func(t *testing.T, seed uint64, rage func()) {
		s, random := newSite(t, standalone(t), stormLease/2), rand.New(rand.NewPCG(seed, 0))
		load, producer := new(schedulingLoad), s.steady()
		spawn := func() *redistest.Child {
			child := s.spawn(scheduledConsumerRole, fmt.Sprint(epoch.UnixNano()), fmt.Sprint(random.Uint64()))
			child.Expect("ready")
			return child
		}
		kill := func(child *redistest.Child) {
			child.Kill()
			for _, line := range child.Rest() {
				var e event
				must(fmt.Sscan(line, &e.kind, &e.message, &e.from, &e.to))
				load.add(e)
			}
		}

		raging, calm := context.WithCancel(ctx)
		var timer sync.WaitGroup
		timer.Go(func() {
			defer calm()
			rage()
		})
		children := []*redistest.Child{spawn(), spawn()}
		for round := 0; round < 2 || raging.Err() == nil || must(producer.ended().Len(ctx)) == 0; round++ {
			for must(producer.scheduled().Len(ctx)) < 4*scheduledKeys {
				check(load.offer(ctx, producer))
			}
			time.Sleep(time.Duration(random.Int64N(int64(s.lease))))
			if i := random.IntN(len(children)); round%2 == 0 {
				kill(children[i])
				children[i] = spawn()
			} else {
				children[i].Pause()
				time.Sleep(s.lease * 3 / 2)
				children[i].Resume()
			}
		}
		timer.Wait()
		for _, child := range children {
			kill(child)
		}
		load.verify(t, s)
	})
}
