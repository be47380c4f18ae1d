package collection

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

const (
	// maxWholeScore is the largest integer whose neighbours Redis can tell from it.
	maxWholeScore = 1<<53 - 1

	// trimChunk is how many members one request of Trim removes.
	trimChunk = 4096
)

var (
	sortedSetOp    = script.Load(scripts, "zset_set", script.Writes)
	sortedAddOp    = script.Load(scripts, "zset_add", script.Writes)
	sortedRemoveOp = script.Load(scripts, "zset_remove", script.WritesWhenFull)
	sortedPopOp    = script.Load(scripts, "zset_pop", script.WritesWhenFull)
	sortedTrimOp   = script.Load(scripts, "zset_trim", script.WritesWhenFull)
	sortedRankOp   = script.Load(scripts, "zset_rank", script.ReadOnly)
)

// Score is the type of a SortedSet's scores. An int64 score is exact, and one beyond ±(2⁵³-1) is
// ErrOverflow. A float64 score cannot be NaN or infinite.
type Score interface{ ~int64 | ~float64 }

// SortedSetConfig configures a sorted set.
type SortedSetConfig struct {
	TTL         time.Duration // of the whole set, from the write that finds none; zero for none
	LowestFirst bool          // the lowest score is the best, and not the highest
}

// SortedSet is a set whose members each have a score, and are ranked by it. Equal values are one
// member, as in a Set.
type SortedSet[V any, S Score] struct {
	object object
	order  any // "highest" or "lowest", as scripts take it
}

// Ranked is a member of a SortedSet. Its Rank is one more than the number of members with a better
// score, so the best has rank 1 and ties share a rank: 1, 2, 2, 4.
type Ranked[V any, S Score] struct {
	Member V
	Score  S
	Rank   int
}

// NewSortedSet returns the handle of a sorted set. It does not contact Redis.
func NewSortedSet[V any, S Score](c *runtime.Client, name runtime.Name, config SortedSetConfig) SortedSet[V, S] {
	s := SortedSet[V, S]{newObject(c, keyspace.SortedSet, name).withTTL(config.TTL), "highest"}
	if config.LowestFirst {
		s.order = "lowest"
	}
	return s
}

func isWhole[S Score]() bool { return reflect.TypeFor[S]().Kind() == reflect.Int64 }

// formatScore spells a score or a bound for Redis.
func formatScore[S Score](score S) string {
	if isWhole[S]() {
		return strconv.FormatInt(int64(score), 10)
	}
	return strconv.FormatFloat(float64(score), 'g', -1, 64)
}

// checkScore says why a score cannot be stored.
func checkScore[S Score](score S) error {
	switch f := float64(score); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return errors.New("a score cannot be NaN or infinite")
	case isWhole[S]() && math.Abs(f) > maxWholeScore:
		return fmt.Errorf("%w: Redis keeps a score exact only within ±%d, and this one is %v", ErrOverflow, int64(maxWholeScore), score)
	}
	return nil
}

func parseScore[S Score](text string) (S, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || isWhole[S]() && (f != math.Trunc(f) || math.Abs(f) > maxWholeScore) {
		return 0, fmt.Errorf("%w: the score %q is not an exact %v", codec.ErrDecode, text, reflect.TypeFor[S]())
	}
	return S(f), nil
}

// setStep returns the step of zset_set.lua, and the member as it is stored.
func (s SortedSet[V, S]) setStep(when any, value V, score S) (script.Step, string, error) {
	text, err := member(&s.object, value)
	if err == nil {
		err = checkScore(score)
	}
	return s.object.writeStep(sortedSetOp, when, text, formatScore(score)), text, err
}

// addStep returns the step of zset_add.lua, and the member as it is stored.
func (s SortedSet[V, S]) addStep(value V, delta S, bounds []Bound) (script.Step, string, error) {
	text, err := member(&s.object, value)
	if err == nil {
		err = checkScore(delta)
	}
	var class any = "float"
	if isWhole[S]() {
		class = "int"
	}
	step := s.object.writeStep(sortedAddOp, class, formatScore(delta), text)
	if len(bounds) > 0 && err == nil {
		var lower, upper string
		lower, upper, err = boundTexts(bounds, !isWhole[S]())
		step.Args = append(step.Args, lower, upper)
	}
	return step, text, err
}

// Set gives value a score, and makes it a member if it is none.
func (s SortedSet[V, S]) Set(ctx context.Context, value V, score S) error {
	_, err := s.set(ctx, "Set", "always", value, score)
	return err
}

// KeepBest is Set, unless value already has a score that is at least as good. It reports whether it wrote.
func (s SortedSet[V, S]) KeepBest(ctx context.Context, value V, score S) (improved bool, err error) {
	return s.set(ctx, "KeepBest", s.order, value, score)
}

func (s SortedSet[V, S]) set(ctx context.Context, verb string, when any, value V, score S) (bool, error) {
	return call(ctx, &s.object, verb, func(ctx context.Context) (bool, error) {
		step, _, err := s.setStep(when, value, score)
		if err != nil {
			return false, err
		}
		reply, err := s.object.send(ctx, step)
		return reply == "", err
	})
}

// Add adds delta to the score of value, counting that of a new member as zero, and returns the sum.
func (s SortedSet[V, S]) Add(ctx context.Context, value V, delta S, bounds ...Bound) (S, error) {
	return call(ctx, &s.object, "Add", func(ctx context.Context) (S, error) {
		step, _, err := s.addStep(value, delta, bounds)
		if err != nil {
			return 0, err
		}
		reply, err := s.object.send(ctx, step)
		if err != nil {
			return 0, explained(err)
		}
		return parseScore[S](reply)
	})
}

