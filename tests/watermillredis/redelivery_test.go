package watermillredis_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/components/delay"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/ThreeDotsLabs/watermill/message/router/middleware"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

var errFailed = errors.New("the warehouse is closed")

func TestDelayedMessagesAreNeverEarly(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		pub, due := newPublisher(t, c), map[string]time.Time{}
		messages := subscribe(t, config{Client: c, ConsumerGroup: "g"}, "later")
		for _, ms := range []int{50, 300, 550, 800} {
			d := time.Duration(ms) * time.Millisecond
			for _, drop := range []string{"nothing", delay.DelayedForKey, delay.DelayedUntilKey} {
				msg := message.NewMessage(d.String()+" without "+drop, nil)
				due[msg.UUID] = time.Now().Add(d)
				delay.Message(msg, delay.Until(due[msg.UUID]))
				delete(msg.Metadata, drop)
				must.Do(pub.Publish("later", msg))
			}
		}
		for range due {
			msg := next(t, messages)
			if early := time.Until(due[msg.UUID]); early > 0 {
				t.Errorf("%s came %v early", msg.UUID, early)
			}
			msg.Ack()
		}
	})
}

func TestLongestDelayDoesNotOverflow(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q, msg := newQueue(c, "Jobs", queue.Config[int]{}), message.NewMessage("", nil)
		delay.Message(msg, delay.Until(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)))
		must.Do(newPublisher(t, c).Publish(q.Topic(), msg))
		must.Do(hasCounts(t.Context(), q, queue.Stats{Delayed: 1}))
	})
}

func TestServedDelayDoesNotDelayAgain(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		in, out := newQueue(c, "In", queue.Config[int]{Backoff: queue.NoBackoff}), newQueue(c, "Out", queue.Config[int]{})
		// A typed Offer takes no notice of these headers, so the message arrives as if an hour had passed.
		_, err := in.Offer(t.Context(), 1, queue.Header(delay.DelayedForKey, "1h"),
			queue.Header(delay.DelayedUntilKey, time.Now().Add(never).Format(time.RFC3339)))
		must.Do(err)
		pub, messages := newPublisher(t, c), subscribe(t, config{Client: c}, in.Topic())
		next(t, messages).Nack()
		msg := next(t, messages)
		must.Do(pub.Publish(out.Topic(), msg, msg.Copy()))
		must.Do(hasCounts(t.Context(), out, queue.Stats{Ready: 2}))

		delay.Message(msg, delay.For(never))
		must.Do(pub.Publish(out.Topic(), msg))
		must.Do(hasCounts(t.Context(), out, queue.Stats{Ready: 2, Delayed: 1}))
		msg.Nack()
		awaitCounts(t, in, queue.Stats{Delayed: 1})
	})
}

func TestDelayOnErrorReplacesTheBackoff(t *testing.T) {
	const ms = time.Millisecond
	each(t, func(t *testing.T, c *runtime.Client) {
		q, calls := newQueue(c, "Jobs", queue.Config[int]{Backoff: never, MaxAttempts: 6}), make(chan time.Time, 6)
		offer(t, q, 1)
		router := newRouter()
		router.AddMiddleware((&middleware.DelayOnError{InitialInterval: 40 * ms, MaxInterval: 160 * ms, Multiplier: 2}).Middleware)
		router.AddConsumerHandler("fail", q.Topic(), newSubscriber(t, config{Client: c}), func(*message.Message) error {
			calls <- time.Now()
			return errFailed
		})
		start(t, router)
		last := next(t, calls)
		for _, want := range []time.Duration{40 * ms, 80 * ms, 160 * ms, 160 * ms, 160 * ms} {
			now := next(t, calls)
			if now.Sub(last) < want {
				t.Errorf("a retry came after %v, want %v", now.Sub(last), want)
			}
			last = now
		}
	})
}

