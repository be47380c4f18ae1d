package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/lock"
)

// wrapped hides all but the interface of a go-redis client.
type wrapped struct{ redis.UniversalClient }

// fillPools leaves n idle connections in go-redis's main pool, and as many as fit in that of its pipelines.
func fillPools(rdb redis.UniversalClient, n int) {
	for int(rdb.PoolStats().IdleConns) < n {
		var wg sync.WaitGroup
		for range redis.DefaultPipelinePoolSize + n {
			wg.Go(func() {
				_, _ = rdb.Pipelined(ctx, func(p redis.Pipeliner) error { return p.Do(ctx, "blpop", "none", 0.05).Err() })
			})
		}
		wg.Wait()
	}
}

func roomyPool(o *redis.UniversalOptions) { o.PoolSize = 30 }

func TestDemotedPrimaryAnswersNoRead(t *testing.T) {
	t.Parallel()
	for name, rules := range map[string]string{"writer": restricted, "viewer": "~* &* +@read +eval +evalsha +time +ping"} {
		run(t, name, func(t *testing.T) {
			parallel(t)
			user := redistest.User("app", "secret", rules)
			old := redistest.Start(t, user)
			next := old.AddReplicas(1, user)[0]
			s := newSite(t, old, longLease)
			check(s.direct().Counter.Set(ctx, 1))
			rdb, proxy := redistest.Connect(t, old, asApp)
			reader := s.over(wrapped{rdb}, proxy)
			equal(t, "the count", must(reader.Counter.Get(ctx)), 1)
			equal(t, "messages", must(reader.Queue.Stats(ctx)).Ready, 0)

			check(next.Client(t).Do(ctx, "replicaof", "no", "one").Err())
			demote(t, old)
			proxy.Move(old.Addr(), next.Addr())
			writer := s.over(next.Client(t), nil)
			check(writer.Counter.Set(ctx, 2))
			must(writer.Queue.Offer(ctx, 1))
			equal(t, "the count", must(reader.Counter.Get(ctx)), 2)
			equal(t, "messages", must(reader.Queue.Stats(ctx)).Ready, 1)
		})
	}
}

func TestClusterReplicaAnswersNoRead(t *testing.T) {
	parallel(t)
	defer report(t)
	top := startCluster(t).(*redistest.Cluster)
	s := newSite(t, top, longLease)
	writer := s.direct(runtime.WaitReplicas(0, 0))
	check(writer.Counter.Set(ctx, 1))
	readers := map[string]*client{}
	for name, wrap := range map[string]func(redis.UniversalClient) redis.UniversalClient{
		"plain":          func(rdb redis.UniversalClient) redis.UniversalClient { return rdb },
		"wrapped":        func(rdb redis.UniversalClient) redis.UniversalClient { return wrapped{rdb} },
		"auto-pipelined": func(rdb redis.UniversalClient) redis.UniversalClient { return must(rdb.AutoPipeline()) },
	} {
		readers[name] = s.over(wrap(redistest.Direct(t, top, func(o *redis.UniversalOptions) { o.ReadOnly = true })), nil)
		equal(t, name, must(readers[name].Counter.Get(ctx)), 1)
	}

	old, promoted := top.Switchover(s.key())
	redistest.AwaitReplication(t, top)
	check(old.Client(t).ConfigSet(ctx, "masterauth", "wrong").Err()) // keeps it from following again
	check(promoted.Client(t).Do(ctx, "client", "kill", "type", "replica").Err())
	check(writer.Counter.Set(ctx, 2))
	for name, reader := range readers {
		equal(t, name, must(reader.Counter.Get(ctx)), 2)
	}
}

// A survey in the middle of a switchover sees just such a primary.
func TestReadFromAClusterHasAWitnessThoughNoReplicaWasSeen(t *testing.T) {
	parallel(t)
	defer report(t)
	c := newSite(t, redistest.StartCluster(t, redistest.Unreplicated(1)), longLease).connect()
	check(c.Counter.Set(ctx, 1))
	witnesses := c.proxy.Count(redistest.Named("del"))
	must(c.Counter.Get(ctx))
	equal(t, "witnesses", witnesses(), 1)
}

func TestCallsToALoneServerSendNothingExtra(t *testing.T) {
	parallel(t)
	defer report(t)
	c := newSite(t, standalone(t), longLease).connect()
	calls := func() {
		check(c.Map.Put(ctx, "k", 1))
		must(c.Counter.Get(ctx))
		must(c.Queue.Offer(ctx, 1))
		check(must(c.Mutex.TryLock(ctx)).Unlock(ctx))
	}
	calls()
	sent := c.proxy.Count(redistest.Work)
	calls()
	equal(t, "commands", sent(), 5)
}

