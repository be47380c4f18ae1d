package faults

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
)

// logbook is a client's log.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logbook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logbook) option() runtime.Option {
	return runtime.Logger(slog.New(slog.NewTextHandler(b, nil)))
}

func (b *logbook) count(text string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Count(b.text.String(), text)
}

const gaveUpReplica = "a replica has stopped confirming"

// ledger keeps clients with default settings busy, and notes outside Redis all that they are told.
type ledger struct {
	*site
	log     logbook
	clients []*client
	rounds  []*atomic.Int64

	inside, increments, offers atomic.Int64
	offered, ids               sync.Map
}

func newLedger(t *testing.T, top redistest.Topology) *ledger {
	return &ledger{site: newSite(t, top, 30*time.Second)}
}

// during runs operate under load. No call may fail, and nothing that was confirmed may be lost or doubled.
func (l *ledger) during(operate func()) {
	for range 2 {
		l.clients = append(l.clients, l.connect(runtime.RetryFor(10*time.Second), l.log.option()))
	}
	held := must(l.clients[0].Other.Lock(ctx))
	working, stop := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	for _, c := range l.clients {
		for _, step := range []func(*client){l.increment, l.increment, l.offer, l.takeID} {
			rounds := new(atomic.Int64)
			l.rounds = append(l.rounds, rounds)
			wg.Go(func() {
				defer report(l.t)
				for ; working.Err() == nil; time.Sleep(10 * time.Millisecond) {
					step(c)
					rounds.Add(1)
				}
			})
		}
	}
	l.progress()
	operate()
	l.progress()
	stop()
	wg.Wait()
	check(held.Unlock(ctx))
	l.audit(l.clients[0])
}

// progress waits until every worker has done some more.
func (l *ledger) progress() {
	for _, rounds := range l.rounds {
		before := rounds.Load()
		eventually(l.t, "a worker goes on", true, func() bool { return rounds.Load() > before+3 || l.t.Failed() })
	}
}

// increment has nothing but the lock to keep it from losing an update.
func (l *ledger) increment(c *client) {
	lease := must(c.Mutex.Lock(ctx))
	if l.inside.Add(1) > 1 {
		l.t.Error("the lock is held twice")
	}
	n, _, err := c.Map.Get(ctx, "n")
	check(err)
	check(c.Map.Put(ctx, "n", n+1))
	l.increments.Add(1)
	l.inside.Add(-1)
	check(lease.Unlock(ctx))
}

func (l *ledger) offer(c *client) {
	n := l.offers.Add(1)
	must(c.Queue.Offer(ctx, n))
	l.offered.Store(n, nil)
}

func (l *ledger) takeID(c *client) {
	id := must(c.Counter.Next(ctx))
	if _, repeated := l.ids.LoadOrStore(id, nil); repeated {
		l.t.Errorf("the id %d was given twice", id)
	}
}

func (l *ledger) audit(c *client) {
	n, _, err := c.Map.Get(ctx, "n")
	equal(l.t, "increments under the lock", must(n, err), l.increments.Load())
	for must(c.Queue.Stats(ctx)).Ready > 0 {
		for _, d := range must(c.Queue.PollN(ctx, 500)) {
			if _, ok := l.offered.LoadAndDelete(d.Value); !ok {
				l.t.Errorf("the message %d is there twice", d.Value)
			}
		}
	}
	lost := 0
	for range l.offered.Range {
		lost++
	}
	equal(l.t, "confirmed offers that are lost", lost, 0)
}

// operations are what operators do to healthy servers. Each may be repeated for as long as again says.
var operations = map[string]func(t *testing.T, again func() bool){
	"sentinel failover, one replica":  sentinelFailover(1),
	"sentinel failover, two replicas": sentinelFailover(2),
	"cluster failover, one replica":   clusterFailover(1),
	"cluster failover, two replicas":  clusterFailover(2),
	"a replica restarts":              restartReplica,
	"a replica lags":                  lagReplica,
	"the endpoint moves":              moveEndpoint,
	"the old primary is not demoted":  moveEndpointOnly,
}

func TestOperatorsLoseNothing(t *testing.T) {
	t.Parallel()
	for name, operation := range operations {
		run(t, name, func(t *testing.T) {
			parallel(t)
			operation(t, func() bool { return false })
		})
	}
}

func sentinelFailover(replicas int) func(*testing.T, func() bool) {
	return func(t *testing.T, again func() bool) {
		top := redistest.StartSentinel(t, redistest.WithReplicas(replicas))
		l := newLedger(t, top)
		l.during(func() {
			for top.Switchover(); again(); top.Switchover() {
				eventually(t, "replicas", replicas, func() int { return len(redistest.Replicas(top, top.Primary())) })
				l.awaitReplicas(replicas)
			}
		})
	}
}

