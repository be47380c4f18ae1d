package rgenotel_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

func TestTraceReachesTheHandler(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r := newRig(t, rdb)
		ctx, request := r.tracer.Start(t.Context(), "request")
		consuming, _ := r.tracer.Start(t.Context(), "start-up")

		q := queue.New(r.client, named("Fulfil"), queue.Config[int]{})
		_, err := q.Offer(ctx, 1)
		r.check(err)
		delayed := queue.NewDelayed(r.client, named("Unpaid"), queue.Config[int]{})
		_, err = delayed.Schedule(ctx, 1, time.Millisecond)
		r.check(err)
		topic := queue.NewTopic(r.client, named("Paid"), queue.Config[int]{Groups: []string{"billing"}})
		r.check(topic.Publish(ctx, 1))

		for _, c := range []struct {
			send, handle string
			queue        queue.Queue[int]
		}{
			{"Offer Fulfil", "Handle Fulfil", q},
			{"Schedule Unpaid", "Handle Unpaid", delayed.Queue},
			{"Publish Paid", "Handle Paid/billing", topic.Group("billing")},
		} {
			seen := r.handleOne(consuming, c.queue, nil)
			send, handle := r.span(c.send), r.span(c.handle)
			if send.Parent.SpanID() != request.SpanContext().SpanID() || send.SpanKind != trace.SpanKindProducer {
				t.Errorf("%s is a %v below %v", c.send, send.SpanKind, send.Parent.SpanID())
			}
			if handle.Parent.SpanID() != send.SpanContext.SpanID() || handle.SpanKind != trace.SpanKindConsumer || !seen.Equal(handle.SpanContext) {
				t.Errorf("%s is a %v below %v, and its handler saw %v", c.handle, handle.SpanKind, handle.Parent.SpanID(), seen.SpanID())
			}
		}

		r.check(r.client.Atomic(ctx, func(tx *runtime.Tx) { q.In(tx).Offer(2) }))
		if seen := r.handleOne(consuming, q, nil); seen.TraceID() != request.SpanContext().TraceID() {
			t.Error("a message from Atomic lost its trace")
		}
	})
}

func TestUntracedMessageStartsATrace(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r := newRig(t, rdb)
		plain, err := runtime.New(rdb)
		r.check(err)
		defer plain.Close() //nolint:errcheck // it holds nothing
		_, err = queue.New(plain, named("Fulfil"), queue.Config[int]{}).Offer(t.Context(), 1)
		r.check(err)

		consuming, _ := r.tracer.Start(t.Context(), "start-up")
		r.handleOne(consuming, queue.New(r.client, named("Fulfil"), queue.Config[int]{MaxAttempts: 1}), errors.New(secret))
		if span := r.span("Handle Fulfil"); span.Parent.IsValid() || span.Status.Code != codes.Error {
			t.Errorf("parent %v, status %v", span.Parent.SpanID(), span.Status)
		}
		r.await("rgen.queue.dead_letters kind=queue,object=Fulfil", is(1))
		r.await("rgen.queue.latency kind=queue,object=Fulfil", is(1))
		r.await("rgen.operation.duration error.type=_OTHER,kind=queue,object=Fulfil,operation=Handle", is(1))
	})
}

