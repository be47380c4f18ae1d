package faults

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	runs "github.com/rgen/rgen/internal/engine/journal"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

// bench runs writes one after the other over the same connections, each under a new prefix.
type bench struct {
	t          *testing.T
	top        redistest.Topology
	rdb, plain redis.UniversalClient
	proxy      *redistest.Proxy
	opts       []runtime.Option
}

func newBench(t *testing.T, top redistest.Topology, tweaks ...func(*redis.UniversalOptions)) *bench {
	b := &bench{t: t, top: top, plain: redistest.Direct(t, top, longTimeouts)}
	b.rdb, b.proxy = redistest.Connect(t, top, slices.Insert(tweaks, 0, longTimeouts)...)
	return b
}

// longTimeouts keeps a stall of the machine from looking like a fault, which RetryFor(0) would not retry.
func longTimeouts(o *redis.UniversalOptions) {
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = patience, patience, patience
}

// fixture is one write, ready to be called.
type fixture struct {
	*client
	write
	t       *testing.T
	ctx     context.Context
	prefix  string
	server  *redis.Client // has all of the prefix's keys
	witness *client
	observe func(*client) any

	hold     hold
	delivery *queue.Delivery[int64]
	failure  *queue.Delivery[queue.Failure[int64]]
	letter   queue.DeadLetter[int64]
	pass     runs.Pass
	read     *runs.Journal // by that pass
}

// turns keeps the benches, which never sleep, from starving the leases of the tests beside them.
var turns = make(chan struct{}, 4)

// eachWrite runs test for every write. Each call of fresh gives a new fixture.
//
// Sentinel differs from one server only in how a client connects, so there the first write of a
// family stands for the rest.
func (b *bench) eachWrite(test func(t *testing.T, w write, fresh func() *fixture)) {
	for _, fam := range families {
		writes := fam.writes
		if _, ok := b.top.(*redistest.Sentinel); ok {
			writes = writes[:1]
		}
		for _, w := range writes {
			run(b.t, w.name, func(t *testing.T) {
				turns <- struct{}{}
				defer func() { <-turns }()
				test(t, w, func() *fixture {
					s := newSite(t, b.top, longLease)
					f := &fixture{
						client: s.over(b.rdb, b.proxy, b.opts...), witness: s.over(b.plain, nil), write: w,
						t: t, ctx: patient(t), prefix: s.prefix, server: b.serverOf(s.key()), observe: fam.state,
					}
					if fam.given != nil {
						fam.given(f)
					}
					return f
				})
			})
		}
	}
}

func (b *bench) serverOf(key string) *redis.Client {
	if c, ok := b.plain.(*redis.ClusterClient); ok {
		return must(c.MasterForKey(ctx, key))
	}
	return b.plain.(*redis.Client)
}

func (w write) steps() int {
	if w.traits&twoSteps != 0 {
		return 2
	}
	return 1
}

// request matches the write's request of that number, from 0, and no other.
func (f *fixture) request(step int) redistest.Match {
	recorded := redistest.Containing(f.prefix + ":v1:resend:")
	return func(c redistest.Command) bool {
		if !recorded(c) {
			return false
		}
		step--
		return step == -1
	}
}

// startInto begins the write, and returns once the trap has caught it.
func (f *fixture) startInto(trap *redistest.Trap) (wait func() outcome) {
	f.t.Helper()
	ended := make(chan outcome, 1)
	go func() { ended <- f.call(f) }()
	select {
	case <-trap.Sprung():
	case got := <-ended:
		f.t.Fatalf("the write ended before the trap caught it, with the error %v", got.err)
	}
	return func() outcome { return <-ended }
}

func (f *fixture) seen() string       { return strings.TrimSpace(fmt.Sprint(f.observe(f.witness))) }
func (f *fixture) snapshot() snapshot { return takeSnapshot(f.server, f.prefix) }

// succeeded checks that the write gave its true result and had one effect.
func (f *fixture) succeeded(got outcome) {
	f.t.Helper()
	equal(f.t, "error", got.err, nil)
	equal(f.t, "result", got.result, f.result)
	equal(f.t, "state", f.seen(), f.state)
}

