package queue_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

const (
	historyKey = jobsKey + "/history"

	// manySteps is more messages than a group loads at once.
	manySteps = 1300
)

func byRemainder(n int) any { return n % 7 }

// retained returns the topic that these tests use. Unless the config says otherwise, nothing is trimmed.
func (t *rig) retained(c config) queue.RetainedTopic[int] {
	if c.Lease = time.Hour; c.Retain == 0 {
		c.Retain = time.Hour
	}
	return queue.NewRetainedTopic(t.client, jobs, c)
}

// publish sends the numbers of a range in few calls.
func (t *rig) publish(from, to int) {
	var messages []queuestore.Message
	for n := from; n < to; n++ {
		messages = append(messages, queuestore.Message{Payload: []byte(strconv.Itoa(n))})
	}
	t.ok(t.resolve("Jobs").Publish(t.ctx, messages...))
}

// nextMillisecond returns a time on Redis's clock that is after all so far, once it has come.
func (t *rig) nextMillisecond() time.Time {
	next := must.Get(t.rdb.Time(t.ctx).Result()).Truncate(time.Millisecond).Add(time.Millisecond)
	for must.Get(t.rdb.Time(t.ctx).Result()).Before(next) {
		t.ok(t.ctx.Err())
	}
	return next
}

// tendNow has the next publisher trim.
func (t *rig) tendNow() { t.ok(t.rdb.HSet(t.ctx, historyKey+"/state", "@trim", 0).Err()) }

// endOpening does what the end of a topic's first minute does.
func (t *rig) endOpening() {
	t.ok(t.rdb.HSet(t.ctx, historyKey+"/state", "@closes", 1).Err())
	t.tendNow()
}

func (t *rig) historyKeys() []string {
	return slices.DeleteFunc(t.keys(), func(key string) bool { return !strings.HasPrefix(key, historyKey) })
}

// inOrderOfKeys checks that values are the numbers up to n, each once, and in order for each remainder.
func (t *rig) inOrderOfKeys(values []int, n int) {
	t.Helper()
	last := map[any]int{}
	for _, v := range values {
		if before, ok := last[byRemainder(v)]; ok && before > v {
			t.Fatalf("%d came after %d", v, before)
		}
		last[byRemainder(v)] = v
	}
	t.equal(slices.Sorted(slices.Values(values)), upTo(n))
}

func TestGroupStartsInThePast(t *testing.T) {
	each(t, func(t *rig) {
		topic := t.retained(config{Groups: []string{"a"}})
		before := t.nextMillisecond()
		t.ok(topic.Publish(t.ctx, 0, queue.ID("x"), queue.Header("k", "v")))
		since := t.nextMillisecond()
		t.publish(1, manySteps)
		for name, start := range map[string][]queue.Start{
			"all": {queue.FromStart()}, "before": {queue.From(before)}, "since": {queue.From(since)},
			"future": {queue.From(since.Add(time.Hour))}, "now": nil,
		} {
			t.ok(topic.AddGroup(t.ctx, name, start...))
			t.ok(topic.AddGroup(t.ctx, name, queue.FromStart()))
		}
		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) { topic.In(tx).Publish(manySteps) }))
		t.equal(t.counts(topic.Group("all")), queue.Stats{Ready: manySteps + 1})
		if loaded := must.Get(t.rdb.HLen(t.ctx, jobsKey+"/group:all").Result()); loaded > manySteps*3/4 {
			t.Errorf("one step loaded %d messages", loaded)
		}

		first := must.Get(topic.Group("before").Take(t.ctx))
		t.equal([]any{first.ID, first.Value, first.Headers["k"]}, []any{"x", 0, "v"})
		for name, from := range map[string]int{"a": 0, "all": 0, "before": 1, "since": 1, "future": manySteps, "now": manySteps} {
			t.equal(drain(t, topic.Group(name).Queue), upTo(manySteps + 1)[from:])
		}
		t.equal(must.Get(t.rdb.Get(t.ctx, jobsKey+"/groups").Result())[len("a,all,before,since,future,now,"):], "@")
	})
}

