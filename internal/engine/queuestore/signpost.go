package queuestore

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// A client without the schema knows a queue only by its name, and so would miss one with a slot or partitions.
// The consumers of such a queue keep up a signpost, which that client reads.

const (
	signpostTerm    = 24 * time.Hour
	signpostRenewal = time.Hour
	signpostRecheck = time.Minute
)

var signpostOp = script.Load(lua, "queue_signpost", script.Idempotent)

func (q *Queue) signpost() string {
	return keyspace.Signpost(q.Object.Client.Settings().Prefix, q.name.Object)
}

// PutUpSignpost renews the queue's signpost in the background, if it needs one and that is due.
func (q *Queue) PutUpSignpost(now time.Time) {
	if q.name.Slot == "" && q.name.SlotBy == "" && q.name.Partitions == 0 || now.UnixNano() < q.learnt.signpostAt.Load() {
		return
	}
	q.learnt.signpostAt.Store(now.Add(signpostRenewal).UnixNano())
	q.Object.Client.Sender().Start(script.Run(step(signpostOp, []string{q.signpost()}, script.Millis(signpostTerm))).Then(func(_ string, err error) {
		if err != nil {
			q.learnt.signpostAt.Store(now.Add(signpostRecheck).UnixNano())
		}
	}))
}

// heedSignpost fails for a topic that the client's schema lacks, if another schema keeps it elsewhere.
func (q *Queue) heedSignpost(ctx context.Context) error {
	if !q.undeclared || time.Now().UnixNano() < q.learnt.signpostAt.Load() {
		return nil
	}
	cmd := redis.NewIntCmd(ctx, "exists", q.signpost())
	if _, err := q.Object.Send(ctx, script.Read(q.signpost(), cmd)); err != nil {
		return err
	}
	if cmd.Val() > 0 {
		return fmt.Errorf("%w: its consumers' schema gives %s a slot or partitions, so use the client of a Store", ErrUndeclared, q.name.Object)
	}
	q.learnt.signpostAt.Store(time.Now().Add(signpostRecheck).UnixNano())
	return nil
}
