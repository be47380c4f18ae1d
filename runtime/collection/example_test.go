package collection_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
)

// demo stands in for a generated Store, which makes the client and all handles.
func demo() (client *runtime.Client, server *embedded.Server, stop func()) {
	server = must(embedded.Start())
	client = must(runtime.New(server.Client()))
	return client, server, func() {
		check(client.Close())
		server.Close()
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func ExampleMap() {
	client, server, stop := demo()
	defer stop()
	sessions := collection.NewMap[string](client, runtime.Name{Object: "Sessions"}, collection.Config[string]{TTL: time.Hour})

	check(sessions.Put(ctx, "s1", "guest", collection.TTL(time.Minute)))
	check(sessions.Put(ctx, "s2", "admin"))
	server.Advance(2 * time.Minute)

	for e, err := range sessions.All(ctx) {
		check(err)
		fmt.Println(e.Key, e.Value)
	}
	// Output: s2 admin
}

func ExampleNumericMap_Add() {
	client, _, stop := demo()
	defer stop()
	stock := collection.NewNumericMap[string](client, runtime.Name{Object: "Stock"}, collection.Config[int64]{})

	check(stock.Put(ctx, "lamp", 1))
	fmt.Println(stock.Add(ctx, "lamp", -1, collection.Min(0)))
	_, err := stock.Add(ctx, "lamp", -1, collection.Min(0))
	fmt.Println("sold out:", errors.Is(err, collection.ErrBelowMin))
	// Output:
	// 0 <nil>
	// sold out: true
}

func Example_atomic() {
	client, _, stop := demo()
	defer stop()
	stock := collection.NewNumericMap[string](client, runtime.Name{Object: "Stock", Slot: "sale"}, collection.Config[int64]{})
	buyers := collection.NewSet[int64](client, runtime.Name{Object: "Buyers", Slot: "sale"}, collection.SetConfig{})
	check(stock.Put(ctx, "lamp", 5))

	for range 2 {
		err := client.Atomic(ctx, func(tx *runtime.Tx) {
			stock.In(tx).Add("lamp", -1, collection.Min(0))
			buyers.In(tx).AddNew(7)
		})
		fmt.Println("bought before:", errors.Is(err, collection.ErrExists))
	}
	fmt.Println(stock.Get(ctx, "lamp"))
	// Output:
	// bought before: false
	// bought before: true
	// 4 true <nil>
}

func ExampleBucket_Update() {
	client, _, stop := demo()
	defer stop()
	tags := collection.NewBucket(client, runtime.Name{Object: "Tags"}, collection.Config[[]string]{})

	check(tags.Set(ctx, []string{"new"}))
	fmt.Println(tags.Update(ctx, func(old []string, _ bool) ([]string, error) { return append(old, "sale"), nil }))
	// Output: [new sale] <nil>
}

func ExampleBucket_GetOrLoad() {
	client, _, stop := demo()
	defer stop()
	motto := collection.NewBucket(client, runtime.Name{Object: "Motto"}, collection.Config[string]{TTL: 10 * time.Minute})

	for range 2 {
		fmt.Println(motto.GetOrLoad(ctx, func(context.Context) (string, error) {
			fmt.Println("asking the database")
			return "all must go", nil
		}, collection.Jitter(time.Minute)))
	}
	// Output:
	// asking the database
	// all must go <nil>
	// all must go <nil>
}

func ExampleList() {
	client, _, stop := demo()
	defer stop()
	viewed := collection.NewList(client, runtime.Name{Object: "Viewed"}, collection.ListConfig[string]{})

	check(viewed.Append(ctx, "lamp", "desk", "chair"))
	check(viewed.Trim(ctx, -2, -1))
	fmt.Println(viewed.Range(ctx, 0, -1))
	// Output: [desk chair] <nil>
}

func ExampleSet() {
	client, _, stop := demo()
	defer stop()
	buyers := collection.NewSet[int64](client, runtime.Name{Object: "Buyers"}, collection.SetConfig{})

	fmt.Println(buyers.Add(ctx, 7))
	fmt.Println(buyers.Add(ctx, 7))
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleCounter_Next() {
	client, _, stop := demo()
	defer stop()
	ids := collection.NewCounter(client, runtime.Name{Object: "OrderIDs"}, collection.CounterConfig{Block: 100})

	fmt.Println(must(ids.Next(ctx)), must(ids.Next(ctx)), "reserved:", must(ids.Get(ctx)))
	// Output: 1 2 reserved: 100
}

func ExampleGeo_Search() {
	client, _, stop := demo()
	defer stop()
	shops := collection.NewGeo[string](client, runtime.Name{Object: "Shops"}, collection.GeoConfig{})

	must(shops.Add(ctx, "harbour", collection.Point{Lat: 53.54, Lon: 9.98}))
	must(shops.Add(ctx, "airport", collection.Point{Lat: 53.63, Lon: 10.01}))
	for _, shop := range must(shops.Search(ctx, collection.Point{Lat: 53.55, Lon: 9.99}, 5000, 10)) {
		fmt.Printf("%s, %.1f km\n", shop.Member, shop.Meters/1000)
	}
	// Output: harbour, 1.3 km
}

func ExampleBitmap() {
	client, _, stop := demo()
	defer stop()
	active := collection.NewBitmap(client, runtime.Name{Object: "Active"}, collection.BitmapConfig{})

	for _, user := range []int64{3, 1000, 3} {
		must(active.Set(ctx, user, true))
	}
	fmt.Println(active.Count(ctx))
	// Output: 2 <nil>
}

func ExampleHyperLogLog() {
	client, _, stop := demo()
	defer stop()
	today := collection.NewHyperLogLog[string](client, runtime.Name{Object: "Today", Slot: "visits"}, collection.HyperLogLogConfig{})
	ever := collection.NewHyperLogLog[string](client, runtime.Name{Object: "Ever", Slot: "visits"}, collection.HyperLogLogConfig{})

	check(ever.Add(ctx, "a", "b"))
	check(today.Add(ctx, "b", "c"))
	check(ever.Merge(ctx, today))
	fmt.Println(ever.Count(ctx))
	// Output: 3 <nil>
}

func ExampleSortedSet() {
	client, _, stop := demo()
	defer stop()
	usage := collection.NewSortedSet[string, int64](client, runtime.Name{Object: "Usage"}, collection.SortedSetConfig{})

	for _, tenant := range []string{"acme", "globex", "acme", "initech", "acme", "globex"} {
		must(usage.Add(ctx, tenant, 1))
	}
	for _, r := range must(usage.Top(ctx, 2)) {
		fmt.Println(r.Rank, r.Member, r.Score)
	}
	// Output:
	// 1 acme 3
	// 2 globex 2
}

func ExampleSetConfig() {
	client, server, stop := demo()
	defer stop()
	seen := collection.NewSet[string](client, runtime.Name{Object: "Seen"}, collection.SetConfig{TTL: 24 * time.Hour})

	must(seen.Add(ctx, "a"))
	server.Advance(23 * time.Hour)
	must(seen.Add(ctx, "b"))
	fmt.Println(must(seen.Len(ctx)))
	server.Advance(2 * time.Hour)
	fmt.Println(must(seen.Len(ctx)))
	// Output:
	// 2
	// 0
}
