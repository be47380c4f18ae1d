package queue_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
)

func TestBadMessagesDieAndGoodOnesFlow(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{MaxAttempts: 3, Backoff: time.Millisecond})
		must.Get(q.Offer(t.ctx, 1))
		t.ok(t.resolve("Jobs").Publish(t.ctx, queuestore.Message{Payload: []byte("\xc1junk")}, queuestore.Message{}))
		must.Get(q.OfferAll(t.ctx, []int{2, 3}))
		calls := map[int]int{}
		stop := consume(t, q.Queue, func(_ context.Context, d *delivery) error {
			if calls[d.Value]++; d.Value == 3 {
				return errBoom
			}
			return nil
		})
		t.awaitCounts(q, queue.Stats{Dead: 3})
		t.ok(stop())
		t.equal(calls, map[int]int{1: 1, 2: 1, 3: 3})

		dead := map[string]queue.DeadLetter[int]{}
		for _, letter := range letters(t, q.Queue) {
			dead[string(letter.Payload)] = letter
		}
		for _, letter := range []queue.DeadLetter[int]{dead["\xc1junk"], dead[""]} {
			t.fails(letter.Err, codec.ErrDecode)
			t.equal([]any{letter.Attempts, letter.Reason}, []any{1, letter.Err.Error()})
		}
		t.equal([]any{dead["3"].Value, dead["3"].Attempts, dead["3"].Reason, dead["3"].Err}, []any{3, 3, "boom", nil})
	})
}

func TestHeadersSurviveDelayNackAndDeath(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{MaxAttempts: 2, Backoff: time.Millisecond})
		t.ok(t.resolve(q.Topic()).Publish(t.ctx, queuestore.Message{
			Payload: []byte("7"), Headers: map[string]string{"uuid": "u1", "tries": ""}, When: queuestore.After(time.Millisecond),
		}))
		for range 2 {
			d := must.Get(q.Take(t.ctx))
			d.Headers["tries"] += strings.Repeat("!", 100)
			t.ok(d.Nack(t.ctx, errBoom))
		}
		want := map[string]string{"uuid": "u1", "tries": strings.Repeat("!", 200)}
		letter := letters(t, q.Queue)[0]
		t.equal([]any{letter.Value, letter.Headers}, []any{7, want})
		if time.Since(letter.Time).Abs() > patience {
			t.Fatalf("it died at %v", letter.Time)
		}
		t.equal(must.Get(q.RequeueDead(t.ctx, letter)), true)
		d := must.Get(q.Take(t.ctx))
		t.equal([]any{d.Value, d.Headers, d.ID, d.Attempt}, []any{7, want, letter.ID, 1})
	})
}

func TestManyExpiredLeasesAreAllTakenBack(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{MaxAttempts: 1})
		ids := must.Get(q.OfferAll(t.ctx, upTo(250)))
		must.Get(q.PollN(t.ctx, 250))
		t.expire(ids...)
		t.equal(len(must.Get(q.PollN(t.ctx, 1))), 0)
		t.equal(t.counts(q), queue.Stats{Dead: 250})
	})
}

func TestReasonIsAlwaysShortText(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{MaxAttempts: 1})
		for _, cause := range []error{nil, queue.Permanent(nil), (*fs.PathError)(nil), errors.New(strings.Repeat("€", 5000))} {
			must.Get(q.Offer(t.ctx, 1))
			t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, cause))
		}
		dead := letters(t, q.Queue)
		t.equal([]string{dead[0].Reason, dead[1].Reason, dead[2].Reason}, []string{"no reason given", "no reason given", "<nil>"})
		t.equal([]any{len(dead[3].Reason), utf8.ValidString(dead[3].Reason)}, []any{4095, true})
	})
}

func TestDeadLettersArePagedRequeuedDeletedAndPurged(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{MaxAttempts: 1})
		must.Get(q.OfferAll(t.ctx, upTo(60)))
		for _, d := range must.Get(q.PollN(t.ctx, 60)) {
			t.ok(d.Nack(t.ctx, errBoom))
		}
		// Each letter dies again while the iteration runs, which must still end.
		var values []int
		for letter, err := range q.DeadLetters(t.ctx) {
			values = append(values, must.Get(letter, err).Value)
			t.equal(must.Get(q.RequeueDead(t.ctx, letter)), true)
			t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, errBoom))
		}
		t.equal(values, upTo(60))

		for letter, err := range q.DeadLetters(t.ctx) {
			t.ok(err)
			must.Get(q.Offer(t.ctx, -1, queue.ID(letter.ID)))
			t.fails(errOf(q.RequeueDead(t.ctx, letter)), queue.ErrDuplicate)
			t.equal(must.Get(q.DeleteDead(t.ctx, letter)), true)
			t.equal(must.Get(q.DeleteDead(t.ctx, letter)), false)
			t.equal(must.Get(q.RequeueDead(t.ctx, letter)), false)
			break
		}
		t.equal(must.Get(q.PurgeDead(t.ctx)), 59)
		t.equal(len(letters(t, q.Queue)), 0)
		t.equal(drain(t, q.Queue), []int{-1})
		t.equal(t.keys(), []string{})
	})
}

