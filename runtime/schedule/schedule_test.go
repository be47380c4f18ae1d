package schedule_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/schedule"
)

var hourly = schedule.Config{Every: time.Hour}

func TestEachTickRunsOnceAmongProcessesThatComeAndGo(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		const every = 100 * time.Millisecond
		var (
			r       = newRig(t, rdb)
			config  = schedule.Config{Every: every, Missed: schedule.All}
			running atomic.Int32
			stops   []func()
		)
		handler := func(_ context.Context, d *tick) error {
			defer running.Add(-1)
			if running.Add(1) > 1 || d.Value.After(r.now()) {
				t.Errorf("the tick of %v runs early, or beside another", d.Value)
			}
			return nil
		}
		began := r.now()
		for range 4 {
			stops = append(stops, r.start(config, handler))
		}
		first := r.next()
		if !first.After(began) || first.UnixMilli()%every.Milliseconds() != 0 {
			t.Fatalf("the first tick after %v is %v", began, first)
		}
		for i := 1; i < 16; i++ {
			if r.expect(first.Add(time.Duration(i) * every)); i%4 == 0 {
				stops[i/4]()
				r.start(config, handler)
			}
		}
	})
}

func TestRestartsNeitherDoubleNorSkipNorPutOffATick(t *testing.T) {
	r, midnight := advancing(t)
	daily := schedule.Config{Every: day}
	for hour := 5; hour <= 50; hour += 5 {
		stop := r.start(daily, nil)
		if hour == 30 {
			r.expect(midnight.Add(day)) // it fell due between two processes
		}
		stop()
		r.advanceTo(midnight.Add(time.Duration(hour) * time.Hour))
	}
	r.start(daily, nil)
	r.expect(midnight.Add(2 * day))
}

func TestTicksThatAreMissed(t *testing.T) {
	for missed, want := range map[schedule.Missed][]int{schedule.Latest: {4}, schedule.All: {2, 3, 4}, schedule.Skip: nil} {
		config := schedule.Config{Every: time.Hour, Missed: missed}
		check := func(r *rig, midnight time.Time) {
			r.expect(hours(midnight, want...)...)
			r.awaitIdle(r.handle(config))
			r.awaitLook()
			r.awaitLook()
			r.advanceTo(midnight.Add(5 * time.Hour))
			r.expect(hours(midnight, 5)...)
		}
		t.Run(fmt.Sprint("during a run ", missed), func(t *testing.T) {
			r, midnight := advancing(t)
			handler, open := gate()
			r.start(config, handler)
			r.start(config, handler)
			for hour := 1; hour <= 4; hour++ {
				if r.advanceTo(hours(midnight, hour)[0]); hour == 1 {
					r.expect(hours(midnight, 1)...)
				}
				r.awaitLook()
			}
			r.equal(len(r.ticks), 0)
			for range 5 {
				open()
			}
			check(r, midnight)
		})
		t.Run(fmt.Sprint("with no consumer ", missed), func(t *testing.T) {
			r, midnight := advancing(t)
			r.advanceTo(midnight.Add(90 * time.Minute))
			r.start(config, nil)()
			r.advanceTo(midnight.Add(4*time.Hour + time.Second))
			r.start(config, nil)
			check(r, midnight)
		})
	}
}

func TestFailedTickHoldsNothingUp(t *testing.T) {
	r, midnight := advancing(t)
	config := schedule.Config{Every: time.Hour, Backoff: 200 * time.Minute, MaxAttempts: 2, Timeout: time.Minute}
	s := r.handle(config)
	r.start(config, func(_ context.Context, d *tick) error {
		switch d.Value.Hour() {
		case 1:
			return errBoom
		case 2:
			return queue.Permanent(errBoom)
		case 3:
			panic("oh no")
		}
		return nil
	})
	for _, at := range hours(midnight, 1, 2, 3, 4) {
		r.advanceTo(at)
		r.expect(at)
		r.awaitIdle(s)
	}
	stats := must.Get(s.Stats(r.ctx))
	r.equal([]int{stats.Delayed, stats.Dead}, []int{2, 1})
}

