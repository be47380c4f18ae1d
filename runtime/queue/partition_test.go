package queue_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

const partitionCount = 8

func spread(object string) runtime.Name {
	return runtime.Name{Object: object, Slot: "bank", Partitions: partitionCount}
}

func byHundreds(v int) any { return v / 100 }

func (t *rig) spreadJobs(c config) queue.Delayed[int] {
	c.Lease = time.Hour
	return queue.NewDelayed(t.client, spread("Jobs"), c)
}

func (t *rig) slotsInUse() int {
	slots := map[int]bool{}
	for _, key := range t.keys() {
		slots[keyspace.Slot(key)] = true
	}
	return len(slots)
}

func TestOneConsumerKeepsEachKeysOrderOverAllPartitions(t *testing.T) {
	each(t, func(t *rig) {
		const keys, perKey = 30, 5
		q := t.spreadJobs(config{OrderBy: byHundreds, Backoff: queue.NoBackoff})
		var values []int
		for i := range keys * perKey {
			values = append(values, i%keys*100+i/keys)
		}
		t.equal(len(must.Get(q.OfferAll(t.ctx, values))), len(values))
		t.equal(t.slotsInUse(), partitionCount)
		t.equal(must.Get(q.Len(t.ctx)), len(values))

		var (
			mu   sync.Mutex
			seen = map[int][]int{}
		)
		stop := consume(t, q.Queue, func(_ context.Context, d *delivery) error {
			if d.Value%7 == 0 && d.Attempt == 1 {
				return errBoom
			}
			mu.Lock()
			defer mu.Unlock()
			seen[d.Value/100] = append(seen[d.Value/100], d.Value%100)
			return nil
		}, queue.Concurrency(4))
		t.awaitCounts(q, queue.Stats{})
		t.ok(stop())
		for key := range keys {
			t.equal(seen[key], upTo(perKey))
		}
	})
}

func TestABacklogInOnePartitionStarvesNoOther(t *testing.T) {
	each(t, func(t *rig) {
		q := t.spreadJobs(config{FairBy: func(v int) any { return min(v, 20) }})
		flood := slices.Repeat([]int{20}, 200)
		must.Get(q.OfferAll(t.ctx, append(flood, upTo(20)...)))
		handled := make(chan int, 220)
		stop := consume(t, q.Queue, func(_ context.Context, d *delivery) error {
			handled <- d.Value
			return nil
		})
		others := 0
		for range 60 {
			if await(t, handled) != 20 {
				others++
			}
		}
		t.ok(stop())
		t.equal(others, 20)
	})
}

func TestTakeAndPollReachEveryPartition(t *testing.T) {
	each(t, func(t *rig) {
		q := t.spreadJobs(config{})
		for i := range 20 {
			must.Get(q.Offer(t.ctx, i))
			d := must.Get(q.Take(t.ctx))
			t.equal(d.Value, i)
			t.ok(d.Release(t.ctx))
			d, ok, err := q.Poll(t.ctx)
			t.equal(must.Get(ok, err), true)
			t.ok(d.Ack(t.ctx))
		}
		must.Get(q.OfferAll(t.ctx, upTo(40)))
		for taken := 0; taken < 40; {
			ds := must.Get(q.PollN(t.ctx, 30))
			if taken += len(ds); len(ds) == 0 || len(ds) > 30 {
				t.Fatalf("PollN gave %d", len(ds))
			}
		}
		t.equal(t.counts(q), queue.Stats{Leased: 40})
	})
}

func TestACallByIDLooksInEveryPartition(t *testing.T) {
	each(t, func(t *rig) {
		q := queue.NewJobs[int, string](t.client, spread("Jobs"), config{OrderBy: byHundreds})
		for key := range 12 {
			id := "job" + strconv.Itoa(key)
			must.Get(q.Schedule(t.ctx, key*100, time.Hour, queue.ID(id)))
			t.fails(errOf(q.Offer(t.ctx, key*100+1, queue.ID(id))), queue.ErrDuplicate)
			job, _, err := q.Job(t.ctx, id)
			t.equal(must.Get(job, err).State, queue.StateDelayed)
			switch key % 4 {
			case 0:
				t.equal(must.Get(q.Cancel(t.ctx, id)), true)
				t.equal(must.Get(q.Cancel(t.ctx, id)), false)
			case 1:
				t.equal(must.Get(q.Abort(t.ctx, id)), true)
				t.fails(errOf(q.Result(t.ctx, id)), queue.ErrAborted)
			case 2:
				t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) { q.In(tx).Cancel(id) }))
			default:
				t.equal(must.Get(q.Reschedule(t.ctx, id, 0)), true)
				result := start(func() string { return must.Get(q.Result(t.ctx, id)) })
				t.ok(q.Complete(t.ctx, must.Get(q.Take(t.ctx)), id))
				t.equal(await(t, result), id)
			}
		}
		t.equal(t.counts(q), queue.Stats{})
		t.fails(errOf(q.Result(t.ctx, "none")), queue.ErrNotFound)
	})
}

