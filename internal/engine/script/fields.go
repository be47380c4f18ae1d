package script

import (
	"iter"
	"strconv"
	"strings"
	"time"
)

// Unpack yields the strings that Lua's pack joined, each with whether it was there.
func Unpack(reply string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for rest := reply; rest != ""; {
			present := rest[0] != ':'
			var item string
			if item, rest = cutSized(rest); !yield(item, present) {
				return
			}
		}
	}
}

// Fields returns the strings that Lua's pack joined, with "" for missing ones.
func Fields(reply string) []string {
	var fields []string
	for field := range Unpack(reply) {
		fields = append(fields, field)
	}
	return fields
}

// cutSized splits "LENGTH:TEXT..." after the text.
func cutSized(s string) (text, rest string) {
	digits, rest, _ := strings.Cut(s, ":")
	n := min(max(int(Int(digits)), 0), len(rest))
	return rest[:n], rest[n:]
}

// Int reads a number that an operation wrote with int. Anything else reads as zero.
func Int(s string) int64 {
	if s == "" {
		return 0
	}
	n, _ := strconv.ParseInt(s, 10, 64)
	return n
}

// Millis returns d in whole milliseconds, rounded up so that nothing ends or falls due early.
func Millis(d time.Duration) int64 {
	ms := d.Milliseconds()
	if d%time.Millisecond > 0 {
		ms++
	}
	return ms
}
