package rate

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// loose matches what people write for a rate: "10 per second", "1,000 req/min", "5k/2 days", "10rps".
// It leaves out what could be another number, such as "1,5/s" and "2 dozen/h".
var loose = regexp.MustCompile(`^((?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9][0-9_]*)(?:\.[0-9]+)?)(k?) *` +
	`(?:(?:r|(?:req|request|call|op|msg|message|job|event|token|time|hit|attempt)s?)? *(?:/|\bper\b|\bevery\b|\bin\b|\ban?\b)|[rq]p) *([0-9]+(?:\.[0-9]+)?)? *([a-z]+)$`)

// unclear matches a point that may separate thousands, and an M that may be a month.
var unclear = regexp.MustCompile(`\b[1-9][0-9]{0,2}\.[0-9]{3}(?:[^0-9]|$)|[^A-Za-z]M$`)

var units = map[string]time.Duration{
	"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day, "w": 7 * day, "week": 7 * day,
}

// guess returns the rate that a misspelt one probably means.
func guess(text string) (Rate, bool) {
	text = strings.TrimSpace(text)
	match := loose.FindStringSubmatch(strings.ToLower(text))
	if match == nil || unclear.MatchString(text) {
		return Rate{}, false
	}
	count, _ := strconv.ParseFloat(strings.NewReplacer(",", "", "_", "").Replace(match[1]), 64)
	if match[2] == "k" {
		count *= 1000
	}
	per, _ := strconv.ParseFloat(cmp.Or(match[3], "1"), 64)
	per *= float64(cmp.Or(units[match[4]], units[strings.TrimSuffix(match[4], "s")]))
	for _, scale := range []float64{1, 2, 4, 5, 10, 100, 1000} { // 0.5/s is 1/2s
		if whole := math.Round(count * scale); math.Abs(whole-count*scale) < 1e-9 && whole <= MaxCount && per*scale <= float64(maxPer) {
			r := Rate{Count: int(whole), Per: time.Duration(math.Round(per * scale))}
			return r, r.Check() == nil
		}
	}
	return Rate{}, false
}
