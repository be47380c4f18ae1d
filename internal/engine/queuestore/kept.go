package queuestore

import (
	"context"

	"github.com/rgen/rgen/internal/engine/script"
)

var purgeKeptOp = script.Load(lua, "job_purge", script.WritesWhenFull)

// PurgeKept removes the kept ends of jobs in bounded steps, and returns how many, after an error too.
func (q *Queue) PurgeKept(ctx context.Context) (count int, err error) {
	err = q.Object.Do(ctx, "PurgeKept", func(ctx context.Context) error {
		for _, p := range q.Partitions() {
			for cursor, more := "", true; more; more = cursor != "" {
				reply, err := p.send(ctx, step(purgeKeptOp, p.keys, cursor))
				var fields [2]string
				copy(fields[:], script.Fields(reply)) // there is a reply if only the replicas failed
				if count, cursor = count+int(script.Int(fields[0])), fields[1]; err != nil {
					return err
				}
			}
		}
		return nil
	})
	return count, err
}
