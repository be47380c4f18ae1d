package queuestore

import (
	"context"
	"iter"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/notify"
	"github.com/rgen/rgen/internal/engine/script"
)

// The letters with which a message on a queue's channel of ends begins. See lua/lib/announce.lua.
const (
	jobEnd   = "j"
	batchEnd = "b"
)

// awaitEnd calls look until that is done or fails: at once, and whenever the end of the subject may have come.
// A subject is jobEnd and an id, or batchEnd and a stored name.
func (q *Queue) awaitEnd(ctx context.Context, subject string, look func() (done bool, err error)) error {
	ends := q.channel("ends")
	ends.Subject, ends.Subjects = subject, endedSubjects
	return q.Object.Client.Await(ctx, core.Wait{Channel: ends, ListenFirst: true}, func() (bool, time.Duration, error) {
		done, err := look()
		return done, notify.Fallback, err
	})
}

func endedSubjects(payload string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for name := range script.Unpack(payload[min(1, len(payload)):]) {
			if !yield(payload[:1] + name) {
				return
			}
		}
	}
}
