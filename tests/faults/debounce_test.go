package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

// versions is how many values a key of the debounced queue has. A higher one is newer.
const versions = 1000

// debounced returns a queue in which each failure and each crash is a death.
func (c *client) debounced() queue.Queue[int64] {
	return queue.New(c.Client, c.name("Debounced"), queue.Config[int64]{
		Lease: c.lease, MaxAttempts: 1, Failures: true,
		OrderBy: func(n int64) any { return n / versions }, DebounceFor: 10 * time.Millisecond, DebounceMax: 50 * time.Millisecond,
	})
}

// runs has the values of the debounced queue in the order in which they were settled.
func (c *client) runs() collection.List[int64] {
	return collection.NewList(c.Client, c.name("Runs"), collection.ListConfig[int64]{})
}

// debounceState counts what waits, what is leased, the dead letters and the failures. On a full server a failure
// stands in for its letter.
func debounceState(c *client) any {
	n := counts(c.debounced())
	failures := queue.FailuresOf(c.debounced())
	for _, failure := range all(failures.Peek(ctx, queue.StateReady)) {
		if strings.HasSuffix(failure.ID, ";") {
			n[3]++
		}
	}
	return fmt.Sprint(n[0]+n[1], n[2], n[3], must(failures.Len(ctx)))
}

func (f *fixture) takeDebounced() {
	must(f.debounced().Offer(ctx, 1))
	f.delivery = must(f.debounced().Take(f.ctx))
}

var debounceFamilies = []family{
	{func(f *fixture) { f.takeDebounced(); must(f.debounced().Offer(ctx, 2)) }, debounceState, []write{
		{"Queue.OfferAll with debounce", func(f *fixture) outcome {
			return done(f.debounced().OfferAll(f.ctx, []int64{3, versions}))
		}, "", "2 1 0 0", 0},
		{"Client.Atomic with a debounced Offer", func(f *fixture) outcome {
			return out(f.Atomic(f.ctx, func(tx *runtime.Tx) {
				f.delivery.In(tx).Ack()
				f.debounced().In(tx).Offer(3, queue.ID("x"))
			}))
		}, "", "1 0 0 0", 0},
		{"Delivery.Release of an outdated message", func(f *fixture) outcome { return out(f.delivery.Release(f.ctx)) }, "", "1 0 0 0", frees},
	}},
	{(*fixture).takeDebounced, debounceState, []write{
		{"Delivery.Nack with failures", func(f *fixture) outcome { return out(f.delivery.Nack(f.ctx, errHandler)) }, "", "0 0 1 1", frees},
	}},
	{func(f *fixture) {
		f.takeDebounced()
		check(f.delivery.Nack(ctx, errHandler))
		f.letter = all(f.debounced().DeadLetters(ctx))[0]
	}, debounceState, []write{
		{"Queue.RequeueDead with debounce", func(f *fixture) outcome {
			return out(f.debounced().RequeueDead(f.ctx, f.letter))
		}, "true", "1 0 0 1", frees},
	}},
	{func(f *fixture) { // as a death on a full server leaves it
		failures := queue.FailuresOf(f.debounced())
		must(failures.Offer(ctx, queue.Failure[int64]{ID: "a", Value: 1, Attempts: 1}, queue.ID("a@1;")))
		f.failure = must(failures.Take(f.ctx))
	}, debounceState, []write{
		{"Delivery.Ack of a failure that holds its letter", func(f *fixture) outcome { return out(f.failure.Ack(f.ctx)) }, "", "0 0 1 0", frees},
	}},
}

// debounceLoad offers the versions of keys one after another, and settles messages in every way.
type debounceLoad struct {
	journal[int64] // the values whose offers were confirmed
	keys           atomic.Int64
}

