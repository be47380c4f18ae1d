package main

import (
	"io"
	"log"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/tests/bench/store"
)

// scope lets a program use the test harness, and undoes what was set up under it.
type scope struct {
	testing.TB
	cleanups []func()
}

func (s *scope) Helper()                           {}
func (s *scope) Failed() bool                      { return false }
func (s *scope) Cleanup(f func())                  { s.cleanups = append(s.cleanups, f) }
func (s *scope) Logf(format string, args ...any)   { log.Printf(format, args...) }
func (s *scope) Errorf(format string, args ...any) { log.Panicf(format, args...) }
func (s *scope) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (s *scope) Skipf(format string, args ...any)  { log.Panicf(format, args...) }
func (s *scope) Fatal(args ...any)                 { log.Panic(args...) }
func (s *scope) Skip(args ...any)                  { log.Panic(args...) }

func (s *scope) TempDir() string {
	dir := must(os.MkdirTemp("", "rgen-bench"))
	s.Cleanup(func() { check(os.RemoveAll(dir)) })
	return dir
}

func (s *scope) close() {
	for _, f := range slices.Backward(s.cleanups) {
		f()
	}
}

// site is where contenders run.
type site struct {
	endpoint redistest.Endpoint
	admins   []*redis.Client // of the primaries, never behind a proxy
}

func siteOf(s *scope, top redistest.Topology) site {
	at := site{endpoint: top.Endpoint()}
	for _, primary := range top.Primaries() {
		at.admins = append(at.admins, primary.Client(s).WithTimeout(time.Minute)) // flushing a million messages is slow
	}
	return at
}

func standalone(s *scope) site { return siteOf(s, redistest.Start(s)) }

func cluster(s *scope) site { return siteOf(s, redistest.StartCluster(s)) }

func distant(s *scope) site {
	at, proxy := standalone(s), redistest.NewProxy(s)
	proxy.Delay(time.Millisecond)
	at.endpoint.Addrs = []string{proxy.Listen(at.endpoint.Addrs[0])}
	return at
}

// run is one contender's turn on an empty site.
type run struct {
	scope
	site
	options []runtime.Option
}

func turn[T any](at site, contender func(*run) T) T {
	r := &run{site: at}
	defer r.close()
	defer func(outer site) { current = outer }(current)
	current = at
	for _, admin := range at.admins {
		check(admin.FlushAll(ctx).Err())
	}
	return contender(r)
}

// client returns a go-redis client with a connection for each of n goroutines, or the default pool
// if that is larger.
func (r *run) client(n int) redis.UniversalClient {
	return redistest.Direct(r, r.endpoint, func(o *redis.UniversalOptions) {
		if n > 10 {
			o.PoolSize = n + 4
		}
	})
}

// store returns rgen with its defaults, unless the run has options.
func (r *run) store() *store.Store {
	return closing(r, must(store.New(r.client(1), r.options...)))
}

// closing has c closed after the run. Some peers close their client, so errors mean nothing here.
func closing[C io.Closer](r *run, c C) C {
	r.Cleanup(func() { _ = c.Close() })
	return c
}
