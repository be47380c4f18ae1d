package redistest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// A frame is one whole RESP value.
type frame struct {
	raw     []byte
	strings []string // the bulk strings in it, at any depth
}

func readFrame(r *bufio.Reader) (frame, error) {
	var f frame
	for missing := 1; missing > 0; missing-- {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return f, err
		}
		f.raw = append(f.raw, line...)
		if !strings.ContainsRune("$!=*~>%", rune(line[0])) {
			continue
		}
		n, err := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
		if err != nil {
			return f, fmt.Errorf("bad RESP header %q", line)
		}
		switch {
		case n < 0: // null
		case line[0] == '%':
			missing += 2 * n
		case line[0] == '*' || line[0] == '~' || line[0] == '>':
			missing += n
		default:
			start := len(f.raw)
			f.raw = append(f.raw, make([]byte, n+2)...)
			if _, err := io.ReadFull(r, f.raw[start:]); err != nil {
				return f, err
			}
			f.strings = append(f.strings, string(f.raw[start:start+n]))
		}
	}
	return f, nil
}

// isMessage reports whether a frame on a pub/sub connection was published.
func (f frame) isMessage() bool {
	return len(f.strings) > 0 && strings.HasSuffix(f.strings[0], "message")
}

// isDetour reports whether a reply means "not run; ask again another way".
func (f frame) isDetour() bool {
	return slices.ContainsFunc([]string{"-NOSCRIPT", "-MOVED", "-ASK", "-TRYAGAIN"}, func(prefix string) bool {
		return bytes.HasPrefix(f.raw, []byte(prefix))
	})
}

// A Command is a request as sent: its name, then its arguments.
type Command []string

// Name returns the command's name in lower case.
func (c Command) Name() string {
	if len(c) == 0 {
		return ""
	}
	return strings.ToLower(c[0])
}

// A Match selects commands. It must not call the proxy.
type Match func(Command) bool

// Named matches commands by their names in lower case.
func Named(names ...string) Match {
	return func(c Command) bool { return slices.Contains(names, c.Name()) }
}

// Scripts matches every call of a script, except a [Survey]'s.
func Scripts(c Command) bool { return strings.HasPrefix(c.Name(), "eval") && !Survey(c) }

// Survey matches what a client sends to learn about its server, on behalf of no one call. It also matches a
// frame that was withdrawn for a survey: its first argument is empty.
func Survey(c Command) bool {
	if strings.HasPrefix(c.Name(), "eval") && len(c) > 2 {
		if keys, _ := strconv.Atoi(c[2]); keys > 0 && len(c) > 4+keys && c[3+keys] == "" {
			return true
		}
	}
	return c.Name() == "info" || len(c) > 1 && strings.Contains(c[len(c)-1], ":v1:probe:{")
}

// Work matches every command but those with which clients set up connections,
// find and survey their servers, load scripts and subscribe.
func Work(c Command) bool {
	return !strings.HasSuffix(c.Name(), "subscribe") && !Survey(c) &&
		!Named("hello", "auth", "select", "client", "ping", "command", "cluster", "sentinel", "readonly", "asking", "script")(c)
}

// Containing matches [Work] that has text in one of its arguments.
func Containing(text string) Match {
	return func(c Command) bool {
		return Work(c) && slices.ContainsFunc(c, func(arg string) bool { return strings.Contains(arg, text) })
	}
}

// subscribes leaves out the subscription to Sentinel's own events, which is
// part of how go-redis finds the primary.
func (c Command) subscribes() bool {
	return Named("subscribe", "psubscribe", "ssubscribe")(c) && len(c) > 1 && !strings.HasPrefix(c[1], "+")
}

// crossesSlots reports whether a script's keys have different hash tags.
func (c Command) crossesSlots() bool {
	if !strings.HasPrefix(c.Name(), "eval") || len(c) < 3 {
		return false
	}
	n, _ := strconv.Atoi(c[2])
	keys := c[3:][:min(max(n, 0), len(c)-3)]
	return slices.ContainsFunc(keys, func(key string) bool { return hashTag(key) != hashTag(keys[0]) })
}

func hashTag(key string) string {
	_, after, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(after, "}"); closed && tag != "" {
		return tag
	}
	return key
}
