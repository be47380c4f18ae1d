package cli_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

type order struct {
	ID       int64     `json:"id"`
	SKU      string    `json:"sku"`
	PlacedAt time.Time `json:"placed_at"`
}

type spot struct {
	Row int `json:"row"`
	Col int `json:"col"`
}

// hostile would clear a terminal, forge a row and turn the text around.
const hostile = "a\x1b[2J\nb\u009b\u202e"

// A shop is the application of testdata/oncall.yaml. Its leases are so long that it never renews one.
type shop struct {
	tb     testing.TB
	rdb    redis.UniversalClient
	client *runtime.Client
	holder *lock.Lease      // of Orders 7
	waiter chan *lock.Lease // for Orders 7
	fulfil queue.Queue[order]
}

var long = lock.Config{Lease: time.Hour}

func name[T any](object, param string, value T) runtime.Name {
	return runtime.Name{Object: object, Params: []runtime.Param{runtime.ParamOf(param, value)}}
}

func plain(object string) runtime.Name { return runtime.Name{Object: object} }

func (s *shop) check(results ...any) {
	s.tb.Helper()
	if err, failed := results[len(results)-1].(error); failed {
		s.tb.Fatal(err)
	}
}

func openShop(tb testing.TB, target redistest.Target, opts ...runtime.Option) *shop {
	s := &shop{tb: tb, rdb: redistest.Direct(tb, target)}
	var err error
	s.client, err = runtime.New(s.rdb, append(opts, runtime.Prefix("shop"))...)
	s.check(err)
	tb.Cleanup(func() { _ = s.client.Close() })
	s.fulfil = queue.New(s.client, runtime.Name{Object: "Fulfil", Slot: "sale"}, queue.Config[order]{Lease: time.Hour})
	return s
}

func (s *shop) orders(id int64) lock.Mutex {
	n := name("Orders", "id", id)
	n.Slot, n.SlotBy = "sale", "id"
	return lock.NewMutex(s.client, n, long)
}

