package faults

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// event is something that happened to a message.
type event struct {
	message  int64
	kind     string // "offered", "held" or "ended"
	unsure   bool   // it may or may not have happened
	from, to int64  // held: while it was certainly leased. ended: to is by when
}

// delivered checks that every message that was offered ended exactly once, that nobody held it
// afterwards or beside another, and that no other message appeared.
func delivered(events []event) error {
	byMessage := map[int64][]event{}
	for _, e := range events {
		byMessage[e.message] = append(byMessage[e.message], e)
	}
	for _, events := range byMessage {
		sure, possible := map[string]int{}, map[string]int{}
		for i, e := range events {
			if possible[e.kind]++; !e.unsure {
				sure[e.kind]++
			}
			for j, other := range events {
				switch {
				case i == j || e.kind != "held" || other.unsure:
				case other.kind == "held" && other.from <= e.from && e.from < other.to:
					return fmt.Errorf("held twice at once: %+v", events)
				case other.kind == "ended" && other.to < e.to:
					return fmt.Errorf("held after its end: %+v", events)
				}
			}
		}
		switch {
		case possible["offered"] == 0 && sure["held"]+sure["ended"] > 0:
			return fmt.Errorf("never offered: %+v", events)
		case sure["ended"] > 1:
			return fmt.Errorf("ended twice: %+v", events)
		case sure["offered"] > 0 && possible["ended"] == 0:
			return fmt.Errorf("lost: %+v", events)
		}
	}
	return nil
}

// inOneState checks that the stored messages are just those that are pending or leased, each once.
func inOneState(stored, pending, leased []string) error {
	if !slices.Equal(slices.Sorted(slices.Values(stored)), slices.Sorted(slices.Values(slices.Concat(pending, leased)))) {
		return fmt.Errorf("stored %q, but pending %q and leased %q", stored, pending, leased)
	}
	return nil
}

type queueLoad struct {
	journal[event]
	last, audited atomic.Int64
}

// note records a call's effect, unless the call claims to have had none.
func (q *queueLoad) note(message int64, kind string, err error) error {
	if err == nil || errors.Is(err, runtime.ErrOutcomeUnknown) {
		q.add(event{message: message, kind: kind, unsure: err != nil, to: now()})
	}
	return err
}

func (q *queueLoad) step(w *worker) error {
	ctx, cancel := w.bounded()
	defer cancel()
	message := q.last.Add(1)
	_, err := w.Queue.Schedule(ctx, message, w.upTo(50*time.Millisecond)-25*time.Millisecond, queue.ID(fmt.Sprint(message)))
	if q.note(message, "offered", err) != nil {
		return err
	}
	if err := q.audit(ctx, w); err != nil {
		return err
	}
	switch w.IntN(8) {
	case 0:
		was, err := w.Queue.Cancel(ctx, fmt.Sprint(message))
		if !was && err == nil {
			return nil
		}
		return q.note(message, "ended", err)
	case 1:
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		return w.Queue.Consume(brief, func(_ context.Context, d *queue.Delivery[int64]) error { return q.handle(ctx, w, d) })
	}
	d, err := w.Queue.Take(ctx)
	if err != nil {
		return err
	}
	return q.handle(ctx, w, d)
}

func (q *queueLoad) handle(ctx context.Context, w *worker, d *queue.Delivery[int64]) error {
	from := now()
	if to := w.work(d.Context()); to != 0 {
		q.add(event{message: d.Value, kind: "held", from: from, to: to})
	}
	switch w.IntN(10) {
	case 0:
		return d.Nack(ctx, errHandler)
	case 1:
		return d.Release(ctx)
	case 2:
		return d.Nack(ctx, queue.Permanent(errHandler)) // verify finds it among the dead
	case 3, 4:
		// Verify learns from the list whether it was acknowledged, whatever the commit returns.
		err := w.Atomic(ctx, func(tx *runtime.Tx) {
			d.In(tx).Ack()
			w.List.In(tx).Append(d.Value)
		})
		_ = d.Release(ctx) // unless the commit has settled it
		return err
	}
	return q.note(d.Value, "ended", d.Ack(ctx))
}

// auditScript reads the ids of a queue's messages at one instant. See docs/internals/format.md.
var auditScript = redis.NewScript(`
local pending = redis.call('ZRANGE', KEYS[2], 0, -1)
for i, member in ipairs(pending) do pending[i] = string.sub(member, 14) end
return {redis.call('HKEYS', KEYS[1]), pending, redis.call('ZRANGE', KEYS[3], 0, -1)}`)

// audit looks at the queue from outside, and says nothing if Redis is out of reach.
func (q *queueLoad) audit(ctx context.Context, w *worker) error {
	key := "shop:" + w.slot + ":v1:queue:{@" + w.slot + "}:Queue"
	reply, err := auditScript.Run(ctx, w.plain, []string{key, key + "/pending", key + "/leased"}).Slice()
	if err != nil {
		return nil
	}
	var ids [3][]string
	for i, list := range reply {
		for _, id := range list.([]any) {
			if _, err := strconv.Atoi(id.(string)); err == nil { // the hash has a field of its own too
				ids[i] = append(ids[i], id.(string))
			}
		}
	}
	q.audited.Add(int64(len(ids[0])))
	return inOneState(ids[0], ids[1], ids[2])
}

func (q *queueLoad) verify(t *testing.T, s *site) {
	s.lease, s.tweaks = longLease, nil
	c := s.direct()
	redistest.Eventually(t, func(context.Context) error {
		for _, d := range must(c.Queue.PollN(ctx, 100)) {
			_ = q.note(d.Value, "ended", d.Ack(ctx))
		}
		if left := must(c.Queue.Len(ctx)); left > 0 {
			return fmt.Errorf("%d messages are stuck", left)
		}
		return nil
	})
	for _, message := range all(c.List.All(ctx)) {
		_ = q.note(message, "ended", nil)
	}
	for _, letter := range all(c.Queue.DeadLetters(ctx)) {
		_ = q.note(letter.Value, "ended", nil)
	}
	equal(t, "the audits saw messages", q.audited.Load() > 0, true)
	accepted(t, "queue", q.entries, delivered(q.entries))
}
