package rate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/format/rate"
)

func TestRatesReadAndPrintAlike(t *testing.T) {
	for text, want := range map[string]rate.Rate{
		"10/s":      {Count: 10, Per: time.Second},
		"1000000/s": {Count: 1000000, Per: time.Second},
		"100/5m":    {Count: 100, Per: 5 * time.Minute},
		"1/24h":     {Count: 1, Per: 24 * time.Hour},
		"7/1h30m":   {Count: 7, Per: 90 * time.Minute},
		"3/1.5s":    {Count: 3, Per: 1500 * time.Millisecond},
		"2/ms":      {Count: 2, Per: time.Millisecond},
		"2/10s":     {Count: 2, Per: 10 * time.Second},
	} {
		if got, err := rate.Parse(text); got != want || err != nil || got.String() != text {
			t.Errorf("Parse(%q) = %v, %v", text, got, err)
		}
	}
}

func TestAMisspeltRateIsShownTheRightSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"10/sec":                 "write 10/s",
		"10 / s":                 "write 10/s",
		"10 per second":          "write 10/s",
		"10rps":                  "write 10/s",
		"1,000 req/min":          "write 1000/m",
		"5k/2 days":              "write 5000/48h",
		"1/d":                    "write 1/24h",
		"100/5 Minutes":          "write 100/5m",
		"0.5/s":                  "write 1/2s",
		"1M/day":                 "such as 10/s",
		"1m/day":                 "such as 10/s",
		"2 million per day":      "such as 10/s",
		"5 k/s":                  "such as 10/s",
		"10MB/s":                 "such as 10/s",
		"10kb/s":                 "such as 10/s",
		"1,5/s":                  "such as 10/s",
		"0,500/s":                "such as 10/s",
		"1,0000/s":               "such as 10/s",
		"1.000/s":                "such as 10/s",
		"10/M":                   "such as 10/s",
		"10/month":               "such as 10/s",
		"10":                     "such as 10/s",
		"":                       "such as 10/s",
		"-1/s":                   "such as 10/s",
		"10/fortnight":           "such as 10/s",
		"0/s":                    "count of a rate is 1 to",
		"99999999999999999999/s": "count of a rate is 1 to",
		"1/0s":                   "1ms to 8784h",
		"1/99999999999h":         "1ms to 8784h",
	} {
		if _, err := rate.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): %v, want %q", text, err, want)
		}
	}
}

func TestRatesOfOneDurationShareAnEntry(t *testing.T) {
	second := func(count, burst int) rate.Rate { return rate.Rate{Count: count, Per: time.Second, Burst: burst} }
	got, err := rate.Encode(second(10, 0), second(20, 2), rate.Rate{Count: 9, Per: time.Minute}, second(5, 0))
	if want := "1000000 5 20 2 60000000 9 0 0 "; got != want || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	if _, err := rate.Encode(second(10, 1), second(5, 5)); err == nil {
		t.Error("two buckets of one duration were accepted")
	}
}
