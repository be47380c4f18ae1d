package oncall

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/runtime/codec"
	"github.com/rgen/rgen/runtime/collection"
	"github.com/rgen/rgen/runtime/lock"
)

// Data is the state of a collection, a latch or a broadcast topic.
type Data struct {
	Count   int64   `json:"count"`
	Unit    string  `json:"unit"` // what Count counts, in the plural
	TTL     Millis  `json:"ttl_ms,omitzero"`
	Entries []Entry `json:"entries,omitzero"` // some of them, in a detailed report
	Next    string  `json:"-"`                // the At of the next page; empty after the last
	Moved   bool    `json:"-"`                // it has changed so that an entry may be missed, or come again
}

// String says how much the object holds.
func (d *Data) String() string {
	if d.TTL > 0 {
		return Counted(d.Count, d.Unit) + ", expires in " + d.TTL.String()
	}
	return Counted(d.Count, d.Unit)
}

// A content says how the collections of one kind are shown.
type content struct {
	unit        string
	item        string // by what one entry is looked up
	sizeCommand string // counts the entries of the main key
}

var contents = map[string]content{
	keyspace.Map:         {"entries", "key", "hlen"},
	keyspace.Bucket:      {"values", "", ""},
	keyspace.List:        {"elements", "", "llen"},
	keyspace.Set:         {"members", "member", "scard"},
	keyspace.SortedSet:   {"members", "member", "zcard"},
	keyspace.Geo:         {"members", "", "zcard"},
	keyspace.Counter:     {},
	keyspace.Bitmap:      {unit: "bits on"},
	keyspace.HyperLogLog: {unit: "distinct values, estimated"},
}

var raw = codec.Raw[[]byte]()

func (s *Session) readCollection(ctx context.Context, t Target, r *Row, page Page) (err error) {
	kind := t.Object.Variant.Key
	r.Data = &Data{Unit: contents[kind].unit}
	if r.Data.Count, err = s.size(ctx, t, r.Key); err != nil {
		return err
	}
	left, err := s.timeLeft(ctx, t.Object, r.Key)
	if r.Data.TTL = Millis(max(left, 0)); err != nil || page.Limit == 0 {
		return err
	}
	switch {
	case kind == keyspace.Bucket && r.Data.Count > 0:
		return s.readBucket(ctx, t, r, page)
	case kind == keyspace.Bitmap:
		return s.readBits(ctx, r, page)
	case t.Item != nil:
		return s.readEntry(ctx, t, r, page)
	case contents[kind].sizeCommand != "":
		return s.readEntries(ctx, t, r, page)
	}
	return nil
}

// timeLeft returns the time until the last partition of an instance expires. It is negative if one lasts.
func (s *Session) timeLeft(ctx context.Context, o *model.Object, key string) (left time.Duration, _ error) {
	cmds, err := s.rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for i := range max(o.Spread(), 1) {
			pipe.PTTL(ctx, partitionKey(o, key, i))
		}
		return nil
	})
	for _, cmd := range cmds {
		ttl := cmd.(*redis.DurationCmd).Val()
		if ttl == -1 {
			return ttl, err
		}
		left = max(left, ttl)
	}
	return left, err
}

func (s *Session) size(ctx context.Context, t Target, key string) (int64, error) {
	switch kind := t.Object.Variant.Key; kind {
	case keyspace.Map: // whose hash also has the expired entries
		n, err := collection.NewMap[string](s.client, t.name(), collection.Config[[]byte]{Codec: raw}).Len(ctx)
		return int64(n), err
	case keyspace.Set:
		n, err := collection.NewSet[string](s.client, t.name(), collection.SetConfig{}).Len(ctx)
		return int64(n), err
	case keyspace.Bucket:
		return s.rdb.Exists(ctx, key).Result()
	case keyspace.Counter:
		return collection.NewCounter(s.client, t.name(), collection.CounterConfig{}).Get(ctx)
	case keyspace.Bitmap:
		return collection.NewBitmap(s.client, t.name(), collection.BitmapConfig{}).Count(ctx)
	case keyspace.HyperLogLog:
		return collection.NewHyperLogLog[string](s.client, t.name(), collection.HyperLogLogConfig{}).Count(ctx)
	default:
		return s.rdb.Do(ctx, contents[kind].sizeCommand, key).Int64()
	}
}

func (s *Session) readBucket(ctx context.Context, t Target, r *Row, page Page) error {
	pipe := s.rdb.Pipeline()
	start, size := pipe.GetRange(ctx, r.Key, 0, int64(page.CutAt)-1), pipe.StrLen(ctx, r.Key)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	r.Data.Entries = []Entry{{Value: decodeStart(t.Object, []byte(start.Val()), int(size.Val()))}}
	return nil
}

// readBits lists the bits that are on, from the offset page.At.
func (s *Session) readBits(ctx context.Context, r *Row, page Page) error {
	offset, _ := strconv.ParseUint(page.At, 10, 32) // whatever is no number means the start
	first := int64(offset)
	// BITPOS starts at whole bytes, so each hit is followed by a look at all of its byte.
	for from := first / 8; ; from++ {
		bit, err := s.rdb.BitPos(ctx, r.Key, 1, from).Result()
		if err != nil || bit < 0 {
			return err
		}
		from = bit / 8
		octet, err := s.rdb.GetRange(ctx, r.Key, from, from).Result()
		if err != nil {
			return err
		}
		for ; octet != "" && bit/8 == from; bit++ {
			switch {
			case octet[0]&(0x80>>(bit%8)) == 0 || bit < first:
			case len(r.Data.Entries) == page.Limit:
				r.Data.Next = strconv.FormatInt(bit, 10)
				return nil
			default:
				r.Data.Entries = append(r.Data.Entries, Entry{Value: encode(bit)})
			}
		}
	}
}

func (s *Session) readLatch(ctx context.Context, t Target, r *Row, _ Page) error {
	n, err := lock.NewLatch(s.client, t.name(), lock.LatchConfig{}).Count(ctx)
	r.Data = &Data{Count: int64(n), Unit: "counts to go"}
	if errors.Is(err, lock.ErrExpired) {
		return nil
	}
	return err
}

// readBroadcast counts connections. A client has one for all its subscribers.
func (s *Session) readBroadcast(ctx context.Context, _ Target, r *Row, _ Page) error {
	r.Data = &Data{Unit: "subscribed clients"}
	all, err := s.config.Redis.nodes(ctx, true)
	for _, node := range all {
		counts, err := node.Client.PubSubNumSub(ctx, r.Key).Result()
		if err != nil && !deadNode(all, err) {
			return err
		}
		r.Data.Count += counts[r.Key]
	}
	return err
}

// HasOneValue reports whether an object's one entry is all that it holds.
func HasOneValue(o *model.Object) bool { return o.Variant.Key == keyspace.Bucket }
