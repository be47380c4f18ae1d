// Package outbox_test runs the recipe for an SQL outbox. It is a module of its own, so that rgen
// depends on no SQL driver.
package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	wsql "github.com/ThreeDotsLabs/watermill-sql/v4/pkg/sql"
	"github.com/ThreeDotsLabs/watermill/components/forwarder"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/rgen/rgen/docs/recipes/internal/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/watermillredis"
)

// announce puts an order's message into the outbox table, as part of the transaction that stores it.
func announce(tx *sql.Tx, s *store.Store, order int64) error {
	table, err := wsql.NewPublisher(wsql.TxFromStdSQL(tx), wsql.PublisherConfig{SchemaAdapter: schema}, nil)
	if err != nil {
		return err
	}
	payload, err := s.Fulfil.Codec().Marshal(order)
	if err != nil {
		return err
	}
	outbox := forwarder.NewPublisher(table, forwarder.PublisherConfig{})
	return outbox.Publish(s.Fulfil.Topic(), message.NewMessage(watermill.NewUUID(), payload))
}

// forward moves committed messages from the table to Redis, until ctx ends.
func forward(ctx context.Context, db *sql.DB, s *store.Store) error {
	table, err := wsql.NewSubscriber(wsql.BeginnerFromStdSQL(db), wsql.SubscriberConfig{SchemaAdapter: schema, OffsetsAdapter: offsets}, nil)
	if err != nil {
		return err
	}
	queues, err := watermillredis.NewPublisher(watermillredis.PublisherConfig{Client: s.Client(), Strict: true}, nil)
	if err != nil {
		return err
	}
	f, err := forwarder.NewForwarder(table, queues, watermill.NewSlogLogger(nil), forwarder.Config{})
	if err != nil {
		return err
	}
	return f.Run(ctx)
}

func Example() {
	server := must.Get(embedded.Start())
	defer server.Close()
	s, db := must.Get(store.New(server.Client())), openDatabase()
	defer func() { must.Do(s.Close()); must.Do(db.Close()) }()

	for order, end := range []func(*sql.Tx) error{(*sql.Tx).Commit, (*sql.Tx).Rollback, (*sql.Tx).Commit} {
		tx := must.Get(db.Begin())
		must.Get(tx.Exec("INSERT INTO orders VALUES (?)", order))
		must.Do(announce(tx, s, int64(order)))
		must.Do(end(tx))
	}

	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	ended := make(chan error)
	go func() { ended <- forward(ctx, db, s) }()
	for range 2 {
		d := must.Get(s.Fulfil.Take(ctx))
		fmt.Println("fulfilling order", d.Value)
		must.Do(d.Ack(ctx))
	}
	stop()
	must.Do(<-ended)
	// Output:
	// fulfilling order 0
	// fulfilling order 2
}
