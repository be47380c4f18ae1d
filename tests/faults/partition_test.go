package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

const (
	bankPartitions = 16
	accounts       = 48
)

// A transfer is the nth of its account.
type transfer struct{ Account, N int64 }

// bank has the number of each account's last transfer, and counts those that came out of order.
type bank struct {
	*client
	transfers    queue.Queue[transfer]
	last, misses collection.NumericMap[int64, int64]
}

func (c *client) bank() bank {
	name := func(object string) runtime.Name {
		return runtime.Name{Object: object, Slot: c.slot, Partitions: bankPartitions}
	}
	return bank{
		c, queue.New(c.Client, name("Transfers"), queue.Config[transfer]{
			Lease: c.lease, MaxAttempts: queue.Unlimited, Backoff: queue.NoBackoff, OrderBy: func(t transfer) any { return t.Account },
		}),
		collection.NewNumericMap[int64](c.Client, name("Last"), collection.Config[int64]{}),
		collection.NewNumericMap[int64](c.Client, name("Misses"), collection.Config[int64]{}),
	}
}

func (s *site) partitionKeys() []string {
	return keyspace.Name{Object: "Transfers", Slot: slotName(s.prefix), Partitions: bankPartitions}.Keys(s.prefix, keyspace.Queue)
}

func (b bank) book(ctx context.Context, d *queue.Delivery[transfer]) error {
	last, _, err := b.last.Get(ctx, d.Value.Account)
	if err != nil {
		return err
	}
	return b.Atomic(ctx, func(tx *runtime.Tx) {
		if last != d.Value.N-1 {
			b.misses.In(tx).Add(d.Value.Account, 1)
		}
		b.last.In(tx).Add(d.Value.Account, 1)
		d.In(tx).Ack()
	})
}

var bookkeeperRole = redistest.NewRole("bookkeeper", func(p *redistest.Parent) error {
	c, _ := childOf(p)
	p.Say("up")
	return c.bank().transfers.Consume(ctx, c.bank().book, queue.Concurrency(8))
})

func TestSoakPartitionsKeepOrderAndTotals(t *testing.T) {
	parallel(t)
	defer report(t)
	soak(t, func(t *testing.T, seed uint64, rage func()) {
		top, random := steadied(t, redistest.StartCluster(t)), rand.New(rand.NewPCG(seed, 0))
		s := newSite(t, top, stormLease)
		b, keys := s.steady().bank(), s.partitionKeys()
		keepers := []*redistest.Child{s.spawn(bookkeeperRole), s.spawn(bookkeeperRole)}
		var calm atomic.Bool
		offered := background(func() (n int64, _ error) {
			for ; !calm.Load(); time.Sleep(50 * time.Millisecond) {
				for account := range int64(accounts) {
					// A failover loses nothing that was confirmed, so an error here is a fault of its own.
					if _, err := b.transfers.Offer(ctx, transfer{account, n + 1}); err != nil {
						return n, err
					}
				}
				n++
			}
			return n, nil
		})
		var over atomic.Bool
		go func() {
			rage()
			over.Store(true)
		}()
		for first := true; first || !over.Load(); first = false {
			move := top.BeginMigration(keys[random.IntN(len(keys))])
			move.MoveKeys(2)
			victim := random.IntN(len(keepers))
			keepers[victim].Expect("up")
			keepers[victim].Kill()
			keepers[victim] = s.spawn(bookkeeperRole)
			move.Finish()
			redistest.AwaitReplication(t, top)
			old, _ := top.Failover(keys[random.IntN(len(keys))])
			old.Restart()
			redistest.AwaitReplication(t, top)
		}
		calm.Store(true)
		each := must(offered())
		eventually(t, "the transfers that wait", 0, func() int { return must(b.transfers.Len(ctx)) })
		equal(t, "the accounts with a transfer out of order", must(b.misses.Len(ctx)), 0)
		equal(t, "the accounts", must(b.last.Len(ctx)), accounts)
		for _, account := range all(b.last.All(ctx)) {
			equal(t, fmt.Sprint("the transfers of account ", account.Key), account.Value, each)
		}
	})
}

func TestAPrimaryThatIsDownHoldsUpOnlyItsOwnPartitions(t *testing.T) {
	parallel(t)
	defer report(t)
	top := steadied(t, redistest.StartCluster(t))
	s := newSite(t, top, longLease)
	b, keys := s.steady().bank(), s.partitionKeys()
	down := top.PrimaryFor(keys[0])
	var healthy []int64
	for account := range int64(accounts) {
		must(b.transfers.OfferAll(ctx, []transfer{{account, 1}, {account, 2}}))
		if top.PrimaryFor(keys[keyspace.PartitionOf(fmt.Sprint(account), bankPartitions)]) != down {
			healthy = append(healthy, account)
		}
	}
	down.Pause()
	for range 8 {
		d, _, err := b.transfers.Poll(patient(t))
		check(must(d, err).Release(ctx))
	}
	running, stop := context.WithCancel(ctx)
	consumer := s.steady().bank()
	consumed := background(func() (bool, error) { return true, consumer.transfers.Consume(running, consumer.book) })
	eventually(t, "the accounts on other primaries that are done", len(healthy), func() (done int) {
		for _, n := range must(b.last.GetAll(ctx, healthy...)) {
			done += int(n / 2)
		}
		return done
	})
	down.Resume()
	eventually(t, "the transfers that wait", 0, func() int { return must(b.transfers.Len(ctx)) })
	stop()
	must(consumed())
	equal(t, "the accounts with a transfer out of order", must(b.misses.Len(ctx)), 0)
}

func TestAPartitionsWakeUpStaysInItsShard(t *testing.T) {
	parallel(t)
	defer report(t)
	top := cluster(t)
	s := newSite(t, top, longLease)
	rdb, channel := redistest.Direct(t, top).(*redis.ClusterClient), s.partitionKeys()[keyspace.PartitionOf("1", bankPartitions)]+"/wake"
	primary := must(rdb.MasterForKey(ctx, channel))
	if primary.PubSubShardNumSub(ctx, channel).Err() != nil {
		t.Skip("the server has no sharded pub/sub")
	}
	everywhere := primary.Subscribe(ctx, channel)
	defer func() { _ = everywhere.Close() }()
	must(everywhere.Receive(ctx))
	b := s.steady().bank()
	taken := background(func() (*queue.Delivery[transfer], error) { return b.transfers.Take(patient(t)) })
	eventually(t, "the subscribers in the shard", 1, func() int64 { return must(primary.PubSubShardNumSub(ctx, channel).Result())[channel] })
	must(b.transfers.Offer(ctx, transfer{Account: 1}))
	must(taken())
	check(primary.Publish(ctx, channel, "end").Err())
	if heard := must(everywhere.ReceiveMessage(ctx)).Payload; heard != "end" {
		t.Errorf("the whole Cluster was sent %q", heard)
	}
}
