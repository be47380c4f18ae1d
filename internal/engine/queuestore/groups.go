package queuestore

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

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

var (
	joinOp  = script.Load(lua, "topic_join", script.Writes).Unguarded()
	leaveOp = script.Load(lua, "topic_leave", script.WritesWhenFull)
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

func (q *Queue) known() *knownTopics {
	return core.Attach(q.Object.Client, func() *knownTopics { return &knownTopics{byKey: map[string]targets{}} })
}

func (q *Queue) registry() string { return q.Object.Key + "/" + keyspace.TopicGroups }

func groupToken(name string) string { return keyspace.Escape(name) }

func parseGroups(registry string) []string {
	var names []string
	for token, rest, ok := strings.Cut(registry, ","); ok; token, rest, ok = strings.Cut(rest, ",") {
		name, _ := url.QueryUnescape(token) // only groupToken writes there
		names = append(names, name)
	}
	return names
}

// Group returns the queue of a topic's group.
func (q *Queue) Group(name string) *Queue {
	group := &Queue{Definition: q.Definition, Object: q.Object, name: q.name, parent: q, group: name}
	if group.Object.Key = keyspace.GroupKey(q.Object.Key, name); name != "" {
		group.Object.Name, group.Object.Group = q.Object.Name+"/"+name, name
	}
	group.keys = keysOf(group.Object.Key)
	if len(name) > maxGroupSize {
		group.Object.Key, group.Object.Err = q.Object.Key, errLongGroup
	}
	return group
}

// RegisteredGroups returns a topic's groups, in the order they joined.
func (q *Queue) RegisteredGroups(ctx context.Context) ([]string, error) {
	cmd := redis.NewStringCmd(ctx, "get", q.registry())
	if err := q.Object.Read(ctx, "Groups", cmd); err != nil {
		return nil, err
	}
	return parseGroups(cmd.Val()), nil
}

// DeleteGroup returns the step that removes a group with all its messages. See Found.
func (q *Queue) DeleteGroup(name string) script.Step {
	return step(leaveOp, append([]string{q.registry()}, q.Group(name).keys...), groupToken(name))
}

// enrol answers a claim that found its group unregistered. One from the schema is registered, as
// its publishers may have an older schema, or none.
func (q *Queue) enrol(ctx context.Context) error {
	if !slices.Contains(q.parent.Groups, q.group) {
		return ErrNoGroup
	}
	return q.parent.AddGroup(ctx, q.group)
}

// register makes sure that a group from the schema is registered.
func (q *Queue) register(ctx context.Context) error {
	if q.parent == nil || !slices.Contains(q.parent.Groups, q.group) {
		return nil
	}
	return q.parent.AddGroup(ctx, q.group)
}

// targets returns where to offer. For a topic it first registers the schema's groups, if need be.
func (q *Queue) targets(ctx context.Context) (targets, error) {
	if !q.Topic || q.parent != nil {
		var to targets
		to.narrow, to.groups = q.withRegistry(q.keys[:upToState])
		to.wide, _ = q.withRegistry(q.keys)
		if q.unregistered.Swap(false) {
			return to, q.register(ctx)
		}
		return to, nil
	}
	known := q.known()
	known.mu.RLock()
	to, ok := known.byKey[q.Object.Key]
	known.mu.RUnlock()
	if !ok {
		var guess strings.Builder
		for _, name := range q.Groups {
			guess.WriteString(groupToken(name) + ",")
		}
		to = q.learn(guess.String())
	}
	for _, name := range q.Groups {
		if !slices.Contains(to.names, name) {
			var err error
			if to, err = q.join(ctx, name); err != nil {
				return to, fmt.Errorf("register group %q: %w", name, err)
			}
		}
	}
	return to, nil
}

// learn remembers what a topic's registry says.
func (q *Queue) learn(registry string) targets {
	to := targets{groups: registry, names: parseGroups(registry)}
	names := to.names
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		keys := keysOf(keyspace.GroupKey(q.Object.Key, name))
		to.narrow, to.wide = append(to.narrow, keys[:upToState]...), append(to.wide, keys...)
	}
	to.narrow, to.wide = append(to.narrow, q.registry()), append(to.wide, q.registry())

	known := q.known()
	known.mu.Lock()
	defer known.mu.Unlock()
	for key := range known.byKey {
		if len(known.byKey) < maxKnownTopics {
			break
		}
		delete(known.byKey, key)
	}
	known.byKey[q.Object.Key] = to
	return to
}

func (q *Queue) explainOffer(reason script.Refusal) error {
	if reason == "no group" && slices.Contains(q.parent.Groups, q.group) {
		q.unregistered.Store(true)
		return fmt.Errorf("its groups %w", core.ErrStale)
	}
	if registry, stale := strings.CutPrefix(string(reason), "groups "); stale {
		q.learn(registry)
		return fmt.Errorf("its groups %w", core.ErrStale)
	}
	return Explain(reason)
}

// AddGroup registers a group after those of the schema, so that it cannot take their messages.
func (q *Queue) AddGroup(ctx context.Context, name string) error {
	for _, name := range append(slices.Clip(q.Groups), name) {
		if _, err := q.join(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) join(ctx context.Context, name string) (targets, error) {
	if len(name) > maxGroupSize {
		return targets{}, errLongGroup
	}
	keys := slices.Concat([]string{q.registry()}, q.keys, keysOf(keyspace.GroupKey(q.Object.Key, name)))
	registry, err := q.Object.Send(ctx, script.Run(step(joinOp, keys, groupToken(name), maxGroups)))
	if _, refused := core.Refused(err); refused {
		err = fmt.Errorf("%w: a topic has at most %d groups", core.ErrTooLarge, maxGroups)
	}
	if err != nil {
		return targets{}, err
	}
	return q.learn(registry), nil
}
