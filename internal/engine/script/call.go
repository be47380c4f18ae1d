package script

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Step is one use of an operation. Args are strings, byte slices and numbers, at most about 2,000.
type Step struct {
	Op   *Op
	Keys []string
	Args []any
}

// Call is one request. It is used once.
type Call struct {
	step  Step
	steps []Step        // of a commit
	reads []redis.Cmder // in place of an operation
	join  int
	own   int // how many of its last keys belong to its items

	grants, urgent, noRetry bool
	spansSlots              bool // a guard is in another slot
	expected                int
	then, undo              func(reply string, err error)
	values                  context.Context // the caller's, for go-redis's hooks

	// Set when the sender admits the call.
	began        time.Time
	slot         int
	size         int            // of the request
	usual        *atomic.Uint32 // what calls like it have cost, in KiB
	wake         chan struct{}  // unless it has then
	older, newer *Call          // among the pending calls

	state   atomic.Int32
	trouble atomic.Pointer[error] // why the last attempt failed
	joined  bool                  // it shares the step of the call before it in its frame

	reply      string
	attachment []any
	err        error
}

// Run returns the call that performs one step.
func Run(step Step) *Call { return &Call{step: step, grants: step.Op.grants} }

// Joinable is Run for a step whose arguments are some comparable settings, followed by items. The
// items may be appended to those of a neighbour with the same keys and settings. Both calls then get
// the same outcome.
func Joinable(step Step, settings int) *Call {
	return &Call{step: step, join: settings, grants: step.Op.grants}
}

// OwnKey says that the last key of a Joinable belongs to its items, and so is appended as they are.
func (c *Call) OwnKey() *Call { c.own = 1; return c }

func (c *Call) sharedKeys() []string { return c.step.Keys[:len(c.step.Keys)-c.own] }

// Atomic returns the call that applies steps, all or none. Its refusal is a *StepRefusal.
func Atomic(steps ...Step) *Call {
	grants := slices.ContainsFunc(steps, func(step Step) bool { return step.Op.grants })
	return &Call{step: Step{Op: combined(opsOf(steps)), Keys: steps[0].Keys}, steps: steps, grants: grants}
}

// Read returns the call that sends plain read-only commands, in order, to the primary of a key. Their
// results may be looked at only if the call returns no error.
func Read(key string, cmds ...redis.Cmder) *Call {
	return &Call{step: Step{Keys: []string{key}}, reads: cmds}
}

// Urgent gives a small call lanes that no other kind of call can hold up. It is for what keeps a lease.
func (c *Call) Urgent() *Call { c.urgent = true; return c }

// NoRetry leaves it to the caller to try again when Redis cannot be reached.
func (c *Call) NoRetry() *Call { c.noRetry = true; return c }

// Expect says that the reply may have about this many bytes. Without it the sender goes by experience.
func (c *Call) Expect(bytes int) *Call { c.expected = bytes; return c }

// Then has f receive the outcome, in place of Wait. It must not block.
func (c *Call) Then(f func(reply string, err error)) *Call { c.then = f; return c }

// Undo has f receive the outcome if the caller leaves while the call is in flight, so that it can give
// back what the call won. Leaving is then no ErrOutcomeUnknown. It also receives a reply that comes after
// the call has expired, so it must be safe to run twice. It must not block.
func (c *Call) Undo(f func(reply string, err error)) *Call { c.undo = f; return c }

// WithValues shows the values of ctx to go-redis's hooks if the call travels alone. Do needs none.
func (c *Call) WithValues(ctx context.Context) *Call { c.values = ctx; return c }

// Step returns the step that Run or Joinable was given.
func (c *Call) Step() Step { return c.step }

// Attachment returns the strings that the operation attached to its reply, with nil for missing
// ones. The reply to a resend may lack them. It is for a call that has succeeded.
func (c *Call) Attachment() []any { return c.attachment }

func (c *Call) writes() bool { return c.step.Op != nil && c.step.Op.mode != ReadOnly }
