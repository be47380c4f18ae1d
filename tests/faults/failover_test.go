package faults

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

type starters map[string]func(testing.TB) redistest.Topology

var withReplicas = starters{"sentinel": startSentinel, "cluster": startCluster}

// each runs test in parallel on deployments of its own.
func (s starters) each(t *testing.T, test func(t *testing.T, top redistest.Topology)) {
	t.Parallel()
	for name, start := range s {
		run(t, name, func(t *testing.T) {
			parallel(t)
			test(t, start(t))
		})
	}
}

// apart is everywhere for a test that disturbs the servers.
func apart(t *testing.T, test func(t *testing.T, top redistest.Topology)) {
	all := maps.Clone(withReplicas)
	all["standalone"] = func(tb testing.TB) redistest.Topology { return redistest.Start(tb) }
	all.each(t, test)
}

// isolate keeps the replicas of the site's primary from getting any more writes.
func (s *site) isolate() (primary *redistest.Server, resume func()) {
	primary = s.top.PrimaryFor(s.key())
	replicas := redistest.Replicas(s.top, primary)
	for _, replica := range replicas {
		replica.Pause()
	}
	check(primary.Client(s.t).Do(ctx, "client", "kill", "type", "replica").Err())
	return primary, func() {
		for _, replica := range replicas {
			replica.Resume()
		}
	}
}

// kill ends a primary, and waits for the election of another.
func (s *site) kill(primary *redistest.Server, meanwhile func()) {
	primary.Kill()
	meanwhile()
	if c, ok := s.top.(*redistest.Cluster); ok {
		configure(s.t, slices.DeleteFunc(c.Servers(), func(s *redistest.Server) bool { return s == primary }), "cluster-node-timeout", "3000")
	} else {
		s.top.(*redistest.Sentinel).Suspect()
	}
	s.top.PrimaryFor(s.key())
}

func TestWaitReplicasGrantsNothingUnconfirmed(t *testing.T) {
	withReplicas.each(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		plain, careful := s.connect(runtime.WaitReplicas(0, 0)), s.direct(runtime.WaitReplicas(1, 200*time.Millisecond))
		must(plain.Queue.Offer(ctx, 1))
		renewed := lock.NewMutex(s.direct(runtime.WaitReplicas(1, 4*time.Second)).Client, plain.name("Renewed"), lock.Config{Lease: shortLease})
		held := must(renewed.Lock(patient(t)))

		s.isolate()
		for _, take := range []taker{takeMutex, takeReader, takeWriter, takePermits, takeRedisson} {
			is(t, "a lock", done(take(patient(t), careful)).err, runtime.ErrNotReplicated)
			eventually(t, "holds", 0, func() any { return allHolds(plain) })
		}
		is(t, "Take", done(careful.Queue.Take(patient(t))).err, runtime.ErrNotReplicated)
		eventually(t, "the message is back", [4]int{0: 1}, func() [4]int { return counts(plain.Queue.Queue) })
		is(t, "Offer", done(careful.Queue.Offer(ctx, 2)).err, runtime.ErrNotReplicated, runtime.ErrOutcomeUnknown)
		receive(t, "the loss of a hold whose renewals are not confirmed", held.Context().Done())

		waits := plain.proxy.Count(redistest.Named("wait"))
		check(must(plain.Mutex.Lock(patient(t))).Unlock(ctx))
		must(plain.Queue.Offer(ctx, 3))
		equal(t, "WAITs of a client that has opted out", waits(), 0)
	})
}

func TestFailoverKeepsWhatReplicasConfirmed(t *testing.T) {
	withReplicas.each(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		careful, other := s.connect(), s.direct()
		l := must(careful.Mutex.Lock(ctx))
		must(careful.Queue.OfferAll(ctx, make([]int64, 100)))
		next := background(func() (hold, error) { return other.Mutex.Lock(ctx) })

		// This write's resend goes to the new primary, which must know the original.
		plain := s.connect()
		trap := plain.proxy.StallReply(redistest.Scripts)
		add := background(func() (int64, error) { return plain.Counter.Add(ctx, 1) })
		trap.Wait()
		redistest.AwaitReplication(t, top)
		s.kill(top.PrimaryFor(s.key()), plain.proxy.Cut)

		equal(t, "the sum", must(add()), 1)
		equal(t, "the count", must(other.Counter.Get(ctx)), 1)
		equal(t, "messages", must(other.Queue.Len(ctx)), 100)
		busy(t, other, takeMutex)
		check(l.Unlock(ctx))
		fenced(t, l.Token(), token(must(next())))
	})
}

func TestFailoverThatLosesALockTellsItsHolder(t *testing.T) {
	withReplicas.each(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, 15*shortLease)
		holder, rival := s.direct(runtime.WaitReplicas(0, 0)), s.direct()
		primary, resume := s.isolate()
		l, guarded := must(holder.Mutex.Lock(ctx)), must(holder.Other.Lock(ctx))
		s.kill(primary, resume)

		next := must(rival.Mutex.TryLock(ctx))
		fenced(t, l.Token(), next.Token())
		is(t, "a guarded write", holder.Atomic(ctx, func(tx *runtime.Tx) {
			guarded.Guard(tx)
			holder.Counter.In(tx).Add(1)
		}), lock.ErrLost)
		receive(t, "the end of the old hold", l.Context().Done())
		is(t, "its cause", context.Cause(l.Context()), lock.ErrLost)
		check(next.Unlock(ctx))
	})
}

