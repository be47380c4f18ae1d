package queue_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func (t *rig) topic(c *runtime.Client, groups ...string) queue.Topic[int] {
	return queue.NewTopic(c, jobs, config{Lease: time.Hour, Capacity: 1, Groups: groups})
}

func TestEachGroupHasItsOwnCopy(t *testing.T) {
	each(t, func(t *rig) {
		groups := []string{"billing", "", "a,b", "ü {x}/%2C"}
		topic := t.topic(t.client, groups...)
		t.ok(topic.Publish(t.ctx, 1, queue.ID("x"), queue.Header("k", "v")))
		t.ok(topic.Publish(t.ctx, 2))
		t.equal(must.Get(topic.Groups(t.ctx)), groups)
		t.equal([]any{topic.Topic(), topic.Codec() != nil}, []any{"Jobs", true})

		d := must.Get(topic.Group("billing").Take(t.ctx))
		t.equal([]any{d.ID, d.Headers["k"]}, []any{"x", "v"})
		t.ok(d.Nack(t.ctx, queue.Permanent(errBoom)))
		t.fails(topic.Publish(t.ctx, 3, queue.ID("x")), queue.ErrDuplicate)
		t.equal(t.counts(topic.Group("billing")), queue.Stats{Ready: 1, Dead: 1})
		for _, group := range groups[1:] {
			t.equal(drain(t, topic.Group(group)), []int{1, 2})
		}
	})
}

func TestFirstGroupAdoptsEarlierMessagesAndLaterOnesStartWhereTheyJoin(t *testing.T) {
	each(t, func(t *rig) {
		for _, names := range [][2]string{{"a", "b"}, {"", "b"}, {"a", ""}} {
			publisher, admin := t.topic(t.client), t.topic(t.newClient(t.rdb))
			t.ok(publisher.Publish(t.ctx, 0))
			t.fails(errOf(admin.Group("b").Take(t.ctx)), queue.ErrNoGroup)
			for i, name := range names {
				t.ok(admin.AddGroup(t.ctx, name))
				t.ok(admin.AddGroup(t.ctx, name))
				if i == 0 {
					t.endOpening()
				}
				t.ok(publisher.Publish(t.ctx, i+1))
			}
			t.equal(drain(t, publisher.Group(names[0])), []int{0, 1, 2})
			t.equal(t.counts(publisher.Group(names[1])), queue.Stats{Ready: 1})
			for _, name := range names {
				t.equal(must.Get(admin.DeleteGroup(t.ctx, name)), true)
				t.equal(must.Get(admin.DeleteGroup(t.ctx, name)), false)
			}
			t.equal(t.keys(), []string{})
		}
	})
}

func TestConsumerRegistersTheGroupsOfItsSchema(t *testing.T) {
	each(t, func(t *rig) {
		bare := t.topic(t.newClient(t.rdb))
		t.ok(bare.Publish(t.ctx, 1))
		topic := t.topic(t.client, "billing", "email")
		t.equal(len(drain(t, topic.Group("email"))), 0)
		t.ok(bare.Publish(t.ctx, 2))
		t.equal(drain(t, topic.Group("billing")), []int{1, 2})
		t.equal(drain(t, topic.Group("email")), []int{2})
	})
}

func TestDeletedGroupEndsItsConsumersUnlessTheSchemaListsIt(t *testing.T) {
	each(t, func(t *rig) {
		topic := t.topic(t.client, "kept")
		t.ok(topic.AddGroup(t.ctx, "extra"))
		t.ok(topic.Publish(t.ctx, 1))
		held := must.Get(topic.Group("extra").Take(t.ctx))
		ended := start(func() error {
			return topic.Group("extra").Consume(t.ctx, func(context.Context, *delivery) error { return nil })
		})
		t.awaitListener(jobsKey + "/group:extra/wake")
		for _, name := range []string{"kept", "extra"} {
			t.equal(must.Get(topic.DeleteGroup(t.ctx, name)), true)
		}
		t.fails(await(t, ended), queue.ErrNoGroup)
		t.fails(held.Nack(t.ctx, errBoom), queue.ErrLost)
		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) { topic.In(tx).Publish(2) }))
		t.equal(must.Get(topic.Groups(t.ctx)), []string{"kept"})
		t.equal(drain(t, topic.Group("kept")), []int{2})
	})
}

func TestGroupsThatJoinDuringPublishingMissNothingAfterwards(t *testing.T) {
	each(t, func(t *rig) {
		const total = 40
		topic, progress := t.topic(t.client), make(chan int)
		published := start(func() (err error) {
			publisher := t.topic(t.newClient(t.rdb))
			for i := range total {
				if i%10 == 5 {
					progress <- i
				}
				err = errors.Join(err, publisher.Publish(t.ctx, i))
			}
			return err
		})
		for g := range 4 {
			await(t, progress)
			t.ok(topic.AddGroup(t.ctx, strconv.Itoa(g)))
			if g == 1 {
				t.endOpening()
			}
		}
		t.ok(await(t, published))
		t.equal(drain(t, topic.Group("0")), upTo(total))
		t.equal(drain(t, topic.Group("1")), upTo(total))
		for g := 2; g < 4; g++ {
			// It joined between message 10g+5 and the next pause.
			got := drain(t, topic.Group(strconv.Itoa(g)))
			if from := total - len(got); from < 10*g+5 || from > 10*g+15 {
				t.Fatalf("group %d got %v", g, got)
			}
			t.equal(append([]int{}, got...), upTo(total)[total-len(got):])
		}
	})
}