// Score returns the score of value, and whether it is a member.
func (s SortedSet[V, S]) Score(ctx context.Context, value V) (score S, ok bool, err error) {
	return lookup(ctx, &s.object, "Score", func(ctx context.Context) (S, bool, error) {
		text, err := member(&s.object, value)
		if err != nil {
			return 0, false, err
		}
		get := redis.NewStringCmd(ctx, "zscore", s.object.Key, text)
		if err := s.object.read(ctx, get); err != nil || get.Err() != nil {
			return 0, false, err
		}
		score, err := parseScore[S](get.Val())
		return score, true, err
	})
}

// Rank returns the rank of value, as [Ranked] defines it, and whether it is a member.
func (s SortedSet[V, S]) Rank(ctx context.Context, value V) (rank int, ok bool, err error) {
	return lookup(ctx, &s.object, "Rank", func(ctx context.Context) (int, bool, error) {
		text, err := member(&s.object, value)
		if err != nil {
			return 0, false, err
		}
		reply, err := s.object.send(ctx, s.object.step(sortedRankOp, s.order, text))
		return int(script.Int(reply)), reply != "", err
	})
}

// Remove removes value, and reports whether it was a member.
func (s SortedSet[V, S]) Remove(ctx context.Context, value V) (was bool, err error) {
	n, err := changeMembers(ctx, &s.object, "Remove", shrinkOp, "ZREM", value)
	return n > 0, err
}

// Pop removes and returns the best member, if there is any. One that cannot be decoded is removed too.
func (s SortedSet[V, S]) Pop(ctx context.Context) (best Ranked[V, S], ok bool, err error) {
	return lookup(ctx, &s.object, "Pop", func(ctx context.Context) (best Ranked[V, S], ok bool, err error) {
		reply, err := s.object.send(ctx, s.object.writeStep(sortedPopOp, s.order))
		if err != nil || reply == "" {
			return best, false, err
		}
		popped := script.Fields(reply)
		best, err = parseRanked[V, S](storedRank{popped[0], popped[1], 1})
		return best, true, err
	})
}

// Trim keeps the best n members, and returns how many it removed. It removes up to 4,096 at a time,
// from the worst, so an error from Redis may leave some removed.
func (s SortedSet[V, S]) Trim(ctx context.Context, n int) (removed int, err error) {
	return call(ctx, &s.object, "Trim", func(ctx context.Context) (removed int, err error) {
		if err := checkCount(n); err != nil {
			return 0, err
		}
		for {
			reply, err := s.object.send(ctx, s.object.writeStep(sortedTrimOp, s.order, min(n, maxMembers), trimChunk))
			if removed += int(script.Int(reply)); err != nil || script.Int(reply) < trimChunk {
				return removed, err
			}
		}
	})
}

// Len returns the number of members.
func (s SortedSet[V, S]) Len(ctx context.Context) (int, error) {
	n, err := s.object.count(ctx, "Len", "zcard")
	return int(n), err
}

// TTL returns the time until the set expires, or zero if it does not, and whether it has members.
func (s SortedSet[V, S]) TTL(ctx context.Context) (left time.Duration, ok bool, err error) {
	return s.object.timeLeft(ctx)
}

// Clear removes all members at once.
func (s SortedSet[V, S]) Clear(ctx context.Context) error {
	return s.object.run(ctx, "Clear", s.object.step(clearOp, "zset"))
}

// SortedSetTx adds the writes of a SortedSet to a commit.
type SortedSetTx[V any, S Score] struct {
	s  SortedSet[V, S]
	tx *runtime.Tx
}

// In returns the sorted set's writes as steps of tx.
func (s SortedSet[V, S]) In(tx *runtime.Tx) SortedSetTx[V, S] { return SortedSetTx[V, S]{s, tx} }

// Set is the step of [SortedSet.Set].
func (t SortedSetTx[V, S]) Set(value V, score S) {
	step, text, err := t.s.setStep("always", value, score)
	t.s.object.joinMember(t.tx, "Set", step, text, err)
}

// KeepBest is the step of [SortedSet.KeepBest]. A score that is no better does not refuse the commit.
func (t SortedSetTx[V, S]) KeepBest(value V, score S) {
	step, text, err := t.s.setStep(t.s.order, value, score)
	t.s.object.joinMember(t.tx, "KeepBest", step, text, err)
}

// Add is the step of [SortedSet.Add], and refuses the commit with the same errors.
func (t SortedSetTx[V, S]) Add(value V, delta S, bounds ...Bound) {
	step, text, err := t.s.addStep(value, delta, bounds)
	t.s.object.joinMember(t.tx, "Add", step, text, err)
}

// Remove is the step of [SortedSet.Remove].
func (t SortedSetTx[V, S]) Remove(value V) {
	joinMemberChange(&t.s.object, t.tx, "Remove", sortedRemoveOp, value)
}

// RemoveExisting is Remove, but refuses the commit with ErrNotFound unless value is a member.
func (t SortedSetTx[V, S]) RemoveExisting(value V) {
	joinMemberChange(&t.s.object, t.tx, "RemoveExisting", sortedRemoveOp, value, "strict")
}

// Clear is the step of [SortedSet.Clear].
func (t SortedSetTx[V, S]) Clear() {
	t.s.object.join(t.tx, "Clear", t.s.object.step(clearOp, "zset"), nil)
}
