package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// The stages of an instance.
const (
	taking = "taking"
	taken  = "taken"
	copied = "copied"
)

// keysAtOnce bounds the keys of one script.
const keysAtOnce = 200

// stored is one key of an instance.
type stored struct {
	key string
	place

	// Once it has been described:
	kind string // its type in Redis
	size int64
	ends int64 // when it expires, or 0
	now  int64 // on its server's clock
}

func (s stored) items() int64 {
	if s.kind == "string" {
		return 1
	}
	return s.size
}

func (in *instance) items() (n int64) {
	for _, s := range in.sources {
		n += s.items()
	}
	return n
}

// destination is what a marker says of where its instance is going.
func (in *instance) destination() string { return fmt.Sprint(in.to.spread, " ", in.to.main) }

// persists reports whether the keys lose their TTLs when they are taken. If the index of a map expired half-way,
// the entries that had been copied beside lasting ones would last too. The keys' contents still have the times.
func (in *instance) persists() bool { return in.kind == keyspace.Map && in.reroutes() }

// bySlot returns keys in groups that one script can take. The keys of an instance differ in slot only by partition.
func bySlot(keys map[place]stored) (groups [][]stored) {
	partitions := map[int][]stored{}
	for at, s := range keys {
		partitions[at.partition] = append(partitions[at.partition], s)
	}
	for _, some := range partitions {
		isJournal := func(s stored) int { return strings.Count(s.part, "run:") }
		slices.SortFunc(some, func(a, b stored) int { return isJournal(a) - isJournal(b) }) // so that a queue's own keys go together
		groups = slices.AppendSeq(groups, slices.Chunk(some, keysAtOnce))
	}
	return groups
}

func keysOf(group []stored) (keys []string) {
	for _, s := range group {
		keys = append(keys, s.key)
	}
	return keys
}

// prepare decides whether an instance moves, and from which keys. Old keys stay where they are if the instance
// has begun a new life: they could not be merged.
func (r *run) prepare(ctx context.Context, in *instance) error {
	if in.marked {
		marker := redis.NewStringCmd(ctx, "get", in.marker())
		if _, err := r.client.Sender().Do(ctx, script.Read(in.marker(), marker)); err != nil {
			return err
		}
		stage, destination, _ := strings.Cut(marker.Val(), " ")
		if in.stage = stage; destination != in.destination() {
			return errors.New("a move to other keys has begun; finish that first, with the schemas that it had")
		}
	}
	in.sources = in.taken
	if in.stage == "" && !in.arrived || in.stage == taking {
		rewritten := map[int]bool{} // the partitions that were written after they had been taken
		for at := range in.old {
			rewritten[at.partition] = rewritten[at.partition] || in.taken[at].key != ""
		}
		for at, s := range in.old {
			if !rewritten[at.partition] {
				in.sources[at] = s
				delete(in.old, at)
			}
		}
	}
	in.dropShared()
	in.moves = in.marked || len(in.sources) > 0
	if err := r.describe(ctx, in); err != nil {
		return err
	}
	return r.checkUsers(ctx, in)
}

// describe fills in what the sources hold, and drops those that have expired.
func (r *run) describe(ctx context.Context, in *instance) error {
	for _, group := range bySlot(in.sources) {
		reply, err := r.send(ctx, describeOp, keysOf(group))
		if err != nil {
			return err
		}
		fields := script.Fields(reply)
		for i, s := range group {
			f := fields[1+3*i:]
			s.now, s.kind, s.size, s.ends = script.Int(fields[0]), f[0], script.Int(f[1]), script.Int(f[2])
			if in.sources[s.place] = s; s.kind == "none" {
				delete(in.sources, s.place)
			}
		}
	}
	return nil
}

// rehearse sorts the messages of a queue without writing them, which finds those that cannot be moved.
func (r *run) rehearse(ctx context.Context, in *instance) error {
	if in.stage == copied || !in.reroutes() || !in.isQueue() {
		return nil
	}
	return (&copier{run: r, ctx: ctx, in: in, rehearsing: true}).all()
}

// move takes an instance through the stages that it has left.
func (r *run) move(ctx context.Context, in *instance) error {
	mark := func(stage string) error {
		in.stage = stage
		_, err := r.send(ctx, writeOp, []string{in.marker()}, "SET", 0, 0, stage+" "+in.destination())
		return err
	}
	if in.stage == "" {
		if err := mark(taking); err != nil {
			return err
		}
	}
	if in.stage == taking {
		if err := r.take(ctx, in); err != nil {
			return err
		}
		if err := mark(taken); err != nil {
			return err
		}
	}
	if in.stage == taken {
		if err := (&copier{run: r, ctx: ctx, in: in}).all(); err != nil {
			return err
		}
		if err := mark(copied); err != nil {
			return err
		}
	}
	for _, group := range bySlot(in.sources) {
		if _, err := r.send(ctx, removeOp, keysOf(group)); err != nil {
			return err
		}
	}
	_, err := r.send(ctx, removeOp, []string{in.marker()})
	return err
}

// take renames the sources, and describes them again, as they may have changed until then.
func (r *run) take(ctx context.Context, in *instance) error {
	persist := 0
	if in.persists() {
		persist = 1
	}
	for _, group := range bySlot(in.sources) {
		var pairs []string
		for _, s := range group {
			held := in.held.key(s.place)
			pairs, in.sources[s.place] = append(pairs, s.key, held), stored{key: held, place: s.place}
		}
		if _, err := r.send(ctx, takeOp, pairs, persist); err != nil {
			return err
		}
	}
	return r.describe(ctx, in)
}
