package lock_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/lock"
)

// held is what all holds have in common.
type held interface {
	Context() context.Context
	Unlock(context.Context) error
}

type taker func(context.Context, ...lock.Option) (held, error)

func erase[H held](take func(context.Context, ...lock.Option) (H, error)) taker {
	return func(ctx context.Context, opts ...lock.Option) (held, error) { return take(ctx, opts...) }
}

// exclusive is a lock of any kind that has one holder at a time.
type exclusive struct {
	doer
	lock, try taker
	info      func(context.Context) (lock.Info, error)
	force     func(context.Context) (bool, error)
}

func exclusiveOf[H held](m interface {
	doer
	Lock(context.Context, ...lock.Option) (H, error)
	TryLock(context.Context, ...lock.Option) (H, error)
	Info(context.Context) (lock.Info, error)
	ForceUnlock(context.Context) (bool, error)
}) exclusive {
	return exclusive{m, erase(m.Lock), erase(m.TryLock), m.Info, m.ForceUnlock}
}

var kinds = map[string]func(*runtime.Client, runtime.Name, lock.Config) exclusive{
	"mutex": func(c *runtime.Client, name runtime.Name, config lock.Config) exclusive {
		return exclusiveOf(lock.NewMutex(c, name, config))
	},
	"writer": func(c *runtime.Client, name runtime.Name, config lock.Config) exclusive {
		return exclusiveOf(lock.NewRWMutex(c, name, config))
	},
	"semaphore": func(c *runtime.Client, name runtime.Name, config lock.Config) exclusive {
		s := lock.NewSemaphore(c, name, 1, config)
		return exclusive{s, erase(s.Acquire), erase(s.TryAcquire), s.Info, s.ForceUnlock}
	},
	"redisson": func(c *runtime.Client, name runtime.Name, config lock.Config) exclusive {
		return exclusiveOf(lock.NewRedissonMutex(c, name, "java:"+name.Object, config))
	},
	"quorum": func(c *runtime.Client, name runtime.Name, config lock.Config) exclusive {
		return exclusiveOf(lock.NewQuorumMutex(c, name, config))
	},
}

// world is one kind of lock and its servers.
type world struct {
	*testing.T
	kind    string
	servers []redis.UniversalClient
}

// process is a client with connections of its own.
type process struct {
	*runtime.Client
	kind    string
	rdbs    []redis.UniversalClient
	proxies []*redistest.Proxy
}

func (w world) process(opts ...runtime.Option) process {
	p := process{kind: w.kind}
	for _, server := range w.servers {
		rdb, proxy := redistest.Connect(w.T, endpoint(server))
		p.rdbs, p.proxies = append(p.rdbs, rdb), append(p.proxies, proxy)
	}
	if w.kind == "quorum" {
		opts = append(opts, runtime.Quorum(p.rdbs...))
	}
	p.Client = newClient(w.T, p.rdbs[0], opts...)
	return p
}

func (p process) orders(lease time.Duration) exclusive {
	return kinds[p.kind](p.Client, orders, lock.Config{Lease: lease})
}

func (p process) links(do func(*redistest.Proxy)) {
	for _, proxy := range p.proxies {
		do(proxy)
	}
}

func (p process) die() {
	for _, rdb := range p.rdbs {
		_ = rdb.Close()
	}
}

func (w world) wipe() {
	for _, server := range w.servers {
		wantErr(w.T, server.FlushAll(w.Context()).Err(), nil)
	}
}

func (w world) awaitIdle() {
	w.Helper()
	for _, server := range w.servers {
		awaitNoKeys(w.T, server, "*Orders*")
	}
}

// eachKind runs a test for all kinds at once, on embedded servers and on real ones. The tests mostly
// wait, so they are not held to the limit of t.Parallel.
func eachKind(t *testing.T, test func(t *testing.T, w world)) {
	t.Parallel()
	var wg sync.WaitGroup
	for server, start := range map[string]func(*testing.T) redis.UniversalClient{
		"embedded": func(t *testing.T) redis.UniversalClient { return embedded.ForTest(t).Client() },
		"redis":    func(t *testing.T) redis.UniversalClient { return redistest.Start(t).Client(t) },
	} {
		for kind := range kinds {
			wg.Go(func() {
				t.Run(server+"/"+kind, func(t *testing.T) {
					w := world{t, kind, []redis.UniversalClient{start(t)}}
					if kind == "quorum" {
						w.servers = append(w.servers, start(t), start(t))
					}
					test(t, w)
				})
			})
		}
	}
	wg.Wait()
}
