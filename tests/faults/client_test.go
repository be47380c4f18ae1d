package faults

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/workflow"
)

const (
	// shortLease is for tests in which a lease runs out.
	shortLease = 3 * time.Second

	// keptLease is for tests in which renewals must keep a lease. It survives a stall of four seconds.
	keptLease = 6 * time.Second

	// longLease is neither renewed nor over during a test.
	longLease = 20 * time.Minute

	// patience bounds waits that should be far shorter.
	patience = time.Minute
)

var ctx = context.Background()

// patient returns a context that keeps a broken wait from hanging the suite.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(ctx, patience)
	t.Cleanup(cancel)
	return ctx
}

// check ends the test on an error. See report.
func check(err error) {
	if err != nil {
		panic(failure{err, debug.Stack()})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func is(t *testing.T, what string, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("%s: got %v, want %q", what, err, target)
		}
	}
}

func isNot(t *testing.T, what string, err, target error) {
	t.Helper()
	if errors.Is(err, target) {
		t.Errorf("%s: got %v, which must not be %q", what, err, target)
	}
}

// eventually waits for probe to return want.
func eventually[T comparable](t *testing.T, what string, want T, probe func() T) {
	t.Helper()
	redistest.Eventually(t, func(context.Context) error {
		if got := probe(); got != want {
			return fmt.Errorf("%s: got %v, want %v", what, got, want)
		}
		return nil
	})
}

func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
	}
	return value
}

// background starts a call, and returns a function that waits for its results.
func background[T any](call func() (T, error)) func() (T, error) {
	var (
		value T
		err   error
		done  = make(chan struct{})
	)
	go func() {
		defer close(done)
		value, err = call()
	}()
	return func() (T, error) {
		<-done
		return value, err
	}
}

// site is one prefix on a deployment: the clients of a site see the same objects.
type site struct {
	t      *testing.T
	top    redistest.Topology
	prefix string
	lease  time.Duration
	quorum []string
	tweaks []func(*redis.UniversalOptions)
}

var sites atomic.Int64

func newSite(t *testing.T, top redistest.Topology, lease time.Duration) *site {
	return &site{t: t, top: top, prefix: fmt.Sprintf("shop:%dx", sites.Add(1)), lease: lease}
}

// key returns a key in the slot of the site's objects.
func (s *site) key() string { return "{@" + slotName(s.prefix) + "}" }

func slotName(prefix string) string { return prefix[len("shop:"):] }

// client has one object of every kind, as a generated Store would.
type client struct {
	*runtime.Client
	proxy *redistest.Proxy
	slot  string
	lease time.Duration

	Mutex, Other lock.Mutex
	RW           lock.RWMutex
	Semaphore    lock.Semaphore
	Latch        lock.Latch
	Quorum       lock.QuorumMutex
	Redisson     lock.RedissonMutex

	Limiter limit.Limiter

	Map          collection.NumericMap[string, int64]
	Cached       collection.NumericMap[string, int64]
	Sorted       collection.SortedSet[int64, int64]
	Bucket       collection.Bucket[int64]
	List         collection.List[int64]
	Set          collection.Set[int64]
	Counter, IDs collection.Counter
	Geo          collection.Geo[string]
	Bitmap       collection.Bitmap
	HLL, Source  collection.HyperLogLog[int64]

	Queue queue.Delayed[int64]
	Jobs  queue.Jobs[int64, int64]
	Topic queue.Topic[int64]
	Live  queue.Broadcast[int64]

	Retained queue.RetainedTopic[int64]
	Flow     workflow.Workflow[int64, int64, workflow.Run]
	Signal   workflow.Sender[int64]
}

const permits = 3

