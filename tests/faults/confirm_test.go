package faults

import (
	"os"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/queue"
)

func TestDuplicateOfAnUnconfirmedOfferIsUnconfirmed(t *testing.T) {
	parallel(t)
	defer report(t)
	c := newSite(t, standalone(t), longLease).direct(runtime.WaitReplicas(1, 10*time.Millisecond))
	for what, offer := range map[string]func() error{
		"an offer": func() error { return done(c.Queue.Offer(ctx, 1, queue.ID("a"))).err },
		"a commit": func() error { return c.Atomic(ctx, func(tx *runtime.Tx) { c.Queue.In(tx).Offer(1, queue.ID("b")) }) },
	} {
		for range 2 {
			err := offer()
			is(t, what, err, runtime.ErrOutcomeUnknown, runtime.ErrNotReplicated)
			isNot(t, what, err, queue.ErrDuplicate)
		}
	}
}

func TestPassingErrorsTurnNoCheckOff(t *testing.T) {
	parallel(t)
	defer report(t)
	server := redistest.Start(t)
	server.AddReplicas(1)
	c := newSite(t, server, longLease).connect()
	must(c.Counter.Next(ctx))

	waits := c.proxy.Count(redistest.Named("wait"))
	c.proxy.Fail(redistest.Named("wait"), "ERR upstream failure")
	equal(t, "the id", must(c.Counter.Next(ctx)), 2)
	equal(t, "the write is confirmed by another WAIT", waits() > 1, true)

	witness := func(c redistest.Command) bool { return c.Name() == "del" && !redistest.Survey(c) }
	c.proxy.Fail(witness, "ERR upstream failure")
	equal(t, "the count", must(c.Counter.Get(ctx)), 2)
	witnesses := c.proxy.Count(witness)
	must(c.Counter.Get(ctx))
	equal(t, "witnesses of the next read", witnesses(), 1)
}

func TestWriteAfterAFailoverWaitsForTheFacts(t *testing.T) {
	parallel(t)
	defer report(t)
	old, next := redistest.Start(t), redistest.Start(t, redistest.Config("maxmemory 64mb", "maxmemory-policy allkeys-lru"))
	c := newSite(t, old, longLease).connect()
	must(c.Counter.Next(ctx))
	c.proxy.Move(old.Addr(), next.Addr())
	demote(t, old)
	is(t, "an id", done(c.Counter.Next(ctx)).err, runtime.ErrEviction)
}

func TestWriteOverANewConnectionWaitsForTheFacts(t *testing.T) {
	t.Parallel()
	// reconnected returns a client that knows one lone server, and whose connections now lead to next.
	reconnected := func(t *testing.T, next *redistest.Server, seen bool) *client {
		old := redistest.Start(t)
		must(newSite(t, next, longLease).direct(runtime.AllowEviction()).Counter.Next(ctx)) // so that it has the script
		c := newSite(t, old, longLease).connect()
		must(c.Counter.Next(ctx))
		c.proxy.Move(old.Addr(), next.Addr())
		if c.proxy.Cut(); seen {
			c.proxy.DropRequest(redistest.Named("get"))
			must(c.Counter.Get(ctx))
		}
		return c
	}
	for name, seen := range map[string]bool{"unnoticed": false, "after an error": true} {
		run(t, name, func(t *testing.T) {
			parallel(t)
			c := reconnected(t, redistest.Start(t, redistest.Config("maxmemory 64mb", "maxmemory-policy allkeys-lru")), seen)
			err := done(c.Counter.Next(ctx)).err
			is(t, "an id", err, runtime.ErrEviction)
			isNot(t, "an id", err, runtime.ErrOutcomeUnknown)

			next := redistest.Start(t)
			next.AddReplicas(1)
			c = reconnected(t, next, seen)
			waits := c.proxy.Count(redistest.Named("wait"))
			must(c.Counter.Next(ctx))
			equal(t, "the write is confirmed", waits() > 0, true)
		})
	}
}

func TestDemotedPrimaryThatCannotSaveAnswersNoRead(t *testing.T) {
	parallel(t)
	defer report(t)
	old := redistest.Start(t)
	next, admin := old.AddReplicas(1)[0], old.Client(t)
	s := newSite(t, old, longLease)
	c := s.connect()
	check(c.Counter.Set(ctx, 1))

	// A directory in the snapshot's place makes saving fail.
	config := must(admin.ConfigGet(ctx, "d[ib]*").Result())
	snapshot := config["dir"] + "/" + config["dbfilename"]
	check(os.RemoveAll(snapshot))
	check(os.Mkdir(snapshot, 0o700))
	check(admin.ConfigSet(ctx, "save", "3600 1").Err())
	check(admin.BgSave(ctx).Err())
	eventually(t, "writes are refused", true, func() bool { return admin.Del(ctx, "none").Err() != nil })
	equal(t, "the count on a primary", must(c.Counter.Get(ctx)), 1)

	check(next.Client(t).Do(ctx, "replicaof", "no", "one").Err())
	check(s.over(next.Client(t), nil).Counter.Set(ctx, 2))
	c.proxy.Move(old.Addr(), next.Addr())
	demote(t, old)
	equal(t, "the count", must(c.Counter.Get(ctx)), 2)
}
