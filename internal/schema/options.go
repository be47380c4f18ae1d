package schema

import (
	"math"
	"time"
)

// An Option is a key that an object of some kind may have.
type Option struct {
	Name string
	Doc  string

	// Field is the field of the runtime's config struct that the option sets.
	Field string

	// Constants maps values to the Go identifiers that stand for them in
	// Field: an exported name of the handle's package, true or false.
	Constants map[any]string

	syntax   syntax
	required bool
	inKey    bool // its text is part of the object's Redis keys
}

const minLease = 100 * time.Millisecond

var (
	optDoc    = &Option{Name: "doc", syntax: prose, Doc: "Becomes the Go doc comment."}
	optGoName = &Option{Name: "go_name", syntax: exportedName, Doc: "The name in Go. It changes nothing in Redis."}
	optParams = &Option{Name: "params", syntax: paramList, Doc: "Names and Go types of the values that tell instances apart."}
	optSlot   = &Option{Name: "slot", syntax: text, inKey: true, Doc: "Objects with the same slot share a cluster slot, as Atomic needs on Cluster."}
	optSlotBy = &Option{Name: "slot_by", syntax: text, inKey: true, Doc: "A param whose value spreads the slot over the cluster."}

	optKey     = &Option{Name: "key", syntax: goType(asKey), required: true, Doc: "The Go type of the keys."}
	optValue   = &Option{Name: "value", syntax: goType(asValue), required: true, Doc: "The Go type of the values."}
	optMember  = &Option{Name: "value", syntax: goType(asMember), required: true, Doc: "The Go type of the members."}
	optCodec   = &Option{Name: "codec", syntax: codecName, Field: "Codec", Doc: "msgpack (the default), json, raw, or a Go type whose zero value is a codec.Codec of the values."}
	optTTL     = &Option{Name: "ttl", syntax: duration(time.Millisecond), Field: "TTL", Doc: "The default time to live. Without it nothing expires."}
	optNumeric = &Option{Name: "numeric", syntax: boolean, Doc: "Says that a named value type is a number, which gives the map Add. Built-in numbers need no mark."}
	optBlock   = &Option{Name: "block", syntax: count(math.MaxInt32), Field: "Block", Doc: "How many ids Next reserves at once. Default 1."}

	optHoldLease = &Option{Name: "lease", syntax: duration(minLease), Field: "Lease", Doc: "How long a hold outlives a dead holder. Default 30s."}
	optReentrant = &Option{Name: "reentrant", syntax: boolean, Field: "Reentrant", Doc: "Lets a holder lock again through its lease's context."}
	optPermits   = &Option{Name: "permits", syntax: count(1_000_000), required: true, Doc: "How many permits there are."}
	optQuorum    = &Option{Name: "quorum", syntax: boolean, Doc: "Takes the lock on a majority of the servers given to runtime.Quorum (Redlock)."}
	optProtocol  = &Option{Name: "protocol", syntax: choice("redisson"), Doc: "Shares the lock with Java services that use Redisson."}
	optRedisKey  = &Option{Name: "redis_key", syntax: text, inKey: true, Doc: "The whole key of a Redisson lock, with {param} for each param."}
	optTokens    = &Option{
		Name: "tokens", syntax: choice("clock", "counter"),
		Field: "CounterTokens", Constants: map[any]string{"clock": "false", "counter": "true"},
		Doc: "Where fencing tokens come from: the server's clock (the default), or a counter kept for good.",
	}

	optGroups        = &Option{Name: "groups", syntax: nameList, Doc: "Makes the topic durable, with a queue for each group. More groups can join at run time."}
	optDeliveryLease = &Option{Name: "lease", syntax: duration(minLease), Field: "Lease", Doc: "How long a delivery outlives a dead consumer. Default 15s."}
	optCapacity      = &Option{Name: "capacity", syntax: count(math.MaxInt32), Field: "Capacity", Doc: "The most messages the queue holds. Without it there is no limit."}
	optMaxBackoff    = &Option{Name: "max_backoff", syntax: duration(time.Millisecond), Field: "MaxBackoff", Doc: "The longest wait before a retry. Default 5m."}
	optMaxAttempts   = &Option{
		Name: "max_attempts", syntax: count(math.MaxInt32).or("unlimited"),
		Field: "MaxAttempts", Constants: map[any]string{"unlimited": "Unlimited"},
		Doc: "Deliveries before a message goes to the dead letters, or unlimited. Default 10.",
	}
	optBackoff = &Option{
		Name: "backoff", syntax: duration(0),
		Field: "Backoff", Constants: map[any]string{time.Duration(0): "NoBackoff"},
		Doc: "The wait before the first retry, doubled for each later one; 0s retries at once. Default 1s.",
	}
)
