package faults

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
)

// noReadTimeout lets a connection wait on for a reply after rgen has given up its call.
func noReadTimeout(o *redis.UniversalOptions) { o.ReadTimeout = -1 }

// overtake keeps the first script of call from Redis until it has expired and a release has
// run in vain. It returns once a second release has followed it.
func overtake(proxy *redistest.Proxy, call func()) {
	request, early := proxy.StallRequest(redistest.Scripts), proxy.StallReply(redistest.Scripts)
	call()
	early.Wait()
	early.Release()
	second := proxy.StallReply(redistest.Scripts)
	request.Release()
	second.Wait()
	second.Release()
}

func TestLockThatIsGrantedTooLateIsGivenBack(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"mutex", "writer", "reader", "semaphore", "redisson"} {
		run(t, name, func(t *testing.T) {
			parallel(t)
			s, kind := newSite(t, standalone(t), longLease), kindNamed(name)
			steady := s.steady()
			check(must(kind.take(ctx, steady)).Unlock(ctx)) // loads the scripts
			s.tweaks = append(s.tweaks, noReadTimeout)
			c := s.connect(runtime.RetryFor(0))
			overtake(c.proxy, func() {
				is(t, "Lock", done(kind.take(patient(t), c)).err, runtime.ErrUnavailable)
			})
			must(kind.rival(patient(t), steady))
		})
	}
}

func TestVoteThatIsGrantedTooLateIsGivenBack(t *testing.T) {
	parallel(t)
	defer report(t)
	s := newSite(t, standalone(t), longLease)
	s.quorum = quorumServers(t)
	first := redistest.Endpoint{Addrs: s.quorum[:1]}
	server := redistest.Direct(t, first).(*redis.Client)
	votes := func() int { return len(keysOf(server, s.prefix)) }

	// This loads the scripts. Neither call waits for the slowest server.
	h := must(s.steady().Quorum.Lock(ctx))
	eventually(t, "votes on the first server", 1, votes)
	check(h.Unlock(ctx))
	eventually(t, "votes on the first server", 0, votes)

	// Only the first server is behind the proxy, so the lock is taken and freed without it.
	proxy := redistest.NewProxy(t)
	members := []redis.UniversalClient{redistest.Direct(t, first, noReadTimeout, func(o *redis.UniversalOptions) { o.Dialer = proxy.Dial })}
	for _, addr := range s.quorum[1:] {
		members = append(members, redistest.Direct(t, redistest.Endpoint{Addrs: []string{addr}}, longTimeouts))
	}
	s.quorum = nil
	c := s.direct(runtime.Quorum(members...), runtime.RetryFor(0))
	overtake(proxy, func() { check(must(c.Quorum.Lock(patient(t))).Unlock(ctx)) })
	equal(t, "votes on the first server", votes(), 0)
}

func TestLoadThatIsGrantedTooLateIsGivenBack(t *testing.T) {
	parallel(t)
	defer report(t)
	s := newSite(t, standalone(t), longLease)
	server := redistest.Direct(t, s.top).(*redis.Client)
	s.tweaks = append(s.tweaks, noReadTimeout)
	c := s.connect(runtime.RetryFor(0))
	is(t, "a load that fails", done(c.Bucket.GetOrLoad(ctx, func(context.Context) (int64, error) { return 0, errHandler })).err, errHandler)
	eventually(t, "keys", 0, func() int { return len(keysOf(server, s.prefix)) })
	overtake(c.proxy, func() {
		is(t, "GetOrLoad", done(c.Bucket.GetOrLoad(patient(t), nine)).err, runtime.ErrUnavailable)
	})
	equal(t, "keys", len(keysOf(server, s.prefix)), 0)
}

// The hook stands for a connection that comes up, after an outage, just as the call's time runs out.
func TestClaimThatIsAnsweredTooLateIsGivenBack(t *testing.T) {
	parallel(t)
	defer report(t)
	s := newSite(t, standalone(t), longLease)
	steady := s.steady()
	rdb := redistest.Direct(t, s.top, func(o *redis.UniversalOptions) { o.ReadTimeout = 3 * time.Second })
	h, c := hookInto(rdb), s.over(rdb, nil, runtime.RetryFor(0))
	must(c.Queue.Offer(ctx, 7))
	failed := make(chan struct{})
	h.set(func(_ []redis.Cmder, send func() error) error {
		err := send()
		if err == nil {
			<-failed
		}
		return err
	})
	_, err := c.Queue.Take(patient(t))
	is(t, "Take", err, runtime.ErrUnavailable)
	equal(t, "counts before the reply", counts(steady.Queue.Queue), [4]int{2: 1})
	close(failed)
	d := must(steady.Queue.Take(patient(t)))
	equal(t, "the message and its attempt", [2]int64{d.Value, int64(d.Attempt)}, [2]int64{7, 1})
}
