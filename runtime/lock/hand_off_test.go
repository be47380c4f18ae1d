package lock

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/script"
)

// withoutShortcut is the package's Lua, in which hand_off.lua never applies.
type withoutShortcut struct{ fs.FS }

func (w withoutShortcut) Open(name string) (fs.File, error) {
	if name == "lua/lib/hand_off.lua" {
		return fstest.MapFS{name: {Data: []byte("local function plan_hand_off()\nend\nreturn plan_hand_off")}}.Open(name)
	}
	return w.FS.Open(name)
}

// lockServer has one lock, and a clock that only the test moves.
type lockServer struct {
	*miniredis.Miniredis
	sender  *script.Sender
	release *script.Op
}

var lockKeys = []string{"p:v1:lock:{a}", "p:v1:lock:{a}/holders", "p:v1:lock:{a}/waiters"}

func newLockServer(t *testing.T, release *script.Op) *lockServer {
	s := &lockServer{Miniredis: miniredis.RunT(t), release: release}
	rdb := redis.NewClient(&redis.Options{Addr: s.Addr()})
	s.sender = script.NewSender(rdb, script.Config{Prefix: "p", ClientID: "c", RetryFor: time.Minute})
	t.Cleanup(func() { s.sender.Close(); _ = rdb.Close() })
	return s
}

// run returns an operation's outcome, and all that the lock then consists of.
func (s *lockServer) run(ctx context.Context, op *script.Op, args ...any) string {
	reply, err := s.sender.Do(ctx, script.Run(script.Step{Op: op, Keys: lockKeys, Args: args}))
	var out strings.Builder
	fmt.Fprintln(&out, reply, err)
	fields, _ := s.HKeys(lockKeys[0])
	for _, field := range fields {
		fmt.Fprintln(&out, field, s.HGet(lockKeys[0], field))
	}
	for _, key := range lockKeys {
		members, _ := s.SortedSet(key)
		fmt.Fprintln(&out, members, s.TTL(key) > 0)
	}
	return out.String()
}

func TestTheHandOffShortcutAgreesWithTheGeneralPath(t *testing.T) {
	t.Parallel()
	short := newLockServer(t, releaseOp)
	general := newLockServer(t, script.Load(withoutShortcut{lua}, "lock_release", script.WritesWhenFull))
	random, now := rand.New(rand.NewPCG(1, 2)), time.Unix(1_800_000_000, 0)
	var tickets []string
	for i := range 1200 {
		// Mostly the clock moves a little, but it may stand still, step back or outrun places and leases.
		step := []int{1, 1, 1, 1, 2, 2, 5, 5, 0, -3, 20, 80}[random.IntN(12)]
		now = now.Add(time.Duration(step) * time.Millisecond)
		var args []any
		op := acquireOp
		switch kind := random.IntN(10); {
		case len(tickets) < 2 || kind < 4 && len(tickets) < 6:
			terms := []string{"1 1", "2 0", "1 0"}[min(random.IntN(10), 2)]
			tickets = append(tickets, fmt.Sprintf("%016d", i))
			args = []any{60, terms + " 1 host", 100, tickets[len(tickets)-1]}
		case kind == 4:
			op, args = renewPlaceOp, []any{60, 100, tickets[random.IntN(len(tickets))]}
		default:
			which := max(random.IntN(4*len(tickets))-3*len(tickets), 0) // mostly the oldest
			op, args = nil, []any{tickets[which]}
			tickets = slices.Delete(tickets, which, which+1)
		}
		var got [2]string
		for j, s := range []*lockServer{short, general} {
			s.SetTime(now)
			got[j] = s.run(t.Context(), cmp.Or(op, s.release), args...)
		}
		if got[0] != got[1] {
			t.Fatalf("step %d, %v: the shortcut left\n%s\nand the general path\n%s", i, args, got[0], got[1])
		}
	}
	if saved := general.CommandCount() - short.CommandCount(); saved < 100 {
		t.Fatalf("the shortcut saved only %d commands, so it was hardly tried", saved)
	}
}