func (f *fixture) unchanged(since snapshot) {
	f.t.Helper()
	equal(f.t, "what Redis holds", f.snapshot().String(), since.String())
}

func (f *fixture) reentrant() lock.Mutex {
	return lock.NewMutex(f.Client, f.client.name("Mutex"), lock.Config{Lease: longLease, Reentrant: true})
}

// bareTopic is Topic without the groups of a schema, each of which would be a request of its own.
func (f *fixture) bareTopic() queue.Topic[int64] {
	return queue.NewTopic(f.Client, f.client.name("Topic"), queue.Config[int64]{})
}

func (f *fixture) route() *queuestore.Queue {
	return must(queuestore.Resolve((*core.Client)(f.Client), f.bareTopic().Topic()))
}

// leaveOrphans leaves four locks held by a client that is gone.
func (f *fixture) leaveOrphans() {
	held := []hold{must(f.Mutex.Lock(ctx)), must(f.RW.RLock(ctx)), must(f.Semaphore.Acquire(ctx)), must(f.Redisson.Lock(ctx))}
	before := f.snapshot()
	for _, h := range held {
		check(h.Unlock(ctx))
	}
	before.restore(f.server, f.prefix)
}

// fillQueue leaves two messages ready, and one each delayed, leased and dead.
func (f *fixture) fillQueue() {
	must(f.Queue.OfferAll(ctx, []int64{1, 2, 3, 4}))
	must(f.Queue.Schedule(ctx, 5, time.Hour, queue.ID("later")))
	check(must(f.Queue.Take(f.ctx)).Nack(ctx, queue.Permanent(errHandler)))
	f.delivery, f.letter = must(f.Queue.Take(f.ctx)), all(f.Queue.DeadLetters(ctx))[0]
}

// fillHistory leaves two messages in the history, of which one is still ready.
func (f *fixture) fillHistory() {
	check(f.Retained.Publish(ctx, 1))
	check(f.Retained.Publish(ctx, 2))
	check(must(f.Retained.Group("a").Take(f.ctx)).Ack(ctx))
}

// readNames are the methods that only read, return at once, and take any small numbers as arguments.
var readNames = strings.Fields(`
	All Around At Available Contains Count DeadLetters Distance Get GetAll Groups Info Job Len ListBatches Position Range RangeByRank RangeByScore Rank Score Top Stats TTL Usage`)

func TestEveryMutatingCallIsInTheTable(t *testing.T) {
	t.Parallel()
	covered := slices.Concat(readNames, strings.Fields(`
		Result Status Peek Search Subscribe Wait
		Do RDo Consume Work
		QuorumMutex.Lock QuorumMutex.TryLock QuorumMutex.ForceUnlock Broadcast.Publish`)) // other reads; made of other calls; with tests of their own
	for _, fam := range families {
		for _, w := range fam.writes {
			covered = append(covered, strings.Fields(w.name)[0])
		}
	}
	types := []reflect.Type{
		reflect.TypeFor[lock.Lease](), reflect.TypeFor[lock.Hold](), reflect.TypeFor[lock.Multi](),
		reflect.TypeFor[queue.Delivery[int64]](), reflect.TypeFor[queue.Batch[int64]](), reflect.TypeFor[runtime.Client](),
	}
	for field := range reflect.TypeFor[client]().Fields() {
		if field.IsExported() && !field.Anonymous {
			types = append(types, field.Type)
		}
	}
	for _, typ := range types {
		kind, _, _ := strings.Cut(typ.Name(), "[")
		for m := range reflect.PointerTo(typ).Methods() {
			if _, promoted := reflect.TypeFor[queue.Delayed[int64]]().MethodByName(m.Name); promoted && kind == "Jobs" {
				continue
			}
			remote := m.Type.NumIn() > 1 && m.Type.In(1) == reflect.TypeFor[context.Context]()
			if remote && !slices.Contains(covered, m.Name) && !slices.Contains(covered, kind+"."+m.Name) {
				t.Errorf("%s.%s is neither in families nor known as a read", kind, m.Name)
			}
		}
	}
}
