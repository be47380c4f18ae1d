package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
)

// An entry is one of a stream.
type entry struct {
	from           int // the old partition
	millis, number int64
	fields         []string // in their order, on which scripts rely
}

func (e entry) id() string { return fmt.Sprint(e.millis, "-", e.number) }

// entries yields those of a stream, in order.
func (c *copier) entries(s stored) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for after, size := "-", (pageSize{}); ; {
			cmd := redis.NewSliceCmd(c.ctx, "xrange", s.key, after, "+", "count", size.next())
			if !c.read(s, cmd) || len(cmd.Val()) == 0 {
				return
			}
			var texts []string
			for _, item := range cmd.Val() {
				id, fields := item.([]any)[0].(string), item.([]any)[1].([]any)
				millis, number, _ := strings.Cut(id, "-")
				e := entry{from: s.partition, millis: script.Int(millis), number: script.Int(number)}
				for _, field := range fields {
					e.fields = append(e.fields, field.(string))
				}
				if after, texts = "("+id, append(texts, e.fields...); !yield(e) {
					return
				}
			}
			size.learn(texts)
			c.count(len(cmd.Val()))
		}
	}
}

// merged yields the entries of several streams by time, and in the same order whenever it is called.
func (c *copier) merged(sources []stored) iter.Seq[entry] {
	type head struct {
		entry
		next func() (entry, bool)
	}
	return func(yield func(entry) bool) {
		var heads []head
		advance := func(next func() (entry, bool)) {
			if e, ok := next(); ok {
				at, _ := slices.BinarySearchFunc(heads, e, func(h head, e entry) int { return cmp.Or(cmp.Compare(h.millis, e.millis), h.from-e.from) })
				heads = slices.Insert(heads, at, head{e, next})
			}
		}
		for _, s := range sources {
			next, stop := iter.Pull(c.entries(s))
			defer stop()
			advance(next)
		}
		for len(heads) > 0 && c.err == nil && yield(heads[0].entry) {
			next := heads[0].next
			heads = slices.Delete(heads, 0, 1)
			advance(next)
		}
	}
}

var errCatchingUp = errors.New("a group of the topic is still catching up with its history, or the topic is in its first minute; let the consumers run until that is over")

// mergeRegistries returns the groups that any partition of a topic has, and the mark of a history.
func (c *copier) mergeRegistries(registries []string) string {
	var all, history string
	for _, registry := range registries {
		groups, behind, keeps := strings.Cut(registry, "@")
		for _, group := range strings.SplitAfter(groups, ",") {
			if !strings.Contains(","+all, ","+group) {
				all += group
			}
		}
		if keeps {
			history = "@"
		}
		if behind != "" {
			c.fail(errCatchingUp)
		}
	}
	return all + history
}

// history sorts what a topic retains. The id of an entry ends in the number of messages up to it.
func (c *copier) history() {
	counts, out := make([]int64, c.width()), c.output("history", 0)
	for e := range c.merged(c.pop("history")) {
		shares := map[int][]string{}
		for m := range slices.Chunk(e.fields[2:], 2) {
			i := c.routeWaiting(m[0], labelsOf(m[1]))
			shares[i] = append(shares[i], m...)
		}
		for i, share := range shares {
			counts[i] += int64(len(share) / 2)
			out.entry(i, entry{millis: e.millis, number: counts[i]}.id(), slices.Concat(e.fields[:2], share))
		}
	}
	out.close()

	state := map[string]int64{}
	for _, s := range c.pop("history/state") {
		own := map[string]string{}
		for name, value := range c.scan(s) {
			if own[name] = value; len(name) > 1 && name[0] == '@' {
				state[name] = max(state[name], script.Int(value))
			}
		}
		if own["@"] != "" && script.Int(own["@closes"]) >= s.now {
			c.fail(errCatchingUp)
		}
	}
	out = c.output("history/state", 0)
	for i := 0; i < c.width() && len(state) > 0; i++ {
		state["@count"] = counts[i]
		for name, value := range state {
			out.put(i, "hash", name, strconv.FormatInt(value, 10))
		}
	}
	out.close()
	for _, part := range []string{"ids", "early", "early/pending", "early/lines"} {
		c.pop("history/" + part) // only a group that is behind needs these
	}
}