func TestRestartWithAOFLosesNothing(t *testing.T) {
	parallel(t)
	server := redistest.Start(t, redistest.AOF())
	newBench(t, server).eachWrite(func(_ *testing.T, _ write, fresh func() *fixture) {
		f := fresh()
		trap := f.proxy.StallReply(f.request(0))
		wait := f.startInto(trap)
		server.Restart()
		f.proxy.Cut()
		f.succeeded(wait())
	})
}

func TestTokensRiseAcrossARestartWithoutData(t *testing.T) {
	parallel(t)
	defer report(t)
	server := redistest.Start(t)
	c := newSite(t, server, longLease).direct()
	l := must(c.Mutex.Lock(ctx))
	server.Restart()
	fenced(t, l.Token(), must(c.Mutex.TryLock(ctx)).Token())
	is(t, "the old Unlock", l.Unlock(ctx), lock.ErrLost)
}

func TestSlotMigration(t *testing.T) {
	parallel(t)
	defer report(t)
	top := startCluster(t).(*redistest.Cluster)
	s := newSite(t, top, longLease)
	c, other, hasty := s.connect(), s.direct(), s.direct(runtime.RetryFor(100*time.Millisecond))
	l := must(c.Mutex.Lock(ctx))
	next := background(func() (hold, error) { return other.Mutex.Lock(patient(t)) })
	take := background(func() (*queue.Delivery[int64], error) { return other.Queue.Take(patient(t)) })
	eventually(t, "waiters", 1, func() int { return waiters(c) })

	// The record of this write has to move with the slot.
	trap := c.proxy.StallReply(redistest.Containing("Counter"))
	add := background(func() (int64, error) { return c.Counter.Add(ctx, 1) })
	trap.Wait()
	m := top.BeginMigration(s.key())
	m.MoveKeys(2)
	c.proxy.Cut()
	err := done(hasty.Counter.Add(ctx, 10)).err
	is(t, "a write in a slot that is moving", err, runtime.ErrUnavailable)
	isNot(t, "a write in a slot that is moving", err, runtime.ErrOutcomeUnknown)
	m.Finish()

	equal(t, "the sum", must(add()), 1)
	equal(t, "the count", must(hasty.Counter.Get(ctx)), 1)
	check(l.Unlock(ctx))
	fenced(t, l.Token(), token(must(next())))
	must(c.Queue.Offer(ctx, 7))
	equal(t, "the message", must(take()).Value, 7)
}

// While all of a script's keys are still on the old node, Redis would start it, and stop it when it
// touched a key that it had just emptied. A hand-off does that to the holders.
func TestNoScriptStopsHalfWayInAMovingSlot(t *testing.T) {
	parallel(t)
	defer report(t)
	top := startCluster(t).(*redistest.Cluster)
	s := newSite(t, top, longLease)
	c, other := s.connect(), s.direct()
	l := must(c.Mutex.Lock(ctx))
	next := background(func() (hold, error) { return other.Mutex.Lock(patient(t)) })
	eventually(t, "waiters", 1, func() int { return waiters(c) })

	m := top.BeginMigration(s.key())
	sent, returned := c.proxy.Count(redistest.Scripts), make(chan error, 1)
	go func() { returned <- l.Unlock(ctx) }()
	eventually(t, "Redis has answered", true, func() bool { return sent() > 2 || len(returned) > 0 })
	m.Finish()
	check(receive(t, "Unlock", returned))
	check(must(next()).Unlock(ctx))
}

func TestOddNamesOnACluster(t *testing.T) {
	parallel(t)
	defer report(t)
	c := newSite(t, cluster(t), longLease).direct()
	texts := []string{"", " ", "{", "}", "{}", "}{", "{a}", "a", "a:b", "a=b", "a/holders", "a%3Ab", "@a", "é", "e\u0301", "键", "*", "\x00\xff"}
	for _, text := range texts {
		for _, name := range []runtime.Name{
			{Object: "Plain", Params: []runtime.Param{runtime.ParamOf("p", text)}},
			{Object: "Spread", SlotBy: "p", Params: []runtime.Param{runtime.ParamOf("p", text)}},
			{Object: "Slotted" + text, Slot: "s" + text},
		} {
			what := fmt.Sprintf("%+v", name)
			l := must(lock.NewMutex(c.Client, name, lock.Config{CounterTokens: true}).TryLock(ctx))
			m := collection.NewNumericMap[string](c.Client, name, collection.Config[int64]{TTL: time.Hour})
			topic := queue.NewTopic(c.Client, name, queue.Config[int64]{Groups: []string{"g" + text}})
			check(c.Atomic(ctx, func(tx *runtime.Tx) {
				l.Guard(tx)
				m.In(tx).Add("k", 1)
				topic.In(tx).Publish(1)
			}))
			equal(t, what, must(m.Add(ctx, "k", 1)), 2)
			equal(t, what, len(must(topic.Group("g"+text).PollN(ctx, 9))), 1)
		}
	}
}
