package oncall

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
)

// A Server is a client of one Redis, of any topology, and the name by which reports call it.
type Server struct {
	Client  redis.UniversalClient
	Address Address
}

// Dial makes a client, which the caller closes. It does not contact Redis.
func Dial(a Address, certificates Certificates) (Server, error) {
	if err := certificates.apply(a); err != nil {
		return Server{}, err
	}
	return Server{a.connect(), a}, nil
}

// Borrow names an application's own client.
func Borrow(rdb redis.UniversalClient) Server {
	a := Address{shown: "Redis"}
	if rdb == (*redis.Client)(nil) || rdb == (*redis.ClusterClient)(nil) {
		return Server{rdb, a} // which New refuses
	}
	switch rdb := rdb.(type) {
	case interface{ Options() *redis.ClusterOptions }:
		a.shown = strings.Join(rdb.Options().Addrs, ", ")
	case interface{ Options() *redis.Options }:
		if rdb.Options().Addr != "FailoverClient" { // what all Sentinel clients say
			a.shown = rdb.Options().Addr
		}
	}
	return Server{rdb, a}
}

// Clients returns the clients of servers.
func Clients(servers []Server) (clients []redis.UniversalClient) {
	for _, s := range servers {
		clients = append(clients, s.Client)
	}
	return clients
}

// Ping makes sure that the server answers, and that it is what its address says.
func (s Server) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*answerTimeout)
	defer cancel()
	a := s.Address
	about, err := hello(ctx, s.Client)
	if isReply(err) {
		err = s.Client.Ping(ctx).Err() // an old server or a proxy, or a refusal that PING words better
	}
	if mode := about["mode"]; a.topology == standalone && (mode == cluster || mode == sentinel) {
		return fmt.Errorf("%s runs in %s mode; use the scheme %s+%[2]s://", a, mode, strings.Split(a.shown, ":")[0])
	}
	return explain(a, err)
}

func hello(ctx context.Context, rdb redis.UniversalClient) (map[string]any, error) {
	cmd := redis.NewMapStringInterfaceCmd(ctx, "hello") // which no ACL can forbid
	_ = rdb.Process(ctx, cmd)                           // its error is the command's
	return cmd.Result()
}

// clusterClient is a redis.ClusterClient, or a type that embeds one.
type clusterClient interface {
	ForEachMaster(context.Context, func(context.Context, *redis.Client) error) error
	ForEachShard(context.Context, func(context.Context, *redis.Client) error) error
	MasterForKey(context.Context, string) (*redis.Client, error)
}

// Primaries returns the servers that take writes.
func (s Server) Primaries(ctx context.Context) ([]Server, error) { return s.nodes(ctx, false) }

// PrimaryFor returns the client of the one that has a key.
func (s Server) PrimaryFor(ctx context.Context, key string) (redis.UniversalClient, error) {
	if c, ok := s.Client.(clusterClient); ok {
		return c.MasterForKey(ctx, key)
	}
	return s.Client, nil
}

// primaryOf is PrimaryFor with the server's name.
func (s Server) primaryOf(ctx context.Context, key string) (Server, error) {
	if _, ok := s.Client.(clusterClient); !ok {
		return s, nil
	}
	node, err := s.PrimaryFor(ctx, key)
	return Borrow(node), err
}

// nodes returns each primary that has slots, and with replicas also a cluster's other nodes.
func (s Server) nodes(ctx context.Context, replicas bool) ([]Server, error) {
	c, ok := s.Client.(clusterClient)
	if !ok {
		return []Server{s}, nil
	}
	var mu sync.Mutex
	var all []Server
	each := c.ForEachMaster
	if replicas {
		each = c.ForEachShard
	}
	err := each(ctx, func(_ context.Context, node *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, Borrow(node))
		return nil
	})
	if err == nil && !replicas {
		all = withSlots(ctx, c, all)
	}
	slices.SortFunc(all, func(a, b Server) int { return cmp.Compare(a.Address.shown, b.Address.shown) })
	return all, err
}

// withSlots leaves out the primaries that serve nothing. The cluster lists a dead one for good, even after a failover.
func withSlots(ctx context.Context, c clusterClient, primaries []Server) []Server {
	owners := map[redis.UniversalClient]bool{}
	for slot := range keyspace.Slots {
		owner, err := c.MasterForKey(ctx, keyspace.KeyIn(slot))
		if err != nil { // the slot's owner may be any of them, and its failure must show
			return primaries
		}
		owners[owner] = true
	}
	return slices.DeleteFunc(primaries, func(p Server) bool { return !owners[p.Client] })
}

// deadNode reports whether err only says that one node of a cluster is down.
func deadNode(all []Server, err error) bool { return len(all) > 1 && unreachable(err) }
