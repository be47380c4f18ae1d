package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// snapshot is what Redis holds for a site, resend records aside.
type snapshot map[string]stored

type stored struct {
	kind, content, dump string
	ttl                 time.Duration
}

// keysOf lists the keys of a prefix on one server, resend records aside.
func keysOf(rdb *redis.Client, prefix string) []string {
	return slices.DeleteFunc(must(rdb.Keys(ctx, prefix+":*").Result()), func(key string) bool {
		return strings.Contains(key, ":resend:")
	})
}

func takeSnapshot(rdb *redis.Client, prefix string) snapshot {
	s := snapshot{}
	for _, key := range keysOf(rdb, prefix) {
		var content any
		kind := must(rdb.Type(ctx, key).Result())
		switch kind {
		case "string":
			content = must(rdb.Get(ctx, key).Result())
		case "hash":
			content = must(rdb.HGetAll(ctx, key).Result())
		case "list":
			content = must(rdb.LRange(ctx, key, 0, -1).Result())
		case "set":
			content = must(rdb.SMembersMap(ctx, key).Result())
		case "zset":
			content = must(rdb.ZRangeWithScores(ctx, key, 0, -1).Result())
		case "stream":
			content = must(rdb.XRange(ctx, key, "-", "+").Result())
		}
		s[key] = stored{kind, fmt.Sprint(content), must(rdb.Dump(ctx, key).Result()), max(must(rdb.PTTL(ctx, key).Result()), 0)}
	}
	return s
}

// restore undoes all that happened to the site since the snapshot, but leaves the resend records.
func (s snapshot) restore(rdb *redis.Client, prefix string) {
	for _, key := range keysOf(rdb, prefix) {
		check(rdb.Del(ctx, key).Err())
	}
	for key, value := range s {
		check(rdb.Restore(ctx, key, value.ttl, value.dump).Err())
	}
}

// String is the same for snapshots of the same data.
func (s snapshot) String() string {
	var b strings.Builder
	for _, key := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintf(&b, "\n%s %q expires=%t %v", key, s[key].content, s[key].ttl > 0, s[key].ttl.Round(time.Hour))
	}
	return b.String()
}
