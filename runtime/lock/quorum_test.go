package lock_test

import (
	"context"
	goruntime "runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/lock"
)

const quorumKey = "rgen:v1:quorum:{Orders}"

// five returns five real servers, and their world.
func five(t *testing.T) (servers []*redistest.Server, w world) {
	t.Parallel()
	w = world{T: t, kind: "quorum"}
	for range 5 {
		s := redistest.Start(t)
		servers, w.servers = append(servers, s), append(w.servers, s.Client(t))
	}
	return servers, w
}

func (w world) awaitVotes(n int) {
	w.Helper()
	until(w.T, "the lock has its votes", func() bool {
		votes := int64(0)
		for _, server := range w.servers {
			votes += server.Exists(w.Context(), quorumKey).Val()
		}
		return votes == int64(n)
	})
}

func TestQuorumDoesNotWaitForTwoServers(t *testing.T) {
	for name, fail := range map[string]func(*redistest.Server){"dead": (*redistest.Server).Kill, "frozen": (*redistest.Server).Pause} {
		t.Run(name, func(t *testing.T) {
			servers, w := five(t)
			// A call to a failed server has no outcome for longer than the test waits.
			patient := runtime.RetryFor(2 * time.Minute)
			ctx, a, b := t.Context(), w.process(patient).orders(0), w.process(patient)
			h := must(b.orders(short).lock(ctx))
			w.awaitVotes(5)
			fail(servers[0])
			fail(servers[3])
			defer servers[0].Restart()
			defer servers[3].Restart()

			time.Sleep(short)
			wantErr(t, queue(t, a.try).error(t), lock.ErrBusy)
			want(t, must(a.info(ctx)).Holds, 1)
			wantErr(t, h.Unlock(ctx), nil)
			compete(t, 1, 10, a, a, b.orders(0), b.orders(0))
		})
	}
}

func TestQuorumFailsClearlyWithoutAMajority(t *testing.T) {
	servers, w := five(t)
	ctx, hasty := t.Context(), runtime.RetryFor(100*time.Millisecond)
	h := must(w.process(hasty).orders(short).lock(ctx))
	m := w.process(hasty).orders(0)
	waiter := queue(t, m.lock)
	awaitSubscriber(t, w.servers[4], quorumKey)
	for _, s := range servers[:3] {
		s.Kill()
	}
	for _, err := range []error{errOf(m.try(ctx)), waiter.error(t), errOf(m.info(ctx)), errOf(m.force(ctx))} {
		wantErr(t, err, runtime.ErrUnavailable)
		wantNot(t, err, lock.ErrBusy)
	}
	wantLost(t, h.Context())

	// A deadline that comes before the retries end says the same, and leaves no vote behind.
	p := w.process()
	limited, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	err := errOf(p.orders(time.Hour).lock(limited))
	wantErr(t, err, runtime.ErrUnavailable)
	wantNot(t, err, lock.ErrBusy)
	p.links((*redistest.Proxy).Heal)
	for _, s := range servers[:3] {
		s.Restart()
	}
	w.awaitIdle()
}

func TestQuorumReleaseWaitsForTheAcquireOnEachServer(t *testing.T) {
	_, w := five(t)
	ctx, p := t.Context(), w.process()
	m := p.orders(time.Hour)
	slow := p.proxies[2].StallRequest(redistest.Scripts)
	sent := p.proxies[2].Count(redistest.Scripts)
	wantErr(t, must(m.lock(ctx)).Unlock(ctx), nil)
	slow.Wait()
	w.awaitVotes(0)
	want(t, sent(), 1)

	released := w.servers[2].Subscribe(ctx, quorumKey)
	defer func() { _ = released.Close() }()
	must(released.Receive(ctx))
	slow.Release()
	await(t, released.Channel())
	w.awaitIdle()
}

func TestQuorumGivesBackAMinorityAndOutlastsSplitVotes(t *testing.T) {
	_, w := five(t)
	ctx, m := t.Context(), w.process().orders(time.Hour)
	for i, rival := range []string{"a", "a", "b"} {
		wantErr(t, w.servers[i].Set(ctx, quorumKey, rival+" 0 1 host", time.Hour).Err(), nil)
	}
	wantErr(t, errOf(m.try(ctx)), lock.ErrBusy)
	w.awaitVotes(3)
	want(t, must(m.info(ctx)).Holds, 0)

	waiter := queue(t, m.lock)
	awaitSubscriber(t, w.servers[0], quorumKey)
	wantErr(t, w.servers[2].Del(ctx, quorumKey).Err(), nil) // as a loser does, without a word
	wantErr(t, waiter.result(t).Unlock(ctx), nil)
	w.awaitVotes(2)
}

