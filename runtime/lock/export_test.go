package lock

import (
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/runtime"
)

// GatherFor changes how long the requests of a client that is not yet in use may gather.
func GatherFor(c *runtime.Client, d time.Duration) { inboxOf((*core.Client)(c)).gatherFor = d }

// Lines returns how many waiters of a client have a place, how many requests have gathered, and for how many locks.
func Lines(c *runtime.Client) (waiters, gathered, locks int) {
	in := inboxOf((*core.Client)(c))
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, l := range in.lines {
		if waiters += len(l.waiters); l.gathered != nil {
			gathered += len(l.gathered.calls)
		}
	}
	return waiters, gathered, len(in.lines)
}

// QueueSource returns the script that gives places to gathered requests.
func QueueSource() string { return queueOp.Source() }
