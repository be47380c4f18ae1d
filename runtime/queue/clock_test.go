package queue_test

import (
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/must"
	"github.com/rgen/rgen/runtime/queue"
)

// withClock returns a rig whose server's clock stands still, and can be moved either way.
func withClock(t *testing.T) (*rig, func(time.Duration)) {
	t.Parallel()
	server, now := miniredis.RunT(t), time.Now()
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	t.Cleanup(func() { _ = rdb.Close() })
	server.SetTime(now)
	return newRig(t, rdb), func(d time.Duration) {
		now = now.Add(d)
		server.SetTime(now)
	}
}

func TestAKeyKeepsItsOrderWhenTheClockIsSetBack(t *testing.T) {
	r, move := withClock(t)
	q := r.jobs(config{OrderBy: func(int) any { return "k" }})
	for _, delayed := range []bool{false, true} {
		if delayed {
			must.Get(q.Schedule(r.ctx, -1, time.Hour))
		}
		for n, step := range []time.Duration{0, -time.Second, 2 * time.Second, -50 * time.Millisecond, 10 * time.Millisecond, -time.Minute} {
			move(step)
			must.Get(q.OfferAll(r.ctx, []int{2 * n, 2*n + 1}))
		}
		r.equal(drain(r, q.Queue), upTo(12))
	}
}

func TestAgeIsTheOldestWhateverItsPriority(t *testing.T) {
	r, move := withClock(t)
	q := r.jobs(config{PriorityBy: func(n int) int64 { return int64(n) }})
	must.Get(q.Offer(r.ctx, 3))
	move(2 * time.Second)
	must.Get(q.OfferAll(r.ctx, []int{-1, 3, 300, 4}))
	r.equal(must.Get(q.Stats(r.ctx)), queue.Stats{Ready: 5, Age: 2 * time.Second})
}
