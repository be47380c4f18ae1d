// Package faults shows what rgen does on a bad day, on real servers and processes.
//
// Tests that only disturb a client's own connections share one deployment of each topology, and
// keep apart by their prefix. Tests that need much CPU are not parallel, so that they starve no lease.
package faults

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"github.com/rgen/rgen/internal/redistest"
)

func TestMain(m *testing.M) {
	logging.Disable()
	redistest.RunRole()
	// These tests mostly wait. A -parallel on the command line is parsed later, and wins.
	if err := flag.Set("test.parallel", "64"); err != nil {
		panic(err)
	}
	go measureLag()
	m.Run()
	for _, cleanup := range slices.Backward(shared.cleanups) {
		cleanup()
	}
}

var shared struct {
	sync.Mutex
	cleanups []func()
}

// lasting is the testing.TB of servers that outlive the test which started them.
type lasting struct{ testing.TB }

func (lasting) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (lasting) Logf(format string, args ...any)   { fmt.Printf(format+"\n", args...) }

func (lasting) Cleanup(cleanup func()) {
	shared.Lock()
	defer shared.Unlock()
	shared.cleanups = append(shared.cleanups, cleanup)
}

func (l lasting) TempDir() string {
	dir := must(os.MkdirTemp("", "rgen-faults"))
	l.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// share returns a function that starts something for its first caller, and gives all the same.
func share[T any](start func(testing.TB) T) func(testing.TB) T {
	var (
		mu    sync.Mutex
		value *T
	)
	return func(tb testing.TB) T {
		mu.Lock()
		defer mu.Unlock()
		if value == nil {
			value = new(start(lasting{tb}))
		}
		return *value
	}
}

var (
	standalone = share(func(tb testing.TB) redistest.Topology { return redistest.Start(tb) })
	sentinel   = share(startSentinel)
	cluster    = share(startCluster)

	quorumServers = share(func(tb testing.TB) []string {
		return []string{redistest.Start(tb).Addr(), redistest.Start(tb).Addr(), redistest.Start(tb).Addr()}
	})
)

// startSentinel and startCluster give deployments that do not fail over by themselves, however long
// the machine stalls.
func startSentinel(tb testing.TB) redistest.Topology { return redistest.StartSentinel(tb) }

func startCluster(tb testing.TB) redistest.Topology { return steadied(tb, redistest.StartCluster(tb)) }

func steadied(tb testing.TB, top *redistest.Cluster) *redistest.Cluster {
	configure(tb, top.Servers(), "cluster-node-timeout", "600000")
	return top
}

func configure(tb testing.TB, servers []*redistest.Server, name, value string) {
	for _, s := range servers {
		check(s.Client(tb).ConfigSet(ctx, name, value).Err())
	}
}

// everywhere runs test in parallel on the shared deployment of each topology.
func everywhere(t *testing.T, test func(t *testing.T, top redistest.Topology)) {
	t.Parallel()
	inTurn(t, func(t *testing.T, top redistest.Topology) {
		parallel(t)
		test(t, top)
	})
}

// inTurn is everywhere for a test that needs the machine to itself.
func inTurn(t *testing.T, test func(t *testing.T, top redistest.Topology)) {
	run(t, "standalone", func(t *testing.T) { test(t, standalone(t)) })
	run(t, "sentinel", func(t *testing.T) { test(t, sentinel(t)) })
	run(t, "cluster", func(t *testing.T) { test(t, cluster(t)) })
}

// failure is the panic of check. It ends the innermost run.
type failure struct {
	error
	stack []byte
}

// run is t.Run for a test that uses check and must.
func run(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) {
		defer report(t)
		test(t)
	})
}

// report, deferred, turns the panic of check into a failure of t.
func report(t *testing.T) {
	switch p := recover().(type) {
	case nil:
	case failure:
		t.Errorf("%v\n%s", p.error, p.stack)
	default:
		panic(p)
	}
}
