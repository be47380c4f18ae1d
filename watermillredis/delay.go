package watermillredis

import (
	"fmt"
	"math"
	"time"
	"unsafe"

	"github.com/ThreeDotsLabs/watermill/components/delay"
	"github.com/ThreeDotsLabs/watermill/message"
)

// stamp is a message's delay metadata: when the delay ends, and how long it was when it was set.
type stamp struct{ until, length string }

func stampOf(metadata message.Metadata) stamp {
	return stamp{metadata[delay.DelayedUntilKey], metadata[delay.DelayedForKey]}
}

func (s stamp) empty() bool { return s == stamp{} }

// is reports whether s is the very stamp other, and not one that was set since. Equal text does not
// tell: middleware.DelayOnError writes the same again if a message fails twice within a second.
func (s stamp) is(other stamp) bool {
	return s == other && (s.until == "" || unsafe.StringData(s.until) == unsafe.StringData(other.until))
}

// remaining returns the shortest wait from now that cannot be too short. Both parts bound it:
// Watermill rounds the end down to a second, and the delay began at some time before now.
func (s stamp) remaining(now time.Time) (time.Duration, error) {
	if s.empty() {
		return 0, nil
	}
	wait := time.Duration(math.MaxInt64)
	if s.length != "" {
		var err error
		if wait, err = time.ParseDuration(s.length); err != nil {
			return 0, fmt.Errorf("metadata %s: %w", delay.DelayedForKey, err)
		}
	}
	if s.until != "" {
		end, err := time.Parse(time.RFC3339, s.until)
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