func TestDamagedRecordsDoNotBlockTheQueue(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		ids := must.Get(q.OfferAll(t.ctx, upTo(6)))
		t.ok(t.rdb.HDel(t.ctx, jobsKey, ids[0]).Err())
		t.ok(t.rdb.HSet(t.ctx, jobsKey, ids[1], "short", ids[2], strings.Repeat("z", 24)+"\x09future").Err())
		t.ok(t.rdb.HSet(t.ctx, jobsKey+"/state", ids[3], "junk", ids[4], "2 ticket").Err())
		t.equal(drain(t, q.Queue), []int{3, 4, 5})
		dead := letters(t, q.Queue)
		t.equal([]any{len(dead), dead[2].ID, string(dead[2].Payload)}, []any{3, ids[2], "\x09future"})
		t.equal(t.keys(), []string{jobsKey + "/dead"})
	})
}

func TestWrongTypeLeavesNothingHalfWritten(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		topic := queue.NewTopic(t.client, jobs, config{Groups: []string{"a", ""}})
		dump := func() string {
			return fmt.Sprint(
				t.rdb.HGetAll(t.ctx, jobsKey).Val(), t.rdb.HGetAll(t.ctx, jobsKey+"/state").Val(),
				t.rdb.ZRangeWithScores(t.ctx, jobsKey+"/pending", 0, -1).Val(), t.rdb.ZRangeWithScores(t.ctx, jobsKey+"/leased", 0, -1).Val(),
				t.rdb.XLen(t.ctx, jobsKey+"/dead").Val(), t.rdb.HLen(t.ctx, jobsKey+"/group:a").Val())
		}
		for _, part := range []string{"", "/pending", "/state", "/leased", "/dead"} {
			t.ok(t.rdb.FlushAll(t.ctx).Err())
			t.ok(topic.AddGroup(t.ctx, ""))
			ids := must.Get(q.OfferAll(t.ctx, upTo(9)))
			ds := must.Get(q.PollN(t.ctx, 6))
			t.ok(ds[0].Nack(t.ctx, queue.Permanent(errBoom)))
			t.expire(ids[5])
			letter := letters(t, q.Queue)[0]
			t.ok(t.rdb.Set(t.ctx, jobsKey+part, "a string", 0).Err())

			failures := 0
			for i, call := range []func() error{
				func() error { return errOf(q.Offer(t.ctx, 1)) },
				func() error { return errOf(q.Offer(t.ctx, 1, queue.Replace(ids[6]))) },
				func() error { return topic.Publish(t.ctx, 1) },
				func() error { return errOf(q.Cancel(t.ctx, ids[7])) },
				func() error { return errOf(q.Reschedule(t.ctx, ids[8], time.Hour)) },
				func() error { return ds[1].Ack(t.ctx) },
				func() error { return ds[2].Nack(t.ctx, errBoom) },
				func() error { return ds[3].Nack(t.ctx, queue.Permanent(errBoom)) },
				func() error { return errOf(q.RequeueDead(t.ctx, letter)) },
				func() error { return errOf(q.PollN(t.ctx, 1)) },
				func() error {
					return t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
						topic.Group("a").In(tx).Offer(1)
						q.In(tx).Offer(1)
						ds[4].In(tx).Ack()
					})
				},
			} {
				before := dump()
				if err := call(); err != nil {
					failures++
					if !strings.Contains(err.Error(), "WRONGTYPE") || errors.Is(err, runtime.ErrOutcomeUnknown) || dump() != before {
						t.Errorf("call %d with a bad %q: %v\nbefore: %s\nafter:  %s", i, part, err, before, dump())
					}
				}
			}
			if failures == 0 {
				t.Errorf("nothing noticed a bad %q", part)
			}
		}
	})
}

func TestFullServerRefusesOffersAndCanBeDrained(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	q := r.jobs(config{Backoff: queue.NoBackoff})
	ids := must.Get(q.OfferAll(r.ctx, upTo(5)))
	r.ok(r.rdb.ConfigSet(r.ctx, "maxmemory", "1").Err())
	if _, err := q.Offer(r.ctx, 9); !strings.Contains(fmt.Sprint(err), "OOM") || errors.Is(err, runtime.ErrOutcomeUnknown) {
		t.Fatalf("got %v", err)
	}
	r.ok(must.Get(q.Take(r.ctx)).Nack(r.ctx, queue.Permanent(errBoom)))
	r.ok(must.Get(q.Take(r.ctx)).Nack(r.ctx, errBoom))
	r.equal(must.Get(q.Cancel(r.ctx, ids[4])), true)
	r.equal(drain(r, q.Queue), []int{1, 2, 3})
	r.equal(must.Get(q.PurgeDead(r.ctx)), 1)
	r.equal(r.keys(), []string{})
}
