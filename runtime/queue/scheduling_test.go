package queue_test

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/queue"
)

// hook is a value that a queue can be scheduled by.
type hook struct {
	Tenant, Key string
	Priority    int64
	N           int
}

type hookConfig = queue.Config[hook]

var (
	byKey      = func(h hook) any { return h.Key }
	byTenant   = func(h hook) any { return h.Tenant }
	byPriority = func(h hook) int64 { return h.Priority }
)

// hooks is jobs for values that a queue can be scheduled by.
func (t *rig) hooks(c hookConfig) queue.Delayed[hook] {
	if c.Lease == 0 {
		c.Lease = time.Hour
	}
	return queue.NewDelayed(t.client, jobs, c)
}

// oneByOne takes and acknowledges all that may start, and returns the numbers.
func oneByOne(t *rig, q queue.Queue[hook]) (numbers []int) {
	t.Helper()
	for ds := must.Get(q.PollN(t.ctx, 1)); len(ds) > 0; ds = must.Get(q.PollN(t.ctx, 1)) {
		numbers = append(numbers, ds[0].Value.N)
		t.ok(ds[0].Ack(t.ctx))
	}
	return numbers
}

// startable leases all that may start, and returns the deliveries and their numbers.
func startable(t *rig, q queue.Queue[hook]) (all []*queue.Delivery[hook], numbers []int) {
	t.Helper()
	for ds := must.Get(q.PollN(t.ctx, 100)); len(ds) > 0; ds = must.Get(q.PollN(t.ctx, 100)) {
		for _, d := range ds {
			all, numbers = append(all, d), append(numbers, d.Value.N)
		}
	}
	return all, numbers
}

func (t *rig) starts(q queue.Queue[hook], want ...int) []*queue.Delivery[hook] {
	t.Helper()
	ds, numbers := startable(t, q)
	t.equal(numbers, want)
	return ds
}

func TestKeysKeepTheirOrderOverManyConsumersAndFailures(t *testing.T) {
	each(t, func(t *rig) {
		const keys, total = 6, 120
		config := hookConfig{OrderBy: byKey, FairBy: byTenant, TenantMaxActive: 2, MaxActive: 3, Backoff: time.Millisecond, Lease: time.Hour}
		var (
			mu           sync.Mutex
			active, next = map[string]int{}, map[string]int{}
			handled      = make(chan struct{}, total)
		)
		count := func(h hook, change int) {
			mu.Lock()
			defer mu.Unlock()
			for name, most := range map[string]int{"key " + h.Key: 1, "tenant " + h.Tenant: 2, "all": 3} {
				if active[name] += change; active[name] > most {
					t.Errorf("%s has %d active messages", name, active[name])
				}
			}
			if change > 0 && h.N != next[h.Key] {
				t.Errorf("key %s got %d in place of %d", h.Key, h.N, next[h.Key])
			}
		}
		for range 3 {
			stop := consume(t, queue.New(t.newClient(t.rdb), jobs, config), func(_ context.Context, d *queue.Delivery[hook]) error {
				count(d.Value, +1)
				defer count(d.Value, -1)
				if time.Sleep(time.Millisecond); d.Value.N%7 == 3 && d.Attempt == 1 {
					return errBoom
				}
				mu.Lock()
				defer mu.Unlock()
				next[d.Value.Key]++
				handled <- struct{}{}
				return nil
			}, queue.Concurrency(4))
			defer func() { t.ok(stop()) }()
		}
		q := t.hooks(config)
		for i := range total {
			must.Get(q.Offer(t.ctx, hook{Tenant: fmt.Sprint(i % 2), Key: fmt.Sprint(i % keys), N: i / keys}))
		}
		for range total {
			await(t, handled)
		}
		t.awaitCounts(q, queue.Stats{})
	})
}

func TestTenantsTakeTurnsAndPrioritiesCountWithinOne(t *testing.T) {
	each(t, func(t *rig) {
		q := t.hooks(hookConfig{FairBy: byTenant, PriorityBy: byPriority})
		must.Get(q.OfferAll(t.ctx, []hook{{"a", "", 9, 1}, {"a", "", 9, 2}, {"a", "", 9, 3}, {"a", "", 10, 4}, {"b", "", 0, 5}, {"c", "", 0, 6}, {"b", "", 1, 7}}))
		t.starts(q.Queue, 4, 7, 6, 1, 5, 2, 3)
	})
}