func TestRetryDoesNotOverlapALaterRun(t *testing.T) {
	r, midnight := advancing(t)
	config := schedule.Config{Every: time.Hour, Backoff: 70 * time.Minute}
	wait, open := gate()
	r.start(config, func(ctx context.Context, d *tick) error {
		if d.Value.Hour() == 1 && d.Attempt == 1 {
			return errBoom
		}
		return wait(ctx, d)
	})
	s := r.handle(config)
	r.advanceTo(hours(midnight, 1)[0])
	r.expect(hours(midnight, 1)...)
	r.awaitIdle(s)
	r.advanceTo(hours(midnight, 2)[0])
	r.expect(hours(midnight, 2)...)
	r.server.Advance(40 * time.Minute)
	if _, ok, err := s.Poll(r.ctx); ok || err != nil || len(r.ticks) > 0 {
		t.Fatalf("the retry could start: %v", err)
	}
	open()
	open()
	r.expect(hours(midnight, 1)...)
}

func TestEarlyWakeUpsOfferNothing(t *testing.T) {
	r, midnight := advancing(t)
	r.start(hourly, nil)
	for range 5 {
		r.server.Advance(10 * time.Minute)
		r.awaitLook()
	}
	r.equal(must.Get(r.handle(hourly).Status(r.ctx)).Last, time.Time{})
	r.advanceTo(hours(midnight, 1)[0])
	r.expect(hours(midnight, 1)...)
}

func TestLastConsumerToStartDefinesTheSchedule(t *testing.T) {
	r, midnight := advancing(t)
	var (
		old        = schedule.Config{Cron: "0 2 * * *"}
		s          = r.handle(schedule.Config{})
		definition = func() string { return must.Get(s.Status(r.ctx)).Definition }
	)
	r.start(old, nil)
	r.advanceTo(hours(midnight, 2)[0])
	r.expect(hours(midnight, 2)...)
	r.advanceTo(hours(midnight, 12)[0])
	r.awaitLook()

	// Today's 03:00 was before the new definition's time, and tomorrow's 02:00 is after the old one's.
	stop := r.start(schedule.Config{Cron: "0  3 * * *", Missed: schedule.All, Lease: 10 * day}, nil)
	r.equal(definition(), "cron 0 3 * * * in UTC; missed all")
	r.equal(must.Get(s.Status(r.ctx)).Next, hours(midnight, 27)[0])
	r.server.Advance(time.Hour) // may let the old one take over, as an outage would
	r.awaitLook()
	r.eventually("the later one is in charge", func() bool {
		r.server.Advance(time.Millisecond)
		return strings.HasPrefix(definition(), "cron 0 3")
	})

	stop()
	r.server.Advance(16 * time.Second)
	r.eventually("the old one takes over", func() bool { return definition() == "cron 0 2 * * * in UTC; missed latest" })
	r.advanceTo(hours(midnight, 26)[0])
	r.expect(hours(midnight, 26)...)
}

func TestDefinitionThatIsStillSeenIsNotTakenOver(t *testing.T) {
	r, midnight := advancing(t)
	r.start(schedule.Config{Every: time.Minute, Lease: day}, nil)
	r.start(hourly, nil)
	for range 3 {
		r.server.Advance(10 * time.Minute)
		r.awaitLook()
	}
	r.advanceTo(hours(midnight, 1)[0])
	r.expect(hours(midnight, 1)...)
}

func TestStatusAndTrigger(t *testing.T) {
	r, midnight := advancing(t)
	s := r.handle(schedule.Config{})
	r.equal(must.Get(s.Status(r.ctx)), schedule.Status{})
	r.equal(must.Get(r.rdb.Exists(r.ctx, stateKey).Result()), int64(0))

	handler, open := gate()
	r.start(hourly, handler)
	at := hours(midnight, 1, 2)
	r.equal(must.Get(s.Status(r.ctx)), schedule.Status{Definition: "every 1h0m0s; missed latest", Next: at[0]})
	r.advanceTo(at[0])
	r.expect(at[0])
	r.equal(must.Get(s.Status(r.ctx)), schedule.Status{Definition: "every 1h0m0s; missed latest", Last: at[0], Next: at[1], Running: true})

	r.server.Advance(time.Minute)
	must.Get(s.Trigger(r.ctx))
	open()
	open()
	if extra := r.next(); extra.Before(at[0].Add(time.Minute)) || extra.After(r.now()) {
		t.Errorf("the extra tick is for %v", extra)
	}
	r.awaitIdle(s)
	if got := must.Get(s.Status(r.ctx)); got.Last != at[0] || got.Next != at[1] || got.Finished.Before(at[0]) || got.Running {
		t.Errorf("got %+v", got)
	}
}

