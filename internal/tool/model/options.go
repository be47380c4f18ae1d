package model

import (
	"math"
	"time"

	"github.com/rgen/rgen/internal/format/keyspace"
)

// An Option is a key that an object of some kind may have.
type Option struct {
	Name string
	Doc  string

	// Field is the field of the runtime's config struct that the option sets.
	Field string

	// Constants maps values to the Go identifiers that stand for them in
	// Field: a name in a package below runtime/, true, or false for the zero value.
	Constants map[any]string

	Syntax   Syntax
	Required bool
	NoHeader bool // its FieldOrHeader names only fields
	InKey    bool // its text is part of the object's Redis keys

	// Excludes names a flag that cannot be true beside this option, and Why gives the reason.
	Excludes, Why string
}

// A Syntax says how an option's value is written. It is one of the types below.
type Syntax any

// The syntaxes, each with the Go type of the value that it gives.
type (
	// Text is a string that is not empty.
	Text struct{}
	// Prose is any string.
	Prose struct{}
	// Identifier is a string that is an exported Go name.
	Identifier struct{}
	// Flag is a bool.
	Flag struct{}
	// Choice is one of some strings.
	Choice []string
	// Count is an int64 from 1, or from Least, to Most, or else the string Or.
	Count struct {
		Least, Most int64
		Or          string
	}
	// Duration is a time.Duration of whole milliseconds.
	Duration struct{ Least time.Duration }
	// Names is a []string of distinct texts.
	Names struct{}
	// ParamList is a []Param.
	ParamList struct{}
	// CodecName is a Codec.
	CodecName struct{}
	// OneRate is a Rate.
	OneRate struct{}
	// RateList is a []Rate.
	RateList struct{}
	// Cron is a string that is a cron expression.
	Cron struct{}
	// Zone is a string that names a time zone.
	Zone struct{}
	// CacheOptions is a *LocalCache, written with these options.
	CacheOptions []*Option
	// DebounceOptions is a *Debounce, written with these options.
	DebounceOptions []*Option
	// FieldName is a *Label that names a field.
	FieldName struct{}
	// FieldOrHeader is a *Label. Its long form may name a header, and has these options besides.
	FieldOrHeader []*Option
	// Role is a *Type, with what an object does with it.
	Role int
)

// The roles.
const (
	AsValue  Role = iota // encoded by a codec
	AsMember             // turned into canonical bytes: params and set members
	AsKey                // the same, and also the key of Go maps
)

const minLease = 100 * time.Millisecond

// Doc and GoName are options of objects, structs and fields alike.
var (
	Doc    = &Option{Name: "doc", Syntax: Prose{}, Doc: "Becomes the Go doc comment."}
	GoName = &Option{Name: "go_name", Syntax: Identifier{}, Doc: "The name in Go. It changes nothing in Redis."}
)