func TestQuorumWaitersAreWokenByAReleaseAndNotByEachOther(t *testing.T) {
	_, w := five(t)
	ctx, p := t.Context(), w.process()
	for _, server := range w.servers[:3] {
		wantErr(t, server.Set(ctx, quorumKey, "holder 0 1 host", time.Hour).Err(), nil)
	}
	news := w.servers[4].Subscribe(ctx, quorumKey)
	defer func() { _ = news.Close() }()
	must(news.Receive(ctx))

	queue(t, p.orders(0).lock)
	sent := p.proxies[0].Count(redistest.Work)
	// Left to itself, the waiter would take 100 seconds to ask this often.
	until(t, "messages make the waiter ask", func() bool {
		must(w.servers[1].Publish(ctx, quorumKey, "").Result())
		return sent() > 100
	})
	must(w.servers[4].Publish(ctx, quorumKey, "the first").Result())
	want(t, await(t, news.Channel()).Payload, "the first")
}

func TestQuorumHoldRegainsVotesButNotALostMajority(t *testing.T) {
	_, w := five(t)
	ctx := t.Context()
	h := must(w.process().orders(short).lock(ctx))
	w.awaitVotes(5)
	for _, server := range w.servers {
		wantErr(t, server.Del(ctx, quorumKey).Err(), nil)
		w.awaitVotes(5)
	}
	wantErr(t, h.Context().Err(), nil)
	for _, server := range w.servers[:3] {
		wantErr(t, server.Set(ctx, quorumKey, "rival 0 1 host", time.Hour).Err(), nil)
	}
	wantLost(t, h.Context())
	w.awaitVotes(3)
}

// It measures the process, so it does not run in parallel.
func TestAQuorumServerThatRestartsDoesNotVoteTwice(t *testing.T) {
	t.Parallel()
	const lease = 3 * time.Second
	var servers []*redistest.Server
	ctx, w := t.Context(), world{T: t, kind: "quorum"}
	for range 3 {
		s := redistest.Start(t)
		servers, w.servers = append(servers, s), append(w.servers, s.Client(t))
	}
	last := servers[2].Client(t)
	until(t, "the servers are older than a lease", func() bool {
		return must(strconv.Atoi(last.InfoMap(ctx, "server").Item("Server", "uptime_in_seconds"))) > 4
	})
	// The holder has a bare majority, as after split votes.
	for _, server := range w.servers[:2] {
		wantErr(t, server.Set(ctx, quorumKey, "holder 0 1 host", time.Hour).Err(), nil)
	}
	servers[1].Kill()
	servers[1].Restart()
	m := w.process().orders(lease)
	wantErr(t, errOf(m.try(ctx)), lock.ErrBusy)

	w.awaitVotes(1)
	wantErr(t, w.servers[0].Del(ctx, quorumKey).Err(), nil)
	wantErr(t, must(m.try(ctx)).Unlock(ctx), nil)
}

func TestQuorumStaysSmallWithTwoServersGone(t *testing.T) {
	w := world{T: t, kind: "quorum"}
	for range 5 {
		w.servers = append(w.servers, redistest.Start(t).Client(t))
	}
	p := w.process(runtime.RetryFor(2 * time.Minute))
	p.proxies[1].BlackHole()
	p.proxies[4].Refuse()
	defer p.links((*redistest.Proxy).Heal)

	load := func() (heap int64) {
		var wg sync.WaitGroup
		for id := range 50 {
			m := lock.NewQuorumMutex(p.Client, named(id), lock.Config{})
			wg.Go(func() {
				for range 20 {
					if err := m.Do(t.Context(), func(context.Context) error { return nil }); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		var stats goruntime.MemStats
		goruntime.GC()
		goruntime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := load()
	if growth, goroutines := load()-before, goruntime.NumGoroutine(); growth > 1<<20 || goroutines > 1000 {
		t.Fatalf("1,000 more holds left %d bytes behind, and there are %d goroutines", growth, goroutines)
	}
}
