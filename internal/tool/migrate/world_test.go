package migrate

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/limit"
	"github.com/rgen/rgen/runtime/lock"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/schema"
)

// everyKind has SPREAD in the objects that can be, and WHOLE in the others.
const everyKind = `
version: 1
types: {Hook: {tenant: string, key: string, n: int}}
locks: {Lock: {tokens: counter, WHOLE}}
latches: {Latch: {WHOLE}}
rate_limiters: {Limiter: {limits: [5/h], WHOLE}}
buckets: {Bucket: {value: string, WHOLE}}
lists: {List: {value: int, WHOLE}}
sorted_sets: {Board: {value: int, score: float64, WHOLE}}
counters: {Counter: {WHOLE}}
geos: {Geo: {value: int, WHOLE}}
bitmaps: {Bitmap: {WHOLE}}
hyperloglogs: {Visitors: {value: int, WHOLE}}
maps: {Map: {key: int, value: string, SPREAD}}
sets: {Set: {value: int, SPREAD}}
queues:
  Hooks: {value: Hook, fair_by: tenant, order_by: key, result: string, dedupe: 1h, failures: true, SPREAD}
  Bills: {value: Hook, batches: true, SPREAD}
  Edits: {value: Hook, debounce: {by: key, for: 1ms}, SPREAD}
topics: {Events: {value: Hook, groups: [a, b], order_by: key, retain: 1h, SPREAD}}
`

func layout(prefix, spread, whole string) Layout {
	const params = "params: {id: int}, "
	text := strings.NewReplacer("SPREAD", params+spread, "WHOLE", params+whole).Replace(everyKind)
	return Layout{model.Of(must.Get(schema.Parse("rgen.yaml", []byte(text)))), prefix}
}

type hook struct {
	Tenant, Key string
	N           int
}

// hookOf has a tenant whose name is too long to be stored whole, and messages without a key.
func hookOf(n int) hook {
	return hook{strings.Repeat("t/", 1+n%7*15), strings.Repeat("k,", n%5), n}
}

// world has one instance of each object of everyKind.
type world struct {
	ctx     context.Context
	rdb     redis.UniversalClient
	prefix  string
	client  *runtime.Client
	lock    lock.Mutex
	latch   lock.Latch
	limiter limit.Limiter
	bucket  collection.Bucket[string]
	list    collection.List[int]
	board   collection.SortedSet[int, float64]
	counter collection.Counter
	geo     collection.Geo[int]
	bitmap  collection.Bitmap
	visits  collection.HyperLogLog[int]
	entries collection.Map[int, string]
	set     collection.Set[int]
	hooks   queue.Jobs[hook, string]
	bills   queue.Delayed[hook]
	edits   queue.Queue[hook]
	events  queue.RetainedTopic[hook]
}

func nameIn(l Layout, object string, params ...runtime.Param) runtime.Name {
	o := l.Schema.Objects[slices.IndexFunc(l.Schema.Objects, func(o *model.Object) bool { return o.Name == object })]
	return runtime.Name{Object: object, Slot: o.Slot, SlotBy: o.SlotBy, Partitions: o.Partitions, Params: params}
}

func open(t *testing.T, rdb redis.UniversalClient, l Layout) *world {
	c := must.Get(runtime.New(rdb, runtime.Prefix(l.Prefix)))
	t.Cleanup(func() { _ = c.Close() })
	name := func(object string) runtime.Name { return nameIn(l, object, runtime.ParamOf("id", 7)) }
	tenant, key := func(h hook) any { return h.Tenant }, func(h hook) any { return h.Key }
	return &world{
		ctx: t.Context(), rdb: rdb, prefix: l.Prefix, client: c,
		lock:    lock.NewMutex(c, name("Lock"), lock.Config{CounterTokens: true}),
		latch:   lock.NewLatch(c, name("Latch"), lock.LatchConfig{}),
		limiter: limit.NewLimiter(c, name("Limiter"), limit.Config{Limits: []limit.Rate{limit.Per(1, time.Hour)}}),
		bucket:  collection.NewBucket(c, name("Bucket"), collection.Config[string]{}),
		list:    collection.NewList(c, name("List"), collection.ListConfig[int]{TTL: 5 * time.Hour}),
		board:   collection.NewSortedSet[int, float64](c, name("Board"), collection.SortedSetConfig{}),
		counter: collection.NewCounter(c, name("Counter"), collection.CounterConfig{}),
		geo:     collection.NewGeo[int](c, name("Geo"), collection.GeoConfig{}),
		bitmap:  collection.NewBitmap(c, name("Bitmap"), collection.BitmapConfig{}),
		visits:  collection.NewHyperLogLog[int](c, name("Visitors"), collection.HyperLogLogConfig{}),
		entries: collection.NewMap[int](c, name("Map"), collection.Config[string]{}),
		set:     collection.NewSet[int](c, name("Set"), collection.SetConfig{}),
		hooks:   queue.NewJobs[hook, string](c, name("Hooks"), queue.Config[hook]{FairBy: tenant, OrderBy: key, Dedupe: time.Hour, Failures: true}),
		bills:   queue.NewDelayed(c, name("Bills"), queue.Config[hook]{Batches: true}),
		edits:   queue.New(c, name("Edits"), queue.Config[hook]{OrderBy: key, DebounceFor: time.Millisecond}),
		events:  queue.NewRetainedTopic(c, name("Events"), queue.Config[hook]{Groups: []string{"a", "b"}, OrderBy: key, Retain: time.Hour}),
	}
}

