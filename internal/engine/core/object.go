package core

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
)

// maxKeySize bounds an object's key, which travels with every call and every renewal.
const maxKeySize = 16 << 10

// Object is what every handle holds.
type Object struct {
	Client *Client
	Kind   string // as keys spell it
	Name   string // in the schema, without params
	Group  string // of a topic, if the object is one of its groups
	Key    string
	Err    error // makes every call fail: constructors have no error to return

	Partitions int // over which it is spread, or zero; if set, only a Partition can send
	Home       int // one more than the index of the partition that it is in, or zero
}

// NewObject returns the object of a kind and name. It does no I/O.
func NewObject(c *Client, kind string, name Name) Object {
	o := Object{Client: c, Kind: kind, Name: name.Object, Key: name.Object}
	resolved, err := name.Resolve()
	if o.Err = err; err != nil || c == nil {
		return o
	}
	if key := resolved.Key(c.settings.Prefix, kind); len(key) <= maxKeySize {
		o.Key, o.Partitions = key, resolved.Spread()
		if home, ok := resolved.Home(); ok {
			o.Home = home + 1
		}
	} else {
		o.Err = fmt.Errorf("%w: its key has %d bytes, and the limit is %d", ErrTooLarge, len(key), maxKeySize)
	}
	return o
}

// Check returns the reason why no call can be made on the object.
func (o *Object) Check() error {
	switch {
	case o.Client == nil:
		return errors.New("the handle has no client; take it from a Store")
	case o.Err != nil:
		return o.Err
	case o.Client.closing.Err() != nil:
		return script.ErrClosed
	}
	return nil
}

// Fail names the call and the object in err. It returns nil for nil.
func (o *Object) Fail(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("rgen: %s %s: %w", verb, o.Key, err)
}

// Do runs one whole call of the public API: it checks the object, tells the observer, and names
// the call and the object in the error.
func (o *Object) Do(ctx context.Context, verb string, call func(ctx context.Context) error) error {
	if err := o.Check(); err != nil {
		return o.Fail(verb, err)
	}
	ctx, end := o.Observe(ctx, verb, nil)
	err := o.Fail(verb, call(ctx))
	end(err)
	return err
}

// Run is Do for a call that is one step. Explain turns the step's refusals into the errors that
// users test for, or into nil; it may be nil if the step never refuses.
func (o *Object) Run(ctx context.Context, verb string, step script.Step, explain func(script.Refusal) error) (reply string, err error) {
	err = o.Do(ctx, verb, func(ctx context.Context) error {
		reply, err = o.Send(ctx, script.Run(step))
		if reason, refused := Refused(err); refused && explain != nil {
			return explain(reason)
		}
		return err
	})
	return reply, err
}

// Read is Do for a call that is plain read-only commands. A nil reply is no error.
func (o *Object) Read(ctx context.Context, verb string, cmds ...redis.Cmder) error {
	return o.Do(ctx, verb, func(ctx context.Context) error {
		_, err := o.Send(ctx, script.Read(o.Key, cmds...))
		return err
	})
}

// Send makes one request, as part of a call. The locks in ctx guard a write.
func (o *Object) Send(ctx context.Context, call *script.Call) (string, error) {
	if o.Partitions > 0 {
		return "", errSpread
	}
	return o.Client.send(ctx, call, nil)
}

// Refused returns the reason, if err is the refusal of an operation.
func Refused(err error) (script.Refusal, bool) {
	if err == nil {
		return "", false
	}
	return errors.AsType[script.Refusal](err)
}
