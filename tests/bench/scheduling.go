package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/tests/bench/store"
)

// hookFor spreads messages over keys, which belong to 100 tenants.
func hookFor(i, keys int) store.Hook {
	key := i % keys
	return store.Hook{Tenant: "tenant-" + strconv.Itoa(key%100), Endpoint: "endpoint-" + strconv.Itoa(key), Urgency: int64(i % 3), Body: payload}
}

func offerHooks(q queue.Queue[store.Hook], n int, hook func(i int) store.Hook) {
	for from := 0; from < n; from += 10_000 {
		hooks := make([]store.Hook, min(n-from, 10_000))
		for i := range hooks {
			hooks[i] = hook(from + i)
		}
		must(q.OfferAll(ctx, hooks))
	}
}

func spread(i int) store.Hook { return hookFor(i, 10_000) }

func schedulingRows() []row {
	offer := func(r *run) result {
		s := r.store()
		var n atomic.Int64
		return hammer(64, func(int, int64) { must(s.Hooks.Offer(ctx, spread(int(n.Add(1))))) })
	}
	drain := func(r *run, n int) result {
		s := r.store()
		offerHooks(s.Hooks, n, spread)
		return consume(s.Hooks, n)
	}
	return []row{
		{"Offer with order, fairness and priority, 64 goroutines", offer, []peer{{"asynq, plain", asynqOffers}}},
		{"Consume with order, fairness and priority, 16 workers", backlog(drain), []peer{{"asynq, plain", backlog(asynqWorkers)}}},
	}
}

func schedulingProbes() []probe {
	names := []string{"Redis memory per message, beyond its payload", "consumption", "longest script while consuming"}
	return []probe{
		grows("1,000,000 messages blocked behind one key", 1_000_000, scheduledBacklog(true), names...),
		grows("1,000,000 keys", 1_000_000, scheduledBacklog(false), names...),
		grows("A flood of 1,000,000", 1_000_000, behindAFlood, "another tenant's wait, p99"),
		grows("`order_by` added to 1,000,000 waiting messages", 1_000_000, relabelling(false), "until the first starts"),
		grows("The same with fairness and priority", 1_000_000, relabelling(true), "until the first starts"),
		grows("A topic of 100 groups", 100, fanOutCost, "script for 10 MiB", "script for 1,000 Publish steps"),
	}
}

// scheduledBacklog measures a queue that holds n messages, either behind one that is leased or each with a key of its own.
func scheduledBacklog(blocked bool) func(*run, int) []string {
	const sample = 10_000
	return func(r *run, n int) []string {
		s, before, keys := r.store(), r.memory(), n
		if blocked {
			keys = 1
		}
		offerHooks(s.Hooks, n, func(i int) store.Hook { return hookFor(i, keys) })
		each := (r.memory()-before)/float64(n) - float64(len(must(s.Hooks.Codec().Marshal(hookFor(keys/2, keys)))))
		if blocked {
			first := must(s.Hooks.Take(ctx))
			defer func() { check(first.Release(ctx)) }()
		}
		var (
			rates   []float64
			longest time.Duration
		)
		for range *pairs {
			offerHooks(s.Hooks, sample, func(i int) store.Hook { return hookFor(i+1, n) })
			taken := consume(s.Hooks, sample)
			rates, longest = append(rates, taken.rate), max(longest, taken.longest)
		}
		return []string{fmt.Sprintf("%.0f B", each), rate(quantile(rates, 0.5)), scriptTime(longest)}
	}
}

// behindAFlood times single messages of one tenant while 16 workers handle the backlog of another.
func behindAFlood(r *run, n int) []string {
	producer, consumer := r.store(), r.store()
	offerHooks(producer.Hooks, n, func(i int) store.Hook {
		return store.Hook{Tenant: "flood", Endpoint: strconv.Itoa(i % 10_000), Body: payload}
	})
	running, stop := context.WithCancel(ctx)
	started, stopped := make(chan time.Time), make(chan error)
	go func() {
		stopped <- consumer.Hooks.Consume(running, func(_ context.Context, d *queue.Delivery[store.Hook]) error {
			if d.Value.Tenant != "flood" {
				started <- time.Now()
			}
			return nil
		}, queue.Concurrency(16))
	}()
	var waits []time.Duration
	for range 300 {
		began := time.Now()
		must(producer.Hooks.Offer(ctx, store.Hook{Tenant: "calm", Body: payload}))
		waits = append(waits, (<-started).Sub(began))
	}
	stop()
	check(<-stopped)
	return []string{millis(quantile(waits, 0.99))}
}

// relabelling times the first Take from a backlog that was offered without order, fairness and priority.
func relabelling(all bool) func(*run, int) []string {
	return func(r *run, n int) []string {
		s, name := r.store(), runtime.Name{Object: "Hooks"}
		offerHooks(queue.New(s.Client(), name, queue.Config[store.Hook]{}), n, spread)
		q, began := s.Hooks, time.Now()
		if !all {
			q = queue.New(s.Client(), name, queue.Config[store.Hook]{OrderBy: func(h store.Hook) any { return h.Endpoint }})
		}
		must(q.Take(ctx))
		return []string{fmt.Sprintf("%.2f s", time.Since(began).Seconds())}
	}
}

// fanOutCost times the largest writes that cannot be split.
func fanOutCost(r *run, n int) []string {
	var groups []string
	for i := range n {
		groups = append(groups, strconv.Itoa(i))
	}
	s := r.store()
	events := queue.NewTopic(s.Client(), runtime.Name{Object: "Events"}, queue.Config[[]byte]{Codec: s.Jobs.Codec(), Groups: groups})
	check(events.Publish(ctx, payload))
	many := timed(1, func() {
		check(s.Atomic(ctx, func(tx *runtime.Tx) {
			for range 1000 {
				events.In(tx).Publish(payload)
			}
		}))
	})
	large := timed(1, func() { check(events.Publish(ctx, slices.Repeat([]byte{1}, 10<<20))) })
	return []string{scriptTime(large.longest), scriptTime(many.longest)}
}
