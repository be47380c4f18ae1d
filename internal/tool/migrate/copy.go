package migrate

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// The bounds of one read or write.
const (
	pieceItems = 500
	pieceBytes = 256 << 10
)

// A copier writes the sources of one instance to its new keys. After an error it does nothing more.
type copier struct {
	*run
	ctx        context.Context
	in         *instance
	rehearsing bool // it only reads
	err        error

	parts map[string][]stored // the sources that are still to be copied, in the order of their partitions
}

func (c *copier) all() error {
	c.parts = map[string][]stored{}
	for _, s := range slices.SortedFunc(maps.Values(c.in.sources), func(a, b stored) int { return a.partition - b.partition }) {
		c.parts[s.part] = append(c.parts[s.part], s)
	}
	switch {
	case !c.in.reroutes():
		for part := range c.parts {
			for _, s := range c.pop(part) {
				c.verbatim(s, s.partition)
			}
		}
	case c.in.isQueue():
		c.queues()
	default:
		c.members()
	}
	for part := range c.parts {
		c.fail(fmt.Errorf("it has the key %s, which this version of rgen cannot sort into partitions", c.pop(part)[0].key))
	}
	return c.err
}

func (c *copier) fail(err error) { c.err = cmp.Or(c.err, err) }

// pop returns the sources of a part, which the caller then copies.
func (c *copier) pop(part string) []stored {
	defer delete(c.parts, part)
	return c.parts[part]
}

// width is the number of the instance's new main keys.
func (c *copier) width() int { return max(c.in.to.spread, 1) }

// members sorts a map or a set.
func (c *copier) members() {
	ends := lastEnd(c.parts[""])
	if c.in.kind == keyspace.Map {
		ends = c.mapEnd()
	}
	for _, part := range []string{"", "expiry"} {
		sources := c.pop(part)
		out := c.output(part, ends)
		for _, s := range sources {
			for name, value := range c.scan(s) {
				out.put(keyspace.PartitionOf(name, c.width()), s.kind, name, value)
			}
		}
		out.close()
	}
}

// mapEnd copies a map's deadline, and returns when all its entries have ended, or 0. See instance.persists.
func (c *copier) mapEnd() (ends int64) {
	for _, s := range c.pop("deadline") {
		if get := redis.NewStringCmd(c.ctx, "get", s.key); c.read(s, get) {
			ends = max(ends, script.Int(get.Val()))
		}
	}
	if out := c.output("deadline", ends); ends > 0 {
		for i := range c.width() {
			out.write(i, "SET", 0, []any{ends})
		}
	}
	var lasting, last int64
	for _, s := range c.parts[""] {
		lasting += s.size
	}
	for _, s := range c.parts["expiry"] {
		if top := redis.NewZSliceCmd(c.ctx, "zrange", s.key, -1, -1, "withscores"); c.read(s, top) && len(top.Val()) > 0 {
			lasting, last = lasting-s.size, max(last, int64(top.Val()[0].Score))
		}
	}
	if lasting == 0 && (ends == 0 || last < ends) {
		return last
	}
	return ends
}

// lastEnd returns when a key that gets the contents of several expires, or 0.
func lastEnd(sources []stored) (ends int64) {
	for _, s := range sources {
		if s.ends == 0 {
			return 0
		}
		ends = max(ends, s.ends)
	}
	return ends
}

// broadcast gives every new partition a short string that the old ones have.
func (c *copier) broadcast(part string, merge func([]string) string) {
	sources := c.pop(part)
	var values []string
	for _, s := range sources {
		if get := redis.NewStringCmd(c.ctx, "get", s.key); c.read(s, get) && get.Err() == nil {
			values = append(values, get.Val())
			c.count(1)
		}
	}
	if len(values) > 0 {
		out, value := c.output(part, lastEnd(sources)), merge(values)
		for i := range c.width() {
			out.add(i, "SET", value)
		}
		out.close()
	}
}

