package collection

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
)

// withTTL returns an object that expires as a whole, ttl after the write that finds no expiry.
func (o object) withTTL(ttl time.Duration) object {
	if o.ttl = script.Millis(ttl); ttl < 0 {
		o.Err = errors.New("its TTL cannot be negative")
	}
	return o
}

// writeStep returns a step of an operation whose first argument is the ttl of the whole object.
func (o *object) writeStep(op *script.Op, args ...any) script.Step {
	return o.step(op, append(append(make([]any, 0, 1+len(args)), o.ttl), args...)...)
}

// timeLeft is the whole call TTL of an object that has one key.
func (o *object) timeLeft(ctx context.Context) (left time.Duration, exists bool, err error) {
	pttl := redis.NewIntCmd(ctx, "pttl", o.Key)
	if err := o.Read(ctx, "TTL", pttl); err != nil {
		return 0, false, err
	}
	left, exists = timeLeft(pttl.Val())
	return left, exists, nil
}
