package model

import (
	"slices"

	"github.com/rgen/rgen/internal/format/keyspace"
)

func lockCalls(result string) []Call {
	return []Call{
		{"Lock", result, false, "waits for the lock and takes it. ctx bounds the wait, not the hold."},
		{"TryLock", result, false, "takes the lock if it is free, and otherwise returns lock.ErrBusy."},
		{"Do", "", true, "runs fn while holding the lock, and reports a loss even if fn succeeds."},
	}
}

var (
	readCalls = []Call{
		{"RLock", "*Lease", false, "waits for the lock and takes it for reading."},
		{"TryRLock", "*Lease", false, "takes the lock for reading if it can at once, and otherwise returns lock.ErrBusy."},
		{"RDo", "", true, "runs fn while holding the lock for reading, and reports a loss even if fn succeeds."},
	}
	limitCalls = []Call{
		{"Allow", "Result", false, "charges the limits if all of them have room. It never waits."},
		{"Wait", "", false, "waits for its turn under the limits, in order of arrival."},
	}
	permitCalls = []Call{
		{"Acquire", "*Lease", false, "waits for a permit and takes it. ctx bounds the wait, not the hold."},
		{"TryAcquire", "*Lease", false, "takes a permit if one is free, and otherwise returns lock.ErrBusy."},
		{"Do", "", true, "runs fn while holding a permit, and reports a loss even if fn succeeds."},
	}
)

// options returns a kind's own options followed by those of every object.
func options(own ...*Option) []*Option {
	return append(own, optParams, optSlot, optSlotBy, optPartitions, Doc, GoName)
}

func collection(noun, key, handle, config string) []*Variant {
	return []*Variant{{
		Noun: noun, Family: Collections, Key: key,
		Package: "collection", Handle: handle, Constructor: "New" + handle, Config: config,
	}}
}

func queues(noun, handle, constructor string) []*Variant {
	plain := Variant{
		Noun: noun, Family: Queues, Key: keyspace.Queue,
		Package: "queue", Handle: handle, Constructor: constructor, Config: "Config", Defined: true,
	}
	jobs := plain
	jobs.When, jobs.Handle, jobs.Constructor = "result", "Jobs", "NewJobs"
	return []*Variant{&jobs, &plain}
}

// queueNames is the namespace of all that is stored as a queue.
const queueNames = "queues, topics, schedules and workflows"

var (
	retryOptions      = []*Option{optDeliveryLease, optMaxAttempts, optBackoff, optMaxBackoff}
	schedulingOptions = []*Option{optOrderBy, optFairBy, optPriorityBy, optMaxActive, optRate, optTimeout, optDedupe, optKeep}
	queueOptions      = options(slices.Concat(
		[]*Option{optValue, optResult, optCodec}, retryOptions, []*Option{optCapacity}, schedulingOptions,
		[]*Option{optBatches, optDebounce, optFailures})...)
)

func names(options ...[]*Option) (all []string) {
	for _, o := range slices.Concat(options...) {
		all = append(all, o.Name)
	}
	return all
}

