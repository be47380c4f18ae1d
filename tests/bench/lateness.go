package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/hibiken/asynq"

	"github.com/rgen/rgen/runtime/queue"
)

var latenessHead = []string{"Queue", "Earliest", "Median", "p99"}

// A scheduler starts a consumer that calls arrived, and returns the function that schedules.
type scheduler func(r *run, arrived func(body []byte)) (schedule func(body []byte, due time.Time))

func rgenScheduler(r *run, arrived func([]byte)) func([]byte, time.Time) {
	producer, consumer := r.store(), r.store()
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		stopped <- consumer.Later.Consume(running, func(_ context.Context, d *queue.Delivery[[]byte]) error {
			arrived(d.Value)
			return nil
		}, queue.Concurrency(16))
	}()
	r.Cleanup(func() {
		stop()
		check(<-stopped)
	})
	return func(body []byte, due time.Time) { must(producer.Later.ScheduleAt(ctx, body, due)) }
}

func asynqScheduler(interval time.Duration) scheduler {
	return func(r *run, arrived func([]byte)) func([]byte, time.Time) {
		config := asynq.Config{DelayedTaskCheckInterval: interval, TaskCheckInterval: interval}
		startAsynq(r, config, func(task *asynq.Task) { arrived(task.Payload()) })
		client := asynq.NewClientFromRedisClient(r.client(1))
		return func(body []byte, due time.Time) {
			must(client.Enqueue(asynq.NewTask("job", body), asynq.ProcessAt(due)))
		}
	}
}

// lateness schedules 1,000 messages over three seconds in each run, and pools how late they came.
func lateness(name string, start scheduler) probe {
	const n = 1000
	return probe{name, func(at site) [][]string {
		var all []time.Duration
		for range *pairs {
			all = append(all, turn(at, func(r *run) (late []time.Duration) {
				arrivals := make(chan time.Duration, n)
				schedule := start(r, func(body []byte) {
					arrivals <- time.Since(time.Unix(0, int64(binary.BigEndian.Uint64(body))))
				})
				first := time.Now().Add(time.Second)
				for i := range n {
					due := first.Add(time.Duration(i) * 3001 * time.Microsecond)
					schedule(binary.BigEndian.AppendUint64(nil, uint64(due.UnixNano())), due)
				}
				for range n {
					late = append(late, <-arrivals)
				}
				return late
			})...)
		}
		return [][]string{{name, millis(quantile(all, 0)), millis(quantile(all, 0.5)), millis(quantile(all, 0.99))}}
	}}
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func latenessProbes() []probe {
	return []probe{
		lateness("rgen", rgenScheduler),
		lateness("asynq, defaults", asynqScheduler(0)),
		lateness("asynq, checking every millisecond", asynqScheduler(time.Millisecond)),
	}
}
