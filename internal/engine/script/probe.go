package script

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
)

// Which keys one script may touch.
const (
	unprobed = iota
	doubtful // one slot, until a probe gives a clear answer
	anySlots
	oneSlot
)

// probeKeys is so many that two servers behind a proxy are all but certain to get some each.
const probeKeys = 32

//go:embed lua/probe.lua
var probeScript string

// Sharded reports whether the server is known to be several, so that no script may cross slots. It may have to wait for the first probe.
func (s *Sender) Sharded(ctx context.Context) (bool, error) {
	if s.layout.Load() == unprobed {
		// Any write waits for the probe, and this one finds nothing to change.
		if _, err := s.Do(ctx, Run(Step{trimRecordOp, []string{s.absentKey(0)}, []any{firstSequence, 1}})); err != nil && !isReply(err) {
			return false, err
		}
	}
	return s.layout.Load() == oneSlot, nil
}

// splits reports whether a call must be kept apart from those of other slots. A write that is framed
// before the first probe waits for it, and is framed again if need be.
func splits(layout int32, c *Call) bool {
	return layout != anySlots && (layout != unprobed || !c.writes())
}

// crossSlot is the error of a call whose keys one script may not touch.
func (s *Sender) crossSlot(layout int32) error {
	if layout == doubtful {
		return fmt.Errorf("%w (the server may be one, but it refused or evicted the keys %s:v1:probe:* that would show it)", ErrCrossSlot, s.Prefix)
	}
	return ErrCrossSlot
}

// probe finds out whether one address hides several servers. Some services then answer CROSSSLOT, but some
// proxies run the whole script on the server of its first key.
func (s *Sender) probe(n *node) error {
	if s.layout.Load() == oneSlot {
		return nil
	}
	ctx, id := s.attempts.Load(), s.probes.Add(1)
	args, cmds := []any{"eval", probeScript, probeKeys}, make([]redis.Cmder, 1, 1+probeKeys)
	for i := range probeKeys {
		key := keyspace.Probe(s.Prefix, s.ClientID, id, i)
		args, cmds = append(args, key), append(cmds, redis.NewIntCmd(ctx, "del", key))
	}
	cmds[0] = redis.NewIntCmd(ctx, args...)
	err := s.ask(n, cmds...)
	crossed := codeOf(err) == "CROSSSLOT"
	if !crossed && isFinal(err) { // a user who may only read can still meet that refusal
		crossed = codeOf(s.ask(n, redis.NewIntCmd(ctx, append([]any{"exists"}, args[3:]...)...))) == "CROSSSLOT"
	}
	switch {
	case crossed:
		s.layout.Store(oneSlot)
	case err != nil && !isFinal(err):
		return err
	case err != nil:
		s.layout.CompareAndSwap(unprobed, doubtful)
	case !slices.ContainsFunc(cmds[1:], func(del redis.Cmder) bool { return del.(*redis.IntCmd).Val() == 0 }):
		_ = s.layout.CompareAndSwap(unprobed, anySlots) || s.layout.CompareAndSwap(doubtful, anySlots)
	case n.mayEvict.Load(): // the keys may have been evicted
		s.layout.CompareAndSwap(unprobed, doubtful)
	default:
		s.layout.Store(oneSlot)
	}
	return nil
}
