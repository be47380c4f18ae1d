package script

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// Topology is what stands behind a go-redis client.
type Topology int

// The topologies. Sentinel and proxies count as one server.
const (
	OneServer Topology = iota
	Cluster
	WrappedCluster // inside a type that hides which server has a key
	Ring
	MultiDB
)

// cluster is the part of redis.ClusterClient that finds a key's server.
type cluster interface {
	MasterForKey(ctx context.Context, key string) (*redis.Client, error)
	ReloadState(ctx context.Context)
}

// TopologyOf sees through wrappers, and does no I/O.
func TopologyOf(rdb redis.UniversalClient) Topology {
	switch rdb.(type) {
	case cluster:
		return Cluster
	case interface{ ActiveDatabaseID() int }:
		return MultiDB
	case interface{ Options() *redis.Options }:
		return OneServer
	}
	// Watch is the one method of the interface in which the clients differ without a connection:
	// those that shard refuse it without keys, each with an error of its own.
	refusal := watchNoKeys(rdb)
	switch {
	case refusal == nil:
		return OneServer
	case errors.Is(refusal, watchNoKeys(new(redis.ClusterClient))):
		return WrappedCluster
	case refusal.Error() == watchNoKeys(new(redis.Ring)).Error():
		return Ring
	}
	return OneServer
}

func watchNoKeys(rdb redis.UniversalClient) error {
	defer func() { _ = recover() }() // a mock may lack the method
	return rdb.Watch(context.Background(), func(*redis.Tx) error { return nil })
}

// ReadTimeout returns how long rdb waits for a reply, or zero if there is no limit or it is hidden.
func ReadTimeout(rdb redis.UniversalClient) time.Duration {
	switch rdb := rdb.(type) {
	case interface{ Options() *redis.Options }:
		return max(rdb.Options().ReadTimeout, 0)
	case interface{ Options() *redis.ClusterOptions }:
		return max(rdb.Options().ReadTimeout, 0)
	}
	return 0
}
