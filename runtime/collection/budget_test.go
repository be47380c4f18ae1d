package collection_test

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
)

// meter is a go-redis hook that notes the largest command and the largest reply.
type meter struct {
	mu          sync.Mutex
	args, bytes int
}

func (m *meter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (m *meter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		defer m.note(cmd)
		return next(ctx, cmd)
	}
}

func (m *meter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		defer m.note(cmds...)
		return next(ctx, cmds)
	}
}

func sizeOf(reply any) (size int) {
	items, _ := reply.([]any)
	for _, item := range items {
		size += sizeOf(item)
	}
	text, _ := reply.(string)
	return size + len(text)
}

func (m *meter) note(cmds ...redis.Cmder) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, cmd := range cmds {
		size := 0
		if script, ok := cmd.(interface{ Val() any }); ok {
			size = sizeOf(script.Val())
		} else if name := cmd.Name(); name != "hello" && name != "client" && name != "info" && !strings.Contains(cmd.String(), ":probe:") {
			size = len(cmd.String())
		}
		m.args, m.bytes = max(m.args, len(cmd.Args())), max(m.bytes, size)
	}
}

// largest returns what the meter has seen since it was last asked.
func (m *meter) largest() (args, bytes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	args, bytes, m.args, m.bytes = m.args, m.bytes, 0, 0
	return args, bytes
}

// metered returns a shop whose concurrent calls pile up into batches.
func metered(t *testing.T) (*shop, *meter, redis.UniversalClient) {
	t.Parallel()
	server := redistest.Start(t)
	rdb, proxy := redistest.Connect(t, server, func(o *redis.UniversalOptions) { o.ReadTimeout = time.Minute })
	proxy.Delay(2 * time.Millisecond)
	m := new(meter)
	rdb.AddHook(m)
	return open(t, rdb, runtime.RetryFor(time.Minute)), m, server.Client(t)
}

func together(t *testing.T, n int, call func(i int) results) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			if err := call(i).err(); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func count[T any](all iter.Seq2[T, error]) (n int) {
	for item, err := range all {
		must(item, err)
		n++
	}
	return n
}

func TestRepliesAreBoundedInBytes(t *testing.T) {
	s, m, direct := metered(t)
	const n, size = 64, 128 << 10
	keys, large := numbered(n), strings.Repeat("x", size)
	sorted := board[int64](s, false)
	for _, key := range keys {
		of(direct.Pipelined(ctx, func(p redis.Pipeliner) error {
			p.HSet(ctx, namesKey, key, large)
			p.RPush(ctx, "rgen:v1:list:{@s}:Log", large)
			p.SAdd(ctx, "rgen:v1:set:{@s}:Buyers", key+large)
			return p.ZAdd(ctx, boardKey, redis.Z{Member: key + large}).Err()
		})).are(t)
	}
	timed := collection.NewMap[string](s.Client, named("Names"), collection.Config[string]{TTL: time.Hour})
	for name, read := range map[string]func() int{
		"Map.All":       func() int { return count(s.names.All(ctx)) },
		"Map.GetAll":    func() int { return len(must(s.names.GetAll(ctx, keys...))) },
		"Set.All":       func() int { return count(s.buyers.All(ctx)) },
		"List.All":      func() int { return count(s.log.All(ctx)) },
		"List.Range":    func() int { return len(must(s.log.Range(ctx, -n, -1))) },
		"SortedSet.Top": func() int { return len(must(sorted.Top(ctx, n))) },
		"Map.Get of many at once": func() int {
			together(t, n, func(i int) results { return of(timed.Get(ctx, keys[i])) })
			return n
		},
	} {
		equal(t, read(), n)
		if _, bytes := m.largest(); bytes < size || bytes > 2<<20 {
			t.Errorf("%s: the largest reply has %d bytes", name, bytes)
		}
	}
}

func TestLongWalksInAListShareAScriptWithFewOthers(t *testing.T) {
	s, m, direct := metered(t)
	const length, batch, callers = 600_000, 20_000, 32
	elements := make([]any, batch)
	for i := range elements {
		elements[i] = 10_000 + i
	}
	for range length / batch {
		of(direct.RPush(ctx, "rgen:v1:list:{@s}:Log", elements...).Err()).are(t)
	}
	of(s.log.RemoveAt(ctx, 0)).are(t)
	together(t, callers, func(int) results { return of(s.log.RemoveAt(ctx, length/2)) })
	if _, bytes := m.largest(); bytes > len("0+5:100001+5:100012>0:") {
		t.Errorf("a script replied with %d bytes, which is more than two elements", bytes)
	}
	of(s.log.Len(ctx)).are(t, length-callers-1)
}

func TestLargeSortedSetIsReadAndTrimmedInSteps(t *testing.T) {
	s, m, direct := metered(t)
	const members = 30_000
	zs := make([]redis.Z, members)
	for i := range zs {
		zs[i] = redis.Z{Score: float64(i % 2), Member: 1_000_000 + i}
	}
	of(direct.ZAdd(ctx, boardKey, zs...).Err()).are(t)
	b := board[int64](s, false)
	of(b.Rank(ctx, "1000002")).are(t, members/2+1, true)
	equal(t, count(b.All(ctx)), members)
	if _, bytes := m.largest(); bytes > 4<<10 {
		t.Errorf("a page has %d bytes", bytes)
	}
	of(direct.ConfigResetStat(ctx).Err()).are(t)
	of(b.Trim(ctx, 10)).are(t, members-10)
	equal(t, strings.Contains(must(direct.Info(ctx, "commandstats").Result()), "cmdstat_zremrangebyrank:calls=8,"), true)
}

// Some services refuse a command with more arguments than that.
func TestBulkCallsStayUnder4000Arguments(t *testing.T) {
	s, m, _ := metered(t)
	keys, hour := numbered(5000), collection.TTL(time.Hour)
	const callers = 32
	together(t, callers, func(i int) results {
		some := keys[i*100 : i*100+1000]
		return []func() results{
			func() results { return of(s.names.PutAll(ctx, identity(some), hour)) },
			func() results { return of(s.log.Append(ctx, some...)) },
		}[i%2]()
	})
	together(t, callers, func(int) results { return of(s.names.GetAll(ctx, keys[:600]...)) })
	together(t, callers, func(int) results { return of(s.buyers.AddAll(ctx, keys[:600]...)) })
	together(t, 1000, func(i int) results { return of(s.stock.Add(ctx, keys[i], int64(i), collection.Min(-i), hour)) })
	if args, _ := m.largest(); args < 256 || args > 3999 {
		t.Errorf("the largest command has %d arguments", args)
	}
}

func TestValuesThatWereTakenLeaveRedis(t *testing.T) {
	t.Parallel()
	server := redistest.StartSharded(t)
	s, large := open(t, server.Client(t)), strings.Repeat("x", 100<<10)
	together(t, 40, func(i int) results {
		b := collection.NewBucket(s.Client, runtime.Name{Object: fmt.Sprint("B", i)}, collection.Config[string]{})
		check(b.Set(ctx, large))
		value, _, err := b.GetAndDelete(ctx)
		return of(unless(value == large, fmt.Errorf("got %d bytes: %w", len(value), err)))
	})
	redistest.Eventually(t, func(context.Context) error {
		for _, key := range must(s.rdb.Keys(ctx, "*").Result()) {
			if size := must(s.rdb.StrLen(ctx, key).Result()); size > 1<<10 {
				return fmt.Errorf("%s holds %d bytes", key, size)
			}
		}
		return nil
	})
}