func TestConsumeExplainsWhatIsWrong(t *testing.T) {
	r, _ := advancing(t)
	handler := func(context.Context, *tick) error { return nil }
	for want, config := range map[string]schedule.Config{
		"either Cron or Every": {Cron: "* * * * *", Every: time.Hour},
		"never fires":          {Cron: "0 0 30 2 *"},
		"unknown time zone":    {Cron: "0 0 * * *", Zone: "Europe/Berlim"},
		"has a Zone":           {Every: time.Hour, Zone: "UTC"},
		"at least 100ms":       {Every: time.Millisecond},
		"Latest, All or Skip":  {Every: time.Hour, Missed: 3},
		"a lease is at least":  {Every: time.Hour, Lease: -1},
	} {
		if err := r.handle(config).Consume(r.ctx, handler); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := (schedule.Schedule{}).Consume(r.ctx, handler); !strings.Contains(fmt.Sprint(err), "no client") {
		t.Errorf("a zero handle gave %v", err)
	}
	r.rdb.Set(r.ctx, stateKey, "a string", 0)
	if err := r.handle(hourly).Consume(r.ctx, handler); !strings.Contains(fmt.Sprint(err), "WRONGTYPE") {
		t.Errorf("got %v", err)
	}
}

func TestConsumeEndsWithItsClient(t *testing.T) {
	r, _ := advancing(t)
	c := must.Get(runtime.New(r.rdb))
	err := schedule.New(c, runtime.Name{Object: "Nightly"}, schedule.Config{Every: 100 * time.Millisecond}).
		Consume(r.ctx, func(context.Context, *tick) error { return c.Close() })
	if !errors.Is(err, runtime.ErrClosed) {
		t.Fatalf("got %v", err)
	}
}

func TestIdleScheduleCostsAboutOneScriptASecond(t *testing.T) {
	t.Parallel()
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	newRig(t, rdb).start(schedule.Config{Every: 1000 * day}, nil)
	scripts, began := proxy.Count(redistest.Scripts), time.Now()
	time.Sleep(3 * time.Second)
	if n, most := scripts(), 4+int(1.2*time.Since(began).Seconds()); n > most { // some load the scripts
		t.Errorf("%d scripts ran, want at most %d", n, most)
	}
}

func TestTickIsSkippedEvenIfTheHandlerOutlivesItsAck(t *testing.T) {
	r, midnight := advancing(t)
	var (
		config     = schedule.Config{Every: time.Hour, Missed: schedule.Skip, Lease: day}
		s          = r.handle(config)
		wait, open = gate()
		first      = make(chan *tick, 1)
	)
	r.start(config, func(ctx context.Context, d *tick) error {
		if d.Value.Hour() != 1 {
			return nil
		}
		first <- d
		return wait(ctx, d)
	})
	defer open()
	r.advanceTo(hours(midnight, 1)[0])
	r.expect(hours(midnight, 1)...)
	r.advanceTo(hours(midnight, 2)[0])
	for range 3 {
		r.awaitLook()
	}
	r.equal((<-first).Ack(r.ctx), nil)
	for range 3 {
		r.awaitLook()
	}
	r.equal(must.Get(s.Status(r.ctx)).Last, hours(midnight, 1)[0])
	r.advanceTo(hours(midnight, 3)[0])
	r.expect(hours(midnight, 3)...)
}

func TestConsumerWithALongLeaseIsSeenWithinTheDefaultOne(t *testing.T) {
	r, _ := advancing(t)
	r.start(schedule.Config{Every: day, Lease: day}, nil)
	began := r.now().UnixMilli()
	r.eventually("it is seen again", func() bool { return must.Get(r.rdb.HGet(r.ctx, stateKey, "seen").Int64()) > began+1000 })
}
