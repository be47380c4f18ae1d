package queue_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

// The schema options order_by, fair_by and priority_by generate this Config.
func ExampleConfig_scheduling() {
	c, _, stop := connect()
	defer stop()
	ctx := context.Background()
	type Event struct {
		Tenant, Endpoint, Name string
		Urgent                 bool
	}
	hooks := queue.New(c, runtime.Name{Object: "Hooks"}, queue.Config[Event]{
		OrderBy:    func(e Event) any { return e.Endpoint },
		FairBy:     func(e Event) any { return e.Tenant },
		PriorityBy: func(e Event) int64 { return queue.Rank(e.Urgent) },
	})

	must.Get(hooks.OfferAll(ctx, []Event{
		{"big", "/orders", "created", false},
		{"big", "/orders", "paid", true}, // urgent, but behind "created"
		{"big", "/alerts", "fraud", true},
		{"small", "/orders", "shipped", false},
	}))
	for range 4 {
		d := must.Get(hooks.Take(ctx))
		fmt.Println(d.Value.Tenant, d.Value.Name)
		check(d.Ack(ctx))
	}
	// Output:
	// big fraud
	// small shipped
	// big created
	// big paid
}

func ExampleEnsure() {
	c, server, stop := connect()
	defer stop()
	ctx := context.Background()
	mail := queue.New(c, runtime.Name{Object: "Mail"}, queue.Config[string]{Dedupe: 24 * time.Hour})

	for range 3 {
		must.Get(mail.Offer(ctx, "your receipt", queue.Ensure("order-7")))
		d, sent, err := mail.Poll(ctx)
		if check(err); sent {
			check(d.Ack(ctx))
		}
		fmt.Println(sent)
		server.Advance(15 * time.Hour)
	}
	// Output:
	// true
	// false
	// true
}

func ExampleQueue_Pause() {
	c, _, stop := connect()
	defer stop()
	ctx := context.Background()
	mail := queue.New(c, runtime.Name{Object: "Mail"}, queue.Config[string]{})

	check(mail.Pause(ctx))
	must.Get(mail.Offer(ctx, "your receipt"))
	fmt.Println(len(must.Get(mail.PollN(ctx, 10))))
	check(mail.Resume(ctx))
	fmt.Println(len(must.Get(mail.PollN(ctx, 10))))
	// Output:
	// 0
	// 1
}

func ExampleQueue_Peek() {
	c, _, stop := connect()
	defer stop()
	ctx := context.Background()
	mail := queue.New(c, runtime.Name{Object: "Mail"}, queue.Config[string]{Backoff: time.Minute})

	must.Get(mail.Offer(ctx, "your receipt"))
	check(must.Get(mail.Take(ctx)).Nack(ctx, errors.New("mailbox full")))
	for job, err := range mail.Peek(ctx, queue.StateDelayed) {
		check(err)
		fmt.Println(job.Value, job.Attempt, job.LastError)
	}
	// Output: your receipt 1 mailbox full
}
