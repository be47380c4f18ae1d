package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

func TestALongCommitFitsAServiceThatLimitsArguments(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		c := newSite(t, top, longLease).connect()
		tooLong := c.proxy.Count(func(command redistest.Command) bool { return len(command) > 3999 })
		lost := c.proxy.DropReply(redistest.Containing("Shares"))
		shares := collection.NewNumericMap[string](c.Client, c.name("Shares"), collection.Config[float64]{})
		check(c.Atomic(ctx, func(tx *runtime.Tx) {
			for i := range 333 {
				c.Counter.In(tx).Add(1)
				shares.In(tx).Add(fmt.Sprint("é\x00", i%3), 0.5, collection.TTL(time.Hour))
				c.Queue.In(tx).Offer(int64(i), queue.ID(fmt.Sprint(i)))
			}
		}))
		equal(t, "the reply was lost", lost.Release(), true)
		equal(t, "commands that were too long", tooLong(), 0)
		equal(t, "count", must(c.Counter.Get(ctx)), 333)
		equal(t, "share", must(shares.Add(ctx, "é\x002", 0)), 55.5)
		equal(t, "first message", must(c.Queue.Take(ctx)).Value, 0)
	})
}