var (
	optParams = &Option{Name: "params", Syntax: ParamList{}, Doc: "Names and Go types of the values that tell instances apart."}
	optSlot   = &Option{Name: "slot", Syntax: Text{}, InKey: true, Doc: "Objects with the same slot share a cluster slot, as Atomic needs on Cluster."}
	optSlotBy = &Option{Name: "slot_by", Syntax: Text{}, InKey: true, Doc: "A param whose value spreads the slot over the cluster."}

	optPartitions = &Option{
		Name: "partitions", Syntax: Count{Least: keyspace.MinPartitions, Most: keyspace.MaxPartitions}, InKey: true,
		Doc: "Spreads the object over so many cluster slots. With slot_by, each instance is in one of them.",
	}

	optKey     = &Option{Name: "key", Syntax: AsKey, Required: true, Doc: "The Go type of the keys."}
	optValue   = &Option{Name: "value", Syntax: AsValue, Required: true, Doc: "The Go type of the values."}
	optMember  = &Option{Name: "value", Syntax: AsMember, Required: true, Doc: "The Go type of the members."}
	optCodec   = &Option{Name: "codec", Syntax: CodecName{}, Field: "Codec", Doc: "msgpack (the default), json, raw, or a Go type whose zero value is a codec.Codec of the values."}
	optTTL     = &Option{Name: "ttl", Syntax: Duration{Least: time.Millisecond}, Field: "TTL", Doc: "The default time to live. Without it nothing expires."}
	optNumeric = &Option{Name: "numeric", Syntax: Flag{}, Doc: "Says that a named value type is a number, which gives the map Add. Built-in numbers need no mark."}
	optBlock   = &Option{Name: "block", Syntax: Count{Most: math.MaxInt32}, Field: "Block", Doc: "How many ids Next reserves at once. Default 1."}

	optHoldLease = &Option{Name: "lease", Syntax: Duration{Least: minLease}, Field: "Lease", Doc: "How long a hold outlives a dead holder. Default 30s."}
	optReentrant = &Option{Name: "reentrant", Syntax: Flag{}, Field: "Reentrant", Doc: "Lets a holder lock again through its lease's context."}
	optPermits   = &Option{Name: "permits", Syntax: Count{Most: 1_000_000}, Required: true, Doc: "How many permits there are."}
	optQuorum    = &Option{Name: "quorum", Syntax: Flag{}, Doc: "Takes the lock on a majority of the servers given to runtime.Quorum (Redlock)."}
	optProtocol  = &Option{Name: "protocol", Syntax: Choice{"redisson"}, Doc: "Shares the lock with Java services that use Redisson."}
	optRedisKey  = &Option{Name: "redis_key", Syntax: Text{}, InKey: true, Doc: "The whole key of a Redisson lock, with {param} for each param."}
	optTokens    = &Option{
		Name: "tokens", Syntax: Choice{"clock", "counter"},
		Field: "CounterTokens", Constants: map[any]string{"clock": "false", "counter": "true"},
		Doc: "Where fencing tokens come from: the server's clock (the default), or a counter kept for good.",
	}

	optGroups        = &Option{Name: "groups", Syntax: Names{}, Field: "Groups", Doc: "Makes the topic durable, with a queue for each group. More groups can join at run time."}
	optRetain        = &Option{Name: "retain", Syntax: Duration{Least: time.Millisecond}, Field: "Retain", Doc: "How long the topic keeps what was published, for groups that start in the past."}
	optDeliveryLease = &Option{Name: "lease", Syntax: Duration{Least: minLease}, Field: "Lease", Doc: "How long a delivery outlives a dead consumer. Default 15s."}
	optCapacity      = &Option{Name: "capacity", Syntax: Count{Most: math.MaxInt32}, Field: "Capacity", Doc: "The most messages the queue holds. Without it there is no limit."}
	optMaxBackoff    = &Option{Name: "max_backoff", Syntax: Duration{Least: time.Millisecond}, Field: "MaxBackoff", Doc: "The longest wait before a retry. Default 5m."}
	optMaxAttempts   = &Option{
		Name: "max_attempts", Syntax: Count{Most: math.MaxInt32, Or: "unlimited"},
		Field: "MaxAttempts", Constants: map[any]string{"unlimited": "queue.Unlimited"},
		Doc: "Deliveries before a message goes to the dead letters, or unlimited. Default 10.",
	}
	optBackoff = &Option{
		Name: "backoff", Syntax: Duration{Least: 0},
		Field: "Backoff", Constants: map[any]string{time.Duration(0): "queue.NoBackoff"},
		Doc: "The wait before the first retry, doubled for each later one; 0s retries at once. Default 1s.",
	}
)

// The options of rate limiters, sorted sets and caches.
var (
	optLimits = &Option{
		Name: "limits", Syntax: RateList{}, Required: true, Field: "Limits",
		Doc: "Rates such as 10/s, which are checked and charged together.",
	}
	optScore = &Option{Name: "score", Syntax: Choice{"int64", "float64"}, Required: true, Doc: "The Go type of the scores."}
	optOrder = &Option{
		Name: "order", Syntax: Choice{"highest", "lowest"},
		Field: "LowestFirst", Constants: map[any]string{"highest": "false", "lowest": "true"},
		Doc: "Which score is the best, and has rank 1. Default highest.",
	}
	optWholeTTL = &Option{
		Name: "ttl", Syntax: Duration{Least: time.Millisecond}, Field: "TTL",
		Doc: "How long the whole object lives, from the write that finds it without a time to live.",
	}
	optLocalCache = &Option{
		Name: "local_cache", Field: "LocalCache",
		Syntax: CacheOptions{
			{Name: "size", Syntax: Count{Most: math.MaxInt32}, Doc: "The most entries, over all params. Default 10000."},
			{Name: "ttl", Syntax: Duration{Least: time.Millisecond}, Doc: "The longest that an entry is kept. Default 1m."},
		},
		Doc: "Keeps what was read in the process, until someone changes it.",
	}
)

