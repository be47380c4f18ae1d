package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	engine "github.com/rgen/rgen/internal/engine/consume"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/tests/bench/store"
)

var growthHead = []string{"Measure", "At a tenth", "At full size"}

// grows measures the named things at a size and at a tenth of it.
func grows(title string, size int, measure func(r *run, n int) []string, names ...string) probe {
	return probe{title, func(at site) (lines [][]string) {
		tenth := turn(at, func(r *run) []string { return measure(r, size/10) })
		full := turn(at, func(r *run) []string { return measure(r, size) })
		for i, name := range names {
			lines = append(lines, []string{title + ": " + name, tenth[i], full[i]})
		}
		return lines
	}}
}

func growthProbes() []probe {
	backlogNames := []string{"Redis memory per message, beyond its payload", "offers", "consumption", "longest script while consuming"}
	return []probe{
		grows("100,000 held locks", 100_000, heldLocks, "goroutines added", "heap per lock", "renewals per script"),
		grows("1,000,000 ready messages", 1_000_000, backlogOf(false), backlogNames...),
		grows("1,000,000 messages due together", 1_000_000, backlogOf(true), backlogNames...),
		grows("100,000 locks on new keys", 100_000, resendRecords, "resend records"),
		grows("The same on Cluster", 100_000, func(r *run, n int) []string {
			return turn(cluster(&r.scope), func(r *run) []string { return resendRecords(r, n) })
		}, "resend records"),
		grows("A message of 10 MiB", 10<<20, largeOffer, "script that offers it"),
		grows("10 idle clients", 10, idleCost, "commands a second, per consumer", "commands a second, per lock waiter"),
		grows("An idle worker over 100 queues", 100, idleWorker, "round trips a second, pings included"),
		grows("10,000 objects", 10_000, generation, "rgen generate"),
	}
}

// stat adds up a number that INFO gives after a label.
func (at site) stat(section, label string) (sum float64) {
	pattern := regexp.MustCompile(`(?m)^` + label + `(\d+)`)
	for _, admin := range at.admins {
		for _, match := range pattern.FindAllStringSubmatch(must(admin.Info(ctx, section).Result()), -1) {
			sum += must(strconv.ParseFloat(match[1], 64))
		}
	}
	return sum
}

// memory returns what the primaries use, once they have freed what was deleted.
func (at site) memory() float64 {
	for at.stat("memory", "lazyfree_pending_objects:") > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	return at.stat("memory", "used_memory:")
}

func (at site) calls(commands string) float64 {
	return at.stat("commandstats", "cmdstat_(?:"+commands+"):calls=")
}

