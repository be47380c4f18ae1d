package collection

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

var (
	counterAddOp  = script.Load(scripts, "counter_add", script.Writes)
	counterNextOp = script.Load(scripts, "counter_add", script.Writes).Granting()
	counterSetOp  = script.Load(scripts, "counter_set", script.Writes)
)

// CounterConfig configures a counter.
type CounterConfig struct {
	Block int64         // how many ids Next reserves at once; zero for one
	TTL   time.Duration // from the write that finds none, after which the counter is zero again; zero for none
}

// Counter is an int64 that starts at zero. It is exact over the whole range.
type Counter struct {
	object object
	block  int64
}

// NewCounter returns the handle of a counter. It does not contact Redis.
func NewCounter(c *runtime.Client, name runtime.Name, config CounterConfig) Counter {
	return Counter{newObject(c, keyspace.Counter, name).withTTL(config.TTL), max(config.Block, 1)}
}

// Get returns the counter's value, which includes the ids that clients have reserved.
func (c Counter) Get(ctx context.Context) (int64, error) {
	return call(ctx, &c.object, "Get", func(ctx context.Context) (int64, error) {
		get := redis.NewStringCmd(ctx, "get", c.object.Key)
		if err := c.object.read(ctx, get); err != nil || get.Err() != nil {
			return 0, err
		}
		return codec.Msgpack[int64]().Unmarshal([]byte(get.Val()))
	})
}

// Add adds delta and returns the sum. A sum that does not fit an int64 is ErrOverflow.
func (c Counter) Add(ctx context.Context, delta int64, bounds ...Bound) (int64, error) {
	return call(ctx, &c.object, "Add", func(ctx context.Context) (int64, error) { return c.add(ctx, counterAddOp, delta, bounds) })
}

func (c Counter) add(ctx context.Context, op *script.Op, delta int64, bounds []Bound) (int64, error) {
	args, err := appendSum(append(make([]any, 0, 7), c.object.ttl), delta, bounds)
	if err != nil {
		return 0, err
	}
	reply, err := c.object.send(ctx, c.object.step(op, args...))
	return script.Int(reply), explained(err)
}

// Next returns an id that no other call of Next gets, as long as the counter is never lowered. The
// first is 1. With a block size, each client reserves that many ids at once and hands them out
// without asking Redis, so ids have gaps and do not rise in order across clients. A counter with a
// TTL would repeat its ids, and so gives none.
func (c Counter) Next(ctx context.Context) (int64, error) {
	return call(ctx, &c.object, "Next", func(ctx context.Context) (int64, error) {
		if c.object.ttl > 0 {
			return 0, errors.New("a counter with a ttl starts again, and so gives no ids; use Add")
		}
		if c.block == 1 {
			return c.add(ctx, counterNextOp, 1, nil)
		}
		return blocksOf(c.object.Client).find(c.object.Key).next(ctx, c)
	})
}

// Set gives the counter a value. Other clients still use up the ids that they have reserved.
func (c Counter) Set(ctx context.Context, value int64) error {
	defer c.dropBlock()
	return c.object.run(ctx, "Set", c.object.writeStep(counterSetOp, value))
}

// TTL returns the time until the counter expires, or zero if it does not, and whether it has been written.
func (c Counter) TTL(ctx context.Context) (left time.Duration, ok bool, err error) {
	return c.object.timeLeft(ctx)
}

// Clear is Set to zero, and gives the counter's memory back.
func (c Counter) Clear(ctx context.Context) error {
	defer c.dropBlock()
	return c.object.run(ctx, "Clear", c.object.step(clearOp, "string"))
}

func (c Counter) dropBlock() {
	if c.block > 1 && c.object.Client != nil {
		blocksOf(c.object.Client).drop(c.object.Key)
	}
}

// CounterTx adds the writes of a Counter to a commit. Steps return nothing, so take ids from
// [Counter.Next] before the commit.
type CounterTx struct {
	c  Counter
	tx *runtime.Tx
}

// In returns the counter's writes as steps of tx.
func (c Counter) In(tx *runtime.Tx) CounterTx { return CounterTx{c, tx} }

// Add is the step of [Counter.Add], and refuses the commit with the same errors.
func (t CounterTx) Add(delta int64, bounds ...Bound) {
	args, err := appendSum(nil, delta, bounds)
	t.c.object.join(t.tx, "Add", t.c.object.writeStep(counterAddOp, args...), err)
}

// Set is the step of [Counter.Set].
func (t CounterTx) Set(value int64) { t.replace("Set", t.c.object.writeStep(counterSetOp, value)) }

// Clear is the step of [Counter.Clear].
func (t CounterTx) Clear() { t.replace("Clear", t.c.object.step(clearOp, "string")) }

func (t CounterTx) replace(verb string, step script.Step) {
	(*core.Tx)(t.tx).Add(core.TxStep{Object: t.c.object.Object, Verb: verb, Step: step, Applied: t.c.dropBlock}, nil)
}
