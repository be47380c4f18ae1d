package dashboard

import (
	"context"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/schedule"
)

type bill struct {
	Tenant string `json:"tenant"`
	Cents  int64  `json:"cents"`
}

func (r *rig) bills() queue.Jobs[bill, string] {
	config := queue.Config[bill]{Batches: true, FairBy: func(b bill) any { return b.Tenant }}
	return queue.NewJobs[bill, string](r.client, named("Bills"), config)
}

func (r *rig) order() lock.Mutex {
	return lock.NewMutex(r.client, named("Orders", "id", "7"), lock.Config{})
}

func (r *rig) fill() {
	ctx, c := r.t.Context(), r.client
	r.kill(r.queue("Inbox", "tenant", "acme"), "letter-1", "no such user")
	must(r.queue("Mail").Offer(ctx, "welcome", queue.ID("mail-1")))
	must(0, must(r.queue("Mail").Take(ctx)).Nack(ctx, queue.RetryAfter(context.DeadlineExceeded, time.Hour)))
	must(0, queue.NewTopic(c, named("Paid"), queue.Config[string]{Groups: []string{"ledger", "email"}, Retain: time.Hour}).Publish(ctx, "order 7"))
	bills := r.bills()
	for _, id := range []string{"b1", "b2", "b3"} {
		must(0, bills.Batch("may").Add(ctx, bill{"acme", math.MaxInt64}, queue.ID(id)))
	}
	must(0, bills.Complete(ctx, must(bills.Take(ctx)), "invoice 12"))
	must(0, must(bills.Take(ctx)).Progress(ctx, 3, 4))
	must(schedule.New(c, named("Sweep"), schedule.Config{}).Trigger(ctx))
	must(r.order().Lock(ctx))
	must(limit.NewLimiter(c, named("API"), limit.Config{Limits: []limit.Rate{limit.Per(10, time.Hour)}}).Allow(ctx, limit.Cost(4)))
	must(0, collection.NewMap[string](c, named("Stock"), collection.Config[int64]{}).Put(ctx, "tea", math.MaxInt64))
	must(0, collection.NewSortedSet[string, int64](c, named("Top"), collection.SortedSetConfig{}).Set(ctx, "sam", 1<<53-1))
	must(0, collection.NewCounter(c, named("IDs"), collection.CounterConfig{}).Set(ctx, math.MinInt64))
	must(collection.NewGeo[string](c, named("Shops"), collection.GeoConfig{}).Add(ctx, "Oslo", collection.Point{Lat: 59.91, Lon: 10.75}))
	must(collection.NewBitmap(c, named("Bits"), collection.BitmapConfig{}).Set(ctx, 900, true))
}

// visitAll checks that each kind of page shows what fill has stored.
func (r *rig) visitAll(check func(query, page string)) {
	r.t.Helper()
	for query, texts := range map[string][]string{
		"":                                      {"Needs attention", "Dead letters Inbox tenant= acme 1 message failed for good", "Locks held 1"},
		"view=queues":                           {"Paid group email 1 0 0 0", "Live room= * None found"},
		"view=schedules":                        {"Sweep not started"},
		"view=locks":                            {"Orders id= 7", "Leader Free", "Vote Unknown", "0 counts to go"},
		"view=limiters":                         {"10/h 4 of 10 used"},
		"view=collections":                      {"Stock map 1 entry"},
		"view=server":                           {"scripting:"},
		"object=Inbox":                          {"1 instance, 1 dead letter"},
		"object=Inbox&p.tenant=acme&state=dead": {"letter-1", "1 attempt", "no such user"},
		"object=Inbox&p.tenant=acme&item=letter-1": {"Last error no such user"},
		"object=Mail&state=delayed":                {"mail-1 due in", `"welcome"`, "context deadline exceeded"},
		"object=Mail&item=none":                    {"does not hold none now"},
		"object=Paid&group=email":                  {`"order 7"`, "Messages in the history 1"},
		"object=Bills&state=leased":                {"9223372036854775807", "3 of 4", "Tenant Waiting Active acme 1 1", "may open 1 of 3"},
		"object=Bills&item=b1":                     {"State done", `Result "invoice 12"`},
		"object=Bills&group=batches":               {"No ready messages."},
		"object=Sweep":                             {"Next run", `"20`},
		"object=Orders&p.id=007":                   {"Holds 1", "Fencing token"},
		"object=API":                               {"4 of 10 used"},
		"object=Stock":                             {`"tea" 9223372036854775807`},
		"object=Stock&item=tea":                    {"9223372036854775807"},
		"object=Stock&item=milk":                   {"No such key."},
		"object=Top":                               {`1 "sam" 9007199254740991`},
		"object=IDs":                               {"-9223372036854775808"},
		"object=Shops":                             {`"Oslo" 59.91000 10.75000`},
		"object=Bits":                              {"Offset 900"},
		"object=Seen":                              {"Empty."},
	} {
		check(query, r.see(query, texts...))
	}
}