// verbatim copies a key as it is.
func (c *copier) verbatim(s stored, partition int) {
	out := c.output(s.part, s.ends)
	defer out.close()
	switch s.kind {
	case "hash", "set", "zset":
		for name, value := range c.scan(s) {
			out.put(partition, s.kind, name, value)
		}
	case "stream":
		for e := range c.entries(s) {
			out.entry(partition, e.id(), e.fields)
		}
	case "list":
		for at, size := int64(0), (pageSize{}); at < s.size; {
			page := redis.NewStringSliceCmd(c.ctx, "lrange", s.key, at, at+int64(size.next())-1)
			if !c.read(s, page) || len(page.Val()) == 0 {
				return
			}
			for _, value := range page.Val() {
				out.add(partition, "RPUSH", value)
			}
			at += int64(len(page.Val()))
			size.learn(page.Val())
			c.count(len(page.Val()))
		}
	case "string":
		for at, command := int64(0), "SET"; at == 0 || at < s.size; at, command = at+pieceBytes, "SETRANGE" {
			if piece := redis.NewStringCmd(c.ctx, "getrange", s.key, at, at+pieceBytes-1); c.read(s, piece) {
				out.write(partition, command, at, []any{piece.Val()})
			}
		}
		c.count(1)
	default:
		c.fail(fmt.Errorf("the key %s is a %s, which rgen does not store", s.key, s.kind))
	}
}

func (c *copier) read(s stored, cmd redis.Cmder) bool {
	if c.err == nil {
		_, c.err = c.client.Sender().Do(c.ctx, script.Read(s.key, cmd).Expect(pieceBytes))
	}
	return c.err == nil
}

func (c *copier) count(items int) {
	if !c.rehearsing {
		c.advance(int64(items))
	}
}

// pageSize is how many items to ask for. Redis knows nothing of bytes there, so it starts small, and grows
// while pages stay small.
type pageSize struct{ items int }

func (p *pageSize) next() int { return max(p.items, 4) }

func (p *pageSize) learn(page []string) {
	bytes := 1
	for _, text := range page {
		bytes += len(text)
	}
	p.items = min(4*p.next(), p.next()*pieceBytes/bytes, pieceItems)
}

// scan yields the fields of a hash with their values, the members of a sorted set with their scores, or those
// of a set. One may come twice.
func (c *copier) scan(s stored) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		width := 2
		if s.kind == "set" {
			width = 1
		}
		for cursor, size := uint64(0), (pageSize{}); ; {
			cmd := redis.NewScanCmd(c.ctx, nil, s.kind[:1]+"scan", s.key, cursor, "count", size.next())
			if !c.read(s, cmd) {
				return
			}
			page, next := cmd.Val()
			for item := range slices.Chunk(page, width) {
				if !yield(item[0], item[width-1]) {
					return
				}
			}
			size.learn(page)
			if c.count(len(page) / width); next == 0 {
				return
			}
			cursor = next
		}
	}
}

// An output gathers what goes to one part of each new partition.
type output struct {
	*copier
	part   string
	ends   int64
	pieces map[int]*piece
}

type piece struct {
	command       string
	args          []any
	bytes         int
	items, before int64
}

func (c *copier) output(part string, ends int64) *output {
	return &output{c, part, ends, map[int]*piece{}}
}

// put adds what scan yields for a key of some type.
func (o *output) put(partition int, kind, name, value string) {
	switch kind {
	case "hash":
		o.add(partition, "HSET", name, value)
	case "zset":
		o.add(partition, "ZADD", value, name)
	default:
		o.add(partition, "SADD", name)
	}
}

// entry adds to a stream.
func (o *output) entry(partition int, id string, fields []string) {
	o.add(partition, "XADD", append([]string{fmt.Sprint(1 + len(fields)), id}, fields...)...)
}

// add adds the arguments of one item.
func (o *output) add(partition int, command string, args ...string) {
	p := o.pieces[partition]
	if p == nil {
		p = &piece{command: command}
		o.pieces[partition] = p
	}
	for _, arg := range args {
		p.args, p.bytes = append(p.args, arg), p.bytes+len(arg)
	}
	if p.items++; len(p.args) >= 2*pieceItems || p.bytes >= pieceBytes {
		o.flush(partition, p)
	}
}

func (o *output) flush(partition int, p *piece) {
	if len(p.args) > 0 {
		o.write(partition, p.command, p.before, p.args)
		*p = piece{command: p.command, before: p.before + p.items}
	}
}

func (o *output) write(partition int, command string, before int64, args []any) {
	if o.err == nil && !o.rehearsing {
		key := o.in.to.key(place{partition, o.part})
		_, o.err = o.send(o.ctx, writeOp, []string{key}, append([]any{command, o.ends, before}, args...)...)
	}
}

func (o *output) close() {
	for partition, p := range o.pieces {
		o.flush(partition, p)
	}
}
