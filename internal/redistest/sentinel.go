package redistest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const masterName = "main"

// A Sentinel is a primary with two replicas, watched by three Sentinels. They
// replace no primary until told to, however long the machine stalls.
type Sentinel struct {
	tb        testing.TB
	servers   []*Server
	sentinels []*Server
}

// StartSentinel starts the processes, and waits until a failover could
// succeed. The options apply to the primary and the replicas.
func StartSentinel(tb testing.TB, opts ...Option) *Sentinel {
	tb.Helper()
	replicas := cmp.Or(settingsOf(opts).replicas, 2)
	primary := Start(tb, opts...)
	s := &Sentinel{tb: tb, servers: append([]*Server{primary}, primary.AddReplicas(replicas, opts...)...)}
	watch := []string{
		fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 2", masterName, primary.port),
		"sentinel down-after-milliseconds " + masterName + " 600000",
		"sentinel failover-timeout " + masterName + " 4000",
		"sentinel parallel-syncs " + masterName + " 2",
	}

	// Left to themselves, Sentinels take seconds to hear of each other.
	id := func(i int) string { return fmt.Sprintf("%040x", i+1) }
	for i := range 3 {
		asSentinel := func(set *settings) { set.sentinel = true }
		s.sentinels = append(s.sentinels, Start(tb, asSentinel, Config("sentinel myid "+id(i)), Config(watch...)))
	}
	for i, from := range s.sentinels {
		hello := fmt.Sprintf("127.0.0.1,%d,%s,0,%s,127.0.0.1,%d,0", from.port, id(i), masterName, primary.port)
		for _, to := range filter(s.sentinels, func(to *Server) bool { return to != from }) {
			to.do("publish", "__sentinel__:hello", hello)
		}
	}
	for _, sentinel := range s.sentinels {
		Eventually(tb, func(ctx context.Context) error {
			if view := sentinel.info(ctx, "sentinel", "master0"); !strings.Contains(view, fmt.Sprintf("slaves=%d,sentinels=3", replicas)) {
				return fmt.Errorf("sentinel %s sees %s", sentinel.Addr(), view)
			}
			return nil
		})
	}
	return s
}

// Endpoint implements [Topology].
func (s *Sentinel) Endpoint() Endpoint {
	return Endpoint{Addrs: addrs(s.sentinels), MasterName: masterName}
}

// Servers implements [Topology].
func (s *Sentinel) Servers() []*Server { return slices.Clone(s.servers) }

// Sentinels returns the three Sentinel processes.
func (s *Sentinel) Sentinels() []*Server { return slices.Clone(s.sentinels) }

// Primaries implements [Topology].
func (s *Sentinel) Primaries() []*Server { return []*Server{s.Primary()} }

// PrimaryFor implements [Topology].
func (s *Sentinel) PrimaryFor(string) *Server { return s.Primary() }

// Primary waits until the running Sentinels agree on a running primary, and
// returns it.
func (s *Sentinel) Primary() *Server {
	s.tb.Helper()
	var primary *Server
	Eventually(s.tb, func(ctx context.Context) error {
		var named []string
		for _, sentinel := range filter(s.sentinels, (*Server).up) {
			addr, err := sentinel.admin.Do(ctx, "sentinel", "get-master-addr-by-name", masterName).StringSlice()
			if err != nil {
				return err
			}
			named = append(named, strings.Join(addr, ":"))
		}
		if named = slices.Compact(named); len(named) != 1 {
			return fmt.Errorf("the Sentinels name %v", named)
		}
		if primary = at(primaries(s.servers), named[0]); primary == nil {
			return errors.New(named[0] + " is not a running primary")
		}
		return nil
	})
	return primary
}

// Suspect has the Sentinels replace a primary that has not answered for two seconds.
func (s *Sentinel) Suspect() {
	s.tb.Helper()
	for _, sentinel := range filter(s.sentinels, (*Server).up) {
		sentinel.do("sentinel", "set", masterName, "down-after-milliseconds", 2000)
	}
}

// Failover kills the primary, and waits until the Sentinels have promoted a
// replica. Restart the old one to have it rejoin as a replica, which the
// Sentinels take about ten seconds to arrange; [AwaitReplication] waits for it.
func (s *Sentinel) Failover() (old, promoted *Server) {
	s.tb.Helper()
	old = s.Primary()
	old.Kill()
	s.Suspect()
	return old, s.Primary()
}

// Switchover has the Sentinels promote a replica while the primary runs on, as in maintenance. The old
// primary takes writes for about ten seconds more, and they are lost.
func (s *Sentinel) Switchover() (old, promoted *Server) {
	s.tb.Helper()
	old = s.Primary()
	s.sentinels[0].do("sentinel", "failover", masterName)
	Eventually(s.tb, func(context.Context) error {
		if promoted = s.Primary(); promoted == old {
			return errors.New("no switchover:\n" + s.sentinels[0].Log())
		}
		return nil
	})
	return old, promoted
}
