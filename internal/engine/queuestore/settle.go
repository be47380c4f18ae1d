package queuestore

import (
	"slices"
	"strconv"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
)

// The operations on a leased message. Each names the claim by its ticket, and refuses with ErrLost if that no
// longer has the message.
var (
	ackOp      = script.Load(lua, "queue_ack", script.WritesWhenFull).Unguarded()
	completeOp = script.Load(lua, "job_complete", script.WritesWhenFull).Unguarded()
	nackOp     = script.Load(lua, "queue_nack", script.WritesWhenFull).Unguarded()
	renewOp    = script.Load(lua, "queue_renew", script.Idempotent)
	heldOp     = script.Load(lua, "queue_held", script.ReadOnly)
	progressOp = script.Load(lua, "job_note", script.Writes).Unguarded()
	finalOp    = script.Load(lua, "job_note", script.WritesWhenFull).Unguarded()
)

// ackSettings is the number of arguments of an ack before its messages.
const ackSettings = 2

// Ack returns the call that removes messages. It may join others of the claim, so its reply can name
// more ids than its own. See Unacked.
func (q *Queue) Ack(ticket string, ids ...any) *script.Call {
	keys, settings := q.width(upToLeased)
	args := append(append(make([]any, 0, ackSettings+len(ids)), string(settings), ticket), ids...)
	return script.Joinable(step(ackOp, keys, args...), ackSettings)
}

// Complete is Ack for a message with a result.
func (q *Queue) Complete(ticket, id string, result []byte) *script.Call {
	return script.Joinable(step(completeOp, q.keys, string(q.encoded.wide), ticket, id, result), ackSettings)
}

// Unacked reads the reply to an ack: why it left out each message that it did, or its result.
func Unacked(reply string) map[string]error {
	if reply == "" {
		return nil
	}
	reasons := map[string]error{}
	for pair := range slices.Chunk(script.Fields(reply), 2) {
		reasons[pair[0]] = Explain(script.Refusal(pair[len(pair)-1]))
	}
	return reasons
}

// Return says what becomes of a message that is not acknowledged. Its zero value undoes the claim.
type Return struct {
	Counted bool          // the attempt counts
	Dead    bool          // it goes to the dead letters
	Told    bool          // and then to Failures as well
	Delay   time.Duration // before it is ready again
	Behind  bool          // it gives up its place, also among the messages of its tenant
	Reason  string        // empty to keep the last

	// Head, unless it is nil, replaces the first OldHead bytes of the envelope.
	Head    []byte
	OldHead int
}

// ToItsPlace reports whether the message is ready again at once, before those that were behind it.
func (r *Return) ToItsPlace() bool { return !r.Dead && !r.Behind && r.Delay <= 0 }

// Return returns the call that ends a lease without an ack.
func (q *Queue) Return(ticket string, m *Claimed, r Return) *script.Call {
	attempts, when := strconv.Itoa(m.Attempt-1+flag(r.Counted)), After(r.Delay)
	switch {
	case r.Dead:
		when = "dead"
	case r.Behind:
		when = "behind" + After(max(r.Delay, 1))
	}
	if m.Crashed && !r.Counted && r.ToItsPlace() {
		attempts += "!"
	}
	keys, settings := q.width(upToDead)
	if r.Dead && r.Told {
		keys, settings = q.withFailures(keys, settings, true)
	}
	args := []any{string(settings), ticket, m.ID, attempts, string(when), r.Reason}
	if r.Head != nil {
		args = append(args, r.OldHead, r.Head)
	}
	return script.Run(step(nackOp, keys, args...))
}

// Renew returns the step that makes a lease last for term from now. Its reply is for WasAborted.
func (q *Queue) Renew(ticket, id string, term time.Duration) script.Step {
	return step(renewOp, q.keys[:upToLeased], ticket, id, script.Millis(term))
}

// Held returns the step that refuses once the claim no longer has a message.
func (q *Queue) Held(ticket, id string) script.Step {
	return step(heldOp, q.keys[upToState-1:upToState], ticket, id)
}

// WasAborted reads the reply to a renewal.
func WasAborted(reply string) bool { return reply == "aborted" }

// NoteProgress returns the call that stores how far the attempt is.
func (q *Queue) NoteProgress(ticket, id string, p Progress) *script.Call {
	return script.Run(step(progressOp, q.keys[:upToState], ticket, id, "p", ";p"+strconv.Itoa(p.Done)+"/"+strconv.Itoa(p.Total)))
}

// NoteFinal returns the call that says whether the message dies if this lease expires, and whether that is told.
func (q *Queue) NoteFinal(ticket, id string, final, told bool) *script.Call {
	note := ""
	if final && told {
		note = ";ft"
	} else if final {
		note = ";f"
	}
	return script.Run(step(finalOp, q.keys[:upToState], ticket, id, "f", note))
}