// The options that schedule a queue's messages, and that make them jobs.
var (
	optOrderBy = &Option{
		Name: "order_by", Field: "OrderBy",
		Syntax: FieldOrHeader{{Name: "rate", Syntax: OneRate{}, Field: "KeyRate", Doc: "How fast the messages of one key may start."}},
		Doc:    "A field of the value, or a header. Messages that agree in it run one at a time, in order.",
	}
	optFairBy = &Option{
		Name: "fair_by", Field: "FairBy",
		Syntax: FieldOrHeader{
			{Name: "max_active", Syntax: Count{Most: math.MaxInt32}, Field: "TenantMaxActive", Doc: "How many messages of one tenant may run at once."},
			{Name: "rate", Syntax: OneRate{}, Field: "TenantRate", Doc: "How fast the messages of one tenant may start."},
		},
		Doc: "A field of the value, or a header, that names a tenant. Tenants with work take turns.",
	}
	optPriorityBy = &Option{Name: "priority_by", Syntax: FieldOrHeader{}, Field: "PriorityBy", Doc: "A bool or integer field of the value, or a header. Higher goes first."}
	optMaxActive  = &Option{Name: "max_active", Syntax: Count{Most: math.MaxInt32}, Field: "MaxActive", Doc: "How many messages may run at once, over all consumers."}
	optRate       = &Option{Name: "rate", Syntax: OneRate{}, Field: "Rate", Doc: "How fast messages may start over all consumers, such as 100/s."}
	optTimeout    = &Option{Name: "timeout", Syntax: Duration{Least: time.Millisecond}, Field: "Timeout", Doc: "Ends the handler's context, and fails the attempt."}
	optDedupe     = &Option{Name: "dedupe", Syntax: Duration{Least: time.Millisecond}, Field: "Dedupe", Doc: "How long a queue.ID stays taken after its message has ended."}

	optResult  = &Option{Name: "result", Syntax: AsValue, Doc: "The Go type that a job returns, which gives the queue Work and Result."}
	optBatches = &Option{Name: "batches", Syntax: Flag{}, Field: "Batches", Doc: "Lets jobs be added to batches, which report when all have ended."}
	optKeep    = &Option{
		Name: "keep", Syntax: Duration{Least: time.Millisecond}, Field: "Keep",
		Doc: "How long a job's end and result are kept. Default 1h with result or batches.",
	}

	optDebounce = &Option{
		Name: "debounce", Field: "OrderBy", // its field is the key
		Syntax: DebounceOptions{
			{Name: "by", Syntax: FieldName{}, Required: true, Doc: "A string, integer or bool field of the value."},
			{Name: "for", Syntax: Duration{Least: time.Millisecond}, Required: true, Doc: "How long after the latest offer the message starts."},
			{Name: "max", Syntax: Duration{Least: time.Millisecond}, Doc: "The longest wait after the first offer. Without it there is no limit."},
		},
		Excludes: "batches", Why: "an offer could replace a job that a batch waits for",
		Doc: "Lets an offer replace the waiting message that agrees with it in a field.",
	}
	optFailures = &Option{Name: "failures", Syntax: Flag{}, Field: "Failures", Doc: "Gives the queue Failures, a queue with a message for each one that dies."}
)

// The options of schedules.
var (
	optCron   = &Option{Name: "cron", Syntax: Cron{}, Field: "Cron", Doc: `Five fields: minute, hour, day of month, month and day of week, as in "0 2 * * *". Or a shorthand such as "@daily".`}
	optZone   = &Option{Name: "zone", Syntax: Zone{}, Field: "Zone", Doc: "The time zone of cron, such as Europe/Berlin. Default UTC."}
	optEvery  = &Option{Name: "every", Syntax: Duration{Least: 100 * time.Millisecond}, Field: "Every", Doc: "The time between ticks, counted from the Unix epoch."}
	optMissed = &Option{
		Name: "missed", Syntax: Choice{"latest", "all", "skip"},
		Field: "Missed", Constants: map[any]string{"latest": "false", "all": "schedule.All", "skip": "schedule.Skip"},
		Doc: "Which of the ticks run that fell due during an outage, a pause or a long run. Default latest.",
	}
)