func TestGroupCatchesUpWhilePublishingGoesOn(t *testing.T) {
	each(t, func(t *rig) {
		const total = manySteps + 200
		topic := t.retained(config{Groups: []string{"a"}, OrderBy: byRemainder})
		t.publish(0, manySteps/2)
		t.ok(topic.AddGroup(t.ctx, "late", queue.FromStart()))
		t.publish(manySteps/2, manySteps)

		var (
			mu  sync.Mutex
			got []int
		)
		progress := make(chan bool, total)
		stop := consume(t, topic.Group("late").Queue, func(_ context.Context, d *delivery) error {
			mu.Lock()
			defer mu.Unlock()
			got = append(got, d.Value)
			progress <- true
			return nil
		}, queue.Concurrency(4))
		unaware := t.topic(t.newClient(t.rdb)) // it has neither the groups nor retain, and its messages have no key yet
		for n := range total {
			if n%5 == 0 && n/5 < total-manySteps {
				if n%2 == 0 {
					t.ok(topic.Publish(t.ctx, manySteps+n/5))
				} else {
					t.ok(unaware.Publish(t.ctx, manySteps+n/5))
				}
			}
			await(t, progress)
		}
		t.ok(stop())
		t.inOrderOfKeys(got, total)
		t.equal(t.counts(topic.Group("late")), queue.Stats{})
	})
}

func TestTrimmingNeverPassesAGroup(t *testing.T) {
	each(t, func(t *rig) {
		topic := t.retained(config{Groups: []string{"a"}})
		since := t.nextMillisecond()
		for n := 0; n < manySteps; n += 100 {
			t.publish(n, n+100)
			t.nextMillisecond()
		}
		t.ok(topic.AddGroup(t.ctx, "slow", queue.From(since)))

		brief := t.retained(config{Groups: []string{"a"}, Retain: time.Millisecond})
		t.nextMillisecond()
		t.tendNow()
		t.ok(brief.Publish(t.ctx, manySteps))
		t.fails(brief.AddGroup(t.ctx, "late", queue.From(since)), queue.ErrTrimmed)
		t.fails(topic.Group("a").Replay(t.ctx, since), queue.ErrTrimmed)
		t.ok(topic.AddGroup(t.ctx, "slow", queue.From(since)))
		t.equal(must.Get(topic.Groups(t.ctx)), []string{"a", "slow"})
		t.equal(t.counts(topic.Group("a")), queue.Stats{Ready: manySteps + 1})
		t.equal(drain(t, brief.Group("slow").Queue), upTo(manySteps+1))

		// With no publisher, a consumer trims.
		t.ok(brief.Publish(t.ctx, 0))
		stop := consume(t, brief.Group("slow").Queue, func(context.Context, *delivery) error { return nil })
		redistest.Eventually(t, func(ctx context.Context) error {
			if n := must.Get(t.rdb.XLen(ctx, historyKey).Result()); n > 0 {
				return fmt.Errorf("%d entries are left", n)
			}
			return nil
		})
		t.ok(stop())
	})
}

