package dashboard

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rgen/rgen/internal/tool/oncall"
)

// The bounds of the history.
const (
	historySpan   = 10 * time.Minute
	historyQueues = 500
)

// A sample is the state of a queue at one time.
type sample struct {
	oncall.Queue
	at    time.Time
	rate  oncall.Rate
	rated bool // the rate is known
}

// A history keeps what pages have read of queues. Redis has only the present.
type history struct {
	mu      sync.Mutex
	samples map[string][]sample // which are never changed once they are added
}

func newHistory() *history { return &history{samples: map[string][]sample{}} }

// add notes a sample, and returns all of its queue.
func (h *history) add(key string, s sample) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.at = time.Now()
	all := h.samples[key]
	if len(all) == 0 && len(h.samples) >= historyQueues {
		maps.DeleteFunc(h.samples, func(_ string, old []sample) bool { return s.at.Sub(old[len(old)-1].at) > abandoned })
		if len(h.samples) >= historyQueues {
			return []sample{s}
		}
	}
	for len(all) > 0 && s.at.Sub(all[0].at) > historySpan {
		all = all[1:]
	}
	if len(all) > 0 && s.at.Sub(all[len(all)-1].at) < refresh/2 { // another page has just read it
		return append(slices.Clip(all), s)
	}
	h.samples[key] = append(all, s)
	return h.samples[key]
}
