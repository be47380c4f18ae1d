package queue_test

import (
	"testing"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
)

func TestEachDeathIsToldOnce(t *testing.T) {
	for name, c := range map[string]config{"plain": {}, "with a key": {OrderBy: func(int) any { return "k" }}} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *rig) {
				c := c
				c.Failures, c.MaxAttempts, c.Backoff = true, 2, queue.NoBackoff
				q := t.jobs(c)
				failures := queue.FailuresOf(q.Queue)
				must.Get(q.Offer(t.ctx, 1, queue.ID("a b"), queue.Header("k", "v")))
				t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, errBoom))
				t.equal(must.Get(failures.Len(t.ctx)), 0)
				t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, errBoom))

				must.Get(q.RequeueDead(t.ctx, letters(t, q.Queue)[0]))
				d := must.Get(q.Take(t.ctx))
				t.ok(t.commit(func(tx *runtime.Tx) { d.In(tx).Nack(queue.Permanent(errBoom)) }))

				must.Get(q.Offer(t.ctx, 2, queue.ID("crash"), queue.MaxAttempts(1)))
				must.Get(q.Take(t.ctx))
				t.expire("crash")
				must.Get(q.Offer(t.ctx, 3, queue.ID("aborted")))
				must.Get(q.Abort(t.ctx, "aborted"))
				t.equal(drain(t, q.Queue), []int(nil))

				told, headers := drain(t, failures), map[string]string{"k": "v"}
				t.equal(len(told), 3)
				t.equal(told[:2], []queue.Failure[int]{
					{ID: "a b", Value: 1, Headers: headers, Reason: "boom", Attempts: 2},
					{ID: "a b", Value: 1, Headers: headers, Reason: "boom", Attempts: 1},
				})
				t.equal([]any{told[2].ID, told[2].Value, told[2].Reason}, []any{"crash", 2, letters(t, q.Queue)[1].Reason})
				t.equal(must.Get(failures.Codec().Unmarshal(must.Get(failures.Codec().Marshal(told[0])))), told[0])
			})
		})
	}
}

func TestTheDeathOfAnUndecodableMessageIsToldAndRetried(t *testing.T) {
	r, _ := onEmbedded(t)
	q := queue.Of(r.jobs(config{Failures: true, MaxAttempts: 1, Backoff: queue.NoBackoff, Params: []string{"n"}}), runtime.ParamOf("n", 7))
	name := runtime.Name{Object: "Jobs", Params: []runtime.Param{runtime.ParamOf("n", 7)}}
	failures := queue.FailuresOf(q.Queue)
	r.equal(r.resolve(failures.Topic()).Object.Key, storeOf(failures).Object.Key)

	must.Get(queue.New(r.client, name, queue.Config[string]{}).Offer(r.ctx, "no number", queue.ID("a")))
	drain(r, q.Queue)
	r.ok(must.Get(failures.Take(r.ctx)).Nack(r.ctx, errBoom))
	told := must.Get(failures.Take(r.ctx)).Value
	r.equal(told.ID, "a")
	r.fails(told.Err, codec.ErrDecode)
	for _, bad := range []string{"", "1 2", "1 9 0 a", "1 -1 0 a", "1 1 2147483647 a"} {
		r.fails(errOf(failures.Codec().Unmarshal([]byte(bad))), codec.ErrDecode)
	}
}

func TestADeathIsToldUnderAConsumerWhoseSchemaLacksFailures(t *testing.T) {
	each(t, func(t *rig) {
		newer, older := t.jobs(config{Failures: true}), t.jobs(config{})
		for i, producer := range []queue.Queue[int]{newer.Queue, older.Queue} {
			must.Get(producer.Offer(t.ctx, 10*i+1))
			d := must.Get(older.Take(t.ctx))
			t.equal(len(d.Headers), 0)
			d.Headers = map[string]string{"k": "v"}
			t.ok(d.Nack(t.ctx, queue.RetryAfter(errBoom, 0)))
			t.ok(must.Get(older.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom)))

			must.Get(producer.Offer(t.ctx, 10*i+2, queue.ID("crash"), queue.MaxAttempts(1)))
			must.Get(older.Take(t.ctx))
			t.expire("crash")
			t.equal(drain(t, older.Queue), []int(nil))
		}
		dead, told := letters(t, older.Queue), drain(t, queue.FailuresOf(newer.Queue))
		t.equal([]any{len(dead), len(told)}, []any{4, 2})
		t.equal([]any{told[0].Value, told[1].Value, dead[0].Headers}, []any{1, 2, map[string]string{"k": "v"}})
	})
}
