package queue

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/queuestore"
	"github.com/rgen/rgen/internal/format/rate"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/limit"
)

const (
	// Unlimited as MaxAttempts keeps a failing message from ever going to the dead letters.
	Unlimited = queuestore.Unlimited

	// NoBackoff as Backoff returns a failed message to the head of the queue, which keeps the order.
	NoBackoff = queuestore.NoBackoff
)

// defaultKeep is the Keep of a queue that has results or batches.
const defaultKeep = time.Hour

// Config holds a queue's options from the schema. The zero value has the defaults.
type Config[V any] struct {
	// Lease is how long a message stays with a dead consumer. The default is 15 s, the least 100 ms.
	Lease time.Duration

	// MaxAttempts is how often a message is delivered before it goes to the dead letters. The
	// default is 10.
	MaxAttempts int

	// Backoff is the delay after the first failure. It doubles with each further one, and varies by up to a
	// quarter at random, but is never over MaxBackoff. The defaults are 1 s and 5 min.
	Backoff, MaxBackoff time.Duration

	// Capacity bounds the messages that are ready, delayed or leased. The default is no bound.
	Capacity int

	// Codec turns values into bytes. The default is codec.Msgpack.
	Codec codec.Codec[V]

	// OrderBy gives each message a key. Over all consumers, the messages of a key run one at a time
	// and in order. The empty string is no key, and neither is a nil pointer.
	OrderBy func(V) any

	// FairBy gives each message a tenant. Tenants that have work take turns, and keys and priorities
	// count within a tenant.
	FairBy func(V) any

	// PriorityBy gives each message a priority. Of those that may start, the highest goes first.
	PriorityBy func(V) int64

	// OrderByHeader, FairByHeader and PriorityByHeader name a header that has the key, the tenant or the
	// priority, in place of the value. A message without it is refused with ErrNoHeader.
	OrderByHeader, FairByHeader, PriorityByHeader string

	// MaxActive bounds the messages that are leased, over all consumers, and TenantMaxActive those
	// of each tenant. The default is no bound.
	MaxActive, TenantMaxActive int

	// Rate bounds how often messages start, over all consumers. TenantRate and KeyRate do that for
	// each tenant and each key. The default is no bound.
	Rate, TenantRate, KeyRate limit.Rate

	// Timeout ends the context of a handler that has run for so long, and fails its attempt.
	Timeout time.Duration

	// Dedupe is how long an id from ID stays taken after its message has ended.
	Dedupe time.Duration

	// Keep is how long the end of a job and its result can be looked up. With Batches the default is an hour.
	Keep time.Duration

	// Batches lets messages be members of batches.
	Batches bool

	// DebounceFor makes an offer replace the waiting message with its key from OrderBy, and start this much later.
	// DebounceMax bounds the wait since the first of such offers. The default is no bound.
	DebounceFor, DebounceMax time.Duration

	// Failures puts a message in FailuresOf for each death.
	Failures bool

	// JSONResults stores the results of NewJobs as JSON. The default is msgpack.
	JSONResults bool

	// Groups are those that NewTopic registers.
	Groups []string

	// Retain is for how long NewRetainedTopic keeps what was published.
	Retain time.Duration

	// Params names the params that Of takes.
	Params []string
}

// definition returns the config without its type.
func (c Config[V]) definition(values codec.Codec[V]) queuestore.Definition {
	d := queuestore.Definition{Params: c.Params, Groups: slices.Clone(c.Groups), Settings: queuestore.Settings{
		Lease: c.Lease, MaxAttempts: c.MaxAttempts, Backoff: c.Backoff, MaxBackoff: c.MaxBackoff, Capacity: c.Capacity, Timeout: c.Timeout,
		Options: queuestore.Options{
			MaxActive: c.MaxActive, TenantMaxActive: c.TenantMaxActive,
			Rate: rate.Rate(c.Rate), TenantRate: rate.Rate(c.TenantRate), KeyRate: rate.Rate(c.KeyRate),
			Dedupe: c.Dedupe, Keep: c.Keep, Batches: c.Batches,
			DebounceFor: c.DebounceFor, DebounceMax: c.DebounceMax,
		},
	}}
	d.TellsDeaths = c.Failures
	if c.Batches {
		d.Keep = cmp.Or(d.Keep, defaultKeep)
	}
	d.Retain = c.Retain
	d.ByHeader = queuestore.ByHeader{Tenant: c.FairByHeader, Key: c.OrderByHeader, Priority: c.PriorityByHeader}
	if c.OrderBy != nil || c.OrderByHeader != "" {
		d.Mask |= queuestore.ByKey
	}
	if c.FairBy != nil || c.FairByHeader != "" {
		d.Mask |= queuestore.ByTenant
	}
	if c.PriorityBy != nil || c.PriorityByHeader != "" {
		d.Mask |= queuestore.ByPriority
	}
	if c.OrderBy != nil || c.FairBy != nil || c.PriorityBy != nil {
		d.Place = func(payload []byte) (queuestore.Placement, error) {
			value, err := core.Decode(values, payload)
			if err != nil {
				return queuestore.Placement{}, err
			}
			return c.place(value)
		}
	}
	return d
}

// place returns what a value is scheduled by.
func (c *Config[V]) place(value V) (_ queuestore.Placement, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading the key, tenant or priority of the value panicked: %v", cause)
		}
	}()
	var p queuestore.Placement
	if c.FairBy != nil {
		if p.Tenant, err = queuestore.LabelText(c.FairBy(value)); err != nil {
			return queuestore.Placement{}, fmt.Errorf("its tenant: %w", err)
		}
	}
	if c.OrderBy != nil {
		if p.Key, err = queuestore.LabelText(c.OrderBy(value)); err != nil {
			return queuestore.Placement{}, fmt.Errorf("its key: %w", err)
		}
	}
	if c.PriorityBy != nil {
		p.Priority = c.PriorityBy(value)
	}
	return p, nil
}

// Rank returns a field as a priority. True is 1, and what int64 cannot hold is its maximum.
func Rank[F ~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64](field F) int64 {
	switch v := reflect.ValueOf(field); {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return int64(min(v.Uint(), math.MaxInt64))
	case v.Bool():
		return 1
	}
	return 0
}
