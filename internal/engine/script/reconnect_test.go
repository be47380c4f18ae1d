package script_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
)

var grantOp = load("grant", script.Writes, `
return function(keys) redis.call('INCR', keys[1]) end`).Granting()

func grant() *script.Call { return script.Run(script.Step{Op: grantOp, Keys: []string{"count"}}) }

// hasWritten returns a sender that has made one write, and that surveys only for its calls.
func hasWritten(t *testing.T, rdb redis.UniversalClient) *script.Sender {
	s := newSender(t, rdb)
	s.SurveyOnlyForCalls()
	must.Get(s.Do(t.Context(), grant()))
	return s
}

// closeAll leaves go-redis's pools without a connection.
func closeAll(t *testing.T, s *script.Sender, rdb redis.UniversalClient) {
	redistest.Eventually(t, func(context.Context) error {
		s.CloseIdle()
		if stats := rdb.PoolStats(); stats.TotalConns+stats.PipelineStats.TotalConns > 0 {
			return errors.New("a connection is still open")
		}
		return nil
	})
}

func TestASurveyDoesNotVouchForAWriteThatWasComposedBeforeIt(t *testing.T) {
	t.Parallel()
	old, next := redistest.Start(t), redistest.Start(t, redistest.Config("maxmemory 64mb", "maxmemory-policy allkeys-lru"))
	must.Get(next.Client(t).ScriptLoad(t.Context(), grantOp.Source()).Result())
	var stall atomic.Bool
	dialled, surveyed := make(chan struct{}), make(chan struct{})
	rdb, proxy := redistest.Connect(t, old, func(o *redis.UniversalOptions) {
		o.OnConnect = func(context.Context, *redis.Conn) error {
			if stall.Swap(false) {
				close(dialled)
				<-surveyed
			}
			return nil
		}
	})
	s := hasWritten(t, rdb)
	proxy.Move(old.Addr(), next.Addr())
	closeAll(t, s, rdb)

	stall.Store(true)
	call := grant()
	s.Start(call)
	<-dialled
	err := s.Survey()
	if close(surveyed); err != nil {
		t.Fatal(err)
	}
	if _, err := call.Wait(t.Context()); !errors.Is(err, script.ErrEviction) {
		t.Fatalf("got %v from a server that evicts", err)
	}
}

// Redis 8 answers a WAIT at once if its connection has written nothing.
func TestTheWaitBehindAWithheldFrameEndsNoShortage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	replica := server.AddReplicas(1)[0]
	rdb := redistest.Direct(t, server)
	s := hasWritten(t, rdb)
	replica.Pause()
	defer replica.Resume()
	s.BeginShortage()
	closeAll(t, s, rdb)
	if !s.Withholds(grant()) {
		t.Fatal("the frame was not withheld")
	}
	if !s.InShortage() {
		t.Fatal("a replica that has stopped counts as confirming again")
	}
}

func TestAWithheldFrameThatMeetsSilenceClosesTheIdleConnections(t *testing.T) {
	t.Parallel()
	rdb, proxy := redistest.Connect(t, redistest.Start(t), func(o *redis.UniversalOptions) { o.ReadTimeout = 2 * time.Second })
	s := hasWritten(t, rdb)
	closeAll(t, s, rdb)
	must.Get(rdb.Ping(t.Context()).Result()) // the application makes a connection
	proxy.Silence()
	if !s.Withholds(grant()) {
		t.Fatal("the frame was not withheld")
	}
	if !s.HasDroppedIdle() {
		t.Fatal("the survey is left to wait on another silent connection")
	}
}

func TestARenewalOverANewConnectionWaitsForNoSurvey(t *testing.T) {
	t.Parallel()
	rdb := redistest.Direct(t, redistest.Start(t))
	s := hasWritten(t, rdb)
	closeAll(t, s, rdb)
	if s.Withholds(grant().Urgent()) {
		t.Fatal("the renewal was withheld")
	}
	if !s.Withholds(grant()) {
		t.Fatal("the renewal has vouched for its connection")
	}
}
