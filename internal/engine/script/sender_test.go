package script_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/redistest"
)

// pushOp appends its items to a list, unless its one setting tells it to refuse or to fail.
var pushOp = script.Load(fstest.MapFS{"lua/push.lua": {Data: []byte(`
local draft = import('draft')
local int = import('int')
return function(keys, how, ...)
	  local items = { ... }
	  if how == 'refuse' then return false, 'no' end
	  if how == 'fail' then error('broken') end
	  local planned = draft(keys[1], 'list')
	  planned.count = (planned.count or redis.call('LLEN', keys[1])) + #items
	  return how ~= 'quiet' and int(planned.count) or nil, function() redis.call('RPUSH', keys[1], unpack(items)) end
	end`)}}, "push", script.Writes)

func push(how, item string) script.Step {
	return script.Step{Op: pushOp, Keys: []string{"list"}, Args: []any{how, item}}
}

func newSender(t *testing.T, rdb redis.UniversalClient, tweaks ...func(*script.Config)) *script.Sender {
	config := script.Config{Prefix: "test", ClientID: "client", RetryFor: 20 * time.Second}
	for _, tweak := range tweaks {
		tweak(&config)
	}
	s := script.NewSender(rdb, config)
	t.Cleanup(s.Close)
	return s
}

func wantList(t *testing.T, rdb redis.UniversalClient, want ...string) {
	t.Helper()
	if got := rdb.LRange(t.Context(), "list", 0, -1).Val(); !slices.Equal(got, want) {
		t.Fatalf("the list is %q, want %q", got, want)
	}
}

func outcomes(ctx context.Context, s *script.Sender, calls ...*script.Call) (all []string) {
	s.Start(calls...)
	for _, c := range calls {
		reply, err := c.Wait(ctx)
		if err != nil {
			reply = err.Error()
		}
		all = append(all, reply[strings.LastIndex(reply, " broken")+1:])
	}
	return all
}

func TestMergedCallsKeepTheirOwnOutcomes(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		got := outcomes(t.Context(), newSender(t, rdb),
			script.Run(push("", "a")), script.Run(push("refuse", "x")), script.Run(push("fail", "x")),
			script.Joinable(push("quiet", "b"), 1), script.Joinable(push("quiet", "c"), 1),
			script.Joinable(push("", "d"), 1), script.Joinable(push("", "e"), 1), script.Run(push("", "f")))
		if want := []string{"1", "no", "broken", "", "", "5", "5", "6"}; !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		wantList(t, rdb, "a", "b", "c", "d", "e", "f")
	})
}

func TestStepsApplyTogetherOrNotAtAll(t *testing.T) {
	redistest.Each(t, func(t *testing.T, rdb redis.UniversalClient) {
		got := outcomes(t.Context(), newSender(t, rdb),
			script.Atomic(push("", "x"), push("refuse", "x"), push("", "x")),
			script.Atomic(push("", "x"), push("fail", "x")),
			script.Atomic(push("", "a"), push("", "b")))
		if want := []string{"step 1: no", "broken", ""}; !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		wantList(t, rdb, "a", "b")
	})
}

func TestResentBatchAppliesOnceAndItsLateOriginalNever(t *testing.T) {
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	s := newSender(t, rdb)
	proxy.DropReply(redistest.Scripts)
	if got := outcomes(t.Context(), s, script.Run(push("", "a")), script.Run(push("", "b"))); !slices.Equal(got, []string{"1", "2"}) {
		t.Fatalf("got %q", got)
	}
	late := proxy.HoldRequest(redistest.Scripts)
	for _, item := range []string{"c", "d"} {
		if _, err := s.Do(t.Context(), script.Run(push("", item))); err != nil {
			t.Fatal(err)
		}
	}
	late.Deliver()
	wantList(t, rdb, "a", "b", "c", "d")
}

func TestOutcomeIsUnknownOnlyOnceTheRequestHasLeft(t *testing.T) {
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	s := newSender(t, rdb, func(c *script.Config) { c.RetryFor = 0 })
	stalled := proxy.StallReply(redistest.Scripts)
	failed := make(chan error)
	go func() {
		_, err := s.Do(t.Context(), script.Run(push("", "a")))
		failed <- err
	}()
	stalled.Wait()
	proxy.Refuse()
	if err := <-failed; !errors.Is(err, script.ErrOutcomeUnknown) || !errors.Is(err, script.ErrUnavailable) {
		t.Fatalf("a lost reply gave %v", err)
	}
	if _, err := s.Do(t.Context(), script.Run(push("", "b"))); errors.Is(err, script.ErrOutcomeUnknown) || !errors.Is(err, script.ErrUnavailable) {
		t.Fatalf("a refused connection gave %v", err)
	}
}

func TestAbandonedCallLearnsWhatItWon(t *testing.T) {
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	stalled := proxy.StallReply(redistest.Scripts)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	won := make(chan string, 1)
	call := script.Run(push("", "a")).Undo(func(reply string, err error) { won <- fmt.Sprint(reply, err) })
	newSender(t, rdb).Start(call)
	stalled.Wait()
	cancel()
	if _, err := call.Wait(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	stalled.Release()
	if got := <-won; got != "1<nil>" {
		t.Fatalf("Undo got %s", got)
	}
}
