package consume

import (
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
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
		if closing := c.Closing(); closing.Err() == nil {
			channel := keyspace.Throughput(c.Settings().Prefix, c.Sender().Database())
			publish := redis.NewIntCmd(closing, "publish", channel, report.Encode())
			c.Sender().Start(script.Read(channel, publish).NoRetry().Then(func(string, error) {})) // a lost report is only a dip in a chart
		}
	})
}
