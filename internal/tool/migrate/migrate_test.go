package migrate

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/internal/tool/oncall"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/queue"
)

var (
	plain  = layout("old", "", "")
	spread = layout("old", "slot: s, partitions: 4", "slot_by: id, partitions: 4")
)

func same(t *testing.T, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d:\ngot  %.900s\nwant %.900s", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d lines, want %d", len(got), len(want))
	}
}

// dying is a connection of a process that is killed after some writes. The last of them reaches Redis.
type dying struct {
	net.Conn
	left *atomic.Int64
	kill context.CancelFunc
}

func (c dying) Write(data []byte) (int, error) {
	left := c.left.Add(-1)
	if left <= 0 {
		c.kill()
	}
	if left < 0 {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(data)
}

// runUntilDone kills the migration at ever later points.
func runUntilDone(t *testing.T, top redistest.Topology, from, to Layout, growth float64) {
	t.Helper()
	admin := redistest.Direct(t, top)
	for most := 150.0; ; most *= growth {
		ctx, kill := context.WithCancel(t.Context())
		left := new(atomic.Int64)
		left.Store(1 + rand.Int64N(int64(most)))
		rdb := redistest.Direct(t, top, func(o *redis.UniversalOptions) {
			o.Dialer = func(_ context.Context, network, addr string) (net.Conn, error) {
				conn, err := net.Dial(network, addr)
				return dying{conn, left, kill}, err
			}
		})
		ended := make(chan error, 1)
		go func() {
			report, err := Run(ctx, Config{Redis: oncall.Borrow(rdb), From: from, To: to})
			if len(report.Left) > 0 {
				err = fmt.Errorf("it left %q", report.Left)
			}
			ended <- err
		}()
		var err error
		select {
		case err = <-ended:
		case <-ctx.Done():
		}
		killed := ctx.Err() != nil
		kill()
		_ = rdb.Close()
		if !killed {
			must.Do(err)
			return
		}
		must.Do(admin.Del(t.Context(), keyspace.Name{Object: lockName}.Key(to.Prefix, keyspace.Lock)).Err()) // as its expiry would
	}
}

func keys(t *testing.T, top redistest.Topology, pattern string) (all []string) {
	for _, s := range top.Primaries() {
		all = append(all, must.Get(s.Client(t).Keys(t.Context(), pattern).Result())...)
	}
	return all
}

func moveEveryKind(t *testing.T, top redistest.Topology, growth float64, layouts ...Layout) {
	rdb := redistest.Direct(t, top)
	unmoved, from := open(t, rdb, layout("twin", "", "")), plain
	unmoved.fill()
	w := open(t, rdb, from)
	w.fill()
	want := w.read()
	for _, to := range layouts {
		runUntilDone(t, top, from, to, growth)
		from, w = to, open(t, rdb, to)
		same(t, w.read(), want)
		same(t, keys(t, top, keyspace.Pattern("*", heldKind+"*")), nil)
	}
	same(t, w.work(), unmoved.work())
}

var further = []Layout{
	spread,
	layout("new", "slot: s, partitions: 6", "slot: s"),
	layout("new", "slot: t, partitions: 6", "slot: s"),
	layout("new", "slot: t, partitions: 6, slot_by: id", ""),
	layout("old", "partitions: 3", ""),
}

func TestEveryKindSurvivesMovesThatAreKilled(t *testing.T) {
	t.Parallel()
	moveEveryKind(t, redistest.Start(t), 2, further...)
}

func TestEveryKindMovesOnACluster(t *testing.T) {
	t.Parallel()
	top := redistest.StartCluster(t)
	moving := top.BeginMigration("any")
	refused(t, Config{Redis: oncall.Borrow(redistest.Direct(t, top)), From: plain, To: spread}, "slots of the Cluster are moving")
	moving.Finish()
	moveEveryKind(t, top, 4, further[:2]...)
}

func TestSoakMovesThatAreKilled(t *testing.T) {
	if os.Getenv("RGEN_SOAK") == "" {
		t.Skip("set RGEN_SOAK")
	}
	for range 5 {
		redistest.EachTopology(t, func(t *testing.T, top redistest.Topology) { moveEveryKind(t, top, 1.1, append(further, plain)...) })
	}
}

func refused(t *testing.T, config Config, why string) {
	t.Helper()
	if _, err := Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), why) {
		t.Fatalf("got %v, want a refusal with %q", err, why)
	}
}

