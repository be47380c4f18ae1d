package keyspace

import (
	"crypto/sha256"
	"encoding/hex"
	"hash/crc32"
	"strconv"
	"strings"
)

// The bounds on the number of an object's partitions.
const (
	MinPartitions = 2
	MaxPartitions = 256
)

// maxShortSize bounds what Shorten returns.
const maxShortSize = 128

// Shorten escapes text. If the result would be long, it ends in a hash instead.
func Shorten(text string) string {
	if len(text) <= maxShortSize {
		if escaped := Escape(text); len(escaped) <= maxShortSize {
			return escaped
		}
	}
	sum := sha256.Sum256([]byte(text))
	return Escape(text[:32]) + "*" + hex.EncodeToString(sum[:16])[:31] // escaping leaves no other star
}

// PartitionOf returns which of n partitions a routing value goes to.
func PartitionOf(value string, n int) int { return PartitionOfShort(Shorten(value), n) }

// PartitionOfShort is PartitionOf for a value that is known only as Shorten left it, as a stored message's key is.
func PartitionOfShort(short string, n int) int {
	return int(crc32.ChecksumIEEE([]byte(short)) % uint32(n))
}

// PartitionKey returns what a key becomes in partition i of n: PREFIX:v1:KIND:{TAG}:3of16:LABEL and any part.
// The tag is a number that only chooses the slot. The slots are evenly spaced, and the first is the key's own.
func PartitionKey(key string, i, n int) string {
	head, rest, _ := strings.Cut(key, "{")
	tag, rest, _ := strings.Cut(rest, "}")
	if !strings.HasPrefix(tag, "@") {
		rest = ":" + tag + rest
	}
	slot := (Slot(key) + i*Slots/n) % Slots
	return head + "{" + tagOf(slot) + "}:" + strconv.Itoa(i) + "of" + strconv.Itoa(n) + rest
}

// Spread returns over how many partitions the object itself is spread, or zero. One with SlotBy is not: all of
// it is in one partition.
func (n Name) Spread() int {
	if n.SlotBy != "" {
		return 0
	}
	return n.Partitions
}

// Home returns the partition that SlotBy chooses, if the object has both that and partitions.
func (n Name) Home() (partition int, ok bool) {
	for _, p := range n.Params {
		if p.Name == n.SlotBy && n.Partitions > 0 {
			return PartitionOf(p.Value, n.Partitions), true
		}
	}
	return 0, false
}

// Keys returns the main key of each partition over which the object is spread, or else its one main key.
func (n Name) Keys(prefix, kind string) []string {
	key := n.Key(prefix, kind)
	keys := make([]string, n.Spread())
	for i := range keys {
		keys[i] = PartitionKey(key, i, len(keys))
	}
	if len(keys) == 0 {
		return []string{key}
	}
	return keys
}

// PartitionIn returns the partition that a key names, or 0.
func PartitionIn(key string) int {
	_, rest, _ := strings.Cut(key, "}:")
	number, _, _ := strings.Cut(rest, "of")
	i, _ := strconv.ParseUint(number, 10, 8)
	return int(i)
}
