package redistest_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/rgen/rgen/internal/redistest"
)

func TestMain(m *testing.M) {
	redistest.RunRole()
	goleak.VerifyTestMain(m)
}

func ok(t *testing.T, cmd redis.Cmder) {
	t.Helper()
	if err := cmd.Err(); err != nil {
		t.Fatalf("%s: %v", cmd.Name(), err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

func awaitValue(t *testing.T, rdb redis.UniversalClient, key, want string) {
	t.Helper()
	redistest.Eventually(t, func(ctx context.Context) error {
		if cmd := rdb.Get(ctx, key); cmd.Val() != want {
			return fmt.Errorf("%v, want %q", cmd, want)
		}
		return nil
	})
}

func TestEachGivesFreshServers(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		equal(t, "INCR", rdb.Incr(t.Context(), "n").Val(), 1)
	})
}

func TestRestartKeepsDataOnlyWithAOF(t *testing.T) {
	t.Parallel()
	for want, s := range map[string]*redistest.Server{"": redistest.Start(t), "1": redistest.Start(t, redistest.AOF())} {
		rdb := s.Client(t)
		ok(t, rdb.Incr(t.Context(), "n"))
		s.Restart()
		ok(t, rdb.Ping(t.Context()))
		equal(t, "value after restart", rdb.Get(t.Context(), "n").Val(), want)
	}
}

func TestPausedServerAnswersAfterResume(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	s.Pause()
	hasty := s.Client(t, func(o *redis.Options) { o.ReadTimeout, o.MaxRetries = 50*time.Millisecond, -1 })
	if hasty.Ping(t.Context()).Err() == nil {
		t.Fatal("a paused server answered")
	}
	s.Resume()
	ok(t, s.Client(t).Ping(t.Context()))
}

func TestTLSAndUsers(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, redistest.TLS(), redistest.User("shop", "secret", "~shop:* +@all"))
	login := func(o *redis.UniversalOptions) { o.Username, o.Password = "shop", "secret" }
	proxied, _ := redistest.Connect(t, s, login)
	for _, rdb := range []redis.UniversalClient{redistest.Direct(t, s, login), proxied} {
		ok(t, rdb.Incr(t.Context(), "shop:n"))
		equal(t, "refused", redis.HasErrorPrefix(rdb.Incr(t.Context(), "other").Err(), "NOPERM"), true)
	}
	if s.Client(t, func(o *redis.Options) { o.TLSConfig, o.MaxRetries = nil, -1 }).Ping(t.Context()).Err() == nil {
		t.Error("the server answered without TLS")
	}
}

func TestShardedServerRefusesMixedSlots(t *testing.T) {
	t.Parallel()
	imitation, proxy := redistest.Connect(t, redistest.Start(t))
	proxy.RefuseCrossSlot()
	for _, rdb := range []redis.UniversalClient{redistest.StartSharded(t).Client(t), imitation} {
		ok(t, rdb.Eval(t.Context(), "return 1", []string{"{a}1", "{a}2"}))
		equal(t, "refused", redis.HasErrorPrefix(rdb.Eval(t.Context(), "return 1", []string{"{a}1", "{b}1"}).Err(), "CROSSSLOT"), true)
	}
}

// exercise checks that a topology can be reached through a proxy and from a child.
func exercise(t *testing.T, top redistest.Topology) redis.UniversalClient {
	t.Helper()
	rdb, proxy := redistest.Connect(t, top)
	trap := proxy.DropReply(redistest.Named("incr"))
	equal(t, "INCR with a lost reply", rdb.Incr(t.Context(), "n").Val(), 2)
	trap.Wait()
	child := redistest.Spawn(t, counter, top, "n")
	child.Send("add")
	equal(t, "the child's INCR", child.Expect("counted"), "3")
	redistest.AwaitReplication(t, top)
	return rdb
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	top := redistest.StartSentinel(t)
	rdb := exercise(t, top)
	equal(t, "replicas", len(redistest.Replicas(top, top.Primary())), 2)
	old, promoted := top.Failover()
	equal(t, "same primary", old == promoted, false)
	awaitValue(t, rdb, "n", "3")
}

func TestClusterFailoverAndMigration(t *testing.T) {
	t.Parallel()
	top := redistest.StartCluster(t)
	rdb := exercise(t, top)
	equal(t, "primaries", len(top.Primaries()), 3)

	m := top.BeginMigration("n")
	equal(t, "keys moved", m.MoveKeys(10), 1)
	equal(t, "redirected", redis.HasErrorPrefix(m.From.Client(t).Get(t.Context(), "n").Err(), "ASK"), true)
	m.Finish()
	equal(t, "owner", top.PrimaryFor("n"), m.To)
	awaitValue(t, rdb, "n", "3")

	redistest.AwaitReplication(t, top)
	old, promoted := top.Failover("n")
	equal(t, "killed", old, m.To)
	awaitValue(t, promoted.Client(t), "n", "3")

	old.Restart()
	redistest.Eventually(t, func(context.Context) error {
		if len(redistest.Replicas(top, promoted)) == 0 {
			return errors.New("the old primary has not rejoined")
		}
		return nil
	})
	redistest.AwaitReplication(t, top)
	_, back := top.Switchover("n")
	equal(t, "primary after the switch", back, old)
	awaitValue(t, rdb, "n", "3")
}

var counter = redistest.NewRole("counter", func(p *redistest.Parent) error {
	rdb := p.Client()
	for p.Next() == "add" {
		n, err := rdb.Incr(context.Background(), p.Args[0]).Result()
		if err != nil {
			return err
		}
		p.Say("counted %d", n)
	}
	p.Say("done")
	return nil
})

func TestChildFreezesAndEnds(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	child := redistest.Spawn(t, counter, s, "n")
	child.Send("add")
	child.Expect("counted 1")
	child.Pause()
	child.Send("add")
	time.Sleep(50 * time.Millisecond) // time to do what it must not
	equal(t, "count while frozen", s.Client(t).Get(t.Context(), "n").Val(), "1")
	child.Resume()
	child.Send("stop")
	equal(t, "lines", fmt.Sprint(child.Rest()), "[counted 2 done]")
	equal(t, "exit", child.Wait(), nil)
}

// host starts a server from a process that never runs its clean-up.
var host = redistest.NewRole("host", func(p *redistest.Parent) error {
	p.Say("serving %s", redistest.Start(&carelessTB{dir: p.Args[0]}).Addr())
	p.Next()
	return nil
})

type carelessTB struct {
	testing.TB
	dir string
}

func (*carelessTB) Helper()            {}
func (*carelessTB) Cleanup(func())     {}
func (tb *carelessTB) TempDir() string { return tb.dir }

func TestServerDiesWithTheTestBinary(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a parent-death signal")
	}
	t.Parallel()
	child := redistest.Spawn(t, host, redistest.Start(t), t.TempDir())
	conn, err := net.Dial("tcp", child.Expect("serving"))
	equal(t, "dial", err, nil)
	defer func() { _ = conn.Close() }()
	child.Kill()
	equal(t, "deadline", conn.SetReadDeadline(time.Now().Add(time.Minute)), nil)
	_, err = conn.Read(make([]byte, 1))
	var netErr net.Error
	equal(t, "still connected", errors.As(err, &netErr) && netErr.Timeout(), false)
}
