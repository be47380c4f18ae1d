// Package queuestore is a queue as Redis stores it: its keys, its records and its Lua, with one method for each
// operation. It knows values only as bytes, and serves queues, topics, schedules, Watermill and the tools alike.
package queuestore

import (
	"context"
	"embed"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

//go:embed lua
var lua embed.FS

// Definition is what the schema says of a queue or topic. All its instances and groups share it.
type Definition struct {
	Settings
	Params []string // the names of those that choose an instance
	Topic  bool     // offers go to the queue of each group
	Groups []string // of a topic

	TellsDeaths bool // in Failures

	Retain time.Duration // for how long a topic keeps its history

	// Place reads what a message is scheduled by from its value, and is nil if that has none of it.
	// ByHeader says what comes from its headers.
	Place    func(payload []byte) (Placement, error)
	ByHeader ByHeader

	// OnDeath, if set, is told of each message that this consumer sends to the dead letters.
	OnDeath func(error)

	undeclared bool // the client's schema lacks it

	sharded bool // it has partitions, on a Cluster that may have sharded pub/sub
	invalid error
	encoded encodedSettings
	learnt  *learnt
}

// learnt is what calls have found out about the queues of a definition.
type learnt struct {
	crowded    atomic.Bool // the last offer had to wait for room
	metOptions atomic.Bool // a claim has found that another schema gives the queue options
	metTold    atomic.Bool // or failures

	signpostAt atomic.Int64 // when next to renew or to read the signpost, in Unix nanoseconds
}

// Queue is one stored queue, or a topic.
type Queue struct {
	*Definition
	Object core.Object

	name   core.Name
	suffix string   // of its label, if it belongs to another queue
	keys   []string // all of them

	partitions atomic.Pointer[partitions] // see Partition, which copies the other fields
	whole      *Queue                     // of a partition

	// For the queue of a topic's group:
	parent       *Queue
	group        string
	unregistered atomic.Bool // an offer has found that the group is missing
	following    following
}

// New returns a queue. Zero settings have their defaults. It does no I/O.
func New(c *core.Client, name core.Name, d Definition) *Queue {
	d.Params = slices.Clone(d.Params)
	for _, p := range name.Params {
		d.Params = append(d.Params, core.ParamName(p))
	}
	slices.Sort(d.Params)
	d.sharded = name.Partitions > 0 && c != nil && c.Hub().Sharded()
	return d.with(d.over(defaults)).bind(c, name)
}

// with returns a definition that has other settings.
func (d Definition) with(s Settings) *Definition {
	d.Settings, d.invalid, d.encoded, d.learnt = s, s.check(), s.encode(d.sharded), new(learnt)
	return &d
}

func (d *Definition) bind(c *core.Client, name core.Name) *Queue {
	q := &Queue{Definition: d, Object: core.NewObject(c, keyspace.Queue, name), name: name}
	q.Object.Err = errors.Join(q.Object.Err, d.invalid)
	q.keys = keysOf(q.Object.Key)
	return q
}

// Of returns the instance with some params.
func (q *Queue) Of(params []core.Param) *Queue {
	name := q.name
	name.Params = params
	return q.bind(q.Object.Client, name)
}

// child returns a plain queue that Redis itself fills, with this one's lease, attempts and backoff.
func (q *Queue) child(part, suffix string) *Queue {
	s := Settings{Lease: q.Lease, MaxAttempts: q.MaxAttempts, Backoff: q.Backoff, MaxBackoff: q.MaxBackoff}
	child := &Queue{Definition: Definition{sharded: q.sharded}.with(s), Object: q.Object, name: q.name, suffix: q.suffix + suffix}
	child.Object.Key += "/" + part
	child.Object.Name += suffix
	child.keys = keysOf(child.Object.Key)
	return child
}

// Holds reports whether the messages of other are this queue's, in the same client.
func (q *Queue) Holds(other *Queue) bool {
	return other.Whole().Object.Key == q.Whole().Object.Key && other.Object.Client == q.Object.Client
}

// Label returns the name by which Resolve finds the queue.
func (q *Queue) Label() string {
	name, _ := q.name.Resolve() // the calls report a bad name
	return name.Label() + q.suffix
}

// ReportDeath tells observers that a message has gone to the dead letters.
func (q *Queue) ReportDeath(why error) {
	if q.Object.Emit(core.DeadLettered, 0, why); q.OnDeath != nil {
		q.OnDeath(why)
	}
}

// send makes one request, and turns its refusal into an error that users know.
func (q *Queue) send(ctx context.Context, step script.Step) (string, error) {
	reply, err := q.Object.Send(ctx, script.Run(step))
	return reply, Explained(err)
}

// Found makes a whole call of the public API whose answer is whether its target was there.
func (q *Queue) Found(ctx context.Context, verb string, step script.Step) (was bool, err error) {
	err = q.Object.Do(ctx, verb, func(ctx context.Context) error {
		was, err = q.foundAcross(ctx, step)
		return err
	})
	return was, err
}

func step(op *script.Op, keys []string, args ...any) script.Step {
	return script.Step{Op: op, Keys: keys, Args: args}
}

func flag(on bool) int {
	if on {
		return 1
	}
	return 0
}

// attached returns the strings that came with the reply to a call, with "" for missing ones.
func attached(call *script.Call) []string {
	texts := make([]string, len(call.Attachment()))
	for i, value := range call.Attachment() {
		texts[i], _ = value.(string)
	}
	return texts
}
