package faults

import (
	"context"
	"errors"
	"fmt"
	goruntime "runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

// runtimeGoroutines returns the stacks of the goroutines that are in rgen's runtime, or came from it.
func runtimeGoroutines() (stacks []string) {
	buf := make([]byte, 16<<20)
	for stack := range strings.SplitSeq(string(buf[:goruntime.Stack(buf, true)]), "\n\n") {
		if strings.Contains(stack, "rgen/runtime") {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

func TestCloseLeavesNothing(t *testing.T) {
	inTurn(t, func(t *testing.T, top redistest.Topology) {
		quorum := quorumServers(t)
		defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
		run(t, "busy client", func(t *testing.T) {
			s := newSite(t, top, longLease)
			s.quorum = quorum
			c := s.connect()
			var (
				held    []context.Context
				waiting sync.WaitGroup
			)
			for _, take := range []taker{takeWriter, takePermits, takeBoth, takeRedisson, takeQuorum} {
				h := must(take(patient(t), c))
				held = append(held, h.Context())
				waiting.Go(func() {
					<-h.Context().Done()
					is(t, "Unlock", h.Unlock(ctx), runtime.ErrClosed)
				})
				waiting.Go(func() { is(t, "a wait for a lock", done(take(ctx, c)).err, runtime.ErrClosed) })
			}
			must(c.Queue.Offer(ctx, 1))
			held = append(held, must(c.Queue.Take(patient(t))).Context())
			messages := c.Live.Subscribe(ctx)
			waiting.Go(func() {
				for _, err := range messages {
					is(t, "Subscribe", err, runtime.ErrClosed)
				}
			})
			waiting.Go(func() {
				is(t, "Consume", c.Topic.Group("a").Consume(ctx, ignore, queue.Concurrency(4)), runtime.ErrClosed)
			})
			eventually(t, "waiters", 3, func() int { return waiters(c) })

			check(c.Close())
			waiting.Wait()
			for _, ctx := range held {
				is(t, "a hold's context", context.Cause(ctx), runtime.ErrClosed)
			}
			eventually(t, "goroutines, with go-redis still open", "", func() string { return strings.Join(runtimeGoroutines(), "\n\n") })
			eventually(t, "subscriber connections", 0, func() int { return c.proxy.Connections().PubSub })
			other := s.direct()
			equal(t, "holds", allHolds(other), 0)
			equal(t, "waiters", waiters(other), 0)
			equal(t, "the message is back", counts(other.Queue.Queue), [4]int{0: 1})
		})
	})
}

func TestCloseReturnsWithRedisBlackHoled(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		c := newSite(t, top, longLease).connect()
		l := must(c.Mutex.Lock(ctx))
		context.AfterFunc(l.Context(), func() { _ = l.Unlock(ctx) })
		c.proxy.BlackHole()
		closed := deadline(t, 3*time.Second+prompt, "Close")
		is(t, "Close", c.Close(), runtime.ErrUnavailable)
		closed()
		is(t, "the hold's context", context.Cause(l.Context()), lock.ErrLost)
	})
}

func TestNothingGrowsWithTheNumberOfNames(t *testing.T) {
	inTurn(t, func(t *testing.T, top redistest.Topology) {
		const names, bytesEach = 500, 128
		s := newSite(t, top, longLease)
		s.tweaks = append(s.tweaks, func(o *redis.UniversalOptions) { o.PoolSize = 2 })
		c := s.connect()
		use := func(i int) error {
			name := numbered(i)
			l, err := c.mutex(i).Lock(ctx)
			if err != nil {
				return err
			}
			q := queue.New(c.Client, name, queue.Config[int64]{Lease: longLease})
			take := background(func() (*queue.Delivery[int64], error) { return q.Take(ctx) })
			if _, err := q.Offer(ctx, 1); err != nil {
				return err
			}
			d, err := take()
			if err != nil {
				return err
			}
			m := collection.NewMap[int](c.Client, name, collection.Config[int64]{TTL: time.Hour})
			return errors.Join(d.Ack(ctx), done(m.GetOrLoad(ctx, i, nine)).err, m.Clear(ctx), l.Unlock(ctx))
		}
		measure := func(from int) (heap int64, goroutines, connections int) {
			each(t, names, func(i int) error { return use(from + i) })
			eventually(t, "channels", 1, s.channels)
			var stats goruntime.MemStats
			goruntime.GC()
			goruntime.GC() // empties the sync.Pools
			goruntime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc), len(runtimeGoroutines()), c.proxy.Connections().Open
		}
		// Pools and buffers settle after a round or two. A leak grows in every round.
		heap, goroutines, connections := measure(0)
		for round := 1; ; round++ {
			h, g, n := measure(round * names)
			if h-heap <= names*bytesEach && g <= goroutines && n <= connections {
				break
			}
			t.Logf("%d more names took %d bytes, %d goroutines and %d connections", names, h-heap, g-goroutines, n-connections)
			if heap, goroutines, connections = h, g, n; round == 6 {
				t.Fatal("it keeps growing")
			}
		}
		equal(t, "keys", s.keys(), 0)
	})
}

// commandsPerScript returns how many commands Redis ran, on average, for each script of a call.
func commandsPerScript(rdb *redis.Client, call func()) int {
	check(rdb.ConfigResetStat(ctx).Err())
	call()
	var commands, scripts int
	for name, stats := range must(rdb.InfoMap(ctx, "commandstats").Result())["Commandstats"] {
		text, _, _ := strings.Cut(strings.TrimPrefix(stats, "calls="), ",")
		if commands += must(strconv.Atoi(text)); name == "cmdstat_evalsha" {
			scripts = must(strconv.Atoi(text))
		}
	}
	return commands / max(scripts, 1)
}

func TestScriptWorkDoesNotGrowWithTheBacklog(t *testing.T) {
	defer report(t)
	server := redistest.Start(t)
	rdb := server.Client(t)
	// age makes everything in the site's sorted sets of that name long overdue.
	age := func(s *site, suffix string) {
		keys := must(rdb.Keys(ctx, s.prefix+":*"+suffix).Result())
		equal(t, "sorted sets named "+suffix, len(keys), 1)
		check(rdb.ZUnionStore(ctx, keys[0], &redis.ZStore{Keys: keys, Weights: []float64{1e-6}}).Err())
	}
	use := func(c *client) {
		must(c.Queue.Offer(ctx, 1, queue.ID("x")))
		must(c.Queue.Cancel(ctx, "x"))
		must(c.Queue.Stats(ctx))
		check(must(c.Queue.Take(ctx)).Nack(ctx, errHandler))
		check(must(c.Queue.Take(ctx)).Ack(ctx))
	}
	fill := func(c *client, n int) { must(c.Queue.OfferAll(ctx, make([]int64, n))) }
	leaseAll := func(c *client, n int) (ds []*queue.Delivery[int64]) {
		for fill(c, n); len(ds) < n; {
			ds = append(ds, must(c.Queue.PollN(ctx, n))...)
		}
		return ds
	}
	for name, prepare := range map[string]func(s *site, c *client, n int) (call func()){
		"ready messages": func(_ *site, c *client, n int) func() {
			fill(c, n)
			return func() { use(c) }
		},
		"messages that fall due together": func(s *site, c *client, n int) func() {
			each(t, n, func(int) error { return done(c.Queue.Schedule(ctx, 1, time.Hour)).err })
			age(s, "/pending")
			return func() { use(c) }
		},
		"expired leases": func(s *site, c *client, n int) func() {
			leaseAll(c, n)
			age(s, "/leased")
			return func() { use(c) }
		},
		"dead letters": func(_ *site, c *client, n int) func() {
			ds := leaseAll(c, n)
			each(t, n, func(i int) error { return ds[i].Nack(ctx, queue.Permanent(errHandler)) })
			return func() { equal(t, "purged", must(c.Queue.PurgeDead(ctx)), n) }
		},
		"expired permits": func(s *site, c *client, n int) func() {
			sem := lock.NewSemaphore(c.Client, c.name("Wide"), n, lock.Config{Lease: longLease})
			each(t, n, func(int) error { return done(sem.Acquire(ctx)).err })
			age(s, "/holders")
			return func() { must(sem.TryAcquire(ctx)) }
		},
		"expired entries": func(s *site, c *client, n int) func() {
			entries := map[string]int64{}
			for i := range n {
				entries[fmt.Sprint(i)] = 1
			}
			check(errors.Join(c.Map.Put(ctx, "lasts", 1), c.Map.PutAll(ctx, entries, collection.TTL(time.Hour))))
			age(s, "/expiry")
			return func() {
				check(c.Map.Put(ctx, "x", 1, collection.TTL(time.Hour)))
				must(c.Map.Len(ctx))
				check(c.Map.Clear(ctx))
			}
		},
	} {
		work := func(n int) int {
			s := newSite(t, server, longLease)
			c := s.direct()
			return commandsPerScript(rdb, prepare(s, c, n))
		}
		if few, many := work(300), work(3000); few == 0 || many > few*3/2+5 {
			t.Errorf("%s: a script runs %d commands with 300, and %d with 3,000", name, few, many)
		}
	}
}
