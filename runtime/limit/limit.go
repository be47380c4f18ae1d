// Package limit holds rate limiters that all processes share.
//
// A limit of 10/s lets no more than 10 calls through in any second of Redis's clock. The limits are
// in the code and only their usage is in Redis, so they need no setting up and may change at any time.
// Each call is charged once, even if its reply is lost.
package limit

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/format/rate"
	"github.com/rgen/rgen/runtime"
)

// ErrLimited refuses a commit whose Take does not fit, and a Wait whose turn would come too late.
// Nothing was charged.
var ErrLimited = errors.New("rate limit reached")

//go:embed lua
var scripts embed.FS

var (
	takeOp  = script.Load(scripts, "limit_take", script.Writes)
	resetOp = script.Load(scripts, "limit_reset", script.WritesWhenFull)
)

// Config holds a limiter's options from the schema.
type Config struct {
	Limits []Rate // one to four, which are checked and charged together
}

// Limiter lets calls through as far as all its limits allow. It is a small value without state, safe
// for concurrent use and cheap to make again.
type Limiter struct {
	obj     core.Object
	rates   []rate.Rate
	encoded string
	invalid error // of the rates, which With can replace
}

// NewLimiter returns the handle of a rate limiter. It does not contact Redis.
func NewLimiter(c *runtime.Client, name runtime.Name, config Config) Limiter {
	return Limiter{obj: core.NewObject((*core.Client)(c), keyspace.Limiter, core.Name(name))}.With(config.Limits...)
}

// With returns the same limiter under other limits, such as those of one tenant's plan. A limit
// shares its usage with every other of the same duration.
func (l Limiter) With(limits ...Rate) Limiter {
	l.rates = make([]rate.Rate, len(limits))
	for i, r := range limits {
		l.rates[i] = rate.Rate(r)
	}
	l.encoded, l.invalid = rate.Encode(l.rates...)
	return l
}

// Result is the answer of Allow.
type Result struct {
	OK         bool          // the call may go ahead, and has been charged
	Remaining  int           // how much more the tightest limit would let through now
	RetryAfter time.Duration // if not OK, how long until the same call fits, unless others come first
}

// Allow charges the call to every limit if it fits them all. A refusal is no error, and charges nothing.
// Allow refuses for as long as anybody is in Wait.
func (l Limiter) Allow(ctx context.Context, opts ...Option) (result Result, err error) {
	err = l.obj.Do(ctx, "Allow", func(ctx context.Context) error {
		step, err := l.take(opts)
		if err != nil {
			return err
		}
		reply, err := l.obj.Send(ctx, script.Run(step))
		if reason, refused := core.Refused(err); refused {
			result = l.refused(reason)
			return nil
		}
		if err == nil {
			result = Result{OK: true, Remaining: int(script.Int(reply))}
		}
		return err
	})
	return result, err
}

// Reset forgets all usage, under any limits. Callers of Wait get new turns within a second.
func (l Limiter) Reset(ctx context.Context) error {
	_, err := l.obj.Run(ctx, "Reset", l.step(resetOp), nil)
	return err
}

// LimiterTx adds the charges of a Limiter to a commit.
type LimiterTx struct {
	l  Limiter
	tx *runtime.Tx
}

// In returns the limiter's charges as steps of tx.
func (l Limiter) In(tx *runtime.Tx) LimiterTx { return LimiterTx{l, tx} }

// Take is the step of [Limiter.Allow]. If the call does not fit, it refuses the commit with ErrLimited.
func (t LimiterTx) Take(opts ...Option) {
	step, err := t.l.take(opts)
	(*core.Tx)(t.tx).Add(core.TxStep{Object: t.l.obj, Verb: "Take", Step: step, Explain: t.l.limited}, err)
}

func (l *Limiter) step(op *script.Op, args ...any) script.Step {
	return script.Step{Op: op, Keys: []string{l.obj.Key}, Args: args}
}

// take returns the step that charges a call.
func (l *Limiter) take(opts []Option) (script.Step, error) {
	cost, err := l.cost(opts)
	return l.step(takeOp, l.encoded, cost), err
}

// cost returns what a call costs, or why it can never pass.
func (l *Limiter) cost(opts []Option) (int, error) {
	cost := 1
	for _, opt := range opts {
		if opt.hasCost {
			cost = opt.cost
		}
	}
	if l.invalid != nil {
		return 0, l.invalid
	}
	if cost < 1 {
		return 0, fmt.Errorf("a cost is at least 1, not %d", cost)
	}
	if i := slices.IndexFunc(l.rates, func(r rate.Rate) bool { return cost > r.Capacity() }); i >= 0 {
		return 0, fmt.Errorf("a cost of %d can never fit the limit %v", cost, Rate(l.rates[i]))
	}
	return cost, nil
}

// refused reads a refusal, and tells the observer of it.
func (l *Limiter) refused(reason script.Refusal) Result {
	remaining, delay, _ := strings.Cut(string(reason), " ")
	l.obj.Emit(core.Limited, micros(delay), nil)
	return Result{Remaining: int(script.Int(remaining)), RetryAfter: micros(delay)}
}

func (l *Limiter) limited(reason script.Refusal) error {
	return fmt.Errorf("%w: the next turn is in %v", ErrLimited, l.refused(reason).RetryAfter)
}

func micros(text string) time.Duration { return time.Duration(script.Int(text)) * time.Microsecond }