func heap() float64 {
	runtime.GC()
	runtime.GC() // empties the pools as well
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func largeOffer(r *run, size int) []string {
	s, value := r.store(), make([]byte, size)
	return []string{scriptTime(timed(1, func() { must(s.Jobs.Offer(ctx, value)) }).longest)}
}

// heldLocks holds n locks for longer than their lease, and fails if one is lost.
func heldLocks(r *run, n int) []string {
	s, leases := r.store(), make([]*lock.Lease, n)
	goroutines, before := runtime.NumGoroutine(), heap()
	fanOut(n, func(i int) { leases[i] = must(s.Held.Lock(ctx, int64(i))) })
	scripts, renewals := r.calls("evalsha|eval"), r.calls("pexpire")
	most := 0
	for end := time.Now().Add(14 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		most = max(most, runtime.NumGoroutine())
	}
	scripts, renewals = r.calls("evalsha|eval")-scripts, r.calls("pexpire")-renewals
	each := (heap() - before) / float64(n)
	fanOut(n, func(i int) { check(leases[i].Unlock(ctx)) })
	return []string{strconv.Itoa(most - goroutines), fmt.Sprintf("%.0f B", each), fmt.Sprintf("%.0f", renewals/scripts)}
}

// backlogOf measures a queue that holds n messages. Each rate is the median of short runs that
// leave the backlog about as it was.
func backlogOf(delayed bool) func(*run, int) []string {
	const sample = 20_000
	return func(r *run, n int) []string {
		s, before := r.store(), r.memory()
		q, due := s.Later, time.Now().Add(2*time.Second+time.Duration(n)*25*time.Microsecond)
		add := func(int) { must(q.Offer(ctx, payload)) }
		message := queuestore.Message{Payload: payload}
		if delayed {
			add, message.When = func(int) { must(q.ScheduleAt(ctx, payload, due)) }, queuestore.At(due)
		}
		for range n / 10_000 {
			check(engine.FeedOf(q).Queue.Publish(ctx, slices.Repeat([]queuestore.Message{message}, 10_000)...))
		}
		if stats := must(q.Stats(ctx)); delayed && stats.Delayed != n {
			panic(fmt.Sprintf("the messages fell due before all were scheduled: %+v", stats))
		}
		each := (r.memory()-before)/float64(n) - float64(len(payload))
		if delayed {
			time.Sleep(time.Until(due))
		}

		var (
			offers, takes []float64
			longest       time.Duration
		)
		for range *pairs {
			taken := consume(q.Queue, sample)
			takes, longest = append(takes, taken.rate), max(longest, taken.longest)
			offers = append(offers, timed(sample, func() { fanOut(sample, add) }).rate)
		}
		return []string{fmt.Sprintf("%.0f B", each), rate(quantile(offers, 0.5)), rate(quantile(takes, 0.5)), scriptTime(longest)}
	}
}

// resendRecords locks and unlocks n different keys through one client, and weighs what is left.
func resendRecords(r *run, n int) []string {
	s := r.store()
	fanOut(n, func(i int) { check(must(s.Keys.Lock(ctx, int64(i))).Unlock(ctx)) })
	var keys, bytes int64
	for _, admin := range r.admins {
		for _, key := range must(admin.Keys(ctx, "*").Result()) {
			keys, bytes = keys+1, bytes+must(admin.MemoryUsage(ctx, key).Result())
		}
	}
	return []string{fmt.Sprintf("%d keys, %.1f KB", keys, float64(bytes)/1000)}
}

// idleCost counts all that n clients send while each has one consumer, and then one lock waiter.
func idleCost(r *run, n int) []string {
	must(r.store().Keys.Lock(ctx, 1, lock.Fixed(time.Minute)))
	cost := func(wait func(context.Context, *store.Store)) string {
		const watch = 6 * time.Second
		waiting, stop := context.WithCancel(ctx)
		var wg sync.WaitGroup
		defer wg.Wait()
		defer stop()
		for range n {
			s := r.store()
			wg.Go(func() {
				wait(waiting, s)
				check(s.Close())
			})
		}
		time.Sleep(time.Second / 2)
		const sent = "evalsha|eval|ping|subscribe"
		before := r.calls(sent)
		time.Sleep(watch)
		return fmt.Sprintf("%.1f", (r.calls(sent)-before)/watch.Seconds()/float64(n))
	}
	return []string{
		cost(func(ctx context.Context, s *store.Store) {
			check(s.Jobs.Consume(ctx, func(context.Context, *queue.Delivery[[]byte]) error { return nil }, queue.Concurrency(16)))
		}),
		cost(func(ctx context.Context, s *store.Store) { _, _ = s.Keys.Lock(ctx, 1) }), // it waits until it is cancelled
	}
}

// generation times the command on a schema of n locks, maps and queues with params.
func generation(r *run, n int) []string {
	dir := r.TempDir()
	var schema strings.Builder
	schema.WriteString("version: 1\npackage: big\n")
	for k, kind := range []string{"locks", "maps", "queues"} {
		schema.WriteString(kind + ":\n")
		for i := k; i < n; i += 3 {
			fmt.Fprintf(&schema, "  Object%d: {params: {id: int64}%s}\n", i, []string{"", ", key: string, value: int64", ", value: string"}[k])
		}
	}
	check(os.WriteFile(filepath.Join(dir, "rgen.yaml"), []byte(schema.String()), 0o600))
	tool := strings.TrimSpace(string(must(exec.Command("go", "tool", "-n", "rgen").Output())))
	var took []time.Duration
	for range 3 {
		check(os.RemoveAll(filepath.Join(dir, "rgen.gen.go")))
		cmd, began := exec.Command(tool, "generate"), time.Now()
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		check(cmd.Run())
		took = append(took, time.Since(began))
	}
	return []string{fmt.Sprintf("%.2f s", quantile(took, 0.5).Seconds())}
}