func TestPriorityHoldsAmongManyThatFallDueTogether(t *testing.T) {
	each(t, func(t *rig) {
		q := t.hooks(hookConfig{PriorityBy: byPriority})
		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
			for n := range 300 {
				q.In(tx).Schedule(hook{Priority: int64(n / 299), N: n}, time.Millisecond)
			}
		}))
		t.awaitCounts(q, queue.Stats{Ready: 300})
		t.equal(must.Get(q.PollN(t.ctx, 1))[0].Value.N, 299)
	})
}

func TestEveryPriorityKeepsItsPlaceAndValue(t *testing.T) {
	each(t, func(t *rig) {
		q := t.hooks(hookConfig{PriorityBy: byPriority})
		want := []int64{math.MaxInt64, math.MaxInt64 - 1, 1 << 53, 256, 255, 16, 15, 1, 0, -1, -2, -16, -17, -257, math.MinInt64 + 1, math.MinInt64}
		for _, priority := range slices.Backward(want) {
			must.Get(q.Offer(t.ctx, hook{Priority: priority}))
		}
		var got []int64
		for _, job := range peek(t, q.Queue, queue.StateReady) {
			got = append(got, job.Priority)
		}
		t.equal(got, want)
		t.equal([]int64{queue.Rank(true), queue.Rank(false), queue.Rank(int8(-3)), queue.Rank(uint64(math.MaxUint64))}, []int64{1, 0, -3, math.MaxInt64})
	})
}

func TestAnyTextIsAKeyOfItsOwn(t *testing.T) {
	each(t, func(t *rig) {
		long := strings.Repeat("é", 5000)
		q, names := t.hooks(hookConfig{OrderBy: byKey, FairBy: byTenant}), []string{"a", "a,", "a-", "a b", "a+b", "#;", "\x00\xff", long, long + "x"}
		for round := range 2 {
			for _, name := range names {
				must.Get(q.OfferAll(t.ctx, []hook{{Tenant: name, Key: "k", N: round}, {Tenant: "t", Key: name, N: round}}))
			}
		}
		for round := range 2 {
			for _, d := range t.starts(q.Queue, slices.Repeat([]int{round}, 2*len(names))...) {
				t.ok(d.Ack(t.ctx))
			}
		}
		t.equal(t.keys(), []string{})
	})
}

func TestLabelsComeFromFieldsOfAnyType(t *testing.T) {
	each(t, func(t *rig) {
		type name string
		fields := []any{name("n"), -7, uint8(7), true, new("p"), (*int)(nil), netip.MustParseAddr("10.0.0.1"), time.Unix(0, 0).In(time.FixedZone("", 3600))}
		q := t.jobs(config{OrderBy: func(i int) any { return fields[i] }})
		must.Get(q.OfferAll(t.ctx, upTo(len(fields))))
		var keys []string
		for _, job := range peek(t, q.Queue, queue.StateReady) {
			keys = append(keys, job.Key)
		}
		t.equal(keys, []string{"n", "-7", "7", "true", "p", "", "10.0.0.1", "1970-01-01T00:00:00Z"})

		_, err := q.OfferAll(t.ctx, []int{0, len(fields)})
		t.equal(strings.Contains(fmt.Sprint(err), "panicked"), true)
		t.equal(must.Get(q.Len(t.ctx)), len(fields))
	})
}