func TestHistoryBeginsAndEndsWithRetain(t *testing.T) {
	each(t, func(t *rig) {
		since, plain := t.nextMillisecond(), t.topic(t.newClient(t.rdb), "a")
		t.ok(plain.Publish(t.ctx, 0))
		t.equal(t.historyKeys(), []string{})
		t.nextMillisecond()

		topic := t.retained(config{Groups: []string{"a"}})
		t.ok(topic.Publish(t.ctx, 1))
		t.ok(plain.Publish(t.ctx, 2))
		t.fails(topic.Group("a").Replay(t.ctx, since), queue.ErrTrimmed)
		t.fails(topic.Group("a").Replay(t.ctx, time.Time{}), queue.ErrTrimmed) // it would lose the first
		t.equal(drain(t, topic.Group("a").Queue), []int{0, 1, 2})
		t.ok(topic.Group("a").Replay(t.ctx, time.Time{}))
		t.equal(drain(t, topic.Group("a").Queue), []int{1, 2})

		t.ok(t.rdb.HSet(t.ctx, historyKey+"/state", "@seen", 1, "@trim", 0).Err()) // nobody has had retain for that long
		t.ok(plain.Publish(t.ctx, 3))
		t.ok(plain.Publish(t.ctx, 4))
		t.equal(t.historyKeys(), []string{})
		t.equal(drain(t, topic.Group("a").Queue), []int{3, 4})
	})
}

func TestHistoryOfAnIdleTopicExpiresUnlessAGroupIsBehind(t *testing.T) {
	each(t, func(t *rig) {
		topic, since := t.retained(config{Groups: []string{"a"}}), t.nextMillisecond()
		expires := func() bool { return must.Get(t.rdb.PTTL(t.ctx, historyKey).Result()) > 59*time.Minute }
		t.publish(0, manySteps)
		t.equal(expires(), true)
		t.ok(topic.AddGroup(t.ctx, "b", queue.FromStart()))
		t.equal(expires(), false)
		must.Get(topic.DeleteGroup(t.ctx, "b"))
		t.equal(expires(), true)

		t.ok(t.rdb.Del(t.ctx, historyKey).Err())
		t.ok(topic.Publish(t.ctx, 0))
		t.equal(expires(), true)
		t.fails(topic.AddGroup(t.ctx, "b", queue.From(since)), queue.ErrTrimmed)
	})
}

func TestReplayWaitsForLeasesAndReplacesTheBacklog(t *testing.T) {
	each(t, func(t *rig) {
		topic := t.retained(config{Groups: []string{"a", "b"}, OrderBy: byRemainder})
		a := topic.Group("a")
		t.ok(topic.Publish(t.ctx, -1))
		t.ok(must.Get(a.Take(t.ctx)).Nack(t.ctx, queue.Permanent(errBoom)))
		since := t.nextMillisecond()
		t.publish(0, 40)
		held := must.Get(a.Take(t.ctx))

		given, giveUp := context.WithCancel(t.ctx)
		abandoned := start(func() error { return a.Replay(given, since) })
		t.awaitCounts(a, queue.Stats{Ready: 39, Leased: 1, Dead: 1, Paused: true})
		giveUp()
		t.fails(await(t, abandoned), context.Canceled)
		t.equal(must.Get(t.rdb.PTTL(t.ctx, jobsKey+"/group:a/paused").Result()) > 0, true)

		replayed := start(func() error { return a.Replay(t.ctx, since) })
		t.ok(held.Nack(t.ctx, errBoom))
		t.ok(await(t, replayed))
		t.equal(t.counts(a), queue.Stats{Ready: 40, Dead: 1})
		t.inOrderOfKeys(drain(t, a.Queue), 40)
		t.equal(t.counts(topic.Group("b")), queue.Stats{Ready: 41})
		t.fails(topic.Group("c").Replay(t.ctx, since), queue.ErrNoGroup)

		// A pause that comes during a replay outlasts it.
		t.ok(topic.Publish(t.ctx, 40))
		held = must.Get(a.Take(t.ctx))
		replayed = start(func() error { return a.Replay(t.ctx, since) })
		t.awaitCounts(a, queue.Stats{Leased: 1, Dead: 1, Paused: true})
		t.ok(a.Pause(t.ctx))
		t.ok(held.Ack(t.ctx))
		t.ok(await(t, replayed))
		t.equal(t.counts(a), queue.Stats{Ready: 41, Dead: 1, Paused: true})
	})
}

