package collection_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/collection"
)

type loader = func(context.Context) (string, error)

func loads(value string) loader { return func(context.Context) (string, error) { return value, nil } }

// startLoad returns once a load of the key "k" is running. Its result follows finish.
func startLoad(s *shop) (finish func() results) {
	started, proceed, done := make(chan struct{}), make(chan struct{}), make(chan results)
	go func() {
		done <- of(s.names.GetOrLoad(ctx, "k", func(context.Context) (string, error) {
			close(started)
			<-proceed
			return "first", nil
		}))
	}()
	<-started
	return func() results {
		close(proceed)
		return <-done
	}
}

func TestOneCallerLoadsForAll(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		var (
			wg    sync.WaitGroup
			calls atomic.Int32
		)
		load := func(loading context.Context) (string, error) {
			calls.Add(1)
			s.pass(20 * time.Millisecond)
			return "v", loading.Err()
		}
		got := make([]string, 12)
		for i := range 3 {
			c := open(t, s.rdb)
			for j := range 4 {
				wg.Go(func() {
					got[4*i+j] = must(c.names.GetOrLoad(ctx, "k", load, collection.TTL(time.Hour))) + must(c.banner.GetOrLoad(ctx, load))
				})
			}
		}
		wg.Wait()
		for _, values := range got {
			equal(t, values, "vv")
		}
		equal(t, calls.Load(), int32(2))
		of(hours(s.names.TTL(ctx, "k"))).are(t, 1, true)
		equal(t, s.storedKeys(), []string{bannerKey, namesKey, namesKey + "/expiry"})
	})
}

func TestFailedLoadsAreNotCached(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		failure := errors.New("database is down")
		of(s.banner.GetOrLoad(ctx, func(context.Context) (string, error) { return "x", failure })).fail(t, failure)
		func() {
			defer func() { equal(t, recover(), "boom") }()
			must(s.names.GetOrLoad(ctx, "k", func(context.Context) (string, error) { panic("boom") }))
		}()
		of(s.Close()).are(t)
		equal(t, len(s.storedKeys()), 0)
	})
}

func TestWritesOvertakeLoads(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		for name, write := range map[string]func() error{
			"Put":         func() error { return s.names.Put(ctx, "k", "new") },
			"PutAll":      func() error { return s.names.PutAll(ctx, map[string]string{"k": "new"}) },
			"PutIfAbsent": func() error { return of(s.names.PutIfAbsent(ctx, "k", "new")).err() },
			"Delete":      func() error { return of(s.names.Delete(ctx, "k")).err() },
			"Clear":       func() error { return s.names.Clear(ctx) },
			"Atomic":      func() error { return s.Atomic(ctx, func(tx *runtime.Tx) { s.names.In(tx).Delete("k") }) },
			"another load": func() error {
				return errors.Join(of(s.names.Delete(ctx, "k")).err(), of(s.names.GetOrLoad(ctx, "k", loads("new"))).err())
			},
		} {
			t.Run(name, func(t *testing.T) {
				of(s.names.Clear(ctx)).are(t)
				finish := startLoad(s)
				of(write()).are(t)
				written := must(contents(s.names))
				finish().are(t, "first")
				of(contents(s.names)).are(t, written)
			})
		}
		of(s.banner.GetOrLoad(ctx, func(context.Context) (string, error) { return "old", of(s.banner.Delete(ctx)).err() })).are(t, "old")
		of(s.banner.Get(ctx)).are(t, "", false)

		of(s.names.Clear(ctx)).are(t)
		finish := startLoad(s)
		of(s.names.Put(ctx, "other", "")).are(t)
		finish().are(t, "first")
		of(s.names.Get(ctx, "k")).are(t, "first", true)
	})
}

func TestWaitersAreToldOfTheValue(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		sub := s.rdb.Subscribe(ctx, namesKey+"/loads:k")
		defer func() { of(sub.Close()).are(t) }()
		of(sub.Receive(ctx)).are(t)
		finish := startLoad(s)
		short, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
		defer cancel()
		of(s.names.GetOrLoad(short, "k", loads("second"))).fail(t, context.DeadlineExceeded)
		finish().are(t, "first")
		of(sub.ReceiveTimeout(ctx, time.Minute)).are(t, "Message<"+namesKey+"/loads:k: >")
	})
}

func TestSlowLoaderKeepsItsTurn(t *testing.T) {
	t.Parallel()
	s := open(t, redistest.Start(t).Client(t))
	finish, waiter := startLoad(s), make(chan results)
	go func() { waiter <- of(s.names.GetOrLoad(ctx, "k", loads("second"))) }()
	s.pass(3500 * time.Millisecond)
	finish().are(t, "first")
	(<-waiter).are(t, "first")
}

func TestAnotherTakesOverFromACutOffLoader(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rdb, proxy := redistest.Connect(t, server)
	s, finish := open(t, server.Client(t)), startLoad(open(t, rdb))
	proxy.Refuse()
	of(s.names.GetOrLoad(ctx, "k", loads("second"))).are(t, "second")
	proxy.Heal()
	finish().are(t, "first")
	of(s.names.Get(ctx, "k")).are(t, "second", true)
}

func TestMarkersOfDeadLoadersAreRemoved(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		of(s.rdb.HSet(ctx, namesKey+"/loads", "dead", "1 ticket").Err()).are(t)
		of(s.names.GetOrLoad(ctx, "k", loads("v"))).are(t, "v")
		equal(t, s.storedKeys(), []string{namesKey})
	})
}

func TestCloseEndsALoadAndGivesItsTurnBack(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		of(s.banner.GetOrLoad(ctx, func(loading context.Context) (string, error) {
			of(s.Close()).are(t)
			equal(t, len(s.storedKeys()), 0)
			return "", loading.Err()
		})).fail(t, runtime.ErrClosed)
	})
}

func TestCancelledClaimIsGivenBack(t *testing.T) {
	t.Parallel()
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	s, trap := open(t, rdb), proxy.StallReply(redistest.Scripts)
	cancellable, cancel := context.WithCancel(ctx)
	go func() {
		trap.Wait()
		cancel()
	}()
	of(s.banner.GetOrLoad(cancellable, loads("v"))).fail(t, context.Canceled)
	trap.Release()
	of(s.Close()).are(t)
	equal(t, len(s.storedKeys()), 0)
}

func TestLoadedValueIsWhatLaterCallersGet(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		type user struct {
			Name   string
			Secret string `msgpack:"-"`
		}
		b := collection.NewBucket(s.Client, named("User"), collection.Config[user]{})
		for range 2 {
			of(b.GetOrLoad(ctx, func(context.Context) (user, error) { return user{"sam", "hash"}, nil })).are(t, user{Name: "sam"})
		}
	})
}

func TestALoadDoesNotWaitForItself(t *testing.T) {
	each(t, func(t *testing.T, s *shop) {
		var load func(key string) func(context.Context) (int64, error)
		load = func(key string) func(context.Context) (int64, error) {
			return func(ctx context.Context) (int64, error) {
				return s.stock.GetOrLoad(ctx, key, load(map[string]string{"a": "b", "b": "a"}[key]))
			}
		}
		of(load("a")(ctx)).fail(t, "would wait for itself")
		of(s.stock.GetOrLoad(ctx, "a", func(ctx context.Context) (int64, error) { return s.stock.GetOrLoad(ctx, "b", two) })).are(t, 2)
	})
}