func orderNumber(id int64) order {
	return order{id, "tea", time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
}

// kill makes a dead letter in a queue that has nothing ready.
func kill[V any](s *shop, q queue.Queue[V], reason string) {
	d, err := q.Take(s.tb.Context())
	s.check(err)
	s.check(d.Nack(s.tb.Context(), queue.Permanent(errors.New(reason))))
}

func (s *shop) fillLocks() {
	ctx, c := s.tb.Context(), s.client
	var err error
	s.holder, err = s.orders(7).Lock(ctx)
	s.check(err)
	for _, id := range []int64{10, 100, 8} {
		s.check(s.orders(id).Lock(ctx))
	}
	seat := func(show string, number int) lock.Mutex {
		n := name("Seats", "show", show)
		n.Params = append(n.Params, runtime.ParamOf("seat", number))
		return lock.NewMutex(c, n, lock.Config{Lease: time.Hour, CounterTokens: true})
	}
	s.check(seat("Aida", 4).Lock(ctx))
	s.check(seat(hostile, 1).Lock(ctx))
	s.check(seat("Tosca", 1).Do(ctx, func(context.Context) error { return nil }))
	s.check(lock.NewMutex(c, name("Spots", "at", spot{1, 2}), long).Lock(ctx))
	s.check(lock.NewRedissonMutex(c, name("Goods", "id", 5), "lock:[good]:{id}", long).Lock(ctx))
	for range 2 {
		s.check(lock.NewRWMutex(c, plain("Catalog"), long).RLock(ctx))
	}
	s.check(lock.NewSemaphore(c, plain("Exports"), 3, long).Acquire(ctx, lock.Permits(2)))
	s.check(lock.NewLatch(c, name("Batch", "id", "night"), lock.LatchConfig{}).TrySet(ctx, 2))
}

func (s *shop) addWaiter() {
	s.waiter = make(chan *lock.Lease, 1)
	go func() {
		if l, err := s.orders(7).Lock(s.tb.Context()); err == nil {
			s.waiter <- l
		}
	}()
	redistest.Eventually(s.tb, func(ctx context.Context) error {
		if info, err := s.orders(7).Info(ctx); info.Waiters != 1 {
			return errors.Join(errors.New("nobody waits"), err)
		}
		return nil
	})
}

func (s *shop) fillData() {
	ctx, c := s.tb.Context(), s.client
	stock := collection.NewMap[string](c, runtime.Name{Object: "Stock", Slot: "sale"}, collection.Config[int64]{})
	s.check(stock.PutAll(ctx, map[string]int64{"tea": math.MaxInt64, hostile: 1}))
	s.check(stock.Put(ctx, "milk", 3, collection.TTL(time.Hour)))
	s.check(stock.Put(ctx, "sour", 4, collection.TTL(time.Millisecond)))
	redistest.Eventually(s.tb, func(ctx context.Context) error {
		if n, err := stock.Len(ctx); n != 3 {
			return errors.Join(errors.New("not expired"), err)
		}
		return nil
	})
	carts := collection.NewMap[string](c, name("Carts", "user", 1), collection.Config[order]{Codec: codec.JSON[order]()})
	s.check(carts.Put(ctx, "main", orderNumber(1)))
	profile := collection.NewBucket(c, name("Profile", "user", 1), collection.Config[map[string]string]{TTL: time.Hour})
	s.check(profile.Set(ctx, map[string]string{"name": "Zoë", "motto": hostile}))
	s.check(collection.NewList(c, plain("History"), collection.ListConfig[order]{}).Append(ctx, orderNumber(1), orderNumber(2)))
	s.check(s.rdb.RPush(ctx, "shop:v1:list:{History}", "\xdd\xff\xff\xff\xff").Err()) // claims four billion elements
	s.check(collection.NewSet[spot](c, plain("Taken"), collection.SetConfig{}).Add(ctx, spot{1, 2}))
	s.check(collection.NewCounter(c, plain("OrderIDs"), collection.CounterConfig{}).Set(ctx, 41))
	s.check(collection.NewGeo[string](c, plain("Shops"), collection.GeoConfig{}).Add(ctx, "Oslo", collection.Point{Lat: 59.91, Lon: 10.75}))
	for _, offset := range []int64{3, 5, 900} {
		s.check(collection.NewBitmap(c, plain("Active"), collection.BitmapConfig{}).Set(ctx, offset, true))
	}
	top := collection.NewSortedSet[string, float64](c, plain("Top"), collection.SortedSetConfig{LowestFirst: true})
	for member, score := range map[string]float64{"ann": 1.5, "bo": 1.5, "cy": 7} {
		s.check(top.Set(ctx, member, score))
	}
	s.check(limit.NewLimiter(c, name("API", "tenant", "acme"), limit.Config{Limits: []limit.Rate{limit.Per(10, time.Hour)}}).Allow(ctx, limit.Cost(10)))
	s.check(collection.NewHyperLogLog[string](c, plain("Visitors"), collection.HyperLogLogConfig{}).Add(ctx, "a", "b"))
}

func (s *shop) fillQueues() {
	ctx, c := s.tb.Context(), s.client
	for id := range int64(6) {
		s.check(s.fulfil.Offer(ctx, orderNumber(id), queue.ID(fmt.Sprint("order-", id)), queue.Header("tenant", "acme")))
	}
	for _, reason := range []string{"card declined", hostile, "out of stock"} {
		kill(s, s.fulfil, reason)
	}
	s.check(s.fulfil.Take(ctx))

	inbox := queue.New(c, name("Inbox", "tenant", "acme"), queue.Config[string]{})
	s.check(inbox.Offer(ctx, "hello"))
	kill(s, inbox, "no such user")

	unpaid := queue.NewDelayed(c, plain("Unpaid"), queue.Config[int64]{})
	s.check(unpaid.Schedule(ctx, 7, time.Hour, queue.ID("later")))
	s.check(unpaid.Offer(ctx, 8))
	kill(s, unpaid.Queue, "too late")

	paid := queue.NewTopic(c, plain("Paid"), queue.Config[order]{Groups: []string{"billing", "email"}})
	s.check(paid.AddGroup(ctx, "audit"))
	s.check(paid.Publish(ctx, orderNumber(9)))
	kill(s, paid.Group("billing"), "ledger is closed")

	queue.NewBroadcast(c, name("Changed", "sku", "tea"), queue.BroadcastConfig[int]{}).Subscribe(ctx)
}

func (s *shop) fillJobs() {
	ctx, c := s.tb.Context(), s.client
	bills := queue.NewJobs[order, string](c, plain("Bills"), queue.Config[order]{
		Lease: time.Hour, Batches: true,
		FairBy: func(o order) any { return o.SKU }, OrderBy: func(o order) any { return o.ID },
	})
	for _, id := range []string{"b1", "b2", "b3"} {
		s.check(bills.Batch("may").Add(ctx, orderNumber(1), queue.ID(id)))
	}
	d, err := bills.Take(ctx)
	s.check(err)
	s.check(bills.Complete(ctx, d, "invoice 12"))
	d, err = bills.Take(ctx)
	s.check(err)
	s.check(d.Nack(ctx, queue.RetryAfter(errors.New("bank is closed"), 0)))
	d, err = bills.Take(ctx)
	s.check(err)
	s.check(d.Progress(ctx, 3, 4))
}

func (s *shop) fill() *shop {
	s.fillLocks()
	s.fillData()
	s.fillQueues()
	s.fillJobs()
	return s
}