func TestIDsAndDedupeWhileAGroupIsBehind(t *testing.T) {
	each(t, func(t *rig) {
		topic := t.retained(config{Groups: []string{"a"}})
		t.ok(topic.Publish(t.ctx, -1, queue.ID("replaced")))
		for n := range 2 {
			t.ok(topic.Publish(t.ctx, n, queue.ID("twice")))
			drain(t, topic.Group("a").Queue)
		}
		t.ok(topic.Publish(t.ctx, 2, queue.Replace("replaced")))
		topic = t.retained(config{Groups: []string{"a"}, Dedupe: time.Hour})
		a := topic.Group("a")
		t.publish(3, manySteps)

		t.ok(a.Replay(t.ctx, time.Time{}))
		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
			topic.In(tx).Publish(manySteps)
			topic.In(tx).Publish(manySteps+1, queue.ID("once"))
		}))
		t.fails(topic.Publish(t.ctx, -1, queue.ID("once")), queue.ErrDuplicate)
		t.ok(topic.Publish(t.ctx, -1, queue.Ensure("once")))
		t.equal(drain(t, a.Queue), upTo(manySteps+2))
		t.fails(topic.Publish(t.ctx, -1, queue.ID("once")), queue.ErrDuplicate)
		t.equal(len(t.historyKeys()), 2)
	})
}

func TestHistoryKeepsDelaysAndLeavesOutOffersToOneGroup(t *testing.T) {
	each(t, func(t *rig) {
		topic := t.retained(config{Groups: []string{"a"}})
		t.ok(t.resolve("Jobs").Publish(t.ctx, queuestore.Message{Payload: []byte("0"), When: queuestore.After(time.Hour)}))
		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
			topic.Group("a").In(tx).Offer(1)
			topic.In(tx).Publish(2)
			topic.Group("a").In(tx).Offer(3)
		}))
		t.ok(topic.AddGroup(t.ctx, "b", queue.FromStart()))
		t.equal(drain(t, topic.Group("b").Queue), []int{2})
		t.equal(t.counts(topic.Group("b")), queue.Stats{Delayed: 1})
	})
}

func TestGroupsOfTheFirstMinuteMissNothing(t *testing.T) {
	for name, c := range map[string]config{"plain": {}, "keys": {OrderBy: byRemainder}, "retained": {Retain: time.Hour}} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *rig) {
				const early = 600
				topic := queue.NewTopic(t.client, jobs, c)
				t.ok(t.resolve("Jobs").Publish(t.ctx, queuestore.Message{Payload: []byte("-1"), When: queuestore.After(time.Hour)}))
				t.publish(0, early-1)
				t.ok(topic.Publish(t.ctx, early-1, queue.ID("x")))
				t.ok(topic.AddGroup(t.ctx, "first"))
				t.fails(topic.Publish(t.ctx, -2, queue.ID("x")), queue.ErrDuplicate)
				t.ok(topic.Publish(t.ctx, early))
				t.inOrderOfKeys(drain(t, topic.Group("first")), early+1)
				t.ok(topic.AddGroup(t.ctx, ""))

				t.endOpening()
				t.ok(topic.AddGroup(t.ctx, "late"))
				t.ok(topic.Publish(t.ctx, early+1))
				t.inOrderOfKeys(drain(t, topic.Group("")), early+2)
				t.equal(t.counts(topic.Group("")), queue.Stats{Delayed: 1})
				t.equal(drain(t, topic.Group("late")), []int{early + 1})
				if c.Retain == 0 {
					t.equal(t.historyKeys(), []string{})
					t.equal(must.Get(t.rdb.Get(t.ctx, jobsKey+"/groups").Result()), "first,,late,")
				}
			})
		})
	}
}

