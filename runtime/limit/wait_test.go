package limit

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
)

func TestAWaiterEntersAtItsTurnAndIsNotOvertaken(t *testing.T) {
	server := embedded.ForTest(t)
	ctx, l := t.Context(), api(newClient(t, server.Client()), Per(1, time.Hour))
	wantErr(t, l.Wait(ctx), nil)
	first, second := startWait(ctx, t, l, 1), startWait(ctx, t, l, 2)
	want(t, must.Get(l.With(Per(100, time.Hour)).Allow(ctx)).OK, false)
	want(t, must.Get(l.With(Per(100, time.Minute)).Allow(ctx)).OK, false)

	server.Advance(time.Hour)
	wantErr(t, await(t, first), nil)
	want(t, must.Get(l.Allow(ctx)).OK, false)
	want(t, waiting(l), 1)
	server.Advance(time.Hour)
	wantErr(t, await(t, second), nil)
	redistest.Eventually(t, func(context.Context) error {
		ls := linesOf(l.obj.Client)
		ls.mu.Lock()
		defer ls.mu.Unlock()
		if len(ls.byKey) > 0 {
			return errors.New("the line is still there")
		}
		return nil
	})
}

func TestAWaitThatCannotEndInTimeFailsAtOnceAndChargesNothing(t *testing.T) {
	rdb := redistest.Start(t).Client(t)
	l := api(newClient(t, rdb), Per(1, 24*time.Hour))
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	wantErr(t, l.Wait(ctx), nil)
	stored := rdb.Get(ctx, apiKey).Val()
	wantErr(t, l.Wait(ctx), ErrLimited, context.DeadlineExceeded)
	want(t, rdb.Get(ctx, apiKey).Val(), stored)
}

