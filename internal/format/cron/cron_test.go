package cron_test

import (
	"archive/zip"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/format/cron"
)

func parse(t *testing.T, text, name string) (cron.Expression, *time.Location) {
	t.Helper()
	e, err := cron.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	zone, err := cron.Zone(name)
	if err != nil {
		t.Fatal(err)
	}
	return e, zone
}

func TestNext(t *testing.T) {
	const layout = "2006-01-02T15:04Z07"
	for name, c := range map[string]struct{ cron, zone, times string }{
		"day of month or of week":       {"0 0 13 * FRI", "", "2027-01-07T00:00Z 2027-01-08T00:00Z 2027-01-13T00:00Z 2027-01-15T00:00Z"},
		"a century without a leap day":  {"0 0 29 2 *", "", "2096-02-29T00:00Z 2104-02-29T00:00Z"},
		"a fifth Monday in February":    {"0 0 * 2 MON#5", "Europe/Berlin", "2072-02-29T00:00+01 2112-02-29T00:00+01"},
		"hours that wrap":               {"0 22-2/2 * * *", "", "2027-01-01T12:00Z 2027-01-01T22:00Z 2027-01-02T00:00Z 2027-01-02T02:00Z 2027-01-02T22:00Z"},
		"a step of a whole hour":        {"*/60 * * * *", "", "2027-01-01T12:00Z 2027-01-01T13:00Z"},
		"@daily":                        {"@daily", "Europe/Berlin", "2027-01-01T12:00+01 2027-01-02T00:00+01 2027-01-03T00:00+01"},
		"@weekly":                       {"@weekly", "", "2027-01-01T12:00Z 2027-01-03T00:00Z 2027-01-10T00:00Z"},
		"skipped time":                  {"30 2 * * *", "Europe/Berlin", "2027-03-27T02:30+01 2027-03-28T03:00+02 2027-03-29T02:30+02"},
		"skipped times fire as one":     {"0,30 2,3 * * *", "Europe/Berlin", "2027-03-28T01:00+01 2027-03-28T03:00+02 2027-03-28T03:30+02"},
		"repeated time":                 {"30 2 * * *", "Europe/Berlin", "2027-10-30T02:30+02 2027-10-31T02:30+02 2027-11-01T02:30+01"},
		"from within the repeated hour": {"30 2 * * *", "Europe/Berlin", "2027-10-31T02:10+01 2027-11-01T02:30+01"},
		"every hour":                    {"30 * * * *", "Europe/Berlin", "2027-10-31T01:30+02 2027-10-31T02:30+02 2027-10-31T02:30+01 2027-10-31T03:30+01"},
		"skipped day":                   {"0 12 * * *", "Pacific/Apia", "2011-12-29T12:00-10 2011-12-31T00:00+14 2011-12-31T12:00+14"},
		"end of a distant leap year":    {"0 12 * * *", "Europe/Berlin", "2040-12-30T12:00+01 2040-12-31T12:00+01 2041-01-01T12:00+01"},
	} {
		e, zone := parse(t, c.cron, c.zone)
		times := strings.Fields(c.times)
		at, err := time.Parse(layout, times[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range times[1:] {
			if at = e.Next(at, zone); at.Format(layout) != want {
				t.Errorf("%s: got %s, want %s", name, at.Format(layout), want)
			}
		}
	}
}

func TestDailyFiresOnceEachDay(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"} {
		for _, text := range []string{"0 0 * * *", "45 1 * * *", "0 2 * * *", "15 2 * * *", "30 23 * * *"} {
			e, zone := parse(t, text, name)
			at := time.Date(2026, 12, 31, 23, 59, 0, 0, zone)
			for day := 1; day <= 365; day++ {
				if at = e.Next(at, zone); at.YearDay() != day {
					t.Fatalf("%q in %s: firing %d is at %v", text, name, day, at)
				}
			}
		}
	}
}

// January 2027 begins on a Friday and ends on a Sunday. May begins on a Saturday.
func TestDaysOfAMonth(t *testing.T) {
	for text, want := range map[string]string{
		"* 1 5-1/2":           "1 3 8 10 15 17 22 24 29 31",
		"* 1 TUE-SUN/2":       "2 5 7 9 12 14 16 19 21 23 26 28 30",
		"* 1 7-2/2":           "3 5 10 12 17 19 24 26 31",
		"* 1 SAT-SUN":         "2 3 9 10 16 17 23 24 30 31",
		"* 1 */7":             "3 10 17 24 31",
		"? january Monday":    "4 11 18 25",
		"1-31/10 1 tues":      "1 5 11 12 19 21 26 31",
		"*/10 1 *":            "1 11 21 31",
		"20/5 1 ?":            "20 25 30",
		"30-2 1 *":            "1 2 30 31",
		"1,,02, 1 *":          "1 2",
		"L 2 *":               "28",
		"1,l-2 4 *":           "1 28",
		"LW 1 *":              "29",
		"LW 7 *":              "30",
		"16W,24W,27W 1 *":     "15 25 27",
		"31W 1 *":             "29",
		"1W 5 *":              "3",
		"1,31W 4 *":           "1",
		"* 1 FRI#1,7#5,MON#5": "1 31",
		"* 1 4#1,5#2":         "7 8",
		"* 1 5L,SUNL,mon#L":   "25 29 31",
		"L 1 MON#1":           "4 31",
	} {
		e, zone := parse(t, "0 9 "+text, "")
		var days []string
		for at := e.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, zone), zone); at.Year() == 2027; at = e.Next(at, zone) {
			days = append(days, strconv.Itoa(at.Day()))
		}
		if got := strings.Join(days, " "); got != want {
			t.Errorf("%q fires on %s, want %s", text, got, want)
		}
	}
}

