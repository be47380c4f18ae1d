package schema

import "slices"

// A Kind is one section of objects in a schema.
type Kind struct {
	Section string // "rw_locks"
	Suffix  string // ends the name of a generated wrapper type
	Doc     string
	Options []*Option

	// Variants are tried in order. The last has no condition.
	Variants []*Variant

	// namespace, if set, is shared by kinds whose objects are found by name alone.
	namespace string
}

// A Variant is one runtime handle that an object of some kind can become.
// Generated code builds it as
//
//	Package.Constructor[key, value](client, name, Before, Config{...}, After...)
type Variant struct {
	Noun                                 string // "read-write lock"
	Package, Handle, Constructor, Config string // Package is below runtime/; Config may be empty
	Before, After                        string // options passed as arguments

	Calls    []Call // what a wrapper offers besides Of
	Declared bool   // New passes the handle to Package.Declare
	Quorum   bool   // New insists on runtime.Quorum

	// The option when selects the variant: by being set to equals, or, if that
	// is nil, by being set at all.
	when   string
	equals any

	needs, refuses []string
	why            string // follows "a Noun", and explains refuses
}

// A Call is a method of a lock handle that its wrapper repeats with the
// object's params.
type Call struct {
	Name   string
	Result string // a type in the handle's package; empty if the call runs a function
	Doc    string // follows the name
}

// Option returns the kind's option of that name, or nil.
func (k *Kind) Option(name string) *Option {
	i := slices.IndexFunc(k.Options, func(o *Option) bool { return o.Name == name })
	if i < 0 {
		return nil
	}
	return k.Options[i]
}

func lockCalls(result string) []Call {
	return []Call{
		{"Lock", result, "waits for the lock and takes it. ctx bounds the wait, not the hold."},
		{"TryLock", result, "takes the lock if it is free, and otherwise returns lock.ErrBusy."},
		{"Do", "", "runs fn while holding the lock, and reports a loss even if fn succeeds."},
	}
}

var (
	readCalls = []Call{
		{"RLock", "Lease", "waits for the lock and takes it for reading."},
		{"TryRLock", "Lease", "takes the lock for reading if it can at once, and otherwise returns lock.ErrBusy."},
		{"RDo", "", "runs fn while holding the lock for reading, and reports a loss even if fn succeeds."},
	}
	permitCalls = []Call{
		{"Acquire", "Lease", "waits for a permit and takes it. ctx bounds the wait, not the hold."},
		{"TryAcquire", "Lease", "takes a permit if one is free, and otherwise returns lock.ErrBusy."},
		{"Do", "", "runs fn while holding a permit, and reports a loss even if fn succeeds."},
	}
)

// options returns a kind's own options followed by those of every object.
func options(own ...*Option) []*Option {
	return append(own, optParams, optSlot, optSlotBy, optDoc, optGoName)
}

func collection(noun, handle, config string) []*Variant {
	return []*Variant{{Noun: noun, Package: "collection", Handle: handle, Constructor: "New" + handle, Config: config}}
}

