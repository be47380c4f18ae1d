package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/lock"
)

// refused checks that a write failed for the reason given, knows that it did, and changed nothing.
func (f *fixture) refused(before snapshot, err error, reasons ...string) {
	f.t.Helper()
	text := fmt.Sprint(err)
	named := false
	for _, reason := range reasons {
		named = named || strings.Contains(text, reason)
	}
	if !named || !strings.Contains(text, f.prefix) {
		f.t.Errorf("got %v, want an error with the object's key and one of %q", err, reasons)
	}
	isNot(f.t, "the refusal", err, runtime.ErrOutcomeUnknown)
	f.unchanged(before)
}

func (f *fixture) admin(args ...any) { check(f.server.Do(ctx, args...).Err()) }

func TestOutOfMemory(t *testing.T) {
	parallel(t)
	newBench(t, redistest.Start(t)).eachWrite(func(t *testing.T, w write, fresh func() *fixture) {
		f := fresh()
		before := f.snapshot()
		f.admin("config", "set", "maxmemory", 1)
		defer f.admin("config", "set", "maxmemory", 0)
		if w.traits&frees != 0 {
			f.succeeded(w.call(f))
		} else {
			f.refused(before, w.call(f).err, "OOM")
		}
	})
}

func TestLeasesAreRenewedAndHandedOnWhenOutOfMemory(t *testing.T) {
	parallel(t)
	defer report(t)
	server := redistest.Start(t)
	s := newSite(t, server, keptLease)
	c := s.direct()
	held := []hold{must(c.Mutex.Lock(ctx)), must(c.Other.Lock(ctx)), must(c.RW.RLock(ctx)), must(c.RW.RLock(ctx)), must(c.Redisson.Lock(ctx))}
	next := background(func() (hold, error) { return c.Mutex.Lock(patient(t)) })
	eventually(t, "waiters", 1, func() int { return waiters(c) })
	must(c.Queue.Offer(ctx, 1))
	d := must(c.Queue.Take(patient(t)))

	configure(t, server.Servers(), "maxmemory", "1")
	time.Sleep(s.lease * 3 / 2)
	for _, h := range held {
		check(h.Unlock(ctx))
	}
	check(errors.Join(must(next()).Unlock(ctx), d.Ack(ctx)))
}

func TestReadOnlyServer(t *testing.T) {
	parallel(t)
	nobody := redistest.Start(t)
	nobody.Kill()
	host, port, _ := strings.Cut(nobody.Addr(), ":")
	b := newBench(t, redistest.Start(t), failFast)
	b.opts = append(b.opts, runtime.RetryFor(0))
	b.eachWrite(func(_ *testing.T, w write, fresh func() *fixture) {
		f := fresh()
		before := f.snapshot()
		f.admin("replicaof", host, port)
		defer f.admin("replicaof", "no", "one")
		f.refused(before, w.call(f).err, "READONLY")
	})
}

// Each key that a write touches gets another type in turn. The write may do without that key, but
// if it fails it must not have begun.
func TestWrongType(t *testing.T) {
	parallel(t)
	newBench(t, redistest.Start(t)).eachWrite(func(t *testing.T, w write, fresh func() *fixture) {
		if w.name == "Multi.Unlock" {
			return // it frees each member that it can, as it should
		}
		first := fresh()
		before := first.snapshot()
		first.succeeded(w.call(first))
		after := first.snapshot()
		touched := maps.Clone(after)
		maps.Copy(touched, before)
		for key, value := range touched {
			if before[key].content == after[key].content && before[key].ttl.Round(time.Hour) == after[key].ttl.Round(time.Hour) {
				continue
			}
			f := fresh()
			key = strings.NewReplacer(first.slot, f.slot).Replace(key)
			f.admin("del", key)
			if value.kind == "list" {
				f.admin("sadd", key, "foreign")
			} else {
				f.admin("rpush", key, "foreign")
			}
			spoilt := f.snapshot()
			if err := w.call(f).err; err != nil && !errors.Is(err, lock.ErrBusy) {
				t.Log(key)
				f.refused(spoilt, err, "WRONGTYPE")
			}
		}
	})
}

func asApp(o *redis.UniversalOptions) { o.Username, o.Password = "app", "secret" }