func TestPausePeekAndDeadLettersCoverAllPartitions(t *testing.T) {
	each(t, func(t *rig) {
		q := t.spreadJobs(config{MaxAttempts: 1})
		for i := range 20 {
			must.Get(q.Schedule(t.ctx, i, time.Duration(i+1)*time.Hour))
		}
		var delayed []int
		for job, err := range q.Peek(t.ctx, queue.StateDelayed) {
			delayed = append(delayed, must.Get(job, err).Value)
		}
		t.equal(delayed, upTo(20))

		must.Get(q.OfferAll(t.ctx, upTo(20)))
		t.ok(q.Pause(t.ctx))
		t.equal(len(must.Get(q.PollN(t.ctx, 20))), 0)
		t.ok(q.Resume(t.ctx))
		for range 20 {
			t.ok(must.Get(q.Take(t.ctx)).Nack(t.ctx, errBoom))
		}
		dead := letters(t, q.Queue)
		t.equal(slices.IsSortedFunc(dead, func(a, b queue.DeadLetter[int]) int { return a.Time.Compare(b.Time) }), true)
		for _, letter := range dead[:5] {
			t.equal(must.Get(q.RequeueDead(t.ctx, letter)), true)
		}
		t.equal(t.counts(q), queue.Stats{Ready: 5, Delayed: 20, Dead: 15})
		t.equal(must.Get(q.PurgeDead(t.ctx)), 15)
	})
}

func TestABatchLivesInOnePartition(t *testing.T) {
	each(t, func(t *rig) {
		q := t.spreadJobs(config{Batches: true})
		t.ok(q.Batch("b0").AddAll(t.ctx, upTo(10), strconv.Itoa))
		t.equal(t.slotsInUse(), 1)
		stop := consume(t, q.Queue, func(context.Context, *delivery) error { return nil })
		for i := range 6 {
			b := q.Batch("b" + strconv.Itoa(i))
			t.ok(b.Add(t.ctx, i))
			t.ok(b.Seal(t.ctx))
			status := must.Get(b.Wait(t.ctx))
			t.equal(must.Get(q.Batches().Take(t.ctx)).Value, status)
		}
		t.ok(stop())
		listed := 0
		for status, err := range q.ListBatches(t.ctx) {
			listed += must.Get(status, err).Done
		}
		t.equal(listed, 16)
	})
}

func TestACommitWorksInOnePartition(t *testing.T) {
	each(t, func(t *rig) {
		q := t.spreadJobs(config{OrderBy: func(v int) any { return v }})
		balances := collection.NewNumericMap[int](t.client, spread("Balances"), collection.Config[int]{})
		mails := queue.NewDelayed(t.client, spread("Mails"), config{})
		for account := range 12 {
			name := spread("Accounts")
			name.SlotBy, name.Params = "id", []runtime.Param{runtime.ParamOf("id", account)}
			held := must.Get(lock.NewMutex(t.client, name, lock.Config{}).Lock(t.ctx))
			must.Get(q.Offer(t.ctx, account))
			d := must.Get(q.Take(t.ctx))

			other := account + 1
			for keyspace.PartitionOf(fmt.Sprint(other), partitionCount) == keyspace.PartitionOf(fmt.Sprint(account), partitionCount) {
				other++
			}
			for _, stray := range []func(*runtime.Tx){
				func(tx *runtime.Tx) { balances.In(tx).Add(other, 1) },
				func(tx *runtime.Tx) { balances.In(tx).Clear() },
				func(tx *runtime.Tx) { q.In(tx).Offer(other) },
				func(tx *runtime.Tx) {
					queue.New(t.client, runtime.Name{Object: "Elsewhere", Partitions: partitionCount}, config{}).In(tx).Offer(1)
				},
			} {
				t.fails(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
					d.In(tx).Ack()
					stray(tx)
				}), runtime.ErrCrossSlot)
			}

			var mail string
			t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
				mail = mails.In(tx).Schedule(account, time.Hour) // it has no routing value, so it follows the others
				balances.In(tx).Add(account, 5)
				held.In(tx).Unlock()
				d.In(tx).Ack()
			}))
			must.Get(mails.Offer(t.ctx, account, queue.Replace(mail)))
			t.ok(t.client.Atomic(t.ctx, func(tx *runtime.Tx) { mails.In(tx).Offer(account, queue.Replace(mail)) }))
			t.fails(t.client.Atomic(t.ctx, func(tx *runtime.Tx) {
				balances.In(tx).Add(other, 1)
				mails.In(tx).Offer(account, queue.Replace(mail))
			}), runtime.ErrCrossSlot)
		}
		t.equal(t.counts(mails), queue.Stats{Ready: 12})
		t.equal(must.Get(balances.Len(t.ctx)), 12)
	})
}
