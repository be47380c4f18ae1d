package embedded_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/rgen/rgen/runtime/embedded"
)

func ExampleServer_Advance() {
	server, err := embedded.Start() // in a test: embedded.ForTest(t)
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	ctx, rdb := context.Background(), server.Client()

	rdb.Set(ctx, "offer", "half price", 15*time.Minute)
	server.Advance(10 * time.Minute)
	fmt.Println(rdb.Exists(ctx, "offer").Val())
	server.Advance(5 * time.Minute)
	fmt.Println(rdb.Exists(ctx, "offer").Val())
	// Output:
	// 1
	// 0
}
