package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/logs"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// Option configures a Client. Of two options of one kind the later wins, except that observers add up.
type Option struct{ apply func(*settings) }

type settings struct {
	core.Settings
	needQuorum bool
}

// Prefix sets what every key and channel starts with, in place of the schema's prefix or "rgen".
// It is made of letters, digits and _ - . : / and has at most 128 bytes.
func Prefix(prefix string) Option {
	return Option{func(s *settings) { s.Prefix = prefix }}
}

// RetryFor sets how long a call is tried again while Redis is unreachable, loading or failing
// over, unless its context ends first. The default is 10 s, and the most is 2 min. A write whose
// reply was lost is resent once even after that time, but no request, queued or sent, outlives it
// by more than one of go-redis's read timeouts. The wait for a replica that has stopped adds up to 15 s.
func RetryFor(d time.Duration) Option {
	return Option{func(s *settings) { s.RetryFor = d }}
}

// MaxValueSize sets the size in bytes above which a value is refused with ErrTooLarge before it is
// sent. The default is 16 MiB.
func MaxValueSize(bytes int) Option {
	return Option{func(s *settings) { s.MaxValueSize = bytes }}
}

// WaitReplicas sets a floor under the wait for replicas. By default a write succeeds once every
// attached replica has it, and a replica that stops confirming is given up after about 5 s. With a
// positive n, a write that fewer than n replicas confirm within timeout fails with ErrNotReplicated.
// The timeout must be shorter than go-redis's ReadTimeout.
//
// WaitReplicas(0, 0) turns the wait off. A failover can then lose writes and grant a lock twice.
func WaitReplicas(n int, timeout time.Duration) Option {
	return Option{func(s *settings) { s.Replicas, s.ReplicaWait, s.NoWait = n, timeout, n == 0 }}
}

// AllowEviction lets locks, offers and ids go to a server that may evict them, in place of failing
// with ErrEviction. A full server can then grant a lock twice, lose messages and repeat ids.
func AllowEviction() Option {
	return Option{func(s *settings) { s.AllowEviction = true }}
}

// OneSlotPerScript keeps the keys of every script in one cluster slot, and so makes a commit across
// slots fail with ErrCrossSlot. Without it a client does so only once it finds several servers behind
// its address. It is for a proxy that has one server today and may get more.
func OneSlotPerScript() Option {
	return Option{func(s *settings) { s.OneSlot = true }}
}

// Quorum names the independent servers of quorum locks: at least three, and best an odd number.
// They are borrowed, like the main client.
func Quorum(servers ...redis.UniversalClient) Option {
	return Option{func(s *settings) { s.Quorum, s.needQuorum = slices.Clone(servers), true }}
}

// Logger receives warnings about what no call can return, such as a failed renewal, in place of
// slog.Default. Repeats are limited. Nil turns logging off.
func Logger(logger *slog.Logger) Option {
	return Option{func(s *settings) { s.Logger = logs.New(cmp.Or(logger, slog.New(slog.DiscardHandler))) }}
}

func (s *settings) check(rdb redis.UniversalClient) error {
	if err := checkClient(rdb); err != nil {
		return err
	}
	errs := []error{keyspace.CheckPrefix(s.Prefix)}
	if s.RetryFor < 0 || s.RetryFor > script.MaxRetryFor {
		errs = append(errs, fmt.Errorf("RetryFor(%v): it is 0 to %v", s.RetryFor, script.MaxRetryFor))
	}
	if s.MaxValueSize <= 0 {
		errs = append(errs, fmt.Errorf("MaxValueSize(%d): it must be positive", s.MaxValueSize))
	}
	if limit := script.ReadTimeout(rdb); s.Replicas < 0 || s.Replicas > 0 && (s.ReplicaWait <= 0 || limit > 0 && s.ReplicaWait >= limit) {
		errs = append(errs, fmt.Errorf("WaitReplicas(%d, %v): it needs a count, and a positive timeout below the client's ReadTimeout of %v",
			s.Replicas, s.ReplicaWait, limit))
	}
	if s.needQuorum {
		errs = append(errs, checkQuorum(s.Quorum))
	}
	return errors.Join(errs...)
}

func checkClient(rdb redis.UniversalClient) error {
	switch rdb {
	case nil, (*redis.Client)(nil), (*redis.ClusterClient)(nil):
		return errors.New("the Redis client is nil")
	}
	switch script.TopologyOf(rdb) {
	case script.Ring:
		return errors.New("redis.Ring is not supported: it moves keys to another shard when one fails, " +
			"so two clients could hold one lock; use Cluster, Sentinel or one server")
	case script.MultiDB:
		return errors.New("redis.MultiDBClient is not supported: it fails over between separate databases, " +
			"so two clients could hold one lock; use Cluster, Sentinel or one server")
	case script.WrappedCluster:
		return fmt.Errorf("a %T hides its *redis.ClusterClient, so reads could reach a replica, and WAIT another "+
			"server than the write; keep the client in a field of the wrapper", rdb)
	default:
		return nil
	}
}

func checkQuorum(servers []redis.UniversalClient) error {
	if len(servers) < 3 {
		return fmt.Errorf("quorum locks need runtime.Quorum with at least 3 servers, and it has %d", len(servers))
	}
	seen := map[string]int{}
	for i, server := range servers {
		if err := checkClient(server); err != nil {
			return fmt.Errorf("quorum server %d: %w", i+1, err)
		}
		if first, repeated := seen[address(server)]; repeated {
			return fmt.Errorf("quorum servers %d and %d are the same; they must fail independently", first, i+1)
		}
		seen[address(server)] = i + 1
	}
	return nil
}

type (
	singleClient  interface{ Options() *redis.Options }
	clusterClient interface{ Options() *redis.ClusterOptions }
)

// address tells servers apart as far as their clients' options can.
func address(rdb redis.UniversalClient) string {
	switch rdb := script.Unwrap(rdb).(type) {
	case singleClient:
		if addr := rdb.Options().Addr; addr != "FailoverClient" { // what all Sentinel clients say
			return addr
		}
	case clusterClient:
		if addrs := rdb.Options().Addrs; len(addrs) > 0 {
			return strings.Join(slices.Sorted(slices.Values(addrs)), ",")
		}
	}
	return fmt.Sprintf("%p", rdb)
}
