package redistest_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/redistest"
)

func noRetries(o *redis.UniversalOptions) { o.MaxRetries, o.DialerRetries = -1, 1 }

func TestTraps(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	direct := s.Client(t)
	run := func(name string, test func(t *testing.T, rdb redis.UniversalClient, proxy *redistest.Proxy)) {
		t.Run(name, func(t *testing.T) {
			ok(t, direct.FlushAll(t.Context()))
			rdb, proxy := redistest.Connect(t, s, noRetries)
			test(t, rdb, proxy)
		})
	}
	ctx, incr := t.Context(), redistest.Named("incr")

	run("a reply is dropped only once the script has run", func(t *testing.T, rdb redis.UniversalClient, proxy *redistest.Proxy) {
		proxy.DropReply(redistest.Scripts)
		sent := proxy.Count(redistest.Work)
		err := redis.NewScript("return redis.call('INCR', KEYS[1])").Run(ctx, rdb, []string{"n"}).Err()
		equal(t, "failed", err != nil, true)
		equal(t, "n", direct.Get(ctx, "n").Val(), "1")
		equal(t, "EVALSHA and EVAL", sent(), 2)
	})
	run("a reply is dropped in the middle of a pipeline", func(t *testing.T, rdb redis.UniversalClient, proxy *redistest.Proxy) {
		proxy.DropReply(redistest.Containing("second"))
		pipe := rdb.Pipeline()
		first, second := pipe.HGetAll(ctx, "first"), pipe.Incr(ctx, "second")
		_, _ = pipe.Exec(ctx)
		equal(t, "first answered", first.Val() != nil, true)
		equal(t, "second failed", second.Err() != nil, true)
		equal(t, "second", direct.Get(ctx, "second").Val(), "1")
	})
	run("a dropped request never runs", func(t *testing.T, rdb redis.UniversalClient, proxy *redistest.Proxy) {
		proxy.DropRequest(incr)
		equal(t, "failed", rdb.Incr(ctx, "n").Err() != nil, true)
		equal(t, "next", rdb.Incr(ctx, "n").Val(), 1)
	})
	run("a held request arrives after its resend", func(t *testing.T, rdb redis.UniversalClient, proxy *redistest.Proxy) {
		trap := proxy.HoldRequest(incr)
		equal(t, "failed", rdb.Incr(ctx, "n").Err() != nil, true)
		proxy.Cut()
		ok(t, direct.Incr(ctx, "n"))
		equal(t, "original", trap.Deliver(), ":2\r\n")
	})
	run("stalls", func(t *testing.T, rdb redis.UniversalClient, proxy *redistest.Proxy) {
		request, reply := proxy.StallRequest(incr), proxy.StallReply(incr)
		result := make(chan int64, 1)
		go func() { result <- rdb.Incr(ctx, "n").Val() }()
		request.Wait()
		equal(t, "exists", direct.Exists(ctx, "n").Val(), 0)
		request.Release()
		reply.Wait()
		equal(t, "n", direct.Get(ctx, "n").Val(), "1")
		equal(t, "results", len(result), 0)
		reply.Release()
		equal(t, "result", <-result, 1)
	})
	run("a failed request never runs", func(t *testing.T, rdb redis.UniversalClient, proxy *redistest.Proxy) {
		equal(t, "sprung", proxy.DropRequest(incr).Release(), false)
		proxy.Fail(incr, "LOADING not yet")
		equal(t, "refused", redis.HasErrorPrefix(rdb.Incr(ctx, "n").Err(), "LOADING"), true)
		equal(t, "next", rdb.Incr(ctx, "n").Val(), 1)
	})
}

func TestConditions(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	ctx, direct := t.Context(), s.Client(t)
	for name, test := range map[string]struct {
		begin func(*redistest.Proxy)
		want  string
	}{
		"refuse":     {(*redistest.Proxy).Refuse, "1"},
		"black hole": {(*redistest.Proxy).BlackHole, "1"},
		"stall":      {(*redistest.Proxy).Stall, "2"},
		"delay":      {func(p *redistest.Proxy) { p.Delay(time.Minute) }, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			proxy := redistest.NewProxy(t)
			addr := proxy.Listen(s.Addr())
			conn, err := net.Dial("tcp", addr)
			equal(t, "dial", err, nil)
			defer func() { _ = conn.Close() }()
			redistest.Eventually(t, func(context.Context) error {
				if proxy.Connections().Open == 0 {
					return errors.New("the proxy has not accepted the connection")
				}
				return nil
			})

			test.begin(proxy)
			sent := proxy.Count(redistest.Work)
			_, _ = fmt.Fprintf(conn, "*2\r\n$4\r\nINCR\r\n$%d\r\n%s\r\n", len(name), name)
			redistest.Eventually(t, func(context.Context) error {
				if sent() == 0 && name != "refuse" {
					return errors.New("the proxy has not seen the command")
				}
				return nil
			})
			equal(t, "deadline", conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)), nil)
			_, err = conn.Read(make([]byte, 1))
			equal(t, "failed", err != nil, true)
			if name != "refuse" {
				equal(t, "timed out", errors.Is(err, os.ErrDeadlineExceeded), true)
			}

			proxy.Heal()
			ok(t, redistest.Direct(t, redistest.Endpoint{Addrs: []string{addr}}).Incr(ctx, name))
			awaitValue(t, direct, name, test.want)
		})
	}
}

func TestPubSubFaultsSpareCommands(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	for name, begin := range map[string]func(*redistest.Proxy){
		"black hole": (*redistest.Proxy).BlackHolePubSub,
		"silence":    (*redistest.Proxy).SilencePubSub,
		"drop":       (*redistest.Proxy).DropMessages,
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			rdb, proxy := redistest.Connect(t, s)
			sub := rdb.Subscribe(ctx, name)
			defer func() { _ = sub.Close() }()
			_, err := sub.Receive(ctx)
			equal(t, "confirmation", err, nil)
			ok(t, rdb.Publish(ctx, name, "heard"))
			_, err = sub.ReceiveMessage(ctx)
			equal(t, "message", err, nil)
			equal(t, "connections", proxy.Connections(), redistest.Connections{Open: 2, PubSub: 1, Total: 2})

			begin(proxy)
			equal(t, "receivers", rdb.Publish(ctx, name, "lost").Val(), 1)
			_, err = sub.ReceiveTimeout(ctx, 100*time.Millisecond)
			equal(t, "timed out", errors.Is(err, os.ErrDeadlineExceeded), true)
			proxy.CutPubSub()
			equal(t, "connections", proxy.Connections(), redistest.Connections{Open: 1, Total: 2})
		})
	}
}
