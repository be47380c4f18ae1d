package faults

import (
	"context"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/schedule"
)

func TestEditOfAScheduleLosesNoTickThoughItsReplyIsLost(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		c := s.connect()
		consume := func(sched schedule.Schedule, until func() bool) {
			consuming, stop := context.WithCancel(patient(t))
			defer stop()
			ended := background(func() (bool, error) { return true, sched.Consume(consuming, c.commitTick) })
			eventually(t, "the consumer has done its part", true, until)
			stop()
			must(ended())
		}
		status := func() schedule.Status { return must(c.schedule().Status(ctx)) }

		// The same ticks under another definition, of which a pause leaves a backlog.
		check(c.schedule().Pause(ctx))
		var first time.Time
		consume(schedule.New(c.Client, c.name("Schedule"), schedule.Config{Every: tickEvery, Lease: c.lease}), func() bool {
			st := status()
			first = st.Next.Add(-st.Overdue.Truncate(tickEvery))
			return st.Overdue > 0
		})
		// Only the install names both definitions.
		from, to := redistest.Containing("missed latest"), redistest.Containing("missed all")
		trap := c.proxy.DropReply(func(cmd redistest.Command) bool { return from(cmd) && to(cmd) })
		check(c.schedule().Resume(ctx))
		consume(c.schedule(), func() bool { return status().Last.After(first) })
		equal(t, "the reply was dropped", trap.Release(), true)
		check(s.steady().settleTicks(t))
		equal(t, "the first tick", all(c.ticksDone().All(ctx))[0], first.UnixMilli())
	})
}