func TestOptionsThatMakeNoSenseFailEveryCall(t *testing.T) {
	each(t, func(t *rig) {
		for want, config := range map[string]hookConfig{
			"need FairBy":     {TenantMaxActive: 1},
			"needs OrderBy":   {FairBy: byTenant, KeyRate: limit.Per(1, time.Second)},
			"active messages": {MaxActive: -1},
			"dedupe or keep":  {Dedupe: -time.Second},
			"rate":            {Rate: limit.Rate{Count: 5}},
		} {
			if _, err := t.hooks(config).Offer(t.ctx, hook{}); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
	})
}

func TestWhatALimitHoldsBackBlocksNobodyElse(t *testing.T) {
	each(t, func(t *rig) {
		q := t.hooks(hookConfig{OrderBy: byKey, FairBy: byTenant, KeyRate: limit.Per(1, time.Hour), TenantRate: limit.Per(3, time.Hour)})
		must.Get(q.OfferAll(t.ctx, slices.Repeat([]hook{{"a", "hot", 0, 1}}, 50)))
		must.Get(q.OfferAll(t.ctx, slices.Repeat([]hook{{"flood", "", 0, 2}}, 50)))
		must.Get(q.Offer(t.ctx, hook{"a", "calm", 0, 3}))
		t.equal(oneByOne(t, q.Queue), []int{1, 2, 3, 2, 2})
		for _, job := range append(peek(t, q.Queue, queue.StateReady), peek(t, q.Queue, queue.StateDelayed)...) {
			t.equal(job.Attempt, 0)
		}
	})
}

// With the fallback, a consumer would look again after a second. So this counts the wake-ups themselves.
func TestWhateverLetsAMessageStartWakesTheConsumers(t *testing.T) {
	for name, test := range map[string]struct {
		config hookConfig
		second hook
	}{
		"a key":              {hookConfig{OrderBy: byKey}, hook{Key: "k"}},
		"a tenant's place":   {hookConfig{FairBy: byTenant, TenantMaxActive: 1}, hook{}},
		"a place of a queue": {hookConfig{MaxActive: 1}, hook{}},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *rig) {
				q := t.hooks(test.config)
				must.Get(q.OfferAll(t.ctx, []hook{{Key: "k"}, test.second}))
				d := t.starts(q.Queue, 0)[0]
				listener := t.rdb.Subscribe(t.ctx, jobsKey+"/wake")
				defer func() { _ = listener.Close() }()
				must.Get(listener.Receive(t.ctx))
				t.ok(d.Ack(t.ctx))
				t.equal(await(t, listener.Channel()).Payload, "")
			})
		})
	}
}

func TestPauseHoldsForEveryConsumerAndOutlastsAnEmptyQueue(t *testing.T) {
	each(t, func(t *rig) {
		q, other := t.jobs(config{}), queue.New(t.newClient(t.rdb), jobs, config{})
		must.Get(q.Offer(t.ctx, 1))
		d := must.Get(q.Take(t.ctx))
		t.ok(other.Pause(t.ctx))
		t.ok(d.Ack(t.ctx))
		must.Get(q.Offer(t.ctx, 2))
		t.equal(len(must.Get(q.PollN(t.ctx, 1))), 0)
		t.equal(t.counts(q), queue.Stats{Ready: 1, Paused: true})

		taken := start(func() *delivery { return must.Get(q.Take(t.ctx)) })
		t.awaitListener(jobsKey + "/wake")
		t.ok(other.Resume(t.ctx))
		t.ok(await(t, taken).Ack(t.ctx))
		t.equal(t.counts(q), queue.Stats{})
	})
}

func TestDedupeRemembersOnlyGivenIDsAndHoldsWithinACommit(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{Dedupe: time.Hour})
		must.Get(q.Offer(t.ctx, 1))
		drain(t, q.Queue)
		t.equal(t.keys(), []string{})

		must.Get(q.Offer(t.ctx, 2, queue.ID("x")))
		d := must.Get(t.jobs(config{}).Take(t.ctx)) // its schema lacks the option
		t.fails(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
			d.In(tx).Ack()
			q.In(tx).Offer(3, queue.ID("x"))
		}), queue.ErrDuplicate)
		t.ok(d.Ack(t.ctx))
		t.fails(errOf(q.Offer(t.ctx, 4, queue.ID("x"))), queue.ErrDuplicate)
		t.fails(errOf(q.Offer(t.ctx, 4, queue.Replace("x"))), queue.ErrDuplicate)
		for _, key := range t.keys() {
			t.equal(must.Get(t.rdb.PTTL(t.ctx, key).Result()).Round(time.Hour), time.Hour)
		}
	})
}

