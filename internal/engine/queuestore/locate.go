package queuestore

import (
	"cmp"
	"context"
	"strings"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
)

// floatMark ends the random id of a message that went to the partition of its commit, and not to that of its id.
const floatMark = "~"

// Locate returns the stored queue that has or keeps the message with an id, or else the one for that id.
func (q *Queue) Locate(ctx context.Context, id string) (*Queue, error) {
	if !q.Spread() {
		return q, nil
	}
	found, err := q.find(ctx, LookUp{ID: id, CutAt: 1})
	return cmp.Or(found.in, q.PartitionFor(id)), err
}

// sighting is what one stored queue knows of an id.
type sighting struct {
	Job
	in  *Queue // nil if it knows nothing
	err error
}

func (s *sighting) live() bool {
	return s.in != nil && (s.State == Ready || s.State == Delayed || s.State == Leased)
}

func (q *Queue) sight(ctx context.Context, r LookUp) sighting {
	job, ok, err := q.readJob(ctx, r)
	if !ok {
		return sighting{err: err}
	}
	return sighting{Job: job, in: q}
}

// find looks for a job in every partition. Several tenants or keys may have used its id. It takes the first
// that has not ended, so that it need not wait for a primary that is down, or else the last to end.
func (q *Queue) find(ctx context.Context, r LookUp) (best sighting, err error) {
	if !q.Spread() || q.Mask&(ByTenant|ByKey) == 0 {
		if own := q.PartitionFor(r.ID).sight(ctx, r); own.in != nil || !q.Spread() {
			return own, own.err
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	seen := make(chan sighting, q.Object.Partitions)
	for _, p := range q.Partitions() {
		go func() { seen <- p.sight(ctx, r) }()
	}
	for range q.Object.Partitions {
		s := <-seen
		if s.live() {
			return s, nil
		}
		if err = cmp.Or(err, s.err); s.in != nil && (best.in == nil || s.Time.After(best.Time)) {
			best = s
		}
	}
	if err != nil {
		return sighting{}, err
	}
	return best, nil
}

// FoundByID is Found for a step on the message with an id.
func (q *Queue) FoundByID(ctx context.Context, verb, id string, step script.Step) (was bool, err error) {
	err = q.Object.Do(ctx, verb, func(ctx context.Context) error {
		p, err := q.Locate(ctx, id)
		if err == nil {
			was, err = p.foundAcross(ctx, p.own(step))
		}
		return err
	})
	return was, err
}

// StageByID returns a step on the message with an id as a step of a commit.
func (q *Queue) StageByID(verb, id string, step script.Step) core.TxStep {
	if !q.Spread() {
		return core.TxStep{Object: q.Object, Verb: verb, Step: q.own(step), Explain: Explain}
	}
	in := func(i int) core.TxStep { return q.Partition(i).StageByID(verb, id, step) }
	return core.TxStep{Object: q.Object, Verb: verb, Floating: &core.Floating{In: in, Find: q.finder(id)}}
}

func (q *Queue) finder(id string) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		p, err := q.Locate(ctx, id)
		return p.Object.Home - 1, err
	}
}

// StagedID returns the id under which Stage adds a message.
func (q *Queue) StagedID(o Offer, m *Message) string {
	if _, byID := q.route(o, m); q.Spread() && byID && o.Taken == "" && !strings.HasSuffix(m.ID, floatMark) {
		return m.ID + floatMark
	}
	return m.ID
}

// mayHaveFloated reports whether a given id is one that StagedID made, so that its message may be anywhere.
func (q *Queue) mayHaveFloated(o Offer, m *Message) bool {
	_, byID := q.route(o, m)
	return byID && o.Taken != "" && strings.HasSuffix(m.ID, floatMark)
}

// stageAcross is Stage for a spread queue. A message with neither a routing field nor a given id floats.
func (q *Queue) stageAcross(verb string, o Offer, m Message) core.TxStep {
	m.ID = q.StagedID(o, &m)
	floating := &core.Floating{In: func(i int) core.TxStep { return q.Partition(i).Stage(verb, o, m) }}
	switch _, byID := q.route(o, &m); {
	case q.mayHaveFloated(o, &m):
		floating.Find, floating.In = q.finder(m.ID), func(i int) core.TxStep {
			step := q.Partition(i).Stage(verb, o, m)
			build := step.Build
			step.Build = func(ctx context.Context) ([]script.Step, error) {
				found, err := q.find(ctx, LookUp{ID: m.ID, CutAt: 1})
				if err == nil && found.in != nil && found.in != q.Partition(i) {
					err = core.AcrossPartitions("the message with this id is in " + found.in.Object.Key)
				}
				if err != nil {
					return nil, err
				}
				return build(ctx)
			}
			return step
		}
	case !byID || o.Taken != "":
		return q.PartitionOf(o, &m).Stage(verb, o, m)
	}
	return core.TxStep{Object: q.Object, Verb: verb, Floating: floating}
}
