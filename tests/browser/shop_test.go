package browser_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/tests/browser/store"
)

// hostile would run if a page took it for markup.
const hostile = `<img src=x onerror="document.title='taken'"><script>document.title='taken'</script>`

var tenants = []string{"megacorp", "megacorp", "megacorp", "bakery", "bakery", "florist", "garage"}

// A shop is an application with something in every state.
type shop struct {
	*store.Store
	t    *testing.T
	bank *bank
}

func (s shop) check(results ...any) {
	s.t.Helper()
	if err, failed := results[len(results)-1].(error); failed {
		s.t.Fatal(err)
	}
}

// fail makes the next message of a queue fail.
func fail[V any](s shop, q queue.Queue[V], cause error) {
	d, err := q.Take(s.t.Context())
	s.check(err)
	s.check(d.Nack(s.t.Context(), cause))
}

func event(n int) store.Event {
	tenant := tenants[n%len(tenants)]
	return store.Event{Tenant: tenant, Endpoint: fmt.Sprintf("%s.example/hook/%d", tenant, n%3), Type: "order.paid", Order: int64(48000 + n), Urgent: n%9 == 0}
}

func (s shop) fillQueues() {
	ctx := s.t.Context()
	for n, reason := range []string{"410 Gone: the endpoint was removed", "tls: the certificate has expired", "400 Bad Request: unknown event type"} {
		s.check(s.Webhooks.Offer(ctx, event(n), queue.ID(fmt.Sprint("evt-", 48000+n)), queue.Header("source", "checkout")))
		fail(s, s.Webhooks, queue.Permanent(errors.New(reason)))
	}
	for n := range 30 {
		mail := store.Mail{To: fmt.Sprintf("buyer%d@example.com", n), Subject: "Your cart is waiting"}
		s.check(s.Reminders.Schedule(ctx, mail, time.Duration(n+1)*time.Hour, queue.ID(fmt.Sprint("cart-", n))))
	}
	for n, tenant := range []string{"bakery", "florist"} {
		s.check(s.Imports.Of(tenant).OfferAll(ctx, []string{"products.csv", "prices.csv", "stock.csv"}[n:]))
	}
	s.check(s.Imports.Of("bakery").Pause(ctx))

	run := s.Bills.Batch("december")
	for _, tenant := range tenants[2:] {
		s.check(run.Add(ctx, store.Bill{Tenant: tenant, Month: "12"}, queue.ID(tenant)))
	}
	s.check(run.Seal(ctx))
	done, err := s.Bills.Take(ctx)
	s.check(err)
	s.check(s.Bills.Complete(ctx, done, store.Invoice{Number: 1207, Cents: 489900}))
	running, err := s.Bills.Take(ctx)
	s.check(err)
	s.check(running.Progress(ctx, 340, 500))
}

func (s shop) fillOthers() {
	ctx := s.t.Context()
	s.check(s.Migration.Lock(ctx))
	s.check(s.Orders.Lock(ctx, 48211))
	s.check(s.Exports.Acquire(ctx))
	s.check(s.Exports.Acquire(ctx))
	for tenant, cost := range map[string]int{"megacorp": 100, "bakery": 84, "florist": 12} {
		s.check(s.API.Allow(ctx, tenant, limit.Cost(cost)))
	}
	s.check(s.Stock.PutAll(ctx, map[string]int64{"tea": 120, "coffee": 48, "grains of rice": math.MaxInt64}))
	for n, sku := range []string{"tea", "coffee", "cocoa"} {
		order := store.Order{ID: int64(48000 + n), SKU: sku, Cents: 450}
		s.check(s.Carts.Put(ctx, int64(700+n), order))
		s.check(s.History.Append(ctx, order))
		s.check(s.TopSellers.Set(ctx, sku, int64(900-300*n)))
	}
	s.check(s.Banner.Set(ctx, hostile))
	s.check(s.OrderIDs.Set(ctx, 48211))
}

// work keeps messages flowing until the test ends, or stop is called.
func (s shop) work() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	stop = func() {
		cancel()
		running.Wait()
	}
	s.t.Cleanup(stop)
	run := func(work func() error) {
		running.Go(func() {
			if err := work(); err != nil && ctx.Err() == nil {
				s.t.Error(err)
			}
		})
	}
	run(func() error { return s.Webhooks.Consume(ctx, deliver, queue.Concurrency(8)) })
	run(func() error { return s.Nightly.Consume(ctx, accept[time.Time]) })
	run(func() error { return s.Sweep.Consume(ctx, accept[time.Time]) })
	run(func() error { return s.purchases().Run(ctx) })
	run(func() error { return s.Paid.Group("email").Consume(ctx, accept[store.Order]) })
	run(func() (err error) {
		// The load comes in waves, somewhat above and below what the consumer can do.
		for n, step := 0, 0.0; err == nil; step++ {
			events := make([]store.Event, int(9+7*math.Cos(step/14)))
			for i := range events {
				events[i], n = event(n), n+1
			}
			if _, err = s.Webhooks.OfferAll(ctx, events); err == nil {
				err = s.Paid.Publish(ctx, store.Order{ID: int64(n), SKU: "tea", Cents: 450})
			}
			if err == nil {
				err = s.buy(ctx, fmt.Sprint("order-", step), "tea", true)
			}
			time.Sleep(250 * time.Millisecond)
		}
		return err
	})
	return stop
}

func deliver(context.Context, *queue.Delivery[store.Event]) error {
	time.Sleep(100*time.Millisecond + rand.N(100*time.Millisecond))
	if rand.N(15) == 0 {
		return errors.New("503 Service Unavailable")
	}
	return nil
}

func accept[V any](context.Context, *queue.Delivery[V]) error { return nil }
