package main

import (
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/tests/bench/store"
)

const entries = 1000

var order = store.Order{ID: 7, Buyer: 1234, Sku: "red-shoes-42", Tags: []string{"gift", "express"}, Cents: 4999, PlacedAt: time.Now()}

func encoded() []byte { return must(msgpack.Marshal(&order)) }

func decode(data []byte) {
	var o store.Order
	check(msgpack.Unmarshal(data, &o))
}

func digits(i int64) string { return strconv.FormatInt(i, 10) }

// call is one operation through rgen and by hand.
type call struct {
	rgen   func(s *store.Store, i int64)
	byHand func(rdb redis.UniversalClient, i int64)
}

// row measures c from n goroutines, after setup has been called for every entry.
func (c call) row(work string, n int, setup *call) row {
	return row{work, func(r *run) result {
		s := r.store()
		if setup != nil {
			fanOut(entries, func(i int) { setup.rgen(s, int64(i)) })
		}
		return hammer(n, func(g int, i int64) { c.rgen(s, (i*int64(n)+int64(g))%entries) })
	}, []peer{{"by hand", func(r *run) result {
		rdb := r.client(n)
		if setup != nil {
			fanOut(entries, func(i int) { setup.byHand(rdb, int64(i)) })
		}
		return hammer(n, func(g int, i int64) { c.byHand(rdb, (i*int64(n)+int64(g))%entries) })
	}}}}
}

func found[V any](_ V, ok bool, err error) {
	if check(err); !ok {
		panic("the value is missing")
	}
}

func mapRows() []row {
	put := call{
		func(s *store.Store, i int64) { check(s.Orders.Put(ctx, i, order)) },
		func(rdb redis.UniversalClient, i int64) { check(rdb.HSet(ctx, "orders", digits(i), encoded()).Err()) },
	}
	get := call{
		func(s *store.Store, i int64) { found(s.Orders.Get(ctx, i)) },
		func(rdb redis.UniversalClient, i int64) { decode(must(rdb.HGet(ctx, "orders", digits(i)).Bytes())) },
	}
	return []row{
		get.row("Map Get, 1 goroutine", 1, &put),
		put.row("Map Put, 1 goroutine", 1, nil),
		get.row("Map Get, 64 goroutines", 64, &put),
		put.row("Map Put, 64 goroutines", 64, nil),
	}
}

var setScript = redis.NewScript("redis.call('SET', KEYS[1], ARGV[1]) return 1")

func scriptedSet(rdb redis.UniversalClient, i int64) {
	check(setScript.Run(ctx, rdb, []string{"profile:" + digits(i)}, encoded()).Err())
}

func collectionRows() []row {
	set := call{
		func(s *store.Store, i int64) { check(s.Profile.Of(i).Set(ctx, order)) },
		func(rdb redis.UniversalClient, i int64) {
			check(rdb.Set(ctx, "profile:"+digits(i), encoded(), 0).Err())
		},
	}
	scripted := call{set.rgen, scriptedSet}
	get := call{
		func(s *store.Store, i int64) { found(s.Profile.Of(i).Get(ctx)) },
		func(rdb redis.UniversalClient, i int64) { decode(must(rdb.Get(ctx, "profile:"+digits(i)).Bytes())) },
	}
	push := call{
		func(s *store.Store, _ int64) { check(s.History.Append(ctx, order)) },
		func(rdb redis.UniversalClient, _ int64) { check(rdb.RPush(ctx, "history", encoded()).Err()) },
	}
	add := call{
		func(s *store.Store, i int64) { must(s.Buyers.Add(ctx, i)) },
		func(rdb redis.UniversalClient, i int64) { check(rdb.SAdd(ctx, "buyers", i).Err()) },
	}
	contains := call{
		func(s *store.Store, i int64) { must(s.Buyers.Contains(ctx, i)) },
		func(rdb redis.UniversalClient, i int64) { check(rdb.SIsMember(ctx, "buyers", i).Err()) },
	}
	count := call{
		func(s *store.Store, _ int64) { must(s.Visits.Add(ctx, 1)) },
		func(rdb redis.UniversalClient, _ int64) { check(rdb.IncrBy(ctx, "visits", 1).Err()) },
	}
	score := call{
		func(s *store.Store, i int64) { must(s.Usage.Add(ctx, i, 1)) },
		func(rdb redis.UniversalClient, i int64) { check(rdb.ZIncrBy(ctx, "usage", 1, digits(i)).Err()) },
	}
	return []row{
		get.row("Bucket Get", 1, &set),
		set.row("Bucket Set", 1, nil),
		scripted.row("The same, against a script of one SET", 1, nil),
		push.row("List Append", 1, nil),
		contains.row("Set Contains", 1, &add),
		add.row("Set Add", 1, nil),
		count.row("Counter Add", 1, nil),
		score.row("Sorted set Add, 64 goroutines", 64, nil),
		{"Atomic purchase of five steps", purchase(true), []peer{{"separate calls", purchase(false)}}},
	}
}

// purchase checks a held lock, takes stock, notes the buyer, records the order and schedules its expiry.
func purchase(atomic bool) func(*run) result {
	return func(r *run) result {
		s := r.store()
		check(s.Stock.Put(ctx, order.Sku, 1e12))
		l := must(s.Sale.Lock(ctx, order.Sku))
		defer func() { check(l.Unlock(ctx)) }()
		return hammer(1, func(_ int, id int64) {
			if atomic {
				check(s.Atomic(ctx, func(tx *runtime.Tx) {
					l.Guard(tx)
					s.Stock.In(tx).Add(order.Sku, -1, collection.Min(0))
					s.Buyers.In(tx).AddNew(id)
					s.Orders.In(tx).Put(id, order)
					s.Unpaid.In(tx).Schedule(id, time.Hour)
				}))
				return
			}
			check(s.Atomic(ctx, l.Guard))
			must(s.Stock.Add(ctx, order.Sku, -1, collection.Min(0)))
			must(s.Buyers.Add(ctx, id))
			check(s.Orders.Put(ctx, id, order))
			must(s.Unpaid.Schedule(ctx, id, time.Hour))
		})
	}
}
