package oncall

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/format/throughput"
	"github.com/rgen/rgen/internal/tool/model"
)

const (
	maxWorkers = 500

	// goneAfter is for how long a worker may be silent and still count as up.
	goneAfter = 3 * throughput.Span
)

// A Worker is one that has just said that it is up.
type Worker struct {
	throughput.Worker
	Busy   int // slots
	Queues []Served

	heard time.Time
}

// Served is a queue of a Worker.
type Served struct {
	Target Target
	Group  *string
}

// Workers returns those that are up, with the queues of the schema that they serve.
func (t *Throughput) Workers(schema *model.Schema) []Worker {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keepListening()
	t.forgetSilent(time.Now())
	workers := slices.SortedFunc(maps.Values(t.workers), func(a, b Worker) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID))
	})
	for i := range workers {
		w := &workers[i]
		for _, q := range w.Serves {
			w.Busy += q.Running
			if served, ok := servedAt(schema, t.session.config.Prefix, q.Key); ok {
				w.Queues = append(w.Queues, served)
			}
		}
	}
	return workers
}

// servedAt leaves out the queue in which the ends of jobs wait for their runs, which has no page.
func servedAt(schema *model.Schema, prefix, key string) (Served, bool) {
	name, part, parsed := keyspace.Parse(prefix, keyspace.Queue, key)
	t, known := queueNamed(schema, name)
	served := Served{Target: t}
	switch group, isGroup := strings.CutPrefix(part, "group:"); {
	case isGroup:
		group, _ = url.QueryUnescape(group) // the key was made by keyspace.GroupKey
		served.Group = &group
	case part == keyspace.QueueEnded:
		served.Group = new(BatchesGroup)
	case part == keyspace.QueueFailures:
		served.Group = new(FailuresGroup)
	case part != "":
		return served, false
	}
	return served, parsed && known
}

// queueNamed returns the instance whose queue is stored under a name.
func queueNamed(schema *model.Schema, name keyspace.Name) (Target, bool) {
	at := slices.IndexFunc(schema.Objects, func(o *model.Object) bool { return o.Name == name.Object && o.Variant.Key == keyspace.Queue })
	if at < 0 {
		return Target{}, false
	}
	t := Target{Object: schema.Objects[at], params: map[string]string{}}
	for _, p := range name.Params {
		t.params[p.Name] = p.Value
	}
	return t, true
}

// noteWorker takes in a worker's word. The caller holds mu.
func (t *Throughput) noteWorker(w throughput.Worker, now time.Time) {
	if len(t.workers) >= maxWorkers {
		t.forgetSilent(now)
	}
	if _, known := t.workers[w.ID]; known || len(t.workers) < maxWorkers {
		t.workers[w.ID] = Worker{Worker: w, heard: now}
	}
}

func (t *Throughput) forgetSilent(now time.Time) {
	maps.DeleteFunc(t.workers, func(_ string, w Worker) bool { return now.Sub(w.heard) > goneAfter })
}
