package watermillredis

import (
	"fmt"
	"math"
	"time"

	"github.com/ThreeDotsLabs/watermill/components/delay"
	"github.com/ThreeDotsLabs/watermill/message"
)

// delayMetadata are a message's delay: when it ends, and how long it was when it was set.
type delayMetadata struct{ until, length string }

func delayOf(metadata message.Metadata) delayMetadata {
	return delayMetadata{metadata[delay.DelayedUntilKey], metadata[delay.DelayedForKey]}
}

func (d delayMetadata) absent() bool { return d == delayMetadata{} }

// endDelay has the delay of a message that has arrived end now, so that it holds the message back only once.
// Its length stays, for middleware that multiplies it.
func endDelay(metadata message.Metadata) {
	if !delayOf(metadata).absent() {
		now := time.Now().UTC()
		if now.Nanosecond() == 0 { // which would be read as some time in that second
			now = now.Add(-1)
		}
		metadata[delay.DelayedUntilKey] = now.Format(time.RFC3339Nano)
	}
}

// remaining returns the shortest wait from now that cannot be too short. Both parts bound it:
// Watermill rounds the end down to a second, and the delay began at some time before now.
func (d delayMetadata) remaining(now time.Time) (time.Duration, error) {
	if d.absent() {
		return 0, nil
	}
	wait := time.Duration(math.MaxInt64)
	if d.length != "" {
		var err error
		if wait, err = time.ParseDuration(d.length); err != nil {
			return 0, fmt.Errorf("metadata %s: %w", delay.DelayedForKey, err)
		}
	}
	if d.until != "" {
		end, err := time.Parse(time.RFC3339, d.until)
		if err != nil {
			return 0, fmt.Errorf("metadata %s: %w", delay.DelayedUntilKey, err)
		}
		if end.Nanosecond() == 0 {
			end = end.Add(time.Second)
		}
		wait = min(wait, end.Sub(now))
	}
	return max(wait, 0), nil
}
