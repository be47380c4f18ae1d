package watermillredis_test

import (
	"context"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill/components/delay"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/watermillredis"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// exampleClient stands in for the Client method of a generated Store.
func exampleClient() (client *runtime.Client, stop func()) {
	server, err := embedded.Start()
	check(err)
	client, err = runtime.New(server.Client())
	check(err)
	return client, func() {
		check(client.Close())
		server.Close()
	}
}

func Example() {
	client, stop := exampleClient()
	defer stop()

	pub, err := watermillredis.NewPublisher(watermillredis.PublisherConfig{Client: client}, nil)
	check(err)
	later := message.NewMessage("1", []byte("reminder"))
	delay.Message(later, delay.For(time.Hour))
	check(pub.Publish("mail", later, message.NewMessage("2", []byte("welcome"))))

	sub, err := watermillredis.NewSubscriber(watermillredis.SubscriberConfig{Client: client, ConsumerGroup: "sender"}, nil)
	check(err)
	messages, err := sub.Subscribe(context.Background(), "mail")
	check(err)
	msg := <-messages
	fmt.Println(msg.UUID, string(msg.Payload))
	msg.Ack()
	check(sub.Close())
	// Output: 2 welcome
}

func Example_consumerGroups() {
	client, stop := exampleClient()
	defer stop()

	groups, channels := []string{"billing", "email"}, map[string]<-chan *message.Message{}
	for _, group := range groups {
		sub, err := watermillredis.NewSubscriber(watermillredis.SubscriberConfig{Client: client, ConsumerGroup: group}, nil)
		check(err)
		defer func() { check(sub.Close()) }()
		channels[group], err = sub.Subscribe(context.Background(), "paid")
		check(err)
	}
	pub, err := watermillredis.NewPublisher(watermillredis.PublisherConfig{Client: client}, nil)
	check(err)
	check(pub.Publish("paid", message.NewMessage("1", []byte("order 7"))))

	for _, group := range groups {
		msg := <-channels[group]
		fmt.Println(group, "got", string(msg.Payload))
		msg.Ack()
	}
	// Output:
	// billing got order 7
	// email got order 7
}

func ExampleHandler() {
	client, stop := exampleClient()
	defer stop()

	// A generated Store does this for each queue in the schema.
	type Order struct{ ID int64 }
	fulfil := queue.New(client, runtime.Name{Object: "Fulfil"}, queue.Config[Order]{})

	ctx, done := context.WithCancel(context.Background())
	defer done()
	_, err := fulfil.Offer(ctx, Order{ID: 7})
	check(err)

	sub, err := watermillredis.NewSubscriber(watermillredis.SubscriberConfig{Client: client}, nil)
	check(err)
	router, err := message.NewRouter(message.RouterConfig{}, nil)
	check(err)
	router.AddConsumerHandler("ship", fulfil.Topic(), sub, watermillredis.Handler(fulfil, func(_ context.Context, o Order) error {
		fmt.Println("shipping order", o.ID)
		done()
		return nil
	}))
	check(router.Run(ctx))
	// Output: shipping order 7
}

func ExampleLive() {
	client, stop := exampleClient()
	defer stop()

	live, err := watermillredis.NewLive(client, nil)
	check(err)
	check(live.Publish("replies", message.NewMessage("1", []byte("nobody was waiting"))))
	messages, err := live.Subscribe(context.Background(), "replies")
	check(err)
	check(live.Publish("replies", message.NewMessage("2", []byte("paid"))))

	msg := <-messages
	fmt.Println(string(msg.Payload))
	msg.Ack()
	check(live.Close())
	// Output: paid
}
