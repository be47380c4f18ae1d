package faults

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

// family is some writes that start from the same state. A new kind of object adds one to families,
// and so joins the tests of lost replies, refusals and odd deployments.
type family struct {
	given  func(f *fixture)
	state  func(c *client) any // as another client sees it
	writes []write
}

// write is one mutating call, with its true result and the state after one effect.
type write struct {
	name          string // Type.Method, and what else tells it apart
	call          func(f *fixture) outcome
	result, state string
	traits        trait
}

type trait int

const (
	frees    trait = 1 << iota // it works on a server that is out of memory
	takes                      // it wins something, which is given back if the call fails
	twoSteps                   // it makes two requests that write
)

type outcome struct {
	result string
	err    error
}

// out takes a call's results, of which the last is its error.
func out(results ...any) outcome {
	last := len(results) - 1
	err, _ := results[last].(error)
	return outcome{strings.Trim(fmt.Sprint(results[:last]), "[]"), err}
}

// done is out for a call whose result differs from run to run.
func done[T any](_ T, err error) outcome { return out(err) }

func all[T any](seq iter.Seq2[T, error]) (items []T) {
	for item, err := range seq {
		items = append(items, must(item, err))
	}
	return items
}

func hours(left time.Duration, _ bool, err error) int {
	return int(must(left, err).Round(time.Hour).Hours())
}

func holds(locks ...interface {
	Info(context.Context) (lock.Info, error)
},
) (n int) {
	for _, l := range locks {
		n += must(l.Info(ctx)).Holds
	}
	return n
}

func allHolds(c *client) any { return holds(c.Mutex, c.Other, c.RW, c.Semaphore, c.Redisson) }

func mapState(c *client) any {
	return fmt.Sprint(must(c.Map.GetAll(ctx, "a", "b", "c")), " ", hours(c.Map.TTL(ctx, "a")), "h")
}

func bucketState(c *client) any {
	value, _, err := c.Bucket.Get(ctx)
	return fmt.Sprint(must(value, err), " ", hours(c.Bucket.TTL(ctx)), "h")
}

func setState(c *client) any { return slices.Sorted(slices.Values(all(c.Set.All(ctx)))) }

// counts returns how many messages are ready, delayed, leased and dead.
func counts(q queue.Queue[int64]) [4]int {
	s := must(q.Stats(ctx))
	return [4]int{s.Ready, s.Delayed, s.Leased, s.Dead}
}

func queueState(c *client) any { return counts(c.Queue.Queue) }

func topicState(c *client) any {
	return fmt.Sprint(must(c.Topic.Groups(ctx)), must(c.Topic.Group("a").Len(ctx)), must(c.Topic.Group("b").Len(ctx)))
}

func historyState(c *client) any {
	retained := must(queuestore.Resolve((*core.Client)(c.Client), c.Retained.Topic()))
	return fmt.Sprint(must(c.Retained.Groups(ctx)), must(c.Retained.Group("a").Len(ctx)), must(c.Retained.Group("b").Len(ctx)), must(retained.History(ctx)).Count)
}

func double(old int64, _ bool) (int64, error) { return 2 * old, nil }
func nine(context.Context) (int64, error)     { return 9, nil }

func valueOf(d *queue.Delivery[int64], err error) outcome {
	if err != nil || d == nil {
		return out(err)
	}
	return out(d.Value, d.Attempt, nil)
}

var (
	errHandler = errors.New("the handler failed")
	oslo       = collection.Point{Lat: 59.9, Lon: 10.7}
)

var families = slices.Concat(lockFamilies, limitFamilies, collectionFamilies, sortedSetFamilies, cacheFamilies, queueFamilies, schedulingFamilies, jobFamilies, debounceFamilies, workflowFamilies)

