package rgenotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/metric"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

// seconds are the bounds of histograms. The SDK's default ones are for milliseconds.
var seconds = []float64{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800}

type instruments struct {
	duration, wait, hold, latency    metric.Float64Histogram
	clientDuration, processDuration  metric.Float64Histogram
	sent, consumed, skips            metric.Int64Counter
	losses, failedRenewals, deaths   metric.Int64Counter
	refusals, cacheHits, cacheMisses metric.Int64Counter
	depth, paused                    metric.Int64ObservableGauge
	age                              metric.Float64ObservableGauge
}

func (i *instruments) create(meter metric.Meter) error {
	var errs []error
	histogram := func(name, about string) metric.Float64Histogram {
		h, err := meter.Float64Histogram(name, metric.WithDescription(about), metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(seconds...))
		errs = append(errs, err)
		return h
	}
	counter := func(name, unit, about string) metric.Int64Counter {
		c, err := meter.Int64Counter(name, metric.WithDescription(about), metric.WithUnit(unit))
		errs = append(errs, err)
		return c
	}
	i.duration = histogram("rgen.operation.duration", "How long a call or a handler took.")
	i.clientDuration = histogram("messaging.client.operation.duration", "How long it took to send, receive or settle messages.")
	i.processDuration = histogram("messaging.process.duration", "How long a handler took.")
	i.wait = histogram("rgen.lock.wait", "How long it took to get a lock or a permit.")
	i.hold = histogram("rgen.lock.hold", "How long a lock or a permit was held.")
	i.latency = histogram("rgen.queue.latency", "How long after it first fell due a message was claimed.")
	i.sent = counter("messaging.client.sent.messages", "{message}", "Messages that a producer tried to send.")
	i.consumed = counter("messaging.client.consumed.messages", "{message}", "Messages that were delivered to the application.")
	i.losses = counter("rgen.lease.losses", "{lease}", "Holds and deliveries that were lost.")
	i.failedRenewals = counter("rgen.lease.renewal_failures", "{renewal}", "Renewals of holds and deliveries that failed.")
	i.deaths = counter("rgen.queue.dead_letters", "{message}", "Messages that went to the dead letters.")
	i.skips = counter("rgen.schedule.skips", "{skip}", "Times that a schedule passed over missed ticks.")
	i.refusals = counter("rgen.limiter.refusals", "{call}", "Calls and commits that a rate limiter refused.")
	i.cacheHits = counter("rgen.cache.hits", "{entry}", "Entries that a local cache answered for.")
	i.cacheMisses = counter("rgen.cache.misses", "{entry}", "Entries that a local cache left to Redis.")

	var depthErr, pausedErr, ageErr error
	i.paused, pausedErr = meter.Int64ObservableGauge("rgen.queue.paused", metric.WithDescription("Queues that are paused."), metric.WithUnit("{queue}"))
	i.depth, depthErr = meter.Int64ObservableGauge("rgen.queue.depth", metric.WithDescription("Messages in a queue, by state."), metric.WithUnit("{message}"))
	i.age, ageErr = meter.Float64ObservableGauge("rgen.queue.age", metric.WithDescription("For how long the first ready message has been ready."), metric.WithUnit("s"))
	return errors.Join(append(errs, depthErr, pausedErr, ageErr)...)
}

func (t *Telemetry) event(e runtime.Event) {
	ctx, about := context.Background(), metric.WithAttributes(kindKey.String(e.Kind), objectKey.String(label(e.Object)))
	switch e.Type {
	case runtime.Acquired:
		t.wait.Record(ctx, e.Duration.Seconds(), about)
	case runtime.Released:
		t.hold.Record(ctx, e.Duration.Seconds(), about)
	case runtime.Lost:
		t.losses.Add(ctx, 1, about)
		if e.Kind != keyspace.Queue {
			t.hold.Record(ctx, e.Duration.Seconds(), about)
		}
	case runtime.RenewalFailed:
		t.failedRenewals.Add(ctx, 1, about)
	case runtime.Delivered:
		t.latency.Record(ctx, e.Duration.Seconds(), about)
		t.countConsumed(ctx, e)
	case runtime.DeadLettered:
		t.deaths.Add(ctx, 1, about)
	case runtime.TicksSkipped:
		t.skips.Add(ctx, 1, about)
	case runtime.Limited:
		t.refusals.Add(ctx, 1, about)
	case runtime.CacheHit:
		t.cacheHits.Add(ctx, 1, about)
	case runtime.CacheMiss:
		t.cacheMisses.Add(ctx, 1, about)
	}
}
