package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
)

const (
	stormClients = 3

	// stormLease is short enough for the faults to outlast it.
	stormLease = 2 * time.Second
)

// workload is random calls on one kind of object, and the check of their history.
type workload interface {
	// step makes a few calls and records them. It returns an error unless it got something done.
	step(w *worker) error
	// verify is called when all workers and their clients have ended.
	verify(t *testing.T, s *site)
}

// worker runs one workload on one client.
type worker struct {
	*client
	*rand.Rand
	t        *testing.T
	ctx      context.Context
	plain    redis.UniversalClient // has no faults
	progress atomic.Int64
	failed   int // steps in a row
}

var epoch = time.Now()

// now is the clock of all histories.
func now() int64 { return int64(time.Since(epoch)) }

func (w *worker) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }

// allow stretches a time limit after failed steps, so that even a starved machine gets one done.
func (w *worker) allow(d time.Duration) time.Duration { return d * time.Duration(1+min(w.failed, 4)) }

// bounded returns a context for one call. Some end while it is in flight.
func (w *worker) bounded() (context.Context, context.CancelFunc) {
	if w.IntN(10) == 0 {
		return context.WithTimeout(w.ctx, w.upTo(10*time.Millisecond))
	}
	return context.WithTimeout(w.ctx, w.allow(3*stormLease))
}

// work keeps a hold or a delivery for a while, and returns the last time at which it was certainly
// live, or zero. Now and then the work outlasts a lease.
func (w *worker) work(held context.Context) (live int64) {
	d := w.upTo(10 * time.Millisecond)
	if w.IntN(25) == 0 {
		d = w.upTo(2 * stormLease)
	}
	for began := time.Now(); ; time.Sleep(min(d, 20*time.Millisecond)) {
		at := now()
		if held.Err() != nil {
			return live
		}
		if live = at; time.Since(began) >= d {
			return live
		}
	}
}

// expected are the errors that faults and rivals may cause.
var expected = []error{
	context.Canceled, context.DeadlineExceeded, runtime.ErrUnavailable, runtime.ErrNotReplicated,
	lock.ErrBusy, lock.ErrLost, queue.ErrLost,
}

// storm runs the workloads on several clients, whose connections suffer random faults until during
// returns. Every worker must then recover by itself, and every history must be sound.
func storm(s *site, seed uint64, workloads []workload, during func(), opts ...runtime.Option) {
	t := s.t
	t.Logf("seed %d", seed)
	s.tweaks = append(s.tweaks, func(o *redis.UniversalOptions) { o.ReadTimeout = 2 * time.Second })
	plain := redistest.Direct(t, s.top)
	working, stop := context.WithCancel(ctx)
	raging, calm := context.WithCancel(working)
	var (
		clients []*client
		workers []*worker
		wg      sync.WaitGroup
	)
	defer wg.Wait()
	defer stop()
	defer calm()
	for i := range stormClients {
		// One client gives up early, so that some outcomes stay unknown.
		c := s.connect(append(opts, runtime.RetryFor([]time.Duration{0, 10 * time.Second}[min(i, 1)]))...)
		clients = append(clients, c)
		for _, load := range workloads {
			w := &worker{client: c, Rand: rand.New(rand.NewPCG(seed, uint64(len(workers)))), t: t, ctx: working, plain: plain}
			workers = append(workers, w)
			wg.Go(func() { w.run(load) })
		}
	}

	recovered := func() {
		for i, w := range workers {
			before := w.progress.Load()
			eventually(t, fmt.Sprintf("%T gets work done", workloads[i%len(workloads)]), true, func() bool { return w.progress.Load() > before })
		}
	}
	recovered()
	for i, c := range clients {
		wg.Go(func() { disturb(raging, c.proxy, rand.New(rand.NewPCG(^seed, uint64(i)))) })
	}
	during()
	calm()
	recovered()
	stop()
	wg.Wait()
	for _, c := range clients {
		_ = c.Close() // what it cannot give back expires
	}
	for _, load := range workloads {
		load.verify(t, s)
	}
}

func (w *worker) run(load workload) {
	for w.ctx.Err() == nil {
		err := load.step(w)
		if w.failed++; err == nil {
			w.failed = 0
			w.progress.Add(1)
		} else if !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
			w.t.Errorf("%T: %v", load, err)
		}
		time.Sleep(w.upTo(40 * time.Millisecond))
	}
}

