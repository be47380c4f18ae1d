package script_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/redistest"
)

func TestLuaErrorNamesItsFileAndLine(t *testing.T) {
	broken := load("broken", script.Writes, `-- A comment and a blank line are left out of the script.

local pack = import('pack')
return function(_, where)
  if where == 'library' then
    return pack(nil)
  end
  return where.a.b
end`)
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		for where, want := range map[string]string{"operation": "broken.lua:8", "library": "lib/pack.lua:5"} {
			_, err := newSender(t, rdb).Do(t.Context(), script.Run(script.Step{Op: broken, Keys: []string{"key"}, Args: []any{where}}))
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
			rdb.FlushAll(t.Context())
		}
	})
}

func TestClockReadsATimeGivenAsNumbers(t *testing.T) {
	m := miniredis.RunT(t)
	m.Server().SetPreHook(func(peer *server.Peer, name string, _ ...string) bool {
		if name == "TIME" {
			peer.WriteLen(2)
			peer.WriteInt(1700000000)
			peer.WriteInt(4200)
		}
		return name == "TIME"
	})
	rdb := redis.NewClient(&redis.Options{Addr: m.Addr()})
	defer func() { _ = rdb.Close() }()
	clock := load("clock", script.ReadOnly, `
local now, stamp = import('clock')
local int = import('int')
return function() return int(now()) .. ' ' .. stamp() end`)
	got, err := newSender(t, rdb).Do(t.Context(), script.Run(script.Step{Op: clock, Keys: []string{"key"}}))
	if got != "1700000000004 1700000000004200" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestOutOfMemoryInOtherWordsIsARefusal(t *testing.T) {
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	proxy.Fail(redistest.Scripts, "ERR Out of memory")
	_, err := newSender(t, rdb).Do(t.Context(), script.Run(push("", "a")))
	if err == nil || errors.Is(err, script.ErrOutcomeUnknown) {
		t.Fatalf("got %v", err)
	}
}

func TestOneSlotKeepsAScriptsKeysTogetherUnasked(t *testing.T) {
	for _, oneSlot := range []bool{false, true} {
		rdb, proxy := redistest.Connect(t, redistest.Start(t))
		mixed := proxy.Count(func(c redistest.Command) bool {
			if !redistest.Scripts(c) {
				return false
			}
			n, _ := strconv.Atoi(c[2])
			return slices.ContainsFunc(c[3:3+n], func(key string) bool { return keyspace.Slot(key) != keyspace.Slot(c[3]) })
		})
		s := newSender(t, rdb, func(c *script.Config) { c.OneSlot = oneSlot })
		var calls []*script.Call
		for i := range 20 {
			calls = append(calls, script.Run(script.Step{Op: pushOp, Keys: []string{strconv.Itoa(i)}, Args: []any{"", "a"}}))
		}
		if got := outcomes(t.Context(), s, calls...); !slices.Equal(got, slices.Repeat([]string{"1"}, 20)) || (mixed() == 0) != oneSlot {
			t.Errorf("OneSlot %t: got %q, and %d scripts mixed slots", oneSlot, got, mixed())
		}
	}
}

// spy is a go-redis hook that sees each command with its context.
type spy func(ctx context.Context, cmd redis.Cmder)

func (spy) DialHook(next redis.DialHook) redis.DialHook { return next }

func (see spy) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		see(ctx, cmd)
		return next(ctx, cmd)
	}
}

func (see spy) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			see(ctx, cmd)
		}
		return next(ctx, cmds)
	}
}

func TestLoneCallShowsHooksItsCallersValues(t *testing.T) {
	type trace struct{}
	rdb := redistest.Direct(t, redistest.Start(t))
	rdb.Ping(t.Context())
	var seen []string
	rdb.AddHook(spy(func(ctx context.Context, cmd redis.Cmder) {
		if cmd.Name() == "evalsha" || cmd.Name() == "llen" {
			seen = append(seen, fmt.Sprint(cmd.Name(), " ", ctx.Value(trace{}), " ", cmd.NoRetry()))
		}
	}))
	s, ctx := newSender(t, rdb), context.WithValue(t.Context(), trace{}, "mine")
	_, wrote := s.Do(ctx, script.Run(push("", "a")))
	_, read := s.Do(ctx, script.Read("list", redis.NewIntCmd(ctx, "llen", "list")))
	if want := []string{"evalsha mine true", "llen mine true"}; !slices.Equal(seen, want) {
		t.Fatalf("saw %q: %v, %v", seen, wrote, read)
	}
}

