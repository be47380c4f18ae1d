package schedule_test

import (
	"os"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/schedule"
)

// Each of these times of day is skipped or repeated once a year, or both.
var nightly = map[string]schedule.Config{
	"Berlin":           {Cron: "30 2 * * *", Zone: "Europe/Berlin"},
	"Santiago":         {Cron: "0 0 * * *", Zone: "America/Santiago"},
	"Santiago, late":   {Cron: "30 23 * * *", Zone: "America/Santiago"},
	"Lord Howe":        {Cron: "15 2 * * *", Zone: "Australia/Lord_Howe"},
	"Lord Howe, early": {Cron: "45 1 * * *", Zone: "Australia/Lord_Howe"},
}

// The clock moves from noon to noon, and from hour to hour when the zone's offset changes. Unless
// $RGEN_SOAK is set, it leaps over most of the other days, which the latest tick then stands for.
func TestAYearOfNights(t *testing.T) {
	for name, config := range nightly {
		t.Run(name, func(t *testing.T) {
			r, midnight := advancing(t)
			zone, s := must.Get(time.LoadLocation(config.Zone)), r.handle(config)
			noon := func(days int) time.Time {
				return time.Date(midnight.Year(), midnight.Month(), midnight.Day()+2+days, 12, 0, 0, 0, zone)
			}
			r.advanceTo(noon(0))
			r.start(config, nil)
			changes := 0
			for days := range 372 {
				from, to := noon(days), noon(days+1)
				changing := to.Sub(from) != day
				if !changing && noon(days+2).Sub(to) == day && days%30 != 0 && os.Getenv("RGEN_SOAK") == "" {
					continue
				}
				if changing {
					changes++
					for at := from.Add(11 * time.Hour); at.Before(from.Add(17 * time.Hour)); at = at.Add(30 * time.Minute) {
						r.advanceTo(at)
						r.awaitLook()
						r.awaitLook()
						r.awaitIdle(s)
					}
				}
				r.advanceTo(to)
				got := r.next()
				if !got.After(from) || got.After(to) || got.Location().String() != config.Zone {
					t.Fatalf("the night after %v has the tick of %v", from, got)
				}
				r.awaitIdle(s)
			}
			if changes < 2 {
				t.Errorf("the clocks changed %d times", changes)
			}
		})
	}
}

func TestLongOutageIsCaughtUpOneTickAtATime(t *testing.T) {
	r, midnight := advancing(t)
	config := schedule.Config{Every: time.Second, Missed: schedule.All}
	s := r.handle(config)
	r.start(config, nil)()
	first := must.Get(s.Status(r.ctx)).Next
	for len(r.ticks) > 0 {
		r.next()
	}
	left := must.Get(s.Len(r.ctx))
	r.advanceTo(midnight.Add(31 * day))
	handler, open := gate()
	r.start(config, handler)
	for i := -left; i < 20; i++ {
		r.expect(first.Add(time.Duration(i) * time.Second))
		r.equal(must.Get(s.Len(r.ctx)), 1)
		open()
	}
	for range 50 {
		open()
	}
}

func TestLatestOfMillionsOfTicksIsFoundAtOnce(t *testing.T) {
	r, midnight := advancing(t)
	config := schedule.Config{Cron: "* * * 1-11 *"}
	r.start(config, nil)()
	advent := time.Date(midnight.Year()+10, time.December, 1, 0, 0, 0, 0, time.UTC)
	r.advanceTo(advent.Add(10 * day))
	r.start(config, nil)
	r.expect(advent.Add(-time.Minute))
}