// restricted is the rules that docs/guarantees.md gives.
const restricted = "~shop:* &shop:* +@all -@dangerous +info +cluster|slots"

func TestACLRefusal(t *testing.T) {
	t.Parallel()
	for name, rules := range map[string]string{"keys": "resetkeys ~other:*", "scripts": "-@scripting", "writes": "-@write"} {
		run(t, name, func(t *testing.T) {
			parallel(t)
			newBench(t, redistest.Start(t, redistest.User("app", "secret", restricted)), asApp).eachWrite(func(_ *testing.T, w write, fresh func() *fixture) {
				f := fresh()
				before := f.snapshot()
				change := []any{"acl", "setuser", "app"}
				for rule := range strings.FieldsSeq(rules) {
					change = append(change, rule)
				}
				f.admin(change...)
				defer f.admin("acl", "setuser", "app", "~shop:*", "+@all", "-@dangerous")
				f.refused(before, w.call(f).err, "NOPERM", "The user executing the script", "ACL failure")
			})
		})
	}
}

// worksFully makes every write, and lets every kind of waiter be woken.
func worksFully(t *testing.T, top redistest.Topology, tweaks ...func(*redis.UniversalOptions)) {
	newBench(t, top, tweaks...).eachWrite(func(_ *testing.T, w write, fresh func() *fixture) {
		f := fresh()
		f.succeeded(w.call(f))
	})
	for _, w := range waits() {
		if w.name == "quorum" {
			continue // it has servers of its own
		}
		run(t, w.name, func(t *testing.T) {
			s := newSite(t, top, longLease)
			s.tweaks = tweaks
			c, release := s.direct(), w.setUp(t, s.direct())
			ended := background(func() (bool, error) { return true, w.wait(patient(t), c) })
			time.Sleep(fallback / 10) // usually enough for it to be asleep, and no harm if not
			release()
			must(ended())
		})
	}
}

func TestRestrictedUserCanDoEverything(t *testing.T) {
	t.Parallel()
	user := redistest.User("app", "secret", restricted)
	for name, start := range map[string]func(*testing.T) redistest.Topology{
		"standalone": func(t *testing.T) redistest.Topology { return redistest.Start(t, user) },
		"cluster": func(t *testing.T) redistest.Topology {
			top := cluster(t)
			for _, s := range top.Servers() {
				check(s.Client(t).ACLSetUser(ctx, "app", strings.Fields("on >secret resetchannels "+restricted)...).Err())
			}
			return top
		},
	} {
		run(t, name, func(t *testing.T) {
			parallel(t)
			top := start(t)
			worksFully(t, top, asApp)
			s := newSite(t, top, longLease)
			s.tweaks = append(s.tweaks, asApp)
			c := s.direct()
			messages := c.Live.Subscribe(patient(t))
			check(c.Live.Publish(ctx, 7))
			for value, err := range messages {
				equal(t, "the broadcast", must(value, err), 7)
				return
			}
			t.Error("no broadcast came")
		})
	}
}

func TestUserWithoutChannelsFallsBackOnPolling(t *testing.T) {
	parallel(t)
	worksFully(t, redistest.Start(t, redistest.User("app", "secret", "~shop:* +@all")), asApp)
}

func TestTLS(t *testing.T) {
	parallel(t)
	worksFully(t, redistest.Start(t, redistest.TLS()))
}

func TestRingIsRefused(t *testing.T) {
	t.Parallel()
	ring := redis.NewRing(&redis.RingOptions{})
	defer func() { _ = ring.Close() }()
	if _, err := runtime.New(ring); err == nil || !strings.Contains(err.Error(), "two clients could hold one lock") {
		t.Errorf("got %v, want a refusal with its reason", err)
	}
}

// batched makes the calls while the client's lanes are held up, so that they leave together.
func batched(t *testing.T, c *client, n int, meanwhile func(), call func(i int) error) []error {
	t.Helper()
	must(c.Counter.Get(ctx)) // connects
	c.proxy.Stall()
	var (
		errs     = make([]error, n)
		wg, away sync.WaitGroup
	)
	away.Add(n)
	for i := range n {
		wg.Go(func() {
			away.Done()
			errs[i] = call(i)
		})
	}
	away.Wait()
	time.Sleep(fallback / 10)
	meanwhile()
	sent := c.proxy.Count(redistest.Scripts)
	c.proxy.Heal()
	wg.Wait()
	t.Logf("%d calls left in %d scripts", n, sent())
	return errs
}

