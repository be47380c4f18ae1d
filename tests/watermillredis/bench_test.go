package watermillredis_test

import (
	"context"
	"slices"
	"testing"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/queue"
)

func sample() *message.Message { return message.NewMessage(watermill.NewUUID(), make([]byte, 256)) }

func backlog(b *testing.B) *runtime.Client {
	c := newClient(b, redistest.Start(b).Client(b))
	must.Do(newPublisher(b, c).Publish("bench", slices.Repeat([]*message.Message{sample()}, b.N)...))
	b.ReportAllocs()
	b.ResetTimer()
	return c
}

func BenchmarkPublish(b *testing.B) {
	pub, msg := newPublisher(b, newClient(b, redistest.Start(b).Client(b))), sample()
	b.SetParallelism(32)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := pub.Publish("bench", msg); err != nil {
				b.Error(err)
			}
		}
	})
}

func BenchmarkSubscribe(b *testing.B) {
	messages := subscribe(b, config{Client: backlog(b), ConsumerGroup: "g"}, "bench")
	for range b.N {
		(<-messages).Ack()
	}
}

// BenchmarkConsume is what BenchmarkSubscribe costs without this package.
func BenchmarkConsume(b *testing.B) {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	q := newQueue(backlog(b), "bench", queue.Config[[]byte]{Codec: codec.Raw[[]byte]()})
	left := b.N
	must.Do(q.Consume(ctx, func(context.Context, *queue.Delivery[[]byte]) error {
		if left--; left == 0 {
			stop()
		}
		return nil
	}))
}
