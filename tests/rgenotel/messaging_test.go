package rgenotel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/rgenotel"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

func TestMessagingFollowsTheConventions(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx := newRig(t, rdb), t.Context()
		topic := queue.NewTopic(r.client, named("Paid"), queue.Config[int]{Groups: []string{"billing", "email"}})
		r.check(topic.Publish(ctx, 1))
		r.handleOne(ctx, topic.Group("billing"), nil)
		d, err := topic.Group("email").Take(ctx)
		r.check(err)
		r.check(d.Ack(ctx))
		r.check(queue.NewBroadcast(r.client, named("World/News"), queue.BroadcastConfig[int]{}).Publish(ctx, 1))

		for name, want := range map[string][3]string{
			"Publish Paid":        {"send", "Paid", ""},
			"Publish World/News":  {"send", "World/News", ""},
			"Handle Paid/billing": {"process", "Paid", "billing"},
			"Take Paid/email":     {"receive", "Paid", "email"},
			"Ack Paid/email":      {"settle", "Paid", "email"},
		} {
			set := attribute.NewSet(r.span(name).Attributes...)
			get := func(key attribute.Key) string { v, _ := set.Value("messaging." + key); return v.AsString() }
			if got := [3]string{get("operation.type"), get("destination.name"), get("consumer.group.name")}; got != want || get("system") != "rgen" {
				t.Errorf("%s has %v, want %v", name, got, want)
			}
		}
		if links := r.span("Handle Paid/billing").Links; len(links) != 1 || links[0].SpanContext.SpanID() != r.span("Publish Paid").SpanContext.SpanID() {
			t.Errorf("the handler links to %v", links)
		}
		r.await("messaging.client.operation.duration destination.name=Paid,operation.name=Publish,operation.type=send,system=rgen", is(1))
		r.await("messaging.process.duration consumer.group.name=billing,destination.name=Paid,operation.name=Handle,operation.type=process,system=rgen", is(1))
	})
}

func TestMessagesAreCountedOnceEachWay(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx := newRig(t, rdb), t.Context()
		q := queue.New(r.client, named("Fulfil"), queue.Config[int]{})
		topic := queue.NewTopic(r.client, named("Paid"), queue.Config[int]{Groups: []string{"billing", "email"}})
		_, err := q.OfferAll(ctx, []int{1, 2, 3})
		r.check(err)
		r.check(r.client.Atomic(ctx, func(tx *runtime.Tx) {
			q.In(tx).Offer(4, queue.ID("taken"))
			topic.In(tx).Publish(5)
		}))
		if _, err := q.Offer(ctx, 6, queue.ID("taken")); !errors.Is(err, queue.ErrDuplicate) {
			t.Fatal(err)
		}
		r.check(queue.NewBroadcast(r.client, named("News"), queue.BroadcastConfig[int]{}).Publish(ctx, 1))
		_, err = q.PollN(ctx, 3)
		r.check(err)
		r.handleOne(ctx, topic.Group("billing"), nil)

		const sent, consumed = "messaging.client.sent.messages destination.name=", "messaging.client.consumed.messages "
		for key, want := range map[string]float64{
			sent + "Fulfil,operation.name=OfferAll,operation.type=send,system=rgen":                                                            3,
			sent + "Fulfil,operation.name=Offer,operation.type=send,system=rgen":                                                               1,
			sent + "Paid,operation.name=Publish,operation.type=send,system=rgen":                                                               1,
			sent + "News,operation.name=Publish,operation.type=send,system=rgen":                                                               1,
			"messaging.client.sent.messages error.type=duplicate,destination.name=Fulfil,operation.name=Offer,operation.type=send,system=rgen": 1,
			consumed + "destination.name=Fulfil,operation.name=Deliver,operation.type=receive,system=rgen":                                     3,
			consumed + "consumer.group.name=billing,destination.name=Paid,operation.name=Deliver,operation.type=receive,system=rgen":           1,
		} {
			r.await(key, is(want))
		}
	})
}

// zipkin stands for a propagator that is not W3C's.
type zipkin struct{ propagation.Baggage }

func (zipkin) Inject(_ context.Context, to propagation.TextMapCarrier) { to.Set("b3", "1") }

// It changes a global, so it is not parallel.
func TestTheGlobalPropagatorIsUsedEvenIfItIsSetLater(t *testing.T) {
	r := newRig(t, embedded.ForTest(t).Client())
	otel.SetTextMapPropagator(zipkin{})
	defer otel.SetTextMapPropagator(propagation.NewCompositeTextMapPropagator())
	q := queue.New(r.client, named("Fulfil"), queue.Config[int]{})
	_, err := q.Offer(t.Context(), 1)
	r.check(err)
	d, err := q.Take(t.Context())
	r.check(err)
	if got := fmt.Sprint(d.Headers); got != "map[b3:1]" {
		t.Errorf("the headers are %s", got)
	}
}

