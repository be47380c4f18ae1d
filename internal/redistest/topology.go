package redistest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"
)

// A Topology is a deployment of Redis: a [*Server], [*Sentinel] or [*Cluster].
type Topology interface {
	// Endpoint says how to connect.
	Endpoint() Endpoint
	// Servers returns every server that holds data, running or not.
	Servers() []*Server
	// Primaries returns the running servers that take writes now.
	Primaries() []*Server
	// PrimaryFor returns the server that takes the writes of key now.
	PrimaryFor(key string) *Server
}

// EachTopology runs test as the subtests "standalone", "sentinel" and
// "cluster", each on fresh servers.
func EachTopology(t *testing.T, test func(t *testing.T, top Topology), opts ...Option) {
	t.Helper()
	t.Run("standalone", func(t *testing.T) { test(t, Start(t, opts...)) })
	t.Run("sentinel", func(t *testing.T) { test(t, StartSentinel(t, opts...)) })
	t.Run("cluster", func(t *testing.T) { test(t, StartCluster(t, opts...)) })
}

// An Endpoint is all that a client needs to reach a topology. It survives JSON.
type Endpoint struct {
	Addrs      []string
	MasterName string // set for Sentinel
	Cluster    bool
	CertFile   string // set for TLS
}

// Endpoint returns e, so that a bare address can stand for a topology.
func (e Endpoint) Endpoint() Endpoint { return e }

// A Target is a [Topology] or an [Endpoint].
type Target interface{ Endpoint() Endpoint }

func (e Endpoint) client(tweaks []func(*redis.UniversalOptions)) (redis.UniversalClient, error) {
	config, err := trust(e.CertFile)
	if err != nil {
		return nil, err
	}
	options := &redis.UniversalOptions{
		Addrs: slices.Clone(e.Addrs), MasterName: e.MasterName, IsClusterMode: e.Cluster, TLSConfig: config,
	}
	for _, tweak := range tweaks {
		tweak(options)
	}
	return redis.NewUniversalClient(options), nil
}

// Direct returns a new client with go-redis's defaults, as changed by tweaks.
// It is closed when the test ends.
func Direct(tb testing.TB, target Target, tweaks ...func(*redis.UniversalOptions)) redis.UniversalClient {
	tb.Helper()
	rdb, err := target.Endpoint().client(tweaks)
	check(tb, err)
	tb.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

// Connect is [Direct] with a proxy for this client alone, through which all
// its connections pass: to primaries, replicas and Sentinels.
func Connect(tb testing.TB, target Target, tweaks ...func(*redis.UniversalOptions)) (redis.UniversalClient, *Proxy) {
	tb.Helper()
	proxy := NewProxy(tb)
	return Direct(tb, target, append(slices.Clone(tweaks), func(o *redis.UniversalOptions) {
		o.Dialer, proxy.tls, o.TLSConfig = proxy.Dial, o.TLSConfig, nil
	})...), proxy
}

// Endpoint implements [Topology].
func (s *Server) Endpoint() Endpoint {
	return Endpoint{Addrs: []string{s.Addr()}, CertFile: s.certFile}
}

// Servers implements [Topology].
func (s *Server) Servers() []*Server { return []*Server{s} }

// Primaries implements [Topology].
func (s *Server) Primaries() []*Server { return primaries(s.Servers()) }

// PrimaryFor implements [Topology].
func (s *Server) PrimaryFor(string) *Server { return s }

func primaries(servers []*Server) []*Server {
	return filter(servers, func(s *Server) bool {
		return s.up() && s.info(context.Background(), "replication", "role") == "master"
	})
}

// Replicas returns the running servers of top that follow primary.
func Replicas(top Topology, primary *Server) []*Server {
	return filter(top.Servers(), func(s *Server) bool {
		return s.up() && s.info(context.Background(), "replication", "master_port") == strconv.Itoa(primary.port)
	})
}

// AwaitReplication waits until every running replica of top follows a running
// primary and has all that was written before the call.
func AwaitReplication(tb testing.TB, top Topology) {
	tb.Helper()
	Eventually(tb, func(ctx context.Context) error {
		behind := filter(top.Servers(), (*Server).up)
		for _, primary := range top.Primaries() {
			written := primary.offset(ctx)
			replicas := Replicas(top, primary)
			behind = filter(behind, func(s *Server) bool {
				return s != primary && (!slices.Contains(replicas, s) || s.offset(ctx) < written ||
					s.info(ctx, "replication", "master_link_status") != "up")
			})
		}
		if len(behind) > 0 {
			return fmt.Errorf("%s has not caught up", behind[0].Addr())
		}
		return nil
	})
}

func (s *Server) offset(ctx context.Context) int64 {
	n, _ := strconv.ParseInt(s.info(ctx, "replication", "master_repl_offset"), 10, 64)
	return n
}

// AddReplicas starts n replicas of a server that has none, and waits until they confirm writes.
func (s *Server) AddReplicas(n int, opts ...Option) (replicas []*Server) {
	s.tb.Helper()
	for range n {
		replicas = append(replicas, Start(s.tb, append(slices.Clone(opts), Config(fmt.Sprint("replicaof 127.0.0.1 ", s.port)))...))
	}
	s.awaitFirstReplicas(n)
	return replicas
}

// awaitFirstReplicas waits until n replicas confirm a write, which is later
// than they report their link up.
func (s *Server) awaitFirstReplicas(n int) {
	s.tb.Helper()
	Eventually(s.tb, func(ctx context.Context) error {
		pipe := s.admin.Pipeline()
		pipe.Publish(ctx, "redistest", "") // is replicated, except on a cluster
		if len(s.admin.ClusterMyID(ctx).Val()) > 0 {
			pipe.FlushAll(ctx)
		}
		wait := pipe.Do(ctx, "wait", n, 100)
		_, _ = pipe.Exec(ctx)
		if confirmed, err := wait.Int(); confirmed < n {
			return fmt.Errorf("%d of %d replicas follow %s (%v)", confirmed, n, s.Addr(), err) //nolint:errorlint // err may be nil
		}
		return nil
	})
}

// do runs a command of the harness's own, retrying until it succeeds.
func (s *Server) do(args ...any) *redis.Cmd {
	s.tb.Helper()
	var cmd *redis.Cmd
	Eventually(s.tb, func(ctx context.Context) error {
		if cmd = s.admin.Do(ctx, args...); cmd.Err() != nil {
			return fmt.Errorf("%v on %s: %w", args[:min(len(args), 6)], s.Addr(), cmd.Err())
		}
		return nil
	})
	return cmd
}

func filter(servers []*Server, keep func(*Server) bool) []*Server {
	return slices.DeleteFunc(slices.Clone(servers), func(s *Server) bool { return !keep(s) })
}

func addrs(servers []*Server) []string {
	var all []string
	for _, s := range servers {
		all = append(all, s.Addr())
	}
	return all
}

// at returns the server with the given address, or nil.
func at(servers []*Server, addr string) *Server {
	if i := slices.Index(addrs(servers), addr); i >= 0 {
		return servers[i]
	}
	return nil
}