func clusterFailover(replicas int) func(*testing.T, func() bool) {
	return func(t *testing.T, again func() bool) {
		top := redistest.StartCluster(t, redistest.WithReplicas(replicas))
		l := newLedger(t, steadied(t, top))
		l.tweaks = append(l.tweaks, func(o *redis.UniversalOptions) { o.ReadOnly = true })
		l.during(func() {
			// Once at most, since a cluster will not replace the same primary again within two node timeouts.
			if top.Switchover(l.key()); again() {
				l.awaitReplicas(replicas)
				top.Switchover(l.key())
			}
		})
	}
}

// awaitReplicas waits until every client's writes wait for so many replicas.
func (l *ledger) awaitReplicas(n int) {
	for _, c := range l.clients {
		waits := c.proxy.Count(func(c redistest.Command) bool { return c.Name() == "wait" && c[1] == fmt.Sprint(n) })
		eventually(l.t, "writes wait for the replicas", true, func() bool { return waits() > 0 })
	}
	redistest.AwaitReplication(l.t, l.top)
	l.progress()
}

// outlast waits until both clients have given up a replica.
func (l *ledger) outlast(trouble func()) {
	before := l.log.count(gaveUpReplica)
	trouble()
	eventually(l.t, "clients that have given up the replica", len(l.clients), func() int { return l.log.count(gaveUpReplica) - before })
	l.progress()
}

func restartReplica(t *testing.T, _ func() bool) {
	primary := redistest.Start(t)
	replica := primary.AddReplicas(1)[0]
	l := newLedger(t, primary)
	l.during(func() {
		l.outlast(replica.Kill)
		replica.Restart()
		l.awaitReplicas(1)
	})
}

// A replica that is frozen stays online in INFO for a minute, and must hold up writes only once.
func lagReplica(t *testing.T, _ func() bool) {
	primary := redistest.Start(t)
	replicas := primary.AddReplicas(2)
	l := newLedger(t, primary)
	l.during(func() {
		l.outlast(replicas[0].Pause)
		c := l.clients[0]
		surveys := c.proxy.Count(redistest.Named("info"))
		forBoth := c.proxy.Count(func(c redistest.Command) bool { return c.Name() == "wait" && c[1] == "2" })
		eventually(t, "more surveys", true, func() bool { return surveys() > 2 })
		equal(t, "waits for the frozen replica", forBoth(), 0)
		replicas[0].Resume()
		l.awaitReplicas(2)
	})
}

// The old primary lives on as a replica that gets nothing, and the clients' connections to it stay open.
func moveEndpoint(t *testing.T, _ func() bool) {
	old := redistest.Start(t)
	next := old.AddReplicas(1)[0]
	l := newLedger(t, old)
	l.during(func() {
		for _, c := range l.clients {
			c.proxy.Move(old.Addr(), next.Addr())
		}
		check(next.Client(t).Do(ctx, "replicaof", "no", "one").Err())
		demote(t, old)
		check(old.Client(t).Do(ctx, "client", "kill", "type", "pubsub").Err()) // or each hand-off would take a second
	})
}

// Connections that are busy when the client checks the address still lead to a server that takes writes.
func moveEndpointOnly(t *testing.T, _ func() bool) {
	old := redistest.Start(t)
	next := old.AddReplicas(1)[0]
	l := newLedger(t, old)
	l.during(func() {
		l.outlast(func() {
			for _, c := range l.clients {
				c.proxy.Move(old.Addr(), next.Addr())
			}
			check(next.Client(t).Do(ctx, "replicaof", "no", "one").Err())
			check(old.Client(t).Do(ctx, "client", "kill", "type", "pubsub").Err())
		})
	})
}

// demote makes a server the replica of a primary that never answers.
func demote(t *testing.T, server *redistest.Server) {
	silent := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = silent.Close() })
	check(server.Client(t).Do(ctx, "replicaof", "127.0.0.1", silent.Addr().(*net.TCPAddr).Port).Err())
}

func TestSoakOperators(t *testing.T) {
	if os.Getenv("RGEN_SOAK") == "" {
		t.Skip("TestOperatorsLoseNothing is the short form")
	}
	t.Parallel()
	for name, operation := range operations {
		run(t, name, func(t *testing.T) {
			parallel(t)
			soak(t, func(t *testing.T, _ uint64, _ func()) {
				end := time.Now().Add(40 * time.Second)
				operation(t, func() bool { return time.Now().Before(end) && !t.Failed() })
			})
		})
	}
}