func TestPagesShowWhatIsStored(t *testing.T) {
	t.Parallel()
	visit := func(t *testing.T, rdb redis.UniversalClient) {
		t.Parallel()
		r := newRig(t, rdb, Config{AllowChanges: true})
		r.fill()
		r.visitAll(func(query, page string) {
			if leaving := regexp.MustCompile(`(href|src|action)="[^?#]`).FindString(page); leaving != "" {
				t.Errorf("?%s has a link that depends on the dashboard's path: %s", query, leaving)
			}
		})
	}
	redistest.Each(t, visit)
	t.Run("cluster", func(t *testing.T) { visit(t, redistest.Direct(t, redistest.StartCluster(t))) })
}

func TestTheOverviewPutsTheWorstTroubleFirst(t *testing.T) {
	t.Parallel()
	server := embedded.ForTest(t)
	r, ctx := newRig(t, server.Client(), Config{}), t.Context()
	r.see("", "Nothing needs attention.", `No key has the prefix "shop"`)

	ticking, stop := context.WithCancel(ctx)
	must(0, schedule.New(r.client, named("Sweep"), schedule.Config{Every: time.Second}).Consume(ticking,
		func(context.Context, *queue.Delivery[time.Time]) error { stop(); return nil }))
	stop()
	must(lock.NewMutex(r.client, named("Leader"), lock.Config{Lease: time.Hour}).Lock(ctx))
	must(r.queue("Mail").Offer(ctx, "waits"))
	must(0, r.queue("Inbox", "tenant", "idle").Pause(ctx))
	r.kill(r.queue("Inbox", "tenant", "acme"), "1", "no")
	must(r.rdb.Set(ctx, "shop:v1:set:{Seen}", "of the wrong type", 0).Result())
	server.Advance(2 * time.Minute)

	kinds := []string{"Unreadable Seen", "Dead letters Inbox", "Overdue Sweep", "Old backlog Mail", "Paused Inbox", "Long hold Leader"}
	text := textOf(r.see("", kinds...))
	if !regexp.MustCompile(strings.Join(kinds, ".*")).MatchString(text) || strings.Contains(text, "No key has") {
		t.Errorf("got: %s", text)
	}
	r.see("view=collections", "Seen unreadable WRONGTYPE", "Stock map 0 entries")
}

func TestThroughputCountsWhatLeavesNoTrace(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := newRig(t, server.Client(t), Config{})
	elsewhere := newRig(t, server.Client(t, func(o *redis.Options) { o.DB = 1 }), Config{})
	ctx, mail := t.Context(), r.queue("Mail")
	const key = "shop:v1:queue:{Mail}"
	redistest.Eventually(t, func(context.Context) error {
		must(mail.Offer(ctx, "gone at once"))
		must(0, must(mail.Take(ctx)).Release(ctx))
		must(0, must(mail.Take(ctx)).Ack(ctx))
		if rate, _ := elsewhere.throughput.Of(key); rate.Done > 0 {
			t.Fatalf("another database has the rate %v", rate)
		}
		if rate, known := r.throughput.Of(key); !known || rate.Done < 1 || rate.Returned < 1 {
			return context.DeadlineExceeded
		}
		return nil
	})
	if text := textOf(r.see("object=Mail")); !regexp.MustCompile(`Done [\d.]*[1-9][\d.]*/s`).MatchString(text) {
		t.Errorf("got: %s", text)
	}
}

func TestAnOutageShowsWhatWasLastRead(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := newRig(t, server.Client(t), Config{})
	must(r.queue("Mail").Offer(t.Context(), "welcome"))
	r.see("object=Mail", "welcome")
	await := func(query string, texts ...string) {
		t.Helper()
		redistest.Eventually(t, func(context.Context) error { return lacks(r.send(local(query, nil)).Body.String(), texts...) })
	}
	server.Kill()
	await("object=Mail", "Redis does not answer.", "What you see was read at", "welcome")
	await("", "Redis does not answer.")
	server.Restart()
	await("object=Mail", "No ready messages.")
}

func TestAQuorumLockWithoutItsServersNamesTheField(t *testing.T) {
	t.Parallel()
	r := newRig(t, embedded.ForTest(t).Client(), Config{})
	r.see("view=locks", "needs Config.Quorum")
	r.see("object=Vote", "needs its servers: give Config.Quorum")
}
