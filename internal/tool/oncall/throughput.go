package oncall

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/format/throughput"
)

const (
	rateWindow   = 3 * time.Second // over which a rate is averaged
	listenFor    = time.Minute     // after the last question
	meteredLimit = 2000            // queues whose rates are kept

	// reportDelay is how long it takes until all reports that cover a moment have arrived.
	reportDelay = throughput.Span + 200*time.Millisecond
	tick        = 100 * time.Millisecond
)

// A Rate is how many of a queue's deliveries are settled in a second.
type Rate struct{ Done, Returned float64 }

// Throughput listens to the consumers' reports, for as long as it is asked about them.
type Throughput struct {
	session *Session
	channel string

	mu      sync.Mutex
	arrived map[string][]arrival // by the key of a queue, and under "" for all queues
	workers map[string]Worker    // by id
	since   time.Time            // when Redis confirmed the subscription; zero if it has not
	stop    context.CancelFunc   // nil while nothing listens
	idle    *time.Timer
	closed  bool
}

// An arrival adds up the reports that came within one tick.
type arrival struct {
	at time.Time
	throughput.Count
}

// NewThroughput does not contact Redis.
func (s *Session) NewThroughput() *Throughput {
	return &Throughput{session: s, workers: map[string]Worker{}, channel: keyspace.Throughput(s.config.Prefix, (*core.Client)(s.client).Sender().Database())}
}

// Total is Of for all queues together.
func (t *Throughput) Total() (Rate, bool) { return t.Of("") }

// Of returns the recent rate of a queue. It is not known during the first seconds.
func (t *Throughput) Of(key string) (rate Rate, known bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keepListening()
	if _, asked := t.arrived[key]; !asked && t.arrived != nil && len(t.arrived) >= meteredLimit {
		return Rate{}, false
	}
	end := time.Now().Add(-reportDelay)
	window := min(rateWindow, end.Sub(t.since))
	if t.since.IsZero() || window < throughput.Span/2 {
		return Rate{}, false
	}
	// A report is spread over its span, or a rate would jump as each enters and leaves the window.
	for _, a := range t.arrived[key] {
		before := end.Sub(a.at)
		overlap := min(before+throughput.Span, window) - max(before, 0)
		share := max(overlap, 0).Seconds() / throughput.Span.Seconds() / window.Seconds()
		rate.Done, rate.Returned = rate.Done+share*float64(a.Done), rate.Returned+share*float64(a.Returned)
	}
	return rate, true
}

// keepListening starts the subscription, or puts off its end. The caller holds mu.
func (t *Throughput) keepListening() {
	switch {
	case t.closed:
	case t.stop != nil:
		t.idle.Reset(listenFor)
	default:
		ctx, stop := context.WithCancel(context.Background())
		t.stop, t.idle, t.arrived = stop, time.AfterFunc(listenFor, stop), map[string][]arrival{"": nil}
		go t.listen(ctx)
	}
}

func (t *Throughput) listen(ctx context.Context) {
	subscription := t.session.rdb.Subscribe(ctx, t.channel)
	context.AfterFunc(ctx, func() { _ = subscription.Close() }) // which ends Receive
	for ctx.Err() == nil {
		received, err := subscription.ReceiveTimeout(ctx, listenFor)
		if err != nil && !isTimeout(err) {
			break // the next question starts anew
		}
		t.note(received)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stop()
	t.idle.Stop()
	t.stop, t.since, t.arrived = nil, time.Time{}, nil
}

func (t *Throughput) note(received any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	switch received := received.(type) {
	case *redis.Subscription:
		t.since = now
	case *redis.Message:
		if w, ok := throughput.ParseWorker(received.Payload); ok {
			t.noteWorker(w, now)
			return
		}
		outdated := func(a arrival) bool { return now.Sub(a.at) > rateWindow+reportDelay }
		if len(t.arrived) >= meteredLimit {
			maps.DeleteFunc(t.arrived, func(key string, all []arrival) bool { return key != "" && outdated(all[len(all)-1]) })
		}
		for key, count := range throughput.Parse(received.Payload) {
			for _, key := range []string{"", key} {
				all, known := t.arrived[key]
				if all = slices.DeleteFunc(all, outdated); len(all) == 0 || now.Sub(all[len(all)-1].at) > tick {
					all = append(all, arrival{at: now})
				}
				last := &all[len(all)-1]
				if last.Done, last.Returned = last.Done+count.Done, last.Returned+count.Returned; known || len(t.arrived) < meteredLimit {
					t.arrived[key] = all
				}
			}
		}
	}
}

// Close ends the subscription for good.
func (t *Throughput) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed = true; t.stop != nil {
		t.stop()
	}
}