const hookCount = 60

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

func (w *world) fill() {
	ctx := w.ctx
	must.Do(w.rdb.Set(ctx, w.prefix+":v1:lock:{Lock:id=7}/token", 1<<52, 0).Err()) // ahead of the clock, or that would do
	must.Get(w.counter.Add(ctx, 42))
	must.Get(w.latch.TrySet(ctx, 3))
	must.Get(w.limiter.Allow(ctx))
	must.Do(w.bucket.Set(ctx, strings.Repeat("long ", pieceBytes/2), collection.TTL(3*time.Hour)))
	must.Do(w.list.Append(ctx, upTo(2500)...))
	must.Get(w.geo.Add(ctx, 1, collection.Point{Lat: 52.5, Lon: 13.4}))
	must.Get(w.bitmap.Set(ctx, 9*pieceBytes, true))
	must.Do(w.visits.Add(ctx, upTo(500)...))
	must.Get(w.set.AddAll(ctx, upTo(1200)...))
	must.Do(w.entries.Expire(ctx, 9*time.Hour))
	for n := range hookCount {
		must.Do(w.board.Set(ctx, n, 1/float64(n+3)))
		must.Do(w.entries.Put(ctx, n, strconv.Itoa(n), []collection.Expiry{collection.NoTTL(), collection.TTL(2 * time.Hour)}[n%2]))
		must.Get(w.hooks.Schedule(ctx, hookOf(n), time.Duration(n/50)*time.Hour, queue.ID("h"+strconv.Itoa(n))))
		must.Do(w.bills.Batch("run/"+strconv.Itoa(n/6)).Add(ctx, hookOf(n), queue.ID("b"+strconv.Itoa(n))))
		must.Do(w.events.Publish(ctx, hookOf(n), queue.ID("e"+strconv.Itoa(n))))
	}
	for n := range 20 {
		switch d := must.Get(w.hooks.Take(ctx)); n % 4 {
		case 0:
			must.Do(w.hooks.Complete(ctx, d, d.ID))
		case 1:
			must.Do(d.Nack(ctx, queue.Permanent(errors.New("gone"))))
		default:
			must.Do(d.Nack(ctx, queue.RetryAfter(errors.New("later"), time.Duration(n%4-2)*time.Hour)))
		}
		must.Do(must.Get(w.bills.Take(ctx)).Ack(ctx))
		must.Do(w.bills.Batch("run/" + strconv.Itoa(n/4)).Seal(ctx))
		must.Get(w.edits.Offer(ctx, hook{Key: strconv.Itoa(n), N: n}))
	}
	must.Do(w.client.Atomic(ctx, func(tx *runtime.Tx) { // so that they die in one millisecond
		for range 20 {
			must.Get(w.edits.Take(ctx)).In(tx).Nack(queue.Permanent(errors.New("gone")))
		}
	}))
	must.Do(w.events.Group("b").Pause(ctx))
}

func lines[T any](all iter.Seq2[T, error], spell func(T) string) (texts []string) {
	for item, err := range all {
		texts = append(texts, spell(must.Get(item, err)))
	}
	return texts
}

func spell[T any](item T) string { return fmt.Sprint(item) }

func hours(left time.Duration, ok bool, err error) string {
	return fmt.Sprint(left.Round(time.Hour), ok, err)
}

