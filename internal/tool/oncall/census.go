package oncall

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/model"
)

// Totals add up all instances that a search has found.
type Totals struct {
	Instances int `json:"instances"`
	Messages  int `json:"messages,omitzero"` // that are ready, delayed or leased
	Dead      int `json:"dead,omitzero"`
	Paused    int `json:"paused,omitzero"`
	Waiters   int `json:"waiters,omitzero"`
	Entries   int `json:"entries,omitzero"`
}

// String lists the totals that are not zero.
func (t Totals) String() string {
	words := []string{Counted(t.Instances, "instances")}
	for _, total := range []struct {
		n     int
		units string
	}{{t.Messages, "messages"}, {t.Dead, "dead letters"}, {t.Paused, "paused"}, {t.Waiters, "waiters"}, {t.Entries, "entries"}} {
		if total.n > 0 {
			words = append(words, Counted(total.n, total.units))
		}
	}
	return strings.Join(words, ", ")
}

// A sighting is one key of an instance.
type sighting struct {
	object    *model.Object
	values    []string // its params, in the schema's order
	main, key string
	part      string // what key adds to main
	partition int
	first     bool // of those of an instance that is spread

	size    *redis.IntCmd // nil if the key's size says nothing
	earlier *redis.IntCmd // how many keys exist by which the instance is counted in place of this one
}

// telling reports whether a part of an object's keys is worth a look.
func telling(o *model.Object, part string, deadOnly bool) bool {
	switch {
	case deadOnly:
		return keyspace.OwnPart(part) == keyspace.QueueDead
	case belongs(o, QueueFamilies):
		return slices.Contains(keyspace.QueueAnchors, keyspace.OwnPart(part))
	}
	return part == "" || part == "waiters"
}

// ask queues the commands that measure a sighting.
func (k *sighting) ask(ctx context.Context, pipe redis.Pipeliner) {
	command := contents[k.object.Variant.Key].sizeCommand
	if k.part == "waiters" {
		command = "zcard"
	} else if belongs(k.object, QueueFamilies) {
		command = map[string]string{"": "hlen", "dead": "xlen"}[keyspace.OwnPart(k.part)]
	}
	if command != "" {
		k.size = redis.NewIntCmd(ctx, command, k.key)
		_ = pipe.Process(ctx, k.size) // it only queues
	}
	if at := slices.Index(keyspace.QueueAnchors, k.part); at > 0 && k.object.Spread() == 0 {
		keys := []string{k.main}
		for _, part := range keyspace.QueueAnchors[1:at] {
			keys = append(keys, k.main+"/"+part)
		}
		k.earlier = pipe.Exists(ctx, keys...)
	}
}

// counts reports whether the sighting is the one by which its instance is counted.
func (k *sighting) counts() bool {
	if k.object.Spread() > 0 {
		return k.first
	}
	return k.part == "" || k.earlier != nil && k.earlier.Val() == 0
}

// addTo adds a sighting to the totals, and returns what its size says of its instance.
func (k *sighting) addTo(totals *Totals) rowWeight {
	if k.counts() {
		totals.Instances++
	}
	size := 0
	if k.size != nil {
		if size = int(k.size.Val()); k.size.Err() != nil {
			return rowWeight{kind: Unreadable}
		}
	}
	switch part := keyspace.OwnPart(k.part); {
	case part == keyspace.QueueDead:
		totals.Dead += size
	case part == keyspace.QueuePaused:
		if k.partition == 0 { // a pause is in all of them
			totals.Paused++
		}
	case part == "waiters":
		totals.Waiters += size
	case belongs(k.object, QueueFamilies):
		totals.Messages += size
	default:
		totals.Entries += size
	}
	return rowWeight{load: int64(size)}
}

// weigh reads the instances that can be in trouble, since no size shows a long hold, an old backlog or
// a blocked limiter. It returns their weights by main key.
func (f *Search) weigh(ctx context.Context, sightings []sighting) (map[string]rowWeight, error) {
	var rows []Row
	for _, k := range sightings {
		if !f.deadOnly && k.counts() && (k.object.Variant.Family != model.Collections || k.first) {
			rows = append(rows, Row{Target: instanceOf(k.object, k.values)})
		}
	}
	err := f.readRows(ctx, rows)
	weights := map[string]rowWeight{}
	for _, row := range rows {
		weights[row.Key] = row.weight()
	}
	return weights, err
}

// count adds some sightings to what has been found.
func (f *Search) count(ctx context.Context, sightings []sighting) error {
	f.locked(func() {
		for i, k := range sightings {
			if seen := f.found[k.object].spread; k.object.Spread() > 0 && !seen[k.main] {
				seen[k.main], sightings[i].first = true, true
			}
		}
	})
	pipe := f.rdb.Pipeline()
	for i := range sightings {
		sightings[i].ask(ctx, pipe)
	}
	if _, err := pipe.Exec(ctx); err != nil && !isReply(err) {
		return err
	}
	weights, err := f.weigh(ctx, sightings)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, k := range sightings {
		c := f.found[k.object]
		if _, again := c.kept[k.main]; again && (k.object.Variant.Quorum || k.object.Variant.Family == model.Broadcasts) {
			continue // several servers have it
		}
		weight := k.addTo(&c.totals)
		if read, ok := weights[k.main]; ok {
			weight = read
		}
		c.keep(candidate{k.main, k.values, weight})
		if len(c.kept) >= 2*Ranked && !f.deadOnly {
			c.trim()
		}
	}
	return nil
}

// A census is what a search knows of one object.
type census struct {
	totals  Totals
	refusal string               // why it could not be searched for
	kept    map[string]candidate // by main key
	spread  map[string]bool      // the main keys of the instances that are spread, which have no one key to be counted by
	floor   *candidate           // the last that the latest trim kept
	ranked  []candidate          // once the search has ended
}

type candidate struct {
	main   string
	values []string
	weight rowWeight
}

func newCensus() *census { return &census{kept: map[string]candidate{}, spread: map[string]bool{}} }

func compareCandidates(a, b candidate) int {
	if a.weight != b.weight {
		return a.weight.compare(b.weight)
	}
	return slices.CompareFunc(a.values, b.values, compareNatural)
}

func (c *census) keep(next candidate) {
	old, known := c.kept[next.main]
	if (c.floor == nil || compareCandidates(next, *c.floor) <= 0) && (!known || compareCandidates(next, old) < 0) {
		c.kept[next.main] = next
	}
}

func (c *census) trim() {
	all := c.worst()
	for _, dropped := range all[Ranked:] {
		delete(c.kept, dropped.main)
	}
	c.floor = &all[Ranked-1]
}

// worst returns the instances that were kept, the worst first.
func (c *census) worst() []candidate {
	if c.ranked != nil {
		return c.ranked
	}
	return slices.SortedFunc(maps.Values(c.kept), compareCandidates)
}

// rank settles the order of the instances that were kept.
func (c *census) rank(page int) {
	all := c.worst()
	c.ranked, c.kept = all[:min(len(all), max(Ranked, page))], nil
}
