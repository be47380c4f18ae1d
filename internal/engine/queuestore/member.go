package queuestore

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/engine/watchdog"
)

// Member is the holder of a message's lease, which may show that the message is a running member of a batch.
type Member interface {
	// Membership returns the message's queue, its Record.Batch, its claim's ticket and its id.
	Membership() (q *Queue, batch, ticket, id string)
}

// Batch returns the id of the message's batch, or "".
func (r Record) Batch() string {
	labels, _ := r.cut()
	return batchIn(labels)
}

func batchIn(labels string) string {
	name := strings.TrimSuffix(labels[strings.LastIndexByte(labels, ',')+1:], ";")
	if name == calledMark || strings.HasPrefix(name, debouncedMark) {
		return ""
	}
	return unescaped(name)
}

// memberAmong names one of the leases that is a running member, as lua/batch_add.lua takes it, or returns "".
func (b Batch) memberAmong(leases []*watchdog.Lease) string {
	for _, l := range leases {
		if m, ok := l.Holder().(Member); ok && l.Live() {
			if q, batch, ticket, id := m.Membership(); batch == b.ID && b.home().Holds(q) {
				return ticket + " " + id
			}
		}
	}
	return ""
}

// AddIn is Add for one message as a step of a commit, which fails with invalid unless that is nil. The
// member that adds may also be one that the commit settles.
func (b Batch) AddIn(tx *core.Tx, taken Taken, m Message, invalid error) {
	q := b.home()
	m.Payload = slices.Clone(m.Payload) // it may be the caller's buffer, and is sent only later
	build := func(ctx context.Context) ([]script.Step, error) {
		o := Offer{Taken: taken, Batch: b.ID, member: cmp.Or(b.memberAmong(tx.Ended()), b.memberAmong(watchdog.Leases(ctx)))}
		err := q.seal(ctx, o, &m)
		return []script.Step{q.batchAddStep(o, "", []Message{m})}, err
	}
	tx.Add(core.TxStep{Object: q.Object, Verb: "Batch.Add", Explain: Explain, Build: build}, cmp.Or(invalid, b.checkID(), b.checkAdd(taken)))
}

// SealIn is Seal as a step of a commit.
func (b Batch) SealIn(tx *core.Tx) {
	tx.Add(core.TxStep{Object: b.home().Object, Verb: "Batch.Seal", Step: b.sealStep()}, cmp.Or(b.checkID(), b.checkAdd("")))
}