func TestLabelsAreValidText(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, embedded.ForTest(t).Client()), t.Context()
	const group = "a\xff\nb"
	topic := queue.NewTopic(r.client, named("Paid"), queue.Config[int]{Groups: []string{group}})
	r.check(topic.Publish(ctx, 1))
	r.handleOne(ctx, topic.Group(group), nil)
	_, err := r.telemetry.WatchQueue(group, topic.Group(group))
	r.check(err)
	r.await("rgen.queue.latency kind=queue,object=Paid/a\ufffd\ufffdb", is(1))
	r.span("Handle Paid/a\ufffd\ufffdb")
	for key := range r.metrics() {
		if !utf8.ValidString(key) || strings.Contains(key, "\n") {
			t.Errorf("there is the series %q", key)
		}
	}
}

func TestTopicsThatTheSchemaLacksShareOneLabel(t *testing.T) {
	t.Parallel()
	r := newRig(t, embedded.ForTest(t).Client())
	publisher, err := watermillredis.NewPublisher(watermillredis.PublisherConfig{Client: r.client}, nil)
	r.check(err)
	for _, topic := range []string{"ann@example.com", "bob@example.com", "\xff"} {
		r.check(publisher.Publish(topic, message.NewMessage("id", nil)))
	}
	r.await("messaging.client.sent.messages destination.name=(undeclared),operation.name=Publish,operation.type=send,system=rgen", is(3))
	for key := range r.metrics() {
		if strings.Contains(key, "example.com") {
			t.Errorf("there is the series %q", key)
		}
	}
}

func TestSkippedTicksAreCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t, embedded.ForTest(t).Client())
	r.telemetry.Hooks().Event(runtime.Event{Type: runtime.TicksSkipped, Kind: "queue", Object: "Nightly"})
	r.await("rgen.schedule.skips kind=queue,object=Nightly", is(1))
}

func TestMessageKeepsItsOwnTraceAndGetsTheBaggage(t *testing.T) {
	const traceID, spanID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r := newRig(t, rdb)
		carried, err := baggage.Parse("plan=gold")
		r.check(err)
		ctx, relay := r.tracer.Start(baggage.ContextWithBaggage(t.Context(), carried), "relay")
		q := queue.New(r.client, named("Fulfil"), queue.Config[int]{})

		for _, c := range []struct{ header, trace string }{
			{"00-" + traceID + "-" + spanID + "-01", traceID},
			{"unreadable", relay.SpanContext().TraceID().String()},
		} {
			_, err = q.Offer(ctx, 1, queue.Header("traceparent", c.header))
			r.check(err)
			consuming, stop := context.WithCancel(t.Context())
			r.check(q.Consume(consuming, func(ctx context.Context, _ *queue.Delivery[int]) error {
				defer stop()
				if got, bag := trace.SpanContextFromContext(ctx).TraceID(), baggage.FromContext(ctx); got.String() != c.trace || bag.String() != "plan=gold" {
					t.Errorf("%s: the handler has the trace %v and the baggage %v", c.header, got, bag)
				}
				return nil
			}))
			stop()
		}
		if links := r.span("Offer Fulfil").Links; len(links) != 1 || links[0].SpanContext.SpanID().String() != spanID {
			t.Errorf("the sender links to %v", links)
		}
	})
}

func TestCommitsAreToldApartByTheirObjects(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r := newRig(t, rdb)
		q, sold := queue.New(r.client, named("Fulfil"), queue.Config[int]{}), collection.NewCounter(r.client, named("Sold"), collection.CounterConfig{})
		r.check(r.client.Atomic(t.Context(), func(tx *runtime.Tx) { sold.In(tx).Add(1) }))
		r.check(r.client.Atomic(t.Context(), func(tx *runtime.Tx) {
			q.In(tx).Offer(1)
			sold.In(tx).Add(1)
		}))
		r.await("rgen.operation.duration kind=atomic,object=Sold,operation=Atomic", is(1))
		r.await("rgen.operation.duration kind=atomic,object=Fulfil+Sold,operation=Atomic", is(1))
	})
}

func TestWatchQueueFuncFollowsInstances(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t))
	var queues []rgenotel.Queue
	_, err := r.telemetry.WatchQueueFunc("Inbox", func(context.Context) ([]rgenotel.Queue, error) { return slices.Clone(queues), nil })
	r.check(err)
	r.await("rgen.queue.depth kind=queue,object=Inbox,state=ready", is(0))
	for tenant := range 150 {
		q := queue.New(r.client, runtime.Name{Object: "Inbox", Params: []runtime.Param{runtime.ParamOf("tenant", tenant)}}, queue.Config[int]{})
		_, err := q.Offer(t.Context(), 1)
		r.check(err)
		queues = append(queues, q)
	}
	r.await("rgen.queue.depth kind=queue,object=Inbox,state=ready", is(150))
}