func TestEnsureTreatsATakenIDAsDone(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{})
		for i := range 2 {
			t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
				q.In(tx).Offer(10+i, queue.Ensure("x"))
				q.In(tx).Offer(20+i, queue.Ensure("x"))
				q.In(tx).Offer(i)
			}))
		}
		t.equal(must.Get(q.Offer(t.ctx, 30, queue.Ensure("x"))), "x")
		t.equal(drain(t, q.Queue), []int{10, 0, 1})
	})
}

func TestEachGroupOfATopicSchedulesByItself(t *testing.T) {
	each(t, func(t *rig) {
		config := hookConfig{OrderBy: byKey, FairBy: byTenant, Rate: limit.Per(100, time.Hour), Lease: time.Hour}
		topic := queue.NewTopic(t.client, jobs, config)
		t.ok(topic.Publish(t.ctx, hook{"t", "k", 0, 1})) // the first group takes it over
		t.ok(topic.AddGroup(t.ctx, "a"))
		t.endOpening()
		t.ok(topic.AddGroup(t.ctx, "b"))
		t.ok(topic.Publish(t.ctx, hook{"t", "k", 0, 2}))
		t.ok(topic.Publish(t.ctx, hook{"t", "k", 0, 3}))
		t.starts(topic.Group("a"), 1)
		t.equal(oneByOne(t, topic.Group("b")), []int{2, 3})
		t.ok(topic.Group("b").Pause(t.ctx))
		for _, group := range []string{"a", "b"} {
			must.Get(topic.DeleteGroup(t.ctx, group))
		}
		t.equal(t.keys(), []string{})
	})
}

func TestRouteFindsTheFieldsInThePayload(t *testing.T) {
	each(t, func(t *rig) {
		q := t.hooks(hookConfig{OrderBy: byKey})
		route := t.resolve(q.Topic())
		payload := func(h hook) []byte { return must.Get(q.Codec().Marshal(h)) }
		t.ok(route.Publish(t.ctx, queuestore.Message{Payload: payload(hook{Key: "k", N: 1})}, queuestore.Message{Payload: payload(hook{Key: "k", N: 2})}))
		t.fails(route.Publish(t.ctx, queuestore.Message{Payload: []byte("\xc1")}), codec.ErrDecode)
		ds := must.Get(q.PollN(t.ctx, 3))
		t.equal(len(ds), 1)
		t.ok(ds[0].Ack(t.ctx))
		t.starts(q.Queue, 2)
	})
}

func TestLabelsSurviveChangedHeadersAndDeath(t *testing.T) {
	each(t, func(t *rig) {
		q := t.hooks(hookConfig{OrderBy: byKey, Backoff: queue.NoBackoff, MaxAttempts: 2})
		must.Get(q.OfferAll(t.ctx, []hook{{Key: "k", N: 1}, {Key: "k", N: 2}}, queue.Header("h", "old")))
		d := t.starts(q.Queue, 1)[0]
		d.Headers["h"] = "longer"
		t.ok(d.Nack(t.ctx, errBoom))
		d = t.starts(q.Queue, 1)[0]
		t.equal(d.Headers, map[string]string{"h": "longer"})
		t.ok(d.Nack(t.ctx, errBoom))

		operator := t.hooks(hookConfig{})
		must.Get(operator.RequeueDead(t.ctx, letters(t, operator.Queue)[0]))
		t.ok(t.starts(operator.Queue, 2)[0].Ack(t.ctx))
		t.starts(operator.Queue, 1)
	})
}

func TestAgeCountsMessagesThatWaitForTheirKey(t *testing.T) {
	each(t, func(t *rig) {
		q := t.hooks(hookConfig{OrderBy: byKey})
		must.Get(q.OfferAll(t.ctx, []hook{{Key: "a", N: 1}, {Key: "b", N: 2}}))
		must.Get(q.Schedule(t.ctx, hook{Key: "a", N: 3}, time.Hour))
		t.starts(q.Queue, 1, 2)
		t.equal(must.Get(q.Stats(t.ctx)), queue.Stats{Delayed: 1, Leased: 2})
		must.Get(q.Offer(t.ctx, hook{Key: "b", N: 4}))
		redistest.Eventually(t, func(ctx context.Context) error {
			if age := must.Get(q.Stats(ctx)).Age; age <= 0 || age > patience {
				return fmt.Errorf("the age is %v", age)
			}
			return nil
		})
	})
}