func TestShardedServiceThatLooksStandalone(t *testing.T) {
	parallel(t)
	defer report(t)
	top := redistest.StartSharded(t)
	worksFully(t, top)

	c := newSite(t, top, longLease).connect()
	counter := func(i int) collection.Counter {
		return collection.NewCounter(c.Client, numbered(i), collection.CounterConfig{})
	}
	for i, err := range batched(t, c, 100, func() {}, func(i int) error { return done(counter(i).Add(ctx, 1)).err }) {
		equal(t, "count", must(counter(i).Get(ctx)), must(int64(1), err))
	}
	if stats := top.Client(t).Info(ctx, "errorstats").Val(); !strings.Contains(stats, "CROSSSLOT") {
		t.Errorf("no batch was refused, so nothing was tested: %s", stats)
	}
	is(t, "a commit across slots", c.Atomic(ctx, func(tx *runtime.Tx) {
		counter(0).In(tx).Add(1)
		counter(1).In(tx).Add(1)
	}), runtime.ErrCrossSlot)
	equal(t, "count", must(counter(0).Get(ctx)), 1)
}

func TestOneCallDoesNotAffectItsBatch(t *testing.T) {
	everywhere(t, func(t *testing.T, top redistest.Topology) {
		s := newSite(t, top, longLease)
		c := s.connect()
		counter := func(i int) collection.Counter {
			return collection.NewCounter(c.Client, c.name(fmt.Sprint("C", i)), collection.CounterConfig{})
		}
		const n, kinds = 100, 4
		plain := redistest.Direct(t, top)
		for i := 1; i < n; i += kinds {
			check(plain.RPush(ctx, fmt.Sprintf("%s:v1:counter:%s:C%d", s.prefix, s.key(), i), "foreign").Err())
		}
		cancellable, cancel := context.WithCancel(ctx)
		defer cancel()
		c.proxy.DropReply(func(c redistest.Command) bool { return redistest.Scripts(c) && len(c) > n })
		for i, err := range batched(t, c, n, cancel, func(i int) error {
			switch i % kinds {
			case 2:
				return done(counter(i).Add(ctx, 1, collection.Max(0))).err
			case 3:
				return done(counter(i).Add(cancellable, 1)).err
			}
			return done(counter(i).Add(ctx, 1)).err
		}) {
			switch {
			case i%kinds == 1:
				equal(t, fmt.Sprint(err, " is WRONGTYPE"), strings.Contains(fmt.Sprint(err), "WRONGTYPE"), true)
			case i%kinds == 2:
				is(t, "over the bound", err, collection.ErrAboveMax)
			case i%kinds == 0 || err == nil:
				equal(t, "count", must(counter(i).Get(ctx)), must(int64(1), err))
			case !errors.Is(err, runtime.ErrOutcomeUnknown):
				equal(t, "count of a call that was cancelled unsent", must(counter(i).Get(ctx)), 0)
			}
		}
	})
}

func TestScriptFlush(t *testing.T) {
	apart(t, func(t *testing.T, top redistest.Topology) {
		var primaries []*redis.Client
		for _, s := range top.Primaries() {
			primaries = append(primaries, s.Client(t))
		}
		flush := func() {
			for _, rdb := range primaries {
				check(rdb.ScriptFlush(ctx).Err())
			}
		}
		newBench(t, top).eachWrite(func(_ *testing.T, w write, fresh func() *fixture) {
			f := fresh()
			flush()
			trap := f.proxy.StallReply(f.request(0))
			wait := f.startInto(trap)
			flush() // between the original and its resend as well
			f.proxy.Cut()
			f.succeeded(wait())
		})

		s := newSite(t, top, keptLease)
		c := s.direct()
		held := make([]*lock.Lease, 50)
		each(t, len(held), func(i int) (err error) {
			held[i], err = c.mutex(i).Lock(ctx)
			return err
		})
		for began := time.Now(); time.Since(began) < s.lease*3/2; time.Sleep(s.lease / 10) {
			flush() // before every batch of renewals
		}
		each(t, len(held), func(i int) error { return held[i].Unlock(ctx) })
	})
}