func TestLockMetrics(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx := newRig(t, rdb), t.Context()
		m := lock.NewMutex(r.client, named("Orders"), lock.Config{})
		first, err := m.Lock(ctx)
		r.check(err)
		if _, err := m.TryLock(ctx); !errors.Is(err, lock.ErrBusy) {
			t.Fatal(err)
		}
		if span := r.span("TryLock Orders"); span.Status.Code == codes.Error || !slices.Contains(span.Attributes, attribute.String("error.type", "busy")) {
			t.Errorf("a busy lock gave %v %v", span.Status, span.Attributes)
		}

		const contended = 50 * time.Millisecond
		second := make(chan error)
		go func() { second <- m.Do(ctx, func(context.Context) error { return nil }) }()
		redistest.Eventually(t, func(ctx context.Context) error {
			if info, err := m.Info(ctx); info.Waiters == 0 {
				return errors.Join(errors.New("no waiter"), err)
			}
			return nil
		})
		time.Sleep(contended)
		r.check(first.Unlock(ctx))
		r.check(<-second)
		all := r.metrics()
		for _, name := range []string{"rgen.lock.wait", "rgen.lock.hold"} {
			if key := name + " kind=lock,object=Orders"; all[key] != 2 || all[key+" sum"] < contended.Seconds() || all[key+" sum"] > 40 {
				t.Errorf("%s: %v values that add up to %v s", name, all[key], all[key+" sum"])
			}
		}

		third, err := m.Lock(ctx)
		r.check(err)
		_, err = m.ForceUnlock(ctx)
		r.check(err)
		if err := third.Unlock(ctx); !errors.Is(err, lock.ErrLost) {
			t.Fatal(err)
		}
		r.await("rgen.lease.losses kind=lock,object=Orders", is(1))
		r.await("rgen.lock.hold kind=lock,object=Orders", is(3))
	})
}

func TestRenewalFailures(t *testing.T) {
	t.Parallel()
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	r := newRig(t, rdb)
	_, err := lock.NewMutex(r.client, named("Orders"), lock.Config{Lease: 3 * time.Second}).Lock(t.Context())
	r.check(err)
	proxy.Fail(redistest.Scripts, "LOADING not yet")
	r.await("rgen.lease.renewal_failures kind=lock,object=Orders", positive)
}

func TestWatchQueue(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		r, ctx := newRig(t, rdb), t.Context()
		a := queue.NewDelayed(r.client, named("A"), queue.Config[int]{})
		b := queue.New(r.client, named("B"), queue.Config[int]{})
		_, err := a.OfferAll(ctx, []int{1, 2, 3, 4, 5})
		r.check(err)
		_, err = b.Offer(ctx, 6)
		r.check(err)
		taken, err := a.PollN(ctx, 3)
		r.check(err)
		r.check(taken[0].Nack(ctx, queue.Permanent(errors.New("bad"))))
		for i := range 4 {
			_, err = a.Schedule(ctx, i, time.Hour)
			r.check(err)
		}

		stop, err := r.telemetry.WatchQueue("Inbox", a, b)
		r.check(err)
		r.spans.Reset()
		for state, n := range map[string]float64{"ready": 3, "delayed": 4, "leased": 2, "dead": 1} {
			r.await("rgen.queue.depth kind=queue,object=Inbox,state="+state, is(n))
		}
		r.await("rgen.queue.age kind=queue,object=Inbox", positive)
		if spans := r.spans.GetSpans(); len(spans) > 0 {
			t.Errorf("collecting made the span %q", spans[0].Name)
		}
		r.check(stop())
		if _, found := r.metrics()["rgen.queue.age kind=queue,object=Inbox"]; found {
			t.Error("the queue is still watched")
		}
		if _, err := r.telemetry.WatchQueue("Inbox"); err == nil {
			t.Error("watched no queue")
		}
	})
}

func TestOutageSparesOtherMetrics(t *testing.T) {
	var reported error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { reported = err }))
	server := redistest.Start(t)
	r := newRig(t, server.Client(t, func(o *redis.Options) { o.MaxRetries, o.DialerRetries = -1, 1 }))
	q := queue.New(r.client, named("Fulfil"), queue.Config[int]{})
	_, err := q.Offer(t.Context(), 1)
	r.check(err)
	_, err = r.telemetry.WatchQueue("Fulfil", q)
	r.check(err)
	server.Kill()

	all := r.metrics()
	if _, found := all["rgen.queue.age kind=queue,object=Fulfil"]; found || reported == nil {
		t.Errorf("an unreachable queue has a gauge: %v; the error is %v", found, reported)
	}
	if all["rgen.operation.duration kind=queue,object=Fulfil,operation=Offer"] != 1 {
		t.Errorf("other metrics are missing: %v", all)
	}
}
