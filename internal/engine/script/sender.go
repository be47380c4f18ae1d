package script

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/engine/logs"
	"github.com/rgen/rgen/internal/format/keyspace"
)

// Config is what a Sender needs to know.
type Config struct {
	Prefix        string
	ClientID      string
	RetryFor      time.Duration // how long a failing call is tried again
	Replicas      int           // the fewest replicas that may confirm a write
	ReplicaWait   time.Duration // how long those have
	NoWait        bool          // writes wait for no replica
	AllowEviction bool
	Logger        *logs.Logger // may be nil
	OneSlot       bool         // a script may touch only one slot, whatever the server says
}

// Sender sends the calls of one client to one Redis deployment.
type Sender struct {
	Config
	rdb         redis.UniversalClient
	inner       redis.UniversalClient // rdb without its wrappers
	readTimeout time.Duration
	timesOut    bool         // rdb is known to have that timeout
	cluster     cluster      // nil unless rdb is a cluster client
	layout      atomic.Int32 // which keys one script may touch
	probes      atomic.Int64
	witnessKind atomic.Int32
	held        atomic.Pointer[time.Time] // when a write was last held for a replica
	records     records
	experience  experience

	home   *node                                 // every call; on a cluster, those that come before its map
	nodes  sync.Map                              // address to *node, on a cluster
	bySlot *[keyspace.Slots]atomic.Pointer[node] // where each slot was last sent, on a cluster
	mapped atomic.Bool                           // the cluster client has its map of slots

	pending pending
	work    chan *lanes // to a parked worker
	parked  atomic.Int32
	fastest atomic.Int64 // the shortest round trip so far

	ctx      context.Context // ends on Close
	stop     context.CancelFunc
	attempts atomic.Pointer[interruptible]
}

// NewSender returns a sender that borrows rdb.
func NewSender(rdb redis.UniversalClient, config Config) *Sender {
	s := &Sender{Config: config, rdb: rdb, inner: Unwrap(rdb), timesOut: ReadTimeout(rdb) > 0, home: newNode(), work: make(chan *lanes)}
	s.readTimeout = cmp.Or(ReadTimeout(rdb), defaultReadTimeout+config.ReplicaWait)
	if c, ok := s.inner.(cluster); ok {
		s.cluster, s.bySlot = c, new([keyspace.Slots]atomic.Pointer[node])
	}
	if config.OneSlot || TopologyOf(rdb) != OneServer {
		s.layout.Store(oneSlot)
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.interrupt()
	s.pending.timer = time.AfterFunc(time.Hour, s.sweep)
	s.pending.timer.Stop()
	return s
}

// Do sends a call and waits for its outcome, or until ctx ends.
func (s *Sender) Do(ctx context.Context, c *Call) (string, error) {
	if ctx.Err() != nil {
		return "", Cancelled(ctx)
	}
	s.admit(c.WithValues(ctx), time.Now())
	l := s.lanesOf(c, c.class())
	// go-redis never interrupts a command, so only a caller that cannot be cancelled may send its own.
	if ctx.Done() == nil && s.timesOut && l.class == small && l.enter(s, c.began) {
		if retry := s.attempt(s.frames([]*Call{c})); len(retry) > 0 {
			go s.retry(retry)
		}
		l.exit(s)
	} else {
		l.push(s, c.began, c)
	}
	return c.Wait(ctx)
}

// Start sends calls in the background. They travel together where they can, but a large one holds up no other.
func (s *Sender) Start(calls ...*Call) {
	now, together := time.Now(), small
	for _, c := range calls {
		s.admit(c, now)
		if c.class() == medium {
			together = medium
		}
	}
	if len(calls) == 1 {
		s.lanesOf(calls[0], calls[0].class()).push(s, now, calls...)
		return
	}
	s.enqueue(now, calls, func(c *Call) sizeClass { return max(c.class(), together) })
}

// Idle reports whether every call has had its outcome.
func (s *Sender) Idle() bool { return s.pending.empty() }

// Close fails the calls that have no outcome yet, and all later ones.
func (s *Sender) Close() {
	s.stop()
	s.failPending()
}

func (s *Sender) admit(c *Call, now time.Time) {
	c.began, c.size, c.usual = now, c.requestWeight(), s.experience.of(c)
	c.slot = s.slotOf(c.step.Keys[0])
	if c.then == nil {
		c.wake = wakers.Get().(chan struct{})
	}
	s.pending.add(c)
}