func newClient(rdb redis.UniversalClient, prefix string, lease time.Duration, opts ...runtime.Option) *client {
	// Unless a test says otherwise, calls outlast an election on a slow machine.
	rt := must(runtime.New(rdb, append([]runtime.Option{runtime.Prefix(prefix), runtime.RetryFor(patience)}, opts...)...))
	c := &client{Client: rt, slot: slotName(prefix), lease: lease}
	locks := lock.Config{Lease: lease}
	c.Mutex, c.Other = lock.NewMutex(rt, c.name("Mutex"), locks), lock.NewMutex(rt, c.name("Other"), locks)
	c.RW = lock.NewRWMutex(rt, c.name("RW"), locks)
	c.Semaphore = lock.NewSemaphore(rt, c.name("Semaphore"), permits, locks)
	c.Latch = lock.NewLatch(rt, c.name("Latch"), lock.LatchConfig{})
	c.Quorum = lock.NewQuorumMutex(rt, runtime.Name{Object: "Quorum"}, locks)
	c.Redisson = lock.NewRedissonMutex(rt, runtime.Name{Object: "Redisson"}, prefix+":java:{@"+c.slot+"}", locks)

	c.Limiter = limit.NewLimiter(rt, c.name("Limiter"), limit.Config{Limits: []limit.Rate{limit.Per(quota, 24*time.Hour)}})

	c.Map = collection.NewNumericMap[string](rt, c.name("Map"), collection.Config[int64]{})
	c.Cached = collection.NewNumericMap[string](rt, c.name("Cached"), cached)
	c.Sorted = collection.NewSortedSet[int64, int64](rt, c.name("Sorted"), collection.SortedSetConfig{TTL: 3 * time.Hour})
	c.Bucket = collection.NewBucket(rt, c.name("Bucket"), collection.Config[int64]{})
	c.List = collection.NewList(rt, c.name("List"), collection.ListConfig[int64]{})
	c.Set = collection.NewSet[int64](rt, c.name("Set"), collection.SetConfig{})
	c.Counter = collection.NewCounter(rt, c.name("Counter"), collection.CounterConfig{})
	c.IDs = collection.NewCounter(rt, c.name("Counter"), collection.CounterConfig{Block: 100})
	c.Geo = collection.NewGeo[string](rt, c.name("Geo"), collection.GeoConfig{})
	c.Bitmap = collection.NewBitmap(rt, c.name("Bitmap"), collection.BitmapConfig{})
	c.HLL, c.Source = collection.NewHyperLogLog[int64](rt, c.name("HLL"), collection.HyperLogLogConfig{}), collection.NewHyperLogLog[int64](rt, c.name("Source"), collection.HyperLogLogConfig{})

	queues := queue.Config[int64]{Lease: lease, Backoff: queue.NoBackoff, MaxAttempts: 1000}
	c.Queue = queue.NewDelayed(rt, c.name("Queue"), queues)
	jobs := queues
	jobs.Batches = true
	c.Jobs = queue.NewJobs[int64, int64](rt, c.name("Jobs"), jobs)
	topics := queues
	topics.Groups = []string{"a", "b"}
	c.Topic = queue.NewTopic(rt, c.name("Topic"), topics)
	topics.Groups, topics.Retain = []string{"a"}, time.Hour
	c.Retained = queue.NewRetainedTopic(rt, c.name("Retained"), topics)
	c.Live = queue.NewBroadcast(rt, runtime.Name{Object: "Live"}, queue.BroadcastConfig[int64]{})
	c.Flow = newFlow(c)
	c.Signal = workflow.NewSender[int64](c.Flow, "Go")
	return c
}

func (c *client) name(object string) runtime.Name { return runtime.Name{Object: object, Slot: c.slot} }

// numbered returns one of many names, which are spread over the slots of a cluster.
func numbered(i int) runtime.Name {
	return runtime.Name{Object: "Many", Params: []runtime.Param{runtime.ParamOf("n", i)}}
}

func (c *client) mutex(i int) lock.Mutex {
	return lock.NewMutex(c.Client, numbered(i), lock.Config{Lease: c.lease})
}

// connect returns a client with a proxy of its own.
func (s *site) connect(opts ...runtime.Option) *client {
	rdb, proxy := redistest.Connect(s.t, s.top, s.tweaks...)
	return s.over(rdb, proxy, opts...)
}

// direct returns a client that no fault is aimed at.
func (s *site) direct(opts ...runtime.Option) *client {
	return s.over(redistest.Direct(s.t, s.top, s.tweaks...), nil, opts...)
}

// steady is direct with leases that no stall of the machine can end.
func (s *site) steady() *client {
	long := *s
	long.lease = longLease
	return long.direct()
}

func (s *site) over(rdb redis.UniversalClient, proxy *redistest.Proxy, opts ...runtime.Option) *client {
	if s.quorum != nil {
		members := quorumOf(s.quorum, proxy)
		for _, member := range members {
			s.t.Cleanup(func() { _ = member.Close() })
		}
		opts = append(opts, runtime.Quorum(members...))
	}
	c := newClient(rdb, s.prefix, s.lease, opts...)
	c.proxy = proxy
	s.t.Cleanup(func() {
		if proxy != nil {
			proxy.Heal()
		}
		_ = c.Close() // the servers may be gone by now
	})
	return c
}

func quorumOf(addrs []string, proxy *redistest.Proxy) (members []redis.UniversalClient) {
	for _, addr := range addrs {
		options := &redis.Options{Addr: addr}
		if proxy != nil {
			options.Dialer = proxy.Dial
		}
		members = append(members, redis.NewClient(options))
	}
	return members
}
