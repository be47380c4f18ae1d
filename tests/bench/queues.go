package main

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-redisstream/pkg/redisstream"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/hibiken/asynq"

	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

const topic = "events"

var payload = make([]byte, 256)

// A broker makes the two sides of a Watermill transport.
type broker struct {
	publisher  func(*run) message.Publisher
	subscriber func(*run) message.Subscriber
	flushes    bool // acks leave in the background, and Close waits for the last
}

var (
	rgenBroker = broker{
		func(r *run) message.Publisher {
			return must(watermillredis.NewPublisher(watermillredis.PublisherConfig{Client: r.store().Client()}, nil))
		},
		func(r *run) message.Subscriber {
			return must(watermillredis.NewSubscriber(watermillredis.SubscriberConfig{Client: r.store().Client(), ConsumerGroup: "bench"}, nil))
		},
		true,
	}
	streamBroker = broker{
		func(r *run) message.Publisher {
			return must(redisstream.NewPublisher(redisstream.PublisherConfig{Client: r.client(64)}, watermill.NopLogger{}))
		},
		func(r *run) message.Subscriber {
			config := redisstream.SubscriberConfig{Client: r.client(1), ConsumerGroup: "bench"}
			return must(redisstream.NewSubscriber(config, watermill.NopLogger{}))
		},
		false,
	}
)

func newMessage() *message.Message { return message.NewMessage(watermill.NewUUID(), payload) }

func (b broker) publish(r *run) result {
	pub := closing(r, b.publisher(r))
	return hammer(64, func(int, int64) { check(pub.Publish(topic, newMessage())) })
}

// drain reads a backlog through one subscription.
func (b broker) drain(r *run, n int) result {
	pub, sub := closing(r, b.publisher(r)), closing(r, b.subscriber(r))
	if early, ok := sub.(message.SubscribeInitializer); ok {
		check(early.SubscribeInitialize(topic))
	}
	fanOut(n, func(int) { check(pub.Publish(topic, newMessage())) })
	return timed(n, func() {
		messages := must(sub.Subscribe(ctx, topic))
		for range n {
			(<-messages).Ack()
		}
		if b.flushes {
			check(sub.Close())
		}
	})
}

// backlog turns a run of n messages into one that lasts about as long as the others. The first
// call finds that size with a short run, which is not counted.
func backlog(drain func(r *run, n int) result) func(*run) result {
	n := 0
	return func(r *run) result {
		if n == 0 {
			n = int(turn(r.site, func(r *run) result { return drain(r, 2000) }).rate * span.Seconds())
		}
		return turn(r.site, func(r *run) result { return drain(r, n) })
	}
}

func fill(q queue.Queue[[]byte], n int) {
	must(q.OfferAll(ctx, slices.Repeat([][]byte{payload}, n)))
}

// consume handles n messages with 16 workers. Consume returns once the last acks are confirmed.
func consume[V any](q queue.Queue[V], n int) result {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var handled atomic.Int64
	return timed(n, func() {
		check(q.Consume(running, func(context.Context, *queue.Delivery[V]) error {
			if handled.Add(1) == int64(n) {
				stop()
			}
			return nil
		}, queue.Concurrency(16)))
	})
}

func rgenWorkers(r *run, n int) result {
	s := r.store()
	fill(s.Jobs, n)
	return consume(s.Jobs, n)
}

// rgenTakers takes and acknowledges n messages from 16 goroutines.
func rgenTakers(r *run, n int) result {
	s := r.store()
	fill(s.Jobs, n)
	var (
		wg    sync.WaitGroup
		taken atomic.Int64
	)
	return timed(n, func() {
		for range 16 {
			wg.Go(func() {
				for taken.Add(1) <= int64(n) {
					check(must(s.Jobs.Take(ctx)).Ack(ctx))
				}
			})
		}
		wg.Wait()
	})
}

// startAsynq serves tasks with 16 workers until the run ends.
func startAsynq(r *run, config asynq.Config, handle func(*asynq.Task)) {
	config.Concurrency, config.LogLevel = 16, asynq.FatalLevel
	server := asynq.NewServerFromRedisClient(r.client(16), config)
	check(server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		handle(task)
		return nil
	})))
	r.Cleanup(server.Shutdown)
}

func asynqOffers(r *run) result {
	client := asynq.NewClientFromRedisClient(r.client(64))
	return hammer(64, func(int, int64) { must(client.Enqueue(asynq.NewTask("job", payload))) })
}

func asynqWorkers(r *run, n int) result {
	client := asynq.NewClientFromRedisClient(r.client(64))
	fanOut(n, func(int) { must(client.Enqueue(asynq.NewTask("job", payload))) })
	var handled atomic.Int64
	done := make(chan struct{})
	return timed(n, func() {
		startAsynq(r, asynq.Config{TaskCheckInterval: 10 * time.Millisecond}, func(*asynq.Task) {
			if handled.Add(1) == int64(n) {
				close(done)
			}
		})
		<-done
	})
}

func queueRows() []row {
	return []row{
		{"Watermill publish, 64 goroutines", rgenBroker.publish, []peer{{"redisstream", streamBroker.publish}}},
		{"Watermill consume + ack", backlog(rgenBroker.drain), []peer{{"redisstream", backlog(streamBroker.drain)}}},
		{"Consume, 16 workers", backlog(rgenWorkers), []peer{{"asynq", backlog(asynqWorkers)}}},
		{"Take + Ack, 16 goroutines", backlog(rgenTakers), []peer{{"asynq", backlog(asynqWorkers)}}},
	}
}