func TestAWaitEndsWithItsContextOrItsClientAndHoldsNobodyUp(t *testing.T) {
	server := embedded.ForTest(t)
	c := newClient(t, server.Client())
	l := api(c, Per(1, time.Hour))
	wantErr(t, l.Wait(t.Context()), nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancelled, served, closed := startWait(ctx, t, l, 1), startWait(t.Context(), t, l, 2), startWait(t.Context(), t, l, 3)
	cancel()
	wantErr(t, await(t, cancelled), context.Canceled)
	server.Advance(time.Hour)
	wantErr(t, await(t, served), nil)
	wantErr(t, c.Close(), nil)
	wantErr(t, await(t, closed), runtime.ErrClosed)
}

func TestConcurrentWaitersTakeAsLongAsTheRateDemands(t *testing.T) {
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	l := api(newClient(t, rdb), Per(100, 50*time.Millisecond))
	scripts, began := proxy.Count(redistest.Scripts), time.Now()
	done := make(chan error)
	for range 1000 {
		go func() { done <- l.Wait(t.Context()) }()
	}
	for i := range 1000 {
		wantErr(t, await(t, done), nil)
		if took, least := time.Since(began), time.Duration(i/100)*50*time.Millisecond; took < least {
			t.Fatalf("%d had entered after %v", i+1, took)
		}
	}
	if n := scripts(); n > 1000 {
		t.Errorf("%d scripts ran", n)
	}
}

// awaitRetryAfter waits until Allow is refused for no longer than most.
func awaitRetryAfter(t *testing.T, l Limiter, most time.Duration) {
	t.Helper()
	redistest.Eventually(t, func(ctx context.Context) error {
		if r := must.Get(l.Allow(ctx)); r.OK || r.RetryAfter > most {
			return fmt.Errorf("got %+v", r)
		}
		return nil
	})
}

func TestTurnsThatNobodyWaitsForAreFreeAgain(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for _, end := range []string{"cancel", "close", "die"} {
		own := server.Client(t)
		c := newClient(t, own)
		l, other := api(c, Per(1, time.Hour)), api(newClient(t, server.Client(t)), Per(1, time.Hour))
		wantErr(t, l.Reset(t.Context()), nil)
		wantErr(t, l.Wait(t.Context()), nil)
		ctx, cancel := context.WithCancel(t.Context())
		for range 999 {
			go func() { _ = l.Wait(ctx) }()
		}
		startWait(ctx, t, l, 1000)
		want(t, must.Get(other.Allow(ctx)).RetryAfter.Round(time.Hour), 1001*time.Hour)
		want(t, must.Get(other.Usage(ctx))[0].RetryAfter.Round(time.Hour), 1001*time.Hour)
		hurried, stop := context.WithTimeout(ctx, 1000*time.Hour)
		wantErr(t, l.Wait(hurried), ErrLimited)
		wantErr(t, other.Wait(hurried), ErrLimited)
		stop()

		switch end {
		case "cancel":
			cancel()
		case "close":
			wantErr(t, c.Close(), nil)
			want(t, must.Get(other.Allow(ctx)).RetryAfter <= time.Hour, true)
		case "die":
			_ = own.Close()
		}
		awaitRetryAfter(t, other, time.Hour)
		cancel()
	}
}

func TestWaitersMoveUpInOrderWhenOthersLeave(t *testing.T) {
	server := embedded.ForTest(t)
	l := api(newClient(t, server.Client()), Per(1, time.Hour))
	wantErr(t, l.Wait(t.Context()), nil)
	ctx, cancel := context.WithCancel(t.Context())
	var leaving, staying []<-chan error
	for i := range 20 {
		leaving, staying = append(leaving, startWait(ctx, t, l, 2*i+1)), append(staying, startWait(t.Context(), t, l, 2*i+2))
	}
	cancel()
	for _, done := range leaving {
		wantErr(t, await(t, done), context.Canceled)
	}
	server.Advance(18 * time.Hour)
	for _, done := range staying[:18] {
		wantErr(t, await(t, done), nil)
	}
	want(t, waiting(l), 2)
}

func TestACostlyWaiterIsNotOvertakenByOtherClients(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	rate := Per(10, time.Second).WithBurst(15)
	l, other := api(newClient(t, server.Client(t)), rate), api(newClient(t, server.Client(t)), rate)
	ctx := t.Context()
	wantErr(t, l.Wait(ctx, Cost(15)), nil)
	costly := make(chan error, 1)
	go func() { costly <- l.Wait(ctx, Cost(15)) }()
	redistest.Eventually(t, func(context.Context) error {
		if waiting(l) == 0 && len(costly) == 0 {
			return errors.New("it does not wait yet")
		}
		return nil
	})
	for len(costly) == 0 { // without order, this would take every token for ever
		hurried, cancel := context.WithTimeout(ctx, time.Minute)
		wantErr(t, other.Wait(hurried), nil)
		cancel()
	}
	wantErr(t, <-costly, nil)
}

func TestALateReplyDoesNotMoveATurn(t *testing.T) {
	t.Parallel()
	for _, warm := range []bool{true, false} {
		server := redistest.Start(t)
		rdb, proxy := redistest.Connect(t, server)
		l := api(newClient(t, rdb), Per(20, time.Second))
		prompt := api(newClient(t, server.Client(t)), Per(20, time.Second))
		wantErr(t, prompt.Wait(t.Context()), nil) // loads the script
		if warm {
			wantErr(t, l.Wait(t.Context()), nil)
		}
		wantErr(t, prompt.Reset(t.Context()), nil)

		trap := proxy.StallReply(redistest.Containing(apiKey))
		done := make(chan error, 1)
		go func() { done <- l.Wait(t.Context(), Cost(20)) }()
		trap.Wait()
		wantErr(t, prompt.Wait(t.Context(), Cost(20)), nil) // in the next window
		entered := time.Now()
		trap.Release()
		wantErr(t, await(t, done), nil)
		if gap := time.Since(entered); gap < time.Second/2 {
			t.Errorf("two windows' worth of calls went within %v", gap)
		}
	}
}

func TestWaitersGetTurnsWhileEveryReplyIsLate(t *testing.T) {
	t.Parallel()
	rdb, proxy := redistest.Connect(t, redistest.Start(t))
	l := api(newClient(t, rdb), Per(100, time.Second))
	wantErr(t, l.Wait(t.Context()), nil)
	proxy.Delay(300 * time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	wantErr(t, l.Wait(ctx), nil)
}
