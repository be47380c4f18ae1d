// This program uses the schema that "rgen init" writes.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"example.com/app/store"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	server, err := embedded.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	s, err := store.New(server.Client())
	if err != nil {
		return err
	}
	defer s.Close()

	var left int64
	err = errors.Join(s.Stock.Put(ctx, "tea", 10), s.Orders.Do(ctx, 7, func(ctx context.Context) error {
		if left, err = s.Stock.Add(ctx, "tea", -1, collection.Min(0)); err != nil {
			return err
		}
		_, err := s.Fulfil.Offer(ctx, store.Order{ID: 7, Items: []string{"tea"}, PlacedAt: time.Now()})
		return err
	}))
	if err != nil {
		return err
	}
	d, err := s.Fulfil.Take(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("order %d has %v, and %d are left\n", d.Value.ID, d.Value.Items, left)
	return d.Ack(ctx)
}
