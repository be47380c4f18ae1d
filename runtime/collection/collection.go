// Package collection holds typed data in Redis: maps, buckets, lists, sets, sorted sets, counters,
// geo indexes, bitmaps and HyperLogLogs.
//
// Generated code makes the handles. They are small values without state, safe for concurrent use
// and cheap to make again. Each write takes effect once, even if its reply is lost.
//
// The In method of a map, bucket, list, set, sorted set or counter offers its writes as steps of
// [runtime.Client.Atomic]. Steps return nothing: one whose condition fails refuses the whole commit
// with one of this package's errors.
package collection

import (
	"context"
	"embed"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/cache"
	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/canon"
	"github.com/rgen/rgen/runtime"
	"github.com/rgen/rgen/runtime/codec"
)

//go:embed lua
var scripts embed.FS

var (
	clearOp  = script.Load(scripts, "collection_clear", script.WritesWhenFull)
	growOp   = script.Load(scripts, "collection_command", script.Writes)
	shrinkOp = script.Load(scripts, "collection_command", script.WritesWhenFull)
)

// Config configures a map or a bucket.
type Config[V any] struct {
	TTL   time.Duration  // of each entry that is written without an Expiry; zero for none
	Codec codec.Codec[V] // nil for codec.Msgpack

	LocalCache LocalCache // zero for none
}

// object is what the handles of all kinds hold.
type object struct {
	core.Object
	keys []string // its main key, then its parts

	ttl   int64        // of the whole object, in milliseconds; maps and buckets have their own
	cache *cache.Cache // of a map or a bucket; nil for none
}

func newObject(c *runtime.Client, kind string, name runtime.Name, parts ...string) object {
	o := object{Object: core.NewObject((*core.Client)(c), kind, core.Name(name)), keys: make([]string, 1+len(parts))}
	o.keys[0] = o.Key
	for i, part := range parts {
		o.keys[i+1] = o.Key + "/" + part
	}
	return o
}

func (o *object) step(op *script.Op, args ...any) script.Step {
	return script.Step{Op: op, Keys: o.keys, Args: args}
}

// send makes one request as part of a call. A refusal is left for the caller to explain.
func (o *object) send(ctx context.Context, step script.Step) (string, error) {
	return o.Send(ctx, script.Run(step))
}

// sendForItems is send for a read-only operation that attaches a list to its reply.
func (o *object) sendForItems(ctx context.Context, step script.Step) (reply string, items []any, err error) {
	call := script.Run(step)
	if reply, err = o.Send(ctx, call); err != nil {
		return "", nil, err
	}
	return reply, call.Attachment(), nil
}

// read sends plain commands as part of a call.
func (o *object) read(ctx context.Context, cmds ...redis.Cmder) error {
	_, err := o.Send(ctx, script.Read(o.Key, cmds...))
	return err
}

// run is a whole call that is one step.
func (o *object) run(ctx context.Context, verb string, step script.Step) error {
	_, err := o.Run(ctx, verb, step, explain)
	return err
}

// count is a whole call that is one read of a number.
func (o *object) count(ctx context.Context, verb, command string) (int64, error) {
	cmd := redis.NewIntCmd(ctx, command, o.Key)
	if err := o.Read(ctx, verb, cmd); err != nil {
		return 0, err
	}
	return cmd.Val(), nil
}

// command runs one writing command on the object's key and returns its answer. The usual answer is
// the cheaper one, because it need not be kept for a resend.
func (o *object) command(ctx context.Context, op *script.Op, usual int, name string, args ...any) (int, error) {
	reply, err := o.send(ctx, o.step(op, append([]any{o.ttl, usual, name}, args...)...))
	if err != nil || reply != "" {
		return int(script.Int(reply)), err
	}
	return usual, nil
}

// join adds a step to a commit, or fails the commit with err.
func (o *object) join(tx *runtime.Tx, verb string, step script.Step, err error) {
	(*core.Tx)(tx).Add(core.TxStep{Object: o.Object, Verb: verb, Step: step, Explain: explain}, err)
}

// joinMember is join for a step on one member, which a refusal then names.
func (o *object) joinMember(tx *runtime.Tx, verb string, step script.Step, text string, err error) {
	(*core.Tx)(tx).Add(core.TxStep{Object: o.Object, Verb: verb, Step: step, Explain: func(r script.Refusal) error {
		return fmt.Errorf("member %.64q: %w", text, explain(r))
	}}, err)
}

// call is Object.Do for a call with a result, which is zero if the call fails.
func call[R any](ctx context.Context, o *object, verb string, do func(context.Context) (R, error)) (R, error) {
	var result, zero R
	err := o.Do(ctx, verb, func(ctx context.Context) (err error) {
		result, err = do(ctx)
		return err
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// lookup is call for a result that may be absent.
func lookup[R any](ctx context.Context, o *object, verb string, do func(context.Context) (R, bool, error)) (R, bool, error) {
	var found bool
	result, err := call(ctx, o, verb, func(ctx context.Context) (result R, err error) {
		result, found, err = do(ctx)
		return result, err
	})
	return result, found && err == nil, err
}

// member returns the canonical bytes of a map key or a member.
func member[T any](o *object, value T) (string, error) {
	text, err := canon.Key(value)
	if err != nil {
		return "", err
	}
	return text, o.Fits(len(text))
}

// parseMember reverses member.
func parseMember[T any](text string) (T, error) {
	value, err := canon.ParseKey[T](text)
	if err != nil {
		return value, fmt.Errorf("%w: %w", codec.ErrDecode, err)
	}
	return value, nil
}

// encode returns the bytes to store for a value. The codec of a zero handle is nil.
func encode[V any](o *object, c codec.Codec[V], value V) ([]byte, error) {
	return core.Encode(&o.Object, core.OrMsgpack(c), value)
}
