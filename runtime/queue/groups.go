package queue

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/rgen/rgen/internal/engine/core"
	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

const (
	maxGroups    = 100
	maxGroupSize = 512

	// maxKnownTopics bounds what a client remembers. A topic it has forgotten costs a round trip.
	maxKnownTopics = 1024
)

var errLongGroup = fmt.Errorf("%w: a group's name has at most %d bytes", core.ErrTooLarge, maxGroupSize)

// targets are the queues that an offer goes to, as far as the client knows. The script checks that.
type targets struct {
	narrow, wide []string // the keys of each queue, up to its state or all, then any registry
	groups       string   // as the registry spells them: escaped, each followed by a comma; see also withRegistry
	names        []string
}

func (t targets) count() int { return len(t.narrow) / upToState }

// knownTopics is what one client last learnt of its topics' groups.
type knownTopics struct {
	mu    sync.RWMutex
	byKey map[string]targets
}

func (e *engine) known() *knownTopics {
	return core.Attach(e.obj.Client, func() *knownTopics { return &knownTopics{byKey: map[string]targets{}} })
}

func (e *engine) registry() string { return e.obj.Key + "/groups" }

func groupToken(name string) string { return keyspace.Escape(name) }

func parseGroups(registry string) []string {
	var names []string
	for token, rest, ok := strings.Cut(registry, ","); ok; token, rest, ok = strings.Cut(rest, ",") {
		name, _ := url.QueryUnescape(token) // only groupToken writes there
		names = append(names, name)
	}
	return names
}

// groupKey returns the main key of a group's queue. That of the default group is the topic's own,
// so that a topic with no other group is stored just like a queue.
func (e *engine) groupKey(name string) string {
	if name == "" {
		return e.obj.Key
	}
	return e.obj.Key + "/group:" + groupToken(name)
}

func (e *engine) queueOf(name string) *engine {
	q := &engine{obj: e.obj, settings: e.settings, name: e.name, suffix: e.suffix, placer: e.placer}
	if e.topic {
		q.parent, q.group = e, name
	}
	if q.obj.Key = e.groupKey(name); name != "" {
		q.obj.Name, q.obj.Group = e.obj.Name+"/"+name, name
	}
	q.keys = keysOf(q.obj.Key)
	if len(name) > maxGroupSize {
		q.obj.Key, q.obj.Err = e.obj.Key, errLongGroup
	}
	return q
}

// enrol answers a claim that found its group unregistered. One from the schema is registered, as
// its publishers may have an older schema, or none.
func (e *engine) enrol(ctx context.Context) error {
	if !slices.Contains(e.parent.groups, e.group) {
		return ErrNoGroup
	}
	return e.parent.addGroup(ctx, e.group)
}

// register makes sure that a group from the schema is registered.
func (e *engine) register(ctx context.Context) error {
	if e.parent == nil || !slices.Contains(e.parent.groups, e.group) {
		return nil
	}
	return e.parent.addGroup(ctx, e.group)
}

// targets returns where to offer. For a topic it first registers the schema's groups, if need be.
func (e *engine) targets(ctx context.Context) (targets, error) {
	if !e.topic {
		var to targets
		to.narrow, to.groups = e.withRegistry(e.keys[:upToState])
		to.wide, _ = e.withRegistry(e.keys)
		if e.unregistered.Swap(false) {
			return to, e.register(ctx)
		}
		return to, nil
	}
	known := e.known()
	known.mu.RLock()
	to, ok := known.byKey[e.obj.Key]
	known.mu.RUnlock()
	if !ok {
		var guess strings.Builder
		for _, name := range e.groups {
			guess.WriteString(groupToken(name) + ",")
		}
		to = e.learn(guess.String())
	}
	for _, name := range e.groups {
		if !slices.Contains(to.names, name) {
			var err error
			if to, err = e.join(ctx, name); err != nil {
				return to, fmt.Errorf("register group %q: %w", name, err)
			}
		}
	}
	return to, nil
}

// learn remembers what a topic's registry says.
func (e *engine) learn(registry string) targets {
	to := targets{groups: registry, names: parseGroups(registry)}
	names := to.names
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		keys := keysOf(e.groupKey(name))
		to.narrow, to.wide = append(to.narrow, keys[:upToState]...), append(to.wide, keys...)
	}
	to.narrow, to.wide = append(to.narrow, e.registry()), append(to.wide, e.registry())

	known := e.known()
	known.mu.Lock()
	defer known.mu.Unlock()
	for key := range known.byKey {
		if len(known.byKey) < maxKnownTopics {
			break
		}
		delete(known.byKey, key)
	}
	known.byKey[e.obj.Key] = to
	return to
}

func (e *engine) explainOffer(reason script.Refusal) error {
	if reason == "no group" && slices.Contains(e.parent.groups, e.group) {
		e.unregistered.Store(true)
		return fmt.Errorf("its groups %w", core.ErrStale)
	}
	if registry, stale := strings.CutPrefix(string(reason), "groups "); stale {
		e.learn(registry)
		return fmt.Errorf("its groups %w", core.ErrStale)
	}
	return explained(reason)
}

// addGroup registers a group after those of the schema, so that it cannot take their messages.
func (e *engine) addGroup(ctx context.Context, name string) error {
	for _, name := range append(slices.Clip(e.groups), name) {
		if _, err := e.join(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (e *engine) join(ctx context.Context, name string) (targets, error) {
	if len(name) > maxGroupSize {
		return targets{}, errLongGroup
	}
	keys := slices.Concat([]string{e.registry()}, e.keys, keysOf(e.groupKey(name)))
	registry, err := e.obj.Send(ctx, write(joinOp, keys, groupToken(name), maxGroups))
	if _, refused := core.Refused(err); refused {
		err = fmt.Errorf("%w: a topic has at most %d groups", core.ErrTooLarge, maxGroups)
	}
	if err != nil {
		return targets{}, err
	}
	return e.learn(registry), nil
}
