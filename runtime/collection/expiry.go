package collection

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
)

// Expiry is an option that says when an entry of a map or a bucket ends. Of TTL and NoTTL, the
// later one wins.
type Expiry struct {
	sets expiryField
	d    time.Duration
}

type expiryField int

const (
	setsTTL expiryField = iota + 1
	setsNoTTL
	setsJitter
)

// TTL makes the entry expire after d, in place of the schema's ttl. The call fails unless d is positive.
func TTL(d time.Duration) Expiry { return Expiry{setsTTL, d} }

// NoTTL makes the entry last, whatever the schema's ttl.
func NoTTL() Expiry { return Expiry{sets: setsNoTTL} }

// Jitter lengthens the entry's TTL by a random time of up to d, so that entries which are written
// together are not all loaded again together. An entry without a TTL still has none.
func Jitter(d time.Duration) Expiry { return Expiry{setsJitter, d} }

// lifetime returns the milliseconds that an entry lasts, or zero if it does not expire.
func lifetime(ttl time.Duration, opts []Expiry) (int64, error) {
	var jitter time.Duration
	for _, opt := range opts {
		switch opt.sets {
		case setsTTL:
			if _, err := positiveMillis(opt.d); err != nil {
				return 0, err
			}
			ttl = opt.d
		case setsNoTTL:
			ttl = 0
		case setsJitter:
			jitter = opt.d
		}
	}
	switch {
	case ttl < 0 || jitter < 0:
		return 0, errors.New("a TTL and its jitter cannot be negative")
	case ttl > 0 && jitter > 0:
		return script.Millis(ttl) + rand.Int64N(jitter.Milliseconds()+1), nil
	}
	return script.Millis(ttl), nil
}

func positiveMillis(ttl time.Duration) (int64, error) {
	if ttl <= 0 {
		return 0, fmt.Errorf("a TTL must be positive, and this one is %v", ttl)
	}
	return script.Millis(ttl), nil
}

// longestMillis is the longest time that a Duration holds.
const longestMillis = int64(1<<63-1) / int64(time.Millisecond)

// timeLeft reads an answer of PTTL. What is about to expire is not mistaken for lasting.
func timeLeft(pttl int64) (left time.Duration, exists bool) {
	if pttl < 0 {
		return 0, pttl == -1
	}
	return time.Duration(min(max(pttl, 1), longestMillis)) * time.Millisecond, true
}
