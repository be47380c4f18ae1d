package faults

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const tick = 20 * time.Millisecond

var (
	lag       atomic.Int64 // how late this process's timers have been, in all
	recentLag atomic.Int64 // how late they have been on average, of late
)

func measureLag() {
	for {
		began := time.Now()
		time.Sleep(tick)
		late := int64(time.Since(began) - tick)
		lag.Add(late)
		recentLag.Store((7*recentLag.Load() + late) / 8)
	}
}

var admission struct {
	sync.Mutex
	running atomic.Int64
}

// parallel is t.Parallel for a test without parallel subtests. Beyond the first few, tests start one
// by one and only while timers are on time, so a slow machine runs fewer at once and loses no leases.
func parallel(t *testing.T) {
	const few = 4
	t.Parallel()
	admission.Lock()
	defer admission.Unlock()
	for time.Sleep(2 * tick); admission.running.Load() >= few && time.Duration(recentLag.Load()) > tick/2; {
		time.Sleep(tick)
	}
	admission.running.Add(1)
	t.Cleanup(func() { admission.running.Add(-1) })
}

// deadline returns a function that fails the test if it is called more than limit from now. Time
// that an overloaded machine took away does not count. The client, the proxy and Redis each lose as much as was measured.
func deadline(t *testing.T, limit time.Duration, what string) (met func()) {
	began, lagged := time.Now(), lag.Load()
	return func() {
		t.Helper()
		took := time.Since(began)
		time.Sleep(tick + tick/4) // for measureLag to report a stall that has just ended
		if stolen := time.Duration(lag.Load() - lagged); took > limit+3*stolen {
			t.Errorf("%s took %v, of which the machine lagged %v; want at most %v", what, took, stolen, limit)
		}
	}
}