// Kinds is the table of everything that a schema can declare.
var Kinds = []*Kind{
	{
		Section: "locks", Suffix: "Lock", Doc: "Mutual exclusion across processes.",
		Options: options(optHoldLease, optReentrant, optTokens, optQuorum, optProtocol, optRedisKey),
		Variants: []*Variant{
			{
				Noun: "quorum lock", When: "quorum", Equals: true, Family: Locks, Key: keyspace.Quorum,
				Package: "lock", Handle: "QuorumMutex", Constructor: "NewQuorumMutex", Config: "Config",
				Calls: lockCalls("*Hold"), Quorum: true,
				Refuses: []string{"reentrant", "tokens", "slot", "slot_by", "partitions", "protocol", "redis_key"},
				Why:     "is a plain hold on a majority of independent servers",
			},
			{
				Noun: "Redisson lock", When: "protocol", Equals: "redisson", Family: Locks, Key: keyspace.Lock,
				Package: "lock", Handle: "RedissonMutex", Constructor: "NewRedissonMutex", Config: "Config",
				Before: "redis_key", Calls: lockCalls("*Hold"),
				Needs: []string{"redis_key"}, Refuses: []string{"tokens", "slot", "slot_by", "partitions"},
				Why: "has Redisson's key and layout",
			},
			{
				Noun: "lock", Family: Locks, Key: keyspace.Lock,
				Package: "lock", Handle: "Mutex", Constructor: "NewMutex", Config: "Config",
				Calls:   lockCalls("*Lease"),
				Refuses: []string{"redis_key"}, Why: `gets its key from rgen unless it has "protocol: redisson"`,
			},
		},
	},
	{
		Section: "rw_locks", Suffix: "RWLock", Doc: "Locks for many readers or one writer.",
		Options: options(optHoldLease, optReentrant, optTokens),
		Variants: []*Variant{{
			Noun: "read-write lock", Family: Locks, Key: keyspace.RWLock,
			Package: "lock", Handle: "RWMutex", Constructor: "NewRWMutex", Config: "Config",
			Calls: append(lockCalls("*Lease"), readCalls...),
		}},
	},
	{
		Section: "semaphores", Suffix: "Semaphore", Doc: "Limits on how many may hold a permit at once.",
		Options: options(optPermits, optHoldLease, optTokens),
		Variants: []*Variant{{
			Noun: "semaphore", Family: Locks, Key: keyspace.Semaphore,
			Package: "lock", Handle: "Semaphore", Constructor: "NewSemaphore", Config: "Config",
			Before: "permits", Calls: permitCalls,
		}},
	},
	{
		Section: "latches", Suffix: "Latch", Doc: "Countdowns that others wait on.",
		Options: options(optTTL),
		Variants: []*Variant{{
			Noun: "latch", Family: Latches, Key: keyspace.Latch,
			Package: "lock", Handle: "Latch", Constructor: "NewLatch", Config: "LatchConfig",
		}},
	},
	{
		Section: "rate_limiters", Suffix: "Limiter", Doc: "Limits on how often something may happen.",
		Options: options(optLimits),
		Variants: []*Variant{{
			Noun: "rate limiter", Family: Limiters, Key: keyspace.Limiter,
			Package: "limit", Handle: "Limiter", Constructor: "NewLimiter", Config: "Config", Calls: limitCalls,
		}},
	},
	{
		Section: "maps", Spreads: true, Suffix: "Map", Doc: "Typed maps whose entries can expire one by one.",
		Options: options(optKey, optValue, optTTL, optCodec, optNumeric, optLocalCache),
		Variants: append([]*Variant{{
			Noun: "map", When: "numeric", Equals: true, Family: Collections, Key: keyspace.Map,
			Package: "collection", Handle: "NumericMap", Constructor: "NewNumericMap", Config: "Config",
		}}, collection("map", keyspace.Map, "Map", "Config")...),
	},
	{
		Section: "buckets", Suffix: "Bucket", Doc: "Single values.",
		Options:  options(optValue, optTTL, optCodec, optLocalCache),
		Variants: collection("bucket", keyspace.Bucket, "Bucket", "Config"),
	},
	{
		Section: "lists", Suffix: "List", Doc: "Sequences of values.",
		Options: options(optValue, optCodec, optWholeTTL), Variants: collection("list", keyspace.List, "List", "ListConfig"),
	},
	{
		Section: "sets", Spreads: true, Suffix: "Set", Doc: "Sets of distinct values.",
		Options: options(optMember, optWholeTTL), Variants: collection("set", keyspace.Set, "Set", "SetConfig"),
	},
	{
		Section: "sorted_sets", Suffix: "SortedSet", Doc: "Members ranked by a score.",
		Options:  options(optMember, optScore, optOrder, optWholeTTL),
		Variants: collection("sorted set", keyspace.SortedSet, "SortedSet", "SortedSetConfig"),
	},
	{
		Section: "counters", Suffix: "Counter", Doc: "Exact 64-bit counters and id sequences.",
		Options: options(optBlock, optWholeTTL),
		Variants: append([]*Variant{{
			Noun: "counter", When: "ttl", Family: Collections, Key: keyspace.Counter,
			Package: "collection", Handle: "Counter", Constructor: "NewCounter", Config: "CounterConfig",
			Refuses: []string{"block"}, Why: "with a ttl gives no ids, since they would repeat",
		}}, collection("counter", keyspace.Counter, "Counter", "CounterConfig")...),
	},
	{
		Section: "geos", Suffix: "Geo", Doc: "Members with a position on Earth.",
		Options: options(optMember, optWholeTTL), Variants: collection("geo index", keyspace.Geo, "Geo", "GeoConfig"),
	},
	{
		Section: "bitmaps", Suffix: "Bitmap", Doc: "Arrays of bits.",
		Options: options(optWholeTTL), Variants: collection("bitmap", keyspace.Bitmap, "Bitmap", "BitmapConfig"),
	},
	{
		Section: "hyperloglogs", Suffix: "HyperLogLog", Doc: "Estimated counts of distinct values.",
		Options: options(optMember, optWholeTTL), Variants: collection("HyperLogLog", keyspace.HyperLogLog, "HyperLogLog", "HyperLogLogConfig"),
	},
	{
		Section: "queues", Spreads: true, Suffix: "Queue", Doc: "Acknowledged work queues.", Namespace: queueNames,
		Options: queueOptions, Variants: queues("queue", "Queue", "New"),
	},
	{
		Section: "delayed_queues", Spreads: true, Suffix: "Queue", Doc: "Queues whose messages fall due later.", Namespace: queueNames,
		Options: queueOptions, Variants: queues("delayed queue", "Delayed", "NewDelayed"),
	},
	{
		Section: "topics", Spreads: true, Suffix: "Topic", Doc: "Fan-out: durable with groups, live without.", Namespace: queueNames,
		Options: options(slices.Concat([]*Option{optValue, optCodec, optGroups, optRetain}, retryOptions, schedulingOptions)...),
		Variants: []*Variant{
			{
				Noun: "durable topic", When: "retain", Family: Queues, Key: keyspace.Queue,
				Package: "queue", Handle: "RetainedTopic", Constructor: "NewRetainedTopic", Config: "Config",
				Defined: true, Needs: []string{"groups"},
			},
			{
				Noun: "durable topic", When: "groups", Family: Queues, Key: keyspace.Queue,
				Package: "queue", Handle: "Topic", Constructor: "NewTopic", Config: "Config",
				Defined: true,
			},
			{
				Noun: "broadcast topic", Family: Broadcasts, Key: keyspace.Broadcast,
				Package: "queue", Handle: "Broadcast", Constructor: "NewBroadcast", Config: "BroadcastConfig", Defined: true,
				Refuses: names(retryOptions, schedulingOptions, []*Option{optSlot, optSlotBy, optPartitions}),
				Why:     `stores nothing; "groups" makes it durable`,
			},
		},
	},
	{
		Section: "schedules", Suffix: "Schedule", Doc: "Work that recurs, once for each tick.", Namespace: queueNames,
		Options: options(slices.Concat([]*Option{optCron, optZone, optEvery, optMissed}, retryOptions, []*Option{optTimeout})...),
		Variants: []*Variant{
			{
				Noun: "schedule", When: "every", Family: Schedules, Key: keyspace.Queue,
				Package: "schedule", Handle: "Schedule", Constructor: "New", Config: "Config",
				Refuses: []string{"cron", "zone"}, Why: `with "every" counts from the Unix epoch, not by the calendar`,
			},
			{
				Noun: "schedule", Family: Schedules, Key: keyspace.Queue,
				Package: "schedule", Handle: "Schedule", Constructor: "New", Config: "Config",
				Needs: []string{"cron"},
			},
		},
	},
	workflows,
}
