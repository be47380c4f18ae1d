package queue

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

//go:embed lua
var lua embed.FS

var (
	offerOp      = script.Load(lua, "queue_offer", script.Writes).Granting()
	cancelOp     = script.Load(lua, "queue_cancel", script.WritesWhenFull)
	rescheduleOp = script.Load(lua, "queue_reschedule", script.Writes)
	claimOp      = script.Load(lua, "queue_claim", script.WritesWhenFull) // or a full server could not be drained
	ackOp        = script.Load(lua, "queue_ack", script.WritesWhenFull)
	nackOp       = script.Load(lua, "queue_nack", script.WritesWhenFull)
	renewOp      = script.Load(lua, "queue_renew", script.Idempotent)
	statsOp      = script.Load(lua, "queue_stats", script.ReadOnly)
	removeDeadOp = script.Load(lua, "queue_remove_dead", script.WritesWhenFull)
	purgeOp      = script.Load(lua, "queue_purge", script.WritesWhenFull)
	peekOp       = script.Load(lua, "queue_peek", script.ReadOnly)
	crowdingOp   = script.Load(lua, "queue_crowding", script.ReadOnly)
	roomOp       = script.Load(lua, "queue_room", script.Idempotent)
	labelOp      = script.Load(lua, "queue_label", script.Idempotent)
	pauseOp      = script.Load(lua, "queue_pause", script.WritesWhenFull)
	joinOp       = script.Load(lua, "topic_join", script.Writes)
	leaveOp      = script.Load(lua, "topic_leave", script.WritesWhenFull)
	broadcastOp  = script.Load(lua, "broadcast_publish", script.Writes)
)

// engine is a queue without the type of its values. It serves queues, delayed queues, the groups
// of topics and Watermill alike. Only its atomic fields change once it is made.
type engine struct {
	obj core.Object
	settings
	name   core.Name
	suffix string   // of its label, if it is a queue of ended batches
	keys   []string // see keyParts

	placer payloadPlacer // nil unless messages are scheduled by their values
	raw    bool          // its handle has the payloads in place of the values that placer reads

	crowded     atomic.Bool  // the last offer had to wait for room
	metOptions  atomic.Bool  // a claim has found that another schema gives the queue options
	emptyClaims atomic.Int32 // in a row that leased nothing, but said to claim again at once
	labelledAt  atomic.Int64 // Redis's clock at the claim that last asked for labels, until the next claim

	topic  bool     // offers go to the queue of each group
	groups []string // of a topic, from the schema

	// For the queue of a topic's group:
	parent       *engine
	group        string
	unregistered atomic.Bool // an offer has found that the group is missing
}

func newEngine(c *runtime.Client, name runtime.Name, s settings) *engine {
	e := &engine{
		obj:      core.NewObject((*core.Client)(c), keyspace.Queue, core.Name(name)),
		settings: s.over(defaults),
		name:     core.Name(name),
	}
	e.keys = keysOf(e.obj.Key)
	e.obj.Err = errors.Join(e.obj.Err, e.check())
	return e
}

func (e *engine) label() string {
	name, _ := e.name.Resolve() // the calls report a bad name
	return name.Label() + e.suffix
}

// policy is the argument that tells a script what to do when a message ends. See lua/lib/policy.lua.
func (e *engine) policy() any {
	if e.maxActive == 0 && e.keep == 0 && e.dedupe == 0 {
		return flag(e.capacity > 0)
	}
	return fmt.Sprintf("%d,%d,%d,%d", flag(e.capacity > 0), e.maxActive, script.Millis(e.keep), script.Millis(e.dedupe))
}

func flag(on bool) int {
	if on {
		return 1
	}
	return 0
}

// write returns a call that changes the queue.
func write(op *script.Op, keys []string, args ...any) *script.Call {
	return script.Run(script.Step{Op: op, Keys: keys, Args: args})
}

// found makes a whole call of the public API whose answer is whether its target was there.
func (e *engine) found(ctx context.Context, verb string, call *script.Call) (was bool, err error) {
	err = e.obj.Do(ctx, verb, func(ctx context.Context) error {
		was, err = e.present(ctx, call)
		return err
	})
	return was, err
}

func (e *engine) present(ctx context.Context, call *script.Call) (bool, error) {
	_, err := e.obj.Send(ctx, call)
	if reason, _ := core.Refused(err); reason == "absent" {
		return false, nil
	}
	return err == nil, explained(err)
}

func explained(err error) error {
	if reason, refused := core.Refused(err); refused {
		if reason == "no group" {
			return ErrNoGroup
		}
		return explain(reason)
	}
	return err
}
