package keyspace

import (
	"strconv"
	"strings"
	"sync"
)

// Slots is the number of hash slots in a Redis Cluster.
const Slots = 16384

// Slot returns the cluster slot of a key.
func Slot(key string) int {
	if _, rest, ok := strings.Cut(key, "{"); ok {
		if tag, _, ok := strings.Cut(rest, "}"); ok && tag != "" {
			key = tag
		}
	}
	var crc uint16 // CRC-16/XMODEM, a byte at a time
	for i := range len(key) {
		x := crc>>8 ^ uint16(key[i])
		x ^= x >> 4
		crc = crc<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return int(crc) % Slots
}

// KeyIn returns some key that falls in slot.
func KeyIn(slot int) string { return tagOf(slot) }

// tagOf returns a hash tag that falls in slot.
func tagOf(slot int) string {
	if slot == 0 {
		return "3560" // spares clients of an unsharded server the search
	}
	return strconv.Itoa(int(tags()[slot]))
}

// tags holds, for each slot, the least positive number whose digits hash to it.
var tags = sync.OnceValue(func() *[Slots]uint32 {
	var table [Slots]uint32
	for n, missing := 1, Slots; missing > 0; n++ {
		if slot := Slot(strconv.Itoa(n)); table[slot] == 0 {
			table[slot] = uint32(n)
			missing--
		}
	}
	return &table
})
