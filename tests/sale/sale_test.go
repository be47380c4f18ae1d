// Package sale_test runs the example's flash sale in several processes, and kills and freezes them.
package sale_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/rgen/rgen/generated_example/sale"
	"github.com/rgen/rgen/generated_example/store"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
)

const (
	seed    = 1
	workers = 3
	rounds  = 3 // each kills one worker and freezes another

	ordersBetweenFaults = 30
)

// One product sells out early, and the others last for as long as the faults do.
var products = []sale.Product{
	{SKU: "scarce", Units: 25, Cents: 100},
	{SKU: "a", Units: 1e6, Cents: 200},
	{SKU: "b", Units: 1e6, Cents: 300},
}

func TestMain(m *testing.M) {
	redistest.RunRole()
	os.Exit(m.Run())
}

// run is a sale whose workers are child processes with default settings.
type run struct {
	t       *testing.T
	top     redistest.Topology
	store   *store.Store
	random  *rand.Rand
	workers [workers]process
	told    []string
}

type process struct {
	*redistest.Child
	name string
}

// sell disturbs a sale in full swing, lets it finish, and audits it.
func sell(t *testing.T, top redistest.Topology, disturb func(*run)) {
	s, err := store.New(redistest.Direct(t, top))
	must.Do(err)
	defer func() { must.Do(s.Close()) }()
	shop := sale.Sale{Store: s}
	must.Do(shop.Open(t.Context(), products))

	r := &run{t: t, top: top, store: s, random: rand.New(rand.NewPCG(seed, 0))}
	for i := range r.workers {
		r.spawn(i)
	}
	awaitOrders(t, s, ordersBetweenFaults)
	disturb(r)
	awaitOrders(t, s, ordersBetweenFaults)
	for _, w := range r.workers {
		w.Send("finish")
	}
	for _, w := range r.workers {
		must.Do(w.Wait())
		r.told = append(r.told, w.Rest()...)
	}

	totals, err := shop.Audit(t.Context(), products)
	must.Do(err)
	lines := checkTold(t, s, r.told)
	t.Logf("%+v; workers said %v", totals, lines)
	if totals.Shipped == 0 || totals.Expired == 0 || lines["placed"] == 0 || lines["paid"] == 0 {
		t.Error("the sale did not take every path")
	}
}

func (r *run) spawn(i int) {
	name := strconv.FormatUint(r.random.Uint64(), 10)
	r.workers[i] = process{redistest.Spawn(r.t, worker, r.top, name), name}
}

// awaitPulse waits until a worker's own lock is held, or has run out.
func (r *run) awaitPulse(w process, held bool) {
	redistest.Eventually(r.t, func(ctx context.Context) error {
		info, err := r.store.Product.Of(store.SKU(w.name)).Info(ctx)
		if err == nil && (info.Holds > 0) != held {
			err = fmt.Errorf("the lock of worker %s: %+v", w.name, info)
		}
		return err
	})
}

func TestSaleAddsUpThoughWorkersAreKilledAndFrozen(t *testing.T) {
	t.Parallel()
	sell(t, redistest.Start(t), func(r *run) {
		for range rounds {
			victims := r.random.Perm(workers)
			frozen, killed := r.workers[victims[0]], r.workers[victims[1]]
			r.awaitPulse(frozen, true)
			awaitOrders(t, r.store, 1+r.random.IntN(ordersBetweenFaults))
			frozen.Pause()
			killed.Kill()
			r.told = append(r.told, killed.Rest()...)
			r.spawn(victims[1])
			r.awaitPulse(frozen, false)
			awaitOrders(t, r.store, ordersBetweenFaults)
			frozen.Resume()
		}
	})
}

func TestSaleAddsUpThroughAPlannedFailover(t *testing.T) {
	t.Parallel()
	top := redistest.StartSentinel(t, redistest.WithReplicas(1))
	sell(t, top, func(r *run) {
		for _, w := range r.workers {
			r.awaitPulse(w, true)
		}
		top.Switchover()
	})
}

// awaitOrders waits for n more orders, so that each fault finds the sale in full swing.
func awaitOrders(t *testing.T, s *store.Store, n int) {
	before, err := s.Orders.Len(t.Context())
	must.Do(err)
	redistest.Eventually(t, func(ctx context.Context) error {
		now, err := s.Orders.Len(ctx)
		if err == nil && now < before+n {
			err = fmt.Errorf("%d of %d more orders were placed", now-before, n)
		}
		return err
	})
}

// checkTold compares what workers reported to their buyers with the orders, and counts the reports.
func checkTold(t *testing.T, s *store.Store, told []string) map[string]int {
	orders := map[int64]store.Order{}
	for entry, err := range s.Orders.All(t.Context()) {
		must.Do(err)
		orders[entry.Key] = entry.Value
	}
	counts := map[string]int{}
	for _, line := range told {
		var (
			event string
			want  store.Order
		)
		_, err := fmt.Sscan(line, &event, &want.ID, &want.SKU, &want.Buyer, &want.Cents)
		must.Do(err)
		got := orders[want.ID]
		want.State = map[string]store.State{"placed": got.State, "paid": store.Shipped, "late": store.Expired, "left": store.Expired}[event]
		if counts[event]++; got != want {
			t.Errorf("a worker said %q, but the order is %+v", line, got)
		}
	}
	return counts
}