var lockFamilies = []family{
	{nil, allHolds, []write{
		{"Mutex.Lock", func(f *fixture) outcome { return done(f.Mutex.Lock(f.ctx)) }, "", "1", takes},
		{"Mutex.TryLock", func(f *fixture) outcome { return done(f.Mutex.TryLock(f.ctx)) }, "", "1", takes},
		{"RWMutex.Lock", func(f *fixture) outcome { return done(f.RW.Lock(f.ctx)) }, "", "1", takes},
		{"RWMutex.TryLock", func(f *fixture) outcome { return done(f.RW.TryLock(f.ctx)) }, "", "1", takes},
		{"RWMutex.RLock", func(f *fixture) outcome { return done(f.RW.RLock(f.ctx)) }, "", "1", takes},
		{"RWMutex.TryRLock", func(f *fixture) outcome { return done(f.RW.TryRLock(f.ctx)) }, "", "1", takes},
		{"Semaphore.Acquire", func(f *fixture) outcome { return done(f.Semaphore.Acquire(f.ctx)) }, "", "1", takes},
		{"Semaphore.TryAcquire", func(f *fixture) outcome { return done(f.Semaphore.TryAcquire(f.ctx, lock.Permits(2))) }, "", "1", takes},
		{"RedissonMutex.Lock", func(f *fixture) outcome { return done(f.Redisson.Lock(f.ctx)) }, "", "1", takes},
		{"RedissonMutex.TryLock", func(f *fixture) outcome { return done(f.Redisson.TryLock(f.ctx)) }, "", "1", takes},
		{"All", func(f *fixture) outcome { return done(lock.All(f.ctx, f.Mutex, f.Other)) }, "", "2", takes},
	}},
	{func(f *fixture) { f.hold = must(f.reentrant().Lock(ctx)) }, allHolds, []write{
		{"Mutex.Lock again", func(f *fixture) outcome { return done(f.reentrant().Lock(f.hold.Context())) }, "", "2", takes},
		{"Lease.Unlock", unlock, "", "0", frees},
	}},
	{func(f *fixture) { _, f.hold = must(f.RW.RLock(ctx)), must(f.RW.RLock(ctx)) }, allHolds, []write{
		{"RWMutex.RLock beside others", func(f *fixture) outcome { return done(f.RW.RLock(f.ctx)) }, "", "3", takes},
		{"Lease.Unlock of a reader", unlock, "", "1", frees},
	}},
	{func(f *fixture) { _, f.hold = must(f.Semaphore.Acquire(ctx)), must(f.Semaphore.Acquire(ctx)) }, allHolds, []write{
		{"Lease.Unlock of a permit", unlock, "", "1", frees},
	}},
	{func(f *fixture) { f.hold = must(lock.All(ctx, f.Mutex, f.Other)) }, allHolds, []write{
		{"Multi.Unlock", unlock, "", "0", frees | takes},
	}},
	{func(f *fixture) { f.hold = must(f.Mutex.Lock(ctx)) }, holdsAndCount, []write{
		{"LeaseTx.Unlock", func(f *fixture) outcome {
			return out(f.Atomic(f.ctx, func(tx *runtime.Tx) {
				f.hold.(*lock.Lease).In(tx).Unlock()
				f.Counter.In(tx).Add(1)
			}))
		}, "", "0 1", 0},
	}},
	{func(f *fixture) { f.hold = must(f.Redisson.Lock(ctx)) }, allHolds, []write{
		{"Hold.Unlock", unlock, "", "0", frees},
	}},
	{(*fixture).leaveOrphans, allHolds, []write{
		{"Mutex.ForceUnlock", func(f *fixture) outcome { return out(f.Mutex.ForceUnlock(f.ctx)) }, "true", "3", frees},
		{"RWMutex.ForceUnlock", func(f *fixture) outcome { return out(f.RW.ForceUnlock(f.ctx)) }, "true", "3", frees},
		{"Semaphore.ForceUnlock", func(f *fixture) outcome { return out(f.Semaphore.ForceUnlock(f.ctx)) }, "true", "3", frees},
		{"RedissonMutex.ForceUnlock", func(f *fixture) outcome { return out(f.Redisson.ForceUnlock(f.ctx)) }, "true", "3", frees},
	}},
	{nil, latchState, []write{
		{"Latch.TrySet", func(f *fixture) outcome { return out(f.Latch.TrySet(f.ctx, 3)) }, "true", "3", 0},
	}},
	{func(f *fixture) { must(f.Latch.TrySet(ctx, 3)) }, latchState, []write{
		{"Latch.CountDown", func(f *fixture) outcome { return out(f.Latch.CountDown(f.ctx)) }, "2", "2", frees},
		{"LatchTx.CountDown", func(f *fixture) outcome {
			return out(f.Atomic(f.ctx, func(tx *runtime.Tx) { f.Latch.In(tx).CountDown() }))
		}, "", "2", frees},
	}},
	{func(f *fixture) { must(f.Latch.TrySet(ctx, 1)) }, latchState, []write{
		{"Latch.CountDown to zero", func(f *fixture) outcome { return out(f.Latch.CountDown(f.ctx)) }, "0", "0", frees},
	}},
}