func TestHistoryOfAPartitionedTopic(t *testing.T) {
	each(t, func(t *rig) {
		const total = 60
		c := config{Groups: []string{"a"}, OrderBy: byRemainder, Retain: time.Hour, Lease: time.Hour}
		topic := queue.NewRetainedTopic(t.client, runtime.Name{Object: "Jobs", Partitions: 4}, c)
		since := t.nextMillisecond()
		t.publish(0, total)
		t.ok(topic.AddGroup(t.ctx, "b", queue.From(since)))
		held := must.Get(topic.Group("a").Take(t.ctx))
		replayed := start(func() error { return topic.Group("a").Replay(t.ctx, since) })
		t.awaitCounts(topic.Group("a"), queue.Stats{Ready: total - 1, Leased: 1, Paused: true})
		t.ok(held.Ack(t.ctx))
		t.ok(await(t, replayed))

		// One partition no longer goes back that far, and so none changes.
		key := storeOf(topic.Group("")).Partition(3).Object.Key
		t.ok(t.rdb.HSet(t.ctx, key+"/history/state", "@from", since.UnixMilli()+1).Err())
		t.fails(topic.AddGroup(t.ctx, "c", queue.From(since)), queue.ErrTrimmed)
		t.equal(must.Get(topic.Groups(t.ctx)), []string{"a", "b"})
		for _, group := range []string{"a", "b"} {
			var got []int
			for range total {
				d := must.Get(topic.Group(group).Take(t.ctx))
				got = append(got, d.Value)
				t.ok(d.Ack(t.ctx))
			}
			t.inOrderOfKeys(got, total)
		}
		t.fails(topic.Group("a").Replay(t.ctx, since), queue.ErrTrimmed)
		t.equal(must.Get(topic.Group("a").Len(t.ctx)), 0)
	})
}

func TestGroupCatchesUpOnAFullServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	topic := r.retained(config{Groups: []string{"a"}})
	r.publish(0, manySteps)
	r.ok(topic.Group("a").Replay(r.ctx, time.Time{}))
	r.ok(r.rdb.ConfigSet(r.ctx, "maxmemory", "1").Err())
	r.ok(topic.AddGroup(r.ctx, "a"))
	r.equal(drain(r, topic.Group("a").Queue), upTo(manySteps))
}

func TestSchedulingByHeaders(t *testing.T) {
	each(t, func(t *rig) {
		q := t.jobs(config{OrderByHeader: "key", FairByHeader: "tenant", PriorityByHeader: "urgency"})
		offer := func(n int, key, urgency string) error {
			return errOf(q.Offer(t.ctx, n, queue.Header("key", key), queue.Header("tenant", "t"), queue.Header("urgency", urgency)))
		}
		t.ok(errors.Join(offer(0, "a", "0"), offer(1, "a", "9"), offer(2, "", "5"), offer(3, "b", "-1")))
		t.fails(errOf(q.Offer(t.ctx, 4, queue.Header("key", "a"), queue.Header("urgency", "1"))), queue.ErrNoHeader)
		if err := offer(4, "a", "high"); err == nil || !strings.Contains(err.Error(), `an integer, not "high"`) {
			t.Errorf("got %v", err)
		}

		// A consumer reads the headers of what a producer without the schema has sent.
		unaware := queue.New(t.newClient(t.rdb), jobs, config{})
		must.Get(unaware.Offer(t.ctx, 5, queue.Header("key", "b"), queue.Header("tenant", "t"), queue.Header("urgency", "0")))
		t.equal(drain(t, q.Queue), []int{2, 0, 3, 1, 5})
	})
}

func TestGroupsThatTheSchemaLacksAreNoLabels(t *testing.T) {
	t.Parallel()
	for want, groups := range map[string][]string{"(undeclared)": {"a"}, "b": {"b"}} {
		if o := storeOf(queue.NewTopic(nil, jobs, config{Groups: groups}).Group("b")).Object; o.Group != want || o.Name != "Jobs/"+want {
			t.Errorf("got %q and %q, want %q", o.Name, o.Group, want)
		}
	}
}