func TestBadInputIsExplained(t *testing.T) {
	for text, want := range map[string]string{
		"0 0 30 2 *":              "never fires",
		"0 0 L-29 2 *":            "never fires",
		"0 0 0 * * *":             "5 fields",
		"":                        "5 fields",
		"@reboot":                 "there are @hourly",
		"@every 5m":               "option every",
		"TZ=UTC 0 0 * *":          "option zone",
		"61 * * * *":              `the minute in "61 * * * *": expected 0 to 59, found "61"`,
		"0 25-1 * * *":            `expected 0 to 23, found "25"`,
		"0 0 5-0 * *":             `found "0"`,
		"0 1-2-3 * * *":           `found "2-3"`,
		"0 *-5 * * *":             "write 0-5 for a range, or */5 for a step",
		"*/0 * * * *":             "a step is a number from 1",
		"*/90 * * * *":            "longer than its range",
		", * * * *":               "the list is empty",
		"H * * * *":               `found "H"`,
		"0 0 * * Mo":              `a name such as MON`,
		"0 0 32W * *":             `found "32"`,
		"0 0 L-31 * *":            "up to 30 days",
		"0 0 * * L":               "Saturday or Sunday",
		"0 0 * * 1#6":             "1 to 5",
		"0 0 */2 * 3":             "for either, write the days as 1-31/2 and 3",
		"0 0 1 * */2":             "for either, write the days as 1 and 0-6/2",
		"0 0 1,* * 3":             "write the * alone",
		"0 0 * * MON/2":           "write 1-6/2 or 1-7/2",
		strings.Repeat("1,", 600): "at most 1024 bytes",
	} {
		_, err := cron.Parse(text)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, cron.ErrAmbiguous) != strings.Contains(err.Error(), "two readings") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestZonesAreThoseOfEveryMachine(t *testing.T) {
	for name, want := range map[string]string{
		"Local":               "differs between machines",
		"Europe/Berlim":       "unknown time zone",
		"../etc":              "unknown time zone",
		"europe/berlin":       "write Europe/Berlin",
		"America/New York":    "write America/New_York",
		"Europe//Berlin":      "unknown time zone",
		"right/Europe/Berlin": "unknown time zone",
		"posixrules":          "unknown time zone",
		"EST":                 "America/New_York for summer time, or Etc/GMT+5 for none",
		"MST":                 "two readings",
	} {
		if _, err := cron.Zone(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

func TestListOfZonesIsGos(t *testing.T) {
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	data, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = data.Close() }()
	var names []string
	for _, file := range data.File {
		names = append(names, file.Name)
	}
	slices.Sort(names)
	if listed, err := os.ReadFile("zones.txt"); err != nil || !slices.Equal(strings.Fields(string(listed)), names) {
		t.Errorf("zones.txt is not the sorted list of the files in Go's lib/time/zoneinfo.zip (%v)", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"*/5 22-2 L,15W JAN-MAR FRI#3", "0 0 */2 * 1/2", "@daily"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		from := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		if e, err := cron.Parse(text); err == nil && !e.Next(from, time.UTC).After(from) {
			t.Errorf("%q does not move on", text)
		}
	})
}