func TestReadsBypassTheClientSideCache(t *testing.T) {
	proxy := redistest.NewProxy(t)
	rdb := redis.NewClient(&redis.Options{
		Addr: redistest.Start(t).Addr(), Dialer: proxy.Dial, ClientSideCacheConfig: &redis.ClientSideCacheConfig{},
	})
	defer func() { _ = rdb.Close() }()
	rdb.Set(t.Context(), "key", "value", 0)
	gets := proxy.Count(redistest.Named("get"))
	for range 3 {
		rdb.Get(t.Context(), "key")
	}
	if gets() != 1 {
		t.Skip("go-redis does not cache with this server")
	}
	s := newSender(t, rdb)
	for range 3 {
		if _, err := s.Do(t.Context(), script.Read("key", redis.NewStringCmd(t.Context(), "get", "key"))); err != nil {
			t.Fatal(err)
		}
	}
	if gets() != 4 {
		t.Fatalf("%d of 3 reads reached Redis", gets()-1)
	}
}

func TestReadReportsARefusedHandshake(t *testing.T) {
	rdb := redistest.Direct(t, redistest.Start(t), func(o *redis.UniversalOptions) { o.Username, o.Password = "nobody", "wrong" })
	_, err := newSender(t, rdb).Do(t.Context(), script.Read("key", redis.NewStringCmd(t.Context(), "get", "key")))
	if !redis.HasErrorPrefix(err, "WRONGPASS") {
		t.Fatalf("got %v", err)
	}
}

// around is a go-redis hook that decides what becomes of each script and each pipeline.
type around func(send func() error) error

func (around) DialHook(next redis.DialHook) redis.DialHook { return next }

func (do around) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return do(func() error { return next(ctx, cmd) }) }
}

func (do around) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if cmds[0].Name() == "info" {
			return next(ctx, cmds)
		}
		return do(func() error { return next(ctx, cmds) })
	}
}

func TestDelayedReadLeavesItsRetrysResultAlone(t *testing.T) {
	rdb := redistest.Direct(t, redistest.Start(t))
	rdb.Set(t.Context(), "key", "then", 0)
	s := newSender(t, rdb)
	outcomes(t.Context(), s, script.Run(push("", "a")))
	var delayed func() error
	rdb.AddHook(around(func(send func() error) error {
		if delayed == nil {
			delayed = send
			return context.DeadlineExceeded
		}
		return send()
	}))
	get := redis.NewStringCmd(t.Context(), "get", "key")
	_, err := s.Do(t.Context(), script.Read("key", get))
	rdb.Set(t.Context(), "key", "later", 0)
	if late := delayed(); err != nil || late == nil || get.Err() != nil || get.Val() != "then" {
		t.Fatalf("got %v, %v; the delayed read gave %v", get, err, late)
	}
}

func TestWriteWhoseReplyAHookHidesBehindBusyAppliesOnce(t *testing.T) {
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	s := newSender(t, rdb)
	outcomes(t.Context(), s, script.Run(push("", "a")))
	proxy.Fail(redistest.Named("ping"), "BUSY Redis is busy running a script")
	busy, hidden := rdb.Ping(t.Context()).Err(), false
	rdb.AddHook(around(func(send func() error) error {
		if err := send(); hidden {
			return err
		}
		hidden = true
		return busy
	}))
	if got := outcomes(t.Context(), s, script.Run(push("", "b"))); got[0] != "2" || busy == nil {
		t.Fatalf("got %q after %v", got, busy)
	}
	wantList(t, rdb, "a", "b")
}

func TestConnectionThatAFailoverClosedIsNoClosedClient(t *testing.T) {
	rdb := redistest.Direct(t, redistest.Start(t))
	s := newSender(t, rdb, func(c *script.Config) { c.RetryFor = 0 })
	var closed atomic.Bool
	rdb.AddHook(around(func(send func() error) error {
		if closed.Swap(false) {
			return redis.ErrClosed
		}
		return send()
	}))
	outcomes(t.Context(), s, script.Run(push("", "a")))
	closed.Store(true)
	outcomes(t.Context(), s, script.Run(push("", "b")))
	wantList(t, rdb, "a", "b")
	_ = rdb.Close()
	if _, err := s.Do(t.Context(), script.Run(push("", "c"))); !errors.Is(err, script.ErrClosed) {
		t.Fatalf("got %v", err)
	}
}
