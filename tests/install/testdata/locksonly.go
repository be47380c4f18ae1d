// This program is built to see what it links, and never run.
package main

import (
	"context"
	"log"
	"os"

	"github.com/redis/go-redis/v9"
)

func main() {
	s, err := New(redis.NewClient(&redis.Options{Addr: os.Args[1]}))
	if err != nil {
		log.Fatal(err)
	}
	log.Print(s.Orders.Do(context.Background(), 7, func(context.Context) error { return nil }))
}