// disturb injects one fault after another until ctx ends.
func disturb(ctx context.Context, p *redistest.Proxy, random *rand.Rand) {
	pause := func(limit time.Duration) {
		select {
		case <-time.After(time.Duration(random.Int64N(int64(limit)))):
		case <-ctx.Done():
		}
	}
	writes := redistest.Containing(":resend:")
	traps := []func(redistest.Match) *redistest.Trap{
		p.DropReply, p.DropReply, p.DropRequest, p.HoldRequest, p.HoldRequest, p.StallRequest, p.StallReply,
		func(m redistest.Match) *redistest.Trap { return p.Fail(m, "LOADING not yet") },
	}
	conditions := []func(){
		p.Cut, p.CutPubSub, p.Refuse, p.BlackHole, p.Stall, p.DropMessages, p.BlackHolePubSub,
		func() { p.Delay(30 * time.Millisecond) },
	}
	for ctx.Err() == nil {
		if random.IntN(3) > 0 {
			trap := traps[random.IntN(len(traps))](writes)
			pause(200 * time.Millisecond)
			trap.Release()
			continue
		}
		conditions[random.IntN(len(conditions))]()
		if random.IntN(4) == 0 {
			pause(2 * stormLease)
		}
		pause(200 * time.Millisecond)
		p.Heal()
		pause(300 * time.Millisecond)
	}
}

func allWorkloads() []workload {
	return []workload{
		new(mutexLoad), new(locksLoad), new(queueLoad), new(schedulingLoad), new(jobLoad), new(debounceLoad), new(scheduleLoad),
		new(mapLoad), new(cacheLoad), new(latchLoad), new(limitLoad),
	}
}

// soak calls round once with a fixed seed, or with new seeds for as long as $RGEN_SOAK says.
// $RGEN_SEED sets the first seed. A seed fixes the choices, but not the timing.
func soak(t *testing.T, round func(t *testing.T, seed uint64, rage func())) {
	seed, length, total := uint64(1), 5*time.Second, time.Duration(0)
	if text := os.Getenv("RGEN_SOAK"); text != "" {
		seed, length, total = rand.Uint64N(1<<32), 20*time.Second, must(time.ParseDuration(text))
	}
	if text := os.Getenv("RGEN_SEED"); text != "" {
		seed = must(strconv.ParseUint(text, 10, 64))
	}
	for began, again := time.Now(), true; again; again = time.Since(began) < total && !t.Failed() {
		run(t, fmt.Sprint("seed ", seed), func(t *testing.T) { round(t, seed, func() { time.Sleep(length) }) })
		seed++
	}
}

// soak runs a soak on each topology in parallel, with a new deployment for every round.
func (s starters) soak(t *testing.T, round func(t *testing.T, top redistest.Topology, seed uint64, rage func())) {
	t.Parallel()
	for name, start := range s {
		run(t, name, func(t *testing.T) {
			parallel(t)
			soak(t, func(t *testing.T, seed uint64, rage func()) { round(t, start(t), seed, rage) })
		})
	}
}

func TestSoakUnderNetworkFaults(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		soak(t, func(t *testing.T, seed uint64, rage func()) {
			storm(newSite(t, top, stormLease), seed, allWorkloads(), rage)
		})
	})
}

func TestSoakQuorumWithAMinorityDown(t *testing.T) {
	parallel(t)
	defer report(t)
	soak(t, func(t *testing.T, seed uint64, rage func()) {
		s := newSite(t, standalone(t), stormLease)
		var servers []*redistest.Server
		for i := range 5 {
			servers = append(servers, redistest.Start(t))
			s.quorum = append(s.quorum, servers[i].Addr())
		}
		storm(s, seed, []workload{&locksLoad{quorum: true}}, func() {
			servers[seed%5].Kill()
			servers[(seed+1)%5].Pause()
			rage()
		})
	})
}

func TestSoakRestartsWithAOF(t *testing.T) {
	parallel(t)
	defer report(t)
	soak(t, func(t *testing.T, seed uint64, _ func()) {
		server := redistest.Start(t, redistest.AOF())
		storm(newSite(t, server, stormLease), seed, allWorkloads(), func() {
			for range 4 {
				server.Restart()
				time.Sleep(time.Second)
			}
		})
	})
}

func TestSoakSlotMigrationAndSwitchover(t *testing.T) {
	parallel(t)
	defer report(t)
	soak(t, func(t *testing.T, seed uint64, _ func()) {
		top := startCluster(t).(*redistest.Cluster)
		s := newSite(t, top, stormLease)
		storm(s, seed, allWorkloads(), func() {
			for range 3 {
				m := top.BeginMigration(s.key())
				for range 5 {
					m.MoveKeys(3)
					time.Sleep(50 * time.Millisecond)
				}
				m.Finish()
				time.Sleep(time.Second)
			}
			top.Switchover(s.key())
		})
	})
}

func TestSoakFailoverOfAKilledPrimary(t *testing.T) {
	withReplicas.soak(t, func(t *testing.T, top redistest.Topology, seed uint64, _ func()) {
		s := newSite(t, top, stormLease)
		storm(s, seed, allWorkloads(), func() { s.kill(s.top.PrimaryFor(s.key()), func() {}) })
	})
}