func TestServerThatWillNotTellIsLoggedOnce(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"info", "wait"} {
		run(t, command, func(t *testing.T) {
			parallel(t)
			server := redistest.Start(t, redistest.User("app", "secret", restricted+" -"+command))
			server.AddReplicas(1)
			var log logbook
			s := newSite(t, server, longLease)
			s.tweaks = append(s.tweaks, asApp)
			c := s.connect(log.option())
			surveys := c.proxy.Count(redistest.Named("info"))
			eventually(t, "a second survey", true, func() bool { return must(c.Counter.Next(ctx)) > 1 && surveys() > 1 })
			equal(t, "warnings", log.count("\n"), 1)
			equal(t, "warnings that name the command", log.count("allow "+strings.ToUpper(command)), 1)
		})
	}
}

func TestProxyThatHangsUpOnInfo(t *testing.T) {
	parallel(t)
	defer report(t)
	var log logbook
	c := newSite(t, standalone(t), longLease).connect(log.option())
	for range 100 {
		c.proxy.DropRequest(redistest.Named("info"))
	}
	equal(t, "the id", must(c.Counter.Next(patient(t))), 1)
	equal(t, "warnings", log.count("allow INFO"), 1)
}

func TestEmbeddedServerLogsNothing(t *testing.T) {
	t.Parallel()
	defer report(t)
	var log logbook
	rdb := redistest.Direct(t, redistest.Endpoint{Addrs: []string{embedded.ForTest(t).Addr()}})
	c := newSite(t, nil, longLease).over(rdb, nil, log.option())
	must(c.Queue.Offer(ctx, 1))
	equal(t, "warnings", log.count("\n"), 0)
}

func TestServerThatMayEvictGetsNoGrants(t *testing.T) {
	parallel(t)
	defer report(t)
	server := redistest.Start(t, redistest.Config("maxmemory 25mb", "maxmemory-policy volatile-lru"))
	admin := server.Client(t)
	var log logbook
	s := newSite(t, server, longLease)
	c := s.direct(log.option())
	held := must(c.Mutex.Lock(ctx))
	must(c.Queue.Offer(ctx, 1))
	refused := func() bool { return errors.Is(done(c.Counter.Next(ctx)).err, runtime.ErrEviction) }
	grantsNothing := func(c *client) {
		for what, err := range map[string]error{
			"a lock":     done(c.Other.TryLock(ctx)).err,
			"a permit":   done(c.Semaphore.Acquire(ctx)).err,
			"an offer":   done(c.Queue.Offer(ctx, 2)).err,
			"a message":  c.Topic.Publish(ctx, 2),
			"an id":      done(c.Counter.Next(ctx)).err,
			"some ids":   done(c.IDs.Next(ctx)).err,
			"a commit's": c.Atomic(ctx, func(tx *runtime.Tx) { c.Map.In(tx).Put("k", 1); c.Queue.In(tx).Offer(2) }),
		} {
			is(t, what, err, runtime.ErrEviction)
			isNot(t, what, err, runtime.ErrOutcomeUnknown)
			equal(t, what+" names the setting", strings.Contains(fmt.Sprint(err), "maxmemory-policy"), true)
		}
	}

	check(admin.SetRange(ctx, "ballast", 19900<<10, "x").Err())
	eventually(t, "ids are refused", true, refused)
	grantsNothing(c)
	check(must(c.Queue.Take(ctx)).Ack(ctx))
	check(held.Unlock(ctx))
	must(c.Counter.Add(ctx, 1))
	check(c.Atomic(ctx, func(tx *runtime.Tx) { c.Map.In(tx).Put("k", 1) }))
	must(s.direct(runtime.AllowEviction()).Counter.Next(ctx))

	for i := range 100 {
		check(admin.Set(ctx, fmt.Sprint(i), make([]byte, 64<<10), time.Hour).Err())
	}
	eventually(t, "evictions are logged", true, func() bool { return log.count("evicting keys") > 0 })
	check(admin.FlushAll(ctx).Err())
	eventually(t, "ids are refused", false, refused)

	check(admin.ConfigSet(ctx, "maxmemory-policy", "allkeys-lfu").Err())
	grantsNothing(s.direct())
	check(admin.ConfigSet(ctx, "maxmemory", "0").Err())
	must(s.direct().Counter.Next(ctx))
}

// firstKeyProxy is a go-redis hook that sends each command whose first key has an odd slot to another server.
type firstKeyProxy struct{ other *redis.Client }

func (firstKeyProxy) DialHook(next redis.DialHook) redis.DialHook { return next }

func (p firstKeyProxy) takes(cmd redis.Cmder) bool {
	args, at := cmd.Args(), 1
	if strings.HasPrefix(cmd.Name(), "eval") {
		at = 3
	}
	return len(args) > at && cmd.Name() != "hello" && cmd.Name() != "client" && keyspace.Slot(fmt.Sprint(args[at]))%2 == 1
}

