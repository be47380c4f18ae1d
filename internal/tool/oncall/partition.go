package oncall

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// A Load is what one partition holds, or several together.
type Load struct {
	Count int    // entries, or messages that have not ended
	Dead  int    // only of a queue
	Age   Millis // for which a queue's first ready message has been ready
}

func (l *Load) add(other Load) {
	l.Count, l.Dead, l.Age = l.Count+other.Count, l.Dead+other.Dead, max(l.Age, other.Age)
}

// A Partition is one part of an instance that is spread.
type Partition struct {
	Load
	Number, Slot int
	Primary      string
}

// A Share is what one primary holds of an instance.
type Share struct {
	Load
	Primary    string
	Partitions int
	Fullest    Partition
}

// Spread says where the partitions of an instance are, and what they hold.
type Spread struct {
	Load
	Unit       string // what Count counts, in the plural
	OfQueue    bool
	Partitions []Partition
	Shares     []Share // of every primary, even one without a partition
}

// Percent returns how much of the whole a count is.
func (s *Spread) Percent(count int) int { return (200*count + s.Count) / max(2*s.Count, 1) }

// Spread returns the partitions of the queue, or nil if it has none.
func (h QueueHandle) Spread(ctx context.Context) (*Spread, error) {
	if !h.queue.Spread() {
		return nil, nil
	}
	loads, err := core.Across(&h.queue.Object, func(i int) (Load, error) {
		stats, err := h.queue.Partition(i).Stats(ctx, "Stats")
		return Load{stats.Ready + stats.Delayed + stats.Leased, stats.Dead, Millis(stats.Age)}, err
	})
	spread := &Spread{Unit: "messages", OfQueue: true}
	if h.IsWorkflow() {
		spread.Unit = "runs"
	}
	if err == nil {
		err = h.session.place(ctx, spread, h.Key, loads)
	}
	return spread, h.session.explain(err)
}

// Spread returns the partitions of a map or a set, or nil if the instance has none.
func (s *Session) Spread(ctx context.Context, r Row) (*Spread, error) {
	if r.Target.Object.Spread() == 0 {
		return nil, nil
	}
	spread := &Spread{Unit: r.Data.Unit}
	loads, err := s.entriesByPartition(ctx, r)
	if err == nil {
		err = s.place(ctx, spread, r.Key, loads)
	}
	return spread, s.explain(err)
}

// entriesByPartition leaves out the entries that have expired, which a map's hash still has.
func (s *Session) entriesByPartition(ctx context.Context, r Row) ([]Load, error) {
	now, err := s.now(ctx, r.Key)
	if err != nil {
		return nil, err
	}
	o, pipe := r.Target.Object, s.rdb.Pipeline()
	stored, expired := make([]*redis.Cmd, o.Spread()), make([]*redis.IntCmd, o.Spread())
	for i := range stored {
		key := partitionKey(o, r.Key, i)
		stored[i] = pipe.Do(ctx, contents[o.Variant.Key].sizeCommand, key)
		expired[i] = pipe.ZCount(ctx, key+"/expiry", "-inf", strconv.FormatInt(now.UnixMilli(), 10))
	}
	_, err = pipe.Exec(ctx)
	loads := make([]Load, len(stored))
	for i := range loads {
		n, _ := stored[i].Int64() // Exec has reported any failure
		loads[i].Count = int(max(n-expired[i].Val(), 0))
	}
	return loads, err
}

// place finds the primary of each partition of a key, and adds up their loads.
func (s *Session) place(ctx context.Context, spread *Spread, key string, loads []Load) error {
	primaries, err := s.config.Redis.Primaries(ctx)
	if err != nil {
		return err
	}
	shares := map[string]Share{}
	for _, p := range primaries {
		shares[p.Address.String()] = Share{}
	}
	for i, load := range loads {
		own := keyspace.PartitionKey(key, i, len(loads))
		primary, err := s.config.Redis.primaryOf(ctx, own)
		if err != nil {
			return err
		}
		p := Partition{load, i, keyspace.Slot(own), primary.Address.String()}
		share := shares[p.Primary]
		if share.Partitions++; p.Count > share.Fullest.Count {
			share.Fullest = p
		}
		share.add(load)
		spread.add(load)
		shares[p.Primary], spread.Partitions = share, append(spread.Partitions, p)
	}
	for primary, share := range shares {
		share.Primary = primary
		spread.Shares = append(spread.Shares, share)
	}
	slices.SortFunc(spread.Shares, func(a, b Share) int { return cmp.Compare(a.Primary, b.Primary) })
	return nil
}
