package oncall

import (
	"context"
	_ "embed"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/model"
)

// An Entry is one of the values that an object holds.
type Entry struct {
	Key   *Value    `json:"key,omitzero"` // in a map, or the index in a list
	Value Value     `json:"value"`
	TTL   Millis    `json:"ttl_ms,omitzero"`
	At    []float64 `json:"lat_lon,omitzero"`
	Score *Value    `json:"score,omitzero"`
	Rank  int       `json:"rank,omitzero"`

	Item string `json:"-"` // looks it up, where that can be done
}

// Handles read whole values, and Map.All deletes the expired entries that it meets. So pages have a
// script of their own.
//
//go:embed lua/page.lua
var pageSource string

var pageScript = redis.NewScript(pageSource)

// pageRuns bounds the script runs for a page of values that are cut short. Huge values make it a short one.
const pageRuns = 4

func (s *Session) readEntries(ctx context.Context, t Target, r *Row, page Page) error {
	d := r.Data
	d.Next = page.At
	for runs := 0; runs == 0 || d.Next != "" && len(d.Entries) < page.Limit && (runs < pageRuns || page.CutAt == 0); runs++ {
		some, err := s.runPages(ctx, t.Object, r.Key, Page{At: d.Next, Limit: page.Limit - len(d.Entries), CutAt: page.CutAt})
		if err != nil {
			return err
		}
		d.Entries, d.Next, d.Moved = append(d.Entries, some.Entries...), some.Next, d.Moved || some.Moved
	}
	if kind := t.Object.Variant.Key; kind == keyspace.Map || kind == keyspace.Set {
		slices.SortFunc(d.Entries, func(a, b Entry) int { return compareNatural(a.Item, b.Item) })
	}
	return nil
}

// readEntry looks up the target's item.
func (s *Session) readEntry(ctx context.Context, t Target, r *Row, page Page) error {
	name, err := storedForm(nameType(t.Object), *t.Item)
	if err != nil {
		return err
	}
	if !isJSON(nameType(t.Object), name) {
		key := partitionKey(t.Object, r.Key, keyspace.PartitionOf(name, max(t.Object.Spread(), 1)))
		found, err := s.runPage(ctx, t.Object, key, page, name)
		r.Data.Entries = found.Entries
		return err
	}
	some, wanted := Data{}, normalJSON(name)
	for looked := 0; looked == 0 || some.Next != "" && looked < s.config.ScanLimit; looked += scanPage {
		if some, err = s.runPages(ctx, t.Object, r.Key, Page{At: some.Next, Limit: scanPage, CutAt: page.CutAt}); err != nil {
			return err
		}
		if i := slices.IndexFunc(some.Entries, func(e Entry) bool { return normalJSON(e.Item) == wanted }); i >= 0 {
			r.Data.Entries = some.Entries[i : i+1]
			break
		}
	}
	return nil
}

// nameType is the type of a map's keys, or of the members of another collection.
func nameType(o *model.Object) *model.Type {
	if o.Key != nil {
		return o.Key
	}
	return o.Value
}

// runPages is runPage for a whole instance. It goes through one partition after the other, and its place
// is the number of a partition, a space and the place in that one.
func (s *Session) runPages(ctx context.Context, o *model.Object, key string, page Page) (d Data, _ error) {
	if o.Spread() == 0 {
		return s.runPage(ctx, o, key, page)
	}
	first, at, _ := strings.Cut(page.At, " ")
	for i := max(int(number(first)), 0); i < o.Spread(); i, at = i+1, "" {
		if len(d.Entries) >= page.Limit {
			d.Next = strconv.Itoa(i) + " "
			break
		}
		some, err := s.runPage(ctx, o, partitionKey(o, key, i), Page{At: at, Limit: page.Limit - len(d.Entries), CutAt: page.CutAt})
		if d.Entries, d.Moved = append(d.Entries, some.Entries...), d.Moved || some.Moved; err != nil || some.Next != "" {
			d.Next = strconv.Itoa(i) + " " + some.Next
			return d, err
		}
	}
	return d, nil
}

func (s *Session) runPage(ctx context.Context, o *model.Object, key string, page Page, wanted ...any) (d Data, _ error) {
	layout := o.Variant.Key
	if o.Score != nil {
		if layout = "highest"; o.Lowest {
			layout = "lowest"
		}
	}
	args := append([]any{layout, page.At, page.Limit, page.CutAt}, wanted...)
	reply, err := pageScript.Run(ctx, s.rdb, []string{key, key + "/expiry"}, args...).StringSlice()
	if err != nil {
		return d, err
	}
	d.Next, d.Moved = reply[0], reply[1] != ""
	for fields := range slices.Chunk(reply[2:], 6) {
		d.Entries = append(d.Entries, parseEntry(o, fields))
	}
	return d, nil
}

// parseEntry reads the six fields that page.lua gives for an entry.
func parseEntry(o *model.Object, fields []string) (e Entry) {
	name, value := []byte(fields[0]), []byte(fields[2])
	nameSize, valueSize, first, second := int(number(fields[1])), int(number(fields[3])), number(fields[4]), number(fields[5])
	if o.Variant.Key == keyspace.List {
		return Entry{Key: new(encode(int(number(fields[0])))), Value: decodeStart(o, value, valueSize)}
	}
	if e.Value = decodeStart(holding(nameType(o), model.Codec{}), name, nameSize); nameSize == len(name) {
		e.Item = spell(nameType(o), fields[0])
	}
	switch {
	case o.Variant.Key == keyspace.Map:
		e.Key, e.Value, e.TTL = new(e.Value), decodeStart(o, value, valueSize), Millis(first)*Millis(time.Millisecond)
	case o.Variant.Key == keyspace.Geo:
		e.At = []float64{first, second}
	case o.Score != nil:
		if e.Score, e.Rank = new(encode(forJSON(first))), int(second); first == math.Trunc(first) && math.Abs(first) < 1<<53 {
			e.Score = new(encode(int64(first)))
		}
	}
	return e
}

// number reads a number from a reply, or gives zero for an empty field.
func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}

// EntryNames says what the Key and the Value of an object's entries are.
func EntryNames(o *model.Object) (key, value string) {
	switch o.Variant.Key {
	case keyspace.List:
		return "index", "value"
	case keyspace.Bitmap:
		return "", "offset"
	}
	return "key", "value"
}