func (l *debounceLoad) step(w *worker) error {
	ctx, cancel := w.bounded()
	defer cancel()
	first := versions * l.keys.Add(1) // an offer that has failed may still arrive, so no other may follow it
	for value := first; value < first+4; value++ {
		if _, err := w.debounced().Offer(ctx, value); err != nil {
			return err
		}
		l.add(value)
		time.Sleep(w.upTo(30 * time.Millisecond))
		ds, err := w.debounced().PollN(ctx, 2)
		for _, d := range ds {
			if w.IntN(2) == 0 && d.Value == value { // so that a newer value comes during the run
				value++
				_, offerErr := w.debounced().Offer(ctx, value)
				if err = errors.Join(err, offerErr); offerErr == nil {
					l.add(value)
				}
			}
			w.work(d.Context())
			err = errors.Join(err, w.endRun(ctx, d, w.IntN(4)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// endRun notes a run together with its ack, its death or a snooze.
func (c *client) endRun(ctx context.Context, d *queue.Delivery[int64], how int) error {
	err := c.Atomic(ctx, func(tx *runtime.Tx) {
		c.runs().In(tx).Append(d.Value)
		switch how {
		case 0:
			d.In(tx).Nack(errHandler)
		case 1:
			d.In(tx).Nack(queue.Snooze(time.Millisecond))
		default:
			d.In(tx).Ack()
		}
	})
	if err != nil {
		_ = d.Release(ctx) // it fails if the commit was applied after all
	}
	return err
}

func (l *debounceLoad) verify(t *testing.T, s *site) {
	s.tweaks = nil
	accepted(t, "debounce", l.entries, s.steady().settleDebounced(t, l.entries))
}

// settleDebounced drains the debounced queue. It checks that no value ran after a newer one, that the newest
// of each key ran or died, and that each death was told once.
func (c *client) settleDebounced(t *testing.T, offered []int64) error {
	q := c.debounced()
	eventually(t, "messages left", 0, func() int {
		for _, d := range must(q.PollN(ctx, 100)) {
			check(c.endRun(ctx, d, 2))
		}
		return must(q.Len(ctx))
	})
	newest, died, told := map[int64]int64{}, map[string]int64{}, map[string]int64{}
	for _, value := range all(c.runs().All(ctx)) {
		if value < newest[value/versions] {
			return fmt.Errorf("%d ran after %d", value, newest[value/versions])
		}
		newest[value/versions] = value
	}
	for _, letter := range all(q.DeadLetters(ctx)) {
		died[letter.ID], newest[letter.Value/versions] = letter.Value, max(newest[letter.Value/versions], letter.Value)
	}
	if i := slices.IndexFunc(offered, func(value int64) bool { return value > newest[value/versions] }); i >= 0 {
		return fmt.Errorf("%d was lost", offered[i])
	}
	failures := all(queue.FailuresOf(q).Peek(ctx, queue.StateReady))
	for _, failure := range failures {
		told[failure.Value.ID] = failure.Value.Value
	}
	if t.Logf("%d deaths", len(died)); len(failures) != len(died) || !maps.Equal(told, died) {
		return fmt.Errorf("%d failures tell of %v, but %v died", len(failures), told, died)
	}
	return nil
}

// debouncedRole holds two messages until it is told to go on, and works on the others meanwhile.
var debouncedRole = redistest.NewRole("debounced", func(p *redistest.Parent) error {
	c, _ := childOf(p)
	must(c.debounced().Take(ctx))
	held := must(c.debounced().Take(ctx))
	go func() {
		check(c.debounced().Consume(ctx, func(ctx context.Context, d *queue.Delivery[int64]) error {
			time.Sleep(rand.N(5 * time.Millisecond))
			return c.endRun(ctx, d, rand.N(4))
		}, queue.Concurrency(2)))
	}()
	p.Say("holding")
	p.Next()
	p.Say(fmt.Sprint("lost ", errors.Is(c.endRun(ctx, held, 2), queue.ErrLost)))
	return nil
})

func TestSoakDebouncedWorkersThatAreKilledOrFrozen(t *testing.T) {
	parallel(t)
	defer report(t)
	soak(t, func(t *testing.T, seed uint64, _ func()) {
		s, random := newSite(t, standalone(t), stormLease), rand.New(rand.NewPCG(seed, 0))
		c := s.steady()
		var offered []int64
		offer := func() {
			for range 30 {
				offered = append(offered, versions*random.Int64N(4)+int64(len(offered)+1))
				must(c.debounced().Offer(ctx, offered[len(offered)-1]))
				time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
			}
		}
		// Of the two messages that a child holds, one gets newer values and the other has to die.
		start := func(lone int64) *redistest.Child {
			offered = append(offered, int64(len(offered)+1), lone)
			must(c.debounced().OfferAll(ctx, offered[len(offered)-2:]))
			child := s.spawn(debouncedRole)
			child.Expect("holding")
			offer()
			return child
		}
		start(5 * versions).Kill()
		check(c.settleDebounced(t, offered))
		frozen := start(6 * versions)
		frozen.Pause()
		offer()
		check(c.settleDebounced(t, offered))
		frozen.Resume()
		frozen.Send("go on")
		frozen.Expect("lost true")
		check(c.settleDebounced(t, offered))
		crashes := slices.DeleteFunc(all(c.debounced().DeadLetters(ctx)), func(l queue.DeadLetter[int64]) bool { return l.Value < 5*versions })
		equal(t, "deaths of the lone messages", len(crashes), 2)
	})
}
