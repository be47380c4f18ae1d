package queuestore

import (
	"context"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// What a workflow needs of a queue: of one whose jobs it calls, and of the one that has its runs.

var (
	callOp   = script.Load(lua, "job_call", script.Writes).Granting().Unguarded()
	recallOp = script.Load(lua, "job_recall", script.WritesWhenFull).Unguarded()
)

const (
	// calledMark stands in the labels of a job that was called, in place of a batch. No escaped name has it.
	calledMark = ">"

	// takenAfterReply is how long the id of such a job stays taken once its reply is gone. See lua/lib/reply.lua.
	takenAfterReply = 10 * time.Minute
)

// owner returns the last of a message's labels.
func (o Offer) owner() string {
	if o.called {
		return calledMark
	}
	return keyspace.Escape(o.Batch)
}

// Replies returns the queue that gets the end of each job that was added by Call. See ParseReply.
func (q *Queue) Replies() *Queue {
	replies := q.child(keyspace.QueueReplies, "/replies")
	replies.Definition = replies.with(Settings{
		Lease: q.Lease, MaxAttempts: Unlimited, Backoff: time.Second, MaxBackoff: 10 * time.Second,
		Options: Options{Dedupe: takenAfterReply},
	})
	return replies
}

// ParseReply returns the result in a reply, or why there is none: ErrNoResult, ErrAborted or ErrDead with its reason.
func ParseReply(payload string) (detail string, err error) {
	switch outcome, detail, _ := strings.Cut(payload, " "); outcome {
	case completed:
		return detail, nil
	case Done:
		return "", ErrNoResult
	case Dead:
		return detail, ErrDead
	}
	return "", ErrAborted
}

// SealCalled checks a message and makes it ready for Call.
func (q *Queue) SealCalled(ctx context.Context, m *Message) (err error) {
	if m.Placement, err = q.PlaceMessage(m.Headers, m.Payload); err != nil {
		return err
	}
	return q.seal(ctx, Offer{called: true}, m)
}

// Call adds jobs in order, as far as there is room, and returns how many of them have been added, now or before.
// Since is a time on Redis's clock at which none of their replies had been passed on. A call that comes long after
// that is refused, so no job is added twice.
func (q *Queue) Call(ctx context.Context, messages []Message, since int64) (added int, _ error) {
	for added < len(messages) {
		chunk, shares := q.chunk(messages[added:], 1), map[*Queue][]Message{}
		for i := range chunk {
			p := q.PartitionOf(Offer{}, &chunk[i])
			shares[p] = append(shares[p], chunk[i])
		}
		count := 0
		for p, share := range shares {
			args := withItems(share, since+takenAfterReply.Milliseconds()/2, q.Capacity)
			reply, err := p.send(ctx, step(callOp, p.withReplyKeys("records"), args...))
			if err != nil {
				return added, err
			}
			count += int(script.Int(reply))
		}
		if added += count; count < len(chunk) { // a queue with a capacity has one partition
			break
		}
	}
	return added, nil
}

// Recall aborts jobs that Call may have added, and returns the indexes of those of which no reply is to come.
// With bar, no Call that is under way adds them afterwards.
func (q *Queue) Recall(ctx context.Context, ids []string, bar bool) (absent []int, _ error) {
	found := make([]bool, len(ids))
	for _, p := range q.Partitions() {
		for at := 0; at < len(ids); {
			args := []any{string(q.encoded.wide), int64(flag(bar)) * takenAfterReply.Milliseconds()}
			for _, id := range ids[at:min(at+chunkMessages, len(ids))] {
				args = append(args, id)
			}
			reply, err := p.send(ctx, step(recallOp, p.withReplyKeys("records", "expiry"), args...))
			if err != nil {
				return nil, err
			}
			for _, mark := range reply {
				found[at] = found[at] || mark == '+'
				at++
			}
		}
	}
	for i := range ids {
		if !found[i] {
			absent = append(absent, i)
		}
	}
	return absent, nil
}

func (q *Queue) withReplyKeys(parts ...string) []string {
	keys := slices.Clip(q.keys)
	for _, part := range parts {
		keys = append(keys, q.Object.Key+"/"+keyspace.QueueReplies+"/"+part)
	}
	return keys
}

// Entry returns where a letter that DeadLetters has yielded is in the stream.
func (j *Job) Entry() string { return j.entry }

// OrDefaults returns the settings with those that are zero filled in.
func (s Settings) OrDefaults() Settings { return s.over(defaults) }

// WithLibraries returns the Lua of a package whose operations use this one's libraries.
func WithLibraries(own fs.FS) fs.FS { return script.Beside(own, lua) }

// Wide returns the keys and settings for such an operation. See lua/lib/keys.lua.
func (q *Queue) Wide() (keys []string, settings string) {
	return slices.Clip(q.keys), string(q.encoded.wide)
}

// AwaitEnd calls look until that is done or fails: at once, and whenever a job that is kept may have ended.
func (q *Queue) AwaitEnd(ctx context.Context, id string, look func() (done bool, err error)) error {
	return q.awaitEnd(ctx, jobEnd+id, look)
}
