package oncall

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/internal/tool/model"
)

// scanPage is how many keys one SCAN looks at.
const scanPage = 1000

// Ranked is how many instances of an object a search keeps.
const Ranked = 1000

// A Search finds the instances that some targets include, at most one target for each object. Its
// memory does not grow with their number. What it has found can be reported while it runs.
type Search struct {
	*Session
	targets  []Target
	deadOnly bool // it keeps every queue that has dead letters, and no other

	mu      sync.Mutex
	found   map[*model.Object]*census
	scanned int
	stopped bool // at the scan limit
	done    bool
}

// NewSearch returns a search for those of the targets that leave params open.
func (s *Session) NewSearch(targets ...Target) *Search {
	return s.newSearch(slices.DeleteFunc(slices.Clone(targets), Target.Complete))
}

func (s *Session) newSearch(targets []Target) *Search {
	f := &Search{Session: s, targets: targets, found: map[*model.Object]*census{}}
	for _, t := range targets {
		f.found[t.Object] = newCensus()
	}
	return f
}

// Run searches, and keeps the worst instances of each object, at least enough for a page.
func (f *Search) Run(ctx context.Context, page int) error {
	if err := f.findAll(ctx); err != nil {
		return f.explain(err)
	}
	f.locked(func() {
		for _, c := range f.found {
			c.rank(page)
		}
		f.done = true
	})
	return nil
}

func (f *Search) locked(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *Search) findAll(ctx context.Context) error {
	var stored, voted []Target
	for _, t := range f.targets {
		var err error
		switch template, redisson := redissonKey(t.Object); {
		case redisson:
			err = f.scanRedisson(ctx, t, template)
		case t.Object.Variant.Quorum:
			voted = append(voted, t)
		case t.Object.Variant.Family == model.Broadcasts:
			err = f.listChannels(ctx, t)
		default:
			stored = append(stored, t)
		}
		if err := f.noteRefusal(err, t); err != nil {
			return err
		}
	}
	// Any majority has a held lock, so servers that are down are no loss. If too many are, reading
	// the lock says so.
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, server := range f.config.Quorum {
		wg.Go(func() { _ = f.scanOwn(ctx, server, voted) })
	}
	return f.noteRefusal(f.scanOwn(ctx, f.config.Redis, stored), stored...)
}

// noteRefusal keeps a server that will not search, as most proxies will not, from spoiling the rest
// of a report. It returns other errors.
func (f *Search) noteRefusal(err error, targets ...Target) error {
	if !isReply(err) || unreachable(err) {
		return err
	}
	f.locked(func() {
		for _, t := range targets {
			f.found[t.Object].refusal = "the server refuses the search: " + reason(err)
		}
	})
	return nil
}

// scanOwn makes one pass for all targets, since SCAN costs the same whatever it matches.
func (f *Search) scanOwn(ctx context.Context, server Server, targets []Target) error {
	if len(targets) == 0 {
		return nil
	}
	pattern := keyspace.Pattern(f.config.Prefix, "*")
	if o := targets[0].Object; len(targets) == 1 {
		pattern = keyspace.Pattern(f.config.Prefix, o.Variant.Key) + keyspace.Escape(o.Name) + ":*"
	}
	return f.scan(ctx, server, pattern, "", func(keys []string) error {
		var sightings []sighting
		for _, key := range keys {
			if seen, ok := f.identify(targets, key); ok {
				sightings = append(sightings, seen)
			}
		}
		return f.count(ctx, sightings)
	})
}

// identify finds the instance that one of rgen's own keys or channels belongs to.
func (f *Search) identify(targets []Target, key string) (sighting, bool) {
	// A prefix can hold a slash, but no brace.
	_, rest, _ := strings.Cut(key, "{")
	_, part, hasPart := strings.Cut(rest, "/")
	main := key
	if hasPart {
		main = key[:len(key)-len(part)-1]
	}
	var name keyspace.Name
	for _, t := range targets {
		o := t.Object
		if !telling(o, part, f.deadOnly) || !strings.Contains(rest, keyspace.Escape(o.Name)) {
			continue
		}
		var ok bool
		if name, _, ok = keyspace.Parse(f.config.Prefix, o.Variant.Key, main); !ok || name.Object != o.Name {
			continue
		}
		// The key of an older schema may differ in its params or its slot.
		values, ok := valuesOf(o, name.Params)
		whole, partition := o.KeyName(name.Params).Key(f.config.Prefix, o.Variant.Key), 0
		if o.Spread() > 0 {
			partition = keyspace.PartitionIn(main)
		}
		ok = ok && partitionKey(o, whole, partition) == main && t.includes(values)
		return sighting{object: o, values: values, main: whole, key: key, part: part, partition: partition}, ok
	}
	return sighting{}, false
}

