package migrate

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

const (
	// maxWatched bounds the keys that are watched for writes. Redis compares each with all before it.
	maxWatched = 2000

	// A key that expires within this many milliseconds is not watched, as that would look like a write.
	expiringWithin = 60_000
)

func (in *instance) isQueue() bool { return in.kind == keyspace.Queue }

// checkUsers refuses an instance that has leases, or consumers or producers that wait.
func (r *run) checkUsers(ctx context.Context, in *instance) error {
	if in.consumers[0] || in.consumers[1] && in.moves {
		return inUse("it has consumers")
	}
	isLock := slices.Contains([]string{keyspace.Lock, keyspace.RWLock, keyspace.Semaphore}, in.kind)
	for _, s := range in.sources {
		switch own := path.Base(s.part); {
		case isLock && own != "token":
			return inUse("it is held")
		case own == "loads":
			return inUse("a value is being loaded")
		case own == "producers" || own == "producers-lapse":
			return inUse("producers wait for room")
		case own == "leased":
			leases := redis.NewIntCmd(ctx, "zcount", s.key, s.now, "+inf")
			if _, err := r.client.Sender().Do(ctx, script.Read(s.key, leases)); err != nil {
				return err
			}
			if leases.Val() > 0 {
				return inUse("messages are leased")
			}
		}
	}
	return nil
}

// watch refuses if an old key is written within a moment. Of many keys it watches a sample. A write that it
// misses is either moved, or left on the old keys and reported.
func (r *run) watch(ctx context.Context, moving []*instance) error {
	type watched struct{ key, object string }
	var sample []watched
	for _, in := range moving {
		for _, s := range in.sources {
			if s.key == in.from.key(s.place) && (s.ends == 0 || s.ends > s.now+expiringWithin) {
				sample = append(sample, watched{s.key, in.path})
			}
		}
	}
	rand.Shuffle(len(sample), func(i, j int) { sample[i], sample[j] = sample[j], sample[i] })
	keys, objects := map[redis.UniversalClient][]string{}, map[redis.UniversalClient][]string{}
	for _, w := range sample[:min(len(sample), maxWatched)] {
		node, err := r.Redis.PrimaryFor(ctx, w.key)
		if err != nil {
			return err
		}
		keys[node], objects[node] = append(keys[node], w.key), append(objects[node], w.object)
	}
	var running sync.WaitGroup
	outcomes := make(chan error, len(keys))
	for node, keys := range keys {
		running.Go(func() {
			err := r.watchOn(ctx, node, keys)
			if errors.Is(err, redis.TxFailedErr) {
				names := slices.Compact(slices.Sorted(slices.Values(objects[node])))
				outcomes <- inUse("something is writing to " + strings.Join(names, " or "))
			} else if err != nil {
				outcomes <- fmt.Errorf("watching for writes: %w", err)
			}
		})
	}
	running.Wait()
	close(outcomes)
	return <-outcomes
}

// watchOn returns redis.TxFailedErr if one of a primary's keys is written. Each has a WATCH of its own, as they differ in slot.
func (r *run) watchOn(ctx context.Context, node redis.UniversalClient, keys []string) error {
	return node.Watch(ctx, func(tx *redis.Tx) error {
		_, err := tx.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, key := range keys[1:] {
				pipe.Do(ctx, "watch", key)
			}
			return nil
		})
		if err == nil {
			err = r.client.Sleep(ctx, nil, r.Watch)
		}
		if err == nil {
			_, err = tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.Ping(ctx).Err() })
		}
		return err
	}, keys[0])
}
