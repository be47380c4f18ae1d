// Package sale_test runs the example's flash sale in several processes, and kills and freezes them.
package sale_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/rgen/rgen/generated_example/sale"
	"github.com/rgen/rgen/generated_example/store"
	"github.com/rgen/rgen/internal/redistest"
)

const (
	seed    = 1
	workers = 3
	rounds  = 6 // each kills one worker and freezes another

	ordersBetweenFaults = 30
	freeze              = 3500 * time.Millisecond // longer than every lease in the schema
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

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestSaleAddsUpThoughWorkersAreKilledAndFrozen(t *testing.T) {
	server, random := redistest.Start(t), rand.New(rand.NewPCG(seed, 0))
	s, err := store.New(server.Client(t))
	must(t, err)
	defer func() { must(t, s.Close()) }()
	shop := sale.Sale{Store: s}
	must(t, shop.Open(t.Context(), products))

	spawn := func() *redistest.Child {
		return redistest.Spawn(t, worker, server, strconv.FormatUint(random.Uint64(), 10))
	}
	var (
		children [workers]*redistest.Child
		told     []string
	)
	for i := range children {
		children[i] = spawn()
	}
	for range rounds {
		awaitOrders(t, s, ordersBetweenFaults+random.IntN(ordersBetweenFaults))
		victims := random.Perm(workers)
		frozen, killed := children[victims[0]], children[victims[1]]
		frozen.Pause()
		killed.Kill()
		told = append(told, killed.Rest()...)
		children[victims[1]] = spawn()
		time.Sleep(freeze)
		frozen.Resume()
	}
	awaitOrders(t, s, ordersBetweenFaults)
	for _, child := range children {
		child.Send("finish")
	}
	for _, child := range children {
		must(t, child.Wait())
		told = append(told, child.Rest()...)
	}

	totals, err := shop.Audit(t.Context(), products)
	must(t, err)
	lines := checkTold(t, s, told)
	t.Logf("%+v; workers said %v", totals, lines)
	if totals.Shipped == 0 || totals.Expired == 0 || lines["placed"] == 0 || lines["paid"] == 0 {
		t.Error("the sale did not take every path")
	}
}

// awaitOrders waits for n more orders, so that each fault finds the sale in full swing.
func awaitOrders(t *testing.T, s *store.Store, n int) {
	before, err := s.Orders.Len(t.Context())
	must(t, err)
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
		must(t, err)
		orders[entry.Key] = entry.Value
	}
	counts := map[string]int{}
	for _, line := range told {
		var (
			event string
			want  store.Order
		)
		_, err := fmt.Sscan(line, &event, &want.ID, &want.SKU, &want.Buyer, &want.Cents)
		must(t, err)
		got := orders[want.ID]
		want.State = map[string]store.State{"placed": got.State, "paid": store.Shipped, "late": store.Expired, "left": store.Expired}[event]
		if counts[event]++; got != want {
			t.Errorf("a worker said %q, but the order is %+v", line, got)
		}
	}
	return counts
}