// valuesOf puts the params of a key into the schema's order, if they are the schema's.
func valuesOf(o *model.Object, params []keyspace.Param) ([]string, bool) {
	values := make([]string, len(o.Params))
	for i, p := range o.Params {
		at := slices.IndexFunc(params, func(stored keyspace.Param) bool { return stored.Name == p.Name })
		if at < 0 {
			return nil, false
		}
		values[i] = params[at].Value
	}
	return values, len(params) == len(values)
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

func (f *Search) scanRedisson(ctx context.Context, t Target, template string) error {
	o := t.Object
	var placeholders, globs, literals []string
	for _, p := range o.Params {
		placeholders = append(placeholders, regexp.QuoteMeta("{"+p.Name+"}"))
	}
	placeholder := regexp.MustCompile(strings.Join(placeholders, "|"))
	order := placeholder.FindAllString(template, -1)
	for _, text := range placeholder.Split(template, -1) {
		globs, literals = append(globs, globEscaper.Replace(text)), append(literals, regexp.QuoteMeta(text))
	}
	shape := regexp.MustCompile("(?s)^" + strings.Join(literals, "(.*?)") + "$")
	return f.scan(ctx, f.config.Redis, strings.Join(globs, "*"), "hash", func(keys []string) error {
		var sightings []sighting
		for _, key := range keys {
			match, values := shape.FindStringSubmatch(key), make([]string, len(o.Params))
			if match == nil {
				continue
			}
			for i, p := range o.Params {
				// A value of the wrong type stays empty, and so gives another key.
				values[i], _ = storedForm(p.Type, match[1+slices.Index(order, "{"+p.Name+"}")])
			}
			if instanceOf(o, values).key("") == key && t.includes(values) {
				sightings = append(sightings, sighting{object: o, values: values, main: key, key: key})
			}
		}
		return f.count(ctx, sightings)
	})
}

// scan visits the matching keys of every primary, as far as the scan limit goes.
func (f *Search) scan(ctx context.Context, server Server, pattern, keyType string, visit func(keys []string) error) error {
	primaries, err := server.nodes(ctx, false)
	if err != nil {
		return err
	}
	for _, node := range primaries {
		for cursor, left := uint64(0), f.config.ScanLimit; ; {
			var keys []string
			if keys, cursor, err = node.Client.ScanType(ctx, cursor, pattern, int64(min(left, scanPage)), keyType).Result(); err != nil {
				return fmt.Errorf("searching for instances: %w", err)
			}
			if err := visit(keys); err != nil {
				return err
			}
			left -= scanPage
			f.locked(func() { f.scanned, f.stopped = f.scanned+scanPage, f.stopped || cursor != 0 && left <= 0 })
			if cursor == 0 || left <= 0 {
				break
			}
		}
	}
	return nil
}

// listChannels finds the instances of a broadcast topic, which exist only while somebody listens.
func (f *Search) listChannels(ctx context.Context, t Target) error {
	all, err := f.config.Redis.nodes(ctx, true)
	if err != nil {
		return err
	}
	var sightings []sighting
	for _, node := range all {
		channels, err := node.Client.PubSubChannels(ctx, keyspace.Pattern(f.config.Prefix, keyspace.Broadcast)).Result()
		if err != nil && !deadNode(all, err) {
			return fmt.Errorf("searching for instances: %w", err)
		}
		for _, channel := range channels {
			if seen, ok := f.identify([]Target{t}, channel); ok {
				sightings = append(sightings, seen)
			}
		}
	}
	return f.count(ctx, sightings)
}

// resolve returns the one instance that a target stands for.
func (s *Session) resolve(ctx context.Context, t Target) (Target, error) {
	switch {
	case s.lacksQuorum(t):
		return t, fmt.Errorf("a quorum lock needs its servers: give %s", s.config.setting("--quorum URL for each", "Quorum"))
	case !t.Complete():
		return t, t.incomplete()
	case !t.structured():
		return t, nil
	}
	f := s.newSearch([]Target{t})
	if err := f.findAll(ctx); err != nil {
		return t, s.explain(err)
	}
	if found := f.found[t.Object].worst(); len(found) == 1 {
		instance := instanceOf(t.Object, found[0].values)
		instance.Item = t.Item
		return instance, nil
	}
	return t, fmt.Errorf(`found no %s; write the params as "rgen inspect %s" shows them`, t, t.Object.Name)
}
