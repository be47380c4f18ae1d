package schedule_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/schedule"
)

// The first two ticks come back for ever, and each runs until the other is ready again.
func TestRetriesHoldUpNoTick(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]error{"error": errBoom, "snooze": queue.Snooze(100 * time.Millisecond)} {
		for _, missed := range []schedule.Missed{schedule.Latest, schedule.All, schedule.Skip} {
			t.Run(fmt.Sprint(name, " ", missed), func(t *testing.T) {
				t.Parallel()
				var (
					r       = newRig(t, redistest.Start(t).Client(t))
					failing = map[string]bool{}
					seen    = map[time.Time]bool{}
					mu      sync.Mutex
				)
				r.start(schedule.Config{
					Every: 200 * time.Millisecond, Missed: missed,
					MaxAttempts: queue.Unlimited, Backoff: 100 * time.Millisecond, MaxBackoff: 100 * time.Millisecond,
				}, func(_ context.Context, d *tick) error {
					mu.Lock()
					defer mu.Unlock()
					if len(failing) == 2 && !failing[d.ID] {
						return nil
					}
					failing[d.ID] = true
					time.Sleep(150 * time.Millisecond)
					return failure
				})
				for len(seen) < 5 {
					seen[r.next()] = true
				}
			})
		}
	}
}

func TestTickThatFallsDueDuringARetryWaitsAndIsNotSkipped(t *testing.T) {
	r, midnight := advancing(t)
	config := schedule.Config{Every: time.Hour, Missed: schedule.Skip, Backoff: time.Minute, Lease: day}
	s := r.handle(config)
	wait, open := gate()
	stop := r.start(config, func(ctx context.Context, d *tick) error {
		if d.Attempt > 1 {
			return wait(ctx, d)
		}
		if d.Value.Hour() == 1 {
			return errBoom
		}
		return nil
	})
	defer open()
	at := hours(midnight, 1, 2)
	r.advanceTo(at[0])
	r.expect(at[0])
	r.awaitIdle(s)
	r.server.Advance(30 * time.Minute)
	r.expect(at[0])
	r.advanceTo(at[1])
	r.eventually("the tick is offered", func() bool { return must.Get(s.Status(r.ctx)).Last.Equal(at[1]) })
	r.equal(len(r.ticks), 0)
	open()
	r.expect(at[1])
	r.awaitIdle(s)
	stop()

	// A retry does not hide that nobody offers ticks.
	must.Get(s.Trigger(r.ctx))
	r.equal(must.Get(s.Take(r.ctx)).Nack(r.ctx, errBoom), nil)
	r.server.Advance(30 * time.Minute)
	retry := must.Get(s.Take(r.ctx))
	r.advanceTo(hours(midnight, 4)[0])
	if got := must.Get(s.Status(r.ctx)); !got.Running || got.Overdue < time.Hour {
		t.Errorf("got %+v", got)
	}
	r.equal(retry.Ack(r.ctx), nil)
}

func TestTickWaitsForATriggeredRun(t *testing.T) {
	r, midnight := advancing(t)
	s := r.handle(hourly)
	handler, open := gate()
	r.start(schedule.Config{Every: time.Hour, Lease: day}, handler)
	must.Get(s.Trigger(r.ctx))
	r.next()
	for _, at := range hours(midnight, 1, 2) {
		r.advanceTo(at)
		r.awaitLook()
		r.awaitLook()
	}
	open()
	open()
	r.expect(hours(midnight, 2)...)
}

func TestEveryTickOfAPauseFollowsMissed(t *testing.T) {
	for missed, want := range map[schedule.Missed][]int{schedule.Latest: {2}, schedule.All: {1, 2}, schedule.Skip: nil} {
		t.Run(fmt.Sprint(missed), func(t *testing.T) {
			r, midnight := advancing(t)
			config := schedule.Config{Every: time.Hour, Missed: missed, Lease: day}
			s := r.handle(config)
			r.start(config, nil)
			r.equal(s.Pause(r.ctx), nil)
			for _, at := range hours(midnight, 1, 2) {
				r.advanceTo(at)
				r.awaitLook()
				r.awaitLook()
			}
			r.equal(s.Resume(r.ctx), nil)
			r.expect(hours(midnight, want...)...)
			r.awaitIdle(s)
			r.advanceTo(hours(midnight, 3)[0])
			r.expect(hours(midnight, 3)...)
		})
	}
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestSkippedTicksAreLoggedAndObservedOnce(t *testing.T) {
	for missed, want := range map[schedule.Missed]int{schedule.Latest: 2, schedule.Skip: 3} {
		t.Run(fmt.Sprint(missed), func(t *testing.T) {
			r, midnight := advancing(t)
			config := schedule.Config{Cron: "0 2 * * *", Missed: missed}
			logged, events := make(lines, 100), make(chan runtime.Event, 100)
			r.options = []runtime.Option{
				runtime.Logger(slog.New(slog.NewTextHandler(logged, nil))),
				runtime.Observe(runtime.Hooks{Event: func(e runtime.Event) {
					if e.Type == runtime.TicksSkipped {
						events <- e
					}
				}}),
			}
			r.start(config, nil)()
			r.advanceTo(hours(midnight, 60)[0])
			stops := []func(){r.start(config, nil), r.start(config, nil)}
			r.eventually("the skip is logged", func() bool { return len(logged) > 0 })
			if missed == schedule.Latest {
				r.expect(hours(midnight, 50)...)
			}
			r.advanceTo(hours(midnight, 74)[0])
			r.expect(hours(midnight, 74)...)
			for _, stop := range stops {
				stop()
			}

			r.equal(len(events), 1)
			text := fmt.Sprintf("missed %d ticks, from %s to %s", want,
				hours(midnight, 2)[0].Format(time.RFC3339), hours(midnight, 24*want-22)[0].Format(time.RFC3339))
			if e := <-events; e.Object != "Nightly" || e.Duration.Truncate(time.Hour) != 58*time.Hour || e.Err.Error() != text {
				t.Errorf("got %+v, want %q", e, text)
			}
			if line := <-logged; !strings.Contains(line, text) || !strings.Contains(line, "{Nightly}") {
				t.Errorf("got %q, want %q", line, text)
			}
		})
	}
}

func TestTicksGoOnWhenTheServerIsFull(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	config := schedule.Config{Every: 100 * time.Millisecond}
	s := r.handle(config)
	limit := func(bytes string) { r.equal(r.rdb.ConfigSet(r.ctx, "maxmemory", bytes).Err(), nil) }
	refused := func(_ string, err error) { r.Helper(); r.equal(strings.Contains(fmt.Sprint(err), "OOM"), true) }
	limit("1")
	refused(s.Offer(r.ctx, time.Now()))
	for range 2 { // as the first consumer, and as a later one
		stop, began := r.start(config, nil), r.now()
		for !r.next().After(began) {
			continue
		}
		r.next()
		stop()
	}
	must.Get(s.Trigger(r.ctx))

	// What a schedule adds to a full server is bounded.
	limit("0")
	must.Get(s.OfferAll(r.ctx, make([]time.Time, 1000)))
	limit("1")
	refused(s.Trigger(r.ctx))
}
