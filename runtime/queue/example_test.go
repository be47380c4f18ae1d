package queue_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
)

// connect stands in for a generated Store, whose fields are the handles that the examples make.
func connect() (c *runtime.Client, server *embedded.Server, stop func()) {
	server = must.Get(embedded.Start())
	c = must.Get(runtime.New(server.Client()))
	return c, server, func() {
		check(c.Close())
		server.Close()
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleQueue() {
	c, _, stop := connect()
	defer stop()
	ctx := context.Background()
	fulfil := queue.New(c, runtime.Name{Object: "Fulfil"}, queue.Config[string]{})

	must.Get(fulfil.Offer(ctx, "tea", queue.Header("shop", "north")))
	d := must.Get(fulfil.Take(ctx))
	fmt.Println(d.Value, d.Attempt, d.Headers["shop"])
	check(d.Ack(ctx))
	// Output: tea 1 north
}

func ExampleQueue_Consume() {
	c, _, stop := connect()
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	fulfil := queue.New(c, runtime.Name{Object: "Fulfil"}, queue.Config[string]{Backoff: queue.NoBackoff})

	must.Get(fulfil.OfferAll(ctx, []string{"tea", "jam"}))
	check(fulfil.Consume(ctx, func(_ context.Context, d *queue.Delivery[string]) error {
		fmt.Println(d.Value, d.Attempt)
		if d.Value == "jam" {
			cancel()
		} else if d.Attempt == 1 {
			return errors.New("the courier is late")
		}
		return nil
	}))
	// Output:
	// tea 1
	// tea 2
	// jam 1
}

func ExampleQueue_TryOffer() {
	c, _, stop := connect()
	defer stop()
	ctx := context.Background()
	exports := queue.New(c, runtime.Name{Object: "Exports"}, queue.Config[string]{Capacity: 1})

	must.Get(exports.TryOffer(ctx, "March"))
	_, err := exports.TryOffer(ctx, "April")
	fmt.Println(errors.Is(err, queue.ErrFull))
	// Output: true
}

func ExampleID() {
	c, _, stop := connect()
	defer stop()
	ctx := context.Background()
	reindex := queue.New(c, runtime.Name{Object: "Reindex"}, queue.Config[string]{})

	must.Get(reindex.Offer(ctx, "draft", queue.ID("page-7")))
	_, err := reindex.Offer(ctx, "draft", queue.ID("page-7"))
	fmt.Println(errors.Is(err, queue.ErrDuplicate))
	must.Get(reindex.Offer(ctx, "final", queue.Replace("page-7")))
	fmt.Println(must.Get(reindex.Take(ctx)).Value)
	// Output:
	// true
	// final
}

func ExampleQueue_DeadLetters() {
	c, _, stop := connect()
	defer stop()
	ctx := context.Background()
	fulfil := queue.New(c, runtime.Name{Object: "Fulfil"}, queue.Config[string]{})

	must.Get(fulfil.Offer(ctx, "tea"))
	check(must.Get(fulfil.Take(ctx)).Nack(ctx, queue.Permanent(errors.New("no such address"))))
	for letter, err := range fulfil.DeadLetters(ctx) {
		check(err)
		fmt.Println(letter.Value, "-", letter.Reason)
		must.Get(fulfil.RequeueDead(ctx, letter))
	}
	fmt.Println(must.Get(fulfil.Stats(ctx)).Ready)
	// Output:
	// tea - no such address
	// 1
}

func ExampleDelayed() {
	c, server, stop := connect()
	defer stop()
	ctx := context.Background()
	unpaid := queue.NewDelayed(c, runtime.Name{Object: "Unpaid"}, queue.Config[int]{})

	must.Get(unpaid.Schedule(ctx, 7, 15*time.Minute, queue.ID("order-7")))
	must.Get(unpaid.Schedule(ctx, 8, 15*time.Minute, queue.ID("order-8")))
	fmt.Println("paid in time:", must.Get(unpaid.Cancel(ctx, "order-7")))
	server.Advance(15 * time.Minute)
	fmt.Println("expired:", must.Get(unpaid.Take(ctx)).Value)
	// Output:
	// paid in time: true
	// expired: 8
}

func ExampleDelivery_In() {
	c, _, stop := connect()
	defer stop()
	ctx := context.Background()
	pack := queue.New(c, runtime.Name{Object: "Pack", Slot: "sale"}, queue.Config[string]{})
	ship := queue.New(c, runtime.Name{Object: "Ship", Slot: "sale"}, queue.Config[string]{})

	must.Get(pack.Offer(ctx, "tea"))
	d := must.Get(pack.Take(ctx))
	check(c.Atomic(ctx, func(tx *runtime.Tx) {
		ship.In(tx).Offer(d.Value)
		d.In(tx).Ack()
	}))
	fmt.Println(must.Get(pack.Len(ctx)), must.Get(ship.Len(ctx)))
	// Output: 0 1
}

func ExampleTopic() {
	c, _, stop := connect()
	defer stop()
	ctx := context.Background()
	paid := queue.NewTopic(c, runtime.Name{Object: "Paid"}, queue.Config[int]{Groups: []string{"billing", "email"}})

	check(paid.Publish(ctx, 7))
	for _, group := range must.Get(paid.Groups(ctx)) {
		d := must.Get(paid.Group(group).Take(ctx))
		fmt.Println(group, d.Value)
		check(d.Ack(ctx))
	}
	// Output:
	// billing 7
	// email 7
}

func ExampleBroadcast() {
	c, _, stop := connect()
	defer stop()
	ctx := context.Background()
	prices := queue.NewBroadcast(c, runtime.Name{Object: "Prices"}, queue.BroadcastConfig[int]{})

	changes := prices.Subscribe(ctx)
	check(prices.Publish(ctx, 499))
	for price, err := range changes {
		check(err)
		if fmt.Println(price); price < 500 {
			break
		}
	}
	// Output: 499
}

func ExampleSnooze() {
	c, _, stop := connect()
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	parcels := queue.New(c, runtime.Name{Object: "Parcels"}, queue.Config[string]{MaxAttempts: 1})

	must.Get(parcels.Offer(ctx, "tea"))
	arrived := false
	check(parcels.Consume(ctx, func(_ context.Context, d *queue.Delivery[string]) error {
		if !arrived {
			arrived = true
			return queue.Snooze(10 * time.Millisecond)
		}
		fmt.Println(d.Value, "on attempt", d.Attempt)
		cancel()
		return nil
	}))
	// Output: tea on attempt 1
}