func TestNothingMovesWhileItIsInUse(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rdb, ctx := server.Client(t), t.Context()
	w, config := open(t, rdb, plain), Config{Redis: oncall.Borrow(rdb), From: plain, To: spread}
	must.Get(w.bills.Offer(ctx, hookOf(1)))

	lease := must.Get(w.lock.Lock(ctx))
	refused(t, config, "Lock:id=7: it is held")
	must.Do(lease.Unlock(ctx))
	d := must.Get(w.bills.Take(ctx))
	refused(t, config, "messages are leased")
	must.Do(d.Release(ctx))

	for _, l := range []Layout{plain, spread} {
		must.Do(w.events.Publish(ctx, hookOf(1)))
		consuming, stop := context.WithCancel(ctx)
		other, stopped := open(t, rdb, l), make(chan error)
		go func() {
			stopped <- queue.FailuresOf(other.hooks.Queue).Consume(consuming, func(context.Context, *queue.Delivery[queue.Failure[hook]]) error { return nil })
		}()
		must.Get(w.hooks.Offer(ctx, hookOf(1)))
		redistest.Eventually(t, func(context.Context) error {
			return map[bool]error{true: errors.New("it is not idle yet")}[len(keys(t, server, "*:idle:*")) == 0]
		})
		refused(t, config, "it has consumers")
		stop()
		must.Do(<-stopped)
	}

	must.Get(w.counter.Add(ctx, 1))
	watched := server.Client(t)
	watched.AddHook(beforeExec(func() { must.Get(w.counter.Add(ctx, 1)) }))
	refused(t, Config{Redis: oncall.Borrow(watched), From: plain, To: spread}, "something is writing to")

	config.DryRun = true
	must.Get(Run(ctx, config))
	same(t, slices.Concat(keys(t, server, "*of4*"), keys(t, server, "*moving*")), nil)
}

// beforeExec is a hook that calls itself before each transaction.
type beforeExec func()

func (beforeExec) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (beforeExec) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }
func (call beforeExec) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if cmds[0].Name() == "multi" {
			call()
		}
		return next(ctx, cmds)
	}
}

func TestLateWritesAreReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	rdb, ctx := redistest.Start(t).Client(t), t.Context()
	old, now := open(t, rdb, plain), open(t, rdb, spread)
	must.Get(old.counter.Add(ctx, 40))
	config := Config{Redis: oncall.Borrow(rdb), From: plain, To: spread}
	config.Progress = func(int64, int64) { must.Get(old.counter.Add(ctx, 2)) }
	for range 2 {
		same(t, must.Get(Run(ctx, config)).Left, []string{"old:v1:counter:{Counter:id=7}"})
		if was, is := must.Get(old.counter.Get(ctx)), must.Get(now.counter.Get(ctx)); was != 2 || is != 40 {
			t.Fatalf("the old counter is %d, and the new one %d", was, is)
		}
	}
}

func TestMessagesThatWouldBeLostOrMisplacedAreRefused(t *testing.T) {
	t.Parallel()
	rdb, ctx := redistest.Start(t).Client(t), t.Context()
	w := open(t, rdb, spread)
	for n := range 7 {
		must.Get(w.hooks.Offer(ctx, hookOf(n), queue.Ensure("shared")))
	}
	refused(t, Config{Redis: oncall.Borrow(rdb), From: spread, To: plain}, `use the id "shared"`)
	for must.Get(w.hooks.Abort(ctx, "shared")) {
		continue
	}
	refused(t, Config{Redis: oncall.Borrow(rdb), From: spread, To: plain}, `use the id "shared"`) // their ends are kept

	unlabelled := layout("older", "", "")
	must.Do(rdb.HSet(ctx, "older:v1:queue:{Hooks:id=7}", "early", strings.Repeat("0", recordHead)+"\x01\x00").Err())
	refused(t, Config{Redis: oncall.Borrow(rdb), From: unlabelled, To: layout("older", "partitions: 2", "")}, "stored before fair_by")
}

func TestALateWriteStrandsNoOtherPartition(t *testing.T) {
	t.Parallel()
	rdb, ctx := redistest.Start(t).Client(t), t.Context()
	old := open(t, rdb, spread)
	must.Get(old.set.AddAll(ctx, upTo(40)...))
	params := []keyspace.Param{{Name: "id", Value: "7"}}
	name := keyspace.Name{Object: "Set", Slot: "s", Partitions: 4, Params: params}
	at := keyspace.PartitionOf("1", 4)
	written := name.Keys("old", keyspace.Set)[at]
	must.Do(rdb.Set(ctx, name.Key("old", heldKind+keyspace.Set)+"/"+markerPart, taking+" 0 old:v1:set:{Set:id=7}", 0).Err())
	must.Do(rdb.Rename(ctx, written, name.Keys("old", heldKind+keyspace.Set)[at]).Err())
	must.Get(old.set.Add(ctx, 1))

	same(t, must.Get(Run(ctx, Config{Redis: oncall.Borrow(rdb), From: spread, To: plain})).Left, []string{written})
	if n := must.Get(open(t, rdb, plain).set.Len(ctx)); n != 40 {
		t.Errorf("%d of 40 members have moved", n)
	}
}

func TestAMapWhoseEntriesAllEndStillExpires(t *testing.T) {
	t.Parallel()
	rdb, ctx := redistest.Start(t).Client(t), t.Context()
	must.Do(open(t, rdb, spread).entries.Put(ctx, 1, "one", collection.TTL(time.Hour)))
	must.Get(Run(ctx, Config{Redis: oncall.Borrow(rdb), From: spread, To: plain}))
	for _, key := range []string{"old:v1:map:{Map:id=7}", "old:v1:map:{Map:id=7}/expiry"} {
		if left := must.Get(rdb.PTTL(ctx, key).Result()); left.Round(time.Hour) != time.Hour {
			t.Errorf("%s expires in %v", key, left)
		}
	}
}