func unlock(f *fixture) outcome   { return out(f.hold.Unlock(f.ctx)) }
func holdsAndCount(c *client) any { return fmt.Sprint(allHolds(c), must(c.Counter.Get(ctx))) }
func latchState(c *client) any    { return must(c.Latch.Count(ctx)) }

var collectionFamilies = []family{
	{func(f *fixture) { check(f.Map.PutAll(ctx, map[string]int64{"a": 1, "b": 2})) }, mapState, []write{
		{"NumericMap.Put", func(f *fixture) outcome { return out(f.Map.Put(f.ctx, "a", 5)) }, "", "map[a:5 b:2] 0h", 0},
		{"NumericMap.Put with a TTL", func(f *fixture) outcome { return out(f.Map.Put(f.ctx, "a", 5, collection.TTL(5*time.Hour))) }, "", "map[a:5 b:2] 5h", 0},
		{"NumericMap.PutAll", func(f *fixture) outcome { return out(f.Map.PutAll(f.ctx, map[string]int64{"a": 5, "c": 6})) }, "", "map[a:5 b:2 c:6] 0h", 0},
		{"NumericMap.PutIfAbsent", func(f *fixture) outcome { return out(f.Map.PutIfAbsent(f.ctx, "c", 3)) }, "true", "map[a:1 b:2 c:3] 0h", 0},
		{"NumericMap.CompareAndSwap", func(f *fixture) outcome { return out(f.Map.CompareAndSwap(f.ctx, "a", 1, 7)) }, "true", "map[a:7 b:2] 0h", 0},
		{"NumericMap.Update", func(f *fixture) outcome { return out(f.Map.Update(f.ctx, "b", double)) }, "4", "map[a:1 b:4] 0h", 0},
		{"NumericMap.Add", func(f *fixture) outcome { return out(f.Map.Add(f.ctx, "a", -1, collection.Min(0))) }, "0", "map[a:0 b:2] 0h", 0},
		{"NumericMap.GetOrLoad", func(f *fixture) outcome { return out(f.Map.GetOrLoad(f.ctx, "c", nine)) }, "9", "map[a:1 b:2 c:9] 0h", twoSteps | takes},
		{"NumericMap.Delete", func(f *fixture) outcome { return out(f.Map.Delete(f.ctx, "a")) }, "true", "map[b:2] 0h", frees},
		{"NumericMap.GetAndDelete", func(f *fixture) outcome { return out(f.Map.GetAndDelete(f.ctx, "b")) }, "2 true", "map[a:1] 0h", frees},
		{"NumericMap.Expire", func(f *fixture) outcome { return out(f.Map.Expire(f.ctx, 5*time.Hour)) }, "", "map[a:1 b:2] 5h", 0},
		{"NumericMap.Clear", func(f *fixture) outcome { return out(f.Map.Clear(f.ctx)) }, "", "map[] 0h", frees},
	}},
	{func(f *fixture) { check(errors.Join(f.Map.Put(ctx, "a", 1), f.Map.Expire(ctx, 5*time.Hour))) }, mapState, []write{
		{"NumericMap.Persist", func(f *fixture) outcome { return out(f.Map.Persist(f.ctx)) }, "", "map[a:1] 0h", 0},
	}},
	{nil, bucketState, []write{
		{"Bucket.SetIfAbsent", func(f *fixture) outcome { return out(f.Bucket.SetIfAbsent(f.ctx, 3)) }, "true", "3 0h", 0},
		{"Bucket.GetOrLoad", func(f *fixture) outcome { return out(f.Bucket.GetOrLoad(f.ctx, nine)) }, "9", "9 0h", twoSteps | takes},
	}},
	{func(f *fixture) { check(f.Bucket.Set(ctx, 3, collection.TTL(2*time.Hour))) }, bucketState, []write{
		{"Bucket.Set", func(f *fixture) outcome { return out(f.Bucket.Set(f.ctx, 4)) }, "", "4 0h", 0},
		{"Bucket.CompareAndSwap", func(f *fixture) outcome { return out(f.Bucket.CompareAndSwap(f.ctx, 3, 4)) }, "true", "4 2h", 0},
		{"Bucket.Update", func(f *fixture) outcome { return out(f.Bucket.Update(f.ctx, double)) }, "6", "6 2h", 0},
		{"Bucket.Expire", func(f *fixture) outcome { return out(f.Bucket.Expire(f.ctx, 5*time.Hour)) }, "true", "3 5h", 0},
		{"Bucket.Persist", func(f *fixture) outcome { return out(f.Bucket.Persist(f.ctx)) }, "true", "3 0h", 0},
		{"Bucket.Delete", func(f *fixture) outcome { return out(f.Bucket.Delete(f.ctx)) }, "true", "0 0h", frees},
		{"Bucket.GetAndDelete", func(f *fixture) outcome { return out(f.Bucket.GetAndDelete(f.ctx)) }, "3 true", "0 0h", frees},
	}},
	{func(f *fixture) { check(f.List.Append(ctx, 1, 2, 3)) }, func(c *client) any { return all(c.List.All(ctx)) }, []write{
		{"List.Append", func(f *fixture) outcome { return out(f.List.Append(f.ctx, 4, 5)) }, "", "[1 2 3 4 5]", 0},
		{"List.Prepend", func(f *fixture) outcome { return out(f.List.Prepend(f.ctx, 0)) }, "", "[0 1 2 3]", 0},
		{"List.SetAt", func(f *fixture) outcome { return out(f.List.SetAt(f.ctx, 1, 9)) }, "", "[1 9 3]", 0},
		{"List.RemoveAt", func(f *fixture) outcome { return out(f.List.RemoveAt(f.ctx, 0)) }, "1", "[2 3]", frees},
		{"List.Trim", func(f *fixture) outcome { return out(f.List.Trim(f.ctx, 1, -1)) }, "", "[2 3]", frees},
		{"List.Clear", func(f *fixture) outcome { return out(f.List.Clear(f.ctx)) }, "", "[]", frees},
	}},
	{func(f *fixture) { must(f.Set.AddAll(ctx, 1, 2)) }, setState, []write{
		{"Set.Add", func(f *fixture) outcome { return out(f.Set.Add(f.ctx, 3)) }, "true", "[1 2 3]", 0},
		{"Set.AddAll", func(f *fixture) outcome { return out(f.Set.AddAll(f.ctx, 2, 3, 4)) }, "2", "[1 2 3 4]", 0},
		{"Set.Remove", func(f *fixture) outcome { return out(f.Set.Remove(f.ctx, 1)) }, "true", "[2]", frees},
		{"Set.RemoveAll", func(f *fixture) outcome { return out(f.Set.RemoveAll(f.ctx, 1, 2, 3)) }, "2", "[]", frees},
		{"Set.Clear", func(f *fixture) outcome { return out(f.Set.Clear(f.ctx)) }, "", "[]", frees},
	}},
	{func(f *fixture) { check(f.Counter.Set(ctx, 10)) }, func(c *client) any { return must(c.Counter.Get(ctx)) }, []write{
		{"Counter.Add", func(f *fixture) outcome { return out(f.Counter.Add(f.ctx, 5, collection.Max(15))) }, "15", "15", 0},
		{"Counter.Next", func(f *fixture) outcome { return out(f.Counter.Next(f.ctx)) }, "11", "11", 0},
		{"Counter.Next of a block", func(f *fixture) outcome { return out(f.IDs.Next(f.ctx)) }, "11", "110", 0},
		{"Counter.Set", func(f *fixture) outcome { return out(f.Counter.Set(f.ctx, 3)) }, "", "3", 0},
		{"Counter.Clear", func(f *fixture) outcome { return out(f.Counter.Clear(f.ctx)) }, "", "0", frees},
	}},
	{func(f *fixture) { must(f.Geo.Add(ctx, "a", oslo)) }, func(c *client) any { return must(c.Geo.Len(ctx)) }, []write{
		{"Geo.Add", func(f *fixture) outcome { return out(f.Geo.Add(f.ctx, "b", oslo)) }, "true", "2", 0},
		{"Geo.Remove", func(f *fixture) outcome { return out(f.Geo.Remove(f.ctx, "a")) }, "true", "0", frees},
		{"Geo.Clear", func(f *fixture) outcome { return out(f.Geo.Clear(f.ctx)) }, "", "0", frees},
	}},
	{func(f *fixture) { must(f.Bitmap.Set(ctx, 1, true)) }, func(c *client) any { return must(c.Bitmap.Count(ctx)) }, []write{
		{"Bitmap.Set", func(f *fixture) outcome { return out(f.Bitmap.Set(f.ctx, 9, true)) }, "false", "2", 0},
		{"Bitmap.Clear", func(f *fixture) outcome { return out(f.Bitmap.Clear(f.ctx)) }, "", "0", frees},
	}},
	{func(f *fixture) { check(errors.Join(f.HLL.Add(ctx, 1), f.Source.Add(ctx, 2, 3))) }, func(c *client) any { return must(c.HLL.Count(ctx)) }, []write{
		{"HyperLogLog.Add", func(f *fixture) outcome { return out(f.HLL.Add(f.ctx, 2)) }, "", "2", 0},
		{"HyperLogLog.Merge", func(f *fixture) outcome { return out(f.HLL.Merge(f.ctx, f.Source)) }, "", "3", 0},
		{"HyperLogLog.Clear", func(f *fixture) outcome { return out(f.HLL.Clear(f.ctx)) }, "", "0", frees},
	}},
}

