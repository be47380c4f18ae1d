package dashboard

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

// stat returns one of the server's counters.
func (r *rig) stat(name string) int {
	return must(strconv.Atoi(r.rdb.InfoMap(r.t.Context(), "stats").Item("Stats", name)))
}

// many is a million in a long run. The bounds that are asserted do not depend on it.
func many() int {
	if os.Getenv("RGEN_SOAK") != "" {
		return 1_000_000
	}
	return 4000
}

func TestAHugeValueIsCutShortInsideRedis(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, redistest.Start(t).Client(t), Config{}), t.Context()
	huge := strings.Repeat("x", 16<<20-1000)
	must(r.queue("Mail").Offer(ctx, huge, queue.ID("big")))
	must(0, collection.NewMap[string](r.client, named("Files"), collection.Config[string]{}).Put(ctx, "big", huge))
	must(0, collection.NewBucket(r.client, named("Banner"), collection.Config[string]{}).Set(ctx, huge))
	must(r.rdb.RPush(ctx, "shop:v1:list:{Log}", huge).Result())
	must(r.rdb.SAdd(ctx, "shop:v1:set:{Seen}", huge).Result())
	for _, object := range []string{"Mail", "Mail&item=big", "Files", "Files&item=big", "Banner", "Log", "Seen"} {
		before := r.stat("total_net_output_bytes")
		page := r.see("object="+object, "cut short (16.0 MiB)")
		if sent := r.stat("total_net_output_bytes") - before; sent > 1<<20 || len(page) > 1<<20 {
			t.Errorf("%s: Redis sent %d bytes, and the page has %d", object, sent, len(page))
		}
	}
}

func TestAPageOfALongQueueCostsFewCommands(t *testing.T) {
	t.Parallel()
	r, n := newRig(t, redistest.Start(t).Client(t), Config{}), many()
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprint("message ", i)
	}
	must(r.queue("Mail").OfferAll(t.Context(), values))
	first := r.see("object=Mail", "ready "+grouped(n))
	before := r.stat("total_commands_processed")
	r.see(linkIn(first, "next"), `"message 49"`, "Page 2")
	if commands := r.stat("total_commands_processed") - before; commands > 10*pageRows {
		t.Errorf("the page took %d commands", commands)
	}
}

func TestAPageOfManyInstancesReadsOnlyItsOwn(t *testing.T) {
	t.Parallel()
	r, n := newRig(t, redistest.Start(t).Client(t), Config{}), many()
	r.searches.fresh = time.Hour
	for first := 0; first < n; first += 500 {
		must(0, r.client.Atomic(t.Context(), func(tx *runtime.Tx) {
			for i := range 500 {
				r.queue("Inbox", "tenant", strconv.Itoa(first+i)).In(tx).Offer("hello")
			}
		}))
	}
	r.kill(r.queue("Inbox", "tenant", "zzz"), "1", "no")
	redistest.Eventually(t, func(context.Context) error {
		if page := r.see("object=Inbox"); strings.Contains(page, "Still searching") {
			time.Sleep(100 * time.Millisecond)
			return context.DeadlineExceeded
		}
		return nil
	})
	before := r.stat("total_commands_processed")
	r.see("object=Inbox", "Done Inbox tenant= zzz", fmt.Sprintf("%d instances, %d messages, 1 dead letter", n+1, n))
	if commands := r.stat("total_commands_processed") - before; commands > 20*pageRows {
		t.Errorf("the page took %d commands", commands)
	}
	r.see("object=Inbox&skip=975", "Only the worst 1,000 are listed.")
}

func TestTenViewersCostRedisWhatOneDoes(t *testing.T) {
	t.Parallel()
	r := newRig(t, redistest.Start(t).Client(t), Config{})
	r.pages.fresh = time.Hour
	must(collection.NewSet[string](r.client, named("Seen"), collection.SetConfig{}).Add(t.Context(), "sam"))
	var viewers sync.WaitGroup
	for i := range 10 {
		viewers.Go(func() {
			for range 3 {
				r.send(local(fmt.Sprint("object=Seen&utm=", i), nil))
			}
		})
	}
	viewers.Wait()
	redistest.Eventually(t, func(context.Context) error { return lacks(r.send(local("object=Seen", nil)).Body.String(), "sam") })
	if stats := r.rdb.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_scard"); !strings.HasPrefix(stats, "calls=2,") {
		t.Errorf("SCARD: %s, want one for the count and one for the page", stats)
	}
}

func TestReadsAreSharedBoundedAndAbandoned(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c, ctx := newCache[int](t.Context(), policy{entries: 2, fresh: time.Second, rest: 10, wait: time.Second}), t.Context()
		var reads, cancelled atomic.Int32
		taking := func(d time.Duration) read[int] {
			return func(ctx context.Context, show func(int)) (int, error) {
				show(-1)
				select {
				case <-time.After(d):
					return int(reads.Add(1)), nil
				case <-ctx.Done():
					cancelled.Add(1)
					return 0, ctx.Err()
				}
			}
		}
		expect := func(got result[int], value int, late bool) {
			t.Helper()
			if got.value != value || got.late != late || got.err != nil {
				t.Errorf("got %+v, want %d and late %t", got, value, late)
			}
		}
		slow := taking(3 * time.Second)
		expect(c.get(ctx, "a", slow), -1, true)
		time.Sleep(30 * time.Second) // it rests for ten times as long as it took
		expect(c.get(ctx, "a", slow), 1, false)
		time.Sleep(3 * time.Second)
		expect(c.get(ctx, "a", slow), 1, true)
		time.Sleep(3 * time.Second)
		expect(c.get(ctx, "a", slow), 2, false)

		for _, key := range []string{"b", "c", "d"} {
			c.get(ctx, key, taking(time.Hour))
		}
		if synctest.Wait(); len(c.kept) != 2 || cancelled.Load() != 1 {
			t.Errorf("%d entries are kept, and %d reads were cancelled", len(c.kept), cancelled.Load())
		}
		if time.Sleep(abandoned); cancelled.Load() != 3 {
			t.Errorf("%d reads were cancelled after nobody asked for them", cancelled.Load())
		}
		if got := c.get(ctx, "e", func(context.Context, func(int)) (int, error) { panic("broken") }); got.err == nil {
			t.Error("a panic is no error")
		}
	})
}

func TestHistoryIsBounded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		h := newHistory()
		for i := range 2 * historyQueues {
			h.add(strconv.Itoa(i), sample{})
		}
		var all []sample
		for range 10_000 {
			all = h.add("0", sample{})
			time.Sleep(refresh / 10)
		}
		if len(h.samples) > historyQueues || len(all) > 2+int(2*historySpan/refresh) {
			t.Errorf("it has %d queues, and %d samples of one", len(h.samples), len(all))
		}
		time.Sleep(time.Minute)
		if path := chartsOf(h.add("0", sample{}), false)[0].Lines[0].Path; strings.Count(path, "M") != 2 {
			t.Errorf("a line crosses the minute in which nobody looked: %s", path)
		}
	})
}
