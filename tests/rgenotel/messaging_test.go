package rgenotel_test

import (
	"context"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/trace"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/rgenotel"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

func TestMessagingFollowsTheConventions(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx := newRig(t, rdb), t.Context()
		topic := queue.NewTopic(r.client, named("Paid"), queue.Config[int]{}, "billing", "email")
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
