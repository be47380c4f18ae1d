package queue_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/queue"
)

var eachOption = map[string]hookConfig{
	"order":      {OrderBy: byKey},
	"fairness":   {FairBy: byTenant, TenantMaxActive: 2},
	"priority":   {PriorityBy: byPriority},
	"max_active": {MaxActive: 3},
	"rate":       {Rate: limit.Per(1000, time.Hour)},
	"dedupe":     {Dedupe: time.Hour},
	"all":        {OrderBy: byKey, FairBy: byTenant, PriorityBy: byPriority, MaxActive: 3, KeyRate: limit.Per(1000, time.Hour)},
}

func TestNothingIsLostOrStrandedWhileSchemasDiffer(t *testing.T) {
	for name, config := range eachOption {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *rig) {
				handles := []queue.Delayed[hook]{t.hooks(hookConfig{}), t.hooks(config)}
				var (
					delayed []string
					held    []*queue.Delivery[hook]
					got     []int
				)
				for n := range 24 {
					q, h := handles[n/4%2], hook{fmt.Sprint(n % 2), fmt.Sprint(n % 3), int64(n % 5), n}
					if n%4 == 0 {
						delayed = append(delayed, must.Get(q.Schedule(t.ctx, h, time.Hour)))
					} else {
						must.Get(q.Offer(t.ctx, h))
					}
					if n%8 == 3 {
						held = append(held, must.Get(handles[n/8%2].PollN(t.ctx, 1))...)
					}
				}
				for i, id := range delayed {
					t.equal(must.Get(handles[i/2%2].Reschedule(t.ctx, id, 0)), true)
				}
				t.expire(held[0].ID)
				t.ok(held[1].Nack(t.ctx, queue.RetryAfter(errBoom, 0)))
				t.ok(held[2].Release(t.ctx))
				// In the end the option is taken out again.
				for i := 0; len(got) < 24; i++ {
					q := handles[0]
					if i < 12 {
						q = handles[i%2]
					}
					ds := must.Get(q.PollN(t.ctx, 1))
					t.equal(len(ds), 1)
					got = append(got, ds[0].Value.N)
					t.ok(ds[0].Ack(t.ctx))
				}
				t.equal(slices.Sorted(slices.Values(got)), upTo(24))
				t.equal(slices.DeleteFunc(t.keys(), func(key string) bool { return t.rdb.PTTL(t.ctx, key).Val() > 0 }), []string{})
			})
		})
	}
}

func TestMessagesFromBeforeAnOptionObeyItToo(t *testing.T) {
	all := hookConfig{OrderBy: byKey, FairBy: byTenant, PriorityBy: byPriority}
	for name, before := range map[string]hookConfig{
		"none": {}, "order": {OrderBy: byKey}, "fairness": {FairBy: byTenant}, "order and fairness": {OrderBy: byKey, FairBy: byTenant},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *rig) {
				must.Get(t.hooks(before).OfferAll(t.ctx, []hook{{"a", "k", 0, 1}, {"a", "k", 0, 2}, {"a", "k", 0, 3}, {"a", "", 5, 4}}))
				q := t.hooks(all)
				must.Get(q.Offer(t.ctx, hook{"a", "k", 9, 5}))
				t.ok(t.starts(q.Queue, 4, 1)[1].Ack(t.ctx))
				for _, n := range []int{2, 3, 5} {
					t.ok(t.starts(q.Queue, n)[0].Ack(t.ctx))
				}
			})
		})
	}
}

func TestALongBacklogIsFiledBeforeANewerMessageStarts(t *testing.T) {
	each(t, func(t *rig) {
		backlog := slices.Repeat([]hook{{Key: "other"}}, 300)
		must.Get(t.hooks(hookConfig{}).OfferAll(t.ctx, append(backlog, hook{Key: "k", N: 1})))
		q := t.hooks(hookConfig{OrderBy: byKey})
		must.Get(q.Offer(t.ctx, hook{Key: "k", N: 2}))
		t.equal(must.Get(q.Take(t.ctx)).Value.N, 0)
		t.equal(t.rdb.ZCard(t.ctx, jobsKey+"/pending").Val() > 0, true) // the first did not wait for all
		t.starts(q.Queue, 1)
	})
}

func TestAnUnlabelledMessageThatCannotBeDecodedDies(t *testing.T) {
	each(t, func(t *rig) {
		must.Get(queue.New(t.client, jobs, queue.Config[string]{Codec: codec.Raw[string]()}).Offer(t.ctx, "\xc1"))
		q := t.hooks(hookConfig{OrderBy: byKey})
		must.Get(q.Offer(t.ctx, hook{N: 1}))
		t.equal(oneByOne(t, q.Queue), []int{1})
		t.awaitCounts(q, queue.Stats{Dead: 1})
	})
}

func TestAnIdleConsumerFilesAMessageThatCameWithoutLabels(t *testing.T) {
	each(t, func(t *rig) {
		got := make(chan int, 1)
		stop := consume(t, t.hooks(hookConfig{OrderBy: byKey}).Queue, func(_ context.Context, d *queue.Delivery[hook]) error {
			got <- d.Value.N
			return nil
		})
		redistest.Eventually(t, func(ctx context.Context) error {
			if t.rdb.Exists(ctx, keyspace.Idle("rgen", jobsKey)).Val() == 0 {
				return errors.New("the consumer is not idle yet")
			}
			return nil
		})
		must.Get(t.hooks(hookConfig{}).Offer(t.ctx, hook{Key: "k", N: 1}))
		t.equal(await(t, got), 1)
		t.ok(stop())
	})
}
