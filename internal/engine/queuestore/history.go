package queuestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// A topic has a history while it retains messages, during its opening, and while a group is behind.
// lua/lib/history.lua says how it works.

const (
	// opening is for how long after a topic's first group others get all that it got.
	opening = time.Minute

	// tendPeriod is how often a consumer trims the history, for a topic that nobody publishes to.
	tendPeriod = 2 * time.Second

	// replayPeriod is how often a replay looks whether the leases have ended.
	replayPeriod = 50 * time.Millisecond
)

var (
	tendOp    = script.Load(lua, "topic_tend", script.Idempotent)
	catchUpOp = script.Load(lua, "topic_catch_up", script.Idempotent)
	replayOp  = script.Load(lua, "topic_replay", script.Writes)
	historyOp = script.Load(lua, "topic_history", script.ReadOnly)
)

// Start is where a group starts, as lua/lib/start.lua reads it. Its zero value is where it joins.
type Start string

// FromStart is the oldest message that the topic retains.
const FromStart Start = "all"

// From returns the start at a time, or FromStart for the zero time.
func From(t time.Time) Start {
	if t.IsZero() {
		return FromStart
	}
	return Start(strconv.FormatInt(min(max(t.Unix(), 0), lastDue/1000)*1000+int64(t.Nanosecond())/1e6, 10))
}

// historyKeys returns those of a topic, as lua/lib/history.lua takes them. The registry is the last.
func (q *Queue) historyKeys() []string {
	keys := append(make([]string, 0, len(keyspace.HistoryParts)+2), q.Object.Key)
	for _, part := range keyspace.HistoryParts {
		keys = append(keys, q.Object.Key+"/"+part)
	}
	return append(keys, q.registry())
}

// groupStep returns a step on a group's queue and its topic's history.
func (q *Queue) groupStep(op *script.Op, settings named, args ...any) script.Step {
	settings = q.retaining(q.encoded.wide+settings).number("mask", int64(q.Mask))
	return step(op, slices.Concat(q.parent.historyKeys(), q.keys), append([]any{string(settings), groupToken(q.group)}, args...)...)
}

func (q *Queue) retaining(settings named) named {
	return settings.number("retain", script.Millis(q.Retain))
}

// topicStep returns a step on a topic's history alone.
func (q *Queue) topicStep(op *script.Op) script.Step {
	retain := ""
	if q.Retain > 0 {
		retain = strconv.FormatInt(script.Millis(q.Retain), 10)
	}
	return step(op, q.historyKeys(), retain)
}

// explainStart is Explained for the refusals of lua/lib/start.lua too.
func explainStart(err error) error {
	reason, _ := core.Refused(err)
	if from, trimmed := strings.CutPrefix(string(reason), "trimmed "); trimmed {
		return fmt.Errorf("%w: it begins at %s", ErrTrimmed, time.UnixMilli(script.Int(from)).UTC().Format(time.RFC3339Nano))
	}
	return Explained(err)
}

// beginHistory has every publisher of a topic write its history from now on.
func (q *Queue) beginHistory(ctx context.Context) (targets, error) {
	reply, err := q.send(ctx, q.topicStep(tendOp))
	if err != nil {
		return targets{}, err
	}
	return q.learn(reply[1:]), nil
}

// tend trims a topic's history in the background, step by step.
func (q *Queue) tend() {
	q.Object.Client.Sender().Start(script.Run(q.topicStep(tendOp)).Then(func(reply string, err error) {
		if err == nil && strings.HasPrefix(reply, "1") {
			go q.tend()
		}
	}))
}

// following is what the claims of a group have found out about its topic's history.
type following struct {
	plain  atomic.Bool  // there is none, so only a claim that finds nothing looks again
	tendAt atomic.Int64 // in Unix nanoseconds
}

// keepUp does what the progress in a claim's verdict calls for. See lua/lib/groups.lua.
func (q *Queue) keepUp(ctx context.Context, reply *ClaimReply) error {
	q.following.plain.Store(reply.verdict == "plain" && q.Retain == 0)
	switch {
	case reply.verdict == "behind" && len(reply.Messages) > 0: // which must not wait; the next claim meets any failure
		q.Object.Client.Sender().Start(script.Run(q.groupStep(catchUpOp, "")).NoRetry())
		reply.Again = 0
	case reply.verdict == "behind":
		said, err := q.send(ctx, q.groupStep(catchUpOp, ""))
		if err != nil && strings.Contains(err.Error(), "OOM ") { // only a group that moves on lets the history be trimmed
			said, err = q.send(ctx, q.groupStep(catchUpOp, named("").flag("full", true)))
		}
		if said != "enough" {
			reply.Again = 0
		}
		return err
	case !q.following.plain.Load():
		// A handle that is made for one claim leaves the trimming to others.
		if now, due := time.Now().UnixNano(), q.following.tendAt.Load(); now >= due {
			if q.following.tendAt.Store(now + int64(tendPeriod)); due != 0 || reply.verdict == "plain" {
				q.parent.tend()
			}
		}
	}
	return nil
}

// Replay replaces a group's waiting messages with the history from a start on, once none is leased.
func (q *Queue) Replay(ctx context.Context, from Start) error {
	return q.Object.Do(ctx, "Replay", func(ctx context.Context) error {
		if q.parent == nil {
			return errors.New("only a group of a topic has a history")
		}
		// No partition changes until all can. Each check keeps all paused.
		if q.Spread() {
			err := q.whileLeased(ctx, func() (bool, error) {
				leased, err := across(q, func(p *Queue) (bool, error) { return p.tryReplay(ctx, from, true) })
				return slices.Contains(leased, true), err
			})
			if err != nil {
				return err
			}
		}
		_, err := across(q, func(p *Queue) (struct{}, error) {
			return struct{}{}, p.whileLeased(ctx, func() (bool, error) { return p.tryReplay(ctx, from, false) })
		})
		return err
	})
}

func (q *Queue) whileLeased(ctx context.Context, try func() (leased bool, _ error)) error {
	for {
		if leased, err := try(); err != nil || !leased {
			return err
		}
		if err := q.Object.Client.Sleep(ctx, nil, replayPeriod); err != nil {
			return fmt.Errorf("messages are still leased: %w", err)
		}
	}
}

// tryReplay replays one stored group, or only checks that it could, unless a message is leased.
func (q *Queue) tryReplay(ctx context.Context, from Start, check bool) (leased bool, _ error) {
	replay := q.groupStep(replayOp, named("").flag("check", check), string(from))
	reply, err := q.Object.Send(ctx, script.Run(replay))
	if reason, _ := core.Refused(err); reason == "no group" {
		if err = q.enrol(ctx); err == nil {
			reply, err = q.Object.Send(ctx, script.Run(replay))
		}
	}
	return reply == "leased", explainStart(err)
}

// History describes what a topic retains.
type History struct {
	Count  int
	Oldest time.Time // zero if there is no message
}

// History returns what a topic retains.
func (q *Queue) History(ctx context.Context) (h History, _ error) {
	replies, err := q.runAcross(ctx, "History", q.topicStep(historyOp))
	if err != nil {
		return h, err
	}
	for _, reply := range replies {
		f := script.Fields(reply)
		count, oldest := int(script.Int(f[0])), time.UnixMilli(script.Int(f[1]))
		if count > 0 && (h.Count == 0 || oldest.Before(h.Oldest)) {
			h.Oldest = oldest
		}
		h.Count += count
	}
	return h, nil
}
