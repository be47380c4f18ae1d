package oncall

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inbox(s *Session, tenant int) queue.Queue[string] {
	name := runtime.Name{Object: "Inbox", Params: []runtime.Param{runtime.ParamOf("tenant", tenant)}}
	return queue.New(s.client, name, queue.Config[string]{})
}

func bury(t *testing.T, q queue.Queue[string], n int) {
	t.Helper()
	must(q.OfferAll(t.Context(), make([]string, n)))
	for range n {
		if err := must(q.Take(t.Context())).Nack(t.Context(), queue.Permanent(errors.New("no"))); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSearchKeepsTheWorstOfManyAndCountsAll(t *testing.T) {
	t.Parallel()
	const tenants = 3 * Ranked
	rdb := redistest.Start(t).Client(t)
	s := open(t, Config{Redis: Borrow(rdb), Schema: parse(t, "queues: {Inbox: {params: {tenant: int}, value: string}}")})
	ctx := t.Context()
	bury(t, inbox(s, 2999), 1)   // which also has a message
	bury(t, inbox(s, 999999), 2) // which has none
	for first := 0; first < tenants; first += 500 {
		must(0, s.client.Atomic(ctx, func(tx *runtime.Tx) {
			for tenant := first; tenant < first+500; tenant++ {
				inbox(s, tenant).In(tx).Offer("hello")
			}
		}))
	}
	must(inbox(s, 2500).OfferAll(ctx, make([]string, 9)))

	targets := All(s.config.Schema)
	search := s.NewSearch(targets...)
	must(0, search.findAll(ctx))
	if kept := len(search.found[targets[0].Object].kept); kept >= 2*Ranked {
		t.Errorf("the search keeps %d instances", kept)
	}
	o := must(s.Inspect(ctx, targets, false, Page{Limit: 5})).Objects[0]
	var order []string
	for _, row := range o.Instances {
		order = append(order, row.Params["tenant"].String())
	}
	if want := []string{"999999", "2999", "2500", "0", "1"}; !slices.Equal(order, want) {
		t.Errorf("the order is %v, want %v", order, want)
	}
	if want := (Totals{Instances: tenants + 1, Messages: tenants + 9, Dead: 3}); *o.Totals != want || o.More != tenants-4 {
		t.Errorf("got %+v and %d more, want %+v", *o.Totals, o.More, want)
	}
}

func TestARefusedSearchSpoilsNoOtherObject(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.User("app", "pw", "~* +@all -scan"))
	rdb := server.Client(t, func(o *redis.Options) { o.Username, o.Password = "app", "pw" })
	s := open(t, Config{Redis: Borrow(rdb), Schema: parse(t, "locks: {Each: {params: {id: int}}, One: {}}")})
	objects := must(s.Inspect(t.Context(), All(s.config.Schema), false, Page{Limit: 5})).Objects
	if !strings.Contains(objects[0].Skipped, "refuses the search") || objects[1].Instances[0].Lock == nil {
		t.Errorf("got %+v", objects)
	}
}

func TestPagesShowEachEntryOnceAndCutLongOnes(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		s := open(t, Config{Redis: Borrow(rdb), Schema: parse(t, `
maps: {Small: {key: int, value: string}, Large: {key: int, value: string}}
sets: {Set: {value: int}}
lists: {List: {value: string}}
bitmaps: {Bits: {}}`)})
		ctx, long := t.Context(), strings.Repeat("x", 200)
		sizes := map[string]int{"Small": 30, "Large": 150, "Set": 30, "List": 30, "Bits": 30}
		for i := range 150 {
			must(0, collection.NewMap[int](s.client, runtime.Name{Object: "Large"}, collection.Config[string]{}).Put(ctx, i, long))
		}
		for i := range 30 {
			must(0, collection.NewMap[int](s.client, runtime.Name{Object: "Small"}, collection.Config[string]{}).Put(ctx, i, "x"))
			must(collection.NewSet[int](s.client, runtime.Name{Object: "Set"}, collection.SetConfig{}).Add(ctx, i))
			must(rdb.RPush(ctx, "shop:v1:list:{List}", long).Result())
			must(collection.NewBitmap(s.client, runtime.Name{Object: "Bits"}, collection.BitmapConfig{}).Set(ctx, int64(3*i), true))
		}
		for _, target := range All(s.config.Schema) {
			seen, shown := map[string]bool{}, 0
			for next := ""; shown == 0 || next != ""; {
				d := must(s.Instance(ctx, target, Page{At: next, Limit: 7, CutAt: 100})).Data
				for _, e := range d.Entries {
					if seen[fmt.Sprint(e.Key, e.Value)] = true; len(e.Value.String()) > 150 || len(d.Entries) > 7 {
						t.Fatalf("%s: a page of %d has %s", target, len(d.Entries), e.Value)
					}
				}
				next, shown = d.Next, shown+len(d.Entries)
			}
			if want := sizes[target.Object.Name]; len(seen) != want || shown != want {
				t.Errorf("%s: %d entries in %d rows, want %d", target, len(seen), shown, want)
			}
		}
	})
}
