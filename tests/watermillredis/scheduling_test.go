package watermillredis_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

var (
	bySKU = func(o order) any { return o.SKU }
	byID  = func(o order) int64 { return o.ID }
)

// publishOrders sends orders that are named like "a1", for the SKU and the id.
func publishOrders(t *testing.T, c *runtime.Client, to watermillredis.Source[order], names string) {
	var messages []*message.Message
	for name := range strings.FieldsSeq(names) {
		messages = append(messages, encoded(to, name, order{SKU: name[:1], ID: int64(name[1] - '0')}))
	}
	must.Do(newPublisher(t, c).Publish(to.Topic(), messages...))
}

// sources declare each sort of object that Watermill reaches, and return it with the group to join.
var sources = map[string]func(*runtime.Client, string, queue.Config[order]) (watermillredis.Source[order], string){
	"Queue": func(c *runtime.Client, name string, config queue.Config[order]) (watermillredis.Source[order], string) {
		return newQueue(c, name, config), ""
	},
	"Instance": func(c *runtime.Client, name string, config queue.Config[order]) (watermillredis.Source[order], string) {
		config.Codec = codec.JSON[order]()
		return queue.New(c, runtime.Name{Object: name, Params: []runtime.Param{runtime.ParamOf("shop", 7)}}, config), ""
	},
	"Topic": func(c *runtime.Client, name string, config queue.Config[order]) (watermillredis.Source[order], string) {
		config.Groups = []string{"billing", "email"}
		topic := queue.NewTopic(c, runtime.Name{Object: name}, config)
		return topic, "email"
	},
}

func TestPublishFindsTenantsAndPrioritiesInThePayload(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		for sort, declare := range sources {
			for name, want := range map[string]struct {
				config queue.Config[order]
				order  string
			}{
				"Priority": {queue.Config[order]{PriorityBy: byID}, "b5 b4 a3 a2 a1"},
				"Fair":     {queue.Config[order]{FairBy: bySKU}, "a1 b4 a2 b5 a3"},
				"Both":     {queue.Config[order]{FairBy: bySKU, PriorityBy: byID}, "a3 b5 a2 b4 a1"},
			} {
				source, group := declare(c, sort+name, want.config)
				publishOrders(t, c, source, "a1 a2 a3 b4 b5")
				var got []string
				for messages := subscribe(t, config{Client: c, ConsumerGroup: group}, source.Topic()); len(got) < 5; {
					msg := next(t, messages)
					got = append(got, msg.UUID)
					msg.Ack()
				}
				if strings.Join(got, " ") != want.order {
					t.Errorf("%s: got %v, want %s", source.Topic(), got, want.order)
				}
			}
		}
	})
}

func TestKeyStaysInOrderThroughANack(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		for sort, declare := range sources {
			source, group := declare(c, sort, queue.Config[order]{OrderBy: bySKU, Backoff: 20 * time.Millisecond})
			publishOrders(t, c, source, "a1 a2 b1 b2")
			messages := subscribe(t, config{Client: c, ConsumerGroup: group, Concurrency: 4}, source.Topic())
			heads := []*message.Message{next(t, messages), next(t, messages)}
			slices.SortFunc(heads, func(a, b *message.Message) int { return strings.Compare(a.UUID, b.UUID) })
			got := []string{heads[0].UUID, heads[1].UUID}

			heads[0].Nack()
			for i := range 3 {
				if i == 2 {
					heads[1].Ack()
				}
				msg := next(t, messages)
				got = append(got, msg.UUID)
				msg.Ack()
			}
			if want := "a1 b1 a1 a2 b2"; strings.Join(got, " ") != want {
				t.Errorf("%s: got %v, want %s", sort, got, want)
			}
		}
	})
}

func TestLimitsAndPauseHoldOverSubscriptions(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "Orders", queue.Config[order]{MaxActive: 1, Rate: limit.Per(2, time.Hour)})
		must.Do(q.Pause(t.Context()))
		publishOrders(t, c, q, "a1 a2 a3")
		first, second := subscribe(t, config{Client: c, Concurrency: 3}, q.Topic()), subscribe(t, config{Client: c, Concurrency: 3}, q.Topic())
		receive := func(within time.Duration) *message.Message {
			select {
			case msg := <-first:
				return msg
			case msg := <-second:
				return msg
			case <-time.After(within):
				return nil
			}
		}
		expectNothing := func(because string) {
			if msg := receive(150 * time.Millisecond); msg != nil {
				t.Fatalf("%s came, although %s", msg.UUID, because)
			}
		}

		expectNothing("the queue is paused")
		must.Do(q.Resume(t.Context()))
		active := receive(patience)
		expectNothing("one is active")
		active.Ack()
		receive(patience).Ack()
		expectNothing("the rate is used up")
		awaitCounts(t, q, queue.Stats{Ready: 1})
	})
}

func TestUndecodablePayloadIsRefusedWhereFieldsAreNeeded(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "Orders", queue.Config[order]{OrderBy: bySKU})
		err := newPublisher(t, c).Publish(q.Topic(), encoded(q, "good", order{}), message.NewMessage("garbage", []byte{0xc1}))
		if !errors.Is(err, codec.ErrDecode) {
			t.Errorf("got %v", err)
		}
		must.Do(hasCounts(t.Context(), q, queue.Stats{}))
	})
}

func TestSnoozeCostsNoAttempt(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q, router, calls := newQueue(c, "Jobs", unforgiving), newRouter(), make(chan bool, 3)
		offer(t, q, 1)
		router.AddConsumerHandler("poll", q.Topic(), newSubscriber(t, config{Client: c}), watermillredis.Handler(q, func(context.Context, int) error {
			if calls <- true; len(calls) < cap(calls) {
				return fmt.Errorf("not ready: %w", queue.Snooze(time.Millisecond))
			}
			return nil
		}))
		start(t, router)
		awaitCounts(t, q, queue.Stats{})
		if len(calls) != cap(calls) {
			t.Errorf("%d calls", len(calls))
		}
	})
}

func TestUUIDOutlastsAnAckAfterTheTimeout(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "Orders", queue.Config[order]{Timeout: 200 * time.Millisecond, Backoff: queue.NoBackoff, MaxAttempts: queue.Unlimited})
		publishOrders(t, c, q, "a1")
		messages := subscribe(t, config{Client: c}, q.Topic())
		late := next(t, messages)
		next(t, late.Context().Done())
		late.Ack()
		again := next(t, messages)
		if again.Ack(); again.UUID != "a1" {
			t.Errorf("it came again as %q", again.UUID)
		}
	})
}

func TestEndedBatchesAreATopicOfTheirOwn(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		for _, sort := range []string{"Queue", "Instance"} {
			source, _ := sources[sort](c, sort, queue.Config[order]{Batches: true})
			q := source.(queue.Queue[order])
			publishOrders(t, c, q, "a1")
			must.Do(q.Batch("empty").Seal(t.Context()))

			msg := next(t, subscribe(t, config{Client: c, Strict: true}, q.Batches().Topic()))
			status, err := q.Batches().Codec().Unmarshal(msg.Payload)
			if msg.Ack(); err != nil || status.ID != "empty" {
				t.Fatalf("%s: got %q, %v", q.Batches().Topic(), msg.Payload, err)
			}
			awaitCounts(t, q.Batches(), queue.Stats{})
			must.Do(hasCounts(t.Context(), q, queue.Stats{Ready: 1}))
		}
	})
}
