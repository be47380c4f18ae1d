package collection

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

var (
	setAddOp    = script.Load(scripts, "set_add", script.Writes)
	setRemoveOp = script.Load(scripts, "set_remove", script.WritesWhenFull)
)

// SetConfig configures a set.
type SetConfig struct {
	TTL time.Duration // of the whole set, from the write that finds none; zero for none
}

// Set is a set in which equal values are one member, even if they hold maps, slices or times.
type Set[V any] struct{ object object }

// NewSet returns the handle of a set. It does not contact Redis.
func NewSet[V any](c *runtime.Client, name runtime.Name, config SetConfig) Set[V] {
	o := newObject(c, keyspace.Set, name).withTTL(config.TTL)
	if o.Partitions > 0 && config.TTL != 0 {
		o.Err = errors.New("a set with partitions cannot have a TTL, as they would expire at different times")
	}
	return Set[V]{o}
}

// Add makes value a member, and reports whether it was not one before.
func (s Set[V]) Add(ctx context.Context, value V) (added bool, err error) {
	n, err := changeMembers(ctx, &s.object, "Add", growOp, "SADD", value)
	return n > 0, err
}

// AddAll adds values and returns how many were new. They are written in chunks of up to 256, each of
// them atomic, so an error from Redis may leave some added.
func (s Set[V]) AddAll(ctx context.Context, values ...V) (added int, err error) {
	return changeMembers(ctx, &s.object, "AddAll", growOp, "SADD", values...)
}

// Remove removes value, and reports whether it was a member.
func (s Set[V]) Remove(ctx context.Context, value V) (was bool, err error) {
	n, err := changeMembers(ctx, &s.object, "Remove", shrinkOp, "SREM", value)
	return n > 0, err
}

// RemoveAll removes values and returns how many were members. It works in chunks, as AddAll does.
func (s Set[V]) RemoveAll(ctx context.Context, values ...V) (removed int, err error) {
	return changeMembers(ctx, &s.object, "RemoveAll", shrinkOp, "SREM", values...)
}

// changeMembers is a whole call that runs a command on members, and sums its answers.
func changeMembers[V any](ctx context.Context, o *object, verb string, op *script.Op, command string, values ...V) (int, error) {
	return call(ctx, o, verb, func(ctx context.Context) (int, error) {
		args, err := members(o, values)
		if err != nil {
			return 0, err
		}
		return o.inShares(args, 1, func(p *object, chunk []any) (int, error) {
			return p.command(ctx, op, len(chunk), command, chunk...)
		})
	})
}

// Contains reports whether value is a member.
func (s Set[V]) Contains(ctx context.Context, value V) (bool, error) {
	return call(ctx, &s.object, "Contains", func(ctx context.Context) (bool, error) {
		text, err := member(&s.object, value)
		if err != nil {
			return false, err
		}
		p := s.object.holding(text)
		is := redis.NewBoolCmd(ctx, "sismember", p.Key, text)
		err = p.read(ctx, is)
		return err == nil && is.Val(), err
	})
}

// Len returns the number of members.
func (s Set[V]) Len(ctx context.Context) (int, error) {
	return call(ctx, &s.object, "Len", s.size)
}

func (s Set[V]) size(ctx context.Context) (int, error) {
	return s.object.sumAcross(func(p *object) (int, error) {
		size := redis.NewIntCmd(ctx, "scard", p.Key)
		if err := p.read(ctx, size); err != nil {
			return 0, err
		}
		return int(size.Val()), nil
	})
}

// All yields the members in no order, reading them a page at a time. It promises what [Map.All] does.
func (s Set[V]) All(ctx context.Context) iter.Seq2[V, error] {
	return iterate(ctx, s.object, "All", partitionCursor{}, func(ctx context.Context, c *partitionCursor) ([]string, bool, error) {
		p := s.object.partition(c.partition)
		scan := c.command(ctx, "sscan", p.Key)
		if err := p.read(ctx, scan); err != nil {
			return nil, false, err
		}
		page := slices.DeleteFunc(c.advance(scan), c.repeats)
		return page, c.more(&s.object), nil
	}, parseMember[V])
}

// TTL returns the time until the set expires, or zero if it does not, and whether it has members.
func (s Set[V]) TTL(ctx context.Context) (left time.Duration, ok bool, err error) {
	if s.object.Partitions > 0 {
		n, err := call(ctx, &s.object, "TTL", s.size)
		return 0, n > 0, err
	}
	return s.object.timeLeft(ctx)
}

// Clear removes all members at once.
func (s Set[V]) Clear(ctx context.Context) error {
	return s.object.Do(ctx, "Clear", func(ctx context.Context) error {
		_, err := s.object.sumAcross(func(p *object) (int, error) {
			_, err := p.send(ctx, p.step(clearOp, "set"))
			return 0, err
		})
		return err
	})
}

// SetTx adds the writes of a Set to a commit.
type SetTx[V any] struct {
	object object
	tx     *runtime.Tx
}

// In returns the set's writes as steps of tx.
func (s Set[V]) In(tx *runtime.Tx) SetTx[V] { return SetTx[V]{s.object, tx} }

// Add is the step of [Set.Add].
func (t SetTx[V]) Add(value V) { joinMemberChange(&t.object, t.tx, "Add", setAddOp, value) }

// AddNew is Add, but refuses the commit with ErrExists if value is a member.
func (t SetTx[V]) AddNew(value V) {
	joinMemberChange(&t.object, t.tx, "AddNew", setAddOp, value, "strict")
}

// Remove is the step of [Set.Remove].
func (t SetTx[V]) Remove(value V) { joinMemberChange(&t.object, t.tx, "Remove", setRemoveOp, value) }

// RemoveExisting is Remove, but refuses the commit with ErrNotFound unless value is a member.
func (t SetTx[V]) RemoveExisting(value V) {
	joinMemberChange(&t.object, t.tx, "RemoveExisting", setRemoveOp, value, "strict")
}

// Clear is the step of [Set.Clear].
func (t SetTx[V]) Clear() { t.object.join(t.tx, "Clear", t.object.step(clearOp, "set"), nil) }

// joinMemberChange adds a step whose arguments are the ttl, a member, and how to change it.
func joinMemberChange[V any](o *object, tx *runtime.Tx, verb string, op *script.Op, value V, how ...any) {
	text, err := member(o, value)
	o = o.holding(text)
	o.joinMember(tx, verb, o.writeStep(op, append([]any{text}, how...)...), text, err)
}
