package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/breaking"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/internal/tool/oncall"
)

const (
	// heldKind starts the kind of a key that has been taken.
	heldKind = "moving-"
	idleKind = "idle"

	markerPart = "migration"
)

// objectID is what keys say of an object.
type objectID struct{ kind, name string }

func idOf(o *model.Object) objectID { return objectID{o.Variant.Key, o.Name} }

// A change is an object whose keys differ between the layouts.
type change struct {
	path, kind string
	was, is    *model.Object
}

// reroutes reports whether the contents of the object's keys have to be sorted anew.
func (c *change) reroutes() bool { return c.was.Spread() != c.is.Spread() }

// compare finds the changes. An object of the old schema that has none is listed with nil.
func (r *run) compare() error {
	r.changes = map[objectID]*change{}
	objects := map[objectID]*model.Object{}
	for _, o := range r.To.Schema.Objects {
		objects[idOf(o)] = o
	}
	for _, was := range r.From.Schema.Objects {
		is := objects[idOf(was)]
		r.changes[idOf(was)] = nil
		switch _, foreign := was.Settings["redis_key"]; {
		case foreign || was.Variant.Quorum || was.Variant.Family == model.Broadcasts: // these store nothing that outlasts a lease
		case is == nil:
			r.skipped = append(r.skipped, was.Path()+" is not in the new schema")
		case !slices.Equal(slices.Sorted(slices.Values(was.ParamNames())), slices.Sorted(slices.Values(is.ParamNames()))):
			r.skipped = append(r.skipped, was.Path()+" has other params in the new schema")
		case r.From.Prefix == r.To.Prefix && was.Slot == is.Slot && was.SlotBy == is.SlotBy && was.Partitions == is.Partitions:
		case is.Spread() > 0 && !breaking.SameRouting(was, is):
			return fmt.Errorf("%s: the field that sends its messages to their partitions has changed; make that a change of its own", is.Path())
		default:
			r.changes[idOf(was)] = &change{is.Path(), is.Variant.Key, was, is}
		}
	}
	return nil
}

// changeOf returns the change of an object, or nil. Watermill's topics need not be in the schema, and follow its prefix.
func (r *run) changeOf(id objectID) *change {
	c, declared := r.changes[id]
	if !declared && id.kind == keyspace.Queue && r.From.Prefix != r.To.Prefix {
		o := &model.Object{Name: id.name}
		c = &change{"topics outside the schema", id.kind, o, o}
	}
	return c
}

// A place is where a key stands among those of its instance.
type place struct {
	partition int
	part      string
}

// A home is the keys of an instance in one layout.
type home struct {
	main   string // as it would be if the instance were not spread
	spread int
}

func (h home) key(at place) string {
	key := h.main
	if h.spread > 0 {
		key = keyspace.PartitionKey(key, at.partition, h.spread)
	}
	if at.part != "" {
		key += "/" + at.part
	}
	return key
}

// has returns the place of a key with some part, if it is one of the home's.
func (h home) has(key, part string) (place, bool) {
	at := place{part: part}
	if h.spread > 0 {
		at.partition = keyspace.PartitionIn(key)
	}
	return at, h.key(at) == key
}

// An instance is one that has keys in Redis, and whose object has changed.
type instance struct {
	*change
	label          string
	from, held, to home

	old, taken map[place]stored // the keys that it has in from and in held
	arrived    bool             // it has keys in to
	marked     bool             // an earlier run has begun to move it
	consumers  [2]bool          // wait at from, and at to

	// Once it has been prepared:
	moves   bool
	stage   string
	sources map[place]stored // these are no longer in old
}

func (in *instance) marker() string { return in.held.main + "/" + markerPart }

// dropShared forgets the old keys that are new keys too, as one partition of a spread object can be.
func (in *instance) dropShared() {
	maps.DeleteFunc(in.old, func(at place, s stored) bool {
		_, shared := in.to.has(s.key, at.part)
		return shared
	})
}

// survey finds the instances, in the order of their objects.
func (r *run) survey(ctx context.Context) ([]*instance, error) {
	primaries, err := r.Redis.Primaries(ctx)
	if err != nil {
		return nil, err
	}
	before, err := slotsOf(ctx, primaries)
	if err != nil {
		return nil, err
	}
	found := map[objectID]*instance{} // by kind and label
	for _, prefix := range slices.Compact([]string{r.From.Prefix, r.To.Prefix}) {
		for _, node := range primaries {
			keys := node.Client.Scan(ctx, 0, keyspace.Pattern(prefix, "*"), 1000).Iterator()
			for key := range keys.Vals(ctx) {
				r.sort(found, prefix, key)
			}
			if err := keys.Err(); err != nil {
				return nil, fmt.Errorf("searching %s for keys: %w", node.Address, err)
			}
		}
	}
	if after, err := slotsOf(ctx, primaries); err != nil || after != before || strings.Contains(after, "[") {
		return nil, cmp.Or(err, errResharding)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b *instance) int {
		return cmp.Or(strings.Compare(a.path, b.path), strings.Compare(a.label, b.label))
	}), nil
}

var errResharding = errors.New("slots of the Cluster are moving, so a search could miss keys; run it again once they have moved")

// slotsOf returns what each primary says of its own slots, where one that is moving stands in brackets. A server
// that is no Cluster's, or will not tell, says nothing.
func slotsOf(ctx context.Context, primaries []oncall.Server) (slots string, _ error) {
	for _, node := range primaries {
		nodes, err := node.Client.ClusterNodes(ctx).Result()
		if _, refused := errors.AsType[redis.Error](err); err != nil && !refused {
			return "", err
		}
		for line := range strings.Lines(nodes) {
			if fields := strings.Fields(line); len(fields) > 8 && strings.Contains(fields[2], "myself") {
				slots += fmt.Sprintln(fields[0], strings.Join(fields[8:], " "))
			}
		}
	}
	return slots, nil
}

// sort adds a key to its instance, if it has one.
func (r *run) sort(found map[objectID]*instance, prefix, key string) {
	spelt := keyspace.KindOf(key)
	name, part, ok := keyspace.Parse(prefix, spelt, key)
	kind := strings.TrimPrefix(spelt, heldKind)
	if spelt == idleKind {
		kind, key = keyspace.Queue, strings.Replace(key, idleKind+":{", keyspace.Queue+":{", 1)
	}
	c := r.changeOf(objectID{kind, name.Object})
	if !ok || c == nil {
		return
	}
	id := objectID{kind, name.Label()}
	in := found[id]
	if in == nil {
		homeOf := func(o *model.Object, prefix, kind string) home {
			return home{o.KeyName(name.Params).Key(prefix, kind), o.Spread()}
		}
		in = &instance{
			change: c, label: id.name, old: map[place]stored{}, taken: map[place]stored{},
			from: homeOf(c.was, r.From.Prefix, kind), held: homeOf(c.was, r.From.Prefix, heldKind+kind), to: homeOf(c.is, r.To.Prefix, kind),
		}
		if in.from == in.to {
			return
		}
		found[id] = in
	}
	at, isOld := in.from.has(key, part)
	_, isNew := in.to.has(key, part)
	switch heldAt, isHeld := in.held.has(key, part); {
	case spelt == idleKind:
		in.consumers = [2]bool{in.consumers[0] || isOld, in.consumers[1] || isNew}
	case key == in.marker():
		in.marked = true
	case isHeld:
		in.taken[heldAt] = stored{key: key, place: heldAt}
	case isOld:
		in.old[at] = stored{key: key, place: at}
	case isNew:
		in.arrived = true
	}
}