var queueFamilies = []family{
	{(*fixture).fillQueue, queueState, []write{
		{"Delayed.Offer", func(f *fixture) outcome { return done(f.Queue.Offer(f.ctx, 7)) }, "", "[3 1 1 1]", 0},
		{"Delayed.Offer with an id", func(f *fixture) outcome { return out(f.Queue.Offer(f.ctx, 7, queue.ID("x"))) }, "x", "[3 1 1 1]", 0},
		{"Delayed.Offer to replace", func(f *fixture) outcome { return out(f.Queue.Offer(f.ctx, 7, queue.Replace("later"))) }, "later", "[3 0 1 1]", 0},
		{"Delayed.TryOffer", func(f *fixture) outcome { return done(f.Queue.TryOffer(f.ctx, 7)) }, "", "[3 1 1 1]", 0},
		{"Delayed.OfferAll", func(f *fixture) outcome { return done(f.Queue.OfferAll(f.ctx, []int64{7, 8})) }, "", "[4 1 1 1]", 0},
		{"Delayed.Schedule", func(f *fixture) outcome { return done(f.Queue.Schedule(f.ctx, 7, time.Hour)) }, "", "[2 2 1 1]", 0},
		{"Delayed.ScheduleAt", func(f *fixture) outcome { return done(f.Queue.ScheduleAt(f.ctx, 7, time.Now().Add(time.Hour))) }, "", "[2 2 1 1]", 0},
		{"Delayed.Reschedule", func(f *fixture) outcome { return out(f.Queue.Reschedule(f.ctx, "later", 0)) }, "true", "[3 0 1 1]", 0},
		{"Delayed.RescheduleAt", func(f *fixture) outcome { return out(f.Queue.RescheduleAt(f.ctx, "later", time.Unix(1, 0))) }, "true", "[3 0 1 1]", 0},
		{"Delayed.Cancel", func(f *fixture) outcome { return out(f.Queue.Cancel(f.ctx, "later")) }, "true", "[2 0 1 1]", frees},
		{"Delayed.Take", func(f *fixture) outcome { return valueOf(f.Queue.Take(f.ctx)) }, "3 1", "[1 1 2 1]", frees | takes},
		{"Delayed.Poll", func(f *fixture) outcome {
			d, _, err := f.Queue.Poll(f.ctx)
			return valueOf(d, err)
		}, "3 1", "[1 1 2 1]", frees | takes},
		{"Delayed.PollN", func(f *fixture) outcome {
			ds, err := f.Queue.PollN(f.ctx, 5)
			return out(len(ds), err)
		}, "2", "[0 1 3 1]", frees | takes},
		{"Delivery.Ack", func(f *fixture) outcome { return out(f.delivery.Ack(f.ctx)) }, "", "[2 1 0 1]", frees},
		{"Delivery.Nack", func(f *fixture) outcome { return out(f.delivery.Nack(f.ctx, errHandler)) }, "", "[3 1 0 1]", frees},
		{"Delivery.Nack for good", func(f *fixture) outcome { return out(f.delivery.Nack(f.ctx, queue.Permanent(errHandler))) }, "", "[2 1 0 2]", frees},
		{"Client.Atomic with Nack", func(f *fixture) outcome {
			return out(f.Atomic(f.ctx, func(tx *runtime.Tx) { f.delivery.In(tx).Nack(errHandler) }))
		}, "", "[3 1 0 1]", frees},
		{"Delivery.Release", func(f *fixture) outcome { return out(f.delivery.Release(f.ctx)) }, "", "[3 1 0 1]", frees},
		{"Delayed.RequeueDead", func(f *fixture) outcome { return out(f.Queue.RequeueDead(f.ctx, f.letter)) }, "true", "[3 1 1 0]", frees},
		{"Delayed.DeleteDead", func(f *fixture) outcome { return out(f.Queue.DeleteDead(f.ctx, f.letter)) }, "true", "[2 1 1 0]", frees},
		{"Delayed.PurgeDead", func(f *fixture) outcome { return out(f.Queue.PurgeDead(f.ctx)) }, "1", "[2 1 1 0]", frees},
	}},
	{(*fixture).fillHistory, historyState, []write{
		{"RetainedTopic.Publish", func(f *fixture) outcome { return out(f.Retained.Publish(f.ctx, 3)) }, "", "[a] 2 0 3", 0},
		{"RetainedTopic.AddGroup", func(f *fixture) outcome {
			bare := queue.NewRetainedTopic(f.Client, f.client.name("Retained"), queue.Config[int64]{Retain: time.Hour})
			return out(bare.AddGroup(f.ctx, "b", queue.FromStart()))
		}, "", "[a b] 1 2 2", 0},
		{"RetainedTopic.DeleteGroup", func(f *fixture) outcome { return out(f.Retained.DeleteGroup(f.ctx, "a")) }, "true", "[] 0 0 2", frees},
		{"Group.Replay", func(f *fixture) outcome { return out(f.Retained.Group("a").Replay(f.ctx, time.Time{})) }, "", "[a] 2 0 2", 0},
	}},
	{func(f *fixture) { check(f.Topic.Publish(ctx, 1)) }, topicState, []write{
		{"Topic.Publish", func(f *fixture) outcome { return out(f.Topic.Publish(f.ctx, 2)) }, "", "[a b] 2 2", 0},
		{"Topic.AddGroup", func(f *fixture) outcome { return out(f.bareTopic().AddGroup(f.ctx, "c")) }, "", "[a b c] 1 1", 0},
		{"Topic.DeleteGroup", func(f *fixture) outcome { return out(f.Topic.DeleteGroup(f.ctx, "b")) }, "true", "[a] 1 0", frees},
		{"Watermill.Publish", func(f *fixture) outcome {
			return out(f.route().Publish(f.ctx, queuestore.Message{Payload: []byte("2")}))
		}, "", "[a b] 2 2", 0},
		{"Watermill.Join", func(f *fixture) outcome { return done(f.route().Join(f.ctx, queuestore.Consumer{Group: "c"})) }, "", "[a b c] 1 1", 0},
	}},
	{
		func(f *fixture) {
			f.fillQueue()
			f.hold = must(f.Mutex.Lock(ctx))
			check(errors.Join(f.Map.Put(ctx, "a", 1), f.Topic.Publish(ctx, 1)))
		},
		func(c *client) any {
			return fmt.Sprintln(mapState(c), bucketState(c), all(c.List.All(ctx)), setState(c), must(c.Counter.Get(ctx)), queueState(c), topicState(c))
		},
		[]write{{"Client.Atomic", func(f *fixture) outcome {
			return out(f.Atomic(f.ctx, func(tx *runtime.Tx) {
				f.hold.(*lock.Lease).Guard(tx)
				f.Map.In(tx).Add("a", -1, collection.Min(0))
				f.Map.In(tx).PutIfAbsent("b", 2)
				f.Bucket.In(tx).SetIfAbsent(3)
				f.List.In(tx).Append(4)
				f.Set.In(tx).AddNew(5)
				f.Counter.In(tx).Add(6)
				f.Queue.In(tx).Offer(7)
				f.Queue.In(tx).Cancel("later")
				f.Topic.In(tx).Publish(8)
				f.delivery.In(tx).Ack()
			}))
		}, "", "map[a:0 b:2] 0h 3 0h [4] [5] 6 [3 0 0 1] [a b] 2 2", 0}},
	},
}
