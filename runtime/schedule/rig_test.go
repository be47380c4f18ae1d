package schedule_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/internal/redistest"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/embedded"
	"github.com/rgen/rgen/runtime/queue"
	"github.com/rgen/rgen/runtime/schedule"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	stateKey = "rgen:v1:queue:{Nightly}/schedule"
	day      = 24 * time.Hour
)

var errBoom = errors.New("boom")

type tick = queue.Delivery[time.Time]

// rig is a test with a server of its own, whose consumers all report their ticks to one channel.
type rig struct {
	*testing.T
	ctx    context.Context // ends if the test hangs
	rdb    redis.UniversalClient
	server *embedded.Server // nil on a real server
	ticks  chan time.Time

	options []runtime.Option // of each process
}

func newRig(t *testing.T, rdb redis.UniversalClient) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return &rig{T: t, ctx: ctx, rdb: rdb, ticks: make(chan time.Time, 1000)}
}

// advancing returns a rig on the embedded server, a minute after a midnight in UTC, and that midnight.
func advancing(t *testing.T) (*rig, time.Time) {
	t.Parallel()
	server := embedded.ForTest(t)
	r := newRig(t, server.Client())
	r.server = server
	midnight := r.now().Truncate(day).Add(day)
	r.advanceTo(midnight.Add(time.Minute))
	return r, midnight
}

func (t *rig) now() time.Time         { return must.Get(t.rdb.Time(t.ctx).Result()).UTC() }
func (t *rig) advanceTo(to time.Time) { t.server.Advance(to.Sub(t.now())) }

// handle returns the schedule as a new process would have it.
func (t *rig) handle(config schedule.Config) schedule.Schedule {
	c := must.Get(runtime.New(t.rdb, t.options...))
	t.Cleanup(func() { _ = c.Close() })
	return schedule.New(c, runtime.Name{Object: "Nightly"}, config)
}

// start runs a consumer in a process of its own, and returns once that has been seen in Redis. The
// handler may be nil.
func (t *rig) start(config schedule.Config, handler func(context.Context, *tick) error) (stop func()) {
	t.Helper()
	var (
		s           = t.handle(config)
		before      = t.now().UnixMilli()
		ctx, cancel = context.WithCancel(t.ctx)
		ended       = make(chan struct{})
	)
	t.eventually("the clock moves", func() bool { return t.now().UnixMilli() > before })
	go func() {
		defer close(ended)
		err := s.Consume(ctx, func(ctx context.Context, d *tick) error {
			if handler == nil && d.Attempt > 1 {
				t.Errorf("the tick of %v was delivered again", d.Value)
			}
			if t.ticks <- d.Value; handler == nil {
				return nil
			}
			return handler(ctx, d)
		}, queue.Concurrency(4))
		if err != nil {
			t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-ended
	}
	t.Cleanup(stop)
	t.eventually("the consumer starts", func() bool {
		installed, _ := t.rdb.HGet(t.ctx, stateKey, "installed").Int64()
		return installed > before
	})
	return stop
}

// gate returns a handler that waits for a call of open each time.
func gate() (handler func(context.Context, *tick) error, open func()) {
	opened := make(chan struct{}, 100)
	return func(ctx context.Context, _ *tick) error {
		select {
		case <-opened:
		case <-time.After(time.Minute):
		}
		return nil
	}, func() { opened <- struct{}{} }
}

func (t *rig) next() (at time.Time) {
	t.Helper()
	select {
	case at = <-t.ticks:
	case <-t.ctx.Done():
		t.Fatal("no tick came")
	}
	return at
}

// expect checks that the next runs are for these times.
func (t *rig) expect(times ...time.Time) {
	t.Helper()
	for _, want := range times {
		if got := t.next(); !got.Equal(want) {
			t.Fatalf("got the tick of %v, want %v", got, want)
		}
	}
}

// awaitIdle returns once no tick is ready or running.
func (t *rig) awaitIdle(s schedule.Schedule) {
	t.Helper()
	t.eventually("the run ends", func() bool {
		stats := must.Get(s.Stats(t.ctx))
		return stats.Ready+stats.Leased == 0
	})
}

// awaitLook returns once a consumer of the installed definition has looked at the schedule.
func (t *rig) awaitLook() {
	t.Helper()
	before := t.now().UnixMilli()
	t.eventually("a consumer looks", func() bool {
		t.server.Advance(time.Millisecond)
		return must.Get(t.rdb.HGet(t.ctx, stateKey, "seen").Int64()) > before
	})
}

func (t *rig) eventually(what string, done func() bool) {
	t.Helper()
	redistest.Eventually(t, func(context.Context) error {
		if !done() {
			return fmt.Errorf("waiting until %s", what)
		}
		return nil
	})
}

func (t *rig) equal(got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func hours(from time.Time, each ...int) (times []time.Time) {
	for _, n := range each {
		times = append(times, from.Add(time.Duration(n)*time.Hour))
	}
	return times
}
