// Package keyspace builds and parses every key and channel that rgen uses.
//
// A key is PREFIX:v1:KIND:{LABEL}, or PREFIX:v1:KIND:{@SLOT}:LABEL for an object with a slot. See PartitionKey
// for one with partitions.
// Further keys of the same object add /PART. All text that comes from users is escaped, so it can
// hold no brace, colon, slash or glob character, and two different inputs never share a key.
package keyspace

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	version   = ":v1:"
	maxPrefix = 128

	// DefaultPrefix starts the keys of a client that was given no prefix.
	DefaultPrefix = "rgen"
)

// The kinds, as keys spell them. Delayed queues and durable topics are queues.
const (
	Lock        = "lock"
	RWLock      = "rwlock"
	Semaphore   = "semaphore"
	Quorum      = "quorum"
	Latch       = "latch"
	Limiter     = "limit"
	Map         = "map"
	Bucket      = "bucket"
	List        = "list"
	Set         = "set"
	SortedSet   = "zset"
	Counter     = "counter"
	Geo         = "geo"
	Bitmap      = "bitmap"
	HyperLogLog = "hll"
	Queue       = "queue"
	Broadcast   = "broadcast"
)

// CheckPrefix says why prefix cannot start a key. A prefix is not escaped, so that an ACL pattern
// can spell it as it is.
func CheckPrefix(prefix string) error {
	if prefix == "" || len(prefix) > maxPrefix {
		return fmt.Errorf("a prefix is 1 to %d bytes long", maxPrefix)
	}
	for _, r := range prefix {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.:/", r) {
			return fmt.Errorf("a prefix holds only letters, digits and _ - . : / but %q has %q", prefix, r)
		}
	}
	return nil
}

// Param is one parameter of an object, with its value as canonical text.
type Param struct{ Name, Value string }

// Name identifies one object.
type Name struct {
	Object string
	Slot   string
	SlotBy string // the param whose value joins Slot in the hash tag
	Params []Param

	Partitions int
}

// Label returns the object's name and its params in order of name, such as "Seats:row=4:show=Aida".
func (n Name) Label() string { return string(n.appendLabel(nil)) }

func (n Name) appendLabel(to []byte) []byte {
	byName := func(a, b Param) int { return strings.Compare(a.Name, b.Name) }
	params := n.Params
	if !slices.IsSortedFunc(params, byName) {
		params = slices.Clone(params)
		slices.SortFunc(params, byName)
	}
	to = append(to, Escape(n.Object)...)
	for _, p := range params {
		to = add(to, ":", Escape(p.Name), "=", Escape(p.Value))
	}
	return to
}

func add(to []byte, parts ...string) []byte {
	for _, part := range parts {
		to = append(to, part...)
	}
	return to
}

// ParseLabel reverses Label. The result has no slot.
func ParseLabel(label string) (Name, error) {
	fields := strings.Split(label, ":")
	object, err := url.QueryUnescape(fields[0])
	name := Name{Object: object}
	for _, field := range fields[1:] {
		k, v, _ := strings.Cut(field, "=")
		k, kerr := url.QueryUnescape(k)
		v, verr := url.QueryUnescape(v)
		err = errors.Join(err, kerr, verr)
		name.Params = append(name.Params, Param{k, v})
	}
	if err != nil || name.Label() != label {
		return Name{}, fmt.Errorf("%q is not the label of an object", label)
	}
	return name, nil
}

// Key returns the main key of the object. If it is spread over partitions, nothing is stored there: see Keys.
func (n Name) Key(prefix, kind string) string {
	key := add(make([]byte, 0, 128), prefix, version, kind, ":{")
	if n.Slot == "" && n.SlotBy == "" {
		return string(append(n.appendLabel(key), '}'))
	}
	key = add(key, "@", Escape(n.Slot))
	if home, ok := n.Home(); ok {
		return PartitionKey(string(n.appendLabel(add(key, "}:"))), home, n.Partitions)
	}
	for _, p := range n.Params {
		if p.Name == n.SlotBy {
			key = add(key, ":", Escape(p.Value))
		}
	}
	return string(n.appendLabel(add(key, "}:")))
}

// Pattern returns a SCAN pattern for all keys of one kind.
func Pattern(prefix, kind string) string { return prefix + version + kind + ":{*" }

// PrefixOf returns the prefix of a key that some Pattern matches.
func PrefixOf(key string) string {
	head, _, _ := strings.Cut(key, "{")
	return head[:max(strings.LastIndex(head, version), 0)]
}

// KindOf returns the kind of a key that some Pattern matches.
func KindOf(key string) string {
	head, _, _ := strings.Cut(key, ":{")
	return head[strings.LastIndexByte(head, ':')+1:]
}

// Parse finds the object that a key of the given kind belongs to, and the part after the first
// slash, if any. The name has no slot and no partitions.
func Parse(prefix, kind, key string) (name Name, part string, ok bool) {
	rest, ok := strings.CutPrefix(key, prefix+version+kind+":{")
	if !ok {
		return Name{}, "", false
	}
	rest, part, _ = strings.Cut(rest, "/")
	label, after, closed := strings.Cut(rest, "}")
	if strings.HasPrefix(label, "@") {
		label = strings.TrimPrefix(after, ":")
	} else if partition, ok := strings.CutPrefix(after, ":"); ok {
		_, label, _ = strings.Cut(partition, ":")
	}
	name, err := ParseLabel(label)
	return name, part, closed && err == nil
}

// Escape makes text safe to stand in a key.
func Escape(text string) string { return url.QueryEscape(text) }

// Inbox returns the channel on which one client hears about its locks.
func Inbox(prefix, client string) string { return prefix + version + "inbox:" + client }

// Notices returns the channel on which the local caches of an object hear of changes, whatever its params.
func Notices(prefix, kind, object string) string {
	return prefix + version + "changes:" + kind + ":" + Escape(object)
}

// Version returns the key that tells the local caches of an object how far its changes in a cluster
// slot have come. It is their channel, a colon and a hash tag.
func Version(prefix, kind, object string, slot int) string {
	return Notices(prefix, kind, object) + ":{" + tagOf(slot) + "}"
}

// Idle returns the key that lists the clients which wait for the queue with the given main key.
func Idle(prefix, queue string) string {
	return prefix + version + "idle" + strings.TrimPrefix(queue, prefix+version+Queue)
}

// Signpost returns the key which says that a queue or topic has a slot or partitions.
func Signpost(prefix, object string) string {
	return prefix + version + "placed:{" + Escape(object) + "}"
}

// SlotInbox returns the channel on which one client hears about one lock, in the slot of that lock's key.
func SlotInbox(key, client string) string { return key + "/inbox:" + client }

// Throughput returns the channel on which the consumers of a database report their counts.
func Throughput(prefix string, database int) string {
	return prefix + version + "throughput:" + strconv.Itoa(database)
}

// Record returns the key of a client's n-th resend record in a cluster slot.
func Record(prefix, client string, slot, n int) string {
	return prefix + version + "resend:{" + tagOf(slot) + "}:" + client + ":" + strconv.Itoa(n)
}

// Absent returns a key in a cluster slot that is never written.
func Absent(prefix string, slot int) string { return prefix + version + "absent:{" + tagOf(slot) + "}" }

// Probe returns the i-th of the keys, each with a tag of its own, that a client writes and deletes to see
// whether they reach one server.
func Probe(prefix, client string, probe int64, i int) string {
	return prefix + version + "probe:{" + client + "." + strconv.FormatInt(probe, 10) + "." + strconv.Itoa(i) + "}"
}
