package script

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/redis/go-redis/v9"
)

// Topology is what stands behind a go-redis client.
type Topology int

// The topologies. Sentinel and proxies count as one server.
const (
	OneServer Topology = iota
	Cluster
	WrappedCluster // so well hidden that nothing tells which server has a key
	Ring
	MultiDB
)

// cluster is the part of redis.ClusterClient that finds a key's server.
type cluster interface {
	MasterForKey(ctx context.Context, key string) (*redis.Client, error)
	ForEachMaster(ctx context.Context, fn func(context.Context, *redis.Client) error) error
	ReloadState(ctx context.Context)
}

type (
	singleClient interface{ Options() *redis.Options }
	multiClient  interface{ ActiveDatabaseID() int }
	processor    interface {
		Process(context.Context, redis.Cmder) error
	}
)

// sentinelAddr is the address in the options of every Sentinel client.
const sentinelAddr = "FailoverClient"

// Unwrap returns the go-redis client that rdb holds in a field, however deep. If there is no telling which, it returns rdb.
func Unwrap(rdb redis.UniversalClient) redis.UniversalClient {
	const deepest = 16 // a wrapper may lead back to itself
	inner := rdb
	for range deepest {
		switch inner.(type) {
		case cluster, singleClient, multiClient, *redis.Ring:
			return inner
		}
		if inner = heldClient(inner); inner == nil {
			break
		}
	}
	return rdb
}

// heldClient returns the client that a struct embeds, or else its only one, or nil.
func heldClient(wrapper redis.UniversalClient) redis.UniversalClient {
	v := reflect.Indirect(reflect.ValueOf(wrapper))
	if v.Kind() != reflect.Struct {
		return nil
	}
	if !v.CanAddr() {
		copied := reflect.New(v.Type()).Elem()
		copied.Set(v)
		v = copied
	}
	var named []redis.UniversalClient
	for field, value := range v.Fields() {
		value = reflect.NewAt(field.Type, value.Addr().UnsafePointer()) // the field may be unexported
		if field.Type.Kind() != reflect.Struct {
			// Other fields are not read, since they may be changing.
			if value = value.Elem(); !field.Type.Implements(reflect.TypeFor[processor]()) || value.IsZero() {
				continue
			}
		}
		if held, ok := reflect.TypeAssert[redis.UniversalClient](value); ok && field.Anonymous {
			return held
		} else if ok {
			named = append(named, held)
		}
	}
	if len(named) != 1 {
		return nil
	}
	return named[0]
}

// TopologyOf sees through wrappers, and does no I/O.
func TopologyOf(rdb redis.UniversalClient) Topology {
	switch Unwrap(rdb).(type) {
	case cluster:
		return Cluster
	case multiClient:
		return MultiDB
	case singleClient:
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
	switch rdb := Unwrap(rdb).(type) {
	case singleClient:
		return max(rdb.Options().ReadTimeout, 0)
	case interface{ Options() *redis.ClusterOptions }:
		return max(rdb.Options().ReadTimeout, 0)
	}
	return 0
}
