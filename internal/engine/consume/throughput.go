package consume

import (
	"os"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/format/throughput"
)

// maxReportedQueues keeps a report small. Further queues go uncounted until the next.
const maxReportedQueues = 200

// settledCounts are what a client has settled since its last report. Counting here costs Redis one
// PUBLISH a second for a busy client, where counting in the scripts would cost every run a command.
type settledCounts struct {
	mu     sync.Mutex
	report throughput.Report // nil while no report is due
}

// countSettled notes the end of a delivery that the application has seen.
func (l *Lease) countSettled(done bool) {
	if !l.seen.Load() {
		return
	}
	o := &l.queue.Whole().Object
	counts := core.Attach(o.Client, func() *settledCounts { return new(settledCounts) })
	counts.mu.Lock()
	defer counts.mu.Unlock()
	if counts.report == nil {
		counts.begin(o.Client)
	}
	count, known := counts.report[o.Key]
	if done {
		count.Done++
	} else {
		count.Returned++
	}
	if known || len(counts.report) < maxReportedQueues {
		counts.report[o.Key] = count
	}
}

// begin starts the span of a report. The caller holds mu.
func (s *settledCounts) begin(c *core.Client) {
	s.report = throughput.Report{}
	time.AfterFunc(throughput.Span, func() {
		s.mu.Lock()
		report := s.report
		s.report = nil
		s.mu.Unlock()
		if c.Closing().Err() == nil {
			c.Sender().Start(publish(c, report.Encode()))
		}
	})
}

// publish returns the call that sends a report. If that is lost, a chart only has a dip.
func publish(c *core.Client, report []byte) *script.Call {
	channel := keyspace.Throughput(c.Settings().Prefix, c.Sender().Database())
	return script.Read(channel, redis.NewIntCmd(c.Closing(), "publish", channel, report)).NoRetry().Then(func(string, error) {})
}

func newPresence() *throughput.Worker {
	host, _ := os.Hostname()
	return &throughput.Worker{ID: queuestore.NewID(), Host: host, PID: os.Getpid(), Started: time.Now().UTC()}
}

// announce tells each store's dashboard that the worker is up, and what it serves there. The caller holds mu.
func (p *Pool) announce(out *round) {
	served := map[*core.Client][]throughput.Served{}
	for _, s := range p.subs {
		if o := &s.Feed.Queue.Object; len(served[o.Client]) < maxReportedQueues {
			served[o.Client] = append(served[o.Client], throughput.Served{Key: o.Key, Weight: s.Weight, Running: s.running})
		}
	}
	for c, serves := range served {
		w := *p.presence
		w.Slots, w.Serves = p.slots, serves
		out.calls[c.Sender()] = append(out.calls[c.Sender()], publish(c, w.Encode()))
	}
}
