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

	// historyMark follows the groups in the registry of a topic that has a history.
	historyMark = "@"

	// maxKnownTopics bounds what a client remembers. A topic it has forgotten costs a round trip.
	maxKnownTopics = 1024
)

var (
	joinOp  = script.Load(lua, "topic_join", script.WritesWhenFull).Unguarded() // or a subscriber could not start to drain a full server
	leaveOp = script.Load(lua, "topic_leave", script.WritesWhenFull)
)

var errLongGroup = fmt.Errorf("%w: a group's name has at most %d bytes", core.ErrTooLarge, maxGroupSize)

// targets are the queues that an offer goes to, as far as the client knows. The script checks that.
type targets struct {
	narrow, wide []string // the keys of each queue, up to its state or all, then any registry or history
	groups       string   // the registry, as lua/lib/groups.lua describes it; see also withRegistry
	names        []string
	history      bool
}

// count returns how often each message is stored.
func (t targets) count() int { return max(len(t.names), 1) + flag(t.history) }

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
		shown := name
		if len(q.Groups) > 0 && !slices.Contains(q.Groups, name) {
			shown = undeclaredName // it may come from data
		}
		group.Object.Name, group.Object.Group = q.Object.Name+"/"+shown, shown
	}
	group.keys = keysOf(group.Object.Key)
	if len(name) > maxGroupSize {
		group.Object.Key, group.Object.Err = q.Object.Key, errLongGroup
	}
	return group
}

// RegisteredGroups returns a topic's groups, in the order they joined.
func (q *Queue) RegisteredGroups(ctx context.Context) (names []string, err error) {
	err = q.Object.Do(ctx, "Groups", func(ctx context.Context) error {
		registries, err := across(q, func(p *Queue) (string, error) {
			cmd := redis.NewStringCmd(ctx, "get", p.registry())
			_, err := p.Object.Send(ctx, script.Read(p.Object.Key, cmd))
			return cmd.Val(), err
		})
		for _, registry := range registries {
			for _, name := range parseGroups(registry) {
				if !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// DeleteGroup removes a group with all its messages, and reports whether it was registered.
func (q *Queue) DeleteGroup(ctx context.Context, name string) (bool, error) {
	keys := keysOf(keyspace.GroupKey(q.Object.Key, name))
	return q.Found(ctx, "DeleteGroup", step(leaveOp, append(q.historyKeys(), keys...), groupToken(name)))
}

// enrol answers a claim that found its group unregistered. One from the schema is registered, as
// its publishers may have an older schema, or none.
func (q *Queue) enrol(ctx context.Context) error {
	if !slices.Contains(q.parent.Groups, q.group) {
		return ErrNoGroup
	}
	return q.register(ctx)
}

// register makes sure that a group from the schema is registered.
func (q *Queue) register(ctx context.Context) error {
	if q.parent == nil || !slices.Contains(q.parent.Groups, q.group) {
		return nil
	}
	return q.parent.AddGroup(ctx, q.group, "")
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
		if q.Retain > 0 {
			guess.WriteString(historyMark)
		}
		to = q.learn(guess.String())
	}
	for _, name := range q.Groups {
		if !slices.Contains(to.names, name) {
			var err error
			if to, err = q.join(ctx, name, "", false); err != nil {
				return to, fmt.Errorf("register group %q: %w", name, err)
			}
		}
	}
	if q.Retain > 0 && !to.history {
		return q.beginHistory(ctx)
	}
	return to, nil
}

// learn remembers what a topic's registry says.
func (q *Queue) learn(registry string) targets {
	to := targets{groups: registry, names: parseGroups(registry), history: strings.Contains(registry, historyMark)}
	names := to.names
	if len(names) == 0 {
		names = []string{""}
	}
	for _, name := range names {
		keys := keysOf(keyspace.GroupKey(q.Object.Key, name))
		to.narrow, to.wide = append(to.narrow, keys[:upToState]...), append(to.wide, keys...)
	}
	last := []string{q.registry()}
	if to.history {
		last = q.historyKeys()
	}
	to.narrow, to.wide = append(to.narrow, last...), append(to.wide, last...)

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
func (q *Queue) AddGroup(ctx context.Context, name string, from Start) error {
	if q.Spread() && from != "" && from != FromStart { // no partition gets the group unless all go back that far
		if _, err := across(q, func(p *Queue) (targets, error) { return p.join(ctx, name, from, true) }); err != nil {
			return err
		}
	}
	names := q.Groups
	if !slices.Contains(names, name) {
		names = append(slices.Clip(names), name)
	}
	for _, each := range names {
		start := Start("")
		if each == name {
			start = from
		}
		if _, err := across(q, func(p *Queue) (targets, error) { return p.join(ctx, each, start, false) }); err != nil {
			return err
		}
	}
	return nil
}

// join registers a group in one stored topic, or only checks that it could.
func (q *Queue) join(ctx context.Context, name string, from Start, check bool) (targets, error) {
	if len(name) > maxGroupSize {
		return targets{}, errLongGroup
	}
	settings := q.retaining(q.encoded.wide).flag("check", check)
	if len(q.Groups) == 0 {
		settings = settings.number("opening", script.Millis(opening))
	}
	keys := slices.Concat(q.historyKeys(), q.keys, keysOf(keyspace.GroupKey(q.Object.Key, name)))
	registry, err := q.Object.Send(ctx, script.Run(step(joinOp, keys, string(settings), groupToken(name), maxGroups, string(from))))
	if reason, _ := core.Refused(err); reason == "full" {
		err = fmt.Errorf("%w: a topic has at most %d groups", core.ErrTooLarge, maxGroups)
	}
	if err != nil || check {
		return targets{}, explainStart(err)
	}
	return q.learn(registry), nil
}