func TestUUIDAndMetadataSurviveDelayNackAndDeath(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := newQueue(c, "Orders", queue.Config[order]{})
		sent := encoded(q, "uuid-1", order{7, "hat"})
		sent.Metadata.Set("tenant", "a")
		delay.Message(sent, delay.For(20*time.Millisecond))
		must.Do(newPublisher(t, c).Publish(q.Topic(), sent))

		messages := subscribe(t, config{Client: c, MaxAttempts: 2, Backoff: time.Millisecond}, q.Topic())
		for _, note := range []string{"first", "second"} {
			msg := next(t, messages)
			if sent.Metadata[delay.DelayedUntilKey] = msg.Metadata[delay.DelayedUntilKey]; !msg.Equals(sent) {
				t.Fatalf("%s: got %s with %v", note, msg.UUID, msg.Metadata)
			}
			msg.Metadata.Set("note", note)
			sent.Metadata.Set("note", note)
			msg.Nack()
		}
		awaitCounts(t, q, queue.Stats{Dead: 1})
		sent.Metadata.Set(watermillredis.UUIDHeader, "uuid-1")
		if dead := deadLetters(t, q)[0]; dead.Value != (order{7, "hat"}) || !maps.Equal(dead.Headers, sent.Metadata) {
			t.Errorf("got %+v", dead)
		}
	})
}

func TestHandlersErrorSteersTheNack(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q := queue.NewDelayed(c, runtime.Name{Object: "Jobs"}, queue.Config[int]{Backoff: queue.NoBackoff, MaxAttempts: 3})
		offer(t, q.Queue, 3)
		router := newRouter()
		router.AddConsumerHandler("fail", q.Topic(), newSubscriber(t, config{Client: c}), watermillredis.Handler(q, func(_ context.Context, n int) error {
			return []error{errFailed, queue.Permanent(errFailed), queue.RetryAfter(errFailed, never)}[n]
		}))
		start(t, router)
		awaitCounts(t, q.Queue, queue.Stats{Dead: 2, Delayed: 1})
		for _, dead := range deadLetters(t, q.Queue) {
			if dead.Reason != errFailed.Error() || dead.Attempts != []int{3, 1}[dead.Value] {
				t.Errorf("got %+v", dead)
			}
		}
	})
}

func TestRouterWithRetryAndPoisonQueue(t *testing.T) {
	each(t, func(t *testing.T, c *runtime.Client) {
		q, poisoned := newQueue(c, "Orders", queue.Config[order]{Backoff: never}), newQueue(c, "Poisoned", queue.Config[order]{})
		pub := newPublisher(t, c)
		must.Do(pub.Publish(q.Topic(),
			encoded(q, "flaky", order{ID: 0}), message.NewMessage("garbage", []byte{0xc1}), encoded(q, "bad", order{ID: 1})))

		var calls [2]atomic.Int32
		poison, err := middleware.PoisonQueue(pub, poisoned.Topic())
		must.Do(err)
		router := newRouter()
		router.AddMiddleware(poison, middleware.Retry{MaxRetries: 2, InitialInterval: time.Millisecond}.Middleware)
		router.AddConsumerHandler("ship", q.Topic(), newSubscriber(t, config{Client: c}), watermillredis.Handler(q, func(_ context.Context, o order) error {
			if calls[o.ID].Add(1) == 2 && o.ID == 0 {
				return nil
			}
			return errFailed
		}))
		start(t, router)
		awaitCounts(t, q, queue.Stats{Dead: 1})
		must.Do(router.Close())

		if calls[0].Load() != 2 || calls[1].Load() != 3 {
			t.Errorf("the calls were %d and %d, want 2 and 3", calls[0].Load(), calls[1].Load())
		}
		must.Do(hasCounts(t.Context(), poisoned, queue.Stats{Ready: 1}))
		if d := take(t, poisoned); d.Value.ID != 1 || d.Headers[watermillredis.UUIDHeader] != "bad" || d.Headers[middleware.ReasonForPoisonedKey] != errFailed.Error() {
			t.Errorf("poisoned %v with %v", d.Value, d.Headers)
		}
		dead := deadLetters(t, q)[0]
		if dead.Attempts != 1 || string(dead.Payload) != "\xc1" || dead.Headers[watermillredis.UUIDHeader] != "garbage" || !strings.Contains(dead.Reason, codec.ErrDecode.Error()) {
			t.Errorf("got %+v", dead)
		}
	})
}
