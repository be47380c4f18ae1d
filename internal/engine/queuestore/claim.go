package queuestore

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

// MaxClaim is the most messages that one script leases.
const MaxClaim = 256

// Never is the longest that a reply says to wait.
const Never = 100 * 365 * 24 * time.Hour

var (
	claimOp     = script.Load(lua, "queue_claim", script.WritesWhenFull).Unguarded() // or a full server could not be drained
	leaveIdleOp = script.Load(lua, "queue_leave_idle", script.Idempotent)
)

// ClaimRequest asks for messages.
type ClaimRequest struct {
	Ticket string // names the claim in the states of its messages
	Want   int    // zero only to look
	Free   int    // how many the caller can start at once

	// Waiter names a caller that will wait if there are fewer than Free. It is listed among the idle clients.
	Waiter string
	Listed bool // it may be there already

	// Patient leases nothing while messages that have fallen due are still to be filed, as one of them may go first.
	Patient bool

	// Since is zero, or the Now of the reply for which the caller last added labels. It is not asked for
	// those of newer messages, so that a producer with an older schema cannot keep it from claiming.
	Since int64
}

// Role is a waiter's place among the idle clients. See lua/lib/idle.lua.
type Role string

// The roles. A third is to watch.
const (
	Unlisted Role = ""
	StandBy  Role = "stand by"
)

// ClaimReply is the outcome of a claim. Its zero value says to claim again.
type ClaimReply struct {
	Messages []Claimed
	Now      int64         // Redis's clock
	Again    time.Duration // until there may be more
	Died     int           // messages whose final attempts had expired
	Role     Role
	Paused   bool
	Labelled bool // it leased nothing, but has given messages the labels that they lacked

	verdict string
}

// Claimed is a message that Redis has leased to this client.
type Claimed struct {
	ID      string
	Record  Record // empty if it has yet to be read
	Attempt int
	Crashed bool // the attempt before ended with its lease
}

// Claim returns the call for a request. If its caller leaves, whatever it wins is given back.
func (q *Queue) Claim(r ClaimRequest) *script.Call {
	keys, settings := q.width(upToPaused)
	if q.TellsDeaths || q.learnt.metTold.Load() {
		keys, settings = q.withFailures(keys, settings, q.TellsDeaths)
	}
	keys, group := q.withRegistry(keys)
	if r.Waiter != "" {
		keys = append(slices.Clip(keys), q.idleKey())
	}
	settings = (settings+q.encoded.claim).
		flag("group"+group, group != "").
		flag("unsure", group != "" && !q.following.plain.Load()).
		flag("listed", r.Listed).
		flag("patient", r.Patient && q.Mask&^ByKey != 0).
		number("since", r.Since)
	call := script.Run(step(claimOp, keys, string(settings), r.Ticket, min(r.Want, MaxClaim), min(r.Free, MaxClaim), r.Waiter))
	return call.Undo(func(reply string, _ error) { q.abandon(r.Ticket, reply) })
}

// Claimed reads the outcome of such a call. It does what Redis asks for before the next claim can succeed.
func (q *Queue) Claimed(ctx context.Context, ticket string, call *script.Call, text string, err error) (ClaimReply, error) {
	switch reason, _ := core.Refused(err); {
	case reason == "no group":
		return ClaimReply{}, q.enrol(ctx)
	case reason == "wide":
		q.learnt.metOptions.Store(true)
		return ClaimReply{}, nil
	case reason == "failures":
		q.learnt.metTold.Store(true)
		return ClaimReply{}, nil
	case err != nil:
		q.abandon(ticket, text) // there is a reply if only the replicas failed
		return ClaimReply{}, err
	}
	reply, unlabelled := parseClaim(text)
	records := attached(call)
	if len(unlabelled) > 0 {
		reply.Labelled, err = q.addLabels(ctx, unlabelled, records)
		return reply, err
	}
	for i := range min(len(records), len(reply.Messages)) {
		reply.Messages[i].Record = Record(records[i])
	}
	if q.parent != nil && reply.verdict != "leased" && !reply.Paused {
		err = q.keepUp(ctx, &reply)
	}
	return reply, err
}

// parseClaim reads the reply of lua/queue_claim.lua, and returns the ids of any messages that need labels.
func parseClaim(text string) (reply ClaimReply, unlabelled []string) {
	fields := script.Fields(text)
	if len(fields) < 6 {
		return reply, nil
	}
	now, again, died, verdict, role, heads, ids := fields[0], fields[1], fields[2], fields[3], fields[4], fields[5], fields[6:]
	reply = ClaimReply{
		Now: script.Int(now), Again: time.Duration(script.Int(again)) * time.Millisecond, Died: int(script.Int(died)),
		Role: Role(role), Paused: verdict == "paused", verdict: verdict,
	}
	if verdict == "unlabelled" {
		return reply, ids
	}
	reply.Messages = make([]Claimed, len(ids))
	for i, id := range ids {
		var head string
		head, heads, _ = strings.Cut(heads, ",")
		before, crashed := strings.CutSuffix(head, "!")
		reply.Messages[i] = Claimed{ID: id, Attempt: int(script.Int(before)) + 1, Crashed: crashed}
	}
	return reply, nil
}

// abandon gives back the messages of a reply that nobody will look at.
func (q *Queue) abandon(ticket, text string) {
	reply, _ := parseClaim(text)
	q.GiveBack(ticket, reply.Messages)
}

// GiveBack undoes the claim of messages, in the background.
func (q *Queue) GiveBack(ticket string, messages []Claimed) {
	calls := make([]*script.Call, len(messages))
	for i := range messages {
		calls[i] = q.Return(ticket, &messages[i], Return{})
	}
	if len(calls) > 0 {
		q.Object.Client.Sender().Start(calls...)
	}
}

// LeaveIdle returns the call that takes a waiter off the list, and passes its turn on. If that fails,
// the others find out within a second.
func (q *Queue) LeaveIdle(waiter string) *script.Call {
	return script.Run(step(leaveIdleOp, []string{q.idleKey()}, q.WakeChannel().Name, waiter)).NoRetry()
}

// ParseWakeup reads a message on the WakeChannel. It is for one waiter if it has a name, and else for the watcher.
func ParseWakeup(payload string) (paused bool, waiter string) {
	if name, ok := strings.CutPrefix(payload, "@"); ok {
		return false, name
	}
	return payload == "pause", ""
}
