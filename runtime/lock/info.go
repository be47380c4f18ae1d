package lock

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/rgen/rgen/internal/engine/script"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// Info is the state of a lock at one moment.
type Info struct {
	Holds   int      // counting each re-entry; zero if the lock is free
	Holders []Holder // the first 100 of them
	Waiters int
}

// Holder describes one hold.
type Holder struct {
	Host      string
	PID       int
	Since     time.Time // on Redis's clock
	LeaseLeft time.Duration
	Token     int64
	Permits   int    // of a semaphore; otherwise 1
	Reader    bool   // of a read-write lock
	Owner     string // of a Redisson lock: its client's id and its thread's
}

func (f *fairLock) info(ctx context.Context) (Info, error) {
	info, _, err := f.describe(ctx, "Info")
	return info, err
}

// describe also returns the weight of all holds.
func (f *fairLock) describe(ctx context.Context, verb string) (info Info, used int, err error) {
	reply, err := f.obj.Run(ctx, verb, script.Step{Op: infoOp, Keys: f.keys()}, nil)
	if err != nil {
		return Info{}, 0, err
	}
	fields := script.Fields(reply)
	info = Info{Holds: int(script.Int(fields[0])), Waiters: int(script.Int(fields[2]))}
	for holder := range slices.Chunk(fields[3:], 4) {
		info.Holders = append(info.Holders, parseHolder(f.obj.Kind, holder))
	}
	slices.SortStableFunc(info.Holders, func(a, b Holder) int { return a.Since.Compare(b.Since) })
	return info, int(script.Int(fields[1])), nil
}

// parseHolder reads token, since, lease left and terms.
func parseHolder(kind string, fields []string) Holder {
	var terms [4]string
	copy(terms[:], strings.SplitN(fields[3], " ", len(terms)))
	h := Holder{
		Host:      terms[3],
		PID:       int(script.Int(terms[2])),
		Since:     time.UnixMilli(script.Int(fields[1])).UTC(),
		LeaseLeft: millis(fields[2]),
		Token:     script.Int(fields[0]),
		Permits:   1,
		Reader:    kind == keyspace.RWLock && terms[0] == "1",
	}
	if kind == keyspace.Semaphore {
		h.Permits = int(script.Int(terms[0]))
	}
	return h
}

// millis reads a number of milliseconds from a reply.
func millis(text string) time.Duration { return time.Duration(script.Int(text)) * time.Millisecond }

// force evicts the present holders, a hundred at a time, and none that enter meanwhile. Holders
// change places between pages, so it goes over them until it finds none.
func (f *fairLock) force(ctx context.Context) (evicted bool, err error) {
	err = f.obj.Do(ctx, "ForceUnlock", func(ctx context.Context) error {
		found := false
		for args := []any{"0"}; ; {
			reply, err := f.obj.Send(ctx, script.Run(script.Step{Op: forceOp, Keys: f.keys(), Args: args}))
			if err != nil {
				return err
			}
			fields := strings.Fields(reply)
			found = found || fields[0] != "0"
			evicted = evicted || found
			skip := fields[2]
			if skip == "-1" {
				if !found || args[0] == "0" {
					return nil
				}
				skip, found = "0", false
			}
			args = []any{skip, fields[1]}
		}
	})
	return evicted, err
}