func (p firstKeyProxy) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if p.takes(cmd) {
			return p.other.Process(ctx, cmd)
		}
		return next(ctx, cmd)
	}
}

func (p firstKeyProxy) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) (first error) {
		for _, cmd := range cmds {
			if p.takes(cmd) {
				first = cmp.Or(first, p.other.Process(ctx, cmd))
			} else {
				first = cmp.Or(first, next(ctx, []redis.Cmder{cmd}))
			}
		}
		return first
	}
}

func TestProxyThatRoutesByFirstKey(t *testing.T) {
	parallel(t)
	defer report(t)
	s := newSite(t, standalone(t), longLease)
	rdb := redistest.Direct(t, s.top)
	rdb.AddHook(firstKeyProxy{redistest.Start(t).Client(t)})
	crowd, lone := s.over(rdb, nil), s.over(rdb, nil)
	counter := func(c *client, i int) collection.Counter {
		return collection.NewCounter(c.Client, numbered(i), collection.CounterConfig{})
	}
	var wg sync.WaitGroup
	for i := range 200 {
		wg.Go(func() {
			defer report(t)
			must(crowd.mutex(i).TryLock(ctx))
			must(counter(crowd, i).Add(ctx, 1))
		})
	}
	wg.Wait()
	for i := range 200 {
		is(t, "a second holder", done(lone.mutex(i).TryLock(ctx)).err, lock.ErrBusy)
		equal(t, "the count", must(counter(lone, i).Get(ctx)), 1)
	}

	across := func(c *client) error {
		return c.Atomic(ctx, func(tx *runtime.Tx) { counter(c, 1).In(tx).Add(1); counter(c, 2).In(tx).Add(1) })
	}
	is(t, "a first commit across slots", across(s.over(rdb, nil)), runtime.ErrCrossSlot)
	check(across(s.direct()))
}

func TestOneTimeoutCondemnsAllIdleConnections(t *testing.T) {
	parallel(t)
	defer report(t)
	s := newSite(t, standalone(t), longLease)
	rdb, proxy := redistest.Connect(t, s.top, roomyPool, func(o *redis.UniversalOptions) { o.ReadTimeout = 2 * time.Second })
	c := s.over(rdb, proxy)
	must(c.Queue.Offer(ctx, 1))
	fillPools(rdb, 20)
	proxy.Silence()
	attempts, reads := proxy.Count(redistest.Scripts), proxy.Count(redistest.Named("get"))
	must(c.Queue.Offer(ctx, 2))
	must(c.Counter.Get(ctx))
	if attempts() > 3 || reads() > 2 {
		t.Errorf("the offer took %d attempts, and the read %d", attempts(), reads())
	}
}

func TestLeaseOutlivesSilentConnections(t *testing.T) {
	parallel(t)
	defer report(t)
	const lease = 2 * keptLease // with time to reconnect, but far less than a timeout
	s := newSite(t, standalone(t), lease)
	rdb, proxy := redistest.Connect(t, s.top, roomyPool, longTimeouts)
	c, other := s.over(rdb, proxy), s.steady()
	fillPools(rdb, 20)
	must(c.Queue.Offer(ctx, 1))
	job, held := must(c.Queue.Take(ctx)), must(c.Mutex.Lock(ctx))
	proxy.Silence()
	is(t, "a rival's wait", done(other.Mutex.Lock(ctx, lock.Wait(lease+time.Second))).err, context.DeadlineExceeded)
	check(held.Unlock(ctx))
	check(job.Ack(ctx))
}

// With idle connections to spare, nothing makes go-redis ask the Sentinels again.
func TestClientThatMissesTheSwitchAsksBeforeItGivesUpAReplica(t *testing.T) {
	t.Parallel()
	run(t, "Sentinel answers", func(t *testing.T) { missSwitch(t, 0) })
	run(t, "Sentinel hangs", func(t *testing.T) { missSwitch(t, 1) })
}

func missSwitch(t *testing.T, silences int) {
	parallel(t)
	top := redistest.StartSentinel(t, redistest.WithReplicas(1))
	rdb, proxy := redistest.Connect(t, top, roomyPool, func(o *redis.UniversalOptions) { o.ReadTimeout = 2100 * time.Millisecond })
	for range 10 {
		proxy.Fail(redistest.Named("subscribe"), "ERR not heard")
	}
	s := newSite(t, top, longLease)
	c := s.over(rdb, proxy)
	must(c.Counter.Next(ctx))
	fillPools(rdb, 5)
	top.Switchover()
	for range silences {
		proxy.StallRequest(redistest.Named("sentinel"))
	}
	equal(t, "the id", must(c.Counter.Next(ctx)), 2)
	equal(t, "the count on the new primary", must(s.direct().Counter.Get(ctx)), 2)
}