func contents[V any](ctx context.Context, q queue.Queue[V]) (texts []string) {
	stats := must.Get(q.Stats(ctx))
	stats.Age = 0
	for _, state := range []queue.State{queue.StateReady, queue.StateDelayed, queue.StateDead} {
		texts = append(texts, lines(q.Peek(ctx, state), spell)...)
	}
	return append(slices.Sorted(slices.Values(texts)), spell(stats))
}

// read returns all that a user can read. Its offers are refused only where the message or its id is found.
func (w *world) read() []string {
	ctx := w.ctx
	texts := slices.Concat(
		[]string{
			fmt.Sprint(w.latch.Count(ctx)), spell(must.Get(w.limiter.Usage(ctx))[0].Used), fmt.Sprint(w.bucket.Get(ctx)), hours(w.bucket.TTL(ctx)),
			hours(w.list.TTL(ctx)), fmt.Sprint(w.counter.Get(ctx)), fmt.Sprint(w.geo.Position(ctx, 1)), fmt.Sprint(w.bitmap.Get(ctx, 9*pieceBytes)),
			fmt.Sprint(w.bitmap.Count(ctx)), fmt.Sprint(w.visits.Count(ctx)), fmt.Sprint(w.entries.Len(ctx)), fmt.Sprint(w.events.Groups(ctx)),
		},
		lines(w.list.All(ctx), spell), slices.Sorted(slices.Values(lines(w.set.All(ctx), spell))),
		slices.Sorted(slices.Values(lines(w.bills.ListBatches(ctx), spell))),
		contents(ctx, w.hooks.Queue), contents(ctx, queue.FailuresOf(w.hooks.Queue)), contents(ctx, w.bills.Queue), contents(ctx, w.bills.Batches()),
		contents(ctx, w.edits), contents(ctx, w.events.Group("a").Queue), contents(ctx, w.events.Group("b").Queue),
	)
	for n := range hookCount {
		id, batch := strconv.Itoa(n), w.bills.Batch("run/"+strconv.Itoa(n/6))
		_, offered := w.hooks.Offer(ctx, hookOf(n), queue.ID("h"+id))
		published := w.events.Publish(ctx, hookOf(n), queue.ID("e"+id))
		job, _, err := w.hooks.Job(ctx, "h"+id)
		if must.Get(job, err).State == queue.StateDone {
			texts = append(texts, fmt.Sprint(w.hooks.Result(ctx, job.ID)))
		}
		texts = append(texts,
			spell(job), fmt.Sprint(errors.Is(offered, queue.ErrDuplicate), errors.Is(published, queue.ErrDuplicate)),
			spell(batch.Add(ctx, hookOf(n), queue.ID("b"+id))), fmt.Sprint(batch.Status(ctx)),
			fmt.Sprint(w.board.Score(ctx, n)), fmt.Sprint(w.entries.Get(ctx, n)), hours(w.entries.TTL(ctx, n)), fmt.Sprint(w.set.Contains(ctx, n)))
	}
	return texts
}

// work uses everything up, and returns what it met. The messages of each key are in the order of their delivery.
func (w *world) work() (texts []string) {
	ctx := w.ctx
	texts = append(texts, spell(must.Get(w.lock.Lock(ctx)).Token()))
	for letter, err := range w.edits.DeadLetters(ctx) {
		texts = append(texts, fmt.Sprint(w.edits.RequeueDead(ctx, must.Get(letter, err))))
	}
	must.Do(w.events.AddGroup(ctx, "late", queue.FromStart()))
	for n := range 5 { // these go behind what was moved
		must.Get(w.hooks.Offer(ctx, hookOf(70+n)))
		must.Do(w.events.Publish(ctx, hookOf(70+n)))
	}
	for i, q := range []queue.Queue[hook]{w.hooks.Queue, w.bills.Queue, w.edits, w.events.Group("a").Queue, w.events.Group("late").Queue} {
		byKey := map[string]string{}
		for ds := must.Get(q.PollN(ctx, 100)); len(ds) > 0; ds = must.Get(q.PollN(ctx, 100)) {
			for _, d := range ds {
				key := map[bool]string{true: d.Value.Tenant}[i == 0] + d.Value.Key
				if d.Value.Key == "" || i == 1 {
					key = spell(d.Value.N)
				}
				byKey[key] += fmt.Sprint(" ", d.Value.N, "/", d.Attempt)
				must.Do(d.Ack(ctx))
			}
		}
		texts = append(texts, spell(byKey), fmt.Sprint(q.Len(ctx)))
	}
	return append(texts, slices.Sorted(slices.Values(lines(w.bills.ListBatches(ctx), spell)))...)
}
