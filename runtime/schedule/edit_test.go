package schedule_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/schedule"
)

// clock reads a time such as "26:30", which is half past two on the day after a midnight.
func clock(midnight time.Time, text string) time.Time {
	return midnight.Add(must.Get(time.ParseDuration(strings.Replace(text, ":", "h", 1) + "m")))
}

// In each story "+CRON" starts a process, "-" stops all, "TIME" moves the clock, "=TIME" expects that
// run now, and "!TIME" expects it to be the next, and moves the clock to it.
func TestEditNeitherSkipsARunNorInventsOne(t *testing.T) {
	for name, story := range map[string]string{
		"an old process restarts between the old time and the new": "+2 2, 2:00, +3 2, 2:02.5, +2 2, !2:03, !26:02",
		"and then a new one":                "+2 2, 2:00, +3 2, 2:02.5, +2 2, +3 2, !2:03, !26:03",
		"it restarts after the run":         "+2 2, !2:02, +3 2, 2:04, +2 2, !26:02",
		"moved later after the run":         "+0 2, !2:00, 2:30, +0 3, !27:00, !51:00",
		"moved later twice":                 "+0 2, !2:00, 2:30, +0 3, 3:30, +0 23, !47:00",
		"moved later while the run is owed": "+0 2, 1:30, -, 2:30, +0 3, =2:00, !27:00",
		"two runs moved later":              "+0 2,14, !2:00, 2:30, +0 3,15, !15:00, !27:00",
		"a run added":                       "+0 2, !2:00, 2:30, +0 2,3, !3:00, !26:00",
		"moved later and then made hourly":  "+0 2, !2:00, 2:30, +0 23, 4:10, +20 *, !4:20, !5:20",
		"the new time has passed unserved":  "+0 2, !2:00, 2:30, -, 12:30, +0 3, !27:00",
		"the old time has passed unserved":  "+0 2, 1:30, -, 12:30, +0 3, =2:00, !27:00",
		"moved into the past":               "+0 3, !3:00, 26:30, +0 2, !27:00, !50:00",
		"moved into the past twice":         "+0 3, !3:00, 26:30, +0 2, 26:40, +15 2, !27:00, !50:15",
		"moved from evening to morning":     "+0 18, !18:00, 36:00, +0 3, !42:00, !51:00",
		"moved to the evening after both":   "+0 1, !1:00, 23:30, +0 23, !47:00",
		"moved earlier after both":          "+0 3, !3:00, 12:00, +0 2, !26:00, !50:00",
		"made rarer":                        "+0 *, !1:00, !2:00, 2:45, +30 2, !26:30",
		"moved later before the first tick": "4:00, +0 2, 12:00, +0 3, !27:00",
	} {
		for _, missed := range []schedule.Missed{schedule.Latest, schedule.All} {
			t.Run(fmt.Sprint(name, " ", missed), func(t *testing.T) {
				r, midnight := advancing(t)
				s := r.handle(schedule.Config{})
				var stops []func()
				for step := range strings.SplitSeq(story, ", ") {
					switch rest := step[1:]; step[0] {
					case '+':
						stops = append(stops, r.start(schedule.Config{Cron: rest + " * * *", Missed: missed, Lease: 10 * day}, nil))
					case '-':
						for _, stop := range stops {
							stop()
						}
					case '!':
						r.equal(must.Get(s.Status(r.ctx)).Next, clock(midnight, rest))
						r.advanceTo(clock(midnight, rest))
						fallthrough
					case '=':
						r.expect(clock(midnight, rest))
						r.awaitIdle(s)
					default:
						r.advanceTo(clock(midnight, step))
					}
				}
				r.equal(must.Get(r.rdb.HExists(r.ctx, stateKey, "earlier").Result()), false)
			})
		}
	}
}

func TestBacklogKeepsTheTimesOfEachDefinition(t *testing.T) {
	r, midnight := advancing(t)
	config := func(cron string) schedule.Config { return schedule.Config{Cron: cron, Missed: schedule.All} }
	s := r.handle(schedule.Config{})
	r.equal(s.Pause(r.ctx), nil)
	for i, cron := range []string{"0 2 * * *", "0 3 * * *", "0 4 * * *"} {
		r.start(config(cron), nil)()
		r.advanceTo(hours(midnight, 36+48*i)[0])
	}
	r.start(config("0 5 * * *"), nil)
	r.equal(s.Resume(r.ctx), nil)
	r.expect(hours(midnight, 2, 26, 51, 75, 100, 124)...)
	r.equal(must.Get(s.Status(r.ctx)).Next, hours(midnight, 149)[0])
}

func TestStoredDefinitionWithTwoReadingsKeepsItsTicks(t *testing.T) {
	r, midnight := advancing(t)
	r.rdb.HSet(r.ctx, stateKey, "definition", "cron 0 2 */2 * 0-6 in EST; missed all", "cursor", midnight.UnixMilli())
	r.equal(must.Get(r.handle(schedule.Config{}).Status(r.ctx)).Next.UTC(), hours(midnight, 7)[0])
	r.advanceTo(hours(midnight, 36)[0])
	r.start(schedule.Config{Cron: "0 2 * * *", Zone: "Etc/GMT+5", Missed: schedule.All}, nil)
	r.expect(hours(midnight, 7, 31)...)
}