// Kinds is the table of everything that a schema can declare.
var Kinds = []*Kind{
	{
		Section: "locks", Suffix: "Lock", Doc: "Mutual exclusion across processes.",
		Options: options(optHoldLease, optReentrant, optTokens, optQuorum, optProtocol, optRedisKey),
		Variants: []*Variant{
			{
				Noun: "quorum lock", when: "quorum", equals: true,
				Package: "lock", Handle: "QuorumMutex", Constructor: "NewQuorumMutex", Config: "Config",
				Calls: lockCalls("Hold"), Quorum: true,
				refuses: []string{"reentrant", "tokens", "slot", "slot_by", "protocol", "redis_key"},
				why:     "is a plain hold on a majority of independent servers",
			},
			{
				Noun: "Redisson lock", when: "protocol", equals: "redisson",
				Package: "lock", Handle: "RedissonMutex", Constructor: "NewRedissonMutex", Config: "Config",
				Before: "redis_key", Calls: lockCalls("Hold"),
				needs: []string{"redis_key"}, refuses: []string{"tokens", "slot", "slot_by"},
				why: "has Redisson's key and layout",
			},
			{
				Noun:    "lock",
				Package: "lock", Handle: "Mutex", Constructor: "NewMutex", Config: "Config",
				Calls:   lockCalls("Lease"),
				refuses: []string{"redis_key"}, why: `gets its key from rgen unless it has "protocol: redisson"`,
			},
		},
	},
	{
		Section: "rw_locks", Suffix: "RWLock", Doc: "Locks for many readers or one writer.",
		Options: options(optHoldLease, optReentrant, optTokens),
		Variants: []*Variant{{
			Noun:    "read-write lock",
			Package: "lock", Handle: "RWMutex", Constructor: "NewRWMutex", Config: "Config",
			Calls: append(lockCalls("Lease"), readCalls...),
		}},
	},
	{
		Section: "semaphores", Suffix: "Semaphore", Doc: "Limits on how many may hold a permit at once.",
		Options: options(optPermits, optHoldLease, optTokens),
		Variants: []*Variant{{
			Noun:    "semaphore",
			Package: "lock", Handle: "Semaphore", Constructor: "NewSemaphore", Config: "Config",
			Before: "permits", Calls: permitCalls,
		}},
	},
	{
		Section: "latches", Suffix: "Latch", Doc: "Countdowns that others wait on.",
		Options: options(optTTL),
		Variants: []*Variant{{
			Noun: "latch", Package: "lock", Handle: "Latch", Constructor: "NewLatch", Config: "LatchConfig",
		}},
	},
	{
		Section: "maps", Suffix: "Map", Doc: "Typed maps whose entries can expire one by one.",
		Options: options(optKey, optValue, optTTL, optCodec, optNumeric),
		Variants: append([]*Variant{{
			Noun: "map", when: "numeric", equals: true,
			Package: "collection", Handle: "NumericMap", Constructor: "NewNumericMap", Config: "Config",
		}}, collection("map", "Map", "Config")...),
	},
	{
		Section: "buckets", Suffix: "Bucket", Doc: "Single values.",
		Options: options(optValue, optTTL, optCodec), Variants: collection("bucket", "Bucket", "Config"),
	},
	{
		Section: "lists", Suffix: "List", Doc: "Sequences of values.",
		Options: options(optValue, optCodec), Variants: collection("list", "List", "ListConfig"),
	},
	{
		Section: "sets", Suffix: "Set", Doc: "Sets of distinct values.",
		Options: options(optMember), Variants: collection("set", "Set", ""),
	},
	{
		Section: "counters", Suffix: "Counter", Doc: "Exact 64-bit counters and id sequences.",
		Options: options(optBlock), Variants: collection("counter", "Counter", "CounterConfig"),
	},
	{
		Section: "geos", Suffix: "Geo", Doc: "Members with a position on Earth.",
		Options: options(optMember), Variants: collection("geo index", "Geo", ""),
	},
	{
		Section: "bitmaps", Suffix: "Bitmap", Doc: "Arrays of bits.",
		Options: options(), Variants: collection("bitmap", "Bitmap", ""),
	},
	{
		Section: "hyperloglogs", Suffix: "HyperLogLog", Doc: "Estimated counts of distinct values.",
		Options: options(optMember), Variants: collection("HyperLogLog", "HyperLogLog", ""),
	},
	{
		Section: "queues", Suffix: "Queue", Doc: "Acknowledged FIFO work queues.", namespace: "queues and topics",
		Options: options(optValue, optCodec, optDeliveryLease, optMaxAttempts, optBackoff, optMaxBackoff, optCapacity),
		Variants: []*Variant{{
			Noun: "queue", Package: "queue", Handle: "Queue", Constructor: "New", Config: "Config", Declared: true,
		}},
	},
	{
		Section: "delayed_queues", Suffix: "Queue", Doc: "Queues whose messages fall due later.", namespace: "queues and topics",
		Options: options(optValue, optCodec, optDeliveryLease, optMaxAttempts, optBackoff, optMaxBackoff, optCapacity),
		Variants: []*Variant{{
			Noun: "delayed queue", Package: "queue", Handle: "Delayed", Constructor: "NewDelayed", Config: "Config", Declared: true,
		}},
	},
	{
		Section: "topics", Suffix: "Topic", Doc: "Fan-out: durable with groups, live without.", namespace: "queues and topics",
		Options: options(optValue, optCodec, optGroups, optDeliveryLease, optMaxAttempts, optBackoff, optMaxBackoff),
		Variants: []*Variant{
			{
				Noun: "durable topic", when: "groups",
				Package: "queue", Handle: "Topic", Constructor: "NewTopic", Config: "Config",
				After: "groups", Declared: true,
			},
			{
				Noun:    "broadcast topic",
				Package: "queue", Handle: "Broadcast", Constructor: "NewBroadcast", Config: "BroadcastConfig",
				refuses: []string{"lease", "max_attempts", "backoff", "max_backoff", "slot", "slot_by"},
				why:     `stores nothing; "groups" makes it durable`,
			},
		},
	},
}
