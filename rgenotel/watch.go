package rgenotel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime/queue"
)

const (
	// collectTimeout keeps an outage of Redis from holding up the application's other metrics.
	collectTimeout = 2 * time.Second

	// readsAtOnce is how many queues are read together, so that their calls share round trips.
	readsAtOnce = 128
)

var errNothingToWatch = errors.New("rgenotel: watching needs a name and at least one queue")

// Queue is a queue, a delayed queue, a schedule, or a group of a topic.
type Queue interface {
	Stats(ctx context.Context) (queue.Stats, error)
}

// collecting marks the context of the calls that read gauges, which are not traced.
type collecting struct{}

// WatchQueue reports the depth and age of a queue at each collection, until stop is called. The name
// becomes the attribute rgen.object. Several queues are reported as one: their depths added, and
// the greatest age.
//
// If Redis does not answer within 2 s, that collection has no values for the name, and the error
// goes to OpenTelemetry's error handler.
func (t *Telemetry) WatchQueue(name string, queues ...Queue) (stop func() error, err error) {
	if len(queues) == 0 || slices.Contains(queues, nil) {
		return nil, errNothingToWatch
	}
	queues = slices.Clone(queues)
	return t.WatchQueueFunc(name, func(context.Context) ([]Queue, error) { return queues, nil })
}

// WatchQueueFunc is WatchQueue for queues that come and go, such as the instances of one with
// params. It calls list at each collection, within the same 2 s.
func (t *Telemetry) WatchQueueFunc(name string, list func(ctx context.Context) ([]Queue, error)) (stop func() error, err error) {
	if name == "" || list == nil {
		return nil, errNothingToWatch
	}
	about := metric.WithAttributes(kindKey.String(keyspace.Queue), objectKey.String(label(name)))
	registration, err := t.meter.RegisterCallback(func(ctx context.Context, o metric.Observer) error {
		all, err := collect(ctx, list)
		if err != nil {
			// A callback's error would make a periodic reader drop everything that it has collected.
			otel.Handle(fmt.Errorf("rgenotel: reading the queue %s: %w", name, err))
			return nil
		}
		t.observe(o, about, all)
		return nil
	}, t.depth, t.paused, t.age)
	if err != nil {
		return nil, fmt.Errorf("rgenotel: %w", err)
	}
	return registration.Unregister, nil
}

func (t *Telemetry) observe(o metric.Observer, about metric.ObserveOption, all []queue.Stats) {
	var (
		sum    queue.Stats
		paused int64
	)
	for _, s := range all {
		sum.Ready += s.Ready
		sum.Delayed += s.Delayed
		sum.Leased += s.Leased
		sum.Dead += s.Dead
		sum.Age = max(sum.Age, s.Age)
		if s.Paused {
			paused++
		}
	}
	for state, n := range map[string]int{"ready": sum.Ready, "delayed": sum.Delayed, "leased": sum.Leased, "dead": sum.Dead} {
		o.ObserveInt64(t.depth, int64(n), about, metric.WithAttributes(stateKey.String(state)))
	}
	o.ObserveInt64(t.paused, paused, about)
	o.ObserveFloat64(t.age, sum.Age.Seconds(), about)
}

// collect returns the stats of each listed queue.
func collect(ctx context.Context, list func(context.Context) ([]Queue, error)) ([]queue.Stats, error) {
	timeout := collectTimeout
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline)/2) // however many queues fail, time is left to export
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, collecting{}, true), timeout)
	defer cancel()
	queues, err := list(ctx)
	if err != nil {
		return nil, err
	}
	if slices.Contains(queues, nil) {
		return nil, errors.New("a listed queue is nil")
	}

	var all []queue.Stats
	for some := range slices.Chunk(queues, readsAtOnce) {
		stats, errs := make([]queue.Stats, len(some)), make([]error, len(some))
		var reads sync.WaitGroup
		for i, q := range some {
			reads.Go(func() { stats[i], errs[i] = q.Stats(ctx) })
		}
		reads.Wait()
		if err := cmp.Or(errs...); err != nil {
			return nil, err
		}
		all = append(all, stats...)
	}
	return all, nil
}
