package queue

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/rate"
	"github.com/rgen/rgen/runtime/limit"
)

// recordHead is the length of a record before any labels and its envelope: sequence and due time.
const recordHead = 24

// maxFilingClaims is how many claims in a row may do nothing but file messages that have fallen due, at
// 256 each. After that one leases what it has, so that a flood of them stops nobody for long.
const maxFilingClaims = 16

// claimCall returns the call that leases up to n messages.
func (c *claim) claimCall(n int) *script.Call {
	e := c.engine
	keys, group := e.withRegistry(e.keysFor(upToPaused))
	waiter, listed := "", false
	if w := c.wakeups; w != nil {
		keys, waiter, listed = append(slices.Clip(keys), w.idleKey), w.name, w.listed
	}
	args := []any{c.ticket, script.Millis(e.lease), n, e.attachLimit(), c.free, waiter, flag(listed), max(e.maxAttempts, 0), e.policy(), group}
	if e.hasOptions() {
		patient := e.mask&^byKey != 0 && e.emptyClaims.Load() < maxFilingClaims
		args = append(args, e.mask, e.labelledAt.Swap(0), rateArg(e.rate), e.tenantMaxActive, rateArg(e.tenantRate), rateArg(e.keyRate), flag(patient))
	}
	return write(claimOp, keys, args...)
}

func rateArg(r limit.Rate) string {
	if r == (limit.Rate{}) {
		return ""
	}
	arg, _ := rate.Encode(rate.Rate(r)) // newEngine has checked it
	return arg
}

// parse reads the reply to a claim. It returns the ids of the messages that it leased, or of those that
// need labels before it can lease any.
func (c *claim) parse(reply string) (leased, unlabelled []string) {
	fields := script.Fields(reply)
	if len(fields) < 5 {
		return nil, nil
	}
	c.now, c.again = script.Int(fields[0]), time.Duration(script.Int(fields[1]))*time.Millisecond
	c.engine.reportExpired(int(script.Int(fields[2])))
	c.role = fields[4]
	if c.again == 0 && len(fields) == 5 {
		c.engine.emptyClaims.Add(1)
	} else {
		c.engine.emptyClaims.Store(0)
	}
	if c.paused = fields[3] == "paused"; c.paused || fields[3] == "unlabelled" {
		return nil, fields[5:]
	}
	before, crashed := strings.CutSuffix(fields[3], "!")
	c.before, c.attempt, c.crashed = fields[3], int(script.Int(before))+1, crashed
	c.token = strconv.Itoa(c.attempt) + " " + c.ticket
	return fields[5:], nil
}

// splitRecord returns when a message first fell due, in milliseconds, and its envelope.
func splitRecord(record string) (due int64, envelope string) {
	if len(record) < recordHead {
		return 0, ""
	}
	due, _ = strconv.ParseInt(record[recordHead/2:recordHead], 16, 64)
	_, envelope = cutRecord(record)
	return due, envelope
}

// ackCall returns the call that removes messages of the claim. It may join others of the claim, so
// its reply can name more ids than its own.
func (c *claim) ackCall(ids ...any) *script.Call {
	const settings = 2
	args := append(append(make([]any, 0, settings+len(ids)), c.engine.policy(), c.token), ids...)
	return script.Joinable(script.Step{Op: ackOp, Keys: c.engine.keysFor(upToLeased), Args: args}, settings)
}

// unacked reads the reply to an ack: why it left out each message that it did.
func unacked(reply string) map[string]error {
	if reply == "" {
		return nil
	}
	reasons := map[string]error{}
	for pair := range slices.Chunk(script.Fields(reply), 2) {
		reasons[pair[0]] = script.Refusal(pair[len(pair)-1])
	}
	return reasons
}

// releaseCall returns the call that undoes the claim of a message.
func (c *claim) releaseCall(id string) *script.Call {
	return write(nackOp, c.engine.keysFor(upToDead), c.engine.policy(), c.token, id, c.before, "", "")
}

// nackCall returns the call that ends the lease without an ack. Unless head is nil, it replaces that
// of the envelope.
func (l *lease) nackCall(n nackOutcome, head []byte) *script.Call {
	attempts, when := strconv.Itoa(l.attempt), after(n.delay)
	if n.snoozed {
		attempts = l.before
	}
	if n.dead {
		when = "dead"
	}
	args := []any{l.engine.policy(), l.token, l.id, attempts, when, n.reason}
	if head != nil {
		args = append(args, len(l.head), head)
	}
	return write(nackOp, l.engine.keysFor(upToDead), args...)
}

// renewStep makes the lease last for term from now. It replies "aborted" if the message has been.
func (l *lease) renewStep(term time.Duration) script.Step {
	return script.Step{Op: renewOp, Keys: l.engine.keys[:upToLeased], Args: []any{l.token, l.id, script.Millis(term)}}
}

// mayClaimAhead reports whether a message may be claimed before a handler is free for it. That would
// defeat turns, priorities and limits, but not the order of a key.
func (e *engine) mayClaimAhead() bool {
	return e.mask&^byKey == 0 && e.maxActive == 0 && e.rate == limit.Rate{} && e.keyRate == limit.Rate{}
}

// ackMayUnblock reports whether an ack can let another message start.
func (e *engine) ackMayUnblock() bool {
	return e.mask&byKey != 0 || e.maxActive > 0 || e.tenantMaxActive > 0
}
