package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/schedule"
)

const tickEvery = 200 * time.Millisecond

type tickDelivery = queue.Delivery[time.Time]

func (c *client) schedule() schedule.Schedule {
	return schedule.New(c.Client, c.name("Schedule"), schedule.Config{
		Every: tickEvery, Missed: schedule.All, Lease: c.lease, MaxAttempts: queue.Unlimited, Backoff: time.Millisecond, MaxBackoff: time.Millisecond,
	})
}

// ticksDone lists the ticks whose acks were committed. One that was offered twice would be there twice.
func (c *client) ticksDone() collection.List[int64] {
	return collection.NewList(c.Client, c.name("Ticks"), collection.ListConfig[int64]{})
}

func (c *client) commitTick(ctx context.Context, d *tickDelivery) error {
	return c.Atomic(ctx, func(tx *runtime.Tx) {
		d.In(tx).Ack()
		c.ticksDone().In(tx).Append(d.Value.UnixMilli())
	})
}

// settleTicks runs the schedule until it has caught up, and checks that it did each tick once.
func (c *client) settleTicks(t *testing.T) error {
	s, until := c.schedule(), time.Now()
	consuming, stop := context.WithCancel(ctx)
	defer stop()
	consume := background(func() (bool, error) { return true, s.Consume(consuming, c.commitTick) })
	// A long storm leaves a long backlog, so only a standstill is a failure.
	for last := must(s.Status(ctx)).Last; !last.After(until); last = must(s.Status(ctx)).Last {
		eventually(t, "the schedule catches up", true, func() bool { return must(s.Status(ctx)).Last.After(last) })
	}
	stop()
	must(consume())
	eventually(t, "ticks that are left", 0, func() int {
		for _, d := range must(s.PollN(ctx, 1)) {
			check(c.commitTick(ctx, d))
		}
		return must(s.Len(ctx))
	})
	done := slices.Sorted(slices.Values(all(c.ticksDone().All(ctx))))
	for i, at := range done {
		if at != done[0]+int64(i)*tickEvery.Milliseconds() {
			return fmt.Errorf("tick %d is doubled or follows a gap: %v", i, done)
		}
	}
	if last := must(s.Status(ctx)).Last.UnixMilli(); len(done) == 0 || done[len(done)-1] != last {
		return fmt.Errorf("the ticks up to %d are %v", last, done)
	}
	return nil
}

// scheduleLoad starts and stops consumers of a schedule. Its journal has when each run was certainly leased.
type scheduleLoad struct{ journal[[2]int64] }

var errNoTick = fmt.Errorf("no tick came: %w", context.DeadlineExceeded)

func (l *scheduleLoad) step(w *worker) error {
	consuming, cancel := context.WithTimeout(w.ctx, w.upTo(w.allow(time.Second)))
	defer cancel()
	var ran atomic.Bool
	err := w.schedule().Consume(consuming, func(ctx context.Context, d *tickDelivery) error {
		ran.Store(true)
		from := now()
		if to := w.work(ctx); to != 0 {
			l.add([2]int64{from, to})
		}
		if w.IntN(10) == 0 {
			return errHandler
		}
		return w.commitTick(ctx, d)
	})
	if err == nil && !ran.Load() {
		return errNoTick
	}
	return err
}

func (l *scheduleLoad) verify(t *testing.T, s *site) {
	s.lease, s.tweaks = longLease, nil
	err := s.direct().settleTicks(t)
	slices.SortFunc(l.entries, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
	for i := 1; i < len(l.entries); i++ {
		if l.entries[i][0] < l.entries[i-1][1] {
			err = errors.Join(err, fmt.Errorf("the runs %v and %v overlap", l.entries[i-1], l.entries[i]))
		}
	}
	accepted(t, "schedule", l.entries, err)
}

// scheduleRole consumes a schedule, and reports each run before it commits.
var scheduleRole = redistest.NewRole("schedule", func(p *redistest.Parent) error {
	c, _ := childOf(p)
	return c.schedule().Consume(ctx, func(ctx context.Context, d *tickDelivery) error {
		p.Say("running")
		time.Sleep(rand.N(5 * time.Millisecond))
		return c.commitTick(ctx, d)
	})
})

func TestSoakScheduleConsumersThatAreKilledOrFrozen(t *testing.T) {
	parallel(t)
	defer report(t)
	soak(t, func(t *testing.T, seed uint64, _ func()) {
		s, random := newSite(t, standalone(t), stormLease), rand.New(rand.NewPCG(seed, 0))
		frozen := s.spawn(scheduleRole)
		frozen.Expect("running")
		for range 3 {
			frozen.Pause()
			child := s.spawn(scheduleRole)
			child.Expect("running")
			frozen.Resume()
			time.Sleep(time.Duration(random.Int64N(int64(tickEvery))))
			child.Kill()
		}
		frozen.Kill()
		check(s.steady().settleTicks(t))
	})
}

func TestTickIsOfferedOnceThoughItsRequestIsLostOrLate(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		c := s.connect()
		consuming, stop := context.WithCancel(patient(t))
		defer stop()
		consume := background(func() (bool, error) { return true, c.schedule().Consume(consuming, c.commitTick) })
		writesState, offers := redistest.Containing("/schedule"), redistest.Containing("/pending")
		for _, match := range []redistest.Match{
			func(cmd redistest.Command) bool { return writesState(cmd) && offers(cmd) },
			func(cmd redistest.Command) bool { return writesState(cmd) && !offers(cmd) },
		} {
			c.proxy.DropReply(match).Wait()
			late := c.proxy.HoldRequest(match)
			late.Wait()
			witness := s.direct().ticksDone()
			before := must(witness.Len(ctx))
			eventually(t, "later ticks are done", true, func() bool { return must(witness.Len(ctx)) > before+1 })
			late.Deliver()
		}
		stop()
		must(consume())
		check(s.steady().settleTicks(t))
	})
}

func TestLostReplyToTrigger(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		c := newSite(t, top, longLease).connect()
		trap := c.proxy.DropReply(redistest.Containing(":resend:"))
		must(c.schedule().Trigger(ctx))
		equal(t, "the reply was dropped", trap.Release(), true)
		equal(t, "ticks", must(c.schedule().Len(ctx)), 1)
	})
}
