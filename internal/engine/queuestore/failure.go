package queuestore

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/envelope"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime/codec"
)

// failuresSuffix makes the label of a queue that of its queue of failures.
const failuresSuffix = "/failures"

var ackFailureOp = script.Load(lua, "failure_ack", script.WritesWhenFull).Unguarded()

// Failures returns the queue that gets a message for each death. See ParseFailure. What makes up for a
// death may be retried even where the message itself may not, so it has at least the default attempts.
func (q *Queue) Failures() *Queue {
	failures := q.child(keyspace.QueueFailures, failuresSuffix)
	if s := failures.Settings; s.MaxAttempts != Unlimited && s.MaxAttempts < defaults.MaxAttempts {
		s.MaxAttempts = defaults.MaxAttempts
		failures.Definition = failures.with(s)
	}
	return failures
}

// withFailures adds what lua/lib/failures.lua needs to the keys and settings of a call that can kill a message.
// Unless all deaths are told, only those are whose states say so. See NoteFinal.
func (q *Queue) withFailures(keys []string, settings named, all bool) ([]string, named) {
	main := q.Object.Key + "/" + keyspace.QueueFailures
	return append(slices.Clip(keys), main, main+"/pending", main+"/state"), settings.flag("failures", all).flag("failures=noted", !all)
}

// HoldsLetter reports whether a message is a failure that stands in for its dead letter. See lua/lib/failures.lua.
func (q *Queue) HoldsLetter(id string) bool {
	return q.suffix == failuresSuffix && strings.HasSuffix(id, ";")
}

// AckFailure is Ack for such a message, whose envelope has a head of some length.
func (q *Queue) AckFailure(ticket, id string, head int) *script.Call {
	keys, settings := q.width(upToLeased)
	main := strings.TrimSuffix(q.Object.Key, keyspace.QueueFailures)
	return script.Run(step(ackFailureOp, append(slices.Clip(keys), main+keyspace.QueueDead, main+"lines"), string(settings), ticket, id, head))
}

// ParseFailure reads the payload of a failure as the dead job that it tells of.
func ParseFailure(payload []byte) (Job, error) {
	var (
		numbers [3]int
		rest    = string(payload)
	)
	for i := range numbers {
		digits, after, found := strings.Cut(rest, " ")
		n, err := strconv.ParseUint(digits, 10, 31)
		if !found || err != nil {
			return Job{}, fmt.Errorf("%w: a failure starts with three numbers", codec.ErrDecode)
		}
		numbers[i], rest = int(n), after
	}
	attempts, idSize, reasonSize := numbers[0], numbers[1], numbers[2]
	if idSize > len(rest) || reasonSize > len(rest)-idSize {
		return Job{}, fmt.Errorf("%w: a failure is cut short", codec.ErrDecode)
	}
	id, reason, sealed := rest[:idSize], rest[idSize:idSize+reasonSize], rest[idSize+reasonSize:]
	return storedJob{id: id, state: Dead, notes: strconv.Itoa(attempts), envelope: sealed, reason: reason}.read(0), nil
}

// EncodeFailure reverses ParseFailure.
func EncodeFailure(j Job) []byte {
	return fmt.Appendf(nil, "%d %d %d %s%s%s", j.Attempt, len(j.ID), len(j.LastError), j.ID, j.LastError, envelope.Seal(j.Headers, j.Payload))
}