func TestGroupLimits(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	topic, long := r.topic(r.client), strings.Repeat("x", 513)
	r.fails(topic.AddGroup(r.ctx, long), runtime.ErrTooLarge)
	r.fails(errOf(topic.Group(long).Take(r.ctx)), runtime.ErrTooLarge)
	for g := range 100 {
		r.ok(topic.AddGroup(r.ctx, strconv.Itoa(g)))
	}
	r.fails(topic.AddGroup(r.ctx, "more"), runtime.ErrTooLarge)
	r.ok(r.resolve("Jobs").Publish(r.ctx, make([]queuestore.Message, 7)...))
	r.equal(r.counts(topic.Group("99")), queue.Stats{Ready: 7})
}

func TestResolveFindsDeclaredObjectsWithTheirParams(t *testing.T) {
	each(t, func(t *rig) {
		name := runtime.Name{Object: "My Jobs", Slot: "s", SlotBy: "shop"}
		c := config{Capacity: 2, MaxAttempts: 1, Lease: time.Hour}
		c.Params = []string{"shop", "id"}
		q := queue.Of(queue.New(t.client, name, c), runtime.ParamOf("shop", "a:b=c"), runtime.ParamOf("id", 7))
		t.equal(q.Topic(), "My+Jobs:id=7:shop=a%3Ab%3Dc")

		route := must.Get(queuestore.Resolve((*core.Client)(t.client), q.Topic()))
		t.ok(route.Publish(t.ctx, queuestore.Message{Payload: []byte("1")}))
		t.equal(drain(t, q), []int{1})

		joined := must.Get(route.Join(t.ctx, queuestore.Consumer{Own: queuestore.Settings{Capacity: 100, Backoff: time.Hour}}))
		t.equal([]any{joined.Capacity, joined.MaxAttempts, joined.Backoff}, []any{2, 1, time.Hour})

		for want, err := range map[string]error{
			"no consumer groups": errOf(route.Join(t.ctx, queuestore.Consumer{Group: "billing"})),
			"at least 100ms":     errOf(route.Join(t.ctx, queuestore.Consumer{Own: queuestore.Settings{Lease: 1}})),
			`the param "shop"`:   t.resolve("My+Jobs:id=7").Publish(t.ctx, queuestore.Message{}),
			"no name":            t.resolve("").Publish(t.ctx, queuestore.Message{}),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestResolveMakesATopicOfAnyOtherName(t *testing.T) {
	each(t, func(t *rig) {
		names := []string{"a b", "a+b", "a:b", "a:b=c", "a%3Ab%3Dc", "%", "{}", ":a=b"}
		for i, name := range names {
			route, undeclared := queuestore.Resolve((*core.Client)(t.client), name)
			t.equal(undeclared != nil, true)
			t.ok(route.Publish(t.ctx, queuestore.Message{Payload: []byte(strconv.Itoa(i))}))
		}
		for i, name := range names {
			page := must.Get(must.Get(t.resolve(name).Join(t.ctx, queuestore.Consumer{Group: "g"})).Page(t.ctx, queuestore.PageRequest{State: "ready", Count: 9}))
			t.equal([]any{len(page.Jobs), string(page.Jobs[0].Payload)}, []any{1, strconv.Itoa(i)})
		}

		// A publisher without the schema reaches a typed queue, with each message at its own time.
		q := queue.New(t.client, runtime.Name{Object: "Jobs", Params: []runtime.Param{runtime.ParamOf("id", 7)}}, config{})
		unaware, _ := queuestore.Resolve((*core.Client)(t.newClient(t.rdb)), q.Topic())
		t.ok(unaware.Publish(t.ctx,
			queuestore.Message{Payload: []byte("1")},
			queuestore.Message{Payload: []byte("2"), When: queuestore.After(time.Hour)},
			queuestore.Message{Payload: []byte("3"), When: queuestore.At(time.Now().Add(time.Hour))},
			queuestore.Message{Payload: []byte("4"), When: queuestore.At(time.Unix(1, 0))},
		))
		t.equal(drain(t, q), []int{1, 4})
		t.equal(t.counts(q), queue.Stats{Delayed: 2})
	})
}

func TestOfferToAGroupThatNobodyCanTakeFromIsRefused(t *testing.T) {
	each(t, func(t *rig) {
		topic := queue.NewTopic(t.client, jobs, config{Groups: []string{"billing"}})
		t.fails(errOf(topic.Group("biling").Offer(t.ctx, 1)), queue.ErrNoGroup)
		t.fails(topic.Group("biling").Pause(t.ctx), queue.ErrNoGroup)
		t.fails(t.client.Atomic(t.ctx, func(tx *runtime.Tx) { topic.Group("biling").In(tx).Offer(1) }), queue.ErrNoGroup)
		t.equal(t.keys(), []string{})

		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) { topic.Group("billing").In(tx).Offer(1) }))
		must.Get(topic.DeleteGroup(t.ctx, "billing"))
		must.Get(topic.Group("billing").Offer(t.ctx, 2))
		t.equal(drain(t, topic.Group("billing")), []int{2})
	})
}

func TestPublishStepsKeepTheirOrderAroundOtherSteps(t *testing.T) {
	each(t, func(t *rig) {
		topic := queue.NewTopic(t.client, jobs, config{Groups: []string{"a", "b"}})
		t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
			topic.In(tx).Publish(1)
			topic.In(tx).Publish(2, queue.ID("x"))
			topic.Group("b").In(tx).Offer(3)
			topic.In(tx).Publish(4)
			topic.In(tx).Publish(5, queue.Replace("x"))
			topic.In(tx).Publish(6)
			topic.In(tx).Publish(7)
		}))
		t.equal(drain(t, topic.Group("a")), []int{1, 4, 5, 6, 7})
		t.equal(drain(t, topic.Group("b")), []int{1, 3, 4, 5, 6, 7})
	})
}
